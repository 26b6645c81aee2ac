"""The speeds that the project holds itself to, each as a ratio to a baseline that is timed in the same run."""

import shutil
import sys

import numpy as np
import peers
import polars as pl
import yaml
from sampler import beside_peers, four_chains
from timing import CONFIGS, PLAIN_SCRIPT, RWMH, best_process, process, show

REPEATS = 2  # of each cold command, the quicker counting
# A fixed, short run, so that compiling is what changes from row to row.
SHORT_RUN = {"warmup": 1000, "iterations": 1000, "seed": 1}
SCALAR_COUNTS = (100, 400, 1000)
POSITIVE = {"lower": 0}
# From posteriordb: nes1972-nes and irt_2pl-irt_2pl.
EDITED_MODELS = {
    "nes": {
        "parameters": {"beta": {"size": 9}, "sigma": POSITIVE},
        "model": """
            mu = (beta[1] + beta[2] * real_ideo + beta[3] * race_adj + beta[4] * (age_discrete == 2)
                  + beta[5] * (age_discrete == 3) + beta[6] * (age_discrete == 4) + beta[7] * educ1
                  + beta[8] * gender + beta[9] * income)
            partyid7 ~ normal(mu, sigma)""",
    },
    "irt": {
        "parameters": {
            "sigma_theta": POSITIVE,
            "theta": {"size": 100},
            "sigma_a": POSITIVE,
            "a": {"size": 20, "lower": 0},
            "mu_b": "real",
            "sigma_b": POSITIVE,
            "b": {"size": 20},
        },
        "model": """
            sigma_theta ~ cauchy(0, 2)
            theta ~ normal(0, sigma_theta)
            sigma_a ~ cauchy(0, 2)
            a ~ lognormal(0, sigma_a)
            mu_b ~ normal(0, 5)
            sigma_b ~ cauchy(0, 2)
            b ~ normal(mu_b, sigma_b)
            y ~ bernoulli_logit(a[item] * (theta[person] - b[item]))""",
    },
}


def simulated_data(name):
    """The columns and the number of rows of the real data."""
    rng = np.random.default_rng(1)
    if name == "nes":
        levels = {"partyid7": 7, "real_ideo": 7, "race_adj": 2, "age_discrete": 4, "educ1": 4, "gender": 2, "income": 5}
        return pl.DataFrame({column: rng.integers(1, count + 1, 1330) for column, count in levels.items()})
    item, person = np.divmod(np.arange(2000), 100)
    log_odds = rng.normal(size=100)[person] - rng.normal(size=20)[item]
    return pl.DataFrame({"y": rng.binomial(1, 1 / (1 + np.exp(-log_odds))), "item": item + 1, "person": person + 1})


def command_for(scratch, name, config):
    (scratch / f"{name}.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    return [*RWMH, "run", f"{name}.yaml", "--overwrite"]


def seconds_from(cache, command, scratch):
    """The command's time with a copy of this cache, which is left in `scratch / "used"`."""
    used = scratch / "used"
    shutil.rmtree(used, ignore_errors=True)
    shutil.copytree(cache, used)
    return process(command, scratch, RWMH_CACHE_DIR=str(used))[0]


def cold_seconds(command, scratch, repeats=REPEATS):
    empty = scratch / "no_cache"
    empty.mkdir(exist_ok=True)
    return min(seconds_from(empty, command, scratch) for _ in range(repeats))


def compiling_seconds(name, data, scratch):
    """How much longer the first run after an edit takes than the next. The edit removes a line."""
    target = {"data": str(data), **EDITED_MODELS[name]}
    last_parameter = {"nes": "sigma", "irt": "sigma_b"}[name]
    earlier = target | {"model": f"{target['model']}\ntarget += -sqrt({last_parameter})"}
    config = SHORT_RUN | {"figures": "none", "traces": "none"}
    cache = scratch / f"before_editing_{name}"
    process(command_for(scratch, name, config | {"target": earlier}), scratch, RWMH_CACHE_DIR=str(cache))
    command = command_for(scratch, name, config | {"target": target})
    first = min(seconds_from(cache, command, scratch) for _ in range(REPEATS))
    return first - min(process(command, scratch, RWMH_CACHE_DIR=str(scratch / "used"))[0] for _ in range(REPEATS))


def bounded_scalars(count):
    names = [f"p{k}" for k in range(count)]
    lines = [f"{name}~gamma({2 + k % 7},1)" for k, name in enumerate(names)]
    return {"parameters": {name: {"lower": 0} for name in names}, "model": "\n".join(lines)}


def compiling(scratch, reference):
    plain = best_process([sys.executable, PLAIN_SCRIPT], scratch, 2)[0]
    textbook = [*RWMH, "run", CONFIGS / "ex6_4.yaml", "--overwrite"]
    rows = [("run ex6_4, cold cache", cold_seconds(textbook, scratch), 1.8)]
    for name in EDITED_MODELS:
        if reference:
            title, data = name, reference / "posteriors" / name / "data.csv"
        else:
            title, data = f"{name}, on simulated data", scratch / f"{name}.csv"
            simulated_data(name).write_csv(data)
        rows.append((f"Compiling an edited {title}", compiling_seconds(name, data, scratch), 0.7))
    for count in SCALAR_COUNTS:
        command = command_for(scratch, "scalars", SHORT_RUN | {"target": bounded_scalars(count)})
        # The larger models show only that the time grows no faster than the model.
        seconds = cold_seconds(command, scratch, REPEATS if count == SCALAR_COUNTS[0] else 1)
        rows.append((f"{count:,} bounded scalars, cold cache", seconds, 4 * count / SCALAR_COUNTS[0]))
    table = [[work, seconds, seconds / plain, most] for work, seconds, most in rows]
    show(f"Compiling, against {plain:.2f} s for plain_script.py", ["Work", "Seconds", "Ratio", "At most"], table)


def sampling():
    least_ratios = {"4 chains, dim 1": 2, "4 chains, dim 230": 2}
    workloads = {"4 chains, dim 1": four_chains(1), "4 chains, dim 230": four_chains(230), **peers.WORKLOADS}
    rows = []
    for name, work in workloads.items():
        ours, theirs, _ = beside_peers(work, peers.HAND_WRITTEN)
        by_hand = min(theirs.values())
        rows.append([name, ours, by_hand, by_hand / ours, least_ratios.get(name, "")])
    show("Sampling", ["Workload", "rwmh, ns", "Hand-written, ns", "× hand-written", "At least"], rows)


def main(scratch, reference):
    compiling(scratch, reference)
    sampling()
