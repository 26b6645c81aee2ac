"""Runs a study's groups one after another, saving each at intervals."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from rwmh_cli.arrays import Floats
from rwmh_cli.engine.engine import Engine, Executor
from rwmh_cli.errors import InputError
from rwmh_cli.execution.draws import DrawSink, MemoryDraws
from rwmh_cli.execution.group import GroupRun
from rwmh_cli.execution.plan import Group, Plan
from rwmh_cli.execution.state import GroupState
from rwmh_cli.executors.threads import Threads, available_cores
from rwmh_cli.process.notices import remark

SECONDS_BETWEEN_SAVES = 1.0
_LARGEST_SHARE_SAVING = 0.02  # of the time, so a large state is saved less often
_MOST_THREADS, _MOST_PROCESSES = 4096, 1024
_SECONDS_BEFORE_A_HINT, _SLOW_CALL = 2.0, 2e-4  # processes take about a second to start, and a message 0.2 ms

OnProgress = Callable[[str, float, float, float], None]


class Workers(NamedTuple):
    """Who does the sampling, which changes no result."""

    threads: int | None = None
    processes: int | None = None
    scheduler: str | None = None


class Store:
    """Keeps draws in memory, where nothing outlives the process. A run's folder has a subclass."""

    def restore(self, group: Group) -> GroupState | None:
        return None

    def open_sink(self, group: Group, engine: Engine, scales: Floats) -> DrawSink:
        return MemoryDraws(engine)

    def save(self, group: Group, state: GroupState) -> None:
        pass


@contextmanager
def open_executor(workers: Workers) -> Iterator[Executor]:
    threads, processes, scheduler = workers
    for name, count, most in (("threads", threads, _MOST_THREADS), ("processes", processes, _MOST_PROCESSES)):
        if count is not None and not (type(count) is int and 1 <= count <= most):
            raise InputError(f"{name} must be a whole number from 1 to {most}. Found {count!r}.")
    if processes and scheduler:
        raise InputError("processes runs on this machine and scheduler on a cluster. Give one of them.")
    if processes and processes > 1:
        from rwmh_cli.executors.processes import Processes

        with Threads(threads) as local, Processes(processes, local) as pool:
            yield pool
    elif scheduler is None:
        with Threads(threads) as local:
            yield local
    else:
        from rwmh_cli.executors.cluster import Cluster

        with Cluster(scheduler) as cluster:
            yield cluster


def run_groups(plan: Plan, executor: Executor, store: Store, on_progress: OnProgress) -> list[GroupRun]:
    groups, runs = plan.groups, []
    next_save = time.monotonic() + SECONDS_BETWEEN_SAVES
    dims_left = sum(group.target.dim for group in groups)
    may_hint = not executor.shares_python and available_cores() > 1
    for group in groups:
        label = f"{group.label} ({group.index + 1}/{len(groups)})" if len(groups) > 1 else group.label
        dims_left -= group.target.dim
        later = dims_left / group.target.dim
        run = GroupRun(group.plan, group, executor, partial(store.open_sink, group), store.restore(group))
        began_at, calls_before = time.monotonic(), run.evaluations
        while not run.finished:
            thin = run.thin
            run.advance()
            stage, done, total = run.progress
            on_progress(f"{label}: {stage}", done, total, later if stage == "sampling" else 0)
            seconds = time.monotonic() - began_at
            if may_hint and run.engine.kernel.python and seconds > _SECONDS_BEFORE_A_HINT:
                may_hint = False
                _hint_at_processes(seconds / max(run.evaluations - calls_before, 1))
            # Traces with half the draws take the place of the old ones only once a checkpoint fits them.
            if run.finished or run.thin != thin or time.monotonic() >= next_save:
                began = time.monotonic()
                store.save(group, run.state)
                now = time.monotonic()
                next_save = now + max(SECONDS_BETWEEN_SAVES, (now - began) / _LARGEST_SHARE_SAVING)
        if run.sink:
            run.sink.finish()
        runs.append(run)
    return runs


def _hint_at_processes(seconds_a_call: float) -> None:
    if seconds_a_call > _SLOW_CALL:
        pace = f"Each call of the function takes about {float(f'{1000 * seconds_a_call:.2g}'):g} ms"
        remark(f"{pace}, so --processes {available_cores()} would make this run sooner. It changes no result.")
