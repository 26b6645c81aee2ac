"""Arithmetic on expressions that neither underflows, overflows nor rounds to 1.

A `Scaled` number has its exponent apart, so that e^-800 is not 0. A `Split` number has its limit apart as well, so
that 1 - e^-800 is not 1, and taking it from 1 gives e^-800 back. Every rule holds whatever the signs are.
"""

import math
from dataclasses import dataclass
from functools import cached_property

from rwmh_cli.compiler.graph import Value, is_literal, where
from rwmh_cli.language.functions import equal, exp, log, log1p_exp, ratio

LARGE_EXPONENT = 600.0  # e to this is far from overflow, and nothing ordinary counts beside it
_CANCELLED = 2.0**-50  # weights that were meant to add up to 1 miss it by less than this


def _times(a: Value, b: Value) -> Value:
    return 0.0 if is_literal(a, 0) or is_literal(b, 0) else a * b


def _identical(a: Value, b: Value) -> bool:
    return a is b or (type(b) is float and is_literal(a, b))


def _pick(condition: Value, a: Value, b: Value) -> Value:
    return a if _identical(a, b) else where(condition, a, b)


@dataclass(frozen=True, eq=False)
class Scaled:
    """mantissa × exp(exponent)."""

    mantissa: Value
    exponent: Value = 0.0

    @cached_property
    def value(self) -> Value:
        return self.mantissa * exp(self.exponent)

    def __neg__(self) -> "Scaled":
        return Scaled(-self.mantissa, self.exponent)

    def __mul__(self, other: "Scaled") -> "Scaled":
        return Scaled(_times(self.mantissa, other.mantissa), self.exponent + other.exponent)

    def __truediv__(self, other: "Scaled") -> "Scaled":
        return Scaled(ratio(self.mantissa, other.mantissa), self.exponent - other.exponent)

    def __add__(self, other: "Scaled") -> "Scaled":
        if is_literal(self.mantissa, 0):
            return other
        if is_literal(other.mantissa, 0):
            return self
        if _identical(self.exponent, other.exponent):
            return Scaled(self.mantissa + other.mantissa, self.exponent)
        # A term that is 0 must not set the scale, and two equal infinities have no difference.
        own, others = (where(equal(term.mantissa, 0.0), -math.inf, term.exponent) for term in (self, other))
        shrink = exp(where(equal(own, others), 0.0, -abs(own - others)))
        less = own < others
        mantissa = where(less, other.mantissa + self.mantissa * shrink, self.mantissa + other.mantissa * shrink)
        return Scaled(mantissa, where(less, others, own))

    def where(self, condition: Value, otherwise: "Scaled") -> "Scaled":
        mantissa = _pick(condition, self.mantissa, otherwise.mantissa)
        return Scaled(mantissa, _pick(condition, self.exponent, otherwise.exponent))


@dataclass(frozen=True, eq=False)
class Split:
    """base + tail, where the base is an ordinary number: for a probability, the nearer of 0 and 1."""

    base: Value
    tail: Scaled = Scaled(0.0)

    @cached_property
    def value(self) -> Value:
        return self.base + self.tail.value

    @cached_property
    def _tail_alone(self) -> Value:
        swamped = (self.tail.exponent > LARGE_EXPONENT) & (abs(self.tail.mantissa) > 0.0)
        return equal(where(swamped, 0.0, self.base), 0.0)

    @cached_property
    def scaled(self) -> Scaled:
        if is_literal(self.base, 0):
            return self.tail
        if is_literal(self.tail.mantissa, 0):
            return Scaled(self.base)
        return self.tail.where(self._tail_alone, Scaled(self.value))

    @cached_property
    def log(self) -> Value:
        if is_literal(self.base, 0):
            return log(self.tail.mantissa) + self.tail.exponent
        if is_literal(self.base, 1) and is_literal(self.tail.mantissa, 1):
            return log1p_exp(self.tail.exponent)
        # What adding the tail rounded away is put back, as in log1p.
        lost = ratio(self.tail.value - (self.value - self.base), self.value)
        return log(self.scaled.mantissa) + where(
            self._tail_alone, self.tail.exponent, where(abs(lost) < 1.0, lost, 0.0)
        )

    def __neg__(self) -> "Split":
        return Split(-self.base, -self.tail)

    def __add__(self, other: "Split") -> "Split":
        base = self.base + other.base
        if not (is_literal(self.base, 0) or is_literal(other.base, 0)):
            base = where(abs(base) < _CANCELLED * abs(self.base), 0.0, base)
        return Split(base, self.tail + other.tail)

    def __mul__(self, other: "Split") -> "Split":
        return Split(_times(self.base, other.base), Scaled(self.base) * other.tail + self.tail * other.scaled)

    def __truediv__(self, other: "Split") -> "Split":
        has_limit = abs(other.tail.value) < abs(other.base)
        base = where(has_limit, ratio(self.base, other.base), 0.0)
        remainder = Scaled(where(has_limit, 0.0, self.base)) + self.tail + -other.tail * Scaled(base)
        return Split(base, remainder / other.scaled)

    def where(self, condition: Value, otherwise: "Split") -> "Split":
        return Split(_pick(condition, self.base, otherwise.base), self.tail.where(condition, otherwise.tail))
