"""What tells one cell of a study from the others. Curves, file names and the tables' key columns all come from it."""

import re
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from rwmh_cli.config.axes import is_of_target
from rwmh_cli.config.labels import Label, described, file_name_of
from rwmh_cli.moves.sampler import Sampler
from rwmh_cli.targets.target import Target


def changes_target(axis: str) -> bool:
    return axis == "dim" or is_of_target(axis)


def axis_phrase(axis: str, value: Label) -> str:
    """A value of an axis, as a sentence has it."""
    if axis == "family":
        return f"{value} steps"
    return f"{axis} {value}" if axis in ("dim", "target") else f"{axis} = {described(value)}"


@dataclass(frozen=True)
class CellKey:
    """`target` and `sampler` are None for another sampler's draws. Without a scale, it stands for a whole curve."""

    COLUMNS: ClassVar = ("family", "scale", "dim")  # that every study's tables begin with

    target: Target | None
    sampler: Sampler | None
    dim: int
    scale: float | None = None
    varied: tuple[tuple[str, Label], ...] = ()  # each varied key, with its value here
    tag: str = ""  # the same, as a file's name has it

    @property
    def family(self) -> str:
        return self.sampler.proposal.label if self.sampler else ""

    @property
    def curve(self) -> "CellKey":
        """The same for all cells that differ only in their scale."""
        return replace(self, scale=None)

    @property
    def distribution(self) -> tuple[Label, ...]:
        """The same for all cells that sample the very same target, whichever variant built it."""
        return self.dim, *(value for axis, value in self.varied if changes_target(axis))

    def at(self, scale: float) -> "CellKey":
        return replace(self, scale=scale)

    @property
    def columns(self) -> dict[str, Any]:
        """As a row of a table has it, without what is not known."""
        own = {name: value for name in self.COLUMNS if (value := getattr(self, name)) not in (None, "")}
        return own | dict(self.varied)

    @property
    def stem(self) -> str:
        """As a file's name has it. The scale is the shortest text that reads back as the same number."""
        scale = "" if self.scale is None else "_" + repr(float(self.scale)).removesuffix(".0")
        return f"{file_name_of(self.family)}{scale}_d{self.dim}{self.tag}"

    @property
    def stem_pattern(self) -> str:
        """A regular expression for the stem at any scale."""
        return rf"{re.escape(file_name_of(self.family))}_[^_]+_d{self.dim}{re.escape(self.tag)}"
