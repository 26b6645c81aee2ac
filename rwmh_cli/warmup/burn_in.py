"""Warm-up at given scales: steps that are thrown away until the chains have left their starts behind."""

from dataclasses import dataclass

import numpy as np

from rwmh_cli.arrays import Floats, Ints
from rwmh_cli.engine.chains import Chains
from rwmh_cli.engine.engine import Engine

SHORTEST = 1024
LONGEST = 1 << 20
_LOOKS = 16  # at the log-density, in each window


@dataclass
class BurnIn:
    """Windows that double. A cell stops on its own, so that its draws do not depend on the rest of the grid.

    A chain has arrived once the log-densities in a window's second half lie on both sides of the first half's
    median. Its cell ends warm-up a window after the last of its chains, which doubles the time that the walk took.
    """

    fixed_length: int | None
    looks: Floats  # (scale, chain, look)
    arrived: np.ndarray  # (scale, chain)
    lengths: Ints  # of each scale's warm-up; 0 while it goes on
    ends: Floats  # the states that finished cells ended on
    window_end: int = SHORTEST // 2
    looks_taken: int = 0
    done: bool = False

    @classmethod
    def begin(cls, chains: Chains, fixed_length: int | None) -> "BurnIn":
        states = chains.points
        lanes = states.shape[:2]
        return cls(
            fixed_length, np.zeros((*lanes, _LOOKS)), np.zeros(lanes, bool), np.zeros(lanes[0], np.int64), states
        )

    @property
    def planned(self) -> int:
        return self.fixed_length or max(self.window_end, SHORTEST)

    def advance(self, engine: Engine, chains: Chains, pause: float) -> None:
        """One piece, which ends at step `pause` at the latest."""
        if self.fixed_length is not None:
            engine.advance(chains, engine.next_stop(chains, int(min(self.fixed_length, pause))))
            self.lengths[:], self.done = chains.steps, chains.steps == self.fixed_length
            return
        window = self.window_end if self.window_end < SHORTEST else self.window_end // 2
        look_at = self.window_end - window + (self.looks_taken + 1) * window // _LOOKS
        engine.advance(chains, engine.next_stop(chains, int(min(look_at, pause))))
        if chains.steps == look_at:
            self.looks[..., self.looks_taken] = chains["logp"]
            self.looks_taken += 1
        if self.looks_taken == _LOOKS:
            self._end_window(chains)

    def _end_window(self, chains: Chains) -> None:
        finishing = (self.lengths == 0) & (self.arrived.all(axis=1) | (self.window_end == LONGEST))
        self.ends[finishing] = chains.points[finishing]
        self.lengths[finishing] = self.window_end
        middle, later = np.median(self.looks[..., : _LOOKS // 2], axis=2), self.looks[..., _LOOKS // 2 :]
        self.arrived |= (later.min(axis=2) <= middle) & (later.max(axis=2) >= middle)
        self.window_end, self.looks_taken = 2 * self.window_end, 0
        if self.lengths.all():
            chains.go_to(self.ends)
            self.done = True
