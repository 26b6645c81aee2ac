"""The summary, estimates and tuning tables of a finished study."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl

from rwmh_cli.analysis.diagnostics import Diagnostics, judged_columns
from rwmh_cli.execution.group import GroupRun
from rwmh_cli.results import cautions, findings
from rwmh_cli.results.cell import Cell
from rwmh_cli.results.curve import Curve, Row
from rwmh_cli.results.judgement import judge
from rwmh_cli.results.outcome import Tables

_TYPES = {
    **dict.fromkeys(("family", "parameter", "verdict", "trace"), pl.String),
    **dict.fromkeys(("dim", "chains", "iterations"), pl.Int64),
    "trusted": pl.Boolean,
}
COLUMNS = {
    "summary": "family scale dim chains iterations acceptance acceptance_se esjd efficiency ess rhat verdict "
    "exact_acceptance exact_esjd exact_efficiency trace trusted",
    "estimates": "family scale dim parameter mean sd q05 q50 q95 mcse_mean ess_bulk ess_tail rhat "
    "ess_mean ess_variance pareto_k",
    "tuning": "family dim target_acc scale scale_low scale_high exact_scale efficiency "
    "best_scale best_acceptance best_efficiency best_scale_low best_scale_high",
}


def schema(table: str) -> dict[str, Any]:
    return {column: _TYPES.get(column, pl.Float64) for column in COLUMNS[table].split()}


def frame(table: str, rows: list[Row]) -> pl.DataFrame:
    columns = {name: [row.get(name) for row in rows] for name in schema(table)}
    return pl.DataFrame({name: [None if v != v else v for v in own] for name, own in columns.items()}, schema(table))


def tabulate(runs: list[GroupRun], cells: list[list[Cell]]) -> Tables:
    curves = [Curve(*parts) for parts in zip(runs, cells, judge(runs, cells), strict=True)]
    summary = [row for curve in curves for row in _summary_rows(curve)]
    estimates = [
        row
        for curve in curves
        for cell, judgement in zip(curve.cells, curve.judgements, strict=True)
        if cell.stored
        for row in estimate_rows(cell, judgement.assessed.diagnostics)
    ]
    tuning = [curve.tuning for curve in curves if curve.tuning]
    tables = frame("summary", summary), frame("estimates", estimates), frame("tuning", tuning)
    return Tables(*tables, findings.findings(curves), cautions.warnings(curves))


def estimate_rows(cell: Cell, diagnostics: list[Diagnostics]) -> list[Row]:
    key = cell.key.columns
    return [key | {"parameter": name} | asdict(own) for name, own in zip(cell.names, diagnostics, strict=True)]


def worst(diagnostics: list[Diagnostics]) -> Row:
    """Undefined if any column's is."""
    return {
        "ess": float(np.min([own.ess_bulk for own in diagnostics])),
        "rhat": float(np.max([own.rhat for own in diagnostics])),
    }


def _summary_rows(curve: Curve) -> Iterator[Row]:
    assessment = curve.run.assessment()
    columns = {"acceptance_se": assessment.acceptance.standard_errors, "esjd": assessment.esjd}
    columns |= {f"exact_{name}": values for name, values in curve.exact.items()}
    for cell, judgement in zip(curve.cells, curve.judgements, strict=True):
        diagnostics = judgement.assessed.diagnostics
        yield {
            **cell.key.columns,
            **{name: getattr(cell, name) for name in ("chains", "iterations", "acceptance")},
            **{name: float(values[cell.position]) for name, values in columns.items()},
            **worst([diagnostics[column] for column in judged_columns(diagnostics, cell.dim)]),
            "efficiency": judgement.assessed.efficiency,
            "verdict": judgement.verdict,
            "trace": cell.trace,
            "trusted": judgement.trusted,
        }
