"""Estimates, R-hat, effective sample sizes and Monte Carlo errors for one parameter's (chain, draw) array.

These follow Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), "Rank-normalization, folding, and localization",
and R's `posterior`, except that a chain is never credited with more effective draws than its moves can explain.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rwmh_cli.analysis.autocorrelation import Series, autocorrelation_time, autocovariance
from rwmh_cli.analysis.ranks import SortedRuns
from rwmh_cli.analysis.tails import has_mean, pareto_shape, tail_length
from rwmh_cli.arrays import Floats, Ints

# With fewer, Geyer's sum has no terms, and any chain would seem better than independent draws.
FEWEST_DRAWS = 12
# A variance's relative error. It is that of an event seen 25 separate times, and gives the sd and the MCSE to 10%.
ROUGH_VARIANCE = 0.2
_PROBABILITIES = (0.05, 0.5, 0.95)
_RETURNS_OF_A_DISCRETE_VALUE = 5  # fewer could be one or two excursions of a chain that is stuck
_MOVES_SEARCHED, _CHAINS_SEARCHED = 1000, 64  # for those returns, which come soon if at all
_ESS_FOR_TAILS = 100  # with less, a tail is one or two excursions, which have no shape


@dataclass(frozen=True)
class Diagnostics:
    """What is undefined is NaN. With a `reason`, the ESS, MCSE and R-hat all are; with no mean, the MCSE is."""

    mean: float = math.nan
    sd: float = math.nan
    q05: float = math.nan
    q50: float = math.nan
    q95: float = math.nan
    mcse_mean: float = math.nan
    ess_bulk: float = math.nan
    ess_tail: float = math.nan
    ess_mean: float = math.nan
    rhat: float = math.nan
    ess_variance: float = math.nan
    variance_error: float = math.nan  # the variance's Monte Carlo error, as a share of it
    pareto_k: float = math.nan  # of the heavier tail; NaN too for few effective draws or few distinct values
    reason: str = ""
    window: int = 0  # the lags behind `ess_mean`


def diagnose(draws: Floats, chain_moves: Ints | None = None) -> Diagnostics:
    """Everything that the tables say about one parameter. `chain_moves` counts each chain's moves in any column."""
    if not draws.size:
        return Diagnostics(reason="too few draws")
    # One pass over a strided view, and one order of summation whatever the layout.
    draws = np.ascontiguousarray(draws, dtype=np.float64)
    if not np.isfinite(draws).all():
        return Diagnostics(reason="a non-finite draw")
    mean, sd = _mean_and_sd(draws)
    if reason := _why_undefined(draws):
        q05, q50, q95 = np.quantile(draws, _PROBABILITIES).tolist()
        return Diagnostics(mean, sd, q05, q50, q95, reason=reason)

    limits = _ess_limits(draws, chain_moves)
    halves, middles = _split(draws)
    size = halves.size
    del draws
    runs = SortedRuns(halves)
    q05, q50, q95 = runs.quantiles(_PROBABILITIES, middles)
    tails = [_at_or_below(halves, quantile) for quantile in (q05, q95)]
    halves = _rescaled(halves)[0]
    time, window = autocorrelation_time(halves)
    ess_mean = _limited(size / time, limits)
    ess_variance, variance_error = _precision_of_variance(halves, limits)
    del halves
    ess_tail = min(_ess(tail, limits) for tail in tails)
    scores = runs.normal_scores()
    ess_bulk, rhat_bulk = _ess(scores, limits), _rhat(scores)
    del scores
    pareto_k = _pareto_k(runs, size, min(ess_bulk, ess_tail))
    runs.fold(q50)
    # Two values, equally far from the median, fold into a constant that has no R-hat.
    rhat = float(np.fmax(rhat_bulk, _rhat(runs.normal_scores())))
    mcse_mean = sd / math.sqrt(ess_mean) if has_mean(pareto_k) else math.nan
    precision = mcse_mean, ess_bulk, ess_tail, ess_mean, rhat, ess_variance, variance_error
    return Diagnostics(mean, sd, q05, q50, q95, *precision, pareto_k, window=window)


def count_moves(draws: Floats) -> Ints:
    """How often each chain of (chain, draw, column) draws moved. A chain has moved when any column has."""
    return np.array([((chain[1:] != chain[:-1]) & ~np.isnan(chain[1:])).any(axis=1).sum() for chain in draws])


def judged_columns(diagnostics: list[Diagnostics], dim: int) -> list[int]:
    """The first `dim` are parameters. A reported value that is constant, or not finite, says nothing of the chains."""
    return [column for column, own in enumerate(diagnostics) if column < dim or not own.reason]


def least_ess(diagnostics: Iterable[Diagnostics]) -> float:
    """Bulk or tail. It is 0 if there is none."""
    return min((ess for own in diagnostics for ess in (own.ess_bulk, own.ess_tail) if ess > 0), default=0.0)


def autocorrelation(draws: Floats, lags: int) -> Floats:
    """Lags 0 to `lags`, about each chain's own mean. NaN if nothing moved, and at lags past the chains' end."""
    correlation = np.full(lags + 1, np.nan)
    if np.isfinite(draws).all() and _moves(draws).any():
        scaled = _rescaled(draws)[0]
        covariance = autocovariance(scaled, scaled.mean(axis=1), min(lags, draws.shape[1] - 1))
        correlation[: len(covariance)] = covariance / covariance[0]
    return correlation


def quantile_misfit(draws: Floats, probability: float, value: float) -> float:
    """How many standard errors (never negative) the share of draws <= `value` is from `probability`.

    The error is the one that holds if `value` is the true quantile. NaN if there are no draws or one is not finite.
    """
    draws = np.ascontiguousarray(draws, dtype=np.float64)
    if not draws.size or not np.isfinite(draws).all():
        return math.nan
    ess = float(len(draws))
    if not _why_undefined(draws):
        halves, limits = _split(draws)[0], _ess_limits(draws, None)
        # A few brief visits beyond `value` look independent, so the draws' own quantile is asked as well.
        thresholds = (value, float(np.quantile(draws, probability)))
        ess = min(_ess(_at_or_below(halves, threshold), limits) for threshold in thresholds)
    share = float(np.mean(draws <= value))
    return abs(share - probability) / math.sqrt(probability * (1 - probability) / ess)


def _why_undefined(draws: Floats) -> str:
    if draws.shape[1] < FEWEST_DRAWS:
        return "too few draws"
    moves = _moves(draws)
    within_half = draws.shape[1] // 2 - 1
    if moves[:, :within_half].any() or moves[:, -within_half:].any():
        return ""
    return "too few moves" if moves.any() else "no chain moved"


def _moves(draws: Floats) -> NDArray[np.bool_]:
    return draws[:, 1:] != draws[:, :-1]


def _split(draws: Floats) -> tuple[Floats, Floats]:
    """Each chain as two, and the middle draws that an odd length leaves over."""
    half, odd = divmod(draws.shape[1], 2)
    if not odd:
        return draws.reshape(-1, half), np.empty(0)
    return np.hstack((draws[:, :half], draws[:, -half:])).reshape(-1, half), draws[:, half].copy()


def _rescaled(draws: Floats) -> tuple[Floats, int]:
    """The draws over a power of two, which is exact and keeps their squares in range; and that power."""
    exponent = math.frexp(max(draws.max(), -draws.min()))[1]
    return np.ldexp(draws, -exponent, order="C"), exponent


def _mean_and_sd(draws: Floats) -> tuple[float, float]:
    scaled, exponent = _rescaled(draws)
    # Measured from one of the draws, a constant has exactly its own value as mean, and sd 0.
    origin = scaled[0, -1]
    scaled -= origin
    offset = scaled.mean()
    scaled -= offset
    variance = np.square(scaled, out=scaled).sum() / (draws.size - 1) if draws.size > 1 else math.nan
    return float(np.ldexp(origin + offset, exponent)), float(np.ldexp(math.sqrt(variance), exponent))


def _at_or_below(halves: Floats, threshold: float) -> NDArray[np.bool_]:
    """Which draws are <= `threshold`, moved inward if that is all or none of them, since a constant has no ESS."""
    below = halves <= threshold
    if below.all():
        return halves < halves.max()
    return below if below.any() else halves == halves.min()


def _precision_of_variance(halves: Floats, limits: Floats) -> tuple[float, float]:
    """The ESS of the squared deviations, and the relative error of their mean. Overwrites the draws."""
    halves -= halves.mean()
    squares = np.square(_rescaled(halves)[0], out=halves)
    spread = float(squares.std() / squares.mean())
    # Two values, equally far from the mean, square into a constant that has no ESS.
    ess = _ess(squares, limits) if spread > 1e-8 else math.nan
    return ess, spread / math.sqrt(ess)


def _pareto_k(runs: SortedRuns, size: int, ess: float) -> float:
    if ess < _ESS_FOR_TAILS:
        return math.nan
    lowest, highest = runs.extremes(tail_length(size, ess) + 1)
    return float(np.fmax(pareto_shape(-lowest), pareto_shape(highest)))


def _ess_limits(draws: Floats, chain_moves: Ints | None) -> Floats:
    """The most that each chain can be worth: about its number of runs if it seldom moves, unlimited if it always does.

    Without this, a chain that moved once, near its start or end, looks like white noise and gets a full ESS. But a
    discrete quantity, such as an indicator, also repeats its value while the chain moves. It is told by its returns.
    """
    steps = draws.shape[1] - 1
    moved = _moves(draws)
    returns = _returns(draws, moved)
    moves = moved.sum(axis=1) if chain_moves is None or not returns else chain_moves
    with np.errstate(divide="ignore"):
        limits = (moves + 1) * steps / (steps - moves)
    return limits if returns < _RETURNS_OF_A_DISCRETE_VALUE else np.full(len(draws), np.inf)


def _returns(draws: Floats, moved: NDArray[np.bool_]) -> int:
    """How often, in their first moves, the chains came back to a value that they had left."""
    chains = zip(draws[:_CHAINS_SEARCHED], moved, strict=False)
    visited = (np.append(chain[0], chain[1:][own][:_MOVES_SEARCHED]) for chain, own in chains)
    return sum(len(values) - len(np.unique(values)) for values in visited)


def _ess(halves: Series, limits: Floats) -> float:
    return _limited(halves.size / autocorrelation_time(halves).time, limits)


def _limited(ess: float, limits: Floats) -> float:
    return float(np.minimum(ess / len(limits), limits).sum())


def _rhat(halves: Floats) -> float:
    length = halves.shape[1]
    between, within = halves.mean(axis=1).var(ddof=1), halves.var(axis=1, ddof=1).mean()
    with np.errstate(divide="ignore", invalid="ignore"):
        return math.sqrt((length - 1) / length + between / within)
