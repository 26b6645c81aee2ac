"""What turns the integral of a model's density into its marginal likelihood: the constant that normalises its prior."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rwmh_cli.arrays import Floats, Ints
from rwmh_cli.compiler.graph import READING_PARAMETERS, Expr, Value, positions_read
from rwmh_cli.language.parameters import Parameter
from rwmh_cli.targets.factor import Factor
from rwmh_cli.targets.target import Target
from rwmh_cli.targets.univariate import special

_LEAST_MASS = 1e-10  # between the bounds; less is lost in a difference of probabilities


@dataclass(frozen=True)
class _Prior:
    """`cdf` takes a value and then the line's arguments."""

    cdf: Callable[..., Floats]
    lowest: float = -math.inf
    highest: float = math.inf
    centre: int | None = None  # which argument a symmetric one is symmetric about


_PRIORS = {
    "normal": _Prior(lambda x, mu, sigma: special().ndtr((x - mu) / sigma), centre=0),
    "student_t": _Prior(lambda x, nu, mu, sigma: special().stdtr(nu, (x - mu) / sigma), centre=1),
    "cauchy": _Prior(lambda x, mu, sigma: np.arctan2(sigma, mu - x) / math.pi, centre=0),
    "double_exponential": _Prior(lambda x, mu, b: (1 - np.sign(x - mu) * np.expm1(-abs(x - mu) / b)) / 2, centre=0),
    "logistic": _Prior(lambda x, mu, sigma: special().expit((x - mu) / sigma), centre=0),
    "gumbel": _Prior(lambda x, mu, beta: np.exp(-np.exp((mu - x) / beta))),
    "lognormal": _Prior(lambda x, mu, sigma: special().ndtr((np.log(x) - mu) / sigma), 0),
    "exponential": _Prior(lambda x, beta: -np.expm1(-beta * x), 0),
    "gamma": _Prior(lambda x, alpha, beta: special().gammainc(alpha, beta * x), 0),
    "inv_gamma": _Prior(lambda x, alpha, beta: special().gammaincc(alpha, beta / x), 0),
    "weibull": _Prior(lambda x, alpha, sigma: -np.expm1(-((x / sigma) ** alpha)), 0),
    "beta": _Prior(lambda x, alpha, beta: special().betainc(alpha, beta, x), 0, 1),
    "uniform": _Prior(lambda x, low, high: np.clip((x - low) / (high - low), 0, 1)),
}


class UnknownConstant(Exception):
    """Its text says why, as a clause."""


def scored_positions(factor: Factor) -> Ints | None:
    """Each row's parameter, for a line `parameter ~ distribution(...)`."""
    reads_parameter = isinstance(factor.variate, Expr) and factor.variate.op in READING_PARAMETERS
    if factor.is_prior and reads_parameter and factor.distribution in _PRIORS:
        return np.broadcast_to(positions_read(factor.variate), factor.rows)
    return None


@np.errstate(all="ignore")
def log_prior_constant(target: Target) -> float:
    """To add to the log of the integral."""
    owners = [parameter for parameter in target.parameters for _ in parameter.positions]
    lower, upper = np.array([(own.lower, own.upper) for own in owners], float).T
    lines, log_masses = np.zeros(target.dim, int), np.log(upper - lower)  # with no line, a prior is uniform
    arguments: dict[int, object] = {}
    parents: dict[int, set[int]] = {}
    for factor in (own for own in target.factors if own.is_prior):
        if (positions := scored_positions(factor)) is None:
            raise UnknownConstant(f"the prior '{factor.line}' has no known constant")
        np.add.at(lines, positions, 1)
        log_masses[positions] = _log_masses(factor, lower[positions], upper[positions])
        for row, position in enumerate(positions.tolist()):
            arguments[position] = factor.distribution, *(_of_row(own, row) for own in factor.arguments)
            parents[position] = {k for own in factor.arguments for k in _read_by(own, row, factor.rows)}
    if (lines > 1).any():
        raise UnknownConstant(f"{target.names[lines.argmax()]} has several priors, whose product has no known constant")
    if (log_masses == np.inf).any():
        raise UnknownConstant(f"the prior on {owners[int(log_masses.argmax())].name} is improper")
    _refuse_circles(parents, target.names)
    orderings = sum(_log_orderings(own, arguments) for own in target.parameters if own.ordered)
    return orderings - float(log_masses.sum())


def _log_masses(factor: Factor, lower: Floats, upper: Floats) -> Floats:
    """Of each row's prior, between its parameter's bounds."""
    prior, arguments = _PRIORS[str(factor.distribution)], factor.arguments
    lower, upper = np.maximum(lower, prior.lowest), np.minimum(upper, prior.highest)
    if ((lower == prior.lowest) & (upper == prior.highest)).all():
        return np.zeros(len(lower))
    centre = None if prior.centre is None or isinstance(arguments[prior.centre], Expr) else arguments[prior.centre]
    if (
        centre is not None
        and (((lower == centre) & (upper == np.inf)) | ((upper == centre) & (lower == -np.inf))).all()
    ):
        return np.full(len(lower), math.log(1 / 2))
    if any(isinstance(argument, Expr) for argument in arguments):
        raise UnknownConstant(f"the bounds cut the prior '{factor.line}' by a share that depends on other parameters")
    masses = prior.cdf(upper, *arguments) - prior.cdf(lower, *arguments)
    if not (masses > _LEAST_MASS).all():
        raise UnknownConstant(f"the prior '{factor.line}' has next to no mass between the bounds")
    return np.log(masses)


def _of_row(argument: Value, row: int) -> object:
    """The same for two rows only if they surely have the same value."""
    if isinstance(argument, Expr):
        return argument.serial, row if argument.size else None
    return float(argument[row] if np.ndim(argument) else argument)


def _read_by(argument: Value, row: int, rows: int) -> list[int]:
    if not isinstance(argument, Expr):
        return []
    reads = Factor("", argument, rows).reads
    return [*reads.shared.tolist(), *reads.by_row[row].tolist()]


def _refuse_circles(parents: dict[int, set[int]], names: tuple[str, ...]) -> None:
    """Priors multiply to a distribution only if they can be drawn one after another."""
    waiting = set(parents)
    while ready := {position for position in waiting if not parents[position] & waiting}:
        waiting -= ready
    if waiting:
        raise UnknownConstant(f"the prior on {names[min(waiting)]} depends on itself, through other priors or directly")


def _log_orderings(parameter: Parameter, arguments: dict[int, object]) -> float:
    if len({arguments.get(position) for position in parameter.positions}) > 1:
        raise UnknownConstant(f"the elements of {parameter.name} are ordered and have different priors")
    return math.lgamma(len(parameter.positions) + 1)
