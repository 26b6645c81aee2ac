"""The random walk: one joint step, y = x + scale L z, accepted by the rule of Metropolis et al. (1953)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rwmh_cli.arrays import Floats
from rwmh_cli.compiler.lanes import Rows, splat
from rwmh_cli.compiler.tracing import Count, choose, loop, when
from rwmh_cli.compiler.vecmath import fma, log_unit
from rwmh_cli.moves.covariance import elongation, half_covariances, shrunk_shape
from rwmh_cli.moves.families import FAMILIES, Proposal
from rwmh_cli.moves.move import Adapted, Chain, Move, Noise, Supplies

DENSE_DIMENSIONS = 300  # above this, only each parameter's own variance is learnt

_NORMAL_STEPS = Proposal(FAMILIES["normal"])
_LOG_UNIFORM, _STEPS = 0, 1  # rows of the noise
_LEAST_VARIANCE = 1e-8  # of the mean one, for a coordinate that has not moved


@dataclass(frozen=True)
class Walk(Move):
    """Its tuning is L: the Cholesky factor of the target's covariance as estimated, or a vector of its sds."""

    proposal: Proposal = _NORMAL_STEPS

    def noise_rows(self, pitch: Count) -> Count:
        return _STEPS + pitch

    def draw(self, noise: Noise, tuning: Rows, tuning_size: Count) -> None:
        family = self.proposal.family
        noise.fill(_STEPS, noise.dim, family.uniforms, lambda u: family.draw_pair(u, self.proposal.shape))
        noise.fill(_LOG_UNIFORM, 1, 2, lambda u: (log_unit(u[0]), log_unit(u[1])))
        with when(tuning_size > 0):
            _multiply(noise, tuning, choose(tuning_size > noise.dim, noise.dim, 0))

    def step(self, chain: Chain, own: Supplies) -> None:
        for k in chain.coordinates():
            chain.there[k] = chain.here[k] + chain.scale * own.noise(_STEPS + k * chain.pack, chain.pack)
        # False for NaN. Adding on this side, rather than subtracting, takes one operation off the critical path.
        chain.go_there(chain.evaluate() >= chain.logp + own.noise(_LOG_UNIFORM))

    def first_tuning(self, dim: int) -> Floats:
        return np.eye(dim) if dim <= DENSE_DIMENSIONS else np.ones(dim)

    def adapt(self, tuning: Floats, draws: Floats) -> Adapted:
        """Fits L to the draws as they are seen through the present L, where a perfect one would make them round."""
        centred = draws - draws.mean(axis=1, keepdims=True)
        is_dense = tuning.ndim == 2
        if is_dense:
            widths = np.abs(tuning).max(axis=1)  # taken out first, so that very unequal ones cost no digits
            seen = centred / widths @ np.linalg.inv(tuning / widths[:, None]).T
        else:
            seen = centred / tuning
        spreads = np.square(seen).mean(axis=(1, 2))
        moved = (spreads > 0) & np.isfinite(spreads)
        if not moved.any():
            return Adapted(tuning, 0.0, math.inf)
        if is_dense:
            shape = shrunk_shape(*half_covariances(seen[moved]))
            factor, variances, misfit = tuning @ np.linalg.cholesky(shape), np.linalg.eigvalsh(shape), elongation(shape)
        else:
            # The root goes only half way, since each variance rests on few effective draws.
            measured = (np.square(seen[moved]).mean(axis=1) / spreads[moved, None]).mean(axis=0)
            variances = np.sqrt(measured + _LEAST_VARIANCE)
            factor, misfit = tuning * np.sqrt(variances), variances.max() / variances.min()
        size = math.sqrt(np.median(spreads[moved]))
        return Adapted(factor * size, math.log((1 / variances).mean()) / 2 - math.log(size), max(misfit, size**2))

    @classmethod
    def describe(cls, variants: Sequence["Walk"], dims: Sequence[int], tuned: bool) -> str:
        sources = " or ".join(walk.proposal.description for walk in variants)
        if len(variants) > 1:
            sources += ", in separate runs"
        if max(dims) == 1:
            return f"From a point x the proposal was x + sz, where s is the scale and z is drawn from {sources}."
        drawn = f"where s is the scale and the coordinates of z are drawn independently from {sources}."
        if not tuned:
            return f"From a point x the proposal was x + sz, {drawn}"
        shape = "a regularised estimate of the target's covariance (Lam 2016)"
        if min(dims) > DENSE_DIMENSIONS:
            shape = "a diagonal matrix of the parameters' estimated variances"
        elif max(dims) > DENSE_DIMENSIONS:
            shape += f", kept diagonal above {DENSE_DIMENSIONS} dimensions"
        fitted = f"L was fitted during warm-up as the Cholesky factor of {shape}, and then frozen."
        return f"From a point x the proposal was x + sLz, {drawn} {fitted}"


def _multiply(noise: Noise, factor: Rows, band: Count) -> None:
    """Multiplies the steps, in place, by a lower-triangular matrix (`band` is dim) or a diagonal (it is 0)."""
    for row_of in noise.across_steps():
        for from_last in loop(1, noise.dim + 1):
            k = noise.dim - from_last
            steps = row_of(_STEPS + k)
            total = Rows.holding(splat(0.0, steps.width))
            for j in loop(choose(band > 0, 0, k), k + 1):
                total[0] = fma(factor[k * band + j], row_of(_STEPS + j)[0], total[0])
            steps[0] = total[0]
