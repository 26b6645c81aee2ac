"""What several figures draw or say about a cell's draws."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Polygon

from rwmh_cli.arrays import Floats
from rwmh_cli.figures.digest import Digest, Series
from rwmh_cli.figures.lettering import pack
from rwmh_cli.figures.panels import with_width
from rwmh_cli.figures.selection import Choice, cell_name, faults, performance
from rwmh_cli.figures.sheet import Sheet
from rwmh_cli.figures.style import ALERT_WASH, BLUE, HEADING_SIZE, MUTED, PALE_BLUE, RED, SMALL_SIZE, TEXT_SIZE
from rwmh_cli.results.outcome import Outcome
from rwmh_cli.results.wording import span

_MAGNIFICATION = 1e300


def draw_bars(axes: Axes, edges: Floats, heights: Floats) -> None:
    """One outline. `stairs` would also work out data limits, curve by curve, which is slow."""
    corners = np.column_stack([edges.repeat(2), np.r_[0, heights.repeat(2), 0]])
    axes.add_artist(Polygon(corners, facecolor=PALE_BLUE, linewidth=0))


def draw_histogram(axes: Axes, series: Series, width: float, legend: dict[str, Artist]) -> float:
    """Gives the height that the panel needs."""
    edges, top = series.edges, series.densities.max()
    # matplotlib takes an axis shorter than about 1e-287 for an empty one.
    factor = _MAGNIFICATION if 0 < top < 1e-280 else 1
    draw_bars(axes, edges, factor * series.densities)
    if series.marginal:
        # Quantiles put points on spikes that an even grid would step over.
        even, likely = np.linspace(edges[0], edges[-1], 241), series.marginal.quantile(np.linspace(0.005, 0.995, 99))
        points = np.sort(np.r_[even, likely.clip(edges[0], edges[-1])])
        density = np.exp(series.marginal.logpdf(points))
        # A density may be infinite at a bound, or far taller than any bin, and must not flatten the bars.
        inner = density[(points > even[2]) & (points < even[-3])]
        top = max(top, min(np.nan_to_num(inner).max(), 3 * top))
        (legend["True density"],) = axes.plot(points, factor * density.clip(max=10 * top), color=RED, linewidth=1.4)
    axes.set_xlim(edges[0], edges[-1])
    counts = {"outside": series.outside, "not finite": series.not_finite}
    remarks = [f"{count:,} {'draws' if count > 1 else 'draw'} {what}" for what, count in counts.items() if count]
    if factor > 1:
        remarks.append(f"density × {factor:g}")
    if lines := pack(remarks, width, SMALL_SIZE):
        axes.text(1, 1, "\n".join(lines), transform=axes.transAxes, ha="right", va="top", size=SMALL_SIZE, color=MUTED)
    return float(factor * top or 1) * (1.06 + 0.13 * len(lines))


def draw_cloud(axes: Axes, across: Floats, up: Floats, colour: str = BLUE) -> Artist:
    """Rasterised, so that vector files stay small."""
    size, alpha = (2.2, 0.3) if len(across) > 500 else (4, 0.7)
    return axes.plot(across, up, "o", color=colour, markersize=size, markeredgewidth=0, alpha=alpha, rasterized=True)[0]


def padded(low: float, high: float) -> tuple[float, float]:
    low, high = with_width(low, high)
    return low - (high - low) / 25, high + (high - low) / 25


def head_cells(sheet: Sheet, outcome: Outcome, panels: list[Axes], digests: list[Digest]) -> None:
    """Each cell's name, faults and performance above its panel."""
    width = sheet.panel_width + 0.1
    choices = [digest.choice for digest in digests]
    results = [performance(choice) for choice in choices]
    packed = [pack(own, width, TEXT_SIZE) for own in results]
    # Headings line up only if all have as many lines.
    results = packed if all(len(own) == 1 for own in packed) else results
    alerts = [pack(faults(choice), width, TEXT_SIZE) for choice in choices]
    reasons = [[choice.reason] if choice.reason else [] for choice in choices]
    depths = [len(alert) + len(reason) for alert, reason in zip(alerts, reasons, strict=True)]
    for axes, choice, alert, reason, result, depth in zip(
        panels, choices, alerts, reasons, results, depths, strict=True
    ):
        name = pack(cell_name(outcome, choice.cell).split(", "), width, HEADING_SIZE)
        blanks = [" " for _ in range(max(depths) - depth)]
        sheet.head(axes, name, blanks + reason + result, alert)


def tint_if_untrusted(axes: Axes, choice: Choice) -> None:
    if not choice.trusted:
        axes.set_facecolor(ALERT_WASH)


def excerpt_notes(outcome: Outcome, digests: list[Digest]) -> list[str]:
    """What of the study is not shown."""
    notes = [f"Showing {len(digests)} of {len(outcome.cells):,} cells."] if len(digests) < len(outcome.cells) else []
    spacings = [digest.spacing for digest in digests]
    if digests[0].is_preview:
        states = span(digest.last_iteration for digest in digests)
        notes.append(
            f"Preview: no traces were kept, so the panels use the first {states} states of chain 1; "
            "acceptance and ESS are the whole run's."
        )
    elif max(spacings) > 1:
        notes.append(f"One state in {span(spacings)} was kept.")
    return notes
