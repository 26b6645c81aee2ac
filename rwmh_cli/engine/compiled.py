"""Joins a target, a family and the kernels into machine code."""

import ctypes
from collections.abc import Callable
from functools import cache

from rwmh_cli.compiler.jit import compile_source
from rwmh_cli.engine.layout import POINT
from rwmh_cli.engine.source import LARGEST_FIXED_DIM
from rwmh_cli.moves.families import Family

_DRIVER = """
from rwmh_cli.engine.driver import advance
from rwmh_cli.engine.layout import JOB
from rwmh_cli.compiler.simd import record_at

def entry(job):
    advance(record_at(job, JOB))
"""

_NOISE = """
from rwmh_cli.moves.families import FAMILIES
from rwmh_cli.engine.noise import fill_noise, uniforms_{uniforms} as uniforms

draw_pair = FAMILIES["{name}"].draw_pair

def entry(generators, noise, lanes, dim, shape, advance):
    fill_noise(uniforms, draw_pair, generators, noise, lanes, dim, shape, advance)
"""

_CHAIN = """
from math import inf, nan

from rwmh_cli.engine.chain import copy_rows, metropolis
from rwmh_cli.compiler.simd import *
from rwmh_cli.compiler.vecmath import *

@inlined
{log_density}
def entry(address, noise, log, first, last, dim, data):
    state = float_rows(address, {width})
    {before}
    metropolis(
        log_density, held, float_rows(noise, {noise_lanes}), float_rows(log, {width}), log,
        first, last, {dim}, {transformed}, data,
    )
    {after}
"""


def point_rows(dim: int, transformed: bool) -> int:
    return 2 * dim + 1 if transformed else dim


def state_rows(dim: int, transformed: bool) -> int:
    return POINT + 2 * point_rows(dim, transformed) + 3 * dim


@cache
def driver() -> Callable[[int], None]:
    """ctypes lets go of the interpreter lock for the length of the call."""
    return ctypes.CFUNCTYPE(None, ctypes.c_int64)(compile_source(_DRIVER))


def noise_function(family: Family) -> int:
    return compile_source(_NOISE.format(name=family.name, uniforms=family.uniforms))


def chain_function(log_density: str, width: int, noise_lanes: int, dim: int, transformed: bool) -> int:
    fixed, rows = dim <= LARGEST_FIXED_DIM, state_rows(dim, transformed)
    return compile_source(
        _CHAIN.format(
            log_density=log_density,
            width=width,
            noise_lanes=noise_lanes,
            dim=dim if fixed else "dim",
            transformed=transformed,
            before=f"held = stack_rows({rows}, {width}); copy_rows(state, held, {rows})" if fixed else "held = state",
            after=f"copy_rows(held, state, {rows})" if fixed else "",
        )
    )
