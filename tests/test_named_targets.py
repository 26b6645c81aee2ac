"""One contract for every named target, and exact answers against long simulations."""

import numpy as np
import polars as pl
import pytest
import yaml
from scipy import stats
from support import compiled_log_density, target_of

from rwmh_cli import InputError, sample
from rwmh_cli.compiler.graph import evaluate
from rwmh_cli.engine.streams import start_uniforms
from rwmh_cli.targets.named import NAMED_TARGETS

SHAPES = {
    "t": {"df": 3.5},
    "gamma": {"a": 0.7},
    "beta": {"a": 2, "b": 0.6},
    "lognorm": {"s": 0.5},
    "weibull_min": {"c": 1.5},
}
COVARIANCE = [[2, 0.6, 0], [0.6, 1, -0.3], [0, -0.3, 0.5]]
TEST_SHAPES = {
    "mixture": (
        {"weights": [3, 1], "locs": [-2, 4], "scales": [1, 0.5]},
        lambda x: np.log(0.75 * stats.norm.pdf(x[:, 0], -2, 1) + 0.25 * stats.norm.pdf(x[:, 0], 4, 0.5)),
    ),
    "multivariate_normal": (
        {"mean": [1, 2, 3], "cov": COVARIANCE},
        stats.multivariate_normal([1, 2, 3], COVARIANCE).logpdf,
    ),
    "banana": ({}, lambda x: stats.norm.logpdf(x[:, 0], 0, 10) + stats.norm.logpdf(x[:, 1] + 0.03 * x[:, 0] ** 2 - 3)),
    "funnel": ({}, lambda x: stats.norm.logpdf(x[:, 0], 0, 3) + stats.norm.logpdf(x[:, 1], 0, np.exp(x[:, 0] / 2))),
}


def example(name):
    """A target's section, and its log-density from elsewhere."""
    if name in TEST_SHAPES:
        return {"name": name, **TEST_SHAPES[name][0]}, TEST_SHAPES[name][1]
    keywords = SHAPES.get(name, {}) | {"loc": 3, "scale": 0.5}
    return {"name": name, **keywords}, lambda x: getattr(stats, "norm" if name == "normal" else name).logpdf(
        x[:, 0], **keywords
    )


@pytest.mark.parametrize("name", NAMED_TARGETS)
def test_density_draws_and_marginals_agree(name):
    section, expected = example(name)
    target = target_of(section)
    draws = target.draw(start_uniforms(1, 0, 4000, target.dim))
    points = np.vstack([draws[:50], 3 * draws[:50] - 7])
    np.testing.assert_allclose(compiled_log_density(target, points), expected(points), rtol=1e-11, atol=1e-12)

    # The chain knows only the density, so draws that it leaves as they were are draws of that density.
    later = sample(target=section, scales=0.8, chains=4000, iterations=200, thin=199, seed=2).cells[0].draws[:, -1]
    for k in range(target.dim):
        assert stats.ks_2samp(draws[:, k], later[:, k]).pvalue > 1e-4
        if marginal := target.marginal(k):
            shares = np.array([0.05, 0.5, 0.95])
            below = (later[:, k, None] <= marginal.quantile(shares)).mean(axis=0)
            assert (abs(below - shares) < 4 * np.sqrt(shares * (1 - shares) / 4000)).all()
            slope = (marginal.quantile(shares + 1e-6) - marginal.quantile(shares - 1e-6)) / 2e-6
            np.testing.assert_allclose(np.exp(-marginal.logpdf(marginal.quantile(shares))), slope, rtol=1e-5)


@pytest.mark.parametrize("name", sorted(set(NAMED_TARGETS) - set(TEST_SHAPES)))
def test_moments_are_scipys(name):
    section = example(name)[0]
    marginal = target_of(section).marginal(0)
    expected = getattr(stats, "norm" if section.pop("name") == "normal" else name).stats(**section)
    np.testing.assert_allclose(np.array([marginal.mean, marginal.variance], float), expected)


def test_one_correlation_and_independent_copies():
    points = np.random.default_rng(1).normal(size=(9, 4))
    correlated = target_of({"name": "multivariate_normal", "corr": 0.7}, dim=4)
    expected = stats.multivariate_normal(cov=0.3 * np.eye(4) + 0.7).logpdf(points)
    np.testing.assert_allclose(evaluate(correlated.log_density, points)[:, 0], expected)
    draws = correlated.draw(start_uniforms(1, 0, 20_000, 4))
    np.testing.assert_allclose(np.cov(draws.T), 0.3 * np.eye(4) + 0.7, atol=4 * np.sqrt(2 / 20_000))
    copies = target_of({"name": "gamma", "a": 2}, dim=4)
    np.testing.assert_allclose(compiled_log_density(copies, points + 1), stats.gamma.logpdf(points + 1, 2).sum(axis=1))


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ({"name": "gamma", "a": 2, "scale": -1}, "target.scale: must be above 0"),
        ({"name": "gamma"}, "needs 'a'"),
        (["gamma", 2], "target: must be a name"),
        ("gamma(2, 1)", r"\{name: gamma, a: 2\}"),
        ({"name": "gamma", "args": [2]}, "Keywords: a, loc, scale"),
        ({"name": "normal", "loc": [1, 2]}, "a finite number"),
        ({"name": "mixture", "locs": [1, 2, 3], "weights": [1, 1]}, "3 numbers"),
        ({"name": "multivariate_normal", "cov": [[1, 2], [2, 1]]}, "positive definite"),
        ({"name": "multivariate_normal", "cov": [[1, 2], [2]]}, "rows of one length"),
        ({"name": "multivariate_normal", "corr": 1}, "below 1"),
    ],
)
def test_bad_keywords(target, message):
    with pytest.raises(InputError, match=message):
        target_of(target)


@pytest.mark.parametrize(
    ("target", "family"),
    [
        ({"name": "gamma", "a": 2, "loc": 3, "scale": 0.5}, "bactrian"),
        ({"name": "beta", "a": 2, "b": 3}, "uniform"),
        ({"name": "gumbel_r", "loc": 1e6, "scale": 0.5}, "cauchy"),
        ({"name": "mixture", **TEST_SHAPES["mixture"][0]}, "laplace"),
        ({"name": "t", "df": 12}, "student_t"),
        ({"logpdf": "-x^4 + 2*x^2"}, "triangular"),
    ],
    ids=str,
)
def test_exact_answers_agree_with_long_simulations(target, family):
    settings = {
        "target": target,
        "proposal": family,
        "scales": 2,
        "traces": "none",
        "chains": 16,
        "iterations": 100_000,
    }
    runs = pl.concat(sample(**settings, seed=seed).summary for seed in range(16))
    for column in ("acceptance", "esjd", "efficiency"):
        assert abs(runs[column].mean() - runs[f"exact_{column}"][0]) < 4.5 * stats.sem(runs[column]), column


def test_exact_answers_for_a_target_without_a_mean():
    settings = {
        "target": {"name": "cauchy", "loc": 3},
        "scales": 2,
        "traces": "none",
        "chains": 2000,
        "iterations": 200,
    }
    runs = pl.concat(sample(**settings, seed=seed).summary for seed in range(16))
    for column in ("acceptance", "esjd"):
        assert abs(runs[column].mean() - runs[f"exact_{column}"][0]) < 4.5 * stats.sem(runs[column]), column


def test_shifting_and_rescaling_changes_no_acceptance():
    plain, moved = (
        sample(target={"name": "gumbel_r", "loc": loc, "scale": scale}, scales=2 * scale, chains=8, seed=1).summary
        for loc, scale in ((3, 1), (1e6, 0.01))
    )
    assert moved["acceptance"][0] == pytest.approx(plain["acceptance"][0], abs=plain["acceptance_se"][0])
    assert moved["exact_acceptance"][0] == pytest.approx(plain["exact_acceptance"][0], rel=1e-6)


def test_every_published_row_is_reproduced(reference):
    for (target, family, dim), rows in pl.read_csv(reference / "published_scaling.csv").group_by(
        "target", "family", "dim"
    ):
        settings = {"target": yaml.safe_load(target), "proposal": family, "dim": dim, "scales": rows["scale"]}
        summary = sample(**settings, chains=16, iterations=30_000, traces="none", seed=1).summary
        np.testing.assert_allclose(summary["acceptance"], rows["acceptance"], atol=0.006)
        np.testing.assert_allclose(summary["esjd"], rows["esjd"], rtol=0.04)
