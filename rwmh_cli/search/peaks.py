"""Tells which scouts reached the same peak, and which peaks have a valley between them."""

from dataclasses import dataclass

import numpy as np

from rwmh_cli.arrays import Floats, Ints
from rwmh_cli.search.batches import Asking, Flags, densities_at
from rwmh_cli.search.climbing import MOST_CORRELATED, Scouts, Terrain, climb, scouts_at

VALLEY = 2.0  # the fall in log-density, below the lower of two peaks, that makes them two modes
NOISE_IN_A_VALLEY = 4.0  # further sds of a noisy log-density

_SAME_PEAK = 1.0  # squared distance, in sds
_ON_THE_WAY = np.array([0.03, 0.1, 0.23, 0.38, 0.5, 0.64, 0.79, 0.93])  # uneven, so as not to keep step with a period
_NEIGHBOURS = 3
_BENDS, _STEPS_TO_A_PASS = 4, 15


@dataclass(frozen=True)
class Peaks:
    """Distinct ends of scouts, the highest first."""

    scouts: Scouts
    hits: Ints  # how many scouts ended there
    rounds: Ints  # the round in which the first did


def inverses(frames: Floats) -> Floats:
    """Coordinates may differ by any factor, which is taken out first. A frame that has collapsed gets some width."""
    sizes = np.linalg.norm(frames, axis=2, keepdims=True)
    return np.linalg.inv(frames / sizes + 1e-13 * np.eye(frames.shape[1])) / sizes.swapaxes(1, 2)


def squared_distances(points: Floats, centres: Floats, frames: Floats) -> Floats:
    """(centre, point), in each centre's own sds."""
    return np.square((points - centres[:, None]) @ inverses(frames).swapaxes(1, 2)).sum(axis=2)


def distinct(peaks: Peaks) -> Peaks:
    """Two ends are one if each lies within the other's frame, so that a spike on a broad hill stays apart."""
    order = np.argsort(-peaks.scouts.logp, kind="stable")
    scouts, hits, rounds = peaks.scouts[order], peaks.hits[order], peaks.rounds[order]
    whiten = inverses(scouts.frames)
    reach = _SAME_PEAK + 2 * scouts.points.shape[1] * scouts.noise
    left, kept = np.arange(len(scouts)), []
    while len(left):
        top, gaps = left[0], scouts.points[left] - scouts.points[left[0]]
        in_its_frame = np.square(gaps @ whiten[top].T).sum(axis=1)
        in_their_own = np.square(whiten[left] @ gaps[:, :, None]).sum(axis=(1, 2))
        same = np.maximum(in_its_frame, in_their_own) < reach[top]
        same[0] = True
        group = left[same]
        best = group[scouts.settled[group].argmax()]
        hits[best], rounds[best] = hits[group].sum(), rounds[group].min()
        kept.append(best)
        left = left[~same]
    rows = np.array(sorted(kept))
    return Peaks(scouts[rows], hits[rows], rounds[rows])


def summits(peaks: Scouts, terrain: Terrain, may_bend: bool) -> Asking[Ints]:
    """For peaks in falling order, the highest that each is joined to. It is joined to itself if valleys surround it.

    Each is linked to one higher peak only, so that a point in a valley cannot join the modes on either side.
    """
    count = len(peaks)
    parents = np.arange(count)
    if count == 1:
        return parents
    distances = squared_distances(peaks.points, peaks.points, peaks.frames)
    distances = np.nan_to_num(np.minimum(distances, distances.T), nan=1e300, posinf=1e300)
    distances[np.triu_indices(count)] = np.inf
    nearest = np.argsort(distances, axis=1, kind="stable")[:, :_NEIGHBOURS]
    floors = peaks.logp - VALLEY - NOISE_IN_A_VALLEY * peaks.noise
    attempts = [(rank, False) for rank in range(nearest.shape[1])]
    if may_bend:
        attempts += [(rank, True) for rank in range(nearest.shape[1] - 1)]
    for rank, bends in attempts:
        lower = np.flatnonzero((parents == np.arange(count)) & (np.arange(count) > rank))
        if len(lower):
            higher = nearest[lower, rank]
            joined = yield from _are_joined(peaks[lower], peaks[higher], floors[lower], terrain, bends)
            parents[lower[joined]] = higher[joined]
    for peak in range(count):
        parents[peak] = parents[parents[peak]]
    return parents


def _are_joined(lower: Scouts, higher: Scouts, floors: Floats, terrain: Terrain, bends: bool) -> Asking[Flags]:
    """Whether a path between each pair stays above its floor.

    A straight path leaves a bent ridge. But every path must cross the plane through the straight one's lowest point,
    so a scout climbs in that plane. If it stays below the floor there is a valley; if not, the path bends through it.
    """
    dim = lower.points.shape[1]
    joined, pairs = np.ones(len(lower), bool), np.arange(len(lower))
    starts, ends = lower.points, higher.points
    widths = np.hypot(np.linalg.norm(lower.frames, axis=2), np.linalg.norm(higher.frames, axis=2))
    for _ in range(_BENDS):
        path = starts[:, None] + _ON_THE_WAY[:, None] * (ends - starts)[:, None]
        heights = yield from densities_at(path)
        dips = heights.min(axis=1) < floors[pairs]
        if not (bends and 1 < dim <= MOST_CORRELATED):
            return ~dips
        if not dips.any():
            break
        pairs, starts, ends = pairs[dips], starts[dips], ends[dips]
        lowest = path[dips, heights[dips].argmin(axis=1)]
        planes = np.linalg.svd(((ends - starts) / widths[pairs])[:, None])[2][:, 1:].swapaxes(1, 2)
        passes = scouts_at(lowest, heights[dips].min(axis=1), 0.1 * widths[pairs, :, None] * planes)
        yield from climb(passes, terrain, _STEPS_TO_A_PASS)
        joined[pairs[passes.logp < floors[pairs]]] = False
        open_ = joined[pairs]
        pairs = np.tile(pairs[open_], 2)
        starts, ends = np.vstack([starts[open_], passes.points[open_]]), np.vstack([passes.points[open_], ends[open_]])
    return joined
