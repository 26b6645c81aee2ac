"""Keeps users' text from being run as a formula when a CSV file is opened in a spreadsheet."""

from collections.abc import Callable

import polars as pl

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def as_text(name: str) -> str:
    return f"'{name}" if name.lstrip("'").startswith(_FORMULA_STARTS) else name


def from_text(field: str) -> str:
    return field[1:] if field.startswith("'") and field.lstrip("'").startswith(_FORMULA_STARTS) else field


def with_names(table: pl.DataFrame, rename: Callable[[str], str]) -> pl.DataFrame:
    if "parameter" not in table.columns:
        return table
    return table.with_columns(pl.Series("parameter", map(rename, table["parameter"]), pl.String))
