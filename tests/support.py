"""What several test files need: the command, a view into the engine, and folders compared byte for byte."""

import ctypes
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from rwmh_cli.config.reader import read_file
from rwmh_cli.config.study import build_study, document_of
from rwmh_cli.engine.chains import Engine
from rwmh_cli.engine.compiled import noise_function
from rwmh_cli.engine.layout import BLOCK, NOISE_PITCH
from rwmh_cli.engine.mover import Mover
from rwmh_cli.engine.streams import Purpose, generator_states
from rwmh_cli.executors.threads import Threads
from rwmh_cli.moves.families import FAMILIES, Proposal

REPOSITORY = Path(__file__).parent.parent
CONFIGS = REPOSITORY / "configs"
FAULTS = REPOSITORY / "tests" / "faults"  # inputs that once gave a wrong number, wrong advice or a wrong refusal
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


def compiled_log_density(target, points):
    """What the chain loop computes at each point. NaN comes back as -inf."""
    points = np.asarray(points, float).reshape(len(points), -1)
    padded = np.resize(points, (max(len(points), 8), target.dim))  # one vector width serves every count
    engine = Engine(target, Proposal(FAMILIES["normal"]), 1, len(padded), free_scale=False)
    with Threads(1) as threads:
        chains = Mover(engine, threads).place(padded)
    return engine.logp(chains)[0, : len(points)] + engine.kernel.program.constant


def chain_noise(proposal, seed, chain, steps, dim=1):
    """The standard steps (step, coordinate) and log-uniforms that one chain gets while sampling."""
    fill = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 6)(noise_function(proposal.family))
    generators = np.ascontiguousarray(generator_states(seed, Purpose.SAMPLING, chain + 1)[chain].T)
    shape, blocks = np.array([proposal.shape]), np.zeros((-(-steps // BLOCK), dim + 1, NOISE_PITCH))
    for block in blocks:
        fill(generators.ctypes.data, block.ctypes.data, 1, dim, shape.ctypes.data, 1)
    noise = blocks[..., :BLOCK].swapaxes(1, 2).reshape(-1, dim + 1)[:steps]
    return noise[:, :dim], noise[:, dim]


def contents(folder, results_only=True):
    """A folder's files. The manifest has timings, and a checkpoint is no result."""
    paths = {path.relative_to(folder).as_posix(): path for path in Path(folder).rglob("*") if path.is_file()}
    skipped = ("run.json", "checkpoint/", "earlier/", ".rwmh.lock") if results_only else (".rwmh.lock",)
    return {name: path.read_bytes() for name, path in paths.items() if not name.startswith(skipped)}
