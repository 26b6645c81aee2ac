"""Estimates and checks for a group's cells, from their running sums and, where they are kept, their draws."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rwmh_cli.analysis import batches, known, mixing
from rwmh_cli.analysis.diagnostics import Diagnostics, count_moves, diagnose, judged_columns
from rwmh_cli.analysis.mixing import Named, WalkIn
from rwmh_cli.analysis.places import ESS_OF_A_WITNESS, Whereabouts, began_low, left_behind
from rwmh_cli.analysis.shape import misshapen_coordinates
from rwmh_cli.analysis.tails import has_mean, tail_slowdown
from rwmh_cli.analysis.verdict import BAD_RHAT, ESS_A_CHAIN, Check, Failure, in_order
from rwmh_cli.arrays import Floats
from rwmh_cli.engine.sums import Sums
from rwmh_cli.execution.draws import StoredDraws
from rwmh_cli.execution.plan import Plan, Stop, kept_draws
from rwmh_cli.language.parameters import to_free_scale
from rwmh_cli.targets.rounding import rounding_wall
from rwmh_cli.targets.target import Target

# An efficiency's relative standard error, times the root of the ESS, for each of the two estimators.
_NOISE_OF_DRAWS, _NOISE_OF_BATCHES = 4.0, 9.0
_STICKY_SLOWDOWN = 8
_STRETCH = 1.35  # takes the edge of a thousand draws from 3.2 sds to 4.3, about as far as a longer run could see
_DRAWS_PROBED = 8000
_USUAL_RATE = 0.25


@dataclass(frozen=True)
class Sampled:
    sums: Sums
    last: Floats  # (scale, chain, coordinate), the state that each chain ended on
    logp: Floats  # (scale, chain), there
    draws: StoredDraws | None
    thin: int
    preview: Floats | None
    factor: Floats | None
    transformed: bool
    exact_start: bool
    visits: Floats | None  # (visit, scale, chain, log-density and coordinates), the last where sampling began


@dataclass(frozen=True)
class CellAssessment:
    """What one cell shows by itself."""

    diagnostics: list[Diagnostics]  # one a column
    efficiency: float
    efficiency_error: float  # rough, for telling whether two cells differ
    failures: tuple[Failure, ...]
    misshapen: list[str]
    whereabouts: Whereabouts
    needed_ess: int
    unseen: list[str]  # reported values that were constant, but would differ a little beyond the draws

    @property
    def least_ess(self) -> float:
        return min((ess for own in self.diagnostics for ess in (own.ess_bulk, own.ess_tail) if ess > 0), default=0.0)


@dataclass(frozen=True)
class _Estimates:
    diagnostics: list[Diagnostics]
    times: Floats  # each parameter's autocorrelation time
    draws: Floats | None = None  # (chain, draw, column), as they were analysed
    stride: int = 1  # kept draws between those

    def column(self, position: int) -> Floats | None:
        return None if self.draws is None else np.ascontiguousarray(self.draws[..., position])


class Assessment:
    """Acceptance is cheap and always wanted; the cells are assessed on first use."""

    def __init__(self, plan: Plan, target: Target, sampled: Sampled) -> None:
        self._plan, self._target, self._sampled = plan, target, sampled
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
        with np.errstate(all="ignore"):
            return [self._cell(cell) for cell in range(len(self.acceptance.rates))]

    @cached_property
    def _moments(self) -> batches.Moments:
        return batches.moments(self.sums)

    @cached_property
    def _opening(self) -> batches.Stretch:
        return batches.split(self.sums, 0)[0]

    @cached_property
    def _later(self) -> batches.Stretch:
        return batches.split(self.sums, 1 / 2)[1]

    @cached_property
    def rounding_wall(self) -> str | None:
        """A wall belongs to the target, so it is looked for once, in the cell whose steps suit best."""
        target, sampled = self._target, self._sampled
        if not (target.factors or self._plan.is_model):
            return None  # a named target's density is ours, and has no such wall
        cell = int(np.nan_to_num(abs(self.acceptance.rates - _USUAL_RATE)).argmin())
        points = sampled.last.reshape(-1, target.dim)
        if sampled.draws is not None:
            count = kept_draws(self.iterations, sampled.thin)
            draws = sampled.draws.read(cell, count, -(-count * self._plan.chains // _DRAWS_PROBED))
            points = draws[..., : target.dim].reshape(-1, target.dim)
        elif sampled.preview is not None and sampled.preview.shape[2] == target.dim:
            points = sampled.preview[cell, : self.iterations]
        return rounding_wall(target, points[-_DRAWS_PROBED:], sampled.transformed)

    def _cell(self, cell: int) -> CellAssessment:
        plan, target, estimates = self._plan, self._target, self._estimates(cell)
        needed = plan.min_ess if plan.stop is Stop.ESS else ESS_A_CHAIN * plan.chains
        failures = in_order([*self._mixing(cell, estimates, needed), *self._against_target(cell, estimates)])

        parameters = estimates.diagnostics[: target.dim]
        has_efficiency = not self.infinite_variance and all(has_mean(own.pareto_k) for own in parameters)
        efficiency = float(1 / estimates.times.mean()) if has_efficiency else math.nan
        has_every_step = estimates.draws is not None and estimates.stride * self._sampled.thin == 1
        noise = _NOISE_OF_DRAWS if has_every_step else _NOISE_OF_BATCHES
        return CellAssessment(
            estimates.diagnostics,
            efficiency,
            noise * math.sqrt(abs(efficiency) / (plan.chains * self.iterations * target.dim)),
            failures,
            self._misshapen(cell, estimates) if failures else [],
            self._whereabouts(cell),
            needed,
            self._unseen(estimates),
        )

    def _estimates(self, cell: int) -> _Estimates:
        dim, stored, thin = self._target.dim, self._sampled.draws, self._sampled.thin
        states = self._plan.chains * self.iterations
        times = self._moments.autocorrelation_time[cell] * (math.nan if self.infinite_variance else 1)
        summed = [_from_sums(self._moments, cell, k, states / times[k]) for k in range(dim)]
        if stored is None:
            return _Estimates(summed, times)
        count = kept_draws(self.iterations, thin)
        stride = stored.stride_for(count)
        draws = stored.read(cell, count, stride)
        moves = count_moves(draws[..., :dim])
        diagnostics = [diagnose(draws[..., column], moves) for column in range(draws.shape[2])]
        from_draws = states / np.array([own.ess_mean for own in diagnostics[:dim]])
        if stride > 1 and thin == 1:
            for k in np.flatnonzero(np.isfinite(times + from_draws)).tolist():
                diagnostics[k] = _with_every_step(diagnostics[k], summed[k])
        # Thinned draws cannot show a time shorter than their spacing; the sums can.
        times = from_draws if stride * thin == 1 else np.where(np.isnan(times), from_draws, times)
        return _Estimates(diagnostics, times, draws, stride)

    def _mixing(self, cell: int, estimates: _Estimates, needed: int) -> Iterator[Failure | None]:
        target, draws = self._target, estimates.draws
        positions = {target.column_names[k]: k for k in judged_columns(estimates.diagnostics, target.dim)}
        columns = {name: estimates.diagnostics[k] for name, k in positions.items()}

        frozen = np.flatnonzero(self.sums.jumps[cell] == 0) + 1
        if self.sums.steps and len(frozen):
            yield Failure(Check.FROZEN, tuple(map(str, frozen)))
        most_tail_ess = draws[..., 0].size / 4 if draws is not None and estimates.stride > 1 else math.inf
        yield from mixing.shortfalls(columns, needed, most_tail_ess)
        if not self._is_merely_slow(cell, estimates):
            yield mixing.high_rhat(columns, Check.DISAGREEMENT, BAD_RHAT)
        yield from self._of_the_start(cell, estimates, columns)
        if draws is not None:
            uneven: Named = {}
            for name, k in positions.items():
                marginal = target.marginal(k) if k < target.dim else None
                excused = marginal is not None and known.excuses_moments(marginal, columns[name])
                if not excused and mixing.hangs_on_stretches(columns[name], draws[..., k]):
                    uneven[name] = columns[name]
            yield mixing.moments_failure(uneven)

    def _of_the_start(self, cell: int, estimates: _Estimates, columns: Named) -> Iterator[Failure | None]:
        visits, draws, chains = self._sampled.visits, estimates.draws, self._whereabouts(cell)
        if self._sampled.exact_start:
            return
        if visits is None or len(visits[-1, cell]) < self._plan.chains or began_low(visits[-1, cell, :, 0], chains):
            yield mixing.walk_in_failure(self._walks_in(cell, estimates), columns)
        # A chain that has not mixed has not shown what its range is.
        if visits is not None and all(own.ess_bulk >= ESS_OF_A_WITNESS for own in columns.values()):
            later = None if draws is None else draws[:, draws.shape[1] // 2 :, : self._target.dim]
            if found := left_behind(visits[:, cell], chains, later):
                k, value = found
                yield Failure(Check.LEFT_BEHIND, (self._target.names[k],), value)

    def _is_merely_slow(self, cell: int, estimates: _Estimates) -> bool:
        # Only steps of one size in every coordinate share the squared jump evenly.
        if self._sampled.factor is not None:
            return False
        dim = self._target.dim
        return all(
            mixing.is_merely_slow(own, self.esjd[cell] / dim, self._plan.chains, self.iterations)
            for own in estimates.diagnostics[:dim]
            if own.rhat > BAD_RHAT
        )

    def _walks_in(self, cell: int, estimates: _Estimates) -> dict[str, WalkIn]:
        names = self._target.names
        if estimates.draws is not None:
            return {name: WalkIn.of_draws(estimates.draws[..., k]) for k, name in enumerate(names)}
        if not self._opening.steps:
            return {}
        centres = self.sums.centres[cell] - self.sums.centres[cell, :1]
        later_means = centres + self._later.means[cell]
        centre, variance = later_means.mean(axis=0), self._later.variances[cell].mean(axis=0) + later_means.var(axis=0)
        first_squares = np.square(centres - centre) / variance
        opening_squares = (
            np.square(centres + self._opening.means[cell] - centre) + self._opening.variances[cell]
        ) / variance
        # The opening stretch shows a long walk, beyond three standard errors, and the first state a short one.
        share = self._opening.steps / self.sums.steps
        ess = np.nan_to_num([own.ess_bulk for own in estimates.diagnostics], nan=ESS_A_CHAIN)
        long_walk = share * (opening_squares.mean(axis=0) - 1 - 3 * np.sqrt(2 / (share * ess)))
        added = np.maximum(long_walk, first_squares.mean(axis=0) / self.iterations)
        distances = np.sqrt(first_squares.max(axis=0))
        return {name: WalkIn(distances[k], added[k]) for k, name in enumerate(names)}

    def _against_target(self, cell: int, estimates: _Estimates) -> Iterator[Failure | None]:
        target, rate = self._target, float(self.acceptance.rates[cell])
        missed, slowdowns = [], {}
        for k, name in enumerate(target.names):
            own = estimates.diagnostics[k]
            if marginal := target.marginal(k):
                missed.append(known.known_values_failure(name, marginal, own, estimates.column(k)))
            elif self._plan.is_model and not own.reason and (column := estimates.column(k)) is not None:
                slowdowns[name] = tail_slowdown(column, rate, estimates.stride * self._sampled.thin)
        if off_known := [failure for failure in missed if failure]:
            yield replace(off_known[0], names=tuple(failure.names[0] for failure in off_known))
        yield _worst_over(Check.STICKY_TAIL, slowdowns, _STICKY_SLOWDOWN)
        if self._sampled.transformed:
            seen = self._seen(cell, estimates)
            shares = {
                target.names[k]: known.share_on_bound(seen[..., k], parameter.lower, parameter.upper)
                for parameter in target.parameters
                for k in parameter.positions
                if k < seen.shape[2]
            }
            yield _worst_over(Check.ON_BOUND, shares, 0)

    def _seen(self, cell: int, estimates: _Estimates) -> Floats:
        """The parameters' draws or, without traces, the preview: (chain, draw, coordinate)."""
        if estimates.draws is not None:
            return estimates.draws[..., : self._target.dim]
        assert self._sampled.preview is not None
        return self._sampled.preview[cell, None, : self.iterations]

    def _misshapen(self, cell: int, estimates: _Estimates) -> list[str]:
        target, sampled, draws = self._target, self._sampled, self._seen(cell, estimates)
        if sampled.transformed:
            if draws.shape[2] < target.dim:
                return []
            draws = to_free_scale(target.parameters, draws.reshape(-1, target.dim)).reshape(draws.shape)
        return [target.names[k] for k in misshapen_coordinates(draws, sampled.factor)]

    def _whereabouts(self, cell: int) -> Whereabouts:
        first, later, sampled = self.sums.centres[cell], self._later, self._sampled
        sds = np.sqrt(np.maximum(later.variances[cell], 0))
        jumps = self.sums.jumps[cell] / 2
        return Whereabouts(first, sampled.last[cell], first + later.means[cell], sds, sampled.logp[cell], jumps)

    def _unseen(self, estimates: _Estimates) -> list[str]:
        target = self._target
        constant = [k for k, own in enumerate(estimates.diagnostics) if k >= target.dim and own.sd == 0]
        if not constant or estimates.draws is None:
            return []
        points = estimates.draws[..., : target.dim].reshape(-1, target.dim)[:_DRAWS_PROBED]
        centre = points.mean(axis=0)
        beyond = target.with_reports(centre + _STRETCH * (points - centre))
        changes = {k: abs(beyond[:, k] - estimates.diagnostics[k].mean) for k in constant}
        return [target.column_names[k] for k in constant if (changes[k] > 0).any()]


def _worst_over(check: Check, values: dict[str, float], limit: float) -> Failure | None:
    over = sorted((name for name in values if values[name] > limit), key=lambda name: -values[name])
    return Failure(check, tuple(over), values[over[0]], limit) if over else None


def _from_sums(moments: batches.Moments, cell: int, k: int, ess: float) -> Diagnostics:
    sd = float(np.sqrt(moments.variance[cell, k]))
    return Diagnostics(
        mean=float(moments.mean[cell, k]),
        sd=sd,
        mcse_mean=float(sd / np.sqrt(ess)),
        ess_bulk=float(ess),
        ess_mean=float(ess),
        rhat=float(moments.rhat[cell, k]),
    )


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
