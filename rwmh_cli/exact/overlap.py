"""The overlap A(h), the integral of min(p(x), p(x + h)): the chance that a step of length h is accepted."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from rwmh_cli.arrays import Floats
from rwmh_cli.exact.gauss_legendre import gauss_points, to_legendre
from rwmh_cli.exact.mesh import ORDER, Mesh, peaks, valleys
from rwmh_cli.exact.transitions import accepted_transitions

MOST_PANELS = 600  # bounds the time for a target with many modes
MOST_HALVINGS = 6  # of a panel; what error is left is carried into the answers' own
TOLERANCE = 1e-6  # far below what is promised, since rare long steps magnify it


@dataclass(frozen=True)
class Overlap:
    """A(h) as a polynomial on each panel of step lengths."""

    edges: Floats
    coefficients: Floats  # (degree, panel), of Legendre polynomials
    errors: Floats  # a panel each


def build_overlap(mesh: Mesh) -> Overlap | None:
    """None for a target with too many modes to follow."""
    edges = _seed_edges(mesh)
    if len(edges) > MOST_PANELS:
        return None
    starts, ends = edges[:-1], edges[1:]
    coefficients, fringe = _fit(mesh, starts, ends)
    for _ in range(MOST_HALVINGS):
        # Each panel is judged against the squared jump that steps up to its length add up to.
        weight = (ends - starts) / mesh.width * (ends / mesh.width) ** 2
        error = abs(coefficients[-2:]).max(axis=0)
        split = (error * weight > TOLERANCE * np.cumsum(coefficients[0] * weight)) & (error > fringe)
        if not split.any() or len(starts) + split.sum() > MOST_PANELS:
            break
        middles = (starts + ends)[split] / 2
        new_starts, new_ends = np.append(starts[split], middles), np.append(middles, ends[split])
        new_coefficients, new_fringe = _fit(mesh, new_starts, new_ends)
        starts = np.append(starts[~split], new_starts)
        order = np.argsort(starts)
        starts, ends = starts[order], np.append(ends[~split], new_ends)[order]
        coefficients = np.hstack([coefficients[:, ~split], new_coefficients])[:, order]
        fringe = np.append(fringe[~split], new_fringe)[order]
    return Overlap(np.append(starts, ends[-1]), coefficients, abs(coefficients[-2:]).max(axis=0) + fringe)


def _fit(mesh: Mesh, starts: Floats, ends: Floats) -> tuple[Floats, Floats]:
    """Each panel's coefficients, and the most that the mesh's fringe adds there."""
    steps = gauss_points(starts, ends, ORDER)[0].ravel()
    total, fringe = np.zeros((2, len(steps)))
    for batch in accepted_transitions(mesh, steps, ORDER):
        mass = batch.masses.sum(axis=1)
        in_fringe = mesh.fringe[batch.source] | mesh.fringe[batch.destination]
        total += np.bincount(batch.step, mass, len(steps))
        fringe += np.bincount(batch.step[in_fringe], mass[in_fringe], len(steps))
    return to_legendre(ORDER) @ total.reshape(-1, ORDER).T, fringe.reshape(-1, ORDER).max(axis=1)


def _seed_edges(mesh: Mesh) -> Floats:
    """Doubling panels, with more wherever a step just reaches from one mode to another or across a valley."""
    knots, lengths = mesh.knots, mesh.lengths
    span = knots[-1] - knots[0]
    doubling = span / 2.0 ** np.arange(1, np.log2(span / lengths.min()) + 2)
    # A step that nearly spans a bounded target is accepted from ever fewer intervals.
    sixteenths = span * np.arange(5, 16) / 16
    # A place becomes an edge unless the last edge is within its slack.
    places, slacks = [doubling, sixteenths], [doubling / 4, sixteenths / 32]

    heights = np.log(mesh.masses.sum(axis=1) / lengths)
    centres = knots[:-1] + lengths / 2
    for left, right in combinations(peaks(heights), 2):
        distance, blur = centres[right] - centres[left], max(lengths[left], lengths[right])
        offsets = blur * 2.0 ** np.arange(np.log2(distance / blur))
        places += [distance - offsets, distance + offsets]
        slacks += [offsets / 2, offsets / 2]
    for valley in valleys(heights):
        reach = np.arange(min(valley + 1, len(lengths) - valley))
        bridges = knots[valley + 1 + reach] - knots[valley - reach]
        places.append(bridges)
        slacks.append(np.diff(bridges, prepend=0) / 2)

    edges = [0.0]
    for place, slack in sorted(zip(np.concatenate(places), np.concatenate(slacks), strict=True)):
        if edges[-1] + slack < place < span:
            edges.append(place)
    return np.array([*edges, span])
