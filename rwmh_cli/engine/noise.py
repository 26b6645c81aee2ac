"""The compiled function that makes a block of noise for a cycle of moves, from SFC64 generators side by side.

The noise is laid out [row][step][lane], with each move's rows after those of the move before.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from rwmh_cli.compiler.lanes import BITS, Lanes, Rows
from rwmh_cli.compiler.tracing import Count, Integer, Pointer, loop, trace
from rwmh_cli.compiler.vecmath import ONE_BITS, from_bits
from rwmh_cli.engine.layout import BLOCK, Layout
from rwmh_cli.engine.streams import STREAMS, WORDS_A_GENERATOR
from rwmh_cli.moves.move import Drawer

STEPS_A_ROW = BLOCK + 1  # the spare step keeps rows off one cache set


def noise_layout(cycle: tuple[Drawer, ...], pitch: Count) -> Layout:
    return Layout(**{f"of_move{index}": move.noise_rows(pitch) for index, move in enumerate(cycle)})


def tuning_of(tunings: Pointer, index: int) -> tuple[Rows, Integer]:
    """A move's tuning and its size, from a table of their addresses and sizes."""
    return Rows(Pointer.to(tunings[2 * index]), 1), tunings[2 * index + 1]


@cache
def noise_module(cycle: tuple[Drawer, ...]) -> str:
    def fill(
        generators: Pointer, noise: Pointer, tunings: Pointer, lanes: Integer, dim: Integer, pitch: Integer
    ) -> None:
        layout = noise_layout(cycle, pitch)
        for index, move in enumerate(cycle):
            own = noise + layout[f"of_move{index}"] * STEPS_A_ROW * lanes
            move.draw(_Noise(Rows(generators, STREAMS, BITS), own, lanes, dim, pitch), *tuning_of(tunings, index))

    return trace(fill, "pppiii")


@dataclass
class _Noise:
    """Each of `lanes` vectors of generators makes 16 draws at a time: a pair fills a place in each half of a row."""

    generators: Rows
    memory: Pointer
    lanes: Integer
    dim: Count
    pitch: Count

    def fill(self, first: Count, count: Count, uniforms: int, draw_pair: Callable[[Any], tuple[Any, Any]]) -> None:
        for part in loop(0, self.lanes):
            stored = self.generators + WORDS_A_GENERATOR * part
            generator = [Rows.holding(stored[word]) for word in range(WORDS_A_GENERATOR)]
            for row in loop(0, count):
                out = Rows(self._row(first + row), STREAMS)
                out[part], out[self.lanes + part] = draw_pair([_next_uniform(generator) for _ in range(uniforms)])
            for word, held in enumerate(generator):
                stored[word] = held[0]

    def across_steps(self) -> Iterator[Callable[[Count], Rows]]:
        for part in loop(0, self.lanes):
            yield lambda row, part=part: Rows(self._row(row), BLOCK) + part  # type: ignore[misc]

    def _row(self, row: Count) -> Pointer:
        return self.memory + row * STEPS_A_ROW * self.lanes


def _next_uniform(generator: list[Rows]) -> Lanes:
    """One step of Doty-Humphrey's SFC64. The top 52 bits give the middle of one of 2^52 parts of (0, 1)."""
    a, b, c, counter = (held[0] for held in generator)
    word = a + b + counter
    following = b ^ (b >> 11), c + (c << 3), ((c << 24) | (c >> 40)) + word, counter + 1
    for held, value in zip(generator, following, strict=True):
        held[0] = value
    return from_bits((word >> 12) | ONE_BITS) - (1.0 - 2.0**-53)
