"""What a user hears while a run goes on, though it is neither an error nor part of the results."""

import warnings
from collections.abc import Callable
from contextvars import ContextVar

on_remark: ContextVar[Callable[[str], None]] = ContextVar("on_remark", default=lambda text: None)


class Notice(RuntimeWarning):
    """The command prints one as a line, even with --quiet."""


def notify(text: str) -> None:
    """For what no one should miss."""
    warnings.warn(text, Notice, stacklevel=2)


def remark(text: str) -> None:
    """For what is routine. Only the command prints it, unless it is quiet."""
    on_remark.get()(text)
