"""From an estimate and its spread to an interval and a p-value, in one way for every function.

docs/intervals.md gives the method, its sources, and how often it is right.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
lazy from scipy import special
lazy from scipy.special import stdtrit

from .._blocks import DuckArray, is_lazy
from .._kernels.intervals import Reason, conclude

_WHY = {
    Reason.NO_VALUE: "the estimate is missing or infinite",
    Reason.ONE_UNIT: "the estimate rests on one row or cluster",
    Reason.NO_SPREAD: "all rows or clusters agree, and it is not a mean with known bounds",
    Reason.RARE_CLASSES: "over a fifth of the classes are true in at most one row or cluster",
    Reason.FEW_ROWS: "class-wise calibration has under 10 rows a class",
    Reason.A_COUNT: "a count of rows is no estimate",
}


class Estimate(NamedTuple):
    """A value, and how it varies among its units: the rows or clusters that are independent."""

    value: np.ndarray
    sem: np.ndarray
    freedom: np.ndarray  # its degrees: one less than the effective number of units
    skew: np.ndarray  # of the estimate, not of the units
    bias: np.ndarray | float = 0.0


class Bounds(NamedTuple):
    low: np.ndarray
    high: np.ndarray
    of_mean: np.ndarray | bool = True  # whether they also bound each row's share of the estimate

    def of_difference(self) -> Bounds:
        return Bounds(self.low - self.high, self.high - self.low, self.of_mean)


class Conclusions(NamedTuple):
    low: np.ndarray
    high: np.ndarray
    p_value: np.ndarray
    reason: np.ndarray


def from_sums(
    value: np.ndarray,
    sem: np.ndarray,
    powers: tuple[np.ndarray, np.ndarray],
    sizes: tuple[np.ndarray, np.ndarray],
    noise: np.ndarray,
) -> Estimate:
    """A standard error up to `noise` is only rounding.

    `powers` are the sums of the squares and of the cubes of the units' influences. `sizes` are the
    sums of their weights and of the squares of those.
    """
    skew = powers[1] / powers[0] / np.sqrt(powers[0])
    freedom, skew = sizes[0] ** 2 / sizes[1] - 1, np.where(np.isfinite(skew), skew, 0)
    return Estimate(value, np.where(sem <= noise, 0, sem), freedom, skew)


def conclusions(
    confidence: float, estimate: Estimate, bounds: Bounds, reason: np.ndarray | int = 0
) -> Conclusions:
    """A `reason` that is given stands. The p-value is one less the confidence that reaches 0."""
    shape, level = estimate.value.shape, (1 + confidence) / 2
    given = along_last([*estimate, *bounds, reason, _student(estimate.freedom, level)])
    found = np.empty((5, estimate.value.size))
    conclude(given.reshape(-1, 10), float(special.ndtri(level)), 1 - level, found, work=0)
    low, high, reason, t, least = found.reshape(5, *shape)
    p_value = np.minimum(np.fmax(2 * special.stdtr(estimate.freedom, -t), least), 1)
    return Conclusions(low, high, p_value, reason)


def along_last(arrays: Sequence[Any]) -> np.ndarray:
    """Stack float arrays that broadcast to the first. `np.stack` takes longer than a small call."""
    result = np.empty((*arrays[0].shape, len(arrays)))
    for i, x in enumerate(arrays):
        result[..., i] = x
    return result


def _student(freedom: np.ndarray, level: float) -> np.ndarray:
    """The quantile is slow to find, and most estimates share their degrees of freedom."""
    if not np.count_nonzero(freedom != (first := freedom.flat[:1])):
        return stdtrit(first.sum(), level)
    distinct, place = np.unique(freedom, return_inverse=True)
    return stdtrit(distinct, level)[place].reshape(freedom.shape)


def explanation(reasons: DuckArray, last: Reason = Reason.NO_SPREAD) -> dict[str, str]:
    """The attribute that says why intervals are NaN. If that is lazy, it says why they may be."""
    if is_lazy(reasons):
        return {"no_interval": "only if " + "; or ".join(_WHY[x] for x in _WHY if x <= last)}
    found = [_WHY[x] for x in _WHY if (reasons == x).any()] if np.count_nonzero(reasons) else []
    return {"no_interval": "; ".join(found)} if found else {}
