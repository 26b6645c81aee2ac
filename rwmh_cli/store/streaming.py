"""The store of a run in progress: draws go to trace files as they are made, and states to checkpoints."""

import shutil
import time
from pathlib import Path

import numpy as np
import polars as pl

from rwmh_cli.arrays import Floats
from rwmh_cli.config.study import Group, Study
from rwmh_cli.errors import InputError
from rwmh_cli.execution.group import GroupState
from rwmh_cli.execution.plan import first_thin, kept_draws, readable_bytes, trace_bytes
from rwmh_cli.sampling.chains import Engine
from rwmh_cli.store import checkpoint
from rwmh_cli.store.folder import RunFolder
from rwmh_cli.store.spreadsheet import as_text
from rwmh_cli.store.traces import TraceFiles, trace_name

SECONDS_WORTH_KEEPING = 10  # of sampling; a finished run that took less is cheap to make again

_VALUES_AT_ONCE = 1 << 21
_SMALL_CHECKPOINTS = 1 << 20  # bytes


def checkpoint_name(group: Group) -> str:
    return f"checkpoint/{group.proposal.label}_d{group.target.dim}.npz"


def trace_names(study: Study, group: Group, scales: list[float]) -> list[str]:
    return [trace_name(group.proposal.label, scale, group.target.dim, study.traces) for scale in scales]


def claims(traces: list[str]) -> list[str]:
    return [name if name.endswith(".csv") else f"{name}/" for name in traces]


def require_disk(folder: Path, study: Study, for_traces: int, for_rest: int = 0) -> None:
    existing = next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())
    free = shutil.disk_usage(existing).free
    if for_traces + for_rest > free:
        thin = first_thin(study, study.targets[0]) * -(-for_traces // max(int(0.8 * free) - for_rest, 1))
        thin = int(float(f"{thin * 1.5:.1g}")) if thin > 10 else thin
        cure = f"Set thin: {thin} or traces: none" if for_rest < 0.8 * free else "Free some space"
        raise InputError(
            f"This needs about {readable_bytes(for_traces + for_rest)} of disk, and {readable_bytes(free)} is free "
            f"for {folder}. {cure}, or choose another --out."
        )


class TraceSink(TraceFiles):
    def __init__(self, folder: Path, names: list[str], study: Study, group: Group, engine: Engine, draws: int) -> None:
        super().__init__(folder, names, study.chains, len(group.target.column_names))
        self._study, self._group, self._engine, self._draws = study, group, engine, draws
        self._lanes = len(names) * study.chains
        self.rows = engine.trace_record
        self.most_at_once = max(_VALUES_AT_ONCE // (self._lanes * (self._columns + 2)), 1)

    def expect(self, count: int) -> None:
        require_disk(self._folder, self._study, trace_bytes(self._study, self._group, count - self._draws))

    def room(self, first: int, count: int) -> tuple[Floats, int]:
        return np.empty((self._lanes, count, len(self.rows))), first

    def filled(self, first: int, recorded: Floats, thin: int) -> None:
        chains, count, target = self._chains, recorded.shape[1], self._group.target
        counters = {
            "chain": pl.Series(np.tile(np.arange(1, chains + 1, dtype=np.int32), count)),
            "iteration": pl.Series(np.repeat(np.arange(first, first + count) * thin + 1, chains)),
        }
        headings = [as_text(name) for name in target.column_names]
        for file, own in zip(self.files, recorded.reshape(-1, chains, count, len(self.rows)), strict=True):
            by_column = np.ascontiguousarray(own.T).reshape(len(self.rows), -1)
            points, logp, moved = self._engine.trace_columns(by_column.T)
            accepted = pl.Series(moved.astype(np.int8))
            if first == 0:
                accepted = accepted.scatter(range(chains), None)
            values = dict(zip(headings, target.with_reports(points).T, strict=True))
            file.append(pl.DataFrame({**counters, **values, "logp": logp, "accepted": accepted}))
        self._draws = first + count

    def halve(self, count: int) -> None:
        for file in self.files:
            file.keep_rows(np.arange(count * self._chains) // self._chains % 2 == 0)
        self._draws = kept_draws(count, 2)

    def finish(self) -> None:
        for file in self.files:
            file.finish()


class StreamingStore:
    def __init__(self, folder: RunFolder, study: Study) -> None:
        self._folder, self._study = folder, study
        self._restored: dict[int, tuple[int, dict[str, int]]] = {}
        self._sinks: dict[int, TraceSink] = {}
        self._began = time.monotonic() - folder.manifest.get("timings", {}).get("sampling", 0)

    @property
    def seconds(self) -> float:
        """Of sampling so far, before any interruption too."""
        return round(time.monotonic() - self._began, 3)

    def restore(self, group: Group) -> GroupState | None:
        """The last saved state, if the traces still hold all that it had written."""
        name = checkpoint_name(group)
        saved = checkpoint.read(self._folder.path / name) if name in self._folder.files else None
        if saved is None:
            return None
        state, marks = saved
        traces = TraceFiles(self._folder.path, list(marks), self._study.chains, len(group.target.column_names))
        if any(file.mark() < mark for file, mark in zip(traces.files, marks.values(), strict=True)):
            return None
        self._restored[group.index] = state.draws, marks
        return state

    def open_sink(self, group: Group, engine: Engine, scales: Floats) -> TraceSink:
        names = trace_names(self._study, group, scales.tolist())
        self._folder.claim(claims(names))
        draws, marks = self._restored.get(group.index, (0, {}))
        sink = self._sinks[group.index] = TraceSink(self._folder.path, names, self._study, group, engine, draws)
        for name, file in zip(names, sink.files, strict=True):
            file.rewind(marks.get(name, 0))
        return sink

    def save(self, group: Group, state: GroupState) -> None:
        sink = self._sinks.get(group.index)
        marks = {name: file.mark() for name, file in zip(sink.names, sink.files, strict=True)} if sink else {}
        self._folder.write({checkpoint_name(group): checkpoint.encode(state, marks)})
        if self.seconds > 1:
            self._folder.update(timings={"sampling": self.seconds})

    def drop_needless_checkpoints(self, seconds: float) -> None:
        """Those of a finished run serve only to extend it, and a quick one can as well start again."""
        names = [name for name in map(checkpoint_name, self._study.groups) if (self._folder.path / name).exists()]
        size = sum((self._folder.path / name).stat().st_size for name in names)
        if seconds < SECONDS_WORTH_KEEPING and size > _SMALL_CHECKPOINTS:
            self._folder.remove(names)
