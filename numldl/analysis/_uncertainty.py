"""From an estimate and its spread to an interval and a p-value, in one way for every function.

docs/intervals.md gives the method, its sources, and how often it is right.
"""

from collections.abc import Callable, Sequence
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

type Field = np.ndarray | float

WILSON = "Wilson's score interval"
STUDENT = "Student's t with Hall's correction for skewness"
JACKKNIFE = "jackknife t with Hall's correction for skewness"


class Estimate(NamedTuple):
    """A value, and how it varies among its units: the rows or clusters that are independent."""

    value: np.ndarray
    sem: np.ndarray
    n_units: np.ndarray
    freedom: Field = np.nan  # its degrees: one less than the effective number of units
    skew: Field = 0.0  # of the estimate, not of the units
    bias: Field = 0.0
    may_be_share: Field = 0.0  # 1 for a plain mean of independent rows
    reason: Field = 0.0  # any that is known already for it to have no interval
    low: Field = np.nan  # these are the ends, if its method gives them itself
    high: Field = np.nan

    def packed(self) -> np.ndarray:
        return along_last(self)

    @classmethod
    def unpacked(cls, data: np.ndarray) -> Estimate:
        return cls(*[data[..., i] for i in range(N_FIELDS)])


N_FIELDS = len(Estimate._fields)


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
    is_share: np.ndarray


def from_sums(
    value: np.ndarray,
    sem: np.ndarray,
    n_units: np.ndarray,
    powers: tuple[np.ndarray, np.ndarray],
    sizes: tuple[np.ndarray, np.ndarray],
    noise: np.ndarray,
) -> Estimate:
    """A standard error up to `noise` is only rounding.

    `powers` are the sums of the squares and of the cubes of the units' influences. `sizes` are the
    sums of their weights and of the squares of those.
    """
    skew = powers[1] / powers[0] / np.sqrt(powers[0])
    skew = np.where(np.isfinite(skew), skew, 0)
    freedom = sizes[0] ** 2 / sizes[1] - 1
    return Estimate(value, np.where(sem <= noise, 0, sem), n_units, freedom, skew)


@np.errstate(invalid="ignore", divide="ignore", under="ignore", over="ignore")
def combine_crossed(estimates: Sequence[Estimate]) -> Estimate:
    """One estimate from those by each key of clusters, and last by their combinations.

    The variances of the keys add, less what they share (Cameron, Gelbach and Miller, 2011), but to
    no less than any one. The degrees of freedom are Satterthwaite's.
    """
    if len(estimates) == 1:
        return estimates[0]
    *by_key, shared = estimates
    variances = np.array([x.sem**2 for x in by_key])
    overlap = (len(by_key) - 1) * shared.sem**2
    variance = np.maximum(variances.sum(0) - overlap, variances.max(0))
    doubt = sum(x.sem**4 / x.freedom for x in by_key) + overlap**2 / shared.freedom
    fields = np.array([x.packed() for x in by_key])
    largest = np.take_along_axis(fields, variances.argmax(0)[None, ..., None], 0)[0]
    fewest = np.min([x.freedom for x in by_key], 0)
    return Estimate.unpacked(largest)._replace(
        sem=np.sqrt(variance),
        n_units=np.min([x.n_units for x in by_key], 0),
        freedom=np.fmax(variance**2 / doubt, fewest),
    )


def conclusions(confidence: float, estimate: Estimate, bounds: Bounds) -> Conclusions:
    """The p-value is one less the confidence that reaches 0."""
    value, sem, _, freedom, skew, bias, _, reason, own_low, own_high = estimate
    shape = value.shape
    level = (1 + confidence) / 2
    student = _student(np.asarray(freedom), level)
    given = along_last([value, sem, freedom, skew, bias, *bounds, reason, student])
    found = np.empty((5, value.size))
    conclude(given.reshape(-1, 10), float(special.ndtri(level)), 1 - level, found, work=0)
    low, high, reason, t, least = found.reshape(5, *shape)
    p_value = np.minimum(np.fmax(2 * special.stdtr(freedom, -t), least), 1)
    is_share = _is_share(estimate, bounds)
    if np.count_nonzero(is_share):
        least, most = _wilson(confidence, estimate)
        own_low, own_high = np.where(is_share, least, own_low), np.where(is_share, most, own_high)
    has_own = ~np.isnan(own_low)
    if np.count_nonzero(has_own):
        low, high = np.where(has_own, own_low, low), np.where(has_own, own_high, high)
        reason = np.where(has_own, Reason.NONE, reason)
    return Conclusions(low, high, p_value, reason, is_share)


@np.errstate(invalid="ignore", over="ignore", under="ignore")
def _is_share(estimate: Estimate, bounds: Bounds) -> np.ndarray:
    """Whether all the rows are 0 or 1. Their variance shows it, unless they are all alike."""
    mean, n = estimate.value, estimate.n_units
    variance = np.where(n > 1, estimate.sem**2 * (n - 1), 0)
    two_valued = abs(variance - mean * (1 - mean)) <= 1e-9 * variance
    known = (bounds.low == 0) & (bounds.high == 1)
    unknown = (bounds.high - bounds.low == np.inf) & (bounds.low < 0) & (variance > 0)
    return two_valued & (known | unknown) & (np.asarray(estimate.may_be_share) > 0)


@np.errstate(invalid="ignore", divide="ignore")
def _wilson(confidence: float, estimate: Estimate) -> list[np.ndarray]:
    """With the mend of Brown, Cai and DasGupta (2001) for 1 to 3 rows that are unlike the rest."""
    n = estimate.n_units
    z = special.ndtri((1 + confidence) / 2)

    def least(k: np.ndarray) -> np.ndarray:
        wilson = (k + z * z / 2 - z * np.sqrt(k * (n - k) / n + z * z / 4)) / (n + z * z)
        poisson = special.gammaincinv([1, 2, 3], 1 - confidence)
        few = (k > 0) & (k <= np.where(n > 50, 3, 2))
        mended = np.minimum(poisson[np.where(few, k - 1, 0).astype(int)] / n, wilson)
        return np.where(few, mended, np.where(k > 0, wilson, 0))

    ones = np.rint(estimate.value * n)
    return [least(ones), 1 - least(n - ones)]


def holm(p: np.ndarray, axis: int) -> np.ndarray:
    """Holm's step-down correction. A NaN sorts last, and is no test."""
    if p.shape[axis] == 1:
        return p
    order = np.argsort(p, axis)
    rising = np.take_along_axis(p, order, axis)
    remaining = np.flip(np.flip(~np.isnan(rising), axis).cumsum(axis), axis)
    adjusted = np.minimum(np.maximum.accumulate(rising * remaining, axis), 1)
    return np.take_along_axis(adjusted, np.argsort(order, axis), axis)


def along_last(arrays: Sequence[Any]) -> np.ndarray:
    """Stack float arrays that broadcast to the first. `np.stack` takes longer than a small call."""
    result = np.empty((*arrays[0].shape, len(arrays)))
    for i, x in enumerate(arrays):
        result[..., i] = x
    return result


def _student(freedom: np.ndarray, level: float) -> np.ndarray:
    """The quantile is slow to find, and most estimates share their degrees of freedom."""
    first = freedom.flat[:1]
    if not np.count_nonzero(freedom != first):
        return stdtrit(first.sum(), level)
    distinct, place = np.unique(freedom, return_inverse=True)
    return stdtrit(distinct, level)[place].reshape(freedom.shape)


def explanation(reasons: DuckArray, last: Reason = Reason.NO_SPREAD) -> dict[str, str]:
    """The attribute that says why intervals are NaN. If that is lazy, it says why they may be."""
    if is_lazy(reasons):
        return {"no_interval": "only if " + "; or ".join(_WHY[x] for x in _WHY if x <= last)}
    found = [_WHY[x] for x in _WHY if (reasons == x).any()] if np.count_nonzero(reasons) else []
    return {"no_interval": "; ".join(found)} if found else {}


def method_of_means(is_share: DuckArray) -> str:
    """The name of the method of plain means of independent rows."""
    if is_lazy(is_share) or 0 < np.count_nonzero(is_share) < is_share.size:
        return f"{WILSON} where all scores are 0 or 1, and else {STUDENT}"
    return WILSON if np.count_nonzero(is_share) else STUDENT


def count_of(n_units: DuckArray, unread: Callable[[], int]) -> int:
    """The fewest units of any estimate that has some. If they are lazy, `unread` counts them."""
    if is_lazy(n_units):
        return unread()
    some = n_units[n_units > 0]
    return int(some.min()) if some.size else 0
