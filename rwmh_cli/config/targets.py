"""From a config's `target` section to a target for each dimension, with the files that it reads."""

import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from rwmh_cli.config.forms import Problem, shown
from rwmh_cli.config.reader import Document
from rwmh_cli.config.settings import (
    MOST_DIMENSIONS,
    FormulaSpec,
    ModelSpec,
    NamedSpec,
    ParameterSpec,
    PythonSpec,
)
from rwmh_cli.errors import InputError, KeywordError, suggest
from rwmh_cli.language.parameters import RESERVED_NAMES
from rwmh_cli.language.syntax import Text
from rwmh_cli.readers.data import Stated, Table
from rwmh_cli.readers.fields import DECIMAL_MARKS, folded
from rwmh_cli.targets.formula import formula_target
from rwmh_cli.targets.model import Declaration, model_target, python_target
from rwmh_cli.targets.named import NAMED_TARGETS
from rwmh_cli.targets.python import PythonDensity, PythonFile
from rwmh_cli.targets.target import Target

LARGEST_INPUT = 1 << 30  # bytes of a data or Python file
INPUTS_FOLDER = "inputs"


@dataclass(frozen=True)
class BuiltTargets:
    targets: tuple[Target, ...]
    section: dict[str, Any]  # as a run's config.yaml has it
    inputs: dict[str, bytes]  # by path within a run's folder


def build_targets(spec: Any, dims: list[int] | None, start: Any, document: Document) -> BuiltTargets:
    inputs: dict[str, bytes] = {}
    section = spec.model_dump(exclude_defaults=True) if not isinstance(spec, PythonSpec | ModelSpec) else {}
    try:
        if isinstance(spec, NamedSpec):
            keywords = _named_keywords(spec)
            targets = [_named(spec.name, dim or None, tuple(keywords.items())) for dim in dims or [0]]
            section = {"name": spec.name, **{key: value for key, value in keywords.items() if value is not None}}
        elif isinstance(spec, FormulaSpec):
            text, hints = _text(spec.logpdf, "logpdf", document), tuple(_numbers_in(start))[:100]
            targets = [formula_target(text, spec.lower, spec.upper, dim, hints) for dim in dims or [1]]
        elif isinstance(spec, PythonSpec):
            targets, section = _python(spec, dims, document, inputs)
        else:
            targets, section = _model(spec, document, inputs)
    except KeywordError as error:
        place = ("dim",) if error.keyword == "dim" else ("target", *error.keyword.split("."))
        raise Problem(place, str(error)) from None
    if dims and [target.dim for target in targets] != dims:
        raise Problem(("dim",), f"the target's parameters make it {targets[0].dim}. Remove dim.")
    if (columns := len(targets[0].column_names)) > MOST_DIMENSIONS:
        raise Problem(("target",), f"has {columns:,} parameters and reported values; the limit is {MOST_DIMENSIONS:,}.")
    return BuiltTargets(tuple(targets), section, inputs)


@lru_cache(maxsize=32)
def _named(name: str, dim: int | None, keywords: tuple[tuple[str, Any], ...]) -> Target:
    with np.errstate(all="ignore"):
        return NAMED_TARGETS[name].build(dim, **dict(keywords))


def _named_keywords(spec: NamedSpec) -> dict[str, Any]:
    named, given = NAMED_TARGETS[spec.name], spec.model_extra or {}
    for keyword in given:
        if keyword not in named.defaults:
            cure = (
                "Put dim beside target, not under it."
                if keyword == "dim"
                else f"Keywords: {', '.join(named.defaults)}."
            )
            raise Problem(("target", keyword), f"{spec.name} has no such keyword. {cure.replace(': .', ': none.')}")
    keywords = {}
    for keyword, default in named.defaults.items():
        value = given.get(keyword, default)
        if value is inspect.Parameter.empty:
            raise Problem(("target",), f"{spec.name} needs '{keyword}', as in {{name: {spec.name}, {keyword}: 2}}.")
        depth = 0 if isinstance(default, float) or default is inspect.Parameter.empty else 2
        keywords[keyword] = None if value is None else _frozen_numbers(value, depth, keyword)
    return keywords


def _frozen_numbers(value: Any, depth: int, keyword: str) -> Any:
    if isinstance(value, list | tuple) and value and depth:
        items = tuple(_frozen_numbers(item, depth - 1, keyword) for item in value)
        if len({np.shape(item) for item in items}) == 1:
            return items
    elif type(value) in (int, float) and abs(value) < 1e300:
        return float(value)
    allowed = "finite numbers, in rows of one length" if depth else "a finite number"
    raise Problem(("target", keyword), f"must be {allowed}. Found {shown(value)}.")


def _numbers_in(value: Any) -> Iterator[float]:
    if isinstance(value, float):
        yield value
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _numbers_in(item)


def _text(content: str, key: str, document: Document) -> Text:
    place = ("target", key)
    if document.name is None or place in document.flags or place[:1] in document.flags:
        return Text(content, document.origin(place) or key)
    return Text(content, document.name, document.text_lines.get(place))


def _read_input(typed: str, key: str, document: Document, inputs: dict[str, bytes]) -> tuple[Path, str]:
    """Reads a file once, so that the run and its stored copy cannot differ. Gives its path and its copy's."""
    from_flag = ("target", key) in document.flags
    path = (Path() if from_flag else document.folder) / Path(PureWindowsPath(typed).as_posix()).expanduser()
    try:
        with path.open("rb") as file:
            content = b"" if path.stat().st_size > LARGEST_INPUT or not path.is_file() else file.read()
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise Problem(("target", key), f"cannot read {path}: {reason}. The path is relative to the config.") from None
    if not content:
        raise Problem(
            ("target", key), f"{path} must be a file that is not empty, of at most {LARGEST_INPUT >> 30} GiB."
        )
    copy = f"{INPUTS_FOLDER}/{path.name}"
    inputs[copy] = content
    return path, copy


def _declarations(specs: dict[str, ParameterSpec], has_data: bool) -> list[Declaration]:
    for name, spec in specs.items():
        place = ("target", "parameters", name)
        if name in RESERVED_NAMES:
            raise Problem(place, f"the name '{name}' is reserved, as are {', '.join(RESERVED_NAMES)}. Choose another.")
        if not name.strip() or not name.isprintable() or name.endswith("]"):
            raise Problem(place, "a name is one line of text, without an index. For a vector, give a size.")
        if spec.by and (spec.size or not has_data):
            raise Problem(place, "'by' needs a model with data, and sets the size itself.")
        if spec.ordered and not (spec.size or spec.by):
            raise Problem(place, "only a vector can be ordered. Give it a size.")
    if sum(spec.size or 1 for spec in specs.values()) > MOST_DIMENSIONS:
        raise Problem(("target", "parameters"), f"may have at most {MOST_DIMENSIONS:,} elements in all.")
    return [Declaration(name, s.size, s.by, s.lower, s.upper, s.ordered) for name, s in specs.items()]


def _declared_section(specs: dict[str, ParameterSpec]) -> dict[str, Any]:
    return {name: spec.model_dump(exclude_defaults=True) or "real" for name, spec in specs.items()}


def _python(
    spec: PythonSpec, dims: list[int] | None, document: Document, inputs: dict[str, bytes]
) -> tuple[list[Target], dict[str, Any]]:
    source = stored = spec.python
    if isinstance(source, str):
        filename, _, function = (part.strip() for part in source.rpartition(":"))
        path, copy = _read_input(filename, "python", document, inputs)
        source, stored = PythonFile(path.resolve(), inputs[copy], function), f"{copy}:{function}"
    name = source.function if isinstance(source, PythonFile) else getattr(source, "__name__", "your function")
    if spec.parameters:
        forms = [spec.parameters]
    else:
        forms = [{"x": ParameterSpec.model_validate({"size": dim if dim > 1 else None})} for dim in dims or [1]]
    density = PythonDensity(source, spec.vectorized)
    section = {"python": stored, "vectorized": spec.vectorized}
    section |= {"parameters": _declared_section(spec.parameters)} if spec.parameters else {}
    return [python_target(density, name, _declarations(form, has_data=False)) for form in forms], section


def _model(spec: ModelSpec, document: Document, inputs: dict[str, bytes]) -> tuple[list[Target], dict[str, Any]]:
    data = stored = spec.data
    stated = Stated(DECIMAL_MARKS.get(spec.decimal or "", ""), spec.exact_labels, accepted=document.finished)
    if isinstance(data, str):
        path, stored = _read_input(data, "data", document, inputs)

    def read_table(wanted: set[str]) -> Table:
        if isinstance(data, dict):
            table = _inline(data, wanted, stated)
        else:
            table = Table.read(inputs[str(stored)], path.name, wanted, stated)
        for name in spec.exact_labels:
            if folded(name) not in map(folded, table.names):
                problem = f"the data has no column '{name}'. {suggest(name, table.names)}"
                raise Problem(("target", "exact_labels"), problem)
        return table

    target = model_target(
        _text(spec.model, "model", document),
        _declarations(spec.parameters, has_data=data is not None),
        None if data is None else read_table,
        {name: tuple(columns) for name, columns in spec.columns.items()},
        tuple(spec.report),
    )
    section = {"data": stored, "decimal": spec.decimal, "exact_labels": spec.exact_labels}
    section |= {"parameters": _declared_section(spec.parameters), "columns": spec.columns}
    section |= {"model": spec.model, "report": spec.report}
    return [target], {key: value for key, value in section.items() if value}


def _inline(data: dict[str, Any], wanted: set[str], stated: Stated) -> Table:
    try:
        return Table.inline(data, wanted, stated)
    except InputError as error:
        raise Problem(("target", "data"), str(error)) from None
