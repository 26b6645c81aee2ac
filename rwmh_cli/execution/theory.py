"""What is known without sampling about a sampler on a target. It translates both for `exact`."""

import math
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from rwmh_cli.arrays import Floats
from rwmh_cli.compiler.algebra import take
from rwmh_cli.compiler.graph import Expr, Value, evaluate, in_order, positions_under
from rwmh_cli.moves.coordinate import Coordinate
from rwmh_cli.moves.delayed import Delayed
from rwmh_cli.moves.independent import Independent
from rwmh_cli.moves.move import Cycle, Move
from rwmh_cli.moves.sampler import Sampler
from rwmh_cli.moves.stepping import Stepping
from rwmh_cli.moves.walk import Walk
from rwmh_cli.targets.marginal import Marginal
from rwmh_cli.targets.shapes import Joint
from rwmh_cli.targets.target import Target

if TYPE_CHECKING:
    from rwmh_cli import exact
    from rwmh_cli.exact.moves import Moves

_PROPORTIONAL = 1e-6  # relative, of two covariances; a typed one is rounded


class _Line(NamedTuple):
    """The chain of one coordinate, whose steps are `width` times the scale."""

    marginal: Marginal
    moves: "Moves"
    width: float


@lru_cache(maxsize=128)
def exact_for(target: Target, sampler: Sampler, measured: "exact.Expectation | None" = None) -> "exact.Exact | None":
    """Stationary answers at any scale. Efficiency is that of `measured`, in one dimension, or else of a coordinate."""
    from rwmh_cli.exact import Rescaled, exact_chain

    if sampler.is_auto or (measured and target.dim > 1):
        return None
    if line := _line(target, sampler):
        answers = exact_chain(line.marginal, line.moves, measured)
        return answers if line.width == target.dim == 1 else Rescaled(answers, line.width, target.dim)
    return _matched_normal(target, sampler) if target.dim > 1 else None


def never_mixes(target: Target, sampler: Sampler, scale: float) -> bool:
    """Whether the autocorrelation time is known to be infinite. More dimensions do not mend a coordinate's tails."""
    from rwmh_cli.exact import exact_chain

    marginal, moves = target.marginal(0), _exact_moves(target, sampler)
    if sampler.is_auto:
        return False
    return marginal is not None and moves is not None and exact_chain(marginal, moves).never_mixes(scale)


@lru_cache(maxsize=16)
def distance_for(target: Target, sampler: Sampler, scale: float, start: float) -> "exact.Distance | None":
    from rwmh_cli.exact import exact_distance

    line = _line(target, sampler) if target.dim == 1 and not sampler.tuned else None
    return line and exact_distance(line.marginal, line.moves, scale * line.width, start)


def coverage_of(target: Target, sampler: Sampler, position: int, scale: float) -> "exact.Coverage | None":
    """How a lone independent proposal covers one coordinate of the target."""
    from rwmh_cli.exact import Independent as Draw
    from rwmh_cli.exact import coverage

    move, *others = sampler.cycle(target)
    if others or not isinstance(move, Independent) or not move.distribution:
        return None
    marginal = target.marginal(position)
    return coverage(marginal, Draw(move.distribution, move.loc), scale) if marginal else None


def thinly_covered(target: Target, sampler: Sampler, scale: float) -> tuple[str, ...]:
    """The coordinates whose autocorrelation time is infinite because the only proposals are independent ones."""
    if set(sampler.names) != {"independent"} or not (moves := _exact_moves(target, sampler)):
        return ()
    from rwmh_cli.exact import exact_chain

    marginals = {name: own for k, name in enumerate(target.names) if (own := target.marginal(k))}
    is_thin = {own: exact_chain(own, moves).never_mixes(scale) for own in set(marginals.values()) if own.variance}
    return tuple(name for name, own in marginals.items() if is_thin.get(own))


@lru_cache(maxsize=8)
def exact_expectations(target: Target) -> "list[exact.Expectation | None]":
    """One for each element. It is known where that reads one coordinate, whose distribution is."""
    elements = (
        take(value, index) if len(names) > 1 else value
        for names, value in target.expectations
        for index in range(len(names))
    )
    return [_expectation(target, element) for element in elements]


def _expectation(target: Target, element: Value) -> "exact.Expectation | None":
    from rwmh_cli.exact import expectation

    positions = positions_under([element])
    if len(positions) != 1 or (marginal := target.marginal(int(positions[0]))) is None:
        return None

    def function(x: Floats) -> Floats:
        return evaluate(element, np.broadcast_to(x.reshape(-1, 1), (x.size, target.dim))).reshape(x.shape)

    numbers = {float(own) for node in in_order([element]) for own in node.args if _is_number(own)}
    return expectation(marginal, function, tuple(sorted(numbers)))


def _is_number(value: Value) -> bool:
    return not isinstance(value, Expr) and np.ndim(value) == 0 and math.isfinite(value)


def _line(target: Target, sampler: Sampler) -> _Line | None:
    """In one dimension or, where independent coordinates move one at a time, in any."""
    cycle = sampler.cycle(target)
    if target.dim > 1:
        is_sweep = len(cycle) == 1 and isinstance(cycle[0], Coordinate) and not sampler.tuned
        if not is_sweep or isinstance(target, Joint) or target.is_model:
            return None
    if sampler.tuned and len(cycle) > 1:  # each move then has a scale of its own
        return None
    marginal, moves, widths = target.marginal(0), _exact_moves(target, sampler), _widths(cycle)
    return _Line(marginal, moves, widths.pop()) if marginal and moves and len(widths) == 1 else None


def _widths(cycle: Cycle) -> set[float]:
    """All that multiply the scale. A correlated step counts as having many."""
    factors = (move.proposal.factor if isinstance(move, Stepping) else None for move in cycle)
    return {width for factor in factors for width in np.ravel(factor or 1.0).tolist()}


def _exact_moves(target: Target, sampler: Sampler) -> "Moves | None":
    moves = [_exact_move(move, target, sampler) for move in sampler.cycle(target)]
    return tuple(filter(None, moves)) if all(moves) else None


def _exact_move(move: Move, target: Target, sampler: Sampler) -> "exact.Walk | exact.Independent | None":
    from rwmh_cli import exact

    if isinstance(move, Independent) and move.distribution:
        return exact.Independent(move.distribution, move.loc)
    if not isinstance(move, Stepping):
        return None
    parameter, family = target.parameters[0], move.proposal.family
    step = family.distribution or sampler.proposal
    shrink = move.shrink if isinstance(move, Delayed) else None
    if sampler.free_scale:
        return exact.Walk(step, "transform", *parameter.mapped_bounds, shrink)
    return exact.Walk(step, "reflect" if move.reflects else "reject", parameter.lower, parameter.upper, shrink)


def _matched_normal(target: Target, sampler: Sampler) -> "exact.Exact | None":
    """Normal steps with a normal target's own shape are round steps on a round target, seen at a slant."""
    from rwmh_cli.exact import Rescaled, standard_normal_answers

    move, *others = sampler.cycle(target)
    if others or type(move) is not Walk or move.proposal.family.name != "normal":
        return None
    if (factor := move.given_tuning()) is None:
        is_known = target.isotropic_sd and not sampler.tuned
        return standard_normal_answers(target.dim, target.isotropic_sd or 1.0) if is_known else None
    if target.isotropic_sd:
        covariance = np.full(target.dim, target.isotropic_sd**2)
    elif isinstance(target, Joint) and target.is_normal:
        covariance = target.covariance()
    else:
        return None
    if covariance.ndim == 2 and np.count_nonzero(covariance) == target.dim:
        covariance = covariance.diagonal()
    of_steps = factor @ factor.T if factor.ndim == 2 else factor**2
    ratio = covariance.flat[0] / of_steps.flat[0]
    if covariance.shape != of_steps.shape or not np.allclose(ratio * of_steps, covariance, _PROPORTIONAL, 0):
        return None
    answers = standard_normal_answers(target.dim, math.sqrt(ratio))
    return Rescaled(answers, 1.0, float(np.square(factor).sum()) / target.dim)
