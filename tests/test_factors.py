"""A model's lines, unsummed: what each row reads, and whether it is prior or likelihood."""

import numpy as np
import pytest
from scipy import stats
from support import target_of

from rwmh_cli.compiler.graph import evaluate

DATA = {
    "y": [1.5, 0.5, 2.5, 3],
    "x": [0.3, -1, 2, 0.7],
    "item": [2, 1, 2, 3],
    "person": ["Bo", "Al", "Al", "Bo"],
    "centre": 2,
}
PARAMETERS = {"mu": "real", "tau": {"lower": 0}, "a": {"size": 3}, "theta": {"by": "person"}, "b": {"size": 2}}
PRIORS = "mu ~ normal(0, 1); tau ~ exponential(1); a ~ normal(mu, tau); theta ~ normal(0, 1); b ~ normal(0, 1)\n"
POINT = np.random.default_rng(1).uniform(0.5, 1.5, (1, 9))


def model(line, data=DATA):
    return target_of({"data": data, "parameters": PARAMETERS, "columns": {"X": ["x", "y"]}, "model": PRIORS + line})


@pytest.mark.parametrize(
    ("line", "shared", "by_row"),
    [
        ("mu ~ cauchy(0, tau)", "mu tau", [""]),
        ("a ~ cauchy(mu, tau)", "mu tau", ["a[1]", "a[2]", "a[3]"]),
        ("y ~ normal(mu * x, 1)", "mu", ["", "", "", ""]),
        (
            "y ~ normal(a[item] + theta[person], tau)",
            "tau",
            ["a[2] theta[Bo]", "a[1] theta[Al]", "a[2] theta[Al]", "a[3] theta[Bo]"],
        ),
        (
            "y ~ normal(a[item] * (theta[person] - a[item] / 2), 1)",
            "",
            ["a[2] theta[Bo]", "a[1] theta[Al]", "a[2] theta[Al]", "a[3] theta[Bo]"],
        ),
        ("level = mu + tau * a; y ~ normal(level[item], 1)", "mu tau", ["a[2]", "a[1]", "a[2]", "a[3]"]),
        ("a[2:3] ~ normal(a[1:2], tau)", "tau", ["a[1] a[2]", "a[2] a[3]"]),
        ("y[2:3] ~ normal(a[item[2:3]] + b[2], 1)", "b[2]", ["a[1]", "a[2]"]),
        ("y ~ normal(dot(X, tau * b) + a[item], 1)", "tau b[1] b[2]", ["a[2]", "a[1]", "a[2]", "a[3]"]),
        ("y ~ normal(a[item] - mean(a), 1)", "a[1] a[2] a[3]", ["a[2]", "a[1]", "a[2]", "a[3]"]),
        ("target += log(1 - Phi(x * a[item]))", "", ["a[2]", "a[1]", "a[2]", "a[3]"]),
        ("target += sum(normal_lpdf(y | a[item], 1) - log(Phi(mu)))", "mu", ["a[2]", "a[1]", "a[2]", "a[3]"]),
        ("y ~ normal(a[item] - log_sum_exp(b), 1)", "b[1] b[2]", ["a[2]", "a[1]", "a[2]", "a[3]"]),
        ("target += -sum(b)^2", "b[1] b[2]", [""]),
        ("y ~ normal(0, 1)", "", ["", "", "", ""]),
    ],
)
def test_what_each_row_reads(line, shared, by_row):
    target = model(line)
    factor, names = target.factors[-1], np.array(target.names)
    assert factor.rows == len(by_row)
    assert " ".join(names[factor.reads.shared]) == shared
    assert [" ".join(names[np.sort(row)]) for row in factor.reads.by_row] == by_row
    # Moving one coordinate changes just the rows that are said to read it.
    changes = evaluate(factor.expression, POINT + 0.1 * np.eye(target.dim)) != evaluate(factor.expression, POINT)
    for position, changed in enumerate(changes):
        reads = (factor.reads.by_row == position).any(axis=1) | (position in factor.reads.shared)
        assert changed.tolist() == reads.tolist()


def test_what_all_rows_read_is_kept_once():
    rows = np.arange(6000)
    data = {"y": rows / 7, "x": rows / 3, "item": rows % 3 + 1, "person": rows % 500}
    reads = model("y ~ normal(theta[person] - mean(theta) + dot(X, b), tau)", data).factors[-1].reads
    assert reads.shared.shape == (503,) and reads.by_row.shape == (6000, 1)


@pytest.mark.parametrize(
    ("line", "is_prior"),
    [
        ("a ~ normal(centre, 1)", True),
        ("a ~ normal(x[1:3] * mu, 1)", True),
        ("target += normal_lpdf(mu | mean(y), 1)", True),
        ("target += -log(tau)", True),
        ("target += -(a[item] - theta[person])^2", True),
        ("y ~ normal(mu, 1)", False),
        ("centre ~ poisson(tau)", False),
        ("7 ~ poisson(tau)", False),
        ("target += normal_lpdf(y - mu | 0, 1)", False),
        ("each = -(y - mu)^2; all = sum(each); target += all / 2", False),
        ("target += -dot(y - mu, y - mu)", False),
        ("target += -exp(dot(X, b))", False),
        ('target += mu * (person == "Al")', False),
        ("target += log_mix(0.5, normal_lpdf(y | a[1], 1), normal_lpdf(y | a[2], 1))", False),
    ],
)
def test_a_line_that_scores_data_is_a_likelihood(line, is_prior):
    assert model(line).factors[-1].is_prior is is_prior


def test_a_line_keeps_its_distribution_and_the_rows_add_up_to_the_log_density():
    target = model("y ~ student_t(4, a[item] * Phi(x), tau)\ntarget += -mu^4")
    *_, likelihood, increment = target.factors
    assert (likelihood.line, likelihood.distribution) == ("y ~ student_t(4, a[item] * Phi(x), tau)", "student_t")
    assert likelihood.variate.tolist() == DATA["y"] and increment.distribution is None
    arguments = [evaluate(argument, POINT) for argument in likelihood.arguments]
    np.testing.assert_allclose(arguments[1], POINT[:, [3, 2, 3, 4]] * stats.norm.cdf(DATA["x"]))
    np.testing.assert_allclose(evaluate(likelihood.expression, POINT), stats.t.logpdf(DATA["y"], *arguments))
    assert (evaluate(target.factors[2].variate, POINT) == POINT[:, 2:5]).all()
    rows = sum(evaluate(factor.expression, POINT).sum() for factor in target.factors)
    assert rows == pytest.approx(evaluate(target.log_density, POINT).item())


def test_a_formula_has_a_row_for_each_coordinate():
    (factor,) = target_of({"logpdf": "-x^4"}, dim=3).factors
    assert factor.reads.by_row.tolist() == [[0], [1], [2]] and not len(factor.reads.shared)
