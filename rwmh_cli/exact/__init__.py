"""Acceptance, squared jump, efficiency, expectations and the distance from the target, by numerical integration."""

from rwmh_cli.exact.answers import Best, Exact
from rwmh_cli.exact.chain import exact_chain, exact_distance
from rwmh_cli.exact.distance import Distance
from rwmh_cli.exact.moves import Independent, Walk
from rwmh_cli.exact.one_dimension import exact_answers
from rwmh_cli.exact.rescaled import Rescaled
from rwmh_cli.exact.standard_normal import standard_normal_answers
from rwmh_cli.exact.survey import Expectation, expectation
from rwmh_cli.exact.tails import Coverage, coverage

__all__ = [
    "Best",
    "Coverage",
    "Distance",
    "Exact",
    "Expectation",
    "Independent",
    "Rescaled",
    "Walk",
    "coverage",
    "exact_answers",
    "exact_chain",
    "exact_distance",
    "expectation",
    "standard_normal_answers",
]
