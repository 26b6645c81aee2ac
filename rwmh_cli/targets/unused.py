"""Finds the elements of a vector that the data never reach, which usually means codes were taken for positions."""

from dataclasses import dataclass

import numpy as np

from rwmh_cli.compiler.graph import Value, in_order, positions_read
from rwmh_cli.language.parameters import Parameter

_MOST_NAMED = 3


@dataclass(frozen=True)
class Line:
    """A line that adds to the log-density."""

    log_density: Value
    has_data: bool
    variate: str | None  # the name on the left of ~


def unused_notes(declared: tuple[Parameter, ...], lines: list[Line], index_columns: dict[str, str]) -> tuple[str, ...]:
    """`index_columns` has, for a vector with numbered elements, a column that indexes it."""
    reads = [
        (line, read) for line in lines for node in in_order([line.log_density]) if len(read := positions_read(node))
    ]
    notes = []
    for parameter in declared:
        reached, meets_data = np.zeros(len(parameter.positions), bool), False
        for line, read in reads:
            if int(read[0]) not in parameter.positions:
                continue
            is_prior = not line.has_data and line.variate in (None, parameter.name)
            # A prior on the whole vector ties no element to another. One on a part, as in a time series, may.
            if not (is_prior and len(read) == len(reached)):
                reached[read - parameter.offset] = True
            meets_data |= line.has_data
        if meets_data and not reached.all():
            unused = [parameter.names[k] for k in np.flatnonzero(~reached)]
            notes.append(_note(parameter, unused, index_columns.get(parameter.name)))
    return tuple(notes)


def _note(parameter: Parameter, unused: list[str], column: str | None) -> str:
    shown = ", ".join(unused[:_MOST_NAMED] + (["..."] if len(unused) > _MOST_NAMED else []))
    has, follows = ("has", "it follows its") if len(unused) == 1 else ("have", "they follow their")
    note = (
        f"Of the {parameter.size:,} elements of {parameter.name}, {len(unused):,} {has} no data ({shown}), "
        f"so {follows} prior alone."
    )
    if column is None:
        return note
    return f"{note} For one element for each value of {column}, declare {parameter.name} with {{by: {column}}}."
