"""Notices a sum of log-densities that Stan would count once and elementwise arithmetic would count once a row.

In Stan `normal_lpdf(y | mu, 1)` is one number. Here it has an element for each row, so a number that is added to it
is added to every row. That is what a mixture wants, and never what a prior wants.
"""

from dataclasses import dataclass, replace

from rwmh_cli.compiler.graph import Expr, Value, size_of

# What takes the log-density of each row and gives another, as a mixture does.
_MIXING = ("log_mix", "log_sum_exp", "exp", "log", "fmax", "fmin", "max", "min")


@dataclass(frozen=True)
class Repeat:
    """One number, at a place in the text, that was added to each element of a vector."""

    at: int
    count: int
    is_prior: bool

    @property
    def problem(self) -> str:
        if self.is_prior:
            return (
                f"This sum would count a prior {self.count:,} times, once for each element of the other terms. "
                "Use two lines: give the prior a target += or ~ of its own."
            )
        return (
            f"This sum adds one number to {self.count:,} elements, so it would count {self.count:,} times here "
            "and once in Stan. To count it once, use two lines, each with its own target +=. "
            "To count it for every element, as for a truncation, write target += sum(...) around the whole."
        )


@dataclass(frozen=True)
class Tally:
    """What a term holds of calls to a log-density."""

    has_density: bool = False
    has_prior: bool = False  # the log-density of a parameter
    repeat: Repeat | None = None

    def settled(self) -> "Tally":
        """After a step that shows the elementwise meaning to be intended. No step shows that of a prior."""
        return self if self.repeat and self.repeat.is_prior else replace(self, repeat=None)


def combined(operation: str, values: list[Value], tallies: list[Tally], places: list[int]) -> Tally:
    """The tally of an operator's or a function's result, from those of its arguments."""
    repeats = sorted((tally.repeat for tally in tallies if tally.repeat), key=lambda repeat: not repeat.is_prior)
    result = Tally(
        any(tally.has_density for tally in tallies),
        any(tally.has_prior for tally in tallies) and operation != "exp",
        repeats[0] if repeats else None,
    )
    count = size_of(*values) or 1
    if operation in ("+", "-"):
        for value, tally, at in zip(values, tallies, places, strict=True):
            is_repeated = count > 1 and isinstance(value, Expr) and value.size is None
            if is_repeated and result.has_density and (tally.has_prior or not result.repeat):
                return replace(result, repeat=Repeat(at, count, tally.has_prior))
        return result
    if operation in ("*", "/", "negate", "if_else"):
        # Weights and indicators go by row, so what they apply to does too.
        controls = values[:1] if operation == "if_else" else values
        by_row = any(size_of(value) and not tally.has_density for value, tally in zip(controls, tallies, strict=False))
        return result.settled() if by_row else result
    return result.settled() if operation in _MIXING else Tally()
