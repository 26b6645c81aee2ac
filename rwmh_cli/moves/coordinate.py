"""Metropolis-within-Gibbs: a step on each coordinate in turn, or one joint step on some of them, chosen at random."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rwmh_cli.arrays import Floats
from rwmh_cli.compiler.lanes import Rows, as_count, as_float
from rwmh_cli.compiler.tracing import Count, loop
from rwmh_cli.compiler.vecmath import fma
from rwmh_cli.moves.covariance import half_covariances, shrunk_shape
from rwmh_cli.moves.move import Chain, Noise, Supplies
from rwmh_cli.moves.stepping import DENSE_DIMENSIONS, Stepping, draw_log_uniforms, shape_steps
from rwmh_cli.moves.walk import STEPS, Walk


@dataclass(frozen=True)
class _AlongAxes(Stepping):
    name = "coordinate"

    def learns_correlations(self, dim: int) -> bool:
        return False

    def relative_variances(self, seen: Floats) -> Floats:
        """A coordinate's room is its variance given the others."""
        if seen.shape[2] > DENSE_DIMENSIONS:
            return super().relative_variances(seen)
        return 1 / np.diag(np.linalg.inv(shrunk_shape(*half_covariances(seen))))


@dataclass(frozen=True)
class Coordinate(_AlongAxes):
    """The noise has a threshold for each coordinate, and then a step for each.

    With a given covariance, the coordinates are those of z, so that each step follows a column of L.
    """

    def noise_rows(self, pitch: Count) -> Count:
        return 2 * pitch

    def draw(self, noise: Noise, tuning: Rows, tuning_size: Count) -> None:
        self.draw_steps(noise, noise.pitch)
        draw_log_uniforms(noise, 0, noise.dim)
        if not self.proposal.family.symmetric:
            for row_of in noise.across_steps():
                for k in loop(0, noise.dim):
                    row_of(k)[0] -= self.hastings_term(row_of(noise.pitch + k)[0])
        if not self.proposal.is_correlated:
            shape_steps(noise, noise.pitch, tuning, tuning_size)

    def step(self, chain: Chain, own: Supplies) -> None:
        here, there = chain.one_by_one()
        for k in chain.coordinates():
            chain.there[k] = chain.here[k]
        for k in loop(0, chain.dim):
            step = chain.scale * own.noise(own.pitch + k)
            if self.proposal.is_correlated:
                for j in loop(0, chain.dim):
                    there[j] = fma(own.tuning[j * chain.dim + k], step, here[j])
                chain.go_there(chain.evaluate() >= chain.logp + own.noise(k))
            else:
                there[k] = here[k] + step
                chain.go_there(chain.evaluate(self.reflects) >= chain.logp + own.noise(k), only=k)
                there[k] = here[k]

    def proposals(self, dim: int) -> int:
        return dim

    def coordinates_moved(self, dim: int) -> int:
        return 1

    def describe(self, dims: Sequence[int], tuned: bool) -> str:
        return (
            f"From a point x the proposal was {self.step_formula(dims, tuned)} One coordinate of z at a time was not "
            f"zero, each in its turn, and each proposal was accepted or rejected by itself.{self.remarks()}"
        )


@dataclass(frozen=True)
class SomeCoordinates(_AlongAxes, Walk):
    """A walk whose z is zero in all but `count` coordinates.

    After the walk's noise come those few steps as they were drawn, and then the uniforms that place them.
    """

    count: int = 1

    def noise_rows(self, pitch: Count) -> Count:
        return STEPS + pitch + 2 * self.count

    def draw_steps(self, noise: Noise, first: Count) -> None:
        """The last steps of a Fisher-Yates shuffle: each goes to a random place, and what was there to a new one."""
        drawn, uniforms = first + noise.pitch, first + noise.pitch + self.count
        noise.fill(drawn, self.count, self.proposal.family.uniforms, self.proposal.draw_pair)
        noise.fill(uniforms, self.count, 2, lambda u: (u[0], u[1]))
        for row_of in noise.across_steps():
            for k in loop(0, noise.dim):
                row_of(first + k)[0] = 0.0
            for j in loop(0, self.count):
                last = noise.dim - self.count + j
                row_of(uniforms + j)[0] *= as_float(last + 1)
                for step in loop(0, row_of(first).width):

                    def one(row: Count, row_of: Any = row_of, step: Count = step) -> Rows:
                        return Rows(row_of(row).pointer + step, 1)

                    place = one(first + as_count(one(uniforms + j)[0]))
                    one(first + last)[0] = place[0]
                    place[0] = one(drawn + j)[0]

    def coordinates_moved(self, dim: int) -> int:
        return self.count

    def describe(self, dims: Sequence[int], tuned: bool) -> str:
        return (
            f"From a point x the proposal was {self.step_formula(dims, tuned)} All but {self.count:,} of the "
            f"coordinates of z, chosen at random each time, were set to zero.{self.remarks()}"
        )
