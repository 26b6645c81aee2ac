"""What the text in a table's cell means: a number, a missing value or a word."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from rwmh_cli.arrays import Floats

if TYPE_CHECKING:
    import polars as pl

MISSING = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL")
MISSING_VALUE = "the value is missing. Fill it in or remove the row."

_NUMBER = r"[-+−]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]+)?"
_DECIMAL_OR_THOUSANDS = r"[-+−]?[1-9][0-9]{0,2}[.,][0-9]{3}"
_THOUSANDS = r"[-+−]?[0-9]{1,3}([.,'’_\s][0-9]{2,3})*[.,'’_\s][0-9]{3}([.,][0-9]+)?"
_TRUTH_VALUES = {"true": "1", "false": "0"}
_LONGEST_SHOWN = 40


def looks_numeric(cell: str) -> bool:
    """Whether this is a number with either decimal mark."""
    return re.fullmatch(_NUMBER, cell) is not None


def meant_as_numbers(cells: pl.Series) -> NDArray[np.bool_]:
    """Which cells are numbers in somebody's notation, whether or not `parse_numbers` would take them."""
    return cells.str.contains(rf"^\s*({_NUMBER}|{_THOUSANDS})\s*$").fill_null(False).to_numpy()


def decimal_mark(separator: str, cells: pl.Series, neighbours: list[pl.Series]) -> str:
    """The decimal mark of `cells`, or "" if there is no telling.

    1.234 and 1,234 prove nothing, since either may be over a thousand. Cells with no other kind follow their
    neighbours or, failing that, the custom that goes with the separator.
    """
    if separator == ",":
        return "."
    if own := _proven_marks(cells):
        return own[0]
    nearby = {mark for column in neighbours for mark in _proven_marks(column)}
    if not nearby:
        return "," if separator == ";" else "."
    return nearby.pop() if len(nearby) == 1 else ""


def parse_numbers(cells: pl.Series, mark: str) -> tuple[Floats, NDArray[np.bool_]]:
    """The cells as numbers, NaN where missing or a word, and which of them are words."""
    import polars as pl

    numbers = _with_decimal_points(cells, mark).cast(pl.Float64, strict=False)
    values = numbers.to_numpy(writable=True)
    words = np.zeros(len(cells), dtype=bool)
    if numbers.null_count():
        rows = numbers.is_null().arg_true().to_numpy()
        rest = cells.gather(rows).fill_null("").str.strip_chars()
        tidied = _with_decimal_points(rest, mark).str.replace_all("−", "-", literal=True).str.to_lowercase()
        numbers = tidied.replace(_TRUTH_VALUES).cast(pl.Float64, strict=False)
        values[rows] = numbers.to_numpy()
        words[rows] = (numbers.is_null() & ~rest.is_in(MISSING)).to_numpy()
    return values, words


def why_not_a_number(cell: str, mark: str) -> str:
    """The fault and its cure, for a cell that `parse_numbers` took for a word."""
    cell = cell.strip()
    if re.fullmatch(_DECIMAL_OR_THOUSANDS, cell):
        return (
            f"{quoted(cell)} could have decimals or a thousands separator. "
            f"Write {re.sub('[.,]', '', cell)} for the whole number, or {cell.replace(',', '.')}0 for the decimal, "
            "and use one decimal mark throughout."
        )
    if looks_numeric(cell):
        usual = "comma" if mark == "," else "point"
        return (
            f"{quoted(cell)} does not have the decimal {usual} that is expected here. "
            "Use one decimal mark throughout; decimal commas need semicolons or tabs between the columns."
        )
    if re.fullmatch(_THOUSANDS, cell):
        return f"{quoted(cell)} has a thousands separator. Save the numbers without one."
    return f"{quoted(cell)} is not a number. Write a plain number, with no unit, or remove the row if it is not data."


def quoted(cell: str) -> str:
    """A cell as a message shows it."""
    return repr(cell if len(cell) <= _LONGEST_SHOWN else cell[:_LONGEST_SHOWN] + "...")


def _with_decimal_points(cells: pl.Series, mark: str) -> pl.Series:
    """Cells in which `mark` has become a point, and any other mark spoils the number."""
    if mark == ".":
        return cells
    spoilt = cells.str.replace(".", "?", literal=True)
    return spoilt.str.replace(mark, ".", literal=True) if mark else spoilt


def _proven_marks(cells: pl.Series) -> list[str]:
    """The marks that some cell can only mean as a decimal mark, the commoner first."""
    counts = {}
    for mark in ".,":
        marked = cells.filter(cells.str.contains(mark, literal=True))
        proof = marked.str.contains(rf"^\s*{_NUMBER}\s*$") & ~marked.str.contains(rf"^\s*{_DECIMAL_OR_THOUSANDS}\s*$")
        if proof.any():
            counts[mark] = proof.sum()
    return sorted(counts, key=counts.__getitem__, reverse=True)
