"""A step along each of a few learnt directions, in which the scalars move and the effects follow them.

The summaries are the scalars and the mean of each vector of effects. They are whitened, and every coordinate is
regressed on them. The coefficients of one whitened summary are a direction.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from rwmh_cli.arrays import Floats, Ints
from rwmh_cli.compiler.lowering import PACK
from rwmh_cli.compiler.tracing import loop
from rwmh_cli.compiler.vecmath import fma
from rwmh_cli.moves.hierarchy.along_lines import BEST_WIDTH, AlongLines
from rwmh_cli.moves.move import Adapted, Chain, Supplies

_RIDGE = 1e-6  # of the variance that the present directions expect, so that one that never moved keeps a width


@dataclass(frozen=True, eq=False)
class Directions(AlongLines):
    """After the widths, its tuning has the directions, each padded to whole packs."""

    name = "directions"
    scalars: Ints = field(repr=False)  # every position that is no effect
    vectors: tuple[Ints, ...] = field(repr=False)

    __eq__, __hash__ = object.__eq__, object.__hash__

    @property
    def lines(self) -> int:
        return len(self.scalars) + len(self.vectors)

    @property
    def _length(self) -> int:
        return self.target.dim + -self.target.dim % PACK

    def step(self, chain: Chain, own: Supplies) -> None:
        for line in loop(0, chain.lowering((self, "count"), chain.values).count(self.lines)):
            direction = (own.tuning + (self.lines + line * self._length)).packed(chain.pack)
            step = own.tuning[line] * self.unit_step(own, line)
            for k in chain.coordinates():
                chain.there[k] = fma(step, direction[k], chain.here[k])
            accept = chain.evaluate() >= chain.logp + self.threshold(own, line)
            chain.go_there(accept)
            self.count_acceptance(own, line, accept)

    def given_tuning(self) -> Floats:
        directions = np.zeros((self.lines, self.target.dim))
        for line, positions in enumerate([*self.scalars, *self.vectors]):
            directions[line, positions] = 1
        return self._tuning(np.ones(self.lines), directions)

    def _tuning(self, widths: Floats, directions: Floats) -> Floats:
        return np.concatenate([widths, np.pad(directions, [(0, 0), (0, self._length - self.target.dim)]).ravel()])

    @property
    def learns(self) -> bool:
        return True

    def first_tuning(self, dim: int) -> Floats:
        return self.given_tuning()

    def _summaries(self, points: Floats) -> Floats:
        means = [points[..., positions].mean(axis=-1, keepdims=True) for positions in self.vectors]
        return np.concatenate([points[..., self.scalars], *means], axis=-1)

    def adapt(self, tuning: Floats, draws: Floats) -> Adapted:
        """The summaries are seen through the present directions, so that very unequal widths cost no digits."""
        present = self._summaries(tuning[self.lines :].reshape(self.lines, -1)).T  # lower-triangular
        centred = (draws - draws.mean(axis=1, keepdims=True)).reshape(-1, self.target.dim)
        seen = np.linalg.solve(present, self._summaries(centred).T).T
        covariance = seen.T @ seen / len(seen)
        covariance += _RIDGE * np.diag(covariance.diagonal() + np.square(tuning[: self.lines] / BEST_WIDTH))
        if not np.isfinite(covariance).all():
            return Adapted(tuning, 0.0, math.inf)
        factor = np.linalg.cholesky(covariance)
        whitened = np.linalg.solve(factor, seen.T)

        halves = zip(np.array_split(whitened, 2, axis=1), np.array_split(centred, 2), strict=True)
        first, second = (summaries @ points / len(points) for summaries, points in halves)
        exact, directions = (present @ factor).T, np.zeros_like(first)
        directions[:, self.scalars] = exact[:, : len(self.scalars)]
        for mean, positions in zip(exact[:, len(self.scalars) :].T, self.vectors, strict=True):
            directions[:, positions] = mean[:, None] + _shrunk_deviations(first[:, positions], second[:, positions])
        variances = np.linalg.eigvalsh(covariance)
        misfit = max(variances[-1], 1 / max(variances[0], _RIDGE * variances[-1]))
        return Adapted(self._tuning(np.full(self.lines, BEST_WIDTH), directions), 0.0, misfit)

    def describe(self, dims: Sequence[int], tuned: bool) -> str:
        return (
            f"All parameters stepped together along each of {self.lines} directions, which were learnt in warm-up by "
            "regressing them on the whitened scalars and means of the effects."
        )


def _shrunk_deviations(first: Floats, second: Floats) -> Floats:
    """Of (direction, element) coefficients from their mean, by as much as two halves of the draws agree.

    Unshrunk, the noise of thousands of coefficients would leave room for only a tiny step.
    """
    first, second = (half - half.mean(axis=1, keepdims=True) for half in (first, second))
    both = (first + second) / 2
    signal, spread = (first * second).sum(axis=1), np.square(both).sum(axis=1)
    return both * np.divide(signal, spread, out=np.zeros(len(both)), where=signal > 0)[:, None]
