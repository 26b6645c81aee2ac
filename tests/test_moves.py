"""The contract of a move. Every move in `rwmh_cli/moves` is found and tested, alone and in a cycle with the walk."""

import importlib
import inspect
import pkgutil
from dataclasses import dataclass
from functools import cache

import numpy as np
import pytest
from scipy import stats
from support import WALK, compiled_log_density, cycle_noise, engine_for, target_of

from rwmh_cli import moves
from rwmh_cli.compiler.vecmath import log_unit, where
from rwmh_cli.engine.chains import Chains
from rwmh_cli.engine.streams import Purpose
from rwmh_cli.moves.coordinate import Coordinate
from rwmh_cli.moves.hierarchy.along_lines import AlongLines
from rwmh_cli.moves.independent import Independent, JointIndependent, independent_move
from rwmh_cli.moves.jump import Jump
from rwmh_cli.moves.move import Move
from rwmh_cli.moves.python import PythonMove
from rwmh_cli.moves.walk import Walk
from rwmh_cli.search.mixture import Mixture

for module in pkgutil.iter_modules(moves.__path__, "rwmh_cli.moves."):
    importlib.import_module(module.name)


def kinds_under(kind):
    return [own for child in kind.__subclasses__() for own in (child, *kinds_under(child))]


def rough_mixture(dim):
    tilt = np.tril(np.full((dim, dim), 0.3 / dim), -1)
    return Mixture(
        np.array([0.7, 0.3]), np.outer([0.3, 0.6], np.ones(dim)), np.array([1.7 * np.eye(dim) + tilt, 2 * np.eye(dim)])
    )


# Cauchy proposals would hardly ever be accepted in 27 dimensions, so these are close to the target of `started`.
CLOSE_PROPOSALS = {
    Jump: lambda dim: Jump(rough_mixture(dim)),
    Independent: lambda dim: independent_move({"name": "logistic", "loc": 0.5, "scale": 1.1}, dim, scaled=False),
    JointIndependent: lambda dim: independent_move(
        {"name": "multivariate_normal", "mean": 0.4, "cov": (3.6 * np.eye(dim) + 0.05).tolist()}, dim, scaled=False
    ),
}
# The moves for groups are built from a model, so test_hierarchy_moves.py holds them to the same contract.
KINDS = [
    kind
    for kind in dict.fromkeys(kinds_under(Move))
    if "rwmh" in kind.__module__ and not inspect.isabstract(kind) and not issubclass(kind, AlongLines)
]


def built(kind, dim):
    return CLOSE_PROPOSALS[kind](dim) if kind in CLOSE_PROPOSALS else kind()


@dataclass(frozen=True)
class Mirror(Move):
    """A second move, with a counter of its own: y = scale * u - x, for u uniform on (-1/2, 1/2) + `drift`."""

    name = "mirror"
    drift: float = 0.0
    sign: float = -1.0

    def state_rows(self, pitch):
        return 1

    def noise_rows(self, pitch):
        return 1 + pitch

    def draw(self, noise, tuning, tuning_size):
        noise.fill(0, 1, 2, lambda u: (log_unit(u[0]), log_unit(u[1])))
        noise.fill(1, noise.dim, 2, lambda u: (u[0] + (self.drift - 0.5), u[1] + (self.drift - 0.5)))

    def step(self, chain, own):
        for k in chain.coordinates():
            chain.there[k] = chain.scale * own.noise(1 + k * chain.pack, chain.pack) + self.sign * chain.here[k]
        accept = chain.evaluate() >= chain.logp + own.noise(0)
        own.state[0] = where(accept, own.state[0] + 1.0, own.state[0])
        chain.go_there(accept)

    def describe(self, dims, tuned):
        return "The point was reflected."


CYCLES = [*dict.fromkeys(cycle for kind in KINDS for cycle in ((kind,), (Walk, kind))), (Mirror, Walk)]
WITHOUT_HASTINGS_RATIO = Mirror(drift=0.1, sign=1.0)

# One for each way in which a state is held: in registers, a row a coordinate, and eight coordinates a row.
DIMENSIONS = (1, 5, 27)
MARGINAL = stats.logistic(0.4, 1)


def cycle_name(cycle):
    return "+".join(kind.__name__ for kind in cycle)


each_cycle = pytest.mark.parametrize("cycle", CYCLES, ids=cycle_name)
each_dim = pytest.mark.parametrize("dim", DIMENSIONS)


@cache
def logistic_target(dim):
    return target_of({"parameters": {"x": {"size": dim}}, "model": "x ~ logistic(0.4, 1)"})


def started(cycle, dim, chains, scales=(1.5,)):
    """Chains at exact draws of a target with independent coordinates, and their engine."""
    target = logistic_target(dim)
    cycle = tuple(built(move, dim) if isinstance(move, type) else move for move in cycle)
    engine = engine_for(target, cycle, chains, len(scales))
    placed = engine.place(MARGINAL.rvs((chains, dim), random_state=1))
    placed["scale"] = np.array(scales)[:, None] * 2 / np.sqrt(dim)
    placed.begin(2, Purpose.SAMPLING)
    return engine, placed


def least_p_value(points):
    """Of the first and last coordinates, and of their mean, in which a small bias adds up."""
    normal_scores = stats.norm.ppf(MARGINAL.cdf(points))
    tested = (normal_scores[:, 0], normal_scores[:, -1], normal_scores.sum(axis=1) / np.sqrt(points.shape[1]))
    return min(stats.kstest(scores, "norm").pvalue for scores in tested)


@each_cycle
@each_dim
def test_exact_draws_move_and_stay_exact(cycle, dim):
    count, steps = (
        (1000, 60) if {PythonMove, Coordinate, Independent} & set(cycle) else (4000, 100)
    )  # an iteration costs far more
    engine, chains = started(cycle, dim, count)
    before = chains["values"][0]
    engine.advance(chains, steps)
    may_stick = 0.3 if cycle in ((JointIndependent,), (Jump,)) else 0  # they have thinner tails than this target
    assert (chains["values"][0] == before).all(axis=1).mean() <= may_stick
    assert least_p_value(chains["values"][0]) > 1e-3 / 3


@each_dim
def test_a_move_without_its_hastings_ratio_fails_that_test(dim):
    engine, chains = started((WITHOUT_HASTINGS_RATIO, WALK), dim, 4000)
    engine.advance(chains, 100)
    assert least_p_value(chains["values"][0]) < 1e-6


@each_cycle
@each_dim
def test_a_chain_knows_the_density_where_it_is(cycle, dim):
    engine, chains = started(cycle, dim, 16)
    engine.advance(chains, 45)
    expected = compiled_log_density(engine.target, chains["values"][0])
    np.testing.assert_allclose(engine.own_logp(chains)[0], expected, rtol=1e-12)


@each_cycle
@each_dim
def test_a_chain_does_not_depend_on_its_neighbours(cycle, dim):
    ends = []
    for count, scales in ((2, [1.5]), (16, [1.5, 0.1])):
        engine, chains = started(cycle, dim, count, scales)
        engine.advance(chains, 70)
        ends.append([chains[field][0, :2] for field in ("values", "logp", "accepted", "jumps", "squares")])
    np.testing.assert_equal(*ends)


@each_cycle
@each_dim
def test_saved_chains_go_on_as_if_never_stopped(cycle, dim):
    engine, whole = started(cycle, dim, 16)
    _, stopped = started(cycle, dim, 16)
    for chains, steps in ((whole, 200), (stopped, 77)):
        chains.make_room_for_sums(200)
        engine.advance(chains, steps)
    resumed = Chains.blank(engine.target, engine.cycle, 1, 16, free_scale=False)
    resumed.restore(stopped.saved())
    resumed.make_room_for_sums(200)
    engine.advance(resumed, 200)
    np.testing.assert_equal(resumed.saved(), whole.saved())


@pytest.mark.parametrize("kind", KINDS)
def test_a_move_describes_itself_in_sentences(kind):
    for dims, tuned in (([1], False), ([2, 500], True)):
        text = built(kind, 2).describe(dims, tuned)
        assert text[0].isupper() and text.endswith(".")


def test_a_cycle_is_replayed_from_its_noise():
    cycle, dim, steps = (Mirror(), WALK), 5, 90
    engine, chains = started(cycle, dim, 16)
    here, scale, mirrored = chains["values"][0, -1], chains["scale"][0, -1], 0
    for noise in cycle_noise(cycle, 2, 15, steps, dim):
        for sign, (log_uniform, *step) in zip((-1, 1), np.split(noise, 2), strict=True):
            there = sign * here + scale * np.array(step)
            if log_uniform < MARGINAL.logpdf(there).sum() - MARGINAL.logpdf(here).sum():
                here, mirrored = there, mirrored + (sign < 0)
    engine.advance(chains, steps)
    np.testing.assert_array_equal(chains["values"][0, -1], here)
    assert chains["of_move0"][0, -1, 0] == mirrored > 0
