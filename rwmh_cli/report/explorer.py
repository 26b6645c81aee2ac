"""What the slider shows. Every shape is worked out here, so the page's script only swaps paths and text."""

from dataclasses import dataclass
from itertools import product
from typing import Any

from rwmh_cli.figures.selection import (
    Choice,
    curves_of,
    faults,
    gain_measure,
    leading_cell,
    most_efficient,
    nearest_rate,
)
from rwmh_cli.report.axes import Frame
from rwmh_cli.report.curve_panels import CurvePanels
from rwmh_cli.report.draw_panels import DrawPanels, values_read
from rwmh_cli.report.tables import evenly_chosen
from rwmh_cli.results.digits import count_text, rhat_text, significant
from rwmh_cli.results.display import NOT_TRUSTED
from rwmh_cli.results.outcome import Outcome

# These bound the page's size and the time that it takes to write.
_MOST_CELLS, _FEWEST_CELLS = 330, 6
_MOST_VALUES_READ = 12_000_000
_MOST_FAMILIES, _MOST_DIMS = 8, 8
_FEWEST_SCALES = 5
_UNDEFINED = "–"


@dataclass(frozen=True)
class Sheet:
    """The panels for one dimension.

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
    sheets: list[Sheet]
    first_sheet: int  # with `first_family`, what the page opens on
    first_family: int
    shown: int
    cells: int
    target_acc: float | None


def build_explorer(outcome: Outcome) -> Explorer | None:
    """None unless the study has a grid of scales."""
    study = outcome.study
    if study is None or study.scale_count < 2:
        return None
    grid = {key: sorted(runs, key=lambda run: run.cell.scale) for key, runs in curves_of(outcome).items()}
    cost = max(values_read(runs[0].cell) for runs in grid.values())
    affordable = min(max(_MOST_VALUES_READ // cost, _FEWEST_CELLS), _MOST_CELLS)
    groups = affordable // min(study.scale_count, _FEWEST_SCALES)
    families = evenly_chosen([proposal.label for proposal in study.proposals], min(groups, _MOST_FAMILIES))
    dims = evenly_chosen(sorted(target.dim for target in study.targets), min(groups // len(families), _MOST_DIMS))
    room = affordable // (len(families) * len(dims))

    sheets = [_sheet(outcome, [grid[family, dim] for family in families], room) for dim in dims]
    places = product(range(len(dims)), range(len(families)))
    first = max(places, key=lambda place: any(run.trusted for run in grid[families[place[1]], dims[place[0]]]))
    shown = sum(len(family["views"]) for sheet in sheets for family in sheet.families)
    return Explorer(families, sheets, *first, shown, len(outcome.cells), study.target_acc)


def _stops(runs: list[Choice], leader: Choice, target_acc: float | None, room: int) -> list[Choice]:
    """The slider's cells. A thinned grid keeps its ends, its best scale and that nearest to the target rate."""
    if len(runs) <= room:
        return runs
    wanted = [leader, nearest_rate(runs, target_acc)] if target_acc else [leader]
    kept = {run.cell for run in wanted + evenly_chosen(runs, room - len(wanted))}
    return [run for run in runs if run.cell in kept]


def _sheet(outcome: Outcome, families: list[list[Choice]], room: int) -> Sheet:
    assert outcome.study is not None
    target_acc = outcome.study.target_acc
    leaders = [leading_cell(outcome, runs) for runs in families]
    shown = [_stops(runs, leader, target_acc, room) for runs, leader in zip(families, leaders, strict=True)]
    draws = DrawPanels([run for runs in shown for run in runs], most_efficient(leaders).summary["efficiency"])
    curves = CurvePanels(families, gain_measure(outcome, families), target_acc)

    def view(run: Choice) -> dict[str, dict[str, str]]:
        return {
            "layers": draws.layers(run.cell) | curves.layers(run.summary),
            "text": draws.remarks(run.cell) | _text(run),
        }

    own = [
        {"layers": layers, "views": [view(run) for run in runs], "start": [run.cell for run in runs].index(leader.cell)}
        for layers, runs, leader in zip(curves.family_layers, shown, leaders, strict=True)
    ]
    return Sheet(leaders[0].cell.dim, draws.frames | curves.frames, draws.fixed | curves.fixed, own, draws.source)


def _text(run: Choice) -> dict[str, str]:
    cell, row = run.cell, run.summary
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
        "trust": "" if run.trusted else NOT_TRUSTED,
        "spoken": ", ".join([scale, *spoken, *(faults(run) or ["ok"])]),
        **{name: text or _UNDEFINED for name, text in measured.items()},
        **{name: text and f"exact {text}" for name, text in exact.items()},
    }
