"""Draws from any sampler, gathered into one (chain, draw, parameter) array."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from rwmh_cli.arrays import Floats, Ints
from rwmh_cli.errors import InputError, suggest
from rwmh_cli.readers.bookkeeping import is_needed, parameters_and_chains
from rwmh_cli.readers.draw_csv import DrawFile, read_csv_draws
from rwmh_cli.readers.fields import listed, quoted, respelt


@dataclass(frozen=True)
class OutsideDraws:
    """`draws` is (chain, draw, parameter). `notes` tell the user what was left out or changed."""

    names: tuple[str, ...]
    draws: Floats
    notes: tuple[str, ...]
    faults: tuple[str, ...] = ()  # sentences on what the files show to be wrong with the draws; any one bars `ok`
    surplus: tuple[Floats, ...] = ()  # each chain's (draw, parameter) values past the end of the shortest


def read_draws(
    paths: Sequence[Path], chain: str | None = None, ignored: Sequence[str] = (), decimal_mark: str = ""
) -> OutsideDraws:
    """The chains in these files, in the order of the files and then of their chain columns."""
    if not paths:
        raise InputError("Name at least one file of draws.")
    files = [_read(path, paths[:count], chain, ignored, decimal_mark) for count, path in enumerate(paths)]
    known = [name for file in files for name in file.names]
    if unknown := [name for name in ignored if name not in known]:
        raise InputError(f"--ignore: {paths[0]} has no column {quoted(unknown[0])}. {suggest(unknown[0], known)}")
    layouts = [parameters_and_chains(file, chain) for file in files]
    names = layouts[0][0]
    notes = [note for file in files for note in file.notes]
    chains = []
    for file, (own_names, own_chains) in zip(files, layouts, strict=True):
        columns = dict(zip(respelt(own_names, names), own_names, strict=True))
        if differing := sorted(set(names) ^ set(columns)):
            raise InputError(
                f"{paths[0]} and {file.path} have different columns: only one has numbers for {listed(differing)}. "
                "Give chains of the same model together, or leave those columns out with --ignore."
            )
        file.frame = file.frame[[columns[name] for name in names]]
        chains += [(file, rows) for rows in own_chains]

    shortest, longest = (pick(len(rows) for _, rows in chains) for pick in (min, max))
    if shortest < longest:
        notes.append(f"The chains have from {shortest:,} to {longest:,} draws. Each was cut to its first {shortest:,}.")
    draws, surplus = np.empty((len(chains), shortest, len(names))), []
    for kept, (file, rows) in zip(draws, chains, strict=True):
        kept[:] = file.frame[rows[:shortest]].to_numpy()
        surplus.append(file.frame[rows[shortest:]].to_numpy())
    faults = [fault for file in files for fault in file.faults] + _gaps(chains, draws, surplus)
    return OutsideDraws(tuple(names), draws, tuple(dict.fromkeys(notes)), tuple(faults), tuple(surplus))


def _gaps(chains: list[tuple[DrawFile, Ints]], draws: Floats, surplus: list[Floats]) -> list[str]:
    """A sentence on the first draw that is not finite, in a column that has some numbers."""
    has_numbers = np.isfinite(draws).any(axis=(0, 1)) | np.isfinite(np.concatenate(surplus)).any(axis=0)
    for (file, rows), kept, rest in zip(chains, draws, surplus, strict=True):
        is_gap = ~np.vstack([np.isfinite(kept), np.isfinite(rest)]) & has_numbers
        if is_gap.any():
            draw, column = divmod(int(is_gap.argmax()), kept.shape[1])
            return [
                f"{file.place(rows[draw], file.frame.columns[column])}: the draw is missing or infinite. "
                "Find out why the sampler wrote it, or leave the column out with --ignore."
            ]
    return []


def _read(path: Path, earlier: Sequence[Path], chain: str | None, ignored: Sequence[str], mark: str) -> DrawFile:
    def is_read(name: str) -> bool:
        return name == chain or (is_needed(name) and name not in ignored)

    try:
        if twin := next(filter(path.samefile, earlier), None):
            raise InputError(f"{twin} and {path} are the same file. A chain given twice would flatter R-hat.")
        if path.is_dir() or path.suffix.lower() == ".parquet":
            if not (parts := sorted(path.glob("*.parquet")) if path.is_dir() else [path]):
                raise InputError(f"{path} is a folder with no Parquet parts in it. Name the files of draws themselves.")
            frame = pl.read_parquet(parts, glob=False).cast({pl.selectors.numeric() | pl.selectors.boolean(): float})
            file = DrawFile(path, frame.columns, pl.DataFrame([column for column in frame if is_read(column.name)]))
        else:
            file = read_csv_draws(path, is_read, mark)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
    except pl.exceptions.PolarsError as error:
        raise InputError(f"Cannot read {path} as Parquet: {error}") from None
    if chain is not None and chain not in file.names:
        raise InputError(f"--chain: {path} has no column {quoted(chain)}. {suggest(chain, file.names)}")
    return file
