"""A block of steps and log-uniforms, from SFC64 generators that run side by side."""

from collections.abc import Callable
from typing import Any

from rwmh_cli.compiler.simd import bit_rows, float_rows, inline_functions, inlined, splat
from rwmh_cli.compiler.vecmath import Number, fma, from_bits, log_unit
from rwmh_cli.engine.layout import BLOCK, NOISE_PITCH, STREAMS
from rwmh_cli.moves import families as proposals

Generator = tuple[Number, Number, Number, Number]

inline_functions(proposals)


@inlined
def next_uniform(generator: Generator) -> tuple[Generator, Number]:
    """One step of Doty-Humphrey's SFC64. The top 52 bits give the middle of one of 2^52 cells of (0, 1)."""
    a, b, c, counter = generator
    word = a + b + counter
    uniform = from_bits((word >> 12) | 0x3FF0000000000000) - (1.0 - 2.0**-53)
    return (b ^ (b >> 11), c + (c << 3), ((c << 24) | (c >> 40)) + word, counter + 1), uniform


@inlined
def uniforms_2(generator: Generator) -> tuple[Generator, tuple[Number, ...]]:
    generator, first = next_uniform(generator)
    generator, second = next_uniform(generator)
    return generator, (first, second)


@inlined
def uniforms_4(generator: Generator) -> tuple[Generator, tuple[Number, ...]]:
    generator, first = uniforms_2(generator)
    generator, second = uniforms_2(generator)
    return generator, (first[0], first[1], second[0], second[1])


@inlined
def fill_noise(
    uniforms: Callable[..., Any],
    draw_pair: Callable[..., Any],
    generators: int,
    noise: int,
    lanes: int,
    dim: int,
    shape: int,
    advance: int,
) -> None:
    """Writes `dim` rows of standard steps and one of log-uniforms.

    Without `advance` the generators stay as they were, so that a block left half-used can be made again.
    """
    shape_value = float_rows(shape, 1)[0]
    for group in range(lanes):
        words = bit_rows(generators, STREAMS) + 4 * group
        generator = (words[0], words[1], words[2], words[3])
        for k in range(dim):
            generator, u = uniforms(generator)
            out = float_rows(noise + 8 * k * NOISE_PITCH * lanes, STREAMS)
            out[group], out[lanes + group] = draw_pair(u, shape_value)
        generator, pair = uniforms_2(generator)
        out = float_rows(noise + 8 * dim * NOISE_PITCH * lanes, STREAMS)
        out[group], out[lanes + group] = log_unit(pair[0]), log_unit(pair[1])
        if advance:
            words[0], words[1], words[2], words[3] = generator


@inlined
def correlate(noise: int, lanes: int, dim: int, factor: int, band: int) -> None:
    """Multiplies a block of steps, in place, by a lower-triangular matrix (`band` is dim) or a diagonal (it is 0)."""
    pitch = 8 * NOISE_PITCH * lanes
    for part in range(lanes):
        for k in range(dim - 1, -1, -1):
            row, total = float_rows(factor, 1) + k * band, splat(0.0, BLOCK)
            for j in range(max(k - band, 0), k + 1):
                total = fma(row[j], float_rows(noise + j * pitch, BLOCK)[part], total)
            float_rows(noise + k * pitch, BLOCK)[part] = total
