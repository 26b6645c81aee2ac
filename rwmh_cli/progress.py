"""Shows long work on standard error, with the time left. Quick work shows nothing and imports nothing."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rwmh_cli.compiler.jit import on_compile
from rwmh_cli.process import interrupts

_QUIET_SECONDS = 0.5  # a shorter wait needs no explaining
_SECONDS_BETWEEN_LINES = 2.0  # in a log, at first; they then thin out


def is_interactive() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


class Progress:
    """A live bar on a terminal or in a notebook, and an occasional line in a log."""

    def __init__(self, enabled: bool) -> None:
        self._enabled, self._began = enabled, time.monotonic()
        self._bar: Any = None
        self._label, self._label_began, self._done_at_first = "", 0.0, 0.0
        self._next_line = self._began + _SECONDS_BETWEEN_LINES
        self._has_compiled = False

    @contextmanager
    def shown(self) -> Iterator["Progress"]:
        token = on_compile.set(self._compiling)
        try:
            yield self
        finally:
            on_compile.reset(token)
            if self._bar is not None:
                self._bar.stop()

    def update(self, label: str, done: float = 0, total: float = 0, more: float = 0) -> None:
        """`more` is the work that follows this, as a multiple of it."""
        interrupts.check()
        now = time.monotonic()
        if label != self._label:
            self._label, self._label_began, self._done_at_first = label, now, done
        if self._enabled and now - self._began > _QUIET_SECONDS:
            rate = (done - self._done_at_first) / max(now - self._label_began, 1e-9)
            seconds_left = (total * (1 + more) - done) / rate if rate > 0 else None
            self._show(label, done / total if total else None, seconds_left)

    def _compiling(self) -> None:
        """With no time left, since that is a second for one target and half a minute for another."""
        if self._enabled and (is_interactive() or not self._has_compiled):
            self._next_line = 0.0
            self._show("Compiling, which later runs will skip", None, None)
        self._has_compiled = True

    def _show(self, label: str, share: float | None, seconds_left: float | None) -> None:
        left = "" if seconds_left is None else f"about {_duration(seconds_left)} left"
        if is_interactive():
            self._bar = self._bar or _start_bar()
            task = self._bar.tasks[0]
            task.total = None if share is None else 1.0
            self._bar.update(task.id, description=label, completed=share or 0.0, left=left)
        elif (now := time.monotonic()) >= self._next_line:
            self._next_line = now + max(_SECONDS_BETWEEN_LINES, (now - self._began) / 4)
            print(", ".join(filter(None, (label, f"{share:.0%}" if share else "", left))), file=sys.stderr, flush=True)


def _start_bar() -> Any:
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(bar_width=None),
        progress.TextColumn("{task.fields[left]}"),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    bar.add_task("", left="")
    bar.start()
    return bar


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:,.1f} h"
