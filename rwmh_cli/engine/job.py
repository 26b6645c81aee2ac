"""The job: some tiles of lanes, taken from one step count to another. Threads and clusters both run this."""

import threading
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rwmh_cli.arrays import Floats, Ints
from rwmh_cli.engine import compiled
from rwmh_cli.engine.layout import BLOCK, JOB, LOGP, NOISE_PITCH, POINT
from rwmh_cli.engine.source import ROW_PADDING, Program
from rwmh_cli.language.parameters import describe_point
from rwmh_cli.moves.families import FAMILIES
from rwmh_cli.targets.python import Callback, PythonDensity

_CACHE_LINE = 64
_python_lock = threading.RLock()  # users' functions reuse buffers, so only one thread of a process may be in one


def aligned_zeros(*shape: int) -> Floats:
    """Zeros that start on a cache line, with room after them for a vector load that overshoots."""
    size = int(np.prod(shape))
    space = np.zeros(size + _CACHE_LINE // 8 + ROW_PADDING)
    first = -_address(space) % _CACHE_LINE // 8
    return space[first : first + size].reshape(shape)


def aligned_copy(array: Floats) -> Floats:
    copy = aligned_zeros(*array.shape)
    copy[...] = array
    return copy


def _address(array: np.ndarray | None) -> int:
    return 0 if array is None else array.ctypes.data


@dataclass(frozen=True)
class Kernel:
    """All that a job needs to know of the target and the family. It is plain data, so that it can travel."""

    program: Program
    names: tuple[str, ...]
    transformed: bool
    width: int
    noise_lanes: int
    family: str
    shape: float
    python: PythonDensity | None

    @property
    def point_rows(self) -> int:
        return compiled.point_rows(len(self.names), self.transformed)

    @cached_property
    def loaded(self) -> tuple[int, int, Floats]:
        """The addresses of the noise and chain functions in this process, and the data."""
        compiled.driver()
        chain = compiled.chain_function(
            self.program.source, self.width, self.noise_lanes, len(self.names), self.transformed
        )
        return compiled.noise_function(FAMILIES[self.family]), chain, aligned_copy(self.program.data)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "loaded"}


@dataclass(frozen=True)
class Record:
    """Some rows of each kept state. Draw j, the state after j * thin steps, goes to out[slot, j - origin]."""

    out: Floats
    slots: Ints  # (tile, vector, lane); -1 for a lane that is not recorded
    rows: Ints
    origin: int
    thin: int

    def places(self, start: int, stop: int) -> slice:
        """The part of `out`'s second axis that the steps after `start`, up to `stop`, fill."""
        return slice(*(min(step // self.thin + 1 - self.origin, self.out.shape[1]) for step in (start, stop)))


@dataclass(frozen=True)
class Job:
    """The arrays have a leading axis of tiles, and are updated in place."""

    kernel: Kernel
    state: Floats
    history: Floats | None
    generators: np.ndarray | None  # None takes steps of zero, which evaluates the density
    factor: Floats | None  # multiplies the steps: a lower-triangular matrix, or a diagonal as a vector
    start: int
    stop: int
    record: Record | None


def run_job(job: Job) -> None:
    kernel, record, dim = job.kernel, job.record, len(job.kernel.names)
    fill_noise, metropolis, data = kernel.loaded
    noise = aligned_zeros(dim + 1, NOISE_PITCH, kernel.noise_lanes)
    log = aligned_zeros(BLOCK, POINT - LOGP + kernel.point_rows, kernel.width) if record else None
    shape = np.array([kernel.shape])
    fields = {
        "fill_noise": 0 if job.generators is None else fill_noise,
        "shape": _address(shape),
        "factor": _address(job.factor),
        "band": dim if job.factor is not None and job.factor.ndim == 2 else 0,
        "metropolis": metropolis,
        "data": _address(data),
        "tiles": job.state.shape[0],
        "vectors": job.state.shape[1],
        "width": kernel.width,
        "noise_lanes": kernel.noise_lanes,
        "dim": dim,
        "point_rows": kernel.point_rows,
        "history_rows": 0 if job.history is None else job.history.shape[2],
        "state": _address(job.state),
        "history": _address(job.history),
        "generators": _address(job.generators),
        "noise": _address(noise),
        "log": _address(log),
        "start": job.start,
        "stop": job.stop,
        "thin": 1,
    }
    if record:
        fields |= {
            "record": _address(record.out),
            "slots": _address(record.slots),
            "record_rows": _address(record.rows),
            "record_row_count": len(record.rows),
            "record_capacity": record.out.shape[1],
            "record_first": record.places(job.start, job.stop).start,
            "record_step": (job.start // record.thin + 1) * record.thin,
            "thin": record.thin,
        }
    packed = np.array([fields.get(name, 0) for name in JOB.names or ()], np.int64)
    if kernel.python is None:
        compiled.driver()(_address(packed))
        return
    with _python_lock:
        exchange = data[-(dim + 1) * kernel.width :].reshape(dim + 1, kernel.width)
        callback = Callback(kernel.python, exchange, lambda point: describe_point(kernel.names, point))
        data.view(np.int64)[0] = callback.address
        compiled.driver()(_address(packed))
        callback.raise_failure()
