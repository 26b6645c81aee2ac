"""Contours that enclose set shares of a two-dimensional target's mass."""

import math

import numpy as np

from rwmh_cli.arrays import Floats
from rwmh_cli.compiler.graph import evaluate, in_order
from rwmh_cli.figures.reduction import Limits
from rwmh_cli.targets.python import PythonDensity
from rwmh_cli.targets.target import Target

Contours = tuple[Floats, Floats, Floats, Floats]

_COARSEST_MESH, _FINEST_MESH = 21, 301  # points a side: contours still round, and smooth to the pixel
_VALUES_IN_ALL, _VALUES_AT_ONCE = 10_000_000, 500_000  # these bound the contours' time and memory
_MASSES = (0.99, 0.9, 0.5)  # that the contours enclose
_JUST_BELOW = 1e-6  # a level, so that a flat density is outlined
_FLOOR_DEPTH = 10  # under the lowest level; contours cannot be interpolated towards a log-density of -inf


def contours_of(target: Target, bulk: list[Limits]) -> Contours | None:
    """A mesh's two axes, the log-density on it, and the levels that enclose set shares of its mass."""
    if isinstance(target.log_density, PythonDensity):
        return None
    # A model makes arrays of its data's length for every point, so much data means fewer points, a few at a time.
    widest = max((node.size or 1 for node in in_order([target.log_density])), default=1)
    side = min(max(math.isqrt(_VALUES_IN_ALL // widest), _COARSEST_MESH), _FINEST_MESH)
    xs, ys = (np.linspace(*limits, side) for limits in bulk)
    points = np.stack(np.meshgrid(xs, ys), axis=-1)
    parts = np.array_split(points.reshape(-1, 2), min(side**2 * widest // _VALUES_AT_ONCE + 1, side**2))
    heights = np.concatenate([evaluate(target.log_density, part) for part in parts]).reshape(side, side)
    allowed = np.isfinite(heights)
    for parameter in target.parameters:
        own = points[..., parameter.positions]
        allowed &= ((own >= parameter.lower) & (own <= parameter.upper)).all(axis=-1)
        if parameter.ordered:
            allowed &= (np.diff(own) > 0).all(axis=-1)
    if not allowed.any():
        return None
    heights = np.where(allowed, heights - heights[allowed].max(), -np.inf)
    descending = np.sort(heights[allowed])[::-1]
    mass = np.exp(descending).cumsum()
    levels = np.unique(descending[np.searchsorted(mass, mass[-1] * np.array(_MASSES))]) - _JUST_BELOW
    return xs, ys, heights.clip(min=levels[0] - _FLOOR_DEPTH), levels
