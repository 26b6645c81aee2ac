"""Grids of scales: the crossing, the optimum, and `wide`."""

import numpy as np
import polars as pl
import pytest
from support import CONFIGS

from rwmh_cli import run, sample

SWEEP = {"scales": "wide", "traces": "none", "chains": 32, "seed": 1}


@pytest.mark.parametrize("rate", [0.05, 0.25, 0.6, 0.95])
def test_a_sweep_finds_the_scale_of_normal_steps(rate):
    result = sample(**SWEEP, target_acc=rate)
    row, exact = result.tuning.row(0, named=True), 2 / np.tan(np.pi * rate / 2)
    assert row["scale_high"] / row["scale"] <= 1.002 and not result.hit_limit
    assert abs(row["scale"] - exact) < 2 * (row["scale_high"] - row["scale"])
    assert row["exact_scale"] == pytest.approx(exact, rel=1e-6)


def test_every_family_matches_the_reference_optima(computed):
    expected = pl.read_csv(computed / "normal_1d_optima.csv")
    tuning = sample(**SWEEP, proposal=expected["family"].to_list(), target_acc=0.25, iterations=400_000).tuning
    np.testing.assert_allclose(tuning["scale"], expected["scale_at_025"], rtol=0.005)
    np.testing.assert_allclose(tuning["best_scale"], expected["best_scale"], rtol=0.02)
    # An efficiency has a relative error of 1.6 sqrt(2 / batches), with 100,000 batches of 128.
    np.testing.assert_allclose(tuning["efficiency"], expected["efficiency_at_025"], rtol=4 * 0.007)
    np.testing.assert_allclose(tuning["best_efficiency"], expected["best_efficiency"], rtol=4 * 0.007)


def test_the_best_acceptance_by_dimension(computed):
    result = run(CONFIGS / "optimal_scaling.yaml")
    both = result.tuning.join(pl.read_csv(computed / "normal_by_dim.csv"), on="dim")
    assert len(both) == 6
    np.testing.assert_allclose(both["best_acceptance"], both["acceptance"], atol=0.015)


@pytest.mark.parametrize("sd", [1e-18, 1e15])
def test_wide_finds_any_width(sd):
    row = sample(**SWEEP, target={"name": "normal", "scale": sd}, target_acc=0.5).tuning.row(0, named=True)
    assert row["scale"] / sd == pytest.approx(2, rel=0.004)


def test_a_grid_that_misses_the_rate_extrapolates_nothing():
    result = sample(scales=[0.1, 0.2, 0.4, 0.6, 0.8], target_acc=0.25, seed=1)
    assert result.tuning.select("scale", "scale_low", "best_scale").row(0) == (None, None, None)
    assert any("does not reach" in sentence for sentence in result.findings)
    assert any("σ = 2.46" in sentence for sentence in result.findings)


@pytest.mark.parametrize(
    ("scales", "rate"), [([0.1, 1, 10], 0.25), ([1, 30], 0.4), ([0, 0.5, 1, 2, 4], 0.95), ([1, 3, 9, 27], 0.5)]
)
@pytest.mark.parametrize("family", ["uniform", "cauchy", "bactrian"])
def test_the_interval_of_a_coarse_grid_allows_for_interpolating(family, scales, rate):
    settings = {"proposal": family, "scales": scales, "target_acc": rate, "traces": "none"}
    row = sample(**settings, iterations=100_000, chains=16, seed=1).tuning.row(0, named=True)
    assert row["scale_low"] < row["exact_scale"] < row["scale_high"]


def test_an_open_ended_wide_run_keeps_traces_only_when_asked():
    settings = {"scales": "wide", "target_acc": 0.1, "chains": 16, "seed": 1}
    result, thinned = sample(**settings), sample(**settings, thin=1000)
    assert result.cells[0].draws is None and "No traces were kept" in result.findings[-1]
    assert thinned.cells[0].draws.shape[1] == -(-result.cells[0].iterations // 1000)


def test_a_difference_within_the_noise_names_no_winner():
    near_normal = {"family": "student_t", "df": 100}
    close, clear = (sample(proposal=["normal", other], scales=2.4, seed=1) for other in (near_normal, "bactrian"))
    assert "too close to call" in close.findings[1] and "too close" not in " ".join(clear.findings)


def test_acceptance_errors_allow_for_chains_that_mix_badly():
    settings = {"target": "funnel", "dim": 10, "scales": 0.2, "chains": 8, "iterations": 5000, "traces": "none"}
    runs = pl.concat(sample(**settings, seed=seed).summary for seed in range(40))
    spread = runs["acceptance"].std() / np.sqrt((runs["acceptance_se"] ** 2).mean())
    assert abs(spread - 1) < 3 / np.sqrt(2 * 39)
