"""A model's prior lines: which parameters they give a proper prior, and rough draws from them."""

from collections.abc import Callable, Iterator

import numpy as np

from rwmh_cli.arrays import Floats, Ints
from rwmh_cli.compiler.graph import Expr, evaluate
from rwmh_cli.language.parameters import to_free_scale, to_own_units
from rwmh_cli.search.batches import Flags
from rwmh_cli.targets.factor import Factor
from rwmh_cli.targets.prior_constant import scored_positions
from rwmh_cli.targets.python import PythonDensity
from rwmh_cli.targets.target import Target

_TRIES = 4  # at a draw within the bounds

# Each takes the generator and then the line's arguments, which all have the shape of the draws.
_SAMPLERS: dict[str, Callable[..., Floats]] = {
    "normal": lambda rng, mu, sigma: mu + sigma * rng.standard_normal(mu.shape),
    "student_t": lambda rng, nu, mu, sigma: mu + sigma * rng.standard_t(_positive(nu)),
    "cauchy": lambda rng, mu, sigma: mu + sigma * rng.standard_cauchy(mu.shape),
    "double_exponential": lambda rng, mu, sigma: mu + sigma * rng.laplace(size=mu.shape),
    "logistic": lambda rng, mu, sigma: mu + sigma * rng.logistic(size=mu.shape),
    "gumbel": lambda rng, mu, beta: mu + beta * rng.gumbel(size=mu.shape),
    "lognormal": lambda rng, mu, sigma: np.exp(mu + sigma * rng.standard_normal(mu.shape)),
    "exponential": lambda rng, beta: rng.standard_exponential(beta.shape) / beta,
    "gamma": lambda rng, alpha, beta: rng.standard_gamma(_positive(alpha)) / beta,
    "inv_gamma": lambda rng, alpha, beta: beta / rng.standard_gamma(_positive(alpha)),
    "weibull": lambda rng, alpha, sigma: sigma * rng.standard_exponential(alpha.shape) ** (1 / alpha),
    "beta": lambda rng, alpha, beta: rng.beta(_positive(alpha), _positive(beta)),
    "uniform": lambda rng, low, high: low + (high - low) * rng.random(low.shape),
}


def _positive(shape: Floats) -> Floats:
    """NumPy refuses others, and a shape near 0 gives draws that are too small for a float."""
    return np.where(np.isfinite(shape) & (shape > 0.1), shape, 0.1)


def prior_lines(target: Target) -> Iterator[tuple[Factor, Ints]]:
    """The lines `parameter ~ distribution(...)`, each with the position of each row's parameter."""
    for factor in target.factors:
        if (positions := scored_positions(factor)) is not None:
            yield factor, positions


def has_prior_line(target: Target) -> Flags:
    flags = np.zeros(target.dim, bool)
    for _, positions in prior_lines(target):
        flags[positions] = True
    return flags


def lacks_proper_prior(target: Target) -> Flags:
    """Between finite bounds, only a line such as `target += -log(s)` or a Python function can be improper."""
    lower, upper = declared_bounds(target)
    is_open = ~np.isfinite(upper - lower) | isinstance(target.log_density, PythonDensity)
    for factor in target.factors:
        if factor.distribution is None or (factor.is_prior and scored_positions(factor) is None):
            is_open[factor.reads.shared] = is_open[factor.reads.by_row] = True
    return is_open & ~has_prior_line(target)


def declared_bounds(target: Target) -> tuple[Floats, Floats]:
    sizes = [len(parameter.positions) for parameter in target.parameters]
    lower, upper = np.repeat([(p.lower, p.upper) for p in target.parameters], sizes, axis=0).astype(float).T
    return lower, upper


def prior_draws(target: Target, fallback: Floats, rng: np.random.Generator) -> Floats:
    """On the free scale. A coordinate keeps its `fallback` where it has no prior, or its draws miss the bounds."""
    lines = list(prior_lines(target))
    if not lines:
        return fallback
    lower, upper = declared_bounds(target)
    points = to_own_units(target.parameters, fallback)
    # Lines with constant arguments go first, so that a hyperparameter is drawn before what depends on it.
    lines.sort(key=lambda line: any(isinstance(argument, Expr) for argument in line[0].arguments))
    for factor, positions in lines:
        shape = len(points), len(positions)
        arguments = [np.broadcast_to(evaluate(argument, points), shape) for argument in factor.arguments]
        missing = np.ones(shape, bool)
        for _ in range(_TRIES):
            draws = _SAMPLERS[str(factor.distribution)](rng, *arguments)
            usable = missing & (draws > lower[positions]) & (draws < upper[positions])
            points[:, positions] = np.where(usable, draws, points[:, positions])
            missing &= ~usable
            if not missing.any():
                break
    for parameter in target.parameters:
        if parameter.ordered:
            points[:, parameter.positions] = np.sort(points[:, parameter.positions], axis=1)
    free = to_free_scale(target.parameters, points)
    return np.where(np.isfinite(free), free, fallback)
