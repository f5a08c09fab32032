"""Random numbers that are functions of a seed and a position, so that no order of work matters."""

import math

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
    _counts(first, seed, counts, work=0)  # threads would fight those of the next matrix product
    return counts


def posterior_gammas(
    seed: int,
    positions: np.ndarray,
    votes: np.ndarray,
    chances: np.ndarray,
    priors: np.ndarray,
    n_draws: int,
) -> np.ndarray:
    """(draw, item, class): gamma variates of an item's votes plus a prior that it draws."""
    out = np.empty((n_draws, *votes.shape))
    arrays = map(np.ascontiguousarray, (positions, votes, chances.cumsum(1), priors))
    _gammas(seed, *arrays, out, work=32 * out.size)
    return out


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


@register_jitable(forceinline=True)
def _uniform(stream: int, position: int) -> float:
    """Strictly between 0 and 1."""
    return (np.int64(_bits(stream, position) >> np.uint64(12)) + 0.5) * 2.0**-52


@register_jitable
def _gamma(shape: float, stream: int, used: int) -> tuple[float, int]:
    """Marsaglia and Tsang's method. It also gives how much of the stream is now used."""
    d = shape + (2 / 3 if shape < 1 else -1 / 3)
    while True:
        a, b = 2 * _uniform(stream, used) - 1, 2 * _uniform(stream, used + 1) - 1
        u = _uniform(stream, used + 2)
        square = a * a + b * b
        used = used + 4
        if square >= 1:
            continue
        x = a * math.sqrt(-2 * math.log(square) / square)  # a normal variate
        v = (1 + x / math.sqrt(9 * d)) ** 3
        if v > 0 and (u < 1 - 0.0331 * x**4 or math.log(u) < x * x / 2 + d * (1 - v + math.log(v))):
            return d * v * (_uniform(stream, used - 1) ** (1 / shape) if shape < 1 else 1.0), used


@Kernel
def _gammas(
    seed: int,
    positions: np.ndarray,
    votes: np.ndarray,
    running: np.ndarray,
    priors: np.ndarray,
    out: np.ndarray,
) -> None:
    for i in prange(len(votes)):
        stream = int(np.int64(_bits(seed, positions[i]) >> np.uint64(1)))
        used = 0
        for draw in range(len(out)):
            component = np.searchsorted(running[i, :-1], _uniform(stream, used))
            used += 1
            for j in range(votes.shape[1]):
                out[draw, i, j], used = _gamma(votes[i, j] + priors[component, j], stream, used)


@Kernel
def _buckets(positions: np.ndarray, seed: int, n_buckets: int, out: np.ndarray) -> None:
    for i in prange(len(out)):
        out[i] = _below(_bits(seed, positions[i]), n_buckets)


@Kernel
def _counts(first: int, seed: int, counts: np.ndarray) -> None:
    n = counts.shape[1]
    for resample in prange(len(counts)):
        row = counts[resample]
        start = (first + np.int64(resample)) * n
        for draw in range(0, n, 2):
            bits = _bits(seed, start + draw)
            row[_below(bits, n)] += 1
            row[_below(bits >> np.uint64(32), n)] += draw + 1 < n
