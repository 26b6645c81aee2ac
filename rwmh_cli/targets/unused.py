"""Finds the elements of a vector that the data never reach, which usually means codes were taken for positions."""

import numpy as np

from rwmh_cli.compiler.graph import in_order, positions_read, positions_under
from rwmh_cli.language.parameters import Parameter
from rwmh_cli.targets.factor import Factor

_MOST_NAMED = 3


def unused_notes(
    declared: tuple[Parameter, ...], factors: tuple[Factor, ...], index_columns: dict[str, str]
) -> tuple[str, ...]:
    """`index_columns` has, for a vector with numbered elements, a column that indexes it."""
    owner_sizes = np.array([len(parameter.positions) for parameter in declared for _ in parameter.positions])
    priors = [factor for factor in factors if factor.is_prior]
    meets_data = np.zeros(len(owner_sizes), bool)
    meets_data[positions_under(factor.expression for factor in factors if not factor.is_prior)] = True
    reached = meets_data.copy()
    # Data may reach an element through another parameter's prior.
    reached[positions_under(argument for prior in priors for argument in prior.arguments)] = True
    # A prior on the whole vector ties no element to another. One on a part, as in a time series, may.
    for read in map(positions_read, in_order(prior.expression for prior in priors)):
        if len(read) and len(read) != owner_sizes[read[0]]:
            reached[read] = True
    notes = []
    for parameter in declared:
        unused = [name for name, k in zip(parameter.names, parameter.positions, strict=True) if not reached[k]]
        if unused and meets_data[parameter.positions].any():
            notes.append(_note(parameter, unused, index_columns.get(parameter.name)))
    return tuple(notes)


def _note(parameter: Parameter, unused: list[str], column: str | None) -> str:
    shown = ", ".join(unused[:_MOST_NAMED])
    if len(unused) > _MOST_NAMED:
        shown += ", ..."
    has, follows = ("has", "it follows its") if len(unused) == 1 else ("have", "they follow their")
    note = (
        f"Of the {parameter.size:,} elements of {parameter.name}, {len(unused):,} {has} no data ({shown}), "
        f"so {follows} prior alone."
    )
    if column is None:
        return note
    return f"{note} For one element for each value of {column}, declare {parameter.name} with {{by: {column}}}."
