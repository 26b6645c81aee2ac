"""R-hat as it would have stood at each of a few dozen iterations.

It is the split R-hat of Gelman et al. (2013) on all the draws so far, with none dropped. From draws it is the larger
of that of the values and that of their distances from the median, as in the summary. The summary's ranks would need a
sort for each iteration, so heavy tails are drawn in by asinh instead. The two then agree closely for ordinary chains.
"""

from dataclasses import replace

import numpy as np

from rwmh_cli.analysis.batches import split_rhat
from rwmh_cli.analysis.diagnostics import FEWEST_DRAWS
from rwmh_cli.arrays import Floats, Ints
from rwmh_cli.engine.sums import Snapshots, Sums

_STEPS_OF_A_DECADE = (1, 1.5, 2, 3, 4, 5, 7)
_ROUND_STEPS = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000)  # iteration n + 1 is the state after n steps
_DRAWS_FOR_QUARTILES = 1000  # they only centre and scale the values
_ROUNDING = 1e-12  # of a mean square; a variance under this is what cancellation left of 0


def checkpoints(iterations: int) -> Ints:
    """Round iterations from the first to the last, about evenly spaced on a log axis."""
    ladder = [int(step * 10**power) for power in range(len(str(iterations))) for step in _STEPS_OF_A_DECADE]
    chosen = {*ladder, *(steps + 1 for steps in _ROUND_STEPS), iterations}
    return np.array(sorted(iteration for iteration in chosen if iteration <= iterations))


def rhat_of_draws(draws: Floats, spacing: int, iterations: Ints) -> Floats:
    """The worst over the columns of (chain, draw, column) draws, of which draw j is iteration 1 + j * spacing.

    It is NaN while there are too few draws or nothing has varied, and infinite while chains stand still apart.
    """
    counts = np.minimum((iterations - 1) // spacing + 1, draws.shape[1])
    worst, enough = np.full(len(counts), np.nan), counts >= FEWEST_DRAWS
    if not enough.any():
        return worst
    counts = counts[enough]
    # Where the first half ends, and where the second starts and ends.
    edges, places = np.unique([counts // 2, counts - counts // 2, counts], return_inverse=True)
    with np.errstate(all="ignore"):
        for column in range(draws.shape[2]):
            values = _tamed(draws[:, : edges[-1], column])
            for series in (values, abs(values)):
                worst[enough] = np.fmax(worst[enough], _rhat(series, edges, places.reshape(3, -1)))
    return worst


def _tamed(draws: Floats) -> Floats:
    """About the median, and nearly unchanged within the quartiles."""
    some = np.sort(draws[:, :: -(-draws.size // _DRAWS_FOR_QUARTILES)], axis=None)
    low, median, high = some[np.arange(1, 4) * len(some) // 4]
    values = draws - median
    if high > low:
        values /= high - low
        np.arcsinh(values, out=values)
    return values


def _rhat(series: Floats, edges: Ints, places: Ints) -> Floats:
    starts, length = np.append(0, edges[:-1]), edges[places[0]]
    halves = []
    for power in (series, np.square(series)):
        totals = np.add.reduceat(power, starts, axis=1).cumsum(axis=1)
        halves.append(np.vstack([totals[:, places[0]], totals[:, places[2]] - totals[:, places[1]]]) / length)
    means, squares = halves
    within, between = (squares - means**2).mean(axis=0), means.var(axis=0, ddof=1)
    within, between = (np.where(part > _ROUNDING * squares.mean(axis=0), part, 0) for part in (within, between))
    return np.sqrt((length - 1) / length * (1 + between / within))


def rhat_of_sums(sums: Sums) -> tuple[Ints, Floats]:
    """The few iterations that the snapshots allow, and (scale, iteration) R-hat there, the worst over the coordinates.

    It is the plain split R-hat, and the last is the summary's.
    """
    snapshots = sums.moment_snapshots
    so_far = []
    for count in range(2, snapshots.totals.shape[2] + 1):
        if (steps := count * snapshots.spacing) < sums.steps:
            totals, squares = np.moveaxis(snapshots.totals[:, :, count - 1], 2, 0)
            earlier = Snapshots(snapshots.totals[:, :, :count], snapshots.spacing)
            so_far.append(replace(sums, steps=steps, sums=totals, squares=squares, moment_snapshots=earlier))
    so_far.append(sums)
    with np.errstate(all="ignore"):
        worst = [np.fmax.reduce(split_rhat(own), axis=1) for own in so_far]
    return np.array([own.steps + 1 for own in so_far]), np.column_stack(worst)
