"""The yardstick of the hard posteriors: its answers fit its configs, and its rule tells right draws from wrong."""

import numpy as np
import pytest
from hard_cases import HARD, function_of, is_right, read_answers, read_config, target_of, wrong_in_draws
from scipy.integrate import simpson
from scipy.stats import norm

from rwmh_cli import sample
from rwmh_cli.compiler.graph import evaluate

ANSWERS = read_answers()


def test_every_config_has_an_answer():
    assert {path.stem for path in HARD.glob("*.yaml")} == {"answers", *ANSWERS}


@pytest.mark.parametrize("name", [name for name, answer in ANSWERS.items() if not answer.get("improper")])
def test_an_answer_covers_every_parameter(name):
    target, answer = target_of(read_config(name)), ANSWERS[name]
    assert set(target.names) <= set(answer["moments"]) <= set(target.column_names)
    assert {event.split()[0] for event in answer["events"]} <= set(target.names)
    bounds = [(parameter.lower, parameter.upper) for parameter in target.parameters]
    assert ("log_integral" in answer) == np.isfinite(bounds).all()


@pytest.mark.parametrize("name", [name for name, answer in ANSWERS.items() if "log_integral" in answer])
def test_a_model_as_a_function_has_the_same_density(name):
    config = read_config(name)
    target = target_of(config)
    point = np.array([ANSWERS[name]["moments"][parameter][0] for parameter in target.names])
    assert function_of(config)(point) == pytest.approx(evaluate(target.log_density, point[None]).item())


def test_a_model_as_a_function_has_the_integral_of_its_answer():
    log_density = function_of(read_config("decay_box"))
    log_k, log_s = np.linspace(np.log(0.03), np.log(100), 121), np.linspace(np.log(0.2), np.log(100), 31)
    density = np.exp([[log_density(np.exp([u, v])) + u + v for v in log_s] for u in log_k])
    integral = simpson(simpson(density, x=log_s), x=log_k)
    assert np.log(integral) == pytest.approx(ANSWERS["decay_box"]["log_integral"], abs=0.005)


@pytest.mark.parametrize(("far_weight", "wrong"), [(1, []), (0.5, ["x > 3", "x"]), (0, ["x > 3", "x"])])
def test_draws_are_right_only_with_each_mode_at_its_weight(far_weight, wrong):
    x = np.linspace(-5, 11, 16_001)
    weights = norm.pdf(x, 0, 10) * norm.pdf(25, (x - 3) ** 2) * np.where(x > 3, far_weight, 1)
    draws = np.random.default_rng(1).choice(x, 2000, p=weights / weights.sum())
    assert wrong_in_draws({"x": draws}, len(draws), ANSWERS["two_roots"]) == wrong


def test_a_run_is_judged_by_its_own_draws():
    result = sample(target={"parameters": ["a", "b"], "model": "a ~ normal(0, 1); b ~ normal(1, 1)"}, seed=1)
    answer = {"events": {"a < b": norm.cdf(0.5**0.5)}, "moments": {"a": [0, 1], "b": [1, 1]}}
    assert is_right(result, answer)
    assert not is_right(result, answer | {"events": {"a < b": 0.5}})
    assert not is_right(result, answer | {"moments": {"b": [1.3, 1]}})
    assert not is_right(result, {"improper": True})
