"""Each compiled move beside a Numba loop written for it alone, and the cost of `expect`. 64 chains on two cores."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numba import njit
from peers import CORES
from sampler import acceptance, nanoseconds
from timing import best_seconds, show

CHAINS = 64
jit = njit(nogil=True, fastmath=True, error_model="numpy")

# Each loop runs one chain from 0.5, keeps running sums as rwmh does, and gives its acceptance rate.


@jit
def normal(x):
    total = 0.0
    for value in x:
        total -= value * value / 2
    return total


@jit
def add_to(sums, x):
    for k in range(x.size):
        sums[0, k] += x[k]
        sums[1, k] += x[k] * x[k]


@jit
def coordinate(rng, n, dim, scale):
    x, sums, accepted = np.full(dim, 0.5), np.zeros((2, dim)), 0
    at_x = normal(x)
    for _ in range(n):
        for k in range(dim):
            old = x[k]
            x[k] += scale * rng.standard_normal()
            at_y = normal(x)
            if at_x - at_y < rng.standard_exponential():
                at_x, accepted = at_y, accepted + 1
            else:
                x[k] = old
        add_to(sums, x)
    return accepted / n / dim, sums.sum()


@jit
def quarter(rng, n, dim, scale):
    x, y, order, sums, accepted = np.full(dim, 0.5), np.empty(dim), np.arange(dim), np.zeros((2, dim)), 0
    at_x = normal(x)
    for _ in range(n):
        for k in range(dim):
            y[k] = x[k]
        for k in range(dim // 4):
            other = k + int(rng.random() * (dim - k))
            order[k], order[other] = order[other], order[k]
            y[order[k]] += scale * rng.standard_normal()
        at_y = normal(y)
        if at_x - at_y < rng.standard_exponential():
            x, y, at_x, accepted = y, x, at_y, accepted + 1
        add_to(sums, x)
    return accepted / n, sums.sum()


@jit
def delayed(rng, n, dim, scale):
    x, y, z, sums, accepted = np.full(dim, 0.5), np.empty(dim), np.empty(dim), np.zeros((2, dim)), 0
    at_x = normal(x)
    for _ in range(n):
        for k in range(dim):
            z[k] = rng.standard_normal()
            y[k] = x[k] + scale * z[k]
        at_y = normal(y)
        accept = at_x - at_y < rng.standard_exponential()
        if not accept:
            first, log_q = at_y, 0.0
            for k in range(dim):
                short = 0.2 * rng.standard_normal()
                y[k] = x[k] + scale * short
                log_q += short * (z[k] - short / 2)
            at_y = normal(y)
            if at_y > first:
                fall = np.exp(first - at_x)
                accept = rng.random() * (1 - fall) < np.exp(log_q) * (np.exp(at_y - at_x) - fall)
        if accept:
            x, y, at_x, accepted = y, x, at_y, accepted + 1
        add_to(sums, x)
    return accepted / n, sums.sum()


@jit
def independent(rng, n, dim, scale):
    x, y, sums, accepted = np.full(dim, 0.5), np.empty(dim), np.zeros((2, dim)), 0
    weight = normal(x) - normal(x / scale)
    for _ in range(n):
        log_q = 0.0
        for k in range(dim):
            z = rng.standard_normal()
            y[k], log_q = scale * z, log_q - z * z / 2
        proposed = normal(y) - log_q
        if weight - proposed < rng.standard_exponential():
            x, y, weight, accepted = y, x, proposed, accepted + 1
        add_to(sums, x)
    return accepted / n, sums.sum()


@jit
def reflected(rng, n, dim, scale):
    x, y, sums, accepted = np.full(dim, 0.5), np.empty(dim), np.zeros((2, dim)), 0
    at_x = -x.sum()
    for _ in range(n):
        at_y = 0.0
        for k in range(dim):
            y[k] = abs(x[k] + scale * rng.standard_normal())
            at_y -= y[k]
        if at_x - at_y < rng.standard_exponential():
            x, y, at_x, accepted = y, x, at_y, accepted + 1
        add_to(sums, x)
    return accepted / n, sums.sum()


# The loop, the config, and the dimensions with their scales.
MOVES = {
    "coordinate": (coordinate, {"moves": "coordinate"}, {2: 2.4, 10: 2.4, 50: 2.4}),
    "a quarter of the coordinates": (quarter, {"moves": {"coordinate": {"fraction": 0.25}}}, {8: 1.7, 48: 0.7}),
    "delayed": (delayed, {"moves": "delayed"}, {1: 2.4, 10: 0.75}),
    "independent": (independent, {"moves": {"independent": "normal"}}, {1: 2.0, 10: 1.2}),
    "reflected walk": (reflected, {"target": "expon", "bounds": "reflect"}, {1: 3.0, 10: 0.4}),
}


def by_hand(chain, iterations, dim, scale):
    def share(core):
        rng = np.random.Generator(np.random.SFC64(core))
        return np.mean([chain(rng, iterations, dim, scale)[0] for _ in range(CHAINS // CORES)])

    with ThreadPoolExecutor(CORES) as pool:
        seconds, rate = best_seconds(lambda: np.mean(list(pool.map(share, range(CORES)))), 3)
    return 1e9 * seconds / CHAINS / iterations, rate


def main():
    common, rows = {"chains": CHAINS, "start": 0.5, "warmup": 0, "seed": 1, "traces": "none"}, []
    for name, (chain, config, scales) in MOVES.items():
        for dim, scale in scales.items():
            iterations = 200_000 // dim
            ours, result = nanoseconds(5, **common, **config, dim=dim, scales=scale, iterations=iterations)
            theirs, rate = by_hand(chain, iterations, dim, scale)
            assert abs(rate - acceptance(result)) < 6 * result.summary["acceptance_se"].max() + 1e-4, (name, dim, rate)
            rows.append([name, str(dim), ours, theirs, theirs / ours])
    show("Moves, for an iteration", ["Move", "Dimensions", "rwmh, ns", "Hand-written, ns", "× hand-written"], rows)

    rows = []
    for chains, dim in ((1, 1), (4, 1), (64, 1), (1000, 1), (4, 50), (64, 50)):
        size = {"chains": chains, "dim": dim, "iterations": 20_000_000 // (chains * dim), "scales": 2.4 / dim**0.5}
        without, with_two = (
            nanoseconds(7, **common | size, **extra)[0]
            for extra in ({}, {"expect": {"tail": "x > 2", "square": "x^2"}})
        )
        rows.append([f"{chains:,}", str(dim), without, with_two, f"{with_two / without - 1:.0%}"])
    show("`expect: {tail: x > 2, square: x^2}`", ["Chains", "Dimensions", "Without, ns", "With, ns", "Added"], rows)
