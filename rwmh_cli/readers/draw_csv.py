"""A CSV file of draws from any sampler, as columns of numbers."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from rwmh_cli.arrays import Floats, Ints
from rwmh_cli.errors import InputError
from rwmh_cli.readers.cells import (
    MISSING,
    MISSING_VALUE,
    decimal_mark,
    looks_numeric,
    meant_as_numbers,
    parse_numbers,
    why_not_a_number,
)
from rwmh_cli.readers.delimited import COMMENT, Header, decode, first_lines, possible_headers, split_rows
from rwmh_cli.readers.draw_columns import DrawColumns, column_roles
from rwmh_cli.readers.totals import refuse_summary

if TYPE_CHECKING:
    import polars as pl

# Text is parsed a block at a time, so that memory follows the numbers and not their digits.
_BLOCK_BYTES = 2**23
_SAMPLED_ROWS = 1000


def read_csv_draws(path: Path) -> DrawColumns:
    with path.open("rb") as stream:
        blocks = _blocks(stream, str(path))
        head = next(blocks, "")
        header = _find_header(first_lines(head), str(path))
        *above, body = head.split("\n", header.line)
        reader = _BlockReader(header)
        for text in chain([body], blocks):
            reader.add(text)
    return reader.result(_saved_warmup("\n".join(above)))


def _blocks(stream: BinaryIO, filename: str) -> Iterator[str]:
    while block := stream.read(_BLOCK_BYTES) + stream.readline():
        # A quoted cell may run over the end of the line.
        in_quotes = b'"' in block and block.count(b'"') % 2
        rest = []
        while in_quotes and (line := stream.readline()):
            rest.append(line)
            in_quotes = line.count(b'"') % 2 == 0
        yield decode(block + b"".join(rest), filename)


def _find_header(lines: list[str], filename: str) -> Header:
    """The line of names above the first row of numbers."""
    readings = list(possible_headers(lines, filename, comments=True))
    headers = [line for line in readings if not _has_draws(line.names) and _has_draws(line.next_row)]
    header = max(headers, key=lambda line: (line.fits_next_row, len(line.named)), default=None)
    for line in reversed(readings):
        # Of two full lines of words, the lower holds units or remarks, and must not lend the columns its names.
        if header and line.line == header.line - 1 and line.next_row == header.names and _is_full(line):
            header = line
    first_draws = next((line for line in readings if line.named and all(map(_is_draw, line.named))), None)
    if first_draws is None:
        if header is None:
            raise InputError(
                f"{filename} has no line of names with numbers under it. Give each column a name that is not a number, "
                "and put commas, semicolons or tabs between the columns."
            )
        return header
    # Numbers above the header belong to a title only if they are too few to be a row.
    if header and (header.line < first_draws.line or len(first_draws.named) < len(header.named)):
        return header
    # NumPy's savetxt writes the names as a comment.
    if first_draws.line > 1 and COMMENT.match(above := lines[first_draws.line - 2]):
        for line in possible_headers([above.lstrip("# ")], filename):
            # Above a single column, any remark would fit.
            if len(line.names) == len(first_draws.names) and (len(line.names) > 1 or " " not in line.names[0]):
                return replace(line, line=first_draws.line - 1)
    raise InputError(f"{first_draws.place(first_draws.line)} has numbers where names should be. Add a line of names.")


def _is_full(line: Header) -> bool:
    return len(line.named) == len(line.next_row) > 1 and not _has_draws(line.names)


def _is_draw(cell: str) -> bool:
    return looks_numeric(cell) or cell in MISSING or cell.lstrip("+-").casefold() == "inf"


def _has_draws(cells: list[str]) -> bool:
    return any(_is_draw(cell) for cell in cells if cell)


def _saved_warmup(preamble: str) -> int:
    """How many rows of warm-up the settings at the top of a CmdStan or RStan file say that it holds."""
    pairs = re.findall(r"^#\s*(\w+)\s*=\s*(\w+)", preamble, flags=re.MULTILINE)
    # Old versions give save_warmup twice; the sampler's own comes first.
    settings = {key: value.lower() for key, value in reversed(pairs)}
    if settings.get("save_warmup") not in ("1", "true") or settings.get("algorithm") == "fixed_param":
        return 0
    steps, thin = settings.get("num_warmup", settings.get("warmup", "")), settings.get("thin", "1")
    return math.ceil(int(steps) / max(int(thin), 1)) if steps.isdecimal() and thin.isdecimal() else 0


class _BlockReader:
    """Turns blocks of rows into numbers. A sample of the first settles the decimal mark and which columns are text."""

    def __init__(self, header: Header) -> None:
        self._header = header
        self._parameters, self._chain_name, self._counter_name = column_roles(header.names, header.filename)
        used = [*self._parameters, self._chain_name, self._counter_name]
        self._positions = {name: header.position(name) for name in used if name}
        self._next_line = header.line + 1
        self._mark = "."
        self._text: set[str] = set()
        self._numeric: list[str] = []
        self._last_rows: tuple[pl.DataFrame, Ints] | None = None
        self._values: list[Floats] = []
        self._chains: list[np.ndarray] = []
        self._counter: list[Floats] = []

    def add(self, text: str) -> None:
        cells, lines = split_rows(text, self._next_line, self._header, comments=True)
        self._next_line += text.count("\n")
        if not len(lines):
            return
        self._last_rows = cells, lines
        if "#" not in text:
            self._header.refuse_gaps(lines)
        if not self._values:
            self._settle_columns(cells.gather_every(1 + cells.height // _SAMPLED_ROWS))
        self._values.append(self._numbers(cells, lines, self._numeric))
        if self._chain_name:
            self._chains.append(self._keys(cells, lines, self._chain_name))
        if self._counter_name:
            self._counter.append(self._keys(cells, lines, self._counter_name))

    def result(self, warmup: int) -> DrawColumns:
        if self._last_rows is None:
            raise InputError(f"{self._header.filename} has no draws.")
        refuse_summary(self._header, *self._last_rows)
        return DrawColumns(
            self._numeric,
            np.concatenate(self._values),
            np.concatenate(self._chains) if self._chains else None,
            np.concatenate(self._counter) if self._counter else None,
            [name for name in self._parameters if name in self._text],
            warmup,
        )

    def _settle_columns(self, cells: pl.DataFrame) -> None:
        names = list(self._positions)
        stacked = self._stacked(cells, names)
        self._mark = decimal_mark(self._header.separator, stacked, [])
        values, words = parse_numbers(stacked, self._mark)
        votes = np.where(meant_as_numbers(stacked) | ~np.isnan(values), -1, words)
        mostly_words = votes.reshape(len(names), -1).sum(axis=1) > 0
        self._text = {name for name, is_text in zip(names, mostly_words, strict=True) if is_text}
        self._numeric = [name for name in self._parameters if name not in self._text]

    def _stacked(self, cells: pl.DataFrame, names: list[str]) -> pl.Series:
        """Columns end to end, so that a file with thousands of them costs no more calls than one with few."""
        import polars as pl

        return pl.concat([cells.to_series(self._positions[name]) for name in names])

    def _numbers(self, cells: pl.DataFrame, lines: Ints, names: list[str]) -> Floats:
        if not names:
            return np.empty((len(lines), 0))
        stacked = self._stacked(cells, names)
        values, words = parse_numbers(stacked, self._mark)
        if words.any():
            first = int(words.argmax())
            column, row = divmod(first, len(lines))
            fault = why_not_a_number(stacked[first], self._mark)
            raise InputError(f"{self._header.place(lines[row], names[column])}: {fault}")
        return values.reshape(len(names), -1).T

    def _keys(self, cells: pl.DataFrame, lines: Ints, name: str) -> np.ndarray:
        """A chain or counter column, in which every row needs a value."""
        if name == self._chain_name and name in self._text:
            keys = self._stacked(cells, [name]).fill_null("").str.strip_chars().to_numpy().astype(str)
            missing = np.isin(keys, MISSING)
        else:
            keys = self._numbers(cells, lines, [name])[:, 0]
            missing = np.isnan(keys)
        if missing.any():
            place = self._header.place(lines[missing.argmax()], name)
            raise InputError(f"{place}: {MISSING_VALUE}")
        return keys
