"""One line of a model, unsummed."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rwmh_cli.arrays import Ints
from rwmh_cli.compiler.algebra import total
from rwmh_cli.compiler.graph import Value, in_order, is_elementwise_vector, positions_read, positions_under


class Reads(NamedTuple):
    """Row r of a factor depends on no coordinates but `shared` and `by_row[r]`. A row may list one twice."""

    shared: Ints  # through a scalar, a sum inside the row, or the vector of `dot`
    by_row: Ints  # (rows, a column for each vector of parameters, as the line indexes it)


@dataclass(frozen=True, eq=False)
class Factor:
    line: str
    expression: Value  # each row's log-density; a scalar stands for every row
    rows: int = 1
    is_prior: bool = True  # or else a likelihood: it scores data, and perhaps a parameter too
    # The rest is for a line `variate ~ distribution(arguments)`, or one that adds its `_lpdf` alone.
    distribution: str | None = None
    variate: Value = None
    arguments: tuple[Value, ...] = ()

    @cached_property
    def log_density(self) -> Value:
        return total(self.expression, self.rows if self.rows > 1 else None)

    @cached_property
    def positions(self) -> Ints:
        """Of all the parameters that it reads, in order."""
        return positions_under([self.expression])

    @cached_property
    def reads(self) -> Reads:
        nodes = in_order([self.expression], is_elementwise_vector)
        columns = [positions_read(node) for node in nodes if node.op in ("span", "gather")]
        distinct = list({column.tobytes(): column for column in columns}.values())
        shared = positions_under(node for node in nodes if node.size is None or node.op == "dot")
        return Reads(shared, np.array(distinct, np.int64).reshape(len(distinct), self.rows).T)
