"""A config's `moves`, `bounds` and one `proposal` as plain data, from which the cycle for a target is built.

Like a target's definition, it serves a new run, a finished one and a pickle, and checks no keys.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from rwmh_cli.errors import KeywordError
from rwmh_cli.language.syntax import Text, parse_formula
from rwmh_cli.moves.coordinate import Coordinate, SomeCoordinates
from rwmh_cli.moves.delayed import Delayed
from rwmh_cli.moves.families import FAMILIES, Family, Proposal
from rwmh_cli.moves.hierarchy.cycle import FEW_DIMENSIONS, hierarchical_cycle
from rwmh_cli.moves.independent import independent_move
from rwmh_cli.moves.move import Cycle, Move
from rwmh_cli.moves.python import PythonMove
from rwmh_cli.moves.shape import covariance_of, factor_of_covariance, factor_of_widths
from rwmh_cli.moves.stepping import NORMAL_STEPS, Stepping
from rwmh_cli.moves.tabulated import tabulated_family
from rwmh_cli.moves.walk import Walk
from rwmh_cli.readers.covariance import Covariance, read_covariance
from rwmh_cli.targets.formula import formula_target
from rwmh_cli.targets.target import Target

STEPPING = ("walk", "coordinate", "delayed", "auto")  # the moves that take their steps from `proposal`
_IN_OWN_UNITS = ("independent", "python")  # the moves that know nothing of the free scale
MOVE_MEANINGS = {
    "walk": "one joint random-walk step",
    "coordinate": "a step on each coordinate in turn, or on a random fraction of them together",
    "delayed": "a walk step and, if it is rejected, a second try at shrink (0.2) times the scale",
    "independent": "a proposal from a named distribution, whatever the state: {independent: {name: cauchy}}",
    "python": "your own proposal: {python: kernel.py:propose}",
    "auto": "a walk and jumps from a fitted mixture, or a step for each group; the default for your own posterior",
}
MOVES = tuple(MOVE_MEANINGS)
_TEST_POINTS = np.array([1e-6, 1e-3, 0.02, 0.1, 0.2, 0.3, 0.4, 0.45])  # probabilities, for a test of symmetry
_ASYMMETRY = 1e-5  # of a quantile, over the spread; a formula's quantiles are known a little better than that

Entry = str | dict[str, Any]


def name_and_options(entry: Entry) -> tuple[str, Any]:
    return (entry, {}) if isinstance(entry, str) else next(iter(entry.items()))


@dataclass(frozen=True, eq=False)
class Sampler:
    moves: tuple[Entry, ...] = ("walk",)  # these three are as a run's config.yaml has them
    section: Entry = "normal"
    given_bounds: str | None = None
    tuned: bool = False
    files: dict[str, bytes] = field(default_factory=dict)  # that they name
    functions: dict[int, Any] = field(default_factory=dict)  # of the Python moves, by position; a finished run has none
    _cycles: dict[Target, Cycle] = field(default_factory=dict, init=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Sampler, (self.moves, self.section, self.given_bounds, self.tuned, self.files)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(name_and_options(entry)[0] for entry in self.moves)

    @property
    def takes_steps(self) -> bool:
        return any(name in STEPPING for name in self.names)

    @property
    def in_own_units(self) -> list[str]:
        """The names of the moves that cannot be made on the free scale."""
        return [name for name in self.names if name in _IN_OWN_UNITS]

    @cached_property
    def bounds(self) -> str:
        """What a step does at a bound."""
        if self.given_bounds or self.in_own_units:
            return self.given_bounds or "reject"
        if self.is_auto:
            return "transform"
        # An earlier run's covariance is on the scale that it moved on.
        if self.covariance and self.covariance.transforms:
            return "reject" if set(self.covariance.transforms) == {"identity"} else "transform"
        return "transform" if self.tuned else "reject"

    @property
    def is_auto(self) -> bool:
        """Then warm-up may add jumps to `cycle`."""
        return self.names == ("auto",)

    @property
    def is_plain_walk(self) -> bool:
        return self.names == ("walk",)

    @property
    def free_scale(self) -> bool:
        """Whether bounded parameters move on their log or logit scale."""
        return self.bounds == "transform"

    @cached_property
    def options(self) -> dict[str, Any]:
        return {"family": self.section} if isinstance(self.section, str) else self.section

    @cached_property
    def proposal(self) -> Proposal:
        """Without its widths or covariance, which depend on the target."""
        options = self.options
        if not self.takes_steps:
            return Proposal(replace(FAMILIES["normal"], symbol="s"), name="_".join(dict.fromkeys(self.names)))
        if "logpdf" in options:
            bounds = options.get("lower", -math.inf), options.get("upper", math.inf)
            return Proposal(own_family(Text(options["logpdf"], "logpdf"), *bounds), name=options.get("name"))
        family = FAMILIES[options["family"]]
        return Proposal(family, options[family.shape.keyword] if family.shape else 0.0, name=options.get("name"))

    @cached_property
    def covariance(self) -> Covariance | None:
        """Where it is given by its numbers or in a file."""
        given = self.options.get("cov", "target")
        if isinstance(given, str):
            return None if given == "target" else read_covariance(self.files[given], PurePosixPath(given).name)
        return Covariance(np.atleast_2d(given).astype(float))

    def cycle(self, target: Target) -> Cycle:
        if target not in self._cycles:
            proposal = replace(self.proposal, factor=self._factor(target))
            cycle = tuple(self._move(index, proposal, target) for index in range(len(self.moves)))
            # A proposal of the user's own asks for that joint walk.
            if self.is_auto and self.free_scale and proposal == NORMAL_STEPS and (parts := hierarchical_cycle(target)):
                cycle = (*cycle, *parts) if target.dim <= FEW_DIMENSIONS else parts
            self._cycles[target] = cycle
        return self._cycles[target]

    def _factor(self, target: Target) -> tuple[Any, ...] | None:
        if "widths" in self.options:
            return factor_of_widths(self.options["widths"], target)
        if "cov" in self.options:
            return factor_of_covariance(self.covariance or covariance_of(target), target)
        return None

    def _move(self, index: int, proposal: Proposal, target: Target) -> Move:
        name, options = name_and_options(self.moves[index])
        has_bounds = any(math.isfinite(own.lower) or math.isfinite(own.upper) for own in target.parameters)
        reflects = self.bounds == "reflect" and has_bounds
        match name:
            case "coordinate" if "fraction" in options:
                return SomeCoordinates(proposal, reflects, max(math.floor(options["fraction"] * target.dim + 0.5), 1))
            case "coordinate":
                return Coordinate(proposal, reflects)
            case "delayed":
                return Delayed(proposal, reflects, **options)
            case "independent":
                return independent_move(options, target.dim, scaled=not self.tuned)
            case "python":
                return PythonMove(self.functions.get(index, PythonMove.source), options.rpartition(":")[2])
        return Walk(proposal, reflects)


@lru_cache(maxsize=32)
def own_family(formula: Text, lower: float, upper: float) -> Family:
    names = {node.text for node in parse_formula(formula).walk() if node.kind == "name"}
    variable = "x" if "x" in names and "z" not in names else "z"  # as in a target's formula
    distribution = formula_target(formula, lower, upper, 1, (), variable).marginal(0)
    if distribution is None:
        raise KeywordError(
            "logpdf",
            "this is not the log of a density that can be normalised. It must fall away on both sides, as -z^4 does, "
            "or have lower and upper.",
        )
    low, high = distribution.quantile(_TEST_POINTS), distribution.quantile(1 - _TEST_POINTS)
    if not low[0] < 0 < high[0]:
        raise KeywordError(
            "logpdf", "these steps all go one way, so none could be reversed or accepted. Centre them on 0."
        )
    symmetric = bool((abs(low + high) <= _ASYMMETRY * (high - low + high[4])).all())
    description = f"the distribution with log-density {' '.join(formula.content.split())}, up to a constant"
    return tabulated_family("own", description, distribution, symmetric)


def describe_moves(moves: Sequence[Move], dims: Sequence[int], tuned: bool) -> list[str]:
    """Sentences on each. Moves that differ only in their family share theirs."""
    alike: dict[Move, list[Any]] = {}
    for move in moves:
        key = move
        if isinstance(move, Stepping) and move.proposal.family.symmetric:
            key = replace(move, proposal=Proposal(FAMILIES["normal"], factor=move.proposal.factor))
        alike.setdefault(key, []).append(move)
    return list(dict.fromkeys(_as_one(own).describe(dims, tuned) for own in alike.values()))


def _as_one(moves: list[Any]) -> Move:
    first = moves[0]
    sources = dict.fromkeys(move.proposal.description for move in moves if isinstance(move, Stepping))
    if len(sources) < 2:
        return first
    family = replace(first.proposal.family, description=f"{' or '.join(sources)}, in separate runs")
    return replace(first, proposal=replace(first.proposal, family=family))
