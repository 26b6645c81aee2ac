"""Finds out whether rounding, and not the model, has shaped a run's draws.

The log-density is worked out twice at points in and just around the draws: as usual, and with every rounded result
moved to a neighbouring float, which also undoes an overflow to infinity or an underflow to 0. A wall that belongs to
the model stays where it is. One that rounding made gives way, and steps that rounding made change their height.
"""

import math
from functools import partial
from typing import Any

import numpy as np

from rwmh_cli.arrays import Floats, Ints
from rwmh_cli.compiler.graph import Expr, Value, evaluate, in_order, positions_read, split_constant
from rwmh_cli.language.parameters import to_free_scale, to_own_units
from rwmh_cli.targets.target import Target

_NOTICEABLE = 0.25  # a change in the log-density; one float's move is two to four times the typical rounding error
_MARGIN = 2.0  # a point counts if its log-density is at most this far below the lowest draw's
_VALUES = 1 << 17  # worked out for each of the three kinds of point, unless that leaves fewer than the fewest
_FEWEST_POINTS, _MOST_POINTS = 8, 256
_VALUES_AT_ONCE = 1 << 21
_STRETCHES = (0.01, 0.03, 0.1, 0.25)  # how far past an outermost draw to look, in standard deviations
_FEWEST_FLOATS = 4  # in one standard deviation of a parameter
_TURN = 0.7  # radians from one draw towards another
_LEFT_ALONE = ("as_float", "dot", "neg", "abs", "floor", "where", "less", "at_most", "equal", "both")
_SMALLEST, _LARGEST = math.ulp(0.0), np.finfo(float).max


def rounding_wall(target: Target, points: Floats) -> str | None:
    """What to tell the user if (count, dim) draws press against a wall, or lie on steps, that rounding made."""
    if not target.terms or not isinstance(log_density := split_constant(target.log_density)[0], Expr):
        return None
    work = sum(node.size or 1 for node in in_order([log_density]))
    count = min(max(_VALUES // work, _FEWEST_POINTS), _MOST_POINTS)
    with np.errstate(all="ignore"):
        if coarse := _coarse_parameter(target, points):
            return coarse
        free = to_free_scale(target.parameters, points)
        free = free[np.isfinite(free).all(axis=1)]
        if len(free) < 2:
            return None
        drawn = free[np.linspace(0, len(free) - 1, count).astype(int)]
        probes = to_own_units(target.parameters, np.vstack([drawn, _between(free, drawn), _past_edges(free, count)]))
        parts = np.array_split(probes, min(-(-len(probes) * work // _VALUES_AT_ONCE), len(probes)))
        rng = np.random.default_rng(0)
        usual = np.concatenate([evaluate(log_density, part)[:, 0] for part in parts])
        nudged = np.concatenate([evaluate(log_density, part, partial(_nudge, rng))[:, 0] for part in parts])
        # The floor ignores draws far below the rest, which are still on their way in from a start.
        floor = max(usual[:count].min(), np.median(usual[:count]) - 10 - 4 * math.sqrt(target.dim)) - _MARGIN
        shaped = _differ(usual, nudged) & (nudged >= floor) & _within_bounds(target, probes)
        return _describe(target, points, probes[shaped][:_FEWEST_POINTS]) if shaped.any() else None


def _coarse_parameter(target: Target, points: Floats) -> str | None:
    centre = points[0]
    spread, gap = (points - centre).std(axis=0), np.spacing(abs(centre))
    coarse = (spread > 0) & (spread < _FEWEST_FLOATS * gap)
    if not coarse.any():
        return None
    position = int(coarse.argmax())
    return (
        f"Rounding, and not the model, shapes the draws near {target.names[position]} = {centre[position]:.4g}, "
        f"where floats are {gap[position]:.3g} apart. Make its distance from that value the parameter."
    )


def _between(free: Floats, drawn: Floats) -> Floats:
    """Points with the draws' mean and covariance, some of which cross any wall that cuts the draws off."""
    centre = free.mean(axis=0)
    others = np.roll(drawn, len(drawn) // 3, axis=0)
    return centre + math.cos(_TURN) * (drawn - centre) + math.sin(_TURN) * (others - centre)


def _past_edges(free: Floats, count: int) -> Floats:
    """The outermost draws moved a little further out, along the coordinates where the draws end most abruptly."""
    dim, spread = free.shape[1], free.std(axis=0)
    inner = np.quantile(free, [0.05, 0.95], axis=0)
    tails = np.concatenate([(inner[0] - free.min(axis=0)) / spread, (free.max(axis=0) - inner[1]) / spread])
    edges = np.resize(np.argsort(tails, kind="stable"), count // len(_STRETCHES)).repeat(len(_STRETCHES))
    coordinates, outwards = edges % dim, np.where(edges < dim, -1.0, 1.0)
    probes = free[np.concatenate([free.argmin(axis=0), free.argmax(axis=0)])[edges]]
    probes[np.arange(len(edges)), coordinates] += outwards * np.resize(_STRETCHES, len(edges)) * spread[coordinates]
    return probes


def _nudge(rng: np.random.Generator, op: str, args: list[Any], result: Any) -> Any:
    """An operation's result, one float up or down unless it is exact. At one point, all rows go the same way."""
    if op in _LEFT_ALONE:
        return result
    if op == "sum":
        return np.where(np.isfinite(args[0]).all(axis=1, keepdims=True), result.clip(-_LARGEST, _LARGEST), result)
    if op in ("add", "sub"):
        first, second = args[0], args[1] if op == "add" else -args[1]
        rounded = (result - first != second) | (result - second != first)
    else:
        rounded = args[0] != 0
    if op in ("mul", "div"):
        # Arithmetic on counts and indicators is exact, and often decides a floor or a comparison.
        is_short = (result.astype(np.float32) == result) & (result != 0) & np.isfinite(result)
        rounded = rounded & (args[1] != 0) & ~is_short
    moved = result * (1 + rng.choice([-1.0, 1.0], (len(result), 1)) * np.finfo(float).eps)
    size = abs(moved)
    if not _SMALLEST <= size.min() <= size.max() <= _LARGEST:
        rounded = rounded & np.isfinite(args[0]) & np.isfinite(args[-1])
        if op in ("log", "log1p", "lgamma"):  # their zeros and poles are real
            rounded = rounded & np.isfinite(result) & (result != 0)
        moved = np.copysign(size.clip(_SMALLEST, _LARGEST), result)
    if op == "mul":  # a sign, or an indicator, rounds nothing
        rounded = rounded & (abs(args[0]) != 1) & (abs(args[1]) != 1)
    return np.where(rounded, moved, result)


def _differ(usual: Floats, nudged: Floats) -> Any:
    return np.isfinite(nudged) & ~(abs(nudged - usual) < _NOTICEABLE)


def _within_bounds(target: Target, points: Floats) -> Any:
    violations = sum(parameter.violations(strict=True) for parameter in target.parameters)
    return evaluate(violations, points)[:, 0] == 0


def _describe(target: Target, points: Floats, shaped: Floats) -> str:
    """Names the line that changes most often, and its parameter in which the places are least like the draws."""
    repeated, rng = np.resize(shaped, (_FEWEST_POINTS, target.dim)), np.random.default_rng(0)

    def changes(term: Value) -> int:
        varying = split_constant(term)[0]
        return int(_differ(evaluate(varying, repeated), evaluate(varying, repeated, partial(_nudge, rng))).sum())

    line, term = max((pair for pair in target.terms if isinstance(pair[1], Expr)), key=lambda pair: changes(pair[1]))
    read: Ints = np.unique(np.concatenate([positions_read(node) for node in in_order([term])]))
    distances = abs(shaped.mean(axis=0) - points.mean(axis=0)) / points.std(axis=0)
    position = read[np.nan_to_num(distances[read]).argmax()]
    return (
        f"Rounding, and not the model, shapes the draws near {target.names[position]} = "
        f"{np.median(shaped[:, position]):.4g}, where a value in '{line}' overflows, underflows or loses its digits. "
        "Write that part on the log scale, with functions such as log_sum_exp, log1p, expm1 and lgamma, "
        "or centre and rescale its numbers."
    )
