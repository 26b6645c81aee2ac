"""A model's long vectors, which a table gives in a line each and a figure as intervals by group."""

from typing import NamedTuple

from rwmh_cli.results.curve import Row
from rwmh_cli.results.outcome import Outcome
from rwmh_cli.targets.definition import name_and_label


class Vector(NamedTuple):
    name: str
    labels: list[str]
    rows: list[Row]  # of the estimates, one an element


def vectors_of(outcome: Outcome, fewest_elements: int) -> list[Vector]:
    """The parameters, and then the reported values, of a run with one cell of a model."""
    target = outcome.cells[0].target
    if len(outcome.cells) > 1 or target is None or not target.factors or outcome.estimates.is_empty():
        return []
    rows, vectors = outcome.estimates.iter_rows(named=True), []
    for names in (*(own.names for own in target.parameters), *(names for names, _ in target.reports)):
        own = [next(rows) for _ in names]
        if len(names) >= fewest_elements:
            vectors.append(Vector(name_and_label(names[0])[0], [name_and_label(name)[1] or "" for name in names], own))
    return vectors
