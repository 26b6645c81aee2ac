"""The axes that a list of targets and `vary` add to a study. Each choice of their values is a variant."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

from rwmh_cli.config.forms import Problem, shown
from rwmh_cli.config.reader import Document, Place
from rwmh_cli.config.settings import MOST_CELLS, NEVER_VARIED
from rwmh_cli.config.values import plain

Choice = tuple[int, ...]  # the position of a value on each axis


@dataclass(frozen=True)
class Axis:
    key: str
    values: list[Any]
    places: list[Place]  # where each was written


def is_of_target(key: str) -> bool:
    return key.partition(".")[0] == "target"


def axes_of(document: Document) -> list[Axis]:
    """The targets come first. A value that is repeated counts once."""
    varied = {} if document.values.get("vary") is None else document.values["vary"]
    if not isinstance(varied, dict):
        raise Problem(("vary",), f"must be keys with lists, like {{proposal.m: [0.8, 0.9]}}. Found {shown(varied)}.")
    axes = [_varied(key, values) for key, values in varied.items()]
    if isinstance(targets := document.values.get("target"), list) and "target" not in varied:
        axes.insert(0, _axis("target", targets, ("target",)))
    if (count := math.prod(len(axis.values) for axis in axes)) > MOST_CELLS:
        place = ("vary",) if varied else ("target",)
        raise Problem(place, f"makes at least {count:,} cells; the limit is {MOST_CELLS:,}. List fewer values.")
    return axes


def variant_documents(document: Document, axes: list[Axis]) -> Iterator[tuple[Choice, Document]]:
    """The last axis changes fastest. With no axes there is one variant."""
    for choice in product(*(range(len(axis.values)) for axis in axes)):
        chosen = [(axis.key, axis.values[k], axis.places[k]) for axis, k in zip(axes, choice, strict=True)]
        yield choice, document.variant(chosen)


def _varied(key: Any, values: Any) -> Axis:
    place = ("vary", key)
    if not (isinstance(key, str) and key.isprintable() and all(key.split("."))):
        raise Problem(("vary",), f"{shown(key)} is not a key. Write one as --set takes it, like proposal.m.")
    if key.partition(".")[0] in NEVER_VARIED:
        raise Problem(place, "belongs to the whole study, so it cannot be varied. Give it once, outside vary.")
    if isinstance(values, dict) and values and all(isinstance(own, list) for own in values.values()):
        raise Problem(place, f"must be a list. To vary a keyword, join the names with a dot: {key}.{min(values)}.")
    if not isinstance(values, list):
        raise Problem(place, f"must be a list of the values to try, in [ ]. Found {shown(values)}.")
    if key == "seed" and None in values:
        raise Problem(place, "must be a list of whole numbers, with none left empty.")
    axis = _axis(key, values, place)
    # Tables and file names already have a cell's dim, and no other mark of this axis.
    if key == "dim" and not all(type(value) is int for value in axis.values):
        raise Problem(place, f"must be a list of whole numbers. Found {shown(values)}.")
    return axis


def _axis(key: str, values: list[Any], place: Place) -> Axis:
    if not values:
        raise Problem(place, "is an empty list. Give at least one value.")
    values = [int(value) if _is_whole(value) else value for value in values]
    first_places: dict[str, int] = {}
    for index, value in enumerate(values):
        first_places.setdefault(json.dumps(plain(value), default=id, skipkeys=True), index)
    kept = first_places.values()
    return Axis(key, [values[index] for index in kept], [(*place, index) for index in kept])


def _is_whole(value: Any) -> bool:
    """As 1e4 is, which is read as a float."""
    return isinstance(value, float) and value.is_integer() and abs(value) <= 2**53
