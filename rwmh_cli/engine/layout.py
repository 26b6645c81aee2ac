"""Where everything is in a vector's memory. Python and the compiled code both ask here, and nowhere else.

The memory is rows of lanes, one lane a chain. `pitch` is the number of rows that a point takes: its dimension or,
for a long point, the next multiple of 8. It may be a traced integer, so that one compiled loop serves every dimension.
"""

from collections.abc import Sequence
from typing import NamedTuple

from rwmh_cli.compiler.lowering import LONG_VECTOR, PACK
from rwmh_cli.compiler.tracing import Count

BLOCK = 32  # steps whose noise is made at once; also the shortest batch of the running sums
ACCEPTED_SNAPSHOTS, MOMENT_SNAPSHOTS = 32, 8  # at most; when they are used up, every other one is dropped


class Field(NamedTuple):
    first: Count
    rows: Count


class Layout:
    """Named fields, one after another."""

    def __init__(self, **sizes: Count) -> None:
        self.fields: dict[str, Field] = {}
        self.rows: Count = 0
        for name, size in sizes.items():
            self.fields[name] = Field(self.rows, size)
            self.rows = self.rows + size

    def __getitem__(self, name: str) -> Count:
        return self.fields[name].first


def pack_for(dim: int) -> int:
    """How many coordinates one instruction takes."""
    return PACK if dim >= LONG_VECTOR else 1


def pitch_for(dim: int) -> int:
    return dim + -dim % pack_for(dim)


def _point(pitch: Count, transformed: bool) -> dict[str, Count]:
    return {
        "free": pitch if transformed else 0,  # on the scale that the chain moves on, where that is not its own
        "log_jacobian": 1,
        "moved": 1,  # whether the last iteration accepted anything
        "logp": 1,  # with the Jacobian, and without the density's constant
        "values": pitch,
    }


def point_layout(pitch: Count, transformed: bool) -> Layout:
    """Of the present point, a proposal, or an entry of the log. A record takes consecutive rows of it."""
    return Layout(**_point(pitch, transformed))


def state_layout(pitch: Count, transformed: bool, move_rows: Sequence[Count] = (), expected: int = 0) -> Layout:
    """`expected` counts the expectations, whose sums come before those of the coordinates."""
    summed, several = expected + pitch, len(move_rows) if len(move_rows) > 1 else 0
    return Layout(
        **_point(pitch, transformed),
        proposal=point_layout(pitch, transformed).rows,
        scale=1,
        accepted=1,
        jumps=1,  # the sum of their squares
        invalid=1,  # proposals whose log-density was NaN
        centres=summed,  # at the first state; the next two are measured from it, so that a large mean costs no digits
        sums=summed,
        squares=summed,
        spared=len(move_rows),  # evaluations that each move did not need
        # Only a cycle of several moves has these three.
        accepted_by_move=several,
        scale_ratios=several,  # each move's scale over the cell's
        previous=pitch if several else 0,  # the values that the iteration began at
        **{f"of_move{index}": rows for index, rows in enumerate(move_rows)},
    )


def history_layout(summed: Count, steps: int) -> Layout:
    """What the driver keeps of the running totals, for chains of up to this length. `summed` is the rows of `sums`."""
    return Layout(
        accepted_snapshots=ACCEPTED_SNAPSHOTS,
        moment_snapshots=MOMENT_SNAPSHOTS * 2 * summed,  # of the sums and the squares
        # For batches of 1, 2, 4, ... blocks: the sums at the last batch's end, and the sum of squared batch sums.
        batches=(steps // BLOCK).bit_length() * 2 * summed,
    )
