"""Clocks and tables for the benchmarks."""

import os
import subprocess
import sys
import time
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

RWMH = [sys.executable, "-m", "rwmh_cli"]
PLAIN_SCRIPT = Path(__file__).resolve().with_name("plain_script.py")
CONFIGS = PLAIN_SCRIPT.parent.parent / "configs"

# The baselines set variables for their own process, which must not reach the commands that are timed.
ENVIRONMENT = dict(os.environ)
# A small parent does the measuring, because a child's peak memory starts from its parent's.
MEASURE = """
import resource, subprocess, sys, time
began = time.perf_counter()
code = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
print(code, time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def best_seconds(work, repeats=5):
    """The shortest of several runs after a first one, and the last run's result."""
    work()
    times = []
    for _ in range(repeats):
        result = None  # frees the previous draws first
        began = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - began)
    return min(times), result


def process(command, folder, code=0, **environment):
    """The seconds and peak megabytes of one whole process."""
    words = [sys.executable, "-c", MEASURE, *map(str, command)]
    ended, seconds, peak = map(float, subprocess.check_output(words, cwd=folder, env=ENVIRONMENT | environment).split())
    assert ended == code, command
    return seconds, peak / (1e6 if sys.platform == "darwin" else 1e3)


def best_process(command, folder, repeats=5, code=0):
    return min(process(command, folder, code) for _ in range(repeats + 1))


def _text(value):
    if isinstance(value, str):
        return value
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def show(title, headings, rows):
    table = Table(*headings, box=box.MARKDOWN)
    for row in rows:
        table.add_row(*map(_text, row))
    print(f"\n## {title}")
    Console(width=140, markup=False).print(table)
    sys.stdout.flush()
