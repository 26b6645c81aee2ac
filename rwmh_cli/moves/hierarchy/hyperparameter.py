"""A few steps for one hyperparameter, which read only the prior lines that it is in."""

from collections.abc import Sequence
from dataclasses import dataclass

from rwmh_cli.compiler.algebra import split_constant
from rwmh_cli.compiler.graph import parameters
from rwmh_cli.compiler.lanes import Lanes, Rows, splat
from rwmh_cli.compiler.tracing import choose, loop, when
from rwmh_cli.compiler.vecmath import where
from rwmh_cli.language.parameters import Parameter, from_free_scale
from rwmh_cli.moves.hierarchy.along_lines import AlongLines
from rwmh_cli.moves.hierarchy.rows import share_of_rows
from rwmh_cli.moves.move import Chain, Supplies
from rwmh_cli.targets.factor import Factor

_STEPS = 3  # which come close to a fresh draw given the effects


@dataclass(frozen=True)
class Hyperparameter(AlongLines):
    name = "hyperparameter"
    parameter: Parameter
    position: int
    factors: tuple[Factor, ...]  # all that read it

    @property
    def lines(self) -> int:
        return 1

    @property
    def steps_a_line(self) -> int:
        return _STEPS

    def step(self, chain: Chain, own: Supplies) -> None:
        """Round 0 stays where it is, to find the part's present value with the same compiled code."""
        free, k = chain.one_by_one()[0], self.position
        present = [Rows.holding(splat(0.0, 1)) for _ in range(2)]
        for round_ in loop(0, chain.lowering((self, "count"), chain.values).count(1 + _STEPS)):
            step, old_free, old_value = choose(round_ > 0, round_ - 1, 0), free[k], chain.values[k]
            with when(round_ > 0):
                free[k] = old_free + own.tuning[0] * self.unit_step(own, step)
            proposed = self._log_density_and_jacobian(chain)
            with when(round_ == 0):
                present[0][0], present[1][0] = proposed
            with when(round_ > 0):
                rise, value = proposed[0] - present[0][0], chain.values[k]
                is_inside = (value > self.parameter.lower) & (value < self.parameter.upper)
                accept = is_inside & (rise >= self.threshold(own, step))
                free[k] = where(accept, free[k], old_free)
                chain.values[k] = where(accept, value, old_value)
                rises = [where(accept, new - old[0], 0.0) for new, old in zip(proposed, present, strict=True)]
                for new, old in zip(proposed, present, strict=True):
                    old[0] = where(accept, new, old[0])
                self.count_acceptance(own, 0, accept)
                chain.note_steps(where(accept, 1.0, 0.0), where(is_inside & (rise != rise), 1.0, 0.0), *rises)

    def _log_density_and_jacobian(self, chain: Chain) -> tuple[Lanes, Lanes]:
        """Of its lines, the first with the second in it."""
        log_jacobian = put_in_own_units(chain, (self, "transform"), self.parameter, self.position)
        varying = split_constant(sum((factor.log_density for factor in self.factors), 0.0))[0]
        return chain.lowering((self, "density"), chain.values).scalar(varying) + log_jacobian, log_jacobian

    def most_evaluations(self, dim: int) -> float:
        return share_of_rows((1 + _STEPS) * sum(factor.rows for factor in self.factors), self.target)

    def parameters_moved(self, names: Sequence[str]) -> Sequence[str]:
        return [self.target.names[self.position]]

    def describe(self, dims: Sequence[int], tuned: bool) -> str:
        return f"The hyperparameter {self.target.names[self.position]} took {_STEPS} steps given the effects."


def put_in_own_units(chain: Chain, part: object, parameter: Parameter, position: int) -> Lanes:
    """Makes one value of the present point follow its free coordinate, and gives the log of the derivative."""
    lowering = chain.lowering(part, chain.one_by_one()[0])
    value, log_slope = from_free_scale(parameter, parameters(position, None))
    chain.values[position] = lowering.scalar(value)
    return lowering.scalar(log_slope)
