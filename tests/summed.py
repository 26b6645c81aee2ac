"""Chains with a known autocorrelation time, and the running sums that the engine would keep of them."""

import numpy as np
from scipy.signal import lfilter

from rwmh_cli.engine.layout import BLOCK, MOMENT_SNAPSHOTS
from rwmh_cli.engine.sums import Snapshots, Sums


def autoregression(correlation, shape, seed=0):
    """Stationary and standard normal along the last axis but one. Its efficiency is (1 - r) / (1 + r)."""
    noise = np.random.default_rng(seed).standard_normal(shape)
    noise[..., 1:, :] *= np.sqrt(1 - correlation**2)
    return lfilter([1], [1, -correlation], noise, axis=-2)


def sums_of(states):
    """Of (scale, chain, iteration, coordinate) states."""
    scales, chains, iterations, dim = states.shape
    moved, blocks = states[:, :, 1:] - states[:, :, :1], (iterations - 1) // BLOCK
    by_block = moved[:, :, : blocks * BLOCK].reshape(scales, chains, blocks, BLOCK, dim)
    totals = np.stack([by_block.sum(axis=3), np.square(by_block).sum(axis=3)], axis=3).cumsum(axis=2)
    batch_sums, batch_squares = np.empty((2, scales, chains, blocks.bit_length(), dim))
    for level in range(blocks.bit_length()):
        batches = np.diff(totals[:, :, 2**level - 1 :: 2**level, 0], axis=2, prepend=0)
        batch_sums[:, :, level], batch_squares[:, :, level] = batches.sum(axis=2), np.square(batches).sum(axis=2)
    apart = 1 << (blocks // MOMENT_SNAPSHOTS).bit_length()
    unused = np.zeros((scales, chains))
    return Sums(
        steps=iterations - 1,
        **dict.fromkeys(("accepted", "jumps", "invalid"), unused),
        centres=states[:, :, 0],
        sums=moved.sum(axis=2),
        squares=np.square(moved).sum(axis=2),
        accepted_snapshots=Snapshots(np.zeros((scales, chains, 0)), BLOCK),
        moment_snapshots=Snapshots(totals[:, :, apart - 1 :: apart], BLOCK * apart),
        batch_sums=batch_sums,
        batch_squares=batch_squares,
    )
