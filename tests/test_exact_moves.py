import csv
import math
from functools import cache

import numpy as np
import pytest
from scipy import special, stats

from rwmh_cli.exact import Independent, Walk, coverage, exact_chain, exact_distance, expectation
from rwmh_cli.moves.families import FAMILIES, Proposal
from rwmh_cli.targets.definition import Definition
from rwmh_cli.targets.normalise import normalise

NORMAL, UNIFORM, CAUCHY = (Proposal(FAMILIES[name]) for name in ("normal", "uniform", "cauchy"))
BACTRIAN = Proposal(FAMILIES["bactrian"], 0.95)
WALK = (Walk(NORMAL),)
CHAINS = 20_000


@cache
def named(name, **keywords):
    return Definition({"name": name, **keywords}).build(1).marginal(0)


def answers(exact, scale):
    return [float(curve(np.array([scale]))[0]) for curve in (exact.acceptance, exact.esjd, exact.efficiency)]


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_reference_values(computed):
    targets = {
        "gamma(a=4, scale=0.5)": named("gamma", a=4, scale=0.5),
        "uniform(scale=3.4641)": named("uniform", scale=3.4641),
        "beta(a=2.7, b=6.3)": named("beta", a=2.7, b=6.3),
        "normal": named("normal"),
    }
    reflected = {f"{step.label} steps, reflected": step for step in (UNIFORM, NORMAL, BACTRIAN)}
    others = {
        "steps with logpdf -z^4": Walk(normalise(lambda z: -(z**4), -math.inf, math.inf)),
        "steps of gumbel_r, which is skewed": Walk(named("gumbel_r")),
        "independent uniform": Independent(named("uniform")),
        "independent cauchy": Independent(named("cauchy")),
        "normal steps": Walk(NORMAL),
    }
    functions = {"x^2": np.square, "x > 2": lambda x: x > 2}
    for row in rows(computed / "moves_1d.csv"):
        if row["move"] == "Langevin":
            continue
        target = targets[row["target"]]
        move = others.get(row["move"]) or Walk(reflected[row["move"]], "reflect", target.lower, target.upper)
        measured = None if row["of"] == "x" else expectation(target, functions[row["of"]])
        acceptance, _, efficiency = answers(exact_chain(target, (move,), measured), float(row["scale"] or 1))
        assert [acceptance, efficiency] == pytest.approx([float(row["acceptance"]), float(row["efficiency"])], 0.002)


@pytest.mark.parametrize("step", [NORMAL, UNIFORM, CAUCHY], ids=lambda step: step.label)
@pytest.mark.parametrize(
    "target",
    [named("normal", loc=1e6, scale=0.01), named("gamma", a=0.7), named("laplace", scale=1e9), named("mixture")],
    ids=["far", "pole", "huge", "two modes"],
)
def test_both_discretisations_agree_on_a_plain_walk(target, step):
    position = expectation(target, lambda x: x)
    for scale in math.sqrt(target.variance) * np.array([1e-3, 0.3, 3, 1e3]):
        expected = answers(exact_chain(target, (Walk(step),)), scale)
        assert answers(exact_chain(target, (Walk(step),), position), scale) == pytest.approx(expected, 0.005)


def metropolis(target, rng, x, y, log_correction=0.0):
    accepted = np.log(rng.random(len(x))) < target.logpdf(y) - target.logpdf(x) + log_correction
    return np.where(accepted, y, x), accepted


def walk(target, rng, x, scale):
    return metropolis(target, rng, x, x + scale * rng.standard_normal(len(x)))


def bouncing(target, rng, x, scale):
    y = (x + scale * rng.standard_cauchy(len(x))) % 2
    return metropolis(target, rng, x, np.minimum(y, 2 - y))


def on_log_scale(target, rng, x, scale):
    step = scale * rng.standard_normal(len(x))
    return metropolis(target, rng, x, x * np.exp(step), step)


def on_logit_scale(target, rng, x, scale):
    y = special.expit(special.logit(x) + scale * rng.standard_normal(len(x)))
    return metropolis(target, rng, x, y, np.log(y * (1 - y) / (x * (1 - x))))


def independent(target, rng, x, scale):
    y = 1 + scale * rng.laplace(size=len(x))
    return metropolis(target, rng, x, y, (abs(y - 1) - abs(x - 1)) / scale)


def delayed(target, rng, x, scale):
    first, second = x + scale * rng.standard_normal((2, len(x))) * [[1], [0.2]]
    here, refused, there = np.exp(target.logpdf(np.stack([x, first, second])))
    back = np.maximum(there - refused, 0) * stats.norm.pdf(first, second, scale)
    takes_first = rng.random(len(x)) * here < refused
    takes_second = rng.random(len(x)) * (here - refused) * stats.norm.pdf(first, x, scale) < back
    return np.select([takes_first, takes_second], [first, second], x), takes_first | takes_second


LAPLACE = Independent(named("laplace", loc=1), loc=1)
SIMULATED = {
    "bounces": (named("beta", a=2, b=5), (Walk(CAUCHY, "reflect", 0, 1),), [bouncing], 0.4),
    "log": (named("gamma", a=2), (Walk(NORMAL, "transform", 0),), [on_log_scale], 1.5),
    "logit": (named("beta", a=0.5, b=0.5), (Walk(NORMAL, "transform", 0, 1),), [on_logit_scale], 5.0),
    "independent": (named("gamma", a=2), (LAPLACE,), [independent], 2.0),
    "delayed": (named("normal"), (Walk(NORMAL, shrink=0.2),), [delayed], 6.0),
    "delayed at a bound": (named("beta", a=1, b=2), (Walk(NORMAL, shrink=0.2),), [delayed], 1.0),
    "cycle": (named("normal"), (Walk(NORMAL), LAPLACE), [walk, independent], 0.8),
    "cycle on two scales": (
        named("gamma", a=2),
        (Walk(NORMAL, "transform", 0), LAPLACE),
        [on_log_scale, independent],
        1,
    ),
}


def iterate(target, steps, scale, x, count):
    """The states, as (iteration, chain), and each chain's acceptance."""
    rng, states, accepted = np.random.default_rng(1), [x], []
    with np.errstate(all="ignore"):
        for _ in range(count):
            for step in steps:
                x, moved = step(target, rng, x, scale)
                accepted.append(moved)
            states.append(x)
    return np.array(states), np.mean(accepted, axis=0)


def assert_mean_is(values, expected):
    assert abs(values.mean() - expected) < 4 * values.std() / math.sqrt(len(values)) + 0.005 * abs(expected)


@pytest.mark.parametrize("case", SIMULATED)
def test_answers_match_simulated_chains(case):
    target, moves, steps, scale = SIMULATED[case]
    exact = exact_chain(target, moves)
    acceptance, esjd, efficiency = answers(exact, scale)
    starts = target.quantile(np.random.default_rng(0).random(CHAINS))
    states, accepted = iterate(target, steps, scale, starts, 15)
    assert_mean_is(accepted, acceptance)
    assert_mean_is((np.diff(states, axis=0) ** 2).mean(axis=0), esjd)
    acf = exact.acf(scale, 500)
    assert 2 * acf.sum() - 1 == pytest.approx(1 / efficiency, 0.005)
    lags = np.arange(1, len(states))
    variance_of_mean = target.variance * (1 + 2 * (1 - lags / len(states)) @ acf[lags]) / len(states)
    assert_mean_is((states.mean(axis=0) - target.mean) ** 2, variance_of_mean)


@pytest.mark.parametrize("case", SIMULATED)
def test_the_distance_matches_simulated_chains(case):
    target, moves, steps, scale = SIMULATED[case]
    start, bins = float(target.quantile(np.array(0.99))), 50
    x = iterate(target, steps, scale, np.full(5 * CHAINS, start), 2)[0][-1]
    edges = target.quantile(np.arange(1, bins) / bins)
    shares = np.bincount(np.searchsorted(edges, x[x != start]), minlength=bins) / len(x)
    # A share's error is under 1 / (2 root n) for any set, and the bins hide a little of the distance.
    expected = pytest.approx(np.maximum(1 / bins - shares, 0).sum(), abs=2 / math.sqrt(len(x)) + 0.004)
    assert exact_distance(target, moves, scale, start).after(np.array([2]))[0] == expected


def test_the_best_reflected_scale_is_the_highest_of_several_peaks():
    exact = exact_chain(named("uniform", scale=3.4641), (Walk(BACTRIAN, "reflect", 0, 3.4641),))
    assert exact.best().efficiency == pytest.approx(exact.efficiency(np.arange(0.5, 15, 0.1)).max(), 0.005)
    assert math.isnan(exact.scale_for(0.25))
    assert exact_chain(named("uniform"), (Walk(NORMAL, "reflect", 0, 1),)).best() is None


def test_the_best_independent_proposal_is_the_target():
    exact = exact_chain(named("normal", scale=3), (Independent(named("normal")),))
    best = exact.best()
    assert [best.scale, best.acceptance, best.efficiency] == pytest.approx([3, 1, 1], 0.01)


def test_moves_without_exact_answers_give_none():
    for move in (Walk(named("gumbel_r"), "reflect", 0), Walk(NORMAL, "reflect", 0, shrink=0.2)):
        assert np.isnan(answers(exact_chain(named("expon"), (move,)), 1.0)).all()


@pytest.mark.parametrize(
    ("target", "draw", "scale", "is_unbounded", "never_mixes"),
    [
        (named("normal"), named("normal"), 1.0, False, False),
        (named("normal"), named("normal"), 0.8, True, False),
        (named("normal"), named("normal"), 0.7, True, True),
        (named("normal"), named("normal", loc=1), 1.0, True, False),
        (named("t", df=5), named("normal"), 5.0, True, True),
        (named("t", df=3), named("cauchy"), 1.0, False, False),
        (named("beta", a=0.4, b=1), named("uniform"), 1.0, True, True),
        (named("uniform"), named("beta", a=2, b=1), 1.0, True, True),
        (named("expon"), named("uniform"), 3.0, True, True),
    ],
)
def test_an_independent_proposal_with_thin_tails(target, draw, scale, is_unbounded, never_mixes):
    exact = exact_chain(target, (Independent(draw),))
    assert coverage(target, Independent(draw), scale).is_unbounded == is_unbounded
    assert exact.never_mixes(scale) == never_mixes
    assert math.isnan(answers(exact, scale)[2]) == never_mixes


def test_the_mass_that_an_independent_proposal_misses():
    assert coverage(named("expon"), Independent(named("uniform")), 3.0).outside == pytest.approx(math.exp(-3), 1e-6)
    thin = coverage(named("normal"), Independent(named("normal")), 0.3)
    reach = math.sqrt(2 * math.log(1e6 / 0.3) / (0.3**-2 - 1))
    assert (thin.outside, thin.unreached) == (0, pytest.approx(2 * stats.norm.sf(reach), 0.02))


def test_a_walk_or_a_transform_rescues_a_chain_that_never_mixes():
    assert not exact_chain(named("normal"), (Independent(named("normal")), Walk(NORMAL))).never_mixes(0.5)
    assert exact_chain(named("gamma", a=0.3), (Walk(NORMAL, "reflect", 0),)).never_mixes()
    assert not exact_chain(named("gamma", a=0.3), (Walk(NORMAL, "transform", 0),)).never_mixes()


@pytest.mark.parametrize(
    ("target", "function", "value", "variance"),
    [
        (named("normal"), lambda x: x > 6, stats.norm.sf(6), stats.norm.sf(6)),
        (named("normal"), lambda x: x**3, 0, 15),
        (named("normal"), lambda x: np.exp(x * x / 3), math.sqrt(3), math.nan),
        (named("normal"), lambda x: 1 / x, math.nan, math.nan),
        (named("normal"), np.log, math.nan, math.nan),
        (named("expon"), np.floor, 1 / (math.e - 1), math.e / (math.e - 1) ** 2),
        (named("expon"), np.log, -np.euler_gamma, math.pi**2 / 6),
        (named("expon"), np.exp, math.nan, math.nan),
        (named("cauchy"), lambda x: x, math.nan, math.nan),
        (named("cauchy"), lambda x: x > 1, 1 / 4, 3 / 16),
        (named("t", df=3), np.square, 3, math.nan),
    ],
)
def test_expectations(target, function, value, variance):
    found = expectation(target, function)
    assert [found.value, found.variance] == pytest.approx([value, variance], rel=1e-4, abs=0, nan_ok=True)


def test_a_hint_finds_a_narrow_window():
    found = expectation(named("normal"), lambda x: abs(x - 2) < 1e-7, hints=(2,))
    assert found.value == pytest.approx(2e-7 * stats.norm.pdf(2), 1e-4)


@pytest.mark.parametrize("cut", [0, 2, 6])
def test_a_tail_probability_mixes_as_a_diffusion_with_tiny_steps(cut):
    x, spacing = np.linspace(-9, 12, 42_001, retstep=True)
    flux = stats.norm.cdf(np.minimum(x, cut)) * stats.norm.sf(np.maximum(x, cut))
    time = 4 * (flux**2 / stats.norm.pdf(x)).sum() * spacing / (stats.norm.cdf(cut) * stats.norm.sf(cut)) / 1e-4**2
    exact = exact_chain(named("normal"), WALK, expectation(named("normal"), lambda x: x > cut))
    assert answers(exact, 1e-4)[2] == pytest.approx(1 / time, 0.005)


def test_reference_distances(computed):
    for row in rows(computed / "distance_from_5.csv"):
        distance = exact_distance(named("normal"), WALK, float(row["scale"]), 5.0)
        assert distance.after(np.array([int(row["steps"])]))[0] == pytest.approx(float(row["total_variation"]), 0.01)


@pytest.mark.parametrize("start", [0.5, 5, 50])
def test_tiny_steps_approach_the_target_as_a_diffusion(start):
    scale, times = 1e-4, np.log(max(start, 1)) + np.array([0.1, 1, 3])
    x, spacing = np.linspace(-8, 8, 4001, retstep=True)
    laws = stats.norm.pdf(x[:, None], start * np.exp(-times), np.sqrt(1 - np.exp(-2 * times)))
    expected = np.maximum(stats.norm.pdf(x)[:, None] - laws, 0).sum(axis=0) * spacing
    found = exact_distance(named("normal"), WALK, scale, start).after(2 * times / scale**2)
    assert found == pytest.approx(expected, 0.02)


def test_the_chance_of_never_having_moved_counts_in_full():
    # A quarter of these proposals land in the target, and each of those is an exact draw.
    distance = exact_distance(named("uniform"), (Walk(UNIFORM),), 2.0, 0.3)
    steps = np.array([0, 1, 5, 20, 10**15])
    assert distance.after(steps) == pytest.approx(0.75**steps, 0.01)
    assert distance.steps_until(0.01) == math.ceil(math.log(0.01) / math.log(0.75))


def test_a_far_start_walks_in_at_the_mean_downhill_step():
    distance = exact_distance(named("normal"), WALK, 2.4, 1000.0)
    assert distance.steps_until(0.5) == pytest.approx(1000 / (2.4 / math.sqrt(2 * math.pi)), 0.02)
    assert distance.after(np.array([500, 2000])) == pytest.approx([1, 0], abs=1e-3)


def test_a_start_outside_the_support_has_no_distance():
    assert np.isnan(exact_distance(named("expon"), WALK, 1.0, -1.0).after(np.array([3]))).all()
