"""`sample`, warm, beside the baselines: nanoseconds a step, at the headline sizes and at others."""

from dataclasses import replace

import numpy as np
import peers
from peers import WORKLOADS, Workload
from timing import best_seconds, show

from rwmh_cli import sample
from rwmh_cli.moves.families import FAMILIES
from rwmh_cli.targets.named import NAMED_TARGETS


def iterations_for(steps, each):
    """In whole blocks of 50, as the JAX loop takes them."""
    return steps // each // 50 * 50


def four_chains(dim):
    iterations = 750_000 if dim == 1 else iterations_for(600_000, dim)
    return Workload(4, iterations, "normal", (2.4 / dim**0.5,), dim=dim)


OTHERS = {
    **{
        f"{n:,} chain(s)": Workload(n, iterations_for(3_000_000, n), "normal", (2.4,))
        for n in (1, 3, 4, 5, 16, 17, 5000)
    },
    **{f"4 chains, dim {dim}": four_chains(dim) for dim in (2, 7, 300)},
    "4 chains, 30 rows": Workload(4, 50_000, "normal", (0.5,), dim=5, rows=30),
    "4 chains, 100,000 rows": Workload(4, 300, "normal", (0.007,), dim=5, rows=100_000),
}
SHAPES = {"t": {"df": 4}, "gamma": {"a": 3}, "beta": {"a": 2, "b": 3}, "lognorm": {"s": 0.5}, "weibull_min": {"c": 2}}


def settings(work):
    """The config of a baseline's workload: the same target and data, from a start at 0."""
    config = {key: getattr(work, key) for key in ("chains", "iterations", "scales", "dim")}
    config |= {"proposal": work.family, "start": 0, "warmup": 0, "seed": 1}
    if work.rows:
        x, y = work.data()
        config["target"] = {
            "data": {"X": x, "y": y},
            "parameters": {"beta": {"size": work.dim}},
            "model": "beta ~ normal(0, 10)\ny ~ bernoulli_logit(dot(X, beta))",
        }
    return config | {"traces": "csv" if work.keep_draws else "none"}


def nanoseconds(repeats=7, **config):
    seconds, result = best_seconds(lambda: sample(progress=False, **config), repeats)
    return 1e9 * seconds / sum(cell.chains * cell.iterations for cell in result.cells), result


def acceptance(result):
    return np.mean([cell.acceptance for cell in result.cells])


def beside_peers(work, names):
    """Our nanoseconds a step, each peer's, and our result. A peer that accepts at another rate did other work."""
    ours, result = nanoseconds(**settings(work))
    allowed = 6 * result.summary["acceptance_se"].max() + 1e-4
    theirs = {}
    for name in names:
        theirs[name], rate = peers.measure(work, name)
        assert abs(rate - acceptance(result)) < allowed, f"{name} accepts {rate} on {work}, not {acceptance(result)}"
    return ours, theirs, result


def compare(title, workloads):
    rows = []
    for name, work in workloads.items():
        ours, theirs, result = beside_peers(work, ["blackjax", *peers.HAND_WRITTEN])
        library, by_hand = theirs.pop("blackjax"), min(theirs.values())
        ess_rate = 1e9 / ours * (result.summary["efficiency"].max() or np.nan)
        rows.append([name, ours, ess_rate, acceptance(result), library, by_hand, library / ours, by_hand / ours])
    headings = ["Workload", "rwmh, ns", "ESS a second", "Acceptance", "BlackJAX, ns", "Hand-written, ns"]
    show(title, [*headings, "× BlackJAX", "× hand-written"], rows)


def our_own_times():
    few, many = {"chains": 4, "iterations": 2_000_000}, {"chains": 64, "iterations": 400_000}
    kinds = {f"{name} steps": {"proposal": name} for name in FAMILIES}
    kinds |= {f"{name} target": {"target": {"name": name, **SHAPES.get(name, {})}} for name in NAMED_TARGETS}
    kinds["logpdf: -x^2/2"] = {"target": {"logpdf": "-x^2/2"}}
    rows = [
        [name, *(nanoseconds(3, **kind, **size, scales=1, seed=1, traces="none")[0] for size in (few, many))]
        for name, kind in kinds.items()
    ]
    show("Every family and target, without traces", ["", "4 chains, ns", "64 chains, ns"], rows)

    dims = (10, 30, 100, 300, 1000)
    costs = [
        nanoseconds(3, dim=d, scales=2.4 / d**0.5, chains=16, iterations=4_000_000 // d, traces="none")[0] / d
        for d in dims
    ]
    show("Nanoseconds a coordinate, 16 chains", [f"dim {d:,}" for d in dims], [costs])

    rows = []
    for name, work in list(WORKLOADS.items())[1:]:
        config = settings(replace(work, iterations=5 * work.iterations))
        one, two = (nanoseconds(3, **config, threads=threads)[0] for threads in (1, 2))
        rows.append([name, one, two, one / two])
    show("Two threads against one, at five times the iterations", ["Workload", "One, ns", "Two, ns", "Ratio"], rows)


def main():
    compare("The sampler", WORKLOADS)
    compare("Other sizes", OTHERS)
    our_own_times()
