"""The functions of the model language that make one number of a vector."""

import math
from collections.abc import Callable

import numpy as np

from rwmh_cli.compiler.algebra import largest, total
from rwmh_cli.compiler.graph import Expr, Value, size_of, where
from rwmh_cli.language.functions import exp, log, ratio, sqrt, square


def _count(vector: Value) -> Value:
    return np.float64(size_of(vector) or 1)  # as data, so that another length compiles nothing


def _mean(vector: Value) -> Value:
    return total(vector) / _count(vector)


def _sd(vector: Value) -> Value:
    return sqrt(ratio(total(square(vector - _mean(vector))), _count(vector) - 1))


def _log_sum_exp(vector: Value) -> Value:
    if not isinstance(vector, Expr):
        return np.logaddexp.reduce(np.ravel(vector))
    top = largest(vector)
    shift = where(abs(top) < math.inf, top, 0.0)  # two equal infinities have no difference
    return shift + log(total(exp(vector - shift)))


REDUCTIONS: dict[str, Callable[[Value], Value]] = {
    "max": largest,
    "min": lambda vector: -largest(-vector),
    "log_sum_exp": _log_sum_exp,
    "sum": total,
    "mean": _mean,
    "sd": _sd,
}
