"""The state of a set of chains, and the jobs that move it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rwmh_cli.arrays import Floats, Ints
from rwmh_cli.engine import layout
from rwmh_cli.engine.compiled import state_rows
from rwmh_cli.engine.job import Job, Kernel, Record, aligned_zeros
from rwmh_cli.engine.layout import ACCEPTED_SLOTS, BLOCK, LOGP, MOMENT_SLOTS, MOVED, POINT, SCALE, STREAMS
from rwmh_cli.engine.source import MANY_ROWS, rows_of_data, write_program
from rwmh_cli.engine.streams import Purpose, generator_states
from rwmh_cli.engine.sums import Snapshots, Sums
from rwmh_cli.engine.tiling import tile_lanes
from rwmh_cli.moves.families import Proposal
from rwmh_cli.targets.python import PythonDensity
from rwmh_cli.targets.target import Target


@dataclass
class Chains:
    """Plain data, laid out (tile, vector, row, lane), which is all that a checkpoint needs of the chains."""

    state: Floats
    generators: np.ndarray | None = None
    history: Floats | None = None
    steps: int = 0


def history_rows(dim: int, steps: int) -> int:
    return ACCEPTED_SLOTS + 2 * dim * (MOMENT_SLOTS + (steps // BLOCK).bit_length())


class Engine:
    """Chains on one target with one family, at some number of scales. Arrays in and out are (scale, chain, ...)."""

    def __init__(self, target: Target, proposal: Proposal, scales: int, chains: int, free_scale: bool) -> None:
        self.target, self.dim = target, target.dim
        self.transformed = free_scale and any(parameter.constrained for parameter in target.parameters)
        python = target.log_density if isinstance(target.log_density, PythonDensity) else None
        one_at_a_time = python is not None or rows_of_data(target) >= MANY_ROWS
        self.tiling = tile_lanes(scales, chains, self.dim, one_at_a_time, python is not None and python.vectorized)
        self.kernel = Kernel(
            write_program(target, self.tiling.width, self.transformed),
            target.names,
            self.transformed,
            self.tiling.width,
            self.tiling.chains_a_tile,
            proposal.family.name,
            proposal.shape,
            python,
        )
        self._values = POINT + self.dim * self.transformed
        self._centres = POINT + 2 * self.kernel.point_rows

    def place(self, points: Floats) -> Chains:
        """Chains at the given points, on the scale that they move on. One step of zero then finds their density."""
        tiling = self.tiling
        state = aligned_zeros(tiling.tiles, tiling.vectors, state_rows(self.dim, self.transformed), tiling.width)
        chains = Chains(state)
        self._write(chains, POINT, points)
        state[:, :, LOGP] = -np.inf
        return chains

    def begin(self, chains: Chains, seed: int, purpose: Purpose) -> None:
        """Switches to the streams of another purpose, and starts the counts and sums afresh."""
        streams = generator_states(seed, purpose, self.tiling.chains)[self.tiling.noise_chains]
        side_by_side = streams.transpose(0, 2, 1, 3).reshape(self.tiling.tiles, -1, STREAMS, 4)
        chains.generators = np.ascontiguousarray(side_by_side.swapaxes(2, 3))
        chains.steps, chains.history = 0, None
        state = chains.state
        state[:, :, layout.ACCEPTED : LOGP] = 0
        state[:, :, self._centres : self._centres + self.dim] = state[:, :, self._values : self._values + self.dim]
        state[:, :, self._centres + self.dim :] = 0

    def make_room_for_sums(self, chains: Chains, steps: int) -> None:
        rows, old = history_rows(self.dim, steps), chains.history
        if old is None or old.shape[2] < rows:
            chains.history = aligned_zeros(*chains.state.shape[:2], rows, self.tiling.width)
            if old is not None:
                chains.history[:, :, : old.shape[2]] = old

    def jobs(self, chains: Chains, stop: int, parts: int, factor: Floats | None, record: Record | None) -> list[Job]:
        """Up to `parts` jobs that share the tiles between them."""
        parts = min(parts, self.tiling.tiles)
        shares = [
            slice(self.tiling.tiles * part // parts, self.tiling.tiles * (part + 1) // parts) for part in range(parts)
        ]
        return [
            Job(
                self.kernel,
                chains.state[share],
                None if chains.history is None else chains.history[share],
                None if chains.generators is None else chains.generators[share],
                factor,
                chains.steps,
                stop,
                record and replace(record, slots=record.slots[share]),
            )
            for share in shares
        ]

    @cached_property
    def point_record(self) -> Ints:
        """The rows of a step's record that hold the point, on the scale that it moves on."""
        return np.arange(self.dim) + POINT - LOGP

    @cached_property
    def value_record(self) -> Ints:
        """The rows that hold the point in its own units."""
        return np.arange(self.dim) + self._values - LOGP

    @cached_property
    def trace_record(self) -> Ints:
        """The values, and then the rows that `trace_columns` needs."""
        jacobian = [self._values + self.dim - LOGP] * self.transformed
        return np.concatenate([self.value_record, [0, MOVED - LOGP, *jacobian]])

    def trace_columns(self, recorded: Floats) -> tuple[Floats, Floats, Floats]:
        """The points, their log-density in their own units, and whether each was just accepted."""
        logp = recorded[..., self.dim] + self.kernel.program.constant
        return (
            recorded[..., : self.dim],
            logp - recorded[..., -1] if self.transformed else logp,
            recorded[..., self.dim + 1],
        )

    def current(self, chains: Chains, record_rows: Ints) -> Floats:
        """What a record of the present state would hold."""
        return self._read(chains.state[:, :, record_rows + LOGP])

    def points(self, chains: Chains) -> Floats:
        return self.current(chains, self.point_record)

    def values(self, chains: Chains) -> Floats:
        return self.current(chains, self.value_record)

    def logp(self, chains: Chains) -> Floats:
        """Up to a constant, on the scale that the chains move on."""
        return self._read(chains.state[:, :, LOGP])

    def own_logp(self, chains: Chains) -> Floats:
        """As a trace has it: with its constant, and in the parameters' own units."""
        return self.trace_columns(self.current(chains, self.trace_record))[1]

    def accepted(self, chains: Chains) -> Floats:
        return self._read(chains.state[:, :, layout.ACCEPTED])

    def jumps(self, chains: Chains) -> Floats:
        """The sum of the squared jumps so far."""
        return self._read(chains.state[:, :, layout.JUMPS])

    def states(self, chains: Chains) -> Floats:
        """All that `move` needs to put a chain where one of these is."""
        return self._read(chains.state[:, :, LOGP : POINT + self.kernel.point_rows])

    def move(self, chains: Chains, states: Floats) -> None:
        self._write(chains, LOGP, states)

    def set_scales(self, chains: Chains, scales: Floats) -> None:
        self._write(chains, SCALE, scales[..., None])

    def sums(self, chains: Chains) -> Sums:
        assert chains.history is not None
        state, history, dim = self._read(chains.state), self._read(chains.history), self.dim
        lanes, batches = state.shape[:2], chains.steps // BLOCK
        moments, levels = np.split(history[..., ACCEPTED_SLOTS:].reshape(*lanes, -1, 2, dim), [MOMENT_SLOTS], axis=2)
        levels = levels[:, :, : batches.bit_length()]
        centres, sums, squares = np.split(state[..., self._centres :], 3, axis=2)
        return Sums(
            chains.steps,
            state[..., layout.ACCEPTED],
            state[..., layout.JUMPS],
            state[..., layout.INVALID],
            centres,
            sums,
            squares,
            _snapshots(history[..., :ACCEPTED_SLOTS], batches),
            _snapshots(moments, batches),
            levels[..., 0, :],
            levels[..., 1, :],
        )

    def _read(self, tiled: Floats) -> Floats:
        tile, vector, lane = self.tiling.places
        return tiled[tile, vector, ..., lane]

    def _write(self, chains: Chains, first_row: int, values: Floats) -> None:
        rows = values.shape[-1]
        by_lane = np.broadcast_to(values, (self.tiling.scales, self.tiling.chains, rows)).reshape(-1, rows)
        chains.state[:, :, first_row : first_row + rows] = by_lane[self.tiling.sources].swapaxes(2, 3)


def _snapshots(slots: Floats, batches: int) -> Snapshots:
    doublings = (batches // slots.shape[2]).bit_length()
    return Snapshots(slots[:, :, : batches >> doublings], BLOCK << doublings)
