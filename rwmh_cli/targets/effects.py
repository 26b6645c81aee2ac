"""Reads from a model's factors which vectors are effects, and how each one is centred and scaled."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rwmh_cli.arrays import Ints
from rwmh_cli.compiler.graph import Expr, Value, in_order, positions_read, positions_under, size_of
from rwmh_cli.language.parameters import Parameter
from rwmh_cli.targets.factor import Factor
from rwmh_cli.targets.prior_constant import scored_positions
from rwmh_cli.targets.target import Target

# Their last two arguments are a location and a scale.
_LOCATION_SCALE = ("normal", "student_t", "cauchy", "double_exponential", "logistic", "gumbel")
_FEWEST_ELEMENTS = 3


@dataclass(frozen=True, eq=False)
class Effects:
    """A vector of which each row of the model reads only a few elements."""

    parameter: Parameter
    positions: Ints  # all of its elements but those that some line reads in every row
    hyperparameters: Ints  # whatever else its priors read
    # These three are on the free scale and never read the vector itself. A vector has an entry for every element.
    location: Value = 0.0  # of its prior
    scale: Value | None = None  # likewise, where it has one
    multiplier: Value | None = None  # a scalar, in the non-centred form `tau * z`

    @property
    def is_pooled(self) -> bool:
        """Whether the data decide how alike the elements are."""
        return len(self.hyperparameters) > 0 or self.multiplier is not None


def find_effects(target: Target) -> list[Effects]:
    shared = np.zeros(target.dim, bool)
    for factor in target.factors:
        shared[factor.reads.shared] = True
    found = []
    for parameter in target.parameters:
        positions = np.array(parameter.positions)
        separate = positions[~shared[positions]]
        if not parameter.ordered and len(separate) >= max(_FEWEST_ELEMENTS, len(positions) / 2):
            found.append(_described(parameter, separate, target))
    return found


def _described(parameter: Parameter, positions: Ints, target: Target) -> Effects:
    priors = list(_priors(parameter, target))
    read = positions_under(argument for prior in priors for argument in prior.arguments)
    location, scale = _location_and_scale(parameter, priors[0]) if len(priors) == 1 else (0.0, None)
    multiplier = None if len(read) or parameter.constrained else _multiplier(parameter, target)
    return Effects(parameter, positions, read[~lie_in(parameter, read)], location, scale, multiplier)


def lie_in(parameter: Parameter, positions: Ints) -> np.ndarray:
    return (positions >= parameter.offset) & (positions < parameter.positions.stop)


def _priors(parameter: Parameter, target: Target) -> Iterator[Factor]:
    for factor in target.factors:
        scored = scored_positions(factor)
        if scored is not None and len(scored) > 1 and lie_in(parameter, scored).all():
            yield factor


def _location_and_scale(parameter: Parameter, prior: Factor) -> tuple[Value, Value | None]:
    is_logarithm = prior.distribution == "lognormal" and parameter.mapped_bounds == (0, np.inf)
    if not (is_logarithm or (prior.distribution in _LOCATION_SCALE and not parameter.constrained)):
        return 0.0, None
    is_whole = np.array_equal(positions_read(prior.variate), parameter.positions)

    def is_usable(argument: Value) -> bool:
        return (is_whole or size_of(argument) is None) and not lie_in(parameter, positions_under([argument])).any()

    location, scale = prior.arguments[-2:]
    return location if is_usable(location) else 0.0, scale if is_usable(scale) else None


def _multiplier(parameter: Parameter, target: Target) -> Value | None:
    """The first scalar that a likelihood multiplies the vector by. A wrong guess only makes poor proposals."""
    for node in in_order(factor.expression for factor in target.factors if not factor.is_prior):
        for scalar, vector in (node.args, node.args[::-1]) if node.op == "mul" else ():
            if not (isinstance(scalar, Expr) and scalar.size is None and isinstance(vector, Expr) and vector.size):
                continue
            read = positions_read(vector)
            if len(read) and lie_in(parameter, read).all() and not lie_in(parameter, positions_under([scalar])).any():
                return scalar
    return None
