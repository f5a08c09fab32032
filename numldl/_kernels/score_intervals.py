"""The searches in score intervals, which hold every value that a test would not reject."""

import math

import numpy as np
from numba.extending import register_jitable

from .jit import Kernel

_HALVINGS = 44


@Kernel
def steepest_tables(
    counts: np.ndarray, slopes: np.ndarray, z: float, by_likelihood: bool, out: np.ndarray
) -> None:
    """For each row, the table that goes furthest along `slopes` and yet fits the counts.

    It fits if Pearson's X^2 from them, or else twice the log-likelihood ratio, is at most z^2. A
    seen cell then has its count over a power of its slope's gap to the steepest, plus some t. If
    even t = 0 fits, the rest goes to the steepest cell, which is empty. A slope of -inf bars a
    cell.
    """
    for i in range(len(counts)):
        seen = counts[i]
        n = counts[i].sum()
        steepest = slopes[i].argmax()
        gaps = slopes[i, steepest] - slopes[i]
        widest = 0.0
        for cell in range(len(seen)):
            if seen[cell] > 0:
                widest = max(widest, gaps[cell])
        out[i] = seen
        if not 0 < widest < math.inf:
            continue
        limit = math.exp(z * z / (2 * n)) if by_likelihood else 1 + z * z / n
        low, high = -60.0, 30.0  # of the logarithm of t, in units of the widest gap
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            misfit = _misfit(seen, gaps, widest * math.exp(middle), by_likelihood, out[i])
            low, high = (middle, high) if misfit > limit else (low, middle)
        share = _misfit(seen, gaps, widest * math.exp(high), by_likelihood, out[i]) / limit
        share = share if seen[steepest] == 0 else 1.0
        out[i] *= share * n / out[i].sum()
        out[i, steepest] += (1 - share) * n


@register_jitable
def _misfit(
    seen: np.ndarray, gaps: np.ndarray, t: float, by_likelihood: bool, table: np.ndarray
) -> float:
    """Fill the table for one t, but for its sum. Give 1 + X^2 / n, or the root of the ratio."""
    n = total = spread = 0.0
    for cell in range(len(seen)):
        if seen[cell] > 0:
            divisor = gaps[cell] + t if by_likelihood else math.sqrt(gaps[cell] + t)
            table[cell] = seen[cell] / divisor
            n, total = n + seen[cell], total + table[cell]
            spread += seen[cell] * (math.log(divisor) if by_likelihood else divisor)
    return total / n * (math.exp(spread / n) if by_likelihood else spread / n)


@Kernel
def newcombe_ends(
    areas: np.ndarray, a: np.ndarray, b: np.ndarray, z: float, out: np.ndarray
) -> None:
    """The least and the most x that are within z errors of each area, if the error is that at x."""
    for i in range(len(areas)):
        for end in range(2):
            inside = areas[i]
            outside = float(end)
            for _ in range(_HALVINGS):
                x = (inside + outside) / 2
                fits = (x - areas[i]) ** 2 <= z * z * area_variance(x, a[i], b[i])
                inside, outside = (x, outside) if fits else (inside, x)
            out[end, i] = inside


@register_jitable
def area_variance[X: (float, np.ndarray)](x: X, a: X, b: X) -> X:
    """Hanley and McNeil's in Newcombe's form, where a = 1 / mn and b is a times a group's size."""
    return x * (1 - x) * (a + b * ((1 - x) / (2 - x) + x / (1 + x)))
