"""What a move is. An iteration is a cycle of moves, each of which leaves the target as it is.

`draw` and `step` are traced, and never run on numbers: see `compiler.tracing`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from rwmh_cli.arrays import Floats
from rwmh_cli.compiler.lanes import Lanes, Rows
from rwmh_cli.compiler.tracing import Count


class Noise(Protocol):
    """A move's rows of random numbers, for a block of steps."""

    dim: Count

    def fill(self, first: Count, count: Count, uniforms: int, draw_pair: Callable[[Any], tuple[Any, Any]]) -> None:
        """Fills `count` rows. `draw_pair` makes two independent draws from so many uniforms."""

    def across_steps(self) -> Iterator[Callable[[Count], Rows]]:
        """A loop over the parts of the block. Each gives the place of a row's draws in that part."""


class Chain(Protocol):
    """A vector of chains during one iteration. `here` and `there` are on the scale that the chains move on.

    They hold `pack` coordinates in each row, so that `for k in chain.coordinates()` is quick in any dimension.
    """

    dim: Count
    pack: int
    here: Rows
    there: Rows  # the proposal, for a move to fill
    scale: Lanes

    @property
    def logp(self) -> Lanes: ...

    def coordinates(self) -> Iterator[Count]: ...

    def evaluate(self) -> Lanes:
        """The log-density of the proposal."""

    def go_there(self, accept: Lanes) -> None:
        """Takes the proposal that was last evaluated, in these lanes."""


class Supplies(Protocol):
    """What one move has to itself."""

    state: Rows
    tuning: Rows  # one number a row, the same for every lane

    def noise(self, row: Count, count: int = 1) -> Lanes:
        """This step's draws from `count` consecutive rows, side by side."""


class Adapted(NamedTuple):
    tuning: Floats
    log_scale_change: float  # that keeps the chance of acceptance as it was
    misfit: float  # how far off the earlier tuning was, as a ratio of variances


@dataclass(frozen=True)
class Move(ABC):
    """A Metropolis-Hastings kernel. What warm-up learns is its `tuning`, which is data.

    Its fields are compiled in. Each has a default, with which the contract suite tests every move in this folder.
    """

    def state_rows(self, pitch: Count) -> Count:
        """For its own counters and memory. They are 0 when a stage begins, and are kept in checkpoints."""
        return 0

    @abstractmethod
    def noise_rows(self, pitch: Count) -> Count:
        """Every iteration takes the same count of random numbers, so that no stream depends on what a chain does."""

    @abstractmethod
    def draw(self, noise: Noise, tuning: Rows, tuning_size: Count) -> None:
        """Fills its rows of noise. Without tuning, the size is 0."""

    @abstractmethod
    def step(self, chain: Chain, own: Supplies) -> None:
        """Proposes, and accepts or rejects."""

    def first_tuning(self, dim: int) -> Floats | None:
        """None if it learns nothing."""
        return None

    def adapt(self, tuning: Floats, draws: Floats) -> Adapted:
        """Learns from a window of (chain, draw, coordinate) draws."""
        raise NotImplementedError

    @classmethod
    @abstractmethod
    def describe(cls, variants: Sequence[Any], dims: Sequence[int], tuned: bool) -> str:
        """Sentences for a methods paragraph, on some moves of this kind that were run apart in these dimensions."""


Cycle = tuple[Move, ...]
