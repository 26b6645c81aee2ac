"""What several figures draw or say about a cell's draws."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Polygon

from rwmh_cli.arrays import Floats
from rwmh_cli.figures.labels import cell_label, faults, performance
from rwmh_cli.figures.panel_grid import PanelGrid
from rwmh_cli.figures.plot_data import PlottedCell, PlottedQuantity
from rwmh_cli.figures.reduction import HEADROOM, SHORTEST_AXIS, TALLEST_RATIO, bar_outline, true_density
from rwmh_cli.figures.style import ALERT_WASH, BLUE, HEADING_SIZE, MUTED, PALE_BLUE, RED, SMALL_SIZE, TEXT_SIZE
from rwmh_cli.figures.text import pack
from rwmh_cli.results.outcome import Outcome
from rwmh_cli.results.wording import span

_MAGNIFICATION = 1e300  # of densities too small for an axis
_OFF_THE_PANEL = 10  # in heights of the panel; an infinite density is drawn up to here
_ROOM_A_REMARK = 0.13  # in heights of the tallest bar
_DENSE_CLOUD = 500  # points, above which they are small and faint so that the density shows


def draw_bars(axes: Axes, edges: Floats, heights: Floats) -> None:
    """One outline. `stairs` would also work out data limits, curve by curve, which is slow."""
    axes.add_artist(Polygon(np.column_stack(bar_outline(edges, heights)), facecolor=PALE_BLUE, linewidth=0))


def draw_histogram(grid: PanelGrid, axes: Axes, quantity: PlottedQuantity) -> float:
    """Gives the height that the panel needs."""
    edges, top = quantity.edges, quantity.densities.max()
    factor = _MAGNIFICATION if 0 < top < SHORTEST_AXIS else 1
    draw_bars(axes, edges, factor * quantity.densities)
    if quantity.marginal:
        points, density, peak = true_density(quantity.marginal, edges[0], edges[-1])
        top = max(top, min(peak, TALLEST_RATIO * top))
        heights = factor * density.clip(max=_OFF_THE_PANEL * top)
        (grid.legend["True density"],) = axes.plot(points, heights, color=RED, linewidth=1.4)
    axes.set_xlim(edges[0], edges[-1])
    counts = {"outside": quantity.outside, "not finite": quantity.not_finite}
    remarks = [f"{count:,} {'draws' if count > 1 else 'draw'} {what}" for what, count in counts.items() if count]
    if factor > 1:
        remarks.append(f"density × {factor:g}")
    if lines := pack(remarks, grid.panel_width, SMALL_SIZE):
        axes.text(1, 1, "\n".join(lines), transform=axes.transAxes, ha="right", va="top", size=SMALL_SIZE, color=MUTED)
    return float(factor * top or 1) * (HEADROOM + _ROOM_A_REMARK * len(lines))


def draw_cloud(axes: Axes, x: Floats, y: Floats, colour: str = BLUE) -> None:
    """Rasterised, so that vector files stay small."""
    size, alpha = (2.2, 0.3) if len(x) > _DENSE_CLOUD else (4, 0.7)
    axes.plot(x, y, "o", color=colour, markersize=size, markeredgewidth=0, alpha=alpha, rasterized=True)


def head_cells(grid: PanelGrid, panels: list[Axes], shown: list[PlottedCell]) -> None:
    """Each cell's name, faults and performance above its panel. Names line up only if all have as many lines below."""
    width = grid.heading_width
    alerts = [pack(faults(plotted.summary), width, TEXT_SIZE) for plotted in shown]
    reasons = [pack([plotted.summary.reason], width, TEXT_SIZE) for plotted in shown]
    depth = max(len(alert + reason) for alert, reason in zip(alerts, reasons, strict=True))
    is_narrow = any(len(pack(performance(plotted.summary), width, TEXT_SIZE)) > 1 for plotted in shown)
    for axes, plotted, alert, reason in zip(panels, shown, alerts, reasons, strict=True):
        name = pack(cell_label(grid.outcome.plan, plotted.cell), width, HEADING_SIZE)
        blanks = [" "] * (depth - len(alert + reason))
        results = performance(plotted.summary)
        if not is_narrow:
            results = [", ".join(results)]
        grid.head(axes, name, blanks + reason + results, alert)


def tint_if_untrusted(axes: Axes, plotted: PlottedCell) -> None:
    if not plotted.summary.trusted:
        axes.set_facecolor(ALERT_WASH)


def excerpt_notes(outcome: Outcome, shown: list[PlottedCell]) -> list[str]:
    """What of the study is not shown."""
    notes = [f"Showing {len(shown)} of {len(outcome.cells):,} cells."] if len(shown) < len(outcome.cells) else []
    spacings = [plotted.spacing for plotted in shown]
    if shown[0].is_preview:
        states = span(plotted.last_iteration for plotted in shown)
        notes.append(
            f"Preview: no traces were kept, so the panels use the first {states} states of chain 1; "
            "acceptance and ESS are the whole run's."
        )
    elif max(spacings) > 1:
        notes.append(f"One state in {span(spacings)} was kept.")
    return notes
