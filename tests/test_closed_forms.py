"""Posteriors of simulated data whose moments are known in closed form, sampled with every default."""

import numpy as np
import pytest
from scipy import linalg, special, stats

from rwmh_cli import sample


def regression(rng):
    """With a flat prior on beta and 1 / sigma on sigma, beta is Student's t and sigma² is inverse gamma."""
    rows = 60
    x = np.column_stack([np.ones(rows), rng.normal(100, 15, rows), rng.normal(0, 0.01, rows)])
    y = x @ [25, 0.6, 300] + rng.normal(0, 18, rows)
    beta, (squares,), *_ = np.linalg.lstsq(x, y)
    df = rows - x.shape[1]
    mean_variance = squares / (df - 2)
    mean_sigma = np.sqrt(squares / 2) / special.poch((df - 1) / 2, 0.5)
    target = {
        "data": {"X": x, "y": y},
        "parameters": {"beta": {"size": 3}, "sigma": {"lower": 0}},
        "model": "target += -log(sigma); y ~ normal(dot(X, beta), sigma)",
    }
    variances = [*mean_variance * np.diag(np.linalg.inv(x.T @ x)), mean_variance - mean_sigma**2]
    return target, [*beta, mean_sigma], variances


def hierarchy(rng):
    """Group effects with known variances, so that the posterior is normal."""
    groups = np.repeat(np.arange(6), np.arange(2, 8))
    y = rng.normal(4, 2, 6)[groups] + rng.normal(0, 3, len(groups))
    design = np.column_stack([np.ones(len(groups)), 2 * np.eye(6)[groups]])
    covariance = np.linalg.inv(linalg.block_diag(1 / 5**2, np.eye(6)) + design.T @ design / 3**2)
    target = {
        "data": {"school": [f"s{group}" for group in groups], "y": y},
        "parameters": {"mu": "real", "z": {"by": "school"}},
        "model": "mu ~ normal(0, 5); z ~ normal(0, 1); theta = mu + 2 * z; y ~ normal(theta[school], 3)",
    }
    return target, covariance @ design.T @ y / 3**2, np.diag(covariance)


def logistic(rng):
    """With flat priors, each arm's log odds is the logit of a beta variable."""
    treated = np.repeat([0, 1], 80)
    y = rng.binomial(1, special.expit(1.5 * treated - 1))
    counts = np.array([np.bincount(y[treated == arm]) for arm in (0, 1)])
    means, variances = np.diff(special.digamma(counts)).ravel(), special.polygamma(1, counts).sum(axis=1)
    target = {
        "data": {"treated": treated, "y": y},
        "parameters": ["alpha", "beta"],
        "model": "y ~ bernoulli_logit(alpha + beta * treated)",
    }
    return target, [means[0], means[1] - means[0]], [variances[0], variances.sum()]


def counts(rng):
    """A gamma prior on a Poisson rate, and a beta prior on a binomial chance."""
    exposure, trials = rng.uniform(0.5, 2, 12), rng.integers(3, 9, 12)
    events, successes = rng.poisson(0.7 * exposure), rng.binomial(trials, 0.15)
    rate = stats.gamma(2 + events.sum(), scale=1 / (3 + exposure.sum()))
    chance = stats.beta(2 + successes.sum(), 5 + (trials - successes).sum())
    target = {
        "data": {"exposure": exposure, "trials": trials, "events": events, "successes": successes},
        "parameters": {"rate": {"lower": 0}, "chance": {"lower": 0, "upper": 1}},
        "model": """
            rate ~ gamma(2, 3)
            chance ~ beta(2, 5)
            events ~ poisson(rate * exposure)
            successes ~ binomial(trials, chance)""",
    }
    return target, [rate.mean(), chance.mean()], [rate.var(), chance.var()]


def mixture(rng):
    """The components are so far apart that each row's own is certain, which makes the priors conjugate."""
    low, high = rng.normal(-6, 1, 70), rng.normal(6, 1, 30)
    variances = 1 / (np.array([len(low), len(high)]) + 1 / 5**2)
    share = stats.beta(5 + len(low), 5 + len(high))
    target = {
        "data": {"y": np.append(low, high)},
        "parameters": {"mu": {"size": 2, "ordered": True}, "theta": {"lower": 0, "upper": 1}},
        "model": """
            mu ~ normal(0, 5)
            theta ~ beta(5, 5)
            target += log_mix(theta, normal_lpdf(y, mu[1], 1), normal_lpdf(y, mu[2], 1))""",
    }
    return target, [*variances * [low.sum(), high.sum()], share.mean()], [*variances, share.var()]


@pytest.mark.parametrize("posterior", [regression, hierarchy, logistic, counts, mixture])
def test_every_default_finds_the_closed_form(posterior):
    target, means, variances = posterior(np.random.default_rng(1))
    result = sample(target=target, seed=1)
    found = result.estimates
    assert result.summary["verdict"][0] == "ok"
    np.testing.assert_array_less(abs(found["mean"].to_numpy() - means), 4 * found["mcse_mean"])
    # Each posterior is nearly normal, so an sd has a relative error of 1 / sqrt(2 ESS).
    ess = np.minimum(found["ess_bulk"].to_numpy(), found["ess_tail"].to_numpy())
    assert ess.min() >= 1000
    np.testing.assert_array_less(abs(found["sd"].to_numpy() / np.sqrt(variances) - 1), 4 / np.sqrt(2 * ess))
