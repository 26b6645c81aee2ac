"""Estimates and a verdict for draws from another sampler."""

import math
from dataclasses import dataclass, replace

import numpy as np

from rwmh_cli.analysis.diagnostics import diagnose
from rwmh_cli.analysis.verdict import ESS_A_CHAIN, Evidence, verdict, weigh
from rwmh_cli.arrays import Floats
from rwmh_cli.execution.assess import CellAssessment
from rwmh_cli.results.advice import advice, listed
from rwmh_cli.results.cell import Cell
from rwmh_cli.results.outcome import Tables
from rwmh_cli.results.tables import estimate_rows, frame, worst


@dataclass(frozen=True)
class _AllDraws:
    values: Floats

    def read(self, cell: int, count: int, stride: int) -> Floats:
        return self.values[:, :count:stride]

    def stride_for(self, count: int) -> int:
        return 1


def outside_cell(names: tuple[str, ...], draws: Floats) -> Cell:
    return Cell(
        math.nan, len(draws), draws.shape[1], 0, 1, math.nan, names, None, None, None, _AllDraws(draws), 0, None
    )


def tabulate_outside(cell: Cell, notes: tuple[str, ...], faults: tuple[str, ...]) -> Tables:
    draws = cell.overview().values
    diagnostics = [diagnose(draws[..., column]) for column in range(cell.dim)]
    moved = (draws != draws[:, :1]).any(axis=1)
    # Samplers also write constants, such as a correlation matrix's diagonal, which say nothing about the chains.
    constant = ~moved.any(axis=0) & (draws[:, 0] == draws[0, 0]).all(axis=0)
    judged = np.flatnonzero(~constant | constant.all())
    needed = ESS_A_CHAIN * cell.chains
    short, disagreeing = weigh([cell.names[k] for k in judged], [diagnostics[k] for k in judged], needed)
    frozen = (np.flatnonzero(~moved.any(axis=1)) + 1).tolist() if cell.iterations > 1 else []
    disagreeing += [cell.names[k] for k in judged if moved.any() and not moved[:, k].any()]
    evidence = Evidence(math.nan, cell.chains, frozen, short, disagreeing, [], [], [])
    assessed = CellAssessment(
        [diagnostics[k] for k in judged], math.nan, math.nan, evidence, [], verdict(evidence, []), needed
    )
    if faults:
        assessed, notes = replace(assessed, verdict="not converged"), faults + notes
    row = {"dim": cell.dim, "chains": cell.chains, "iterations": cell.iterations, "verdict": assessed.verdict}
    row["trusted"] = assessed.verdict in ("ok", "too short")
    findings = []
    if assessed.verdict != "ok":
        findings.append(
            f"{assessed.verdict.capitalize()}. {advice(assessed, False, False, 'run the sampler for longer')}"
        )
    for reason in dict.fromkeys(own.reason for own in diagnostics if own.reason):
        names = [name for name, own in zip(cell.names, diagnostics, strict=True) if own.reason == reason]
        notes += (f"There are no diagnostics for {listed(names)}: {reason}.",)
    summary = frame("summary", [row | worst(assessed.diagnostics, len(judged))])
    return Tables(
        summary, frame("estimates", estimate_rows(cell, diagnostics)), frame("tuning", []), findings, list(notes)
    )
