"""What tells one cell of a study from the others. Curves, file names and the tables' key columns all come from it."""

import re
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from rwmh_cli.moves.families import Proposal
from rwmh_cli.targets.target import Target


@dataclass(frozen=True)
class CellKey:
    """`target` and `proposal` are None for another sampler's draws. Without a scale, it stands for a whole curve."""

    COLUMNS: ClassVar = ("family", "scale", "dim")  # of the tables

    target: Target | None
    proposal: Proposal | None
    dim: int
    scale: float | None = None

    @property
    def family(self) -> str:
        return self.proposal.label if self.proposal else ""

    @property
    def curve(self) -> "CellKey":
        """The same for all cells that differ only in their scale."""
        return replace(self, scale=None)

    def at(self, scale: float) -> "CellKey":
        return replace(self, scale=scale)

    @property
    def columns(self) -> dict[str, Any]:
        """As a row of a table has it, without what is not known."""
        return {name: value for name in self.COLUMNS if (value := getattr(self, name)) not in (None, "")}

    @property
    def stem(self) -> str:
        """As a file's name has it. The scale is the shortest text that reads back as the same number."""
        scale = "" if self.scale is None else "_" + repr(float(self.scale)).removesuffix(".0")
        return f"{self.family}{scale}_d{self.dim}"

    @property
    def stem_pattern(self) -> str:
        """A regular expression for the stem at any scale."""
        return rf"{re.escape(self.family)}_[^_]+_d{self.dim}"
