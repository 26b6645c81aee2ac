"""Runs jobs on this machine's cores. The compiled code holds no lock, so plain threads are enough."""

import os
from contextlib import AbstractContextManager
from queue import SimpleQueue
from threading import Thread

import numpy as np

from rwmh_cli.arrays import Floats
from rwmh_cli.engine.job import Job, evaluate_leniently, run_job
from rwmh_cli.targets.python import PythonDensity


def available_cores() -> int:
    """The cores that this process may use, which under a cluster's scheduler are fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Threads(AbstractContextManager["Threads"]):
    """Not a ThreadPoolExecutor, whose locks a Ctrl-C can leave held, so that the process never exits."""

    seconds_a_piece = 0.1
    shares_python = False

    def __init__(self, threads: int | None) -> None:
        self.workers = threads or available_cores()
        self._threads: list[Thread] = []
        self._waiting: SimpleQueue[Job | None] = SimpleQueue()
        self._outcomes: SimpleQueue[BaseException | None] = SimpleQueue()

    def run(self, jobs: list[Job]) -> None:
        # A user's function stays on the calling thread, where Ctrl-C reaches it.
        here = jobs if jobs[0].kernel.calls_python else jobs[:1]
        others = jobs[len(here) :]
        while len(self._threads) < min(len(others), self.workers):
            thread = Thread(target=self._serve, daemon=True)
            thread.start()
            self._threads.append(thread)
        for job in others:
            self._waiting.put(job)
        for job in here:
            run_job(job)
        for error in [self._outcomes.get() for _ in others]:
            if error:
                raise error

    def evaluate(self, density: PythonDensity, points: Floats) -> Floats:
        return np.concatenate([evaluate_leniently(density, part) for part in density.in_parts(points, 1)])

    def _serve(self) -> None:
        while job := self._waiting.get():
            try:
                run_job(job)
                self._outcomes.put(None)
            except BaseException as error:
                self._outcomes.put(error)
        self._waiting.put(None)  # the signal to end, for the next thread

    def __exit__(self, *_: object) -> None:
        self._waiting.put(None)
        for thread in self._threads:
            thread.join()
