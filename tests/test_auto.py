"""`scales: auto` and `iterations: auto`."""

import numpy as np
import polars as pl
import pytest
from posteriors import MODELS, errors, posterior

from rwmh_cli import sample

SCHOOLS = {"y": [28, 8, -3, 7, -1, 1, 18, 12], "se": [15, 10, 16, 11, 9, 11, 10, 18]}


def assert_means(result, expected):
    assert result.summary["verdict"][0] == "ok"
    assert (abs(result.estimates["mean"] - pl.Series(expected, dtype=float)) < 4 * result.estimates["mcse_mean"]).all()


@pytest.mark.parametrize("name", MODELS)
def test_reference_posteriors_with_every_default(name, reference):
    result = sample(target=posterior(reference, name), seed=1)
    assert result.summary["verdict"][0] == "ok"
    assert min(result.estimates["ess_bulk"].min(), result.estimates["ess_tail"].min()) >= 1000
    mean_error, sd_error = errors(result, reference, name)
    assert mean_error < 4 and sd_error < 0.1


def test_geyers_fixed_scale_has_his_acceptance(reference):
    row = sample(target=posterior(reference, "geyer_logit"), scales=0.4, iterations=50_000, seed=1).summary.row(
        0, named=True
    )
    his = pl.read_csv(reference / "posteriors/geyer_logit/acceptance.csv").row(-1, named=True)
    assert abs(row["acceptance"] - his["acceptance"]) < 4 * np.hypot(
        row["acceptance_se"], (his["ci95_high"] - his["ci95_low"]) / 4
    )


def test_each_bounds_jacobian_by_a_known_mean():
    parameters = {
        "above": {"lower": 1},
        "below": {"upper": -1},
        "between": {"lower": 2, "upper": 5},
        "sorted": {"size": 2, "ordered": True},
        "sorted_between": {"size": 3, "ordered": True, "lower": 0, "upper": 1},
    }
    text = """
        target += gamma_lpdf(above - 1, 3, 1) + exponential_lpdf(-1 - below, 2) + beta_lpdf((between - 2) / 3, 2, 4)
        sorted ~ normal(0, 1)
        sorted_between ~ uniform(0, 1)
    """
    result = sample(target={"parameters": parameters, "model": text}, min_ess=4000, seed=1)
    assert_means(result, [4, -1.5, 3, -(np.pi**-0.5), np.pi**-0.5, 0.25, 0.5, 0.75])


def test_a_named_target_moves_on_the_log_scale_and_may_start_on_its_bound():
    result = sample(target={"name": "gamma", "a": 3}, start=0, seed=1)
    assert_means(result, [3])
    assert "moved just inside" in result.warnings[0]


def test_very_unequal_widths_far_from_the_start():
    text = "a ~ normal(1e6, 0.01); b ~ normal(0, 1); c ~ normal(0, 1e7)"
    result = sample(target={"parameters": ["a", "b", "c"], "model": text}, seed=1)
    assert_means(result, [1e6, 0, 0])
    np.testing.assert_allclose(result.estimates["sd"], [0.01, 1, 1e7], rtol=4 / np.sqrt(2 * 1000))


@pytest.mark.parametrize("warmup", [1, 3, 15, 100])
def test_a_warm_up_shorter_than_the_dimension(warmup):
    cell = sample(dim=20, warmup=warmup, iterations=50, seed=1).cells[0]
    assert cell.warmup == warmup and np.isfinite(cell.draws).all()


@pytest.mark.parametrize(
    ("dim", "rate", "expected"), [(1, None, 0.44), (5, 0.6, 0.6), (1, 0.1, 0.1), (30, None, 0.245)]
)
def test_the_scale_is_tuned_towards_the_rate(dim, rate, expected):
    rates = [
        sample(dim=dim, target_acc=rate, iterations=5000, traces="none", seed=s).cells[0].acceptance for s in range(10)
    ]
    assert abs(np.mean(rates) - expected) < 4 * np.std(rates, ddof=1) / np.sqrt(10)
    assert np.std(rates) < 0.03


def test_an_improper_target_ends_and_says_so():
    with pytest.warns(RuntimeWarning, match="may be improper"):
        result = sample(target={"logpdf": "0"}, seed=1)
    assert result.hit_limit and result.summary["verdict"][0] != "ok"


def test_jumps_reach_the_neck_of_a_centred_funnel():
    parameters = {"tau": {"lower": 0}, "mu": "real", "theta": {"size": 8}}
    text = "mu ~ normal(0, 5); tau ~ cauchy(0, 5); theta ~ normal(mu, tau); y ~ normal(theta, se)"
    result = sample(target={"data": SCHOOLS, "parameters": parameters, "model": text}, seed=1)
    (row,) = result.summary.to_dicts()
    assert row["verdict"] == "ok" and row["log_evidence"] == pytest.approx(-31.311, abs=4 * row["log_evidence_se"])
    in_the_neck = (result.cells[0].draws[..., 0] < 1).mean()
    assert in_the_neck == pytest.approx(0.2, abs=4 * (0.2 * 0.8 / row["ess"]) ** 0.5)


def test_a_walk_in_a_centred_funnel_does_not_end_ok():
    parameters = {"tau": {"lower": 0}, "mu": "real", "theta": {"size": 8}}
    text = "mu ~ normal(0, 5); tau ~ cauchy(0, 5); theta ~ normal(mu, tau); y ~ normal(theta, se)"
    with pytest.warns(RuntimeWarning, match="limit of 512,000"):
        result = sample(target={"data": SCHOOLS, "parameters": parameters, "model": text}, moves="walk", seed=1)
    assert result.hit_limit and result.summary["verdict"][0] == "wrong shape"
    assert "tau" in result.findings[0] and "Reparameterise" in result.findings[0]


def test_without_traces_the_running_sums_stop_the_run():
    result = sample(dim=3, traces="none", min_ess=5000, seed=1)
    assert result.summary["verdict"][0] == "ok" and 5000 <= result.summary["ess"][0] < 20_000


def test_in_one_dimension_the_tuned_scale_is_the_step_size():
    row = sample(target={"name": "normal", "scale": 10}, target_acc=0.25, seed=2).summary.row(0, named=True)
    assert row["exact_acceptance"] == pytest.approx(2 / np.pi * np.arctan(20 / row["scale"]))
    assert abs(row["acceptance"] - row["exact_acceptance"]) < 4 * row["acceptance_se"]


def test_in_very_many_dimensions_the_variances_are_learnt():
    target = {"data": {"s": np.tile([10.0, 1.0], 300)}, "parameters": {"x": {"size": 600}}, "model": "x ~ normal(0, s)"}
    widths = sample(target=target, moves="walk", warmup=60_000, iterations=2, seed=1).cells[0].factor
    assert widths.shape == (600,) and np.median(widths[::2]) > 3 * np.median(widths[1::2])
