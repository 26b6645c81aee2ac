"""A run outlasts what goes on around it: pipes, signals, forks, settings, and other systems' habits."""

import errno
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import COMMAND, contents, posix_only, rwmh, write

from rwmh_cli import InputError, load, run, sample
from rwmh_cli.process import shell
from rwmh_cli.store import files

STUDY = {"scales": [1, 3], "iterations": 300, "seed": 1, "figures": "none"}


def python(script, code=0, **env):
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, env=os.environ | env, timeout=120)
    assert done.returncode == code, done.stderr.decode()
    return done.stdout.decode() + done.stderr.decode()


@posix_only
@pytest.mark.parametrize("redirection", ["2>&1 | true", ">&- 2>&-"])
def test_a_run_finishes_when_no_one_reads_its_output(redirection):
    run(STUDY | {"seed": 2}, "outputs/s")  # so that there is something to say before sampling, too
    write("s.yaml", json.dumps(STUDY | {"figures": "svg"}))
    subprocess.run(["bash", "-o", "pipefail", "-c", f"{shlex.join(COMMAND)} run s.yaml {redirection}"], check=True)
    assert load("outputs/s").seed == 1 and "chains.svg" in contents("outputs/s")


def test_greek_is_spelt_out_where_the_encoding_has_none():
    write("s.yaml", json.dumps(STUDY | {"proposal": "uniform", "title": "Λ or θ"}, ensure_ascii=False))
    printed = rwmh("run", "s.yaml", env={"PYTHONIOENCODING": "ascii"}).stdout
    assert "delta = 3" in printed and "Lambda or theta" in printed and "?" not in printed


def test_a_target_that_changes_the_working_directory_moves_no_results():
    away = write("away/file", "").parent.resolve()
    write("f.py", f"import os\nos.chdir({str(away)!r})\ndef f(x):\n    os.chdir({str(away)!r})\n    return -x @ x")
    for name in "ab":
        write(f"{name}.yaml", json.dumps(STUDY | {"target": {"python": "f.py:f"}}))
    assert "summary.csv" in rwmh("run", "a.yaml", "b.yaml").stdout
    home = Path.cwd()
    result = run("a.yaml", "rel")
    assert contents(home / "rel") == contents(home / "outputs/b") and result.cells[0].draws is not None
    assert [path.name for path in away.iterdir()] == ["file"]


def test_results_keep_their_draws_when_the_working_directory_changes(monkeypatch):
    results = run(STUDY, "rel"), load("rel")
    monkeypatch.chdir("rel")
    for result in results:
        np.testing.assert_array_equal(result.cells[0].draws, sample(**STUDY).cells[0].draws)
        assert result.folder == Path.cwd()


SIGNALLED = """
import os, signal, sys, threading
from rwmh_cli.compiler import jit
from rwmh_cli.cli import main
from rwmh_cli.store.traces import CsvTrace

def stop():
    signal.raise_signal(signal.SIGTERM)

class Finaliser:
    def __del__(self):
        stop()

def dropped(*_):
    Finaliser()

def disguised(*_):
    try:
        stop()
    except KeyboardInterrupt as error:
        raise OSError(str(error))

def endless(_):
    os.kill(os.getpid(), signal.SIGTERM)
    threading.Event().wait()

{patch}
sys.argv[1:] = ["run", "s.yaml"]
main()
"""


@pytest.mark.parametrize("fate", ["dropped", "disguised"])
def test_a_signal_stops_the_run_whatever_a_library_does_with_it(fate):
    write("s.yaml", json.dumps(STUDY))
    said = python(SIGNALLED.format(patch=f"CsvTrace.append = {fate}"), code=130)
    assert said.endswith(f"rwmh run s.yaml --resume{os.linesep}") and "Traceback" not in said
    assert json.loads(Path("outputs/s/run.json").read_text())["status"] == "interrupted"


@posix_only
def test_a_signal_does_not_wait_for_the_compiler(tmp_path):
    run(STUDY | {"iterations": 50}, "outputs/s")
    write("s.yaml", json.dumps(STUDY))
    said = python(
        SIGNALLED.format(patch="jit._machine_code, jit._LONG_MODULE = endless, 0"),
        code=130,
        RWMH_CACHE_DIR=str(tmp_path),
    )
    assert said.endswith("rwmh run s.yaml\n") and "Compiling" in said and " left" not in said


FORKING = f"""
import multiprocessing, polars
from rwmh_cli import RunError, run
from rwmh_cli.process import forks

def work(out):
    try:
        return len(run({STUDY}, out).summary)
    except RunError as error:
        return error

def in_a_fork(out):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        print(pool.apply(work, [out]))

forks._SECONDS_FOR_TRIAL = 60
in_a_fork("before")
work("here")
forks._SECONDS_FOR_TRIAL = 0.5
in_a_fork("after")
"""


@posix_only
def test_a_forked_pool_works_or_names_the_spawn_method():
    before, after, *_ = python(FORKING).splitlines()
    assert before == "2" and "get_context('spawn')" in after


def test_numbas_settings_do_no_harm(tmp_path):
    script = "import rwmh_cli; print(rwmh_cli.sample(scales=1, seed=1).cells[0].acceptance)"
    hostile = {"NUMBA_OPT": "0", "NUMBA_DISABLE_JIT": "1", "NUMBA_BOUNDSCHECK": "1"}
    assert len({python(script, RWMH_CACHE_DIR=str(tmp_path), **settings) for settings in (hostile, {})}) == 1


@posix_only
def test_a_name_that_is_too_long_is_called_so():
    with pytest.raises(InputError, match="File name too long"):
        run(STUDY, "a" * 300)


@posix_only
@pytest.mark.filterwarnings("ignore:flock")
@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK])
def test_a_file_system_without_locks(code, monkeypatch):
    def refuse(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr("fcntl.flock", refuse)
    for seed in (1, 2):
        assert run(STUDY, "out", seed=seed).seed == seed


def refuse_renames(monkeypatch, is_refused):
    replace = Path.replace

    def guarded(source, destination):
        if is_refused(source, destination):
            raise PermissionError(errno.EACCES, "Access is denied", str(source))
        return replace(source, destination)

    monkeypatch.setattr(Path, "replace", guarded)
    monkeypatch.setattr(files, "_SECONDS_BETWEEN_TRIES", (0, 0, 0))


def test_a_rename_that_is_refused_for_a_moment_is_tried_again(monkeypatch):
    run(STUDY, "whole")
    tries = iter(range(10**6))
    refuse_renames(monkeypatch, lambda *_: next(tries) % 3 < 2)
    run(STUDY, "out")
    assert contents("out") == contents("whole")


@pytest.mark.parametrize("change", [{}, {"seed": 2}], ids=str)
def test_a_table_that_is_open_elsewhere_is_named_and_nothing_is_lost(change, monkeypatch):
    run(STUDY, "out")
    before = contents("out", results_only=False)
    with Path("out/summary.csv").open(), pytest.raises(PermissionError, match="close it") as raised:
        if os.name != "nt":  # where holding it open is enough
            refuse_renames(monkeypatch, lambda *paths: "summary.csv" in [path.name for path in paths])
        run(STUDY | change, "out")
    assert Path(raised.value.filename).name == "summary.csv" and contents("out", results_only=False) == before


def test_commands_are_quoted_for_the_shells_of_windows(monkeypatch):
    monkeypatch.setattr(shell, "_ON_WINDOWS", True)
    assert shell.command_line("run", r"a\b.yaml", "--out", "my runs\\", "--set", "title=R&D", "--dim", "1,2") == (
        r'rwmh run a\b.yaml --out "my runs\\" --set "title=R&D" --dim "1,2"'
    )
