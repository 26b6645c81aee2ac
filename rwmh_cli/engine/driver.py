"""Walks tiles through blocks of steps: makes the noise, runs each vector, and files records and batch sums."""

from typing import Any

from numba.extending import register_jitable

from rwmh_cli.compiler.simd import call, floats, inlined, integers
from rwmh_cli.engine.layout import ACCEPTED, ACCEPTED_SLOTS, BLOCK, LOGP, MOMENT_SLOTS, POINT, STREAMS
from rwmh_cli.engine.noise import correlate


@inlined
def _snapshot(source: int, size: int, history: int, slots: int, batches: int, doublings: int) -> None:
    """Stores running totals every 2^doublings batches. When the spacing doubles, every other snapshot is dropped."""
    if batches & ((1 << doublings) - 1):
        return
    stored, totals, slot = floats(history), floats(source), (batches >> doublings) - 1
    for i in range(size):
        stored[slot * size + i] = totals[i]
    if slot == slots - 1:
        for i in range(slots // 2 * size):
            stored[i] = stored[i + (i // size + 1) * size]


@inlined
def _close_batches(source: int, size: int, level: int, batches: int) -> None:
    """Adds the squared sum of each batch that ends here, at lengths of 1, 2, 4, ... blocks."""
    sums = floats(source)
    while True:
        marks, squares = floats(level), floats(level + 8 * size)
        for i in range(size):
            batch = sums[i] - marks[i]
            marks[i] = sums[i]
            squares[i] += batch * batch
        if batches & 1:
            return
        batches >>= 1
        level += 16 * size


@inlined
def _file_records(job: Any, slots: int, step: int, draw: int, count: int) -> None:
    """Copies `count` thinned steps from the log, from a step of the block on, to [slot][draw][row]."""
    width, rows = job.width, job.record_row_count
    pitch = (POINT - LOGP + job.point_rows) * width
    stride = pitch * job.thin
    for lane in range(width):
        slot = integers(slots)[lane]
        if slot >= 0:
            out = floats(job.record + 8 * (slot * job.record_capacity + draw) * rows)
            log, picked = floats(job.log + 8 * (step * pitch + lane)), integers(job.record_rows)
            if rows == 1:  # worth its own loop: this is a sixth of a lone chain's time
                offset = picked[0] * width
                for i in range(count):
                    out[i] = log[i * stride + offset]
            else:
                for i in range(count):
                    for row in range(rows):
                        out[i * rows + row] = log[i * stride + picked[row] * width]


@register_jitable(inline="always")
def advance(job: Any) -> None:
    """Takes every tile of a job from step `start` to step `stop`. Addresses are in bytes."""
    dim, row = job.dim, 8 * job.width
    sums_row = POINT + 2 * job.point_rows + dim
    for tile in range(job.tiles):
        generators = job.generators + tile * 32 * STREAMS * job.noise_lanes
        step, draw, due = job.start, job.record_first, job.record_step
        accepted_doublings = moment_doublings = 0
        while step < job.stop:
            first = step & (BLOCK - 1)
            last = min(BLOCK, first + job.stop - step)
            block_start = step - first
            step = block_start + last
            if job.fill_noise:
                call(job.fill_noise, (generators, job.noise, job.noise_lanes, dim, job.shape, int(last == BLOCK)))
            if job.factor:
                correlate(job.noise, job.noise_lanes, dim, job.factor, job.band)
            count = min((step - due) // job.thin + 1, job.record_capacity - draw) if due <= step else 0
            batches = step // BLOCK
            while batches > ACCEPTED_SLOTS << accepted_doublings:
                accepted_doublings += 1
            while batches > MOMENT_SLOTS << moment_doublings:
                moment_doublings += 1
            for vector in range(tile * job.vectors, (tile + 1) * job.vectors):
                state, slots = job.state + vector * (sums_row + 2 * dim) * row, job.slots + vector * row
                # A vector's first lane is recorded whenever any of its lanes is.
                log = job.log if count > 0 and integers(slots)[0] >= 0 else 0
                call(job.metropolis, (state, job.noise, log, first, last, dim, job.data))
                if log:
                    _file_records(job, slots, due - block_start - 1, draw, count)
                if last == BLOCK and job.history:
                    history, sums = job.history + vector * job.history_rows * row, state + sums_row * row
                    moments = history + ACCEPTED_SLOTS * row
                    _snapshot(state + ACCEPTED * row, job.width, history, ACCEPTED_SLOTS, batches, accepted_doublings)
                    _snapshot(sums, 2 * dim * job.width, moments, MOMENT_SLOTS, batches, moment_doublings)
                    _close_batches(sums, dim * job.width, moments + MOMENT_SLOTS * 2 * dim * row, batches)
            draw += count
            due += count * job.thin
