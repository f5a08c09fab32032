"""Means with confidence intervals: of one model's scores, or of two models' paired differences."""

from collections.abc import Hashable, Sequence
from functools import partial

import numpy as np
import xarray as xr

from .._blocks import DuckArray, Origin, concatenate, map_blocks, unsplit
from .._checks import number
from .._input.arrays import Data, Dims, Labelled
from .._input.keywords import By
from .._output.direction import Direction
from .._output.public import public
from .._output.results import axis
from ..scoring.plan.clusters import Cluster
from ._statistics import Mean, sliced, unpacked
from ._tables import DimNames, Scores, ScoreTable, apart_from_baseline, read_table
from ._uncertainty import Bounds, along_last, conclusions, explanation

_MOST_FOLDS = 20  # any more may well be repeats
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
    cluster: Cluster = None,
    test_share: float | None = None,
    quantiles: float | Sequence[float] = (),
    confidence: float = 0.95,
    greater_is_better: Direction | None = None,
) -> xr.DataArray:
    r"""Each metric's mean with its confidence interval, over the rows that are not missing.

    :doc:`/intervals` gives the method and how often it is right.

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
    cluster : str, array_like, Grouper, list, dict, int or False, optional
        Samples that share a context, such as a document, in any form that ``by`` takes; or a number
        of contiguous blocks. The errors are then the jackknife's over the clusters. By default a
        dim with an index of n times is cut into n^(1/3) blocks, and False says that its rows are
        independent.
    test_share : float, optional
        For folds of a cross-validation, as in :func:`compare`.
    quantiles : float or sequence of float, optional
        Exact ones to add, as statistics such as ``"q0.5"``. They interpolate as NumPy does, or
        with unequal weights invert the distribution function, and they hold each column in memory.
    confidence : float, default 0.95
        The level of the interval.
    greater_is_better : bool, list or dict, optional
        The direction, or one for each metric. A table from :func:`score` has its own, until
        arithmetic touches it.

    Returns
    -------
    xarray.DataArray
        The other dims, any slices, then ``statistic``: mean, sem, ci_low, ci_high, count and
        missing. Where the data support no interval it is NaN, and the attribute ``no_interval``
        says why. It is lazy if the table is.

    Examples
    --------
    >>> scores = xr.DataArray([1.0, 2.0, 3.0, np.nan], dims="sample")
    >>> summarize(scores).values.round(2)
    array([ 2.  ,  0.58, -0.48,  4.48,  3.  ,  1.  ])
    """
    table = read_table(scores, dim, None, greater_is_better)
    confidence = number(confidence, "confidence", 0, 1, "()")
    levels = list(dict.fromkeys([number(q, "quantiles", 0, 1) for q in np.array(quantiles).flat]))
    rows, names = sliced(table, by, weights, cluster), _SUMMARY
    bounds = table.bounds.arranged((*rows.dims, None))
    finish = partial(_summary, confidence, share := _test_share(test_share, table))
    data = map_blocks(finish, [means := rows.means(), bounds], len(_STATISTICS) + 1)
    data, attrs = data[..., :-1], {"confidence": confidence, **explanation(data[..., -1])}
    attrs |= {"test_share": share} if share else {}
    table = table.confirmed(_extremes(means, rows.dims))
    if levels:
        data = concatenate([data, rows.quantiles(levels, weights is not None)], -1)
        names = axis("statistic", _STATISTICS + [f"q{q:.12g}" for q in levels])
    return table.result(data, (*rows.dims, "statistic"), [*rows.axes, names], **attrs)


@public()
def compare(
    scores: Scores,
    baseline: Hashable,
    *,
    model_dim: Hashable = "model",
    dim: DimNames = "sample",
    by: By | None = None,
    weights: Data | None = None,
    cluster: Cluster = None,
    test_share: float | None = None,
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
    test_share : float, optional
        For folds of a cross-validation, the share of the data that each tests on. Folds share
        training data, so Nadeau and Bengio's corrected t-test is used. By default it is 1/k if
        ``dim`` has a dim ``fold`` of k up to 20 and no dim ``sample``, and 0 for other dims.
        ``dim`` may name the repeats too.
    dim, by, weights, cluster, confidence, greater_is_better
        As in :func:`summarize`.

    Returns
    -------
    xarray.DataArray
        A dim ``statistic``: the difference (model less baseline), its sem, ci_low and ci_high;
        the two-sided p_value, which is 1 for equal scores; p_holm, corrected for the number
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
    table = read_table(scores, dim, model_dim, greater_is_better)
    return compared(table, baseline, model_dim, by, weights, cluster, test_share, confidence)


def compared(
    table: ScoreTable,
    baseline: Hashable,
    model_dim: Hashable,
    by: By | None = None,
    weights: Data | None = None,
    cluster: Cluster = None,
    test_share: float | None = None,
    confidence: float = 0.95,
) -> xr.DataArray:
    confidence, whole = number(confidence, "confidence", 0, 1, "()"), table.values
    others, at, label = apart_from_baseline(whole, baseline, model_dim)
    table = table._replace(values=others)
    reference = whole.data[(slice(None),) * whole.dims.index(model_dim) + (slice(at, at + 1),)]
    share, rows = _test_share(test_share, table), sliced(table, by, weights, cluster)
    dims, position = (*rows.dims, None), rows.dims.index(model_dim)
    means = unsplit(rows.means(reference), position)  # Holm's correction needs all the models
    table = table.confirmed(extremes := _extremes(means, rows.dims))
    arrays = [means, table.direction.sign(extremes).arranged(dims), table.bounds.arranged(dims)]
    tests = partial(_paired_tests, confidence, share, position)
    data = map_blocks(tests, arrays, 8)
    attrs = {"confidence": confidence, "baseline": label, **explanation(data[..., -1])}
    attrs |= {"test_share": share} if share else {}
    axes = [*rows.axes, _COMPARISON]
    return table.result(data[..., :-1], (*rows.dims, "statistic"), axes, **attrs)


def _extremes(means: DuckArray, dims: Dims) -> Labelled:
    return Labelled("extremes", means[..., -2:], (*dims, "end"))


def _test_share(given: float | None, table: ScoreTable) -> float:
    if given is not None:
        return number(given, "test_share", 0, 1, "[)")
    if "fold" not in table.reduced or "sample" in table.reduced:
        return 0.0
    if (k := table.values.size("fold")) > _MOST_FOLDS:
        raise ValueError(
            f"the dim 'fold' has {k} entries, which may be repeats of fewer folds. Pass "
            "test_share, the share of the data that each tests on: 0.1 for ten folds, or 0 if they "
            "share no training data."
        )
    return 1 / k if k > 1 else 0.0


def _of_folds(mean: Mean, test_share: float) -> Mean:
    """Nadeau and Bengio's correction for the training data that folds share."""
    if not test_share:
        return mean
    factor = np.sqrt(1 + mean.units * test_share / (1 - test_share))
    estimate = mean.estimate._replace(sem=mean.estimate.sem * factor, skew=0 * factor)
    return mean._replace(estimate=estimate, sem=mean.sem * factor)


def _summary(
    confidence: float, test_share: float, origin: Origin, data: np.ndarray, ends: np.ndarray
) -> np.ndarray:
    mean, bounds = _of_folds(unpacked(data), test_share), Bounds(ends[..., 0], ends[..., 1])
    low, high, _, reason = conclusions(confidence, mean.estimate, bounds)
    return along_last([mean.estimate.value, mean.sem, low, high, mean.n, mean.missing, reason])


def _paired_tests(
    confidence: float,
    test_share: float,
    models_axis: int,
    origin: Origin,
    data: np.ndarray,
    sign: np.ndarray,
    ends: np.ndarray,
) -> np.ndarray:
    mean, bounds = _of_folds(unpacked(data), test_share), Bounds(ends[..., 0], ends[..., 1])
    low, high, p, reason = conclusions(confidence, mean.estimate, bounds.of_difference())
    holm, wins = _holm(p, models_axis), (1 + mean.lead * sign[..., 0]) / 2
    return along_last([mean.estimate.value, mean.sem, low, high, p, holm, wins, reason])


def _holm(p: np.ndarray, axis: int) -> np.ndarray:
    """Holm's step-down correction. A NaN sorts last, and is no test."""
    if p.shape[axis] == 1:
        return p
    order = np.argsort(p, axis)
    rising = np.take_along_axis(p, order, axis)
    remaining = np.flip(np.flip(~np.isnan(rising), axis).cumsum(axis), axis)
    adjusted = np.minimum(np.maximum.accumulate(rising * remaining, axis), 1)
    return np.take_along_axis(adjusted, np.argsort(order, axis), axis)
