"""From an estimate and its spread to an interval and a p-value, in one way for every function.

docs/intervals.md gives the method, its sources, and how often it is right.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from .._blocks import DuckArray, is_lazy

# These two are tuned by simulation.
_SKEW_SQUARED = 0.4
_BIASES = 4


class Reason(IntEnum):
    """Why there is no interval."""

    NONE = 0
    NO_VALUE = 1
    ONE_UNIT = 2
    NO_SPREAD = 3
    RARE_CLASSES = 4
    FEW_ROWS = 5
    A_COUNT = 6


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

    def of_difference(self) -> "Bounds":
        return Bounds(self.low - self.high, self.high - self.low, self.of_mean)


@np.errstate(invalid="ignore", divide="ignore", over="ignore", under="ignore")
def from_sums(
    value: np.ndarray,
    sem: np.ndarray,
    powers: tuple[np.ndarray, np.ndarray],
    sizes: tuple[np.ndarray, np.ndarray],
    noise: np.ndarray,
) -> Estimate:
    """`powers` sum the squares and cubes of the units' influences, and `sizes` their weights and
    the squares of those. A standard error up to `noise` is only rounding."""
    skew = np.nan_to_num(powers[1] / powers[0] / np.sqrt(powers[0]), posinf=0, neginf=0)
    freedom = sizes[0] ** 2 / sizes[1] - 1
    return Estimate(value, np.where(sem <= noise, 0, sem), freedom, skew)


@np.errstate(invalid="ignore", divide="ignore")
def reason_of(estimate: Estimate, bounds: Bounds) -> np.ndarray:
    value, sem, freedom, *_ = estimate
    bounded = bounds.of_mean & _inside(value, bounds) & np.isfinite(bounds.high - bounds.low)
    reason = np.where((sem == 0) & ~bounded, Reason.NO_SPREAD, Reason.NONE)
    reason = np.where(np.isfinite(sem) & (freedom > 1e-9), reason, Reason.ONE_UNIT)
    return np.where(np.isfinite(value), reason, Reason.NO_VALUE)


@np.errstate(invalid="ignore", divide="ignore", over="ignore")
def interval(
    confidence: float, estimate: Estimate, bounds: Bounds, reason: np.ndarray
) -> list[np.ndarray]:
    from scipy.special import ndtri, stdtrit

    value, sem, freedom, skew, bias = estimate
    distinct, place = np.unique(freedom, return_inverse=True)
    student = stdtrit(distinct, (1 + confidence) / 2)[place].reshape(freedom.shape)
    normal, inside, ends = ndtri((1 + confidence) / 2), _inside(value, bounds), []
    # If all units agree, this share of others could still have gone unseen.
    unseen = -np.expm1(np.log((1 - confidence) / 2) / (freedom + 1))
    for side, bound in ((-1, bounds.low), (1, bounds.high)):
        arm = sem * np.maximum(student, _skewed(normal, np.maximum(side * skew, 0)))
        arm = arm + _BIASES * np.maximum(-side * bias, 0)
        end = np.where(sem == 0, value + unseen * (bound - value), value + side * arm)
        end = np.where(inside & (side * end > side * bound), bound, end)
        ends.append(np.where(reason == Reason.NONE, end, np.nan))
    return ends


@np.errstate(invalid="ignore", divide="ignore", over="ignore")
def p_value(estimate: Estimate, bounds: Bounds, reason: np.ndarray) -> np.ndarray:
    """One less the confidence at which `interval` reaches 0."""
    from scipy.special import ndtr, stdtr

    value, sem, freedom, skew, bias = estimate
    side = -np.sign(value)
    t = np.maximum(abs(value) - _BIASES * np.maximum(-side * bias, 0), 0) / sem
    p = np.maximum(stdtr(freedom, -t), ndtr(-_unskewed(t, np.maximum(side * skew, 0))))
    reach = abs(np.where(side < 0, bounds.low, bounds.high) - value)
    p = np.minimum(2 * np.where(sem == 0, (1 - abs(value) / reach) ** (freedom + 1), p), 1)
    equal = (value == 0) & (reason <= Reason.NO_SPREAD) & (reason != Reason.ONE_UNIT)
    return np.where(equal, 1, np.where(reason == Reason.NONE, p, np.nan))


def explanation(reasons: DuckArray, last: Reason = Reason.NO_SPREAD) -> dict[str, str]:
    """The attribute that says why intervals are NaN. If that is lazy, it says why they may be."""
    if is_lazy(reasons):
        return {"no_interval": "only if " + "; or ".join(_WHY[x] for x in _WHY if x <= last)}
    found = [_WHY[x] for x in _WHY if (reasons == x).any()] if reasons.any() else []
    return {"no_interval": "; ".join(found)} if found else {}


def _inside(value: np.ndarray, bounds: Bounds) -> np.ndarray:
    """A value that is clearly outside its bounds shows that they are not its own."""
    return (value >= bounds.low - 1e-6) & (value <= bounds.high + 1e-6 * abs(bounds.high))


def _skewed(z: np.ndarray, skew: np.ndarray) -> np.ndarray:
    """The Cornish-Fisher quantile of a studentized mean, on the side of its long tail."""
    return z + skew * (2 * z * z + 1) / 6 + _SKEW_SQUARED * skew * skew * z**3


def _unskewed(t: np.ndarray, skew: np.ndarray) -> np.ndarray:
    """The inverse of that, by Newton's method from above."""
    cubic = _SKEW_SQUARED * skew * skew
    z = np.fmin(t, np.cbrt(t / cubic))
    for _ in range(6):
        z = np.maximum(z - (_skewed(z, skew) - t) / (1 + 2 * skew * z / 3 + 3 * cubic * z * z), 0)
    return z
