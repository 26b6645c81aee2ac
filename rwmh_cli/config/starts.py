"""A config's `start`: a number, a point or values by name, for all chains or in a list with an entry for each."""

from typing import Any

import numpy as np

from rwmh_cli.arrays import Floats
from rwmh_cli.targets.target import Target

WHOLE_POINT = "a point"  # the name of values that were given without one


def start_values(start: Any) -> list[dict[str, Any]]:
    if start is None:
        return [{}]
    entries = start if isinstance(start, list) else [start]
    return [entry if isinstance(entry, dict) else {WHOLE_POINT: entry} for entry in entries]


def start_numbers(start: Any) -> tuple[float, ...]:
    values = (value for entry in start_values(start) for value in entry.values())
    return tuple(number for value in values for number in (value if isinstance(value, list) else [value]))


def start_places(target: Target) -> dict[str, range]:
    """The coordinates that each name stands for."""
    elements = {name: range(position, position + 1) for position, name in enumerate(target.names)}
    return {WHOLE_POINT: range(target.dim)} | elements | {own.name: own.positions for own in target.parameters}


def gives_every_coordinate(start: Any, target: Target) -> bool:
    places = start_places(target)
    return all(len({k for name in own for k in places.get(name, ())}) == target.dim for own in start_values(start))


def given_starts(start: Any, target: Target, chains: int) -> Floats:
    """(chain, coordinate), with NaN where no value is given."""
    entries, places = start_values(start), start_places(target)
    points = np.full((len(entries), target.dim), np.nan)
    for point, values in zip(points, entries, strict=True):
        for name, value in values.items():
            point[places[name]] = value
    return np.broadcast_to(points, (chains, target.dim))
