"""Triangular and geometric soft labels. Lengths are in classes: a bin is 1 wide."""

import math

import numpy as np
from numba import prange
from numba.extending import register_jitable

from .jit import Kernel


def triangle_reaches(masses: np.ndarray) -> np.ndarray:
    """How far each class's triangle reaches (left, right) of its peak, to spill these masses."""
    reaches = np.empty_like(masses)
    _reaches(masses, reaches, work=0)
    return reaches


def triangular_table(reaches: np.ndarray) -> np.ndarray:
    table = np.zeros((len(reaches), len(reaches)))
    _triangles(reaches, table, work=table.size // 8)
    return table


def geometric_table(alphas: np.ndarray, left_shares: np.ndarray) -> np.ndarray:
    """A left share of NaN spreads alpha over both sides by distance alone."""
    table = np.zeros((len(alphas), len(alphas)))
    _geometric(alphas, left_shares, table, work=table.size)
    return table


@Kernel
def _reaches(masses: np.ndarray, out: np.ndarray) -> None:
    last = len(masses) - 1
    out[0, 0] = 0
    out[0, 1] = 1 / (1 - math.sqrt(masses[0, 1]))
    out[last, 0] = 1 / (1 - math.sqrt(masses[last, 0]))
    out[last, 1] = 0
    for j in prange(1, last):
        left, right = masses[j, 0], masses[j, 1]
        # 2u + L + R + sqrt(L (L + 2u)) + sqrt(R (R + 2u)) = 2, rearranged so that nothing cancels.
        # Each step gains nearly a digit.
        u = room = 1 - (left + right)
        for _ in range(24):
            u = room / (
                1 + 1 / (1 + math.sqrt(1 + 2 * u / left)) + 1 / (1 + math.sqrt(1 + 2 * u / right))
            )
        for side in range(2):
            x = masses[j, side] / u
            out[j, side] = (1 + x + math.sqrt(x * (x + 2))) / 2


@register_jitable
def _spill(bins: np.ndarray, reach: float, base: float, to_edge: float) -> float:
    """Fill one side's bins, nearest first, and return their mass. The last takes any overhang."""
    if len(bins) == 0:
        return 0.0
    spilt = beyond = max(reach - to_edge, 0.0) ** 2 / (base * reach)
    for k in range(len(bins) - 1):
        further = max(reach - to_edge - (k + 1), 0.0) ** 2 / (base * reach)
        bins[k], beyond = beyond - further, further
        if beyond == 0:
            break
    bins[-1] = beyond
    return spilt


@Kernel
def _triangles(reaches: np.ndarray, out: np.ndarray) -> None:
    size = len(out)
    for task in prange(size):
        j = np.int64(task)
        left, right = reaches[j, 0], reaches[j, 1]
        to_edge = 0.5 if 0 < j < size - 1 else 1.0  # an end class peaks at the end of the scale
        spilt = _spill(out[j, :j][::-1], left, left + right, to_edge)
        spilt += _spill(out[j, j + 1 :], right, left + right, to_edge)
        out[j, j] = max(1 - spilt, 0.0)


@register_jitable
def _decay(bins: np.ndarray, ratio: float) -> float:
    """Fill with 1, ratio, ratio^2 and so on, and return the sum."""
    term, total = 1.0, 0.0
    for k in range(len(bins)):
        bins[k] = term
        total += term
        term *= ratio
        if term < 1e-308:  # subnormals are slow, and would never reach 0 for a ratio above 1/2
            break
    return total


@Kernel
def _geometric(alphas: np.ndarray, left_shares: np.ndarray, out: np.ndarray) -> None:
    size = len(out)
    for task in prange(size):
        j = np.int64(task)
        alpha, share, row = alphas[j], left_shares[j], out[j]
        left, right = _decay(row[:j][::-1], alpha), _decay(row[j + 1 :], alpha)
        if math.isnan(share) or j == 0 or j == size - 1:
            left_factor = right_factor = alpha / (left + right)
        else:
            left_factor, right_factor = alpha * share / left, alpha * (1 - share) / right
        for k in range(size):
            row[k] *= left_factor if k < j else right_factor
        row[j] = 1 - alpha
