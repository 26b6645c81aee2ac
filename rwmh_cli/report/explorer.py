"""What the slider shows. Every shape is worked out here, so the page's script only swaps paths and text."""

from dataclasses import dataclass
from itertools import product
from typing import Any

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


@dataclass(frozen=True)
class TargetPanels:
    """The panels for one target.

    The script gets `families`: for each, its own layers, a view of each scale, and the view to start at.
    """

    dim: int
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
    target_acc: float | None


def build_explorer(outcome: Outcome) -> Explorer | None:
    """None unless the study has a grid of scales."""
    plan = outcome.plan
    if plan.scale_count < 2:
        return None
    curves = {(curve.cell.target, curve.cell.family): curve for curve in curve_summaries(outcome)}
    cost = max(values_read(curve.cell) for curve in curves.values())
    affordable = min(max(_MOST_VALUES_READ // cost, _FEWEST_CELLS), _MOST_CELLS)
    most_curves = affordable // min(plan.scale_count, _FEWEST_SCALES)
    families = evenly_chosen([proposal.label for proposal in plan.proposals], min(most_curves, _MOST_FAMILIES))
    by_dimension = sorted(plan.targets, key=lambda target: target.dim)
    targets = evenly_chosen(by_dimension, min(most_curves // len(families), _MOST_TARGETS))
    room = affordable // (len(families) * len(targets))

    table = [[curves[target, family] for family in families] for target in targets]
    panels = [_target_panels(outcome, row, room) for row in table]
    places = product(range(len(targets)), range(len(families)))
    opening = next(((row, column) for row, column in places if table[row][column].trusted.any()), (0, 0))
    shown = sum(len(family["views"]) for target in panels for family in target.families)
    return Explorer(families, panels, *opening, shown, len(outcome.cells), plan.target_acc)


def _slider_stops(curve: CurveSummary, best: CellSummary, room: int) -> list[CellSummary]:
    """A thinned grid keeps its ends, its best scale and that nearest to the target rate."""
    if len(curve.points) <= room:
        return curve.points
    wanted = [best]
    if rate := curve.tuning["target_acc"]:
        wanted.append(nearest_rate(curve.points, rate))
    kept = {point.cell for point in wanted + evenly_chosen(curve.points, room - len(wanted))}
    return [point for point in curve.points if point.cell in kept]


def _target_panels(outcome: Outcome, curves: list[CurveSummary], room: int) -> TargetPanels:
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
    return TargetPanels(bests[0].cell.dim, draws.frames | grid.frames, draws.fixed | grid.fixed, families, draws.source)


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
