"""What another sampler's draws show about the way that they were written down."""

from dataclasses import replace

import numpy as np

from rwmh_cli.analysis.interleaving import interleaving_lag
from rwmh_cli.analysis.surplus import departs
from rwmh_cli.readers.draws import OutsideDraws
from rwmh_cli.readers.fields import listed


def with_patterns_noted(found: OutsideDraws) -> OutsideDraws:
    found = _without_empty_columns(found)
    draws, notes, faults = found.draws, found.notes, found.faults
    if lag := interleaving_lag(draws[0]):
        faults += (
            f"The rows look interleaved: each is more like the one {lag} rows on than like the next, as when {lag} "
            "walkers take turns. Add a column that tells them apart, and name it with --chain COLUMN.",
        )
    if departing := _departing(found):
        faults += (
            f"The draws of {listed(departing)} that were cut from the longer chains are unlike those that were kept, "
            "as when a chain finds another mode. Run every chain for as long as the longest.",
        )
    # By its values alone, a sampler's setting cannot be told from a frozen parameter, so it is judged as one.
    is_frozen = (draws == draws[:, :1]).all(axis=(0, 1)) & (draws[:, 0] != draws[0, 0]).any(axis=0)
    if frozen := [found.names[k] for k in np.flatnonzero(is_frozen)]:
        notes += (f"No chain ever changes {listed(frozen)}. Leave a sampler's setting out with --ignore COLUMNS.",)
    return replace(found, notes=notes, faults=faults)


def _without_empty_columns(found: OutsideDraws) -> OutsideDraws:
    """Stan writes NaN for a generated quantity that was never set, which says nothing about the chains."""
    is_empty = np.isnan(found.draws).all(axis=(0, 1))
    if is_empty.all() or not is_empty.any():
        return found
    names = np.array(found.names)
    return replace(
        found,
        names=tuple(names[~is_empty].tolist()),
        draws=found.draws[..., ~is_empty],
        surplus=tuple(rest[:, ~is_empty] for rest in found.surplus),
        notes=(*found.notes, f"Left out columns that are NaN throughout: {listed(names[is_empty].tolist())}."),
    )


def _departing(found: OutsideDraws) -> list[str]:
    if not (surplus := [rest for rest in found.surplus if len(rest)]):
        return []
    return [
        name for k, name in enumerate(found.names) if departs(found.draws[..., k], [rest[:, k] for rest in surplus])
    ]
