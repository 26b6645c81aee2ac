"""What a costly black box would pay: calls of its function until a default run is ok, beside emcee's best move."""

import math
import warnings

import numpy as np
import polars as pl
from black_boxes import BLACK_BOXES
from hard_cases import STANDARD_ERRORS, target_of
from timing import show

from rwmh_cli import sample
from rwmh_cli.analysis.diagnostics import diagnose

SEEDS = 5
GOAL_ESS = 1000  # what a run needs to be ok
# The slowest move's autocorrelation time is about 200 steps, so its ESS is still some hundreds.
WALKERS, EMCEE_STEPS = 32, 3000
WORST_MEAN = "Worst mean, in SEs"


class Counted:
    def __init__(self, function):
        self.function, self.calls = function, 0

    def __call__(self, point):
        self.calls += 1
        return self.function(point)


def worst_mean(means, standard_errors, reference):
    """The largest error of a mean, in combined standard errors."""
    errors = np.asarray(means) - reference["mean"].to_numpy()
    return np.max(np.abs(errors) / np.hypot(standard_errors, reference["mcse_mean"].to_numpy()))


def run_ours(function, parameters, reference, seed):
    """A row of figures, and the draws."""
    counted = Counted(function)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # of a run that stops at its limit, which is tallied
        result = sample(target=counted, parameters=parameters, seed=seed, progress=False)
    estimates = result.estimates
    figures = {
        "ok": result.summary["verdict"][0] == "ok",
        "error": worst_mean(estimates["mean"], estimates["mcse_mean"].to_numpy(), reference),
        "calls": counted.calls,
        "calls_a_draw": result.moves["evaluations"].sum() / result.summary["ess"][0],
    }
    return figures, np.concatenate(result.cells[0].draws)


def emcee_moves():
    from emcee import moves

    return {
        "Stretch": moves.StretchMove(),
        "Differential evolution": moves.DEMove(),
        "Kernel density": moves.KDEMove(),
    }


def run_emcee(function, parameters, reference, starts, move):
    """Calls for an effective draw, and the worst mean's error. As with ours, a point out of bounds costs no call."""
    import emcee

    declared = target_of({"target": function, "parameters": parameters}).parameters
    lower, upper = np.array([(one.lower, one.upper) for one in declared for _ in one.names]).T
    counted = Counted(function)

    def log_density(point):
        return counted(point) if np.all((lower < point) & (point < upper)) else -math.inf

    ensemble = emcee.EnsembleSampler(*starts.shape, log_density, moves=move)
    ensemble.run_mcmc(emcee.State(starts, random_state=np.random.RandomState(1).get_state()), EMCEE_STEPS)
    draws = ensemble.get_chain().T  # parameter, walker, step
    diagnosed = [diagnose(own) for own in draws]
    error = worst_mean(draws.mean(axis=(1, 2)), [own.mcse_mean for own in diagnosed], reference)
    return counted.calls / min(own.ess_bulk for own in diagnosed), error


def measure(name, folder, seeds):
    """Our row of figures, and emcee's."""
    function, parameters = BLACK_BOXES[name](folder)
    reference = pl.read_csv(folder / "reference.csv")
    pairs = [run_ours(function, parameters, reference, seed) for seed in range(1, seeds + 1)]
    runs = pl.DataFrame([figures for figures, _ in pairs])
    right = runs["ok"] & (runs["error"] <= STANDARD_ERRORS)

    # The walkers start at our best run's draws, which spares emcee the search and the warm-up that we pay for.
    _, draws = min(pairs, key=lambda pair: (not pair[0]["ok"], pair[0]["error"]))
    starts = np.random.default_rng(1).choice(draws, WALKERS, replace=False)
    calls, errors = {}, []
    for label, move in emcee_moves().items():
        calls[label], error = run_emcee(function, parameters, reference, starts, move)
        errors.append(error)

    ours = {
        "Posterior": name,
        "ok and right": f"{right.sum()} of {seeds}",
        WORST_MEAN: runs["error"].max(),
        "Most in a run": runs["calls"].max(),
        "All told": runs["calls"].median(),
        "After warm-up, a draw": runs["calls_a_draw"].median(),
        "emcee's best, to ESS 1,000": GOAL_ESS * min(calls.values()),
    }
    return ours, {"Posterior": name, WORST_MEAN: max(errors), **calls}


def show_with_means(title, rows):
    """Adds the geometric mean of each count of evaluations."""
    table = pl.DataFrame(rows)
    means = table.select(pl.exclude("Posterior", "ok and right", WORST_MEAN).log().mean().exp()).row(0, named=True)
    last_row = ["Geometric mean", *(means.get(heading, "") for heading in table.columns[1:])]
    show(title, table.columns, [*table.rows(), last_row])


def main(reference, seeds=None):
    measured = []
    for name in BLACK_BOXES:
        folder = reference and reference / "posteriors" / name
        if folder and (folder / "data.csv").exists():
            measured.append(measure(name, folder, seeds or SEEDS))
        else:
            print(f"{name} is skipped: it needs posteriors/{name}/data.csv in the folder that RWMH_REFERENCE names.")
    if measured:
        ours, theirs = zip(*measured, strict=True)
        show_with_means("Evaluations of a black box in the median run, all told and for an effective draw", ours)
        show_with_means("emcee's evaluations for an effective draw, by move, starting in the posterior", theirs)
