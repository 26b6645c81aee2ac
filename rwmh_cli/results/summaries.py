"""A study's cells beside their rows of the tables, one by one and curve by curve, for whatever shows them."""

from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from rwmh_cli.arrays import Floats
from rwmh_cli.results.cell import Cell
from rwmh_cli.results.curve import Row
from rwmh_cli.results.outcome import Outcome
from rwmh_cli.targets.marginal import Marginal

_SMOOTH_CURVE_POINTS = 60  # a grid with half as many scales is smooth enough, and has its exact values in the table


@dataclass(frozen=True)
class CellSummary:
    cell: Cell
    row: Row  # of the summary table
    reason: str = ""  # why it was picked to stand for a long grid

    @property
    def trusted(self) -> bool:
        return bool(self.row["trusted"])


@dataclass(frozen=True)
class CurveSummary:
    """One proposal on one target, over its scales."""

    points: list[CellSummary]  # by increasing scale
    tuning: Row  # all None if the study has no tuning table

    @property
    def cell(self) -> Cell:
        """The first, for what they all share."""
        return self.points[0].cell

    @cached_property
    def trusted(self) -> NDArray[np.bool_]:
        return np.array([point.trusted for point in self.points])

    def __getitem__(self, column: str) -> Floats:
        return np.array([point.row[column] for point in self.points], float)

    def exact(self, column: str, log: bool) -> tuple[Floats, Floats]:
        """Scales, and a column's exact values there. A short grid is filled in, evenly on a linear or a log axis."""
        scales, exact = self["scale"], self.cell.exact
        if exact is None or not 1 < len(scales) < _SMOOTH_CURVE_POINTS / 2:
            return scales, self[f"exact_{column}"]
        if log:
            finer = np.geomspace(scales[scales > 0][0], scales[-1], _SMOOTH_CURVE_POINTS)
        else:
            finer = np.linspace(scales[0], scales[-1], _SMOOTH_CURVE_POINTS)
        return finer, getattr(exact, column)(finer)


def cell_summaries(outcome: Outcome) -> list[CellSummary]:
    return [CellSummary(cell, row) for cell, row in zip(outcome.cells, outcome.summary.to_dicts(), strict=True)]


def curve_summaries(outcome: Outcome) -> list[CurveSummary]:
    """In the study's order, which is also that of the tuning table."""
    groups = groupby(cell_summaries(outcome), key=lambda point: (point.cell.target, point.cell.proposal))
    curves = [sorted(points, key=lambda point: point.cell.scale) for _, points in groups]
    rows = outcome.tuning.to_dicts() or [dict.fromkeys(outcome.tuning.columns) for _ in curves]
    return [CurveSummary(points, row) for points, row in zip(curves, rows, strict=True)]


def marginal_of(cell: Cell, position: int) -> Marginal | None:
    """The true distribution of one of a cell's quantities, where that is known."""
    return cell.target.marginal(position) if cell.target and position < cell.dim else None
