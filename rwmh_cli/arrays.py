"""The array types that every layer passes around, and arrays that are aligned for compiled code."""

import math

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

_CACHE_LINE = 64  # bytes


def aligned_zeros(*shape: int) -> Floats:
    """Zeros that start on a cache line, so that no vector of them straddles two."""
    size = math.prod(shape)
    space = np.zeros(size + _CACHE_LINE // 8)
    first = -space.ctypes.data % _CACHE_LINE // 8
    return space[first : first + size].reshape(shape)


def aligned_copy(array: Floats) -> Floats:
    copy = aligned_zeros(*array.shape)
    copy[...] = array
    return copy
