"""The running sums that chains keep, from which a run without traces gets its tables."""

from dataclasses import dataclass

from rwmh_cli.arrays import Floats
from rwmh_cli.targets.target import Target


def count_expectations(target: Target) -> int:
    return sum(len(names) for names, _ in target.expectations)


@dataclass(frozen=True)
class Snapshots:
    """Running totals after `spacing`, 2 * `spacing`, ... steps, along the third axis."""

    totals: Floats
    spacing: int


@dataclass(frozen=True)
class Sums:
    """Totals over `steps` steps. Every array starts with the axes (scale, chain).

    States are measured from their chain's first, `centres`, so that a large mean costs no digits.
    """

    steps: int
    accepted: Floats
    jumps: Floats  # squared
    invalid: Floats  # proposals with a NaN log-density
    centres: Floats  # (..., coordinate), as are the next two
    sums: Floats
    squares: Floats
    accepted_snapshots: Snapshots
    moment_snapshots: Snapshots  # (..., snapshot, sums or squares, coordinate)
    batch_sums: Floats  # (..., level, coordinate): the total over all whole batches of BLOCK * 2^level steps
    batch_squares: Floats  # the total of those batches' squared sums
