"""The field's test shapes, which SciPy does not name."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from itertools import accumulate
from typing import Any

import numpy as np

from rwmh_cli.arrays import Floats
from rwmh_cli.compiler.algebra import dot, take, total
from rwmh_cli.compiler.graph import Expr, Value, evaluate, parameters
from rwmh_cli.errors import KeywordError
from rwmh_cli.language import densities
from rwmh_cli.language.functions import exp, log, log_sum_exp, square
from rwmh_cli.language.parameters import point_of
from rwmh_cli.targets.marginal import Marginal
from rwmh_cli.targets.target import Target
from rwmh_cli.targets.univariate import copies, located, normal, special

Numbers = tuple[float, ...]
_MOST_COMPONENTS = 100  # each is compiled on its own
_HALVINGS = 64  # of the range that holds a quantile, which is then within a float's last digit


@dataclass(frozen=True, eq=False, kw_only=True)
class Joint(Target):
    """A target whose coordinates depend on each other, and which is a function of independent standard normals."""

    from_normals: tuple[tuple[int, Expr], ...]  # parts of the point in order, each with its first position
    loc: Floats
    covariance: Callable[[], Floats]  # a matrix, or a vector of variances where nothing is correlated
    is_normal: bool = False


def _joint(label: str, log_density: Value, marginal: Any, parts: list[Expr], loc: Floats, covariance: Any) -> Joint:
    def draw(uniforms: Floats) -> Floats:
        normals = special().ndtri(uniforms)
        return np.hstack([evaluate(part, normals) for part in parts])

    placed = tuple(zip(accumulate((part.size or 1 for part in parts), initial=0), parts, strict=False))
    declared = point_of(len(loc))
    return Joint(label, declared, log_density, marginal, draw, from_normals=placed, loc=loc, covariance=covariance)


def require(holds: Any, keyword: str, allowed: str) -> None:
    if not np.all(holds):
        raise KeywordError(keyword, f"must be {allowed}.")


def _normal_marginal(mean: float, sd: float) -> Marginal:
    return located(normal(), mean, sd)[1]


def mixture(
    dim: int | None, weights: Numbers | None = None, locs: Numbers = (-5.0, 5.0), scales: Numbers | None = None
) -> Target:
    means = np.atleast_1d(locs)
    shares, sds = (np.ones(means.size) if given is None else np.atleast_1d(given) for given in (weights, scales))
    sds = np.resize(sds, means.size) if sds.size == 1 else sds
    require(means.ndim == 1 and means.size <= _MOST_COMPONENTS, "locs", f"a list of at most {_MOST_COMPONENTS} numbers")
    for keyword, values in (("weights", shares), ("scales", sds)):
        require(values.shape == means.shape, keyword, f"a list of {means.size} numbers, one for each of locs")
        require(values > 0, keyword, "above 0")
    shares = shares / shares.sum()

    def density(x: Value) -> Value:
        parts = zip(shares, means, sds, strict=True)
        return reduce(log_sum_exp, (densities.normal(x, mean, sd) + log(share) for share, mean, sd in parts))

    def quantile(p: Floats) -> Floats:
        side = np.where(p < 0.5, 1.0, -1.0)  # the nearer tail keeps its digits
        ends = means + sds * special().ndtri(p)[..., None]
        low, high = ends.min(axis=-1), ends.max(axis=-1)
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            tail = (special().ndtr(side[..., None] * (middle[..., None] - means) / sds) * shares).sum(axis=-1)
            below = side * (tail - np.minimum(p, 1 - p)) < 0
            low, high = np.where(below, middle, low), np.where(below, high, middle)
        return high

    mean = float(shares @ means)
    variance = float(shares @ (sds**2 + (means - mean) ** 2))
    marginal = Marginal(density, quantile, mean, variance, landmarks=tuple(means.tolist()))
    return copies(f"a mixture of {means.size} normals", dim, density, marginal)


def multivariate_normal(
    dim: int | None, mean: Numbers | None = None, cov: tuple[Numbers, ...] | None = None, corr: float | None = None
) -> Target:
    require(cov is None or corr is None, "corr", "left out when cov is given")
    dim = dim or next((len(given) for given in (cov, mean) if isinstance(given, tuple)), 2)
    require(mean is None or np.shape(mean) in ((), (dim,)), "mean", f"a number, or a list of {dim}")
    centre = np.zeros(dim) + (0.0 if mean is None else mean)
    z = parameters(0, dim)
    x = z - centre
    if cov is None:
        rho = np.float64(0.9 if corr is None else corr)
        require(np.ndim(rho) == 0 and -1 / max(dim - 1, 1) < rho < 1, "corr", f"above -1/{max(dim - 1, 1)} and below 1")
        # The variance is `along` in the direction of (1, ..., 1), and `across` in every other.
        along, across, average = 1 + (dim - 1) * rho, 1 - rho, total(x) / np.float64(dim)
        distance = total(square(x - average)) / across + square(average) * (dim / along)
        log_determinant, sds = log(along) + (dim - 1) * log(across), np.ones(dim)
        coloured = np.sqrt(across) * z + (np.sqrt(along) - np.sqrt(across)) * (total(z) / np.float64(dim))
    else:
        matrix = np.array(cov)
        require(matrix.shape == (dim, dim), "cov", f"a list of {dim} rows of {dim} numbers")
        require(np.allclose(matrix, matrix.T, rtol=1e-9, atol=0), "cov", "symmetric")
        try:
            factor = np.linalg.cholesky(matrix)
        except np.linalg.LinAlgError:
            raise KeywordError("cov", "must be positive definite.") from None
        distance = total(square(dot(np.linalg.inv(factor), x)))
        log_determinant, sds = 2 * log(np.diag(factor)).sum(), np.sqrt(np.diag(matrix))
        coloured = dot(factor, z)

    target = _joint(
        "a multivariate normal" + (f" with correlation {rho:g}" if cov is None else ""),
        -0.5 * (distance + log_determinant + np.float64(dim * math.log(2 * math.pi))),
        lambda position: _normal_marginal(centre.item(position), sds.item(position)),
        [centre + coloured],
        centre,
        lambda: rho + across * np.eye(dim) if cov is None else matrix,
    )
    return replace(target, is_normal=True)


def _at_least_two(dim: int | None, name: str) -> int:
    require(dim != 1, "dim", f"2 or more for the {name}")
    return dim or 2


def banana(dim: int | None, b: float = 0.03) -> Target:
    """Haario, Saksman and Tamminen (1999). Coordinates after the second are standard normal."""
    dim, bend = _at_least_two(dim, "banana"), np.float64(b)
    x = parameters(0, dim)
    first, straightened = take(x, 0), take(x, 1) + bend * (square(take(x, 0)) - 100.0)
    others = [take(x, np.arange(2, dim))] if dim > 2 else []
    rest = total(densities.normal(others[0], 0.0, 1.0)) if others else 0.0
    return _joint(
        f"banana(b={b:g})",
        densities.normal(first, 0.0, 10.0) + densities.normal(straightened, 0.0, 1.0) + rest,
        lambda position: None if position == 1 else _normal_marginal(0.0, 1.0 if position else 10.0),
        [10.0 * first, take(x, 1) - bend * (square(10.0 * first) - 100.0), *others],
        np.zeros(dim),
        lambda: np.r_[100, 1 + 2 * (100 * b) ** 2, np.ones(dim - 2)],
    )


def funnel(dim: int | None) -> Target:
    """Neal (2003)."""
    dim = _at_least_two(dim, "funnel")
    neck, others = parameters(0, None), parameters(1, dim - 1)
    return _joint(
        "Neal's funnel",
        densities.normal(neck, 0.0, 3.0) + total(densities.normal(others, 0.0, exp(0.5 * neck))),
        lambda position: None if position else _normal_marginal(0.0, 3.0),
        [3.0 * neck, exp(1.5 * neck) * others],
        np.zeros(dim),
        lambda: np.r_[9, np.full(dim - 1, math.exp(4.5))],
    )
