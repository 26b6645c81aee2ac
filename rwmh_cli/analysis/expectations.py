"""Expectations from running sums: estimates and their errors and, with each chain as a replicate, how a run fares."""

from dataclasses import dataclass

import numpy as np

from rwmh_cli.analysis.batches import CHAINS_FOR_SPREAD, batch_levels, batch_squares_about, moments, squares_about
from rwmh_cli.arrays import Floats
from rwmh_cli.engine.sums import Sums

_MANY_CHAINS = 400  # their spread gives an efficiency to 7%, and assumes nothing of how they mix
_OWN_BATCHES = 10  # 10 to 19 for a chain's own interval; Schmeiser (1982) finds no gain beyond 30
_ROUGH_BATCHES, _FEWEST_BATCHES = 8, 4  # over all chains, in a run too short for the usual rule
_TIMES_A_ROUGH_BATCH = 3  # autocorrelation times; such batches understate the variance by a sixth
_TIMES_A_CHAIN = 5  # shorter chains overstate the efficiency by more than a tenth
_ROUNDING = 1e-9  # relative, of an exact value from integration
_UPPER_TAIL = 0.975  # of a 95% interval


@dataclass(frozen=True)
class Expectations:
    """Each is (scale, element), and NaN where it is undefined."""

    estimate: Floats  # the mean of all the states of all the chains
    mcse: Floats  # also the standard error of the bias
    efficiency: Floats
    constant_share: Floats  # of the chains, in which the value never changed, as when they never saw a rare event
    bias: Floats
    rmse: Floats  # of one chain's mean
    coverage: Floats  # the share of the chains whose own 95% interval holds the exact value
    coverage_se: Floats


def expectations(sums: Sums, exact: Floats | None = None) -> Expectations:
    """`exact` is (element,) or (scale, element), with NaN for what is not known."""
    chains, states = sums.sums.shape[1], sums.steps + 1
    with np.errstate(all="ignore"):
        # The sums leave out the first state, but it is 0 when measured from itself.
        own_offsets = sums.sums / states
        starts = sums.centres - sums.centres[:, :1]  # so that a large mean costs no digits
        mean = (starts + own_offsets).mean(axis=1)
        offset = mean[:, None] - starts
        variance = (squares_about(sums, offset) + offset**2).sum(axis=1) / (chains * states - 1)
        estimate = mean + sums.centres[:, 0]

        # A value that never changed may only be rare, so its error is unknown, and not 0.
        mcse = _mcse(sums, starts + own_offsets, variance)
        mcse = np.where(np.isfinite(mcse) & (mcse > 0) & (variance > 0), mcse, np.nan)
        efficiency = variance / (chains * states * mcse**2)
        efficiency = np.where(efficiency * states >= _TIMES_A_CHAIN, efficiency, np.nan)

        known = np.broadcast_to(np.nan if exact is None else exact, estimate.shape)
        known = np.where(np.isfinite(known) & np.isfinite(estimate), known, np.nan)
        misses = sums.centres - known[:, None] + own_offsets
        coverage = _coverage(sums, misses, known)
        # Two successes and two failures are added, so that a coverage of 1 has an error too (Agresti and Coull 1998).
        steadied = (coverage * chains + 2) / (chains + 4)
        return Expectations(
            estimate,
            mcse,
            efficiency,
            constant_share=(sums.squares == 0).mean(axis=1),
            bias=estimate - known,
            rmse=np.sqrt(np.square(misses).mean(axis=1)),
            coverage=coverage,
            coverage_se=np.sqrt(steadied * (1 - steadied) / (chains + 4)),
        )


def _mcse(sums: Sums, chain_means: Floats, variance: Floats) -> Floats:
    """From the best source that the run allows: many chains, many batches, or else a few of either."""
    chains = chain_means.shape[1]
    spread = np.sqrt(np.square(chain_means - chain_means.mean(axis=1, keepdims=True)).mean(axis=1) / (chains - 1))
    if chains >= _MANY_CHAINS:
        return spread
    summed = moments(sums, together=False)
    times = summed.autocorrelation_time
    if chains < CHAINS_FOR_SPREAD:
        times = np.where(times > 0, times, _rough_times(sums, summed.offset, summed.variance))
    of_batches = np.sqrt(times * variance / (chains * (sums.steps + 1)))
    return np.where(of_batches > 0, of_batches, spread * _widening(chains))


def _rough_times(sums: Sums, offset: Floats, variance: Floats) -> Floats:
    """Autocorrelation times from a few long batches, widened for their fewness. NaN where even those are too short."""
    lengths, batches = batch_levels(sums)
    counts = batches[:, 0] * offset.shape[1]
    if not (counts >= _FEWEST_BATCHES).any():
        return np.full(variance.shape, np.nan)
    level = max(int((counts >= _ROUGH_BATCHES).sum()) - 1, 0)
    squares = batch_squares_about(sums, offset)[:, :, level].sum(axis=1)
    times = squares / ((counts[level] - 1) * lengths[level] * variance)
    return np.where(_TIMES_A_ROUGH_BATCH * times <= lengths[level], times * _widening(counts[level]) ** 2, np.nan)


def _widening(replicates: float) -> float:
    """Student's quantile over the normal's. An error from few replicates then still covers 95% at 1.96 times itself."""
    return 1.0 if replicates >= CHAINS_FOR_SPREAD else _quantile(replicates - 1) / _quantile(np.inf)


def _quantile(freedom: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(freedom, _UPPER_TAIL))


def _coverage(sums: Sums, misses: Floats, known: Floats) -> Floats:
    """Each chain makes the usual t interval from its own batch means. One that never varied has a point for it."""
    lengths, batches = batch_levels(sums)
    level = max(int((batches >= _OWN_BATCHES).sum()) - 1, 0)
    if not len(batches) or batches[level, 0] < 2 or np.isnan(known).all():
        return np.full(known.shape, np.nan)
    length, count = lengths[level, 0], batches[level, 0]
    squares = sums.batch_squares[:, :, level] - sums.batch_sums[:, :, level] ** 2 / count
    errors = np.sqrt(np.maximum(squares, 0) / ((count - 1) * length * (sums.steps + 1)))
    covered = abs(misses) <= _quantile(count - 1) * errors + _ROUNDING * abs(known[:, None]) * (errors == 0)
    return np.where(np.isnan(known), np.nan, covered.mean(axis=1))
