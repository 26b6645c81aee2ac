"""The store of a run in progress: draws go to trace files as they are made, and states to checkpoints."""

import time

from rwmh_cli.arrays import Floats
from rwmh_cli.engine.engine import Engine
from rwmh_cli.execution.group import GroupState
from rwmh_cli.execution.plan import Group, Plan
from rwmh_cli.store import checkpoint
from rwmh_cli.store.checkpoint import Saved, checkpoint_name
from rwmh_cli.store.files import Checksum
from rwmh_cli.store.folder import RunFolder
from rwmh_cli.store.recovery import recover
from rwmh_cli.store.trace_writer import TraceSink, trace_names

SECONDS_WORTH_KEEPING = 10  # of sampling; a finished run that took less is cheap to make again

_SMALL_CHECKPOINTS = 1 << 20  # bytes


class FolderStore:
    def __init__(self, folder: RunFolder, plan: Plan) -> None:
        self._folder, self._plan = folder, plan
        self._began = time.monotonic() - folder.manifest.get("timings", {}).get("sampling", 0)
        self._recovered = recover(folder, plan)
        self._sinks: dict[int, TraceSink] = {}
        self._checkpoints: set[str] = set()  # that this process has written

    @property
    def seconds(self) -> float:
        """Of sampling so far, before any interruption too."""
        return round(time.monotonic() - self._began, 3)

    def restore(self, group: Group) -> GroupState | None:
        return self._recovered[group.index].state if group.index in self._recovered else None

    def open_sink(self, group: Group, engine: Engine, scales: Floats) -> TraceSink:
        marks, draws, halvings = dict.fromkeys(trace_names(self._plan, group, scales.tolist()), Checksum()), 0, 0
        if saved := self._recovered.get(group.index):
            marks, draws, halvings = marks | saved.marks, saved.state.draws, saved.state.halvings
        self._sinks[group.index] = TraceSink(self._folder, self._plan, group, engine, marks, draws, halvings)
        return self._sinks[group.index]

    def save(self, group: Group, state: GroupState) -> None:
        sink = self._sinks.get(group.index)
        self._folder.reopen([checkpoint_name(group)])
        self._checkpoints.add(checkpoint_name(group))
        checkpoint.write(self._folder, group, Saved(state, sink.marks() if sink else {}))
        if sink:
            sink.saved()
        if self.seconds > 1:
            self._folder.update(timings={"sampling": self.seconds})

    def checksums(self) -> dict[str, Checksum]:
        """Of the files that this process has worked on, as it leaves them."""
        found = {name: own for sink in self._sinks.values() for name, own in sink.checksums().items()}
        for name in self._checkpoints:
            if (path := self._folder.path / name).exists():
                found[name] = Checksum().plus_files([path])
        return found

    def drop_needless_checkpoints(self, seconds: float) -> None:
        """Those of a finished run serve only to extend it, and a quick one can as well start again."""
        names = [name for name in map(checkpoint_name, self._plan.groups) if (self._folder.path / name).exists()]
        size = sum((self._folder.path / name).stat().st_size for name in names)
        if seconds < SECONDS_WORTH_KEEPING and size > _SMALL_CHECKPOINTS:
            self._folder.remove(names)
