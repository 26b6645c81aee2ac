"""Acceptance and efficiency against scale and, with several dimensions, how the best rate depends on them."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from rwmh_cli.figures.callouts import STRIP, draw_callouts, draw_marker
from rwmh_cli.figures.curves import Curve, styled_curves
from rwmh_cli.figures.marks import padded
from rwmh_cli.figures.panels import suits_log_axis
from rwmh_cli.figures.selection import gain_measure
from rwmh_cli.figures.sheet import Sheet
from rwmh_cli.figures.style import CURVE_WIDTH, EXACT_LINE, FAINT, INK, MUTED, SMALL_SIZE, UNTRUSTED_POINTS
from rwmh_cli.figures.ticks import set_ticks
from rwmh_cli.results.display import NOT_TRUSTED, peaks_by_jump
from rwmh_cli.results.outcome import Outcome

_LIMITING_RATE = 0.234
_RATE_TICKS = (0, 0.2, 0.4, 0.6, 0.8, 1)
_MEASURES = {"efficiency": "Efficiency", "esjd": "Mean squared jump"}
_BY_JUMP = "†"


def draw(outcome: Outcome) -> Figure | None:
    if not len(outcome.tuning):
        return None
    curves = styled_curves(outcome)
    by_dimension = len({curve.cell.dim for curve in curves}) > 1
    measure = gain_measure(outcome, [curve.choices for curve in curves])
    sheet = Sheet(2, 2, min(max(0.6 * len(curves), 4.7), 7.2), 2.8) if by_dimension else Sheet(2, 1, 7.2, 2.7)
    symbols = {curve.cell.proposal.family.symbol for curve in curves if curve.cell.proposal}
    label = f"Scale {symbols.pop()}" if len(symbols) == 1 else "Scale"
    rates, gains = sheet.panel(0, 0, label, "Acceptance rate"), sheet.panel(1, 0, label, _MEASURES[measure])
    legend: dict[str, Artist] = {
        curve.name or "Simulated": Line2D(
            [],
            [],
            color=curve.colour,
            linewidth=CURVE_WIDTH,
            marker=curve.marker,
            markeredgecolor=INK,
            markeredgewidth=0.7,
        )
        for curve in curves
        if curve.name or curve.trusted.any()
    }
    notes = _mark_distrust(curves, legend) + _set_scale_axis(rates, gains, curves)
    for curve in curves:
        _draw_exact(curve, {"acceptance": rates, measure: gains}, legend)
    notes += _draw_rates(rates, curves, sheet.panel_width, legend)
    notes += _draw_gains(gains, curves, measure, sheet.panel_width, log=by_dimension and measure == "efficiency")
    notes.append("Bands on acceptance (often too thin to see): ± 2 standard errors.")
    if by_dimension:
        _draw_dimensions(sheet, curves, measure, legend)
    return sheet.finish(outcome, notes, legend)


def _mark_distrust(curves: list[Curve], legend: dict[str, Artist]) -> list[str]:
    untrusted = sum(int((~curve.trusted).sum()) for curve in curves)
    if not untrusted:
        return []
    colour = curves[0].colour if len(curves) == 1 else MUTED
    legend[NOT_TRUSTED.capitalize()] = Line2D([], [], color=colour, **UNTRUSTED_POINTS)
    if all(curve.trusted[curve["scale"] > 0].all() for curve in curves):
        return ["Crosses: scale 0, where no chain moves."]
    cells = sum(len(curve.choices) for curve in curves)
    return [f"Crosses: cells whose chains misrepresent the target ({untrusted:,} of {cells:,})."]


def _set_scale_axis(rates: Axes, gains: Axes, curves: list[Curve]) -> list[str]:
    scales = np.unique(np.concatenate([curve["scale"] for curve in curves]))
    positive = scales[scales > 0]
    log = suits_log_axis(scales)
    # A crossing may lie between 0 and the first positive scale.
    least = min([*positive[:1], *(curve.tuning["scale"] or np.inf for curve in curves)])
    gains.sharex(rates)
    if log:
        rates.set_xscale("log", nonpositive="mask")
        set_ticks(rates.xaxis, SMALL_SIZE)
        low, high = np.exp(padded(*np.log(np.clip([least, scales[-1]], 1e-140, 1e140))))
    else:
        low, high = padded(scales[0], scales[-1])
    rates.set_xlim(max(low, 0), high)
    return ["Scale 0 is off the logarithmic axis."] if log and scales[0] == 0 else []


def _draw_exact(curve: Curve, panels: dict[str, Axes], legend: dict[str, Artist]) -> None:
    """A long grid has its exact values in the table already. A short one needs more for a smooth line."""
    scales, exact = curve["scale"], curve.cell.exact
    for column, axes in panels.items():
        across, up = scales, curve[f"exact_{column}"]
        if exact and 1 < len(scales) < 30:
            log = axes.get_xscale() == "log"
            across = (
                np.geomspace(scales[scales > 0][0], scales[-1], 60) if log else np.linspace(scales[0], scales[-1], 60)
            )
            up = getattr(exact, column)(across)
        if np.isfinite(up).any():
            (legend["Exact"],) = axes.plot(across, up, **EXACT_LINE)


def _draw_rates(axes: Axes, curves: list[Curve], width: float, legend: dict[str, Artist]) -> list[str]:
    rate = curves[0].tuning["target_acc"]
    for curve in curves:
        scales, rates, margins = curve["scale"], curve["acceptance"], 2 * curve["acceptance_se"]
        low, high = (rates - margins).clip(0), (rates + margins).clip(max=1)
        axes.fill_between(scales, low, high, where=curve.trusted.tolist(), color=curve.colour, alpha=0.25, linewidth=0)
        curve.plot(axes, scales, rates)
    crossings = [curve.callout(scale, rate) for curve in curves if (scale := curve.tuning["scale"])]
    axes.set_ylim(-1.03 * STRIP / (1 - STRIP) if crossings else -0.02, 1.03)
    axes.set_yticks(_RATE_TICKS)
    if rate is None:
        return []
    legend[f"Target rate {rate:g}"] = axes.axhline(rate, color=MUTED, linewidth=0.9, linestyle="--")
    draw_callouts(axes, crossings, width, on_top=False)
    if not crossings:
        return [f"The grid gives no scale with acceptance {rate:g}."]
    missed = ["An unmarked curve has none on its grid."] if len(crossings) < len(curves) else []
    return [f"Upper marks: scales with acceptance {rate:g}.", *missed]


def _draw_gains(axes: Axes, curves: list[Curve], measure: str, width: float, log: bool) -> list[str]:
    for curve in curves:
        curve.plot(axes, curve["scale"], curve[measure])
    peaked = [curve for curve in curves if curve.tuning["best_scale"]]
    heights = [curve.peak(measure) for curve in peaked]
    known = [height for height in heights if height]
    top = _highest(axes, known)
    room = 1.05 / (1 - STRIP) if peaked else 1.05
    if log:
        foot = min([top, *known]) / 10
        axes.set_yscale("log", nonpositive="mask")
        set_ticks(axes.yaxis, SMALL_SIZE)
        axes.set_ylim(foot, foot * (top / foot) ** room)
    else:
        axes.set_ylim(0, top * room)
    callouts, has_intervals = [], False
    for curve, height in zip(peaked, heights, strict=True):
        callouts.append(curve.callout(curve.tuning["best_scale"], height, "" if height else _BY_JUMP))
        has_intervals |= _draw_interval(axes, curve, height)
    draw_callouts(axes, callouts, width, on_top=True)
    return _gain_notes(curves, measure, has_intervals)


def _draw_interval(axes: Axes, curve: Curve, height: float | None) -> bool:
    """The best scale's, as a bar through its mark or else along the foot of the panel. Gives whether it has one."""
    ends = np.array([curve.tuning["best_scale_low"], curve.tuning["best_scale_high"]], float)
    if not np.isfinite(ends).all():
        return False
    level, transform = (height, axes.transData) if height else (0.04, axes.get_xaxis_transform())
    axes.plot(ends, [level, level], "|-", transform=transform, color=INK, linewidth=1, markersize=7, zorder=3.5)
    return True


def _gain_notes(curves: list[Curve], measure: str, has_intervals: bool) -> list[str]:
    peaks = sum(curve.tuning["best_scale"] is not None for curve in curves)
    if not peaks:
        notes = ["The grid shows no best scale."]
    else:
        notes = [f"Lower marks: best scales{', with 95% intervals if wider than the mark' if has_intervals else ''}."]
    if 0 < peaks < len(curves):
        notes.append("An unmarked curve shows no peak.")
    if measure != "efficiency":
        return [*notes, "The run cannot estimate efficiency at enough scales, so the squared jump stands in for it."]
    if any(peaks_by_jump(curve.tuning) for curve in curves):
        notes.append(f"{_BY_JUMP} The peak of the squared jump, for want of enough efficiencies.")
    if any(np.isnan(curve[measure][curve["scale"] > 0]).any() for curve in curves):
        notes.append("Efficiency is left out where the run cannot estimate it.")
    return notes


def _highest(axes: Axes, peaks: list[float]) -> float:
    heights = np.concatenate([peaks, *(np.ravel(line.get_ydata()) for line in axes.lines)])
    return float(np.clip(heights[np.isfinite(heights)].max(initial=0) or 1, 1e-280, 1e300))


def _draw_dimensions(sheet: Sheet, curves: list[Curve], measure: str, legend: dict[str, Artist]) -> None:
    # The squared jump is a sum over coordinates, so it has its factor of the dimension already.
    per_coordinate = measure == "efficiency"
    scaled = sheet.panel(0, 1, "Acceptance rate", "Efficiency × dimension" if per_coordinate else _MEASURES[measure])
    best = sheet.panel(1, 1, "Dimension", "Best acceptance rate")
    for curve in curves:
        factor, rate = curve.cell.dim if per_coordinate else 1, curve.tuning["best_acceptance"]
        curve.plot(scaled, curve["acceptance"], factor * curve[measure])
        if rate and (height := curve.peak(measure)):
            draw_marker(scaled, rate, factor * height, curve.colour, curve.marker)
        if rate:
            draw_marker(best, curve.cell.dim, rate, curve.colour, curve.marker)
        if rate and not curve.peak(measure):
            best.annotate(_BY_JUMP, (curve.cell.dim, rate), (0, 7), textcoords="offset points", ha="center")
    for family in dict.fromkeys(curve.cell.family for curve in curves):
        own = sorted((curve for curve in curves if curve.cell.family == family), key=lambda curve: curve.cell.dim)
        dims = [curve.cell.dim for curve in own]
        best.plot(
            dims,
            np.array([curve.tuning["best_acceptance"] for curve in own], float),
            color=FAINT,
            linewidth=CURVE_WIDTH,
        )
        optima = [curve.cell.exact and curve.cell.exact.best() for curve in own]
        best.plot(dims, [optimum.acceptance if optimum else np.nan for optimum in optima], **EXACT_LINE)
    scaled.set(xlim=(0, 1), ylim=(0, 1.08 * _highest(scaled, [])))
    dims = sorted(curve.cell.dim for curve in curves)
    best.set_xscale("log")
    set_ticks(best.xaxis, SMALL_SIZE, whole=True)
    best.set(xlim=(dims[0] / 1.2, dims[-1] * 1.2), ylim=(0, max(0.5, 1.15 * _highest(best, []))))
    scaled.axvline(_LIMITING_RATE, color=MUTED, linewidth=0.9, linestyle="-.")
    legend[f"Limit {_LIMITING_RATE}"] = best.axhline(_LIMITING_RATE, color=MUTED, linewidth=0.9, linestyle="-.")
