"""Means with confidence intervals: of one model's scores, or of two models' paired differences."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import xarray as xr

from .._blocks import DuckArray, Origin, concatenate, in_one_chunk, is_lazy, map_blocks
from .._checks import number
from .._input.arrays import Data, Dims, Labelled, RowLabels
from .._input.keywords import By
from .._output.direction import Direction
from .._output.public import public
from .._output.results import axis
from ..scoring.plan.units import Cluster, Clusters, Design, fewest_units, folds_in, read_clusters
from ..scoring.run.groups import read_slices
from ._folds import CORRECTED, correct_for_folds, test_shares_of
from ._statistics import Mean, SlicedTable, crossed_means, slice_table
from ._tables import DimNames, Scores, ScoreTable, apart_from_baseline, read_table
from ._uncertainty import (
    JACKKNIFE,
    STUDENT,
    Bounds,
    along_last,
    conclusions,
    count_of,
    explanation,
    holm,
    method_of_means,
)

_N_NOTES = 3  # after the statistics: any reason for no interval, whether it is a share, the units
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
        The dims of the samples.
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
        Samples that share a context, such as a document: any key that ``by`` takes, or the name of
        a dim; or a number of contiguous blocks. Several keys cross, as seeds and items do, and each
        adds its variance. The errors are then the jackknife's over the clusters. False says that
        the rows are independent. By default a dim with an index of n times is cut into n^(1/3)
        blocks, and several dims without one are an error.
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
        missing. The attributes ``method`` and ``n_units`` say how it was made. Where the data
        support no interval it is NaN, and the attribute ``no_interval`` says why. It is lazy if the
        table is.

    Examples
    --------
    >>> scores = xr.DataArray([1.0, 2.0, 3.0, np.nan], dims="sample")
    >>> summarize(scores).values.round(2)
    array([ 2.  ,  0.58, -0.48,  4.48,  3.  ,  1.  ])
    """
    table = read_table(scores, dim, None, greater_is_better)
    confidence = number(confidence, "confidence", 0, 1, "()")
    levels = list(dict.fromkeys([number(q, "quantiles", 0, 1) for q in np.array(quantiles).flat]))
    means = _means_of(table, None, by, weights, cluster, test_share)
    rows = means.rows
    names = _SUMMARY
    arrays = [means.data, means.test_share, table.bounds.arranged((*rows.dims, None))]
    data = map_blocks(partial(_summary, confidence), arrays, len(_STATISTICS) + _N_NOTES)
    data, notes = data[..., :-_N_NOTES], data[..., -_N_NOTES:]
    attrs = {"confidence": confidence, **means.description(notes, paired=False)}
    table = table.confirm(_extremes(means.data, rows.dims))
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
        ``dim`` has no dim ``sample``, and a dim ``fold``, ``split`` or ``cv`` with up to 20 folds,
        of which k are not missing. For other dims it is 0. ``dim`` may name the repeats too.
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
    return compare_table(table, baseline, model_dim, by, weights, cluster, test_share, confidence)


def compare_table(
    table: ScoreTable,
    baseline: Hashable,
    model_dim: Hashable,
    by: By | None = None,
    weights: Data | None = None,
    cluster: Cluster = None,
    test_share: float | None = None,
    confidence: float = 0.95,
) -> xr.DataArray:
    confidence = number(confidence, "confidence", 0, 1, "()")
    whole = table.values
    others, at, label = apart_from_baseline(whole, baseline, model_dim)
    table = table._replace(values=others)
    reference = whole.data[(slice(None),) * whole.dims.index(model_dim) + (slice(at, at + 1),)]
    means = _means_of(table, reference, by, weights, cluster, test_share)
    rows = means.rows
    dims = (*rows.dims, None)
    position = rows.dims.index(model_dim)
    extremes = _extremes(means.data, rows.dims)
    table = table.confirm(extremes)
    signs = table.direction.sign(extremes).arranged(dims)
    bounds = table.bounds.arranged(dims)
    # Holm's correction needs all the models.
    arrays = [in_one_chunk(x, position) for x in (means.data, means.test_share, signs, bounds)]
    data = map_blocks(
        partial(_paired_tests, confidence, position), arrays, _COMPARISON.size + _N_NOTES
    )
    data, notes = data[..., :-_N_NOTES], data[..., -_N_NOTES:]
    attrs = {"confidence": confidence, "baseline": label, **means.description(notes, paired=True)}
    return table.result(data, (*rows.dims, "statistic"), [*rows.axes, _COMPARISON], **attrs)


class _Means(NamedTuple):
    """A table's means by slice, and how they were taken."""

    data: DuckArray  # a packed `Mean` for each
    test_share: DuckArray  # it broadcasts against those, and is 0 where the rows are no folds
    rows: SlicedTable
    design: Design
    of_folds: bool
    count_units: Callable[[], int]  # without reading the rows

    def description(self, notes: DuckArray, paired: bool) -> dict[str, object]:
        reason, is_share, n_units = (notes[..., i] for i in range(_N_NOTES))
        attrs: dict[str, object] = {}
        units = self.design.units
        if self.of_folds:
            name = CORRECTED
            units = units if self.design.clusters else "folds"
            if not is_lazy(self.test_share) and np.ptp(self.test_share) == 0:
                attrs["test_share"] = float(self.test_share.flat[0])
        elif self.design.clusters:
            name = f"paired {JACKKNIFE}" if paired else JACKKNIFE
        else:
            name = f"paired {STUDENT}" if paired else method_of_means(is_share)
        attrs["method"] = f"{name}, over {units}"
        attrs["n_units"] = count_of(n_units, self.count_units)
        return attrs | explanation(reason)


def _means_of(
    table: ScoreTable,
    baseline: DuckArray | None,
    by: By | None,
    weights: Data | None,
    cluster: Cluster,
    test_share: float | None,
) -> _Means:
    rows = RowLabels(table.values, table.values.dims, table.reduced)
    slices = [] if by is None else read_slices(by, rows)
    shares = test_shares_of(test_share, table, baseline)
    if cluster is None and shares is not None and folds_in(rows.reduced) is None:
        cluster = False  # the share says that these are folds and their repeats, by any names
    clusters = read_clusters(cluster, rows, slices)
    sources: list[Clusters | None] = [*clusters] or [None]  # there are several if clusters cross
    each = [slice_table(rows, slices, weights, source) for source in sources]
    data = crossed_means([x.means(baseline) for x in each])
    dims = (*each[0].dims, None)
    share = np.zeros((1,) * len(dims)) if shares is None else shares.arranged(dims)
    design = Design.of(clusters, weights is not None)
    count = partial(fewest_units, rows, clusters, slices)
    return _Means(data, share, each[0], design, shares is not None, count)


def _extremes(means: DuckArray, dims: Dims) -> Labelled:
    return Labelled("extremes", means[..., -2:], (*dims, "end"))


def _summary(
    confidence: float, origin: Origin, data: np.ndarray, test_share: np.ndarray, ends: np.ndarray
) -> np.ndarray:
    mean = correct_for_folds(Mean.unpacked(data), test_share[..., 0])
    bounds = Bounds(ends[..., 0], ends[..., 1])
    found = conclusions(confidence, mean.estimate, bounds)
    statistics = mean.estimate.value, mean.sem, found.low, found.high, mean.n, mean.missing
    notes = found.reason, found.is_share, mean.estimate.n_units
    return along_last([*statistics, *notes])


def _paired_tests(
    confidence: float,
    models_axis: int,
    origin: Origin,
    data: np.ndarray,
    test_share: np.ndarray,
    sign: np.ndarray,
    ends: np.ndarray,
) -> np.ndarray:
    mean = correct_for_folds(Mean.unpacked(data), test_share[..., 0])
    bounds = Bounds(ends[..., 0], ends[..., 1])
    estimate = mean.estimate._replace(may_be_share=0.0)
    low, high, p, reason, is_share = conclusions(confidence, estimate, bounds.of_difference())
    wins = (1 + mean.lead * sign[..., 0]) / 2
    statistics = estimate.value, mean.sem, low, high, p, holm(p, models_axis), wins
    notes = reason, is_share, estimate.n_units
    return along_last([*statistics, *notes])
