"""A study's results in plain sentences: what did best, and what to change. Only trusted cells are ever compared."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rwmh_cli.analysis.verdict import USUAL_ACCEPTANCE, Check
from rwmh_cli.results.advice import Options, cure, reason, reasons
from rwmh_cli.results.curve import Curve
from rwmh_cli.results.judgement import Judgement
from rwmh_cli.results.wording import listed, span, three_digits

LONGEST_SUMMARY_SHOWN = 12  # a larger grid is described by its tuning table

_MOST_EXPLAINED = 3  # of the cells that share a verdict and a cure
_MOST_CROSSINGS_TOLD = 3  # more are left to the table
_ON_THE_GRID = 0.1  # a best scale this near to one of the grid's, relatively, needs no mention
_MARGIN, _LEAST_GROWTH, _MOST_GROWTH = 1.5, 2, 20  # of a longer run, whose length rests on a rough ESS


@dataclass(frozen=True)
class _Point:
    """A cell on its curve."""

    curve: Curve
    position: int

    @property
    def name(self) -> str:
        return self.curve.at(self.curve.cells[self.position].scale)

    @property
    def judgement(self) -> Judgement:
        return self.curve.judgements[self.position]

    @property
    def efficiency(self) -> float:
        return self.curve.efficiencies[self.position]

    @property
    def exact_efficiency(self) -> float:
        return self.curve.exact["efficiency"][self.position]

    @property
    def jump(self) -> float:
        return self.curve.run.assessment().esjd[self.position]


def findings(curves: list[Curve]) -> list[str]:
    points = [_Point(curve, position) for curve in curves for position in range(len(curve.cells))]
    long_grid = curves[0].tuning is not None and len(points) > LONGEST_SUMMARY_SHOWN
    sentences = list(_crossings(curves, long_grid))
    if long_grid:
        sentences += [*_compare_peaks(curves), *_untrusted(curves)]
    elif len(points) > 1 and len(curves[0].run.plan.targets) == 1:
        sentences += _compare_cells(points)
    return [*sentences, *_missed_optima(curves), *_advice(curves, long_grid), *_start(curves)]


def _compare_cells(points: list[_Point]) -> Iterator[str]:
    ranked = sorted((point for point in points if point.efficiency > 0), key=lambda point: -point.efficiency)
    # A walk in is the start's fault, and not the scale's, so such a cell may well be the best.
    unsettled = [point for point in points if point.judgement.failed(Check.WALK_IN)]
    if any(not ranked or point.jump > ranked[0].jump for point in unsettled):
        yield "No cell is named the best, since the walk in from the start distorts the comparison."
        return
    if not ranked:
        return
    best = ranked[0]
    if sum(point.judgement.trusted for point in points) == 1:
        yield f"Only {best.name} can be trusted, so there is nothing to compare it with."
        return
    among = "Of the cells that can be trusted, " if not all(point.judgement.trusted for point in points) else ""
    sentences = [f"{among}{best.name} did best, with {1 / best.efficiency:,.1f} steps for each independent draw."]
    if not among and best.name.startswith("the "):
        sentences[0] = "T" + sentences[0][1:]
    known = [point for point in points if point.exact_efficiency > 0]
    if known and (truly := max(known, key=lambda point: point.exact_efficiency)) is not best:
        sentences.append(f"That was luck: in the long run {truly.name} does better.")
    if len(known) > 2:
        worst = min(known, key=lambda point: point.exact_efficiency)
        if worst is max(known, key=lambda point: point.curve.cells[point.position].acceptance):
            sentences.append(f"The highest acceptance, at {worst.name}, gives the worst chain.")
    yield " ".join(sentences)
    yield from _close_call(ranked, [point.name for point in ranked])


def _close_call(ranked: list[_Point], names: list[str]) -> Iterator[str]:
    """Whether the first point's lead is within the noise."""
    errors = [point.judgement.assessed.efficiency_error for point in ranked]
    close = [
        name
        for point, name, error in zip(ranked[1:], names[1:], errors[1:], strict=True)
        if ranked[0].efficiency - point.efficiency < 2 * math.hypot(errors[0], error)
    ]
    if close:
        yield f"By this simulation alone, its lead over {listed(close)} is too close to call."


def _compare_peaks(curves: list[Curve]) -> Iterator[str]:
    rows = [(curve, curve.tuning) for curve in curves if curve.peak and curve.tuning]
    if by_jump := [
        curve.name for curve, _ in rows if not (curve.has_efficiency or curve.never_mixes or curve.has_heavy_tails)
    ]:
        yield (
            f"With {listed(by_jump)}, the run is too short to estimate efficiency, so the best scale is the one with "
            "the largest mean squared jump."
        )
    measured = [(curve, row) for curve, row in rows if curve.has_efficiency]
    measured.sort(key=lambda pair: -pair[1]["best_efficiency"])
    best_by_dim = {row["dim"]: row for _, row in reversed(measured)}
    if len(best_by_dim) > 1:
        low, high = best_by_dim[min(best_by_dim)], best_by_dim[max(best_by_dim)]
        yield (
            f"The best acceptance rate goes from {low['best_acceptance']:.2f} at dim {low['dim']} to "
            f"{high['best_acceptance']:.2f} at dim {high['dim']}, where an independent draw takes "
            f"{1 / high['best_efficiency']:,.0f} steps."
        )
    elif measured:
        curve, row = measured[0]
        sentence = (
            f"The most efficient scale is {curve.at(row['best_scale'], 3)}, with acceptance "
            f"{row['best_acceptance']:.2g}. Its 95% interval is {three_digits(row['best_scale_low'])} to "
            f"{three_digits(row['best_scale_high'])}."
        )
        if (share := row.get("efficiency", math.nan) / row["best_efficiency"]) > 0:
            sentence += f" Aiming for {row['target_acc']:g} keeps {min(share, 1):.0%} of that efficiency."
        yield sentence
        ranked = [_Point(curve, curve.best_cell or 0) for curve, _ in measured]
        yield from _close_call(ranked, [point.curve.name for point in ranked])


def _untrusted(curves: list[Curve]) -> Iterator[str]:
    """A long grid's table has no row for each cell, so its untrusted ones are counted. Scale 0 goes without saying."""
    for curve in curves:
        moving = [_Point(curve, cell.position) for cell in curve.cells if cell.scale > 0]
        if not (untrusted := [point for point in moving if not point.judgement.trusted]):
            continue
        scales = [curve.cells[point.position].scale for point in untrusted]
        which = f"from {min(scales):.4g} to {max(scales):.4g}" if len(scales) > 1 else f"{scales[0]:.4g}"
        if len(untrusted) == len(moving):
            yield f"With {curve.name}, none of the {len(moving):,} scales can be trusted, so none is named the best."
            continue
        example = _most_usual(untrusted)
        yield (
            f"With {curve.name}, {len(untrusted):,} of the {len(moving):,} scales ({which}) cannot be trusted, and no "
            f"comparison uses them. At {example.name}: {reason(example.judgement.failures[0])}"
        )


def _crossings(curves: list[Curve], in_table: bool) -> Iterator[str]:
    rate = curves[0].run.plan.target_acc
    rows = [(curve, curve.tuning) for curve in curves if curve.tuning and rate]
    found = [curve.at(row["scale"]) for curve, row in rows if "scale" in row]
    if in_table and 0 < len(found) <= _MOST_CROSSINGS_TOLD:
        yield f"Acceptance is {rate:g} at {listed(found)}."
    for curve, row in rows:
        exact = f" The exact scale is {row['exact_scale']:.5g}." if row["exact_scale"] > 0 else ""
        if "scale" not in row:
            rates = [cell.acceptance for cell in curve.cells]
            yield (
                f"With {curve.name} the grid does not reach acceptance {rate:g} from both sides: its rates run from "
                f"{min(rates):.3g} to {max(rates):.3g}.{exact} Use a wider grid, or scales: wide."
            )
        elif not in_table:
            interval = f" (95% interval {row['scale_low']:.4g} to {row['scale_high']:.4g})"
            interval = interval if row["scale_low"] > 0 else ""
            yield f"Acceptance is {rate:g} at {curve.at(row['scale'])}{interval}.{exact}"


def _missed_optima(curves: list[Curve]) -> Iterator[str]:
    if stuck := [curve for curve in curves if curve.never_mixes and not curve.run.assessment().infinite_variance]:
        stand_in = " The best scale is therefore the one with the largest mean squared jump."
        yield (
            f"With {listed([curve.name for curve in stuck])}, the efficiency on this target is 0 in the limit at "
            "every scale: rare stays in a tail or on a spike grow ever longer, and a simulated value falls as the "
            "run goes on." + (stand_in if any(curve.tuning and curve.peak for curve in stuck) else "")
        )
    if heavy := [curve.name for curve in curves if curve.has_heavy_tails and len(curve.cells) > 1]:
        yield (
            f"With {listed(heavy)}, the draws' tails are so heavy that efficiency may be 0 in the limit, so no cell is "
            "judged by it. Where the variance is finite, the best scale is the one with the largest mean squared jump."
        )
    for curve in curves:
        exact, scales = curve.cells[0].exact, curve.run.state.scales
        if curve.run.plan.tunes or (curve.tuning and curve.peak) or curve.never_mixes or curve.has_heavy_tails:
            continue
        best = exact.best() if exact else None
        if best and not (abs(scales / best.scale - 1) < _ON_THE_GRID).any():
            efficiency = f" and efficiency {best.efficiency:.3f}" if best.efficiency > 0 else ""
            place = "between this grid's scales" if scales.min() < best.scale < scales.max() else "outside this grid"
            yield (
                f"The best scale is {place}: {curve.at(best.scale, 3)} has acceptance "
                f"{best.acceptance:.3f}{efficiency}."
            )
        elif not best and curve.tuning and np.isfinite(curve.jumps).sum() > 2:
            yield _no_peak(curve)


def _no_peak(curve: Curve) -> str:
    scales, heights = curve.run.state.scales, curve.efficiencies if curve.has_efficiency else curve.jumps
    top, known = scales[np.nanargmax(heights)], scales[heights > 0]
    measure = "efficiency" if curve.has_efficiency else "the mean squared jump"
    if len(known) and top in (known.min(), known.max()):
        side = "largest" if top == known.max() else "smallest"
        return (
            f"With {curve.name}, {measure} is highest at {top:.4g}, the {side} trusted scale, so its peak may lie "
            "beyond."
        )
    return f"With {curve.name}, {measure} is too noisy to show a peak. Raise iterations."


def _advice(curves: list[Curve], long_grid: bool) -> Iterator[str]:
    """Poor cells are the point of a long grid, so there only each curve's best one gets advice."""
    plan = curves[0].run.plan
    points_by_cure: dict[tuple[str, str], list[_Point]] = {}
    for curve in curves:
        if curve.run.state.improper or (long_grid and curve.run.assessment().infinite_variance):
            continue  # a warning says more
        points = [_Point(curve, cell.position) for cell in curve.cells]
        for point in [_standing_for(points)] if long_grid else points:
            if (own := point.judgement).failures:
                rate = curve.cells[point.position].acceptance
                text = cure(own.verdict, own.failures, rate, own.assessed.misshapen, _options(point))
                points_by_cure.setdefault((own.verdict, text), []).append(point)
    for (verdict, text), points in points_by_cure.items():
        names = listed([point.name for point in points])
        where = f" with {names}" if plan.tunes else f" at {names}"
        if plan.tunes and len(curves) == 1:
            where = ""
        shown = [] if verdict == "never moved" else points[:_MOST_EXPLAINED]
        explained = [_explained(point, len(points) > 1) for point in shown]
        yield " ".join(filter(None, [f"{verdict.capitalize()}{where}.", *explained, text]))


def _standing_for(points: list[_Point]) -> _Point:
    curve = points[0].curve
    heights = curve.efficiencies if curve.has_efficiency else curve.jumps
    return points[int(np.nanargmax(heights))] if (heights > 0).any() else _most_usual(points)


def _most_usual(points: list[_Point]) -> _Point:
    return min(points, key=lambda point: abs(point.curve.cells[point.position].acceptance - USUAL_ACCEPTANCE))


def _explained(point: _Point, named: bool) -> str:
    own = point.judgement
    # Where the scale is plainly to blame, one missed threshold says enough.
    failures = own.failures[:1] if own.trusted and own.verdict != "too short" else own.failures
    text = reasons(failures, own.assessed.whereabouts, point.curve.cells[0].names)
    return f"At {point.name}: {text}" if named else text


def _options(point: _Point) -> Options:
    curve, assessed = point.curve, point.judgement.assessed
    run = curve.run
    growth = _MARGIN * assessed.needed_ess / max(assessed.least_ess, 1)
    enough = run.iterations * min(max(growth, _LEAST_GROWTH), _MOST_GROWTH)
    resume = f"go on with --resume --set iterations={float(f'{enough:.1g}'):.0f}"
    warmup = max(2 * curve.cells[point.position].warmup, run.iterations // 2)
    return Options(
        longer=resume if run.plan.open_ended else "raise iterations",
        tuned=run.plan.tunes,
        modes_unknown=run.plan.is_model,
        chains_apart=point.judgement.failed(Check.DISAGREEMENT) and assessed.whereabouts.are_apart,
        warmup=f"Set warmup: {warmup}" if run.plan.warmup is None else "Raise warmup, or leave it out",
        better=_better_scale(curve),
    )


def _better_scale(curve: Curve) -> str:
    if curve.best_cell is None:
        return ""
    scale = curve.cells[curve.best_cell].scale
    if scale == curve.run.state.scales.max():
        return f"Take a scale of {scale:.4g}, the largest here, or a still larger one."
    return f"Take a scale near {scale:.4g}, which did best."


def _start(curves: list[Curve]) -> Iterator[str]:
    plan, state = curves[0].run.plan, curves[0].run.state
    cells = [cell for curve in curves for cell in curve.cells]
    lengths = [cell.warmup for cell in cells]
    if plan.tunes:
        plain = all(cell.has_plain_steps for cell in cells)
        found = f" to {curves[0].at(cells[0].scale)}" if plain and len(cells) == 1 else ""
        sentence = f"The proposal was tuned{found} in {span(lengths)} warm-up steps a chain, and then frozen."
        if not plain and len(cells) > 1:
            sentence += " Its scale multiplies the shape in proposal.json."
        if plain and plan.target_acc:
            sentence += " Tuning is rough: scales: wide finds the scale for target_acc precisely."
        yield sentence
    elif plan.burns_in_until_settled and max(lengths):
        yield f"Warm-up discarded {span(lengths)} steps a chain; warmup: 0 shows the burn-in."
    elif not state.exact_start and any((curve.exact["acceptance"] >= 0).any() for curve in curves):
        yield "Exact values are for a chain in equilibrium; a short one from a fixed start can differ."
    if cells[0].dim == 1 and cells[0].exact and math.isnan(curves[0].exact["acceptance"][0]):
        yield "There are no exact values: this target has too many modes or zeros to integrate reliably."
    thins = [cell.thin for cell in cells if cell.stored]
    if plan.thin is None and max(thins, default=1) > 1:
        yield f"One state in {span(thins)} was kept, as neighbouring states are much alike; thin: 1 keeps them all."
    if plan.traces_left_out:
        yield "No traces were kept, as an open-ended wide grid would write gigabytes. Set traces or thin to keep them."
