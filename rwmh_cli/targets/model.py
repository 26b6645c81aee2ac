"""Builds targets from a user's formula, model or Python function."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cache, lru_cache

import numpy as np

from rwmh_cli.arrays import Floats
from rwmh_cli.compiler.graph import Expr, Value, evaluate, parameters, rebuild, split_constant, total
from rwmh_cli.errors import KeywordError, suggest
from rwmh_cli.language.expressions import CONSTANTS, Groups, Scope, Term
from rwmh_cli.language.parameters import RESERVED_NAMES, Parameter, element_names, numbered, point_of
from rwmh_cli.language.syntax import Node, Statement, Text, parse_formula, parse_model
from rwmh_cli.language.tails import keep_tails
from rwmh_cli.readers.data import Table
from rwmh_cli.readers.fields import folded
from rwmh_cli.targets.marginal import Marginal
from rwmh_cli.targets.python import PythonDensity
from rwmh_cli.targets.target import Target
from rwmh_cli.targets.unused import Line, unused_notes


@dataclass(frozen=True)
class Declaration:
    name: str
    size: int | None
    by: str | None
    lower: float
    upper: float
    ordered: bool


@lru_cache(maxsize=32)
def formula_target(text: Text, lower: float, upper: float, dim: int, starts: tuple[float, ...]) -> Target:
    tree, x = parse_formula(text), parameters(0, None)
    (one,) = keep_tails(Scope(text, {"x": Term(x)}).term(tree).value)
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

    line, log_density = " ".join(text.content.split()), total(copies, declared[0].size)
    return Target(f"logpdf {line}", declared, log_density, lambda _: marginal(), draw, terms=((line, log_density),))


def python_target(density: PythonDensity, label: str, declarations: list[Declaration]) -> Target:
    return Target(label, _declare(declarations, None)[0], density, is_model=True)


def model_target(
    text: Text,
    declarations: list[Declaration],
    read_table: Callable[[set[str]], Table] | None,
    matrices: dict[str, tuple[str, ...]],
    reported: tuple[str, ...],
) -> Target:
    """`read_table` is given the names that must be columns, which tell it where a file's header is."""
    statements = parse_model(text)
    table = read_table and read_table(_columns_used(statements, declarations, matrices))
    declared, names = _declare(declarations, table)
    for name, columns in matrices.items():
        names[name] = _matrix(name, columns, table, names)
    scope = Scope(text, names, table)
    written = [(statement, term) for statement in statements if (term := _run(statement, scope)) is not None]
    lines = [text.line_at(statement.left.at)[0].strip() for statement, _ in written]
    terms = list(zip(lines, keep_tails(*(term.value for _, term in written)), strict=True))
    mentioned = {
        node.text for s in statements for side in (s.left, s.right) for node in side.walk() if node.kind == "name"
    }
    for parameter in declared:
        if parameter.name not in mentioned:
            problem = f"'{parameter.name}' appears in no line of the model. Use it, or remove it."
            raise KeywordError(f"parameters.{parameter.name}", problem)
    if not terms:
        raise text.error(0, "The model has no line with ~ or target +=, so it defines no density.")
    assigned = [statement.left.text for statement in statements if statement.sign == "="]
    reports = tuple(_report(name, assigned, scope) for name in dict.fromkeys(reported))
    repeat = next((term.tally.repeat for _, term in written if term.tally.repeat), None)
    uses = [_use(statement, term, scope) for statement, term in written]
    return Target(
        "the model",
        declared,
        sum((term for _, term in terms), 0.0),
        reports=reports,
        terms=tuple(terms),
        is_model=True,
        refusal=str(text.error(repeat.at, repeat.problem)) if repeat else _doubtful_constant(statements, scope),
        notes=unused_notes(declared, uses, _index_columns(statements, declarations, scope)),
    )


def _doubtful_constant(statements: list[Statement], scope: Scope) -> str | None:
    """A name finds its column in any letter case, so `e` beside an unused column `E` could be either."""
    names = [node for s in statements for side in (s.left, s.right) for node in side.walk() if node.kind == "name"]
    unused = set(scope.table.names if scope.table else ()) - {node.text for node in names}
    twins = {folded(column): column for column in sorted(unused)}
    for node in names:
        name = node.text
        if name in CONSTANTS and name in twins and name not in scope.names and not scope.is_column(node):
            problem = f"'{name}' could be the constant or the column '{twins[name]}'."
            return str(
                scope.text.error(node.at, f"{problem} Write {name}() for the one, or {twins[name]} for the other.")
            )
    return None


def _use(statement: Statement, term: Term, scope: Scope) -> Line:
    # A sum over rows no longer goes by row, so the line's own names are looked at too.
    has_data = term.by_row or any(map(scope.is_column, statement.right.walk()))
    return Line(term.value, has_data, statement.left.text if statement.sign == "~" else None)


def _index_columns(statements: list[Statement], declarations: list[Declaration], scope: Scope) -> dict[str, str]:
    """For each vector with a size, a data column that indexes it or another vector of that size."""
    indexed = [node for s in statements for side in (s.left, s.right) for node in side.walk() if node.kind == "index"]
    by_size = {scope.term(node.args[0]).size: node.args[1].text for node in indexed if scope.is_column(node.args[1])}
    return {item.name: by_size[item.size] for item in declarations if item.size in by_size}


def _columns_used(
    statements: list[Statement], declarations: list[Declaration], matrices: dict[str, tuple[str, ...]]
) -> set[str]:
    defined = {"target", *matrices, *(declaration.name for declaration in declarations)}
    used = {d.by for d in declarations if d.by} | {column for columns in matrices.values() for column in columns}
    for statement in statements:
        sides = (statement.right,) if statement.sign == "=" else (statement.left, statement.right)
        used |= {node.text for side in sides for node in side.walk() if node.kind == "name"} - defined
        if statement.sign == "=":
            defined.add(statement.left.text)
    return used - set(CONSTANTS) or used


def _require_column(column: str, table: Table | None, keyword: str) -> Table:
    if table is None or column not in table.names:
        cure = suggest(column, table.names) if table else "Add data to the target."
        raise KeywordError(keyword, f"the data has no column '{column}'. {cure}")
    return table


def _declare(declarations: list[Declaration], table: Table | None) -> tuple[tuple[Parameter, ...], dict[str, Term]]:
    declared, names, offset = [], {}, 0
    for item in declarations:
        groups = None
        if item.by is not None:
            column = _require_column(item.by, table, f"parameters.{item.name}.by")
            groups = Groups(item.by, tuple(column.labels(item.by)[0]))
        labels = groups.labels if groups else None if item.size is None else numbered(item.size)
        parameter = Parameter(item.name, offset, labels, item.lower, item.upper, item.ordered)
        declared.append(parameter)
        names[item.name] = Term(parameters(offset, parameter.size), groups)
        offset = parameter.positions.stop
    return tuple(declared), names


def _matrix(name: str, columns: tuple[str, ...], table: Table | None, names: Collection[str]) -> Term:
    keyword = f"columns.{name}"
    if name in names:
        raise KeywordError(keyword, f"'{name}' is also a parameter. Rename one of them.")
    vectors = [_require_column(column, table, keyword).numbers(column) for column in columns]
    if {vector.ndim for vector in vectors} != {1} or len({len(vector) for vector in vectors}) > 1:
        raise KeywordError(keyword, "must list columns of one length.")
    return Term(np.column_stack(vectors), by_row=True)


def _run(statement: Statement, scope: Scope) -> Term | None:
    """The line's contribution to the log-density, or None for an assignment."""
    left, right, text = statement.left, statement.right, scope.text
    if statement.sign == "~":
        if right.kind != "call":
            raise text.error(right.at, "The right of ~ is one distribution, such as normal(0, 1).")
        _check_needs_no_jacobian(left, scope)
        return _summed(scope.density(right.text, right, (left, *right.args)))
    if statement.sign == "+=":
        if (left.kind, left.text) != ("name", "target"):
            raise text.error(left.at, "Only target can be on the left of +=.")
        return _summed(scope.term(right))
    if left.kind != "name":
        raise text.error(left.at, "The left of = is a new name, without an index: a line applies to whole vectors.")
    if left.text in scope.names or left.text in RESERVED_NAMES:
        reason = "already defined" if left.text in scope.names else "a reserved name"
        raise text.error(left.at, f"'{left.text}' is {reason}. Choose another name.")
    scope.names[left.text] = scope.term(right)
    return None


def _summed(term: Term) -> Term:
    return replace(term, value=total(term.expression), groups=None, unrounded=None)


def _check_needs_no_jacobian(left: Node, scope: Scope) -> None:
    value = scope.term(left).value
    if isinstance(value, Expr) and (
        left.kind not in ("name", "index") or value.op not in ("element", "span", "gather")
    ):
        raise scope.text.error(
            left.at,
            "The left of ~ must be data or a parameter: a function of parameters would need a Jacobian. "
            "Write target += name_lpdf(...) and add the log-Jacobian, or make this the parameter.",
        )


def _report(name: str, assigned: list[str], scope: Scope) -> tuple[tuple[str, ...], Value]:
    if name not in assigned:
        raise KeywordError("report", f"no line of the model assigns '{name}' with =. {suggest(name, assigned)}")
    term = scope.names[name]
    if not isinstance(term.value, Expr):
        raise KeywordError("report", f"'{name}' depends on no parameter, so it has no posterior. Remove it.")
    labels = term.groups.labels if term.groups else None if term.size is None else numbered(term.size)
    (careful,) = keep_tails(term.value)
    if not isinstance(careful, Expr) or careful.size != term.size:
        # A value such as step(exp(x)) turns out to be constant, but must still give its columns.
        careful = careful + parameters(0, None) * np.zeros(term.size or ())
    return element_names(name, labels), careful
