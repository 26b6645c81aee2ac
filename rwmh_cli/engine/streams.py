"""Random streams, keyed by (seed, purpose, chain). Every scale of a chain gets the same ones."""

from enum import IntEnum

import numpy as np

from rwmh_cli.arrays import Floats

STREAMS = 16  # generators a chain: step t of a block takes its noise from generator t % 16
WORDS_A_GENERATOR = 4


class Purpose(IntEnum):
    START = 0
    PILOT = 1
    WARMUP = 2
    SAMPLING = 3


def _words(seed: int, key: tuple[int, int], shape: tuple[int, ...]) -> np.ndarray:
    # A bit generator's raw output, unlike Generator's, is promised to stay the same across NumPy's versions.
    return np.random.PCG64(np.random.SeedSequence(seed, spawn_key=key)).random_raw(shape)


def generator_states(seed: int, purpose: Purpose, chains: int) -> np.ndarray:
    """SFC64 states shaped (chain, stream, word). A chain's do not depend on how many chains there are."""
    states = _words(seed, (purpose, 0), (chains, STREAMS, WORDS_A_GENERATOR))
    states[..., -1] = 1  # its counter
    return states


def start_uniforms(seed: int, attempt: int, chains: int, dim: int) -> Floats:
    """(chain, coordinate) uniforms on (0, 1), for placing the starts."""
    return ((_words(seed, (Purpose.START, attempt), (chains, dim)) >> 12) + 0.5) / 2.0**52
