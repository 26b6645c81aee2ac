"""One family in one dimension across its scales, as the acceptance figure draws it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from numpy.typing import NDArray

from rwmh_cli.arrays import Floats
from rwmh_cli.figures.callouts import Callout
from rwmh_cli.figures.selection import Choice, curve_name, curves_of
from rwmh_cli.figures.style import CURVE_COLOURS, CURVE_WIDTH, UNTRUSTED_POINTS
from rwmh_cli.results.cell import Cell
from rwmh_cli.results.digits import significant
from rwmh_cli.results.display import Row, peaks_by_jump
from rwmh_cli.results.outcome import Outcome

_MARKERS = "osD^vPh*"
_MOST_DOTTED_POINTS = 15


@dataclass(frozen=True)
class Curve:
    choices: list[Choice]  # by increasing scale
    tuning: Row
    name: str
    colour: str
    marker: str

    @property
    def cell(self) -> Cell:
        return self.choices[0].cell

    @cached_property
    def trusted(self) -> NDArray[np.bool_]:
        return np.array([choice.trusted for choice in self.choices])

    def __getitem__(self, column: str) -> Floats:
        return np.array([choice.summary[column] for choice in self.choices], float)

    def plot(self, axes: Axes, across: Floats, up: Floats) -> None:
        """A line through the trusted cells, and a bare cross for each of the others."""
        sound = np.where(self.trusted, up, np.nan)
        known = np.pad(np.isfinite(across + sound), 1)
        # A point with no neighbours makes no line, so it gets a dot, as do all points of a short grid.
        dotted = (known[1:-1] & ~known[:-2] & ~known[2:]) | (len(up) <= _MOST_DOTTED_POINTS)
        axes.plot(across, sound, color=self.colour, linewidth=CURVE_WIDTH, marker="o", markersize=5, markevery=dotted)
        if not self.trusted.all():
            axes.plot(across[~self.trusted], up[~self.trusted], color=self.colour, **UNTRUSTED_POINTS)

    def callout(self, scale: float, height: float | None, remark: str = "") -> Callout:
        return Callout(scale, height, self.name, significant(scale) + remark, self.colour, self.marker)

    def peak(self, measure: str) -> float | None:
        """The height at the best scale, if that is the peak of this measure."""
        if measure == "efficiency":
            return self.tuning["best_efficiency"]
        if not peaks_by_jump(self.tuning):
            return None
        known = np.isfinite(self[measure])
        return float(np.interp(self.tuning["best_scale"], self["scale"][known], self[measure][known]))


def styled_curves(outcome: Outcome) -> list[Curve]:
    """Colour tells dimensions apart where there are several, else families. Markers always tell families apart."""
    choices, rows = curves_of(outcome), outcome.tuning.to_dicts()
    families, dims = list(dict.fromkeys(row["family"] for row in rows)), sorted({row["dim"] for row in rows})
    curves = []
    for row in rows:
        family = families.index(row["family"])
        if len(dims) > 1:
            colour = to_hex(colormaps["viridis"](0.15 + 0.73 * dims.index(row["dim"]) / (len(dims) - 1)))
        else:
            colour = CURVE_COLOURS[family % len(CURVE_COLOURS)]
        ordered = sorted(choices[row["family"], row["dim"]], key=lambda choice: choice.cell.scale)
        name = curve_name(outcome, ordered[0].cell)
        curves.append(Curve(ordered, row, name, colour, _MARKERS[family % len(_MARKERS)]))
    return curves
