"""Reads the draws of each cell shown, once, and keeps only the little that the figures draw."""

import math
from dataclasses import dataclass

import numpy as np

from rwmh_cli.analysis.diagnostics import autocorrelation
from rwmh_cli.arrays import Floats, Ints
from rwmh_cli.figures.panels import FARTHEST, histogram, histogram_range, trace_envelope
from rwmh_cli.figures.selection import Choice, charted_quantities, paired_parameters, spread, telling_cells
from rwmh_cli.results.cell import Cell, Excerpt
from rwmh_cli.results.outcome import Outcome
from rwmh_cli.targets.marginal import Marginal

MOST_TRACES = 4
_MOST_LAGS = 2000
_PIXELS_IN_A_ROW, _FEWEST_PIXELS = 1200, 250
_CLOUD_POINTS, _PATH_POINTS = 4000, 400


@dataclass(frozen=True)
class Series:
    """One parameter of one cell."""

    name: str
    marginal: Marginal | None
    traces: list[tuple[Ints, Floats]]  # iterations and values
    edges: Floats
    densities: Floats
    outside: int
    not_finite: int
    acf: Floats  # by kept draw
    cloud: Floats  # the same few draws for every parameter
    path: Floats  # the start of the first chain


@dataclass(frozen=True)
class Digest:
    choice: Choice
    series: dict[int, Series]  # by position among the cell's columns
    charted: list[int]  # the positions for the chains figure
    paired: list[int]  # and for the pairs figure
    is_preview: bool
    last_iteration: int
    spacing: int  # steps between neighbours in an ACF or a path
    stride: int  # kept draws between those read

    @property
    def cell(self) -> Cell:
        return self.choice.cell


def digest_study(outcome: Outcome) -> list[Digest]:
    choices = telling_cells(outcome)
    charted = charted_quantities(outcome, [choice.cell for choice in choices])
    pixels = max(_PIXELS_IN_A_ROW // (len(choices) * len(charted)), _FEWEST_PIXELS)
    with np.errstate(all="ignore"):
        return [_digest(choice, charted, paired_parameters(outcome, choice.cell), pixels) for choice in choices]


def has_path(cell: Cell) -> bool:
    return cell.target is not None and cell.dim == 2


def _digest(choice: Choice, charted: list[int], paired: list[int], pixels: int) -> Digest:
    cell = choice.cell
    whole = cell.overview()
    unbroken = whole if whole.is_preview or whole.spacing == cell.thin else cell.opening()
    positions = {*charted, *paired, *((0, 1) if has_path(cell) else ())}
    series = {position: _series(cell, whole, unbroken, position, pixels) for position in positions}
    last = 1 + (whole.values.shape[1] - 1) * whole.spacing
    stride = whole.spacing // unbroken.spacing
    return Digest(choice, series, charted, paired, whole.is_preview, last, unbroken.spacing, stride)


def _series(cell: Cell, whole: Excerpt, unbroken: Excerpt, position: int, pixels: int) -> Series:
    values = np.ascontiguousarray(whole.values[..., position])
    start = values if unbroken is whole else unbroken.values[..., position]
    marginal = cell.target.marginal(position) if cell.target and position < cell.dim else None
    bins = min(max(round(math.sqrt(values.size)), 20), 60)
    edges, densities, outside = histogram(values, *histogram_range(values, marginal), bins)
    not_finite = values.size - int(np.isfinite(values).sum())
    envelopes = [trace_envelope(values[chain], pixels) for chain in _traced_chains(values)]
    length = start.shape[1]
    return Series(
        whole.names[position],
        marginal,
        [(1 + draws * whole.spacing, heights.clip(-FARTHEST, FARTHEST)) for draws, heights in envelopes],
        edges,
        densities,
        outside - not_finite,
        not_finite,
        autocorrelation(start, min(max(length // 4, 40), length - 1, _MOST_LAGS)),
        values.ravel()[spread(values.size, _CLOUD_POINTS)],
        start[0, :_PATH_POINTS].clip(-FARTHEST, FARTHEST),
    )


def _traced_chains(values: Floats) -> list[int]:
    """Of many chains, those from the lowest mean to the highest, so that a stray one shows."""
    if len(values) <= MOST_TRACES:
        return list(range(len(values)))
    return np.argsort(values.mean(axis=1))[spread(len(values), MOST_TRACES)].tolist()
