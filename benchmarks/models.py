"""Users' posteriors with every default: whether they come out right, and how soon beside PyMC and emcee."""

import sys
from functools import partial

import numpy as np
import polars as pl
import yaml
from posteriors import MODELS, errors, posterior
from timing import RWMH, best_process, best_seconds, process, show

from rwmh_cli import sample
from rwmh_cli.analysis.diagnostics import diagnose

SEEDS = range(1, 11)
PYMC = """
import sys, numpy as np, pymc as pm
score, iq = np.loadtxt(sys.argv[1], delimiter=",", skiprows=1, unpack=True)
with pm.Model():
    beta, sigma = pm.Flat("beta", shape=2), pm.HalfCauchy("sigma", 2.5)
    pm.Normal("score", beta[0] + beta[1] * iq, sigma, observed=score)
    pm.sample(random_seed=1, progressbar=False)
"""


def accuracy(reference):
    rows = []
    for name in MODELS:
        timed = [
            best_seconds(partial(sample, target=posterior(reference, name), seed=seed, progress=False), 2)
            for seed in SEEDS
        ]
        seconds, results = np.mean([seconds for seconds, _ in timed]), [result for _, result in timed]
        mean_error, sd_error = np.max([errors(result, reference, name) for result in results], axis=0)
        good = sum(result.summary["verdict"][0] == "ok" for result in results)
        ess = np.mean([result.summary["ess"][0] for result in results])
        rows.append([name, f"{good} of {len(SEEDS)}", mean_error, 100 * sd_error, seconds, ess / seconds])
    headings = ["Posterior", "ok", "Worst mean, in SEs", "Worst sd, %", "Seconds", "Bulk ESS a second"]
    show("Reference posteriors, through sample, with warm-up and diagnostics", headings, rows)


def beside_pymc(scratch, reference):
    target = posterior(reference, "kidiq")
    (scratch / "kidiq.yaml").write_text(yaml.safe_dump({"target": target, "seed": 1}, sort_keys=False))
    ours = [*RWMH, "run", "kidiq.yaml", "--overwrite"]
    theirs = best_process([sys.executable, "-c", PYMC, target["data"]], scratch, 1)[0]
    warm, cold = best_process(ours, scratch, 2)[0], process(ours, scratch, RWMH_CACHE_DIR=str(scratch / "empty"))[0]
    rows = [["PyMC, warm", theirs, 1], ["rwmh, warm", warm, theirs / warm], ["rwmh, cold", cold, theirs / cold]]
    show("kidiq as a whole process; ours with its figures", ["Sampler", "Seconds", "Times sooner"], rows)


def beside_emcee(reference):
    import emcee

    score, iq = pl.read_csv(posterior(reference, "kidiq")["data"]).to_numpy().T.copy()

    def log_density(point):
        intercept, slope, sigma = point
        if sigma <= 0:
            return -np.inf
        residuals = score - intercept - slope * iq
        return -residuals @ residuals / (2 * sigma**2) - len(score) * np.log(sigma) - np.log1p((sigma / 2.5) ** 2)

    def ours(seed):
        parameters = {"intercept": "real", "slope": "real", "sigma": {"lower": 0}}
        return sample(target=log_density, parameters=parameters, seed=seed, progress=False).summary["ess"][0]

    def theirs(seed):
        """From a small ball at the mode, which spares it the search that ours makes."""
        ensemble = emcee.EnsembleSampler(32, 3, log_density)
        ensemble.run_mcmc([26, 0.61, 18] * np.random.default_rng(seed).normal(1, 1e-2, (32, 3)), 2000)
        return min(diagnose(own.T).ess_bulk for own in np.moveaxis(ensemble.get_chain(discard=200), 2, 0))

    rates = []
    for sampler in (ours, theirs):
        seconds, ess = np.sum([best_seconds(partial(sampler, seed), 2) for seed in range(1, 6)], axis=0)
        rates.append(ess / seconds)
    show(
        "kidiq as a plain Python function, in bulk ESS a second",
        ["rwmh", "emcee", "Ratio"],
        [[*rates, rates[0] / rates[1]]],
    )


def main(scratch, reference):
    if not reference:
        print("\nThe reference posteriors are outside data. Set RWMH_REFERENCE to their folder to time them.")
        return
    accuracy(reference)
    beside_pymc(scratch, reference)
    beside_emcee(reference)
