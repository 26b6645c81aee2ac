"""One contract for every family."""

import numpy as np
import pytest
from scipy import integrate, stats
from support import chain_noise

from rwmh_cli.engine.streams import Purpose, generator_states
from rwmh_cli.moves.families import FAMILIES, Proposal

PROPOSALS = [Proposal(family, family.shape.default if family.shape else 0) for family in FAMILIES.values()]
PROPOSALS += [Proposal(FAMILIES["student_t"], 0.7), Proposal(FAMILIES["bactrian"], 0.5)]
DRAWS = 100_000
each_proposal = pytest.mark.parametrize("proposal", PROPOSALS, ids=lambda proposal: proposal.label)


def cdf(proposal):
    return lambda z: np.where(z < 0, proposal.tail(abs(z)), 1 - proposal.tail(abs(z)))


@each_proposal
def test_steps_follow_the_stated_distribution(proposal):
    steps = chain_noise(proposal, 1, 0, DRAWS)[0][:, 0]
    assert stats.kstest(steps, cdf(proposal)).pvalue > 1e-3
    assert stats.kstest(1.1 * steps, cdf(proposal)).pvalue < 1e-6
    assert abs(steps).max() <= proposal.family.reach


@each_proposal
def test_steps_are_independent_of_each_other_and_of_the_decision(proposal):
    steps, log_uniforms = chain_noise(proposal, 2, 0, DRAWS, dim=2)
    # Steps 16 apart are made as a pair.
    series = [steps[16:, 0], steps[:-16, 0], steps[15:-1, 0], steps[16:, 1], log_uniforms[16:]]
    for form in (series, np.abs(series)):
        correlations = stats.spearmanr(form, axis=1).statistic[np.triu_indices(len(series), 1)]
        assert abs(correlations).max() < 4 / np.sqrt(DRAWS)


@each_proposal
def test_the_density_is_symmetric_and_integrates_to_the_tail(proposal):
    for z in (0, 0.3, 0.9, 2.5):
        assert proposal.pdf(np.array(z)) == pytest.approx(proposal.pdf(np.array(-z)))
        mass = integrate.quad(lambda at: proposal.pdf(np.array(at)), 0, min(z, proposal.family.reach))[0]
        assert proposal.tail(np.array(z)) == pytest.approx(0.5 - mass, abs=1e-9)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("uniform", stats.uniform(-1, 2)),
        ("normal", stats.norm),
        ("cauchy", stats.cauchy),
        ("laplace", stats.laplace),
        ("student_t", stats.t(4)),
        ("triangular", stats.triang(0.5, -1, 2)),
    ],
)
def test_scales_mean_what_the_manual_says(name, expected):
    z = np.linspace(0, 3, 13)
    np.testing.assert_allclose(next(p for p in PROPOSALS if p.label == name).tail(z), expected.sf(z), atol=1e-12)


def test_the_generator_is_numpys_sfc64_bit_for_bit():
    steps = chain_noise(Proposal(FAMILIES["uniform"]), 5, 2, 64)[0][:, 0]
    for stream, words in enumerate(generator_states(5, Purpose.SAMPLING, 3)[2]):
        generator = np.random.SFC64()
        generator.state = generator.state | {"state": {"state": words}}
        uniforms = ((generator.random_raw(8) >> 12) + 0.5) / 2**52
        np.testing.assert_array_equal(steps[stream::16], 2 * uniforms[[0, 1, 4, 5]] - 1)
