"""The search from beginning to end: scouts, a look at any that ran away, the mixture, and its modes."""

from dataclasses import replace

import numpy as np

from rwmh_cli.arrays import Floats, Ints
from rwmh_cli.search.batches import Asking, Stream, Tally, densities_at, random_numbers, tallied
from rwmh_cli.search.climbing import MOST_CORRELATED, Scouts, Terrain
from rwmh_cli.search.effort import MOST_DIMENSIONS, Effort, effort_for
from rwmh_cli.search.importance import Jumps, Sample, adapt
from rwmh_cli.search.mixture import Mixture
from rwmh_cli.search.modes import Mode, covariance_of, group_components, pick_starts, weigh
from rwmh_cli.search.result import Fit, Search
from rwmh_cli.search.runaways import find_runaway, is_adrift
from rwmh_cli.search.scatter import Scatter
from rwmh_cli.search.scouting import scout
from rwmh_cli.search.seeds import choose_seeds, first_mixture
from rwmh_cli.targets.target import Target

_WORTH_A_DOUBT = 0.02  # the weight of the modes that the last round found
_NOISE_REPEATS = 40  # give its sd to about a tenth


def search(target: Target, starts: Floats, scouts: int | None, seed: int) -> Asking[Search]:
    """Yields (count, dim) points on the free scale, is sent their log-densities there, and returns what it found.

    `starts` is (chain, coordinate) in the parameters' own units, with NaN where the user gave none. The same answers
    always lead to the same batches, so a search is resumed by sending it the answers that were saved.
    """
    if target.dim > MOST_DIMENSIONS or scouts == 0:
        return Search()
    tally = Tally()
    work = _search(target, starts, effort_for(target, scouts), tally, random_numbers(seed, Stream.SEARCH))
    found = yield from tallied(work, tally)
    return replace(found, evaluations=tally.evaluations, failures=tally.failures)


def _search(target: Target, starts: Floats, effort: Effort, tally: Tally, rng: np.random.Generator) -> Asking[Search]:
    scatter = Scatter(target, starts, rng)
    if effort.costly:
        yield from scatter.go_out_by_stages()
    survey = yield from scout(target, scatter, effort, tally, rng)
    found = Search(scouts=survey.scouts, optima=survey.optima, decades=scatter.decades)
    peaks, shoulders, terrain = survey.peaks, survey.shoulders, survey.terrain
    if peaks is None or shoulders is None:
        return found
    if runaway := (yield from find_runaway(target, peaks, terrain)):
        found = replace(found, runaway=runaway)
        peaks, shoulders = peaks[~is_adrift(peaks, terrain).any(axis=1) & peaks.stopped], shoulders[:0]
    if target.dim > MOST_CORRELATED:
        peaks, shoulders = peaks[peaks.settled], shoulders[:0]
    if not len(peaks):
        return found
    seeds, left_out = choose_seeds(peaks, shoulders)
    noise_sd = (yield from _noise_at(seeds.points[0])) if terrain.noisy else 0.0
    fit = yield from _fit(seeds, terrain, effort, noise_sd, rng)
    is_late = survey.known_earlier is not None and _has_new_mode(fit, survey.known_earlier)
    return replace(found, fit=fit, noise_sd=noise_sd, incomplete=is_late or left_out)


def _has_new_mode(fit: Fit, known: Floats) -> bool:
    """A new peak may have been only another place on a known ridge, or too light to matter."""
    old = set(fit.assign(known).tolist())
    return sum(mode.weight for place, mode in enumerate(fit.modes) if place not in old) > _WORTH_A_DOUBT


def _noise_at(point: Floats) -> Asking[float]:
    values = yield from densities_at(np.tile(point, (_NOISE_REPEATS, 1)))
    finite = values[np.isfinite(values)]
    return float(finite.std(ddof=1)) if len(finite) > 1 else 0.0


def _fit(seeds: Scouts, terrain: Terrain, effort: Effort, noise_sd: float, rng: np.random.Generator) -> Asking[Fit]:
    mixture = yield from first_mixture(seeds, terrain)
    jumps, sample = None, Sample(seeds.points, seeds.logp, seeds.log_mass)
    points, logp = seeds.points, seeds.logp
    if mixture.dim <= MOST_CORRELATED:
        mixture, jumps, drawn = yield from adapt(mixture, effort, noise_sd, rng)
        if not drawn.is_empty:
            sample, points, logp = drawn, np.vstack([points, drawn.points]), np.append(logp, drawn.logp)
        else:
            jumps = None
    labels, tops = yield from group_components(mixture, points, logp, sample, terrain, noise_sd)
    return assemble(mixture, labels, tops.points, tops.logp, jumps, sample, rng)


def assemble(
    mixture: Mixture,
    labels: Ints,
    locations: Floats,
    heights: Floats,
    jumps: Jumps | None,
    sample: Sample,
    rng: np.random.Generator,
) -> Fit:
    """`labels` gives each component's mode, and each mode has a location and a log-density there."""
    count = len(locations)
    members = labels[mixture.likeliest_components(sample.points)] if count > 1 else np.zeros(len(sample.logp), np.int64)
    shares, errors = weigh(sample, members, count)
    if jumps is None:
        errors[:] = np.inf
    order = np.argsort(-shares, kind="stable")
    modes = tuple(
        Mode(
            locations[m],
            float(heights[m]),
            covariance_of(mixture.part(labels == m)),
            float(shares[m]),
            float(errors[m]),
        )
        for m in order
    )
    return Fit(modes, mixture, np.argsort(order)[labels], jumps, pick_starts(sample, members, shares, rng))
