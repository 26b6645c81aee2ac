"""Finds the totals that people put under a table, which would otherwise pass for data."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

import numpy as np

from rwmh_cli.arrays import Ints
from rwmh_cli.errors import InputError
from rwmh_cli.readers.cells import decimal_mark, parse_numbers
from rwmh_cli.readers.delimited import Header

if TYPE_CHECKING:
    import polars as pl

_SUMMARY_LABEL = re.compile(
    r"(grand |sub-?)?(totals?|totale|totaal|sum|summe|somme|gesamt|mean|average|median|合計)( \(.*\))?:?", re.IGNORECASE
)
_LAST_ROWS = 5
# Fewer than this add up to the next by chance too often.
_FEWEST_TERMS = 3


def refuse_summary(header: Header, cells: pl.DataFrame, lines: Ints) -> None:
    if row := _summary_row(cells, header.separator):
        raise InputError(
            f"{header.place(lines[row])} looks like a total or another summary of the rows above. "
            "Remove it or, if it is data, give it another label."
        )


def _summary_row(cells: pl.DataFrame, separator: str) -> int | None:
    """A row near the end, never the first, that sums up those above it."""
    for row in range(max(cells.height - _LAST_ROWS, 1), cells.height):
        for column, cell in zip(cells, cells.row(row), strict=True):
            # A label that other rows have too is the name of a group.
            if cell and _SUMMARY_LABEL.fullmatch(cell.strip()) and (column == cell).sum() == 1:
                return row
    if any(map(_only_last_is_empty, cells)) and any(_last_is_sum(column, separator) for column in cells):
        return cells.height - 1
    return None


def _only_last_is_empty(column: pl.Series) -> bool:
    return not column[-1] and (column.fill_null("") == "").sum() == 1


def _last_is_sum(column: pl.Series, separator: str) -> bool:
    values = parse_numbers(column, decimal_mark(separator, column, []))[0]
    if not np.isfinite(values).all() or np.count_nonzero(values[:-1]) < _FEWEST_TERMS:
        return False
    return bool(values[-1] and np.isclose(values[:-1].sum(), values[-1], rtol=1e-6, atol=0))
