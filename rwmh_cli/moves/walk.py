"""The random walk: one joint step, y = x + scale L z, accepted by the rule of Metropolis et al. (1953)."""

from collections.abc import Sequence
from dataclasses import dataclass

from rwmh_cli.compiler.lanes import Rows
from rwmh_cli.compiler.tracing import Count, loop
from rwmh_cli.moves.move import Chain, Noise, Supplies
from rwmh_cli.moves.stepping import Stepping, draw_log_uniforms, shape_steps

_THRESHOLD, STEPS = 0, 1  # rows of the noise: what the rise in log-density must reach, and z


@dataclass(frozen=True)
class Walk(Stepping):
    name = "walk"

    def noise_rows(self, pitch: Count) -> Count:
        return STEPS + pitch

    def draw(self, noise: Noise, tuning: Rows, tuning_size: Count) -> None:
        self.draw_steps(noise, STEPS)
        draw_log_uniforms(noise, _THRESHOLD)
        if not self.proposal.family.symmetric:
            for row_of in noise.across_steps():
                for k in loop(0, noise.dim):
                    row_of(_THRESHOLD)[0] -= self.hastings_term(row_of(STEPS + k)[0])
        shape_steps(noise, STEPS, tuning, tuning_size)

    def step(self, chain: Chain, own: Supplies) -> None:
        self.propose(chain, own, STEPS)
        # False for NaN. Adding on this side, rather than subtracting, takes one operation off the critical path.
        chain.go_there(chain.evaluate(self.reflects) >= chain.logp + own.noise(_THRESHOLD))

    def describe(self, dims: Sequence[int], tuned: bool) -> str:
        return f"From a point x the proposal was {self.step_formula(dims, tuned)}{self.remarks()}"
