"""SciPy's one-dimensional distributions in their standard forms, and targets made from them."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from rwmh_cli.arrays import Floats
from rwmh_cli.compiler.algebra import total
from rwmh_cli.compiler.graph import Value, parameters, where
from rwmh_cli.language import densities
from rwmh_cli.language.functions import exp, log
from rwmh_cli.language.parameters import point_of
from rwmh_cli.targets.marginal import Marginal
from rwmh_cli.targets.target import Target


def special() -> Any:
    import scipy.special

    return scipy.special


def copies(label: str, dim: int | None, density: Callable[[Value], Value], marginal: Marginal) -> Target:
    """Independent copies of a one-dimensional distribution."""
    declared = point_of(dim or 1, marginal.lower, marginal.upper, natural_bounds=True)
    log_density = total(density(parameters(0, declared[0].size)), declared[0].size)
    return Target(label, declared, log_density, lambda _: marginal, marginal.quantile)


def located(standard: Marginal, loc: float, scale: float) -> tuple[Callable[[Value], Value], Marginal]:
    """A standard distribution, shifted and stretched: its density within its bounds, and its marginal."""
    # As data, other values compile nothing; as literals, the standard ones cost nothing.
    shift, stretch = (0.0, 1.0) if (loc, scale) == (0, 1) else (np.float64(loc), np.float64(scale))
    lower, upper = loc + scale * standard.lower, loc + scale * standard.upper

    def density(x: Value) -> Value:
        return standard.logpdf((x - shift) / stretch) - log(stretch)

    def logpdf(x: Floats) -> Floats:
        with np.errstate(all="ignore"):
            value = np.where((x >= lower) & (x <= upper), density(x), -math.inf)
        return np.where(np.isnan(value), -math.inf, value)

    return density, Marginal(
        logpdf,
        lambda p: loc + scale * standard.quantile(p),
        None if standard.mean is None else loc + scale * standard.mean,
        None if standard.variance is None else scale * scale * standard.variance,
        lower,
        upper,
        tuple(loc + scale * landmark for landmark in standard.landmarks),
    )


def normal() -> Marginal:
    return Marginal(lambda z: densities.normal(z, 0.0, 1.0), lambda p: special().ndtri(p), 0.0, 1.0, landmarks=(0.0,))


def t(df: float) -> Marginal:
    return Marginal(
        lambda z: densities.student_t(z, df, 0.0, 1.0),
        lambda p: special().stdtrit(df, p),
        0.0 if df > 1 else None,
        df / (df - 2) if df > 2 else None,
        landmarks=(0.0,),
    )


def cauchy() -> Marginal:
    return Marginal(
        lambda z: densities.cauchy(z, 0.0, 1.0), lambda p: np.tan(np.pi * (p - 0.5)), None, None, landmarks=(0.0,)
    )


def laplace() -> Marginal:
    return Marginal(
        lambda z: densities.double_exponential(z, 0.0, 1.0),
        lambda p: np.sign(0.5 - p) * log(2 * np.minimum(p, 1 - p)),
        0.0,
        2.0,
        landmarks=(0.0,),
    )


def logistic() -> Marginal:
    return Marginal(
        lambda z: densities.logistic(z, 0.0, 1.0), lambda p: special().logit(p), 0.0, np.pi**2 / 3, landmarks=(0.0,)
    )


def uniform() -> Marginal:
    return Marginal(lambda z: densities.uniform(z, 0.0, 1.0), lambda p: p, 0.5, 1 / 12, 0.0, 1.0)


def expon() -> Marginal:
    return Marginal(lambda z: densities.exponential(z, 1.0), lambda p: -np.log1p(-p), 1.0, 1.0, 0.0)


def gamma(a: float) -> Marginal:
    mode = (a - 1,) if a > 1 else ()
    return Marginal(
        lambda z: densities.gamma(z, a, 1.0), lambda p: special().gammaincinv(a, p), a, a, 0.0, np.inf, mode
    )


def beta(a: float, b: float) -> Marginal:
    turn = ((a - 1) / (a + b - 2),) if (a - 1) * (b - 1) > 0 else ()
    variance = a * b / ((a + b) ** 2 * (a + b + 1))
    return Marginal(
        lambda z: densities.beta(z, a, b), lambda p: special().betaincinv(a, b, p), a / (a + b), variance, 0, 1, turn
    )


def lognorm(s: float) -> Marginal:
    return Marginal(
        lambda z: where(z > 0.0, densities.lognormal(z, 0.0, s), -math.inf),
        lambda p: exp(s * special().ndtri(p)),
        exp(s * s / 2),
        exp(2 * s * s) - exp(s * s),
        0.0,
        landmarks=(exp(-s * s),),
    )


def gumbel_r() -> Marginal:
    return Marginal(
        lambda z: densities.gumbel(z, 0.0, 1.0), lambda p: -log(-log(p)), np.euler_gamma, np.pi**2 / 6, landmarks=(0.0,)
    )


def weibull_min(c: float) -> Marginal:
    mean, second = (exp(math.lgamma(1 + power / c)) for power in (1, 2))
    return Marginal(
        lambda z: densities.weibull(z, c, 1.0),
        lambda p: (-np.log1p(-p)) ** (1 / c),
        mean,
        second - mean * mean,
        0.0,
        landmarks=(((c - 1) / c) ** (1 / c),) if c > 1 else (),
    )
