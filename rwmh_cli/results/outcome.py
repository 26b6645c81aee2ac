"""What a study found, in the one form that figures, tables and the terminal all take."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rwmh_cli.execution.group import GroupRun
from rwmh_cli.execution.identity import CellKey
from rwmh_cli.execution.plan import Plan, Stop
from rwmh_cli.process.forks import require_working_polars
from rwmh_cli.results.cell import Cell
from rwmh_cli.results.pickling import pack, unpack

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class Tables:
    """A table that does not apply has its columns and no rows. An undefined value is null."""

    summary: "pl.DataFrame"  # a row for each cell, in the cells' order
    estimates: "pl.DataFrame"
    tuning: "pl.DataFrame"
    findings: list[str]
    warnings: list[str]


@dataclass(eq=False)
class Outcome:
    plan: Plan = field(repr=False)
    cells: list[Cell]
    tabulate: Callable[[], Tables] = field(repr=False)
    hit_limit: bool = False  # iterations: auto ended without meeting its rule
    folder: Path | None = None
    stamp: object = field(default=None, repr=False)  # tells these results from others that the folder may hold later

    @cached_property
    def tables(self) -> Tables:
        require_working_polars()
        return self.tabulate()

    def __reduce__(self) -> tuple[Any, ...]:
        attributes = vars(self) | {"tables": self.tables, "tabulate": None}
        return unpack, (type(self), pack(attributes, self.plan.definition))

    @property
    def summary(self) -> "pl.DataFrame":
        return self.tables.summary

    @property
    def estimates(self) -> "pl.DataFrame":
        return self.tables.estimates

    @property
    def tuning(self) -> "pl.DataFrame":
        return self.tables.tuning

    @property
    def findings(self) -> list[str]:
        """Plain sentences on what did best and what to change."""
        return self.tables.findings

    @property
    def warnings(self) -> list[str]:
        return self.tables.warnings

    @property
    def seed(self) -> int | None:
        return None if self.plan.is_outside else self.plan.seed


def outcome_of(runs: list[GroupRun], trace_of: Callable[[CellKey], str | None] = lambda key: None) -> Outcome:
    plan, cells = runs[0].plan, [_cells_of(run, trace_of) for run in runs]

    def tables() -> Tables:
        from rwmh_cli.results.tables import tabulate

        return tabulate(runs, cells)

    hit_limit = plan.open_ended and not all(run.state.converged for run in runs)
    outcome = Outcome(plan, [cell for own in cells for cell in own], tables, hit_limit)
    if plan.stop is Stop.ESS and len(plan.proposals) > 1:
        # Each family stopped on its own evidence, which another's may since have contradicted.
        outcome.hit_limit |= not outcome.summary["trusted"].all()
    return outcome


def _cells_of(run: GroupRun, trace_of: Callable[[CellKey], str | None]) -> list[Cell]:
    state, chains = run.state, run.plan.chains
    rates = state.chains["accepted"].sum(axis=1) / (chains * state.chains.steps or float("nan"))
    return [
        Cell(
            run.group.key.at(scale),
            chains,
            run.iterations,
            run.group.target.column_names,
            stored=run.sink,
            trace=trace_of(run.group.key.at(scale)),
            position=position,
            origin=run.origin,
            warmup=warmup,
            thin=run.thin,
            acceptance=rate,
            factor=state.factor,
            preview=None if state.preview is None else state.preview[position],
        )
        for position, (scale, warmup, rate) in enumerate(
            zip(state.scales.tolist(), state.warmups.tolist(), rates.tolist(), strict=True)
        )
    ]
