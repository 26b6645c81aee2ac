"""Whether the draws that were cut from the longer chains contradict those that were kept."""

import math

import numpy as np

from rwmh_cli.analysis.diagnostics import diagnose
from rwmh_cli.arrays import Floats

_STANDARD_ERRORS = 6  # the largest of the many thousand stretches that are tried stays below this many


def departs(kept: Floats, surplus: list[Floats]) -> bool:
    """Whether a stretch of some chain's `surplus` differs from the (chain, draw) values `kept`, in place or spread.

    As for R-hat, draws are rank-normalised, and then folded and rank-normalised (Vehtari et al. 2021).
    """
    pooled: Floats = np.concatenate([kept.ravel(), *surplus])
    if not np.isfinite(pooled).all():
        return False
    bounds = kept.size + np.cumsum([0, *map(len, surplus[:-1])])
    for values in pooled, abs(pooled - float(np.median(kept))):
        kept_scores, *later_scores = np.split(_normal_scores(values), bounds)
        own = diagnose(kept_scores.reshape(kept.shape))
        ess = np.nanmin([own.ess_bulk, own.ess_tail, kept.size])  # a constant has none of its own
        if any(_has_odd_stretch(scores - kept_scores.mean(), kept.size / ess, ess) for scores in later_scores):
            return True
    return False


def _normal_scores(values: Floats) -> Floats:
    from scipy.special import ndtri

    _, level, counts = np.unique(values, return_inverse=True, return_counts=True)
    return ndtri((counts.cumsum() - counts / 2) / len(values))[level]


def _has_odd_stretch(scores: Floats, autocorrelation_time: float, ess: float) -> bool:
    """Tries every stretch of the whole length, of half of it and so on, since a chain may leave late or come back."""
    sums = np.append(0, scores.cumsum())
    length = len(scores)
    while length:
        largest_mean = abs(sums[length:] - sums[:-length]).max() / length
        if largest_mean > _STANDARD_ERRORS * math.sqrt(autocorrelation_time / length + 1 / ess):
            return True
        length //= 2
    return False
