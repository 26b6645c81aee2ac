"""Hierarchical models with every default: whether they come out right, and how soon beside nutpie."""

import math
import re
import statistics
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import nutpie_peer
import polars as pl
import yaml
from hierarchies import logistic
from simulated_groups import FOR_A_GRADIENT, SIMULATED
from timing import RWMH, process, show

from rwmh_cli import sample

REFERENCE_MODELS = ("eight_schools", "seeds", "pilots", "rats", "radon", "irt", "lsat")
SEEDS, TIMED_SEEDS = range(1, 11), range(1, 4)
ESS = 1000
ITERATIONS_FOR_A_RATE = 200_000  # of a model that could take minutes to be ok


def outside(reference, name):
    folder = reference / "posteriors" / name
    return yaml.safe_load((folder / "config.yaml").read_text())["target"] | {"data": str(folder / "data.csv")}


def simulated(scratch, simulate):
    data, target = simulate(np.random.default_rng(1))
    pl.DataFrame(data).write_csv(path := scratch / f"{simulate.__name__}.csv")
    return target | {"data": str(path)}


def timed(target, seed, **options):
    began = time.perf_counter()
    with warnings.catch_warnings(action="ignore"):
        result = sample(target=target, seed=seed, progress=False, **options)
    least_ess = min(result.estimates["ess_bulk"].min(), result.estimates["ess_tail"].min())
    return time.perf_counter() - began, least_ess, result


def worst_mean(result, reference, name):
    """In combined standard errors. A mean that is left out for its heavy tail has none."""
    ours = {re.sub(r"[][]", "", row["parameter"]): row for row in result.estimates.to_dicts()}
    theirs = pl.read_csv(reference / "posteriors" / name / "reference.csv").to_dicts()
    pairs = [(ours[key], row) for row in theirs if (key := re.sub(r"[][]", "", row["parameter"])) in ours]
    return max(
        abs(a["mean"] - b["mean"]) / math.hypot(a["mcse_mean"], b["mcse_mean"]) for a, b in pairs if a["mcse_mean"]
    )


def accuracy(reference):
    rows = []
    for name in REFERENCE_MODELS:
        seconds, _, results = zip(*(timed(outside(reference, name), seed) for seed in SEEDS), strict=True)
        good = sum(result.summary["verdict"][0] == "ok" for result in results)
        worst = max(worst_mean(result, reference, name) for result in results)
        rows.append([name, f"{good} of {len(SEEDS)}", worst, statistics.median(seconds)])
    show("Reference hierarchies, through sample", ["Posterior", "ok", "Worst mean, in SEs", "Seconds to ok"], rows)


def seconds_to_ess(target, **options):
    """As the peer is timed: the search and warm-up, and the sampling that reaches the ESS, with no diagnostics."""
    found = []
    for seed in TIMED_SEEDS:
        _, ess, result = timed(target, seed, **options)
        needed, ran = result.summary["iterations"][0] * ESS / ess, []
        for iterations in (2, round(min(needed, ITERATIONS_FOR_A_RATE))):
            began = time.perf_counter()
            sample(target=target, seed=seed, iterations=iterations, traces="none", progress=False)
            ran.append(time.perf_counter() - began)
        found.append(ran[1] + (ran[1] - ran[0]) * (needed / iterations - 1))
    return statistics.median(found)


def whole_commands(scratch, name, target, centred):
    """Ours has nothing compiled for it, and includes its files and figures."""
    (scratch / "groups.yaml").write_text(yaml.safe_dump({"target": target, "seed": 1}, sort_keys=False))
    cache = scratch / f"cache_{name}_{Path(target['data']).stem}"
    ours = process([*RWMH, "run", "groups.yaml", "--overwrite"], scratch, RWMH_CACHE_DIR=str(cache))[0]
    form = "centred" if centred else "non-centred"
    return ours, process([sys.executable, nutpie_peer.__file__, name, target["data"], form], scratch)[0]


def beside_nutpie(scratch, title, targets):
    rows = []
    for name, target in targets.items():
        peer, ours = nutpie_peer.measure(name, target["data"]), seconds_to_ess(target)
        command, script = whole_commands(scratch, name, target, peer["centred"])
        rows.append(
            [name, ours, peer["to_ess_1000_s"], peer["to_ess_1000_s"] / ours, command, script, script / command]
        )
    means = [statistics.geometric_mean(row[column] for row in rows) for column in (3, 6)]
    rows.append(["Geometric mean", "", "", means[0], "", "", means[1]])
    show(title, ["Posterior", "rwmh, s", "nutpie, s", "Ratio", "Command, s", "Script, s", "Ratio"], rows)


def where_a_gradient_is_better(scratch):
    rows = []
    for simulate in FOR_A_GRADIENT:
        target = simulated(scratch, simulate)
        ours = seconds_to_ess(target, iterations=ITERATIONS_FOR_A_RATE, thin=100)
        theirs = nutpie_peer.measure(simulate.__name__, target["data"])["to_ess_1000_s"]
        rows.append([simulate.__name__, ours, theirs, theirs / ours])
    show("Models that suit a gradient, to ESS 1,000", ["Posterior", "rwmh, s", "nutpie, s", "Ratio"], rows)


def many_groups(scratch):
    rows = []
    for groups in (2500, 10_000):
        target, out = logistic(np.random.default_rng(1), groups, 10 * groups), scratch / f"many_{groups}"
        pl.DataFrame(target["data"]).write_csv(scratch / "many.csv")
        (scratch / "many.yaml").write_text(yaml.safe_dump({"target": target | {"data": "many.csv"}, "seed": 1}))
        seconds, peak = process([*RWMH, "run", "many.yaml", "--out", out], scratch)
        disk = sum(path.stat().st_size for path in out.rglob("*")) / 1e6
        rows.append([groups, 10 * groups, pl.read_csv(out / "summary.csv")["verdict"][0], seconds, peak, disk])
    show("A logistic model, as a whole command", ["Groups", "Rows", "Verdict", "Seconds", "Peak MB", "Disk MB"], rows)


def main(scratch, reference):
    if reference:
        accuracy(reference)
        beside_nutpie(scratch, "Reference hierarchies", {name: outside(reference, name) for name in REFERENCE_MODELS})
    beside_nutpie(scratch, "Simulated hierarchies", {own.__name__: simulated(scratch, own) for own in SIMULATED})
    many_groups(scratch)
    where_a_gradient_is_better(scratch)
