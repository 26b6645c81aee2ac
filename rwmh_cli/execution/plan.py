"""What a study does, decided once: its cells, its stages, when it stops and what it keeps.

Everything after the config asks the plan, and none of it reads the config again.
"""

import math
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from typing import TYPE_CHECKING, Any

from rwmh_cli.arrays import Floats
from rwmh_cli.config.starts import given_starts, start_values
from rwmh_cli.execution.identity import CellKey
from rwmh_cli.moves.families import Proposal
from rwmh_cli.moves.move import Cycle
from rwmh_cli.moves.walk import Walk
from rwmh_cli.targets.definition import Definition
from rwmh_cli.targets.target import Target
from rwmh_cli.warmup.pilot import WIDE_SCALES

if TYPE_CHECKING:
    from rwmh_cli.config.study import Study

DEFAULT_ITERATIONS = 10_000  # at given scales, some of which may never meet a stopping rule
FIRST_CHECK = 1000  # iterations; fewer say too little of how many more are needed
PREVIEW_STATES, PREVIEW_PARAMETERS = 2500, 4  # kept without traces: as much as a figure shows

_LIMIT_OVER_MIN_ESS = 512  # iterations; a walk that is slower than this needs another proposal, not more time
_PRECISION_LIMIT_STEPS = 1 << 30  # over all chains of a cell
_AUTO_TRACE_BYTES = 80_000_000  # with thin: auto, so that a whole folder stays under 100 MB
_DRAWS_OVER_MIN_ESS = 4  # kept whatever their size: when halved, they are still twice min_ess
_FEWEST_AUTO_DRAWS = 200  # a chain, so that its halves can still be compared
_BYTES_A_VALUE = {"csv": 20, "parquet": 8, "none": 0}
_BYTES_A_ROW = {"csv": 14, "parquet": 2, "none": 0}  # for the counters and `accepted`


class Stage(Enum):
    """What may come before sampling."""

    PILOT = auto()  # finds a grid of scales
    BURN_IN = auto()  # at fixed scales
    TUNING = auto()  # of one scale and a shape


class Stop(Enum):
    """What ends sampling."""

    LENGTH = auto()  # a number of iterations
    ESS = auto()  # every check is passed, with min_ess
    PRECISION = auto()  # the scale with the acceptance that is aimed at is known well enough


class Origin(StrEnum):
    """Where a group's chains came from. The values are stored in a run's manifest."""

    GIVEN = "given"  # in some coordinates at least
    EXACT = "exact"  # draws of the target
    RANDOM = "random"
    PILOT = "pilot"  # the end of a pilot run that began at random


@dataclass(frozen=True)
class Group:
    """The cells of one curve. They share their noise and run together."""

    index: int
    target: Target
    proposal: Proposal

    @property
    def cycle(self) -> Cycle:
        """What one iteration does."""
        return (Walk(self.proposal),)

    @property
    def key(self) -> CellKey:
        return CellKey(self.target, self.proposal, self.target.dim)

    @property
    def label(self) -> str:
        return f"{self.proposal.label} steps" + (f", dim {self.target.dim}" if self.target.dim > 1 else "")


@dataclass(frozen=True, eq=False, kw_only=True)
class Plan:
    """The defaults describe draws from another sampler, of which only the size is known."""

    chains: int
    iterations: int | None  # None leaves it to the stopping rule
    stop: Stop = Stop.LENGTH
    min_ess: int = 0
    target_acc: float | None = None
    seed: int = 0

    targets: tuple[Target, ...] = ()  # one for each dimension
    definition: Definition = field(default_factory=lambda: Definition({"name": ""}))  # of those targets
    proposals: tuple[Proposal, ...] = ()
    scales: tuple[float, ...] = ()  # none where a stage finds them

    start: Any = None  # as `given_starts` takes it
    start_place: str = ""  # what a message about a bad start begins with
    stages: tuple[Stage, ...] = ()
    warmup: int | None = 0  # None leaves its length to the stage

    traces: str = "csv"
    thin: int | None = 1  # None leaves it to the run
    title: str | None = None
    figures: tuple[str, ...] = ()  # their formats
    # Defaults that may surprise, and so are pointed out.
    traces_left_out: bool = False
    chains_from_start: bool = False  # a plain list of numbers set how many chains there are

    @property
    def is_outside(self) -> bool:
        """Whether another sampler made the draws."""
        return not self.proposals

    @property
    def is_model(self) -> bool:
        """Whether the target is the user's own posterior, so that its estimates are the point."""
        return any(target.is_model for target in self.targets)

    @property
    def tunes(self) -> bool:
        return Stage.TUNING in self.stages

    @property
    def has_pilot(self) -> bool:
        return Stage.PILOT in self.stages

    @property
    def burns_in_until_settled(self) -> bool:
        return Stage.BURN_IN in self.stages and self.warmup is None

    @property
    def open_ended(self) -> bool:
        return self.stop is not Stop.LENGTH

    @property
    def keeps_draws(self) -> bool:
        return self.traces != "none"

    @property
    def groups(self) -> list[Group]:
        pairs = [(target, proposal) for proposal in self.proposals for target in self.targets]
        return [Group(index, *pair) for index, pair in enumerate(pairs)]

    @property
    def scale_count(self) -> int:
        return WIDE_SCALES if self.has_pilot else len(self.scales) or 1

    def given_starts(self, target: Target) -> Floats:
        return given_starts(self.start, target, self.chains)

    def burns_in(self, exact_start: bool) -> bool:
        """Exact draws have nothing to forget, so they burn in only for a length that was asked for."""
        return Stage.BURN_IN in self.stages and not (exact_start and self.warmup is None)

    def origin(self, exact_start: bool) -> Origin:
        """Chains go on from a pilot run only if that is a better start, and a burn-in is to follow."""
        if exact_start:
            return Origin.EXACT
        if self.start is None and self.stages == (Stage.PILOT, Stage.BURN_IN):
            return Origin.PILOT
        return Origin.GIVEN if any(start_values(self.start)) else Origin.RANDOM

    @property
    def iteration_limit(self) -> int:
        """The most iterations that a chain may reach."""
        if self.stop is Stop.PRECISION:
            return max(_PRECISION_LIMIT_STEPS // self.chains, FIRST_CHECK)
        return self.iterations or _LIMIT_OVER_MIN_ESS * max(self.min_ess, FIRST_CHECK)

    def first_thin(self, target: Target) -> int:
        """The spacing of kept draws when sampling begins.

        At best a random walk's autocorrelation time is three times the dimension, and draws a third of that time apart
        keep 96% of the ESS.
        """
        return self.thin or target.dim

    def most_draws(self, target: Target) -> float:
        """How many draws a chain may keep. With `thin: auto`, every other one is dropped to stay within this."""
        if self.thin:
            return math.inf
        cells = len(self.groups) * self.scale_count
        # As CSV whatever the format, so that the format changes no draw.
        affordable = _AUTO_TRACE_BYTES // (cells * row_bytes("csv", target))
        return max(max(affordable, _DRAWS_OVER_MIN_ESS * self.min_ess) // self.chains, _FEWEST_AUTO_DRAWS)

    def draws_at_most(self, target: Target, iterations: int) -> int:
        """The most draws that a chain holds on its way to this length."""
        return int(min(kept_draws(iterations, self.first_thin(target)), self.most_draws(target)))


def make_plan(study: "Study") -> Plan:
    return plan_from(
        study.config,
        definition=study.definition,
        targets=study.targets,
        proposals=study.proposals,
        scales=study.scales,
        start_place=study.start_place,
        traces_left_out=study.traces_left_out,
        chains_from_start=study.chains_from_start,
    )


def plan_from(config: dict[str, Any], **built: Any) -> Plan:
    """`config` has every default filled in, as a manifest stores it. `built` has the other fields."""
    burn_in = () if config["warmup"] == 0 else (Stage.BURN_IN,)
    stages: tuple[Stage, ...]
    if config["scales"] == "auto":
        stages, stop = (Stage.TUNING,), Stop.ESS
    elif config["scales"] == "wide":
        stages, stop = (Stage.PILOT, *burn_in), Stop.PRECISION
    else:
        stages, stop = burn_in, Stop.LENGTH
    iterations, warmup, thin = (
        None if config[key] == "auto" else config[key] for key in ("iterations", "warmup", "thin")
    )
    if iterations or stop is Stop.LENGTH:
        iterations, stop = iterations or DEFAULT_ITERATIONS, Stop.LENGTH
    return Plan(
        **{key: config[key] for key in ("chains", "min_ess", "target_acc", "seed", "start", "traces", "title")},
        **built,
        iterations=iterations,
        stop=stop,
        stages=stages,
        warmup=warmup,
        thin=thin,
        figures=tuple(ending for ending in as_list(config["figures"]) if ending != "none"),
    )


def as_list(entry: Any) -> list[Any]:
    """A config gives a lone item without brackets."""
    return entry if isinstance(entry, list) else [entry]


def kept_draws(iterations: int, thin: int) -> int:
    return (iterations - 1) // thin + 1


def row_bytes(traces: str, target: Target) -> int:
    return _BYTES_A_ROW[traces] + _BYTES_A_VALUE[traces] * (len(target.column_names) + 1)
