"""Interval arithmetic on a log density of one parameter: a value that it exceeds nowhere in an interval.

Each operation maps ranges of its arguments to a range of its result. NaN says that nothing is known. Rounding is
ignored, since the bounds are needed only to a fraction of a unit.
"""

import math
from typing import Any

import numpy as np

from rwmh_cli.arrays import Floats
from rwmh_cli.compiler.graph import ELEMENTWISE, Expr, in_order

Range = tuple[Any, Any]

_RISING = ("as_float", "floor", "exp", "expm1", "log1p_exp", "atan", "tanh", "erf")
_FALLING = ("neg", "erfc", "erfcx")
_DOMAIN_STARTS = {"sqrt": 0.0, "log": 0.0, "log1p": -1.0}  # these rise too; below that the density counts as 0
_GAMMA_MINIMUM = 1.4616321449683623  # where the gamma function is least on the positive axis


def upper_bounds(root: Expr, starts: Floats, ends: Floats) -> Floats:
    """Infinite where no bound is known."""
    ranges: dict[Expr, Range] = {}
    nodes = in_order([root])
    last_users = {arg: node for node in nodes for arg in node.args if isinstance(arg, Expr)}
    with np.errstate(all="ignore"):
        for node in nodes:
            args = [ranges[arg] if isinstance(arg, Expr) else (arg, arg) for arg in node.args]
            ranges[node] = _range(node, args) if args else _parameter(node, starts, ends)
            for arg in node.args:
                if isinstance(arg, Expr) and last_users[arg] is node:
                    ranges.pop(arg, None)
    highest = ranges[root][1][:, 0]
    return np.where(np.isnan(highest), np.inf, highest)


def _parameter(node: Expr, starts: Floats, ends: Floats) -> Range:
    shape = (len(starts), node.size or 1)
    return np.broadcast_to(starts[:, None], shape), np.broadcast_to(ends[:, None], shape)


def _range(node: Expr, args: list[Range]) -> Range:
    op, (low, high) = node.op, args[0]
    if op in _RISING:
        return ELEMENTWISE[op](low), ELEMENTWISE[op](high)
    if op in _FALLING:
        return ELEMENTWISE[op](high), ELEMENTWISE[op](low)
    if op in _DOMAIN_STARTS:
        return ELEMENTWISE[op](np.maximum(low, _DOMAIN_STARTS[op])), ELEMENTWISE[op](
            np.maximum(high, _DOMAIN_STARTS[op])
        )
    if op in ("sum", "max"):
        return getattr(low, op)(axis=1, keepdims=True), getattr(high, op)(axis=1, keepdims=True)
    if op == "abs":
        return _size(low, high)
    if op == "mul" and node.args[0] is node.args[1]:
        least, most = _size(low, high)
        return least * least, most * most
    if op in ("cos", "sin"):
        return _cosine(low, high) if op == "cos" else _cosine(low - math.pi / 2, high - math.pi / 2)
    if op == "lgamma":
        lgamma = ELEMENTWISE[op]
        is_known = np.where(low >= 0, 0, math.nan)
        return lgamma(np.clip(_GAMMA_MINIMUM, low, high)) + is_known, np.maximum(lgamma(low), lgamma(high)) + is_known
    if op == "where":
        (then_low, then_high), (else_low, else_high) = args[1:]
        return (
            np.minimum(np.where(high, then_low, np.inf), np.where(low, np.inf, else_low)),
            np.maximum(np.where(high, then_high, -np.inf), np.where(low, -np.inf, else_high)),
        )
    if op in ("add", "sub", "mul", "div", "less", "at_most", "equal", "both"):
        return _binary(op, low, high, *args[1])
    unknown = np.full((len(low), node.size or 1), math.nan)
    return unknown, unknown


def _binary(op: str, a: Any, b: Any, c: Any, d: Any) -> Range:
    """Of the ranges from a to b and from c to d. A condition's range is whether it must hold, and whether it may."""
    if op == "add":
        return a + c, b + d
    if op == "sub":
        return a - d, b - c
    if op == "less":
        return b < c, ~np.greater_equal(a, d)
    if op == "at_most":
        return b <= c, ~np.greater(a, d)
    if op == "equal":
        return (a == d) & (b == c), ~np.logical_or(a > d, b < c)
    if op == "both":
        return np.logical_and(a, c), np.logical_and(b, d)
    if op == "div":
        if c is d:
            c = d = np.divide(1.0, c)
        else:
            straddles = (c < 0) & (d >= 0)
            c, d = np.where(straddles, -np.inf, 1 / d), np.where(straddles, np.inf, 1 / (c + 0.0))
    # A corner that is 0 times infinity lies between the others, and so is passed over.
    corners = [a * c, b * d] if a is b or c is d else [a * c, b * d, a * d, b * c]
    lowest, highest = np.fmin.reduce(corners), np.fmax.reduce(corners)
    is_unknown = np.isnan(a) | np.isnan(b) | np.isnan(c) | np.isnan(d)
    if is_unknown.any():
        return np.where(is_unknown, math.nan, lowest), np.where(is_unknown, math.nan, highest)
    return lowest, highest


def _size(low: Any, high: Any) -> Range:
    return np.fmax(np.maximum(low, -high), 0), np.maximum(-low, high)


def _cosine(low: Any, high: Any) -> Range:
    def avoids(angle: float) -> Any:
        return np.ceil((low - angle) / math.tau) > (high - angle) / math.tau

    at_low, at_high = np.cos(low), np.cos(high)
    return np.where(avoids(math.pi), np.minimum(at_low, at_high), -1), np.where(
        avoids(0), np.maximum(at_low, at_high), 1
    )
