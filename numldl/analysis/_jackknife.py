"""How any metric varies among the units, from nothing but their sums."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from .._kernels.intervals import Reason
from .._kernels.resampling import resample_counts
from ..scoring.request.terms import SCORES, Terms
from ..scoring.state.ranking import NO_ROWS, without
from ..scoring.state.sums import Sums
from ._uncertainty import Estimate, from_sums

# Gives the values that are wanted from (prediction, ..., column) scores.
type Contrast = Callable[[np.ndarray], np.ndarray]

_BATCH_BYTES = 1 << 21
_SPOILT_BY_RARE = ("f1_score", "precision")


@np.errstate(invalid="ignore", divide="ignore", over="ignore", under="ignore")
def by_jackknife(
    contrast: Contrast, seed: int, n_resamples: int, n_rows: float | None, sums: Sums
) -> Estimate:
    """The estimate of each (..., column).

    The dims of `sums` are the predictions, any others, and the units. If the rows have weights,
    the sums do not count them, so `n_rows` says how many a slice has on average.
    """
    units = _Units(sums, contrast)
    terms = sums.terms
    (scores,) = units.total.finish()
    value = contrast(scores)
    weights = units.weights()
    used = weights > 0
    n = used.sum(0)

    influence = np.where(used, value - units.without_each(), 0)
    shift = influence.sum(0) / n
    influence -= used * shift
    squares = _sum_of_products(influence, influence)
    cubes = _sum_of_products(influence, influence, influence)
    sem = np.sqrt(np.where(n > 1, squares * (n - 1) / n, np.nan))
    weights = weights / weights.max(0, initial=0)
    sizes = weights.sum(0), _sum_of_products(weights, weights)
    rounding = 1e-15 * np.sqrt(n) * (abs(scores).sum(0) + abs(value))
    estimate = from_sums(value, sem, n, (squares, cubes), sizes, rounding)

    reason = _reasons_against(units.each, units.total, n_rows)
    # What ranks the rows is too slow to resample, so its bias is the jackknife's.
    ranks = np.repeat([request.ranks_rows for request in terms.requests], terms.widths)
    bias = np.where(ranks, (1 - n) * shift, 0)
    resampled = ~(are_means(terms) | ranks)
    if (resampled & (reason == Reason.NONE) & (estimate.sem > 0)).any():
        bias = np.where(resampled, units.bias(value, influence, seed, n_resamples), bias)
    return estimate._replace(bias=bias, reason=reason)


class _Units:
    """Sums with a first dim of units, and the values that some of those units give."""

    def __init__(self, sums: Sums, contrast: Contrast) -> None:
        *dims, _ = sums.dims

        def units_first(x: np.ndarray) -> np.ndarray:
            return np.ascontiguousarray(np.moveaxis(x, len(dims), 0))

        self.each = sums.map(units_first, ("unit", *dims))
        self.total = self.each.map(_total)
        self._contrast = contrast
        self._count = len(self.each.arrays[SCORES])
        n_bytes = sum(x.nbytes for x in self.total.arrays.values())
        self._at_once = max(8, _BATCH_BYTES // max(1, n_bytes))

    def weights(self) -> np.ndarray:
        """A mean has the weight of its own score. All else has that of the rows, which is first."""
        terms = self.each.terms
        columns: list[int] = []
        for request, places, width in zip(terms.requests, terms.sums_of, terms.widths, strict=True):
            columns += [0] * width if request.sums else [place.column for place in places]
        return self.each.arrays[SCORES][:, 0, ..., 1, :].take(columns, -1)

    def without_each(self) -> np.ndarray:
        batches = []
        for first in range(0, max(self._count, 1), self._at_once):
            some = slice(first, first + self._at_once)
            rest = {
                key: _less(x, self.each.arrays[key][some]) for key, x in self.total.arrays.items()
            }
            batches.append(self._values(self.each._replace(arrays=rest)))
        return np.concatenate(batches)

    def bias(
        self, value: np.ndarray, influence: np.ndarray, seed: int, n_resamples: int
    ) -> np.ndarray:
        """The mean change in the value if the units are drawn with replacement."""
        step = min(self._at_once, 128)
        total, n_defined = np.zeros((2, *value.shape))
        for first in range(0, n_resamples, step):
            counts = resample_counts(first, min(step, n_resamples - first), seed, self._count)
            drawn = self._values(self.each.map(partial(_resample, counts)))
            # The linear part of a change is 0 on average, so taking it off leaves less noise.
            change = drawn - value - _resample(counts, influence)
            defined = np.isfinite(change)
            total += change.sum(0, where=defined)
            n_defined += defined.sum(0)
        return total / np.maximum(n_defined, 1)

    def _values(self, draws: Sums) -> np.ndarray:
        return self._contrast(draws.finish().swapaxes(0, 1))


def are_means(terms: Terms) -> np.ndarray:
    return np.repeat([not request.sums for request in terms.requests], terms.widths)


def _total(x: np.ndarray) -> np.ndarray:
    return x.sum(0, keepdims=True, initial=NO_ROWS if x.dtype == object else 0)  # type: ignore[call-overload]


def _less(total: np.ndarray, units: np.ndarray) -> np.ndarray:
    return without(total, units) if total.dtype == object else total - units


def _sum_of_products(*factors: np.ndarray) -> np.ndarray:
    return np.einsum(",".join(["u..."] * len(factors)) + "->...", *factors)


def _resample(counts: np.ndarray, x: np.ndarray) -> np.ndarray:
    if x.dtype == object:
        return np.full((len(counts), *x.shape[1:]), NO_ROWS)
    return (counts @ x.reshape(len(x), math.prod(x.shape[1:]))).reshape(len(counts), *x.shape[1:])


def _reasons_against(units: Sums, total: Sums, n_rows: float | None) -> np.ndarray:
    """For each (..., column), whether it is a setting in which no known method is right."""
    terms = units.terms
    reasons = []
    for i, request in enumerate(terms.requests):
        sums = {name: x[0] for name, x in total.of_request(i).items()}
        reason = np.full(sums["rows"].shape, Reason.NONE)
        if ("mode", "classwise") in request.choices:
            few = (sums["rows"] if n_rows is None else n_rows) < 10 * terms.width
            reason = np.where(few, Reason.FEW_ROWS, reason)
        if ("average", "macro") in request.choices and request.metric.name in _SPOILT_BY_RARE:
            present = (sums["true"] + sums["predicted"] > 0) | request.of_sets
            present &= np.arange(terms.width) != request.ignored
            rare = present & (np.count_nonzero(units.of_request(i)["true"], 0) <= 1)
            reason = np.where(5 * rare.sum(-1) > present.sum(-1), Reason.RARE_CLASSES, reason)
        reasons.append(np.repeat(reason.max(0)[..., None], terms.widths[i], -1))
    return np.concatenate(reasons, -1)
