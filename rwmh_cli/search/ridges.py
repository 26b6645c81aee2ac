"""Follows the target onward from a mixture, for the parts of a thin, bent ridge that it lacks.

Neither the mixture's own draws nor a random walk get round such a bend, so chains can agree on a posterior that lacks
its tail. Each march takes a stride and climbs in the directions across it, as for a profile likelihood. Laplace's
approximation gives the mass there, and a component is added wherever the mixture is too thin.

Some marches go outward along a coordinate, from the edge of the sample. Others start from both ends of each component,
and turn with the ridge until they meet another.
"""

import math
from dataclasses import dataclass

import numpy as np

from rwmh_cli.arrays import Floats, Ints
from rwmh_cli.search.batches import Asking, Flags, densities_at
from rwmh_cli.search.climbing import Terrain, climb, scouts_at
from rwmh_cli.search.mixture import Mixture, triangular

MOST_COMPONENTS = 256

_RESAMPLED, _BEYOND_A_START = 500, 10  # points
_BENT, _CHAIN_OF_COMPONENTS = 1.3, 2.0  # a coordinate's sd over its sd within components
_FLATTENING = 1e3
_WORTH_A_MARCH = 1e-4  # a component's weight
_MOST_STAGES, _STEPS_A_STAGE = 80, 4
_USUAL_SHORTFALL = 12.0  # of a guess's log-density; a component as long as that stride sags by under one sd
_LOST, _RETREAT = 100.0, 0.3  # a greater shortfall may have left the ridge, so that stride is tried again, shorter
_MOST_RETREATS = 3
_LENGTH = 0.6  # a component's sd along the ridge, in strides
_THIN = math.log(6)  # the target's density over the mixture's
_NEGLIGIBLE, _MOST_LEVERAGE = 1e-3, 25.0  # of the variance in a stride, counting its squared distance up to that
_OUT_OF_REACH = math.exp(-50)  # a share of the mass
_STAGES_OF_A_LONG_TAIL = 8  # strides double, so a normal's tail is out of reach after three

Suspect = tuple[Floats, int, float]  # a point, and a coordinate with the sign of the way out


@dataclass(frozen=True)
class Extension:
    mixture: Mixture
    is_whole: bool = True  # or else some march still had mass before it when the mixture was full
    long_tails: tuple[Suspect, ...] = ()  # along which the posterior may be improper


@dataclass
class _Marches:
    points: Floats
    strides: Floats
    frames: Floats  # (march, coordinate, direction across the stride)
    along: Ints  # the coordinate, or -1 for one that turns
    retreats: Ints  # since its last stride

    def __getitem__(self, rows: Flags) -> "_Marches":
        return _Marches(self.points[rows], self.strides[rows], self.frames[rows], self.along[rows], self.retreats[rows])


def extend_along_ridges(
    mixture: Mixture, points: Floats, weights: Floats, log_integral: float, terrain: Terrain, suspects: Flags
) -> Asking[Extension]:
    """`points` and `weights` are an importance sample. It marches along `suspects`, and wherever that looks bent."""
    mean = weights @ points
    sd = np.sqrt(weights @ np.square(points - mean))
    spreads = sd / np.sqrt(mixture.weights @ np.square(mixture.factors).sum(axis=2))
    components = np.flatnonzero((mixture.weights > _WORTH_A_MARCH) & (spreads.max() > _CHAIN_OF_COMPONENTS))
    # A ridge is in the coordinates that no one component spans, so the others count for nothing in its direction.
    units = np.where(spreads > _CHAIN_OF_COMPONENTS, sd, _FLATTENING * sd)
    marches = _first_marches(mixture, points, weights, units, np.flatnonzero(suspects | (spreads > _BENT)), components)
    if mixture.dim == 1 or not len(marches.along):
        return Extension(mixture)
    starts = scouts_at(marches.points, (yield from densities_at(marches.points)), marches.frames)
    yield from climb(starts, terrain, _STEPS_A_STAGE)
    marches.points, marches.frames, long_tails = starts.points, starts.frames, list[Suspect]()

    for stage in range(_MOST_STAGES):
        guesses = marches.points + marches.strides
        at_guesses = yield from densities_at(guesses)
        there = scouts_at(guesses, at_guesses, marches.frames)
        yield from climb(there, terrain, _STEPS_A_STAGE)
        taken, turns = there.points - marches.points, marches.along < 0
        log_volumes = np.linalg.slogdet(np.concatenate([taken[:, :, None], there.frames], axis=2))[1]
        masses = np.exp(there.logp + log_volumes + (mixture.dim - 1) / 2 * math.log(2 * math.pi) - log_integral)
        leverage = np.minimum(np.square((there.points - mean) / sd).max(axis=1), _MOST_LEVERAGE)
        matters = masses / np.minimum(abs(taken / sd).max(axis=1), 1) * (1 + leverage) > _NEGLIGIBLE

        shortfalls = there.logp - at_guesses
        is_lost = (shortfalls > np.where(there.settled, _LOST, _USUAL_SHORTFALL)) & (marches.retreats < _MOST_RETREATS)
        too_thin, added = there.logp - log_integral - _THIN, np.zeros(len(taken), bool)
        for row in np.flatnonzero(matters & there.settled & ~is_lost & (mixture.log_density(there.points) < too_thin)):
            if mixture.log_density(there.points[[row]])[0] < too_thin[row]:  # another march may have just been there
                if len(mixture) == MOST_COMPONENTS:
                    return Extension(mixture, False, tuple(long_tails))
                frame = np.column_stack([_LENGTH * taken[row], there.frames[row]])
                mixture, added[row] = _with_component(mixture, there.points[row], frame, masses[row]), True

        is_watched = ~turns & terrain.lacks_prior[marches.along] & (masses > _OUT_OF_REACH)
        if stage + 1 == _STAGES_OF_A_LONG_TAIL:
            pairs = zip(np.flatnonzero(is_watched), marches.along[is_watched].tolist(), strict=True)
            long_tails = [(there.points[row], k, float(np.sign(taken[row, k]))) for row, k in pairs]
        goes_on = np.where(turns, added | (matters & (stage == 0)), matters)
        goes_on |= is_watched & (stage + 1 < _STAGES_OF_A_LONG_TAIL)
        growth = np.clip((_USUAL_SHORTFALL / shortfalls) ** 0.25, 0.5, 2.0)
        frames = np.where(turns[:, None, None], _across(there.frames, taken, units), there.frames)
        marches = _Marches(
            np.where(is_lost[:, None], marches.points, there.points),
            np.where(is_lost[:, None], _RETREAT * marches.strides, growth[:, None] * taken),
            np.where(is_lost[:, None, None], marches.frames, frames),
            marches.along,
            (marches.retreats + 1) * is_lost,
        )[goes_on | is_lost]
        if not len(marches.along):
            break
    return Extension(mixture, True, tuple(long_tails))


def _first_marches(
    mixture: Mixture, points: Floats, weights: Floats, units: Floats, coordinates: Ints, components: Ints
) -> _Marches:
    """Each first stride is one sd of a component: along a coordinate's regression line, or its own longest axis."""
    along, components = np.repeat(coordinates, 2), np.repeat(components, 2)
    signs = np.resize([1.0, -1.0], len(along) + len(components))
    resampled = points[np.searchsorted(weights.cumsum(), (np.arange(_RESAMPLED) + 0.5) / _RESAMPLED)]
    edges = resampled[np.argsort(-signs[: len(along)] * resampled[:, along], axis=0, kind="stable")[_BEYOND_A_START]]
    at_edges, own = mixture.factors[mixture.likeliest_components(edges)], mixture.factors[components]
    # A direction is in a component's whitened coordinates.
    directions = np.vstack([at_edges[np.arange(len(along)), along], np.linalg.svd(own / units[:, None])[2][:, 0]])
    directions *= (signs / np.linalg.norm(directions, axis=1))[:, None]
    factors, others = np.vstack([at_edges, own]), np.linalg.svd(directions[:, None])[2][:, 1:].swapaxes(1, 2)
    strides = (factors @ directions[:, :, None])[:, :, 0]
    starts = np.vstack([edges, mixture.means[components] + strides[len(along) :]])
    along = np.append(along, np.full(len(components), -1))
    return _Marches(starts, strides, factors @ others, along, np.zeros_like(along))


def _across(frames: Floats, strides: Floats, units: Floats) -> Floats:
    """At right angles to the strides, in those units. Their widths across the ridge stay as they were."""
    lengthwise = (strides / units**2)[:, None] @ frames / np.square(strides / units).sum(axis=1)[:, None, None]
    return frames - strides[:, :, None] * lengthwise


def _with_component(mixture: Mixture, mean: Floats, frame: Floats, weight: float) -> Mixture:
    weights = np.append(mixture.weights, min(weight, mixture.weights.max()))
    factors = np.vstack([mixture.factors, triangular(frame[None])])
    return Mixture(weights / weights.sum(), np.vstack([mixture.means, mean]), factors)
