"""The command, as a user types it."""

import json
import subprocess
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support import COMMAND, CONFIGS, contents, rwmh, write

from rwmh_cli import __version__, load, run
from rwmh_cli.config.examples import copy_example, example_questions
from rwmh_cli.results.display import main_table, significant, to_error

NO_FIGURES = ("--set", "figures=none")


def test_the_textbook_example():
    done = rwmh("run", CONFIGS / "ex6_4.yaml")
    assert max(map(len, done.stdout.splitlines())) <= 80
    for expected in ("0.980", "0.805", "0.160", "δ = 10 did best", "δ = 3.74", "seed 1", "chains.png"):
        assert expected in " ".join(done.stdout.split())
    before = contents("outputs/ex6_4")
    rwmh("plot", "outputs/ex6_4", "--format", "pdf", "--format", "png")
    after = contents("outputs/ex6_4")
    assert all(after.pop(f"{name}.pdf").startswith(b"%PDF") for name in ("chains", "convergence")) and after == before


def test_a_figure_and_a_table_for_a_paper():
    result = run({"title": "δ_1 " * 30, "dim": 3, "scales": 1, "iterations": 200, "seed": 1, "figures": "none"}, "o")
    rwmh("plot", "o", "--format", "svg", "--width", "3.4", "--no-caption", "--parameters", "x[3]", "--first", "1e2")
    picture = Path("o/chains.svg").read_text(encoding="utf-8")
    assert 'width="244.8pt"' in picture and "<!-- x[3] -->" in picture and "<!-- 100 -->" in picture
    assert not any(text in picture for text in ("x[1]", "Target:", "<!-- 200 -->"))
    assert rwmh("table", "o", "--format", "latex").stdout == result.table("latex") + "\n"


def test_a_sweep_from_flags_alone():
    done = rwmh("sweep", "--family", "cauchy", "--target-acc", "0.25")
    assert pl.read_csv("outputs/sweep_cauchy/tuning.csv")["scale"][0] == pytest.approx(3.5104, rel=0.005)
    assert len(done.stdout.splitlines()) < 20 and "3.5104" in done.stdout
    assert {"acceptance.png", "chains.png", "preview.parquet"} <= set(contents("outputs/sweep_cauchy"))


def test_flags_override_a_file_only_when_given():
    write("a.yaml", "seed: 7\nchains: 3\nscales: [1, 2]\niterations: 50\nfigures: none")
    words = (
        "--family",
        "normal,Uniform",
        "--family",
        "{family: student_t, df: 3}",
        "--dim",
        "1,2",
        "--set",
        "target.scale=2",
    )
    printed = json.loads(rwmh("sweep", "a.yaml", *words, "--json").stdout)
    assert (printed["seed"], printed["folder"]) == (7, str(Path("outputs/sweep_normal_uniform_student_t_df3")))
    assert [(row["chains"], row["trace"]) for row in printed["summary"]] == [(3, None)] * 12
    assert json.loads(Path(printed["folder"], "run.json").read_text())["config"]["target"]["scale"] == 2


def test_several_configs_are_all_checked_first():
    write("a.yaml", "scales: 1\niterations: 50\nfigures: none")
    write("b.yaml", "scales: 1\n\niterations: 2.5")
    done = rwmh("run", "a.yaml", "b.yaml", code=2)
    assert done.stderr.startswith("Error: b.yaml, line 3: iterations") and not Path("outputs").exists()
    assert (
        rwmh("run", "a.yaml", "b.yaml", "--set", "iterations=20", *NO_FIGURES, "--seed", "3", "-q", "--out", "o").stdout
        == ""
    )
    assert (load("o/a").seed, load("o/b").cells[0].iterations) == (3, 20)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("run", "missing.yaml"), "missing.yaml: No such file"),
        (("sweep", "--family", "cuachy"), "--family: proposal.family: unknown family 'cuachy'. Did you mean 'cauchy'?"),
        (("sweep", "--target-acc", "25"), "--target-acc: target_acc: must be a rate between 0 and 1"),
        (("sweep", "--set", "chains"), "KEY=VALUE"),
        (("plot", "."), "no run.json"),
        (("plot", ".", "--width", "85"), "--width must be a number of inches from 2 to 30"),
        (("new", "ex64"), "Did you mean 'ex6_4'?"),
    ],
)
def test_bad_input_is_one_line(words, message):
    error = rwmh(*words, code=2).stderr
    assert message in error and len(error.splitlines()) == 1


def test_a_dry_run_writes_nothing_and_a_run_that_cannot_fit_is_refused():
    printed = rwmh("run", CONFIGS / "ex6_14c.yaml", "--dry-run").stdout
    assert "303" in printed and "4,847,990,304" in printed and "MB" in printed
    assert "Set thin: " in rwmh("run", CONFIGS / "ex6_4.yaml", "--set", "iterations=1e14", code=2).stderr
    assert "of memory" in rwmh("sweep", "--dim", "10000", "--chains", "100000", code=2).stderr
    assert not Path("outputs").exists()


def test_hitting_the_limit_exits_with_3_and_writes_the_results():
    done = rwmh("run", write("flat.yaml", "target: {logpdf: 0}\nseed: 1"), code=3)
    assert "may be improper" in done.stderr and load("outputs/flat").hit_limit


def test_users_text_stays_text_in_any_locale():
    write("a.yaml", 'title: "[/x] a$$b <b> :smile: 正規分布 \\e[2J"\nscales: [1, 2]\niterations: 50\nfigures: none')
    assert "[/x] a$$b <b> :smile: 正規分布 \\x1b[2J" in rwmh("run", "a.yaml").stdout
    assert "[/x] a$$b" in rwmh("run", "a.yaml", env={"PYTHONIOENCODING": "ascii"}).stdout


def test_digits_follow_the_error():
    assert [to_error(1e6 + 0.00123, 0.0003), to_error(25.916, 0.2), to_error(1234, 30)] == [
        "1000000.0012",
        "25.9",
        "1230",
    ]
    assert [to_error(3.14159e-18, 2e-20), significant(0.01004), significant(0.99996)] == ["3.14e-18", "0.0100", "1.00"]
    result = run({"target": {"name": "normal", "loc": 1e6, "scale": 0.01}, "seed": 1, "figures": "none"}, "out")
    shown = {column.heading: float(column.entries[0]) for column in main_table(result).columns[1:4]}
    assert shown["sd"] == pytest.approx(0.01, rel=0.1) and 0 < abs(shown["mean"] - 1e6) + shown["MCSE"] < 0.002


def test_new_never_overwrites():
    assert "rwmh run starter.yaml" in rwmh("new").stdout
    write("logistic.csv", "mine")
    assert "never overwritten" in rwmh("new", "logistic", code=2).stderr
    assert contents(".") == {"starter.yaml": (CONFIGS / "starter.yaml").read_bytes(), "logistic.csv": b"mine"}


@pytest.mark.parametrize("name", ["logistic", "eight_schools", "epidemic"])
def test_the_model_examples_run_where_they_are_copied(name):
    config = copy_example(name, Path())[0]
    result = run(write(config, config.read_text() + "figures: none"))
    assert result.summary["verdict"][0] == "ok"
    truth = {"b_study": 0.4, "b_sleep": 0.6, "infection_rate": 1.6, "recovery_rate": 0.5}
    for row in result.estimates.filter(pl.col("parameter").is_in(truth)).to_dicts():
        assert abs(row["mean"] - truth[row["parameter"]]) < 3 * row["sd"]


def test_list_help_version_and_completion():
    listing = rwmh("list").stdout
    assert all(name in listing for name in ("weibull_min", "bactrian", *example_questions()))
    assert "rwmh sweep --family cauchy --target-acc 0.25" in rwmh("sweep", "--help").stdout
    assert rwmh("--version").stdout == f"rwmh {__version__}\n"
    completing = {"_RWMH_COMPLETE": "complete_bash", "COMP_WORDS": "rwmh new ban", "COMP_CWORD": "2"}
    assert rwmh(env=completing).stdout.split() == ["banana"]
    assert "scales" in json.loads(rwmh("schema").stdout)["properties"]


@pytest.mark.parametrize(
    ("words", "unwanted"),
    [
        (["--help"], {"numpy", "pydantic"}),
        (["run", "bad.yaml"], {"polars", "llvmlite", "scipy"}),
        (["run", str(CONFIGS / "ex6_4.yaml")], {"numba", "scipy.stats", "matplotlib.pyplot"}),
    ],
)
def test_slow_imports_wait_until_they_are_needed(words, unwanted):
    write("bad.yaml", "chains: 0")
    run(CONFIGS / "ex6_4.yaml", "warms_the_cache")
    log = subprocess.run([COMMAND[0], "-X", "importtime", *COMMAND[1:], *words], capture_output=True, text=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "typer" in imported and not imported & unwanted


def test_diagnose_reproduces_the_reference(reference):
    rwmh("diagnose", *sorted((reference / "diagnostics").glob("blocker.?.csv")), "--out", "out")
    expected = pl.read_csv(reference / "diagnostics/blocker_expected.csv").rename({"rhat_rank": "rhat"})
    ours, columns = pl.read_csv("out/estimates.csv"), ["rhat", "ess_bulk", "ess_tail", "mcse_mean"]
    assert ours["parameter"].equals(expected["parameter"])
    np.testing.assert_allclose(ours.select(columns), expected.select(columns), rtol=1e-8)
    assert {"chains.png", "pairs.png"} <= set(contents("out"))


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_diagnose_reads_our_own_traces(kind):
    result = run({"scales": 1, "dim": 2, "iterations": 500, "seed": 1, "traces": kind, "figures": "none"}, "run")
    rwmh("diagnose", Path("run") / result.summary["trace"][0], "--out", "out")
    assert pl.read_csv("out/estimates.csv")[:, 3:].equals(result.estimates[:, 3:])


def test_diagnose_names_a_frozen_chain_and_a_nan():
    draws = np.random.default_rng(1).normal(size=(3, 500))
    draws[1] = 0.1
    pl.DataFrame({"chain": np.repeat([1, 2, 3], 500), "a": draws.ravel()}).write_csv("frozen.csv")
    assert "Chain 2 never moved" in rwmh("diagnose", "frozen.csv", "--out", "out").stdout
    done = rwmh("diagnose", write("nan.csv", "a\n" + "1\n2\n" * 50 + "nan\n"), "--out", "out")
    assert "a non-finite draw" in done.stderr and Path("out/earlier/1/estimates.csv").exists()
