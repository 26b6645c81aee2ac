"""Pieces of sentences: lists, ranges, numbers and the names of cells."""

import math
from collections.abc import Iterable, Sequence

from rwmh_cli.execution.plan import Plan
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


def steps_name(plan: Plan, cell: Cell) -> str:
    """The family, with the dimension where there are several."""
    return f"{cell.family} steps, dim {cell.dim}" if len(plan.targets) > 1 else f"{cell.family} steps"


def cell_name(plan: Plan, cell: Cell, scale: float | None = None, digits: int = 4) -> str:
    """The cell's scale, or another on its curve, under its symbol. With several curves, it says which."""
    assert cell.proposal is not None
    if not cell.has_plain_steps:
        return f"the tuned {steps_name(plan, cell)}"
    rounded = float(f"{cell.scale if scale is None else scale:.{digits}g}")
    name = f"{cell.proposal.family.symbol} = {rounded:g}"
    return f"{name} ({steps_name(plan, cell)})" if len(plan.proposals) * len(plan.targets) > 1 else name
