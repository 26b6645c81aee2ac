"""The memory layout that Python and the compiled code agree on."""

import numpy as np

BLOCK = 32  # steps whose noise is made at once; also the shortest batch of the running sums
STREAMS = 16  # generators a chain: step t of a block takes its noise from generator t % 16
NOISE_PITCH = BLOCK + 1  # noise is [coordinate][step][lane]; the spare step keeps rows off one cache set

# A vector's state is rows of lanes. After these come the point, the proposal, and a row a coordinate each of
# centres, sums and sums of squares. A record of one step is the rows from LOGP to the end of the point.
SCALE, ACCEPTED, JUMPS, INVALID, LOGP, MOVED, POINT = range(7)

# A vector's history: snapshots of its accepted count, snapshots of its sums and squares, and then for each batch
# length the sums at the last batch's end and the sum of squared batch sums.
ACCEPTED_SLOTS = 32
MOMENT_SLOTS = 8

# The driver's one argument. Functions and arrays are given by address, and 0 stands for none.
JOB = np.dtype(
    [
        (name, np.int64)
        for name in (
            *("fill_noise", "shape", "factor", "band", "metropolis", "data"),
            *("tiles", "vectors", "width", "noise_lanes", "dim", "point_rows", "history_rows"),
            *("state", "history", "generators", "noise", "log", "start", "stop"),
            *("record", "slots", "record_rows", "record_row_count", "record_capacity"),
            *("record_first", "record_step", "thin"),  # the next draw to fill, and the step that it follows
        )
    ]
)
