"""The data that a model uses, from a delimited file or given inline."""

from __future__ import annotations

import math
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from decimal import Decimal
from difflib import get_close_matches
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np

from rwmh_cli.arrays import Floats, Ints
from rwmh_cli.errors import InputError, suggest
from rwmh_cli.readers.cells import (
    MISSING,
    MISSING_VALUE,
    decimal_mark,
    looks_numeric,
    parse_numbers,
    quoted,
    why_not_a_number,
)
from rwmh_cli.readers.delimited import Header, decode, first_lines, possible_headers, split_rows
from rwmh_cli.readers.totals import refuse_summary

if TYPE_CHECKING:
    import polars as pl


class Table(ABC):
    """Named columns. A value is checked when its column is asked for, so unused columns may hold anything."""

    names: list[str]

    @staticmethod
    def read(raw: bytes, filename: str, wanted: Collection[str]) -> Table:
        """The table under the line that names the `wanted` columns, or that comes nearest to doing so."""
        text = decode(raw, filename)
        headers = [header for header in possible_headers(first_lines(text), filename) if header.named]
        if not headers:
            raise InputError(f"{filename} is empty. It needs a line of column names, then a line for each row.")
        most = max(len(set(wanted).intersection(header.names)) for header in headers)
        best = [header for header in headers if len(set(wanted).intersection(header.names)) == most]
        return _FileTable(text, max(best, key=lambda header: _plausibility(header, wanted)))

    @staticmethod
    def inline(columns: Mapping[str, object]) -> Table:
        """Each value is a number, a list of numbers or texts, or a list of equal rows."""
        return _InlineTable(columns)

    @abstractmethod
    def place(self, row: int) -> str:
        """Where a row, counted from 0, is for the user."""

    def numbers(self, name: str) -> Floats:
        """A column's finite numbers: 0-d for a single number and 2-d for a matrix."""
        self._require(name)
        values = self._values(name)
        if not np.isfinite(values).all():
            first = int(np.isfinite(values).argmin())
            infinite = "the value is infinite. Write a finite number or remove the row."
            raise self._fault(name, first, MISSING_VALUE if np.isnan(values[first]) else infinite)
        return values.reshape(self._shape(name))

    def labels(self, name: str) -> tuple[list[str], Ints]:
        """A column's distinct values in sorted order, and each row's position among them."""
        import polars as pl

        self._require(name)
        if len(self._shape(name)) != 1:
            raise InputError(f"data: {quoted(name)} must be a list, with one label for each row.")
        cells = self._texts(name).fill_null("").str.strip_chars()
        if (missing := cells.is_in(MISSING)).any():
            raise self._fault(name, missing.arg_true()[0], MISSING_VALUE)
        distinct = cells.unique()
        texts = distinct.to_list()
        if all(map(looks_numeric, texts)):
            # Refuses 1.234 among decimal commas. Decimals then keep long identifiers apart, as floats would not.
            self.numbers(name)
            keys = [Decimal(text.replace(",", ".").replace("−", "-")) + 0 for text in texts]
            texts = [f"{key.normalize():f}" for key in keys]
            labels = sorted(set(texts), key=Decimal)
        else:
            # An accent can be stored in two ways that look the same.
            texts = [unicodedata.normalize("NFC", text) for text in texts]
            labels = sorted(set(texts))
        positions = {label: position for position, label in enumerate(labels)}
        codes = cells.replace_strict(distinct, [positions[text] for text in texts], return_dtype=pl.Int64)
        return labels, codes.to_numpy(writable=True)

    @abstractmethod
    def _shape(self, name: str) -> tuple[int, ...]: ...

    @abstractmethod
    def _texts(self, name: str) -> pl.Series:
        """A column's cells as text, a matrix row after row."""

    @abstractmethod
    def _values(self, name: str) -> Floats:
        """A column's cells as numbers, NaN where missing, a matrix row after row."""

    def _parsed(self, name: str, mark: str) -> Floats:
        cells = self._texts(name)
        values, words = parse_numbers(cells, mark)
        if words.any():
            first = int(words.argmax())
            raise self._fault(name, first, why_not_a_number(cells[first], mark))
        return values

    def _require(self, name: str) -> None:
        if name not in self.names:
            raise InputError(f"The data have no column {quoted(name)}. {suggest(name, self.names)}")

    def _fault(self, name: str, cell: int, fault: str) -> InputError:
        row, within_row = divmod(cell, math.prod(self._shape(name)[1:]))
        entry = f", entry {within_row + 1}" if len(self._shape(name)) == 2 else ""
        return InputError(f"{self.place(row)}, column {quoted(name)}{entry}: {fault}")


class _FileTable(Table):
    def __init__(self, text: str, header: Header) -> None:
        self.names = list(dict.fromkeys(header.named))
        self._text = text
        self._header = header

    def place(self, row: int) -> str:
        return self._header.place(self._rows[1][row])

    @cached_property
    def _rows(self) -> tuple[pl.DataFrame, Ints]:
        """Split on first use, so that a misspelt name is reported before any fault in the rows."""
        header = self._header
        cells, lines = split_rows(self._text.split("\n", header.line)[-1], header.line + 1, header)
        if not len(lines):
            raise InputError(f"{header.place(header.line)}: there are no rows under the column names.")
        header.refuse_gaps(lines)
        refuse_summary(header, cells, lines)
        return cells, lines

    def _shape(self, name: str) -> tuple[int, ...]:
        return self._rows[1].shape

    def _texts(self, name: str) -> pl.Series:
        return self._rows[0].to_series(self._header.position(name))

    def _values(self, name: str) -> Floats:
        return self._parsed(name, decimal_mark(self._header.separator, self._texts(name), self._rows[0].get_columns()))


class _InlineTable(Table):
    def __init__(self, columns: Mapping[str, object]) -> None:
        self.names = list(columns)
        self._columns = {name: _as_array(name, column) for name, column in columns.items()}

    def place(self, row: int) -> str:
        return f"data, item {row + 1}"

    def _shape(self, name: str) -> tuple[int, ...]:
        return self._columns[name].shape

    def _texts(self, name: str) -> pl.Series:
        import polars as pl

        items = self._columns[name].ravel().tolist()
        return pl.Series([None if item is None else str(item) for item in items], dtype=pl.String)

    def _values(self, name: str) -> Floats:
        column = self._columns[name].ravel()
        if column.dtype != object:
            return column.astype(np.float64)
        return self._parsed(name, ".")


def _as_array(name: str, column: object) -> np.ndarray:
    """An array of numbers if that is what the column holds, and otherwise of its items as they were given."""
    try:
        array = np.array(column)
    except ValueError:
        raise InputError(f"data: the rows of {quoted(name)} differ in length. Give each the same.") from None
    if array.dtype.kind not in "biuf":
        array = np.array(column, dtype=object)
    if isinstance(column, np.ma.MaskedArray):
        array = np.where(np.ma.getmaskarray(column), np.array(None), array)
    if array.ndim > 2 or not array.size or (not array.ndim and not isinstance(array.item(), Real | str | None)):
        raise InputError(f"data: {quoted(name)} must be a number, a list of numbers or texts, or a list of equal rows.")
    return array


def _plausibility(header: Header, wanted: Collection[str]) -> tuple[int, ...]:
    """Decides between lines that name equally many of the wanted columns. The first wins a tie."""
    absent = [name.casefold() for name in wanted if name not in header.names]
    if wanted and not absent:
        # Only a title is passed over. A header that loses to its own repeat would take the rows between with it.
        return (header.fits_next_row or any(map(looks_numeric, header.next_row)),)
    words = [name.casefold() for name in header.named if not looks_numeric(name)]
    near_misses = sum(bool(get_close_matches(name, words, n=1)) for name in absent)
    return len(words) == len(header.named), near_misses, header.fits_next_row, len(words)
