"""Runs that once ended `ok` with wrong numbers, or gave wrong advice, and others of their kinds."""

import re

import numpy as np
import polars as pl
import pytest
from hard_cases import HARD
from support import FAULTS

from rwmh_cli import sample
from rwmh_cli.analysis.diagnostics import diagnose
from rwmh_cli.config.reader import read_file
from rwmh_cli.results.diagnose import outside_cell, tabulate_outside

pytestmark = pytest.mark.filterwarnings("ignore:.*stopped at its limit")


def sampled(path, **changes):
    config = read_file(path).values
    if isinstance(data := config["target"].get("data"), str):
        config["target"]["data"] = str(path.parent / data)
    return sample(**config | changes)


def said(result):
    return " ".join([*result.findings, *result.warnings])


def judged_outside(*columns):
    names = tuple("abc"[: len(columns)])
    return tabulate_outside(outside_cell(names, np.stack(columns, axis=2).astype(float)), (), ())


def two_modes(weight, distance):
    line = "target += log_mix(w, normal_lpdf(x, 0, 1), normal_lpdf(x, far, 1))"
    return {"data": {"w": 1 - weight, "far": distance}, "parameters": ["x"], "model": line}


def test_a_rare_events_mcse_is_the_true_one():
    rows = []
    for seed in range(30):
        result = sampled(FAULTS / "tail_probability.yaml", seed=seed)
        assert result.summary["verdict"][0] == "ok" and not result.hit_limit
        rows.append(result.estimates.row(1, named=True))
    errors = np.array([(row["mean"] - 2.3263e-4) / row["mcse_mean"] for row in rows])
    assert abs(np.sqrt(np.mean(errors**2)) - 1) < 3 / np.sqrt(2 * len(rows))


def test_an_event_that_is_never_seen_is_bounded_and_costs_no_time():
    target = {"parameters": ["x"], "model": "x ~ normal(0, 1); h = x > 9", "report": ["h"]}
    result = sample(target=target, seed=1)
    assert result.summary["verdict"][0] == "ok" and result.cells[0].iterations < 5000
    assert "probability under about 0.00" in said(result)


@pytest.mark.parametrize("share", [0.003, 0.02, 0.3, 0.98])
def test_independent_indicators_have_the_ess_of_other_tools(share):
    import arviz

    draws = np.random.default_rng(1).random((4, 1000)) < share
    found = diagnose(draws.astype(float))
    assert found.ess_bulk == pytest.approx(float(arviz.ess(draws.astype(float), method="bulk")))
    assert found.mcse_mean == pytest.approx(np.sqrt(draws.var() / draws.size), rel=0.1)


def test_a_single_event_counts_as_the_chain_moves_but_a_stuck_parameter_does_not():
    moving, event, stuck = np.random.default_rng(1).normal(size=(1, 2000)), np.zeros((1, 2000)), np.zeros((1, 2000))
    event[0, 700], stuck[0, 1998:] = 1, 1
    assert judged_outside(moving, event).estimates["ess_bulk"][1] > 1500
    assert judged_outside(moving, stuck).estimates["ess_bulk"][1] < 3


def test_a_chain_in_a_higher_mode_is_not_followed_and_each_place_is_told():
    result = sampled(HARD / "abandoned.yaml", seed=1, iterations=5000, moves="walk", search="none")
    assert result.summary["verdict"][0] == "not converged"
    np.testing.assert_allclose(result.cells[0].draws.mean(axis=(1, 2)), [0, 10, 10, 10], atol=0.3)
    assert re.search(
        r"chain 1 was at x\[\d+\] = -?(0\.000|\d\.\d+e-0).*chains 2, 3 and 4 were at x", result.findings[0]
    )
    assert "several modes" in result.findings[0]


@pytest.mark.parametrize("seed", range(4))
def test_chains_among_aliases_are_never_ok(seed):
    result = sampled(HARD / "orbit.yaml", seed=seed, iterations=20_000, moves="walk")
    assert result.summary["verdict"][0] == "not converged" and " at P = " in result.findings[0]


@pytest.mark.parametrize("seed", [1, 2, 6, 8])
def test_a_change_point_is_ok_only_with_the_right_sd(seed):
    result = sampled(HARD / "coal.yaml", seed=seed)
    switch = result.estimates.row(3, named=True)
    # The sd of a sample of 1,000 effective draws with this kurtosis has an error of 3%.
    assert (result.summary["verdict"][0] == "ok") == (abs(switch["sd"] / 2.45 - 1) < 4 * 0.03)


def test_a_diluted_stuck_stretch_does_not_pass():
    draws = np.random.default_rng(1).normal(size=(4, 50_000))
    assert judged_outside(draws).summary["verdict"][0] == "ok"
    draws[2, 30_000:30_200] += 25
    tables = judged_outside(draws)
    assert tables.estimates["ess_bulk"][0] > 10_000 and tables.estimates["rhat"][0] < 1.01
    assert tables.summary["verdict"][0] == "not converged" and "long stays far out" in tables.findings[0]


@pytest.mark.parametrize("seed", range(6))
def test_a_ratio_has_no_mean_but_its_quantiles_stand(seed):
    result = sampled(HARD / "no_mean.yaml", seed=seed)
    slope, ratio = result.estimates.rows(named=True)[1:]
    assert result.summary["verdict"][0] == "ok" and slope["mcse_mean"] and ratio["mcse_mean"] is None
    assert "LD50" in result.warnings[0] and "the mean and the sd mean nothing" in result.warnings[0]
    # The density at the median is about 1.5.
    assert ratio["q50"] == pytest.approx(-0.135, abs=4 * 0.5 / 1.5 / np.sqrt(ratio["ess_bulk"]))


@pytest.mark.parametrize("shape", [0.2, 0.5, 1.0])
def test_pareto_k_finds_the_shape_of_either_tail(shape):
    draws = np.random.default_rng(1).random((4, 250_000)) ** -shape
    for side in (1, -1):
        assert diagnose(side * draws).pareto_k == pytest.approx(shape, abs=4 * (1 + shape) / np.sqrt(3000))


@pytest.mark.parametrize("traces", ["csv", "none"])
def test_a_cell_in_a_spurious_mode_is_caught_by_the_others(traces):
    result = sampled(FAULTS / "spurious_mode.yaml", traces=traces)
    assert result.summary["verdict"][0] == "not converged" and "did best" not in said(result)
    assert "These chains kept to mu1 = 3 ± 0.11" in said(result)
    # Given time, the cell in the true mode passes, though another stays elsewhere.
    longer = sampled(FAULTS / "spurious_mode.yaml", traces=traces, scales=[0.1, 1], warmup=5000, iterations=100_000)
    assert longer.summary["verdict"].to_list() == ["not converged", "ok"]


@pytest.mark.parametrize("traces", ["csv", "none"])
@pytest.mark.parametrize(("weight", "distance"), [(0.5, 14), (0.03, 20), (0.9, 30)])
def test_a_cell_that_mixes_shows_up_those_that_miss_a_mode(weight, distance, traces):
    settings = {"scales": [1.5, 2.5, distance], "start": 0, "iterations": 50_000, "traces": traces, "seed": 1}
    result = sample(target=two_modes(weight, distance), **settings)
    assert result.summary["verdict"].to_list() == ["not converged", "not converged", "ok"]
    assert f"Take a scale of {distance}, the largest here" in said(result)


def test_another_family_is_a_witness_too():
    result = sample(target=two_modes(0.5, 20), proposal=["uniform", "cauchy"], scales=3, start=0, seed=1)
    assert result.summary["trusted"].to_list() == [False, True]


@pytest.mark.parametrize("traces", ["csv", "none"])
def test_a_walk_in_is_noticed_and_picks_no_winner(traces):
    result = sampled(FAULTS / "burn_in.yaml", traces=traces)
    assert not result.summary["trusted"].any() and result.tuning["best_scale"][0] is None
    assert "did best" not in said(result) and "walk in from a start 2" in said(result)
    assert "σ = 1.414 did best" in said(sampled(FAULTS / "burn_in.yaml", traces=traces, warmup=500, iterations=10**5))


def test_a_walk_in_is_noticed_in_another_samplers_draws():
    draws = np.random.default_rng(1).normal(size=(4, 1000))
    draws[1, :5] = [40, 20, 10, 5, 2]
    assert "walk in from a start 40 sds" in judged_outside(draws).findings[0]


def test_trapped_cells_give_no_best_scale_and_are_counted():
    every, some = (sampled(FAULTS / f"{name}_scales_trapped.yaml") for name in ("all", "some"))
    assert every.tuning["best_scale"][0] is None and "none of the 15 scales can be trusted" in said(every)
    assert some.summary["trusted"].to_list() == (some.summary["scale"] > 4).to_list()
    assert "7 of the 15 scales" in said(some)
    assert some.tuning["best_scale_low"][0] < some.cells[0].exact.best().scale < some.tuning["best_scale_high"][0]


def test_wide_goes_on_while_efficiency_climbs():
    result = sampled(FAULTS / "three_modes_wide.yaml")
    plane, many = result.tuning.rows(named=True)
    assert 15 < plane["best_scale"] < 30 and plane["best_acceptance"] < 0.05 and many["best_scale"] is None
    assert "smaller scale" not in said(result)


def test_the_best_steps_are_not_called_too_large():
    target = {"name": "mixture", "locs": [-40, 40]}
    short = {"iterations": 1500, "seed": 1}
    assert sample(target=target, scales=80, **short).summary["verdict"][0] == "too short"
    assert sample(target=target, scales=800, **short).summary["verdict"][0] == "steps too large"


def test_a_run_too_short_for_efficiency_finds_the_squared_jumps_peak():
    row = sampled(FAULTS / "no_peak.yaml", dim=30).tuning.row(0, named=True)
    assert row["best_scale_low"] < 1.07 < row["best_scale_high"] < 1.2 and row["best_efficiency"] is None


def test_chains_that_are_only_slow_can_still_be_compared():
    result = sample(dim=100, scales="wide", iterations=10_000, traces="none", seed=1)
    row = result.tuning.row(0, named=True)
    assert result.summary["rhat"].min() > 1.05 and row["best_scale_low"] < 0.238 < row["best_scale_high"]


@pytest.mark.parametrize("scales", ["wide", [1, 4, 16]])
@pytest.mark.parametrize("target", [{"name": "t", "df": 3}, {"name": "gamma", "a": 0.4}], ids=str)
def test_an_efficiency_of_0_in_the_limit_is_said(target, scales):
    result = sample(target=target, scales=scales, iterations=20_000, traces="none", seed=1)
    assert "0 in the limit" in said(result) and "did best" not in said(result)
    assert result.tuning["best_efficiency"].is_null().all()


def test_the_interval_of_the_best_scale_covers():
    settings = {"scales": "wide", "iterations": 20_000, "traces": "none"}
    rows = pl.concat(sample(**settings, seed=seed).tuning for seed in range(40))
    assert ((rows["best_scale_low"] < 2.4264) & (rows["best_scale_high"] > 2.4264)).sum() >= 34  # 38 - 3 errors
    assert (rows["best_scale_high"] / rows["best_scale_low"]).median() < 1.5


def test_the_check_that_failed_is_named_with_its_number_and_threshold():
    result = sample(scales=2.4, iterations=350, seed=2)
    ess = int(result.estimates["ess_bulk"][0])
    assert f"The bulk ESS is {ess} for x, under 400." in said(result)


def test_small_far_modes_on_both_sides_are_missed_by_the_known_sd():
    target = {"name": "mixture", "weights": [1, 98, 1], "locs": [-50, 0, 50]}
    assert "The sd of x is" in said(sample(target=target, scales=2.4, start=0, seed=1))


@pytest.mark.parametrize(
    "config",
    [
        {"target": {"name": "t", "df": 5}, "scales": 3},
        {"target": {"name": "lognorm", "s": 1}},
        {"scales": 2.4, "start": 4, "warmup": 0},
        {"target": two_modes(0.3, 3), "scales": [2, 4, 8]},
        {"target": two_modes(0.3, 3)},
    ],
    ids=str,
)
def test_good_chains_pass_38_times_in_40(config):
    passed = sum((sample(**config, seed=seed).summary["verdict"] == "ok").to_numpy() for seed in range(40))
    assert passed.min() >= 38


@pytest.mark.parametrize("traces", ["csv", "none"])
@pytest.mark.parametrize(
    ("distance", "settings"),
    [(12, {"scales": 2.6, "start": [0, 12]}), (9, {"start": [0, 0, 9, 9]})],
    ids=["given", "tuned"],
)
def test_a_mode_that_chains_left_in_warm_up_is_not_forgotten(distance, settings, traces):
    for seed in range(25):
        result = sample(target=two_modes(0.5, distance), **settings, iterations=5000, traces=traces, seed=seed)
        if result.summary["verdict"][0] == "ok":
            assert result.cells[0].overview().values.std() > distance / 4


def test_a_jump_to_an_equal_mode_is_no_walk_in_and_names_no_winner():
    results = [sample(target=two_modes(0.5, 20), scales=[2, 5], start=0, chains=1, warmup=0, seed=s) for s in range(20)]
    assert any("disagree" in said(result) for result in results)
    assert not any("walk in" in said(result) for result in results)


def test_a_walk_in_at_any_scale_gets_a_warm_up_as_its_cure():
    result = sample(scales=[0.5, 30], start=100, warmup=0, iterations=50_000, seed=1)
    assert result.summary["verdict"].to_list() == ["not converged"] * 2 and "Raise warmup" in said(result)


@pytest.mark.parametrize("seed", range(3))
def test_a_models_heavy_tails_keep_efficiency_from_naming_a_best_scale(seed, monkeypatch):
    monkeypatch.setattr("rwmh_cli.targets.posterior.posterior_marginal", lambda *_: None)  # so the draws must show it

    def grid(df):
        target = {"data": {"df": df}, "parameters": ["x"], "model": "x ~ student_t(df, 0, 1)"}
        return sample(target=target, scales="wide", iterations=20_000, seed=seed)

    finite, infinite = grid(3), grid(1)
    assert "may be 0 in the limit" in said(finite) and finite.tuning["best_efficiency"][0] is None
    assert 4 < finite.tuning["best_scale"][0] < 8 and infinite.tuning["best_scale"][0] is None
