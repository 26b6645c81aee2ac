"""Notices a log-density that differs from call to call, such as a particle filter's, and measures by how much."""

import math

import numpy as np

from rwmh_cli.arrays import Floats
from rwmh_cli.search.batches import Asking, densities_at

_TRIALS, _LEAST_NOISE = 4, 1e-7  # relative; less is rounding in a threaded sum
_MOST_NOISE = 2.0  # beyond it, a short sample cannot show how seldom jumps succeed
_REPEATS = 100  # give the sd to 7%


def is_noisy(points: Floats, logp: Floats) -> Asking[bool]:
    best = np.argsort(-logp, kind="stable")[:_TRIALS]
    again = yield from densities_at(points[best])
    return bool((abs(again - logp[best]) > _LEAST_NOISE * (1 + abs(logp[best]))).any())


def noise_at(point: Floats) -> Asking[float]:
    values = yield from densities_at(np.tile(point, (_REPEATS, 1)))
    finite = values[np.isfinite(values)]
    return float(finite.std(ddof=1)) if len(finite) > 1 else 0.0


def attainable(noise_sd: float) -> float:
    """About the share of its efficiency that a chain keeps under this noise, however good its proposals are."""
    return math.exp(-(min(noise_sd, _MOST_NOISE) ** 2))
