"""Which columns of a file of draws are parameters, and which are bookkeeping."""

import re
from dataclasses import dataclass

import numpy as np

from rwmh_cli.arrays import Floats
from rwmh_cli.errors import InputError

_CHAIN_NAMES = ("chain", ".chain", "chain__")
_COUNTER_NAMES = ("iteration", ".iteration", "iter__", "draw", ".draw")
_OTHER_BOOKKEEPING = re.compile(r"logp|accepted|.*__|Unnamed: \d+|\.\.\.\d+")


@dataclass(frozen=True)
class DrawColumns:
    """`values` is (row, name). `chains` and `counter` give each row's chain and its place in it, if the file does."""

    names: list[str]
    values: Floats
    chains: np.ndarray | None
    counter: np.ndarray | None
    text_columns: list[str]
    warmup: int = 0


def column_roles(names: list[str], filename: str) -> tuple[list[str], str | None, str | None]:
    """The parameters' columns, the chain's and the counter's."""
    by_folded = {name.casefold(): name for name in names}
    chain_name, counter_name = (
        next((by_folded[name] for name in known if name in by_folded), None) for known in (_CHAIN_NAMES, _COUNTER_NAMES)
    )
    parameters = [
        name
        for name in names
        if name and name.casefold() not in _CHAIN_NAMES + _COUNTER_NAMES and not _OTHER_BOOKKEEPING.fullmatch(name)
    ]
    if not parameters:
        raise InputError(f"{filename} has only bookkeeping columns. If one is a parameter, rename it.")
    return parameters, chain_name, counter_name
