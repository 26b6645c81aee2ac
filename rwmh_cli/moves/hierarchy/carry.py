"""A step for a hyperparameter that carries a vector of effects along with it.

Written centred, the effects keep their standardised values. Written as `tau * z`, that product is kept. So either form
gets the other's step too, which interweaves the two (Yu and Meng 2011).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rwmh_cli.compiler.algebra import total
from rwmh_cli.compiler.graph import Value, apply, parameters
from rwmh_cli.compiler.lanes import Lanes, Rows, splat
from rwmh_cli.compiler.tracing import loop, when
from rwmh_cli.language.parameters import Parameter
from rwmh_cli.moves.hierarchy.along_lines import AlongLines
from rwmh_cli.moves.hierarchy.hyperparameter import put_in_own_units
from rwmh_cli.moves.move import Chain, Supplies


class Load(NamedTuple):
    """The step keeps (vector - location) / scale as it was. Those two must not read the vector."""

    carrier: Parameter
    position: int  # of the carrier's element that steps
    vector: Parameter
    location: Value
    scale: Value


@dataclass(frozen=True, eq=False)
class Carry(AlongLines):
    """All loads are one move, so that the whole density is compiled once for them."""

    name = "carry"
    loads: tuple[Load, ...]

    __eq__, __hash__ = object.__eq__, object.__hash__

    @property
    def lines(self) -> int:
        return len(self.loads)

    def step(self, chain: Chain, own: Supplies) -> None:
        log_jacobian = Rows.holding(splat(0.0, 1))
        for line in loop(0, chain.lowering((self, "count"), chain.values).count(self.lines)):
            for k in chain.coordinates():
                chain.there[k] = chain.here[k]
            for index in range(self.lines):
                with when(line == index):
                    log_jacobian[0] = self._propose(chain, index, own.tuning[index] * self.unit_step(own, index))
            accept = chain.evaluate() + log_jacobian[0] >= chain.logp + self.threshold(own, line)
            chain.go_there(accept)
            self.count_acceptance(own, line, accept)

    def _propose(self, chain: Chain, index: int, step: Lanes) -> Lanes:
        """Gives the log of the map's Jacobian. The present point borrows the new value, to work out what follows."""
        load, (here, there) = self.loads[index], chain.one_by_one()
        k, vector = load.position, parameters(load.vector.offset + chain.there_from_values, load.vector.size)
        old_free, old_value = here[k], chain.values[k]
        before = self._rewrite(chain, (self, index, "before"), load, (vector - load.location) / load.scale)
        there[k] = here[k] = old_free + step
        put_in_own_units(chain, (self, index, "transform"), load.carrier, k)
        after = self._rewrite(chain, (self, index, "after"), load, load.location + load.scale * vector)
        here[k], chain.values[k] = old_free, old_value
        return after - before

    def _rewrite(self, chain: Chain, part: object, load: Load, vector: Value) -> Lanes:
        """Puts it in the proposal, and gives the sum of the logs of the scales."""
        lowering, there = chain.lowering(part, chain.values), chain.one_by_one()[1]
        for first, count, lanes in lowering.elements(vector):
            (there + (load.vector.offset + first)).packed(count)[0] = lanes
        log_scale = apply("log", apply("abs", load.scale))
        return lowering.scalar(total(log_scale, load.vector.size))

    def parameters_moved(self, names: Sequence[str]) -> Sequence[str]:
        return list(dict.fromkeys(own.name for load in self.loads for own in (load.carrier, load.vector)))

    def describe(self, dims: Sequence[int], tuned: bool) -> str:
        pairs = ", ".join(f"{self.target.names[load.position]} with {load.vector.name}" for load in self.loads)
        return (
            f"Hyperparameters took steps that shifted or rescaled their effects to match ({pairs}), which interweaves "
            "the centred and non-centred forms (Yu and Meng 2011)."
        )
