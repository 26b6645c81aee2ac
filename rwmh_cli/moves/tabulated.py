"""A family of steps from any one-dimensional distribution, by a table of its quantiles.

A draw is linear in the logit of a uniform between the table's entries. The density in a Hastings ratio is that of this
very rule, so the table's small error changes the proposal, and never the distribution that the chain keeps.
"""

import numpy as np

from rwmh_cli.arrays import Floats
from rwmh_cli.compiler.lanes import Lanes, Rows, looked_up, splat
from rwmh_cli.compiler.tracing import Pointer, loop
from rwmh_cli.compiler.vecmath import exp, floor, fma, log, log_unit, where
from rwmh_cli.moves.families import Family
from rwmh_cli.targets.marginal import Marginal

_HALVINGS = 12
_INTERVALS = 1 << _HALVINGS  # this many put a normal's quantiles within 1e-6 of the truth
_REACH = 25.0  # of the logits, either way; a probability nearer to 1 than that has too few digits
_SPACING = 2 * _REACH / _INTERVALS
_PROBABILITIES = 1 / (1 + np.exp(-np.linspace(-_REACH, _REACH, _INTERVALS + 1)))


def tabulated_family(name: str, description: str, distribution: Marginal, symmetric: bool) -> Family:
    with np.errstate(all="ignore"):
        quantiles = np.maximum.accumulate(np.nan_to_num(distribution.quantile(_PROBABILITIES)))
    if symmetric:
        quantiles = (quantiles - quantiles[::-1]) / 2
    table = quantiles.tolist()

    def tail(z: Floats, _: float) -> Floats:
        return np.interp(z, quantiles, _PROBABILITIES[::-1])

    return Family(
        name,
        "s",
        "scale multiplies the step",
        description,
        draw_pair=lambda u, _: (_draw(table, u[0]), _draw(table, u[1])),
        log_density=lambda z, _: _log_density(table, z),
        pdf=lambda z, _: np.exp(distribution.logpdf(z)),
        tail=tail,
        symmetric=symmetric,
        distribution=distribution,
    )


def _ends(table: Pointer, interval: Lanes) -> tuple[Lanes, Lanes]:
    return looked_up(table, interval), looked_up(table + 1, interval)


def _draw(quantiles: list[float], u: Lanes) -> Lanes:
    """Beyond the table, its first or last interval is continued."""
    place = fma(log_unit(u / (1.0 - u)), 1 / _SPACING, _INTERVALS / 2)
    interval = floor(where(place < 0.0, 0.0, where(place < _INTERVALS, place, _INTERVALS - 1.0)))
    low, high = _ends(Pointer.to_constants(quantiles), interval)
    return fma(place - interval, high - low, low)


def _log_density(quantiles: list[float], z: Lanes) -> Lanes:
    """The logistic density of the logit that gives z, over the slope there. Bisection finds the interval."""
    table = Pointer.to_constants(quantiles)
    interval, stride = Rows.holding(splat(0.0, z.width)), Rows.holding(splat(_INTERVALS / 2, z.width))
    for _ in loop(0, _HALVINGS):
        further = interval[0] + stride[0]
        interval[0] = where(looked_up(table, further) <= z, further, interval[0])
        stride[0] *= 0.5
    low, high = _ends(table, interval[0])
    logit = abs((interval[0] + (z - low) / (high - low)) * _SPACING - _REACH)
    total = 1.0 + exp(-logit)
    return -logit - log(total * total * (high - low))
