"""The words that tell cells apart and say how they did."""

from rwmh_cli.config.labels import Label
from rwmh_cli.execution.identity import axis_phrase
from rwmh_cli.execution.plan import Plan
from rwmh_cli.results.cell import Cell
from rwmh_cli.results.digits import count_text, short_exponent
from rwmh_cli.results.display import NOT_TRUSTED
from rwmh_cli.results.summaries import CellSummary


def axis_label(axis: str, value: Label) -> str:
    """A family and a target go by their names alone."""
    if axis == "dim":
        return f"d = {value:,}"
    return str(value) if axis in ("family", "target") else axis_phrase(axis, value)


def axis_title(axis: str) -> str:
    return {"dim": "Dimension", "family": "Family", "target": "Target"}.get(axis, axis)


def curve_label(plan: Plan, cell: Cell) -> list[str]:
    """Where the cell's curve lies on each of the study's axes."""
    if "family" in plan.axes and "target" in plan.axes:  # either may be called normal
        return [axis_phrase(axis, cell.key.columns[axis]) for axis in plan.axes]
    return [axis_label(axis, cell.key.columns[axis]) for axis in plan.axes]


def cell_label(plan: Plan, cell: Cell) -> list[str]:
    if cell.proposal is None:
        return []
    if not cell.has_plain_steps:
        return [*curve_label(plan, cell), "tuned steps"]
    own = plan.group_of(cell.key).plan
    digits = 3 if own.has_pilot or own.scale_formulas else 6  # a scale that was typed is shown whole
    scale = short_exponent(f"{cell.scale:.{digits}g}")
    return [*curve_label(plan, cell), f"{cell.proposal.family.symbol} = {scale}"]


def faults(summary: CellSummary) -> list[str]:
    """What is wrong with a cell, which its ESS need not show: a chain that misses a mode can have a fine one."""
    distrust = [] if summary.trusted else [NOT_TRUSTED]
    verdict = summary.row["verdict"]
    return distrust if verdict == "ok" else [*distrust, verdict]


def performance(summary: CellSummary) -> list[str]:
    """The whole run's acceptance and ESS."""
    rate, ess = summary.row["acceptance"], ess_text(summary.row["ess"])
    return [ess] if rate is None else [f"acceptance {rate:.3f}", ess]


def ess_text(ess: float | None) -> str:
    return f"ESS {count_text(ess)}" if ess else "no ESS"
