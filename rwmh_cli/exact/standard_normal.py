"""Normal steps on N(0, sd² I), where a step of length h is accepted with probability 2 Φ(-h / 2 sd)."""

import math

import numpy as np

from rwmh_cli.arrays import Floats
from rwmh_cli.exact.answers import Best, Exact, maximise


def standard_normal_answers(dim: int, sd: float = 1.0) -> Exact:
    """Acceptance and squared jump in any dimension. The best scale is the one with the largest squared jump."""
    return _StandardNormal(dim, sd)


class _StandardNormal(Exact):
    def __init__(self, dim: int, sd: float) -> None:
        self._dim, self._sd = dim, sd
        self._typical_scale = 2.4 * sd / math.sqrt(dim)

    def acf(self, scale: float, lags: int) -> None:
        return None

    def best(self) -> Best:
        scale = maximise(self._esjd, 0.98 * self._typical_scale, 1.02 * self._typical_scale)
        return Best(scale, float(self.acceptance(np.array(scale))), math.nan)

    def _acceptance(self, scales: Floats) -> Floats:
        return self._accepted_moment(scales, 0)

    def _esjd(self, scales: Floats) -> Floats:
        return scales**2 * self._accepted_moment(scales, 2)

    def _efficiency(self, scales: Floats) -> Floats:
        return np.full(len(scales), math.nan)

    def _search_scales(self) -> Floats:
        return self._typical_scale * 2.0 ** np.arange(-40, 41)

    def _accepted_moment(self, scales: Floats, power: int) -> Floats:
        """E[r^power; accepted] for a chi-distributed r, by the trapezoid rule in log r around the integrand's peak."""
        from scipy.special import log_ndtr

        dim, half = self._dim, scales[:, None] / (2 * self._sd)
        spread = 1 / math.sqrt(dim + power)
        offsets, spacing = np.linspace(-25 * spread**2 - 6 * spread, math.log1p(9 * spread), 256, retstep=True)
        r = np.exp(offsets) / (spread * np.hypot(1, half))
        log_constant = (2 - dim / 2) * math.log(2) - math.lgamma(dim / 2)
        return spacing * np.exp(log_constant + (dim + power) * np.log(r) - r * r / 2 + log_ndtr(-half * r)).sum(axis=1)
