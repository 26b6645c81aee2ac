"""Hierarchical models of many shapes on simulated data, for the tests and the benchmarks."""

import numpy as np
from scipy.special import expit

POSITIVE = {"lower": 0}


def model(data, parameters, lines):
    return {
        "data": {name: np.asarray(column).tolist() for name, column in data.items()},
        "parameters": parameters,
        "model": lines,
    }


def members(rng, groups, rows):
    """Counted from 0. Every group has a row, and their sizes are very unequal."""
    return np.append(np.arange(groups), rng.choice(groups, rows - groups, p=rng.dirichlet(np.ones(groups))))


def logistic(rng, groups=40, rows=400):
    g, x = members(rng, groups, rows), rng.normal(size=rows)
    y = rng.random(rows) < expit(rng.normal(-0.5, 1, groups)[g] + 0.7 * x)
    return model(
        {"g": g + 1, "x": x, "y": y.astype(int)},
        {"a": {"size": groups}, "mu": "real", "tau": POSITIVE, "b": "real"},
        "mu ~ normal(0, 5); b ~ normal(0, 5); tau ~ normal(0, 2); a ~ normal(mu, tau);"
        "y ~ bernoulli_logit(a[g] + b * x)",
    )


def non_centred(rng, groups=30, rows=600):
    g = members(rng, groups, rows)
    return model(
        {"g": g + 1, "y": rng.normal(rng.normal(10, 3, groups)[g], 1)},
        {"z": {"size": groups}, "mu": "real", "tau": POSITIVE, "sigma": POSITIVE},
        "z ~ normal(0, 1); mu ~ normal(0, 50); tau ~ normal(0, 10); theta = mu + tau * z; y ~ normal(theta[g], sigma)",
    )


def crossed(rng, groups=25, rows=500):
    i, j = members(rng, groups, rows), members(rng, 12, rows)[::-1]
    y = rng.normal(50 + rng.normal(0, 3, groups)[i] + rng.normal(0, 2, 12)[j], 1)
    return model(
        {"i": i + 1, "j": j + 1, "y": y},
        {"a": {"size": groups}, "b": {"size": 12}, "mu": "real", "variance": POSITIVE, "precision": POSITIVE},
        "mu ~ normal(0, 100); variance ~ inv_gamma(1, 1); precision ~ gamma(1, 1); a ~ normal(0, sqrt(variance));"
        "b ~ normal(0, 1 / sqrt(precision)); y ~ normal(mu + a[i] + b[j], 1)",
    )


def nested(rng, schools=10, rows=400):
    school, pupil_class = np.repeat(np.arange(schools), 4), members(rng, 4 * schools, rows)
    classes = rng.normal(rng.normal(0, 1, schools)[school], 0.5)
    return model(
        {"school": school + 1, "c": pupil_class + 1, "y": rng.normal(classes[pupil_class], 1)},
        {"u": {"size": schools}, "v": {"size": 4 * schools}, "mu": "real", "su": POSITIVE, "sv": POSITIVE},
        "mu ~ normal(0, 5); su ~ normal(0, 2); sv ~ normal(0, 2); u ~ normal(mu, su); v ~ normal(u[school], sv);"
        "y ~ normal(v[c], 1)",
    )


def slopes(rng, groups=18, rows=180):
    g, x = np.arange(rows) % groups, np.arange(rows) // groups
    y = rng.normal(rng.normal(250, 25, groups)[g] + rng.normal(10, 6, groups)[g] * x, 25)
    return model(
        {"g": g + 1, "x": x, "y": y},
        {"a": {"size": groups}, "b": {"size": groups}, "beta": {"size": 2}, "s": {"size": 3, "lower": 0}},
        "beta ~ normal(0, 500); s ~ normal(0, 100); a ~ normal(0, s[1]); b ~ student_t(5, 0, s[2]);"
        "y ~ normal(beta[1] + a[g] + (beta[2] + b[g]) * x, s[3])",
    )


def items(rng, people=60, count=10):
    person, item = np.divmod(np.arange(people * count), count)
    odds = rng.lognormal(0, 0.3, count)[item] * (rng.normal(size=people)[person] - rng.normal(size=count)[item])
    return model(
        {"person": person + 1, "item": item + 1, "y": (rng.random(len(odds)) < expit(odds)).astype(int)},
        {"theta": {"size": people}, "a": {"size": count, "lower": 0}, "b": {"size": count}, "s": POSITIVE},
        "theta ~ normal(0, 1); s ~ normal(0, 0.3); a ~ lognormal(0, s); b ~ normal(0, 2);"
        "y ~ bernoulli_logit(a[item] * (theta[person] - b[item]))",
    )


def rates(rng, groups=30):
    hours = rng.uniform(1, 30, groups)
    return model(
        {"hours": hours, "y": rng.poisson(rng.gamma(2, 0.5, groups) * hours)},
        {"rate": {"size": groups, "lower": 0}, "shape": POSITIVE, "beta": POSITIVE},
        "shape ~ exponential(0.5); beta ~ gamma(1, 0.5); rate ~ gamma(shape, beta); y ~ poisson(rate * hours)",
    )


def shares(rng, groups=50):
    trials = rng.integers(10, 50, groups)
    return model(
        {"n": trials, "y": rng.binomial(trials, rng.beta(2, 8, groups))},
        {"p": {"size": groups, "lower": 0, "upper": 1}, "mean": {"lower": 0, "upper": 1}, "size": POSITIVE},
        "size ~ gamma(2, 0.1); p ~ beta(mean * size, (1 - mean) * size); y ~ binomial(n, p)",
    )


def random_walk(rng, length=40):
    steps = np.arange(1, length)
    return model(
        {"t": steps + 1, "before": steps, "y": rng.normal(rng.normal(0, 1, length).cumsum(), 0.7)},
        {"x": {"size": length}, "tau": POSITIVE},
        "tau ~ normal(0, 2); x[1] ~ normal(0, 5); x[t] ~ normal(x[before], tau); y ~ normal(x, 0.7)",
    )


def with_a_matrix(rng, groups=30, rows=300):
    g, columns = members(rng, groups, rows), rng.normal(2, 1, (3, rows))
    y = rng.poisson(np.exp(rng.normal(0, 0.5, groups)[g] + np.array([0.2, -0.3, 0.4]) @ columns))
    return model(
        {"g": g + 1, "y": y} | {f"x{k}": column for k, column in enumerate(columns)},
        {"a": {"size": groups}, "beta": {"size": 3}, "mu": "real", "tau": {"lower": 0, "upper": 10}},
        "mu ~ normal(0, 5); beta ~ normal(0, 2); a ~ normal(mu, tau); y ~ poisson_log(a[g] + dot(X, beta))",
    ) | {"columns": {"X": ["x0", "x1", "x2"]}}


SHAPES = (logistic, non_centred, crossed, nested, slopes, items, rates, shares, random_walk, with_a_matrix)
