"""Each pair of parameters as a cloud of draws, with their histograms on the diagonal."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from numpy.typing import NDArray

from rwmh_cli.arrays import Floats
from rwmh_cli.figures.digest import Digest, Series
from rwmh_cli.figures.lettering import shorten_apart
from rwmh_cli.figures.marks import draw_cloud, draw_histogram, padded, tint_if_untrusted
from rwmh_cli.figures.selection import cell_name, faults, most_efficient
from rwmh_cli.figures.sheet import Sheet, hide_tick_labels
from rwmh_cli.figures.style import HEADING_SIZE, TEXT_SIZE
from rwmh_cli.results.outcome import Outcome
from rwmh_cli.results.quantities import choice_rule

_PANEL_SIDES = {2: 2.6, 3: 2.0, 4: 1.7}
_SMALLEST_SIDE = 1.5


def draw(outcome: Outcome, digests: list[Digest]) -> Figure | None:
    best = most_efficient([digest.choice for digest in digests])
    digest = next(digest for digest in digests if digest.choice is best)
    if not digest.paired:
        return None
    shown = [digest.series[position] for position in digest.paired]
    count = len(shown)
    side = _PANEL_SIDES.get(count, _SMALLEST_SIDE)
    sheet = Sheet(count, count, side, side)
    names = [series.name for series in shown]
    labels, headings = shorten_apart(names, side, TEXT_SIZE), shorten_apart(names, side, HEADING_SIZE)
    legend: dict[str, Artist] = {}
    for row, up in enumerate(shown):
        for column, across in enumerate(shown[: row + 1]):
            is_last = row == count - 1
            axes = sheet.panel(
                row, column, labels[column] if is_last else "", labels[row] if row and not column else ""
            )
            tint_if_untrusted(axes, best)
            if row == column:
                axes.set_ylim(0, draw_histogram(axes, up, side, legend))
                axes.set_yticks([])
                axes.spines["left"].set_visible(False)
                sheet.head(axes, [headings[row]], [])
            else:
                inside = _is_inside(across) & _is_inside(up)
                draw_cloud(axes, across.cloud[inside], up.cloud[inside])
                axes.set_ylim(padded(up.edges[0], up.edges[-1]))
                sheet.head(axes, [], _correlation_text(across.cloud[inside], up.cloud[inside]))
            axes.set_xlim(padded(across.edges[0], across.edges[-1]))
            if not is_last:
                hide_tick_labels(axes.xaxis)
            if column:
                hide_tick_labels(axes.yaxis)
    notes = [f"Clouds of up to {len(shown[0].cloud):,} draws from all chains, with their correlation r."]
    if count < digest.cell.dim:
        notes.append(
            f"Showing {count} of {digest.cell.dim:,} parameters: {choice_rule(digest.cell.names[: digest.cell.dim])}."
        )
    if len(outcome.cells) > 1:
        described = ", ".join([cell_name(outcome, digest.cell), *faults(best)])
        notes.append(f"Showing 1 of {len(outcome.cells):,} cells: {described}.")
    return sheet.finish(outcome, notes, legend)


def _is_inside(series: Series) -> NDArray[np.bool_]:
    return (series.cloud >= series.edges[0]) & (series.cloud <= series.edges[-1])


def _correlation_text(across: Floats, up: Floats) -> list[str]:
    if len(across) < 3 or not (np.ptp(across) and np.ptp(up)):
        return []
    # Scaled first, so that squares stay in range.
    correlation = np.corrcoef(across / np.ptp(across), up / np.ptp(up))[0, 1]
    return [f"r = {correlation:z.2f}".replace("-", "−")]
