import math

import numpy as np
import pytest
from scipy import stats

from rwmh_cli.compiler.graph import evaluate
from rwmh_cli.targets.definition import Definition
from rwmh_cli.targets.enclosure import upper_bounds

POSITIVE, SHARE = {"lower": 0}, {"lower": 0, "upper": 1}


def model(text, bounds=None, **data):
    section = {"model": text, "parameters": {"a": bounds or {}}}
    if data:
        section["data"] = {name: np.asarray(column).tolist() for name, column in data.items()}
    return Definition(section).build(1)


def spread(count):
    return stats.norm.ppf((np.arange(count) + 0.5) / count)


@pytest.mark.parametrize(
    ("text", "bounds", "data", "expected"),
    [
        ("a ~ normal(0, 1)", None, {}, stats.norm()),
        ("y ~ normal(a, 0.01)", None, {"y": 1e5 + spread(400) / 100}, stats.norm(1e5, 0.0005)),
        ("a ~ beta(0.5, 0.5); k ~ binomial(10, a)", SHARE, {"k": [0]}, stats.beta(0.5, 10.5)),
        ("k ~ poisson(a)", POSITIVE, {"k": [3, 0, 4]}, stats.gamma(8, scale=1 / 3)),
        ("y ~ uniform(0, a)", POSITIVE, {"y": [1, 2, 3, 2.5, 1]}, stats.pareto(4, scale=3)),
    ],
)
def test_conjugate_posteriors(text, bounds, data, expected):
    target = model(text, bounds, **data)
    marginal, shares = target.marginal(0), np.array([0.01, 0.5, 0.99])
    close = 1e-5 * expected.std()
    assert [marginal.mean, math.sqrt(marginal.variance)] == pytest.approx([expected.mean(), expected.std()], abs=close)
    assert marginal.quantile(shares) == pytest.approx(expected.ppf(shares), abs=close)
    assert target.draw(np.full((1, 1), 0.5)) is None


def test_a_needle_far_from_the_bulk_is_weighed():
    marginal = model("target += log_mix(0.3, normal_lpdf(a, y, 1e-6), normal_lpdf(a, 0, 1))", y=[37.123]).marginal(0)
    assert marginal.mean == pytest.approx(0.3 * 37.123, 1e-5)


@pytest.mark.parametrize(("count", "noise"), [(30, 1), (12, 2)])
def test_an_unknown_period(count, noise):
    rng = np.random.default_rng(0)
    t = rng.uniform(0, 300, count)
    y = 5 * np.sin(2 * np.pi * t / 3.7) + noise * rng.standard_normal(count)
    marginal = model(f"y ~ normal(5 * sin(2 * pi * t / a), {noise})", {"lower": 1, "upper": 100}, t=t, y=y).marginal(0)
    periods = 1 / np.linspace(0.01, 1, 100_000)
    logs = -(((y - 5 * np.sin(2 * np.pi * t / periods[:, None])) / noise) ** 2).sum(axis=1) / 2
    assert marginal.mean == pytest.approx(np.average(periods, weights=np.exp(logs - logs.max()) * periods**2), 1e-3)


@pytest.mark.parametrize(
    ("text", "bounds", "data"),
    [
        ("y ~ bernoulli_logit(a * x)", None, {"x": [-1, 2], "y": [0, 1]}),
        ("y ~ normal(0, a)", POSITIVE, {"y": [1.5]}),
        ("target += -log(a) - a", POSITIVE, {}),
        ("a ~ beta(2, 0.1)", SHARE, {}),
        ("target += log_mix(0.5, normal_lpdf(a, y, 1e-15), normal_lpdf(a, 0, 1))", None, {"y": [37.123]}),
        ("y ~ normal(a, 1)", None, {"y": spread(200_000)}),
    ],
    ids=["separated", "heavy", "pole", "past floats", "needle past floats", "too costly"],
)
def test_no_marginal_where_the_mass_is_infinite_or_unproven(text, bounds, data):
    assert model(text, bounds, **data).marginal(0) is None


@pytest.mark.parametrize(
    "formula",
    [
        *(f"{name}(y * a - 1)" for name in ("abs", "sqrt", "floor", "exp", "log", "log1p", "lgamma", "sin", "cos")),
        *(f"{name}(y / a)" for name in ("atan", "tanh", "erf", "erfc", "Phi", "inv_logit", "step")),
        "(a - y)^2 * (a + y) / (a - 1)",
        "log(Phi(a * y)) + max(a, y)",
    ],
)
@pytest.mark.parametrize("sign", ["", "-"])
def test_an_upper_bound_is_never_exceeded(formula, sign):
    root = model(f"target += {sign}({formula})", y=[-2, 0.7] if "y * a" not in formula else [2, 0.7]).log_density
    rng = np.random.default_rng(0)
    starts = rng.uniform(-5, 5, 200)
    x = starts[:, None] + 10 ** rng.uniform(-3, 1, (200, 1)) * np.linspace(0, 1, 30)
    values, bounds = evaluate(root, x.reshape(-1, 1)).reshape(x.shape), upper_bounds(root, x[:, 0], x[:, -1])
    assert not (values > bounds[:, None] + 1e-9).any()
    assert np.isfinite(bounds).mean() > 0.2
