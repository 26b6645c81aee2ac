"""The state of a set of chains. It is stored in tiles for the compiled code, and read as (scale, chain, ...) arrays."""

from dataclasses import dataclass

import numpy as np

from rwmh_cli.arrays import Floats
from rwmh_cli.engine.density import widest_vector
from rwmh_cli.engine.layout import BLOCK, Layout, history_layout, pitch_for, state_layout
from rwmh_cli.engine.streams import Purpose, generator_states
from rwmh_cli.engine.sums import Snapshots, Sums
from rwmh_cli.engine.tiling import Tiling, tile_lanes
from rwmh_cli.moves.move import Cycle
from rwmh_cli.targets.python import PythonDensity
from rwmh_cli.targets.target import Target

_POINTS = ("free", "values", "centres", "sums", "squares")  # fields that have a row a coordinate
_TOTALS = ("accepted", "jumps", "invalid", "sums", "squares")


@dataclass
class Chains:
    tiling: Tiling
    layout: Layout
    dim: int
    state: Floats  # (tile, vector, row, lane)
    tunings: list[Floats | None]  # one a move
    generators: np.ndarray | None = None
    history: Floats | None = None  # as the state
    steps: int = 0

    @classmethod
    def blank(cls, target: Target, cycle: Cycle, scales: int, chains: int, free_scale: bool) -> "Chains":
        """With `free_scale`, bounded parameters move on their log or logit scale."""
        vectorized = isinstance(target.log_density, PythonDensity) and target.log_density.vectorized
        tiling = tile_lanes(scales, chains, widest_vector(target), vectorized)
        transformed = free_scale and any(parameter.constrained for parameter in target.parameters)
        pitch = pitch_for(target.dim)
        layout = state_layout(pitch, transformed, [move.state_rows(pitch) for move in cycle])
        return cls(tiling, layout, target.dim, tiling.zeros(layout.rows), [None] * len(cycle))

    def __getitem__(self, field: str) -> Floats:
        """A copy of a field of the state. One that is a single number for each chain has no third axis."""
        return self.tiling.read(self.state[:, :, self._rows(field)])

    def __setitem__(self, field: str, values: Floats | float) -> None:
        self.tiling.write(self.state[:, :, self._rows(field)], values)

    def _rows(self, field: str) -> slice | int:
        first, rows = self.layout.fields[field]
        if field in _POINTS:
            return slice(first, first + min(rows, self.dim))
        return slice(first, first + rows) if field.startswith("of_move") else first

    @property
    def points(self) -> Floats:
        """All that `go_to` needs to put a chain where one of these is."""
        return self.rows(range(self.layout["proposal"]))

    def go_to(self, points: Floats) -> None:
        self.tiling.write(self.state[:, :, : self.layout["proposal"]], points)

    def rows(self, rows: range) -> Floats:
        """What a record of the present state would hold."""
        return self.tiling.read(self.state[:, :, rows.start : rows.stop])

    def begin(self, seed: int, purpose: Purpose) -> None:
        """Switches to the streams of another purpose, and starts the counts and sums afresh."""
        self.generators = self.tiling.tiled_generators(generator_states(seed, purpose, self.tiling.chains))
        self.steps, self.history = 0, None
        self.state[:, :, self._rows("centres")] = self.state[:, :, self._rows("values")]
        for field in _TOTALS:
            self.state[:, :, self._rows(field)] = 0
        self.state[:, :, self.layout["of_move0"] :] = 0

    def make_room_for_sums(self, steps: int) -> None:
        rows, old = history_layout(pitch_for(self.dim), steps).rows, self.history
        if old is None or old.shape[2] < rows:
            self.history = self.tiling.zeros(rows)
            if old is not None:
                self.history[:, :, : old.shape[2]] = old

    def sums(self) -> Sums:
        history, blocks = self._history(), self.steps // BLOCK
        return Sums(
            steps=self.steps,
            **{field: self[field] for field in (*_TOTALS, "centres")},
            accepted_snapshots=_snapshots(history["accepted_snapshots"], blocks),
            moment_snapshots=_snapshots(history["moment_snapshots"], blocks),
            batch_sums=history["batches"][..., 0, :],
            batch_squares=history["batches"][..., 1, :],
        )

    def _history(self) -> dict[str, Floats]:
        assert self.history is not None
        history, pitch = self.tiling.read(self.history), pitch_for(self.dim)
        arrays = {}
        for name, (first, rows) in history_layout(pitch, self.steps).fields.items():
            own = history[..., first : first + rows]
            if name != "accepted_snapshots":
                own = own.reshape(*own.shape[:2], rows // (2 * pitch), 2, pitch)[..., : self.dim]
            arrays[name] = own
        return arrays

    def saved(self) -> dict[str, np.ndarray]:
        """Everything, by name, in a form that does not depend on the tiles or the layout."""
        arrays = {field: self[field] for field in self.layout.fields if field != "proposal"}
        arrays |= {f"tuning{index}": own for index, own in enumerate(self.tunings) if own is not None}
        if self.generators is not None:
            arrays["generators"] = self.tiling.generators_by_chain(self.generators)
        if self.history is not None:
            arrays |= self._history()
        return arrays | {"steps": np.array(self.steps)}

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        for field in self.layout.fields.keys() & arrays.keys():
            self[field] = arrays[field]
        self.tunings = [arrays.get(f"tuning{index}") for index in range(len(self.tunings))]
        self.steps = int(arrays["steps"])
        if "generators" in arrays:
            self.generators = self.tiling.tiled_generators(arrays["generators"])
        if "batches" in arrays:
            self.make_room_for_sums(self.steps)
            assert self.history is not None
            pitch = pitch_for(self.dim)
            for name, (first, rows) in history_layout(pitch, self.steps).fields.items():
                own = arrays[name]
                if name != "accepted_snapshots":
                    own = np.pad(own, [(0, 0)] * 4 + [(0, pitch - self.dim)])
                self.tiling.write(self.history[:, :, first : first + rows], own.reshape(*own.shape[:2], rows))


def _snapshots(stored: Floats, blocks: int) -> Snapshots:
    doublings = (blocks // stored.shape[2]).bit_length()
    return Snapshots(stored[:, :, : blocks >> doublings], BLOCK << doublings)
