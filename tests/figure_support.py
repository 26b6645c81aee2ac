"""Lets a test of what is shown say what the tables hold, whatever the rules that fill them."""

from dataclasses import replace

import polars as pl


def with_tables(result, **changes):
    """The result with whole columns replaced, as in `summary={"trusted": [True, False]}`."""
    tables = {
        name: getattr(result, name).with_columns(pl.Series(column, values) for column, values in columns.items())
        for name, columns in changes.items()
    }
    return replace(result, tabulate=lambda: replace(result.tables, **tables))
