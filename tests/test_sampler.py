"""Five proofs that the sampler is right: replay, exact values, invariance, determinism and coverage."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from support import chain_noise

from rwmh_cli import sample
from rwmh_cli.executors.threads import Threads
from rwmh_cli.moves.families import FAMILIES, Proposal


def plain_metropolis(log_density, start, steps, log_uniforms):
    here, states = np.array(start, float), [start]
    for step, log_uniform in zip(steps, log_uniforms, strict=True):
        there = here + step
        if log_uniform < log_density(there) - log_density(here):
            here = there
        states.append(here)
    return np.array(states)


@pytest.mark.parametrize(
    ("dim", "chains", "scales"), [(1, 2, [2.4]), (1, 9, [1.0]), (1, 9, range(1, 9)), (3, 9, [1.0])]
)
def test_replay(dim, chains, scales):
    result = sample(dim=dim, chains=chains, scales=scales, iterations=300, start=0.5, warmup=0, seed=3)
    cell, chain = result.cells[-1], chains - 1
    steps, log_uniforms = chain_noise(Proposal(FAMILIES["normal"]), 3, chain, 299, dim)
    expected = plain_metropolis(lambda x: -x @ x / 2, [0.5] * dim, cell.scale * steps, log_uniforms)
    np.testing.assert_array_equal(cell.draws[chain], expected)
    jumps = np.square(np.diff(cell.draws, axis=1)).sum(axis=2)
    assert cell.acceptance == pytest.approx((jumps > 0).mean(), rel=1e-12)
    assert result.summary["esjd"][-1] == pytest.approx(jumps.mean(), rel=1e-12)


def test_normal_steps_have_their_closed_form_acceptance_and_the_right_variance():
    result = sample(scales=[0.5, 2.4, 10], iterations=50_000, chains=16, seed=1)
    for row in result.summary.to_dicts():
        assert abs(row["acceptance"] - 2 / np.pi * np.arctan(2 / row["scale"])) < 4 * row["acceptance_se"]
    variances = np.square(result.cells[1].draws).mean(axis=(1, 2))
    assert abs(variances.mean() - 1) < 4 * stats.sem(variances)


@pytest.mark.parametrize("family", FAMILIES)
def test_simulations_agree_with_the_reference_table(family, computed):
    expected = pl.read_csv(computed / "normal_1d.csv").filter(family=family)
    settings = {"proposal": family, "scales": expected["scale"], "chains": 16, "iterations": 200_000, "traces": "none"}
    runs = [sample(**settings, seed=seed).summary for seed in range(12)]
    columns = {"acceptance": expected["acceptance"], "esjd": expected["esjd"], "efficiency": 1 / expected["iact"]}
    for name, truth in columns.items():
        found = np.array([run[name].to_numpy() for run in runs])
        known = ~np.isnan(found).any(axis=0)
        assert known.sum() >= len(known) - 1
        # Student's t, at the level of four normal standard errors; the table's times are good to 0.2%.
        allowed = stats.t.isf(stats.norm.sf(4), len(runs) - 1) * stats.sem(found) + 0.002 * truth * (
            name == "efficiency"
        )
        assert (abs(found.mean(axis=0) - truth.to_numpy()) < allowed.to_numpy())[known].all(), name


def test_chains_from_exact_draws_stay_exact_and_a_wrong_kernel_does_not():
    draws = sample(target="expon", scales=1, chains=5000, iterations=60, seed=2).cells[0].draws[..., 0]
    assert stats.kstest(draws[:, -1], stats.expon.cdf).pvalue > 1e-3
    assert np.corrcoef(draws[:, 0], draws[:, -1])[0, 1] < 0.2
    # The common mistake of redrawing a proposal that is out of bounds.
    here, rng = draws[:, 0], np.random.default_rng(2)
    for _ in range(59):
        there = stats.truncnorm.rvs(-here, np.inf, loc=here, random_state=rng)
        here = np.where(np.log(rng.random(len(here))) < here - there, there, here)
    assert stats.kstest(here, stats.expon.cdf).pvalue < 1e-6


@pytest.mark.parametrize("settings", [{}, {"start": 30}, {"dim": 3, "thin": 7}], ids=str)
def test_a_cells_draws_do_not_depend_on_grid_chains_or_threads(settings):
    alone = sample(scales=2, chains=2, iterations=1000, seed=4, threads=1, **settings).cells[0]
    for scales, chains in (([0.01, 2], 2), ([1, 2, 3], 2), (range(1, 40), 2 if settings else 11)):
        cells = sample(scales=scales, chains=chains, iterations=1000, seed=4, threads=3, **settings).cells
        np.testing.assert_array_equal(cells[1].draws[:2], alone.draws)


@pytest.mark.parametrize(
    "settings",
    [
        {"scales": [1, 2], "iterations": 700, "start": 5, "thin": 3},
        {"scales": [1, 2], "iterations": 3000, "traces": "none"},
        {"scales": "wide", "iterations": 200, "traces": "none"},
        {"dim": 2, "warmup": 700, "iterations": 100},
    ],
    ids=str,
)
def test_the_length_of_pieces_changes_nothing(settings, monkeypatch):
    whole = sample(seed=5, **settings)
    monkeypatch.setattr(Threads, "seconds_a_piece", 0)
    stepwise = sample(seed=5, **settings)
    assert stepwise.summary.equals(whole.summary)
    np.testing.assert_array_equal(stepwise.cells[-1].overview().values, whole.cells[-1].overview().values)


def test_chains_and_seeds_are_independent():
    first, second = (
        sample(scales=2.4, chains=8, iterations=20_000, seed=seed).cells[0].draws[..., 0] for seed in (1, 2)
    )
    correlations = np.corrcoef(np.vstack([first, second]))[np.triu_indices(16, 1)]
    assert abs(correlations).max() < 4.5 * np.sqrt(2.4 / 20_000)  # the squared autocorrelations sum to 2.4


@pytest.mark.parametrize("chains", [4, 16])
def test_intervals_cover_the_exact_scale(chains):
    seeds, exact = 200, 2 / np.tan(np.pi * 0.25 / 2)
    settings = {"scales": [3, 4, 5, 6, 7, 8], "target_acc": 0.25, "iterations": 2000, "traces": "none"}
    rows = [sample(**settings, chains=chains, seed=seed).tuning.row(0, named=True) for seed in range(seeds)]
    coverage = np.mean([row["scale_low"] < exact < row["scale_high"] for row in rows])
    assert abs(coverage - 0.95) < 3 * np.sqrt(0.95 * 0.05 / seeds)


def test_thinning_keeps_the_first_state_and_leaves_rates_per_step():
    every, thinned = (sample(scales=1, iterations=101, thin=thin, seed=1) for thin in (1, 20))
    np.testing.assert_array_equal(thinned.cells[0].draws, every.cells[0].draws[:, ::20])
    assert thinned.summary.select("acceptance", "esjd").equals(every.summary.select("acceptance", "esjd"))


def test_thinning_leaves_efficiency_per_step():
    found = [sample(scales=2.4, iterations=50_000, thin=50, seed=s).summary["efficiency"][0] for s in range(10)]
    assert abs(np.mean(found) - 1 / 4.397) < 4 * stats.sem(found)


def test_the_walk_in_from_a_distant_start_is_discarded():
    result = sample(scales=2.4, start=1000, seed=1)
    row = result.estimates.row(0, named=True)
    assert abs(row["sd"] - 1) < 4 / np.sqrt(2 * row["ess_tail"])
    assert f"{result.cells[0].warmup:,} steps" in result.findings[-1]
    assert "warmup: 0" in result.findings[-1]
    assert sample(scales=2.4, start=1000, warmup=0, seed=1).cells[0].draws[0, 0, 0] == 1000


def test_starts_by_chain_and_by_name():
    draws = (
        sample(dim=2, scales=1, start=[0, {"x": [1, 2]}, {"x[2]": 5}], warmup=0, iterations=1, seed=1).cells[0].draws
    )
    assert draws[:, 0].tolist() == [[0, 0], [1, 2], [pytest.approx(0, abs=5), 5]]
