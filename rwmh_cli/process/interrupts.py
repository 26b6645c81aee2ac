"""Makes Ctrl-C and SIGTERM stop a run promptly, whatever library is at work when they come.

Python raises KeyboardInterrupt wherever the main thread happens to be. A finaliser drops it, an import may turn it into
another error, and a long call into C delays it. So the command also remembers the request, and looks at it often.
"""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from rwmh_cli.errors import RunError

_SECONDS_BETWEEN_LOOKS = 0.05
_BACKGROUND = "rwmh background"

_requested = False

T = TypeVar("T")


class Setback(RunError):
    """A failure that came from outside the study, so that a resumed run need not meet it again."""


def catch_signals() -> None:
    """For the command alone: a library leaves a program's signals as they are."""
    signal.signal(signal.SIGTERM, _on_signal)
    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:  # as it is for a script's background job
        signal.signal(signal.SIGINT, _on_signal)
    sys.unraisablehook = _on_dropped_error


def _on_signal(*_: object) -> None:
    global _requested
    _requested = True
    if not isinstance(sys.exception(), KeyboardInterrupt):  # a second one would cut the tidying up short
        raise KeyboardInterrupt


def _on_dropped_error(dropped: Any) -> None:
    if not _requested:
        sys.__unraisablehook__(dropped)


def check() -> None:
    if _requested:
        raise KeyboardInterrupt


@contextmanager
def honoured() -> Iterator[None]:
    """After a request to stop, ends with KeyboardInterrupt, whatever a library has made of the first one."""
    try:
        yield
    except Exception:
        check()
        raise
    check()


def in_background(work: Callable[[], T]) -> T:
    """The result of work that cannot be interrupted. An interrupt ends the wait, and leaves the work to run on."""
    results: list[T] = []
    errors: list[BaseException] = []

    def perform() -> None:
        try:
            results.append(work())
        except BaseException as error:
            errors.append(error)

    thread = threading.Thread(target=perform, name=_BACKGROUND, daemon=True)
    thread.start()
    while thread.is_alive():
        check()
        thread.join(_SECONDS_BETWEEN_LOOKS)
    if errors:
        raise errors[0]
    return results[0]


def work_was_abandoned() -> bool:
    return any(thread.name == _BACKGROUND for thread in threading.enumerate())
