"""The marginal likelihood against closed forms, and the priors for which it must be empty."""

import math

import numpy as np
import pytest
from scipy import integrate, stats
from support import target_of

from rwmh_cli import sample
from rwmh_cli.targets.prior_constant import UnknownConstant, log_prior_constant

POSITIVE, BOX = {"lower": 0}, {"lower": 0.2, "upper": 0.9}


def constant_of(parameters, model):
    return log_prior_constant(target_of({"parameters": parameters, "model": model}))


@pytest.mark.parametrize(
    "prior",
    [
        "normal(0.5, 2)",
        "student_t(3, 1, 2)",
        "cauchy(1, 2)",
        "double_exponential(0.5, 2)",
        "logistic(1, 2)",
        "gumbel(1, 2)",
        "lognormal(0.1, 2)",
        "exponential(2)",
        "gamma(2, 3)",
        "inv_gamma(2, 3)",
        "weibull(2, 3)",
        "beta(2, 3)",
        "uniform(0, 2)",
    ],
)
def test_a_prior_is_renormalised_between_its_bounds(prior):
    target = target_of({"parameters": {"x": BOX}, "model": f"x ~ {prior}"})
    mass = integrate.quad(lambda x: math.exp(target.log_density_at(np.array([[x]]))[0]), 0.2, 0.9, points=[0.5])[0]
    assert log_prior_constant(target) == pytest.approx(-math.log(mass))


@pytest.mark.parametrize(
    ("parameters", "model", "constant"),
    [
        ({"x": BOX, "z": "real"}, "z ~ normal(x, 1)", 1 / 0.7),
        ({"s": POSITIVE, "x": {"size": 3, "lower": 0}}, "s ~ exponential(1); x ~ normal(0, s)", 8),
        ({"s": POSITIVE}, "target += normal_lpdf(s, 0, 3)", 2),
        ({"x": {"size": 3, "ordered": True}}, "x ~ normal(0, 1)", 6),
        ({"x": {"size": 4}}, "x[1] ~ normal(0, 1); x[2:4] ~ normal(x[1:3], 1)", 1),
    ],
)
def test_the_constant_of_a_whole_prior(parameters, model, constant):
    assert constant_of(parameters, model) == pytest.approx(math.log(constant))


@pytest.mark.parametrize(
    ("parameters", "model", "reason"),
    [
        ({"a": "real", "s": POSITIVE}, "a ~ normal(0, s)", "prior on s is improper"),
        ({"s": BOX}, "target += -log(s)", "no known constant"),
        (["a"], "a ~ normal(0, 1); a ~ normal(1, 1)", "several priors"),
        (["a", "b"], "a ~ normal(b, 1); b ~ normal(a, 1)", "depends on itself"),
        ({"m": "real", "x": POSITIVE}, "m ~ normal(0, 1); x ~ normal(m, 1)", "depends on other parameters"),
        ({"x": {"size": 2, "ordered": True}}, "x[1] ~ normal(0, 1); x[2] ~ normal(1, 1)", "different priors"),
    ],
)
def test_an_unknown_constant_has_its_reason(parameters, model, reason):
    with pytest.raises(UnknownConstant, match=reason):
        constant_of(parameters, model)


def regression(dim):
    rng = np.random.default_rng(dim)
    x = rng.standard_normal((50, dim))
    y = x @ rng.standard_normal(dim) + rng.standard_normal(50)
    columns = {f"x{k}": x[:, k] for k in range(dim)}
    target = {"data": {"y": y, **columns}, "columns": {"X": list(columns)}, "parameters": {"b": {"size": dim}}}
    truth = stats.multivariate_normal(cov=np.eye(50) + 4 * x @ x.T).logpdf(y)
    return target | {"model": "b ~ normal(0, 2); y ~ normal(dot(X, b), 1)"}, truth


@pytest.mark.parametrize(("dim", "moves"), [(3, "auto"), (20, "auto"), (3, "walk")])
def test_the_evidence_of_a_regression_is_close_and_its_intervals_cover(dim, moves):
    (target, truth), seeds = regression(dim), 25
    table = sample(target=target, moves=moves, vary={"seed": list(range(seeds))}).summary
    errors = (table["log_evidence"] - truth).abs()
    assert errors.max() < 0.1 and table["log_evidence_se"].max() < 0.05
    assert (errors < 1.96 * table["log_evidence_se"]).mean() > 0.95 - 3 * math.sqrt(0.95 * 0.05 / seeds)


def test_a_functions_evidence_is_its_integral_as_given():
    result = sample(target=lambda x: 7 - x[0], parameters={"x": POSITIVE}, traces="none", seed=1)
    (row,) = result.summary.to_dicts()
    assert row["log_evidence"] == pytest.approx(7, abs=4 * row["log_evidence_se"])
    assert any("as it is given" in sentence for sentence in result.findings)
