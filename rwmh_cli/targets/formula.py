"""Builds a target from a formula in x, of which each coordinate is an independent copy."""

import math
from functools import cache, lru_cache

import numpy as np

from rwmh_cli.arrays import Floats
from rwmh_cli.compiler.algebra import rebuild, split_constant
from rwmh_cli.compiler.graph import evaluate, parameters
from rwmh_cli.language.expressions import Scope
from rwmh_cli.language.parameters import point_of
from rwmh_cli.language.syntax import Text, parse_formula
from rwmh_cli.language.tails import tail_keeper
from rwmh_cli.language.terms import Term
from rwmh_cli.targets.factor import Factor
from rwmh_cli.targets.marginal import Marginal
from rwmh_cli.targets.target import Target


@lru_cache(maxsize=32)
def formula_target(
    text: Text, lower: float, upper: float, dim: int, starts: tuple[float, ...], variable: str = "x"
) -> Target:
    tree, x = parse_formula(text), parameters(0, None)
    written = Scope(text, {variable: Term(x)}).term(tree).value
    one = tail_keeper([written])(written)
    declared = point_of(dim, lower, upper)
    point = parameters(0, declared[0].size)
    copies = rebuild(one, lambda node: node is not x, lambda leaf: point if leaf is x else leaf)

    @cache
    def marginal() -> Marginal | None:
        from rwmh_cli.targets.normalise import normalise

        varying = split_constant(one)[0]
        typed = [sign * float(node.text) for node in tree.walk() if node.kind == "number" for sign in (1, -1)]
        hints = [hint for hint in (*typed, *starts) if math.isfinite(hint)]
        return normalise(
            lambda at: evaluate(varying, np.reshape(at, (-1, 1))).reshape(np.shape(at)), lower, upper, hints
        )

    def draw(uniforms: Floats) -> Floats | None:
        known = marginal()
        return known.quantile(uniforms) if known else None

    factor = Factor(" ".join(text.content.split()), copies, rows=dim)
    return Target(f"logpdf {factor.line}", declared, factor.log_density, lambda _: marginal(), draw, factors=(factor,))
