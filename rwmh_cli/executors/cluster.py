"""Runs jobs on a Dask cluster. A job carries all that it needs, and only this process writes files."""

import logging
import pickle
import platform
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import numpy as np

from rwmh_cli.arrays import aligned_copy
from rwmh_cli.compiler.jit import processor
from rwmh_cli.engine.job import Job, Kernel, run_job
from rwmh_cli.errors import InputError
from rwmh_cli.process.interrupts import Setback
from rwmh_cli.process.notices import notify
from rwmh_cli.version import __version__

_SECONDS_TO_CONNECT = 4
_SECONDS_FOR_WORKERS = 3600  # a batch queue can be slow to start them
_PACKAGES = ("llvmlite", "numpy")
_SEND_A_FILE = "Put it in a file, and give it as {python: 'file.py:function'}, which each worker loads for itself."


class Cluster(AbstractContextManager["Cluster"]):
    seconds_a_piece = 0.7

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError(
                "--scheduler needs Dask. Install rwmh with its dask extra: pip install '.[dask]'."
            ) from None
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        try:
            self._client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
        except (OSError, ValueError):
            cure = "Start one with 'dask scheduler', and give the address that it prints."
            raise InputError(f"No Dask scheduler answers at {address}. {cure}") from None
        self._address = address
        self._checked: set[str] = set()
        self._machines = {_machine()}
        self._kernel: tuple[Kernel, Any] | None = None
        self._threads, self._counted_at = 0, -np.inf
        try:
            self._count_workers()
        except BaseException:
            self._client.close()
            raise

    @property
    def workers(self) -> int:
        if time.monotonic() - self._counted_at > 5:
            self._count_workers()
        return self._threads

    @contextmanager
    def _failures_explained(self) -> Iterator[None]:
        from distributed import KilledWorker
        from distributed.client import ClosedClientError, FutureCancelledError

        try:
            yield
        except KilledWorker:
            raise Setback(
                "Every worker that took up one job died. Their logs will say why: memory may have run out, or a "
                "Python target may have crashed."
            ) from None
        except (ClosedClientError, FutureCancelledError, OSError):
            raise Setback(f"The connection to the Dask scheduler at {self._address} was lost.") from None

    def _count_workers(self) -> None:
        """Workers may come and go."""
        with self._failures_explained():
            threads = self._client.nthreads() or self._wait_for_a_worker()
            if new := [worker for worker in threads if worker not in self._checked]:
                self._check_workers(new)
        self._checked |= set(threads)
        self._threads, self._counted_at = sum(threads.values()), time.monotonic()

    def _wait_for_a_worker(self) -> dict[str, int]:
        logging.getLogger(__name__).warning("Waiting for a worker. Start one with 'dask worker ADDRESS'.")
        try:
            self._client.wait_for_workers(1, timeout=_SECONDS_FOR_WORKERS)
        except TimeoutError:
            raise Setback("No worker joined the scheduler within an hour.") from None
        return self._client.nthreads()

    def _check_workers(self, workers: list[str]) -> None:
        """Other versions are refused. Another kind of machine is common, and changes only how numbers are rounded."""
        ours = _versions()  # a worker without rwmh fails to load the function, and returns that error
        for worker, theirs in self._client.run(_versions, workers=workers, on_error="return").items():
            if theirs != ours and not isinstance(theirs, OSError):
                found = theirs if isinstance(theirs, str) else "no working rwmh"
                raise InputError(f"The worker {worker} has {found}, but this is {ours}. Install the same on both.")
        for worker, machine in self._client.run(_machine, workers=workers, on_error="return").items():
            if isinstance(machine, str) and machine not in self._machines:
                self._machines.add(machine)
                notify(
                    f"The worker {worker} has another kind of CPU or system ({machine}) than this machine "
                    f"({_machine()}). Its draws are as valid, but may not be the same byte for byte."
                )

    def run(self, jobs: list[Job]) -> None:
        with self._failures_explained():
            if self._kernel is None or self._kernel[0] is not jobs[0].kernel:
                # As a task, not scattered data, so that the scheduler can make it again if its workers are lost.
                sent = _Opaque(_pickled(jobs[0].kernel))
                self._kernel = jobs[0].kernel, self._client.submit(_unpickled, sent, pure=False)
            futures = [
                self._client.submit(_run_remotely, self._kernel[1], _Opaque(_packed(job)), pure=False) for job in jobs
            ]
            results = self._client.gather(futures)
        for job, result in zip(jobs, results, strict=True):
            _unpack(result, job)

    def __exit__(self, *_: object) -> None:
        self._client.close(timeout=1)


class _Opaque:
    """Keeps Dask from searching a dataclass for tasks."""

    def __init__(self, content: Any) -> None:
        self.content = content


def _versions() -> str:
    return ", ".join([f"rwmh {__version__}", *(f"{package} {version(package)}" for package in _PACKAGES)])


def _machine() -> str:
    """What else decides the last bits: fused multiply-adds, and the system's mathematical library."""
    name, features = processor()
    without_fma = " without FMA" if "-fma" in features.split(",") else ""
    return f"{platform.system()}, {platform.machine()} {name}{without_fma}"


def _pickled(kernel: Kernel) -> bytes:
    import cloudpickle

    try:
        return cloudpickle.dumps(kernel)
    except Exception as error:
        raise InputError(f"The target cannot be pickled, to be sent to the workers: {error}. {_SEND_A_FILE}") from None


def _unpickled(wrapped: _Opaque) -> Kernel:
    try:
        return pickle.loads(wrapped.content)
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


def _run_remotely(kernel: Kernel, wrapped: _Opaque) -> tuple[Any, ...]:
    """Works on copies, so that a task can be run again."""
    sent: Job = wrapped.content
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
