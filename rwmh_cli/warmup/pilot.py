"""The pilot run behind `scales: wide`: it narrows a huge range of scales to the one where acceptance falls.

A last round then probes far larger scales, since steps that leap between modes or along a ridge can be the best
although nearly all are rejected.
"""

from dataclasses import dataclass

import numpy as np

from rwmh_cli.arrays import Floats
from rwmh_cli.engine.chains import Chains
from rwmh_cli.engine.layout import BLOCK
from rwmh_cli.engine.mover import Mover

WIDE_SCALES = 32

_HIGHEST, _LOWEST = 0.9, 0.05  # the acceptance rates that a grid spans at least
_FIRST_RANGE = (1e-12, 1e12)
_LEAST_ROUNDS, _MOST_ROUNDS = 4, 16
_STEPS_A_ROUND = 256
_LEAST_EVENTS = 50  # acceptances or rejections expected at an end of the grid, over all chains, in the last rounds
_PROBE_REACH = 1000  # times the grid's largest scale
_PROBE_STEPS = 16_384  # over all chains, which shows leaps that one step in a thousand makes
_NEAR_LARGEST_JUMP = 0.75  # at acceptance 0.05, every family has under half of its largest on a normal target
_PAST_GOOD_JUMPS = 2  # so that the curve is seen to fall


@dataclass
class Pilot:
    scales: Floats
    highest: float
    lowest: float
    accepted_before: Floats
    round_start: int = 0
    round_end: int = _STEPS_A_ROUND
    rounds: int = 0
    done: bool = False
    probe: Floats | None = None  # the scales of the last round, once it has begun
    jumps_before: Floats | None = None

    @classmethod
    def begin(cls, mover: Mover, chains: Chains, target_acc: float | None) -> "Pilot":
        rate = target_acc or 0.5
        highest, lowest = max(_HIGHEST, 1 - (1 - rate) / 2.5), min(_LOWEST, rate / 2.5)
        pilot = cls(np.geomspace(*_FIRST_RANGE, WIDE_SCALES), highest, lowest, np.zeros(WIDE_SCALES))
        mover.engine.set_scales(chains, pilot.scales[:, None])
        return pilot

    @property
    def planned(self) -> int:
        return self.round_end + _STEPS_A_ROUND * max(_LEAST_ROUNDS - self.rounds, 0)

    def advance(self, mover: Mover, chains: Chains) -> None:
        mover.move(chains, mover.next_stop(chains, self.round_end))
        if chains.steps == self.round_end:
            if self.probe is None:
                self._end_round(mover, chains)
            else:
                self._end_probe(mover, chains)

    def _end_round(self, mover: Mover, chains: Chains) -> None:
        engine, count = mover.engine, mover.engine.tiling.chains
        accepted = engine.accepted(chains).mean(axis=1)
        rates = (accepted - self.accepted_before) / (self.round_end - self.round_start)
        previous, self.scales = self.scales, self._narrowed(np.sort(rates)[::-1])
        # Every scale goes on from the one that moved best, or the smallest would never leave a poor start.
        engine.move(chains, engine.states(chains)[np.argmin(abs(rates - 0.25))])
        engine.set_scales(chains, self.scales[:, None])
        self.rounds += 1
        steady = np.abs(np.log(self.scales / previous)).max() < np.log(2)
        rare = min(self.lowest, 1 - self.highest)
        steps = max(_STEPS_A_ROUND * (1 + self.rounds // 4), min(int(_LEAST_EVENTS / rare / count), 1 << 20))
        self.accepted_before = accepted
        if self.rounds == _MOST_ROUNDS or (self.rounds >= _LEAST_ROUNDS and steady):
            self.probe = np.geomspace(self.scales[WIDE_SCALES // 2], _PROBE_REACH * self.scales[-1], WIDE_SCALES)
            self.jumps_before = engine.jumps(chains).sum(axis=1)
            engine.set_scales(chains, self.probe[:, None])
            steps = max(_STEPS_A_ROUND, _PROBE_STEPS // count)
        self.round_start, self.round_end = self.round_end, self.round_end + steps + -steps % BLOCK

    def _end_probe(self, mover: Mover, chains: Chains) -> None:
        """Stretches the grid past the last scale whose squared jump is near the largest."""
        assert self.probe is not None and self.jumps_before is not None
        jumps = mover.engine.jumps(chains).sum(axis=1) - self.jumps_before
        # The median of three neighbours, so that one lucky leap into a tail does not count.
        smooth = np.median(np.lib.stride_tricks.sliding_window_view(np.pad(jumps, 1, mode="reflect"), 3), axis=1)
        good = self.probe[smooth > _NEAR_LARGEST_JUMP * smooth.max()]
        if len(good) and good[-1] > self.scales[-1]:
            self.scales = _grid(np.log(self.scales[0]), np.log(_PAST_GOOD_JUMPS * good[-1]))
        self.done = True

    def _narrowed(self, falling: Floats) -> Floats:
        """The grid between the two rates. An end that does not reach its rate moves out, the more the further off."""
        logs = np.log(self.scales)
        first, last = np.interp([-self.highest, -self.lowest], -falling, logs)
        if falling[0] < self.highest:
            first -= np.log((1 - falling[0]) / (1 - self.highest)) + 30 * (falling[0] == 0)
        if falling[-1] > self.lowest:
            last += np.log(falling[-1] / self.lowest) + 30 * (falling[-1] == 1)
        first = np.clip(first, -200, 200)
        return _grid(first, np.clip(last, first + 1, 201))


def _grid(first_log: float, last_log: float) -> Floats:
    return np.array([float(f"{scale:.4g}") for scale in np.exp(np.linspace(first_log, last_log, WIDE_SCALES))])
