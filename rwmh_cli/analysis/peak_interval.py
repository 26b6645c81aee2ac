"""The 95% interval of the place where a noisy curve peaks. Everything is in log scale and log height.

The curve is taken as a Gaussian process (Rasmussen and Williams 2006), and the interval holds the peaks of most of the
curves that fit the points. So it allows for shapes that no polynomial follows, and for what a coarse grid hides.
"""

import itertools
import math
from functools import cache
from typing import Any

import numpy as np

from rwmh_cli.arrays import Floats

# The prior is a parabola, a smooth departure from it, and perhaps a rough one. Lengths are in widths of the peak, in
# which exact curves have cubic terms up to 0.4. The smooth part gives them an sd of as much.
_PARABOLA_SD = 5.0
_SMOOTH_SD, _SMOOTH_LENGTH = 2.0, 1.3
_ROUGH_LENGTH = 0.7
_WIDEST = 0.9  # a peak's width; a plateau, as of delayed rejection, has bumps no wider than an ordinary peak
# Scales share their noise: over seeds, errors at two scales have correlation _SHARED * exp(-distance / reach).
_SHARED = 0.65
# These are not known, so each has a few values with prior weights, and the points decide between them.
_ROUGH_SDS = {0.0: 0.97, 0.2: 0.03}  # a rough curve is one such as that of Bactrian steps, seen by a long run
_REACHES = {0.55: 0.7, 0.1: 0.3}  # as measured on targets with one mode, and between distant modes
_NOISE_FACTORS = {1.0: 0.99, 2.0: 0.01}  # a short run can understate its errors

_POOLED = 0.2  # errors are averaged over this distance, since a point that is high by luck often has a small one too
_MOST_POINTS = 48  # neighbours on a denser grid share most of their noise
_PLACES, _CURVES = 101, 2000  # which give each end to a few percent of the interval's width
_TAILS = 0.035, 0.965  # stretching the interval to hold the estimate adds a point or two of coverage


def peak_interval(x: Floats, y: Floats, errors: Floats, top: float) -> tuple[float, float]:
    """`x` is in order. The interval is stretched, if need be, to hold `top`, which is the reported estimate."""
    used = np.unique(np.linspace(0, len(x) - 1, _MOST_POINTS).round().astype(int))
    x, y, errors = x[used] - top, y[used] - y.max(), errors[used]
    steps = np.linspace(-1, 1, _PLACES)
    places = np.where(steps < 0, x[0], x[-1]) * steps**2  # closest near the top
    bend = max(-2 * np.polyfit(x, y, 2)[0], _WIDEST**-2)
    priors = {sd: _prior(np.concatenate([x, places]) * math.sqrt(bend), sd) for sd in _ROUGH_SDS}

    fits: list[tuple[Any, Any, Any]] = []
    log_weights = []
    for (noise, weight), sd in itertools.product(_noises(x, errors), _ROUGH_SDS):
        factor = np.linalg.cholesky(priors[sd][: len(x), : len(x)] + noise)
        residuals = np.linalg.solve(factor, y)
        fits.append((priors[sd], factor, residuals))
        log_likelihood = -np.square(residuals).sum() / 2 - np.log(np.diag(factor)).sum()
        log_weights.append(log_likelihood + math.log(weight * _ROUGH_SDS[sd]))
    weights = np.exp(np.array(log_weights) - max(log_weights))
    ends = np.round(_CURVES * np.cumsum(weights) / weights.sum()).astype(int)

    shares = zip(fits, np.split(_normals(), ends[:-1]), strict=True)
    peaks = np.concatenate([_curves(*fit, normals).argmax(axis=1) for fit, normals in shares if len(normals)])
    # A place stands for those around it, so its share of the curves is spread over that stretch.
    edges = np.concatenate([places[:1], (places[1:] + places[:-1]) / 2, places[-1:]])
    below = np.cumsum(np.bincount(peaks + 1, minlength=len(edges))) / _CURVES
    low, high = np.interp(_TAILS, below, edges).tolist()
    return top + min(low, 0), top + max(high, 0)


def _prior(x: Floats, rough_sd: float) -> Floats:
    """The covariance of the curve's heights."""
    products, distances = np.outer(x, x), abs(x[:, None] - x)
    parabola = _PARABOLA_SD**2 * (1 + products + products**2)
    smooth = _SMOOTH_SD**2 * np.exp(-np.square(distances / _SMOOTH_LENGTH) / 2)
    apart = math.sqrt(5) * distances / _ROUGH_LENGTH
    return parabola + smooth + rough_sd**2 * (1 + apart + apart**2 / 3) * np.exp(-apart)  # Matérn 5/2


def _noises(x: Floats, errors: Floats) -> list[tuple[Floats, float]]:
    """The covariances that the points' errors may have, with their prior weights."""
    distances = abs(x[:, None] - x)
    nearness = np.exp(-np.square(distances / _POOLED) / 2)
    pooled = np.sqrt((nearness * errors**2).sum(axis=1) / nearness.sum(axis=1))
    noises = []
    for reach, factor in itertools.product(_REACHES, _NOISE_FACTORS):
        correlation = _SHARED * np.exp(-distances / reach) + (1 - _SHARED) * np.eye(len(x))
        noises.append((factor**2 * np.outer(pooled, pooled) * correlation, _REACHES[reach] * _NOISE_FACTORS[factor]))
    return noises


def _curves(prior: Floats, factor: Floats, residuals: Floats, normals: Floats) -> Floats:
    """A curve at the places for each row of normals, given the points."""
    points = len(factor)
    explained = np.linalg.solve(factor, prior[:points, points:])
    # Smooth curves make this covariance singular, so it has no Cholesky factor.
    variances, axes = np.linalg.eigh(prior[points:, points:] - explained.T @ explained)
    root = (axes * np.sqrt(np.maximum(variances, 0))) @ axes.T
    return residuals @ explained + normals @ root


@cache
def _normals() -> Floats:
    """Fixed, so that the same points always give the same interval."""
    return np.random.default_rng(0).standard_normal((_CURVES, _PLACES))
