"""Takes one group of cells through its stages: start, pilot, warm-up and sampling.

Between any two calls of `advance`, `state` is plain data that holds all that has happened, so it is the checkpoint.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from rwmh_cli.arrays import Floats, Ints
from rwmh_cli.compiler.algebra import split_constant
from rwmh_cli.engine.chains import Chains
from rwmh_cli.engine.engine import Engine, Executor
from rwmh_cli.engine.job import Record
from rwmh_cli.engine.streams import Purpose
from rwmh_cli.errors import InputError
from rwmh_cli.execution.assess import Assessment, Sampled
from rwmh_cli.execution.draws import DrawSink
from rwmh_cli.execution.plan import (
    FIRST_CHECK,
    PREVIEW_PARAMETERS,
    PREVIEW_STATES,
    Group,
    Origin,
    Plan,
    Stage,
    kept_draws,
)
from rwmh_cli.execution.stopping import is_hopeless, next_check
from rwmh_cli.moves.move import Cycle, leading
from rwmh_cli.moves.stepping import Stepping
from rwmh_cli.search.climbing import MOST_CORRELATED
from rwmh_cli.search.effort import MOST_DIMENSIONS
from rwmh_cli.search.result import Search
from rwmh_cli.search.stages import fit_around, search
from rwmh_cli.targets.python import PythonDensity
from rwmh_cli.warmup.burn_in import LONGEST, BurnIn
from rwmh_cli.warmup.pilot import Pilot
from rwmh_cli.warmup.schedule import cycle_for, jumps_lead
from rwmh_cli.warmup.searching import Searcher, Searching
from rwmh_cli.warmup.starts import StartError, start_chains
from rwmh_cli.warmup.tuning import Tuning
from rwmh_cli.warmup.visits import next_visit, with_visit

_STAGE_NAMES = {Pilot: "pilot run", BurnIn: "warm-up", Tuning: "tuning"}
# Iterations where jumps lead. Chains then start as good as settled, and a Python target's calls are dear.
_SHORT_WARMUP, _SHORT_WARMUP_IN_PYTHON, _FIRST_CHECK_IN_PYTHON = 512, 96, 750


@dataclass
class GroupState:
    chains: Chains
    exact_start: bool
    notes: list[str]
    stage: Searching | Pilot | BurnIn | Tuning | None = None  # None once sampling has begun
    scales: Floats = field(default_factory=lambda: np.ones(1))
    warmups: Ints = field(default_factory=lambda: np.zeros(1, np.int64))
    evaluations: Floats = field(default_factory=lambda: np.zeros(1))  # of the density before sampling, for each scale
    tuning_history: Floats | None = None
    search: Search | None = None
    restarted: bool = False  # from the search's points
    improper: bool = False
    visits: Floats | None = None  # None from an exact start
    settled: bool = True  # whether tuning found a stable shape
    preview: Floats | None = None  # (scale, state, parameter)
    draws: int = 0  # kept so far, a lane
    halvings: int = 0  # how often every other draw was dropped, with thin: auto
    goal: int = FIRST_CHECK  # iterations, for an open-ended run
    stopped: bool = False
    converged: bool = False

    @property
    def factor(self) -> Floats | None:
        """That the leading move's steps are multiplied by, whether it was given or learnt."""
        lead = leading(self.chains.cycle)
        return self.chains.tunings[lead] if isinstance(self.chains.cycle[lead], Stepping) else None


class GroupRun:
    """`open_sink` is called when sampling begins, since only then are the scales known."""

    def __init__(
        self,
        plan: Plan,
        group: Group,
        executor: Executor,
        open_sink: Callable[[Engine, Floats], DrawSink],
        state: GroupState | None,
    ) -> None:
        self.plan, self.group, self._open_sink = plan, group, open_sink
        self._executor = executor
        self._searcher: Searcher | None = None
        self.engine = (
            Engine(group.target, state.chains.cycle, state.chains, executor)
            if state
            else _engine(plan, group, executor)
        )
        self._sink: DrawSink | None = None
        self._expected = 0
        self._assessment: Assessment | None = None
        self.state = state or _start(self.plan, self.engine)
        if state is None and plan.has_pilot:
            self.state.chains.begin(plan.seed, Purpose.PILOT)
            self.state.stage = Pilot.begin(self.state.chains, plan.target_acc)
        elif state is None and Stage.SEARCH in plan.stages and group.target.dim <= MOST_DIMENSIONS:
            self.state.chains.begin(plan.seed, Purpose.WARMUP)
            self.state.stage = Searching()
        elif state is None:
            self._begin_warmup(np.ones(1) if plan.tunes else np.array(plan.scales))

    @property
    def iterations(self) -> int:
        """That the chains are heading for."""
        return self.plan.iterations or self.state.goal

    @property
    def evaluations(self) -> float:
        """So far, over all scales."""
        stage = self.state.stage
        of_stage = stage.evaluations if isinstance(stage, Searching) else self.state.chains.evaluations_by_move().sum()
        return float(self.state.evaluations.sum() + of_stage)

    @property
    def origin(self) -> Origin:
        return Origin.SEARCH if self.state.restarted else self.plan.origin(self.state.exact_start)

    @property
    def thin(self) -> int:
        """The steps between kept draws."""
        return self.plan.first_thin(self.group.target, self.engine.cycle) << self.state.halvings

    @property
    def _last_step_with_room(self) -> float:
        """The step before the first draw that could not be kept."""
        return self.plan.most_draws(self.group.target) * self.thin - 1

    @property
    def finished(self) -> bool:
        return self._at_goal and (self.state.stopped or not self.plan.open_ended)

    @property
    def _at_goal(self) -> bool:
        state = self.state
        return state.stage is None and state.draws > 0 and state.chains.steps + 1 == self.iterations

    @property
    def progress(self) -> tuple[str, int, int]:
        """The stage, its steps so far, and how many it is expected to take."""
        stage, steps = self.state.stage, self.state.chains.steps
        if stage is None:
            return "sampling", steps, self.iterations - 1
        if isinstance(stage, Searching):
            return f"searching, {stage.evaluations:,} evaluations", 0, 0
        return _STAGE_NAMES[type(stage)], steps, stage.planned

    @property
    def sink(self) -> DrawSink | None:
        if self._sink is None and self.plan.keeps_draws and self.state.stage is None:
            self._sink = self._open_sink(self.engine, self.state.scales)
        return self._sink

    def assessment(self) -> Assessment:
        state = self.state
        if self._assessment is None or self._assessment.iterations != state.chains.steps + 1:
            engine, chains = self.engine, state.chains
            sampled = Sampled(
                scales=state.scales,
                sums=chains.sums(),
                last=chains["values"],
                logp=engine.own_logp(chains),
                draws=self.sink,
                thin=self.thin,
                preview=state.preview,
                factor=state.factor,
                transformed=engine.transformed,
                exact_start=state.exact_start,
                visits=state.visits,
                ran_off=state.improper,
                search=state.search,
                cycle=chains.cycle,
            )
            self._assessment = Assessment(self.group, sampled)
        return self._assessment

    def advance(self) -> None:
        state, stage = self.state, self.state.stage
        if stage is None:
            if self._at_goal:
                self._check()
            elif self.sink and state.chains.steps == self._last_step_with_room:
                self.sink.halve(state.draws)
                state.draws, state.halvings = kept_draws(state.draws, 2), state.halvings + 1
            else:
                self._sample()
            return
        if isinstance(stage, Searching):
            self._search(stage)
            return
        due = math.inf if state.visits is None or isinstance(stage, Pilot) else next_visit(state.visits)
        stage.advance(self.engine, state.chains, due)
        if state.chains.steps >= due:
            state.visits = with_visit(state.visits, self.engine, state.chains)
        if not stage.done:
            return
        # A cell whose burn-in was over has only waited for the others.
        share = stage.lengths / state.chains.steps if isinstance(stage, BurnIn) else 1
        state.evaluations = state.evaluations + share * state.chains.evaluations_by_move().sum(axis=1)
        if isinstance(stage, Pilot):
            if self.origin is not Origin.PILOT:
                state.chains = _start(self.plan, self.engine).chains
            self._begin_warmup(stage.scales)
        else:
            self._end_warmup(stage)

    def _search(self, stage: Searching) -> None:
        plan, state, target = self.plan, self.state, self.group.target
        if self._searcher is None:
            if stage.centres is None or stage.factor is None:
                begin = partial(search, target, plan.given_starts(target), plan.scouts, plan.seed)
            else:
                begin = partial(fit_around, target, stage.centres, stage.factor, plan.seed)
            self._searcher = Searcher(stage, begin)
        if self._searcher.found is None:
            self._searcher.advance(self.engine)
        if (found := self._searcher.found) is None:
            return
        self._searcher, state.evaluations = None, state.evaluations + found.evaluations
        if stage.centres is None:
            state.search = found
            self._act_on(found)
        else:
            state.search = _with_better_fit(state.search, found)
            self._begin_sampling()

    def _act_on(self, found: Search) -> None:
        """With any moves but auto, the search serves only the verdict."""
        state, fit = self.state, found.fit
        if not self.group.sampler.is_auto or fit is None or found.is_improper:
            self._begin_warmup(np.ones(1))
            return
        if jumps_lead(fit):
            self._take_up_jumps()
        # Where there is no mixture, a lone peak says nothing that the chains will not find.
        if not state.exact_start and (fit.efficiency > 0 or found.optima > 1):
            state.chains = self.engine.place(fit.starts[np.arange(self.plan.chains) % len(fit.starts)])
            state.evaluations = state.evaluations + self.plan.chains
            state.visits, state.restarted, state.notes = with_visit(None, self.engine, state.chains), True, []
        self._begin_warmup(np.ones(1), fit.factor if jumps_lead(fit) else None)

    def _take_up_jumps(self) -> None:
        state, old = self.state, self.state.chains
        cycle = auto_cycle(self.group, state.search)
        if cycle != old.cycle:
            state.chains = blank_chains(self.plan, self.group, cycle)
            state.chains.go_to(old.points)
            state.chains.tunings[0] = old.tunings[0]
            self.engine = Engine(self.group.target, cycle, state.chains, self._executor)

    def _begin_warmup(self, scales: Floats, factor: Floats | None = None) -> None:
        """`factor` is that of the target's covariance, where a search has found it."""
        plan, state = self.plan, self.state
        state.scales, state.warmups = scales, np.zeros(len(scales), np.int64)
        if not (plan.tunes or plan.burns_in(state.exact_start)):
            self._begin_sampling()
            return
        state.chains.begin(plan.seed, Purpose.WARMUP)
        if plan.tunes:
            length, noise_sd = plan.warmup, state.search.noise_sd if state.search else 0.0
            if factor is not None:
                length = length or (_SHORT_WARMUP_IN_PYTHON if self.engine.kernel.python else _SHORT_WARMUP)
                state.goal = _FIRST_CHECK_IN_PYTHON if self.engine.kernel.python else FIRST_CHECK
            state.stage = Tuning.begin(self.engine, state.chains, length, plan.target_acc, noise_sd, factor)
        else:
            state.chains["scale"] = scales[:, None]
            state.stage = BurnIn.begin(state.chains, plan.warmup)

    def _end_warmup(self, stage: BurnIn | Tuning) -> None:
        state, learnt = self.state, self.state.factor  # before it is frozen
        if isinstance(stage, BurnIn):
            state.warmups = stage.lengths
            if self.plan.burns_in_until_settled and (stage.lengths == LONGEST).any():
                state.notes.append(
                    f"With {self.group.label}, some chains may still have been drifting when warm-up reached its limit "
                    f"of {LONGEST:,} steps. The steps are too small for the start, or the target may be improper."
                )
        else:
            state.scales, state.improper = np.array([stage.freeze(state.chains)]), stage.improper
            state.warmups[:], state.settled = state.chains.steps, stage.settled
            state.tuning_history = stage.history
        if state.visits is not None:
            state.visits = with_visit(state.visits, self.engine, state.chains)
        if isinstance(stage, Tuning) and stage.centres is not None and self._wants_another_fit():
            state.stage = Searching(stage.centres, learnt)
        else:
            self._begin_sampling()

    def _wants_another_fit(self) -> bool:
        """Tuned chains may show a mixture its way where no scouts were sent, or where a funnel misled them."""
        state, found = self.state, self.state.search or Search()
        can_fit = (
            self.group.sampler.is_auto and self.group.target.dim <= MOST_CORRELATED and self.engine.cycle[0].learns
        )
        has_several = found.fit is not None and found.fit.modes.that_matter > 1
        return can_fit and not (state.improper or found.is_improper or has_several or jumps_lead(found.fit))

    def _begin_sampling(self) -> None:
        if self.group.sampler.is_auto:
            self._take_up_jumps()
        state, engine = self.state, self.engine
        state.stage = None
        state.chains["scale"] = state.scales[:, None]
        state.chains.begin(self.plan.seed, Purpose.SAMPLING)
        if not self.plan.keeps_draws:
            state.preview = np.zeros((len(state.scales), PREVIEW_STATES, min(engine.dim, PREVIEW_PARAMETERS)))

    def _sample(self) -> None:
        """One piece. The first also keeps the state that warm-up ended on."""
        state, chains, engine, sink, thin = self.state, self.state.chains, self.engine, self.sink, self.thin
        stop = engine.next_stop(chains, self.iterations - 1)
        chains.make_room_for_sums(self.iterations - 1)
        if sink is None:
            assert state.preview is not None
            slots = engine.tiling.slots
            first_chain = np.where(slots % self.plan.chains == 0, slots // self.plan.chains, -1)
            record = Record(state.preview, first_chain, engine.value_record[:PREVIEW_PARAMETERS], 0, 1)
        else:
            if self._expected != self.iterations:
                sink.expect(self.plan.draws_at_most(self.group.target, self.iterations, engine.cycle))
                self._expected = self.iterations
            stop = int(min(stop, (state.draws + sink.most_at_once) * thin - 1, self._last_step_with_room))
            out, origin = sink.room(state.draws, stop // thin + 1 - state.draws)
            record = Record(out, engine.tiling.slots, sink.rows, origin, thin)
        if state.draws == 0:
            first = chains.rows(record.rows)
            record.out[:, 0] = first.reshape(len(record.out), -1) if sink else first[:, 0]
        engine.advance(chains, stop, record)
        before, state.draws = state.draws, stop // thin + 1
        if sink and state.draws > before:
            sink.filled(before, record.out[:, before - record.origin : state.draws - record.origin], thin)

    def _check(self) -> None:
        state, limit = self.state, self.plan.iteration_limit
        following = next_check(self.plan, self.group.target.dim, state.scales, self.assessment())
        state.converged = following is None and not state.improper and not self.assessment().rounding_wall
        state.stopped = following is None or state.improper or state.goal >= limit or is_hopeless(self.assessment())
        if following and not state.stopped:
            state.goal = min(following, limit)


def check_starts(plan: Plan, executor: Executor) -> None:
    """Raises what starting would, so that a bad start or target is found before a folder is touched."""
    _start(plan, _engine(plan, plan.groups[0], executor))


def auto_cycle(group: Group, found: Search | None) -> Cycle:
    density = group.target.log_density
    constant = 0.0 if isinstance(density, PythonDensity) else split_constant(density)[1]
    return cycle_for(group.cycle[0], found.fit if found and not found.is_improper else None, constant)


def _with_better_fit(earlier: Search | None, later: Search) -> Search:
    if earlier is None:
        return later
    is_better = later.fit is not None and (earlier.fit is None or later.fit.efficiency > earlier.fit.efficiency)
    counts = {name: getattr(earlier, name) + getattr(later, name) for name in ("evaluations", "failures")}
    return replace(earlier, fit=later.fit if is_better else earlier.fit, **counts)


def blank_chains(plan: Plan, group: Group, cycle: Cycle = ()) -> Chains:
    return Chains.blank(group.target, cycle or group.cycle, plan.scale_count, plan.chains, group.sampler.free_scale)


def _engine(plan: Plan, group: Group, executor: Executor) -> Engine:
    return Engine(group.target, group.cycle, blank_chains(plan, group), executor)


def _start(plan: Plan, engine: Engine) -> GroupState:
    try:
        start = start_chains(engine, plan.given_starts(engine.target), plan.seed)
    except StartError as error:
        raise InputError(f"{plan.start_place}: {error}") from None
    visits = None if start.exact else with_visit(None, engine, start.chains)
    return GroupState(
        start.chains, start.exact, list(start.notes), visits=visits, evaluations=np.full(1, start.tries * plan.chains)
    )
