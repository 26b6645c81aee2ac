"""The proposal families: how to draw a standard step z, and its distribution.

A family draws two independent steps at a time from a fixed count of uniforms, so that no stream depends on what
the chain does. The draw functions are compiled, so they use `vecmath` and have no branches.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from rwmh_cli.arrays import Floats
from rwmh_cli.compiler.vecmath import Number, cos_sin_turn, expm1, log, log1p, log1p_exp, log_unit, sqrt, where
from rwmh_cli.targets.marginal import Marginal

Uniforms = tuple[Number, ...]
Pair = tuple[Number, Number]


@dataclass(frozen=True)
class Shape:
    """A family's one keyword besides the scale."""

    keyword: str
    default: float
    allows: Callable[[float], bool]
    allowed: str


@dataclass(frozen=True)
class Family:
    """The distribution of a step. Its functions take the value of `shape` last."""

    name: str
    symbol: str
    meaning: str
    description: str  # of z, for a methods paragraph
    draw_pair: Callable[[Uniforms, Number], Pair]
    log_density: Callable[[Number, float], Number]  # compiled, and up to a constant
    pdf: Callable[[Floats, float], Floats]
    tail: Callable[[Floats, float], Floats]  # P(Z > z), for z >= 0
    uniforms: int = 2
    reach: float = math.inf  # the largest |z|
    shape: Shape | None = None
    symmetric: bool = True
    distribution: Marginal | None = None  # where the family is tabulated from one


@dataclass(frozen=True)
class Proposal:
    """A family with its keyword filled in. A step is the scale times `factor` times z."""

    family: Family
    shape: float = 0.0
    factor: tuple[Any, ...] | None = None  # widths, or the rows of a covariance's Cholesky factor; None if not given
    name: str | None = None  # for a label, where the family's would not do

    @property
    def label(self) -> str:
        """The family's name, with its keyword where that is not the default."""
        shape = self.family.shape
        if self.name:
            return self.name
        if shape is None or self.shape == shape.default:
            return self.family.name
        return f"{self.family.name}_{shape.keyword}{self.shape:.15g}"

    @property
    def description(self) -> str:
        return self.family.description.format(shape=self.shape)

    @property
    def is_correlated(self) -> bool:
        return self.factor is not None and isinstance(self.factor[0], tuple)

    def draw_pair(self, uniforms: Uniforms) -> Pair:
        return self.family.draw_pair(uniforms, self.shape)

    def log_density(self, z: Number) -> Number:
        return self.family.log_density(z, self.shape)

    def pdf(self, z: Floats) -> Floats:
        return self.family.pdf(z, self.shape)

    def tail(self, z: Floats) -> Floats:
        """P(Z > z), for z >= 0."""
        return self.family.tail(z, self.shape)


def _draw_uniform(u: Uniforms, _: Number) -> Pair:
    return 2.0 * u[0] - 1.0, 2.0 * u[1] - 1.0


def _draw_normal(u: Uniforms, _: Number) -> Pair:
    """Box and Muller (1958)."""
    radius = sqrt(-2.0 * log_unit(u[0]))
    cos, sin = cos_sin_turn(u[1])
    return radius * cos, radius * sin


def _draw_cauchy(u: Uniforms, _: Number) -> Pair:
    first, second = cos_sin_turn(u[0]), cos_sin_turn(u[1])
    return first[1] / first[0], second[1] / second[0]


def _laplace_quantile(u: Number) -> Number:
    depth = log_unit(1.0 - abs(2.0 * u - 1.0))
    return where(u < 0.5, depth, -depth)


def _draw_laplace(u: Uniforms, _: Number) -> Pair:
    return _laplace_quantile(u[0]), _laplace_quantile(u[1])


def _polar_t(u: Number, angle: Number, df: Number) -> Number:
    """Bailey (1994). The sine would share this radius, so it cannot serve as a second, independent step."""
    return sqrt(df * expm1(log_unit(u) * (-2.0 / df))) * cos_sin_turn(angle)[0]


def _draw_student_t(u: Uniforms, df: Number) -> Pair:
    return _polar_t(u[0], u[1], df), _polar_t(u[2], u[3], df)


def _draw_triangular(u: Uniforms, _: Number) -> Pair:
    return u[0] - u[1], u[2] - u[3]


def _draw_bactrian(u: Uniforms, m: Number) -> Pair:
    """Yang and Rodríguez (2013)."""
    first, second = _draw_normal(u, m)
    spread = sqrt(1.0 - m * m)
    return where(u[2] < 0.5, m, -m) + spread * first, where(u[3] < 0.5, m, -m) + spread * second


def _normal_pdf(z: Floats, _: float = 0.0) -> Floats:
    return np.exp(-z * z / 2) / math.sqrt(2 * math.pi)


def _normal_tail(z: Floats, _: float = 0.0) -> Floats:
    from scipy.special import ndtr

    return ndtr(-z)


def _student_t_pdf(z: Floats, df: float) -> Floats:
    log_constant = math.lgamma((df + 1) / 2) - math.lgamma(df / 2) - math.log(df * math.pi) / 2
    return np.exp(log_constant - (df + 1) / 2 * np.log1p(z * z / df))


def _student_t_tail(z: Floats, df: float) -> Floats:
    from scipy.special import stdtr

    return stdtr(df, -z)


def _bactrian_log_density(z: Number, m: float) -> Number:
    """The nearer hump, and what the other adds to it."""
    gap, precision = abs(z) - m, 1 / (1 - m * m)
    return -precision / 2 * gap * gap + log1p_exp(-2 * m * precision * abs(z))


def _bactrian_pdf(z: Floats, m: float) -> Floats:
    spread = math.sqrt(1 - m * m)
    return (_normal_pdf((z - m) / spread) + _normal_pdf((z + m) / spread)) / (2 * spread)


def _bactrian_tail(z: Floats, m: float) -> Floats:
    spread = math.sqrt(1 - m * m)
    return (_normal_tail((z - m) / spread) + _normal_tail((z + m) / spread)) / 2


FAMILIES = {
    family.name: family
    for family in (
        Family(
            "uniform",
            "δ",
            "scale is the half-width δ",
            "the uniform distribution on (−1, 1)",
            _draw_uniform,
            log_density=lambda z, _: where(abs(z) <= 1.0, 0.0, -math.inf),
            pdf=lambda z, _: np.where(np.abs(z) <= 1, 0.5, 0.0),
            tail=lambda z, _: np.maximum(1 - z, 0) / 2,
            reach=1.0,
        ),
        Family(
            "normal",
            "σ",
            "scale is the standard deviation σ",
            "the standard normal distribution",
            _draw_normal,
            lambda z, _: -0.5 * z * z,
            _normal_pdf,
            _normal_tail,
        ),
        Family(
            "cauchy",
            "γ",
            "scale is γ, the median step length",
            "the standard Cauchy distribution",
            _draw_cauchy,
            log_density=lambda z, _: -log(1.0 + z * z),
            pdf=lambda z, _: 1 / (math.pi * (1 + z * z)),
            tail=lambda z, _: np.arctan2(1, z) / math.pi,
        ),
        Family(
            "laplace",
            "b",
            "scale is b, the mean step length (not the rate 1/b)",
            "the Laplace distribution with density exp(−|z|)/2",
            _draw_laplace,
            log_density=lambda z, _: -abs(z),
            pdf=lambda z, _: np.exp(-np.abs(z)) / 2,
            tail=lambda z, _: np.exp(-z) / 2,
        ),
        Family(
            "student_t",
            "s",
            "scale is the t's scale s; df (4) is its degrees of freedom",
            "Student's t distribution with {shape:g} degrees of freedom",
            _draw_student_t,
            lambda z, df: -(df + 1) / 2 * log1p(z * z / df),
            _student_t_pdf,
            _student_t_tail,
            uniforms=4,
            shape=Shape("df", 4.0, lambda df: 0.2 <= df <= 1e6, "from 0.2 to 1e6"),
        ),
        Family(
            "triangular",
            "δ",
            "scale is the half-width δ",
            "the triangular distribution on (−1, 1)",
            _draw_triangular,
            log_density=lambda z, _: where(abs(z) < 1.0, log(1.0 - abs(z)), -math.inf),
            pdf=lambda z, _: np.maximum(1 - np.abs(z), 0),
            tail=lambda z, _: np.maximum(1 - z, 0) ** 2 / 2,
            uniforms=4,
            reach=1.0,
        ),
        Family(
            "bactrian",
            "σ",
            "two humps at ±m (0.95) times the scale, which is the standard deviation σ",
            "the Bactrian distribution with m = {shape:g} (Yang and Rodríguez 2013)",
            _draw_bactrian,
            _bactrian_log_density,
            _bactrian_pdf,
            _bactrian_tail,
            uniforms=4,
            shape=Shape("m", 0.95, lambda m: 0 <= m < 1, "at least 0 and below 1"),
        ),
    )
}
