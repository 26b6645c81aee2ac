"""Warm-up for `scales: auto`: finds the bulk of the target, learns its covariance and a scale, and then freezes them.

Each window tunes a scale for every chain and ends by reshaping the proposal that the chains share. Windows stay
short while the shape is changing fast, which finds very unequal widths in few steps, and double once it is not.
A last stretch tunes one scale for all chains.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from rwmh_cli.arrays import Floats
from rwmh_cli.engine.chains import Chains
from rwmh_cli.engine.job import Record
from rwmh_cli.engine.layout import BLOCK
from rwmh_cli.engine.mover import Mover
from rwmh_cli.moves.covariance import elongation, half_covariances, shrunk_shape

DENSE_DIMENSIONS = 300  # above this, only each parameter's own variance is learnt
IMPROPER_SIZE = 1e60

_LEGS = 8  # a window's scales are updated at least this often
_LONGEST_LEG = 256
_KEPT_VALUES = 1 << 21  # of a window's draws
_FEWEST_KEPT = 16  # draws a chain
_MOST_SHORT_WINDOWS = 60
_FAR_BELOW, _FAR_BELOW_A_DIMENSION = 25, 5  # a gap in log-density that ordinary differences of width do not explain
_MOST_DOUBLINGS = 4  # past the window that should be long enough
_RESHAPING, _SETTLED = 25.0, 4.0  # elongations of a window's draws, seen through the proposal


def default_acceptance(dim: int) -> float:
    """Near the best rate for a normal target: 0.44 in one dimension, falling to 0.234."""
    return 0.234 + 0.206 / dim**0.85


def _autocorrelation_time(dim: int) -> float:
    """Of a well-tuned chain on a normal target."""
    return 3.0 * dim + 1.5


@dataclass
class Adaptation:
    fixed_length: int | None
    target_acc: float | None
    factor: Floats  # the Cholesky factor of the target's covariance as estimated, or a vector of its sds
    log_scales: Floats  # one a chain
    accepted_before: Floats
    kept: Floats  # (chain, draw, logp and coordinates), from the window's second half
    window_start: int = 0
    window_end: int = 0
    legs: int = 0
    short_windows: int = 0
    last_stretch: bool = False
    settled: bool = False
    improper: bool = False
    done: bool = False

    @classmethod
    def begin(cls, mover: Mover, fixed_length: int | None, target_acc: float | None) -> "Adaptation":
        dim, count = mover.engine.dim, mover.engine.tiling.chains
        factor = np.eye(dim) if dim <= DENSE_DIMENSIONS else np.ones(dim)
        scales = np.full(count, math.log(2.38 / math.sqrt(dim)))
        adaptation = cls(fixed_length, target_acc, factor, scales, np.zeros(count), np.empty((count, 0, dim + 1)))
        adaptation._open_window(BLOCK * max(_LEGS, dim) if dim <= DENSE_DIMENSIONS else BLOCK * 64)
        return adaptation

    @property
    def proposal(self) -> tuple[float, Floats]:
        """The scale and the factor. In one dimension the scale is the step size itself."""
        scale, factor = math.exp(self.log_scales.mean()), self.factor
        if len(factor) == 1:
            scale, factor = scale * factor.item(), np.eye(1)
        return float(f"{scale:.4g}"), factor

    @property
    def planned(self) -> int:
        if self.fixed_length or self.last_stretch:
            return self.fixed_length or self.window_end
        return self.window_end + max(int(2 * (self._long_enough - self._length)), 0) + self._last_length

    @property
    def _length(self) -> int:
        return self.window_end - self.window_start

    @property
    def _long_enough(self) -> float:
        """A window whose second half holds some 150 effective draws."""
        count, dim = len(self.log_scales), len(self.factor)
        return _autocorrelation_time(dim) * max(300 / count, 30)

    @property
    def _last_length(self) -> int:
        if self.fixed_length:
            return -(-self.fixed_length // 5)
        return BLOCK * max((512 if self.target_acc else 64) // len(self.log_scales), _LEGS)

    @property
    def _thin(self) -> int:
        count, dim = len(self.log_scales), len(self.factor)
        wanted = max(dim // 2, -(-self._length * count * dim // (2 * _KEPT_VALUES)))
        return max(min(wanted, self._length // (2 * _FEWEST_KEPT)), 1)

    def advance(self, mover: Mover, chains: Chains) -> None:
        """One leg at fixed scales."""
        engine, start = mover.engine, chains.steps
        stop = min(start + min(max(self._length // (4 * _LEGS * BLOCK), 1) * BLOCK, _LONGEST_LEG), self.window_end)
        origin = self.window_end // self._thin + 1 - self.kept.shape[1]
        record = None
        if self.kept.size and stop >= origin * self._thin:
            rows = np.concatenate([[0], engine.point_record])
            record = Record(self.kept, engine.tiling.slots, rows, origin, self._thin)
        engine.set_scales(chains, np.exp(self.log_scales))
        if record:
            mover.move(chains, max(start, origin * self._thin - 1), self.factor)
        mover.move(chains, stop, self.factor, record)
        accepted = engine.accepted(chains)[0]
        self._tune_scales((accepted - self.accepted_before) / (stop - start), stop - start)
        self.accepted_before = accepted
        step_size = math.exp(self.log_scales.max()) * np.abs(self.factor).max()
        if not max(np.abs(engine.values(chains)).max(), step_size) < IMPROPER_SIZE:
            self.improper = self.done = True
        elif stop == self.window_end and self.last_stretch:
            self.done = True
        elif stop == self.window_end:
            self._end_window()

    def _tune_scales(self, rates: Floats, steps: int) -> None:
        """Robbins-Monro, scaled by how acceptance depends on the scale for a normal target in many dimensions."""
        self.legs += 1
        goal = default_acceptance(len(self.factor))
        if self.last_stretch:
            # Not before: a chain that is still climbing accepts at most half its steps, however small.
            goal, rates, steps = self.target_acc or goal, rates.mean(keepdims=True), steps * len(rates)
        quantile = NormalDist().inv_cdf(goal / 2)
        slope = min(-2 * quantile * NormalDist().pdf(quantile), 1.5 * goal * (1 - goal) + 0.5 * goal)
        change = (rates - goal) / slope
        # A leg that is all one way says only that the scale is far off.
        lost = ((rates == 0) & (goal * steps > 5)) | ((rates > 0.9) & (rates > (3 + goal) / 4))
        gain = 2 / (self.legs + 1) if self.last_stretch else max(1 / math.sqrt(self.legs), 0.3)
        self.log_scales += np.where(lost, np.sign(change) * math.log(4), np.clip(gain * change, -1.5, 1.5))
        self.log_scales = np.maximum(self.log_scales, -300)

    def _end_window(self) -> None:
        dim, length = len(self.factor), self._length
        logp, draws = self.kept[..., 0], self.kept[..., 1:]
        if draws.shape[1] < 4:
            self._open_window(None)
            return
        stretch = self._reshape(draws)
        half = logp.shape[1] // 2
        climbing = bool((logp[:, half:].mean(axis=1) - logp[:, :half].mean(axis=1) > 3 + 1.5 * math.sqrt(dim)).any())
        # A chain far below the rest is given time to climb by itself. Moving it would hide a mode that may be heavier.
        climbing |= bool(np.ptp(logp.mean(axis=1)) > _FAR_BELOW + _FAR_BELOW_A_DIMENSION * dim)
        if (climbing or stretch > _RESHAPING) and self.short_windows < _MOST_SHORT_WINDOWS:
            self.short_windows += 1
            self._open_window(2 * length if self.short_windows % 10 == 0 and length < self._long_enough else length)
            return
        self.settled = not climbing and stretch < _SETTLED and length >= self._long_enough
        given_up = length >= self._long_enough * 2**_MOST_DOUBLINGS
        self._open_window(None if (self.settled or given_up) and not self.fixed_length else 2 * length)

    def _reshape(self, draws: Floats) -> float:
        """Fits the proposal to the draws, and tells how far off it was. No step changes its chance of acceptance."""
        centred = draws - draws.mean(axis=1, keepdims=True)
        dense = self.factor.ndim == 2
        widths = np.abs(self.factor).max(axis=1) if dense else self.factor
        seen = centred / widths @ np.linalg.inv(self.factor / widths[:, None]).T if dense else centred / widths
        spreads = np.square(seen).mean(axis=(1, 2))
        if not (moved := (spreads > 0) & np.isfinite(spreads)).any():
            return math.inf
        if dense:
            shape = shrunk_shape(*half_covariances(seen[moved]))
            root, precisions, stretch = np.linalg.cholesky(shape), 1 / np.linalg.eigvalsh(shape), elongation(shape)
        else:
            variances = np.sqrt((np.square(seen[moved]).mean(axis=1) / spreads[moved, None]).mean(axis=0) + 1e-8)
            root, precisions, stretch = np.sqrt(variances), 1 / variances, variances.max() / variances.min()
        size = math.sqrt(np.median(spreads[moved]))
        self.factor = (self.factor @ root if dense else self.factor * root) * size
        self.log_scales += math.log(precisions.mean()) / 2 - math.log(size)
        return max(stretch, size**2)

    def _open_window(self, length: int | None) -> None:
        """A window of this length, or the last stretch. A fixed warm-up's last window takes what is left."""
        start = self.window_start = self.window_end
        if self.fixed_length and length:
            left = self.fixed_length - self._last_length - start
            length = left if left < 2 * length else length
        self.legs, self.last_stretch = 0, not length
        self.window_end = start + length if length else self.fixed_length or start + self._last_length
        draws = 0 if self.last_stretch else self._length // 2 // self._thin
        self.kept = np.zeros((len(self.log_scales), draws, len(self.factor) + 1))
        if self.last_stretch:
            self.log_scales[:] = np.median(self.log_scales)
