"""Reads a grid of scales: where acceptance crosses a rate, and where a chain is most efficient."""

import math
from bisect import bisect
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import polynomial

from rwmh_cli.analysis.batches import Acceptance
from rwmh_cli.analysis.peak_interval import peak_interval
from rwmh_cli.arrays import Floats

_NEIGHBOURS = 3  # on each side of a crossing
_SHARPEST_BEND = 0.25  # of log scale against logit acceptance, assumed where the grid cannot show it
_ERRORS_OF_A_BEND = 2  # two fits that differ by more standard errors than this differ by more than noise
_ROUNDING = 1e-9  # a root on the last point may come out this far beyond it
_UPPER_TAIL = 0.975  # of a 95% interval
_POINTS_FOR_PARABOLA = 3
_PEAK_DEPTH = 0.6  # the fit around a peak uses the points above this share of it
_POINTS_FOR_CUBIC_AND_QUARTIC = 5, 12  # with fewer, the fit would follow the noise
_DEPTH_IN_SCATTERS = 6  # or deeper than that: one point may be three too high, and its neighbour three too low
_FEWEST_FOR_SCATTER = 16  # scales; on a coarser grid the curve's own bend looks like scatter
_MEDIAN_RESIDUAL = 0.41  # from the smoothed curve, of points with a standard error of 1
_SMOOTHER, _FEWEST_SMOOTHED = (0.25, 0.5, 0.25), 8  # on fewer scales, smoothing would move the top
_PLACES_SEARCHED = 2001  # for the top, which finds it to about 0.1%
_LEAST_ERROR = 1e-4  # of a height; with less, rounding would upset the interval's algebra


@dataclass(frozen=True)
class Crossing:
    """A scale with its 95% interval, which is NaN where the run is too short for one."""

    scale: float
    low: float
    high: float


@dataclass(frozen=True)
class Peak(Crossing):
    height: float  # of the curve there


def _logit(rate: Floats | float) -> Floats:
    return np.log(rate) - np.log1p(-np.asarray(rate))


def find_crossing(scales: Floats, acceptance: Acceptance, rate: float) -> Crossing | None:
    """Fits logit acceptance against log scale, which is nearly a line. None if the grid does not reach the rate."""
    from scipy.special import stdtrit

    if not acceptance.rates.min() <= rate <= acceptance.rates.max():
        return None
    order = [index for index in np.argsort(scales) if scales[index] > 0 and 0 < acceptance.rates[index] < 1]
    rates, x = acceptance.rates[order], np.log(scales[order])
    above = int((rates > rate).sum())
    if len(order) < 2 or above == len(order) or (above == 0 and rates.max() < rate and scales.min() > 0):
        return None
    errors = acceptance.errors[order] / (rates * (1 - rates))[:, None]
    if above == 0:
        # Between 0 and the first scale, rejections are nearly proportional to the scale.
        root, noise = x[0] + math.log((1 - rate) / (1 - rates[0])), errors[0] * rates[0]
        bend = 2 * _SHARPEST_BEND * (1 - rates[0] + x[0] - root)
    else:
        y, fits = _logit(rates) - _logit(rate), [(_NEIGHBOURS, 3), (2, 2) if len(x) > 3 else (1, 1)]
        (root, noise), (rougher_root, rougher_noise) = (_root(x, y, errors, above, *fit) for fit in fits)
        # What a cruder curve changes, beyond noise, stands for the error of interpolating.
        unexplained = (root - rougher_root) ** 2 - _ERRORS_OF_A_BEND**2 * np.square(noise - rougher_noise).sum()
        # Two curves can agree by chance, so a wide gap has a least error of its own.
        gap = min(x[above] - x[above - 1], 1) if len(x) > 2 else 1
        least = _SHARPEST_BEND * abs((root - x[above - 1]) * (x[above] - root)) * gap**3 / 2
        bend = max(math.sqrt(max(unexplained, 0)), least)
    half_width = stdtrit(len(noise) - 1, _UPPER_TAIL) * math.sqrt(np.square(noise).sum()) + bend
    return Crossing(*np.exp([root, root - half_width, root + half_width]).tolist())


def _root(x: Floats, y: Floats, errors: Floats, above: int, reach: int, degree: int) -> tuple[float, Floats]:
    """Where a local polynomial is zero, and that place's share of each replicate's error."""
    near, middle = slice(max(above - reach, 0), above + reach), (x[above - 1] + x[above]) / 2
    width = np.ptp(x[near])
    t = (x[near] - middle) / width
    for power in range(min(degree, len(t) - 1), 0, -1):
        solver = np.linalg.pinv(polynomial.polyvander(t, power))
        coefficients = solver @ y[near]
        for root in sorted(polynomial.polyroots(coefficients), key=abs):
            slope = polynomial.polyval(root.real, polynomial.polyder(coefficients)) / width
            if root.imag == 0 and slope < 0 and t[0] - _ROUNDING <= root.real <= t[-1] + _ROUNDING:
                weights = polynomial.polyvander(root.real, power)[0] @ solver
                return float(middle + width * root.real), weights @ errors[near] / slope
    # Noise hides the slope, so all that is known is the stretch of the grid.
    return float(middle), np.full(errors.shape[1], width / math.sqrt(max(errors.shape[1], 1)))


def find_peak(scales: Floats, heights: Floats, errors: Floats) -> Peak | None:
    """The top of a curve, with its interval. None if it is not inside the grid.

    `errors` are the heights' standard errors, relative to them.
    """
    order = _usable(scales, heights)
    x, y = np.log(scales[order]), np.log(heights[order])
    if (fit := _fit_top(x, y)) is None:
        return None
    top, height, fitted = fit
    # The interval also heeds high points beyond a dip, and the first low one on each side.
    high = np.flatnonzero(y > min(height, y.max()) + math.log(_PEAK_DEPTH))
    near = slice(min(max(high[0] - 1, 0), fitted.start), max(high[-1] + 2, fitted.stop))
    ends = peak_interval(x[near], y[near], np.fmax(errors[order][near], _LEAST_ERROR), top)
    scale, low_end, high_end = np.exp([top, *ends]).tolist()
    return Peak(scale, low_end, high_end, math.exp(height))


def peak_scale(scales: Floats, heights: Floats) -> float:
    """The scale that `find_peak` gives, or NaN, without the cost of its interval."""
    order = _usable(scales, heights)
    fit = _fit_top(np.log(scales[order]), np.log(heights[order]))
    return float(np.exp(fit[0])) if fit else math.nan


def _usable(scales: Floats, heights: Floats) -> list[int]:
    return [index for index in np.argsort(scales) if scales[index] > 0 and heights[index] > 0]


def _fit_top(x: Floats, y: Floats) -> tuple[float, float, slice] | None:
    """The place and height of the top of a polynomial through the highest points, and which those are."""
    if len(x) < _POINTS_FOR_PARABOLA:
        return None
    smooth = np.convolve(np.pad(y, 1, mode="edge"), _SMOOTHER, "valid") if len(y) > _FEWEST_SMOOTHED else y
    top = int(smooth.argmax())
    # Where the points scatter more than their errors say, one lucky point must not pass for a sharp peak.
    scatter = float(np.median(abs(y - smooth))) / _MEDIAN_RESIDUAL if len(y) > _FEWEST_FOR_SCATTER else 0.0
    low = np.flatnonzero(smooth < smooth[top] - max(-math.log(_PEAK_DEPTH), _DEPTH_IN_SCATTERS * scatter))
    first = min(low[low < top].max(initial=-1) + 1, max(min(top - 1, len(y) - _POINTS_FOR_PARABOLA), 0))
    stop = max(low[low > top].min(initial=len(y)), min(max(top + 2, _POINTS_FOR_PARABOLA), len(y)))
    x, y = x[first:stop], y[first:stop]
    curve = polynomial.Polynomial.fit(x, y, 2 + bisect(_POINTS_FOR_CUBIC_AND_QUARTIC, len(x)))
    fine = np.linspace(x[0], x[-1], _PLACES_SEARCHED)
    best = int(curve(fine).argmax())
    if best in (0, len(fine) - 1):
        return None
    return float(fine[best]), float(curve(fine[best])), slice(first, stop)


def read_off(scales: Floats, values: Floats, scale: float) -> float:
    """A positive curve at a scale within the grid: a parabola through its nearest points, on log axes."""
    known = np.flatnonzero((scales > 0) & (values > 0))
    if len(known) < 2 or not scales[known].min() <= scale <= scales[known].max():
        return math.nan
    distances = np.log(scales[known] / scale)
    nearest = np.argsort(abs(distances))
    below, above = (nearest[side * distances[nearest] >= 0][:2] for side in (-1, 1))
    near = np.union1d(below, above)
    return math.exp(polynomial.polyfit(distances[near], np.log(values[known][near]), min(2, len(near) - 1))[0])
