"""Polars' threads do not survive a fork, so in a child of a process that has used them it waits for ever."""

import io
import os
import sys
import threading

from rwmh_cli.errors import RunError

_SECONDS_FOR_TRIAL = 3  # it takes milliseconds where Polars works

_in_doubt = False


def _after_fork() -> None:
    global _in_doubt
    _in_doubt = "polars" in sys.modules


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def require_working_polars() -> None:
    """A parent may have imported Polars and never started its threads, so a doubt is settled by trying it."""
    global _in_doubt
    if not _in_doubt:
        return
    trial = threading.Thread(target=_use_polars, daemon=True)
    trial.start()
    trial.join(_SECONDS_FOR_TRIAL)
    if trial.is_alive():
        raise RunError(
            "This process was forked from one that had used Polars, which would hang here. Start workers with the "
            "spawn method, as in multiprocessing.get_context('spawn').Pool()."
        )
    _in_doubt = False


def _use_polars() -> None:
    import polars as pl

    pl.read_csv(b"a,b\n1,2\n3,4\n").sort("a").write_parquet(io.BytesIO())
