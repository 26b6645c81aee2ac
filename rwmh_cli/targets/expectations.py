"""Gives a target the functions of its parameters whose expectations the chains are to estimate."""

from dataclasses import replace

from rwmh_cli.compiler.algebra import take
from rwmh_cli.compiler.graph import Expr, parameters
from rwmh_cli.language.expressions import CONSTANTS, Scope
from rwmh_cli.language.syntax import Node, Text, parse_formula
from rwmh_cli.language.terms import Term
from rwmh_cli.targets.model import named_elements
from rwmh_cli.targets.target import Target

MOST_EXPECTATIONS = 1000  # elements, for each of which every chain keeps some fifty running sums

_ONE_AT_A_TIME = "Give one expression here, and each other one under a name of its own."
_AVERAGES = ("P", "Pr", "Prob", "prob", "E", "I", "indicator")  # as people write them on paper
_SPREADS = ("var", "Var", "variance", "std", "cov", "Cov")
_SPREAD_CURE = "An expectation is a mean over the draws. For a variance, ask for x and x^2, or for (x - its mean)^2."


def with_expectations(target: Target, texts: dict[str, Text]) -> Target:
    expectations = []
    taken: set[str] = set()
    for name, text in texts.items():
        names, value = named_elements(name, _term(target, text))
        if repeated := taken.intersection(names):
            raise text.error(0, f"Two expectations would be called '{min(repeated)}'. Rename one of them.")
        taken.update(names)
        if len(taken) > MOST_EXPECTATIONS:
            problem = f"This brings the expectations to {len(taken):,} elements; the limit is {MOST_EXPECTATIONS:,}."
            raise text.error(0, f"{problem} Take some of a vector's elements, as in x[1:10], or their mean(...).")
        expectations.append((names, value))
    return replace(target, expectations=tuple(expectations))


def _term(target: Target, text: Text) -> Term:
    tree = parse_formula(text, _ONE_AT_A_TIME)
    # So that x[1] serves a whole list of dimensions, a lone x may be indexed too.
    as_vector = target.names == ("x",) and not target.scope and any(node.kind == "index" for node in tree.walk())
    scope = Scope(text, {"x": Term(parameters(0, 1))}) if as_vector else _scope(target, text)
    for node in tree.walk():
        _check_meaning(node, scope)
    term = scope.term(tree)
    if not isinstance(term.value, Expr):
        cure = f"Write an expression in one, such as {target.names[0]} > 0."
        raise text.error(0, f"This depends on no parameter, so there is nothing to estimate. {cure}")
    if term.tally.repeat:
        problem = f"This one number would be added to each of {term.tally.repeat.count:,} log-densities."
        raise text.error(term.tally.repeat.at, f"{problem} To add it once, put sum(...) around them.")
    return Term(take(term.value, 0)) if as_vector else term


def _scope(target: Target, text: Text) -> Scope:
    if target.scope:
        return Scope(text, target.scope.names, target.scope.table)
    return Scope(text, {own.name: Term(parameters(own.offset, own.size)) for own in target.parameters})


def _check_meaning(node: Node, scope: Scope) -> None:
    """Refuses what is written as a summary of the draws, since an expression sees one draw at a time."""
    is_unknown = node.kind == "name" and node.text not in (*scope.names, *CONSTANTS) and not scope.is_column(node)
    if node.text in _AVERAGES and (node.kind == "call" or (is_unknown and not scope.table)):
        raise scope.text.error(node.at, f"Leave out {node.text}, and write only what is averaged, as in x > 2 or x^2.")
    if is_unknown and list(scope.names) == ["x"] and not scope.table:
        cure = "The point is x, and its coordinates are x[1], x[2] and so on."
        raise scope.text.error(node.at, f"Unknown name '{node.text}'. {cure}")
    if node.kind != "call":
        return
    is_sd_of_one = node.text == "sd" and len(node.args) == 1 and (scope.term(node.args[0]).size or 1) == 1
    if node.text in _SPREADS or is_sd_of_one:
        raise scope.text.error(node.at, _SPREAD_CURE)
