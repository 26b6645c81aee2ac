"""Posteriors that fool a local sampler: how often a default run is ok and right, or ok and wrong, and its evidence."""

import time
import warnings
from dataclasses import dataclass

import numba
import numpy as np
from hard_cases import HARD, function_of, is_right, read_answers, read_config
from timing import show

from rwmh_cli import RunError, sample

SEEDS = 20
RIGHT, WRONG, NOT_OK = "ok and right", "ok and wrong", "Not ok"
HALF_WIDTH = 1.96  # of a 95% interval, in standard errors
CLOSE_EVIDENCE = 0.1  # the project's target for the error of the log evidence


@dataclass(frozen=True)
class Trial:
    seed: int
    outcome: str
    seconds: float
    log_evidence: float | None = None
    log_evidence_se: float | None = None


def trial(config, answer, seed):
    began = time.perf_counter()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)  # of a run that stops at its limit, which is tallied
            result = sample(**config, seed=seed, progress=False)
    except RunError as error:
        print(f"Seed {seed} stopped, and counts as not ok: {error}")
        return Trial(seed, NOT_OK, time.perf_counter() - began)
    summary = result.summary.row(0, named=True)
    seconds = time.perf_counter() - began
    if summary["verdict"] != "ok":
        outcome = NOT_OK
    elif is_right(result, answer):
        outcome = RIGHT
    else:
        outcome = WRONG
    return Trial(seed, outcome, seconds, summary.get("log_evidence"), summary.get("log_evidence_se"))


def as_function(config):
    """The same study with its model hidden in a black box, which is compiled only to save time."""
    log_density = numba.njit(error_model="numpy")(function_of(config))
    log_density.compile("(float64[::1],)")  # now, so that no run's time includes it
    return config | {"target": log_density, "parameters": config["target"]["parameters"]}


def share(count, total):
    return f"{count} of {total} ({count / total:.0%})" if total else ""


def show_outcomes(title, trials, answers):
    rows, proper, improper = [], [], []
    for name, own in trials.items():
        outcomes = [trial.outcome for trial in own]
        wrong_seeds = " ".join(str(trial.seed) for trial in own if trial.outcome == WRONG)
        seconds = np.median([trial.seconds for trial in own])
        rows.append([name, *map(outcomes.count, (RIGHT, WRONG, NOT_OK)), seconds, wrong_seeds])
        kind = improper if answers[name].get("improper") else proper
        kind.extend(outcomes)
    for label, outcomes in (("All proper", proper), ("All improper", improper)):
        if outcomes:
            rows.append([label, *(share(outcomes.count(one), len(outcomes)) for one in (RIGHT, WRONG, NOT_OK))])
    show(title, ["Posterior", RIGHT, WRONG, NOT_OK, "Median seconds", "Wrong seeds"], rows)


def evidence_row(label, runs, errors, standard_errors):
    if not errors:
        return [label, share(0, runs)]
    errors = np.abs(errors)
    close, covered = np.sum(errors <= CLOSE_EVIDENCE), np.sum(errors <= HALF_WIDTH * np.array(standard_errors))
    given = len(errors)
    return [label, share(given, runs), np.median(errors), errors.max(), share(close, given), share(covered, given)]


def show_evidence(title, trials, right_values):
    """Every value that a run gives is judged, whether or not the run is ok. A right value of None means empty."""
    rows, runs, all_errors, all_standard_errors = [], 0, [], []
    for name, right in right_values.items():
        given = [trial for trial in trials[name] if trial.log_evidence is not None]
        if right is None:
            rows.append([f"{name}, where it must be empty", share(len(given), len(trials[name]))])
            continue
        errors = [trial.log_evidence - right for trial in given]
        standard_errors = [trial.log_evidence_se for trial in given]
        rows.append(evidence_row(name, len(trials[name]), errors, standard_errors))
        runs += len(trials[name])
        all_errors += errors
        all_standard_errors += standard_errors
    rows.append(evidence_row("All that have one", runs, all_errors, all_standard_errors))
    headings = ["Posterior", "Given", "Median error", "Worst error", f"Within {CLOSE_EVIDENCE}", "95% interval covers"]
    show(title, headings, rows)


def measure(form, configs, answers, evidence_key, seeds):
    trials = {
        name: [trial(config, answers[name], seed) for seed in range(1, seeds + 1)] for name, config in configs.items()
    }
    show_outcomes(f"Hard posteriors as {form}, with every default", trials, answers)
    right_values = {name: answers[name][evidence_key] for name in configs if evidence_key in answers[name]}
    show_evidence(f"Their log evidence, as {form}", trials, right_values)


def main(folder=None, seeds=None):
    folder, seeds = folder or HARD, seeds or SEEDS
    answers = read_answers(folder)
    models = {name: read_config(name, folder) for name in answers}
    measure("models", models, answers, "log_evidence", seeds)
    functions = {name: as_function(config) for name, config in models.items() if "log_integral" in answers[name]}
    measure("Python functions", functions, answers, "log_integral", seeds)
