"""A config's `scales` as numbers. A list's entries and a range's ends may be formulas in dim."""

import math
from decimal import Decimal
from typing import Any

import numpy as np

from rwmh_cli.config.forms import Problem
from rwmh_cli.config.reader import Document, Place
from rwmh_cli.config.settings import LARGEST_SCALE, MOST_CELLS, ScaleRange
from rwmh_cli.language.expressions import Scope
from rwmh_cli.language.syntax import Text, parse_formula
from rwmh_cli.language.terms import Term
from rwmh_cli.warmup.pilot import WIDE_SCALES


def stored_scales(given: Any) -> Any:
    """As a run's config.yaml has them."""
    if isinstance(given, ScaleRange):
        return given.model_dump(by_alias=True, exclude_defaults=True)
    if isinstance(given, str):
        return given
    return list(dict.fromkeys(scale if isinstance(scale, str) else scale + 0.0 for scale in given))


def scale_count(given: Any, dim: int | None, document: Document) -> int:
    """Where it depends on a dimension that is not yet known, the count that was asked for, or else 1."""
    if isinstance(given, str):
        return WIDE_SCALES if given == "wide" else 1
    is_range = isinstance(given, ScaleRange)
    entries = (given.first, given.last, given.step) if is_range else given
    if dim is None and any(isinstance(entry, str) for entry in entries):
        return (given.count or 1) if is_range else len(stored_scales(given))
    return len(set(scales_in(given, dim or 1, document)))


def scales_in(given: Any, dim: int, document: Document) -> tuple[float, ...]:
    """None where a stage finds them. A list gives one for each stored entry, even where two formulas agree."""
    if isinstance(given, str):
        return ()
    if not isinstance(given, ScaleRange):
        return tuple(_number(entry, dim, ("scales",), document) for entry in stored_scales(given))
    if (given.step is None) == (given.count is None) or (given.log and given.count is None):
        raise Problem(("scales",), "a range needs either step or count, and count when log is true.")
    first = _number(given.first, dim, ("scales", "from"), document)
    last = _number(given.last, dim, ("scales", "to"), document)
    if last < first or (given.log and first == 0):
        raise Problem(("scales", "from"), "must not be above 'to', and must be above 0 when log is true.")
    if given.step is not None:
        return _in_steps(first, last, _number(given.step, dim, ("scales", "step"), document))
    spaced = (np.geomspace if given.log else np.linspace)(first, last, given.count or 0)
    return tuple(dict.fromkeys(float(f"{scale:.12g}") for scale in spaced))


def _in_steps(first: float, last: float, step: float) -> tuple[float, ...]:
    # In decimal, so that three steps of 0.1 make 0.3.
    start, end, stride = (Decimal(repr(number)) for number in (first, last, step))
    count = math.floor((end - start) / stride) + 1 if stride else math.inf
    if count > MOST_CELLS:
        raise Problem(("scales", "step"), f"gives over {MOST_CELLS:,} scales, the limit. Take a larger step.")
    return tuple(dict.fromkeys(float(start + index * stride) for index in range(int(count))))


def _number(entry: float | str, dim: int, place: Place, document: Document) -> float:
    if not isinstance(entry, str):
        return entry + 0.0
    text = Text(entry, str(document.error(place, "")))
    with np.errstate(all="ignore"):
        value = float(Scope(text, {"dim": Term(np.float64(dim))}).term(parse_formula(text)).value)
    if not 0 <= value <= LARGEST_SCALE:
        raise Problem(place, f"{entry} is {value:g} when dim is {dim}, and a scale must be from 0 to 1e150.")
    return value + 0.0
