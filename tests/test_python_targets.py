import pickle
import threading

import numba
import numpy as np
import pytest
from support import contents, rwmh, target_of, write

from rwmh_cli import InputError, RunError, run, sample

SETTINGS = {"dim": 3, "scales": 1.2, "start": 0, "warmup": 0, "iterations": 400, "seed": 1}
SCRATCH = np.empty(3)


def plain(x):
    return -0.5 * (x * x).sum()


def altering(x):
    value = plain(x)
    x -= 1
    return value


def reusing_a_buffer(x):
    assert threading.current_thread() is threading.main_thread()
    np.square(x, out=SCRATCH)
    return -0.5 * SCRATCH.sum()


@pytest.mark.parametrize(
    "target",
    [
        plain,
        altering,
        reusing_a_buffer,
        numba.njit(plain),
        lambda x: np.array([plain(x)]),
        {"python": lambda x: -0.5 * (x * x).sum(axis=1), "vectorized": True},
    ],
)
def test_every_kind_of_function_gives_the_draws_of_the_named_target(target):
    np.testing.assert_array_equal(
        sample(target=target, threads=2, **SETTINGS).cells[0].draws, sample(**SETTINGS).cells[0].draws
    )


@pytest.mark.parametrize("chains", [2, 3, 4])
@pytest.mark.parametrize("wrong", [plain, lambda x: -0.5 * (x * x).sum(axis=0)])
def test_a_vectorised_function_that_sums_over_the_points_is_an_error(wrong, chains):
    with pytest.raises(InputError, match="one number a point"):
        sample(target=wrong, vectorized=True, chains=chains, **SETTINGS | {"dim": 4})


@pytest.mark.parametrize("returned", [None, "1", [1.0, 2.0]])
def test_a_function_must_return_one_number(returned):
    with pytest.raises(InputError, match="must return one number"):
        sample(target=lambda x: returned, **SETTINGS)


@pytest.mark.parametrize("scales", ["auto", 2])
def test_a_function_is_called_once_a_step_and_never_out_of_bounds(scales):
    seen = []

    def gamma(x):
        seen.append(x[0])
        return 2 * np.log(x[0]) - x[0]

    result = sample(target=gamma, parameters={"rate": {"lower": 0}}, scales=scales, moves="walk", search="none", seed=1)
    cell, row = result.cells[0], result.estimates.row(0, named=True)
    probes_for_rounding = 128
    assert min(seen) > 0 and len(seen) <= cell.chains * (cell.warmup + cell.iterations) + probes_for_rounding
    assert row["parameter"] == "rate" and abs(row["mean"] - 3) < 4 * row["mcse_mean"]


def test_an_exception_keeps_its_cause_and_ctrl_c_gets_through():
    def failing(error):
        def function(x):
            if x[0] > 1:
                raise error
            return plain(x)

        return function

    with pytest.raises(RunError, match=r"failed at x\[1\] = [1-9]") as raised:
        sample(target=failing(ZeroDivisionError()), **SETTINGS)
    assert isinstance(raised.value.__cause__, ZeroDivisionError)
    with pytest.raises(KeyboardInterrupt):
        sample(target=failing(KeyboardInterrupt()), **SETTINGS)


def test_the_command_shows_the_users_traceback_and_keeps_finished_work():
    write("my/model.py", "def f(x):\n    if len(x) > 1 and x[0] > 1:\n        return 1 / 0\n    return -x @ x\n")
    write("my/study.yaml", "target: {python: 'model.py:f'}\ndim: [1, 2]\nscales: 1\nstart: 0\niterations: 500\nseed: 1")
    error = rwmh("run", "my/study.yaml", "--resume", code=1).stderr
    assert 'model.py", line 3' in error and "ZeroDivisionError" in error and "x[1] = " in error
    assert "rwmh_cli" not in error and "To go on" not in error
    kept = contents("outputs/study", results_only=False)
    assert kept["traces/normal_1_d1.csv"].count(b"\n") == 1 + 4 * 500 and "checkpoint/normal_d1.npz" in kept
    write("my/model.py", "def f(x): return -x @ x")
    rwmh(*error.rpartition("start afresh with: rwmh ")[2].split(), "--set", "figures=none")
    assert contents("outputs/study/earlier/1", results_only=False) == kept


@pytest.mark.parametrize(
    ("text", "message"), [("def g(x): return 0", "no function 'f'"), ("def f(x)\n", "model.py, line 1")]
)
def test_a_file_that_does_not_give_the_function(text, message):
    write("model.py", text)
    with pytest.raises(InputError, match=message):
        sample(target={"python": "model.py:f"})


def test_a_file_travels_without_this_systems_kind_of_path():
    density = target_of({"python": f"{write('m.py', 'def f(x): return 7')}:f"}).log_density
    sent = pickle.dumps(density)
    assert b"pathlib" not in sent and pickle.loads(sent).function(0) == 7


def test_modules_beside_the_file_are_its_own_and_are_kept_with_the_run():
    def study(folder):
        return {"target": {"python": f"{folder}/m.py:f"}, "scales": 2, "iterations": 500, "seed": 1, "figures": "none"}

    for folder, centre in (("a", 0), ("b", 100)):
        write(f"{folder}/m.py", "import helper\ndef f(x): return -(x[0] - helper.CENTRE) ** 2")
        write(f"{folder}/helper.py", f"CENTRE = {centre}")
        assert run(study(folder), f"out_{folder}").estimates["mean"][0] == pytest.approx(centre, abs=1)
    write("b/helper.py", "CENTRE = 5")
    with pytest.raises(InputError, match=r"helper\.py has changed"):
        run(study("b"), "out_b", resume=True)
    run("out_b/config.yaml", "again")
    assert contents("again")["estimates.csv"] == contents("out_b")["estimates.csv"]
