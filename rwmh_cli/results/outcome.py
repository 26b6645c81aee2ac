"""What a study found, in the one form that figures, tables and the terminal all take."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rwmh_cli.config.study import Study
from rwmh_cli.execution.group import GroupRun
from rwmh_cli.execution.plan import Plan
from rwmh_cli.process.forks import require_working_polars
from rwmh_cli.results.cell import Cell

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
    source: Study | None = field(default=None, repr=False)  # from which a pickle's targets are built again

    @property
    def study(self) -> Plan | None:
        return None if self.plan.is_outside else self.plan

    @cached_property
    def tables(self) -> Tables:
        require_working_polars()
        return self.tabulate()

    def __reduce__(self) -> tuple[Any, ...]:
        from rwmh_cli.results.pickling import pack

        attributes = vars(self) | {"tables": self.tables, "tabulate": None}
        return _unpickled, (type(self), *pack(self.source, attributes))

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


def _unpickled(kind: type[Outcome], recipe: Any, packed: bytes) -> Outcome:
    from rwmh_cli.results.pickling import unpack

    outcome = object.__new__(kind)
    vars(outcome).update(unpack(recipe, packed))
    return outcome


def cells_of(run: GroupRun) -> list[Cell]:
    state, chains = run.state, run.plan.chains
    rates = state.chains["accepted"].sum(axis=1) / (chains * state.chains.steps or float("nan"))
    return [
        Cell(
            run.group.key.at(scale),
            chains,
            run.iterations,
            run.group.target.column_names,
            stored=run.sink,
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
