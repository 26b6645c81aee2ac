"""Tells a wall that rounding made in a user's Python function from one that the user meant.

The function cannot be looked into, and log(0) proves nothing, since `np.log(uniform.pdf(x))` takes it on purpose.
So each wall is approached from both sides. Rounding made it if an overflow or an underflow sets in there, or if the
wall gives way when the processor rounds every result up, or down.
"""

import ctypes
import math
import os
import platform
import sys
import warnings
from contextlib import nullcontext

import numpy as np

from rwmh_cli.arrays import Floats
from rwmh_cli.targets.python import PythonDensity

_HALVINGS = 12  # end close to a wall, but not so close that the rounding of the user's own comparison decides
_TO_NEAREST = 0
if os.name == "nt":  # C's FE_UPWARD and FE_DOWNWARD
    _UP_AND_DOWN = (0x200, 0x100)
elif platform.machine() in ("arm64", "aarch64"):
    _UP_AND_DOWN = (0x400000, 0x800000)
else:
    _UP_AND_DOWN = (0x800, 0x400)


def value_at(density: PythonDensity, point: Floats) -> float:
    return _probe(density, point)[0]


def is_made_by_rounding(density: PythonDensity, inside: Floats, outside: Floats, floor: float, jump: float) -> bool:
    """Of the wall between two points. It does not count where the log-density has already fallen below `floor`."""
    for _ in range(_HALVINGS):
        middle = (inside + outside) / 2
        if value_at(density, middle) > -math.inf:
            inside = middle
        else:
            outside = middle
    height, signals_inside = _probe(density, inside)
    if height < floor:
        return False
    if _probe(density, outside)[1] - signals_inside:
        return True
    set_rounding = ctypes.CDLL("ucrtbase" if os.name == "nt" else None).fesetround
    for direction in _UP_AND_DOWN:
        try:
            set_rounding(direction)
            if value_at(density, outside) >= floor or abs(value_at(density, inside) - height) > jump:
                return True
        finally:
            set_rounding(_TO_NEAREST)
    return False


def _probe(density: PythonDensity, point: Floats) -> tuple[float, set[str]]:
    """The log-density, -inf if there is none, and the overflows and underflows that NumPy and SciPy report."""
    special = sys.modules.get("scipy.special")
    scipy_warns = special.errstate(overflow="warn", underflow="warn") if special else nullcontext()
    with warnings.catch_warnings(record=True, action="always") as caught, np.errstate(all="warn"), scipy_warns:
        try:
            value = density.at(point)
        except (Exception, SystemExit):  # no chain asked for this point, so it must not end the run
            return -math.inf, set()
    messages = {str(warning.message) for warning in caught or ()}
    signals = {message for message in messages if "overflow" in message or "underflow" in message}
    return (value if math.isfinite(value) else -math.inf), signals
