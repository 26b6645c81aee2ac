"""Turn an unnormalised log density into a Marginal: scan for its mass, then fit it with Chebyshev panels."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import chebyshev

from rwmh_cli.arrays import Floats
from rwmh_cli.targets.marginal import Marginal

Curve = Callable[[Floats], Floats]

EPSILON = 2.0**-52
FINEST = 2.0**-40  # a panel's length over its distance from 0: some thousands of floats
INDEX_MARGIN = 1e-3  # a measured power this close to a divergence counts as divergent
INSET = 1e-14  # the least share of a panel between its end and the probe of that end
MOST_PANELS, MOST_MODES = 20_000, 500  # bound the time on a density that never stops wiggling
NODES, WEIGHTS = np.polynomial.legendre.leggauss(16)
TO_SERIES = np.linalg.inv(chebyshev.chebvander(NODES, len(NODES) - 1))

# The scan for mass.
OFFSETS = 2.0 ** np.arange(-200, 201)  # from the shortest length that is looked at to the longest
USUAL_PLACES = 1.01 ** np.arange(-700, 1700)  # 0.001 to 2e7, where people put their modes
EVEN_POINTS = 1001  # between two finite bounds
ZOOM = 32  # the parts into which each round cuts the bracket of an edge or a mode
EDGE_ROUNDS, MODE_ROUNDS, NEWTON_ROUNDS = 12, 20, 60  # each enough to come down to one float
SCAN_PLATEAU, MODE_PLATEAU = 1e-9, 1e-11  # smaller changes of log density are flat, in the scan and at a mode
SHOULDER = 0.1  # the fall in log density from a mode at which its knots begin
NEGLIGIBLE, VANISHED = -300, -600  # log densities below the top: no mass to speak of; all but underflow
REMOTE = 1e15  # times the farthest anchor, where floats no longer feel it
INWARD = 0.99  # a tail's power is measured from this share of the way to its end

# Relative errors.
MOST_NOISE = 1e-4  # of the density, from the rounding of its log
PANEL_TOLERANCE, TOTAL_TOLERANCE = 1e-9, 3e-6  # of a panel's mass, and of the whole
MASS_FLOOR, VARIANCE_FLOOR = 1e-22, 1e-12  # a panel whose error adds less to both is left as it is
MOST_BEYOND = 1e-7  # the mass past the ends of the panels
QUANTILE_TOLERANCE = 1e-14  # of a panel's mass
KINK_MISFIT, KINK_LENGTH = 1e-6, 1e-7  # a polynomial's miss across a kink; panels beside it, over the spread
KINK_FLOOR = 1e-12  # a kink where the density is lower than this, for the spread, changes nothing


@dataclass(frozen=True)
class _Panels:
    knots: Floats
    densities: Floats  # (panel, node)
    masses: Floats
    poles: Floats  # a power: mass within d of a pole at the panel's start (+) or end (-) grows as d to it; else 0

    def quantile(self, probabilities: Floats) -> Floats:
        p = np.ravel(probabilities)
        shares = self.masses / self.masses.sum()
        # Each tail is summed from its own end, to keep its digits.
        below, above = np.cumsum(shares), np.cumsum(shares[::-1])
        panel = np.where(p <= 0.5, np.searchsorted(below, p), len(shares) - 1 - np.searchsorted(above, 1 - p))
        panel = panel.clip(0, len(shares) - 1)
        with np.errstate(all="ignore"):
            part = np.where(p <= 0.5, p - below[panel] + shares[panel], above[::-1][panel] - (1 - p)) / shares[panel]
            part, pole = np.nan_to_num(part).clip(0, 1), self.poles[panel]
            place = (_invert(TO_SERIES @ self.densities[panel].T, part) + 1) / 2
            place = np.select([pole > 0, pole < 0], [part ** (1 / pole), 1 - (1 - part) ** (-1 / pole)], place)
        return (self.knots[panel] + place * np.diff(self.knots)[panel]).reshape(np.shape(probabilities))


def normalise(logpdf: Curve, lower: float, upper: float, hints: Sequence[float] = ()) -> Marginal | None:
    """NaN counts as density 0, and `hints` are points to look near. None if improper, or not known to about 1e-6."""

    def bounded(x: Floats) -> Floats:
        with np.errstate(all="ignore"):
            values = logpdf(x)
        return np.where((x >= lower) & (x <= upper) & ~np.isnan(values), values, -np.inf)

    with np.errstate(all="ignore"):
        anchors = np.array([0.0, lower, upper, *hints, *(-hint for hint in hints)])
        anchors = np.unique(anchors[(abs(anchors) < OFFSETS[-1]) & (anchors >= lower) & (anchors <= upper)])
        return _normalise(bounded, lower, upper, anchors)


def _normalise(logpdf: Curve, lower: float, upper: float, anchors: Floats) -> Marginal | None:
    def finite(x: Floats) -> Floats:
        values = logpdf(x)
        return np.where(values < np.inf, values, -np.inf)

    x = _scan_points(lower, upper, anchors)
    logs = logpdf(x)
    if not np.isfinite(logs).any() or ((logs[1:] == np.inf) & (logs[:-1] == np.inf)).any():
        return None
    edges, modes = _edges(logpdf, x, logs, anchors), _modes(logpdf, x, logs, anchors)
    if not 0 < len(modes) <= MOST_MODES - len(edges):
        return None
    start = x[0] if logs[0] > -np.inf else edges[0]
    end = x[-1] if logs[-1] > -np.inf else edges[-1]
    modes, seeds, top = _surround(finite, modes.clip(start, end), start, end)
    knots = np.unique(np.concatenate([[start, end], edges, modes, seeds, anchors]).clip(start, end))
    noise = 4 * EPSILON * abs(top)
    if not noise < MOST_NOISE or len(knots) < 2:
        return None

    def density(x: Floats) -> Floats:
        return np.exp(finite(x) - top)

    panels = _fit(density, knots, np.append(modes, [start, end]), noise)
    if panels is None:
        return None
    total, median = panels.masses.sum(), float(panels.quantile(np.array(0.5)))

    ends = np.array([start, end])
    is_real, indices, heights = _tails(lambda x: finite(x) - top, ends, median, anchors)
    beyond = np.where(indices < np.inf, np.exp(heights) * abs(ends - median) / total, 0)
    if not (indices.min() > INDEX_MARGIN and (beyond / indices).sum() < MOST_BEYOND):
        return None

    offsets = (panels.knots[:-1] - median)[:, None] + np.diff(panels.knots)[:, None] * (NODES + 1) / 2
    weights = panels.densities * WEIGHTS
    weights = np.nan_to_num(weights / weights.sum(axis=1, keepdims=True)) * (panels.masses / total)[:, None]
    first, second = (
        float((weights * offsets**k).sum() + (beyond * (ends - median) ** k / (indices - k)).sum()) for k in (1, 2)
    )
    support_start, support_end = np.where(is_real, ends, [lower, upper]).tolist()
    landmarks = np.union1d(modes, _kinks(density, panels, np.union1d(anchors, edges), noise))
    log_total = math.log(total)

    def quantile(p: Floats) -> Floats:
        return np.select([p == 0, p == 1], [support_start, support_end], panels.quantile(p))

    return Marginal(
        lambda x: (logpdf(x) - top) - log_total,
        quantile,
        median + first if indices.min() > 1 + INDEX_MARGIN else None,
        second - first**2 if indices.min() > 2 + INDEX_MARGIN else None,
        support_start,
        support_end,
        tuple(landmarks[(landmarks > start) & (landmarks < end)].tolist()),
    )


def _tails(log_height: Curve, ends: Floats, median: float, anchors: Floats) -> tuple[np.ndarray, Floats, Floats]:
    """Whether each end is the support's, the power at which the mass beyond it falls, and its log height."""
    heights, inner_heights = log_height(ends), log_height(median + INWARD * (ends - median))
    # An end that is far out, or where the density has all but vanished, is only where the arithmetic gave out.
    is_remote = abs(ends) > REMOTE * abs(anchors).max(initial=1)
    is_real = np.isin(ends, anchors) | ((heights > NEGLIGIBLE) & ~is_remote)
    indices = (heights - inner_heights) / math.log(INWARD) - 1
    return is_real, np.where(is_real | (heights < VANISHED), np.inf, indices), heights


def _finest(x: Floats) -> Floats:
    """The shortest panel worth having at x."""
    return np.maximum(abs(x) * FINEST, OFFSETS[0])


def _scan_points(lower: float, upper: float, anchors: Floats) -> Floats:
    """Every length scale around every anchor, and closely where people put their modes."""
    around = anchors[:, None] + np.append(OFFSETS, -OFFSETS)
    around = around[abs(around - anchors[:, None]) >= _finest(anchors)[:, None]]
    even = np.linspace(lower, upper, EVEN_POINTS) if math.isfinite(upper - lower) else np.empty(0)
    x = np.concatenate([anchors, around, USUAL_PLACES, -USUAL_PLACES, even], dtype=float)
    return np.unique(x[(x >= lower) & (x <= upper)])


def _snap(x: Floats, low: Floats, high: Floats, anchors: Floats) -> Floats:
    """An anchor inside a bracket is taken to be the point that was sought."""
    for anchor in anchors:
        x = np.where((low <= anchor) & (anchor <= high), anchor, x)
    return x


def _edges(logpdf: Curve, x: Floats, logs: Floats, anchors: Floats) -> Floats:
    """Where the density starts or stops being 0."""
    alive = logs > -np.inf
    changes = np.flatnonzero(alive[1:] != alive[:-1])
    inside, outside = x[changes + alive[changes + 1]], x[changes + alive[changes]]
    rows = np.arange(len(changes))
    for _ in range(EDGE_ROUNDS if len(changes) else 0):
        grid = inside[:, None] + (outside - inside)[:, None] * np.linspace(0, 1, ZOOM + 1)
        dead = np.append(logpdf(grid[:, 1:-1]) == -np.inf, np.ones((len(rows), 1), bool), axis=1).argmax(axis=1)
        inside, outside = grid[rows, dead], grid[rows, dead + 1]
    return _snap(inside, inside - _finest(inside), inside + _finest(inside), anchors)


def _modes(logpdf: Curve, x: Floats, logs: Floats, anchors: Floats) -> Floats:
    """Each local maximum of the scan, magnified until it is flat or as narrow as floats allow."""
    padded = np.concatenate([[-np.inf], logs, [-np.inf]])
    rises = np.diff(padded)
    sizes = np.nan_to_num(np.minimum(abs(padded[1:]), abs(padded[:-1])))
    changes = np.flatnonzero(abs(rises) > SCAN_PLATEAU + 64 * EPSILON * sizes)
    turns = np.flatnonzero((rises[changes[:-1]] > 0) & (rises[changes[1:]] < 0))
    low, high = x[np.maximum(changes[turns] - 1, 0)], x[np.minimum(changes[turns + 1], len(x) - 1)]
    rows = np.arange(len(turns))
    best = np.array([x[changes[turn] + logs[changes[turn] : changes[turn + 1]].argmax()] for turn in turns])
    for _ in range(MODE_ROUNDS):
        # The best point so far stays in the grid, so that a needle found by a hint is not lost.
        below = np.linspace(low, best, ZOOM // 2 + 1, axis=1)
        above = np.linspace(best, high, ZOOM // 2 + 1, axis=1)
        grid = np.hstack([below[:, :-1], above])
        values = logpdf(grid)
        peak = values.max(axis=1)
        if not (peak - values.min(axis=1) > MODE_PLATEAU + 8 * EPSILON * abs(peak)).any():
            break
        best = np.where(values[:, ZOOM // 2] == peak, best, grid[rows, values.argmax(axis=1)])
        low = np.where(grid < best[:, None], grid, low[:, None]).max(axis=1)
        high = np.where(grid > best[:, None], grid, high[:, None]).min(axis=1)
    return np.unique(_snap(best, low - _finest(low), high + _finest(high), anchors))


def _surround(logpdf: Curve, modes: Floats, start: float, end: float) -> tuple[Floats, Floats, float]:
    """The modes that matter, knots that widen away from each, and the highest log density."""
    offsets = np.maximum(OFFSETS[::2], _finest(modes)[:, None]) * np.array([-1, 1])[:, None, None]
    x = modes[:, None] + offsets
    logs = logpdf(x)
    matters = logs[..., 0].max(axis=0) > logs.max() + NEGLIGIBLE
    modes, x, logs = modes[matters], x[:, matters], logs[:, matters]
    borders = np.concatenate([[start], (modes[1:] + modes[:-1]) / 2, [end]])
    fallen = np.logical_or.accumulate(~(abs(logs - logs[..., :1]) < SHOULDER), axis=2)
    return modes, x[fallen & (x > borders[:-1, None]) & (x < borders[1:, None])], float(logs.max(initial=-np.inf))


def _sample(density: Curve, starts: Floats, ends: Floats, noise: float) -> tuple[Floats, Floats]:
    """Densities at the nodes, and how far beyond rounding their polynomial misses the density at the ends."""
    lengths, size = ends - starts, np.maximum(abs(starts), abs(ends))
    # The ends are probed from a few floats inside, where a jump on a knot does not show.
    inset = np.clip(4 * EPSILON * size, INSET * lengths, lengths / 4)
    values = density(np.c_[starts[:, None] + lengths[:, None] * (NODES + 1) / 2, starts + inset, ends - inset])
    series = values[:, :-2] @ TO_SERIES.T
    misses = series @ chebyshev.chebvander([-1, 1], len(NODES) - 1).T - values[:, -2:]
    # Rounding of the log density, and of x itself, each with a margin for the interpolation.
    rounding = 8 * noise * values.max(axis=1) + 16 * EPSILON * size / lengths * np.ptp(values[:, :-2], axis=1)
    return values[:, :-2], np.maximum(abs(np.c_[misses, series[:, -2:]]).max(axis=1) - rounding, 0)


def _fit(density: Curve, knots: Floats, pins: Floats, noise: float) -> _Panels | None:
    """Quarter the panels until each is accurate for its own mass, or adds nothing to the mass or the variance."""
    while True:
        starts, ends, lengths = knots[:-1], knots[1:], np.diff(knots)
        values, errors = _sample(density, starts, ends, noise)
        masses, errors = values @ WEIGHTS * lengths / 2, errors * lengths
        squares = (starts + lengths / 2 - starts[masses.argmax()]) ** 2
        tiny = lengths < 4 * _finest(np.maximum(abs(starts), abs(ends)))
        matters = (errors > MASS_FLOOR * masses.sum()) | (errors * squares > VARIANCE_FLOOR * (masses @ squares))
        split = (errors > PANEL_TOLERANCE * masses) & matters & ~tiny
        if not split.any() or len(knots) + 3 * split.sum() > MOST_PANELS:
            break
        knots = np.union1d(knots, starts[split, None] + lengths[split, None] * [0.25, 0.5, 0.75])

    poles = np.zeros(len(masses))
    for side, near in ((1, starts), (-1, ends)):
        for panel in np.flatnonzero(tiny & np.isin(near, pins)):
            heights = density(near[panel] + side * lengths[panel] * np.array([1.0, 2.0, 4.0]))
            index, next_index = 1 + np.diff(np.log2(heights))
            if -np.inf < index < 1 - INDEX_MARGIN:
                poles[panel] = side * index
                masses[panel] = heights[0] * lengths[panel] / index if index > INDEX_MARGIN else np.inf
                errors[panel] = masses[panel] * abs(next_index / index - 1)
    return _Panels(knots, values, masses, poles) if errors.sum() < TOTAL_TOLERANCE * masses.sum() < np.inf else None


def _kinks(density: Curve, panels: _Panels, anchors: Floats, noise: float) -> Floats:
    """The anchors that no polynomial can straddle, and the other places that the panels closed in on."""
    knots, lengths = panels.knots, np.diff(panels.knots)
    anchors = anchors[(anchors > knots[0]) & (anchors < knots[-1])]
    after = np.searchsorted(knots, anchors)
    reach = np.minimum(lengths[after - 1], lengths[after]) / 2
    values, errors = _sample(density, anchors - reach, anchors + reach, noise)
    spread = np.ptp(panels.quantile(np.array([0.1, 0.9])))
    small = (lengths < KINK_LENGTH * spread) & (panels.densities.max(axis=1) > 0)
    runs = np.flatnonzero(np.diff(small, prepend=False, append=False)).reshape(-1, 2)
    found = [
        knots[first + lengths[first:last].argmin()]
        for first, last in runs
        if first > 0 and last < len(lengths) and not ((anchors >= knots[first]) & (anchors <= knots[last])).any()
    ]
    kinks = np.append(anchors[errors > KINK_MISFIT * values.max(axis=1)], found)
    beside = np.maximum(density(kinks - _finest(kinks)), density(kinks + _finest(kinks)))
    return kinks[beside * spread > KINK_FLOOR * panels.masses.sum()]


def _invert(series: Floats, parts: Floats) -> Floats:
    """Where in (-1, 1) each series' integral reaches that part of its whole, by bracketed Newton steps."""
    integral = chebyshev.chebint(series, lbnd=-1)
    whole = integral.sum(axis=0)
    low, high, t = -np.ones(len(parts)), np.ones(len(parts)), 2 * parts - 1
    for _ in range(NEWTON_ROUNDS):
        excess = chebyshev.chebval(t, integral, tensor=False) - parts * whole
        is_open = abs(excess) > QUANTILE_TOLERANCE * whole
        if not is_open.any():
            break
        low, high = np.where(excess < 0, t, low), np.where(excess > 0, t, high)
        newton = t - excess / chebyshev.chebval(t, series, tensor=False)
        guess = np.where((newton > low) & (newton < high), newton, (low + high) / 2)
        t = np.where(is_open, guess, t)
    return t
