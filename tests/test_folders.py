"""A run's folder: what is in it, that it opens again, and that nothing of value is lost."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats
from support import COMMAND, CONFIGS, REPOSITORY, contents, rwmh, write

from rwmh_cli import InputError, RunError, load, run, sample
from rwmh_cli.store import trace_reader
from rwmh_cli.store.folder import RunFolder

SMALL = {"scales": [0.3, 2], "iterations": 300, "chains": 2, "seed": 1, "figures": "none"}
MODEL = """
target:
  data: d.csv
  parameters: {m: real, s: {lower: 0}}
  model: y ~ normal(m, s)
seed: 1
figures: none
"""
DATA = "y\n" + "\n".join(map(str, range(10)))


def test_tables_have_the_columns_of_the_manual():
    run(SMALL | {"scales": [1, 2, 3, 4, 5], "target_acc": 0.4}, "out")
    headers = {name: content.split(b"\n")[0].decode() for name, content in contents("out").items()}
    assert headers["summary.csv"] == (
        "family,scale,dim,chains,iterations,acceptance,acceptance_se,esjd,efficiency,ess,rhat,verdict,"
        "exact_acceptance,exact_esjd,exact_efficiency,trace,trusted,efficiency_se,evaluations,log_evidence,log_evidence_se"
    )
    assert headers["estimates.csv"] == (
        "family,scale,dim,parameter,mean,sd,q05,q50,q95,mcse_mean,ess_bulk,ess_tail,rhat,ess_mean,ess_variance,pareto_k"
    )
    assert headers["tuning.csv"] == (
        "family,dim,target_acc,scale,scale_low,scale_high,exact_scale,efficiency,best_scale,best_acceptance,"
        "best_efficiency,best_scale_low,best_scale_high,exact_best_scale,best_esjd_scale"
    )
    assert headers["moves.csv"] == "family,scale,dim,move,parameters,acceptance,evaluations"
    assert headers["convergence.csv"] == "family,scale,dim,iteration,rhat,exact_distance"
    assert headers["traces/normal_2_d1.csv"] == "chain,iteration,x,logp,accepted"


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_traces_hold_the_draws_exactly(kind):
    settings = SMALL | {
        "target": {"name": "normal", "loc": 1e6, "scale": 0.01},
        "scales": 0.005,
        "dim": 12,
        "traces": kind,
    }
    result, in_memory = run(settings, "out"), sample(**settings)
    path = Path("out") / result.summary["trace"][0]
    trace = pl.read_csv(path) if kind == "csv" else pl.read_parquet(path)
    names, draws = [f"x[{k}]" for k in range(1, 13)], in_memory.cells[0].draws
    assert trace.columns == ["chain", "iteration", *names, "logp", "accepted"]
    assert trace.select("iteration", "chain", "accepted").rows()[:2] == [(1, 1, None), (1, 2, None)]
    np.testing.assert_array_equal(trace.filter(chain=2).select(names), draws[1])
    np.testing.assert_array_equal(trace.filter(chain=2)["accepted"][1:], np.diff(draws[1, :, 0]) != 0)
    np.testing.assert_allclose(trace["logp"], stats.norm.logpdf(trace.select(names), 1e6, 0.01).sum(axis=1), atol=1e-9)
    np.testing.assert_array_equal(load("out").cells[0].draws, draws)
    assert result.estimates.equals(in_memory.estimates) and result.estimates["parameter"].to_list() == names


def test_thinned_traces_count_iterations():
    run(SMALL | {"iterations": 101, "thin": 20}, "out")
    assert pl.read_csv("out/traces/normal_0.3_d1.csv").filter(chain=1)["iteration"].to_list() == [
        1,
        21,
        41,
        61,
        81,
        101,
    ]


def test_a_tuned_run_stores_its_proposal_and_logp_without_the_jacobian():
    result = run({"target": {"name": "gamma", "a": 3}, "seed": 1, "figures": "none"}, "out")
    proposal, trace = (
        json.loads(Path("out/proposal.json").read_text()),
        pl.read_csv(Path("out") / result.summary["trace"][0]),
    )
    assert (proposal["transforms"], proposal["scale"]) == (["log"], result.cells[0].scale)
    np.testing.assert_allclose(trace["logp"], stats.gamma.logpdf(trace["x"], 3), atol=1e-12)


@pytest.mark.parametrize(
    "change", [{}, {"traces": "none", "dim": [1, 6]}, {"scales": "auto"}, {"scales": "wide"}], ids=str
)
def test_a_run_opens_as_it_ended_and_its_config_makes_it_again(change):
    first = run(SMALL | change | {"seed": None}, "first")
    opened = load("first")
    assert type(opened) is type(first) and opened.findings == first.findings
    for table in ("summary", "estimates", "tuning"):
        assert getattr(opened, table).equals(getattr(first, table))
    np.testing.assert_array_equal(opened.cells[-1].overview().values, first.cells[-1].overview().values)
    run("first/config.yaml", "second", threads=1)
    assert contents("second") == contents("first")


def test_the_stored_config_asks_the_same_question():
    config = write("a.yaml", "# Is it so?\n#\n# See https://example.org/?a=1#b: δ\n" + json.dumps(SMALL))
    question = RunFolder(run(config, "first").folder).manifest["question"]
    again = RunFolder(run("first/config.yaml", "second").folder).manifest["question"]
    assert again == question and question.endswith("#b: δ")


def test_the_preview_is_the_start_of_the_first_chain():
    settings = SMALL | {"dim": 6, "iterations": 3000}
    assert run(settings | {"traces": "none"}, "out").cells[1].draws is None
    preview = pl.read_parquet("out/preview.parquet").filter(scale=2)
    np.testing.assert_array_equal(preview[:, 4:], sample(**settings).cells[1].draws[0, :2500, :4])


def test_edited_inputs_give_the_new_answer_and_the_old_run_is_kept():
    write("d.csv", DATA)
    before = run(write("m.yaml", MODEL), "out")
    kept = contents("out")
    write("d.csv", DATA.replace("\n", "\n10"))
    assert run("m.yaml", "out").estimates["mean"][0] > before.estimates["mean"][0] + 90
    assert contents("out/earlier/1") == kept and load("out/earlier/1").summary.equals(before.summary)
    run("out/earlier/1/config.yaml", "again")
    assert contents("again") == kept

    for centre in (0, 50):
        write("f.py", f"def f(x): return -(x[0] - {centre}) ** 2")
        result = run(SMALL | {"target": {"python": "f.py:f"}}, "py")
        assert result.estimates["mean"][1] == pytest.approx(centre, abs=1)


def test_editing_a_runs_own_config_does_not_relabel_it():
    run(SMALL, "out")
    kept = contents("out")
    write("out/config.yaml", kept["config.yaml"].replace(b"name: normal", b"name: cauchy"))
    assert load("out").plan.definition.text == "normal"
    run("out/config.yaml", "out")
    assert contents("out/earlier/1") == kept


def test_the_same_run_is_replaced_and_overwrite_discards():
    run(SMALL, "out")
    run(SMALL, "out")
    run(SMALL | {"scales": 7}, "out", overwrite=True)
    tables = ["convergence.csv", "estimates.csv", "moves.csv", "summary.csv"]
    assert sorted(contents("out")) == ["config.yaml", *tables, "traces/normal_7_d1.csv"]
    assert not Path("out/earlier").exists()


@pytest.mark.parametrize("overwrite", [False, True])
def test_files_that_are_not_ours_are_never_touched(overwrite):
    theirs = dict.fromkeys(("notes.txt", "traces/mine.csv", "earlier/1/a", "traces/normal_2_d1.parquet/a"), b"mine")
    for name, content in theirs.items():
        write(f"out/{name}", content)
    for seed in (1, 2):
        run(SMALL | {"traces": "parquet"}, "out", seed=seed, overwrite=overwrite)
    assert theirs.items() <= contents("out", results_only=False).items()


@pytest.mark.parametrize("name", ["summary.csv", "config.yaml", "run.json", "traces/normal_2_d1.csv", "traces"])
def test_someone_elses_file_in_the_way_stops_the_run_before_it_starts(name):
    write(f"out/{name}", "mine")
    with pytest.raises(InputError, match=Path(name).name):
        run(SMALL, "out", overwrite=True)
    assert contents("out", results_only=False) == {name: b"mine"}


def test_bad_input_leaves_the_earlier_run_in_place():
    run(SMALL, "out")
    before = contents("out", results_only=False)
    for change in ({"target": "expon", "start": -1}, {"iterations": 10**14}, {"scales": -1}):
        with pytest.raises(InputError):
            run(SMALL | change, "out", overwrite=True)
    assert contents("out", results_only=False) == before


def test_a_second_run_into_one_folder_is_refused():
    with RunFolder(Path("out")).locked():
        assert "Another run" in rwmh("run", CONFIGS / "ex6_4.yaml", "--out", "out", code=2).stderr


def test_a_figure_that_fails_loses_nothing(monkeypatch):
    monkeypatch.setattr("rwmh_cli.figures.render_figures", lambda *_: 1 / 0)
    with pytest.raises(RunError, match="safe"):
        run(SMALL | {"figures": "png"}, "out")
    assert load("out").cells[0].draws.shape == (2, 300, 1)


def test_names_stay_text_in_spreadsheets():
    run(SMALL | {"target": {"parameters": ["=1+1"], "model": "`=1+1` ~ normal(0, 1)"}}, "out")
    assert pl.read_csv("out/estimates.csv")["parameter"][0] == "'=1+1"
    assert pl.read_csv("out/traces/normal_2_d1.csv").columns[2] == "'=1+1"
    assert load("out").estimates["parameter"][0] == "=1+1"


def test_load_reads_traces_only_when_asked_and_runs_no_code():
    write("f.py", "open('ran', 'w').close()\ndef f(x): return -x @ x")
    run(SMALL | {"target": {"python": "f.py:f"}}, "out")
    Path("ran").unlink()
    shutil.rmtree("out/traces")
    result = load("out")
    assert len(result.summary) == 2 and not Path("ran").exists()
    with pytest.raises(InputError, match="missing"):
        _ = result.cells[0].draws


def test_above_the_memory_budget_estimates_stay_right(monkeypatch):
    settings = SMALL | {"scales": 2.4, "iterations": 200_000}
    monkeypatch.setattr(trace_reader, "DRAWS_ANALYSED", 40_000)
    bounded, whole = run(settings, "out"), sample(**settings)
    ours, full = (result.estimates.row(0, named=True) for result in (bounded, whole))
    assert ours["mean"] == pytest.approx(full["mean"], abs=1e-4) and ours["sd"] == pytest.approx(full["sd"], abs=1e-4)
    assert ours["ess_bulk"] == pytest.approx(full["ess_bulk"], rel=4 * 1.6 * np.sqrt(2 / 6000))
    assert ours["ess_tail"] < full["ess_tail"] and "one draw in 20" in bounded.warnings[0]


def test_a_newer_format_is_refused_by_name():
    write("out/run.json", json.dumps({"program": "rwmh", "format": 99, "versions": {"rwmh": "9.0"}}))
    for attempt in (lambda: load("out"), lambda: run(SMALL, "out", overwrite=True)):
        with pytest.raises(InputError, match=r"format version 99, from rwmh 9\.0"):
            attempt()


@pytest.mark.filterwarnings("ignore::rwmh_cli.process.notices.Notice")
@pytest.mark.parametrize("folder", sorted((REPOSITORY / "tests/released_runs").glob("*/*")), ids=lambda path: path.name)
def test_runs_of_every_released_format_open_whole(folder):
    shutil.copytree(folder, "old")
    result = load("old")
    assert result.summary["acceptance"].to_list() == pl.read_csv("old/summary.csv")["acceptance"].to_list()
    for cell in result.cells:
        assert cell.overview().values.shape[1] == cell.iterations
    if len(result.estimates):
        means = np.concatenate([cell.draws.mean(axis=(0, 1)) for cell in result.cells])
        np.testing.assert_allclose(means, result.estimates["mean"])
    assert "chains" in result.figures()
    assert run("old/config.yaml", "old", resume=True).summary["acceptance"].equals(result.summary["acceptance"])


def test_a_broken_or_contested_compile_cache_costs_only_time(tmp_path):
    script = "from rwmh_cli.compiler import jit, tracing; assert jit.compiled(tracing.trace(lambda: None, ''))"

    def start(cache):
        program = f"import os; os.environ['RWMH_CACHE_DIR'] = {str(cache)!r}; {script}"
        return subprocess.Popen([COMMAND[0], "-c", program])

    blocked = write("a_file", "") / "cache"
    assert [process.wait() for process in [start(tmp_path), start(tmp_path), start(blocked)]] == [0, 0, 0]
    (cached,) = tmp_path.glob("*.o")
    whole = cached.read_bytes()
    cached.write_bytes(whole[:100])
    assert start(tmp_path).wait() == 0 and len(cached.read_bytes()) == len(whole)


def test_a_finished_run_opens_though_its_data_would_now_be_refused():
    write("d.csv", "g,y\nNORTH,1\nNorth,2\n")
    target = {"data": "d.csv", "parameters": {"m": {"by": "g"}}, "model": "y ~ normal(m[g], 1)"}
    run(SMALL | {"target": target | {"exact_labels": ["g"]}}, "out")
    manifest = json.loads(Path("out/run.json").read_text())
    del manifest["config"]["target"]["exact_labels"]  # as 0.1.0 stored it
    write("out/run.json", json.dumps(manifest))
    assert load("out").cells[0].names == ("m[NORTH]", "m[North]")
