"""The checks that need only one cell's own draws, whichever sampler made them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rwmh_cli.analysis.batches import Stretch
from rwmh_cli.analysis.diagnostics import Diagnostics
from rwmh_cli.analysis.tails import has_power_tail, has_variance
from rwmh_cli.analysis.verdict import ESS_A_CHAIN, GOOD_RHAT, Check, Failure, worst_over
from rwmh_cli.arrays import Floats
from rwmh_cli.engine.sums import Sums

HOPELESS_RHAT = 1.5  # each half of a chain has then seen under half of the variance, whatever the cause
_LEAST_SHARE_OF_BULK_ESS = 1 / 4  # for the moments; good chains on a t with 5 degrees of freedom keep over a third
_HARMLESS_VARIANCE_ERROR = 0.1  # an sd that is known to 5%
_FAR_START = 5  # sds from the later draws
_ARRIVED = 3  # sds
_HARMLESS_BIAS = 0.5  # standard errors, which adds a quarter to the squared error

Named = dict[str, Diagnostics]


def shortfalls(columns: Named, needed_ess: float, most_tail_ess: float = math.inf) -> Iterator[Failure]:
    """Too low an ESS, or too high an R-hat. `most_tail_ess` is what can be asked of draws thinned for analysis."""
    if undefined := [name for name, own in columns.items() if math.isnan(own.ess_bulk)]:
        yield Failure(Check.UNDEFINED, tuple(undefined), detail=columns[undefined[0]].reason)
    for check, values, limit in (
        (Check.BULK_ESS, {name: own.ess_bulk for name, own in columns.items()}, needed_ess),
        (Check.TAIL_ESS, {name: own.ess_tail for name, own in columns.items()}, min(needed_ess, most_tail_ess)),
    ):
        if low := sorted((name for name in values if values[name] < limit), key=values.__getitem__):
            yield Failure(check, tuple(low), values[low[0]], limit)
    if failure := high_rhat(columns, Check.RHAT, GOOD_RHAT):
        yield failure


def high_rhat(columns: Named, check: Check, limit: float) -> Failure | None:
    return worst_over(check, {name: own.rhat for name, own in columns.items()}, limit)


def frozen_failure(never_moved: NDArray[np.bool_]) -> Failure | None:
    return Failure(Check.FROZEN, tuple(map(str, np.flatnonzero(never_moved) + 1))) if never_moved.any() else None


def is_merely_slow(own: Diagnostics, squared_jump: float, chains: int, iterations: int) -> bool:
    """Whether steps of this mean squared length explain a high R-hat, with no barrier between the chains.

    A chain that diffuses has an autocorrelation time near 4 variance / squared jump, and the means of halves of n
    steps then have 2 time / n of the variance within them. R-hat² - 1 estimates that share.
    """
    if not own.rhat <= HOPELESS_RHAT or not squared_jump > 0:
        return False
    expected = 8 * (own.sd / own.rhat) ** 2 / (squared_jump * iterations)
    # The estimate is a scaled chi-square. This is about its upper 1e-4 point, doubled for skewed targets.
    freedom = 2 * chains - 1
    return own.rhat**2 - 1 <= expected * 2 * (1 + 4 * math.sqrt(2 / freedom) + 9 / freedom)


def _hangs_on_stretches(own: Diagnostics, draws: Floats) -> bool:
    """Whether a few long stays far out decide the mean or the variance. Ranks dilute them, so bulk ESS is blind."""
    if not min(own.ess_mean, own.ess_variance) < _LEAST_SHARE_OF_BULK_ESS * own.ess_bulk:
        return False
    # Where no variance exists, the quantiles are the result, and a warning says so.
    return own.variance_error > _HARMLESS_VARIANCE_ERROR and (has_variance(own.pareto_k) or not has_power_tail(draws))


def moments_failure(draws: dict[str, Floats], columns: Named) -> Failure | None:
    if not (uneven := tuple(name for name in draws if _hangs_on_stretches(columns[name], draws[name]))):
        return None
    own = columns[uneven[0]]
    ess, moment = min((own.ess_mean, "mean"), (own.ess_variance, "variance"))
    return Failure(Check.MOMENTS, uneven, ess, _LEAST_SHARE_OF_BULK_ESS * own.ess_bulk, moment)


@dataclass(frozen=True)
class WalkIn:
    """The way in from the start, measured in the sd of the chains' later halves."""

    distance: float  # of the farthest first draw
    added_variance: float
    spread_of_squares: float = math.sqrt(2)  # among the later draws; this is a normal's

    @classmethod
    def of_draws(cls, draws: Floats) -> "WalkIn":
        later = draws[:, draws.shape[1] // 2 :]
        centre, sd = later.mean(), later.std()
        distance = float(abs(draws[:, 0] - centre).max() / sd)
        if not _FAR_START < distance < math.inf:
            return cls(0.0, 0.0)
        squares = np.square((draws - centre) / sd)
        on_the_way = np.logical_and.accumulate(squares > _ARRIVED**2, axis=1)
        return cls(distance, float(squares.sum(where=on_the_way) / draws.size), squares[:, -later.shape[1] :].std())

    @classmethod
    def of_sums(cls, sums: Sums, opening: Stretch, later: Stretch, cell: int, ess: Floats) -> list["WalkIn"]:
        """One for each coordinate, where no draws were kept."""
        starts = sums.centres[cell] - sums.centres[cell, :1]
        later_means = starts + later.means[cell]
        centre, variance = later_means.mean(axis=0), later.variances[cell].mean(axis=0) + later_means.var(axis=0)
        first_squares = np.square(starts - centre) / variance
        opening_squares = (np.square(starts + opening.means[cell] - centre) + opening.variances[cell]) / variance
        # The opening stretch shows a long walk, beyond three standard errors, and the first state a short one.
        share = opening.steps / sums.steps
        long_walk = share * (opening_squares.mean(axis=0) - 1 - 3 * np.sqrt(2 / (share * ess)))
        added = np.maximum(long_walk, first_squares.mean(axis=0) / (sums.steps + 1))
        return list(map(cls, np.sqrt(first_squares.max(axis=0)), added))

    def matters(self, ess: float) -> bool:
        """Whether it biases the variance, which is the first estimate to suffer."""
        error = self.spread_of_squares / math.sqrt(ess if ess > 0 else ESS_A_CHAIN)
        return self.added_variance > _HARMLESS_BIAS * error


def walk_in_failure(walks: dict[str, WalkIn], columns: Named) -> Failure | None:
    distances = {name: walk.distance for name, walk in walks.items() if walk.matters(columns[name].ess_bulk)}
    return worst_over(Check.WALK_IN, distances, _FAR_START)
