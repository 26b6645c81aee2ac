"""For tests of what is shown: made-up results, and a figure's text as it is drawn."""

import itertools
from dataclasses import replace

import numpy as np
import polars as pl
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text

from rwmh_cli.execution.plan import Plan
from rwmh_cli.results.diagnose import outside_cell, tabulate_outside
from rwmh_cli.results.outcome import Outcome


def noise(columns, draws=500):
    return np.random.default_rng(1).normal(size=(2, draws, columns))


def outside(names, draws):
    cell = outside_cell(tuple(names), draws)
    return Outcome(Plan(chains=cell.chains, iterations=cell.iterations), [cell], lambda: tabulate_outside(cell, (), ()))


def words(artist):
    return " ".join(text.get_text() for text in artist.findobj(Text)).replace("\n", " ")


def drawn_texts(figure, monkeypatch):
    boxes, draw = [], Text.draw

    def record(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text():
            boxes.append((text.get_text(), text.get_window_extent(renderer)))

    with monkeypatch.context() as patch:
        patch.setattr(Text, "draw", record)
        FigureCanvasAgg(figure).draw()
    return boxes


def assert_legible(figures, monkeypatch):
    """No text is under 7 points, leaves the figure, or touches other text or a panel that is not its own."""
    for name, figure in figures.items():
        boxes = drawn_texts(figure, monkeypatch)
        assert len(boxes) > 5
        assert min(text.get_fontsize() for text in figure.findobj(Text) if text.get_text()) >= 7
        inside = {text.get_text() for axes in figure.axes for text in axes.texts if text.get_va() != "bottom"}
        for text, box in boxes:
            assert (box.min >= 0).all() and (box.max <= figure.bbox.max).all(), (name, text)
            assert text in inside or not any(box.fully_overlaps(axes.bbox) for axes in figure.axes), (name, text)
        for (first, one), (second, other) in itertools.combinations(boxes, 2):
            assert not one.fully_overlaps(other), (name, first, second)


def with_tables(result, **changes):
    """The result with whole columns replaced, as in `summary={"trusted": [True, False]}`."""
    tables = {
        name: getattr(result, name).with_columns(pl.Series(column, values) for column, values in columns.items())
        for name, columns in changes.items()
    }
    return replace(result, tabulate=lambda: replace(result.tables, frames={**result.tables.frames, **tables}))
