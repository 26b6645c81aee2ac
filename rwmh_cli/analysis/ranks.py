"""Ranks and quantiles of draws from one sort. A rejection repeats a draw, so runs are sorted, not draws."""

import math

import numpy as np
from numpy.typing import NDArray

from rwmh_cli.arrays import Floats, Ints


class SortedRuns:
    """The runs of equal draws in an array, in order of value.

    Counts are kept in the narrowest type that holds them, and arrays are dropped early, since draws without ties
    make every one of them as long as the input.
    """

    def __init__(self, draws: Floats) -> None:
        self._shape = draws.shape
        self._size = draws.size
        count_type = np.min_scalar_type(draws.size)
        flat = draws.ravel()
        edges = np.flatnonzero(np.concatenate(([True], flat[1:] != flat[:-1], [True])))
        self._run_lengths = np.diff(edges).astype(count_type)
        self._values = flat[edges[:-1]]
        del edges
        rough_order = _rough_order(self._values)
        self._values = self._values[rough_order]
        self._weights = self._run_lengths[rough_order]
        self._order = rough_order.astype(count_type)
        del rough_order
        self._merge()

    def quantiles(self, probabilities: tuple[float, ...], others: Floats) -> list[float]:
        """Quantiles of these draws and a few `others` together, interpolated as R and NumPy do by default."""
        ends = np.cumsum(self._weights, dtype=self._weights.dtype)
        found = []
        for probability in probabilities:
            position = (self._size + others.size - 1) * probability
            below = math.floor(position)
            # The others can push a draw up by no more places than there are of them.
            first = max(below - others.size, 0)
            places = np.arange(first, min(below + 2, self._size), dtype=ends.dtype)
            nearby = np.sort(np.concatenate((self._values[ends.searchsorted(places, side="right")], others)))
            low, high = nearby[below - first : below - first + 2]
            share = position - below
            found.append(float(low if low == high else (1 - share) * low + share * high))
        return found

    def extremes(self, count: int) -> tuple[Floats, Floats]:
        """The lowest and the highest `count` draws, each from the innermost outward."""
        lowest, highest = (
            np.repeat(self._values[::step][:count], self._weights[::step][:count])[:count][::-1] for step in (1, -1)
        )
        return lowest, highest

    def fold(self, centre: float) -> None:
        """Replace each draw by its distance from `centre`."""
        self._values -= centre
        np.abs(self._values, out=self._values)
        self._merge()

    def normal_scores(self) -> Floats:
        """The normal quantile of each draw's average rank, in the shape of the draws."""
        from scipy.special import ndtri

        scores = self._average_ranks()
        scores -= 3 / 8
        scores /= self._size + 1 / 4
        by_run = np.empty_like(scores)
        by_run[self._order] = ndtri(scores, out=scores)
        del scores
        by_draw = by_run if by_run.size == self._size else np.repeat(by_run, self._run_lengths)
        return by_draw.reshape(self._shape)

    def _merge(self) -> None:
        """Sort values that are in long monotone stretches already, which takes the stable sort linear time."""
        order = np.argsort(self._values, kind="stable")
        self._values = self._values[order]
        self._weights = self._weights[order]
        self._order = self._order[order]

    def _average_ranks(self) -> Floats:
        highest: NDArray[np.integer] = np.cumsum(self._weights, dtype=self._weights.dtype)
        below = highest - self._weights
        tied = self._values[1:] == self._values[:-1]
        if tied.any():
            below[1:][tied] = 0
            np.maximum.accumulate(below, out=below)
            highest[:-1][tied] = self._size
            np.minimum.accumulate(highest[::-1], out=highest[::-1])
        ranks = np.add(below, highest, dtype=np.float64)
        ranks += 1
        ranks /= 2
        return ranks


def _rough_order(values: Floats) -> Ints:
    """The order of values but for near ties. A plain sort, with the index in the low bits, beats `argsort`."""
    index_mask = (1 << values.size.bit_length()) - 1
    # Centring moves the digits that differ into the bits that are kept.
    keys = (values - values[values.size // 2]).view(np.int64)
    # Negative floats, read as integers, run backwards.
    keys ^= (keys >> 63) & np.iinfo(np.int64).max
    keys &= ~index_mask
    keys |= np.arange(values.size)
    keys.sort()
    keys &= index_mask
    return keys
