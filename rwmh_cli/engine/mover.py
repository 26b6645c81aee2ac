"""Moves chains in pieces short enough for progress, Ctrl-C and checkpoints. Their length changes no draw."""

import time
from typing import Protocol

import numpy as np

from rwmh_cli.arrays import Floats
from rwmh_cli.engine.chains import Chains, Engine
from rwmh_cli.engine.job import Job, Record
from rwmh_cli.engine.layout import BLOCK, LOGP
from rwmh_cli.errors import InputError
from rwmh_cli.language.parameters import describe_point

_SECONDS_WORTH_SHARING = 3e-4


class Executor(Protocol):
    seconds_a_piece: float

    @property
    def workers(self) -> int: ...

    def run(self, jobs: list[Job]) -> None:
        """Runs the jobs side by side, and leaves their results in their arrays."""


class Mover:
    def __init__(self, engine: Engine, executor: Executor) -> None:
        self.engine, self._executor = engine, executor
        # A guess, until there is a measurement. A Python function could take any time.
        words = len(engine.kernel.program.data) + 8 * engine.dim
        self._seconds_a_step = (
            1.0 if engine.kernel.python else 3e-10 * words * engine.tiling.slots.size / engine.tiling.width
        )

    def next_stop(self, chains: Chains, stop: int) -> int:
        """Where the next piece on the way to `stop` ends."""
        steps = max(int(self._executor.seconds_a_piece / self._seconds_a_step), 1)
        end = chains.steps + steps
        return min(stop, end - end % BLOCK if steps > BLOCK else end)

    def move(self, chains: Chains, stop: int, factor: Floats | None = None, record: Record | None = None) -> None:
        while chains.steps < stop:
            end = self.next_stop(chains, stop)
            steps = end - chains.steps
            parts = self._executor.workers if steps * self._seconds_a_step > _SECONDS_WORTH_SHARING else 1
            began = time.perf_counter()
            self._executor.run(self.engine.jobs(chains, end, parts, factor, record))
            measured = max(time.perf_counter() - began, 1e-6) / steps
            # A short piece is mostly overhead, so it can only show that steps are faster than was thought.
            if measured < self._seconds_a_step or measured * steps > self._executor.seconds_a_piece / 2:
                self._seconds_a_step = max(measured, self._seconds_a_step / 64)
            chains.steps = end
            self._refuse_infinite_density(chains)

    def place(self, points: Floats) -> Chains:
        """Chains at points on the scale that they move on. Where the density is zero or NaN, theirs is -inf."""
        chains = self.engine.place(points)
        parts = self._executor.workers if self.engine.kernel.python else 1
        self._executor.run(self.engine.jobs(chains, 1, parts, None, None))
        return chains

    def _refuse_infinite_density(self, chains: Chains) -> None:
        if chains.state[:, :, LOGP].max() == np.inf:
            point = self.engine.values(chains)[self.engine.logp(chains) == np.inf][0]
            place = describe_point(self.engine.target.names, point)
            raise InputError(f"The log-density is +inf at {place}, which traps a chain. Fix the target, or bound it.")
