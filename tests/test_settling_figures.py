"""The figures that show chains forgetting their starts: their paths, and their convergence."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
import polars as pl
import pytest
from figure_support import assert_legible, words

from rwmh_cli import sample
from rwmh_cli.figures import convergence
from rwmh_cli.figures.options import FigureOptions
from rwmh_cli.figures.page import fitted
from rwmh_cli.figures.plot_data import plotted_cells
from rwmh_cli.figures.style import house_style

pytestmark = pytest.mark.filterwarnings("error")

CORNERS = [[2.5, 2.5], [-2.5, 2.5], [2.5, -2.5], [-2.5, -2.5], [0, 0]]
STUDIES = {
    "dispersed": {"dim": 2, "scales": 0.2, "start": CORNERS},
    "many": {"dim": 2, "scales": 1, "chains": 100},
    "no traces": {"dim": 2, "scales": 1, "start": CORNERS, "traces": "none", "iterations": 3000},
    "from 5": {"scales": [0.5, 2.4], "start": 5, "chains": 2},
}


@cache
def result_of(case):
    return sample(**{"iterations": 400, "warmup": 0, "seed": 1} | STUDIES[case])


def convergence_of(result, width=None, **tables):
    options = FigureOptions(width)
    keyed = {name: own.with_columns(family=pl.lit("normal"), dim=1) for name, own in tables.items()}
    all_tables = replace(result.tables, frames={**result.tables.frames, **keyed})
    result = replace(result, tabulate=lambda: all_tables)
    with house_style(result, width):
        return fitted(partial(convergence.draw, result, plotted_cells(result, options)), options)


def test_path_shows_every_chain_from_its_start():
    result = result_of("dispersed")
    figure, draws = result.figures()["path"], result.cells[0].draws
    opening, whole, halves = figure.axes
    assert opening.lines[0].get_xydata().tolist() == CORNERS and "Start" in words(figure.legends[0])
    np.testing.assert_array_equal(opening.collections[-1].get_segments(), draws[:, :50])
    np.testing.assert_array_equal(whole.collections[-1].get_segments(), draws)
    np.testing.assert_array_equal([line.get_xydata() for line in halves.lines], draws[:, 200:])


def test_path_of_many_chains_marks_all_starts_and_follows_some():
    result = result_of("many")
    figure = result.figures()["path"]
    np.testing.assert_array_equal(figure.axes[0].lines[0].get_xydata(), result.cells[0].draws[:, 0])
    assert len(figure.axes[0].collections[-1].get_segments()) == 20 and "20 of the 100 chains" in words(figure)


def test_path_without_traces_does_not_claim_to_be_whole():
    result = result_of("no traces")
    whole = result.figures()["path"].axes[1]
    np.testing.assert_array_equal(whole.collections[-1].get_segments(), [result.cells[0].preview])
    assert "First 2,500" in words(whole)


def test_convergence_draws_each_cells_own_rows(monkeypatch):
    result = result_of("from 5")
    rows = {"scale": [0.5, 0.5, 2.4, 2.4], "iteration": [10, 400, 10, 400]}
    table = pl.DataFrame(rows | {"rhat": [3.0, 1.2, None, 1.004], "exact_distance": [0.9, 0.01, None, None]})
    figure = convergence_of(result, 3.4, convergence=table)
    means, rhats, distances = np.reshape(figure.axes, (3, 2))
    for axes, cell in zip(means, result.cells, strict=True):
        *chains, exact = axes.lines
        for line, draws in zip(chains, cell.draws[..., 0], strict=True):
            iterations, values = line.get_data()
            np.testing.assert_allclose(values, draws.cumsum()[iterations - 1] / iterations)
            assert iterations[[0, -1]].tolist() == [1, 400]
        assert exact.get_ydata()[0] == 0
    assert [axes.lines[0].get_xydata().tolist() for axes in rhats] == [[[10, 3], [400, 1.2]], [[400, 1.004]]]
    assert distances[0].lines[0].get_xydata().tolist() == [[10, 0.9], [400, 0.01]]
    assert distances[0].get_yscale() == "log" and "Not known" in words(distances[1])
    assert_legible({"convergence": figure}, monkeypatch)


def test_convergence_of_many_chains_and_of_a_warm_up(monkeypatch):
    result = result_of("many")
    warmup = pl.DataFrame({"iteration": [10, 500], "step_size": [8.0, 1.7], "acceptance": [0.02, 0.35]})
    figure = convergence_of(result, warmup=warmup, convergence=result.convergence.clear())
    means, _, scales, rates = figure.axes
    band = means.collections[0].get_paths()[0].vertices
    at_the_end = np.unique(band[band[:, 0] == 400, 1])
    np.testing.assert_allclose(at_the_end, np.quantile(result.cells[0].draws[..., 0].mean(axis=1), [0.05, 0.95]))
    assert scales.lines[0].get_xydata().tolist() == [[10, 8], [500, 1.7]]
    assert rates.lines[0].get_xydata().tolist() == [[10, 0.02], [500, 0.35]]
    assert_legible({"convergence": figure}, monkeypatch)
