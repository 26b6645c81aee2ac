"""Which cells and parameters get a panel, and the words that tell them apart."""

from dataclasses import dataclass, replace

import numpy as np

from rwmh_cli.results.cell import Cell
from rwmh_cli.results.digits import count_text
from rwmh_cli.results.display import NOT_TRUSTED, Row, peaks_by_jump
from rwmh_cli.results.findings import LONGEST_SUMMARY_SHOWN
from rwmh_cli.results.outcome import Outcome
from rwmh_cli.results.quantities import chosen_quantities
from rwmh_cli.targets.python import PythonDensity

MOST_CELLS = 7
_MOST_COLUMNS, _MOST_PAIRED = 6, 5
_SMALL_STEPS_RATE, _LARGE_STEPS_RATE = 0.9, 0.08
_FEWEST_EFFICIENCIES = 3  # that make a curve


@dataclass(frozen=True)
class Choice:
    cell: Cell
    summary: Row
    reason: str = ""  # why it stands for a long grid

    @property
    def trusted(self) -> bool:
        return bool(self.summary["trusted"])


def curves_of(outcome: Outcome) -> dict[tuple[str, int], list[Choice]]:
    """The cells of each family and dimension, in the study's order."""
    curves: dict[tuple[str, int], list[Choice]] = {}
    for cell, row in zip(outcome.cells, outcome.summary.to_dicts(), strict=True):
        curves.setdefault((cell.family, cell.dim), []).append(Choice(cell, row))
    return curves


def telling_cells(outcome: Outcome) -> list[Choice]:
    """All of a few cells. Of many, each curve's best, and as room allows its target rate and its two extremes."""
    curves = list(curves_of(outcome).values())
    if len(outcome.cells) <= MOST_CELLS:
        return [choice for curve in curves for choice in curve]
    curves = [curves[index] for index in spread(len(curves), MOST_CELLS)]
    return [choice for curve in curves for choice in _telling_scales(outcome, curve, MOST_CELLS // len(curves))]


def _telling_scales(outcome: Outcome, curve: list[Choice], room: int) -> list[Choice]:
    if len(curve) <= min(room, 3):
        return curve
    moving = [choice for choice in curve if choice.cell.scale > 0]
    wanted = [leading_cell(outcome, curve)]
    if rate := outcome.study and outcome.study.target_acc:
        wanted.append(replace(nearest_rate(moving, rate), reason=f"nearest to {rate:g}"))
    if room >= len(wanted) + 2:
        scales = [choice.cell.scale for choice in wanted]
        if smaller := [choice for choice in moving if choice.cell.scale < min(scales)]:
            wanted.append(replace(nearest_rate(smaller, _SMALL_STEPS_RATE), reason="smaller steps"))
        if larger := [choice for choice in moving if choice.cell.scale > max(scales)]:
            wanted.append(replace(nearest_rate(larger, _LARGE_STEPS_RATE), reason="larger steps"))
    chosen: dict[float, Choice] = {}
    for choice in wanted[:room]:
        chosen.setdefault(choice.cell.scale, choice)
    return [chosen[scale] for scale in sorted(chosen)]


def leading_cell(outcome: Outcome, curve: list[Choice]) -> Choice:
    """The cell to show first of one family and dimension: the best that can be trusted, where there is one."""
    trusted = [choice for choice in curve if choice.trusted]
    tuning = _tuning_of(outcome, curve[0].cell)
    if trusted and tuning and tuning["best_scale"]:
        nearest = min(trusted, key=lambda choice: abs(choice.cell.scale - tuning["best_scale"]))
        if peaks_by_jump(tuning):
            return replace(nearest, reason="best by squared jump")
        if len(outcome.cells) > LONGEST_SUMMARY_SHOWN:  # in a shorter study, the findings name the best cell itself
            return replace(nearest, reason="best of the grid")
    if any(choice.summary["efficiency"] for choice in trusted):
        return replace(most_efficient(trusted), reason="most efficient here")
    ordered = sorted(trusted or curve, key=lambda choice: choice.cell.scale)
    return ordered[len(ordered) // 2]


def _tuning_of(outcome: Outcome, cell: Cell) -> Row | None:
    return next(outcome.tuning.filter(family=cell.family, dim=cell.dim).iter_rows(named=True), None)


def nearest_rate(choices: list[Choice], rate: float) -> Choice:
    return min(choices, key=lambda choice: abs(choice.cell.acceptance - rate))


def most_efficient(choices: list[Choice]) -> Choice:
    """A trusted cell if there is one. The squared jump decides where there is no efficiency."""
    return max(choices, key=lambda own: (own.trusted, own.summary["efficiency"] or 0, own.summary["esjd"] or 0))


def gain_measure(outcome: Outcome, curves: list[list[Choice]]) -> str:
    """The column by which these curves' scales are compared: that whose peaks the tuning table gives, if it has any."""
    rows = [_tuning_of(outcome, curve[0].cell) for curve in curves]
    if peaks := [row for row in rows if row and row["best_scale"]]:
        return "esjd" if all(map(peaks_by_jump, peaks)) else "efficiency"
    for curve in curves:
        known = sum(choice.summary["efficiency"] is not None for choice in curve)
        if known >= min(_FEWEST_EFFICIENCIES, len(curve)):
            return "efficiency"
    return "esjd"


def spread(count: int, most: int) -> list[int]:
    """Up to `most` evenly spaced positions among `count`, with the first and the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()


def estimates_of(outcome: Outcome, cell: Cell) -> list[Row]:
    """A row for each of a cell's columns, or none if it kept no draws."""
    before = outcome.cells[: outcome.cells.index(cell)]
    return outcome.estimates.slice(sum(len(other.names) for other in before), len(cell.names)).to_dicts()


def charted_quantities(outcome: Outcome, cells: list[Cell]) -> list[int]:
    """Several of a lone cell. Cells are compared on one: that which is most often their worst."""
    if cells[0].preview is not None and cells[0].stored is None:
        return list(range(cells[0].preview.shape[1])) if len(cells) == 1 else [0]
    if len(cells) == 1:
        return chosen_quantities(estimates_of(outcome, cells[0]), _MOST_COLUMNS)
    if len({cell.dim for cell in cells}) > 1:
        return [0]
    worst = [chosen_quantities(estimates_of(outcome, cell), 1)[0] for cell in cells]
    return [max(worst, key=worst.count)]


def paired_parameters(outcome: Outcome, cell: Cell) -> list[int]:
    target = cell.target
    is_users = target is None or target.is_model or isinstance(target.log_density, PythonDensity)
    if not is_users or cell.stored is None or cell.dim < 2:
        return []
    estimates = estimates_of(outcome, cell)[: cell.dim]
    varying = sum(row["sd"] != 0 for row in estimates)
    return chosen_quantities(estimates, min(max(varying, 2), _MOST_PAIRED))


def curve_name(outcome: Outcome, cell: Cell) -> str:
    """The family and the dimension, where the study has several."""
    study = outcome.study
    family = [cell.family] if study and len(study.proposals) > 1 else []
    return ", ".join(family + ([f"d = {cell.dim:,}"] if study and len(study.targets) > 1 else []))


def cell_name(outcome: Outcome, cell: Cell) -> str:
    if cell.proposal is None:
        return ""
    digits = 3 if outcome.plan.has_pilot else 6
    number = f"{cell.scale:.{digits}g}".replace("e+", "e").replace("e0", "e").replace("e-0", "e-")
    scale = f"{cell.proposal.family.symbol} = {number}" if cell.has_plain_steps else "tuned steps"
    return ", ".join(filter(None, [curve_name(outcome, cell), scale]))


def faults(choice: Choice) -> list[str]:
    """What is wrong with a cell, which its ESS need not show: a chain that misses a mode can have a fine one."""
    distrust = [] if choice.trusted else [NOT_TRUSTED]
    verdict = choice.summary["verdict"]
    return distrust if verdict == "ok" else [*distrust, verdict]


def performance(choice: Choice) -> list[str]:
    """The whole run's acceptance and ESS."""
    rate = choice.summary["acceptance"]
    return [*([] if rate is None else [f"acceptance {rate:.3f}"]), ess_text(choice.summary["ess"])]


def ess_text(ess: float | None) -> str:
    return f"ESS {count_text(ess)}" if ess else "no ESS"
