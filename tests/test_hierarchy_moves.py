"""The moves for groups, each by itself: they keep the target, and know the density of where they have gone."""

import numpy as np
import pytest
from hierarchies import SHAPES, logistic, random_walk
from scipy import stats
from support import cycle_noise, engine_for, target_of

from rwmh_cli.engine.streams import Purpose
from rwmh_cli.language.parameters import to_free_scale
from rwmh_cli.moves.hierarchy import carry, elements, hyperparameter
from rwmh_cli.moves.hierarchy.cycle import effects_in, hierarchical_cycle
from rwmh_cli.moves.hierarchy.rows import colours, runs_touching
from rwmh_cli.moves.walk import Walk

Y, SE = np.array([2.8, 0.8, -0.3, 0.7, -0.1, 0.1, 1.8, 1.2, -1.5]), np.linspace(0.6, 1.8, 9)
PRIORS = "mu ~ normal(0, 2); tau ~ exponential(1)"
FORMS = {
    "centred": ("real", "v ~ normal(mu, tau); y ~ normal(v, se)"),
    "non-centred": ("real", "v ~ normal(0, 1); y ~ normal(mu + tau * v, se)"),
    "lognormal": (0, "v ~ lognormal(mu, tau); y ~ normal(log(v), se)"),
}
CHAINS = 4000


def schools(form):
    lower, lines = FORMS[form]
    parameters = {"v": {"size": len(Y)} | ({} if lower == "real" else {"lower": lower}), "mu": "real"}
    parameters["tau"] = {"lower": 0}
    return target_of({"data": {"y": Y, "se": SE}, "parameters": parameters, "model": f"{PRIORS}; {lines}"})


def given_tau(tau):
    """The log of tau's unnormalised density, and the mean and sd of mu."""
    variances = SE**2 + tau[:, None] ** 2
    precision = 1 / 4 + (1 / variances).sum(axis=1)
    mean = (Y / variances).sum(axis=1) / precision
    misfit = (Y**2 / variances + np.log(variances)).sum(axis=1) - mean**2 * precision + np.log(precision)
    return -tau - misfit / 2, mean, precision**-0.5


def given_both(mu, tau):
    precision = 1 / SE**2 + 1 / tau[:, None] ** 2
    return (Y / SE**2 + mu[:, None] / tau[:, None] ** 2) / precision, precision**-0.5


GRID = np.linspace(0, 15, 30_001)
TAU_CDF = np.append(0, np.exp(given_tau((GRID[1:] + GRID[:-1]) / 2)[0]).cumsum())
TAU_CDF /= TAU_CDF[-1]


def exact_draws(form, rng):
    tau = np.interp(rng.random(CHAINS), TAU_CDF, GRID)
    mu = rng.normal(*given_tau(tau)[1:])
    theta = rng.normal(*given_both(mu, tau))
    v = {"centred": theta, "non-centred": (theta - mu[:, None]) / tau[:, None], "lognormal": np.exp(theta)}[form]
    return np.column_stack([v, mu, tau])


def least_p_value(form, points):
    """Each coordinate is standardised by its exact law given those before, so all are independent normals."""
    v, mu, tau = points[:, :-2], points[:, -2], points[:, -1]
    theta = np.log(v) if form == "lognormal" else mu[:, None] + tau[:, None] * v if form == "non-centred" else v
    (_, mean, sd), (means, sds) = given_tau(tau), given_both(mu, tau)
    scores = [stats.norm.ppf(np.interp(tau, GRID, TAU_CDF)), (mu - mean) / sd, ((theta - means) / sds).ravel()]
    return min(stats.kstest(own, "norm").pvalue for own in scores)


def moved(target, cycle, points, steps):
    # A walk that never takes part makes it a cycle of several, as these moves always are in.
    engine = engine_for(target, (*cycle, Walk(every=32)), len(points), free_scale=True)
    chains = engine.place(to_free_scale(target.parameters, points))
    chains.begin(2, Purpose.SAMPLING)
    engine.advance(chains, steps)
    return engine, chains


def after_one_kind(form, name):
    target, before = schools(form), exact_draws(form, np.random.default_rng(1))
    cycle = [move for move in hierarchical_cycle(target) if move.name == name]
    return before, moved(target, cycle, before, 31)[1]["values"][0]


@pytest.mark.parametrize("name", ["elements", "hyperparameter", "carry", "directions"])
@pytest.mark.parametrize("form", FORMS)
def test_exact_draws_move_and_stay_exact(form, name):
    before, after = after_one_kind(form, name)
    has_such_a_move = (form, name) != ("non-centred", "hyperparameter")
    assert ((abs(after - before) > 1e-9).any(axis=1).mean() > 0.5) == has_such_a_move
    assert least_p_value(form, after) > 1e-3


def without_its_slope(transform):
    return lambda parameter, free: (transform(parameter, free)[0], 0.0)


@pytest.mark.parametrize(
    ("form", "name"),
    [("centred", "carry"), ("non-centred", "carry"), ("lognormal", "elements"), ("centred", "hyperparameter")],
)
def test_that_fails_without_the_jacobian(form, name, monkeypatch):
    if name == "carry":
        monkeypatch.setattr(carry, "total", lambda *_: 0.0)
    else:
        module = elements if name == "elements" else hyperparameter
        monkeypatch.setattr(module, "from_free_scale", without_its_slope(module.from_free_scale))
    assert least_p_value(form, after_one_kind(form, name)[1]) < 1e-6


def test_element_steps_replay_in_plain_python():
    target, start = schools("centred"), exact_draws("centred", np.random.default_rng(1))[:1]
    move, (*theta, mu, tau) = hierarchical_cycle(target)[0], start[0]
    noise = cycle_noise((move,), 2, 0, 20, target.dim)

    def log_density(j, value):
        return stats.norm.logpdf(value, mu, tau) + stats.norm.logpdf(Y[j], value, SE[j])

    for row in noise:
        for j, old in enumerate(theta):
            new = old + 2.3 * row[move.lines + j] / np.hypot(1, 1 / tau)
            theta[j] = new if log_density(j, new) - log_density(j, old) >= row[j] else old
    assert moved(target, [move], start, 20)[1]["values"][0, 0, :-2] == pytest.approx(theta, abs=1e-12)


@pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: shape.__name__)
def test_steps_that_read_few_rows_keep_the_whole_density_right(shape):
    rng = np.random.default_rng(1)
    target = target_of(shape(rng))
    cycle = [move for move in hierarchical_cycle(target) if move.name in ("elements", "hyperparameter")]
    before = rng.uniform(0.2, 0.8, (3, target.dim))
    engine, chains = moved(target, cycle, before, 31)
    after, positions = chains["values"][0], np.concatenate([own.positions for own in effects_in(cycle)])
    assert (abs(after - before) > 1e-9).any(axis=0)[positions].all()
    assert engine.own_logp(chains)[0] == pytest.approx(target.log_density_at(after), rel=1e-10)


def test_neighbours_in_a_random_walk_have_different_colours():
    target = target_of(random_walk(np.random.default_rng(1)))
    assert [own.tolist() for own in colours(np.arange(1, 40), target)] == [[*range(1, 40, 2)], [*range(2, 40, 2)]]


@pytest.mark.parametrize(("groups", "rows"), [(3, 3), (3, 1000), (9, 10), (100, 2000)])
def test_runs_hold_every_row_once_with_its_own_element(groups, rows):
    target = target_of(logistic(np.random.default_rng(1), groups, rows))
    for runs in runs_touching(np.arange(groups), target):
        owners = np.broadcast_to(runs.owners[:, None], runs.rows.shape)
        assert sorted(runs.rows[runs.is_real]) == list(range(runs.factor.rows))
        assert (runs.factor.reads.by_row[runs.rows, 0] == owners).all()


@pytest.mark.parametrize(
    ("vector", "lines"),
    [
        ({}, "v ~ normal(0, tau); target += normal_lpdf(sum(v), 0, 0.1)"),
        ({"ordered": True}, "v ~ normal(0, tau)"),
        ({}, "v ~ normal(0, tau); target += -max(v)^2"),
    ],
)
def test_a_vector_that_is_tied_together_is_left_to_the_joint_moves(vector, lines):
    parameters = {"v": {"size": 30} | vector, "tau": {"lower": 0}}
    assert hierarchical_cycle(target_of({"parameters": parameters, "model": f"tau ~ exponential(1); {lines}"})) == ()
