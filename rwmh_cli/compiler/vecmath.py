"""Branch-free elementary functions, for compiled code that works on many lanes at once.

The system's exp and log are scalar calls, which take five times as long. The functions here are built from a few
primitives. On arrays those are NumPy's; on traced lanes each is one instruction.
"""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from rwmh_cli.compiler.lanes import BITS, FLOAT, Lanes, from_system_library, intrinsic, select

Number = Any  # a float, an array, or a vector of lanes in compiled code

_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
_ROUNDER = 1.5 * 2.0**52  # adding it rounds to a whole number, which then sits in the low bits
ONE_BITS = 0x3FF0000000000000
_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD
_TWO_52_BITS = 0x4330000000000000
_FRACTION_BITS = (1 << 52) - 1

# Taylor coefficients, highest power first, cut where the next term is under 1e-17 of the result.
_ATANH = tuple(2 / (2 * k + 1) for k in range(10, 0, -1))
_EXPM1 = tuple(1 / math.factorial(k) for k in range(13, 1, -1))
_SIN = tuple((-1) ** k * (2 * math.pi) ** (2 * k + 1) / math.factorial(2 * k + 1) for k in range(7, -1, -1))
_COS = tuple((-1) ** k * (2 * math.pi) ** (2 * k) / math.factorial(2 * k) for k in range(8, -1, -1))
_STIRLING = (1 / 156, -691 / 360360, 1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12)
_ERF = tuple(2 / math.sqrt(math.pi) * (-1) ** k / (math.factorial(k) * (2 * k + 1)) for k in range(12, -1, -1))
# (x + 3.75) erfcx(x) as a polynomial in (x - 3.75) / (x + 3.75), through 22 Chebyshev nodes. It is good to 3e-16.
_ERFCX = (
    *(-2.9462427259082972e-09, 1.5071000399303965e-09, 3.4455363337475826e-08, -2.2903415188312586e-08),
    *(-2.556582652565054e-07, 2.7459201657560964e-07, 1.6491604388007545e-06, -3.2851712599087507e-06),
    *(-8.900193613117043e-06, 3.7469483517529885e-05, 1.0592690116630962e-05, -0.00034864610976091914),
    *(0.0007948233790318076, 0.0009863379242282507, -0.012535880076011962, 0.04911877863429992),
    *(-0.13195540117629606, 0.2790620490325815, -0.49047029120773417, 0.7363189252217814),
    *(-0.9587415766529094, 1.091922909562789),
)
# 1 / 2π in pieces of 26 bits, whose products with either half of a float are exact.
_TURNS = (0.15915494039654732, 2.6953480003477637e-09, 1.7916237000301966e-17, 2.77735701037504e-25, 2.545416e-33)


def _primitive(on_arrays: Callable[..., Number], on_lanes: Callable[..., Number]) -> Callable[..., Number]:
    def function(*operands: Number) -> Number:
        is_traced = any(isinstance(operand, Lanes) for operand in operands)
        return on_lanes(*operands) if is_traced else on_arrays(*operands)

    return function


def _erfc(x: Number) -> Number:
    from scipy import special

    return special.erfc(x)


where = _primitive(np.where, select)
# a * b + c, fused where the processor can. Nothing else is fused, so every vector width gives the same bits.
fma = _primitive(lambda a, b, c: a * b + c, partial(intrinsic, "fmuladd"))
sqrt = _primitive(np.sqrt, partial(intrinsic, "sqrt"))
floor = _primitive(np.floor, partial(intrinsic, "floor"))
atan = _primitive(np.arctan, partial(from_system_library, "atan"))
erfc = _primitive(_erfc, partial(from_system_library, "erfc"))
to_bits = _primitive(lambda x: np.asarray(x, np.float64).view(np.uint64), lambda x: x.reinterpreted(BITS))
from_bits = _primitive(
    lambda bits: np.asarray(bits, np.uint64).view(np.float64), lambda bits: bits.reinterpreted(FLOAT)
)


def polynomial(x: Number, coefficients: tuple[float, ...]) -> Number:
    return reduce(lambda total, coefficient: fma(total, x, coefficient), coefficients)


def maximum(a: Number, b: Number) -> Number:
    """NaN if either is."""
    return where(a < b, b, where(b == b, a, b))


def log_normal_range(x: Number, extra_exponent: Number) -> Number:
    """log(x * 2^extra_exponent), for x positive, finite and not subnormal."""
    shifted = to_bits(x) + (ONE_BITS - _SQRT_HALF_BITS)
    exponent = from_bits((shifted >> 52) | _TWO_52_BITS) - (2.0**52 + 1023.0 - extra_exponent)
    f = from_bits((shifted & _FRACTION_BITS) + _SQRT_HALF_BITS) - 1.0
    s = f / (2.0 + f)
    square = s * s
    log_fraction = fma(s, fma(square, polynomial(square, _ATANH), -f), f)
    return fma(exponent, _LN2_HIGH, fma(exponent, _LN2_LOW, log_fraction))


def log_unit(u: Number) -> Number:
    """The log of a uniform draw, which needs none of the special cases."""
    return log_normal_range(u, 0.0)


def log(x: Number) -> Number:
    subnormal = x < 2.0**-1022
    value = log_normal_range(where(subnormal, x * 2.0**54, x), where(subnormal, -54.0, 0.0))
    special = where(x == 0.0, -math.inf, where(x > 0.0, x, math.nan))
    return where((x > 0.0) & (x < math.inf), value, special)


def log1p(x: Number) -> Number:
    rounded = 1.0 + x
    lost = (x - (rounded - 1.0)) / rounded
    return log(rounded) + where(abs(lost) < 1.0, lost, 0.0)


def _exp_parts(x: Number) -> tuple[Number, Number, Number]:
    """exp(x) = (1 + small) * first * second, with two powers of two so that neither leaves the normal range."""
    x = where(x > 710.0, 710.0, where(x < -746.0, -746.0, x))
    rounded = fma(x, 1.4426950408889634, _ROUNDER)
    whole = rounded - _ROUNDER
    r = fma(whole, -_LN2_LOW, fma(whole, -_LN2_HIGH, x))
    biased = (to_bits(rounded) + 2046) & 0xFFF
    half = biased >> 1
    return fma(r * r, polynomial(r, _EXPM1), r), from_bits(half << 52), from_bits((biased - half) << 52)


def exp(x: Number) -> Number:
    small, first, second = _exp_parts(x)
    return fma(small, first, first) * second


def expm1(x: Number) -> Number:
    small, first, second = _exp_parts(x)
    return where(abs(x) < 0.34, small, fma(small, first, first) * second - 1.0)


def log1p_exp(x: Number) -> Number:
    """log(1 + exp(x)), without overflow."""
    e = exp(-abs(x))
    high = e > 0.41421356237309503
    s = where(high, e - 1.0, e) / (e + where(high, 3.0, 2.0))
    square = s * s
    tail = fma(s, fma(square, polynomial(square, _ATANH), 2.0), where(high, 0.6931471805599453, 0.0))
    return where(x < 0.0, 0.0, x) + tail


def tanh(x: Number) -> Number:
    shrink = expm1(-2.0 * abs(x))
    return where(x < 0.0, 1.0, -1.0) * (shrink / (2.0 + shrink))


def erfcx(x: Number) -> Number:
    """exp(x²) erfc(x), for x of 0 or more."""
    inverse = 1.0 / (x + 3.75)
    return polynomial(fma(inverse, -7.5, 1.0), _ERFCX) * inverse


def erf(x: Number) -> Number:
    far = 1.0 - erfcx(abs(x)) * exp(-x * x)
    return where(abs(x) < 0.5, x * polynomial(x * x, _ERF), where(x < 0.0, -far, far))


def add_log1p_exp(total: Number, product: Number, x: Number) -> tuple[Number, Number]:
    """Adds log1p_exp(x) to a sum that is held as total + log(product), so that one logarithm serves every term."""
    product = fma(product, exp(-abs(x)), product)
    large = product > 2.0**512
    total += where(x < 0.0, 0.0, x) + where(large, 354.891356446692, 0.0)
    return total, where(large, product * 2.0**-512, product)


def cos_sin_turn(turns: Number) -> tuple[Number, Number]:
    """The cosine and sine of 2π times the argument."""
    rounded = fma(turns, 4.0, _ROUNDER)
    r = fma(rounded - _ROUNDER, -0.25, turns)
    square = r * r
    cos, sin = polynomial(square, _COS), r * polynomial(square, _SIN)
    quarter = to_bits(rounded)
    swap = (quarter & 1) == 1
    cos_sign, sin_sign = ((quarter + 1) >> 1) << 63, (quarter >> 1) << 63
    return from_bits(to_bits(where(swap, sin, cos)) ^ cos_sign), from_bits(to_bits(where(swap, cos, sin)) ^ sin_sign)


def _fraction(x: Number) -> Number:
    return x - floor(x + 0.5)


def cos_sin(x: Number) -> tuple[Number, Number]:
    """Whole turns are taken off piece by piece, which keeps the phase to 1e-9 as far out as 1e30."""
    high = from_bits((to_bits(x) >> 27) << 27)
    low = x - high
    turns = _fraction(x * _TURNS[4])
    for k in range(3, -1, -1):
        turns += _fraction(low * _TURNS[k]) + _fraction(high * _TURNS[k])
    return cos_sin_turn(turns)


def cos(x: Number) -> Number:
    return cos_sin(x)[0]


def sin(x: Number) -> Number:
    return cos_sin(x)[1]


def lgamma(x: Number) -> Number:
    """log |Γ(x)|: Stirling's series after a shift past 10, and the reflection formula for negative x."""
    positive = where(x < 0.0, 1.0 - x, x)
    near = positive < 10.0
    pair = positive * (positive + 9.0)
    rising = pair * (pair + 8.0) * (pair + 14.0) * (pair + 18.0) * (pair + 20.0)
    z = where(near, positive + 10.0, positive)
    inverse = 1.0 / z
    series = fma(inverse, polynomial(inverse * inverse, _STIRLING), 0.4189385332046728)
    value = fma(z - 0.5, log(z) - 1.0, series)
    divisor = where(near, rising, 1.0)
    reflected = abs(cos_sin_turn(0.5 * x)[1]) / (math.pi * divisor)
    return where(x < 0.0, -value, value) - log(where(x < 0.0, reflected, divisor))
