import importlib
import socket
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from cluster_support import real_cluster
from hierarchies import slopes
from support import contents, write

from rwmh_cli import InputError, RunError, run, sample
from rwmh_cli.execution.group import GroupRun
from rwmh_cli.executors import cluster
from rwmh_cli.process.interrupts import Setback
from rwmh_cli.process.notices import Notice

pytest.importorskip("distributed")

BASE = {"seed": 1, "figures": "none"}
SLOW_FUNCTION = "import time\ndef f(x):\n    time.sleep(0.0005)\n    return -x @ x\n"


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with real_cluster(tmp_path_factory.mktemp("cluster")) as (address, _):
        yield address


@pytest.mark.parametrize(
    "study",
    [
        {"scales": [1, 2, 3], "chains": 9, "iterations": 3000, "thin": 3},
        {"scales": [1, 2, 3], "chains": 9, "iterations": 300_000, "traces": "none"},
        {
            "target": {"data": "d.csv", "parameters": {"m": "real", "s": {"lower": 0}}, "model": "y ~ normal(m, s)"},
            "warmup": 300,
            "iterations": 500,
        },
        {"target": {"python": "f.py:f"}, "scales": 1, "warmup": 50, "iterations": 200},
        {
            "dim": 3,
            "proposal": {"logpdf": "z - exp(z)", "widths": [1, 2, 3]},
            "moves": ["coordinate", "delayed", {"independent": "logistic"}, {"python": "k.py:step"}],
            "expect": "x > 1",
            "iterations": 200,
        },
        {"target": {"python": "f.py:f"}, "search": 4, "chains": 1, "iterations": 200},
        {"target": slopes(np.random.default_rng(1)), "warmup": 300, "iterations": 200},
    ],
    ids=["traces", "sums", "model", "python", "moves", "jumps", "groups"],
)
def test_results_equal_the_local_ones(study, address):
    write("d.csv", "y\n1\n2\n4\n8\n")
    write("f.py", SLOW_FUNCTION)
    write("k.py", "def step(x, scale, rng):\n    return x + scale * rng.normal(size=len(x))")
    run(BASE | study, "local")
    run(BASE | study, "remote", scheduler=address)
    assert contents("remote") == contents("local")


def test_a_users_traceback_comes_back(address):
    write("f.py", "def f(x):\n    return 1 / 0\n")
    with pytest.raises(RunError, match=r"(?s)line 2.*ZeroDivisionError"):
        sample(target={"python": "f.py:f"}, scheduler=address)


def test_a_version_mismatch_is_named(address, monkeypatch):
    monkeypatch.setattr(cluster, "__version__", "9.9")
    with pytest.raises(InputError, match=r"this is rwmh 9\.9"):
        sample(scheduler=address)


def test_another_kind_of_processor_is_reported(address, monkeypatch):
    monkeypatch.setattr(cluster, "processor", lambda: ("pentium4", "+sse2,-fma"))
    with pytest.warns(Notice, match="pentium4 without FMA.*byte for byte") as notices:
        sample(scales=1, iterations=10, scheduler=address)
    assert [notice.category for notice in notices].count(Notice) == 1


def test_a_target_that_cannot_reach_the_workers_says_why(address, monkeypatch):
    lock = threading.Lock()
    with pytest.raises(InputError, match=r"cannot be pickled.*_thread\.lock.*file\.py:function"):
        sample(target=lambda x: float(lock.locked()), scheduler=address)
    monkeypatch.syspath_prepend(write("only_here.py", "def f(x): return -x @ x").parent)
    with pytest.raises(InputError, match="A worker cannot load the target: No module named 'only_here'"):
        sample(target=importlib.import_module("only_here").f, scheduler=address)


def test_a_killed_scheduler_is_named_and_the_run_goes_on_without_it(tmp_path, monkeypatch, small_pieces):
    study, advance = BASE | {"scales": 1, "iterations": 600}, GroupRun.advance
    run(study, "local")
    with real_cluster(tmp_path, workers=1) as (address, (scheduler, _)), monkeypatch.context() as patch:
        patch.setattr(GroupRun, "advance", lambda self: (advance(self), scheduler.kill()))
        with pytest.raises(Setback, match=r"scheduler at .* was lost"):
            run(study, "remote", scheduler=address)
    run(study, "remote", resume=True)
    assert contents("remote") == contents("local")


def test_an_unreachable_scheduler_is_a_clear_error_and_writes_nothing(monkeypatch):
    monkeypatch.setattr(cluster, "_SECONDS_TO_CONNECT", 0.3)
    with socket.socket() as deaf, pytest.raises(InputError, match="No Dask scheduler answers"):
        deaf.bind(("127.0.0.1", 0))
        run(BASE, "out", scheduler=f"tcp://127.0.0.1:{deaf.getsockname()[1]}")
    assert not Path("out").exists()


@pytest.mark.slow
def test_a_worker_killed_midway_changes_nothing(tmp_path):
    write("f.py", SLOW_FUNCTION)
    study = BASE | {"target": {"python": "f.py:f"}, "scales": 1, "warmup": 0, "iterations": 8000}
    run(study, "local")
    with real_cluster(tmp_path) as (address, (_, *workers)):

        def kill_when_under_way():
            while not Path("remote/checkpoint").exists():
                time.sleep(0.05)
            time.sleep(0.3)
            workers[0].kill()

        threading.Thread(target=kill_when_under_way, daemon=True).start()
        run(study, "remote", scheduler=address)
        assert workers[0].poll() is not None
    assert contents("remote") == contents("local")
