"""Trace, histogram and autocorrelation: a column for each cell, or for each parameter of a lone cell."""

import math

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from rwmh_cli.arrays import Floats
from rwmh_cli.figures.digest import MOST_TRACES, Digest, Series
from rwmh_cli.figures.lettering import pack, shorten_apart, wrap
from rwmh_cli.figures.marks import draw_bars, draw_histogram, excerpt_notes, head_cells, padded, tint_if_untrusted
from rwmh_cli.figures.panels import MOST_EXACT_LAGS
from rwmh_cli.figures.selection import cell_name, ess_text, estimates_of, performance
from rwmh_cli.figures.sheet import Sheet, hide_tick_labels
from rwmh_cli.figures.style import CHAIN_COLOURS, EXACT_LINE, FAINT, HEADING_SIZE, MUTED, SMALL_SIZE, TEXT_SIZE
from rwmh_cli.figures.ticks import set_ticks
from rwmh_cli.results.digits import rhat_text
from rwmh_cli.results.outcome import Outcome
from rwmh_cli.results.quantities import choice_rule
from rwmh_cli.results.wording import span

Limits = tuple[float, float]

_PANEL_WIDTHS = {1: 5.6, 2: 3.8, 3: 3.0, 4: 2.5, 5: 2.1}
_NARROWEST_PANEL, _PANEL_HEIGHT = 1.85, 1.6
_FEWEST_LAGS = 40
_FORGOTTEN = 0.05  # an autocorrelation
# A row shares its axis if every panel then fills this much of it.
_LEAST_TRACE_SHARE, _LEAST_DENSITY_SHARE = 0.1, 0.25


def draw(outcome: Outcome, digests: list[Digest]) -> Figure:
    columns = [(digest, digest.series[position]) for digest in digests for position in digest.charted]
    by_parameter = len(columns) > len(digests) or outcome.study is None
    sheet = Sheet(3, len(columns), _PANEL_WIDTHS.get(len(columns), _NARROWEST_PANEL), _PANEL_HEIGHT)
    legend: dict[str, Artist] = {}
    names = shorten_apart([series.name for _, series in columns], sheet.panel_width, TEXT_SIZE)
    traces, histograms, acfs = (
        [sheet.panel(row, k, across or name, "" if k else up) for k, name in enumerate(names)]
        for row, (across, up) in enumerate(
            [
                ("Iteration", "Value" if by_parameter else columns[-1][1].name),
                ("", "Density"),
                ("Lag (steps)" if outcome.study else "Lag (draws)", "Autocorrelation"),
            ]
        )
    )
    lags = _lags_to_show([series.acf for _, series in columns])
    ranges, heights, floors = [], [], []
    for trace, histogram, acf, (digest, series) in zip(traces, histograms, acfs, columns, strict=True):
        ranges.append(_draw_trace(trace, digest, series, legend))
        heights.append((0.0, draw_histogram(histogram, series, sheet.panel_width, legend)))
        floors.append(_draw_acf(acf, digest, series, lags, legend))
        for axes in (trace, histogram, acf):
            tint_if_untrusted(axes, digest.choice)
    _limit_row(traces, ranges, math.inf if by_parameter else _LEAST_TRACE_SHARE, pad=True)
    _limit_row(histograms, heights, math.inf if by_parameter else _LEAST_DENSITY_SHARE, pad=False)
    _limit_row(acfs, [(min(floors) - 0.05, 1.05)] * len(acfs), 0, pad=False)

    notes = excerpt_notes(outcome, digests) + _notes(digests, by_parameter)
    if by_parameter:
        _head_parameters(sheet, outcome, traces, digests[0])
        if outcome.study:
            notes.insert(0, f"With {cell_name(outcome, digests[0].cell)}: {', '.join(performance(digests[0].choice))}.")
    else:
        head_cells(sheet, outcome, traces, digests)
    return sheet.finish(outcome, notes, legend)


def _draw_trace(axes: Axes, digest: Digest, series: Series, legend: dict[str, Artist]) -> Limits:
    count = len(series.traces)
    alpha = 1 if count == 1 else 0.7
    for chain, ((iterations, values), colour) in enumerate(zip(series.traces, CHAIN_COLOURS, strict=False)):
        marker = "o" if len(values) <= 30 else ""
        axes.plot(iterations, values, marker=marker, markersize=3, color=colour, linewidth=0.6, alpha=alpha)
        if 1 < count == digest.cell.chains:
            legend[f"Chain {chain + 1}"] = Line2D([], [], color=colour, linewidth=2)
    set_ticks(axes.xaxis, SMALL_SIZE, whole=True)
    last = digest.last_iteration
    axes.set_xlim((0, last) if last > 30 else (0.5, last + 0.5))
    heights = np.concatenate([values[np.isfinite(values)] for _, values in series.traces])
    return (heights.min(), heights.max()) if len(heights) else (0.0, 0.0)


def _lags_to_show(acfs: list[Floats]) -> int:
    """As many draws in every column: enough for the typical one to die away, if the quickest stays readable."""
    known = [acf for acf in acfs if np.isfinite(acf[0])]
    decays = sorted(int(np.argmax(acf < _FORGOTTEN)) or len(acf) for acf in known) or [0]
    wanted = max(math.ceil(min(1.4 * decays[(len(decays) - 1) // 2], 6 * decays[0]) / 10) * 10, _FEWEST_LAGS)
    return min(wanted, max(map(len, acfs)) - 1)


def _draw_acf(axes: Axes, digest: Digest, series: Series, lags: int, legend: dict[str, Artist]) -> float:
    """Gives the lowest value drawn."""
    acf, spacing, cell = series.acf[: lags + 1], digest.spacing, digest.cell
    set_ticks(axes.xaxis, SMALL_SIZE, whole=True)
    axes.set_xlim(-0.5 * spacing, (lags + 0.5) * spacing)
    if not np.isfinite(acf[0]):
        reason = "a draw is not finite" if series.not_finite else "no chain moved" if lags else "only one draw"
        axes.text(0.5, 0.5, f"Undefined:\n{reason}", transform=axes.transAxes, ha="center", va="center", color=MUTED)
        return 0.0
    draw_bars(axes, (np.arange(len(acf) + 1) - 0.5) * spacing, acf)
    axes.plot(axes.get_xlim(), [0, 0], color=FAINT, linewidth=0.6)
    steps = lags * spacing
    if cell.exact and steps <= MOST_EXACT_LAGS and (exact := cell.exact.acf(cell.scale, steps)) is not None:
        every = max(steps // 200, 1)
        (legend["Exact autocorrelation"],) = axes.plot(np.arange(0, steps + 1, every), exact[::every], **EXACT_LINE)
    return min(float(acf.min()), 0.0)


def _limit_row(row: list[Axes], limits: list[Limits], least_share: float, pad: bool) -> None:
    low, high = min(own[0] for own in limits), max(own[1] for own in limits)
    shared = least_share <= 1 and all(top == foot or top - foot >= least_share * (high - low) for foot, top in limits)
    for axes, own in zip(row, limits, strict=True):
        if shared and axes is not row[0]:
            axes.sharey(row[0])
            hide_tick_labels(axes.yaxis)
        else:
            wanted = (low, high) if shared else own
            axes.set_ylim(padded(*wanted) if pad else wanted)


def _head_parameters(sheet: Sheet, outcome: Outcome, panels: list[Axes], digest: Digest) -> None:
    estimates, width = estimates_of(outcome, digest.cell), sheet.panel_width + 0.1
    for axes, position in zip(panels, digest.charted, strict=True):
        details = []
        if estimates:
            row = estimates[position]
            details = [ess_text(row["ess_bulk"]), f"R-hat {rhat_text(row['rhat'])}" if row["rhat"] else ""]
        sheet.head(axes, wrap(digest.series[position].name, width, HEADING_SIZE, 2), pack(details, width, TEXT_SIZE))


def _notes(digests: list[Digest], by_parameter: bool) -> list[str]:
    digest = digests[0]
    cell, shown, notes = digest.cell, len(digest.charted), []
    if by_parameter and shown < len(cell.names):
        rule = "the first ones" if digest.is_preview else choice_rule(cell.names)
        notes.append(f"Showing {shown} of {len(cell.names):,} quantities: {rule}.")
    if not by_parameter and any(len(own.cell.names) > 1 for own in digests):
        notes.append("One quantity is shown; each cell's ESS is that of its worst.")
    if cell.chains > MOST_TRACES and not digest.is_preview:
        notes.append(
            f"Traces are of {MOST_TRACES} of the {cell.chains:,} chains, from the lowest mean to the highest; "
            "the other rows use all."
        )
    if max(strides := [own.stride for own in digests]) > 1:
        notes.append(f"Traces and histograms use one draw in {span(strides)}, and autocorrelations the first draws.")
    return notes
