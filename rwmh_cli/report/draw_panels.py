"""The explorer's trace, histogram and autocorrelation panels, on axes that all cells of one dimension share."""

from dataclasses import dataclass, replace

import numpy as np

from rwmh_cli.analysis.diagnostics import autocorrelation
from rwmh_cli.arrays import Floats
from rwmh_cli.execution.plan import PREVIEW_STATES, kept_draws
from rwmh_cli.figures.panels import MOST_EXACT_LAGS, histogram, histogram_range, trace_envelope, with_width
from rwmh_cli.figures.selection import Choice
from rwmh_cli.report.axes import Axis, Frame
from rwmh_cli.results.cell import Cell
from rwmh_cli.results.quantities import scalars_first
from rwmh_cli.results.wording import span

_VALUES_A_CELL = 200_000
_LEAST_DRAWS = 1000
_TRACE_PIXELS = 250
_TRACE_IN_LAGS = 12.5  # so short a stretch that single rejections show
_FEWEST_LAGS, _MOST_LAGS, _LAGS_IN_TIMES = 40, 2000, 5
_LAGS_DRAWN = 100
_BINS, _CURVE_POINTS = 48, 300
_POOLED_A_CELL = 2000
_TRACE_REACH = 10  # in widths of the histogram; any farther, and a good chain's trace would be a flat line


def values_read(cell: Cell) -> int:
    """What showing this cell costs."""
    return _draws_read(cell) * cell.chains * len(cell.names) if cell.stored else PREVIEW_STATES


def _draws_read(cell: Cell) -> int:
    affordable = max(_VALUES_A_CELL // (cell.chains * len(cell.names)), _LEAST_DRAWS)
    return min(kept_draws(cell.iterations, cell.thin), affordable)


@dataclass(frozen=True)
class _Draws:
    values: Floats  # (chain, draw), of one parameter
    spacing: int  # cells that chose their own thinning differ in this

    @classmethod
    def of(cls, cell: Cell, position: int) -> "_Draws":
        shorter = replace(cell, iterations=(_draws_read(cell) - 1) * cell.thin + 1) if cell.stored else cell
        excerpt = shorter.opening()
        return cls(excerpt.values[..., position].copy(), excerpt.spacing)

    def first(self, steps: int) -> Floats:
        """The draws of the first chain's first steps."""
        return self.values[0, : -(-steps // self.spacing)]


class DrawPanels:
    """`best_efficiency` sets how many lags and states are shown."""

    def __init__(self, runs: list[Choice], best_efficiency: float | None) -> None:
        cells = [run.cell for run in runs]
        self._first, target = cells[0], cells[0].target
        assert target is not None
        position = scalars_first(target.names)[0] if self._first.stored else 0
        self._draws = {cell: _Draws.of(cell, position) for cell in cells}
        # From here on, lengths and lags are in steps.
        spacing = max(draws.spacing for draws in self._draws.values())
        length = min(draws.values.shape[1] * draws.spacing for draws in self._draws.values())
        wanted = _LAGS_IN_TIMES / (best_efficiency or 1) / spacing
        lags = spacing * int(np.clip(wanted, _FEWEST_LAGS, _MOST_LAGS))
        self._states, self._lags = min(length, round(_TRACE_IN_LAGS * lags)), max(min(lags, length // 4), spacing)

        name, marginal = target.names[position], target.marginal(position)
        # A chain that is lost far away must not squeeze the others' histograms into one bar.
        sound = [self._draws[run.cell] for run in runs if run.trusted] or list(self._draws.values())
        pooled = [own.values.ravel()[:: -(-own.values.size // _POOLED_A_CELL)] for own in sound]
        across = Axis(name, *histogram_range(np.concatenate(pooled), marginal))
        self._histograms = {
            cell: histogram(own.values.ravel(), across.low, across.high, _BINS) for cell, own in self._draws.items()
        }
        points = across.spaced(_CURVE_POINTS)
        with np.errstate(all="ignore"):
            curve = np.exp(marginal.logpdf(points)) if marginal else np.full(len(points), np.nan)
        self.frames = {
            "trace": Frame(Axis("iteration", 0, self._states), self._trace_axis(across)),
            "histogram": Frame(across, Axis("density", 0, self._density_top(curve))),
            "acf": Frame(Axis("lag, in steps", 0, self._lags), Axis("correlation", -0.25, 1.05)),
        }
        self.fixed = {
            "density": self.frames["histogram"].line(points, curve),
            "zero": self.frames["acf"].level(0),
        }

    @property
    def source(self) -> str:
        """Which draws the panels show."""
        cell = self._first
        counts = span(draws.values.shape[1] for draws in self._draws.values())
        subject = f"The first three panels show {self.frames['histogram'].x.label}, from"
        if cell.stored is None:
            return (
                f"{subject} the preview, as no traces were kept: the first {counts} states of the first chain. The "
                "numbers and the two curves use every step of every chain."
            )
        thins = [own.thin for own in self._draws]
        kept = f"kept draws (one state in {span(thins)})" if max(thins) > 1 else "draws"
        whole = all(own.values.shape[1] == kept_draws(c.iterations, c.thin) for c, own in self._draws.items())
        chains = "the chain" if cell.chains == 1 else "each chain"
        extent = f"all {kept}" if whole else f"the first {counts} {kept}"
        return (
            f"{subject} the traces. The trace covers the first {self._states:,} iterations of the first chain; the "
            f"histogram and the autocorrelation use {extent} of {chains}."
        )

    def layers(self, cell: Cell) -> dict[str, str]:
        draws, (edges, densities, _) = self._draws[cell], self._histograms[cell]
        indices, heights = trace_envelope(draws.first(self._states), _TRACE_PIXELS)
        last_lag = self._lags // draws.spacing
        lags = np.arange(0, last_lag + 1, -(-last_lag // _LAGS_DRAWN))
        steps, exact = lags * draws.spacing, cell.exact
        known = exact.acf(cell.scale, int(steps[-1])) if exact and steps[-1] <= MOST_EXACT_LAGS else None
        return {
            "trace": self.frames["trace"].line(1 + indices * draws.spacing, heights),
            "bars": self.frames["histogram"].bars(edges, densities),
            "acf": self.frames["acf"].dots(steps, autocorrelation(draws.values, last_lag)[lags]),
            "exact-acf": "" if known is None else self.frames["acf"].line(steps, known[steps]),
        }

    def remarks(self, cell: Cell) -> dict[str, str]:
        """Why a panel looks emptier than it should."""
        values = self._draws[cell].values
        outside = self._histograms[cell][2] / values.size
        return {
            "histogram-remark": f"{outside:.0%} outside" if outside >= 0.01 else "",
            "acf-remark": "" if (values != values[:, :1]).any() else "undefined",
        }

    def _trace_axis(self, across: Axis) -> Axis:
        """Wide enough for a walk in from a far start, but not for one rare excursion."""
        shown = np.concatenate([own.first(self._states) for own in self._draws.values()])
        low, high = np.quantile(shown, [0.001, 0.999])
        reach = _TRACE_REACH * (across.high - across.low)
        low, high = np.clip([low, high], across.low - reach, across.high + reach)
        return Axis(across.label, *with_width(min(across.low, low), max(across.high, high)))

    def _density_top(self, curve: Floats) -> float:
        """A stuck chain's spike is cut off, or it would flatten every other histogram."""
        peaks = [np.nan_to_num(densities).max() for _, densities, _ in self._histograms.values()]
        true_peak = np.quantile(np.nan_to_num(curve, posinf=0), 0.99)
        highest = min(max(peaks), 1.6 * np.median(peaks), 3 * true_peak or np.inf)
        return 1.08 * float(max(highest, true_peak)) or 1.0
