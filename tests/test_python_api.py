import pickle
import random
import sys
from pathlib import Path

import matplotlib
import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from support import write

from rwmh_cli import InputError, progress, run, sample


def test_sample_writes_and_prints_nothing_and_changes_no_global_state(capfd):
    def state():
        return dict(dict.items(matplotlib.rcParams)), random.getstate(), np.random.get_state()[1].tolist(), np.geterr()

    before = state()
    result = sample(proposal="uniform", scales=np.array([1, 3]), iterations=np.int64(500), chains=2)
    assert result.cells[1].draws.shape == (2, 500, 1) and isinstance(result.summary, pl.DataFrame)
    assert isinstance(result.figures()["chains"], Figure) and "<table" in result._repr_html_()
    assert state() == before and not list(Path().iterdir()) and capfd.readouterr() == ("", "")
    assert (
        sample(proposal="uniform", scales=3, iterations=500, chains=2, seed=result.seed).cells[0].acceptance
        == result.cells[1].acceptance
    )


def test_a_data_frame_is_data():
    target = {"parameters": {"m": {"by": "g"}}, "model": "y ~ normal(m[g], 1)"}
    columns = {"g": ["a", "b", "a"], "y": [1.0, 5.0, 2.0]}
    frame, lists = (sample(target=target | {"data": data}, seed=1) for data in (pl.DataFrame(columns), columns))
    assert frame.estimates.equals(lists.estimates)
    assert run({"target": target | {"data": pl.DataFrame(columns)}, "seed": 1, "figures": "none"}).estimates.equals(
        lists.estimates
    )


def test_to_arviz():
    arviz = pytest.importorskip("arviz")

    target = {
        "data": {"g": ["b", "a"]},
        "parameters": {"s": "real", "m": {"by": "g"}},
        "model": "s ~ normal(0, 1); m ~ normal(0, 1)",
    }
    result = sample(target=target, seed=1)
    data = result.cells[0].to_arviz()
    np.testing.assert_array_equal(data.posterior["m"].sel(m_dim="b"), result.cells[0].draws[..., 2])
    assert float(arviz.ess(data)["s"]) == pytest.approx(result.estimates["ess_bulk"][0], rel=1e-3)


MODEL = {"parameters": {"m": {"by": "g"}}, "model": "y ~ normal(m[g], 1)\ngap = m[b] - m[a]", "report": ["gap"]}


@pytest.mark.parametrize(
    "make",
    [
        lambda: sample(dim=[1, 2], scales=[1, 2], iterations=200),
        lambda: sample(target=lambda x: -x @ x, dim=2, scales=1, iterations=200, traces="none"),
        lambda: sample(target=MODEL | {"data": {"g": np.array(["a", "b"]), "y": np.array([1.0, 5.0])}}),
        lambda: run({"target": MODEL | {"data": "d.csv"}, "figures": "none"}),
    ],
    ids=["named", "function", "inline data", "folder"],
)
def test_a_result_can_be_pickled(make):
    data = write("d.csv", "g,y\na,1\nb,5\n")
    result = make()
    data.unlink()
    copy = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(result))))
    assert type(copy) is type(result) and (copy.seed, copy.findings) == (result.seed, result.findings)
    assert copy.estimates.equals(result.estimates) and copy._repr_html_() == result._repr_html_()
    np.testing.assert_array_equal(copy.cells[-1].overview().values, result.cells[-1].overview().values)
    assert copy.cells[0].target is copy.plan.targets[0]


def test_misuse_is_explained():
    with pytest.raises(InputError, match="Did you mean 'scales'"):
        sample(scale=1)
    with pytest.raises(InputError, match="cannot hold a function"):
        run({"target": lambda x: -x @ x})
    with pytest.raises(InputError, match='traces="none"'):
        sample(scales=1, iterations=10**13)


@pytest.mark.parametrize("notebook", [False, True])
def test_progress_shows_the_time_left(notebook, monkeypatch, capsys):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", 0)
    if notebook:
        monkeypatch.setitem(sys.modules, "ipykernel", sys)
        monkeypatch.setenv("FORCE_COLOR", "1")
    sample(scales=1, iterations=30_000_000, chains=2, traces="none", progress=None if notebook else True)
    shown = capsys.readouterr()
    assert "sampling" in shown.err and " s left" in shown.err and not shown.out
