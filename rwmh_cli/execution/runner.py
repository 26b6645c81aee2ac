"""Runs a study's groups one after another, saving each at intervals."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from rwmh_cli.arrays import Floats
from rwmh_cli.engine.engine import Engine, Executor
from rwmh_cli.errors import InputError
from rwmh_cli.execution.draws import DrawSink, MemoryDraws
from rwmh_cli.execution.group import GroupRun, GroupState
from rwmh_cli.execution.plan import Group, Plan
from rwmh_cli.executors.threads import Threads

SECONDS_BETWEEN_SAVES = 1.0
_LARGEST_SHARE_SAVING = 0.02  # of the time, so a large state is saved less often
_MOST_THREADS = 4096

OnProgress = Callable[[str, float, float, float], None]


class Store:
    """Keeps draws in memory, where nothing outlives the process. A run's folder has a subclass."""

    def restore(self, group: Group) -> GroupState | None:
        return None

    def open_sink(self, group: Group, engine: Engine, scales: Floats) -> DrawSink:
        return MemoryDraws(engine)

    def save(self, group: Group, state: GroupState) -> None:
        pass


@contextmanager
def open_executor(threads: int | None, scheduler: str | None) -> Iterator[Executor]:
    if threads is not None and not (isinstance(threads, int) and 1 <= threads <= _MOST_THREADS):
        raise InputError(f"threads must be a whole number from 1 to {_MOST_THREADS}. Found {threads!r}.")
    if scheduler is None:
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
    for group in groups:
        label = f"{group.label} ({group.index + 1}/{len(groups)})" if len(groups) > 1 else group.label
        dims_left -= group.target.dim
        later = dims_left / group.target.dim
        run = GroupRun(group.plan, group, executor, partial(store.open_sink, group), store.restore(group))
        while not run.finished:
            thin = run.thin
            run.advance()
            stage, done, total = run.progress
            on_progress(f"{label}: {stage}", done, total, later if stage == "sampling" else 0)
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
