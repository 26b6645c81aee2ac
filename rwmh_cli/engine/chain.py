"""The Metropolis recursion, for one vector of lanes. It knows neither the family nor the kind of target."""

from collections.abc import Callable
from typing import Any

from numba.extending import register_jitable

from rwmh_cli.compiler.simd import inlined
from rwmh_cli.compiler.vecmath import Number, fma, where
from rwmh_cli.engine.layout import ACCEPTED, INVALID, JUMPS, LOGP, MOVED, NOISE_PITCH, POINT, SCALE

Rows = Any


@inlined
def copy_rows(source: Rows, target: Rows, count: int) -> None:
    for row in range(count):
        target[row] = source[row]


@register_jitable(inline="always")
def metropolis(
    log_density: Callable[..., Number],
    state: Rows,
    noise: Rows,
    log: Rows,
    logging: int,
    first: int,
    last: int,
    dim: int,
    transformed: bool,
    data: int,
) -> None:
    """Takes steps `first` to `last` of a block (Metropolis et al. 1953), keeping running sums.

    A transformed point is its free coordinates, then its values in their own units, then the log-Jacobian;
    `log_density` fills in the last two.
    """
    values = dim if transformed else 0
    size = values + dim + transformed
    here = state + POINT
    there = here + size
    centres = there + size
    sums = centres + dim
    squares = sums + dim
    scale, logp, jumps = state[SCALE], state[LOGP], state[JUMPS]
    accepted, invalid = state[ACCEPTED], state[INVALID]
    for step in range(first, last):
        for k in range(dim):
            there[k] = here[k] + scale * noise[k * NOISE_PITCH + step]
        proposed = log_density(there, data)
        # False for NaN. Adding on this side, rather than subtracting, takes one operation off the critical path.
        accept = proposed >= logp + noise[dim * NOISE_PITCH + step]
        logp = where(accept, proposed, logp)
        accepted = where(accept, accepted + 1.0, accepted)
        invalid = where(proposed != proposed, invalid + 1.0, invalid)
        for k in range(dim):
            old = here[values + k]
            new = where(accept, there[values + k], old)
            here[values + k] = new
            jump, offset = new - old, new - centres[k]
            jumps = fma(jump, jump, jumps)
            sums[k] += offset
            squares[k] = fma(offset, offset, squares[k])
            if transformed:
                here[k] = where(accept, there[k], here[k])
        if transformed:
            here[size - 1] = where(accept, there[size - 1], here[size - 1])
        if logging:
            entry = log + step * (POINT - LOGP + size)
            entry[0], entry[MOVED - LOGP] = logp, where(accept, 1.0, 0.0)
            copy_rows(here, entry + (POINT - LOGP), size)
    state[LOGP], state[JUMPS], state[ACCEPTED], state[INVALID] = logp, jumps, accepted, invalid
