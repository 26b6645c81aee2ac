"""Stationary acceptance, squared jump, efficiency and autocorrelation, by numerical integration."""

from rwmh_cli.exact.answers import Best, Exact
from rwmh_cli.exact.one_dimension import exact_answers
from rwmh_cli.exact.standard_normal import standard_normal_answers

__all__ = ["Best", "Exact", "exact_answers", "standard_normal_answers"]
