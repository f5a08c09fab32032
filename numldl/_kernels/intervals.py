"""The arithmetic of intervals and p-values. docs/intervals.md gives the method and its sources."""

import math
from enum import IntEnum

import numpy as np
from numba.extending import register_jitable

from .jit import Kernel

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


@Kernel
def conclude(given: np.ndarray, normal: float, tail: float, out: np.ndarray) -> None:
    """For each row, give a column of two ends, a `Reason`, a value of t and a least p-value.

    `normal` and `student` are the quantiles that leave `tail` above them.
    """
    for i in range(out.shape[1]):
        value, sem, freedom, skew, bias, low, high, of_mean, reason, student = given[i]
        out[:, i] = np.nan
        # A value that is clearly outside its bounds shows that they are not its own.
        inside = low - 1e-6 <= value <= high + 1e-6 * abs(high)
        bounded = of_mean > 0 and inside and high - low < math.inf
        out[2, i] = reason = reason or _reason(value, sem, freedom, bounded)
        if value == 0 and reason in (Reason.NONE.value, Reason.NO_SPREAD.value):
            out[4, i] = 1
        if reason:
            continue
        for end, side, bound in ((0, -1.0, low), (1, 1.0, high)):
            lean = max(side * skew, 0.0)
            shift = _BIASES * max(-side * bias, 0.0)
            arm = sem * max(student, _skewed(normal, lean)) + shift
            if sem == 0:  # all the units agree, but a share of others could have gone unseen
                arm = -math.expm1(math.log(tail) / (freedom + 1)) * side * (bound - value)
            passes = inside and side * (value + side * arm) > side * bound
            out[end, i] = bound if passes else value + side * arm
            if side * value < 0 and sem == 0:
                out[4, i] = 2 * (1 - abs(value / (bound - value))) ** (freedom + 1)
            elif side * value < 0:
                out[3, i] = t = max(abs(value) - shift, 0.0) / sem
                out[4, i] = math.erfc(_unskewed(t, lean) / math.sqrt(2))


@register_jitable
def _reason(value: float, sem: float, freedom: float, bounded: bool) -> int:
    if not math.isfinite(value):
        return Reason.NO_VALUE.value
    if not (math.isfinite(sem) and freedom > 1e-9):
        return Reason.ONE_UNIT.value
    return Reason.NO_SPREAD.value if sem == 0 and not bounded else Reason.NONE.value


@register_jitable
def _skewed(z: float, skew: float) -> float:
    """The Cornish-Fisher quantile of a studentized mean, on the side of its long tail."""
    return z + skew * (2 * z * z + 1) / 6 + _SKEW_SQUARED * skew * skew * z**3


@register_jitable
def _unskewed(t: float, skew: float) -> float:
    """The inverse of that, by Newton's method from above."""
    cubic = _SKEW_SQUARED * skew * skew
    z = min(t, (t / cubic) ** (1 / 3)) if cubic > 0 else t
    for _ in range(6):
        z = max(z - (_skewed(z, skew) - t) / (1 + 2 * skew * z / 3 + 3 * cubic * z * z), 0.0)
    return z
