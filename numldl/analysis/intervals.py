"""Means with confidence intervals: of one model's scores, or of two models' paired differences."""

from collections.abc import Hashable, Sequence
from functools import partial

import numpy as np
import xarray as xr

from .._blocks import Origin, concatenate, map_blocks, unsplit
from .._checks import number
from .._input.arrays import Data, Labelled
from .._input.keywords import By
from .._output.direction import Direction
from .._output.public import public
from .._output.results import axis
from ._statistics import Estimate, sliced
from ._tables import DimNames, Scores, apart_from_baseline, read_table

_STATISTICS = ["mean", "sem", "ci_low", "ci_high", "count", "missing"]
_SUMMARY = axis("statistic", _STATISTICS)
_COMPARISON = axis(
    "statistic", ["difference", "sem", "ci_low", "ci_high", "p_value", "p_holm", "win_rate"]
)


@public()
def summarize(
    scores: Scores,
    *,
    dim: DimNames = "sample",
    by: By | None = None,
    weights: Data | None = None,
    cluster: By | None = None,
    quantiles: float | Sequence[float] = (),
    confidence: float = 0.95,
    greater_is_better: Direction | None = None,
) -> xr.DataArray:
    r"""Each metric's mean with its confidence interval, over the rows that are not missing.

    Parameters
    ----------
    scores : xarray.DataArray
        A table from ``score(..., reduction=None)``.
    dim : str or list of str, default "sample"
        The dims of independent samples.
    by : str, array_like, Grouper, list or dict, optional
        Slices: a coordinate's name, a part of a time such as ``"time.season"``, a value for each
        sample, or one of ``xarray.groupers``, which applies to the samples' only coordinate. A list
        of names, or a dict from names to values or groupers, gives a dim for each key. Samples with
        a missing value, or outside the bins, are in no slice.
    weights : array_like, optional
        Not negative. The standard error is then that of a weighted mean,
        :math:`\sqrt{\frac{n}{n - 1} \sum w^2 (x - \bar x)^2} / \sum w`.
        Rows of weight 0 do not count, and those of weight NaN are missing.
    cluster : str or array_like, optional
        A coordinate's name, or a value for each sample, that is equal for samples which share a
        context, such as a document. The errors are then cluster-robust (CR1), with one degree of
        freedom less than there are clusters.
    quantiles : float or sequence of float, optional
        Exact ones to add, as statistics such as ``"q0.5"``. They interpolate as NumPy does, or
        with weights invert the distribution function, and they hold each column in memory.
    confidence : float, default 0.95
        The level of the Student t interval.
    greater_is_better : bool, list or dict, optional
        The direction, or one for each metric. A table from :func:`score` has its own, until
        arithmetic touches it.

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
    table = read_table(scores, dim, None, greater_is_better)
    confidence = number(confidence, "confidence", 0, 1, "()")
    levels = list(dict.fromkeys(number(q, "quantiles", 0, 1) for q in np.ravel(quantiles)))
    rows, names = sliced(table, by, weights, cluster), _SUMMARY
    data = rows.estimates([], partial(_summary, confidence), len(_STATISTICS))
    table = table.confirmed(Labelled("means", data[..., 0], rows.dims))
    if levels:
        data = concatenate([data, rows.quantiles(levels, weights is not None)], -1)
        names = axis("statistic", _STATISTICS + [f"q{q:.12g}" for q in levels])
    return table.result(data, (*rows.dims, "statistic"), [*rows.axes, names], confidence=confidence)


@public()
def compare(
    scores: Scores,
    baseline: Hashable,
    *,
    model_dim: Hashable = "model",
    dim: DimNames = "sample",
    by: By | None = None,
    weights: Data | None = None,
    cluster: By | None = None,
    confidence: float = 0.95,
    greater_is_better: Direction | None = None,
) -> xr.DataArray:
    """Test each model against a baseline, paired by sample.

    A sample that is missing for either of the two is left out of that comparison. Scores that
    agree to float64's promised accuracy tie.

    Parameters
    ----------
    scores : xarray.DataArray
        A table from ``score(..., reduction=None)`` on several models.
    baseline : label
        The model to compare the others with.
    model_dim : str, default "model"
        The dim of the models.
    dim, by, weights, cluster, confidence, greater_is_better
        As in :func:`summarize`.

    Returns
    -------
    xarray.DataArray
        A dim ``statistic``: the difference (model less baseline), its sem, ci_low and ci_high;
        the paired t-test's p_value, which is 1 for equal scores; p_holm, corrected for the number
        of models; and win_rate, the share of samples on which the model is better, a tie counting
        half. That is NaN for a metric without a direction.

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
    table = read_table(scores, dim, model_dim, greater_is_better).confirmed()
    confidence, whole = number(confidence, "confidence", 0, 1, "()"), table.values
    others, at, label = apart_from_baseline(whole, baseline, model_dim)
    table, sign = table._replace(values=others), table.sign
    reference = whole.data[(slice(None),) * whole.dims.index(model_dim) + (slice(at, at + 1),)]
    rows, tests = sliced(table, by, weights, cluster), partial(_paired_test, confidence)
    data = rows.estimates([reference, np.ones((1,) * reference.ndim)], tests, 7)
    dims, axes = rows.dims, rows.axes
    # Holm's correction needs all the models at once.
    position = dims.index(model_dim)
    order = [i for i in range(data.ndim) if i != position] + [position]
    arrays = [unsplit(data, data.ndim - 1), sign.arranged((*dims, None))]
    data = map_blocks(_completed, [x.transpose(order) for x in arrays], others.size(model_dim))
    data = data.transpose(np.argsort(order).tolist())
    attrs = {"confidence": confidence, "baseline": label}
    return table.result(data, (*dims, "statistic"), [*axes, _COMPARISON], **attrs)


def _interval(confidence: float, estimate: Estimate) -> list[np.ndarray]:
    from scipy.special import stdtrit

    mean, sem = estimate.mean, estimate.sem
    margin = sem * stdtrit(estimate.freedom, (1 + confidence) / 2)
    return [mean, sem, mean - margin, mean + margin]


def _summary(confidence: float, estimate: Estimate) -> list[np.ndarray]:
    return [*_interval(confidence, estimate), estimate.n, estimate.missing]


def _paired_test(confidence: float, estimate: Estimate, wins: Estimate) -> list[np.ndarray]:
    from scipy.special import stdtr

    mean, sem, low, high = _interval(confidence, estimate)
    with np.errstate(invalid="ignore", divide="ignore"):
        t = np.where((mean == 0) & (sem == 0), 0.0, mean / sem)
    p_value = 2 * stdtr(estimate.freedom, -abs(t))
    return [mean, sem, low, high, p_value, p_value, wins.mean]


def _completed(origin: Origin, tests: np.ndarray, sign: np.ndarray) -> np.ndarray:
    """In (..., statistic, model) tests, correct the second p-values, and direct the wins."""
    result = tests.copy()
    result[..., 5, :] = _holm(tests[..., 4, :])
    result[..., 6, :] = (1 + tests[..., 6, :] * sign[..., 0, :]) / 2
    return result


def _holm(p: np.ndarray) -> np.ndarray:
    """Holm's step-down correction along the last axis. A NaN sorts last, and is no test."""
    order = np.argsort(p)
    remaining = np.sum(~np.isnan(p), axis=-1, keepdims=True) - np.arange(p.shape[-1])
    adjusted = np.maximum.accumulate(np.take_along_axis(p, order, -1) * remaining, axis=-1)
    return np.take_along_axis(np.minimum(adjusted, 1), np.argsort(order), -1)
