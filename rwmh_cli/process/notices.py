"""What a user must hear while a run goes on, though it is neither an error nor part of the results."""

import warnings


class Notice(RuntimeWarning):
    """The command prints one as a line, even with --quiet."""


def notify(text: str) -> None:
    warnings.warn(text, Notice, stacklevel=2)
