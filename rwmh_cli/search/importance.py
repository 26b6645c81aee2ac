"""Adapts the mixture to the target by importance sampling, and predicts how well jumps from it will do.

Every round's points are weighed against all the mixtures so far (Cornuet, Marin, Mira and Robert 2012), so that no
evaluation is wasted, and a point that one poor mixture reached by luck does not keep a huge weight.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from rwmh_cli.arrays import Floats
from rwmh_cli.search.batches import Asking, densities_at
from rwmh_cli.search.climbing import Terrain
from rwmh_cli.search.effort import Effort
from rwmh_cli.search.fitting import effective_count, improved, with_components_at
from rwmh_cli.search.mixture import Mixture, log_sum
from rwmh_cli.search.noise import attainable
from rwmh_cli.search.ridges import MOST_COMPONENTS, Suspect, extend_along_ridges
from rwmh_cli.search.walkers import thin_places

_MOST_ADDED = 20  # components, besides those that the peaks gave
_MOST_ROUNDS = 18
_MOST_PASSES, _ADDED_FOR_ANOTHER_PASS = 3, 8  # of marches; so many components show a ridge that may still have gaps
_MOST_MARCHED = 6  # dimensions in which every coordinate is marched along
_HIGH_EFFICIENCY, _GOOD_EFFICIENCY, _FAIR_EFFICIENCY, _HOPELESS_EFFICIENCY = 0.5, 0.4, 0.2, 0.01
_ROUGH_FIT = 0.1  # below this efficiency, the first components are moved before any is added
_GOOD_TAIL = 0.4
_GROWTH = 1.1  # of a round over the last
_DRAWS_A_WALKER, _ADDED_AT_ONCE = 12, 4
_PATIENCE, _PROGRESS = 4, 1.15  # rounds without this much gain in efficiency
_EM_STEPS = 3
_POINTS_A_PARAMETER = 1.5  # effective ones, for each number in a further component
_MOST_FITTED = 3_000  # points in a step of the fit
_CANDIDATES = 30
_EVEN_SHARE = 0.1  # of the proposals is spread evenly over the components, so that light ones are measured too


@dataclass(frozen=True)
class Jumps:
    """What fresh draws from a mixture predict of jumps from it."""

    acceptance: float
    efficiency: float  # effective draws for each jump
    tail_index: float  # of the weights; from 0.5 on they have no variance, and chains stick now and then
    log_weights: Floats  # log-density less the mixture's, at each draw; the evidence can start from these


@dataclass(frozen=True)
class Sample:
    points: Floats
    logp: Floats
    log_weights: Floats

    @property
    def is_empty(self) -> bool:
        return not np.isfinite(self.log_weights).any()

    @property
    def weights(self) -> Floats:
        weights = np.exp(self.log_weights - self.log_weights.max())
        return weights / weights.sum()


def predict_jumps(log_weights: Floats) -> Jumps:
    """From a point of weight w, a jump is accepted with probability a = E min(1, w' / w).

    The chain stays for a geometric time with mean 1 / a, so its autocorrelation time is about E(2 / a - 1).
    """
    count = len(log_weights)
    if not np.isfinite(log_weights).any():
        return Jumps(0.0, 0.0, math.inf, log_weights)
    ordered = np.sort(log_weights)
    weights = np.exp(np.maximum(ordered - ordered[-1], -600.0))
    chances = (np.cumsum(weights) / weights + np.arange(count)[::-1]) / count
    shares = weights / weights.sum()
    tail = ordered[-int(min(count / 5, 2 * math.sqrt(count))) - 1 :]
    hill = float((tail[1:] - tail[0]).mean()) if tail[0] > -np.inf else math.inf  # Hill's (1975) estimate
    return Jumps(float(shares @ chances), float(1 / (shares @ (2 / chances - 1))), hill, log_weights)


def draws_a_round(mixture: Mixture, effort: Effort) -> int:
    wanted = max(150 + 60 * mixture.dim, 40 * len(mixture))
    return min(wanted if effort.costly else wanted + 600, effort.fitting // 3)


class Pool:
    """The draws of all rounds, and the mixtures that they came from."""

    def __init__(self, dim: int) -> None:
        self.tried: list[tuple[Mixture, Jumps]] = []
        self.sample = Sample(np.empty((0, dim)), np.empty(0), np.empty(0))
        self._log_proposed = np.empty(0)  # the sum over the rounds of their counts times their densities

    def draw(self, mixture: Mixture, count: int, rng: np.random.Generator) -> Asking[Jumps]:
        fresh = mixture.draw(count, rng)
        fresh_logp = yield from densities_at(fresh)
        own = mixture.log_density(fresh)
        earlier = [old.log_density(fresh) + math.log(len(jumps.log_weights)) for old, jumps in self.tried]
        at_old = np.logaddexp(self._log_proposed, mixture.log_density(self.sample.points) + math.log(count))
        self._log_proposed = np.append(at_old, log_sum(np.array([*earlier, own + math.log(count)])))
        points, logp = np.vstack([self.sample.points, fresh]), np.append(self.sample.logp, fresh_logp)
        self.sample = Sample(points, logp, _difference(logp, self._log_proposed))
        self.tried.append((mixture, predict_jumps(_difference(fresh_logp, own))))
        return self.tried[-1][1]


@dataclass(frozen=True)
class Adapted:
    mixture: Mixture
    jumps: Jumps  # what its own draws said of it
    sample: Sample  # the draws of all rounds
    is_whole: bool = True  # or else a ridge goes on beyond it
    long_tails: tuple[Suspect, ...] = ()


def adapt(
    mixture: Mixture, terrain: Terrain, effort: Effort, noise_sd: float, rng: np.random.Generator
) -> Asking[Adapted]:
    pool = Pool(mixture.dim)
    mixture, jumps = yield from _fit_in_rounds(pool, mixture, effort, noise_sd, rng)
    is_hopeless = jumps.efficiency < _HOPELESS_EFFICIENCY and mixture.dim > _MOST_MARCHED
    if is_hopeless or terrain.noisy or pool.sample.is_empty:
        return Adapted(mixture, jumps, pool.sample)
    # A march costs the square of the dimension, so in many only scales and proportions, with their long tails, get one.
    suspects = (mixture.dim <= _MOST_MARCHED) | (terrain.logarithmic & (not effort.costly))
    suspects &= len(mixture) > 1 or not effort.costly
    long_tails: tuple[Suspect, ...] = ()
    for _ in range(_MOST_PASSES):
        sample = pool.sample
        log_integral = float(log_sum(sample.log_weights))
        extension = yield from extend_along_ridges(
            mixture, sample.points, sample.weights, log_integral, terrain, suspects
        )
        added, long_tails = len(extension.mixture) - len(mixture), long_tails or extension.long_tails
        if added:
            mixture = evened(extension.mixture)
            jumps = yield from pool.draw(mixture, draws_a_round(mixture, effort), rng)
        if added < _ADDED_FOR_ANOTHER_PASS or not extension.is_whole:
            break
    return Adapted(mixture, jumps, pool.sample, extension.is_whole, long_tails)


def _fit_in_rounds(
    pool: Pool, mixture: Mixture, effort: Effort, noise_sd: float, rng: np.random.Generator
) -> Asking[tuple[Mixture, Jumps]]:
    """The best mixture that was tried."""
    most = min(len(mixture) + _MOST_ADDED, MOST_COMPONENTS)
    # Where evaluations are cheap, a few more of them cost less than a better fit to one peak.
    enough = _HIGH_EFFICIENCY if effort.costly else _GOOD_EFFICIENCY if len(mixture) > 1 else _FAIR_EFFICIENCY
    size, scores = draws_a_round(mixture, effort), []
    while True:
        proposal = evened(mixture)
        jumps = yield from pool.draw(proposal, size, rng)
        sample = pool.sample
        scores.append(jumps.efficiency / attainable(noise_sd))
        if len(sample.logp) + size > effort.fitting or len(scores) == _MOST_ROUNDS or sample.is_empty:
            break
        is_good = scores[-1] > enough and jumps.tail_index < _GOOD_TAIL + noise_sd / 2
        if is_good and len(scores) == len(mixture) == 1 and scores[0] > _GOOD_EFFICIENCY:
            break  # Laplace's approximation was enough
        if len(scores) > 1 and (is_good or _is_level(scores)):
            thin = yield from _look_for_thin_places(proposal, sample, size, noise_sd, rng)
            room = min(most + _MOST_ADDED // 2, MOST_COMPONENTS) - len(mixture)
            if not len(thin) or room <= 0 or max(scores) < _HOPELESS_EFFICIENCY:
                break
            mixture = with_components_at(mixture, thin, min(room, _ADDED_AT_ONCE))
        else:
            mixture = _refitted(mixture, sample, most if len(scores) > 1 or scores[0] > _ROUGH_FIT else 0, rng)
        size = max(min(int(_GROWTH * size), effort.fitting - len(sample.logp)), size)
    return _best(pool.tried, sample)


def _look_for_thin_places(
    mixture: Mixture, sample: Sample, size: int, noise_sd: float, rng: np.random.Generator
) -> Asking[Floats]:
    """Walkers start mostly where the mixture is already somewhat thin, which is at its edges."""
    harm = sample.log_weights + _difference(sample.logp, mixture.log_density(sample.points))
    keys = harm + rng.gumbel(size=len(harm))
    rows = np.argsort(-keys, kind="stable")[: min(size // _DRAWS_A_WALKER, np.isfinite(keys).sum())]
    log_integral = float(log_sum(sample.log_weights))
    return (yield from thin_places(mixture, sample.points[rows], sample.logp[rows], log_integral, noise_sd, rng))


def _difference(logp: Floats, log_proposed: Floats) -> Floats:
    return np.where(np.isfinite(log_proposed), logp - log_proposed, -np.inf)


def evened(mixture: Mixture) -> Mixture:
    roots = mixture.weights**0.25
    return replace(mixture, weights=(1 - _EVEN_SHARE) * mixture.weights + _EVEN_SHARE * roots / roots.sum())


def _is_level(scores: list[float]) -> bool:
    if len(scores) > _PATIENCE and max(scores) < _HOPELESS_EFFICIENCY:
        return True
    return len(scores) > _PATIENCE + 1 and max(scores[-_PATIENCE:]) < _PROGRESS * max(scores[:-_PATIENCE])


def _best(tried: list[tuple[Mixture, Jumps]], sample: Sample) -> tuple[Mixture, Jumps]:
    """Judged on all the points, since a mixture's own draws say nothing of what it misses."""
    if sample.is_empty or len(tried) == 1:
        return tried[-1]
    finite, recent = np.isfinite(sample.log_weights), tried[-_PATIENCE:]
    points, terms = sample.points[finite], (sample.log_weights + sample.logp)[finite]
    mean_weights = [log_sum(terms - mixture.log_density(points)) for mixture, _ in recent]
    return recent[int(np.argmin(mean_weights))]


def _refitted(mixture: Mixture, sample: Sample, most: int, rng: np.random.Generator) -> Mixture:
    points, logp, log_weights = _thinned(sample, rng)
    dim = mixture.dim
    supported = int(effective_count(sample.weights) / (_POINTS_A_PARAMETER * (dim + 1) * (dim + 2) / 2))
    room = min(most, max(supported, len(mixture) + (dim <= 4))) - len(mixture)
    mixture = improved(mixture, points, log_weights, 1)
    if room > 0:
        # These points add most to the variance of the weights.
        harm = log_weights + logp - mixture.log_density(points)
        worst = np.argsort(-harm, kind="stable")[:_CANDIDATES]
        mixture = with_components_at(mixture, points[worst], min(room, 2 + len(mixture) // 3))
    return improved(mixture, points, log_weights, _EM_STEPS)


def _thinned(sample: Sample, rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
    """Light points are kept by chance, and weigh more for it. Roots of the weights leave light modes some points."""
    roots = np.exp((sample.log_weights - sample.log_weights.max()) / 4)
    chances = np.minimum(_MOST_FITTED * roots / roots.sum(), 1.0)
    kept = rng.random(len(chances)) < chances
    return sample.points[kept], sample.logp[kept], sample.log_weights[kept] - np.log(chances[kept])
