"""A grid of panels under a title and over a legend, laid out by arithmetic so that it is drawn only once.

Lengths are in inches.
"""

from collections.abc import Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.transforms import ScaledTranslation, Transform

from rwmh_cli.figures import style
from rwmh_cli.figures.lettering import shorten, width_of, wrap
from rwmh_cli.figures.style import ALERT, HEADING_SIZE, MUTED, SMALL_SIZE, TEXT_SIZE, TITLE_SIZE
from rwmh_cli.figures.ticks import set_ticks
from rwmh_cli.results.display import alarm, describe_study
from rwmh_cli.results.outcome import Outcome

_MARGIN = 0.16
_LEADING = 1.3 / 72  # of a line, for each point of its size
_TICK = (style.TICK_LENGTH + style.TICK_PAD) / 72
_LABEL = 0.23
_BELOW_PANEL = _TICK + SMALL_SIZE * _LEADING
_LEGEND_KEY = 4.6 * TEXT_SIZE / 72  # a handle and the space around an entry
_NARROWEST = 6.0
_BOLD_WIDENING = 1.15


class Sheet:
    def __init__(self, rows: int, columns: int, panel_width: float, panel_height: float) -> None:
        self.figure = style.NotebookFigure()
        self.panel_width, self.panel_height = panel_width, panel_height
        self._grid = self.figure.add_gridspec(rows, columns)
        self._panels: dict[tuple[int, int], Axes] = {}
        self._headroom = [0.0] * rows
        # Tick counts depend on a panel's size, which is final even though the margins are not.
        self._arrange(0, 0, 0, 0, 0, 0)

    def panel(self, row: int, column: int, xlabel: str = "", ylabel: str = "") -> Axes:
        axes = self._panels[row, column] = self.figure.add_subplot(self._grid[row, column])
        axes.set_autoscale_on(False)
        for axis, label, room in ((axes.xaxis, xlabel, self.panel_width), (axes.yaxis, ylabel, self.panel_height)):
            set_ticks(axis, SMALL_SIZE)
            axis.set_label_text(shorten(label, room, TEXT_SIZE))
        return axes

    def head(self, axes: Axes, heading: Sequence[str], details: Sequence[str], alerts: Sequence[str] = ()) -> None:
        """Lines above a panel: its name, and below that any alerts and the details, which are smaller."""
        row = next(row for (row, _), own in self._panels.items() if own is axes)
        lift = 0.07
        for lines, colour in ((details, MUTED), (alerts, ALERT)):
            if lines:
                above = self._shifted(axes.transAxes, 0, lift - 0.01)
                axes.text(0.5, 1, "\n".join(lines), transform=above, ha="center", va="bottom", color=colour)
                lift += len(lines) * TEXT_SIZE * _LEADING
        if heading:
            axes.set_title("\n".join(heading), size=HEADING_SIZE, pad=(lift + 0.05) * 72)
        self._headroom[row] = max(self._headroom[row], lift + len(heading) * HEADING_SIZE * _LEADING + 0.03)

    def finish(self, outcome: Outcome, notes: Sequence[str], legend: dict[str, Artist]) -> Figure:
        """Makes room for all the text, now that the panels are filled."""
        rows, columns = self._grid.get_geometry()
        before, after = self._place_labels()
        left, right = _MARGIN + before[0], _MARGIN + after[-1]
        gap = max((ahead + behind + 0.12 for ahead, behind in zip(before[1:], after, strict=False)), default=0)
        natural = left + right + columns * self.panel_width + (columns - 1) * gap
        width = max(natural, _NARROWEST)
        top = self._write_header(outcome, notes, width - 2 * _MARGIN) + self._headroom[0]
        bottom = self._write_legend(legend, width - 2 * _MARGIN) + _BELOW_PANEL + _LABEL
        labelled = any(axes.get_xlabel() for (row, _), axes in self._panels.items() if row < rows - 1)
        row_gap = (_BELOW_PANEL + _LABEL + 0.14 if labelled else 0.2) + max(self._headroom[1:], default=0)
        spare = (width - natural) / 2
        self._arrange(left + spare, right + spare, top, bottom, gap, row_gap)
        return self.figure

    def _arrange(self, left: float, right: float, top: float, bottom: float, gap: float, row_gap: float) -> None:
        rows, columns = self._grid.get_geometry()
        width = left + right + columns * self.panel_width + (columns - 1) * gap
        height = top + bottom + rows * self.panel_height + (rows - 1) * row_gap
        self.figure.set_size_inches(width, height)
        edges = left / width, bottom / height, 1 - right / width, 1 - top / height
        self.figure.subplots_adjust(*edges, gap / self.panel_width, row_gap / self.panel_height)

    def _place_labels(self) -> tuple[list[float], list[float]]:
        """Aligns the axis labels, and gives the room that each column's text needs to its left and its right."""
        before, after = [], []
        for column in range(self._grid.ncols):
            panels = [axes for (_, own), axes in self._panels.items() if own == column]
            ticks = _TICK + max((width for axes in panels for _, width in _tick_widths(axes.yaxis)), default=0)
            labelled = any(axes.get_ylabel() for axes in panels)
            reaches = [0.0, self.panel_width]
            for axes in panels:
                axes.yaxis.set_label_coords(0, 0.5, self._shifted(axes.transAxes, -ticks - 0.05, 0))
                axes.xaxis.set_label_coords(0.5, 0, self._shifted(axes.transAxes, 0, -_BELOW_PANEL - 0.03))
                for tick, width in _tick_widths(axes.xaxis):
                    centre = fraction_along(axes.xaxis, tick) * self.panel_width
                    reaches += [centre - width / 2, centre + width / 2]
            label = _LABEL + 0.1 if column else _LABEL  # an inner column's keeps clear of its neighbour
            before.append(max(ticks + label if labelled else ticks, -min(reaches)))
            after.append(max(reaches) - self.panel_width)
        return before, after

    def _write_header(self, outcome: Outcome, notes: Sequence[str], width: float) -> float:
        failure = wrap(alarm(outcome), width / _BOLD_WIDENING, TITLE_SIZE, 3)
        title = wrap((outcome.study and outcome.study.title) or "", width, TITLE_SIZE, 3)
        caption = wrap(f"{describe_study(outcome)}.", width, TEXT_SIZE, 3) + _flow(notes, width)

        def write_text(text: str, **options: Any) -> Text:
            return self.figure.text(s=text, **options)

        used = _MARGIN
        for write, lines, size, look in (
            (write_text, failure, TITLE_SIZE, {"color": ALERT, "weight": "bold"}),
            (self.figure.suptitle, title, TITLE_SIZE, {"color": style.INK}),
            (write_text, caption, TEXT_SIZE, {"color": MUTED}),
        ):
            if lines:
                corner = self._shifted(self.figure.transFigure, _MARGIN, -used)
                write("\n".join(lines), x=0, y=1, transform=corner, ha="left", va="top", size=size, **look)
                used += len(lines) * size * _LEADING + 0.04
        return used + 0.12

    def _write_legend(self, entries: dict[str, Artist], width: float) -> float:
        if not entries:
            return _MARGIN
        widths = [width_of(label, TEXT_SIZE) + _LEGEND_KEY for label in entries]
        columns = len(widths) if sum(widths) <= width else max(int(width / max(widths)), 1)
        rows = -(-len(widths) // columns)
        self.figure.legend(
            entries.values(), entries, loc="lower center", ncols=-(-len(widths) // rows), columnspacing=1.6
        )
        return _MARGIN + 0.06 + rows * TEXT_SIZE * 1.6 / 72

    def _shifted(self, base: Transform, right: float, up: float) -> Transform:
        return base + ScaledTranslation(right, up, self.figure.dpi_scale_trans)


def _flow(notes: Sequence[str], width: float) -> list[str]:
    """A sentence that does not fit after the last one starts a line."""
    lines: list[str] = []
    for note in notes:
        if lines and width_of(f"{lines[-1]} {note}", TEXT_SIZE) <= width:
            lines[-1] += f" {note}"
        else:
            lines += wrap(note, width, TEXT_SIZE, 3)
    return lines


def fraction_along(axis: Axis, value: float) -> float:
    low, high, at = axis.get_transform().transform([*axis.get_view_interval(), value])
    return float((at - low) / (high - low))


def hide_tick_labels(axis: Axis) -> None:
    axis.set_tick_params(label1On=False)


def _tick_widths(axis: Axis) -> list[tuple[float, float]]:
    if not axis.majorTicks[0].label1.get_visible():
        return []
    ticks = list(axis.get_majorticklocs())
    labels = axis.get_major_formatter().format_ticks(ticks)
    return [(tick, width_of(label, SMALL_SIZE)) for tick, label in zip(ticks, labels, strict=True)]
