"""Pieces of sentences: lists, ranges, numbers and the names of cells."""

import math
from collections.abc import Iterable, Sequence

from rwmh_cli.execution.identity import axis_phrase
from rwmh_cli.execution.plan import STEPS_BY_GROUP, Plan
from rwmh_cli.results.cell import Cell

_MOST_LISTED = 4


def listed(items: Sequence[object], conjunction: str = "and", most: int = _MOST_LISTED, rest: str = "more") -> str:
    words = [str(item) for item in items]
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1:,} {rest}"]
    return f" {conjunction} ".join(filter(None, (", ".join(words[:-1]), words[-1])))


def span(counts: Iterable[int]) -> str:
    ordered = sorted(set(counts))
    return f"{ordered[0]:,} to {ordered[-1]:,}" if len(ordered) > 1 else f"{ordered[0]:,}"


def rough(mean: float, sd: float) -> str:
    """A mean with its sd, to the sd's second digit."""
    if not 16 * math.ulp(mean) < sd < math.inf:  # less is rounding
        return f"{mean:.6g}"
    place = math.floor(math.log10(sd)) - 1
    return f"{round(mean, -place) + 0.0:.12g} ± {round(sd, -place):.12g}"


def three_digits(value: float) -> str:
    return f"{float(f'{value:.3g}'):g}"


def place_name(cell: Cell, axes: Iterable[str]) -> str:
    """Where a cell lies on some of a study's axes."""
    return ", ".join(axis_phrase(axis, cell.key.columns[axis]) for axis in axes)


def varied_axes(plan: Plan) -> list[str]:
    """The axes other than the family and the dimension."""
    return [axis for axis in plan.axes if axis not in ("family", "dim")]


def steps_name(plan: Plan, cell: Cell, without: Sequence[str] = ()) -> str:
    """What tells a cell's curve from the study's others. Unless something is varied, it starts with the family."""
    if not plan.axes and not plan.is_outside and plan.groups[0].is_hierarchical:
        return STEPS_BY_GROUP
    axes = list(plan.axes) if varied_axes(plan) else dict.fromkeys(["family", *plan.axes])
    return place_name(cell, (axis for axis in axes if axis not in without))


def cell_name(plan: Plan, cell: Cell, scale: float | None = None, digits: int = 4, without: Sequence[str] = ()) -> str:
    """The cell's scale, or another on its curve, under its symbol. With several curves, it says which.

    `without` are the axes that the sentence has already named.
    """
    assert cell.proposal is not None
    curve = steps_name(plan, cell, without)
    if cell.has_plain_steps:
        rounded = float(f"{cell.scale if scale is None else scale:.{digits}g}")
        name = f"{cell.proposal.family.symbol} = {rounded:g}"
    elif varied_axes(plan):
        name = "the tuned steps"
    else:
        return f"the tuned {curve}"
    return f"{name} ({curve})" if set(plan.axes) - set(without) else name
