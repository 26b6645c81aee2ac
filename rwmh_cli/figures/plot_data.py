"""Reads the draws of each cell shown, once, and keeps only the little that the figures draw."""

import math
from dataclasses import dataclass

import numpy as np

from rwmh_cli.analysis.diagnostics import autocorrelation
from rwmh_cli.arrays import Floats, Ints
from rwmh_cli.figures import reduction
from rwmh_cli.figures.reduction import DRAWS_A_LAG, FARTHEST, FEWEST_LAGS, MOST_LAGS
from rwmh_cli.figures.selection import evenly_spaced, paired_parameters, representative_cells, traced_quantities
from rwmh_cli.results.cell import Cell, Excerpt
from rwmh_cli.results.outcome import Outcome
from rwmh_cli.results.summaries import CellSummary, marginal_of
from rwmh_cli.targets.marginal import Marginal

MOST_TRACES = 4  # more would hide each other
_PIXELS_IN_A_ROW, _FEWEST_PIXELS = 1200, 250  # of all the traces' panels together, and of the narrowest
_CLOUD_POINTS, _PATH_POINTS = 4000, 400  # more would be a blot
_FEWEST_BINS, _MOST_BINS = 20, 60  # between these, the square root of the number of draws


@dataclass(frozen=True)
class PlottedQuantity:
    name: str
    marginal: Marginal | None
    traces: list[tuple[Ints, Floats]]  # iterations and values
    edges: Floats
    densities: Floats
    outside: int
    not_finite: int
    acf: Floats  # by kept draw
    cloud: Floats  # the same few draws for every quantity
    path: Floats  # the start of the first chain


@dataclass(frozen=True)
class PlottedCell:
    cell: Cell
    summary: CellSummary
    quantities: dict[int, PlottedQuantity]  # by position among the cell's names
    traced: list[int]  # the positions for the chains figure
    paired: list[int]  # and for the pairs figure
    is_preview: bool
    last_iteration: int
    spacing: int  # steps between neighbours in an ACF or a path
    stride: int  # kept draws between those read


def plotted_cells(outcome: Outcome) -> list[PlottedCell]:
    summaries = representative_cells(outcome)
    traced = traced_quantities(outcome, [summary.cell for summary in summaries])
    pixels = max(_PIXELS_IN_A_ROW // (len(summaries) * len(traced)), _FEWEST_PIXELS)
    with np.errstate(all="ignore"):
        return [_read(summary, traced, paired_parameters(outcome, summary.cell), pixels) for summary in summaries]


def has_path(cell: Cell) -> bool:
    return cell.target is not None and cell.dim == 2


def _read(summary: CellSummary, traced: list[int], paired: list[int], pixels: int) -> PlottedCell:
    cell = summary.cell
    whole = cell.overview()
    unbroken = whole if whole.is_preview or whole.spacing == cell.thin else cell.opening()
    on_path = [0, 1] if has_path(cell) else []
    quantities = {k: _reduce(cell, whole, unbroken, k, pixels) for k in {*traced, *paired, *on_path}}
    last = 1 + (whole.values.shape[1] - 1) * whole.spacing
    stride = whole.spacing // unbroken.spacing
    return PlottedCell(cell, summary, quantities, traced, paired, whole.is_preview, last, unbroken.spacing, stride)


def _reduce(cell: Cell, whole: Excerpt, unbroken: Excerpt, position: int, pixels: int) -> PlottedQuantity:
    values = np.ascontiguousarray(whole.values[..., position])
    start = values if unbroken is whole else unbroken.values[..., position]
    marginal = marginal_of(cell, position)
    bins = min(max(round(math.sqrt(values.size)), _FEWEST_BINS), _MOST_BINS)
    edges, densities, outside = reduction.histogram(values, *reduction.histogram_range(values, marginal), bins)
    not_finite = values.size - int(np.isfinite(values).sum())
    envelopes = [reduction.trace_envelope(values[chain], pixels) for chain in _traced_chains(values)]
    length = start.shape[1]
    return PlottedQuantity(
        whole.names[position],
        marginal,
        [(1 + draws * whole.spacing, heights.clip(-FARTHEST, FARTHEST)) for draws, heights in envelopes],
        edges,
        densities,
        outside - not_finite,
        not_finite,
        autocorrelation(start, min(max(length // DRAWS_A_LAG, FEWEST_LAGS), length - 1, MOST_LAGS)),
        values.ravel()[evenly_spaced(values.size, _CLOUD_POINTS)],
        start[0, :_PATH_POINTS].clip(-FARTHEST, FARTHEST),
    )


def _traced_chains(values: Floats) -> list[int]:
    """Of many chains, those from the lowest mean to the highest, so that a stray one shows."""
    if len(values) <= MOST_TRACES:
        return list(range(len(values)))
    return np.argsort(values.mean(axis=1))[evenly_spaced(len(values), MOST_TRACES)].tolist()
