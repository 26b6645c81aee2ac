"""Each move's own rule: replayed in plain Python from the same noise, and spoilt to show that the tests notice."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from scipy import stats
from support import cycle_noise, engine_for, target_of

from rwmh_cli.engine.streams import Purpose
from rwmh_cli.moves.coordinate import Coordinate, SomeCoordinates
from rwmh_cli.moves.delayed import Delayed
from rwmh_cli.moves.families import FAMILIES, Proposal
from rwmh_cli.moves.independent import independent_move
from rwmh_cli.moves.jump import Jump
from rwmh_cli.moves.python import PythonMove
from rwmh_cli.moves.tabulated import tabulated_family
from rwmh_cli.moves.walk import Walk
from rwmh_cli.search.mixture import Mixture

SEED, STEPS, DIM, SCALE = 4, 150, 3, 0.9
BETA = stats.beta(2, 3, -1, 4)
TARGET = target_of({"name": "beta", "a": 2, "b": 3, "loc": -1, "scale": 4}, dim=DIM)
START = np.array([0.1, 1.5, -0.6])
GUMBEL = Proposal(tabulated_family("gumbel", "", target_of("gumbel_r").marginal(0), symmetric=False))
SKEWED_AS_IF_SYMMETRIC = Proposal(replace(GUMBEL.family, symmetric=True))
MIXTURE = Mixture(np.array([0.6, 0.4]), np.array([[0.0] * DIM, [1.2] * DIM]), np.array([0.7 * np.eye(DIM)] * 2))
FLOOR = -5.0


class JumpFromAnotherMixture(Jump):
    """Its draws are too wide for the density in its ratio."""

    def given_tuning(self):
        tuning = super().given_tuning()
        tuning[2:].reshape(2, -1)[:, -DIM * DIM :] *= 0.7
        return tuning


def logp(x):
    return BETA.logpdf(x).sum()


def bounced(x):
    x = x.copy()
    while ((x < -1) | (x > 3)).any():
        x = np.where(x < -1, -2 - x, np.where(x > 3, 6 - x, x))
    return x


def run(move, starts, steps, scale=SCALE):
    engine = engine_for(TARGET, (move,), len(starts))
    chains = engine.place(starts)
    chains["scale"] = scale
    chains.begin(SEED, Purpose.SAMPLING)
    engine.advance(chains, steps)
    return chains


def assert_replayed(move, rule, scale=SCALE):
    """`rule` takes a point and one iteration's noise to the next point."""
    here, moves = START, 0
    for noise in cycle_noise((move,), SEED, 0, STEPS, DIM):
        following = rule(here, noise)
        here, moves = following, moves + (following != here).any()
    assert moves > 10
    chains = run(move, START[None], STEPS, scale)
    np.testing.assert_allclose(chains["values"][0, 0], here, rtol=1e-10)
    return chains


def metropolis(x, y, threshold):
    return y if logp(y) - logp(x) >= threshold else x


def test_a_reflected_walk_is_replayed_through_many_bounces():
    assert_replayed(Walk(reflects=True), lambda x, noise: metropolis(x, bounced(x + 9 * noise[1:]), noise[0]), scale=9)


def test_a_skewed_walk_has_its_hastings_term_in_the_threshold():
    noise, unadjusted = (cycle_noise((Walk(own),), SEED, 0, 500, DIM) for own in (GUMBEL, SKEWED_AS_IF_SYMMETRIC))
    z = noise[:, 1:]
    hastings = (stats.gumbel_r.logpdf(-z) - stats.gumbel_r.logpdf(z)).sum(axis=1)
    within_table = z.max(axis=1) < 3
    np.testing.assert_allclose((unadjusted - noise)[within_table, 0], hastings[within_table], atol=0.02)
    assert stats.kstest(z.ravel(), "gumbel_r").pvalue > 1e-3


def test_a_sweep_is_replayed_and_counts_a_proposal_for_each_coordinate():
    accepted = []

    def sweep(x, noise):
        for k in range(DIM):
            following = metropolis(x, x + SCALE * noise[DIM + k] * np.eye(DIM)[k], noise[k])
            accepted.append(following is not x)
            x = following
        return x

    chains = assert_replayed(Coordinate(), sweep)
    assert chains.acceptances()[0, 0] / STEPS == pytest.approx(np.mean(accepted))
    assert chains.evaluations_by_move()[0, 0] == STEPS * DIM


def test_some_coordinates_are_an_even_choice_of_exactly_that_many():
    move = SomeCoordinates(count=2)
    assert_replayed(move, lambda x, noise: metropolis(x, x + SCALE * noise[1 : 1 + DIM], noise[0]))
    moved = cycle_noise((move,), SEED, 0, 3000, 5)[:, 1:6] != 0
    assert (moved.sum(axis=1) == 2).all()
    pairs = np.unique(moved, axis=0, return_counts=True)[1]
    assert len(pairs) == 10 and stats.chisquare(pairs).pvalue > 1e-3


def test_a_jump_is_replayed_with_the_mixtures_own_density_and_keeps_above_its_floor():
    below_the_floor = []

    def jump(x, noise):
        y = noise[4 : 4 + DIM]
        at_x, at_y = MIXTURE.log_density(np.array([x, y]))
        below_the_floor.append(at_y < FLOOR)
        accepts = min(at_x, at_y) >= FLOOR and logp(y) - at_y - logp(x) + at_x > noise[0]
        return y if accepts else x

    assert_replayed(Jump(MIXTURE, FLOOR), jump)
    assert any(below_the_floor)


def test_delayed_rejection_is_replayed_by_the_rule_of_tierney_and_mira():
    second_tries = []

    def first_chance(x, y):
        return min(1, np.exp(logp(y) - logp(x)))

    def pair(x, noise):
        z1, short = noise[4 : 4 + DIM], noise[4 + DIM :]
        y1, y2 = x + 2 * z1, x + 2 * short
        if logp(y1) - logp(x) >= noise[0]:
            return y1
        second_tries.append(y2)
        if logp(y2) == -np.inf:
            return x
        q_ratio = stats.norm.pdf(y1, y2, 2).prod() / stats.norm.pdf(y1, x, 2).prod()
        chance = np.exp(logp(y2) - logp(x)) * q_ratio * (1 - first_chance(y2, y1)) / (1 - first_chance(x, y1))
        uniform = noise[1] * q_ratio
        assert 0 < uniform < 1
        return y2 if uniform < chance else x

    chains = assert_replayed(Delayed(), pair, scale=2)
    assert chains.evaluations_by_move()[0, 0] == STEPS + len(second_tries)


def test_an_independent_proposal_is_replayed():
    q = stats.laplace(0.5, SCALE * 1.5)

    def jump(x, noise):
        y, log_uniform = 0.5 + SCALE * 1.5 * noise[1:], noise[0] + abs(noise[1:]).sum()
        assert log_uniform < 0
        return metropolis(x, y, log_uniform + q.logpdf(y).sum() - q.logpdf(x).sum())

    assert_replayed(independent_move({"name": "laplace", "loc": 0.5, "scale": 1.5}, DIM, scaled=True), jump)


def test_a_python_proposal_is_replayed_from_what_it_was_given_and_returned():
    calls = []

    def propose(x, scale, rng):
        calls.append((x.copy(), x + scale * rng.normal(size=DIM), rng.normal()))
        x[:] = np.nan  # it is a copy
        return calls[-1][1:]

    chains = run(PythonMove(propose), START[None], STEPS)
    here = START
    for (given, y, hastings), noise in zip(calls, cycle_noise((PythonMove(),), SEED, 0, STEPS, DIM), strict=True):
        np.testing.assert_array_equal(given, here)
        here = metropolis(here, y, noise[0] - hastings)
    np.testing.assert_array_equal(chains["values"][0, 0], here)
    assert stats.kstest([(y - x)[0] / SCALE for x, y, _ in calls], "norm").pvalue > 1e-3


def drifting(x, scale, rng):
    z = rng.normal(0.5, size=len(x))
    return x + scale * z, -z.sum()


@dataclass(frozen=True)
class DelayedWithPlainRatio(Delayed):
    def step(self, chain, own):
        self.propose(chain, own, 4)
        accepted = chain.evaluate() >= chain.logp + own.noise(0)
        chain.go_there(accepted)
        self.propose(chain, own, 4 + own.pitch)
        chain.go_there(~accepted & (chain.evaluate() >= chain.logp + own.noise(0) * 0.1))


CORRELATED = Proposal(FAMILIES["normal"], factor=((1.0, 0.0, 0.0), (0.9, 0.4, 0.0), (-0.5, 0.2, 0.7)))
BACTRIAN = Proposal(FAMILIES["bactrian"], 0.95)
FROM_GAMMA = independent_move({"name": "gamma", "a": 1.5, "loc": -1.0}, DIM, scaled=True)
WITHOUT_DENSITY = Proposal(replace(FROM_GAMMA.draws.family, log_density=lambda z, _: 0.0 * z))
RIGHT = {
    "skewed walk": Walk(GUMBEL),
    "skewed sweep": Coordinate(GUMBEL),
    "skewed subset": SomeCoordinates(GUMBEL, count=2),
    "skewed pair": Delayed(GUMBEL, shrink=0.6),
    "two-humped pair": Delayed(BACTRIAN, shrink=0.6),
    "reflected pair": Delayed(reflects=True, shrink=0.6),
    "reflected sweep": Coordinate(BACTRIAN, reflects=True),
    "correlated sweep": Coordinate(CORRELATED),
    "correlated pair": Delayed(CORRELATED, shrink=0.6),
    "tabulated": FROM_GAMMA,
    "jump": Jump(MIXTURE, FLOOR),
    "python": PythonMove(drifting),
}
WRONG = {
    "skewed walk": Walk(SKEWED_AS_IF_SYMMETRIC),
    "skewed sweep": Coordinate(SKEWED_AS_IF_SYMMETRIC),
    "jump": JumpFromAnotherMixture(MIXTURE),
    "pair": DelayedWithPlainRatio(shrink=0.6),
    "reflected and correlated": Walk(CORRELATED, reflects=True),
    "tabulated": replace(FROM_GAMMA, draws=WITHOUT_DENSITY),
    "python": PythonMove(lambda *given: drifting(*given)[0]),
}


def least_p_value_after(move):
    """Of a coordinate, and of a sum and a difference, in which a false correlation shows."""
    count, steps = (2000, 10) if isinstance(move, PythonMove) else (40_000, 20)
    chains = run(move, BETA.rvs((count, DIM), random_state=2), steps)
    assert chains.acceptances().mean() > 0.05 * steps
    scores = stats.norm.ppf(BETA.cdf(chains["values"][0]))
    tested = scores[:, 0], scores.sum(axis=1) / np.sqrt(DIM), (scores[:, 0] - scores[:, 1]) / np.sqrt(2)
    return min(stats.kstest(own, "norm").pvalue for own in tested)


@pytest.mark.parametrize("name", RIGHT)
def test_exact_draws_stay_exact(name):
    assert least_p_value_after(RIGHT[name]) > 1e-3 / 3


@pytest.mark.parametrize("name", WRONG)
def test_a_spoilt_move_fails_that_test(name):
    assert least_p_value_after(WRONG[name]) < 1e-6
