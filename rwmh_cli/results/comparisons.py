"""Sentences that compare cells. Only trusted ones are ever compared, and only those on one target as rivals."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from rwmh_cli.analysis.verdict import Check
from rwmh_cli.execution.plan import Plan
from rwmh_cli.results.axes import costs_differ, is_numeric, lines_along, repeats_steps, separating_axes
from rwmh_cli.results.cell import Cell
from rwmh_cli.results.curve import Curve
from rwmh_cli.results.judgement import Judgement
from rwmh_cli.results.wording import cell_name, listed, place_name, steps_name, three_digits, varied_axes

_MOST_CONTESTS_TOLD, _MOST_LINES_TOLD = 6, 3  # the others are left to the table
_LEAST_PRICE_IN_TENTHS = 0.1  # antithetic steps can cost far less
_BY_EVALUATIONS = (
    "Iterations differ in cost, so cells are compared by effective draws for an evaluation of the density."
)


@dataclass(frozen=True, eq=False)
class Point:
    """A cell on its curve."""

    curve: Curve
    position: int

    @property
    def cell(self) -> Cell:
        return self.curve.cells[self.position]

    @property
    def name(self) -> str:
        return self.curve.at(self.cell.scale)

    @property
    def judgement(self) -> Judgement:
        return self.curve.judgements[self.position]

    # These four are for an evaluation of the density.

    @property
    def efficiency(self) -> float:
        return self.curve.efficiencies[self.position] / self.cell.evaluations_an_iteration

    @property
    def error(self) -> float:
        return self.judgement.assessed.efficiency_error / self.cell.evaluations_an_iteration

    @property
    def exact_efficiency(self) -> float:
        return self.curve.exact["efficiency"][self.position] / self.cell.evaluations_an_iteration

    @property
    def jump(self) -> float:
        return self.curve.run.assessment().esjd[self.position] / self.cell.evaluations_an_iteration

    def leads(self, other: "Point") -> bool:
        """Whether it is ahead by more than the noise."""
        return self.efficiency - other.efficiency >= 2 * math.hypot(self.error, other.error)


def compare_cells(points: list[Point]) -> Iterator[str]:
    plan, by_cost = points[0].curve.study, costs_differ(point.cell for point in points)
    if by_cost:
        yield _BY_EVALUATIONS
    contests = {where: rivals for where, rivals in _contests(plan, points).items() if len(rivals) > 1}
    for where, rivals in list(contests.items())[:_MOST_CONTESTS_TOLD]:
        for index, text in enumerate(_contest(plan, rivals, by_cost)):
            yield text if index else _opened(where, text)
    yield from _untold(len(contests))
    for axis in separating_axes(plan):
        yield from _trends(plan, points, axis, by_cost)


def _contests(plan: Plan, points: list[Point]) -> dict[str, list[Point]]:
    """The rivals, by where they all lie."""
    axes = separating_axes(plan)
    contests: dict[str, list[Point]] = {}
    for point in points:
        contests.setdefault(place_name(point.cell, axes), []).append(point)
    return contests


def _untold(contests: int) -> Iterator[str]:
    if contests > _MOST_CONTESTS_TOLD:
        yield f"The other {contests - _MOST_CONTESTS_TOLD:,} comparisons are left to the tables."


def _opened(where: str, clause: str) -> str:
    """A sentence from a clause, which may start with a symbol or a key that must keep its case."""
    if where:
        return f"With {where}, {clause}"
    is_plain_word = clause.startswith(("the ", "no ", "only ", "of ", "efficiency "))
    return clause[0].upper() + clause[1:] if is_plain_word else clause


def _rival_names(plan: Plan, rivals: list[Point]) -> dict[Point, str]:
    """Without what they all share."""
    apart = separating_axes(plan)
    axes = [axis for axis in plan.axes if axis not in apart]
    if set(axes) & set(varied_axes(plan)) and len({point.cell.key.curve for point in rivals}) == len(rivals):
        return {point: place_name(point.cell, axes) for point in rivals}
    return {point: cell_name(plan, point.cell, without=apart) for point in rivals}


def _contest(plan: Plan, points: list[Point], by_cost: bool) -> Iterator[str]:
    """The first text starts with a clause."""
    names = _rival_names(plan, points)
    ranked = sorted((point for point in points if point.efficiency > 0), key=lambda point: -point.efficiency)
    # A walk in is the start's fault, and not the scale's, so such a cell may well be the best.
    unsettled = [point for point in points if point.judgement.failed(Check.WALK_IN)]
    if any(not ranked or point.jump > ranked[0].jump for point in unsettled):
        yield "no cell is named the best, since the walk in from the start distorts the comparison."
        return
    if not ranked:
        return
    best = ranked[0]
    if sum(point.judgement.trusted for point in points) == 1:
        yield f"only {names[best]} can be trusted, so there is nothing to compare it with."
        return
    among = "" if all(point.judgement.trusted for point in points) else "of the cells that can be trusted, "
    # A cell that moves further for its cost may well be the best, even though its efficiency is not known.
    unmeasured = [point for point in points if point.judgement.trusted and math.isnan(point.efficiency)]
    if rivals := [names[point] for point in unmeasured if point.jump > best.jump]:
        yield (
            f"no cell is named the best, since the run is too short to estimate the efficiency of {listed(rivals)}. "
            "Raise iterations."
        )
        return
    price = _price(best, by_cost)
    cost = f"{price:,.1f}" if price >= _LEAST_PRICE_IN_TENTHS else f"{price:.2g}"
    sentences = [f"{among}{names[best]} did best, with {cost} {_unit(by_cost)} for each independent draw."]
    known = [point for point in points if point.exact_efficiency > 0]
    truly = max(known, key=lambda point: point.exact_efficiency, default=best)
    if truly.exact_efficiency > best.exact_efficiency:
        sentences.append(f"That was luck: in the long run {names[truly]} does better.")
    if len(known) > 2:
        worst = min(known, key=lambda point: point.exact_efficiency)
        if worst is max(known, key=lambda point: point.cell.acceptance):
            sentences.append(f"The highest acceptance, at {names[worst]}, gives the worst chain.")
    yield " ".join(sentences)
    yield from _close_call(ranked, names)


def _price(point: Point, by_cost: bool) -> float:
    """Of an independent draw."""
    return 1 / point.efficiency if by_cost else 1 / point.curve.efficiencies[point.position]


def _unit(by_cost: bool) -> str:
    return "evaluations" if by_cost else "steps"


def _close_call(ranked: list[Point], names: dict[Point, str]) -> Iterator[str]:
    if close := [names[point] for point in ranked[1:] if not ranked[0].leads(point)]:
        yield f"By this simulation alone, its lead over {listed(close)} is too close to call."


def _trends(plan: Plan, points: list[Point], axis: str, by_cost: bool) -> Iterator[str]:
    """Along an axis whose values are no rivals."""
    by_cell = {point.cell: point for point in points}
    lines = lines_along(plan, by_cell, axis)
    if len(lines) > _MOST_LINES_TOLD or not (repeats_steps(plan, axis) or is_numeric(plan, axis)):
        return
    measure = "efficiency for an evaluation" if by_cost else "efficiency"
    for where, cells in lines.items():
        measured = [by_cell[cell] for cell in cells if by_cell[cell].efficiency > 0]
        if len(measured) < 2:
            continue
        low, *_, high = sorted(measured, key=lambda point: point.efficiency)
        least, most = (three_digits(1 / _price(point, by_cost)) for point in (low, high))
        if repeats_steps(plan, axis):
            clause = (
                f"{measure} runs from {least} to {most} over the values of {axis}. That key does not choose the "
                "steps, so no value is named the best."
            )
        else:
            at = {point: place_name(point.cell, [axis]) for point in measured}
            first, last = measured[0], measured[-1]
            clause = f"{measure} is highest at {at[high]} ({most}) and lowest at {at[low]} ({least})"
            clause += "." if high.leads(low) else ", which is within the noise."
            clause += (
                f" Acceptance goes from {first.cell.acceptance:.2f} at {at[first]} to {last.cell.acceptance:.2f} at "
                f"{at[last]}."
            )
        if len(measured) < len(cells):
            clause += f" That leaves out {len(cells) - len(measured):,} with no efficiency that can be trusted."
        yield _opened(where, clause)


def compare_peaks(curves: list[Curve]) -> Iterator[str]:
    """Of long grids, each of which stands for its curve by its best cell."""
    plan, peaked = curves[0].study, [curve for curve in curves if curve.peak]
    if by_jump := [own.name for own in peaked if not (own.has_efficiency or own.never_mixes or own.has_heavy_tails)]:
        yield (
            f"With {listed(by_jump)}, the run is too short to estimate efficiency, so the best scale is the one with "
            "the largest mean squared jump."
        )
    bests = [Point(curve, curve.best_cell or 0) for curve in peaked if curve.has_efficiency]
    by_cost = costs_differ(cell for curve in curves for cell in curve.cells)
    if len(bests) > 1 and by_cost:
        yield _BY_EVALUATIONS
    contests = _contests(plan, sorted(bests, key=lambda point: -_peak_height(point)))
    apart = separating_axes(plan)
    if len(contests) > 1 and len(apart) == 1 and is_numeric(plan, apart[0]) and not repeats_steps(plan, apart[0]):
        yield _trend_of_peaks([rivals[0] for rivals in contests.values()], apart[0], by_cost)
        return
    for where in list(_contests(plan, bests))[:_MOST_CONTESTS_TOLD]:
        rivals = contests[where]
        names = {point: steps_name(plan, point.cell, without=apart) for point in rivals}
        yield _opened(where, _best_peak(rivals[0], apart))
        yield from _close_call(rivals, names)
    yield from _untold(len(contests))


def _peak_height(best: Point) -> float:
    assert best.curve.tuning
    return best.curve.tuning["best_efficiency"] / best.cell.evaluations_an_iteration


def _trend_of_peaks(winners: list[Point], axis: str, by_cost: bool) -> str:
    low, *_, high = sorted(winners, key=lambda point: point.cell.key.columns[axis])
    assert low.curve.tuning and high.curve.tuning
    price = 1 / (_peak_height(high) if by_cost else high.curve.tuning["best_efficiency"])
    return (
        f"The best acceptance rate goes from {low.curve.tuning['best_acceptance']:.2f} at "
        f"{place_name(low.cell, [axis])} to {high.curve.tuning['best_acceptance']:.2f} at "
        f"{place_name(high.cell, [axis])}, where an independent draw takes {price:,.0f} {_unit(by_cost)}."
    )


def _best_peak(best: Point, apart: list[str]) -> str:
    row = best.curve.tuning
    assert row
    clause = (
        f"the most efficient scale is {cell_name(best.curve.study, best.cell, row['best_scale'], 3, apart)}, with "
        f"acceptance {row['best_acceptance']:.2g}. Its 95% interval is {three_digits(row['best_scale_low'])} to "
        f"{three_digits(row['best_scale_high'])}"
    )
    is_comparable = best.cell.dim == 1 and "exact_best_scale" in row  # in more, the exact one is by the squared jump
    clause += f", and the exact one is {three_digits(row['exact_best_scale'])}." if is_comparable else "."
    if (share := row.get("efficiency", math.nan) / row["best_efficiency"]) > 0:
        clause += f" Aiming for {row['target_acc']:g} keeps {min(share, 1):.0%} of that efficiency."
    return clause
