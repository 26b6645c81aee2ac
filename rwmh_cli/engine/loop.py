"""The one loop: some iterations of a cycle of moves, for one vector of chains. It knows no move and no target."""

from contextlib import nullcontext
from dataclasses import dataclass

from rwmh_cli.compiler.lanes import Lanes, Rows, side_by_side, splat
from rwmh_cli.compiler.lowering import LARGEST_LITERAL
from rwmh_cli.compiler.tracing import Count, Integer, Pointer, loop, trace, variable, when
from rwmh_cli.engine.density import Density
from rwmh_cli.engine.layout import state_layout
from rwmh_cli.engine.noise import STEPS_A_ROW, noise_layout, tuning_of
from rwmh_cli.engine.sums import count_expectations
from rwmh_cli.engine.traced_chain import TracedChain
from rwmh_cli.moves.move import Cycle

_MOST_EXPECTATIONS_HELD = 8  # with more, copying the state in and out would cost more than it saves


def loop_module(density: Density, cycle: Cycle, dim: int, transformed: bool, width: int, noise_lanes: int) -> str:
    """Takes steps `first` to `last` of a block. After step `due`, and every `thin` steps on, it logs the point."""
    expected = count_expectations(density.target)
    in_registers = dim <= LARGEST_LITERAL and expected <= _MOST_EXPECTATIONS_HELD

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
        size, pitch = (dim, dim) if dim <= LARGEST_LITERAL else (given_dim, given_pitch)
        layout = state_layout(pitch, transformed, [move.state_rows(pitch) for move in cycle], expected)
        stored = Rows(state, width)
        held = Rows.on_stack(layout.rows, width) if in_registers else stored
        for row in range(layout.rows if in_registers else 0):
            held[row] = stored[row]
        chain = TracedChain(held, layout, density, data, size, pitch, transformed)
        noise_rows, next_due, entries = noise_layout(cycle, pitch), variable(due), variable(0)

        for step in loop(first, last):
            chain.begin_iteration()
            for index, move in enumerate(cycle):
                name = f"of_move{index}"
                own_noise = Rows(noise, noise_lanes) + (noise_rows[name] * STEPS_A_ROW + step)
                supplies = _Supplies(held + layout[name], *tuning_of(tunings, index), pitch, own_noise)
                chain.begin_move(index)
                with when((step + 1) & (move.every - 1) == 0) if move.every > 1 else nullcontext():
                    move.step(chain, supplies)
            chain.end_iteration()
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
    tuning_size: Count
    pitch: Count
    _noise: Rows  # at this step of the move's first row

    def noise(self, row: Count, count: int = 1) -> Lanes:
        """Chains at several scales share their noise, so it may be narrower than they are."""
        draws = [self._noise[(row + k) * STEPS_A_ROW] for k in range(count)]
        return side_by_side([splat(draw, self.state.width) for draw in draws])
