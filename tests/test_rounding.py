"""The check that tells a wall made by rounding from one that belongs to the model."""

import itertools
import math

import numpy as np
import pytest
from scipy import special, stats
from support import target_of

from rwmh_cli import sample
from rwmh_cli.compiler.graph import evaluate
from rwmh_cli.targets.rounding import rounding_wall

SEEDS = itertools.count()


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


def draws_of_function(function, *ranges):
    rng = np.random.default_rng(1)
    grid = np.column_stack([rng.uniform(low, high, 100_000) for low, high in ranges])
    with np.errstate(all="ignore"):
        logp = np.nan_to_num(function(*grid.T), nan=-np.inf, posinf=-np.inf, neginf=-np.inf)
    weights = np.exp(logp - logp.max())
    return rng.choice(grid, 4000, p=weights / weights.sum())


def wall_in(function, *ranges, vectorized=False):
    target = target_of({"python": lambda point: function(*point.T), "vectorized": vectorized}, dim=len(ranges))
    return rounding_wall(target, draws_of_function(function, *ranges))


@np.errstate(all="ignore")
def silenced(x):
    return np.log(1 - special.expit(x)) - (x - 45) ** 2 / 2


@pytest.mark.parametrize("vectorized", [False, True])
@pytest.mark.parametrize(
    ("function", "low", "high"),
    [
        (lambda x: np.log(1 - 1 / (1 + np.exp(-x))) - (x - 45) ** 2 / 2, 30, 40),
        (silenced, 30, 40),
        (lambda x: 2.5 * np.log(1 - stats.norm.cdf(x)) - (x - 30) ** 2, 5, 10),
        (lambda x: np.log(1 - np.tanh(x)) - (x - 25) ** 2 / 2, 15, 25),
        (lambda x: np.log(stats.norm.cdf(x)) - (x + 50) ** 2 * 2, -40, -35),
        (lambda x: np.log(special.expit(x)) - (x + 712) ** 2 / 2, -715, -700),
        (lambda x: np.log(np.exp(-x)) - (x - 748) ** 2 / 2, 740, 750),
        (lambda x: -np.log(1 + np.exp(x)) - (x - 712) ** 2 / 2, 700, 715),
        (lambda x: np.log(np.exp(x) / (1 + np.exp(x))) - (x - 710) ** 2 / 2, 700, 715),
    ],
)
def test_a_wall_that_rounding_made_in_a_python_function_is_named(function, low, high, vectorized):
    assert "near x = " in wall_in(function, (low, high), vectorized=vectorized)
    assert 1 + math.ulp(1) / 4 == 1 - math.ulp(1) / 8  # the processor rounds to the nearest again


def test_a_slanting_wall_is_found_beside_one_that_was_meant():
    def function(a, b):
        return np.where(b > 0, silenced(a + b) - b**2 / 8, -np.inf)

    assert "Rounding" in wall_in(function, (25, 40), (0, 8))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.where(x < 1, 50 * x, -np.inf),
        lambda x: stats.uniform.logpdf(x, -2, 3) + 50 * x,
        lambda x: np.log(stats.uniform.pdf(x, -2, 3)) + 50 * x,
        lambda x: np.log(3 * x < 1) + 5 * x + np.exp(-1000.0) + 1 / np.exp(1000.0),
        lambda x: np.log(np.maximum(1 - x**2, 0)) + 50 * x,
        lambda x: np.log(np.floor(3 * x).clip(0)) - x**2,
        lambda x: np.log(x) - 20 * x,
        lambda x: -(x**2) / 2 - np.exp(1e5 * x),
        lambda x: np.where(x < 1, 50 * x + np.random.default_rng(next(SEEDS)).normal(size=np.shape(x)), -np.inf),
    ],
)
def test_a_wall_that_a_python_function_means_is_left_alone(function):
    assert wall_in(function, (-4, 4)) is None


def test_probes_keep_within_bounds_and_survive_an_error():
    seen = []

    def function(point):
        seen.append(point[0])
        return -point[0] if point[0] < 3 else 1 / 0

    target = target_of({"python": function, "parameters": {"x": {"lower": 0}}})
    points = draws_of_function(lambda x: -x, (0, 3))
    assert rounding_wall(target, points) is None
    assert min(seen) > 0 and max(seen) > 3 and len(seen) <= 128 + 350


TINY = {"parameters": {"x": {"lower": -1e5, "upper": 1e5}}, "model": "x ~ normal(0, 1e-12)"}


@pytest.mark.parametrize(
    "target",
    [
        TINY,
        TINY | {"parameters": {"x": {"lower": -1e5}}},
        {"parameters": TINY["parameters"], "python": lambda x: -((x[0] / 1e-12) ** 2) / 2},
    ],
)
def test_bounds_that_leave_one_value_are_named(target):
    assert "Remove the bounds" in rounding_wall(target_of(target), np.zeros((100, 1)))


def test_a_run_that_its_bounds_freeze_says_so():
    draws = np.reshape(sample(target=TINY, iterations=500, seed=1).cells[0].draws, (-1, 1))
    assert "Remove the bounds" in rounding_wall(target_of(TINY), draws)


def test_bounds_are_not_blamed_for_other_frozen_chains_or_for_fine_draws():
    frozen = np.zeros((100, 1))
    assert rounding_wall(target_of(TINY | {"model": "x ~ normal(0, 1e-6)"}), frozen) is None
    assert rounding_wall(target_of(TINY | {"model": "x ~ uniform(0, 1)"}), frozen) is None
    assert rounding_wall(target_of(TINY), frozen + 1) is None
    assert rounding_wall(target_of(TINY), frozen, transformed=False) is None
    assert rounding_wall(target_of(TINY), np.random.default_rng(1).normal(0, 1e-12, (100, 1))) is None
