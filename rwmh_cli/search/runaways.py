"""Finds directions in which the posterior's mass does not fall off, so that it may be improper.

The density alone cannot tell: it rises without end down a proper funnel, and falls along an improper ridge that
widens. So a suspect coordinate is marched outward, the others climb at each stage, and Laplace's approximation gives
its marginal (Tierney and Kadane 1986). The mass in each factor of e must shrink.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rwmh_cli.arrays import Floats
from rwmh_cli.language.parameters import to_own_units
from rwmh_cli.search.batches import Asking, Flags, densities_at
from rwmh_cli.search.climbing import MOST_CORRELATED, Scouts, Terrain, climb, scouts_at
from rwmh_cli.search.peaks import inverses
from rwmh_cli.search.ridges import Suspect
from rwmh_cli.targets.target import Target

_WIDE_LOG, _WIDE = 2.0, 1e3  # sds beyond which a scout that never settled is suspect
_THINNEST = 1e6  # a true peak's sd, over its sd with the other coordinates fixed
_OUT_OF_SIGHT = 30.0  # in log mass below the best peak; a scout that ended there was only slow to come in
_MOST_SUSPECTS, _MOST_MARCHES = 3, 8
_PROBE_SDS, _LONGEST_LOG_PROBE, _HEAVY_TAIL = 100.0, 8.0, 8.0  # a tail is heavy if it has fallen less by there
_STRIDE = 2.5  # factors of e
_HORIZON = 26.0  # about 1e11; further out, rounding spoils a difference of parameters
_FEWEST_STAGES, _MOST_STAGES = 6, 16
_STAGES_COMPARED = 4
_LEVEL = 0.4  # the loss of log mass over those that still counts as none; a t with 0.05 degrees of freedom loses more
_FALLEN = 8.0
_STEPS_A_STAGE = 12


@dataclass(frozen=True)
class Runaway:
    rising: list[str]  # the parameters that grow without end, or close in on their upper bound
    falling: list[str]
    depth: float  # of the density where the march began, below the best peak; at hundreds, no chain would get there


def is_adrift(scouts: Scouts, terrain: Terrain) -> Flags:
    """(scout, coordinate): far out or without a width, and on no true peak."""
    wide = np.linalg.norm(scouts.frames, axis=2) > np.where(terrain.logarithmic, _WIDE_LOG, _WIDE)
    return (wide | ~terrain.is_moderate(scouts.points)) & ~_is_on_peak(scouts)[:, None]


def _is_on_peak(scouts: Scouts) -> Flags:
    """Far along a level ridge, rounding bends the density, and a scout can settle on that."""
    thinness = np.linalg.norm(scouts.frames, axis=2) * np.linalg.norm(inverses(scouts.frames), axis=1)
    return scouts.settled & (thinness.max(axis=1) < _THINNEST)


def find_runaway(target: Target, peaks: Scouts, terrain: Terrain) -> Asking[Runaway | None]:
    is_open = terrain.lacks_prior
    if not is_open.any():
        return None
    true_peaks = peaks[_is_on_peak(peaks)]
    rivals = peaks[peaks.log_mass > true_peaks.log_mass.max(initial=-np.inf) - _OUT_OF_SIGHT]
    marches = _of_adrift_scouts(rivals, terrain, is_open)
    marches += yield from _of_heavy_tails(true_peaks if len(true_peaks) else peaks, terrain, is_open)
    return (yield from first_runaway(target, marches, peaks, terrain))


def first_runaway(
    target: Target, suspects: Sequence[Suspect], peaks: Scouts, terrain: Terrain
) -> Asking[Runaway | None]:
    true_peaks = peaks[_is_on_peak(peaks)]
    for start, coordinate, sign in suspects[:_MOST_MARCHES]:
        horizon = _horizon(true_peaks, coordinate, sign, terrain)
        if path := (yield from _march(start, coordinate, sign, horizon, terrain)):
            depth = max(true_peaks.logp.max(initial=-np.inf) - max(stage.logp[0] for stage in path[:3]), 0.0)
            return _named(target, path, coordinate, sign, terrain, float(depth))
    return None


def _horizon(true_peaks: Scouts, coordinate: int, sign: float, terrain: Terrain) -> float:
    """In factors of e. It lies well beyond every peak, so that a distant or very wide posterior is not improper."""
    edges = sign * true_peaks.points[:, coordinate] + np.linalg.norm(true_peaks.frames[:, coordinate], axis=1)
    edge = edges.max(initial=1.0)
    return max(_HORIZON, (edge if terrain.logarithmic[coordinate] else np.log(edge)) + _STRIDE * _STAGES_COMPARED)


def _of_adrift_scouts(peaks: Scouts, terrain: Terrain, is_open: Flags) -> list[Suspect]:
    adrift = is_adrift(peaks, terrain) & is_open
    suspects = np.flatnonzero(adrift.any(axis=1))
    marches: dict[tuple[int, float], Floats] = {}
    for suspect in suspects[np.argsort(-peaks.log_mass[suspects], kind="stable")]:
        point = peaks.points[suspect]
        extents = abs(point) + np.linalg.norm(peaks.frames[suspect], axis=1)
        extents = np.where(terrain.logarithmic, extents, np.log(extents))
        coordinate = int(np.where(adrift[suspect], extents, -np.inf).argmax())
        outward = 1.0 if point[coordinate] > 0 else -1.0
        marches.setdefault((coordinate, outward), peaks.anchors[suspect])
        if len(marches) == _MOST_SUSPECTS:
            break
    return [(start, coordinate, sign) for (coordinate, sign), start in marches.items()]


def _of_heavy_tails(peaks: Scouts, terrain: Terrain, is_open: Flags) -> Asking[list[Suspect]]:
    """Scouts climb out of a tail such as 1/x, so it is looked for from the peak."""
    best = int(peaks.log_mass.argmax())
    coordinates = np.repeat(np.flatnonzero(is_open), 2)
    signs = np.resize([1.0, -1.0], len(coordinates))
    reach = _PROBE_SDS * np.linalg.norm(peaks.frames[best], axis=1)
    reach = np.where(terrain.logarithmic, np.minimum(reach, _LONGEST_LOG_PROBE), reach)
    probes = np.tile(peaks.points[best], (len(coordinates), 1))
    probes[np.arange(len(probes)), coordinates] += signs * reach[coordinates]
    falls = peaks.logp[best] - (yield from densities_at(probes))
    heavy = [row for row in np.argsort(falls, kind="stable") if falls[row] < _HEAVY_TAIL]
    return [(peaks.points[best], int(coordinates[row]), float(signs[row])) for row in heavy]


def _march(
    start: Floats, coordinate: int, sign: float, horizon: float, terrain: Terrain
) -> Asking[list[Scouts] | None]:
    """The stages, if the mass held up as far as the horizon."""
    is_log = terrain.logarithmic[coordinate]
    frames = np.delete(terrain.first_frames(start[None]), coordinate, axis=2)
    steps = _STEPS_A_STAGE if len(start) <= MOST_CORRELATED else 0
    point, path, masses = start.copy(), list[Scouts](), list[float]()
    for stage in range(_MOST_STAGES):
        distance = _STRIDE * stage if is_log else (1 + abs(start[coordinate])) * np.expm1(_STRIDE * stage)
        guesses = _guesses(path, coordinate, start[coordinate] + sign * distance) if path else point[None]
        heights = yield from densities_at(guesses)
        best = heights.argmax()
        here = scouts_at(guesses[best, None], heights[best, None], frames)
        yield from climb(here, terrain, steps)
        point, frames = here.points[0], here.frames
        path.append(here)
        masses.append(here.log_mass[0] + (0.0 if is_log else _STRIDE * stage))
        slack = 3 * here.noise[0]
        if not masses[-1] > max(masses[1:], default=-np.inf) - _FALLEN - slack:
            return None
        reached = sign * point[coordinate] if is_log else np.log(abs(point[coordinate]))
        if stage >= _FEWEST_STAGES and reached > horizon:
            return path if masses[-1] > masses[-1 - _STAGES_COMPARED] - _LEVEL - slack else None
    return None


def _guesses(path: list[Scouts], coordinate: int, value: float) -> Floats:
    """Where the ridge may be next: the others stay, go on in a straight line, or go on by the same factor."""
    last, before = path[-1].points[0], path[max(len(path) - 2, 0)].points[0]
    straight = last + (last - before) * (value - last[coordinate]) / (last[coordinate] - before[coordinate])
    guesses = np.array([last, straight, 2 * last - before, last * abs(last / before)])
    guesses[:, coordinate] = value
    return np.where(np.isfinite(guesses), guesses, last)


def _named(target: Target, path: list[Scouts], coordinate: int, sign: float, terrain: Terrain, depth: float) -> Runaway:
    ends = np.vstack([path[-1 - _STAGES_COMPARED].points, path[-1].points])
    travel = np.where(terrain.logarithmic, abs(ends[1] - ends[0]), np.log((1 + abs(ends[1])) / (1 + abs(ends[0]))))
    goes_along = travel > _STRIDE * _STAGES_COMPARED / 4
    goes_along[coordinate] = True
    own = to_own_units(target.parameters, np.vstack([path[0].points, path[-1].points]))
    rises = np.where(own[1] == own[0], sign > 0, own[1] > own[0])
    names = np.array(target.names)
    return Runaway(names[goes_along & rises].tolist(), names[goes_along & ~rises].tolist(), depth)
