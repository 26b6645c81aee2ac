"""What another sampler's draws show about the way that they were written down."""

from dataclasses import replace

import numpy as np

from rwmh_cli.analysis.interleaving import interleaving_lag
from rwmh_cli.readers.draws import OutsideDraws
from rwmh_cli.readers.fields import listed


def with_patterns_noted(found: OutsideDraws) -> OutsideDraws:
    draws, notes, faults = found.draws, found.notes, found.faults
    if lag := interleaving_lag(draws[0]):
        faults += (
            f"The rows look interleaved: each is more like the one {lag} rows on than like the next, as when {lag} "
            "walkers take turns. Add a column that tells them apart, and name it with --chain COLUMN.",
        )
    # By its values alone, a sampler's setting cannot be told from a frozen parameter, so it is judged as one.
    is_frozen = (draws == draws[:, :1]).all(axis=(0, 1)) & (draws[:, 0] != draws[0, 0]).any(axis=0)
    if frozen := [found.names[k] for k in np.flatnonzero(is_frozen)]:
        notes += (f"No chain ever changes {listed(frozen)}. Leave a sampler's setting out with --ignore COLUMNS.",)
    return replace(found, notes=notes, faults=faults)
