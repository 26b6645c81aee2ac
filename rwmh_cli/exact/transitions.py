"""Quadrature over the accepted transitions from x to x + h, whose density is min(p(x), p(x + h))."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rwmh_cli.arrays import Floats, Ints
from rwmh_cli.exact.gauss_legendre import gauss_points
from rwmh_cli.exact.mesh import Mesh, log_density

PIECES_AT_ONCE = 8000  # whose nodes fit in the cache
INSET = 1e-5  # a piece is probed from this share inside its ends, where a jump on a knot does not show
# The error that a crossing leaves in the integral is the square of its own, so a rough one will do.
CROSSING_ROUNDS, CROSSING_TOLERANCE = 5, 1e-7


@dataclass(frozen=True)
class Transitions:
    """Pieces of the x axis, on each of which a step of one length leads from one interval to one interval."""

    step: Ints  # an index into the step lengths
    source: Ints
    destination: Ints
    x: Floats  # (piece, Gauss node)
    masses: Floats  # (piece, Gauss node)


def accepted_transitions(mesh: Mesh, steps: Floats, order: int) -> Iterator[Transitions]:
    """The transitions for all step lengths, in batches."""
    count = len(mesh.knots)
    batch = max(1, PIECES_AT_ONCE // (2 * count))
    for first in range(0, len(steps), batch):
        shifted = mesh.knots - steps[first : first + batch, None]
        cuts = np.concatenate([np.broadcast_to(mesh.knots, shifted.shape), shifted], axis=1)
        ranks = np.argsort(cuts, axis=1, kind="stable")
        cuts = np.take_along_axis(cuts, ranks, axis=1)
        source = np.cumsum(ranks < count, axis=1)[:, :-1] - 1
        destination = np.cumsum(ranks >= count, axis=1)[:, :-1] - 1
        row, column = np.nonzero((source >= 0) & (destination < count - 1) & (np.diff(cuts, axis=1) > 0))
        starts, ends = cuts[row, column], cuts[row, column + 1]

        crossed, crossings = _crossings(mesh, starts, ends, steps[first + row])
        starts, ends = np.append(starts, crossings), np.append(ends, ends[crossed])
        ends[crossed] = crossings
        row, column = np.append(row, row[crossed]), np.append(column, column[crossed])

        x, weights = gauss_points(starts, ends, order)
        here, there = log_density(mesh.marginal, x), log_density(mesh.marginal, x + steps[first + row, None])
        masses = weights * np.exp(np.minimum(here, there))
        yield Transitions(first + row, source[row, column], destination[row, column], x, masses)


def _crossings(mesh: Mesh, starts: Floats, ends: Floats, steps: Floats) -> tuple[Ints, Floats]:
    """The pieces in which p(x) = p(x + h), and where: the minimum has a kink there."""

    def log_ratio(x: Floats, h: Floats) -> Floats:
        here, there = log_density(mesh.marginal, np.stack([x, x + h]))
        return here - there

    inset = (ends - starts) * INSET
    low, high = starts + inset, ends - inset
    at_low, at_high = log_ratio(np.stack([low, high]), steps)
    crossed = np.flatnonzero((at_low * at_high < 0) & np.isfinite(at_low - at_high))
    low, high, at_low, at_high = low[crossed], high[crossed], at_low[crossed], at_high[crossed]
    guess = low
    for _ in range(CROSSING_ROUNDS):  # of false position
        guess = low + (high - low) * np.fmax(0, np.fmin(1, at_low / (at_low - at_high)))
        value = log_ratio(guess, steps[crossed])
        if not (abs(value) > CROSSING_TOLERANCE).any():
            break
        left = value * at_low > 0
        low, at_low = np.where(left, guess, low), np.where(left, value, at_low)
        high, at_high = np.where(left, high, guess), np.where(left, at_high, value)
    return crossed, guess
