"""Acceptance and efficiency against scale and, with several dimensions, how the best rate depends on them."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from rwmh_cli.figures.curves import CALLOUT_STRIP, Callout, StyledCurve, draw_callouts, styled_curves
from rwmh_cli.figures.panel_grid import PanelGrid
from rwmh_cli.figures.reduction import HEADROOM, highest, padded, suits_log_axis
from rwmh_cli.figures.selection import MEASURE_NAMES, mixing_measure
from rwmh_cli.figures.style import CURVE_WIDTH, EXACT_LINE, FAINT, GUIDE_LINE, INK, MARKER_EDGE, MUTED, UNTRUSTED_POINTS
from rwmh_cli.figures.ticks import set_ticks
from rwmh_cli.results.digits import significant
from rwmh_cli.results.display import NOT_TRUSTED, peaks_by_jump
from rwmh_cli.results.outcome import Outcome

_LIMITING_RATE = 0.234  # the best as the dimension grows (Roberts, Gelman and Gilks 1997)
_PANEL_WIDTH, _PANEL_HEIGHT = 7.2, 2.7  # inches
_WIDTH_A_CURVE, _NARROWEST_PANEL = 0.6, 4.7  # with two columns, a panel is only as wide as its callouts need
_RATE_TICKS = (0, 0.2, 0.4, 0.6, 0.8, 1)
_LOWEST_RATE, _HIGHEST_RATE = -0.02, 1.03  # a thick line at 0 or 1 is not cut in half
_FOOT = 0.04  # of a panel's height, where an interval goes that has no mark
_BY_JUMP = "†"


def draw(outcome: Outcome) -> Figure | None:
    if not len(outcome.tuning):
        return None
    curves = styled_curves(outcome)
    measure = mixing_measure(curves)
    by_dimension = len({curve.cell.dim for curve in curves}) > 1
    if by_dimension:
        width = min(max(_WIDTH_A_CURVE * len(curves), _NARROWEST_PANEL), _PANEL_WIDTH)
        grid = PanelGrid(outcome, 2, 2, width, _PANEL_HEIGHT)
    else:
        grid = PanelGrid(outcome, 2, 1, _PANEL_WIDTH, _PANEL_HEIGHT)
    symbols = {curve.cell.proposal.family.symbol for curve in curves if curve.cell.proposal}
    label = f"Scale {symbols.pop()}" if len(symbols) == 1 else "Scale"
    rates = grid.panel(0, 0, label, "Acceptance rate")
    mixing = grid.panel(1, 0, label, MEASURE_NAMES[measure].capitalize())
    mixing.sharex(rates)
    _explain_curves(grid, curves)
    _set_scale_axis(grid, rates, curves)
    for curve in curves:
        for column, axes in (("acceptance", rates), (measure, mixing)):
            scales, exact = curve.exact(column, log=axes.get_xscale() == "log")
            if np.isfinite(exact).any():
                (grid.legend["Exact"],) = axes.plot(scales, exact, **EXACT_LINE)
    _draw_rates(grid, rates, curves)
    _draw_mixing(grid, mixing, curves, measure, log=by_dimension and measure == "efficiency")
    grid.notes.append("Bands on acceptance (often too thin to see): ± 2 standard errors.")
    if by_dimension:
        _draw_against_rate(grid, curves, measure)
        _draw_best_rates(grid, curves, measure)
    return grid.finish()


def _explain_curves(grid: PanelGrid, curves: list[StyledCurve]) -> None:
    for curve in curves:
        if curve.name or curve.trusted.any():
            key = Line2D([], [], color=curve.colour, linewidth=CURVE_WIDTH, marker=curve.marker, **MARKER_EDGE)
            grid.legend[curve.name or "Simulated"] = key
    untrusted = np.concatenate([curve["scale"][~curve.trusted] for curve in curves])
    if not len(untrusted):
        return
    colour = curves[0].colour if len(curves) == 1 else MUTED
    grid.legend[NOT_TRUSTED.capitalize()] = Line2D([], [], color=colour, **UNTRUSTED_POINTS)
    if (untrusted == 0).all():
        grid.notes.append("Crosses: scale 0, where no chain moves.")
    else:
        share = f"{len(untrusted):,} of {len(grid.outcome.cells):,}"
        grid.notes.append(f"Crosses: cells whose chains misrepresent the target ({share}).")


def _set_scale_axis(grid: PanelGrid, axes: Axes, curves: list[StyledCurve]) -> None:
    scales = np.unique(np.concatenate([curve["scale"] for curve in curves]))
    least, log = scales[0], suits_log_axis(scales)
    if log:
        axes.set_xscale("log", nonpositive="mask")
        set_ticks(axes.xaxis)
        # A crossing may lie between 0 and the first positive scale.
        least = min(scales[scales > 0][0], *(curve.tuning["scale"] or np.inf for curve in curves))
        if scales[0] == 0:
            grid.notes.append("Scale 0 is off the logarithmic axis.")
    low, high = padded(least, scales[-1], log)
    axes.set_xlim(max(low, 0), high)


def _draw_rates(grid: PanelGrid, axes: Axes, curves: list[StyledCurve]) -> None:
    target_rate, crossings = curves[0].tuning["target_acc"], []
    for curve in curves:
        scales, rates, margins = curve["scale"], curve["acceptance"], 2 * curve["acceptance_se"]
        low, high = (rates - margins).clip(0), (rates + margins).clip(max=1)
        axes.fill_between(scales, low, high, where=curve.trusted.tolist(), color=curve.colour, alpha=0.25, linewidth=0)
        curve.plot(axes, scales, rates)
        if scale := curve.tuning["scale"]:
            crossings.append(Callout(curve, scale, target_rate, significant(scale)))
    below_strip = -_HIGHEST_RATE * CALLOUT_STRIP / (1 - CALLOUT_STRIP)
    axes.set_ylim(below_strip if crossings else _LOWEST_RATE, _HIGHEST_RATE)
    axes.set_yticks(_RATE_TICKS)
    if target_rate is None:
        return
    grid.legend[f"Target rate {target_rate:g}"] = axes.axhline(target_rate, linestyle="--", **GUIDE_LINE)
    draw_callouts(axes, crossings, grid.panel_width, on_top=False)
    if crossings:
        grid.notes.append(f"Upper marks: scales with acceptance {target_rate:g}.")
    else:
        grid.notes.append(f"The grid gives no scale with acceptance {target_rate:g}.")
    if 0 < len(crossings) < len(curves):
        grid.notes.append("An unmarked curve has none on its grid.")


def _draw_mixing(grid: PanelGrid, axes: Axes, curves: list[StyledCurve], measure: str, log: bool) -> None:
    peaks = []
    for curve in curves:
        curve.plot(axes, curve["scale"], curve[measure])
        if scale := curve.tuning["best_scale"]:
            height = curve.peak(measure)
            peaks.append(Callout(curve, scale, height, significant(scale) if height else significant(scale) + _BY_JUMP))
    heights = [peak.y for peak in peaks if peak.y]
    top = max([_top_of_lines(axes), *heights])
    room = HEADROOM / (1 - CALLOUT_STRIP) if peaks else HEADROOM
    if log:
        foot = min([top, *heights]) / 10  # a decade under the lowest peak
        axes.set_yscale("log", nonpositive="mask")
        set_ticks(axes.yaxis)
        axes.set_ylim(foot, foot * (top / foot) ** room)
    else:
        axes.set_ylim(0, top * room)
    with_intervals = [peak for peak in peaks if _draw_interval(axes, peak)]
    draw_callouts(axes, peaks, grid.panel_width, on_top=True)
    if with_intervals:
        grid.notes.append("Lower marks: best scales, with 95% intervals if wider than the mark.")
    else:
        grid.notes.append("Lower marks: best scales." if peaks else "The grid shows no best scale.")
    if 0 < len(peaks) < len(curves):
        grid.notes.append("An unmarked curve shows no peak.")
    grid.notes += _measure_notes(curves, measure)


def _draw_interval(axes: Axes, peak: Callout) -> bool:
    """The best scale's, as a bar through its mark or else along the foot of the panel. Gives whether it has one."""
    ends = np.array([peak.curve.tuning["best_scale_low"], peak.curve.tuning["best_scale_high"]], float)
    if not np.isfinite(ends).all():
        return False
    level, transform = (peak.y, axes.transData) if peak.y else (_FOOT, axes.get_xaxis_transform())
    axes.plot(ends, [level, level], "|-", transform=transform, color=INK, linewidth=1, markersize=7, zorder=3.5)
    return True


def _measure_notes(curves: list[StyledCurve], measure: str) -> list[str]:
    if measure != "efficiency":
        return ["The run cannot estimate efficiency at enough scales, so the squared jump stands in for it."]
    notes = []
    if any(peaks_by_jump(curve.tuning) for curve in curves):
        notes.append(f"{_BY_JUMP} The peak of the squared jump, for want of enough efficiencies.")
    if any(np.isnan(curve[measure][curve["scale"] > 0]).any() for curve in curves):
        notes.append("Efficiency is left out where the run cannot estimate it.")
    return notes


def _top_of_lines(axes: Axes) -> float:
    return highest([np.ravel(line.get_ydata()) for line in axes.lines])


def _draw_against_rate(grid: PanelGrid, curves: list[StyledCurve], measure: str) -> None:
    # The squared jump is a sum over coordinates, so it has its factor of the dimension already.
    per_coordinate = measure == "efficiency"
    axes = grid.panel(0, 1, "Acceptance rate", "Efficiency × dimension" if per_coordinate else "Mean squared jump")
    for curve in curves:
        factor = curve.cell.dim if per_coordinate else 1
        curve.plot(axes, curve["acceptance"], factor * curve[measure])
        if (rate := curve.tuning["best_acceptance"]) and (height := curve.peak(measure)):
            curve.mark(axes, rate, factor * height)
    axes.set(xlim=(0, 1), ylim=(0, HEADROOM * _top_of_lines(axes)))
    axes.axvline(_LIMITING_RATE, linestyle="-.", **GUIDE_LINE)


def _draw_best_rates(grid: PanelGrid, curves: list[StyledCurve], measure: str) -> None:
    axes = grid.panel(1, 1, "Dimension", "Best acceptance rate")
    curves = sorted(curves, key=lambda curve: curve.cell.dim)
    for curve in curves:
        if rate := curve.tuning["best_acceptance"]:
            curve.mark(axes, curve.cell.dim, rate)
            if not curve.peak(measure):
                axes.annotate(_BY_JUMP, (curve.cell.dim, rate), (0, 7), textcoords="offset points", ha="center")
    for family in dict.fromkeys(curve.cell.family for curve in curves):
        own = [curve for curve in curves if curve.cell.family == family]
        dims = [curve.cell.dim for curve in own]
        rates = np.array([curve.tuning["best_acceptance"] for curve in own], float)
        optima = [curve.cell.exact and curve.cell.exact.best() for curve in own]
        axes.plot(dims, rates, color=FAINT, linewidth=CURVE_WIDTH)
        axes.plot(dims, [optimum.acceptance if optimum else np.nan for optimum in optima], **EXACT_LINE)
    axes.set_xscale("log")
    set_ticks(axes.xaxis, whole=True)
    axes.set_xlim(padded(curves[0].cell.dim, curves[-1].cell.dim, log=True))
    axes.set_ylim(0, HEADROOM**2 * max(_top_of_lines(axes), 2 * _LIMITING_RATE))  # with room for a dagger
    grid.legend[f"Limit {_LIMITING_RATE}"] = axes.axhline(_LIMITING_RATE, linestyle="-.", **GUIDE_LINE)
