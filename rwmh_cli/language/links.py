"""The links, and the functions that people build links from, as numbers that keep both of their tails."""

from functools import reduce
from operator import add

from rwmh_cli.compiler.algebra import are_same
from rwmh_cli.compiler.graph import Value, apply, is_literal, where
from rwmh_cli.language.extended import Scaled, Split
from rwmh_cli.language.functions import equal, exp, expm1, ratio, square

_NEGLIGIBLE = -40.0  # 1 + e to this is 1
_NEAR_ZERO = 0.5  # up to here a value is nearer to 0 than to its limit, and keeps its own digits


def inv_logit(x: Value) -> Split:
    upper, exponent = x > 0.0, -abs(x)
    return Split(where(upper, 1.0, 0.0), Scaled(ratio(where(upper, -1.0, 1.0), 1.0 + exp(exponent)), exponent))


def erfc(x: Value) -> Split:
    upper = x < 0.0
    return Split(where(upper, 2.0, 0.0), Scaled(where(upper, -1.0, 1.0) * apply("erfcx", abs(x)), -square(x)))


def erf(x: Value) -> Split:
    return Split(apply("erf", x)).where(abs(x) < _NEAR_ZERO, Split(1.0) + -erfc(x))


def tanh(x: Value) -> Split:
    return Split(apply("tanh", x)).where(abs(x) < _NEAR_ZERO, Split(2.0) * inv_logit(2.0 * x) + Split(-1.0))


def exp_of(x: Value, scaled: Scaled) -> Split:
    """exp(x), which near 0 is 1 plus a tail. `scaled` is x again, and may be too small for a float."""
    if is_literal(scaled.exponent, 0):
        tail = Scaled(expm1(x))
    else:
        tail = scaled * Scaled(where(equal(x, 0.0), 1.0, ratio(expm1(x), x)))
    return Split(1.0, tail).where(abs(x) < _NEAR_ZERO, Split(0.0, Scaled(1.0, x)))


def log_of(number: Split) -> Scaled:
    """log(number), which is the tail itself when that is tiny beside a base of 1."""
    tiny = equal(number.base, 1.0) & (number.tail.exponent < _NEGLIGIBLE)
    return number.tail.where(tiny, Scaled(number.log))


def log1p_exp(x: Value) -> Split:
    return Split(0.0, Scaled(1.0, x).where(x < _NEGLIGIBLE, Scaled(apply("log1p_exp", x))))


def as_inv_logit(part: Scaled, summands: list[Scaled]) -> Split | None:
    """part / sum(summands), if that is a multiple of exp(a) / (exp(a) + exp(b)). Either of a and b may be 0."""
    if len(summands) == 2 and all(is_literal(summand.mantissa, 1) for summand in summands):
        for own, other in (summands, summands[::-1]):
            if are_same(part.exponent, own.exponent):
                return Split(part.mantissa) * inv_logit(own.exponent - other.exponent)
    return None


def share(part: Scaled, summands: list[Scaled], whole: Scaled) -> Split:
    """part / whole, as in a softmax. Its limit is reached when the summands that grow as the part does dominate."""
    alike = [equal(summand.exponent, part.exponent) for summand in summands]
    leading = sum(where(same, summand.mantissa, 0.0) for same, summand in zip(alike, summands, strict=True))
    others = (Scaled(0.0).where(same, summand) for same, summand in zip(alike, summands, strict=True))
    rest, limit = reduce(add, others) / whole, ratio(part.mantissa, leading)
    return Split(limit, -rest * Scaled(limit)).where(abs(rest.value) < _NEAR_ZERO, Split(0.0, part / whole))
