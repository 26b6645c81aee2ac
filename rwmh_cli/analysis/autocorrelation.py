"""Autocorrelation of several chains, and the time that Geyer's (1992) rule sums it to.

Only FFTs and NumPy's own sums are used: BLAS would let the number of threads change the last bits.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rwmh_cli.arrays import Floats

Series = Floats | NDArray[np.bool_]

_FIRST_LAGS = 512  # enough for most chains
_LAG_GROWTH = 32  # each try reads the whole series, so there should be few
_WINDOW_IN_LAGS = 14  # with the overlap and the padding, an FFT of 16 times the lags
_NEGLIGIBLE_PAIR = 0.25  # standard errors of a correlation; with it, the errors of AR(1) series match their spread
_CACHED_POINTS = 2**16  # half a megabyte


class IntegratedTime(NamedTuple):
    time: float
    window: int  # the lags that make up nearly all of it; the noise of the time grows with their number


def autocovariance(series: Series, means: Floats, lags: int) -> Floats:
    """Lags 0 to `lags` of a (chain, draw) array about each chain's mean, averaged over the chains.

    Long chains are cut into windows that fit in cache. Each runs `lags` draws into the next, so that it holds every
    pair that starts in it; the pairs inside an overlap are then counted twice, and are taken off once.
    """
    stride = _WINDOW_IN_LAGS * max(lags, _FIRST_LAGS)
    starts = range(0, series.shape[1], stride)
    sums = _lagged_sums([series[:, start : start + stride + lags] for start in starts], means, lags)
    if lags and len(starts) > 1:
        sums -= _lagged_sums([series[:, start : start + lags] for start in starts[1:]], means, lags)
    return sums / series.size


def autocorrelation_time(series: Series) -> IntegratedTime:
    """The integrated time of two or more chains, with their disagreement counted in (Vehtari et al. 2021, eq. 10)."""
    length = series.shape[1]
    means = series.mean(axis=1)
    between = means.var(ddof=1)
    last_lag = length // 2 * 2 - 3
    lags = min(_FIRST_LAGS - 1, last_lag)
    while True:
        covariance = autocovariance(series, means, lags)
        within = covariance[0] * length / (length - 1)
        correlation = 1 - (within - covariance) / (covariance[0] + between)
        correlation[0] = 1
        pairs = correlation[::2] + correlation[1::2]
        if lags == last_lag or pairs.min() <= 0:
            break
        lags = (lags + 1) * _LAG_GROWTH - 1
        # Once a window holds a whole chain, all the lags cost little more than some.
        if lags * _WINDOW_IN_LAGS >= length:
            lags = last_lag
    end = int(np.argmax(pairs <= 0)) if pairs.min() <= 0 else len(pairs) - 1
    # Stan's two refinements for antithetic chains: half of the pair that ends the sum, and a floor.
    remainder = max(correlation[2 * end], 0) if pairs[end] < 0 else correlation[2 * end]
    monotone = np.minimum.accumulate(pairs[:end])
    time = max(float(2 * monotone.sum() - 1 + remainder), 1 / math.log10(series.size))
    # The monotone rule presses the last pairs towards 0, so those well under their own noise add none.
    noise = math.sqrt(time / series.size)
    return IntegratedTime(time, 2 * int((monotone > _NEGLIGIBLE_PAIR * noise).sum()) + 1)


def _lagged_sums(windows: list[Series], means: Floats, lags: int) -> Floats:
    """Sums of lagged products over all rows of all windows, of which the first is the widest."""
    size = _fast_size(windows[0].shape[1] + lags)
    batch = max(1, _CACHED_POINTS // size)
    power = np.zeros(size // 2 + 1)
    for window in windows:
        for first in range(0, len(window), batch):
            rows = slice(first, first + batch)
            power += _power_spectrum(window[rows], means[rows], size)
    return np.fft.irfft(power, size)[: lags + 1]


def _power_spectrum(rows: Series, means: Floats, size: int) -> Floats:
    padded = np.zeros((len(rows), size))
    np.subtract(rows, means[:, None], out=padded[:, : rows.shape[1]])
    parts = np.fft.rfft(padded).view(np.float64)
    del padded
    squares = np.einsum("rf,rf->f", parts, parts)
    return squares[::2] + squares[1::2]


def _fast_size(least: int) -> int:
    """A length with small prime factors only, little more than `least`."""
    return min(odd << ((least - 1) // odd).bit_length() for odd in (1, 3, 5, 9, 15))
