"""Looking into a model's calibration, and mending it."""

import math
from collections.abc import Generator
from dataclasses import replace
from functools import partial
from typing import Unpack

import numpy as np
import xarray as xr
lazy from scipy.special import betaincinv

from .._input.arrays import Data, Labelled
from .._input.indexes import place
from .._input.inputs import of_each_pair
from .._input.keywords import RowKeywords, call_of
from .._kernels.graph.expressions import Column, Expr, largest, total
from .._kernels.graph.kinds import Labels, Logits, Side
from .._kernels.simd.elementary import exp, log_ratio
from .._kernels.simd.values import maximum, narrow, where
from .._output.public import public
from .._output.results import axis, dataset, labelled_result, labeller
from ..metrics.calibration import BINS_WITH_SPREAD, Mode
from ..scoring.definition import DEFINED, METRICS, TABLE, Metric
from ..scoring.plan.planning import plan_for
from ..scoring.request.parse import Request, Requests, request
from ..scoring.run.job import sums_of
from ..scoring.score import evaluation_of
from ..scoring.state.evaluation import Evaluation
from ..scoring.state.sums import Sums

_MASKED = -1e15  # a logit so far below the largest is a class that cannot be
_MOST_PASSES, _UNSEEN = 100, 4


@public(without=("eps", "decide"))
def reliability(
    D: Data, D_pred: Data, bins: int = 15, mode: Mode = "auto", **options: Unpack[RowKeywords]
) -> xr.Dataset:
    """The bins behind :func:`calibration_error`.

    Parameters
    ----------
    D, D_pred, bins, mode, **options
        As there.

    Returns
    -------
    xarray.Dataset
        The mean ``confidence`` and ``outcome``, which are NaN in an empty bin, and the ``count`` or
        weight of rows, over ``bin`` (its centre), and over ``class`` if that is the mode.
        ``ci_low`` and ``ci_high`` are a 95% interval of the outcome, for independent rows.

    Examples
    --------
    >>> bins = reliability([0, 1, 0], [[0.9, 0.1], [0.9, 0.1], [0.6, 0.4]], 5)
    >>> bins.outcome.values, bins["count"].values
    (array([nan, nan, 1. , nan, 0.5]), array([0., 0., 1., 0., 2.]))
    """
    requests = Requests((request(RELIABILITY, {"bins": bins, "mode": mode}),))
    return bins_of(evaluation_of(call_of(("D", "D_pred"), D, D_pred, options), requests))


# It has the sums of the calibration error, and may stand among an Accumulator's metrics.
RELIABILITY = replace(
    METRICS["calibration_error"], name="reliability", family=TABLE, sums=BINS_WITH_SPREAD
)
DEFINED["reliability"] = vars(reliability)["metric"] = RELIABILITY
del reliability.__wrapped__  # type: ignore[attr-defined]


def bins_of(plan: Evaluation) -> xr.Dataset:
    layout = plan.layout
    ((n,),) = layout.terms.sizes
    mode = dict(layout.terms.requests[0].choices)["mode"]
    labels = {"class": layout.scale.shown_index} if mode == "classwise" else {}
    labels["bin"] = (np.arange(n) + 0.5) / n
    data = plan.reduce_with(partial(_bins, mode), (*map(len, labels.values()), 5))
    axes = [*layout.axes, *map(axis, labels, labels.values(), strict=True)]
    label = labeller((*layout.dims, *labels), layout.frame, axes)
    names = "confidence", "outcome", "count", "ci_low", "ci_high"
    variables = {name: label(data[..., i]) for i, name in enumerate(names)}
    # SciPy's netCDF writer would take an attribute named "mode" for that of its file.
    return dataset(variables, {**layout.attrs, "binning": mode, "bins": n})


def _bins(mode: str | None, sums: Sums) -> np.ndarray:
    found = sums.of_request(0)
    order = sums.scale.shown
    with np.errstate(invalid="ignore", over="ignore", divide="ignore"):
        mass = found["count"]
        confidence, outcome = found["confidence"] / mass, found["outcome"] / mass
        square = found["squared_outcome"] / mass
        ends = _share_interval(outcome, square, mass / found["squared_weight"] * mass)
        bins = np.stack([confidence, outcome, np.ldexp(mass, sums.exponent), *ends], -1)
    bins[np.isnan(found["rows"])] = np.nan
    return bins if mode != "classwise" or order is None else bins[..., order, :, :]


def _share_interval(mean: np.ndarray, square: np.ndarray, n: np.ndarray) -> list[np.ndarray]:
    """Clopper and Pearson's, for as many labels as would vary as much (Korn and Graubard, 1998).

    Soft outcomes vary less than labels. A few unseen labels keep a few rows from claiming too much.
    """
    mean = mean.clip(0, 1)
    most = mean * (1 - mean)  # the variance of labels
    share = np.where(most > 1e-12, (square - mean * mean) / most, 1).clip(0, 1)
    unseen = 1 - 0.025 ** (1 / n)  # a share of rows that could be anything, and yet not come up
    n = n * (n + _UNSEEN) / (n * share + _UNSEEN)
    yes, no = n * mean, n * (1 - mean)
    low, high = betaincinv(yes, no + 1, 0.025), betaincinv(yes + 1, no, 0.975)
    return [np.fmin(low, mean * (1 - unseen)), np.fmax(high, mean + (1 - mean) * unseen)]


@public(without=("eps", "by", "decide"), pred_kind="logits")
def fit_temperature(target: Data, logits: Data, **options: Unpack[RowKeywords]) -> xr.DataArray:
    """The T that minimises the cross-entropy of ``logits / T``.

    It takes some five passes over the input, with no copy. Lazy input is read at once.

    Parameters
    ----------
    target, logits : array_like, DataFrame, DataArray or dict
        As in :func:`score`. With another ``pred_kind``, such as ``"probabilities"`` or
        ``"binary"``, the logits are the logarithms of those.
    **options
        The keywords of :func:`score`, but ``reduction``, ``eps`` and ``by``.

    Returns
    -------
    xarray.DataArray
        One T for each model, or other dim that is not reduced. It is NaN if a row is missing,
        unless ``skipna``. To apply one to an array or a tensor, use ``logits / T.item()``.

    Raises
    ------
    ValueError
        If no finite T above 0 is best.

    Examples
    --------
    >>> fit_temperature([0.8, 0.2], [2 * math.log(4), 0.0]).round(6).item()
    2.0
    """
    call = call_of(("target", "logits"), target, logits, {"pred_kind": "logits", **options})
    plan = plan_for(call, _MOMENTS)
    for side in (job.scorer.pred for job in plan.jobs):
        if side.kind in ("labels", "sets"):
            raise ValueError(f"{side.name} holds {side.kind}, which no temperature can soften")
    frame, kept = plan.layout.frame, plan.layout.dims
    dims = (*plan.rows.dims, None)
    result, sharpness = np.empty(frame.data.shape), np.zeros(frame.data.shape)
    # The kernel reads each row's 1 / T from views of this array, which the searches write to.
    columns = of_each_pair([Labelled("1 / T", sharpness, kept).arranged(dims)], len(plan.jobs))
    parts = [
        job._replace(arrays={**job.arrays, "columns": own}).part(sums_of)
        for job, (own,) in zip(plan.jobs, columns, strict=True)
    ]
    tolerance = 1e-3 if any(job.arrays["pred"].dtype.itemsize <= 4 for job in plan.jobs) else 1e-6
    searches = {}
    for cell in np.ndindex(result.shape):
        where = place(kept, (0,) * len(kept), cell, frame.labels.indexes).replace("at", "for", 1)
        searches[cell] = _search(tolerance, where)
        next(searches[cell])
    while searches:
        moments = plan.run_as(parts).sums().finish()
        for cell, search in list(searches.items()):
            try:
                sharpness[cell] = search.send(moments[cell].tolist())
            except StopIteration as end:
                result[cell] = end.value
                del searches[cell]
    attrs = {"target_kind": plan.layout.attrs["target_kind"]}
    return labelled_result(result, kept, frame, (), "temperature", attrs)


def _moment(which: int, u: Side, v: Side) -> Expr:
    """One of four moments of a logit's depth below the largest in its row.

    They are its mean and its variance under the model, its mean under the target, and the target's
    mass on classes that cannot be.
    """
    if isinstance(v, Logits):
        shifted = v.shifted
    else:
        shifted = where(v.p > 0.0, log_ratio(maximum(v.p, v.tiny), largest(v.p)), -math.inf)
    possible = shifted > _MASKED
    depth = -maximum(shifted, _MASKED)
    weight = where(possible, exp(shifted * narrow(Column(0))), 0.0)
    mean = total(weight * depth) / total(weight)
    variance = total(weight * depth * depth) / total(weight) - mean**2
    if isinstance(u, Labels) and isinstance(v, Logits):
        wanted = v.peak - v.key_at(u.top)
        impossible = where(wanted < -_MASKED, 0.0, 1.0)
    else:
        wanted = total(u.positive * depth)
        impossible = total(where(possible, 0.0, u.positive))
    return (mean, variance, wanted, impossible)[which]


_MOMENTS = Requests(tuple(Request(str(i), Metric(str(i), partial(_moment, i))) for i in range(4)))


def _search(tolerance: float, where: str) -> Generator[float, list[float], float]:
    """Yield each 1 / T to try, receive its moments, and at last return T.

    The cross-entropy is convex in 1 / T, and least where the two mean depths are equal.
    """
    sharpness, low, high = 0.0, 0.0, math.inf
    for _ in range(_MOST_PASSES):
        mean, variance, wanted, impossible = moments = yield sharpness
        if any(map(math.isnan, moments)):
            return math.nan
        if sharpness == 0:
            _require_a_minimum(mean, wanted, impossible, where)
        low, high = (sharpness, high) if mean > wanted else (low, sharpness)
        # This is Newton's step for the root of the mean's reciprocal, which is nearly straight.
        step = (wanted**-0.5 * mean**1.5 - mean) * 2 / variance if variance > 0 else math.inf
        if abs(step) <= tolerance * sharpness:  # the error left is its square
            return 1 / (sharpness + step)
        sharpness += step
        if not low < sharpness < high:
            middle = math.sqrt(high * max(low, high / 16))
            sharpness = max(4 * low, 1e-9) if high == math.inf else middle
    return 1 / sharpness


def _require_a_minimum(mean: float, wanted: float, impossible: float, where: str) -> None:
    if impossible > 0:
        cause = "the target has mass on classes that the logits mask, so every T gives infinity"
    elif wanted <= 0:
        cause = "the target is always on the largest logit, so the lower T is, the better"
    elif wanted >= mean * (1 - 1e-9):
        cause = "the logits are no better than uniform, so the higher T is, the better"
    else:
        return
    raise ValueError(
        f"no finite temperature is best{where}: {cause}. Fit it on more or other rows."
    )
