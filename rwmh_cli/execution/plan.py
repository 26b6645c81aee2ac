"""What a study will take, worked out before it starts: steps, memory and disk."""

import math
from dataclasses import dataclass

from rwmh_cli.config.study import Group, Study
from rwmh_cli.engine.chains import history_rows
from rwmh_cli.engine.compiled import state_rows
from rwmh_cli.errors import InputError
from rwmh_cli.targets.target import Target

PREVIEW_STATES, PREVIEW_PARAMETERS = 2500, 4
FIRST_CHECK = 1000

_LIMIT_OVER_MIN_ESS = 512
_WIDE_LIMIT_STEPS = 1 << 30  # over all chains of a cell
_UNCHECKED_BYTES = 1 << 28  # asking the system costs more than a small run
_AUTO_TRACE_BYTES = 80_000_000  # with thin: auto, so that a whole folder stays under 100 MB
_DRAWS_OVER_MIN_ESS = 4  # kept whatever their size: when halved, they are still twice min_ess
_FEWEST_AUTO_DRAWS = 200  # a chain, so that its halves can still be compared
_BYTES_A_VALUE = {"csv": 20, "parquet": 8, "none": 0}
_BYTES_A_ROW = {"csv": 14, "parquet": 2, "none": 0}


@dataclass(frozen=True)
class Plan:
    """For an open-ended run, the steps and the disk are those at its limit."""

    cells: int
    iterations: int
    open_ended: bool
    steps: int
    memory_bytes: int
    trace_bytes: int
    checkpoint_bytes: int


def iteration_limit(study: Study) -> int:
    """The most iterations that a chain may reach."""
    if study.iterations:
        return study.iterations
    if study.scales == "wide":
        return max(_WIDE_LIMIT_STEPS // study.chains, FIRST_CHECK)
    return _LIMIT_OVER_MIN_ESS * max(study.min_ess, FIRST_CHECK)


def kept_draws(iterations: int, thin: int) -> int:
    return (iterations - 1) // thin + 1


def first_thin(study: Study, target: Target) -> int:
    """The spacing of kept draws when sampling begins.

    At best a random walk's autocorrelation time is three times the dimension, and draws a third of that time apart
    keep 96% of the ESS.
    """
    return study.thin or target.dim


def most_draws(study: Study, target: Target) -> float:
    """How many draws a chain may keep. With `thin: auto`, every other one is dropped to stay within this."""
    if study.thin:
        return math.inf
    cells = len(study.groups) * study.scale_count
    # As CSV whatever the format, so that the format changes no draw.
    affordable = _AUTO_TRACE_BYTES // (cells * _row_bytes("csv", target))
    return max(max(affordable, _DRAWS_OVER_MIN_ESS * study.min_ess) // study.chains, _FEWEST_AUTO_DRAWS)


def draws_at_most(study: Study, target: Target, iterations: int) -> int:
    """The most draws that a chain holds on its way to this length."""
    return int(min(kept_draws(iterations, first_thin(study, target)), most_draws(study, target)))


def _row_bytes(traces: str, target: Target) -> int:
    return _BYTES_A_ROW[traces] + _BYTES_A_VALUE[traces] * (len(target.column_names) + 1)


def trace_bytes(study: Study, group: Group, draws: int) -> int:
    return study.scale_count * study.chains * draws * _row_bytes(study.traces, group.target)


def plan_study(study: Study) -> Plan:
    iterations, groups, lanes = iteration_limit(study), study.groups, study.scale_count * study.chains
    states = [
        8 * lanes * (state_rows(group.target.dim, True) + history_rows(group.target.dim, iterations))
        + 8 * (study.traces == "none") * study.scale_count * PREVIEW_STATES * min(group.target.dim, PREVIEW_PARAMETERS)
        for group in groups
    ]
    return Plan(
        cells=len(groups) * study.scale_count,
        iterations=iterations,
        open_ended=study.iterations is None,
        steps=len(groups) * lanes * (iterations - 1 + (study.warmup or 0)),
        memory_bytes=sum(states) + 3 * max(states),  # the sums are copied for analysis
        trace_bytes=sum(trace_bytes(study, group, draws_at_most(study, group.target, iterations)) for group in groups),
        checkpoint_bytes=sum(states),
    )


def readable_bytes(count: float) -> str:
    power = min(int(math.log10(max(count, 1)) // 3), 5)
    return (
        f"{count / 1000**power:,.{1 if count < 10 * 1000**power else 0}f} {('B', 'kB', 'MB', 'GB', 'TB', 'PB')[power]}"
    )


def require_memory(needed: int, cure: str) -> None:
    if needed > _UNCHECKED_BYTES and needed > (free := _free_memory()):
        raise InputError(f"This needs {readable_bytes(needed)} of memory, and {readable_bytes(free)} is free. {cure}")


def _free_memory() -> int:
    import psutil

    free = psutil.virtual_memory().available
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        if (cap := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            free = min(free, cap - process.memory_info().vms)
    return free
