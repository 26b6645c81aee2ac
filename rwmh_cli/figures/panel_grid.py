"""A grid of panels under a title and over a legend, laid out by arithmetic so that it is drawn only once.

matplotlib's constrained layout measures every label twice more, which adds half or more to a figure's time. It also
sizes the panels last, when the names above them have already been cut to fit. Lengths are in inches.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.transforms import ScaledTranslation, Transform

from rwmh_cli.figures import style
from rwmh_cli.figures.style import ALERT, HEADING_SIZE, MUTED, SMALL_SIZE, TEXT_SIZE, TITLE_SIZE
from rwmh_cli.figures.text import POINT, shorten, width_of, wrap
from rwmh_cli.figures.ticks import set_ticks
from rwmh_cli.results.display import alarm, describe_study
from rwmh_cli.results.outcome import Outcome

_MARGIN = 0.16
_PAD, _GAP = 0.04, 0.12  # between text and what it belongs to, and between things that are apart
_LEADING = 1.3 * POINT  # a line's height, for each point of its size
_TICK = (style.TICK_LENGTH + style.TICK_PAD) * POINT
_TICK_LABELS = _TICK + SMALL_SIZE * _LEADING  # under a panel
_AXIS_LABEL = TEXT_SIZE * _LEADING + _PAD
_LEGEND_SPACING = 1.6  # in ems, between columns and from row to row
_LEGEND_KEY = (3 + _LEGEND_SPACING) * TEXT_SIZE * POINT  # a handle takes 3 ems
_NARROWEST = 6.0  # of a figure, so that its caption needs few lines
_BOLD_WIDENING = 1.15


class PanelGrid:
    def __init__(self, outcome: Outcome, rows: int, columns: int, panel_width: float, panel_height: float) -> None:
        self.outcome = outcome
        self.panel_width, self.panel_height = panel_width, panel_height
        self.heading_width = panel_width + _GAP
        self.legend: dict[str, Artist] = {}
        self.notes: list[str] = []  # sentences for the caption
        self._figure = style.NotebookFigure()
        self._grid = self._figure.add_gridspec(rows, columns)
        self._places: dict[Axes, tuple[int, int]] = {}
        self._headroom = [0.0] * rows
        # Tick counts depend on a panel's size, which is final even though the margins are not.
        self._arrange(0, 0, 0, 0, 0, 0)

    def panel(self, row: int, column: int, xlabel: str, ylabel: str) -> Axes:
        axes = self._figure.add_subplot(self._grid[row, column])
        self._places[axes] = row, column
        axes.set_autoscale_on(False)
        for axis, label, room in ((axes.xaxis, xlabel, self.panel_width), (axes.yaxis, ylabel, self.panel_height)):
            set_ticks(axis)
            axis.set_label_text(shorten(label, room, TEXT_SIZE))
        return axes

    def row(self, row: int, xlabels: Sequence[str], ylabel: str) -> list[Axes]:
        """A panel for each x label. The first has the y label."""
        return [self.panel(row, column, xlabel, "" if column else ylabel) for column, xlabel in enumerate(xlabels)]

    def head(self, axes: Axes, heading: Sequence[str], details: Sequence[str], alerts: Sequence[str] = ()) -> None:
        """Lines above a panel: its name, and below that any alerts and the details, which are smaller."""
        lift = _GAP / 2
        for lines, colour in ((details, MUTED), (alerts, ALERT)):
            if lines:
                above = self._shifted(axes.transAxes, 0, lift)
                axes.text(0.5, 1, "\n".join(lines), transform=above, ha="center", va="bottom", color=colour)
                lift += len(lines) * TEXT_SIZE * _LEADING
        if heading:
            axes.set_title("\n".join(heading), size=HEADING_SIZE, pad=(lift + _GAP / 2) / POINT)
        row, _ = self._places[axes]
        self._headroom[row] = max(self._headroom[row], lift + len(heading) * HEADING_SIZE * _LEADING + _PAD)

    def finish(self) -> Figure:
        """Makes room for all the text, now that the panels are filled."""
        rows, columns = self._grid.get_geometry()
        before, after = zip(*map(self._align_labels, range(columns)), strict=True)
        left, right = _MARGIN + before[0], _MARGIN + after[-1]
        gap = max((after[column - 1] + _GAP + before[column] for column in range(1, columns)), default=0)
        natural = left + right + columns * self.panel_width + (columns - 1) * gap
        width = max(natural, _NARROWEST)
        top = self._write_header(width - 2 * _MARGIN) + self._headroom[0]
        bottom = self._write_legend(width - 2 * _MARGIN) + _TICK_LABELS + _AXIS_LABEL
        row_gap = _GAP + _PAD + max(self._headroom[1:], default=0)
        if any(axes.get_xlabel() for axes, (row, _) in self._places.items() if row < rows - 1):
            row_gap += _TICK_LABELS + _AXIS_LABEL
        spare = (width - natural) / 2
        self._arrange(left + spare, right + spare, top, bottom, gap, row_gap)
        return self._figure

    def _arrange(self, left: float, right: float, top: float, bottom: float, gap: float, row_gap: float) -> None:
        rows, columns = self._grid.get_geometry()
        width = left + right + columns * self.panel_width + (columns - 1) * gap
        height = top + bottom + rows * self.panel_height + (rows - 1) * row_gap
        self._figure.set_size_inches(width, height)
        edges = left / width, bottom / height, 1 - right / width, 1 - top / height
        self._figure.subplots_adjust(*edges, gap / self.panel_width, row_gap / self.panel_height)

    def _align_labels(self, column: int) -> tuple[float, float]:
        """Gives the room that the column's text needs to its left and its right."""
        panels = [axes for axes, (_, own) in self._places.items() if own == column]
        before = _TICK + max((width for axes in panels for _, width in _tick_widths(axes.yaxis)), default=0)
        reaches = [0.0, self.panel_width]
        for axes in panels:
            axes.yaxis.set_label_coords(0, 0.5, self._shifted(axes.transAxes, -before - _PAD, 0))
            axes.xaxis.set_label_coords(0.5, 0, self._shifted(axes.transAxes, 0, -_TICK_LABELS - _PAD))
            for tick, width in _tick_widths(axes.xaxis):
                centre = fraction_along(axes.xaxis, tick) * self.panel_width
                reaches += [centre - width / 2, centre + width / 2]
        if any(axes.get_ylabel() for axes in panels):
            before += _AXIS_LABEL + _GAP if column else _AXIS_LABEL  # an inner column's keeps clear of its neighbour
        return max(before, -min(reaches)), max(reaches) - self.panel_width

    def _write_header(self, width: float) -> float:
        """Gives its height."""
        outcome, used = self.outcome, _MARGIN

        def write(method: Callable[..., object], lines: list[str], size: float, **look: Any) -> None:
            nonlocal used
            if lines:
                corner = self._shifted(self._figure.transFigure, _MARGIN, -used)
                method("\n".join(lines), x=0, y=1, transform=corner, ha="left", va="top", size=size, **look)
                used += len(lines) * size * _LEADING + _PAD

        def plain(text: str, **options: Any) -> None:
            self._figure.text(s=text, **options)

        write(plain, wrap(alarm(outcome), width / _BOLD_WIDENING, TITLE_SIZE), TITLE_SIZE, color=ALERT, weight="bold")
        write(self._figure.suptitle, wrap(outcome.plan.title or "", width, TITLE_SIZE), TITLE_SIZE)
        caption = wrap(f"{describe_study(outcome)}.", width, TEXT_SIZE) + _flow(self.notes, width)
        write(plain, caption, TEXT_SIZE, color=MUTED)
        return used + _GAP

    def _write_legend(self, width: float) -> float:
        """Gives its height. Its rows are as few, and then as even, as can be."""
        if not self.legend:
            return _MARGIN
        widths = [width_of(label, TEXT_SIZE) + _LEGEND_KEY for label in self.legend]
        most_columns = len(widths) if sum(widths) <= width else max(int(width / max(widths)), 1)
        rows = math.ceil(len(widths) / most_columns)
        columns = math.ceil(len(widths) / rows)
        handles = self.legend.values()
        self._figure.legend(handles, self.legend, loc="lower center", ncols=columns, columnspacing=_LEGEND_SPACING)
        return _MARGIN + _GAP / 2 + rows * _LEGEND_SPACING * TEXT_SIZE * POINT

    def _shifted(self, base: Transform, right: float, up: float) -> Transform:
        return base + ScaledTranslation(right, up, self._figure.dpi_scale_trans)


def _flow(notes: Sequence[str], width: float) -> list[str]:
    """A sentence that does not fit after the last one starts a line."""
    lines: list[str] = []
    for note in notes:
        if lines and width_of(f"{lines[-1]} {note}", TEXT_SIZE) <= width:
            lines[-1] += f" {note}"
        else:
            lines += wrap(note, width, TEXT_SIZE)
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
