"""Folds a point back into its bounds, as a ball that bounces between walls."""

from collections.abc import Iterator
from dataclasses import replace

from rwmh_cli.arrays import Ints
from rwmh_cli.compiler.graph import Expr, Value, apply, where
from rwmh_cli.language.parameters import Parameter, bounded_alike, coordinates_at


def reflections(declared: tuple[Parameter, ...]) -> Iterator[tuple[Ints, Expr]]:
    """Positions, with their values once reflected. A vector's order is no wall, and only rejects."""
    boxes = tuple(replace(parameter, ordered=False) for parameter in declared)
    for positions, lower, upper in bounded_alike(boxes, mapped=False):
        if lower is not None or upper is not None:
            yield positions, _reflected(coordinates_at(positions), lower, upper)


def _reflected(x: Expr, lower: Value | None, upper: Value | None) -> Expr:
    """A value within the bounds is left as it is, to the last digit."""
    if upper is None:
        return where(x < lower, lower + (lower - x), x)
    if lower is None:
        return where(x > upper, upper - (x - upper), x)
    round_trip = 2.0 * (upper - lower)
    overshoot = where(x < lower, lower - x, x - upper)
    depth = abs(overshoot - round_trip * apply("floor", overshoot / round_trip + 0.5))
    return where(x < lower, lower + depth, where(x > upper, upper - depth, x))
