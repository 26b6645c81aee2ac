"""A mixture of multivariate t distributions, from which jumps are proposed.

Each component has a twin with the same mean and factor and a much heavier tail, since an independence sampler sticks
wherever its proposal's tail is thinner than the target's (Mengersen and Tweedie 1996).
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rwmh_cli.arrays import Floats, Ints

# Both are even, so that a chi-square draw is -2 log of a product of uniforms.
DEGREES, TWIN_DEGREES = 12, 2
TWIN_SHARE = 0.15

_NUMBERS_AT_ONCE = 1 << 17  # these stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Mixture:
    weights: Floats  # (component,), adding up to 1
    means: Floats  # (component, dim)
    factors: Floats  # (component, dim, dim), lower triangular; a draw is mean + factor @ (a standard t)

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def dim(self) -> int:
        return self.means.shape[1]

    @cached_property
    def inverse_factors(self) -> Floats:
        sizes = self.factors.diagonal(axis1=1, axis2=2)
        return np.tril(np.linalg.inv(self.factors / sizes[:, :, None])) / sizes[:, None]

    @cached_property
    def log_determinants(self) -> Floats:
        return np.log(self.factors.diagonal(axis1=1, axis2=2)).sum(axis=1)

    @property
    def log_constants(self) -> Floats:
        """(component, itself or its twin): their parts of the log-density at their mean."""
        kinds = ((DEGREES, 1 - TWIN_SHARE), (TWIN_DEGREES, TWIN_SHARE))
        at_mean = [_log_t(np.zeros(()), degrees, self.dim) + math.log(share) for degrees, share in kinds]
        return (np.log(self.weights) - self.log_determinants)[:, None] + at_mean

    def part(self, components: np.ndarray) -> "Mixture":
        weights = self.weights[components]
        return Mixture(weights / weights.sum(), self.means[components], self.factors[components])

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        degrees = np.where(rng.random(count) < TWIN_SHARE, TWIN_DEGREES, DEGREES)
        points = rng.standard_normal((count, self.dim)) * np.sqrt(degrees / rng.chisquare(degrees))[:, None]
        ends = np.cumsum(rng.multinomial(count, self.weights))
        for rows, mean, factor in zip(np.split(points, ends[:-1]), self.means, self.factors, strict=True):
            rows[:] = mean + rows @ factor.T
        return points

    def squared_distances(self, points: Floats) -> Floats:
        """(component, point)."""
        columns, distances = np.ascontiguousarray(points.T), np.empty((len(self), len(points)))
        at_once = max(_NUMBERS_AT_ONCE // max(points.size, 1), 1)
        for first in range(0, len(self), at_once):
            part = slice(first, first + at_once)
            white = self.inverse_factors[part] @ (columns - self.means[part, :, None])
            distances[part] = np.einsum("kdn,kdn->kn", white, white)
        return distances

    def log_terms(self, distances: Floats) -> Floats:
        """Each component's part of the density, with its twin's."""
        main = _log_t(distances, DEGREES, self.dim) + math.log1p(-TWIN_SHARE)
        twin = _log_t(distances, TWIN_DEGREES, self.dim) + math.log(TWIN_SHARE)
        # The twin is never far below the main part, so this cannot overflow.
        both = twin + np.log(1 + np.exp(np.fmax(main - twin, -40.0)))
        return both + (np.log(self.weights) - self.log_determinants)[:, None]

    def log_density(self, points: Floats) -> Floats:
        return np.concatenate([log_sum(self.log_terms(self.squared_distances(part))) for part in self._parts(points)])

    def likeliest_components(self, points: Floats) -> Ints:
        terms = (self.log_terms(self.squared_distances(part)) for part in self._parts(points))
        return np.concatenate([part.argmax(axis=0) for part in terms])

    def _parts(self, points: Floats) -> list[Floats]:
        return np.array_split(points, len(points) * max(len(self), self.dim) // _NUMBERS_AT_ONCE + 1)


def _log_t(distances: Floats, degrees: int, dim: int) -> Floats:
    constant = math.lgamma((degrees + dim) / 2) - math.lgamma(degrees / 2) - dim / 2 * math.log(degrees * math.pi)
    return constant - (degrees + dim) / 2 * np.log(1 + distances / degrees)


def log_sum(terms: Floats) -> Floats:
    """Of exp(terms), over the first axis."""
    top = terms.max(axis=0)
    top = np.where(np.isfinite(top), top, 0.0)
    return top + np.log(np.exp(terms - top).sum(axis=0))


def triangular(frames: Floats) -> Floats:
    """The Cholesky factors of frame @ frame.T, without forming that, which would square its condition number."""
    factors = np.asarray(np.linalg.qr(frames.swapaxes(1, 2), mode="r")).swapaxes(1, 2)
    diagonal = factors.diagonal(axis1=1, axis2=2)
    factors = factors * np.where(diagonal < 0, -1.0, 1.0)[:, None]
    # A frame that has collapsed still needs a density.
    least = 1e-14 * np.linalg.norm(frames, axis=2) + 1e-150
    return factors + least[:, :, None] * np.eye(frames.shape[1])
