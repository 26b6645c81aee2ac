"""Judges a group's cells from their running sums and, where they are kept, their draws."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rwmh_cli.analysis import batches
from rwmh_cli.analysis.diagnostics import Diagnostics, diagnose
from rwmh_cli.analysis.verdict import (
    ESS_A_CHAIN,
    Evidence,
    is_off_known,
    is_on_bound,
    is_sound,
    is_sticky,
    misshapen_coordinates,
    verdict,
    weigh,
)
from rwmh_cli.arrays import Floats
from rwmh_cli.config.study import Study
from rwmh_cli.execution.draws import StoredDraws
from rwmh_cli.execution.plan import kept_draws
from rwmh_cli.sampling.sums import Sums
from rwmh_cli.targets.parameters import to_free_scale
from rwmh_cli.targets.target import Target

# An efficiency's relative standard error, times the root of the ESS, for each of the two estimators.
_NOISE_OF_DRAWS, _NOISE_OF_BATCHES = 4.0, 9.0


@dataclass(frozen=True)
class Sampled:
    sums: Sums
    draws: StoredDraws | None
    thin: int
    preview: Floats | None
    factor: Floats | None
    transformed: bool


@dataclass(frozen=True)
class CellAssessment:
    diagnostics: list[Diagnostics]  # one a column
    efficiency: float
    efficiency_error: float  # rough, for telling whether two cells differ
    evidence: Evidence
    misshapen: list[str]
    verdict: str
    needed_ess: int

    @property
    def least_ess(self) -> float:
        return min((ess for own in self.diagnostics for ess in (own.ess_bulk, own.ess_tail) if ess > 0), default=0.0)

    @property
    def trusted_efficiency(self) -> float:
        """A chain that misses part of the target can look very efficient on the rest."""
        return math.nan if self.evidence.off_known or self.evidence.frozen else self.efficiency


class Assessment:
    """Acceptance is cheap and always wanted; the cells are judged on first use."""

    def __init__(self, study: Study, target: Target, sampled: Sampled) -> None:
        self._study, self._target, self._sampled = study, target, sampled
        self.sums = sampled.sums
        self.iterations = sampled.sums.steps + 1
        self.acceptance = batches.acceptance(sampled.sums)

    @cached_property
    def esjd(self) -> Floats:
        return self.sums.jumps.mean(axis=1) / (self.sums.steps or math.nan)

    @cached_property
    def infinite_variance(self) -> bool:
        marginal = self._target.marginal(0)
        return marginal is not None and marginal.variance is None

    @cached_property
    def cells(self) -> list[CellAssessment]:
        moments = batches.moments(self.sums)
        with np.errstate(all="ignore"):
            return [self._cell(cell, moments) for cell in range(len(moments.mean))]

    def _cell(self, cell: int, moments: batches.Moments) -> CellAssessment:
        study, target, stored = self._study, self._target, self._sampled.draws
        states = study.chains * self.iterations
        times = moments.autocorrelation_time[cell] * (math.nan if self.infinite_variance else 1)
        draws, most_tail_ess = None, math.inf
        if stored is None:
            diagnostics = [_from_sums(moments, cell, k, states / times[k]) for k in range(target.dim)]
        else:
            count = kept_draws(self.iterations, self._sampled.thin)
            stride = stored.stride_for(count)
            draws = stored.read(cell, count, stride)
            most_tail_ess = draws[..., 0].size / 4 if stride > 1 else math.inf
            diagnostics = [diagnose(np.ascontiguousarray(draws[..., column])) for column in range(draws.shape[2])]
            from_draws = states / np.array([d.ess_mean for d in diagnostics[: target.dim]])
            if stride > 1 and self._sampled.thin == 1:
                for k in np.flatnonzero(np.isfinite(times + from_draws)).tolist():
                    diagnostics[k] = _with_every_step(diagnostics[k], _from_sums(moments, cell, k, states / times[k]))
            # Thinned draws cannot show a time shorter than their spacing; the sums can.
            times = from_draws if stride * self._sampled.thin == 1 else np.where(np.isnan(times), from_draws, times)
        open_ended = study.iterations is None and study.scales == "auto"
        needed = study.min_ess if open_ended else ESS_A_CHAIN * study.chains
        evidence = self._evidence(cell, diagnostics, draws, needed, most_tail_ess)
        misshapen = [] if is_sound(evidence) else self._misshapen(cell, draws)
        efficiency = math.nan if self.infinite_variance else float(1 / times.mean())
        noise = _NOISE_OF_DRAWS if stored and stride * self._sampled.thin == 1 else _NOISE_OF_BATCHES
        error = noise * math.sqrt(abs(efficiency) / (states * target.dim))
        return CellAssessment(diagnostics, efficiency, error, evidence, misshapen, verdict(evidence, misshapen), needed)

    def _evidence(
        self, cell: int, diagnostics: list[Diagnostics], draws: Floats | None, needed: int, most_tail_ess: float
    ) -> Evidence:
        target = self._target
        judged = judged_columns(diagnostics, target.dim)
        names = [target.column_names[k] for k in judged]
        short, disagreeing = weigh(names, [diagnostics[k] for k in judged], needed, most_tail_ess)
        off_known, sticky, on_bound = [], [], []
        for parameter in target.parameters if self._sampled.transformed else ():
            seen = draws if draws is not None else self._preview(cell)
            for k in (k for k in parameter.positions if parameter.constrained and k < seen.shape[2]):
                on_bound += [target.names[k]] * is_on_bound(seen[..., k], parameter.lower, parameter.upper)
        for k, name in enumerate(target.names):
            column = None if draws is None else np.ascontiguousarray(draws[..., k])
            if marginal := target.marginal(k):
                off_known += [name] * is_off_known(marginal, diagnostics[k], column)
            elif column is not None and target.is_model and not diagnostics[k].reason:
                sticky += [name] * is_sticky(column)
        frozen = np.flatnonzero(self.sums.jumps[cell] == 0) + 1 if self.sums.steps else np.zeros(0, int)
        rate = float(self.acceptance.rates[cell])
        return Evidence(rate, self._study.chains, frozen.tolist(), short, disagreeing, off_known, sticky, on_bound)

    def _preview(self, cell: int) -> Floats:
        assert self._sampled.preview is not None
        return self._sampled.preview[cell, None, : self.iterations]

    def _misshapen(self, cell: int, draws: Floats | None) -> list[str]:
        target, sampled = self._target, self._sampled
        draws = (self._preview(cell) if draws is None else draws)[..., : target.dim]
        if sampled.transformed:
            if draws.shape[2] < target.dim:
                return []
            draws = to_free_scale(target.parameters, draws.reshape(-1, target.dim)).reshape(draws.shape)
        return [target.names[k] for k in misshapen_coordinates(draws, sampled.factor)]


def judged_columns(diagnostics: list[Diagnostics], dim: int) -> list[int]:
    """A reported value that is constant, or not finite, says nothing about the chains."""
    return [column for column, own in enumerate(diagnostics) if column < dim or not own.reason]


def _from_sums(moments: batches.Moments, cell: int, k: int, ess: float) -> Diagnostics:
    sd = float(np.sqrt(moments.variance[cell, k]))
    return Diagnostics(
        mean=float(moments.mean[cell, k]),
        sd=sd,
        q05=math.nan,
        q50=math.nan,
        q95=math.nan,
        mcse_mean=float(sd / np.sqrt(ess)),
        ess_bulk=float(ess),
        ess_tail=math.nan,
        ess_mean=float(ess),
        rhat=float(moments.rhat[cell, k]),
        reason="",
    )


def _with_every_step(strided: Diagnostics, summed: Diagnostics) -> Diagnostics:
    """Above the memory budget, the sums give the moments and tell how much ESS the stride left out."""
    return replace(
        strided,
        mean=summed.mean,
        sd=summed.sd,
        mcse_mean=summed.mcse_mean,
        ess_mean=summed.ess_mean,
        ess_bulk=strided.ess_bulk * summed.ess_mean / strided.ess_mean,
    )
