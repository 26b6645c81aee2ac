"""The search for modes and the jumps between them, from the config to the tables."""

import math
import time
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from figure_support import words
from hard_cases import is_right, read_answers, read_config
from scipy import stats
from support import contents, rwmh, study_from, write

from rwmh_cli import InputError, RunError, load, run, sample
from rwmh_cli.api import write_report
from rwmh_cli.execution.group import GroupRun
from rwmh_cli.executors.threads import Threads
from rwmh_cli.store import checkpoint
from rwmh_cli.warmup.searching import Searching

ANSWERS = read_answers()
TWO_ROOTS = read_config("two_roots")
# Two narrow modes, of which the far one has 30% of the mass.
TWO_MODES = """
import numpy as np
def f(p):
    near, far = -50 * (p[0] - 1) ** 2 - 2 * p[1] ** 2, -50 * (p[0] - 9) ** 2 - 2 * (p[1] - 4) ** 2
    return np.logaddexp(near + np.log(0.7), far + np.log(0.3))
"""
IN_A_BOX = {"python": "f.py:f", "parameters": {name: {"lower": -20, "upper": 20} for name in ("weight", "=b")}}
at_the_limit = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def said(result):
    return " ".join(result.findings + result.warnings)


@pytest.mark.parametrize("name", [name for name, answer in ANSWERS.items() if not answer.get("improper")])
def test_a_hard_posterior_is_ok_and_right_with_its_evidence(name):
    result, answer = sample(**read_config(name), seed=1), ANSWERS[name]
    (row,) = result.summary.to_dicts()
    assert row["verdict"] == "ok" and is_right(result, answer)
    if answer.get("log_evidence") is None or name == "selection":  # whose prior is a mixture, written out
        assert row["log_evidence"] is None and "There is no log evidence, since the prior" in said(result)
    else:
        rounding = 0.005  # of the answers
        assert row["log_evidence"] == pytest.approx(answer["log_evidence"], abs=4 * row["log_evidence_se"] + rounding)


@at_the_limit
@pytest.mark.parametrize(
    ("name", "direction"),
    [("improper", "Emax and EC50 grow"), ("no_ceiling", "K grows"), ("herd", "N grows"), ("sites", "tau falls")],
)
def test_an_improper_posterior_is_named_with_its_direction(name, direction):
    result = sample(**read_config(name), seed=1)
    assert result.hit_limit and not result.summary["trusted"][0] and result.summary["log_evidence"][0] is None
    assert "may be improper" in result.findings[0] and direction in result.findings[0]


def test_a_plateau_that_no_chain_could_reach_does_not_fail_a_good_fit():
    t = np.arange(40) / 8
    y = 10 * np.exp(-t) + 0.05 * np.random.default_rng(1).standard_normal(40)
    parameters = {"a": "real", "k": {"lower": 0}, "s": {"lower": 0}}
    result = sample(
        target={"data": {"t": t, "y": y}, "parameters": parameters, "model": "y ~ normal(a*exp(-k*t), s)"}, seed=1
    )
    assert result.summary["verdict"][0] == "ok"
    assert result.estimates["mean"][1] == pytest.approx(1, abs=4 * result.estimates["sd"][1])


@at_the_limit
@pytest.mark.parametrize("traces", ["csv", "none"])
def test_a_walk_that_misses_a_mode_is_not_ok_and_the_search_changes_none_of_its_draws(traces):
    config = read_config("emax_box") | {"moves": "walk", "traces": traces, "seed": 1}
    result, unsearched = sample(**config), sample(**config, search="none")
    assert result.summary["verdict"][0] == "not converged" and result.hit_limit and len(result.modes) == 2
    assert "EC50 = 36" in said(result) and "moves: auto" in result.findings[0]
    assert unsearched.summary["verdict"][0] == "ok" and len(unsearched.modes) == 0
    np.testing.assert_array_equal(*(own.cells[0].overview().values[:, :500] for own in (result, unsearched)))


def test_several_modes_get_a_table_a_sentence_and_marks_in_the_figures():
    write("f.py", TWO_MODES)
    result = run({"target": IN_A_BOX, "figures": "none", "seed": 1}, "out")
    assert contents("out")["modes.csv"].startswith(b"family,scale,dim,mode,weight,logp,weight','=b\n")
    modes = load("out").modes
    assert modes.equals(result.modes) and "found 2 modes: " in said(result)
    np.testing.assert_allclose(modes["weight"], [0.7, 0.3], atol=4 * math.sqrt(0.21 / result.summary["ess"][0]))
    np.testing.assert_allclose(modes.select("weight'", "=b"), [[1, 0], [9, 4]], atol=0.05)
    np.testing.assert_allclose(modes["logp"], np.log([0.7, 0.3]), atol=0.02)
    assert all("Mode 2" in words(result.figures()[name]) for name in ("chains", "pairs"))
    assert "bridge sampling" in write_report(Path("out")).read_text("utf-8")


def test_relabellings_are_pointed_to_ordered():
    assert "m1 and m2 swapped" in said(sample(**read_config("two_sizes"), seed=1))
    assert "ordered" not in said(sample(**TWO_ROOTS, seed=1))


def test_a_light_far_mode_is_not_taken_for_a_heavy_tail():
    result = sample(**read_config("abandoned"), seed=1)
    assert result.estimates["mcse_mean"].is_not_null().all() and "heavy" not in said(result)


def test_a_named_target_takes_jumps_when_asked():
    result = sample(target={"name": "mixture", "locs": [-30, 30], "weights": [1, 3]}, moves="auto", seed=1)
    (row,) = result.summary.to_dicts()
    assert row["verdict"] == "ok" and row["exact_acceptance"] is None and len(result.modes) == 2
    assert row["log_evidence"] == pytest.approx(0, abs=4 * row["log_evidence_se"])


@pytest.mark.parametrize(
    ("given", "moves"),
    [
        ("", "auto"),
        ("proposal: normal", "walk"),
        ("target_acc: 0.3", "walk"),
        ("scales: 1", "walk"),
        ("bounds: reject", "walk"),
    ],
)
def test_a_posterior_has_auto_moves_unless_a_walk_is_asked_for(given, moves):
    study = study_from(f"target: {{parameters: [x], model: 'x ~ normal(0, 1)'}}\n{given}")
    assert study.config["moves"] == moves and study_from("dim: 2").config["moves"] == "walk"


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("moves: auto\nscales: 1", "cannot have scales"),
        ("moves: [auto, walk]", "Give it alone"),
        ("moves: auto\nbounds: reflect", "must be transform"),
        ("search: 50\nscales: 1", "needs scales: auto"),
        ("search: wide", "auto, none, or a number"),
    ],
)
def test_a_search_or_jumps_that_make_no_sense_get_one_message(text, phrase):
    with pytest.raises(InputError, match=phrase):
        study_from(text)


def ranks_of_the_truth(simulate, model, parameters, data_sets):
    """Simulation-based calibration (Talts et al. 2018): the share of the draws under the true first parameter."""
    rng, shares = np.random.default_rng(1), []
    for seed in range(data_sets):
        truth, y = simulate(rng)
        result = sample(target={"data": {"y": y}, "parameters": parameters, "model": model}, iterations=250, seed=seed)
        shares.append((result.cells[0].draws[..., 0] < truth).mean())
    return shares


def one_mode(rng):
    sigma, mu = rng.exponential(), rng.normal(0, 3)
    return sigma, rng.normal(mu, sigma, 5)


def two_modes(rng):
    x = rng.normal(1, 4)
    return x, rng.normal(x * x, 0.3, 3)


@pytest.mark.parametrize(
    ("simulate", "model", "parameters"),
    [
        (one_mode, "s ~ exponential(1); mu ~ normal(0, 3); y ~ normal(mu, s)", {"s": {"lower": 0}, "mu": "real"}),
        (two_modes, "x ~ normal(1, 4); y ~ normal(x^2, 0.3); z ~ normal(0, 1)", ["x", "z"]),
    ],
    ids=["one mode", "two modes"],
)
def test_the_default_path_is_calibrated(simulate, model, parameters):
    assert stats.kstest(ranks_of_the_truth(simulate, model, parameters, 150), "uniform").pvalue > 1e-3


def test_calibration_fails_for_a_sampler_that_keeps_to_one_mode():
    rng, shares = np.random.default_rng(1), []
    for _ in range(150):
        x, y = two_modes(rng)
        root = math.sqrt(abs(y.mean()))
        shares.append(stats.norm.cdf(x, root, 0.3 / math.sqrt(3) / (2 * root)))
    assert stats.kstest(shares, "uniform").pvalue < 1e-3


def test_a_simulator_that_fails_far_out_is_counted_in_the_search_and_never_taken_there_by_a_jump():
    calls = []

    def simulator(x):
        calls.append(1)
        if abs(x).max() > 12:
            raise ValueError("absurd")
        if abs(x).max() > 11:
            warnings.warn("stiff", stacklevel=1)
        return -0.5 * x @ x

    with warnings.catch_warnings(action="error"):
        result = sample(target=simulator, dim=2, iterations=10_000, seed=1)
    assert result.summary["verdict"][0] == "ok" and "the function raised an error" in said(result)
    assert result.summary["evaluations"][0] == len(calls)


def test_a_simulator_that_fails_within_its_posterior_still_stops_the_run():
    with pytest.raises(RunError, match="ZeroDivisionError"):
        sample(target=lambda x: 1 / int(x[0] < 1.5) - 0.5 * x @ x, start=0, seed=1)


def test_with_no_search_a_function_is_never_called_far_out_and_still_gets_jumps():
    seen = []
    result = sample(target=lambda x: seen.append(abs(x).max()) or -0.5 * x @ x, dim=2, search="none", seed=1)
    assert max(seen) < 100 and result.moves["move"].to_list() == ["walk", "jump"] and "scouts" not in said(result)


def test_a_black_box_takes_few_evaluations():
    precision = np.linalg.inv([[1, 0.99, 0], [0.99, 1, 0], [0, 0, 1e4]])
    result = sample(target=lambda x: -0.5 * (x - 5) @ precision @ (x - 5), dim=3, seed=1)
    assert result.summary["verdict"][0] == "ok" and result.summary["evaluations"][0] < 12_000
    assert result.moves["evaluations"].sum() < 3 * result.summary["ess"][0]


@pytest.mark.parametrize("moves", ["auto", "walk"])
def test_noise_is_noticed_and_tuned_for_and_no_state_is_evaluated_again(moves):
    rng, seen = np.random.default_rng(1), []

    def estimate(x):
        seen.append(x[0])
        return -0.5 * x[0] ** 2 + 1.5 * rng.standard_normal()

    result = sample(target=estimate, moves=moves, iterations=6000, seed=1)
    row, counts = result.estimates.row(0, named=True), Counter(seen)
    assert "noisy, with an sd of about 1." in said(result) and 1 < result.cells[0].scale < 6
    assert abs(row["mean"]) < 4 * row["mcse_mean"] and row["sd"] == pytest.approx(
        1, abs=4 / math.sqrt(2 * row["ess_variance"])
    )
    assert {counts[state] for state in result.cells[0].draws[:, 100:, 0].ravel()} == {1}


def stop_at(monkeypatch, is_due):
    advance = GroupRun.advance

    def interrupted(self):
        advance(self)
        if is_due(self.state):
            self.state.due = True

    def save_and_stop(folder, group, saved, write=checkpoint.write):
        is_stop = vars(saved.state).pop("due", False)
        write(folder, group, saved)
        if is_stop:
            raise KeyboardInterrupt

    monkeypatch.setattr(GroupRun, "advance", interrupted)
    monkeypatch.setattr(checkpoint, "write", save_and_stop)


def is_searching(state):
    return isinstance(state.stage, Searching) and state.stage.count > 20


@pytest.mark.parametrize("search", ["auto", "none"])
@pytest.mark.parametrize("is_due", [is_searching, lambda state: state.draws > 100], ids=["search", "sampling"])
def test_a_stopped_run_resumes_to_the_same_bytes_without_repeating_its_calls(search, is_due, small_pieces, monkeypatch):
    write("f.py", TWO_MODES)
    config = {"target": IN_A_BOX, "search": search, "iterations": 400, "figures": "none", "seed": 1}
    whole = run(config, "whole")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        stop_at(patch, is_due)
        run(config, "out")
    calls, evaluate = [], Threads.evaluate
    monkeypatch.setattr(
        Threads, "evaluate", lambda self, f, points: calls.append(len(points)) or evaluate(self, f, points)
    )
    run(config, "out", resume=True)
    assert contents("out") == contents("whole")
    assert sum(calls) < whole.summary["evaluations"][0] - whole.moves["evaluations"].sum() - 20


def test_saved_answers_to_other_questions_are_not_used(small_pieces, monkeypatch):
    def spoilt(state):
        if is_searching(state):
            state.stage.answers[:100] = 0
        return is_searching(state)

    config = TWO_ROOTS | {"figures": "none", "seed": 1}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        stop_at(patch, lambda state: is_searching(state) and state.stage.count > 5000 and spoilt(state))
        run(config, "out")
    assert run(config, "out", resume=True).estimates.equals(run(config, "whole").estimates)


@pytest.mark.parametrize("chains", [4, 1])
def test_processes_change_no_byte_even_when_there_are_more_of_them_than_chains(chains):
    write("f.py", TWO_MODES)
    config = {"target": IN_A_BOX, "search": 8, "chains": chains, "iterations": 300, "figures": "none", "seed": 1}
    run(config, "one")
    assert "jump" in run(config, "two", processes=2).moves["move"] and contents("two") == contents("one")


def test_a_process_gives_back_the_users_traceback_and_takes_a_lambda():
    assert sample(target=lambda x: -x @ x, scales=1, iterations=50, processes=2, seed=1).cells[0].acceptance > 0.2
    with pytest.raises(RunError, match="ZeroDivisionError"):
        sample(target=lambda x: 1 / int(abs(x[0]) < 2), scales=5, start=0, iterations=50, processes=2, seed=1)
    with pytest.raises(InputError, match="processes must be a whole number"):
        sample(processes=0)


def test_a_slow_function_gets_a_hint_at_processes(monkeypatch):
    from rwmh_cli.execution import runner
    from rwmh_cli.process.notices import on_remark

    remarks = []
    monkeypatch.setattr(runner, "_SECONDS_BEFORE_A_HINT", 0.05)
    monkeypatch.setattr(runner, "available_cores", lambda: 8)
    token = on_remark.set(remarks.append)
    sample(target=lambda x: time.sleep(1e-3) or -x @ x, scales=1, warmup=0, iterations=50, seed=1)
    on_remark.reset(token)
    assert len(remarks) == 1 and "--processes 8" in remarks[0]


def test_the_command_says_what_was_searched_and_found():
    write("f.py", TWO_MODES)
    write("c.yaml", "target: {python: 'f.py:f', parameters: {a: {lower: -20, upper: 20}, b: real}}\nfigures: none")
    printed = " ".join(rwmh("run", "c.yaml", "--seed", 1, "--processes", 2).stdout.split())
    assert "scouts and" in printed and "found 2 modes" in printed and "integral, as it is given" in printed
