"""What several test files need: the command, a view into the engine, and folders compared byte for byte."""

import ctypes
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from rwmh_cli.compiler.jit import compiled
from rwmh_cli.config.reader import read_file
from rwmh_cli.config.study import build_study, document_of
from rwmh_cli.engine.chains import Chains
from rwmh_cli.engine.engine import Engine
from rwmh_cli.engine.layout import BLOCK
from rwmh_cli.engine.noise import STEPS_A_ROW, noise_layout, noise_module
from rwmh_cli.engine.streams import Purpose, generator_states
from rwmh_cli.executors.threads import Threads
from rwmh_cli.moves.walk import Walk

REPOSITORY = Path(__file__).parent.parent
CONFIGS = REPOSITORY / "configs"
FAULTS = REPOSITORY / "tests" / "faults"  # inputs that once gave a wrong number, wrong advice or a wrong refusal
WALK = Walk()
COMMAND = [sys.executable, "-m", "rwmh_cli"]

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs the signals, forks or shell of POSIX")


def rwmh(*words, code=0, env=None, **options):
    done = subprocess.run(
        [*COMMAND, *map(str, words)],
        capture_output=True,
        encoding="utf-8",
        env=os.environ | {"COLUMNS": "80", "PYTHONUTF8": "1"} | (env or {}),
        timeout=120,
        **options,
    )
    assert done.returncode == code, done.stderr
    return done


def write(name, text):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def study_from(text):
    return build_study(read_file(write("study.yaml", text)))


def target_of(target, **config):
    return build_study(document_of({"target": target, **config})).targets[0]


def engine_for(target, cycle=(WALK,), chains=8, scales=1, free_scale=False):
    return Engine(target, cycle, Chains.blank(target, cycle, scales, chains, free_scale), Threads(1))


def kernel_of(target):
    return engine_for(target, free_scale=True).kernel


def compiled_log_density(target, points):
    """What the chain loop computes at each point. NaN comes back as -inf."""
    points = np.asarray(points, float).reshape(len(points), -1)
    padded = np.resize(points, (max(len(points), 8), target.dim))  # one vector width serves every count
    engine = engine_for(target, chains=len(padded))
    return engine.own_logp(engine.place(padded))[0, : len(points)]


def cycle_noise(cycle, seed, chain, steps, dim):
    """The (step, row) noise that one chain gets while sampling. Steps are standard, with no factor."""
    fill = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 6)(compiled(noise_module(cycle)))
    generators = np.ascontiguousarray(generator_states(seed, Purpose.SAMPLING, chain + 1)[chain].T)
    rows, given = (
        noise_layout(cycle, dim).rows,
        [move.given_tuning() if move.name == "jump" else None for move in cycle],
    )
    tunings = np.array([(0, 0) if own is None else (own.ctypes.data, own.size) for own in given], np.int64)
    blocks = np.zeros((-(-steps // BLOCK), rows, STEPS_A_ROW))
    for block in blocks:
        fill(generators.ctypes.data, block.ctypes.data, tunings.ctypes.data, 1, dim, dim)
    return blocks[..., :BLOCK].swapaxes(1, 2).reshape(-1, rows)[:steps]


def chain_noise(proposal, seed, chain, steps, dim=1):
    """A walk's standard steps (step, coordinate), and its log-uniforms."""
    noise = cycle_noise((Walk(proposal),), seed, chain, steps, dim)
    return noise[:, 1:], noise[:, 0]


def contents(folder, results_only=True):
    """A folder's files. The manifest has timings, and a checkpoint is no result."""
    paths = {path.relative_to(folder).as_posix(): path for path in Path(folder).rglob("*") if path.is_file()}
    skipped = ("run.json", "checkpoint/", "earlier/", ".rwmh.lock") if results_only else (".rwmh.lock",)
    return {name: path.read_bytes() for name, path in paths.items() if not name.startswith(skipped)}
