import csv
import math
from functools import cache

import numpy as np
import pytest
from scipy import integrate, optimize, stats

from rwmh_cli.exact import exact_answers, standard_normal_answers
from rwmh_cli.moves.families import FAMILIES, Proposal
from rwmh_cli.targets.marginal import Marginal
from rwmh_cli.targets.normalise import normalise


def proposal(name, shape=None):
    family = FAMILIES[name]
    return Proposal(family, shape or (family.shape.default if family.shape else 0.0))


@cache
def named(name, *arguments):
    frozen = getattr(stats, name)(*arguments)
    mean, variance = (float(moment) if np.isfinite(moment) else None for moment in frozen.stats())
    return Marginal(frozen.logpdf, frozen.ppf, mean, variance, *map(float, frozen.support()))


@cache
def mixture(weights, locs, scales):
    parts = [stats.Normal(mu=loc, sigma=scale) for loc, scale in zip(locs, scales, strict=True)]
    whole = stats.Mixture(parts, weights=weights)
    return Marginal(whole.logpdf, whole.icdf, float(whole.mean()), float(whole.variance()), landmarks=locs)


def answers(marginal, family, scales, shape=None):
    exact, scales = exact_answers(marginal, proposal(family, shape)), np.array(scales, dtype=float)
    return np.array([exact.acceptance(scales), exact.esjd(scales), exact.efficiency(scales)])


def close(expected, rel):
    return pytest.approx(expected, rel=rel, abs=0, nan_ok=True)


def rows(path):
    lines = csv.DictReader(path.read_text().splitlines())
    return [{key: text if key == "family" else float(text) for key, text in line.items()} for line in lines]


def test_reference_values_on_the_normal(computed):
    for row in rows(computed / "normal_1d.csv"):
        acceptance, esjd, efficiency = answers(named("norm"), row["family"], [row["scale"]])[:, 0]
        assert [acceptance, esjd] == close([row["acceptance"], row["esjd"]], 1e-7)
        assert 1 / efficiency == close(row["iact"], 0.002)


def test_reference_optima_on_the_normal(computed):
    for row in rows(computed / "normal_1d_optima.csv"):
        exact = exact_answers(named("norm"), proposal(row["family"]))
        scale, best = exact.scale_for(0.25), exact.best()
        assert scale == close(row["scale_at_025"], 1e-6)
        assert exact.efficiency(np.array([scale]))[0] == close(row["efficiency_at_025"], 0.002)
        assert [best.scale, best.acceptance] == close([row["best_scale"], row["best_acceptance"]], 0.005)
        assert best.efficiency == close(row["best_efficiency"], 0.002)


def test_reference_optima_by_dimension(computed):
    for row in rows(computed / "normal_by_dim.csv"):
        exact = standard_normal_answers(int(row["dim"]))
        best = exact.best()
        found = [best.scale, best.acceptance, exact.esjd(np.array([best.scale]))[0]]
        assert found == close([row["best_scale"], row["acceptance"], row["esjd"]], 1e-4)
        assert math.isnan(best.efficiency)


@pytest.mark.parametrize("dim", [1, 2, 50, 10_000])
def test_acceptance_in_any_dimension_is_a_t_probability(dim):
    scales = np.array([1e-6, 0.1, 2.4, 10, 30]) / math.sqrt(dim)
    expected = 2 * stats.t.sf(scales * math.sqrt(dim) / 2, dim)
    assert standard_normal_answers(dim, sd=3).acceptance(3 * scales) == close(expected, 1e-8)


def test_normal_steps_of_any_size_match_the_closed_form():
    scales = np.logspace(-6, 9, 16)
    acceptance, esjd, efficiency = answers(named("norm"), "normal", scales)
    assert acceptance == close(2 / math.pi * np.arctan(2 / scales), 1e-7)
    assert esjd == close(standard_normal_answers(1).esjd(scales), 1e-7)
    assert efficiency[0] == close(scales[0] ** 2 / 4, 1e-4)


@pytest.mark.parametrize("target", [("expon",), ("gamma", 0.3), ("weibull_min", 0.8), ("cauchy",), ("t", 2.5)])
@pytest.mark.parametrize("family", ["uniform", "bactrian"])
def test_overlap_of_monotone_and_symmetric_targets_is_a_tail_probability(target, family):
    frozen, steps = getattr(stats, target[0])(*target[1:]), proposal(family)
    folds = 1 if frozen.support()[0] == 0 else 2

    def moment(z, power):
        return 2 * steps.pdf(z) * folds * frozen.sf(3 * z / folds) * (3 * z) ** power

    expected = integrate.tanhsinh(moment, 0, min(steps.family.reach, 5), args=(np.array([0, 2]),)).integral
    assert answers(named(*target), family, [3])[:2, 0] == close(expected, 1e-5)


def test_steps_wider_than_a_uniform_target_are_lazy_independent_draws():
    rates = 1 / (2 * np.array([1, 7, 1e9]))
    assert answers(named("uniform"), "uniform", 0.5 / rates) == close(
        np.array([rates, rates / 6, rates / (2 - rates)]), 1e-6
    )
    assert exact_answers(named("uniform"), proposal("uniform")).acf(2, 50) == pytest.approx(
        0.75 ** np.arange(51), abs=1e-6
    )


@pytest.mark.parametrize("target", [("lognorm", 1), ("gamma", 0.7), ("beta", 2, 5)])
def test_tiny_steps_match_the_diffusion_limit(target):
    frozen = getattr(stats, target[0])(*target[1:])
    x = frozen.isf(np.logspace(-40, 0, 40_000, endpoint=False))
    flux = -integrate.cumulative_trapezoid((x - frozen.mean()) * frozen.pdf(x), x, initial=0)
    resistance = -integrate.trapezoid(np.divide(flux**2, frozen.pdf(x), where=flux > 0, out=0 * x), x)
    assert answers(named(*target), "normal", [1e-6])[2, 0] == close(1e-12 * frozen.var() / (4 * resistance), 0.003)


def test_tiny_steps_on_a_heavy_tail_match_the_diffusion_limit():
    # The variance is 5/3, and the resistance is the mean of (5 + x²)² / 16, or 25/6.
    assert answers(named("t", 5), "normal", [1e-6])[2, 0] == close(1e-13, 1e-4)


def discrete_chain(marginal, steps, scale, low, high):
    """The Metropolis chain on an even grid: its efficiency, and its first autocorrelations."""
    x, spacing = np.linspace(low, high, 800, endpoint=False, retstep=True)
    x += spacing / 2
    p = np.exp(marginal.logpdf(x))
    p /= p.sum()
    gaps = abs(x - x[:, None])
    proposed = steps.tail(abs(gaps - spacing / 2) / scale) - steps.tail((gaps + spacing / 2) / scale)
    kernel = proposed * np.minimum(1, p / p[:, None])
    kernel += np.diag(1 - kernel.sum(axis=1))
    u = (x - p @ x) / math.sqrt(p @ (x - p @ x) ** 2)
    time = 2 * (p * u) @ np.linalg.solve(np.eye(len(x)) - kernel + p, u) - 1
    forecasts = [u]
    for _ in range(20):
        forecasts.append(kernel @ forecasts[-1])
    return 1 / time, np.array(forecasts) @ (p * u)


@pytest.mark.parametrize(
    ("marginal", "family", "scale", "low", "high"),
    [
        (named("gumbel_r"), "laplace", 2, -3.5, 22),
        (named("laplace"), "triangular", 4, -18, 18),
        (named("expon"), "cauchy", 1, 0, 18),
        (named("beta", 2, 5), "student_t", 0.1, 0, 1),
        (named("uniform"), "bactrian", 0.8, 0, 1),
        (mixture((0.3, 0.7), (-5, 5), (1, 1)), "uniform", 3, -11, 11),
        (mixture((0.5, 0.5), (-10, 10), (1, 1)), "normal", 4, -16, 16),
    ],
)
def test_agrees_with_a_discrete_chain(marginal, family, scale, low, high):
    efficiency, acf = discrete_chain(marginal, proposal(family), scale, low, high)
    assert answers(marginal, family, [scale])[2, 0] == close(efficiency, 0.003)
    assert exact_answers(marginal, proposal(family)).acf(scale, 20) == pytest.approx(acf, abs=0.001)


def test_distant_modes_are_best_crossed_in_one_step():
    exact = exact_answers(mixture((0.5, 0.5), (0, 1000), (1, 1)), proposal("uniform"))
    # Each mode is reached with chance 8 / sqrt(2π) / (2 δ): the overlap's integral times the step's density.
    crossing = 8 / math.sqrt(2 * math.pi) / 2020
    assert 1000 < exact.best().scale < 1010
    assert exact.acceptance(np.array([1010.0]))[0] == close(2 * crossing, 1e-5)
    assert np.isnan(exact.efficiency(np.array([2.0]))).all()


@pytest.mark.parametrize(("loc", "unit"), [(1e6, 0.01), (0, 1e-18), (-3e12, 1e12)])
@pytest.mark.parametrize("target", [("norm",), ("gamma", 0.8)])
def test_shifting_and_rescaling_change_nothing(target, loc, unit):
    scales = np.array([0.01, 2, 1e6])
    moved = answers(named(*target, loc, unit), "laplace", unit * scales) / np.array([[1], [unit**2], [1]])
    assert np.isfinite(moved).all()
    assert moved == close(answers(named(*target), "laplace", scales), 1e-4)


@pytest.mark.parametrize(
    ("target", "family", "defined"),
    [
        (("cauchy",), "normal", [True, True, False]),
        (("cauchy",), "cauchy", [True, False, False]),
        (("t", 3), "cauchy", [True, True, False]),
        (("t", 4), "normal", [True, True, False]),
        (("t", 4), "cauchy", [True, True, True]),
        (("gamma", 0.5), "normal", [True, True, False]),
        (("beta", 0.7, 0.8), "normal", [True, True, True]),
    ],
)
def test_what_is_infinite_is_left_out(target, family, defined):
    assert np.isfinite(answers(named(*target), family, [1e-6, 1, 1e9])).T.tolist() == [defined] * 3
    assert (exact_answers(named(*target), proposal(family)).best() is not None) == defined[2]


def test_edge_cases():
    exact = exact_answers(named("norm"), proposal("normal"))
    assert answers(named("norm"), "normal", [0])[:, 0] == close([1, 0, math.nan], 0)
    assert exact.acf(0, 10) is None
    assert np.isnan([exact.scale_for(0), exact.scale_for(1)]).all()
    assert exact_answers(named("cauchy"), proposal("normal")).acf(1, 10) is None
    assert np.isnan(answers(named("norm"), "bactrian", [30], shape=0.9999)).all()


def test_acf_sums_to_the_autocorrelation_time():
    exact = exact_answers(named("norm"), proposal("uniform"))
    assert 2 * exact.acf(0.1, 10_000).sum() - 1 == close(1 / exact.efficiency(np.array([0.1]))[0], 1e-5)


def test_scale_for_inverts_acceptance_on_a_skewed_target():
    expected = optimize.brentq(lambda scale: -math.expm1(-scale) / scale - 0.3, 1, 10)
    assert exact_answers(named("expon"), proposal("uniform")).scale_for(0.3) == close(expected, 1e-6)


@pytest.mark.parametrize("target", ["norm", "uniform"])
def test_a_dense_grid_gives_the_values_of_a_sparse_one(target):
    scales = np.linspace(0.2, 10, 3000)
    assert answers(named(target), "uniform", scales)[:, ::37] == close(
        answers(named(target), "uniform", scales[::37]), 1e-5
    )


def test_a_formula_gives_the_answers_of_its_named_target():
    formula = normalise(lambda x: -0.2 * np.log(x) - x, -math.inf, math.inf)
    assert answers(formula, "normal", [0.1, 3]) == close(answers(named("gamma", 0.8), "normal", [0.1, 3]), 1e-4)
