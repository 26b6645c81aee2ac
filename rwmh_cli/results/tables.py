"""The summary, estimates and tuning tables of a finished study."""

import math
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl

from rwmh_cli.analysis.diagnostics import Diagnostics
from rwmh_cli.analysis.tuning import find_crossing, find_peak, read_off
from rwmh_cli.execution.assess import judged_columns
from rwmh_cli.execution.group import GroupRun
from rwmh_cli.results import cautions, findings
from rwmh_cli.results.cell import Cell
from rwmh_cli.results.outcome import Tables

Row = dict[str, Any]

_LEAST_SCALES_FOR_TUNING = 5
_TYPES = {
    **dict.fromkeys(("family", "parameter", "verdict", "trace"), pl.String),
    **dict.fromkeys(("dim", "chains", "iterations"), pl.Int64),
    "trusted": pl.Boolean,
}
COLUMNS = {
    "summary": "family scale dim chains iterations acceptance acceptance_se esjd efficiency ess rhat verdict "
    "exact_acceptance exact_esjd exact_efficiency trace trusted",
    "estimates": "family scale dim parameter mean sd q05 q50 q95 mcse_mean ess_bulk ess_tail rhat",
    "tuning": "family dim target_acc scale scale_low scale_high exact_scale efficiency "
    "best_scale best_acceptance best_efficiency",
}


def schema(table: str) -> dict[str, Any]:
    return {column: _TYPES.get(column, pl.Float64) for column in COLUMNS[table].split()}


def frame(table: str, rows: list[Row]) -> pl.DataFrame:
    columns = {name: [row.get(name) for row in rows] for name in schema(table)}
    return pl.DataFrame({name: [None if v != v else v for v in own] for name, own in columns.items()}, schema(table))


def tabulate(runs: list[GroupRun], cells: list[list[Cell]], trace_of: Callable[[Cell], str | None]) -> Tables:
    summary: list[Row] = []
    estimates: list[Row] = []
    tuning: list[Row] = []
    groups = []
    for run, own in zip(runs, cells, strict=True):
        rows = [row | {"trace": trace_of(cell)} for row, cell in zip(_summary_rows(run, own), own, strict=True)]
        for cell, judged in zip(own, run.assessment().cells, strict=True):
            estimates += estimate_rows(cell, judged.diagnostics) if cell.stored else []
        is_grid = run.study.scales != "auto" and (run.study.target_acc or len(own) >= _LEAST_SCALES_FOR_TUNING)
        tuned = _tuning_row(run, own) if is_grid else None
        summary += rows
        tuning += [tuned] if tuned else []
        groups.append(findings.GroupReport(run, own, rows, tuned))
    tables = frame("summary", summary), frame("estimates", estimates), frame("tuning", tuning)
    return Tables(*tables, findings.findings(groups), cautions.warnings(runs))


def estimate_rows(cell: Cell, diagnostics: list[Diagnostics]) -> list[Row]:
    key = {"family": cell.family or None, "scale": cell.scale, "dim": cell.dim}
    return [key | {"parameter": name} | asdict(own) for name, own in zip(cell.names, diagnostics, strict=True)]


def worst(diagnostics: list[Diagnostics], dim: int) -> Row:
    """Undefined if any parameter's is."""
    counted = [diagnostics[column] for column in judged_columns(diagnostics, dim)]
    return {
        "ess": float(np.min([own.ess_bulk for own in counted])),
        "rhat": float(np.max([own.rhat for own in counted])),
    }


def _summary_rows(run: GroupRun, cells: list[Cell]) -> list[Row]:
    assessment, exact = run.assessment(), cells[0].exact
    columns = {"acceptance_se": assessment.acceptance.standard_errors, "esjd": assessment.esjd}
    for name in ("acceptance", "esjd", "efficiency"):
        columns[f"exact_{name}"] = getattr(exact, name)(run.state.scales) if exact else np.full(len(cells), np.nan)
    return [
        {
            **{name: getattr(cell, name) for name in ("family", "scale", "dim", "chains", "iterations", "acceptance")},
            **{name: float(values[cell.position]) for name, values in columns.items()},
            **worst(judged.diagnostics, cell.dim),
            "efficiency": judged.efficiency,
            "verdict": judged.verdict,
            "trusted": not (judged.evidence.off_known or judged.evidence.frozen or judged.evidence.disagreeing),
        }
        for cell, judged in zip(cells, assessment.cells, strict=True)
    ]


def _tuning_row(run: GroupRun, cells: list[Cell]) -> Row:
    scales, assessment, rate, exact = run.state.scales, run.assessment(), run.study.target_acc, cells[0].exact
    efficiency = np.array([cell.trusted_efficiency for cell in assessment.cells])
    row: Row = dict.fromkeys(schema("tuning"), math.nan) | {"family": cells[0].family, "dim": cells[0].dim}
    if rate:
        row |= {"target_acc": rate, "exact_scale": exact.scale_for(rate) if exact else math.nan}
        if crossing := find_crossing(scales, assessment.acceptance, rate):
            row |= {"scale": crossing.scale, "scale_low": crossing.low, "scale_high": crossing.high}
            row["efficiency"] = read_off(scales, efficiency, crossing.scale)
    has_efficiency = np.isfinite(efficiency).sum() >= 3
    heights = efficiency if has_efficiency else assessment.esjd
    if not assessment.infinite_variance and (peak := find_peak(scales, heights)):
        row |= {"best_scale": peak.scale, "best_efficiency": peak.height if has_efficiency else math.nan}
        row["best_acceptance"] = read_off(scales, assessment.acceptance.rates, peak.scale)
    return row
