"""A few of the states that chains pass through before sampling, which may show a mode that they then left for good."""

import math

import numpy as np

from rwmh_cli.arrays import Floats
from rwmh_cli.engine.chains import Chains
from rwmh_cli.engine.engine import Engine

_MOST_CHAINS = 16
_FIRST_STEP, _GROWTH = 32, 1.6  # some twenty visits cover a million steps, most of them where the chain settles


def next_visit(visits: Floats) -> int:
    """The step of warm-up at which the next one is due. The first was the start."""
    return math.ceil(_FIRST_STEP * _GROWTH ** (len(visits) - 1))


def with_visit(visits: Floats | None, engine: Engine, chains: Chains) -> Floats:
    """(visit, scale, chain, log-density and then coordinates), with the present states added."""
    present = np.dstack([engine.own_logp(chains), chains["values"]])[None, :, :_MOST_CHAINS]
    return present if visits is None else np.concatenate([visits, present])
