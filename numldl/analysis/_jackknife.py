"""How any metric varies among the units, from nothing but their sums."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from .._kernels.intervals import Reason
from .._kernels.resampling import resample_counts
from ..scoring.definition import Ranking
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
    *dims, _ = sums.dims
    units = sums.map(lambda x: np.ascontiguousarray(np.moveaxis(x, len(dims), 0)), ("unit", *dims))
    total = units.map(_total)
    n_units, terms = len(units.arrays[SCORES]), sums.terms
    step = max(8, _BATCH_BYTES // max(1, sum(x.nbytes for x in total.arrays.values())))

    def values(draws: Sums) -> np.ndarray:
        return contrast(draws.finish().swapaxes(0, 1))

    def leaving_out(first: int) -> np.ndarray:
        some = slice(first, first + step)
        rest = {key: _less(x, units.arrays[key][some]) for key, x in total.arrays.items()}
        return values(units._replace(arrays=rest))

    # A mean has the weight of its own score. All else has that of the rows, which comes first.
    places = [
        0 if request.sums else of_request[i].column
        for request, of_request, n in zip(terms.requests, terms.sums_of, terms.widths, strict=True)
        for i in range(n)
    ]
    (scores,), means = total.finish(), are_means(terms)
    value, sizes = contrast(scores), units.arrays[SCORES][:, 0, ..., 1, :].take(places, -1)
    used = sizes > 0
    left_out = np.concatenate([leaving_out(first) for first in range(0, max(n_units, 1), step)])
    n, influence = used.sum(0), np.where(used, value - left_out, 0)
    influence -= used * (shift := influence.sum(0) / n)
    squares, sizes = _summed(influence, influence), sizes / sizes.max(0, initial=0)
    estimate = from_sums(
        value,
        np.sqrt(np.where(n > 1, squares * (n - 1) / n, np.nan)),
        n,
        (squares, _summed(influence, influence, influence)),
        (sizes.sum(0), _summed(sizes, sizes)),
        1e-15 * np.sqrt(n) * (abs(scores).sum(0) + abs(value)),
    )
    reason = _unsupported(units, total, n_rows)
    # What ranks the rows is too slow to resample, so its bias is the jackknife's.
    ranks = [any(isinstance(x, Ranking) for x in request.sums) for request in terms.requests]
    ranked = np.repeat(ranks, terms.widths)
    estimate = estimate._replace(bias=np.where(ranked, (1 - n) * shift, 0), reason=reason)
    if not (~(means | ranked) & (reason == Reason.NONE) & (estimate.sem > 0)).any():
        return estimate
    # The linear part of a resample's change is 0 on average, so taking it off leaves less noise.
    bias, n_defined, step = np.zeros(value.shape), np.zeros(value.shape), min(step, 128)
    for first in range(0, n_resamples, step):
        counts = resample_counts(first, min(step, n_resamples - first), seed, n_units)
        drawn = values(units.map(partial(_weighted, counts)))
        change = drawn - value - _weighted(counts, influence)
        defined = np.isfinite(change)
        bias, n_defined = bias + change.sum(0, where=defined), n_defined + defined.sum(0)
    bias = np.where(means | ranked, estimate.bias, bias / np.maximum(n_defined, 1))
    return estimate._replace(bias=bias)


def are_means(terms: Terms) -> np.ndarray:
    return np.repeat([not request.sums for request in terms.requests], terms.widths)


def _total(x: np.ndarray) -> np.ndarray:
    return x.sum(0, keepdims=True, initial=NO_ROWS if x.dtype == object else 0)  # type: ignore[call-overload]


def _less(total: np.ndarray, units: np.ndarray) -> np.ndarray:
    return without(total, units) if total.dtype == object else total - units


def _summed(*factors: np.ndarray) -> np.ndarray:
    return np.einsum(",".join(["u..."] * len(factors)) + "->...", *factors)


def _weighted(counts: np.ndarray, x: np.ndarray) -> np.ndarray:
    if x.dtype == object:
        return np.full((len(counts), *x.shape[1:]), NO_ROWS)
    return (counts @ x.reshape(len(x), math.prod(x.shape[1:]))).reshape(len(counts), *x.shape[1:])


def _unsupported(units: Sums, total: Sums, n_rows: float | None) -> np.ndarray:
    """For each (..., column), whether it is a setting in which no known method is right."""
    terms, reasons = units.terms, []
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
