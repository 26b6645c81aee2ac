"""A grid of panels under a title and over a legend, laid out by arithmetic so that it is drawn only once.

matplotlib's constrained layout measures every label twice more, which adds half or more to a figure's time. It also
sizes the panels last, when the names above them have already been cut to fit. Lengths are in inches.

A figure asks for rows and columns. Where the page is too narrow for the columns, they are stacked: each column's
panels are laid in rows under its heading, and the next column follows below.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.transforms import Transform, blended_transform_factory

from rwmh_cli.figures import style
from rwmh_cli.figures.fonts import HEADING_SIZE, LABEL_SIZE, SMALL_SIZE, Y_TICK_SIZE, is_print, points
from rwmh_cli.figures.page import PAGE, WIDE_PANELS, Cramped, LeastWidth, choose_layout, em
from rwmh_cli.figures.style import ALERT, INK, MUTED
from rwmh_cli.figures.surround import GAP_EMS, PAD_EMS, detail_size, shifted, write_header, write_legend
from rwmh_cli.figures.text import height_of, width_of, wrap
from rwmh_cli.figures.ticks import set_ticks
from rwmh_cli.results.outcome import Outcome

_MARGIN, _PRINT_MARGIN = 0.16, 0.03  # a page has margins of its own
_NARROWEST_EMS = 43  # of a figure with no given width, so that its caption needs few lines


@dataclass(frozen=True)
class _Heading:
    name: Sequence[str]
    details: Sequence[str]
    alerts: Sequence[str]


class PanelGrid:
    def __init__(
        self,
        outcome: Outcome,
        rows: int,
        columns: int,
        panel_width: float,
        panel_height: float,
        least: LeastWidth = WIDE_PANELS,
        stacked: bool = False,
    ) -> None:
        """`stacked` lays the columns in rows even where they would fit side by side."""
        layout = choose_layout(rows, columns, panel_width, panel_height, least, stacked)
        self.outcome = outcome
        self.is_stacked, self.across = layout.is_stacked, layout.across
        self.panel_width, self.panel_height = layout.panel_width, layout.panel_height
        self.legend: dict[str, Artist] = {}
        self.notes: list[str] = []  # sentences for the caption
        self._given_width = PAGE.get().width
        self._margin = _PRINT_MARGIN if is_print(self._given_width) else _MARGIN
        self._pad, self._gap = PAD_EMS * em(), GAP_EMS * em()
        self._tick = (style.TICK_LENGTH_EMS + style.TICK_PAD_EMS) * em()
        self._rows_a_column = math.ceil(rows / self.across)  # when stacked
        # Tick counts depend on a panel's size, so each has it from the start, in a figure one inch square.
        self._figure = style.NotebookFigure(figsize=(1, 1))
        self._places: dict[Axes, tuple[int, int]] = {}  # as laid out
        self._headings: dict[Axes, _Heading] = {}
        self._names: dict[Axes, list[str]] = {}

    @property
    def heading_width(self) -> float:
        if not self.is_stacked:
            return self.panel_width + self._gap
        return self._given_width - 2 * self._margin if self._given_width else self.across * self.panel_width

    def panel(self, row: int, column: int, xlabel: str, ylabel: str) -> Axes:
        axes = self._figure.add_axes((0, 0, self.panel_width, self.panel_height))
        if self.is_stacked:
            row, column = column * self._rows_a_column + row // self.across, row % self.across
        self._places[axes] = row, column
        axes.set_autoscale_on(False)
        for axis, label, room in ((axes.xaxis, xlabel, self.panel_width), (axes.yaxis, ylabel, self.panel_height)):
            set_ticks(axis)
            axis.set_label_text("\n".join(wrap(label, room + self._gap, LABEL_SIZE)))
        return axes

    def row(self, row: int, xlabels: Sequence[str], ylabel: str) -> list[Axes]:
        """A panel for each x label. They share the y label, which goes on top where other panels stand beside them."""
        on_top = self.is_stacked and self.across > 1
        panels = []
        for column, xlabel in enumerate(xlabels):
            has_label = self.is_stacked or column == 0
            panels.append(self.panel(row, column, xlabel, ylabel if has_label and not on_top else ""))
            if on_top and (column == 0 or self._rows_a_column > 1):
                self.name(panels[-1], ylabel)
        return panels

    def share_y(self, panels: Sequence[Axes]) -> None:
        """A panel then has tick labels only if its neighbour to the left is not among them."""
        places = {self._places[axes] for axes in panels}
        for axes in panels[1:]:
            axes.sharey(panels[0])
            row, column = self._places[axes]
            if (row, column - 1) in places:
                hide_tick_labels(axes.yaxis)

    def starts_row(self, axes: Axes) -> bool:
        return self._places[axes][1] == 0

    def name(self, axes: Axes, text: str) -> None:
        """A few words just above a panel."""
        self._names[axes] = wrap(text, self.panel_width + self._gap, detail_size())

    def head(self, axes: Axes, heading: Sequence[str], details: Sequence[str], alerts: Sequence[str] = ()) -> None:
        """Lines of `heading_width` above a column's first panel: its name, then any alerts and the details."""
        self._headings[axes] = _Heading(heading, details, alerts)

    def finish(self) -> Figure:
        """Makes room for all the text, now that the panels are filled."""
        if self.is_stacked and self._rows_a_column == 1:
            self._drop_repeated_xlabels()
        width, lefts = self._fit_columns()
        room = width - 2 * self._margin
        depth = write_header(self._figure, self.outcome, self.notes, room, self._margin)
        rows = sorted({row for row, _ in self._places.values()})
        bottoms = {}
        for row in rows:
            panels = [axes for axes, (own, _) in self._places.items() if own == row]
            bottoms[row] = depth + self._write_above(panels) + self.panel_height
            depth = bottoms[row] + self._room_below(panels) + (self._gap if row < rows[-1] else 0)
        height = depth + write_legend(self._figure, self.legend, room, self._margin)
        self._figure.set_size_inches(width, height)
        for axes, (row, column) in self._places.items():
            corner = lefts[column] / width, 1 - bottoms[row] / height
            axes.set_position((*corner, self.panel_width / width, self.panel_height / height))
        style.polish(self._figure, self._given_width)
        return self._figure

    def _drop_repeated_xlabels(self) -> None:
        labels = {place: axes.get_xlabel() for axes, place in self._places.items()}
        for axes, (row, column) in self._places.items():
            if labels.get((row + 1, column)) == axes.get_xlabel():
                axes.set_xlabel("")

    def _fit_columns(self) -> tuple[float, list[float]]:
        """Gives the figure's width and each column's left edge."""
        planned, sides = self.panel_width, [self._align_labels(column) for column in range(self.across)]
        while True:
            text = 2 * self._margin + sum(map(sum, sides)) + (self.across - 1) * self._gap
            if self._given_width is None:
                break
            self.panel_width = (self._given_width - text) / self.across
            if self.panel_width < planned:
                raise Cramped(text / self.across)
            for axes in self._places:
                axes.set_position((0, 0, self.panel_width, self.panel_height))
            # Wider panels have other ticks, whose labels may reach further.
            needed = [self._align_labels(column) for column in range(self.across)]
            enough = [(max(old[0], new[0]), max(old[1], new[1])) for old, new in zip(sides, needed, strict=True)]
            if sum(map(sum, enough)) - sum(map(sum, sides)) < self._margin / 2:
                break
            sides = enough
        natural = text + self.across * self.panel_width
        width = self._given_width or max(natural, _NARROWEST_EMS * em())
        lefts, edge = [], self._margin + (width - natural) / 2
        for before, after in sides:
            lefts.append(edge + before)
            edge += before + self.panel_width + after + self._gap
        return width, lefts

    def _align_labels(self, column: int) -> tuple[float, float]:
        """Gives the room that the column's text needs to its left and its right."""
        panels = [axes for axes, (_, own) in self._places.items() if own == column]
        widths = [width for axes in panels for _, width in _tick_widths(axes.yaxis, Y_TICK_SIZE)]
        before = self._tick + max(widths) if widths else self._tick / 2
        reaches = [0.0, self.panel_width]
        for axes in panels:
            axes.yaxis.set_label_coords(0, 0.5, self._shifted(axes.transAxes, -before - self._pad, 0))
            axes.xaxis.set_label_coords(0.5, 0, self._shifted(axes.transAxes, 0, -self._tick_depth() - self._pad))
            spans = [(fraction_along(axes.xaxis, tick), width) for tick, width in _tick_widths(axes.xaxis, SMALL_SIZE)]
            for share, width in spans + [(0.5, width) for width in self._centred_widths(axes)]:
                reaches += [share * self.panel_width - width / 2, share * self.panel_width + width / 2]
        if label := max((height_of(axes.get_ylabel().splitlines(), LABEL_SIZE) for axes in panels), default=0):
            before += label + self._pad
        return max(before, -min(reaches)), max(reaches) - self.panel_width

    def _centred_widths(self, axes: Axes) -> list[float]:
        texts: list[tuple[Sequence[str], str]] = [(axes.get_xlabel().splitlines(), LABEL_SIZE)]
        texts += [(self._names.get(axes, []), detail_size())]
        if (heading := self._headings.get(axes)) and not self.is_stacked:
            texts += [(heading.name, HEADING_SIZE), ([*heading.details, *heading.alerts], detail_size())]
        return [width_of(line, size) for lines, size in texts for line in lines]

    def _tick_depth(self) -> float:
        return self._tick + height_of(["0"], SMALL_SIZE)

    def _room_below(self, panels: list[Axes]) -> float:
        label = max(height_of(axes.get_xlabel().splitlines(), LABEL_SIZE) for axes in panels)
        if label:
            return self._tick_depth() + self._pad + label
        return self._tick_depth() if any(_has_tick_labels(axes.xaxis) for axes in panels) else self._pad

    def _write_above(self, panels: list[Axes]) -> float:
        """A row's names and headings. Gives their height."""
        floor = height_of(["0"], Y_TICK_SIZE) / 2  # the highest tick's label may reach this far
        tops = {}
        for axes in panels:
            name = self._write(axes, self._names.get(axes, []), floor, INK)
            tops[axes] = floor + name + self._pad if name else floor
        highest_name = max(tops.values())
        for axes in panels:
            if heading := self._headings.get(axes):
                tops[axes] = self._write_heading(axes, heading, highest_name if self.is_stacked else tops[axes])
        return max(tops.values())

    def _write_heading(self, axes: Axes, heading: _Heading, lift: float) -> float:
        """Gives the height of its top. That of a stacked column starts at the margin, and spans all its panels."""
        for lines, colour in ((heading.details, MUTED), (heading.alerts, ALERT)):
            lift += self._write(axes, lines, lift, colour, at_margin=self.is_stacked)
        if not heading.name:
            return lift
        lift += self._pad / 2
        axes.set_title("\n".join(heading.name), size=points(HEADING_SIZE))
        axes.title.set(**self._above(axes, lift, at_margin=self.is_stacked))
        return lift + height_of(heading.name, HEADING_SIZE)

    def _write(self, axes: Axes, lines: Sequence[str], lift: float, colour: str, at_margin: bool = False) -> float:
        """Gives their height."""
        if lines:
            text = axes.text(0, 1, "\n".join(lines), size=points(detail_size()), color=colour)
            text.set(**self._above(axes, lift, at_margin))
        return height_of(lines, detail_size())

    def _above(self, axes: Axes, lift: float, at_margin: bool) -> dict[str, object]:
        if at_margin:
            edge = blended_transform_factory(self._figure.transFigure, axes.transAxes)
            return {"x": 0, "ha": "left", "va": "bottom", "transform": self._shifted(edge, self._margin, lift)}
        return {"x": 0.5, "ha": "center", "va": "bottom", "transform": self._shifted(axes.transAxes, 0, lift)}

    def _shifted(self, base: Transform, right: float, up: float) -> Transform:
        return shifted(self._figure, base, right, up)


def fraction_along(axis: Axis, value: float) -> float:
    low, high, at = axis.get_transform().transform([*axis.get_view_interval(), value])
    return float((at - low) / (high - low))


def hide_tick_labels(axis: Axis) -> None:
    axis.set_tick_params(label1On=False)


def _has_tick_labels(axis: Axis) -> bool:
    return axis.majorTicks[0].label1.get_visible()


def _tick_widths(axis: Axis, size: str) -> list[tuple[float, float]]:
    if not _has_tick_labels(axis):
        return []
    ticks = list(axis.get_majorticklocs())
    labels = axis.get_major_formatter().format_ticks(ticks)
    return [(tick, width_of(label, size)) for tick, label in zip(ticks, labels, strict=True)]
