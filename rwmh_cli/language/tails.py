"""Rewrites a log-density so that no probability in it rounds to 0 or 1 before its log is taken.

It works on the graph, where `Phi`, `inv_logit` and hand-written links are the same few operations, and names and
indices are gone. Whatever is built from exponentials and links is carried as an extended number to the operation that
needs its digits: a log, a comparison with a limit, a division or `lgamma`. All else is left exactly as it was.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from rwmh_cli.compiler.algebra import dot, largest, total
from rwmh_cli.compiler.graph import Expr, Value, always, apply, in_order, is_literal, size_of, where
from rwmh_cli.language import links
from rwmh_cli.language.extended import LARGE_EXPONENT, Scaled, Split
from rwmh_cli.language.functions import lgamma, ratio, sqrt

_LINKS = {"erfc": links.erfc, "erf": links.erf, "tanh": links.tanh, "log1p_exp": links.log1p_exp}
_ARITHMETIC = ("add", "sub", "mul", "div", "neg", "abs", "sqrt", "where")


@dataclass(frozen=True)
class _Form:
    """One value twice over. Only a difference needs to know that exp(x) is near 1, and finding out takes time."""

    plain: Split
    for_differences: Split

    @classmethod
    def of(cls, number: Split) -> "_Form":
        return cls(number, number)

    def __neg__(self) -> "_Form":
        return _Form(-self.plain, -self.for_differences)

    def times(self, factor: Value) -> "_Form":
        return _Form(Split(factor) * self.plain, Split(factor) * self.for_differences)


def tail_keeper(roots: Iterable[Value]) -> Callable[[Value], Value]:
    """Maps each of the roots to the same function of the parameters, with its digits kept."""
    rewriter = _Rewriter()
    with np.errstate(all="ignore"):
        for node in in_order(roots):
            rewriter.visit(node)
    return rewriter.value


class _Rewriter:
    def __init__(self) -> None:
        self._values: dict[Expr, Value] = {}
        self._forms: dict[Expr, _Form] = {}
        self._carried: set[Expr] = set()  # built from exponentials or links
        self._limited: set[Expr] = set()  # of those, the ones that can round to a limit or cancel
        self._signs: dict[Expr, int] = {}

    def value(self, value: Value) -> Value:
        return self._values[value] if isinstance(value, Expr) else value

    def visit(self, node: Expr) -> None:
        self._classify(node)
        self._values[node] = self._rebuilt(node)
        if (careful := self._careful(node)) is not None:
            self._values[node] = careful

    def _is_carried(self, value: Value) -> bool:
        return isinstance(value, Expr) and value in self._carried

    def _is_limited(self, value: Value) -> bool:
        return isinstance(value, Expr) and value in self._limited

    def _is_probability(self, value: Value) -> bool:
        """Or at least like one: not negative, and with a limit."""
        return self._is_limited(value) and self._sign(value) > 0

    def _sign(self, value: Value) -> int:
        """The likely sign, or 0 for either. It only chooses between two ways to compute the same thing."""
        if isinstance(value, Expr):
            return self._signs[value]
        if always(value >= 0):
            return 1
        return -1 if always(value <= 0) else 0

    def _cancels(self, node: Expr) -> bool:
        if node.op not in ("add", "sub"):
            return False
        return self._sign(node.args[0]) * self._sign(node.args[1]) != (1 if node.op == "add" else -1)

    def _classify(self, node: Expr) -> None:
        op, args = node.op, node.args[1:] if node.op == "where" else node.args
        inherits = op in _ARITHMETIC and any(map(self._is_carried, args))
        limited = (
            op in ("erfc", "erf", "tanh", "expm1")
            or (op in (*_ARITHMETIC, "log", "log1p") and any(map(self._is_limited, args)))
            or (inherits and self._cancels(node))
            or (op == "div" and self._is_carried(args[1]) and args[1].op == "add")
        )
        if limited:
            self._limited.add(node)
        if limited or inherits or op in ("exp", "log1p_exp"):
            self._carried.add(node)
        if op == "known":
            self._signs[node] = self._sign(node.detail)
        elif op == "neg":
            self._signs[node] = -self._sign(args[0])
        elif op in ("mul", "div"):
            self._signs[node] = 1 if args[0] is args[1] else self._sign(args[0]) * self._sign(args[1])
        elif op == "sub" and is_literal(args[0], 1) and self._is_probability(args[1]):
            self._signs[node] = 1
        elif op in ("erf", "tanh", "expm1", "log", "log1p") or (inherits and self._cancels(node)):
            self._signs[node] = 0
        else:
            self._signs[node] = self._sign(args[0]) if inherits and op in ("add", "sub") else 1

    def _rebuilt(self, node: Expr) -> Value:
        if node.op == "known":
            return node.detail
        args = [self.value(arg) for arg in node.args]
        if all(new is old for new, old in zip(args, node.args, strict=True)):
            return node
        if node.op == "sum":
            return total(args[0], node.args[0].size)
        if node.op == "max":
            return largest(args[0])
        if node.op == "dot":
            return dot(node.detail, args[0] if size_of(args[0]) else args[0] + np.zeros(node.args[0].size))
        if node.op == "both":
            return args[0] & args[1]
        return where(*args) if node.op == "where" else apply(node.op, *args)

    def _careful(self, node: Expr) -> Value | None:
        """The node from its argument's extended form, where it needs one."""
        if not any(map(self._is_carried, node.args)):
            return None
        first, last = node.args[0], node.args[-1]
        if node.op == "log" and not self._stays_clear_of_zero(first):
            return self._form(first).plain.log
        if node.op == "log1p" and not self._is_probability(first):
            return self._one_plus(first).log
        if node.op == "as_float" and self._is_limited(first):
            return self._form(first).plain.value
        if node.op == "lgamma" and self._is_limited(first):
            # Near 0, lgamma(x) is -log(x).
            number = self._form(first).plain
            tiny = number.scaled.exponent < -LARGE_EXPONENT
            raised = where(tiny, number.scaled.mantissa * math.exp(-LARGE_EXPONENT), number.value)
            return lgamma(raised) - where(tiny, number.scaled.exponent + LARGE_EXPONENT, 0.0)
        if node.op in ("less", "at_most") and (is_literal(first, 0) or is_literal(last, 0)):
            return apply(node.op, *(self._form(arg).plain.scaled.mantissa for arg in node.args))
        if node.op == "at_most" and self._is_limited(first) and is_literal(last, 1):
            return self._form(first).plain.value <= 1.0
        if node.op == "less" and all(self._is_probability(arg) or is_literal(arg, 1) for arg in node.args):
            return (self._form(first).for_differences + -self._form(last).for_differences).scaled.mantissa < 0.0
        if node.op == "div" and self._is_carried(last):
            may_overflow = self._is_carried(first) and not self._is_limited(last)
            if may_overflow or (self._is_limited(last) and not self._stays_clear_of_zero(last)):
                return self._form(node).plain.value
        return None

    def _stays_clear_of_zero(self, node: Expr) -> bool:
        """A positive number plus something that is not negative, such as a squared residual, loses nothing."""
        has_floor = any(not isinstance(arg, Expr) and always(arg > 0) for arg in node.args)
        return node.op == "add" and has_floor and self._is_limited(node) and not self._cancels(node)

    def _one_plus(self, value: Value) -> Split:
        form = self._form(value)
        return Split(1.0) + (form.plain if self._sign(value) > 0 else form.for_differences)

    def _form(self, value: Value) -> _Form:
        if not self._is_carried(value):
            return _Form.of(Split(self.value(value)))
        for node in in_order([value], lambda node: node in self._carried and node not in self._forms):
            if node in self._carried and node not in self._forms:
                self._forms[node] = self._new_form(node)
        return self._forms[value]

    def _new_form(self, node: Expr) -> _Form:
        first = self.value(node.args[0])
        if node.op in _LINKS:
            return _Form.of(_LINKS[node.op](first))
        if node.op == "where":
            a, b = map(self._form, node.args[1:])
            return _Form(a.plain.where(first, b.plain), a.for_differences.where(first, b.for_differences))
        a, b = self._form(node.args[0]), self._form(node.args[-1])
        match node.op:
            case "exp":
                return _Form(Split(0.0, Scaled(1.0, first)), links.exp_of(first, a.plain.scaled))
            case "expm1":
                return _Form.of(links.exp_of(first, a.plain.scaled) + Split(-1.0))
            case "log":
                return _Form.of(Split(0.0, links.log_of(a.for_differences)))
            case "log1p":
                return _Form.of(Split(0.0, links.log_of(self._one_plus(node.args[0]))))
            case "neg":
                return -a
            case "abs":
                return a.times(where(a.plain.scaled.mantissa < 0.0, -1.0, 1.0))
            case "sqrt":
                root = Scaled(sqrt(a.plain.scaled.mantissa), 0.5 * a.plain.scaled.exponent)
                half_log = Scaled(0.5) * links.log_of(a.for_differences)
                return _Form(Split(0.0, root), links.exp_of(half_log.value, half_log))
            case "mul":
                return self._product(node, a, b)
            case "div":
                return self._quotient(node, a, b)
        b = -b if node.op == "sub" else b
        exact = a.for_differences + b.for_differences
        return _Form(exact if self._cancels(node) else a.plain + b.plain, exact)

    def _product(self, node: Expr, a: _Form, b: _Form) -> _Form:
        for factor, form in zip(node.args, (b, a), strict=True):
            if not self._is_carried(factor):
                return form.times(self.value(factor))
        return _Form(Split(0.0, a.plain.scaled * b.plain.scaled), a.for_differences * b.for_differences)

    def _quotient(self, node: Expr, a: _Form, b: _Form) -> _Form:
        divisor = node.args[1]
        if not self._is_carried(divisor):
            return a.times(ratio(1.0, self.value(divisor)))
        plain = Split(0.0, a.plain.scaled / b.plain.scaled)
        if divisor.op != "add" or self._cancels(divisor):
            return _Form(plain, a.for_differences / b.for_differences)
        summands = [self._form(summand).plain.scaled for summand in self._summands(divisor)]
        if link := links.as_inv_logit(a.plain.scaled, summands):
            return _Form.of(link)
        return _Form(plain, links.share(a.plain.scaled, summands, b.plain.scaled))

    def _summands(self, node: Expr) -> list[Value]:
        """The terms of a + b + c, which is nested to the left."""
        summands = []
        while self._is_carried(node) and node.op == "add":
            node, last = node.args if self._is_carried(node.args[0]) else node.args[::-1]
            summands.append(last)
        return [node, *summands]
