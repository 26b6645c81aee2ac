"""Notices several chains whose draws take turns in what was given as one."""

import math

import numpy as np

from rwmh_cli.arrays import Floats

_MOST_DRAWS = 2**15
_MOST_PARAMETERS = 20
_FEWEST_TURNS = 4
# One chain's autocorrelation can rise a little after lag 1, as that of NUTS does, but not by this much.
_LEAST_RISE = 0.2
_STANDARD_ERRORS = 6  # the largest of many thousand autocorrelations of independent draws stays below this many


def interleaving_lag(chain: Floats) -> int | None:
    """How many chains seem to take turns in these (draw, parameter) values, if more than one.

    Neighbouring rows then come from different chains, so the autocorrelation is far higher at a later lag than at 1.
    """
    values = chain[:_MOST_DRAWS, :_MOST_PARAMETERS]
    count = len(values)
    if count < _STANDARD_ERRORS**2:
        return None
    # Ranks, because two outliers would make a peak at the lag between them.
    ranks = values.argsort(axis=0, kind="stable").argsort(axis=0) - (count - 1) / 2
    covariance = np.fft.irfft(np.abs(np.fft.rfft(ranks, 2 * count, axis=0)) ** 2, axis=0)[: count // _FEWEST_TURNS]
    correlation = covariance / covariance[0]
    # An antithetic chain has about the square of its first autocorrelation at lag 2.
    rise = (correlation[2:] - np.maximum(correlation[1], correlation[1] ** 2)).max(axis=1)
    if rise.max() < max(_LEAST_RISE, _STANDARD_ERRORS / math.sqrt(count)):
        return None
    return int(rise.argmax()) + 2
