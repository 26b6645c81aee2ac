"""The check that tells a wall made by rounding from one that belongs to the model."""

import numpy as np
import pytest
from support import target_of

from rwmh_cli.compiler.graph import evaluate
from rwmh_cli.targets.rounding import rounding_wall


def draws_on_grid(target, *ranges, count=4000):
    """Draws from the density as it is computed, rounding and all."""
    rng = np.random.default_rng(1)
    grid = np.column_stack([rng.uniform(low, high, 200_000) for low, high in ranges])
    logp = evaluate(target.log_density, grid)[:, 0]
    logp = np.where(np.isfinite(logp), logp, -np.inf)
    weights = np.exp(logp - logp.max())
    return rng.choice(grid, count, p=weights / weights.sum())


@pytest.mark.parametrize(
    ("formula", "low", "high"),
    [
        ("-(x - 172)^2/2 - log(floor(tgamma(x))) + lgamma(x)", 165, 180),  # overflow
        ("-(x - 745)^2/8 + x + log(atan(exp(-x)))", 730, 760),  # underflow
        ("-(x - 38)^2/2 + log(1 - sin(atan(exp(x / 2))))", 25, 45),  # rounding to 1
        ("-((x + 1e16) - 1e16)^2/2", -8, 8),  # steps
    ],
)
def test_a_wall_that_rounding_made_is_named(formula, low, high):
    target = target_of({"logpdf": formula})
    points = draws_on_grid(target, (low, high))
    message = rounding_wall(target, points)
    assert "near x = " in message and formula in message
    assert rounding_wall(target, points) == message


@pytest.mark.parametrize(
    ("target", "low", "high"),
    [
        ({"logpdf": "-x", "lower": 0}, 0, 12),
        ({"logpdf": "log(x) - x"}, -1, 15),
        ({"logpdf": "-x^2/2 + 0 * log(x)"}, -1, 5),
        ({"logpdf": "-x^2/2 + log(step(x))"}, -1, 5),
        ({"logpdf": "-x^2/2 + log(1 - step(x) * step(x + 1))"}, -5, 1),
        ({"logpdf": "-x^2/2 + log(2 - 0.5 * floor(x + 4))"}, -5, 1),
        ({"logpdf": "if_else(x > 0.3, -inf, -x^2/2)"}, -5, 1),
        ({"logpdf": "uniform_lpdf(x | 0.1, 0.7)"}, 0, 1),
        ({"logpdf": "-x^2/2 - exp(1e5 * x)"}, -5, 1),  # overflows only where the density is 0 anyway
        ({"logpdf": "-x^2/2 + log(fmax(0, 1 - x^2))"}, -1, 1),
        ({"logpdf": "-x^2 + floor(floor(x) / 2) + floor(3 * fmin(x, 0.5) + 0.5)"}, -4, 4),
        ({"logpdf": "x^2/4 + log(1 - (0.3 * Phi(x) + 0.6 * Phi(x + 1) + 0.1 * Phi(x - 1))) + 3 * x"}, 0, 20),
        ({"logpdf": "-floor(abs(x))"}, -12, 12),
        ({"data": {"y": [0.3, 2.1]}, "parameters": ["theta"], "model": "y ~ uniform(0, theta)"}, 0, 50),
        ("cauchy", -100, 100),
    ],
)
def test_a_wall_of_the_model_is_left_alone(target, low, high):
    target = target_of(target)
    assert rounding_wall(target, draws_on_grid(target, (low, high))) is None


def test_the_line_and_the_parameter_are_found_among_a_thousand():
    model = "z ~ normal(0, 1)\nm ~ normal(745, 1)\ntarget += m + log(atan(exp(-m))) + z[1] / 100"
    target = target_of({"parameters": {"z": {"size": 999}, "m": "real"}, "model": model})
    points = np.random.default_rng(1).normal(size=(3000, 1000))
    points[:, -1] = 745.13 - abs(points[:, -1])
    message = rounding_wall(target, points)
    assert "near m = 745" in message and "'target += m + log(" in message
    points[:, -1] -= 100
    assert rounding_wall(target, points) is None


def test_a_sum_that_overflows_is_a_wall():
    model = "a ~ normal(710, 1); target += a[1] - log(sum(exp(a)))"
    target = target_of({"parameters": {"a": {"size": 2}}, "model": model})
    assert "near a[" in rounding_wall(target, draws_on_grid(target, (700, 715), (700, 715)))


def test_a_parameter_with_few_floats_to_choose_from_is_named():
    target = target_of({"logpdf": "-(x - 1e16)^2/2"})
    assert "2 apart" in rounding_wall(target, draws_on_grid(target, (1e16 - 8, 1e16 + 8)))


def test_a_python_function_is_not_looked_into():
    assert rounding_wall(target_of({"python": lambda x: 1 / 0}), np.arange(9.0)[:, None]) is None
