"""What a user may ask of the figures, checked before anything is drawn."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass

from rwmh_cli.errors import InputError

NARROWEST, WIDEST = 2, 30  # inches: room for one panel and its labels, and a poster

_NAME = re.compile(r"(?:\([^)]*\)|\[[^\]]*\]|[^,])+")


@dataclass(frozen=True)
class FigureOptions:
    width: float | None = None  # in inches; None gives each figure what its panels need
    caption: bool = True
    parameters: tuple[str, ...] = ()  # as typed, so each may hold several names
    first: int | None = None  # iterations


AS_THEY_COME = FigureOptions()


def figure_options(
    width: object, caption: bool, parameters: str | Iterable[str] | None, first: object, prefix: str = ""
) -> FigureOptions:
    """From keywords or, with the prefix --, from the text of flags."""
    inches, count = _number(width), _number(first)
    if width is not None and not NARROWEST <= inches <= WIDEST:
        raise InputError(
            f"{prefix}width must be a number of inches from {NARROWEST} to {WIDEST}, such as 3.4. Found '{width}'."
        )
    if first is not None and not (count >= 1 and count.is_integer()):
        raise InputError(f"{prefix}first must be a whole number of iterations, 1 or more. Found '{first}'.")
    names = []
    if parameters is not None:
        is_one = isinstance(parameters, str) or not isinstance(parameters, Iterable)
        names = [str(parameters)] if is_one else [str(name) for name in parameters]
        if not split_names(names):
            raise InputError(f"{prefix}parameters needs at least one name, as in mu,theta[1].")
    return FigureOptions(
        None if width is None else inches, bool(caption), tuple(names), None if first is None else int(count)
    )


def split_names(typed: Iterable[str]) -> list[str]:
    """A comma inside brackets belongs to a name, as in Sigma[1,2]."""
    names = [name.strip() for item in typed for name in _NAME.findall(item)]
    return list(filter(None, names))


def _number(value: object) -> float:
    try:
        return float(str(value))
    except ValueError:
        return math.nan
