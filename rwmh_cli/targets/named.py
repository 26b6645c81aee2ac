"""The table of targets by name, with their keywords."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rwmh_cli.targets import shapes, univariate
from rwmh_cli.targets.marginal import Marginal
from rwmh_cli.targets.target import Target


@dataclass(frozen=True)
class NamedTarget:
    build: Callable[..., Target]  # takes dim (None for the target's own) and the keywords
    meaning: str
    defaults: dict[str, Any]  # inspect.Parameter.empty where a keyword is required


def _keywords(function: Callable[..., Any]) -> dict[str, Any]:
    return {name: p.default for name, p in inspect.signature(function).parameters.items() if name != "dim"}


def _scipy_style(standard: Callable[..., Marginal], meaning: str) -> NamedTarget:
    name = standard.__name__

    def build(dim: int | None, loc: float, scale: float, **keywords: float) -> Target:
        for keyword, value in {**keywords, "scale": scale}.items():
            shapes.require(value > 0, keyword, "above 0")
        given = keywords if (loc, scale) == (0, 1) else {**keywords, "loc": loc, "scale": scale}
        label = f"{name}({', '.join(f'{key}={value:g}' for key, value in given.items())})" if given else name
        base = standard(**{keyword: np.float64(value) for keyword, value in keywords.items()})
        target = univariate.copies(label, dim, *univariate.located(base, loc, scale))
        if standard is univariate.normal:
            return replace(target, label=label if given else "N(0, 1)", isotropic_sd=scale)
        return target

    return NamedTarget(build, meaning, {**_keywords(standard), "loc": 0.0, "scale": 1.0})


def _shape(build: Callable[..., Target], meaning: str) -> NamedTarget:
    return NamedTarget(build, meaning, _keywords(build))


NAMED_TARGETS = {
    "normal": _scipy_style(univariate.normal, "loc is the mean, scale the standard deviation"),
    "t": _scipy_style(univariate.t, "Student's t with df degrees of freedom"),
    "cauchy": _scipy_style(univariate.cauchy, "loc is the median, scale half the interquartile range; no mean"),
    "laplace": _scipy_style(univariate.laplace, "density exp(-|x - loc| / scale) / (2 scale)"),
    "logistic": _scipy_style(univariate.logistic, "loc is the mean; the sd is 1.81 scale"),
    "uniform": _scipy_style(univariate.uniform, "flat from loc to loc + scale"),
    "expon": _scipy_style(univariate.expon, "starts at loc; scale is the mean beyond it (1 / rate)"),
    "gamma": _scipy_style(univariate.gamma, "shape a; scale is 1 / rate"),
    "beta": _scipy_style(univariate.beta, "shapes a and b, from loc to loc + scale"),
    "lognorm": _scipy_style(univariate.lognorm, "s is the sd of the log, scale the median"),
    "gumbel_r": _scipy_style(univariate.gumbel_r, "right-skewed extreme values; loc is the mode"),
    "weibull_min": _scipy_style(univariate.weibull_min, "shape c"),
    "mixture": _shape(shapes.mixture, "normals at locs (-5, 5), with weights (equal) and sds in scales (1)"),
    "multivariate_normal": _shape(shapes.multivariate_normal, "mean (0), and either cov or one corr (0.9)"),
    "banana": _shape(shapes.banana, "x[1] ~ N(0, 10²), and x[2] + b x[1]² - 100 b ~ N(0, 1); b is 0.03"),
    "funnel": _shape(shapes.funnel, "x[1] ~ N(0, 3²), and the others have variance exp(x[1])"),
}
