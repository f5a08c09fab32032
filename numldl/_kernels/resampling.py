"""Random numbers that are functions of a seed and a position, so that no order of work matters."""

import numpy as np
from numba import prange
from numba.extending import register_jitable

from .jit import Kernel


def buckets_of(positions: np.ndarray, seed: int, n_buckets: int) -> np.ndarray:
    """A random bucket for each of some whole numbers."""
    out = np.empty(positions.shape, np.int32)
    _buckets(np.ravel(positions), seed, n_buckets, out.reshape(-1), work=positions.size)
    return out


def resample_counts(first: int, n_resamples: int, seed: int, n_units: int) -> np.ndarray:
    """(resample, unit): how often each is drawn, in resamples of all of them with replacement."""
    counts = np.zeros((n_resamples, n_units))
    _counts(first, seed, counts, work=4 * counts.size)
    return counts


@register_jitable(forceinline=True)
def _bits(seed: int, position: int) -> np.uint64:
    """SplitMix64, by Steele, Lea and Flood."""
    z = np.uint64(seed) + np.uint64(position) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@register_jitable(forceinline=True)
def _below(bits: np.uint64, n: int) -> np.uint64:
    """From the low 32 bits. For the few thousand values here, the bias is below 1e-5."""
    return (bits & np.uint64(0xFFFFFFFF)) * np.uint64(n) >> np.uint64(32)


@Kernel
def _buckets(positions: np.ndarray, seed: int, n_buckets: int, out: np.ndarray) -> None:
    for i in prange(len(out)):
        out[i] = _below(_bits(seed, positions[i]), n_buckets)


@Kernel
def _counts(first: int, seed: int, counts: np.ndarray) -> None:
    n = counts.shape[1]
    for resample in prange(len(counts)):
        row, start = counts[resample], (first + np.int64(resample)) * n
        for draw in range(0, n, 2):
            bits = _bits(seed, start + draw)
            row[_below(bits, n)] += 1
            row[_below(bits >> np.uint64(32), n)] += draw + 1 < n
