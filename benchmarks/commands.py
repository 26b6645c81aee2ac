"""Everything around the sampler: whole commands, diagnostics and files."""

import json
import sys

import polars as pl
from timing import CONFIGS, PLAIN_SCRIPT, RWMH, best_process, best_seconds, process, show

from rwmh_cli import load, run, sample
from rwmh_cli.analysis.diagnostics import diagnose

TEN_MILLION = {"scales": 2.4, "iterations": 2_500_000, "seed": 1}


def whole_commands(scratch):
    (scratch / "bad.yaml").write_text("scales: [1, -1]")
    textbook = [*RWMH, "run", CONFIGS / "ex6_4.yaml", "--overwrite"]
    model = [*RWMH, "run", CONFIGS / "logistic.yaml", "--overwrite"]
    cold = {"RWMH_CACHE_DIR": str(scratch / "cold")}
    edited = (
        "target.model=passed ~ bernoulli_logit(alpha + b_study * study - b_sleep * sleep); odds_ratio = exp(b_study)"
    )
    timed = {
        "plain_script.py": best_process([sys.executable, PLAIN_SCRIPT], scratch),
        "run ex6_4": best_process(textbook, scratch),
        "run ex6_4, cold cache": process(textbook, scratch, **cold),
        "run logistic": best_process(model, scratch, 2),
        "run logistic, newly edited": process([*model, "--set", edited], scratch, **cold),
        "run ex6_14c": best_process([*RWMH, "run", CONFIGS / "ex6_14c.yaml", "--overwrite"], scratch, 1),
        "run optimal_scaling": best_process(
            [*RWMH, "run", CONFIGS / "optimal_scaling.yaml", "--overwrite"], scratch, 1
        ),
        "sweep --family cauchy --target-acc 0.25": best_process(
            [*RWMH, "sweep", "--family", "cauchy", "--target-acc", "0.25"], scratch, 2
        ),
        "--help": best_process([*RWMH, "--help"], scratch),
        "list": best_process([*RWMH, "list"], scratch),
        "an error in a config": best_process([*RWMH, "run", "bad.yaml"], scratch, code=2),
    }
    show("Whole commands", ["Command", "Seconds", "Peak MB"], [[name, *found] for name, found in timed.items()])
    print(f"run ex6_4 takes {timed['run ex6_4'][0] / timed['plain_script.py'][0]:.2f} times the plain script.")


def after_sampling(scratch):
    from arviz_stats.base import array_stats

    draws = sample(**TEN_MILLION).cells[0].draws[..., 0]

    def with_arviz():
        ess = array_stats.ess(draws, method="bulk"), array_stats.ess(draws, method="tail", prob=(0.05, 0.95))
        return *ess, array_stats.rhat(draws), array_stats.mcse(draws)

    def write_traces():
        run(TEN_MILLION | {"figures": "none"}, scratch / "big", overwrite=True, progress=False)
        return json.loads((scratch / "big/run.json").read_text())["timings"]["sampling"]

    (ours, found), (theirs, expected) = best_seconds(lambda: diagnose(draws), 2), best_seconds(with_arviz, 1)
    assert abs(found.ess_bulk / expected[0] - 1) < 1e-6
    writing = min(write_traces() for _ in range(3))
    table = pl.read_csv(scratch / "big/traces/normal_2.4_d1.csv")
    polars = best_seconds(lambda: table.write_csv(scratch / "polars.csv"), 2)[0]
    small = 1000 * best_seconds(lambda: sample(scales=2.4, iterations=1000, progress=False), 200)[0]
    rows = [
        ["ESS, R-hat and MCSE of 1e7 draws, s", ours, "arviz-stats", theirs, theirs / ours],
        ["Sampling and writing 1e7 rows, s", writing, "Polars, writing alone", polars, polars / writing],
        ["A small sample call, ms", small, "", "", ""],
    ]
    show("After sampling", ["Work", "rwmh", "Baseline", "Its time", "Its time over ours"], rows)


def large_folders(scratch):
    rows = []
    for iterations in (250_000, 2_500_000):
        run(
            TEN_MILLION | {"iterations": iterations, "figures": "none"}, scratch / "big", overwrite=True, progress=False
        )
        diagnosing = [*RWMH, "diagnose", "big/traces/normal_2.4_d1.csv", "--out", "diagnosed", "--overwrite"]
        commands = [best_process(command, scratch, 1)[0] for command in ([*RWMH, "plot", "big"], diagnosing)]
        rows.append(
            [f"{4 * iterations:,}", *commands, best_seconds(lambda: load(scratch / "big").cells[0].draws, 1)[0]]
        )
    show("Large folders, in seconds", ["Draws", "plot", "diagnose", "load, with draws"], rows)


def main(scratch):
    whole_commands(scratch)
    after_sampling(scratch)
    large_folders(scratch)
