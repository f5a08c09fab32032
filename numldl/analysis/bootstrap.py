"""Intervals for any metric. The input is read once, and its units' sums are what is resampled."""

import math
import warnings
from collections.abc import Hashable
from functools import partial
from typing import Unpack

import numpy as np
import pandas as pd
import xarray as xr

from .._blocks import Origin, map_blocks, unsplit
from .._checks import number, whole_number
from .._input.arrays import Data, Labelled
from .._input.containers import is_models
from .._input.inputs import MatchedInputs
from .._input.keywords import By, RowKeywords, checked
from .._kernels.resampling import buckets_of, resample_counts
from .._kernels.ties import gaps
from .._output.direction import UNTOUCHED
from .._output.public import public
from .._output.results import axis, labelled_result
from ..datasets._random import RandomState
from ..scoring.groups import Grouping, read_clusters
from ..scoring.plan import plan_for, read_call
from ..scoring.requests import Average, Metrics, parse
from ..scoring.state import Sums
from ..scoring.terms import SCORES
from ._tables import apart_from_baseline

_MOST_RESAMPLES = 1_000_000
_MOST_UNITS, _FEWEST_BUCKETS = 10_000, 1_000
_STATE_BYTES = 1 << 27


@public()
def bootstrap(
    target: Data,
    pred: Data,
    metrics: Metrics = None,
    *,
    average: Average = "auto",
    baseline: Hashable | Data | None = None,
    cluster: By | None = None,
    n_resamples: int = 2000,
    confidence: float = 0.95,
    random_state: RandomState = None,
    **options: Unpack[RowKeywords],
) -> xr.DataArray:
    """Percentile intervals for any metrics, from resamples of the rows or of whole clusters.

    The input is read once. Past 10,000 rows or clusters, those are dealt at random into so many
    buckets, whose sums are resampled: the memory does not grow with the rows.

    Parameters
    ----------
    target, pred, metrics, average
        As in :func:`score`.
    baseline : label or array_like, optional
        One of the models, or another prediction. The result is then each other model's difference
        from it, on the same resamples.
    cluster : str or array_like, optional
        As in :func:`summarize`.
    n_resamples : int, default 2000
        How many, up to a million. Those on which a metric is undefined are left out.
    confidence : float, default 0.95
        The level of the interval.
    random_state : int or numpy.random.Generator, optional
        For a repeatable draw, which chunks do not change.
    **options
        The keywords of :func:`score`, but ``reduction``.

    Returns
    -------
    xarray.DataArray
        The dims of :func:`score`, then ``statistic``: estimate, sem, ci_low and ci_high, and with a
        baseline the two-sided p_value. It is lazy if an input is.

    Examples
    --------
    >>> y, guess = [0, 1, 2] * 30, [0, 1, 1] * 30
    >>> bootstrap(y, guess, "accuracy", random_state=0).values.round(1)
    array([[0.7, 0. , 0.6, 0.8]])
    """
    n_resamples = whole_number(n_resamples, "n_resamples", 2, _MOST_RESAMPLES)
    confidence = number(confidence, "confidence", 0, 1, "()")
    if isinstance(baseline, dict | list) or len(getattr(baseline, "shape", ())):
        models: dict[Hashable, object] = dict(pred) if is_models(pred) else {"pred": pred}  # type: ignore[arg-type]
        if "baseline" in models:
            raise ValueError(
                "pred has a model named 'baseline' already: pass that name as baseline"
            )
        pred, baseline = models | {"baseline": baseline}, "baseline"
    requests, keywords = parse(metrics, average), checked(options)
    inputs = read_call(("target", "pred"), target, pred, requests, keywords)
    seed = int(np.random.default_rng(random_state).integers(1 << 62))
    plan = plan_for(inputs, requests, keywords, units=partial(_units, inputs, cluster, seed))
    layout, frame, dims = plan.layout, plan.layout.frame, plan.layout.dims
    tail = layout.terms.n_columns, 1 + n_resamples
    arrays = [values := plan.reduced(partial(_resampled, ~seed, n_resamples), tail)]
    names = ["estimate", "sem", "ci_low", "ci_high"]
    attrs = {**layout.attrs, "confidence": confidence, "n_resamples": n_resamples}
    if baseline is not None:
        if "model" not in dims:
            raise ValueError("baseline names a model, so pred must be a dict or have a dim 'model'")
        frame, at, attrs["baseline"] = apart_from_baseline(frame, baseline, "model")
        models_axis = dims.index("model")
        others = np.delete(np.arange(values.shape[models_axis]), at)
        arrays = [np.take(unsplit(values, models_axis), i, models_axis) for i in (others, [at])]
        names.append("p_value")
    data = map_blocks(partial(_statistics, confidence), arrays, len(names))
    axes = (*layout.axes, layout.metric_axis, axis("statistic", names))
    return labelled_result(
        data, (*dims, "metric", "statistic"), frame, axes, "score", attrs, UNTOUCHED
    )


def _units(inputs: MatchedInputs, cluster: By | None, seed: int, unit_bytes: int) -> Grouping:
    """What is resampled: rows or clusters, or if they are many, random buckets of them."""
    sizes = [inputs.frame.size(dim) if dim in inputs.reduced else 1 for dim in inputs.dims]
    strides = {axis: math.prod(sizes[axis + 1 :]) for axis in inputs.axes}
    keys, n = Labelled("row", np.zeros((), np.int64), ()), math.prod(sizes)
    if cluster is not None:
        (keys, n) = read_clusters(cluster, inputs.frame, inputs.reduced, inputs.reduced)
        strides = {}
    most = min(_MOST_UNITS, max(_FEWEST_BUCKETS, _STATE_BYTES // max(unit_bytes, 1)))
    locate = partial(_unit_of, strides, seed, most if n > most else None)
    return Grouping("unit", pd.RangeIndex(min(n, most)), keys, locate)


def _unit_of(
    strides: dict[int, int],
    seed: int,
    n_buckets: int | None,
    origin: Origin,
    shape: list[int],
    keys: np.ndarray,
) -> np.ndarray:
    for i, stride in strides.items():
        numbers = np.arange(origin[i] * stride, (origin[i] + shape[i]) * stride, stride or 1)
        keys = keys + numbers.reshape(-1, *[1] * (len(shape) - i))
    return keys if n_buckets is None else buckets_of(keys, seed, n_buckets)


def _resampled(seed: int, n_resamples: int, sums: Sums) -> np.ndarray:
    """The estimate and then each resample's value, as (..., column, draw)."""
    *dims, _ = sums.dims
    sums = sums.map(lambda x: np.ascontiguousarray(np.moveaxis(x, len(dims), 0)), ("unit", *dims))
    n_units, dims = len(sums.arrays[SCORES]), ["draw", *dims]
    found = [sums.map(partial(_weighted, np.ones((1, n_units))), tuple(dims)).finish()]
    for first in range(0, n_resamples, 128):
        counts = resample_counts(first, min(128, n_resamples - first), seed, n_units)
        found.append(sums.map(partial(_weighted, counts), tuple(dims)).finish())
    return np.moveaxis(np.concatenate(found), 0, -1)


def _weighted(counts: np.ndarray, x: np.ndarray) -> np.ndarray:
    flat = x.reshape(len(x), math.prod(x.shape[1:]))
    if np.isfinite(flat).all():
        result = counts @ flat
    else:  # a unit that is not drawn adds nothing, not 0 times infinity
        result = counts @ np.where(np.isfinite(flat), flat, 0)
        for special, found in (
            (np.inf, flat == np.inf),
            (-np.inf, flat == -np.inf),
            (np.nan, np.isnan(flat)),
        ):
            with np.errstate(invalid="ignore"):
                result[counts @ found > 0] += special
    return result.reshape(len(counts), *x.shape[1:])


def _statistics(
    confidence: float, origin: Origin, values: np.ndarray, baseline: np.ndarray | None = None
) -> np.ndarray:
    values = values if baseline is None else gaps(values, baseline)
    estimate, draws = values[..., 0], np.where(np.isnan(values[..., :1]), np.nan, values[..., 1:])
    levels = [(1 - confidence) / 2, (1 + confidence) / 2]
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # on NaN and infinity
        low, high = np.nanquantile(
            draws, levels, axis=-1, method="linear" if not np.isinf(draws).any() else "nearest"
        ).reshape(2, *estimate.shape)
        statistics = [estimate, np.nanstd(draws, axis=-1, ddof=1), low, high]
    if baseline is not None:
        rarer = np.minimum((draws <= 0).sum(-1), (draws >= 0).sum(-1))
        p_value = np.minimum(1, 2 * (rarer + 1) / ((~np.isnan(draws)).sum(-1) + 1))
        statistics.append(np.where(np.isnan(estimate), np.nan, p_value))
    return np.stack(statistics, axis=-1)
