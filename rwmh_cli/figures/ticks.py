"""A few round ticks whose labels fit, in plain text: no offsets to overlook, and no mathtext to parse."""

import math
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axis import Axis
from matplotlib.ticker import Formatter, Locator, NullLocator

_DIGIT_EMS = 0.64
_LABEL_HEIGHT, _GAP = 0.12, 0.17  # inches
_LEAST_WITH_COMMAS = 10_000  # a smaller value may be a year
_MOST_INTERVALS = {False: 7.5, True: 12}  # by whether the axis is logarithmic


class RoundTicks(Locator):
    """Follows the axis, so that it still holds after a user changes limits or the figure's size."""

    def __init__(self, size: float, whole: bool) -> None:
        self._size, self._whole = size, whole

    def __call__(self) -> Any:
        axis: Any = self.axis
        low, high = sorted(axis.get_view_interval().tolist())
        level = axis.axis_name == "x"
        length = float((axis.axes.bbox.width if level else axis.axes.bbox.height) / axis.axes.figure.dpi)
        digit = _DIGIT_EMS * self._size / 72 if level else 0.0
        return np.array(_ticks(low, high, round(length, 3), digit, axis.get_scale() == "log", self._whole))


class PlainLabels(Formatter):
    def __init__(self, whole: bool) -> None:
        self._whole = whole

    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{x:.10g}"

    def format_ticks(self, values: list[float]) -> list[str]:
        axis: Any = self.axis
        return _labels(tuple(values), axis.get_scale() == "log", self._whole)


def set_ticks(axis: Axis, size: float, whole: bool = False) -> None:
    axis.set_major_locator(RoundTicks(size, whole))
    axis.set_major_formatter(PlainLabels(whole))
    axis.set_minor_locator(NullLocator())


@lru_cache(maxsize=256)
def _ticks(low: float, high: float, length: float, digit: float, log: bool, whole: bool) -> tuple[float, ...]:
    """The finest round ticks that leave room between their labels. `digit` is 0 on an upright axis."""
    warp: Any = math.log if log else float
    candidates = _log_candidates(low, high) if log and high > 8 * low else _linear_candidates(low, high, whole)
    fallback: list[float] = []
    for ticks in candidates:
        if len(ticks) < 2:
            return tuple(fallback or ticks)
        closest = length * min(warp(b) - warp(a) for a, b in pairwise(ticks)) / (warp(high) - warp(low))
        label = digit * max(map(len, _labels(tuple(ticks), log, whole))) if digit else _LABEL_HEIGHT
        if closest >= max(label + _GAP, length / _MOST_INTERVALS[log]):
            return tuple(ticks)
        # One tick gives no sense of scale, so close or uneven ones are better.
        thinned = ticks[:: math.ceil((label + _GAP / 3) / closest)]
        fallback = thinned if len(thinned) > 1 or not fallback else fallback
    return tuple(fallback)


def _linear_candidates(low: float, high: float, whole: bool) -> list[list[float]]:
    first = math.floor(math.log10((high - low) / 7.5))
    steps = [(factor, power) for power in range(first, first + 3) for factor in (1, 2, 5)]
    candidates = []
    for factor, power in steps:
        step = factor * 10.0**power
        if step >= 1 or not whole or high - low < 1:
            multiples = range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
            candidates.append([float(f"{factor * multiple}e{power}") for multiple in multiples])
    return candidates


def _log_candidates(low: float, high: float) -> list[list[float]]:
    powers = range(math.floor(math.log10(low)), math.floor(math.log10(high)) + 1)
    patterns = [((1, 2, 5), 1), *(((1,), every) for every in (1, 2, 3, 5, 10, 20, 50, 100, 200))]
    grids = ([float(f"{f}e{p}") for p in powers if p % every == 0 for f in factors] for factors, every in patterns)
    return [[tick for tick in grid if low <= tick <= high] for grid in grids]


def _labels(ticks: tuple[float, ...], log: bool, whole: bool) -> list[str]:
    """Linear ticks share their decimals. `whole` is for counts."""
    if log and len(ticks) > 1:
        return [_labels((tick,), False, whole)[0] for tick in ticks]
    parts = [f"{tick:.14e}".split("e") for tick in ticks]
    short = [f"{digits.rstrip('0').rstrip('.')}e{int(power)}" if float(digits) else "0" for digits, power in parts]
    decimals = max((len(digits.rstrip("0").partition(".")[2]) - int(power) for digits, power in parts), default=0)
    comma = "," if whole or max(map(abs, ticks), default=0) >= _LEAST_WITH_COMMAS else ""
    full = [f"{tick:{comma}.{max(decimals, 0)}f}" for tick in ticks]
    longest_full, longest_short = (max(map(len, labels), default=0) for labels in (full, short))
    return [label.replace("-", "−") for label in (full if longest_full <= max(longest_short + 2, 7) else short)]
