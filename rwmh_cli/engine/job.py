"""The job: some tiles of lanes, taken from one step count to another. Threads and clusters both run this."""

import ctypes
import threading
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from rwmh_cli.arrays import Floats, Ints, aligned_copy, aligned_zeros
from rwmh_cli.compiler.jit import compiled
from rwmh_cli.engine.density import CALLBACK_SLOT, EXCHANGE_SLOT
from rwmh_cli.engine.driver import ADDRESSES, COUNTS
from rwmh_cli.engine.layout import BLOCK
from rwmh_cli.engine.noise import STEPS_A_ROW
from rwmh_cli.language.parameters import describe_point
from rwmh_cli.moves.python import PythonMove
from rwmh_cli.targets.python import Callback, PythonDensity

_python_lock = threading.RLock()  # users' functions reuse buffers, so only one thread of a process may be in one


@dataclass(frozen=True)
class Kernel:
    """All that a job needs to know of the target and the moves. It is plain data, so that it can travel."""

    driver: str  # these three are LLVM's text
    noise: str
    loop: str
    data: Floats
    constant: float  # left out of the compiled log-density
    sizes: dict[str, int]  # those of the driver's counts that no job changes
    noise_rows: int
    names: tuple[str, ...]
    python: PythonDensity | None
    python_moves: dict[int, PythonMove]  # by their positions in the cycle

    @property
    def calls_python(self) -> bool:
        return bool(self.python or self.python_moves)

    @cached_property
    def loaded(self) -> tuple[Callable[[int], None], dict[str, int], Floats]:
        """The driver, the addresses of the functions that it calls in this process, and the data.

        ctypes lets go of the interpreter lock for the length of a call.
        """
        driver = ctypes.CFUNCTYPE(None, ctypes.c_int64)(compiled(self.driver))
        return driver, {"fill_noise": compiled(self.noise), "iterate": compiled(self.loop)}, aligned_copy(self.data)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "loaded"}


@dataclass(frozen=True)
class Record:
    """Some rows of each kept point. Draw j, the state after j * thin steps, goes to out[slot, j - origin]."""

    out: Floats
    slots: Ints  # (tile, vector, lane); -1 for a lane that is not recorded
    rows: range
    origin: int
    thin: int

    def places(self, start: int, stop: int) -> slice:
        """The part of `out`'s second axis that the steps after `start`, up to `stop`, fill."""
        return slice(*(min(step // self.thin + 1 - self.origin, self.out.shape[1]) for step in (start, stop)))


@dataclass(frozen=True)
class Job:
    """The state, history and generators have a leading axis of tiles, and are updated in place."""

    kernel: Kernel
    state: Floats
    history: Floats | None
    generators: np.ndarray | None  # None leaves all the noise at 0
    tunings: tuple[Floats | None, ...]
    start: int
    stop: int
    record: Record | None
    known: dict[bytes, float] = field(default_factory=dict)  # a Python target's values at points that it will be asked


def run_job(job: Job) -> None:
    if not job.kernel.calls_python:
        _run_compiled(job)
        return
    with _python_lock:
        kernel, tunings, callbacks = job.kernel, list(job.tunings), []
        if kernel.python:
            callbacks.append(_serve_target(kernel, _recalling(kernel.python, job.known), job.state.shape[-1]))
        for index, move in kernel.python_moves.items():
            callback, tunings[index] = _serve_move(kernel, move)
            callbacks.append(callback)
        _run_compiled(replace(job, tunings=tuple(tunings)))
        for callback in callbacks:
            callback.raise_failure()


def evaluate_leniently(density: PythonDensity, points: Floats) -> Floats:
    """For points that no chain has chosen, where a simulator may well raise or warn."""
    with _python_lock, warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        return density.at_each(points)


def _recalling(density: PythonDensity, known: dict[bytes, float]) -> PythonDensity:
    if not known:
        return density
    function = density.function
    return replace(density, source=lambda point: known[key] if (key := point.tobytes()) in known else function(point))


def _serve_target(kernel: Kernel, density: PythonDensity, lanes: int) -> Callback:
    exchange = np.zeros((len(kernel.names) + 1, lanes))
    several = " and the points passed with it" if lanes > 1 else ""
    callback = Callback(
        density.answers(exchange),
        exchange,
        lambda: f"The target failed at {describe_point(kernel.names, exchange[:-1, 0])}{several}",
    )
    kernel.loaded[2].view(np.int64)[[CALLBACK_SLOT, EXCHANGE_SLOT]] = callback.address, _address(exchange)
    return callback


def _serve_move(kernel: Kernel, move: PythonMove) -> tuple[Callback, Floats]:
    """With the words that the move gets as its tuning."""
    dim = len(kernel.names)
    words = np.zeros(1 + move.exchange_words(dim))
    exchange = words[1:]
    callback = Callback(
        move.answers(exchange),
        exchange,
        lambda: f"The proposal {move.label} failed at {describe_point(kernel.names, exchange[:dim])}",
    )
    words.view(np.int64)[0] = callback.address
    return callback, words


def _run_compiled(job: Job) -> None:
    kernel, record, sizes = job.kernel, job.record, job.kernel.sizes
    driver, functions, data = kernel.loaded
    tiles, vectors, state_rows, lanes = job.state.shape
    arrays = {
        "data": data,
        "tunings": np.array([(_address(own), 0 if own is None else own.size) for own in job.tunings], np.int64),
        "state": job.state,
        "history": job.history,
        "generators": job.generators,
        "spare_generators": None if job.generators is None else np.empty_like(job.generators[0]),
        "noise": aligned_zeros(kernel.noise_rows, STEPS_A_ROW, sizes["noise_lanes"]),
    }
    counts = {"tiles": tiles, "vectors": vectors, "lanes": lanes, "state_rows": state_rows}
    counts |= {"start": job.start, "stop": job.stop, "next_draw_step": job.stop + 1}
    if job.history is not None:
        counts["history_rows"] = job.history.shape[2]
    if record:
        arrays |= {"log": aligned_zeros(BLOCK, sizes["point_rows"], lanes), "record": record.out, "slots": record.slots}
        counts |= {
            "record_first_row": record.rows.start,
            "record_rows": len(record.rows),
            "record_capacity": record.out.shape[1],
            "thin": record.thin,
            "next_draw": record.places(job.start, job.stop).start,
            "next_draw_step": (job.start // record.thin + 1) * record.thin,
        }
    fields = functions | sizes | counts | {name: _address(array) for name, array in arrays.items()}
    words = np.array([fields.get(name, 0) for name in ADDRESSES + COUNTS], np.int64)
    driver(_address(words))


def _address(array: np.ndarray | None) -> int:
    return 0 if array is None else array.ctypes.data
