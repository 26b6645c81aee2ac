"""Delayed rejection (Tierney and Mira 1999): a walk step to y1 and, if it is rejected, a shorter one to y2.

With z1 and z2 the two standard steps, w = z1 - shrink z2 is the step that would lead from y2 to y1. The second try is
accepted with the chance

    q(-z2) / q(z2) * (p(y2) q(w) - p(y1) q(-w)) / (p(x) q(z1) - p(y1) q(-z1)).

Reflection changes nothing here, since it is the same chain on a target that is mirrored at the bounds.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from rwmh_cli.arrays import Floats
from rwmh_cli.compiler.lanes import Rows
from rwmh_cli.compiler.tracing import Count, loop
from rwmh_cli.compiler.vecmath import exp, where
from rwmh_cli.moves.move import Chain, Noise, Supplies
from rwmh_cli.moves.stepping import Stepping, draw_log_uniforms, shape_steps

DEFAULT_SHRINK = 0.2

# Rows of the noise. The second threshold is a uniform over q(w) q(-z2) / (q(z1) q(z2)).
_FIRST_THRESHOLD, _SECOND_THRESHOLD, _HASTINGS_OF_Z1, _HASTINGS_OF_W, _STEPS = range(5)


@dataclass(frozen=True)
class Delayed(Stepping):
    name = "delayed"
    shrink: float = DEFAULT_SHRINK

    def state_rows(self, pitch: Count) -> Count:
        return 1  # counts the first tries that were accepted

    def noise_rows(self, pitch: Count) -> Count:
        return _STEPS + 2 * pitch

    def draw(self, noise: Noise, tuning: Rows, tuning_size: Count) -> None:
        firsts = _STEPS, _STEPS + noise.pitch
        for first in firsts:
            self.draw_steps(noise, first)
        draw_log_uniforms(noise, _FIRST_THRESHOLD, 2)
        for row_of in noise.across_steps():
            threshold, of_z1, of_w = map(row_of, (_SECOND_THRESHOLD, _HASTINGS_OF_Z1, _HASTINGS_OF_W))
            of_z1[0] = of_w[0] = 0.0
            for k in loop(0, noise.dim):
                z1, z2 = (row_of(first + k)[0] for first in firsts)
                w = z1 - self.shrink * z2
                threshold[0] += self.proposal.log_density(z1) - self.proposal.log_density(w)
                if not self.proposal.family.symmetric:
                    threshold[0] -= self.hastings_term(z2)
                    of_z1[0] += self.hastings_term(z1)
                    of_w[0] += self.hastings_term(w)
                row_of(firsts[1] + k)[0] = self.shrink * z2
            threshold[0] = exp(threshold[0])
            row_of(_FIRST_THRESHOLD)[0] -= of_z1[0]
        for first in firsts:
            shape_steps(noise, first, tuning, tuning_size)

    def step(self, chain: Chain, own: Supplies) -> None:
        self.propose(chain, own, _STEPS)
        at_x, at_y1 = chain.logp, chain.evaluate(self.reflects)
        accepted = at_y1 >= at_x + own.noise(_FIRST_THRESHOLD)
        chain.go_there(accepted)
        own.state[0] += where(accepted, 1.0, 0.0)

        self.propose(chain, own, _STEPS + own.pitch)
        at_y2 = chain.evaluate(self.reflects, wanted=~accepted)
        fall = where(at_y1 == at_y1, at_y1 - at_x, -math.inf)
        if self.proposal.family.symmetric:
            from_x = from_y2 = exp(fall)
        else:
            from_x, from_y2 = (exp(fall + own.noise(row)) for row in (_HASTINGS_OF_Z1, _HASTINGS_OF_W))
        chain.go_there(~accepted & (own.noise(_SECOND_THRESHOLD) * (1.0 - from_x) < exp(at_y2 - at_x) - from_y2))

    def most_evaluations(self, dim: int) -> int:
        return 2

    def acceptances_to_tune(self, acceptances: Floats, state: Floats) -> Floats:
        """The first tries' alone. The pair's best rate depends too much on the dimension and on `shrink`."""
        return state[..., 0]

    def describe(self, dims: Sequence[int], tuned: bool) -> str:
        return (
            f"From a point x the first proposal was {self.step_formula(dims, tuned)} If it was rejected, a second was "
            f"made at {self.shrink:g} times the scale, by delayed rejection (Tierney and Mira 1999).{self.remarks()}"
        )
