"""The independence sampler: a proposal from a named distribution, whatever the state, stretched about its `loc`.

It is accepted with the chance p(y) q(x) / (p(x) q(y)) (Hastings 1970).
"""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from rwmh_cli.arrays import Floats
from rwmh_cli.compiler.algebra import split_constant
from rwmh_cli.compiler.lanes import Lanes, Rows, splat
from rwmh_cli.compiler.tracing import Count, loop
from rwmh_cli.compiler.vecmath import fma
from rwmh_cli.moves.families import FAMILIES, Proposal
from rwmh_cli.moves.move import Chain, Move, Noise, Supplies
from rwmh_cli.moves.stepping import NORMAL_STEPS, draw_log_uniforms
from rwmh_cli.moves.tabulated import tabulated_family
from rwmh_cli.targets.definition import Definition
from rwmh_cli.targets.marginal import Marginal
from rwmh_cli.targets.shapes import Joint
from rwmh_cli.targets.target import Target

_THRESHOLD, _DRAWS = 0, 1  # rows of the noise
_FAMILY_OF = {"normal": "normal", "cauchy": "cauchy", "laplace": "laplace", "t": "student_t", "uniform": "uniform"}


@dataclass(frozen=True)
class FromAnywhere(Move):
    name = "independent"
    label: str = "the standard Cauchy distribution"
    scaled: bool = True  # or else it ignores the scale, which warm-up tunes for the other moves

    def noise_rows(self, pitch: Count) -> Count:
        return _DRAWS + pitch

    @property
    def takes_scale(self) -> bool:
        return self.scaled

    def stretch(self, chain: Chain) -> Any:
        return chain.scale if self.scaled else 1.0

    @abstractmethod
    def log_density(self, points: Floats, scale: float) -> Floats:
        """Of the proposal at (point, coordinate), for a check after the run."""

    def describe(self, dims: Sequence[int], tuned: bool) -> str:
        stretched = ", stretched about its location by the scale" if self.scaled else ""
        return (
            f"Whatever the present point, the proposal was drawn from {self.label}{stretched}, and accepted with its "
            "Hastings ratio (an independence sampler)."
        )


@dataclass(frozen=True)
class Independent(FromAnywhere):
    """Each coordinate is loc + scale * (centre + width * z)."""

    draws: Proposal = field(default=Proposal(FAMILIES["cauchy"]))
    loc: float = 0.0
    centre: float = 0.0
    width: float = 1.0
    distribution: Marginal | None = None  # of a coordinate, at a scale of 1

    def range_at(self, scale: float) -> tuple[float, float]:
        lower, upper = (
            (self.distribution.lower, self.distribution.upper) if self.distribution else (-math.inf, math.inf)
        )
        return self.loc + scale * (lower - self.loc), self.loc + scale * (upper - self.loc)

    def log_density(self, points: Floats, scale: float) -> Floats:
        z = (points - self.loc - scale * self.centre) / (scale * self.width)
        return (np.log(self.draws.pdf(z)) - math.log(scale * self.width)).sum(axis=1)

    def draw(self, noise: Noise, tuning: Rows, tuning_size: Count) -> None:
        noise.fill(_DRAWS, noise.dim, self.draws.family.uniforms, self.draws.draw_pair)
        draw_log_uniforms(noise, _THRESHOLD)
        for row_of in noise.across_steps():
            for k in loop(0, noise.dim):
                row_of(_THRESHOLD)[0] += self.draws.log_density(row_of(_DRAWS + k)[0])

    def step(self, chain: Chain, own: Supplies) -> None:
        here, there = chain.one_by_one()
        centre, width = self.loc + self.stretch(chain) * self.centre, self.stretch(chain) * self.width
        log_q = Rows.holding(splat(0.0, here.width))
        for k in loop(0, chain.dim):
            there[k] = fma(width, own.noise(_DRAWS + k), centre)
            log_q[0] += self.draws.log_density((here[k] - centre) * (1.0 / width))
        chain.go_there(chain.evaluate() + log_q[0] > chain.logp + own.noise(_THRESHOLD))


@dataclass(frozen=True)
class JointIndependent(FromAnywhere):
    """From a distribution whose coordinates depend on each other. Its tuning is `loc`; its state, room for a point."""

    source: Joint = field(kw_only=True)

    def state_rows(self, pitch: Count) -> Count:
        return pitch

    def draw(self, noise: Noise, tuning: Rows, tuning_size: Count) -> None:
        noise.fill(_DRAWS, noise.dim, NORMAL_STEPS.family.uniforms, NORMAL_STEPS.draw_pair)
        draw_log_uniforms(noise, _THRESHOLD)

    def step(self, chain: Chain, own: Supplies) -> None:
        here, there = chain.one_by_one()
        point, loc, stretch = own.state, own.tuning, self.stretch(chain)
        for k in loop(0, chain.dim):
            point[k] = loc[k] + (here[k] - loc[k]) * (1.0 / stretch)
        at_x = self._log_q(chain, point)

        for k in loop(0, chain.dim):
            point[k] = own.noise(_DRAWS + k)
        lowering = chain.lowering((self, "draw"), point)
        for first, part in self.source.from_normals:
            for index, count, lanes in lowering.elements(part):
                (there + (first + index)).packed(count)[0] = lanes
        at_y = self._log_q(chain, there)
        for k in loop(0, chain.dim):
            there[k] = loc[k] + stretch * (there[k] - loc[k])
        chain.go_there(chain.evaluate() + at_x > chain.logp + at_y + own.noise(_THRESHOLD))

    def log_density(self, points: Floats, scale: float) -> Floats:
        source = self.source
        return source.log_density_at(source.loc + (points - source.loc) / scale) - source.dim * math.log(scale)

    def given_tuning(self) -> Floats:
        return self.source.loc

    def _log_q(self, chain: Chain, point: Rows) -> Lanes:
        return chain.lowering((self, "density"), point).scalar(split_constant(self.source.log_density)[0])


def independent_move(section: dict[str, Any], dim: int, scaled: bool) -> Move:
    """`section` names a target, with its keywords filled in."""
    source = Definition(section).build(dim)
    if isinstance(source, Joint):
        return JointIndependent(source.label, scaled, source=source)
    return _copies(
        section["name"], source, section.get("loc", 0.0), section.get("scale", 1.0), section.get("df", 0.0), scaled
    )


@lru_cache(maxsize=32)
def _copies(name: str, source: Target, loc: float, width: float, df: float, scaled: bool) -> Independent:
    distribution = source.marginal(0)
    assert distribution is not None
    if name not in _FAMILY_OF:
        table = Proposal(tabulated_family(name, source.label, distribution, symmetric=False))
        return Independent(source.label, scaled, table, loc, -loc, 1.0, distribution)
    centre = 0.0
    if name == "uniform":  # the family's is on (-1, 1)
        centre = width = width / 2
    return Independent(source.label, scaled, Proposal(FAMILIES[_FAMILY_OF[name]], df), loc, centre, width, distribution)
