"""A probability keeps its digits in both tails, however it was written."""

import math

import numpy as np
import pytest
from scipy import special, stats
from scipy.special import log_expit, log_ndtr, logsumexp
from support import FAULTS, compiled_log_density, target_of

from rwmh_cli import sample
from rwmh_cli.compiler.graph import evaluate, in_order
from rwmh_cli.config.reader import read_file
from rwmh_cli.targets.rounding import rounding_wall

X = np.array([-900, -60, -9, -0.7, 1e-9, 0.3, 2, 8.5, 45, 900])


def log1m_exp(x):
    return np.where(x > -1, np.log(-np.expm1(x)), np.log1p(-np.exp(x)))


def log_diff(larger, smaller):
    return larger + log1m_exp(smaller - larger)


def probit(x):
    return log_ndtr(x), log_ndtr(-x)


def logit(x):
    return log_expit(x), log_expit(-x)


def cloglog(x):
    return np.where(x < -40, x, log1m_exp(-np.exp(x))), -np.exp(x)


def softmax(x):
    rest = np.logaddexp(0, x / 2)
    return logit(x - rest)


# Each with its log p and log(1 - p).
LINKS = {
    "Phi(x)": probit,
    "0.5 * (1 + erf(x / sqrt(2)))": probit,
    "0.5 * erfc(-x / sqrt(2))": probit,
    "inv_logit(x)": logit,
    "1 / (1 + exp(-x))": logit,
    "exp(2*x - x) / (1 + exp(2*x - x))": logit,
    "(1 + exp(-x))^-1": logit,
    "1 - 1 / (1 + e^x)": logit,
    "(1 + tanh(x / 2)) / 2": logit,
    "3 * exp(x) / (3 + 3 * exp(x))": logit,
    "exp(x) / (1 + exp(x) + exp(x / 2))": softmax,
    "inv_cloglog(x)": cloglog,
    "1 - exp(-exp(x))": cloglog,
    "1 - exp(-abs(x))": lambda x: (log1m_exp(-abs(x)), -abs(x)),
}
# Each from log p and log(1 - p).
USES = {
    "log(p)": lambda p, q: p,
    "log(1 - p)": lambda p, q: q,
    "log1m(p)": lambda p, q: q,
    "log1p(-p)": lambda p, q: q,
    "logit(p)": lambda p, q: p - q,
    "log(p * (1 - p))": lambda p, q: p + q,
    "log(1 - p^2)": lambda p, q: q + np.log1p(np.exp(p)),
    "log(sqrt(1 - p) / p^1.5)": lambda p, q: q / 2 - 1.5 * p,
    "log(1 - (0.2 + (1 - 0.2) * p))": lambda p, q: math.log(0.8) + q,
    "log(1 - 0.9 - 0.1 * p)": lambda p, q: math.log(0.1) + q,
    "log(if_else(x > 0, 1 - p, p))": lambda p, q: np.where(X > 0, q, p),
    "log_mix(p, -1e6, 0)": lambda p, q: np.logaddexp(p - 1e6, q),
    "bernoulli_lpmf(0 | p)": lambda p, q: q,
    "binomial_lpmf(1 | 3, p)": lambda p, q: math.log(3) + p + 2 * q,
    "poisson_lpmf(1 | 1 - p)": lambda p, q: q - np.exp(q),
    "neg_binomial_2_lpmf(1 | 1 - p, 1)": lambda p, q: q - 2 * np.log1p(np.exp(q)),
    "beta_lpdf(p | 2, 2)": lambda p, q: math.log(6) + p + q,
    "beta_lpdf(0.5 | 1 - p, 1)": lambda p, q: q - np.exp(p) * math.log(0.5),
}


def at(target, x):
    return evaluate(target.log_density, np.reshape(x, (len(x), -1)))[:, 0]


@pytest.mark.parametrize("link", LINKS)
def test_every_use_of_every_link_keeps_both_tails(link):
    with np.errstate(all="ignore"):
        logs = LINKS[link](X)
        held = np.isfinite(logs[1])  # exp(900) is beyond any float
        for use, expected in USES.items():
            target = target_of({"parameters": ["x"], "model": f"p = {link}\ntarget += {use}"})
            np.testing.assert_allclose(at(target, X)[held], expected(*logs)[held], rtol=1e-11, atol=1e-12, err_msg=use)


def interval(low, high):
    return np.where(low > 0, log_diff(log_ndtr(-low), log_ndtr(-high)), log_diff(log_ndtr(high), log_ndtr(low)))


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("log(Phi(x + 1) - Phi(x))", lambda x: interval(x, x + 1)),
        ("log(Phi(inf) - Phi(x))", lambda x: log_ndtr(-x)),
        ("log(1 - Phi(x) / Phi(x + 1))", lambda x: interval(x, x + 1) - log_ndtr(x + 1)),
        ("log(1 - fmax(Phi(x), Phi(x + 1)))", lambda x: log_ndtr(-x - 1)),
        ("(1 - Phi(x + 0.001)) / (1 - Phi(x))", lambda x: np.exp(log_ndtr(-x - 0.001) - log_ndtr(-x))),
        ("log(1 - (1 - inv_logit(x - 990))^2.5)", lambda x: x - 990 + math.log(2.5)),
        ("log(0.3 * exp(-x^2) + 0.7 * exp(x))", lambda x: logsumexp([-(x**2), x], b=[[0.3], [0.7]], axis=0)),
        ("log(1 + exp(x)) + log(cosh(x))", lambda x: np.logaddexp(0, x) + np.logaddexp(x, -x) - math.log(2)),
        ("log(exp(-800) + exp(-x^2))", lambda x: np.logaddexp(-800, -(x**2))),
        ("log(abs(Phi(x) - Phi(40)))", lambda x: interval(np.minimum(x, 40), np.maximum(x, 40))),
        ("x + log(1 - Phi(40))", lambda x: x + log_ndtr(-40)),
        ("log(2 - if_else(x > 0, exp(-sqrt(x)), 1))", lambda x: np.log(2 - np.exp(-np.sqrt(x.clip(0))))),
        ("log(exp(-(0 * x)^1.5) - exp(-abs(x)))", lambda x: log1m_exp(-abs(x))),
        ("log(x * exp(-x))", lambda x: np.log(x) - x),
        ("log(inv_logit(x) - 0.6)", lambda x: np.log(special.expit(x) - 0.6)),
    ],
)
def test_differences_ratios_and_mixtures_in_a_formula(formula, expected):
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(at(target_of({"logpdf": formula}), X), expected(X), rtol=1e-9, atol=1e-12)


def test_a_mixture_component_of_data_alone_does_not_underflow():
    model = "mixed = 0.9 * exp(normal_lpdf(y | 0, 1)) + 0.1 * exp(normal_lpdf(y | m, 1)); target += log(mixed[i])"
    target = target_of({"data": {"y": [1, 50, 2], "i": [2, 2, 1]}, "parameters": ["m"], "model": model})
    rows = logsumexp(stats.norm.logpdf([50, 50, 1], [[0], [-3]]), b=[[0.9], [0.1]], axis=0)
    assert at(target, [-3.0])[0] == pytest.approx(rows.sum(), rel=1e-12)


@pytest.mark.parametrize("rows", [6, 30])
def test_compiled_code_keeps_the_tails_through_names_and_indices(rows):
    x, y, g = np.linspace(-60, 55, rows), np.arange(rows) % 2, np.arange(rows) % 3 // 2
    model = """
        p = inv_logit(30 * a)
        y ~ bernoulli(guess + (1 - guess) * p[g])
        y ~ binomial(2, Phi(a[g] * x))
        target += log(Phi(x + a[1] + 1) - Phi(x + a[1]))
    """
    parameters = {"a": {"size": 2}, "guess": {"lower": 0, "upper": 1}}
    target = target_of({"data": {"x": x, "y": y, "g": g + 1}, "parameters": parameters, "model": model})

    def expected(point):
        a, (p, q) = point[g], logit(30 * point[g])
        guessed = np.where(y, np.logaddexp(math.log(point[2]), math.log1p(-point[2]) + p), math.log1p(-point[2]) + q)
        counts = y * (math.log(2) + log_ndtr(a * x)) + (2 - y) * log_ndtr(-a * x)
        return (guessed + counts + interval(x + point[0], x + point[0] + 1)).sum()

    points = np.array([[1, -2, 0.1], [40, 30, 0.3], [-50, 0, 0.7], [0.01, 0.02, 1 / 3]])
    with np.errstate(all="ignore"):
        values = list(map(expected, points))
    np.testing.assert_allclose(at(target, points), values, rtol=1e-12)
    np.testing.assert_allclose(compiled_log_density(target, points), values, rtol=1e-12)


@pytest.mark.parametrize(("name", "mean", "sd"), [("probit_outlier", 1.125, 0.034), ("log_one_minus_phi", 9.95, 0.709)])
def test_a_posterior_is_not_walled_in_where_a_link_rounds_to_one(name, mean, sd):
    config = read_file(FAULTS / f"{name}.yaml").values
    result = sample(**config, seed=1)
    row = result.estimates.row(0, named=True)
    assert abs(row["mean"] - mean) < 4 * row["mcse_mean"] + 5e-4 * mean  # the right value has four digits or three
    assert row["sd"] == pytest.approx(sd, rel=4 / math.sqrt(2 * row["ess_bulk"]))
    assert rounding_wall(target_of(config["target"]), np.reshape(result.cells[0].draws, (-1, 1))) is None


def test_a_curve_that_is_only_a_mean_is_left_as_it_was_written():
    model = "y ~ student_t(4, a * inv_logit(b * x), 1)"
    target = target_of({"data": {"x": [1, 2], "y": [3, 4]}, "parameters": ["a", "b"], "model": model})
    assert [node.op for node in in_order([target.log_density])].count("exp") == 1
    assert at(target, [[2, 0]])[0] == pytest.approx(stats.t.logpdf([3, 4], 4, 1).sum())
