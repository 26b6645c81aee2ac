import os
from pathlib import Path

import pytest
from hypothesis import settings

from rwmh_cli.engine.engine import Engine
from rwmh_cli.execution import runner

# Compiled code is shared between tests and their subprocesses, but not with the user's own runs.
os.environ.setdefault("RWMH_CACHE_DIR", str(Path(__file__).parent.parent / ".rwmh_cache"))
# As the command does. Idle BLAS threads that spin would make two test processes many times slower.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference():
    """The folder of outside data, which are not in the repository."""
    if not (folder := os.environ.get("RWMH_REFERENCE")):
        pytest.skip("set RWMH_REFERENCE to the folder of outside data")
    return Path(folder).resolve()  # each test runs in a folder of its own


@pytest.fixture(scope="session")
def computed():
    """The folder of tables that were computed for this project."""
    return Path(__file__).resolve().parent / "computed"


@pytest.fixture
def small_pieces(monkeypatch):
    """A run then takes 150 steps at a time, and is saved after each piece."""
    monkeypatch.setattr(Engine, "next_stop", lambda self, chains, stop: min(chains.steps + 150, stop))
    monkeypatch.setattr(runner, "_LARGEST_SHARE_SAVING", 1e9)
    monkeypatch.setattr(runner, "SECONDS_BETWEEN_SAVES", 0)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
