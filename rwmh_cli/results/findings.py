"""A study's results in plain sentences: what did best, and what to change."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from rwmh_cli.execution.assess import CellAssessment
from rwmh_cli.execution.group import GroupRun
from rwmh_cli.results.advice import advice, listed, span
from rwmh_cli.results.cell import Cell

LONGEST_SUMMARY_SHOWN = 12  # a larger grid is described by its tuning table


@dataclass(frozen=True)
class GroupReport:
    run: GroupRun
    cells: list[Cell]
    rows: list[dict[str, Any]]
    tuning: dict[str, Any] | None

    def at(self, scale: float, digits: int = 4) -> str:
        """A scale under its symbol, with the group's name where the study has several."""
        if not self.cells[0].has_plain_steps:
            return f"the tuned {self.run.group.label}"
        text = f"{self.run.group.proposal.family.symbol} = {float(f'{scale:.{digits}g}'):g}"
        return f"{text} ({self.run.group.label})" if len(self.run.study.groups) > 1 else text

    @cached_property
    def best_cell(self) -> int | None:
        cells = self.run.assessment().cells
        trusted = [i for i, cell in enumerate(cells) if cell.trusted_efficiency > 0]
        return max(trusted, key=lambda i: cells[i].efficiency, default=None)


def findings(groups: list[GroupReport]) -> list[str]:
    long_grid = groups[0].tuning is not None and sum(len(group.cells) for group in groups) > LONGEST_SUMMARY_SHOWN
    comparison = _compare_peaks(groups) if long_grid else _compare_cells(groups)
    return [
        *_crossings(groups, long_grid),
        *comparison,
        *_close_calls(groups, long_grid),
        *_missed_optima(groups),
        *_advice(groups, long_grid),
        *_start(groups),
    ]


def _compare_cells(groups: list[GroupReport]) -> Iterator[str]:
    cells = [(group, row) for group in groups for row in group.rows]
    candidates = [(group, group.rows[group.best_cell]) for group in groups if group.best_cell is not None]
    if len(cells) < 2 or len(groups[0].run.study.targets) > 1 or not candidates:
        return
    group, best = max(candidates, key=lambda pair: pair[1]["efficiency"])
    sentence = (
        f"{group.at(best['scale'])} did best, with {1 / best['efficiency']:,.1f} steps for each independent draw."
    )
    known = [pair for pair in cells if pair[1]["exact_efficiency"] > 0]
    if known and (truly := max(known, key=lambda pair: pair[1]["exact_efficiency"]))[1] is not best:
        sentence += f" That was luck: in the long run {truly[0].at(truly[1]['scale'])} does better."
    moving = [pair for pair in known if pair[1]["scale"] > 0]
    if len(moving) > 2:
        worst = min(moving, key=lambda pair: pair[1]["exact_efficiency"])
        if worst is max(moving, key=lambda pair: pair[1]["acceptance"]):
            sentence += f" The highest acceptance, at {worst[0].at(worst[1]['scale'])}, gives the worst chain."
    yield f"Of these, {sentence}"


def _compare_peaks(groups: list[GroupReport]) -> Iterator[str]:
    peaks = [(group, group.tuning) for group in groups if group.tuning and group.tuning["best_scale"] > 0]
    measured = [pair for pair in peaks if pair[1]["best_efficiency"] > 0]
    if len(measured) < len(peaks):
        yield "Where efficiency could not be estimated, the best scale is the one with the largest mean squared jump."
    dims = sorted({row["dim"] for _, row in measured})
    best = [max((p for p in measured if p[1]["dim"] == dim), key=lambda p: p[1]["best_efficiency"]) for dim in dims]
    if len(best) > 1:
        (_, low), (_, high) = best[0], best[-1]
        yield (
            f"The best acceptance rate goes from {low['best_acceptance']:.2f} at dim {low['dim']} to "
            f"{high['best_acceptance']:.2f} at dim {high['dim']}, where an independent draw takes "
            f"{1 / high['best_efficiency']:,.0f} steps."
        )
    elif best:
        group, row = best[0]
        share = row["efficiency"] / row["best_efficiency"]
        yield (
            f"The most efficient scale is {group.at(row['best_scale'], 3)}, with acceptance "
            f"{row['best_acceptance']:.2f}."
            + (f" Aiming for {row['target_acc']:g} keeps {min(share, 1):.0%} of that efficiency." if share > 0 else "")
        )


def _close_calls(groups: list[GroupReport], long_grid: bool) -> Iterator[str]:
    """Whether the winner's lead is within the noise. In a long grid, each group's best cell stands for it."""
    entries = [
        (cell, group.run.group.label if long_grid else group.at(group.cells[position].scale))
        for group in groups
        for position, cell in enumerate(group.run.assessment().cells)
        if cell.trusted_efficiency > 0 and (not long_grid or position == group.best_cell)
    ]
    if len(entries) > 1 and len(groups[0].run.study.targets) == 1:
        (best, _), *others = sorted(entries, key=lambda entry: -entry[0].efficiency)
        close = [
            name
            for cell, name in others
            if best.efficiency - cell.efficiency < 2 * math.hypot(best.efficiency_error, cell.efficiency_error)
        ]
        if close:
            yield f"By this simulation alone, its lead over {listed(close)} is too close to call."


def _crossings(groups: list[GroupReport], in_table: bool) -> Iterator[str]:
    found = [group.at(group.tuning["scale"]) for group in groups if group.tuning and group.tuning["scale"] > 0]
    if in_table and 0 < len(found) <= 3:
        yield f"Acceptance is {groups[0].run.study.target_acc:g} at {listed(found)}."
    for group in groups:
        row = group.tuning
        if row and row["scale"] > 0 and not in_table:
            interval = f" (95% interval {row['scale_low']:.4g} to {row['scale_high']:.4g})" * (row["scale_low"] > 0)
            exact = f"; the exact scale is {row['exact_scale']:.5g}" * (row["exact_scale"] > 0)
            yield f"Acceptance is {row['target_acc']:g} at {group.at(row['scale'])}{interval}{exact}."
        elif row and row["target_acc"] > 0 and math.isnan(row["scale"]):
            rates = [cell.acceptance for cell in group.cells]
            exact = f" The exact scale is {row['exact_scale']:.5g}." * (row["exact_scale"] > 0)
            yield (
                f"With {group.run.group.label} the grid does not reach acceptance {row['target_acc']:g} from both "
                f"sides: its rates run from {min(rates):.3g} to {max(rates):.3g}.{exact} Use a wider grid, or "
                "scales: wide."
            )


def _missed_optima(groups: list[GroupReport]) -> Iterator[str]:
    for group in groups:
        exact, scales = group.cells[0].exact, group.run.state.scales
        if group.run.study.scales == "auto" or (group.tuning and group.tuning["best_scale"] > 0):
            continue
        best = exact.best() if exact else None
        if best and not (abs(scales / best.scale - 1) < 0.1).any():
            efficiency = f" and efficiency {best.efficiency:.3f}" * (best.efficiency > 0)
            yield (
                f"The best scale is not in this grid: {group.at(best.scale, 3)} has acceptance "
                f"{best.acceptance:.3f}{efficiency}."
            )
        elif not best and group.tuning and len(scales) > 2 and not group.run.assessment().infinite_variance:
            yield f"With {group.run.group.label}, efficiency has no peak inside this grid."


def _advice(groups: list[GroupReport], long_grid: bool) -> Iterator[str]:
    """Poor cells are the point of a long grid, so there only each group's best one gets advice."""
    study = groups[0].run.study
    cells_by_advice: dict[tuple[str, str], list[str]] = {}
    for group in groups:
        judged = group.run.assessment().cells
        best = group.best_cell
        if best is None:
            best = min(range(len(judged)), key=lambda position: abs(group.cells[position].acceptance - 0.25))
        if group.run.state.improper or (long_grid and group.run.assessment().infinite_variance):
            continue  # a warning says more
        for position in [best] if long_grid else range(len(judged)):
            if (cell := judged[position]).verdict != "ok":
                longer = "raise iterations" if study.iterations else _longer(cell, group.run.iterations)
                key = cell.verdict, advice(cell, study.scales == "auto", not group.run.group.target.is_model, longer)
                cells_by_advice.setdefault(key, []).append(group.at(group.cells[position].scale))
    for (verdict, text), cells in cells_by_advice.items():
        where = f" at {listed(cells)}" if study.scales != "auto" else f" with {listed(cells)}" * (len(groups) > 1)
        yield f"{verdict.capitalize()}{where}. {text}"


def _longer(cell: CellAssessment, iterations: int) -> str:
    enough = iterations * min(max(1.5 * cell.needed_ess / max(cell.least_ess, 1), 2), 20)
    return f"go on with --resume --set iterations={float(f'{enough:.1g}'):.0f}"


def _start(groups: list[GroupReport]) -> Iterator[str]:
    study, state = groups[0].run.study, groups[0].run.state
    lengths = [cell.warmup for group in groups for cell in group.cells]
    if study.scales == "auto":
        plain = all(group.cells[0].has_plain_steps for group in groups)
        found = f" to {groups[0].at(groups[0].cells[0].scale)}" if plain and len(groups) == 1 else ""
        yield (
            f"The proposal was tuned{found} in {span(lengths)} warm-up steps a chain, and then frozen."
            + " Its scale multiplies the shape in proposal.json." * (not plain and len(groups) > 1)
            + " Tuning is rough: scales: wide finds the scale for target_acc precisely."
            * bool(plain and study.target_acc)
        )
    elif study.warmup is None and max(lengths):
        yield f"Warm-up discarded {span(lengths)} steps a chain; warmup: 0 shows the burn-in."
    elif not state.exact_start and any(row["exact_acceptance"] >= 0 for group in groups for row in group.rows):
        yield "Exact values are for a chain in equilibrium; a short one from a fixed start can differ."
    first = groups[0].cells[0]
    if first.dim == 1 and first.exact and math.isnan(groups[0].rows[0]["exact_acceptance"]):
        yield "There are no exact values: this target has too many modes or zeros to integrate reliably."
    thins = [cell.thin for group in groups for cell in group.cells if cell.stored]
    if study.thin is None and max(thins, default=1) > 1:
        yield f"One state in {span(thins)} was kept, as neighbouring states are much alike; thin: 1 keeps them all."
    if study.traces == "none" and study.document.values.get("traces") is None:
        yield "No traces were kept, as an open-ended wide grid would write gigabytes. Set traces or thin to keep them."
