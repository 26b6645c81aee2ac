"""Whether the proposal's shape fits the cloud of draws."""

import numpy as np

from rwmh_cli.arrays import Floats
from rwmh_cli.moves.covariance import elongation, half_covariances, held_out

_WRONG_ELONGATION = 50  # of variances: the cloud is then seven times as long as wide
_SHAPE_CHAINS, _SHAPE_DRAWS, _SHAPE_DIMENSIONS = 16, 4000, 500  # at most, to keep the covariance cheap
_FEWEST_DRAWS = 20  # a chain, so that each half has a covariance


def misshapen_coordinates(draws: Floats, factor: Floats | None) -> list[int]:
    """The coordinates along which (chain, draw, coordinate) draws are far wider than the proposal's shape allows."""
    draws = draws[:_SHAPE_CHAINS, draws.shape[1] // 2 :, :_SHAPE_DIMENSIONS]  # the walk in from a start is not a shape
    draws = draws[:, :: -(-draws[..., 0].size // _SHAPE_DRAWS)]
    dim = draws.shape[2]
    factor = np.ones(dim) if factor is None else factor
    factor = np.diag(factor[:dim]) if factor.ndim == 1 else factor[:dim, :dim]
    widths = np.linalg.norm(factor, axis=1)
    if dim < 2 or draws.shape[1] < _FEWEST_DRAWS or not np.isfinite(draws).all():
        return []
    unit_factor = factor / widths[:, None]
    shape = held_out(*half_covariances((draws - draws[:, :1]) / widths @ np.linalg.inv(unit_factor).T))
    if elongation(shape) < _WRONG_ELONGATION:
        return []
    share = np.abs(unit_factor @ np.linalg.eigh(shape)[1][:, -1])
    return [int(index) for index in np.argsort(-share) if share[index] > share.max() / 2]
