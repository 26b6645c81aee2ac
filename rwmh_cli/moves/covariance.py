"""The shape of a cloud of draws, estimated so that noise is not taken for shape."""

import numpy as np

from rwmh_cli.arrays import Floats

_SMALLEST_SHARE = 1e-8  # of the mean variance, for a direction in which nothing has moved


def half_covariances(draws: Floats) -> tuple[Floats, Floats]:
    """Two nearly independent estimates from (chain, draw, coordinate): alternate chains, or the halves of one.

    Each chain is taken about its own mean and scaled to a mean variance of 1, so that no stray chain dominates.
    """
    if len(draws) == 1:
        draws = draws[0, : draws.shape[1] // 2 * 2].reshape(2, -1, draws.shape[2])
    centred = draws - draws.mean(axis=1, keepdims=True)
    spread = np.sqrt(np.square(centred).mean(axis=(1, 2), keepdims=True))
    centred /= np.where(spread > 0, spread, 1)
    first, second = (centred[half::2].reshape(-1, draws.shape[2]) for half in (0, 1))
    floor = _SMALLEST_SHARE * np.eye(draws.shape[2])
    return first.T @ first / len(first) + floor, second.T @ second / len(second) + floor


def held_out(first: Floats, second: Floats) -> Floats:
    """Each estimate's axes with the other's variances along them (Lam 2016). Chance axes then get equal ones."""
    result = np.zeros_like(first)
    for axes_from, variances_from in ((first, second), (second, first)):
        axes = np.linalg.eigh(axes_from)[1]
        result += (axes * (axes * (variances_from @ axes)).sum(axis=0)) @ axes.T / 2
    return result


def shrunk_shape(first: Floats, second: Floats) -> Floats:
    """A covariance that departs from a multiple of the identity only as far as both estimates agree."""
    logs = [np.log(np.diag(estimate)) for estimate in (first, second)]
    pooled = np.sqrt(np.diag(first + second) / 2)
    correlations = [estimate / np.outer(pooled, pooled) for estimate in (first, second)]
    joint, identity = held_out(*correlations), np.eye(len(first))
    joint /= np.sqrt(np.outer(np.diag(joint), np.diag(joint)))
    level = np.log(pooled).mean()
    sds = np.exp(level + _agreement(*(log - log.mean() for log in logs)) * (np.log(pooled) - level))
    trust = 1.0 if _agreement(*(c - np.diag(np.diag(c)) for c in correlations)) > 0.1 else 0.0
    return (trust * joint + (1 - trust) * identity) * np.outer(sds, sds)


def _agreement(first: Floats, second: Floats) -> float:
    """The share of their mean's squared size that is signal."""
    size = float(np.square(first + second).sum()) / 4
    return max(float((first * second).sum()), 0.0) / size if size else 0.0


def elongation(shape: Floats) -> float:
    """The largest variance over the smallest."""
    variances = np.linalg.eigvalsh(shape)
    return float(variances[-1] / max(variances[0], _SMALLEST_SHARE**2))
