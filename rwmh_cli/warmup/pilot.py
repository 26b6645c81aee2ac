"""The pilot run behind `scales: wide`: it narrows a huge range of scales to the one where acceptance falls.

A last round then probes far larger scales, since steps that leap between modes or along a ridge can be the best
although nearly all are rejected.
"""

import math
from dataclasses import dataclass

import numpy as np

from rwmh_cli.arrays import Floats
from rwmh_cli.engine.chains import Chains
from rwmh_cli.engine.engine import Engine
from rwmh_cli.engine.layout import BLOCK

WIDE_SCALES = 32

_HIGHEST, _LOWEST = 0.9, 0.05  # the acceptance rates that a grid spans at least
_PAST_THE_RATE = 2.5  # times fewer acceptances, and rejections, than at target_acc
_USUAL_RATE = 0.25
_FIRST_RANGE = (1e-12, 1e12)
_BLIND_LEAP = 30  # in log scale, when an end of the grid accepted everything or nothing
_LEAST_SPAN = 30  # the ratio of a grid's ends, where reflection keeps acceptance from falling
_FARTHEST_LOG = 200  # of a scale, so that its square is still a float
_LEAST_ROUNDS, _MOST_ROUNDS = 4, 16
_STEPS_A_ROUND, _MOST_STEPS_A_ROUND = 256, 1 << 20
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
    total_before: Floats  # at the round's start: each scale's acceptances or, in the probe, its squared jumps
    largest: float = math.inf  # scale, where larger ones could show nothing new
    round_start: int = 0
    round_end: int = _STEPS_A_ROUND
    rounds: int = 0
    probing: bool = False
    done: bool = False

    @classmethod
    def begin(cls, chains: Chains, target_acc: float | None) -> "Pilot":
        rate = target_acc or 0.5
        highest, lowest = max(_HIGHEST, 1 - (1 - rate) / _PAST_THE_RATE), min(_LOWEST, rate / _PAST_THE_RATE)
        ceiling = min(move.highest_acceptance(chains.dim) for move in chains.cycle)
        highest, lowest = ceiling * highest, ceiling * lowest
        largest = max(move.largest_useful_scale(chains.target.parameters) for move in chains.cycle)
        scales = np.geomspace(*_FIRST_RANGE, WIDE_SCALES) * min(largest / _FIRST_RANGE[1], 1)
        pilot = cls(scales, highest, lowest, np.zeros(WIDE_SCALES), largest)
        chains["scale"] = pilot.scales[:, None]
        return pilot

    @property
    def planned(self) -> int:
        return self.round_end + _STEPS_A_ROUND * max(_LEAST_ROUNDS - self.rounds, 0)

    def advance(self, engine: Engine, chains: Chains, pause: float) -> None:
        """One piece, which ends at step `pause` at the latest."""
        engine.advance(chains, engine.next_stop(chains, int(min(self.round_end, pause))))
        if chains.steps == self.round_end and self.probing:
            self._end_probe(chains)
        elif chains.steps == self.round_end:
            self._end_round(chains)

    def _end_round(self, chains: Chains) -> None:
        count, accepted = chains.tiling.chains, chains.acceptances().mean(axis=1)
        rates = (accepted - self.total_before) / (self.round_end - self.round_start)
        previous, self.scales = self.scales, self._narrowed(np.sort(rates)[::-1])
        # Each chain goes on from the scale that moved best, or at the smallest it would never leave a poor start.
        chains.go_to(chains.points[np.argmin(abs(rates - _USUAL_RATE))])
        self.rounds += 1
        is_steady = np.abs(np.log(self.scales / previous)).max() < np.log(2)
        self.probing = self.rounds == _MOST_ROUNDS or bool(self.rounds >= _LEAST_ROUNDS and is_steady)
        if self.probing:
            farthest = min(_PROBE_REACH * self.scales[-1], self.largest / _PAST_GOOD_JUMPS)
            probe = np.geomspace(self.scales[WIDE_SCALES // 2], farthest, WIDE_SCALES)
            chains["scale"], self.total_before = probe[:, None], chains["jumps"].sum(axis=1)
            steps = max(_STEPS_A_ROUND, _PROBE_STEPS // count)
        else:
            chains["scale"], self.total_before = self.scales[:, None], accepted
            for_events = int(_LEAST_EVENTS / min(self.lowest, 1 - self.highest) / count)
            steps = max(_STEPS_A_ROUND * (1 + self.rounds // _LEAST_ROUNDS), min(for_events, _MOST_STEPS_A_ROUND))
        self.round_start, self.round_end = self.round_end, self.round_end + steps + -steps % BLOCK

    def _end_probe(self, chains: Chains) -> None:
        """Stretches the grid past the last scale whose squared jump is near the largest."""
        jumps = chains["jumps"].sum(axis=1) - self.total_before
        # The median of three neighbours, so that one lucky leap into a tail does not count.
        smooth = np.median(np.lib.stride_tricks.sliding_window_view(np.pad(jumps, 1, mode="reflect"), 3), axis=1)
        good = chains["scale"][smooth > _NEAR_LARGEST_JUMP * smooth.max(), 0]
        if len(good) and good[-1] > self.scales[-1]:
            self.scales = _grid(np.log(self.scales[0]), np.log(_PAST_GOOD_JUMPS * good[-1]))
        self.done = True

    def _narrowed(self, falling: Floats) -> Floats:
        """The grid between the two rates. An end that does not reach its rate moves out, the more the further off."""
        first, last = np.interp([-self.highest, -self.lowest], -falling, np.log(self.scales))
        if falling[0] < self.highest:
            first -= np.log((1 - falling[0]) / (1 - self.highest)) + (_BLIND_LEAP if falling[0] == 0 else 0)
        if falling[-1] > self.lowest:
            last += np.log(falling[-1] / self.lowest) + (_BLIND_LEAP if falling[-1] == 1 else 0)
        if last > np.log(self.largest):
            last = np.log(self.largest)
            first = min(first, last - math.log(_LEAST_SPAN))
        first = np.clip(first, -_FARTHEST_LOG, _FARTHEST_LOG)
        return _grid(first, np.clip(last, first + 1, _FARTHEST_LOG + 1))


def _grid(first_log: float, last_log: float) -> Floats:
    return np.array([float(f"{scale:.4g}") for scale in np.exp(np.linspace(first_log, last_log, WIDE_SCALES))])
