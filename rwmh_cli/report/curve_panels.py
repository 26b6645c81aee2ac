"""The explorer's acceptance and efficiency curves, on axes that all families of one dimension share."""

import numpy as np

from rwmh_cli.arrays import Floats
from rwmh_cli.figures.panels import suits_log_axis
from rwmh_cli.figures.selection import Choice
from rwmh_cli.report.axes import Axis, Frame
from rwmh_cli.report.tables import evenly_chosen
from rwmh_cli.results.display import Row

_MOST_DOTS = 120
_EXACT_POINTS = 30
_MARGIN = 0.03
_MEASURES = {"efficiency": "efficiency", "esjd": "mean squared jump"}


class CurvePanels:
    """`families` holds each family's runs, by increasing scale. `measure` is the second panel's column."""

    def __init__(self, families: list[list[Choice]], measure: str, target_acc: float | None) -> None:
        rows = [run.summary for runs in families for run in runs]
        self._columns = {"acceptance": "acceptance", "efficiency": measure}
        self._scale = _scale_axis(_column(rows, "scale"))
        curves = [{panel: self._curves(runs, name) for panel, name in self._columns.items()} for runs in families]
        heights = np.concatenate([y for own in curves for _, y in own["efficiency"]])
        top = 1.1 * float(heights[np.isfinite(heights)].max(initial=0)) or 1.0
        self.frames = {
            "acceptance": Frame(self._scale, Axis("acceptance", 0, 1 + _MARGIN)),
            "efficiency": Frame(self._scale, Axis(_MEASURES[measure], 0, top)),
        }
        self.fixed = {"aim": self.frames["acceptance"].level(target_acc) if target_acc else ""}
        self.family_layers: list[dict[str, str]] = [{} for _ in families]
        for panel, frame in self.frames.items():
            guides = []
            for layers, own in zip(self.family_layers, curves, strict=True):
                trusted, untrusted, exact = own[panel]
                layers[f"{panel}-dots"] = frame.dots(*trusted)
                layers[f"{panel}-crosses"] = frame.crosses(*untrusted)
                layers[f"exact-{panel}"] = frame.line(*exact)
                guides.append(layers[f"exact-{panel}"] or frame.line(*trusted))
            self.fixed[f"{panel}-guides"] = "".join(guides)

    def layers(self, row: Row) -> dict[str, str]:
        layers = {}
        for panel, frame in self.frames.items():
            layers[f"{panel}-rule"] = frame.upright(row["scale"])
            layers[f"{panel}-marker"] = frame.dots([row["scale"]], _column([row], self._columns[panel]))
        return layers

    def _curves(self, runs: list[Choice], name: str) -> list[tuple[Floats, Floats]]:
        """The trusted cells', the other cells' and the exact one, which is filled in across a coarse grid."""
        rows, exact = [run.summary for run in evenly_chosen(runs, _MOST_DOTS)], runs[0].cell.exact
        scales = _column(rows, "scale")
        heights, trusted = _column(rows, name), np.array([row["trusted"] for row in rows])
        simulated = [(scales, np.where(wanted, heights, np.nan)) for wanted in (trusted, ~trusted)]
        if exact is None or len(rows) >= _EXACT_POINTS:
            return [*simulated, (scales, _column(rows, f"exact_{name}"))]
        finer = np.union1d(scales, Axis("", scales[0], scales[-1], self._scale.log).spaced(_EXACT_POINTS))
        return [*simulated, (finer, getattr(exact, name)(finer))]


def _column(rows: list[Row], name: str) -> Floats:
    return np.array([row[name] for row in rows], float)


def _scale_axis(scales: Floats) -> Axis:
    low, high = float(scales.min()), float(scales.max())
    if low > 0 and suits_log_axis(np.unique(scales)):
        margin = (high / low) ** _MARGIN
        return Axis("scale (log axis)", low / margin, high * margin, log=True)
    margin = _MARGIN * (high - low)
    return Axis("scale", low - margin, high + margin)
