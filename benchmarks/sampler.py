"""`sample`, warm, beside the baselines: nanoseconds a step, at the headline sizes and at others."""

import numpy as np
from timing import best_seconds, show

from rwmh_cli import sample
from rwmh_cli.moves.families import FAMILIES
from rwmh_cli.targets.named import NAMED_TARGETS


def workload(chains, iterations, family, scales, dim=1, rows=0, keep_draws=True):
    return locals()


HEADLINE = {
    "one_chain": workload(1, 1_000_000, "uniform", (3.0,)),
    "many_chains": workload(1024, 10_000, "normal", (2.4,)),
    "sweep": workload(16, 20_000, "cauchy", tuple(np.arange(1, 101) / 10), keep_draws=False),
    "high_dim": workload(64, 10_000, "normal", (0.3366,), dim=50, keep_draws=False),
    "logistic": workload(16, 5_000, "normal", (0.06,), dim=10, rows=1000),
}
OTHERS = {
    **{f"{n:,} chain(s)": workload(n, 3_000_000 // n // 50 * 50, "normal", (2.4,)) for n in (1, 3, 4, 5, 16, 17, 5000)},
    **{
        f"4 chains, dim {d}": workload(4, 600_000 // d // 50 * 50, "normal", (2.4 / d**0.5,), dim=d)
        for d in (2, 7, 300)
    },
    "4 chains, 30 rows": workload(4, 50_000, "normal", (0.5,), dim=5, rows=30),
    "4 chains, 100,000 rows": workload(4, 300, "normal", (0.007,), dim=5, rows=100_000),
}
SHAPES = {"t": {"df": 4}, "gamma": {"a": 3}, "beta": {"a": 2, "b": 3}, "lognorm": {"s": 0.5}, "weibull_min": {"c": 2}}


def settings(work):
    """The config of a baseline's workload: the same target and data, from a start at 0."""
    config = {key: work[key] for key in ("chains", "iterations", "scales", "dim")}
    config |= {"proposal": work["family"], "start": 0, "warmup": 0, "seed": 1}
    if work["rows"]:
        rng = np.random.default_rng(0)
        x = rng.standard_normal((work["rows"], work["dim"]))
        odds = np.exp(x @ rng.normal(0, 0.5, work["dim"]))
        config["target"] = {
            "data": {"X": x, "y": (rng.random(work["rows"]) < odds / (1 + odds)).astype(float)},
            "parameters": {"beta": {"size": work["dim"]}},
            "model": "beta ~ normal(0, 10)\ny ~ bernoulli_logit(dot(X, beta))",
        }
    return config | {"traces": "csv" if work["keep_draws"] else "none"}


def nanoseconds(repeats=7, **config):
    seconds, result = best_seconds(lambda: sample(progress=False, **config), repeats)
    return 1e9 * seconds / sum(cell.chains * cell.iterations for cell in result.cells), result


def compare(title, workloads, peers):
    rows = []
    for name, work in workloads.items():
        ours, result = nanoseconds(**settings(work))
        rate = np.mean([cell.acceptance for cell in result.cells])
        row = [name, ours, 1e9 / ours * (result.summary["efficiency"].max() or np.nan), rate]
        if peers:
            theirs = peers.measure(peers.Workload(**work))
            error = result.summary["acceptance_se"].max()
            for peer, found in theirs.items():
                assert abs(found["acceptance"] - rate) < 6 * error + 1e-4, (
                    f"{peer} accepts {found} on {name}, not {rate}"
                )
            library, by_hand = theirs["blackjax"]["ns"], min(theirs["jax"]["ns"], theirs["numba"]["ns"])
            row += [library, by_hand, library / ours, by_hand / ours]
        rows.append(row)
    headings = ["Workload", "rwmh, ns", "ESS a second", "Acceptance"]
    show(title, headings + ["BlackJAX, ns", "Hand-written, ns", "× BlackJAX", "× hand-written"] * bool(peers), rows)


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
    for name in list(HEADLINE)[1:]:
        config = settings(HEADLINE[name] | {"iterations": 5 * HEADLINE[name]["iterations"]})
        one, two = (nanoseconds(3, **config, threads=threads)[0] for threads in (1, 2))
        rows.append([name, one, two, one / two])
    show("Two threads against one, at five times the iterations", ["Workload", "One, ns", "Two, ns", "Ratio"], rows)


def main(peers):
    compare("The sampler", HEADLINE, peers)
    compare("Other sizes", OTHERS, peers)
    our_own_times()
