"""A cell's estimates and autocorrelation times, from its draws where they are kept and else from its running sums."""

import math
from dataclasses import dataclass, replace

import numpy as np

from rwmh_cli.analysis.batches import Moments
from rwmh_cli.analysis.diagnostics import Diagnostics, count_moves, diagnose
from rwmh_cli.analysis.tails import has_mean
from rwmh_cli.arrays import Floats
from rwmh_cli.execution.draws import StoredDraws
from rwmh_cli.execution.plan import kept_draws


@dataclass(frozen=True)
class Estimates:
    diagnostics: list[Diagnostics]
    times: Floats  # each parameter's autocorrelation time
    draws: Floats | None = None  # (chain, draw, column), as they were analysed
    stride: int = 1  # kept draws between those

    def column(self, position: int) -> Floats | None:
        return None if self.draws is None else np.ascontiguousarray(self.draws[..., position])


def from_sums(moments: Moments, cell: int, states: int, has_variance: bool) -> Estimates:
    """`states` counts those of all the cell's chains."""
    mean, sd, rhat = moments.mean[cell], np.sqrt(moments.variance[cell]), moments.rhat[cell]
    times = moments.autocorrelation_time[cell] if has_variance else np.full(len(mean), math.nan)
    ess = states / times
    columns = {"mean": mean, "sd": sd, "mcse_mean": sd / np.sqrt(ess), "ess_bulk": ess, "ess_mean": ess, "rhat": rhat}
    rows = np.column_stack(list(columns.values())).tolist()
    return Estimates([Diagnostics(**dict(zip(columns, row, strict=True))) for row in rows], times)


def from_draws(stored: StoredDraws, cell: int, iterations: int, thin: int, summed: Estimates) -> Estimates:
    count, dim = kept_draws(iterations, thin), len(summed.times)
    stride = stored.stride_for(count)
    draws = stored.read(cell, count, stride)
    moves = count_moves(draws[..., :dim])
    diagnostics = [diagnose(draws[..., column], moves) for column in range(draws.shape[2])]
    times = len(draws) * iterations / np.array([own.ess_mean for own in diagnostics[:dim]])
    if stride > 1 and thin == 1:
        for k in np.flatnonzero(np.isfinite(summed.times + times)).tolist():
            diagnostics[k] = _with_every_step(diagnostics[k], summed.diagnostics[k])
    if stride * thin > 1:  # thinned draws cannot show a time shorter than their spacing; the sums can
        times = np.where(np.isnan(summed.times), times, summed.times)
    return Estimates(diagnostics, times, draws, stride)


def _with_every_step(strided: Diagnostics, summed: Diagnostics) -> Diagnostics:
    """Above the memory budget, the sums give the moments and tell how much ESS the stride left out."""
    gain = summed.ess_mean / strided.ess_mean
    return replace(
        strided,
        mean=summed.mean,
        sd=summed.sd,
        mcse_mean=summed.mcse_mean if has_mean(strided.pareto_k) else math.nan,
        ess_mean=summed.ess_mean,
        ess_bulk=strided.ess_bulk * gain,
        ess_variance=strided.ess_variance * gain,
    )
