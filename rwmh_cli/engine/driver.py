"""The compiled function that walks tiles through blocks: it calls the noise and the loop, and files what they leave."""

from functools import cache
from types import SimpleNamespace
from typing import Any

from rwmh_cli.compiler.lanes import BITS, Rows
from rwmh_cli.compiler.tracing import Count, Pointer, as_long_as, choose, loop, smaller, trace, variable, when
from rwmh_cli.engine.layout import ACCEPTED_SNAPSHOTS, BLOCK, MOMENT_SNAPSHOTS, history_layout
from rwmh_cli.engine.streams import STREAMS, WORDS_A_GENERATOR

# The driver's one argument is a word for each of these. An address of 0 stands for none.
ADDRESSES = (
    *("fill_noise", "iterate", "data", "tunings", "state", "history", "generators"),
    *("spare_generators", "noise", "log", "record", "slots"),
)
COUNTS = (
    *("tiles", "vectors", "lanes", "noise_lanes", "dim", "pitch", "start", "stop"),
    *("state_rows", "history_rows", "point_rows", "accepted_row", "sums_row", "summed"),
    *("record_first_row", "record_rows", "record_capacity", "thin"),
    *("next_draw", "next_draw_step"),  # the place in the record to fill, and the step that its state follows
)
_COPIES_A_ROUND = 4


@cache
def driver_module(width: int) -> str:
    def advance(words: Pointer) -> None:
        fields: dict[str, Any] = {name: words[position] for position, name in enumerate(ADDRESSES + COUNTS)}
        has = SimpleNamespace(**{name: fields[name] != 0 for name in ("generators", "history")})
        job = SimpleNamespace(**fields | {name: Pointer.to(fields[name]) for name in ADDRESSES}, has=has, width=width)
        for tile in loop(0, job.tiles):
            _advance_tile(job, tile)

    return trace(advance, "p")


def _advance_tile(job: Any, tile: Count) -> None:
    step, draw, due = variable(job.start), variable(job.next_draw), variable(job.next_draw_step)
    accepted_doublings, moment_doublings = variable(0), variable(0)
    with as_long_as(lambda: step[0] < job.stop):
        first = step[0] & (BLOCK - 1)
        block_start = step[0] - first
        last = smaller(BLOCK, job.stop - block_start)
        step[0] = block_start + last
        with when(job.has.generators):
            _make_noise(job, tile, last)

        draws = variable(0)
        with when(due[0] <= step[0]):
            draws[0] = smaller((step[0] - due[0]) // job.thin + 1, job.record_capacity - draw[0])
        blocks = step[0] // BLOCK
        for doublings, snapshots in ((accepted_doublings, ACCEPTED_SNAPSHOTS), (moment_doublings, MOMENT_SNAPSHOTS)):
            with as_long_as(lambda: blocks > snapshots << doublings[0]):  # noqa: B023
                doublings[0] += 1

        for vector in loop(tile * job.vectors, (tile + 1) * job.vectors):
            state, slots = Rows(job.state, job.width) + vector * job.state_rows, job.slots + vector * job.width
            # A vector's first lane is recorded whenever any of its lanes is.
            logged = variable(0)
            with when(draws[0] > 0):
                logged[0] = choose(slots[0] >= 0, draws[0], 0)
            first_logged = choose(logged[0] > 0, due[0] - block_start - 1, -1)
            job.iterate(
                state.pointer,
                job.noise,
                job.log,
                job.data,
                job.tunings,
                first,
                last,
                first_logged,
                job.thin,
                job.dim,
                job.pitch,
            )
            with when(logged[0] > 0):
                _file_draws(job, slots, draw[0], logged[0])
            with when(last == BLOCK), when(job.has.history):
                history = Rows(job.history, job.width) + vector * job.history_rows
                _file_totals(job, state, history, blocks, accepted_doublings[0], moment_doublings[0])
        draw[0] += draws[0]
        due[0] += draws[0] * job.thin


def _make_noise(job: Any, tile: Count, last: Count) -> None:
    """A block that is left half used is made from a copy of the generators, so that it can be made again."""
    rows = WORDS_A_GENERATOR * job.noise_lanes
    generators = Rows(job.generators, STREAMS, BITS) + tile * rows
    arguments = job.noise, job.tunings, job.noise_lanes, job.dim, job.pitch
    with when(last == BLOCK):
        job.fill_noise(generators.pointer, *arguments)
    with when(last < BLOCK):
        _copy(generators, Rows(job.spare_generators, STREAMS, BITS), rows)
        job.fill_noise(job.spare_generators, *arguments)


def _file_draws(job: Any, slots: Pointer, draw: Count, count: Count) -> None:
    """From the log, which is [entry][row][lane], to the record, which is [slot][draw][row]."""
    entry_words = job.point_rows * job.width
    for lane in loop(0, job.lanes):
        with when(slots[lane] >= 0):
            source = job.log + (job.record_first_row * job.width + lane)
            out = job.record + (slots[lane] * job.record_capacity + draw) * job.record_rows
            with when(job.record_rows == 1):  # worth a loop of its own: this is a sixth of a lone chain's time
                _gather(source, entry_words, out, count)
            with when(job.record_rows > 1):
                for entry in loop(0, count):
                    _gather(source + entry * entry_words, job.width, out + entry * job.record_rows, job.record_rows)


def _gather(source: Pointer, stride: Count, out: Pointer, count: Count) -> None:
    whole_rounds = count & -_COPIES_A_ROUND
    for first in loop(0, whole_rounds, _COPIES_A_ROUND):
        for k in range(_COPIES_A_ROUND):
            out[first + k] = source[(first + k) * stride]
    for k in loop(whole_rounds, count):
        out[k] = source[k * stride]


def _file_totals(
    job: Any, state: Rows, history: Rows, blocks: Count, accepted_doublings: Count, moment_doublings: Count
) -> None:
    layout, sums = history_layout(job.summed, 0), state + job.sums_row
    accepted, moments = history + layout["accepted_snapshots"], history + layout["moment_snapshots"]
    _snapshot(state + job.accepted_row, 1, accepted, ACCEPTED_SNAPSHOTS, blocks, accepted_doublings)
    _snapshot(sums, 2 * job.summed, moments, MOMENT_SNAPSHOTS, blocks, moment_doublings)
    # A batch of 2^level blocks ends here if that divides the count of blocks.
    level = variable(0)
    with as_long_as(lambda: blocks & ((1 << level[0]) - 1) == 0):
        marks = history + (layout["batches"] + level[0] * 2 * job.summed)
        for k in loop(0, job.summed):
            batch = sums[k] - marks[k]
            marks[k] = sums[k]
            marks[job.summed + k] += batch * batch
        level[0] += 1


def _snapshot(totals: Rows, rows: Count, stored: Rows, snapshots: int, blocks: Count, doublings: Count) -> None:
    """Stores running totals every 2^doublings blocks. When the spacing doubles, every other snapshot is dropped."""
    with when(blocks & ((1 << doublings) - 1) == 0):
        place = (blocks >> doublings) - 1
        _copy(totals, stored + place * rows, rows)
        with when(place == snapshots - 1):
            for kept in loop(0, (place + 1) // 2):
                _copy(stored + (2 * kept + 1) * rows, stored + kept * rows, rows)


def _copy(source: Rows, out: Rows, rows: Count) -> None:
    for row in loop(0, rows):
        out[row] = source[row]
