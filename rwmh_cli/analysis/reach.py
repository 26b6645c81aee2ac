"""How much of a target an independent proposal hardly ever reaches, by importance sampling around the draws.

The chains cannot show this themselves: they look at their best when they have not yet been far out.
"""

from collections.abc import Callable

import numpy as np

from rwmh_cli.arrays import Floats

LogDensity = Callable[[Floats], Floats]

_POINTS, _DEGREES = 2000, 4  # of a t distribution, which puts some tens of them beyond five sds
_FEW_PROPOSALS = 10  # in a whole run; a region that gets fewer is weighed by luck


def unreached_variance(log_p: LogDensity, log_q: LogDensity, mean: Floats, sd: Floats, proposals: int) -> Floats:
    """Each coordinate's share of its variance that lies where few proposals fall."""
    rng, dim = np.random.default_rng(0), len(mean)  # fixed, so that the same chains get the same verdict
    z = rng.standard_normal((_POINTS, dim)) / np.sqrt(rng.chisquare(_DEGREES, (_POINTS, 1)) / _DEGREES)
    points = mean + sd * z
    log_t = -(_DEGREES + dim) / 2 * np.log1p(np.square(z).sum(axis=1) / _DEGREES)
    target, proposal = log_p(points), log_q(points)
    of_target, of_proposal = _normalised(target - log_t), _normalised(proposal - log_t)
    thinnest_first = np.argsort(np.nan_to_num(proposal - target, nan=np.inf))
    unreached = thinnest_first[of_proposal[thinnest_first].cumsum() * proposals < _FEW_PROPOSALS]
    squares = of_target[:, None] * np.square(z)
    return squares[unreached].sum(axis=0) / squares.sum(axis=0)


def _normalised(log_weights: Floats) -> Floats:
    weights = np.nan_to_num(np.exp(log_weights - np.nanmax(log_weights)))
    return weights / weights.sum()
