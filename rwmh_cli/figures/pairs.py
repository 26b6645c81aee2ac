"""Each pair of parameters as a cloud of draws, with their histograms on the diagonal."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rwmh_cli.figures.drawing import draw_cloud, draw_histogram, tint_if_untrusted
from rwmh_cli.figures.labels import cell_label, faults
from rwmh_cli.figures.panel_grid import PanelGrid, hide_tick_labels
from rwmh_cli.figures.plot_data import PlottedCell, PlottedQuantity
from rwmh_cli.figures.reduction import padded
from rwmh_cli.figures.selection import most_efficient
from rwmh_cli.figures.style import HEADING_SIZE, TEXT_SIZE
from rwmh_cli.figures.text import shorten_apart
from rwmh_cli.results.outcome import Outcome
from rwmh_cli.results.quantities import choice_rule

_PANEL_SIDES = {2: 2.6, 3: 2.0, 4: 1.7, 5: 1.5}  # in inches, by the number of parameters


def draw(outcome: Outcome, shown: list[PlottedCell]) -> Figure | None:
    best = most_efficient([plotted.summary for plotted in shown])
    plotted = next(plotted for plotted in shown if plotted.summary is best)
    if not plotted.paired:
        return None
    quantities = [plotted.quantities[position] for position in plotted.paired]
    count, side = len(quantities), _PANEL_SIDES[len(quantities)]
    grid = PanelGrid(outcome, count, count, side, side)
    names = [quantity.name for quantity in quantities]
    labels, headings = shorten_apart(names, side, TEXT_SIZE), shorten_apart(names, side, HEADING_SIZE)
    for row, y in enumerate(quantities):
        is_last = row == count - 1
        xlabels = labels if is_last else [""] * (row + 1)
        panels = grid.row(row, xlabels, labels[row] if row else "")
        for axes, x in zip(panels, quantities, strict=False):
            tint_if_untrusted(axes, plotted)
            if x is y:
                axes.set(ylim=(0, draw_histogram(grid, axes, x)), yticks=[])
                axes.spines["left"].set_visible(False)
                grid.head(axes, [headings[row]], [])
            else:
                _draw_pair(grid, axes, x, y)
            axes.set_xlim(padded(x.edges[0], x.edges[-1]))
            if not is_last:
                hide_tick_labels(axes.xaxis)
            if axes is not panels[0]:
                hide_tick_labels(axes.yaxis)
    cell = plotted.cell
    grid.notes.append(f"Clouds of up to {len(quantities[0].cloud):,} draws from all chains, with their correlation r.")
    if count < cell.dim:
        grid.notes.append(f"Showing {count} of {cell.dim:,} parameters: {choice_rule(cell.names[: cell.dim])}.")
    if len(outcome.cells) > 1:
        described = ", ".join(cell_label(outcome.plan, cell) + faults(best))
        grid.notes.append(f"Showing 1 of {len(outcome.cells):,} cells: {described}.")
    return grid.finish()


def _draw_pair(grid: PanelGrid, axes: Axes, x: PlottedQuantity, y: PlottedQuantity) -> None:
    """The draws that both histograms hold, and their correlation."""
    in_x, in_y = ((own.cloud >= own.edges[0]) & (own.cloud <= own.edges[-1]) for own in (x, y))
    xs, ys = x.cloud[in_x & in_y], y.cloud[in_x & in_y]
    draw_cloud(axes, xs, ys)
    axes.set_ylim(padded(y.edges[0], y.edges[-1]))
    if len(xs) > 2 and np.ptp(xs) and np.ptp(ys):
        correlation = np.corrcoef(xs / np.ptp(xs), ys / np.ptp(ys))[0, 1]  # scaled, so that squares stay in range
        grid.head(axes, [], [f"r = {correlation:z.2f}".replace("-", "−")])
