"""Means with confidence intervals: of one model's scores, or of two models' paired differences."""

from __future__ import annotations

from collections.abc import Hashable
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from .._checks import number
from .._kernels.moments import Moments
from .._labelled.align import few
from .._labelled.arrays import as_dims, is_lazy, read
from .._labelled.blocks import map_blocks
from .._labelled.results import axis, labelled_result
from ._groups import Groups
from ._tables import direction, read_table, reduce_to_statistics

_SUMMARY = axis("statistic", ["mean", "sem", "ci_low", "ci_high", "count", "missing"])
_COMPARISON = axis(
    "statistic", ["difference", "sem", "ci_low", "ci_high", "p_value", "p_holm", "win_rate"]
)


def summarize(
    scores: xr.DataArray,
    *,
    dim: Any = "sample",
    by: Any = None,
    weights: Any = None,
    confidence: float = 0.95,
) -> xr.DataArray:
    r"""Each metric's mean with its confidence interval, over the rows that are not missing.

    Parameters
    ----------
    scores : xarray.DataArray
        A table from ``score(..., reduction=None)``.
    dim : str or list of str, default "sample"
        The dims of independent samples.
    by : str, array_like, Grouper or dict, optional
        Slices: a coordinate's name, a value for each sample, or ``{name: grouper}`` with one of
        ``xarray.groupers``. A bare grouper applies to the samples' only coordinate. Samples with
        a missing value, or outside the bins, are in no slice.
    weights : array_like, optional
        Not negative. The standard error is then that of a weighted mean,
        :math:`\sqrt{\frac{n}{n - 1} \sum w^2 (x - \bar x)^2} / \sum w`.
        Rows of weight 0 do not count.
    confidence : float, default 0.95
        The level of the Student t interval.

    Returns
    -------
    xarray.DataArray
        The other dims, any slices, then ``statistic``: mean, sem, ci_low, ci_high, count and
        missing. It is lazy if the table is.

    Examples
    --------
    >>> scores = xr.DataArray([1.0, 2.0, 3.0, np.nan], dims="sample")
    >>> summarize(scores).values.round(2)
    array([ 2.  ,  0.58, -0.48,  4.48,  3.  ,  1.  ])
    """
    table, reduced = read_table(scores, (dim, "dim")), as_dims(dim)
    confidence = number(confidence, "confidence", 0, 1, "()")
    groups = Groups(by, scores, table, reduced)
    data, dims = reduce_to_statistics(
        table, reduced, groups, weights, partial(_summary, confidence), 6
    )
    attrs = scores.attrs | {"confidence": confidence}
    return labelled_result(
        data, (*dims, "statistic"), table, [*groups.axes, _SUMMARY], scores.name, attrs
    )


def compare(
    scores: xr.DataArray,
    baseline: Any,
    *,
    model_dim: Hashable = "model",
    dim: Any = "sample",
    by: Any = None,
    confidence: float = 0.95,
) -> xr.DataArray:
    """Test each model against a baseline, paired by sample.

    A sample that is missing for either of the two is left out of that comparison.

    Parameters
    ----------
    scores : xarray.DataArray
        A table from ``score(..., reduction=None)`` on several models.
    baseline : label
        The model to compare the others with.
    model_dim : str, default "model"
        The dim of the models.
    dim, by, confidence
        As in :func:`summarize`.

    Returns
    -------
    xarray.DataArray
        A dim ``statistic``: the difference (model less baseline), its sem, ci_low and ci_high;
        the paired t-test's p_value, which is 1 for equal scores; p_holm, corrected for the number
        of models; and win_rate, the share of samples on which the model is better, a tie counting
        half. That is NaN for a metric without ``greater_is_better``.

    Examples
    --------
    >>> from numldl import chebyshev
    >>> D = [[1.0, 0.0], [0.5, 0.5], [0.0, 1.0]]
    >>> P = xr.DataArray([[[0.5, 0.5]] * 3, D], {"model": ["flat", "exact"]},
    ...                  ("model", "sample", "class"))
    >>> result = compare(chebyshev(D, P, reduction=None), "flat")
    >>> result.sel(statistic=["difference", "win_rate"]).values.round(3)
    array([[-0.333,  0.833]])
    """
    read_table(scores, (dim, "dim"), (model_dim, "model_dim"))
    confidence, reduced = number(confidence, "confidence", 0, 1, "()"), as_dims(dim)
    models = scores.get_index(model_dim)
    is_baseline = np.array([label == baseline for label in models], bool)
    if is_baseline.sum() != 1 or len(models) < 2:
        raise ValueError(
            f"baseline must be exactly one of at least two {model_dim!r} labels, {few(models, 8)}, "
            f"but is {baseline!r}"
        )
    labelled = scores if model_dim in scores.coords else scores.assign_coords({model_dim: models})
    others = labelled.isel({model_dim: np.flatnonzero(~is_baseline)})
    table = read(others, "scores")
    groups = Groups(by, others, table, reduced)
    reference = scores.variable.isel({model_dim: np.flatnonzero(is_baseline)})
    with np.errstate(invalid="ignore"):
        table.data = np.subtract(table.data, reference.data, dtype=np.float64)
    tests, dims = reduce_to_statistics(
        table, reduced, groups, None, partial(_paired_test, confidence), 5
    )
    table.data = np.sign(table.data)
    signs, _ = reduce_to_statistics(table, reduced, groups, None, _mean, 1)
    win_rate = (1 + xr.Variable(dims, signs[..., 0]) * direction(others)) / 2

    p_values = np.moveaxis(tests[..., 4], dims.index(model_dim), -1)
    p_holm = np.moveaxis(map_blocks(_holm, [p_values], len(models) - 1), -1, dims.index(model_dim))
    data: Any = np.concatenate([tests, p_holm[..., None], win_rate.data[..., None]], axis=-1)
    if is_lazy(data):  # zarr needs even chunks
        data = data.rechunk(-1)
    attrs = scores.attrs | {"confidence": confidence, "baseline": str(baseline)}
    return labelled_result(
        data, (*dims, "statistic"), table, [*groups.axes, _COMPARISON], scores.name, attrs
    )


def _mean(moments: Moments) -> list[np.ndarray]:
    return [moments.estimate()[0]]


def _interval(confidence: float, moments: Moments) -> list[np.ndarray]:
    from scipy.special import stdtrit

    mean, sem = moments.estimate()
    margin = sem * stdtrit(moments.n - 1, (1 + confidence) / 2)
    return [mean, sem, mean - margin, mean + margin]


def _summary(confidence: float, moments: Moments) -> list[np.ndarray]:
    return [*_interval(confidence, moments), moments.n, moments.missing]


def _paired_test(confidence: float, moments: Moments) -> list[np.ndarray]:
    from scipy.special import stdtr

    mean, sem, low, high = _interval(confidence, moments)
    with np.errstate(invalid="ignore", divide="ignore"):
        t = np.where((mean == 0) & (sem == 0), 0.0, mean / sem)
    return [mean, sem, low, high, 2 * stdtr(moments.n - 1, -abs(t))]


def _holm(origin: Any, p: np.ndarray) -> np.ndarray:
    """Holm's step-down correction along the last axis. A NaN sorts last, and is no test."""
    order = np.argsort(p)
    remaining = np.sum(~np.isnan(p), axis=-1, keepdims=True) - np.arange(p.shape[-1])
    adjusted = np.maximum.accumulate(np.take_along_axis(p, order, -1) * remaining, axis=-1)
    return np.take_along_axis(np.minimum(adjusted, 1), np.argsort(order), -1)
