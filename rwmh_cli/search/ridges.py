"""Follows the target outward from the edges of a mixture, for the far part of a thin, bent ridge.

Neither the mixture's own draws nor a random walk get round such a bend, so chains can agree on a posterior that lacks
its tail. Each march steps along one coordinate and climbs in the others, as for a profile likelihood. Laplace's
approximation gives the mass there, and a component is added wherever the mixture is too thin.
"""

import math
from dataclasses import dataclass

import numpy as np

from rwmh_cli.arrays import Floats, Ints
from rwmh_cli.search.batches import Asking, Flags, densities_at
from rwmh_cli.search.climbing import Scouts, Terrain, climb, scouts_at
from rwmh_cli.search.mixture import Mixture, triangular

_RESAMPLED, _BEYOND_A_START = 500, 10  # points
_CHAIN_OF_COMPONENTS = 1.3  # a coordinate's sd over its sd within components, from which the target may be bent
_MOST_STAGES, _STEPS_A_STAGE = 40, 4
_USUAL_SHORTFALL = 12.0  # of a guess's log-density; a component as long as that stride sags by under one sd
_LENGTH = 0.6  # a component's sd along the ridge, in strides
_THIN = math.log(6)  # the target's density over the mixture's
_NEGLIGIBLE, _MOST_LEVERAGE = 1e-3, 25.0  # of the variance in a stride, counting its squared distance up to that


@dataclass(frozen=True)
class Extension:
    mixture: Mixture
    is_whole: bool  # or else some march still had mass before it when the mixture was full


def extend_along_ridges(
    mixture: Mixture, points: Floats, weights: Floats, log_integral: float, terrain: Terrain, most: int, suspects: Flags
) -> Asking[Extension]:
    """`points` and `weights` are an importance sample. It marches along `suspects`, and wherever that looks bent."""
    mean = weights @ points
    sd = np.sqrt(weights @ np.square(points - mean))
    within = np.sqrt(mixture.weights @ np.square(mixture.factors).sum(axis=2))
    along = np.repeat(np.flatnonzero(suspects | (sd > _CHAIN_OF_COMPONENTS * within)), 2)
    if mixture.dim == 1 or not len(along):
        return Extension(mixture, True)
    signs = np.resize([1.0, -1.0], len(along))
    starts = _edges(points, weights, along, signs)
    strides, frames = _first_strides(mixture, starts, along, signs)
    here = yield from _climbed(starts, frames, terrain)
    for _ in range(_MOST_STAGES):
        guesses = here.points + strides
        at_guesses = yield from densities_at(guesses)
        there = scouts_at(guesses, at_guesses, here.frames)
        yield from climb(there, terrain, _STEPS_A_STAGE)
        taken, rows = there.points - here.points, np.arange(len(along))
        log_marginals = there.log_mass + (mixture.dim - 1) / 2 * math.log(2 * math.pi) - log_integral
        leverage = np.minimum(np.square((there.points[rows, along] - mean[along]) / sd[along]), _MOST_LEVERAGE)
        lengths = abs(taken[rows, along])
        matters = np.exp(log_marginals) * np.maximum(lengths, sd[along]) * (1 + leverage) > _NEGLIGIBLE
        too_thin = there.logp - log_integral - _THIN
        for row in np.flatnonzero(matters & there.settled & (mixture.log_density(there.points) < too_thin)):
            if mixture.log_density(there.points[[row]])[0] < too_thin[row]:  # another march may have just been there
                if len(mixture) == most:
                    return Extension(mixture, False)
                frame = np.column_stack([_LENGTH * taken[row], there.frames[row]])
                mixture = _with_component(
                    mixture, there.points[row], frame, math.exp(log_marginals[row]) * lengths[row]
                )
        growth = np.clip((_USUAL_SHORTFALL / (there.logp - at_guesses)) ** 0.25, 0.5, 2.0)
        here, strides, along = there[matters], (taken * growth[:, None])[matters], along[matters]
        if not len(along):
            break
    return Extension(mixture, True)


def _edges(points: Floats, weights: Floats, along: Ints, signs: Floats) -> Floats:
    resampled = points[np.searchsorted(weights.cumsum(), (np.arange(_RESAMPLED) + 0.5) / _RESAMPLED)]
    return resampled[np.argsort(-signs * resampled[:, along], axis=0, kind="stable")[_BEYOND_A_START]]


def _first_strides(mixture: Mixture, starts: Floats, along: Ints, signs: Floats) -> tuple[Floats, Floats]:
    """One sd of the likeliest component along its regression line, and its frame with that coordinate held."""
    factors = mixture.factors[mixture.likeliest_components(starts)]
    rows = factors[np.arange(len(starts)), along]
    directions = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    others = np.linalg.svd(directions[:, None])[2][:, 1:].swapaxes(1, 2)
    return signs[:, None] * (factors @ directions[:, :, None])[:, :, 0], factors @ others


def _climbed(points: Floats, frames: Floats, terrain: Terrain) -> Asking[Scouts]:
    scouts = scouts_at(points, (yield from densities_at(points)), frames)
    yield from climb(scouts, terrain, _STEPS_A_STAGE)
    return scouts


def _with_component(mixture: Mixture, mean: Floats, frame: Floats, weight: float) -> Mixture:
    weights = np.append(mixture.weights, min(weight, mixture.weights.max()))
    factors = np.vstack([mixture.factors, triangular(frame[None])])
    return Mixture(weights / weights.sum(), np.vstack([mixture.means, mean]), factors)
