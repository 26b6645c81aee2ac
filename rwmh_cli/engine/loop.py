"""The one loop: some iterations of a cycle of moves, for one vector of chains. It knows no move and no target."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass

from rwmh_cli.compiler.lanes import Lanes, Rows, side_by_side, splat
from rwmh_cli.compiler.lowering import LARGEST_LITERAL
from rwmh_cli.compiler.tracing import Count, Integer, Pointer, loop, trace, variable, when
from rwmh_cli.compiler.vecmath import fma, where
from rwmh_cli.engine.density import Density
from rwmh_cli.engine.layout import Layout, pack_for, point_layout, state_layout
from rwmh_cli.engine.noise import STEPS_A_ROW, noise_layout, tuning_of
from rwmh_cli.moves.move import Cycle


def loop_module(density: Density, cycle: Cycle, dim: int, transformed: bool, width: int, noise_lanes: int) -> str:
    """Takes steps `first` to `last` of a block. After step `due`, and every `thin` steps on, it logs the point."""

    def iterate(
        state: Pointer,
        noise: Pointer,
        log: Pointer,
        data: Pointer,
        tunings: Pointer,
        first: Integer,
        last: Integer,
        due: Integer,
        thin: Integer,
        given_dim: Integer,
        given_pitch: Integer,
    ) -> None:
        in_registers = dim <= LARGEST_LITERAL
        size, pitch = (dim, dim) if in_registers else (given_dim, given_pitch)
        layout = state_layout(pitch, transformed, [move.state_rows(pitch) for move in cycle])
        stored = Rows(state, width)
        held = Rows.on_stack(layout.rows, width) if in_registers else stored
        for row in range(layout.rows if in_registers else 0):
            held[row] = stored[row]

        chain = _Chain(held, layout, density, data, size, pitch, pack_for(dim), transformed)
        noise_rows, next_due, entries = noise_layout(cycle, pitch), variable(due), variable(0)
        for step in loop(first, last):
            chain.begin_iteration()
            for index, move in enumerate(cycle):
                name = f"of_move{index}"
                own_noise = Rows(noise, noise_lanes) + (noise_rows[name] * STEPS_A_ROW + step)
                move.step(chain, _Supplies(held + layout[name], tuning_of(tunings, index)[0], own_noise))
            chain.add_to_sums()
            with when(step == next_due[0]):
                chain.copy_point(Rows(log, width) + entries[0] * chain.point.rows)
                next_due[0], entries[0] = step + thin, entries[0] + 1
        chain.put_back()

        for row in range(layout.rows if in_registers else 0):
            stored[row] = held[row]

    return trace(iterate, "pppppiiiiii")


@dataclass
class _Supplies:
    state: Rows
    tuning: Rows
    _noise: Rows  # at this step of the move's first row

    def noise(self, row: Count, count: int = 1) -> Lanes:
        """Chains at several scales share their noise, so it may be narrower than they are."""
        draws = [self._noise[(row + k) * STEPS_A_ROW] for k in range(count)]
        return side_by_side([splat(draw, self.state.width) for draw in draws])


class _Chain:
    """The state while the loop runs. Its single rows are held in variables, and put back at the end."""

    def __init__(
        self,
        state: Rows,
        layout: Layout,
        density: Density,
        data: Pointer,
        dim: Count,
        pitch: Count,
        pack: int,
        transformed: bool,
    ) -> None:
        self.dim, self.point = dim, point_layout(pitch, transformed)
        # Coordinates fill what the lanes leave of a register. The partial sums are the same for any lanes.
        self.pack, self._partial_sums = max(pack // state.width, 1), pack
        self._state, self._layout, self._density, self._data = state, layout, density, data
        self._packs = dim if self.pack == 1 else (dim + (self.pack - 1)) // self.pack
        self._parts = ("free", "values") if transformed else ("values",)
        self._proposal = state + layout["proposal"]
        self.here, self.there = (self._packed(own, self._parts[0]) for own in (state, self._proposal))
        self.scale = state[layout["scale"]]
        names = ("log_jacobian", "moved", "logp", "accepted", "jumps", "invalid")
        self._single = {name: Rows.holding(state[layout[name]]) for name in names}
        self._proposed: dict[str, Lanes] = {}

    @property
    def logp(self) -> Lanes:
        return self._single["logp"][0]

    def coordinates(self) -> Iterator[Count]:
        return loop(0, self._packs)

    def begin_iteration(self) -> None:
        self._single["moved"][0] = 0.0

    def evaluate(self) -> Lanes:
        logp, log_jacobian = self._density.at(self._proposal + self.point["values"], self._data)
        self._proposed = {"logp": logp} if log_jacobian is None else {"logp": logp, "log_jacobian": log_jacobian}
        self._count("invalid", logp != logp)
        return logp

    def go_there(self, accept: Lanes) -> None:
        for name, proposed in (self._proposed | {"moved": 1.0}).items():
            self._single[name][0] = where(accept, proposed, self._single[name][0])
        self._count("accepted", accept)
        width = self._state.width
        is_long = self._partial_sums > 1
        jumps = Rows.holding(splat(0.0, self._partial_sums * width)) if is_long else self._single["jumps"]
        for k in self.coordinates():
            for part in self._parts:
                here = self._packed(self._state, part)
                old = here[k]
                here[k] = new = where(accept, self._packed(self._proposal, part)[k], old)
            jump = new - old  # of the values, which come last
            partial_sum = Rows(jumps.pointer, jump.width) + (k & (self._partial_sums // self.pack - 1))
            partial_sum[0] = fma(jump, jump, partial_sum[0])
        if is_long:
            self._single["jumps"][0] += jumps[0].folded(operator.add, width)

    def add_to_sums(self) -> None:
        values, centres, sums, squares = (
            self._packed(self._state, n) for n in ("values", "centres", "sums", "squares")
        )
        for k in self.coordinates():
            offset = values[k] - centres[k]
            sums[k] += offset
            squares[k] = fma(offset, offset, squares[k])

    def copy_point(self, entry: Rows) -> None:
        for name in ("log_jacobian", "moved", "logp"):
            entry[self.point[name]] = self._single[name][0]
        for k in self.coordinates():
            for part in self._parts:
                self._packed(entry, part)[k] = self._packed(self._state, part)[k]

    def put_back(self) -> None:
        for name, held in self._single.items():
            self._state[self._layout[name]] = held[0]

    def _packed(self, rows: Rows, field: str) -> Rows:
        """The state begins with a point, so a point's fields have the same places in either."""
        return (rows + self._layout[field]).packed(self.pack)

    def _count(self, name: str, condition: Lanes) -> None:
        count = self._single[name][0]
        self._single[name][0] = where(condition, count + 1.0, count)
