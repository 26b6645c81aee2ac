"""Acceptance, autocorrelation times and split R-hat from running sums, for every scale of a group at once."""

from dataclasses import dataclass

import numpy as np

from rwmh_cli.arrays import Floats
from rwmh_cli.engine.layout import BLOCK
from rwmh_cli.engine.sums import Sums

CHAINS_FOR_SPREAD = 16  # so many independent replicates give a standard error to within a fifth
_LEAST_BATCHES = 16  # for the same reason
_LONG_BATCHES = 4  # over all chains, against which the short ones are checked
_TIMES_A_BATCH = 10  # autocorrelation times, after which neighbouring batches are nearly independent


@dataclass(frozen=True)
class Acceptance:
    rates: Floats  # one a scale
    # (scale, replicate): independent deviations, scaled so that their squares sum to the rate's variance. Scales
    # share their noise, so a combination of rates gets its error from the same combination of these.
    errors: Floats

    @property
    def standard_errors(self) -> Floats:
        errors = np.sqrt(np.square(self.errors).sum(axis=1))
        return np.where(errors > 0, errors, np.nan)


@dataclass(frozen=True)
class Moments:
    """Each is (scale, coordinate), and NaN where it is undefined."""

    mean: Floats
    variance: Floats
    autocorrelation_time: Floats
    rhat: Floats


@dataclass(frozen=True)
class Stretch:
    """Some consecutive steps of every chain. The arrays are (scale, chain, coordinate)."""

    steps: int
    means: Floats
    variances: Floats


def acceptance(sums: Sums) -> Acceptance:
    scales, chains = sums.accepted.shape
    if sums.steps == 0:
        return Acceptance(np.full(scales, np.nan), np.zeros((scales, 0)))
    snapshots = sums.accepted_snapshots
    rates = sums.accepted.sum(axis=1) / (chains * sums.steps)
    batches = snapshots.totals.shape[2]
    if chains >= CHAINS_FOR_SPREAD or batches < _LONG_BATCHES:
        return Acceptance(rates, _scaled_deviations(sums.accepted / sums.steps))
    short = np.diff(snapshots.totals, axis=2, prepend=0) / snapshots.spacing
    errors = _scaled_deviations(short.reshape(scales, -1))
    # A chain that mixes badly makes batches too short. Then whole chains, or long parts of few, vary more than is due.
    parts = np.array_split(short, -(-_LONG_BATCHES // chains), axis=2)
    long = _scaled_deviations(np.hstack([part.mean(axis=2) for part in parts]))
    excess = np.square(long).sum(axis=1) / np.maximum(np.square(errors).sum(axis=1), 1e-300)
    widening = np.where(excess > 1 + 3 * np.sqrt(2 / (long.shape[1] - 1)), excess, 1)
    return Acceptance(rates, errors * np.sqrt(widening * batches * snapshots.spacing / sums.steps)[:, None])


def _scaled_deviations(replicates: Floats) -> Floats:
    count = replicates.shape[1]
    return (replicates - replicates.mean(axis=1, keepdims=True)) / np.sqrt(count * max(count - 1, 1))


def moments(sums: Sums) -> Moments:
    with np.errstate(all="ignore"):
        # Measured from the first chain's start, so that a large mean costs no digits.
        centres = sums.centres - sums.centres[:, :1]
        mean = (centres + sums.sums / sums.steps).mean(axis=1)
        offset = mean[:, None] - centres
        squares = sums.squares - 2 * offset * sums.sums + sums.steps * offset**2
        variance = squares.sum(axis=1) / (sums.steps * centres.shape[1] - 1)
        moved = sums.squares.sum(axis=1) > 0
        times = np.where(moved, _autocorrelation_times(sums, offset, variance), np.nan)
        return Moments(mean + sums.centres[:, 0], variance, times, np.where(moved, _split_rhat(sums), np.nan))


def _autocorrelation_times(sums: Sums, offset: Floats, variance: Floats) -> Floats:
    """Batch means, from the shortest batches that span ten autocorrelation times and that no longer ones contradict."""
    chains, levels = sums.batch_sums.shape[1:3]
    lengths = (BLOCK << np.arange(levels))[:, None].astype(float)
    batches = sums.steps // lengths
    usable = int((batches * chains >= _LEAST_BATCHES).sum())
    if usable < 2:
        return np.full(variance.shape, np.nan)
    shift = lengths * offset[:, :, None]
    squares = (sums.batch_squares - 2 * shift * sums.batch_sums + batches * shift**2).sum(axis=1)
    plain = (squares / ((batches * chains - 1) * lengths * variance[:, None]))[:, :usable]
    # The bias is inversely proportional to the length, so two lengths remove it (Vats and Flegal 2022).
    corrected = np.maximum(2 * plain[:, 1:] - plain[:, :-1], plain[:, 1:] / 2)
    plain, lengths, spread = plain[:, 1:], lengths[1:usable], np.sqrt(2 / (batches[1:usable] * chains - 1))
    result = np.full(variance.shape, np.nan)
    for level in reversed(range(usable - 1)):
        times = corrected[:, level]
        long_enough = (_TIMES_A_BATCH * plain[:, level] <= lengths[level]).all(axis=1)
        allowed = np.maximum(times, plain[:, level])[:, None] * (1 + 2 * spread[level]) * (1 + spread[level + 1 :]) ** 4
        good = long_enough & (plain[:, level + 1 :] <= allowed).all(axis=(1, 2))
        result[good] = times[good]
    return result


def split(sums: Sums, share: float) -> tuple[Stretch, Stretch]:
    """The chains before and after the snapshot nearest to this share of their length, or else the first.

    The means are measured from each chain's first state. Before there is a snapshot, the first stretch is empty.
    """
    snapshots = sums.moment_snapshots
    count = min(max(round(share * sums.steps / snapshots.spacing), 1), snapshots.totals.shape[2])
    if sums.steps - count * snapshots.spacing < 2:
        count = 0
    steps = count * snapshots.spacing
    early_sums, early_squares = np.moveaxis(snapshots.totals[:, :, count - 1], 2, 0) if count else np.zeros(2)
    return (
        _stretch(steps, early_sums, early_squares),
        _stretch(sums.steps - steps, sums.sums - early_sums, sums.squares - early_squares),
    )


def _stretch(steps: int, total: Floats, squares: Floats) -> Stretch:
    with np.errstate(all="ignore"):
        return Stretch(steps, total / steps, (squares - total**2 / steps) / (steps - 1))


def _split_rhat(sums: Sums) -> Floats:
    halves = split(sums, 1 / 2)
    if halves[0].steps == 0:
        return np.full(sums.sums[:, 0].shape, np.nan)
    centres = sums.centres - sums.centres[:, :1]
    within = np.hstack([half.variances for half in halves]).mean(axis=1)
    between = np.hstack([centres + half.means for half in halves]).var(axis=1, ddof=1)
    return np.sqrt(1 - 2 / sums.steps + between / np.maximum(within, 0))
