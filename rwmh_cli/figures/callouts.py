"""Marks points on curves, with their scales written side by side along the panel's edge."""

from dataclasses import dataclass

from matplotlib.axes import Axes

from rwmh_cli.figures.lettering import width_of
from rwmh_cli.figures.sheet import fraction_along
from rwmh_cli.figures.style import INK, TEXT_SIZE

STRIP = 0.16  # the share of a panel's height that the labels and their bends take
_GAP = 0.12  # inches


@dataclass(frozen=True)
class Callout:
    x: float
    y: float | None  # None for a scale that is no point of a curve in this panel
    name: str  # written too, where there is room
    text: str
    colour: str
    marker: str


def draw_marker(axes: Axes, x: float, y: float, colour: str, marker: str) -> None:
    axes.plot(x, y, marker=marker, color=colour, markersize=7, markeredgecolor=INK, markeredgewidth=0.7, zorder=4)


def draw_callouts(axes: Axes, callouts: list[Callout], width: float, on_top: bool) -> None:
    """The panel's limits must be final. More labels than fit in its width are left to the table."""
    callouts = sorted(callouts, key=lambda callout: callout.x)
    for callout in callouts:
        if callout.y is not None:
            draw_marker(axes, callout.x, callout.y, callout.colour, callout.marker)
    named = [f"{callout.name}: {callout.text}".removeprefix(": ") for callout in callouts]
    for texts, room in ((named, 0.9), ([callout.text for callout in callouts], 1)):
        pitch = max((width_of(text, TEXT_SIZE) + _GAP for text in texts), default=0) / width
        if pitch * len(texts) <= room:
            break
    else:
        return
    places = [fraction_along(axes.xaxis, callout.x) for callout in callouts]
    bend, end, middle = (1 - share * STRIP if on_top else share * STRIP for share in (1, 0.62, 0.26))
    for callout, text, place, label in zip(callouts, texts, places, _spread_out(places, pitch), strict=True):
        foot = 0 if callout.y is None else fraction_along(axes.yaxis, callout.y)
        leader = [place, place, label], [foot, bend, end]
        (line,) = axes.plot(*leader, transform=axes.transAxes, color=callout.colour, linewidth=0.9, linestyle=":")
        line.set(marker=callout.marker, markevery=[2], markersize=4.5)
        axes.text(label, middle, text, transform=axes.transAxes, ha="center", va="center")


def _spread_out(places: list[float], pitch: float) -> list[float]:
    """Positions in (0, 1), at least `pitch` apart, as near as can be to increasing `places`."""
    # With each label's share of the row taken off, this is isotonic regression, by pooling adjacent violators.
    pools: list[list[float]] = []
    for index, place in enumerate(places):
        pools.append([place - index * pitch])
        while len(pools) > 1 and sum(pools[-2]) / len(pools[-2]) > sum(pools[-1]) / len(pools[-1]):
            pools[-2:] = [pools[-2] + pools[-1]]
    starts = [sum(pool) / len(pool) for pool in pools for _ in pool]
    last_start = 1 - (len(places) - 0.5) * pitch
    return [min(max(start, pitch / 2), last_start) + index * pitch for index, start in enumerate(starts)]
