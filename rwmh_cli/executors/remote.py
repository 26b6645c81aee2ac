"""What executors in other processes share: a job travels with all that it needs, and its results are copied back."""

import pickle
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from rwmh_cli.arrays import Floats, aligned_copy
from rwmh_cli.engine.job import Job, Kernel, evaluate_leniently, run_job
from rwmh_cli.errors import InputError
from rwmh_cli.targets.python import PythonDensity

_PARTS_A_WORKER = 4  # of a batch of points, which evens out calls that take unequal times
_SEND_A_FILE = "Put it in a file, and give it as {python: 'file.py:function'}, which each worker loads for itself."


class Remote(ABC):
    seconds_a_piece = 0.7
    shares_python = True

    @property
    @abstractmethod
    def workers(self) -> int: ...

    @abstractmethod
    def _map(self, function: Callable[[Any, Any], Any], shared: object, items: list[Any]) -> list[Any]:
        """`function(shared, item)` for each item. What is shared is large, and is sent to a worker once."""

    def run(self, jobs: list[Job]) -> None:
        for job, result in zip(jobs, self._map(_run_packed, jobs[0].kernel, list(map(_packed, jobs))), strict=True):
            _unpack(result, job)

    def evaluate(self, density: PythonDensity, points: Floats) -> Floats:
        parts = density.in_parts(points, _PARTS_A_WORKER * self.workers)
        return np.concatenate(self._map(evaluate_leniently, density, parts))


def pickled(shared: object) -> bytes:
    import cloudpickle

    try:
        return cloudpickle.dumps(shared)
    except Exception as error:
        raise InputError(f"The target cannot be pickled, to be sent to the workers: {error}. {_SEND_A_FILE}") from None


def unpickled(content: bytes) -> Any:
    try:
        return pickle.loads(content)
    except Exception as error:
        raise InputError(f"A worker cannot load the target: {error}. {_SEND_A_FILE}") from None


def _packed(job: Job) -> Job:
    """The job without its kernel, and with a record of just its own lanes and draws, which is sent empty."""
    record = job.record
    if record is not None:
        places, wanted = record.places(job.start, job.stop), record.slots >= 0
        slots = np.where(wanted, wanted.cumsum().reshape(wanted.shape) - 1, -1)
        nothing = np.empty((int(wanted.sum()), places.stop - places.start, 0))
        record = replace(record, out=nothing, slots=slots, origin=record.origin + places.start)
    return replace(job, kernel=None, record=record if record and record.out.shape[1] else None)  # type: ignore[arg-type]


def _run_packed(kernel: Kernel, sent: Job) -> tuple[Any, ...]:
    """Works on copies, so that a task can be run again."""
    job = replace(
        sent,
        kernel=kernel,
        state=aligned_copy(sent.state),
        history=None if sent.history is None else aligned_copy(sent.history),
        generators=None if sent.generators is None else sent.generators.copy(),
        record=sent.record and replace(sent.record, out=np.empty((*sent.record.out.shape[:2], len(sent.record.rows)))),
    )
    run_job(job)
    return job.state, job.history, job.generators, job.record and job.record.out


def _unpack(result: tuple[Any, ...], job: Job) -> None:
    *arrays, recorded = result
    for ours, theirs in zip((job.state, job.history, job.generators), arrays, strict=True):
        if ours is not None:
            ours[...] = theirs
    if job.record and recorded is not None:
        job.record.out[job.record.slots[job.record.slots >= 0], job.record.places(job.start, job.stop)] = recorded
