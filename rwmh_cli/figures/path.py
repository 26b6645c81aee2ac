"""The start of a chain's path over a two-dimensional target."""

import math

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from rwmh_cli.arrays import Floats
from rwmh_cli.compiler.graph import evaluate, in_order
from rwmh_cli.figures.drawing import draw_cloud, excerpt_notes, head_cells, tint_if_untrusted
from rwmh_cli.figures.panel_grid import PanelGrid, hide_tick_labels
from rwmh_cli.figures.plot_data import PlottedCell, has_path
from rwmh_cli.figures.reduction import Limits, histogram_range, padded
from rwmh_cli.figures.selection import evenly_chosen
from rwmh_cli.figures.style import BLUE, FAINT, INK, RED
from rwmh_cli.results.outcome import Outcome
from rwmh_cli.results.wording import span
from rwmh_cli.targets.python import PythonDensity
from rwmh_cli.targets.target import Target

_PANEL_SIDES = {1: 4.8, 2: 3.8, 3: 3.1, 4: 2.7}  # in inches, by the number of cells
_EXACT_DRAWS = 4000  # enough to place the bulk
_COARSEST_MESH, _FINEST_MESH = 21, 301  # points a side: contours still round, and smooth to the pixel
_VALUES_IN_ALL, _VALUES_AT_ONCE = 10_000_000, 500_000  # these bound the contours' time and memory
_MASSES = (0.99, 0.9, 0.5)  # that the contours enclose
_JUST_BELOW = 1e-6  # a level, so that a flat density is outlined
_FLOOR_DEPTH = 10  # under the lowest level; contours cannot be interpolated towards a log-density of -inf
_CONTOUR_WIDTH = 0.8


def draw(outcome: Outcome, shown: list[PlottedCell]) -> Figure | None:
    shown = evenly_chosen([plotted for plotted in shown if has_path(plotted.cell)], max(_PANEL_SIDES))
    if not shown:
        return None
    target, side = shown[0].cell.target, _PANEL_SIDES[len(shown)]
    assert target is not None
    bulk = _bulk(target, shown)
    contours = _contours(target, bulk)
    xlim, ylim = (_with_paths(bulk[k], [plotted.quantities[k].path for plotted in shown]) for k in (0, 1))
    grid = PanelGrid(outcome, 1, len(shown), side, side)
    panels = grid.row(0, [target.names[0] for _ in shown], target.names[1])
    states = "kept states" if any(plotted.spacing > 1 for plotted in shown) else "states"
    label = f"First {span(len(plotted.quantities[0].path) for plotted in shown)} {states} of chain 1"
    for axes, plotted in zip(panels, shown, strict=True):
        x, y = plotted.quantities[0], plotted.quantities[1]
        axes.set(xlim=xlim, ylim=ylim)
        tint_if_untrusted(axes, plotted)
        if contours:
            axes.contour(*contours, colors=RED, linewidths=_CONTOUR_WIDTH, linestyles="solid", zorder=2.5)
            grid.legend["Contours of the target"] = Line2D([], [], color=RED, linewidth=_CONTOUR_WIDTH)
        else:
            draw_cloud(axes, x.cloud, y.cloud, FAINT)
            grid.legend["Draws"] = Line2D([], [], color=FAINT, marker="o", markersize=4, linestyle="")
        (grid.legend[label],) = axes.plot(x.path, y.path, "o-", color=BLUE, linewidth=0.5, markersize=1.8, alpha=0.8)
        (grid.legend["First state"],) = axes.plot(x.path[0], y.path[0], "D", color=INK, mec="white", zorder=3)
        if axes is not panels[0]:
            hide_tick_labels(axes.yaxis)
    head_cells(grid, panels, shown)
    grid.notes += excerpt_notes(outcome, shown)
    return grid.finish()


def _bulk(target: Target, shown: list[PlottedCell]) -> list[Limits]:
    """Exact draws, where the target has them, show the parts that the chains never reached."""
    draws = target.draw(np.random.default_rng(0).random((_EXACT_DRAWS, 2)))
    if draws is None:
        draws = np.vstack([np.column_stack([own.quantities[0].cloud, own.quantities[1].cloud]) for own in shown])
    return [padded(*histogram_range(draws[:, k], target.marginal(k))) for k in (0, 1)]


def _with_paths(bulk: Limits, paths: list[Floats]) -> Limits:
    return padded(min(bulk[0], *map(np.min, paths)), max(bulk[1], *map(np.max, paths)))


def _contours(target: Target, bulk: list[Limits]) -> tuple[Floats, Floats, Floats, Floats] | None:
    """A mesh's two axes, the log-density on it, and the levels that enclose set shares of its mass."""
    if isinstance(target.log_density, PythonDensity):
        return None
    # A model makes arrays of its data's length for every point, so much data means fewer points, a few at a time.
    widest = max((node.size or 1 for node in in_order([target.log_density])), default=1)
    side = min(max(math.isqrt(_VALUES_IN_ALL // widest), _COARSEST_MESH), _FINEST_MESH)
    xs, ys = (np.linspace(*limits, side) for limits in bulk)
    points = np.stack(np.meshgrid(xs, ys), axis=-1)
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
    levels = np.unique(descending[np.searchsorted(mass, mass[-1] * np.array(_MASSES))]) - _JUST_BELOW
    return xs, ys, heights.clip(min=levels[0] - _FLOOR_DEPTH), levels
