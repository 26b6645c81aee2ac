"""Notices a log-density that differs from call to call, such as a particle filter's, and measures by how much."""

import numpy as np

from rwmh_cli.arrays import Floats
from rwmh_cli.search.batches import Asking, densities_at

_TRIALS, _LEAST_NOISE = 4, 1e-7  # relative; less is rounding in a threaded sum
_REPEATS = 40  # give the sd to about a tenth


def is_noisy(points: Floats, logp: Floats) -> Asking[bool]:
    best = np.argsort(-logp, kind="stable")[:_TRIALS]
    again = yield from densities_at(points[best])
    return bool((abs(again - logp[best]) > _LEAST_NOISE * (1 + abs(logp[best]))).any())


def noise_at(point: Floats) -> Asking[float]:
    values = yield from densities_at(np.tile(point, (_REPEATS, 1)))
    finite = values[np.isfinite(values)]
    return float(finite.std(ddof=1)) if len(finite) > 1 else 0.0
