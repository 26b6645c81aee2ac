"""The baseline for posteriors: nutpie's NUTS on PyMC models, given the better of each model's two forms.

    python nutpie_peer.py NAME DATA.csv centred|non-centred    # one whole script, as a user would run it

Four chains on two cores with default settings. The time to ESS 1,000 is tuning plus sampling, the latter scaled
by 1,000 over the least bulk or tail ESS. Compiling is timed apart. A form that diverges in over 1% of its draws
counts only if the other does too.
"""

import sys
import time

import arviz as az
import numpy as np
import nutpie
import pandas as pd
import pymc as pm


def effects(name, mean, sd, size, centred):
    if centred:
        return pm.Normal(name, mean, sd, shape=size)
    return pm.Deterministic(name, mean + sd * pm.Normal(f"raw_{name}", shape=size))


def eight_schools(data, centred):
    theta = effects("theta", pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5), 8, centred)
    pm.Normal("y", theta, data["se"], observed=data["y"])


def seeds(data, centred):
    a0, a1, a2, a12 = (pm.Normal(f"alpha{k}", 0, 1000) for k in (0, 1, 2, 12))
    b = effects("b", 0, pm.Gamma("tau", 0.001, 0.001) ** -0.5, 21, centred)
    odds = a0 + a1 * data["x1"] + a2 * data["x2"] + a12 * data["x1"] * data["x2"] + b
    pm.Binomial("n", data["N"], logit_p=odds, observed=data["n"])


def pilots(data, centred):
    a = effects("a", 10 * pm.Normal("mu_a"), pm.Uniform("sigma_a", 0, 100), 5, centred)
    b = effects("b", 10 * pm.Normal("mu_b"), pm.Uniform("sigma_b", 0, 100), 8, centred)
    mean = a[data["group_id"] - 1] + b[data["scenario_id"] - 1]
    pm.Normal("y", mean, pm.Uniform("sigma_y", 0, 100), observed=data["y"])


def rats(data, centred):
    count = int(data["rat"].max())
    alpha = effects("alpha", pm.Normal("mu_alpha", 0, 100), pm.HalfFlat("sigma_alpha"), count, centred)
    beta = effects("beta", pm.Normal("mu_beta", 0, 100), pm.HalfFlat("sigma_beta"), count, centred)
    rat = data["rat"] - 1
    pm.Normal("y", alpha[rat] + beta[rat] * (data["x"] - 22), pm.HalfFlat("sigma_y"), observed=data["y"])


def radon(data, centred):
    count = int(data["county_idx"].max())
    alpha = effects("alpha", pm.Normal("mu_alpha", 0, 10), pm.HalfNormal("sigma_alpha"), count, centred)
    beta = pm.Normal("beta", 0, 10, shape=2)
    mean = alpha[data["county_idx"] - 1] + data["log_uppm"] * beta[0] + data["floor_measure"] * beta[1]
    pm.Normal("y", mean, pm.HalfNormal("sigma_y"), observed=data["log_radon"])


def irt(data, centred):
    theta = effects("theta", 0, pm.HalfCauchy("sigma_theta", 2), 100, centred)
    a = pm.Deterministic("a", pm.math.exp(effects("raw_log_a", 0, pm.HalfCauchy("sigma_a", 2), 20, centred)))
    b = effects("b", pm.Normal("mu_b", 0, 5), pm.HalfCauchy("sigma_b", 2), 20, centred)
    item = data["item"] - 1
    pm.Bernoulli("y", logit_p=a[item] * (theta[data["person"] - 1] - b[item]), observed=data["y"])


def lsat(data, centred):
    alpha, theta = (
        pm.Normal("alpha", 0, 100, shape=int(data["item"].max())),
        pm.Normal("theta", shape=int(data["person"].max())),
    )
    odds = pm.HalfNormal("beta", 100, initval=1) * theta[data["person"] - 1] - alpha[data["item"] - 1]
    pm.Bernoulli("r", logit_p=odds, observed=data["r"])


def volatility(data, centred):
    tau, count = pm.HalfNormal("tau", 0.5), len(data["y"])
    if centred:
        h = pm.GaussianRandomWalk("h", sigma=tau, init_dist=pm.Normal.dist(0, 2), shape=count)
    else:
        steps = pm.math.concatenate([pm.Normal("raw_first", 0, 2, shape=1), tau * pm.Normal("raw_h", shape=count - 1)])
        h = pm.Deterministic("h", steps.cumsum())
    pm.Normal("y", 0, pm.math.exp(h / 2), observed=data["y"])


def regression(data, centred):
    x = np.column_stack([column for name, column in data.items() if name != "y"])
    pm.Normal("y", x @ pm.Normal("beta", shape=x.shape[1]), pm.HalfNormal("sigma", 2), observed=data["y"])


MODELS = {own.__name__: own for own in (eight_schools, seeds, pilots, rats, radon, irt, lsat, volatility, regression)}
ONE_FORM = {"lsat", "regression"}


def compile_model(name, path, centred):
    frame = pd.read_csv(path)
    with pm.Model() as model:
        MODELS[name]({column: frame[column].to_numpy() for column in frame}, centred)
    return nutpie.compile_pymc_model(model)


def parameters(trace):
    return trace.posterior[[name for name in trace.posterior if "raw_" not in name and not name.endswith("__")]]


def time_form(name, path, centred):
    start = time.perf_counter()
    compiled = compile_model(name, path, centred)
    compiling, runs = time.perf_counter() - start, []
    for seed in (1, 2, 3):
        start = time.perf_counter()
        trace = nutpie.sample(compiled, chains=4, cores=2, seed=seed, progress_bar=False, save_warmup=True)
        seconds = time.perf_counter() - start
        tuning, sampling = (float(stats["n_steps"].sum()) for stats in (trace.warmup_sample_stats, trace.sample_stats))
        ess = min(float(v.min()) for kind in ("bulk", "tail") for v in az.ess(parameters(trace), method=kind).values())
        needed = seconds * (tuning + sampling * 1000 / ess) / (tuning + sampling)
        runs.append((needed, float(trace.sample_stats["diverging"].mean())))
    needed, diverging = np.median(runs, axis=0)
    return {"centred": centred, "compile_s": compiling, "to_ess_1000_s": needed, "diverging": diverging}


def measure(name, path):
    forms = [time_form(name, path, centred) for centred in ((True,) if name in ONE_FORM else (True, False))]
    return min(forms, key=lambda form: (form["diverging"] > 0.01, form["to_ess_1000_s"]))


if __name__ == "__main__":
    compiled = compile_model(sys.argv[1], sys.argv[2], sys.argv[3] == "centred")
    print(az.summary(parameters(nutpie.sample(compiled, chains=4, cores=2, seed=1, progress_bar=False))))
