"""Simulated data and its model, shaped like three reference posteriors, and like two that suit a gradient."""

import numpy as np
from hierarchies import POSITIVE, members
from scipy.special import expit


def rats(rng):
    rat, x = np.arange(200) // 5, 8 + 7 * (np.arange(200) % 5)
    y = rng.normal(rng.normal(240, 15, 40)[rat] + rng.normal(6, 0.5, 40)[rat] * (x - 22), 6)
    parameters = {"alpha": {"size": 40}, "beta": {"size": 40}, "mu_a": "real", "mu_b": "real"}
    lines = """
        mu_a ~ normal(0, 100); alpha ~ normal(mu_a, s_a)
        mu_b ~ normal(0, 100); beta ~ normal(mu_b, s_b)
        y ~ normal(alpha[rat] + beta[rat] * (x - 22), s_y)"""
    parameters |= dict.fromkeys(("s_a", "s_b", "s_y"), POSITIVE)
    return {"rat": rat + 1, "x": x, "y": y}, {"parameters": parameters, "model": lines}


def radon(rng):
    county, floor = members(rng, 300, 8000), rng.integers(2, size=8000)
    uranium = rng.normal(0, 0.4, 300)[county]
    y = rng.normal(rng.normal(1.5, 0.3, 300)[county] + 0.7 * uranium - 0.6 * floor, 0.75)
    parameters = {"alpha": {"size": 300}, "beta": {"size": 2}, "mu": "real", "s_a": POSITIVE, "s_y": POSITIVE}
    lines = """
        s_a ~ normal(0, 1); s_y ~ normal(0, 1); mu ~ normal(0, 10); beta ~ normal(0, 10)
        alpha ~ normal(mu, s_a)
        log_radon ~ normal(alpha[county_idx] + log_uppm * beta[1] + floor_measure * beta[2], s_y)"""
    data = {"county_idx": county + 1, "log_uppm": uranium, "floor_measure": floor, "log_radon": y}
    return data, {"parameters": parameters, "model": lines}


def lsat(rng):
    person, item = np.divmod(np.arange(4000), 8)
    r = rng.random(4000) < expit(0.9 * rng.normal(size=500)[person] - rng.normal(-1, 1, 8)[item])
    parameters = {"alpha": {"size": 8}, "theta": {"size": 500}, "beta": POSITIVE}
    lines = """
        alpha ~ normal(0, 100); theta ~ normal(0, 1); beta ~ normal(0, 100)
        r ~ bernoulli_logit(beta * theta[person] - alpha[item])"""
    return {"person": person + 1, "item": item + 1, "r": r.astype(int)}, {"parameters": parameters, "model": lines}


def volatility(rng):
    """The first row is its own predecessor, and is weighted out of the walk."""
    t = np.arange(1, 501)
    data = {"before": np.maximum(t - 1, 1), "later": (t > 1).astype(int)}
    data["y"] = rng.normal(0, np.exp(rng.normal(0, 0.15, 500).cumsum() / 2))
    lines = """
        tau ~ normal(0, 0.5); h[1] ~ normal(0, 2)
        target += later * normal_lpdf(h, h[before], tau)
        y ~ normal(0, exp(h / 2))"""
    return data, {"parameters": {"h": {"size": 500}, "tau": POSITIVE}, "model": lines}


def regression(rng):
    x = rng.normal(size=(200, 1000))
    data = {f"x{k}": column for k, column in enumerate(x)}
    target = {"parameters": {"beta": {"size": 200}, "sigma": POSITIVE}, "columns": {"X": list(data)}}
    lines = "beta ~ normal(0, 1); sigma ~ normal(0, 2); y ~ normal(dot(X, beta), sigma)"
    return data | {"y": rng.normal(rng.normal(size=200) @ x, 1)}, target | {"model": lines}


SIMULATED = (rats, radon, lsat)
FOR_A_GRADIENT = (volatility, regression)
