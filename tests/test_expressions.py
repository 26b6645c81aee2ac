"""The expressions of `expect`."""

import numpy as np
import pytest
from support import compiled_log_density, target_of

from rwmh_cli import InputError
from rwmh_cli.compiler.graph import evaluate
from rwmh_cli.language.syntax import Text
from rwmh_cli.targets.expectations import with_expectations

X = np.array([-3, -2, 0, 1, 1.5, 2, 2.5])
MODEL = {
    "data": {"y": [1.0, 2, 4], "city": ["Oslo", "Lima", "Oslo"], "or": [3, 5, 7]},
    "parameters": {"mu": "real", "z": {"by": "city"}},
    "model": "z ~ normal(0, 1)\nlevel = mu + z\ny ~ normal(level[city], 1)",
}


def values(target, points, **texts):
    found = with_expectations(target, {name: Text(text, f"expect.{name}") for name, text in texts.items()})
    points = np.reshape(points, (-1, target.dim)).astype(float)
    return {
        name: column.tolist()
        for names, value in found.expectations
        for name, column in zip(names, evaluate(value, points).T, strict=True)
    }


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x^2", X**2),
        ("x > 2", X > 2),
        ("x ≥ 2", X >= 2),
        ("x<-2", X < -2),
        ("x[1] <= 1", X <= 1),
        ("abs(x) > 2", abs(X) > 2),
        ("1 < x <= 2", (X > 1) & (X <= 2)),
        ("2 > x > -2", abs(X) < 2),
        ("x > 1 and x < 2", X == 1.5),
        ("x > 1 & x < 2", X == 1.5),
        ("(x > 1) && (x < 2)", X == 1.5),
        ("x < -2 or x > 1 and x < 2", (X == -3) | (X == 1.5)),
        ("x > 0 || x > 2", X > 0),
        ("not x > 1 and not (x < 0)", (X == 0) | (X == 1)),
        ("x * (x > 1)", X * (X > 1)),
        ("exp(x) >= 0", np.ones(len(X))),
    ],
)
def test_an_expression_has_the_value_that_it_has_on_paper(text, expected):
    for target in ("normal", {"logpdf": "-x^4"}):
        assert values(target_of(target), X, f=text) == {"f": expected.astype(float).tolist()}


def test_conditions_compile():
    target = target_of({"logpdf": "(1 < x <= 2 or not x > -3) - x^2"})
    assert compiled_log_density(target, X) == pytest.approx(np.isin(X, [-3, 1.5, 2]) - X**2)


def test_a_vector_gives_an_element_each():
    found = values(target_of("normal", dim=2), [[1, 2], [4, 3]], square="x^2", first="x[1] > x[2]", norm="sum(x^2)")
    assert found == {"square[1]": [1, 16], "square[2]": [4, 9], "first": [0, 1], "norm": [5, 25]}


def test_a_model_lends_its_names_groups_and_data():
    found = values(target_of(MODEL), [[1, 2, 3]], high="level > 3.5", gap="z[Oslo] - z[Lima]", odds="mu * max(or)")
    assert found == {"high[Lima]": [0], "high[Oslo]": [1], "gap": [1], "odds": [7]}


def test_a_python_target_lends_its_parameters():
    target = target_of(lambda point: 0.0, parameters={"rate": {"lower": 0}, "b": {"size": 2}})
    assert values(target, [[2, 3, 5]], wait="b[2] / rate") == {"wait": [2.5]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2 * pi", "depends on no parameter"),
        ("", "Expected a number"),
        ("x1 > 2", "The point is x"),
        ("x[2]", "from 1 to 1"),
        ("x = 2", "use =="),
        ("x => 2", "<= or >="),
        ("1 < x > 2", "Join others with 'and'"),
        ("x < 1 | x > 2", "Write 'or'"),
        ("|x| > 2", "abs"),
        ("!(x > 2)", "Write 'not'"),
        ("P(x > 2)", "Leave out P"),
        ("E[x]", "Leave out E"),
        ("sd(x)", "For a variance"),
        ("var(x)", "For a variance"),
        ("x; x^2", "one expression"),
        ("2 x", "Write products with"),
    ],
)
def test_a_bad_expression_gets_its_place_and_cure(text, message):
    with pytest.raises(InputError, match=f"^expect.f: .*{message}"):
        values(target_of("normal"), X, f=text)


def test_elements_are_limited_and_named_once():
    with pytest.raises(InputError, match=r"expect\.b: .*1,200 elements; the limit is 1,000"):
        values(target_of("normal", dim=600), np.zeros(600), a="x", b="x^2")
    with pytest.raises(InputError, match=r"called 'a\[1\]'"):
        values(target_of("normal", dim=2), [0, 0], **{"a": "x", "a[1]": "x[2]"})
