"""Quadrature over a proposal's step length, against functions that are polynomials on panels."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from rwmh_cli.arrays import Floats
from rwmh_cli.exact.gauss import gauss_points, legendre
from rwmh_cli.moves.families import Proposal

ORDER = 8


@dataclass(frozen=True)
class StepMoments:
    """Integrals of the step length's density times Legendre polynomials, as (degree, scale, panel)."""

    plain: Floats
    squared: Floats  # with a further factor of the squared length


def step_moments(proposal: Proposal, scales: Floats, edges: Floats, degrees: int) -> StepMoments:
    """Cutting at the proposal's own edges too keeps this exact for steps far narrower than a panel."""
    own = _standard_edges(proposal)
    reach = np.minimum(scales * own[-1], edges[-1])[:, None]
    cuts = np.hstack([np.broadcast_to(edges, (len(scales), len(edges))), scales[:, None] * own])
    cuts = np.sort(np.minimum(cuts, reach), axis=1)
    row, column = np.nonzero(np.diff(cuts, axis=1) > 0)
    starts = cuts[row, column]
    panel = np.searchsorted(edges, starts, side="right") - 1

    h, weights = gauss_points(starts, cuts[row, column + 1], ORDER)
    weights = 2 * weights / scales[row, None] * proposal.pdf(h / scales[row, None])
    polynomials = legendre((h - edges[panel, None]) / np.diff(edges)[panel, None], degrees)
    shape = (degrees, len(scales), len(edges) - 1)
    slots = np.ravel_multi_index((np.arange(degrees)[:, None], row, panel), shape).ravel()
    plain, squared = (
        np.bincount(slots, np.einsum("dpn,pn->dp", polynomials, factor).ravel(), math.prod(shape)).reshape(shape)
        for factor in (weights, weights * h * h)
    )
    return StepMoments(plain.astype(float), squared.astype(float))


def step_tail_index(proposal: Proposal) -> float:
    """P(Z > z) falls as z to minus this power."""
    near, far = proposal.tail(np.array([1e8, 2e8]))
    return math.log2(near / far) if far > 0 else math.inf


@lru_cache(maxsize=64)
def _standard_edges(proposal: Proposal) -> Floats:
    """Panels of z on which the Gauss rule gets the mass that the distribution function says is there."""
    edges = np.append(0.0, 2.0 ** np.arange(-1, 200))
    edges = np.append(edges[edges < proposal.family.reach], min(proposal.family.reach, 2.0**200))
    for _ in range(40):
        tails = proposal.tail(edges)
        count = np.count_nonzero(tails > 1e-60) + 1
        edges, tails = edges[:count], tails[:count]
        z, weights = gauss_points(edges[:-1], edges[1:], ORDER - 2)
        error = abs((weights * proposal.pdf(z)).sum(axis=1) + np.diff(tails))
        split = error > 1e-8 * abs(np.diff(tails)) + 1e-12 * tails[:-1]
        if not split.any():
            break
        edges = np.sort(np.append(edges, (edges[:-1] + edges[1:])[split] / 2))
    return edges
