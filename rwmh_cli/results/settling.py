"""How soon a cell's chains forget their start: the rows of two tables, and a sentence."""

import math
from collections.abc import Iterator

import numpy as np

from rwmh_cli.analysis.convergence import checkpoints, rhat_of_draws, rhat_of_sums
from rwmh_cli.arrays import Floats, Ints
from rwmh_cli.execution.identity import CellKey
from rwmh_cli.execution.plan import Plan
from rwmh_cli.execution.theory import distance_for
from rwmh_cli.results.axes import repeats_steps
from rwmh_cli.results.cell import Cell
from rwmh_cli.results.curve import Curve, Row
from rwmh_cli.results.wording import cell_name, listed

_FORGOTTEN = 0.01  # a distance; no probability is then off by more than this
_CENTRAL = np.array([0.025, 0.975])  # a start between these quantiles needs no remark
_MOST_CELLS_TOLD = 4


def convergence_rows(curve: Curve) -> Iterator[tuple[CellKey, Row]]:
    starts, summed = _fixed_starts(curve.run.plan, curve.cells[0]), None
    for cell in curve.cells:
        if cell.stored:
            iterations, rhats = rhats_of(cell)
        else:
            summed = summed or rhat_of_sums(curve.run.assessment().sums)
            iterations = np.union1d(checkpoints(cell.iterations) if len(starts) == 1 else summed[0], summed[0])
            rhats = np.full(len(iterations), math.nan)
            rhats[np.searchsorted(iterations, summed[0])] = summed[1][cell.position]
        distances = np.full(len(iterations), math.nan)
        if len(starts) == 1 and (distance := distance_for(cell.target, cell.sampler, cell.scale, starts[0])):
            distances = distance.after(cell.warmup + iterations - 1)
        for values in zip(iterations.tolist(), rhats.tolist(), distances.tolist(), strict=True):
            yield cell.key, dict(zip(("iteration", "rhat", "exact_distance"), values, strict=True))


def rhats_of(cell: Cell) -> tuple[Ints, Floats]:
    """Some iterations of a cell that kept its draws, and the worst R-hat of its parameters until each."""
    iterations, excerpt = checkpoints(cell.iterations), cell.overview()
    return iterations, rhat_of_draws(excerpt.values[..., : cell.dim], excerpt.spacing, iterations)


def warmup_rows(curve: Curve) -> Iterator[tuple[CellKey, Row]]:
    history = curve.run.state.tuning_history
    for step, size, rate in [] if history is None else history.tolist():
        yield curve.cells[0].key, {"iteration": int(step), "step_size": size, "acceptance": rate}


def burn_in_needed(curves: list[Curve]) -> Iterator[str]:
    """From the start that is furthest out in the target's tails."""
    if sum(len(curve.cells) for curve in curves) > _MOST_CELLS_TOLD:
        return
    plan, lengths = curves[0].study, dict[tuple[float, bool], dict[str, None]]()
    unnamed = [axis for axis in plan.axes if repeats_steps(plan, axis)]
    for curve in curves:
        starts = _fixed_starts(curve.run.plan, curve.cells[0])
        if not starts or (marginal := curve.run.group.target.marginal(0)) is None:
            continue
        low, high = marginal.quantile(_CENTRAL)
        start = max(starts, key=lambda own: max(low - own, own - high))
        for cell in [] if low <= start <= high else curve.cells:
            distance = distance_for(cell.target, cell.sampler, cell.scale, start)
            if distance and math.isfinite(steps := distance.steps_until(_FORGOTTEN)):
                phrase = f"{steps:,.0f} {'step' if steps == 1 else 'steps'} at {cell_name(plan, cell, without=unnamed)}"
                lengths.setdefault((start, len(starts) > 1), {})[phrase] = None
    for (start, of_several), phrases in lengths.items():
        which = f"{start:g}, the furthest start" if of_several else f"a start at {start:g}"
        yield f"From {which}, the exact distance from the target falls under {_FORGOTTEN} after {listed([*phrases])}."


def _fixed_starts(plan: Plan, cell: Cell) -> list[float]:
    """The distinct ones, where the target has one dimension and every chain's start was given."""
    assert cell.target is not None
    starts = plan.given_starts(cell.target)
    return np.unique(starts).tolist() if cell.dim == 1 and np.isfinite(starts).all() else []
