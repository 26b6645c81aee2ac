"""The start of a chain's path over a two-dimensional target."""

import math

import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from rwmh_cli.arrays import Floats
from rwmh_cli.compiler.graph import evaluate, in_order
from rwmh_cli.figures.digest import Digest, has_path
from rwmh_cli.figures.marks import draw_cloud, excerpt_notes, head_cells, padded, tint_if_untrusted
from rwmh_cli.figures.panels import histogram_range
from rwmh_cli.figures.selection import spread
from rwmh_cli.figures.sheet import Sheet, hide_tick_labels
from rwmh_cli.figures.style import BLUE, FAINT, INK, RED
from rwmh_cli.results.outcome import Outcome
from rwmh_cli.results.wording import span
from rwmh_cli.targets.python import PythonDensity
from rwmh_cli.targets.target import Target

Limits = tuple[float, float]

_PANEL_SIDES = {1: 4.8, 2: 3.8, 3: 3.1, 4: 2.7}
_COARSEST_GRID, _FINEST_GRID = 21, 301
_VALUES_IN_ALL, _VALUES_AT_ONCE = 10_000_000, 500_000
_MASSES = (0.99, 0.9, 0.5)
_CONTOUR_WIDTH = 0.8


def draw(outcome: Outcome, digests: list[Digest]) -> Figure | None:
    digests = [digest for digest in digests if has_path(digest.cell)]
    if not digests:
        return None
    digests = [digests[index] for index in spread(len(digests), max(_PANEL_SIDES))]
    target, side = digests[0].cell.target, _PANEL_SIDES[len(digests)]
    assert target is not None
    bulk = _bulk(target, digests)
    contours = _contours(target, bulk)
    window = [_with_paths(bulk[k], [digest.series[k].path for digest in digests]) for k in (0, 1)]
    sheet = Sheet(1, len(digests), side, side)
    panels = [sheet.panel(0, k, target.names[0], "" if k else target.names[1]) for k in range(len(digests))]
    states = "kept states" if any(digest.spacing > 1 for digest in digests) else "states"
    label = f"First {span(len(digest.series[0].path) for digest in digests)} {states} of chain 1"
    legend: dict[str, Artist] = {}
    for axes, digest in zip(panels, digests, strict=True):
        across, up = digest.series[0], digest.series[1]
        axes.set(xlim=window[0], ylim=window[1])
        tint_if_untrusted(axes, digest.choice)
        if contours:
            axes.contour(*contours, colors=RED, linewidths=_CONTOUR_WIDTH, linestyles="solid", zorder=2.5)
            legend["Contours of the target"] = Line2D([], [], color=RED, linewidth=_CONTOUR_WIDTH)
        else:
            draw_cloud(axes, across.cloud, up.cloud, FAINT)
            legend["Draws"] = Line2D([], [], color=FAINT, marker="o", markersize=4, linestyle="")
        (legend[label],) = axes.plot(across.path, up.path, "o-", color=BLUE, linewidth=0.5, markersize=1.8, alpha=0.8)
        (legend["First state"],) = axes.plot(across.path[0], up.path[0], "D", color=INK, mec="white", zorder=3)
        if axes is not panels[0]:
            hide_tick_labels(axes.yaxis)
    head_cells(sheet, outcome, panels, digests)
    return sheet.finish(outcome, excerpt_notes(outcome, digests), legend)


def _bulk(target: Target, digests: list[Digest]) -> list[Limits]:
    """Exact draws, where the target has them, show the parts that the chains never reached."""
    exact = target.draw(np.random.default_rng(0).random((4000, 2)))
    bulk = []
    for k in (0, 1):
        clouds = [digest.series[k].cloud for digest in digests]
        values = np.concatenate(clouds) if exact is None else exact[:, k]
        bulk.append(padded(*histogram_range(values, target.marginal(k))))
    return bulk


def _with_paths(bulk: Limits, paths: list[Floats]) -> Limits:
    return padded(min(bulk[0], *map(np.min, paths)), max(bulk[1], *map(np.max, paths)))


def _contours(target: Target, bulk: list[Limits]) -> tuple[Floats, Floats, Floats, Floats] | None:
    """The grid's two axes, the log-density on it, and the levels that enclose set shares of its mass."""
    if isinstance(target.log_density, PythonDensity):
        return None
    # A model makes arrays of its data's length for every point, so much data means fewer points, a few at a time.
    widest = max((node.size or 1 for node in in_order([target.log_density])), default=1)
    side = min(max(math.isqrt(_VALUES_IN_ALL // widest), _COARSEST_GRID), _FINEST_GRID)
    across, up = (np.linspace(*limits, side) for limits in bulk)
    points = np.stack(np.meshgrid(across, up), axis=-1)
    parts = np.array_split(points.reshape(-1, 2), min(side**2 * widest // _VALUES_AT_ONCE + 1, side**2))
    heights = np.concatenate([evaluate(target.log_density, part) for part in parts]).reshape(side, side)
    allowed = np.isfinite(heights)
    for parameter in target.parameters:
        own = points[..., parameter.positions]
        allowed &= ((own >= parameter.lower) & (own <= parameter.upper)).all(axis=-1)
        if parameter.ordered:
            allowed &= (np.diff(own) > 0).all(axis=-1)
    if not allowed.any():
        return None
    heights = np.where(allowed, heights - heights[allowed].max(), -np.inf)
    descending = np.sort(heights[allowed])[::-1]
    mass = np.exp(descending).cumsum()
    # Just below each level, so that a flat density is outlined.
    levels = np.unique(descending[np.searchsorted(mass, mass[-1] * np.array(_MASSES))]) - 1e-6
    return across, up, heights.clip(min=levels[0] - 10), levels
