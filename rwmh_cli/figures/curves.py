"""A curve as the acceptance figure draws it: its line, and marks whose scales are written along a panel's edge."""

from dataclasses import dataclass
from statistics import fmean

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex

from rwmh_cli.arrays import Floats
from rwmh_cli.figures.labels import curve_label
from rwmh_cli.figures.panel_grid import fraction_along
from rwmh_cli.figures.style import CURVE_COLOURS, CURVE_WIDTH, MARKER_EDGE, TEXT_SIZE, UNTRUSTED_POINTS
from rwmh_cli.figures.text import width_of
from rwmh_cli.results.display import peaks_by_jump
from rwmh_cli.results.outcome import Outcome
from rwmh_cli.results.summaries import CurveSummary, curve_summaries

CALLOUT_STRIP = 0.16  # the share of a panel's height that the labels and their leaders' bends take
_LEADER_END, _LABEL_MIDDLE = 0.62, 0.26  # from the panel's edge, as shares of that strip
_LABEL_GAP = 0.12  # inches
_ROOM_FOR_NAMES = 0.9  # of a panel's width; fuller, and labels would be pushed far from their marks
_MARKERS = "osD^vPh*"
_MOST_DOTTED_POINTS = 15  # more dots would hide the line
_DARKEST, _LIGHTEST = 0.15, 0.88  # of viridis, whose ends are lost against black lines and white paper


@dataclass(frozen=True)
class StyledCurve(CurveSummary):
    name: str
    colour: str
    marker: str

    def plot(self, axes: Axes, x: Floats, y: Floats) -> None:
        """A line through the trusted cells, and a bare cross for each of the others."""
        sound = np.where(self.trusted, y, np.nan)
        known = np.pad(np.isfinite(x + sound), 1)
        isolated = known[1:-1] & ~known[:-2] & ~known[2:]  # these make no line
        dotted = isolated | (len(y) <= _MOST_DOTTED_POINTS)
        axes.plot(x, sound, color=self.colour, linewidth=CURVE_WIDTH, marker="o", markersize=5, markevery=dotted)
        if not self.trusted.all():
            axes.plot(x[~self.trusted], y[~self.trusted], color=self.colour, **UNTRUSTED_POINTS)

    def mark(self, axes: Axes, x: float, y: float) -> None:
        axes.plot(x, y, marker=self.marker, color=self.colour, markersize=7, zorder=4, **MARKER_EDGE)

    def peak(self, measure: str) -> float | None:
        """The height at the best scale, if that is the peak of this measure."""
        if measure == "efficiency":
            return self.tuning["best_efficiency"]
        if not peaks_by_jump(self.tuning):
            return None
        known = np.isfinite(self[measure])
        return float(np.interp(self.tuning["best_scale"], self["scale"][known], self[measure][known]))


def styled_curves(outcome: Outcome) -> list[StyledCurve]:
    """Colour tells dimensions apart where there are several, else families. Markers always tell families apart."""
    curves = curve_summaries(outcome)
    families = list(dict.fromkeys(curve.cell.family for curve in curves))
    dims = sorted({curve.cell.dim for curve in curves})
    shades = colormaps["viridis"](np.linspace(_DARKEST, _LIGHTEST, len(dims)))
    styled = []
    for curve in curves:
        family = families.index(curve.cell.family)
        if len(dims) > 1:
            colour = to_hex(shades[dims.index(curve.cell.dim)])
        else:
            colour = CURVE_COLOURS[family % len(CURVE_COLOURS)]
        name = ", ".join(curve_label(outcome.plan, curve.cell))
        styled.append(StyledCurve(curve.points, curve.tuning, name, colour, _MARKERS[family % len(_MARKERS)]))
    return styled


@dataclass(frozen=True)
class Callout:
    curve: StyledCurve
    x: float
    y: float | None  # None for a scale that is no point of a curve in this panel
    text: str


def draw_callouts(axes: Axes, callouts: list[Callout], width: float, on_top: bool) -> None:
    """The panel's limits must be final. More labels than fit in its width are left to the table."""
    callouts = sorted(callouts, key=lambda callout: callout.x)
    for callout in callouts:
        if callout.y is not None:
            callout.curve.mark(axes, callout.x, callout.y)
    texts = [f"{callout.curve.name}: {callout.text}".removeprefix(": ") for callout in callouts]
    if _pitch(texts, width) * len(texts) > _ROOM_FOR_NAMES:
        texts = [callout.text for callout in callouts]
    if _pitch(texts, width) * len(texts) > 1:
        return
    places = [fraction_along(axes.xaxis, callout.x) for callout in callouts]
    depths = CALLOUT_STRIP * np.array([1, _LEADER_END, _LABEL_MIDDLE])
    bend, end, middle = 1 - depths if on_top else depths
    labels = _spread_out(places, _pitch(texts, width))
    for callout, text, place, label in zip(callouts, texts, places, labels, strict=True):
        foot = 0 if callout.y is None else fraction_along(axes.yaxis, callout.y)
        (leader,) = axes.plot([place, place, label], [foot, bend, end], ":", transform=axes.transAxes, linewidth=0.9)
        leader.set(color=callout.curve.colour, marker=callout.curve.marker, markevery=[2], markersize=4.5)
        axes.text(label, middle, text, transform=axes.transAxes, ha="center", va="center")


def _pitch(texts: list[str], width: float) -> float:
    """The share of the width that each label needs."""
    return max((width_of(text, TEXT_SIZE) + _LABEL_GAP for text in texts), default=0) / width


def _spread_out(places: list[float], pitch: float) -> list[float]:
    """Positions in (0, 1), at least `pitch` apart, as near as can be to increasing `places`."""
    # With each label's share of the row taken off, this is isotonic regression, by pooling adjacent violators.
    pools: list[list[float]] = []
    for index, place in enumerate(places):
        pools.append([place - index * pitch])
        while len(pools) > 1 and fmean(pools[-2]) > fmean(pools[-1]):
            pools[-2:] = [pools[-2] + pools[-1]]
    starts = [fmean(pool) for pool in pools for _ in pool]
    last_start = 1 - (len(places) - 0.5) * pitch
    return [min(max(start, pitch / 2), last_start) + index * pitch for index, start in enumerate(starts)]
