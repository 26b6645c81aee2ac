import ctypes
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from rwmh_cli.compiler import jit, vecmath
from rwmh_cli.compiler.lanes import Rows
from rwmh_cli.compiler.tracing import loop, trace

# Each with NumPy's answer, and the absolute error allowed on top of four units in the last place.
FUNCTIONS = {
    "log(x)": (np.log, 0),
    "log1p(x)": (np.log1p, 0),
    "exp(x)": (np.exp, 5e-324),
    "expm1(x)": (np.expm1, 0),
    "log1p_exp(x)": (lambda x: np.logaddexp(0, x), 5e-324),
    "lgamma(abs(x))": (lambda x: np.where(abs(x) < 1e-300, -np.log(abs(x)), special.gammaln(abs(x))), 1e-14),
    "tanh(x)": (np.tanh, 0),
    "erf(x)": (special.erf, 5e-324),
    "erfcx(abs(x))": (lambda x: special.erfcx(abs(x)), 1e-15),
    "lgamma(x)": (special.gammaln, 0),
    "cos_sin_turn(x)[0]": (None, 0),
    "cos_sin_turn(x)[1]": (None, 0),
}
ACROSS_THE_RANGE = [name for name in FUNCTIONS if name not in ("lgamma(x)",) and "turn" not in name]
SPECIAL = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    2.0,
    5e-324,
    1e-310,
    2.3e-308,
    1.79e308,
    709.7,
    709.9,
    -745.1,
    -746,
    np.inf,
    -np.inf,
    np.nan,
]


@cache
def compiled_function(name, width):
    def entry(given, results, count):
        for index in loop(0, count):
            Rows(results, width)[index] = eval(name, vars(vecmath) | {"x": Rows(given, width)[index]})

    return ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 3)(jit.compiled(trace(entry, "ppi")))


def compiled(name, values, width=8):
    padded = np.resize(np.array(values, float), -(-len(values) // width) * width)
    out = np.empty(len(padded))
    compiled_function(name, width)(padded.ctypes.data, out.ctypes.data, len(padded) // width)
    return out[: len(values)]


@pytest.mark.parametrize("name", ACROSS_THE_RANGE)
@given(values=st.lists(st.floats() | st.floats(-750, 750) | st.floats(-2, 2), min_size=16, max_size=16))
def test_agrees_with_numpy_on_every_kind_of_float(name, values):
    values = np.array(values + SPECIAL)
    with np.errstate(all="ignore"):
        expected = FUNCTIONS[name][0](values)
    np.testing.assert_allclose(compiled(name, values), expected, rtol=9e-16, atol=FUNCTIONS[name][1])


def test_lgamma_of_negative_numbers():
    values = np.array([-0.5, -1.5, -2.25, -9.9, -100.3, -1, -7])
    np.testing.assert_allclose(compiled("lgamma(x)", values), special.gammaln(values), rtol=1e-13)


def test_cosine_and_sine():
    turns = np.random.default_rng(1).uniform(-2, 2, 10_000)
    np.testing.assert_allclose(compiled("cos_sin_turn(x)[0]", turns), special.cosdg(360 * turns), atol=3e-15)
    np.testing.assert_allclose(compiled("cos_sin_turn(x)[1]", turns), special.sindg(360 * turns), atol=3e-15)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_one_lane_gives_the_bits_of_eight(name):
    values = np.random.default_rng(2).standard_cauchy(4000)
    np.testing.assert_array_equal(compiled(name, values, width=1), compiled(name, values, width=8))
