"""Jumps do not depend on the state, so a slow target's values at them can be found ahead, on any number of workers."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rwmh_cli.arrays import Floats, aligned_copy
from rwmh_cli.engine.job import Job, run_job
from rwmh_cli.targets.python import PythonDensity


def with_jumps_evaluated(
    jobs: list[Job], scale_row: int, evaluate: Callable[[PythonDensity, Floats], Floats]
) -> list[Job]:
    density, jumps = jobs[0].kernel.python, [_jumps_of(job, scale_row) for job in jobs]
    if density is None or not any(jumps):
        return jobs
    values = iter(evaluate(density, np.array([point for own in jumps for point in own])).tolist())
    informed = []
    for job, own in zip(jobs, jumps, strict=True):
        pairs = zip(own, values, strict=False)
        # Where the function failed it is called again, so that the user sees its error.
        informed.append(replace(job, known={point.tobytes(): value for point, value in pairs if not math.isnan(value)}))
    return informed


def _jumps_of(job: Job, scale_row: int) -> list[Floats]:
    """A rehearsal on copies, in which everything is rejected. A scale of NaN marks the walk's proposals."""
    points: list[Floats] = []

    def collect(point: Floats) -> float:
        if not math.isnan(point[0]):
            points.append(point)
        return -math.inf

    assert job.generators is not None
    state, kernel = aligned_copy(job.state), replace(job.kernel, python=PythonDensity(collect, vectorized=False))
    state[:, :, scale_row] = np.nan
    run_job(replace(job, kernel=kernel, state=state, generators=job.generators.copy(), history=None, record=None))
    return points
