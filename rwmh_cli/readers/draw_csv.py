"""A CSV file of draws from any sampler, as a frame of numbers and texts."""

import dataclasses
import math
import re
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl

from rwmh_cli.arrays import Ints
from rwmh_cli.errors import InputError
from rwmh_cli.readers.fields import MISSING, NUMBER, THOUSANDS, Notation, matches, quoted
from rwmh_cli.readers.header import find_header
from rwmh_cli.readers.rows import Header, decode

_BLOCK_BYTES = 2**23  # text is parsed a block at a time, so that memory follows the numbers and not their digits
_SAMPLED_ROWS = 100  # enough to tell a column of text from one of numbers
_FEWEST_FOR_A_RANGE = 10  # rows that show what a column's values look like
_NOT_MCMC = ("variational", "optimize", "pathfinder", "laplace")
_NOT_MCMC_COLUMNS = {"log_g__", "log_q__", "lp_approx__"}


@dataclasses.dataclass
class DrawFile:
    path: Path
    names: list[str]  # with those of the columns that were not read
    frame: pl.DataFrame
    lines: Ints | None = None
    warmup: int = 0  # rows at the start of each chain
    notes: list[str] = dataclasses.field(default_factory=list)
    faults: list[str] = dataclasses.field(default_factory=list)

    def place(self, row: int, column: str) -> str:
        where = f"row {row + 1}" if self.lines is None else f"line {self.lines[row]}"
        return f"{self.path}, {where}, column {quoted(column)}"


def read_csv_draws(path: Path, is_needed: Callable[[str], bool], stated_mark: str) -> DrawFile:
    blocks = _blocks(path)
    head = next(blocks, "")
    header = find_header(head, str(path))
    *above, body = head.split("\n", header.line)
    # CmdStan and RStan start with their settings. Old versions give save_warmup twice; the sampler's comes first.
    settings = dict(reversed(re.findall(r"(?m)^#\s*(\w+)\s*=\s*(\w+)", "\n".join(above).lower())))
    if settings.get("method") in _NOT_MCMC or not _NOT_MCMC_COLUMNS.isdisjoint(header.names):
        raise InputError(f"{path} is not a chain: it comes from one of Stan's approximations. Give output of 'sample'.")
    names = [name or f"Unnamed: {position}" for position, name in enumerate(header.names)]  # as pandas has them
    if not any(map(is_needed, names)):
        raise InputError(f"{path} has only bookkeeping columns, or those that --ignore names.")
    header.refuse_twins(filter(is_needed, header.names))
    parts, all_lines = [], []
    texts, mark = None, stated_mark  # settled by the first rows that can
    next_line = header.line + 1
    for text in chain([body], blocks):
        columns, lines = header.rows(text, next_line, comments=True)
        next_line += text.count("\n")
        if len(lines):
            fields = {name: column for name, column in zip(names, columns, strict=True) if is_needed(name)}
            texts = _text_columns(fields) if texts is None else texts
            mark = mark or header.decimal_mark([pl.concat(fields.values())])
            labels = [fields.pop(name).str.strip_chars().cast(pl.Categorical).alias(name) for name in texts]
            parts.append(pl.DataFrame([*_numbers(header, fields, lines, Notation(mark, bool(stated_mark))), *labels]))
            all_lines.append(lines.astype(np.int32))
    file = DrawFile(path, names, pl.concat(parts), np.concatenate(all_lines), _saved_warmup(settings))
    if not text.endswith("\n") and _looks_cut(columns[-1], Notation(mark)):
        file.frame = file.frame[:-1]
        file.notes.append(f"Left out {header.place(lines[-1])}: it has no line end, and looks cut short.")
    return file


def _blocks(path: Path) -> Iterator[str]:
    with path.open("rb") as stream:
        while block := stream.read(_BLOCK_BYTES) + stream.readline():
            # A quoted field may run over the end of the line.
            while b'"' in block and block.count(b'"') % 2 and (more := stream.read(len(block)) + stream.readline()):
                block += more
            yield decode(block, str(path))


def _saved_warmup(settings: dict[str, str]) -> int:
    if settings.get("save_warmup") not in ("1", "true") or settings.get("algorithm") == "fixed_param":
        return 0
    steps, thin = settings.get("num_warmup", settings.get("warmup", "")), settings.get("thin", "1")
    return math.ceil(int(steps) / max(int(thin), 1)) if steps.isdecimal() and thin.isdecimal() else 0


def _text_columns(fields: dict[str, pl.Series]) -> list[str]:
    """Those with more words than numbers, in anybody's notation."""
    sample = pl.concat([column.gather_every(1 + len(column) // _SAMPLED_ROWS) for column in fields.values()])
    is_number = matches(sample, f"{NUMBER}|{THOUSANDS}|(?i:true|false|[-+]?inf(?:inity)?)").to_numpy()
    votes = np.where(is_number, -1, ~matches(sample, MISSING).to_numpy())
    return [name for name, own in zip(fields, votes.reshape(len(fields), -1), strict=True) if own.sum() > 0]


def _numbers(header: Header, fields: dict[str, pl.Series], lines: Ints, notation: Notation) -> list[pl.Series]:
    if not fields:
        return []
    stacked = pl.concat(fields.values())  # so that thousands of columns cost no more calls than a few
    values, word = notation.parse(stacked)
    if word is not None:
        column, row = divmod(word, len(lines))
        place = header.place(lines[row], list(fields)[column])
        raise InputError(f"{place}: {notation.fault(stacked[word], '--decimal')}")
    return [pl.Series(name, own) for name, own in zip(fields, values.reshape(len(fields), -1), strict=True)]


def _looks_cut(column: pl.Series, notation: Notation) -> bool:
    """Whether the last field is shorter than is usual, and is empty or outside the range of the others."""
    if len(column) < _FEWEST_FOR_A_RANGE:
        return False
    values, lengths = notation.parse(column)[0], column.str.len_chars().to_numpy()
    is_outside = values[-1] < values[:-1].min() or values[-1] > values[:-1].max()
    return lengths[-1] < np.median(lengths) and (is_outside or not lengths[-1])
