"""Trace files: written as the draws are made, cut back to a checkpoint, and read within a memory budget."""

import io
import os
from collections.abc import Iterator
from itertools import compress
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rwmh_cli.arrays import Floats
from rwmh_cli.errors import InputError
from rwmh_cli.execution.draws import stride_within
from rwmh_cli.results.cell import scale_text
from rwmh_cli.store.folder import PARQUET_PARTS, UNFINISHED, write_whole

DRAWS_ANALYSED = 1 << 22  # of one parameter of one cell, over all chains
VALUES_ANALYSED = 10_000_000  # of one cell

_BYTES_READ_AT_ONCE = 1 << 23
_VALUES_A_PART = 1 << 21
_VALUES_WAITING = 1 << 23  # for their parts to fill, over all cells


def _read_header(file: BinaryIO) -> bytes:
    header = file.readline()
    while header.count(b'"') % 2 and (more := file.readline()):  # a label with a line break in it
        header += more
    return header


class CsvTrace:
    """It has a second ending until the run is over, so that a file named .csv is always whole."""

    def __init__(self, path: Path) -> None:
        self._finished, self._unfinished = path, path.with_name(path.name + UNFINISHED)

    @property
    def _path(self) -> Path:
        return self._unfinished if self._unfinished.exists() else self._finished

    def mark(self) -> int:
        """How much is safely written."""
        return self._path.stat().st_size if self._path.exists() else 0

    def rewind(self, mark: int) -> None:
        self._finished.parent.mkdir(exist_ok=True)
        if self.mark() != mark:
            os.truncate(self._path.replace(self._unfinished), mark)

    def append(self, rows: pl.DataFrame) -> None:
        if self._finished.exists():
            self._finished.replace(self._unfinished)
        with self._unfinished.open("ab") as file:
            rows.write_csv(file, include_header=file.tell() == 0)

    def keep_rows(self, kept: NDArray[np.bool_]) -> None:
        with self._path.open("rb") as file:
            content = b"".join([_read_header(file), *compress(file, kept)])
        self._path.replace(self._unfinished).write_bytes(content)

    def finish(self) -> None:
        self._path.replace(self._finished)

    def pieces(self, columns: int) -> Iterator[pl.DataFrame]:
        """The parameters' columns. Polars would map the whole file into memory, so it is given blocks."""
        schema = {str(column): pl.Float64 for column in range(columns + 4)}
        with self._path.open("rb") as file:
            _read_header(file)
            while block := file.read(_BYTES_READ_AT_ONCE) + file.readline():
                yield pl.read_csv(block, has_header=False, schema=schema, columns=list(range(2, 2 + columns)))


class ParquetTrace:
    """Parts have a fixed number of rows, so that their bytes do not depend on when the run was saved or stopped."""

    def __init__(self, path: Path, columns: int, cells: int) -> None:
        self._folder, self._rows_a_part = path, max(min(_VALUES_A_PART, _VALUES_WAITING // cells) // (columns + 4), 16)
        self._whole_parts, self._waiting, self._saved = 0, list[pl.DataFrame](), True

    def _part(self, number: int) -> Path:
        return self._folder / PARQUET_PARTS.replace("*", f"{number:08d}")

    def _parts(self) -> list[Path]:
        return sorted(self._folder.glob(PARQUET_PARTS))

    def _write(self, rows: pl.DataFrame) -> None:
        buffer = io.BytesIO()
        rows.rechunk().write_parquet(buffer, compression="lz4")
        write_whole(self._part(self._whole_parts), buffer.getvalue())

    def mark(self) -> int:
        """How many rows are safely written."""
        self.finish()
        parts = self._parts()
        if not parts or parts[-1] != self._part(len(parts) - 1):
            return 0
        try:
            return (len(parts) - 1) * self._rows_a_part + len(pl.read_parquet(parts[-1].read_bytes(), columns=[0]))
        except pl.exceptions.PolarsError:
            return 0

    def rewind(self, mark: int) -> None:
        self._whole_parts, rest = divmod(mark, self._rows_a_part)
        for part in reversed(self._parts()[self._whole_parts + bool(rest) :]):
            part.unlink()
        for part in self._folder.glob(PARQUET_PARTS + UNFINISHED):
            part.unlink()
        self._waiting = [pl.read_parquet(self._part(self._whole_parts).read_bytes()).head(rest)] if rest else []
        self._saved = False

    def append(self, rows: pl.DataFrame) -> None:
        waiting = pl.concat([*self._waiting, rows.clone()])
        while len(waiting) >= self._rows_a_part:
            self._write(waiting.head(self._rows_a_part))
            waiting, self._whole_parts = waiting.slice(self._rows_a_part), self._whole_parts + 1
        self._waiting, self._saved = [waiting.rechunk()] if len(waiting) else [], False

    def keep_rows(self, kept: NDArray[np.bool_]) -> None:
        self.finish()
        rows = pl.concat([pl.read_parquet(part.read_bytes()) for part in self._parts()])
        self.rewind(0)
        self.append(rows.filter(pl.Series(kept)))

    def finish(self) -> None:
        if self._waiting and not self._saved:
            self._write(self._waiting[0])
        self._saved = True

    def pieces(self, columns: int) -> Iterator[pl.DataFrame]:
        self.finish()
        for part in self._parts():
            yield pl.read_parquet(part.read_bytes(), columns=list(range(2, 2 + columns)))


def trace_name(family: str, scale: float, dim: int, kind: str) -> str:
    """Within the run's folder. Parquet traces are a folder."""
    return f"traces/{family}_{scale_text(scale)}_d{dim}.{kind}"


class TraceFiles:
    """The traces of some cells with the same chains and columns."""

    def __init__(self, folder: Path, names: list[str], chains: int, columns: int) -> None:
        self.names, self._folder, self._chains, self._columns = names, folder, chains, columns
        self.files = [
            CsvTrace(folder / name) if name.endswith(".csv") else ParquetTrace(folder / name, columns, len(names))
            for name in names
        ]

    def stride_for(self, count: int) -> int:
        return stride_within(min(DRAWS_ANALYSED * self._columns, VALUES_ANALYSED), count, self._chains, self._columns)

    def read(self, cell: int, count: int, stride: int) -> Floats:
        chains, wanted, row, filled = self._chains, count * self._chains, 0, 0
        kept = np.empty((-(-count // stride) * chains, self._columns))
        try:
            for piece in self.files[cell].pieces(self._columns):
                values = piece.head(wanted - row).to_numpy()
                numbers, row = np.arange(row, row + len(values)), row + len(values)
                values = values[numbers // chains % stride == 0] if stride > 1 else values
                kept[filled : filled + len(values)] = values
                filled += len(values)
                if row == wanted:
                    return kept.reshape(-1, chains, self._columns).swapaxes(0, 1)
        except (FileNotFoundError, pl.exceptions.PolarsError):
            pass
        path = self._folder / self.names[cell]
        raise InputError(f"{path} is missing, cut short or changed. Running the folder's config.yaml makes it again.")
