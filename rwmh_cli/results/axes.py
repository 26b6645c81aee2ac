"""How a study's cells lie along its axes: which of them are rivals, and which make a line."""

from collections.abc import Iterable

from rwmh_cli.execution.identity import changes_target
from rwmh_cli.execution.plan import Plan
from rwmh_cli.results.cell import Cell
from rwmh_cli.results.wording import place_name

# Keys that say how long chains run and from where, and what is kept. They do not choose the steps.
_OF_THE_RUN = ("seed", "iterations", "chains", "min_ess", "start", "warmup", "thin", "traces", "expect")


def repeats_steps(plan: Plan, axis: str) -> bool:
    if axis == "target_acc":  # unless it is tuned toward, it is only read off the grid
        return not any(variant.tunes for variant in plan.variants)
    return axis.partition(".")[0] in _OF_THE_RUN


def separating_axes(plan: Plan) -> list[str]:
    """Cells that differ on one of these are no rivals: they have other targets, or the same steps once more."""
    return [axis for axis in plan.axes if changes_target(axis) or repeats_steps(plan, axis)]


def is_numeric(plan: Plan, axis: str) -> bool:
    """Seeds are mere names."""
    return axis != "seed" and not isinstance(plan.axes[axis][0], str)


def leading_axis(plan: Plan) -> str:
    """The one that a figure follows: a quantity before categories, and a mere repetition last."""

    def rank(axis: str) -> tuple[bool, bool, bool, int]:
        return repeats_steps(plan, axis), not is_numeric(plan, axis), axis == "family", -len(plan.axes[axis])

    return min(plan.axes, key=rank)


def costs_differ(cells: Iterable[Cell]) -> bool:
    """Whether efficiencies must be divided by the evaluations that an iteration takes before they are compared."""
    return len({cell.evaluations_an_iteration for cell in cells}) > 1


def lines_along(plan: Plan, cells: Iterable[Cell], axis: str) -> dict[str, list[Cell]]:
    """The cells that differ only on that axis, in its order, by what they share. A lone line has no name."""
    others = [other for other in plan.axes if other != axis]
    lines: dict[str, list[Cell]] = {}
    for cell in cells:
        for scale in _scale_names(plan, cell):
            lines.setdefault(", ".join(filter(None, (place_name(cell, others), scale))), []).append(cell)
    if is_numeric(plan, axis):
        return {name: sorted(own, key=lambda cell: cell.key.columns[axis]) for name, own in lines.items()}
    return lines


def _scale_names(plan: Plan, cell: Cell) -> list[str]:
    """What tells a cell from the others of its curve, in any dimension. Where two formulas agree, it has both."""
    own = plan.group_of(cell.key).plan
    if len(own.scale_formulas) > 1:
        entries = zip(own.scale_formulas, own.scales_by_dim[cell.dim], strict=True)
        return [f"scale {formula}" for formula, scale in entries if scale == cell.scale]
    if own.scale_count == 1:
        return [""]
    if own.scales_follow_dim:  # a range whose ends are formulas
        return [f"scale number {own.scales.index(cell.scale) + 1}"]
    return [f"scale {cell.scale:.12g}"]
