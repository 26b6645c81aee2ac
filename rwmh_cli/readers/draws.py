"""Draws from any sampler, gathered into one (chain, draw, parameter) array."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rwmh_cli.arrays import Floats, Ints
from rwmh_cli.errors import InputError
from rwmh_cli.readers.cells import quoted
from rwmh_cli.readers.draw_columns import DrawColumns, column_roles
from rwmh_cli.readers.draw_csv import read_csv_draws

_MOST_NAMES_LISTED = 6


@dataclass(frozen=True)
class OutsideDraws:
    """`draws` is (chain, draw, parameter). `notes` tell the user what was left out or changed."""

    names: tuple[str, ...]
    draws: Floats
    notes: tuple[str, ...]
    faults: tuple[str, ...] = ()  # sentences on what the files show to be wrong with the draws; any one bars `ok`


def read_draws(paths: Sequence[Path]) -> OutsideDraws:
    """The chains in these files, in the order of the files and then of their chain columns."""
    if not paths:
        raise InputError("Name at least one file of draws.")
    files = _read_each(paths)
    names = files[paths[0]].names
    notes: list[str] = []
    chains: list[tuple[DrawColumns, Ints, Ints]] = []
    for path, file in files.items():
        if not file.names:
            raise InputError(f"{path} has text, not plain numbers, under {_listed(file.text_columns)}.")
        if differing := sorted(set(names) ^ set(file.names)):
            raise InputError(
                f"{paths[0]} and {path} have different columns: only one has numbers for {_listed(differing)}. "
                "Give chains of the same model together."
            )
        if file.text_columns:
            notes.append(f"Left out columns that hold text: {_listed(file.text_columns)}.")
        if file.warmup:
            notes.append(f"Left out the first {file.warmup:,} draws of {path}, which are saved warm-up.")
        positions = {name: position for position, name in enumerate(file.names)}
        columns = np.array([positions[name] for name in names])
        chains += [(file, rows, columns) for rows in _rows_of_chains(file, path, notes)]

    lengths = [len(rows) for _, rows, _ in chains]
    shortest = min(lengths)
    if shortest < max(lengths):
        notes.append(
            f"The chains have from {shortest:,} to {max(lengths):,} draws. Each was cut to its first {shortest:,}."
        )
    draws = np.empty((len(chains), shortest, len(names)))
    for chain, (file, rows, columns) in zip(draws, chains, strict=True):
        chain[:] = file.values[rows[:shortest, None], columns]
    return OutsideDraws(tuple(names), draws, tuple(dict.fromkeys(notes)))


def _read_each(paths: Sequence[Path]) -> dict[Path, DrawColumns]:
    files: dict[Path, DrawColumns] = {}
    for path in paths:
        try:
            if earlier := next(filter(path.samefile, files), None):
                raise InputError(f"{earlier} and {path} are the same file. A chain given twice would flatter R-hat.")
            is_parquet = path.is_dir() or path.suffix.lower() == ".parquet"
            files[path] = _read_parquet(path) if is_parquet else read_csv_draws(path)
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
    return files


def _read_parquet(path: Path) -> DrawColumns:
    import polars as pl

    parts = sorted(path.glob("*.parquet")) if path.is_dir() else [path]
    if not parts:
        raise InputError(f"{path} is a folder with no Parquet parts in it. Name the files of draws themselves.")
    try:
        frame = pl.read_parquet(parts, glob=False)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"Cannot read {path} as Parquet: {error}") from None
    parameters, chain_name, counter_name = column_roles(frame.columns, str(path))
    kinds = frame.schema
    names = [name for name in parameters if kinds[name].is_numeric() or kinds[name] == pl.Boolean]
    for name in filter(None, (chain_name, counter_name)):
        if frame[name].null_count():
            raise InputError(f"{path}, column '{name}': a value is missing. Every row needs one.")
    return DrawColumns(
        names,
        pl.DataFrame([frame[name].cast(pl.Float64) for name in names]).to_numpy(),
        frame[chain_name].to_numpy() if chain_name else None,
        frame[counter_name].cast(pl.Float64, strict=False).to_numpy() if counter_name else None,
        [name for name in parameters if name not in names],
    )


def _rows_of_chains(file: DrawColumns, path: Path, notes: list[str]) -> Iterator[Ints]:
    """Each chain's rows after warm-up, in the order in which they were drawn."""
    if file.chains is None:
        groups = [np.arange(len(file.values))]
    else:
        order = np.argsort(file.chains, kind="stable")
        labels = file.chains[order]
        groups = np.split(order, np.flatnonzero(labels[1:] != labels[:-1]) + 1)
    for rows in groups:
        if file.counter is not None and (np.diff(file.counter[rows]) <= 0).any():
            rows = rows[np.argsort(file.counter[rows], kind="stable")]
            if (repeats := np.flatnonzero(np.diff(file.counter[rows]) == 0)).size:
                raise InputError(
                    f"{path} has iteration {file.counter[rows[repeats[0]]]:.15g} more than once in a chain. "
                    "Tell the chains apart with a column named 'chain', and give each draw one row."
                )
            notes.append(f"The rows of {path} were put in order of iteration.")
        if len(rows) <= file.warmup:
            raise InputError(f"{path} has no draws" + (" after its saved warm-up." if file.warmup else "."))
        yield rows[file.warmup :]


def _listed(names: list[str]) -> str:
    more = len(names) - _MOST_NAMES_LISTED
    return ", ".join(map(quoted, names[:_MOST_NAMES_LISTED])) + (f" and {more:,} more" if more > 0 else "")
