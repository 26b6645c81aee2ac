"""What the slider shows. Every shape is worked out here, so the page's script only swaps paths and text."""

from dataclasses import dataclass
from itertools import product
from typing import Any

from rwmh_cli.config.labels import described
from rwmh_cli.execution.identity import changes_target
from rwmh_cli.figures.labels import faults
from rwmh_cli.figures.selection import best_cell, evenly_chosen, most_efficient, nearest_rate
from rwmh_cli.report.axes import Frame
from rwmh_cli.report.curve_panels import CurvePanels
from rwmh_cli.report.draw_panels import DrawPanels, values_read
from rwmh_cli.results.digits import count_text, rhat_text, significant
from rwmh_cli.results.display import NOT_TRUSTED
from rwmh_cli.results.outcome import Outcome
from rwmh_cli.results.summaries import CellSummary, CurveSummary, curve_summaries

# These bound the page's size and the time that it takes to write.
_MOST_CELLS, _FEWEST_CELLS = 330, 6
_MOST_VALUES_READ = 12_000_000
_MOST_FAMILIES, _MOST_TARGETS = 8, 8
_FEWEST_SCALES = 5
_UNDEFINED = "–"
_MENU_NAMES = {"family": "Steps", "dim": "Dimension", "target": "Target"}


@dataclass(frozen=True)
class TargetPanels:
    """The panels for one target.

    The script gets `families`: for each, its own layers, a view of each scale, and the view to start at.
    """

    name: str
    target_acc: float | None
    frames: dict[str, Frame]
    fixed: dict[str, str]
    families: list[dict[str, Any]]
    source: str

    def has(self, layer: str) -> bool:
        owners = [owner for family in self.families for owner in (family, *family["views"])]
        return bool(self.fixed.get(layer)) or any(owner["layers"].get(layer) for owner in owners)


@dataclass(frozen=True)
class Explorer:
    families: list[str]
    targets: list[TargetPanels]
    first_target: int  # with `first_family`, what the page opens on
    first_family: int
    shown: int
    cells: int
    family_menu: str
    target_menu: str


def build_explorer(outcome: Outcome) -> Explorer | None:
    """None unless the study has a grid of scales. One menu chooses among the targets, and one among the rest."""
    plan = outcome.plan
    target_axes = [axis for axis in plan.axes if changes_target(axis) or axis == "target_acc"]
    other_axes = [axis for axis in plan.axes if axis not in target_axes]
    grids = [curve for curve in curve_summaries(outcome) if len(curve.points) > 1]
    if target_axes == ["dim"]:
        grids.sort(key=lambda curve: curve.cell.dim)
    curves = {(_option(curve, target_axes), _option(curve, other_axes)): curve for curve in grids}
    if not curves:
        return None
    cost = max(values_read(curve.cell) for curve in grids)
    affordable = min(max(_MOST_VALUES_READ // cost, _FEWEST_CELLS), _MOST_CELLS)
    most_curves = affordable // min(max(len(curve.points) for curve in grids), _FEWEST_SCALES)
    families = evenly_chosen(list(dict.fromkeys(family for _, family in curves)), min(most_curves, _MOST_FAMILIES))
    complete = [target for target, _ in curves if all((target, family) in curves for family in families)]
    if not complete:
        return None
    targets = evenly_chosen(list(dict.fromkeys(complete)), min(most_curves // len(families), _MOST_TARGETS))
    room = affordable // (len(families) * len(targets))

    table = [[curves[target, family] for family in families] for target in targets]
    panels = [_target_panels(outcome, name, row, room) for name, row in zip(targets, table, strict=True)]
    places = product(range(len(targets)), range(len(families)))
    opening = next(((row, column) for row, column in places if table[row][column].trusted.any()), (0, 0))
    shown = sum(len(family["views"]) for target in panels for family in target.families)
    menus = (_menu_name(axes) for axes in (other_axes, target_axes))
    return Explorer(families, panels, *opening, shown, len(outcome.cells), *menus)


def _option(curve: CurveSummary, axes: list[str]) -> str:
    return ", ".join(described(curve.cell.key.columns[axis]) for axis in axes)


def _menu_name(axes: list[str]) -> str:
    return ", ".join(_MENU_NAMES.get(axis, axis) for axis in axes)


def _slider_stops(curve: CurveSummary, best: CellSummary, room: int) -> list[CellSummary]:
    """A thinned grid keeps its ends, its best scale and that nearest to the target rate."""
    if len(curve.points) <= room:
        return curve.points
    wanted = [best]
    if rate := curve.tuning["target_acc"]:
        wanted.append(nearest_rate(curve.points, rate))
    kept = {point.cell for point in wanted + evenly_chosen(curve.points, room - len(wanted))}
    return [point for point in curve.points if point.cell in kept]


def _target_panels(outcome: Outcome, name: str, curves: list[CurveSummary], room: int) -> TargetPanels:
    bests = [best_cell(outcome, curve) for curve in curves]
    stops = [_slider_stops(curve, best, room) for curve, best in zip(curves, bests, strict=True)]
    draws = DrawPanels([point for points in stops for point in points], most_efficient(bests).row["efficiency"])
    grid = CurvePanels(curves)
    families = []
    for layers, points, best in zip(grid.family_layers, stops, bests, strict=True):
        views = [
            {"layers": draws.layers(point.cell) | grid.layers(point), "text": draws.remarks(point.cell) | _text(point)}
            for point in points
        ]
        families.append({"layers": layers, "views": views, "start": [point.cell for point in points].index(best.cell)})
    frames, fixed = draws.frames | grid.frames, draws.fixed | grid.fixed
    return TargetPanels(name, curves[0].tuning["target_acc"], frames, fixed, families, draws.source)


def _text(summary: CellSummary) -> dict[str, str]:
    cell, row = summary.cell, summary.row
    assert cell.proposal is not None
    measured = {
        "acceptance": significant(row["acceptance"]),
        "efficiency": significant(row["efficiency"]),
        "ess": count_text(row["ess"]),
        "rhat": rhat_text(row["rhat"]),
    }
    exact = {f"exact-{name}": significant(row[f"exact_{name}"]) for name in ("acceptance", "efficiency")}
    scale = f"{cell.proposal.family.symbol} = {cell.scale:.6g}"
    spoken = [f"{name} {measured[name] or 'undefined'}" for name in ("acceptance", "efficiency")]
    return {
        "scale": scale,
        "verdict": row["verdict"],
        "trust": "" if summary.trusted else NOT_TRUSTED,
        "spoken": ", ".join([scale, *spoken, *(faults(summary) or ["ok"])]),
        **{name: text or _UNDEFINED for name, text in measured.items()},
        **{name: text and f"exact {text}" for name, text in exact.items()},
    }
