"""Short random walks that look for mass where the mixture has next to none.

The mixture's own draws cannot show what it misses, such as the far end of a thin, bent ridge. A walk follows the
target instead. Its points only suggest components; importance sampling then weighs those like any others.
"""

import math

import numpy as np

from rwmh_cli.arrays import Floats
from rwmh_cli.search.batches import Asking, densities_at
from rwmh_cli.search.mixture import Mixture

_STEPS = 10

_SCALES = 0.5, 2.5  # times 1 / sqrt(dim), in the sds of the component that a walker starts in
_THIN = math.log(40)  # a chain would stay this many jumps at a point where the mixture is this much too thin


def thin_places(
    mixture: Mixture, points: Floats, logp: Floats, log_integral: float, noise_sd: float, rng: np.random.Generator
) -> Asking[Floats]:
    """Where walks from the points found the mixture too thin, the worst first."""
    count, dim = points.shape
    factors = mixture.factors[mixture.likeliest_components(points)]
    lengths = rng.uniform(*_SCALES, (count, 1, _STEPS)) / math.sqrt(dim)
    moves = factors @ (lengths * rng.standard_normal((count, dim, _STEPS)))
    path, heights = [], []
    for step in range(_STEPS):
        proposals = points + moves[:, :, step]
        proposed = yield from densities_at(proposals)
        accepts = proposed - logp > np.log(rng.random(count))
        points, logp = np.where(accepts[:, None], proposals, points), np.where(accepts, proposed, logp)
        path.append(points[accepts])
        heights.append(logp[accepts])
    visited = np.vstack(path)
    excess = np.concatenate(heights) - log_integral - mixture.log_density(visited)
    order = np.argsort(-excess, kind="stable")
    return visited[order[excess[order] > _THIN + 3 * noise_sd]]
