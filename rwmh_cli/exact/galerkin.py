"""The chain's Dirichlet form on continuous piecewise cubics, and the autocorrelations that follow from it.

With E(f) = <f, (I - P) f> and u the standardised x, the autocorrelation time is 2 max(2 <u, f> - E(f)) - 1. Each
interval has a ramp, which rises across it and stays up, and two bubbles, which vanish outside it. Unlike hat functions,
ramps give the tiny energy of crossing a valley without cancellation.
"""

import math
from itertools import pairwise

import numpy as np

from rwmh_cli.arrays import Floats
from rwmh_cli.exact.gauss_legendre import gauss_points, gauss_rule, to_legendre
from rwmh_cli.exact.mesh import ORDER, Mesh
from rwmh_cli.exact.transitions import Transitions, accepted_transitions

SHAPES = 3  # a ramp and two bubbles span the cubics
STEP_NODES = 5  # Gauss nodes in each panel of step lengths
TRANSITION_NODES = 6  # Gauss nodes in each piece of x, where two cubics multiply the density
RIDGE = 1e-13  # keeps the form positive through rounding
LEAST_ENERGY = 1e-200  # stands for 0, so that a function which no transition changes can be scaled
CORNER = 1e300  # so large that a bordered matrix is positive whenever the form is
LEAST_VARIANCE = 1e-11  # combinations of the basis that vary less are rounding


def _shapes(t: Floats) -> Floats:
    """The ramp and the bubbles at places in an interval, along a new second axis."""
    bubble = t * (1 - t)
    return np.stack([t, bubble, bubble * (1 - 2 * t)], axis=1)


def _shape_slopes(s: Floats, t: Floats) -> Floats:
    """The slopes of their chords from s to t, which differences would lose for tiny steps."""
    return np.stack([np.ones_like(s), 1 - s - t, 1 - 3 * (s + t) + 2 * (s * s + s * t + t * t)], axis=1)


class Galerkin:
    """The form's parts for each step length, which every family and scale share."""

    def __init__(self, mesh: Mesh, edges: Floats) -> None:
        self._mesh, self.edges = mesh, edges
        self._steps = gauss_points(edges[:-1], edges[1:], STEP_NODES)[0].ravel()
        self.intervals = intervals = len(mesh.lengths)

        # Functions are ordered so that a leading block is a coarser basis: no cubics, and no fringe.
        shape, interval = np.divmod(np.arange(SHAPES * intervals), intervals)
        used = ~mesh.void[interval] | (shape == 0)
        coarse = used & ~(mesh.fringe | mesh.near_pole)[interval] & (shape < SHAPES - 1)
        self._order = np.append(np.flatnonzero(coarse), np.flatnonzero(used & ~coarse))
        self._coarse = np.count_nonzero(coarse)

        self._tabulate_basis()
        self._tabulate_transitions()

    def _tabulate_basis(self) -> None:
        mesh, intervals = self._mesh, self.intervals
        nodes = gauss_rule(ORDER)[0]
        masses = mesh.masses.ravel() / mesh.masses.sum()
        x = ((mesh.knots[:-1] - mesh.median)[:, None] + mesh.lengths[:, None] * nodes).ravel()
        x -= masses @ x
        self.variance = float(masses @ x**2)

        values = np.einsum("sn,ij->sijn", _shapes(nodes[None])[0], np.eye(intervals))
        # Ramps are zero at the median, so that those in a tail carry only the tail's mass.
        has_risen = np.triu(np.ones((intervals, intervals)), 1)
        values[0] += (has_risen - (mesh.knots[:-1] < mesh.median)[:, None])[..., None]
        basis = values.reshape(SHAPES * intervals, -1)[self._order]
        basis = (basis - (basis @ masses)[:, None]) * np.sqrt(masses)
        self._covariance = basis @ basis.T
        self._load = basis @ (x * np.sqrt(masses / self.variance))

    def _tabulate_transitions(self) -> None:
        intervals = self.intervals
        within = np.zeros((len(self._steps), intervals, SHAPES, SHAPES))
        pairs, steps, products = [], [], []
        for batch in accepted_transitions(self._mesh, self._steps, TRANSITION_NODES):
            leaving, arriving = self._changes(batch)
            weighted = leaving * batch.masses[:, None]
            np.add.at(within, (batch.step, batch.source), weighted[:, 1:] @ leaving[:, 1:].mT)
            apart = batch.source < batch.destination
            arriving, step, destination = arriving[apart], batch.step[apart], batch.destination[apart]
            np.add.at(within, (step, destination), (arriving[:, 1:] * batch.masses[apart, None]) @ arriving[:, 1:].mT)
            pairs.append(batch.source[apart] * intervals + destination)
            steps.append(step)
            products.append((weighted[apart] @ arriving.mT).reshape(len(step), (SHAPES + 1) ** 2))
        self._within = within.reshape(len(self._steps), -1)

        pair = np.concatenate(pairs)
        order = np.argsort(pair, kind="stable")
        pair, step, product = pair[order], np.concatenate(steps)[order], np.concatenate(products)[order]
        bounds = np.flatnonzero(np.diff(pair, prepend=-1, append=-1)).tolist()
        self._between = [(int(pair[start]), step[start:end], product[start:end]) for start, end in pairwise(bounds)]

    def _changes(self, batch: Transitions) -> tuple[Floats, Floats]:
        """How the functions of the first and the last interval change, after a 1 for the ramps passed in between."""
        knots, lengths, h = self._mesh.knots, self._mesh.lengths, self._steps[batch.step, None]
        s = np.clip((batch.x - knots[batch.source, None]) / lengths[batch.source, None], 0, 1)
        t = np.clip((batch.x + h - knots[batch.destination, None]) / lengths[batch.destination, None], 0, 1)
        leaving, arriving = np.ones((2, len(s), SHAPES + 1, TRANSITION_NODES))
        leaving[:, 1:], arriving[:, 1:] = -_shapes(s), _shapes(t)
        leaving[:, 1] += 1
        same = batch.source == batch.destination
        leaving[same, 1:] = _shape_slopes(s[same], t[same]) * (h[same] / lengths[batch.source[same], None])[..., None]
        return leaving, arriving

    def forms(self, squared_moments: Floats) -> Floats:
        """The form's matrix at each scale, given the step's moments: energy over h² is what is interpolated."""
        intervals, count = self.intervals, squared_moments.shape[1]
        weights = np.einsum("dn,dsp->pns", to_legendre(STEP_NODES), squared_moments).reshape(-1, count)
        weights = weights / (2 * self._steps[:, None] ** 2)
        sums = np.zeros((intervals * intervals, (SHAPES + 1) ** 2, count))
        for pair, steps, products in self._between:
            np.dot(products.T, weights[steps], out=sums[pair])
        sums = sums.reshape(intervals, intervals, SHAPES + 1, SHAPES + 1, count)

        # A ramp changes by 1 in every transition that starts before its interval and ends after it.
        sums[:, :-1, :, 1] += np.cumsum(sums[:, :0:-1, :, 0], axis=1)[:, ::-1]
        passing = np.cumsum(sums[:-1, :, 0, 1:], axis=0)
        index = np.arange(intervals)
        passed = np.cumsum(np.cumsum(sums[:, ::-1, 0, 0], axis=1)[:, ::-1], axis=0)[index[:-2], index[2:]]
        sums[1:, :, 1, 1:] += passing
        upper = sums[:, :, 1:, 1:]
        upper[np.tril_indices(intervals)] = 0
        upper[index, index] = (self._within.T @ weights).reshape(intervals, SHAPES, SHAPES, count) / 2
        upper[index[1:-1], index[1:-1], 0, 0] += passed / 2
        half = upper.transpose(4, 2, 0, 3, 1).reshape(count, SHAPES * intervals, -1)
        half = half.take(self._order, axis=1).take(self._order, axis=2)
        return half + half.mT

    def autocorrelation_times(self, form: Floats) -> tuple[float, float]:
        """In the full basis and the coarse one; each is a lower bound. NaN where the form is not positive."""
        size = len(form)
        unit = 1 / np.sqrt(np.maximum(form.diagonal(), LEAST_ENERGY))
        # The last row of a bordered matrix's Cholesky factor is the triangular solve.
        bordered = np.zeros((size + 1, size + 1))
        bordered[:-1, :-1] = form * unit * unit[:, None]
        np.fill_diagonal(bordered, 1 + RIDGE)
        bordered[-1] = np.append(self._load * unit, CORNER)
        try:
            gains = np.linalg.cholesky(bordered)[-1, :-1] ** 2
        except np.linalg.LinAlgError:
            return math.nan, math.nan
        return 2 * gains.sum() - 1, 2 * gains[: self._coarse].sum() - 1

    def autocorrelations(self, form: Floats, lags: int, coarse: bool) -> Floats:
        """Lags 0 to `lags`, from the eigenvalues of the kernel projected on the basis."""
        used = np.flatnonzero(self._covariance.diagonal()[: self._coarse if coarse else None] > 0)
        unit = 1 / np.sqrt(self._covariance.diagonal()[used])
        variances, directions = np.linalg.eigh(self._covariance[np.ix_(used, used)] * unit * unit[:, None])
        distinct = variances > LEAST_VARIANCE
        whiten = unit[:, None] * directions[:, distinct] / np.sqrt(variances[distinct])
        gaps, modes = np.linalg.eigh(whiten.T @ form[np.ix_(used, used)] @ whiten)
        shares = (self._load[used] @ whiten @ modes) ** 2
        rates = np.clip(1 - gaps, -1, 1)
        # Splitting the lag in two takes a square root as many powers.
        block = math.isqrt(lags) + 1
        powers = np.arange(block)[:, None]
        return ((shares * rates ** (block * powers)) @ (rates**powers).T).ravel()[: lags + 1]
