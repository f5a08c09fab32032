"""Distances and scores between all pairs of rows."""

from functools import partial
from typing import Unpack

import numpy as np
import xarray as xr

from .._blocks import Origin, is_lazy, outer_blocks
from .._checks import fits_in_memory, one_of
from .._input.arrays import Data
from .._input.keywords import SideKeywords, check_keywords
from .._kernels.graph.expressions import Expr
from .._kernels.graph.kinds import Side
from .._kernels.jit import float_type
from .._kernels.pairs.matrix import all_scores
from .._output.public import public
from .._output.results import labelled_result
from ..scoring.definition import METRICS, Metric
from ..scoring.request.parse import OneMetric, Request, Requests, parse
from ..scoring.run.block_scorer import BlockScorer
from ._pairs import OF_FEATURES, PairPlan, kernel_operands, plan_pairs

_CHUNK_ROWS = 4096  # a lazy result's blocks are at most 134 MB


@public(each_model=True)
def pairwise_euclidean(X: Data, Y: Data | None = None) -> xr.DataArray:
    """The Euclidean distance between each row of ``X`` and each row of ``Y``.

    It keeps its digits for rows that are nearly equal or far from the origin, whatever the other
    rows hold.

    Parameters
    ----------
    X : array_like, DataFrame or DataArray
        ``(sample, feature)``. The features are the dim ``class`` or ``feature``, or else the last.
    Y : array_like, DataFrame or DataArray, optional
        By default ``X``, which gives a symmetric result with a zero diagonal.

    Returns
    -------
    xarray.DataArray
        The row dims of ``X`` and ``Y``, the latter prefixed ``other_`` if they are the same.
        It is float32 if both are. Lazy input gives a result chunked on both dims.

    Examples
    --------
    >>> pairwise_euclidean([[0, 0], [3, 4]]).values
    array([[0., 5.],
           [5., 0.]])
    """
    plan = plan_pairs(X, Y, parse("euclidean"), OF_FEATURES["euclidean"])
    return _matrix(plan, float_type(plan.x, plan.y))


@public(each_model=True)
def pairwise_cosine(X: Data, Y: Data | None = None, mode: str = "similarity") -> xr.DataArray:
    """The cosine between each row of ``X`` and each row of ``Y``. A zero row has similarity 0.

    Parameters
    ----------
    X, Y : array_like, DataFrame or DataArray
        As in :func:`pairwise_euclidean`.
    mode : {"similarity", "distance"}, default "similarity"
        The distance is 1 less the similarity.

    Returns
    -------
    xarray.DataArray
        As from :func:`pairwise_euclidean`.

    Examples
    --------
    >>> pairwise_cosine([[1, 0]], [[2, 0], [0, 3], [-1, 0]]).values
    array([[ 1.,  0., -1.]])
    """
    distance = one_of(mode, "mode", ("similarity", "distance")) == "distance"
    plan = plan_pairs(X, Y, _DISTANCE if distance else parse("cosine"), OF_FEATURES["cosine"])
    return _matrix(plan, float_type(plan.x, plan.y), mode=mode)


def _cosine_distance(u: Side, v: Side) -> Expr:
    return 1.0 - METRICS["cosine"].body(u, v)


_DISTANCE = Requests((Request("cosine", Metric("cosine distance", _cosine_distance)),))


@public(each_model=True)
def pairwise_scores(
    X: Data,
    Y: Data | None = None,
    metric: OneMetric = "kl_divergence",
    **options: Unpack[SideKeywords],
) -> xr.DataArray:
    """A row metric between each row of ``X``, as the target, and each row of ``Y``.

    Parameters
    ----------
    X, Y : array_like, DataFrame or DataArray
        Distributions, ``(sample, class)``. ``Y`` is by default ``X``. A row with NaN scores NaN.
    metric : str or callable, default "kl_divergence"
        Anything that is one column in :func:`score`, such as ``"top_k@2"``.
    **options
        ``class_dim``, ``classes``, ``target_kind`` (of ``X``), ``pred_kind`` (of ``Y``), ``ties``,
        ``eps`` and ``validate``, as in :func:`score`. The kinds are never guessed.

    Returns
    -------
    xarray.DataArray
        As from :func:`pairwise_euclidean`, but always float64.

    Examples
    --------
    >>> pairwise_scores([[1.0, 0.0], [0.75, 0.25]], metric="chebyshev").values
    array([[0.  , 0.25],
           [0.25, 0.  ]])
    """
    return _matrix(plan_pairs(X, Y, parse(metric), check_keywords(options)), np.dtype(np.float64))


def _matrix(plan: PairPlan, dtype: np.dtype, **attrs: object) -> xr.DataArray:
    x, y, rows = plan.x, plan.y, plan.inputs.rows
    if not (is_lazy(x) or is_lazy(y)):
        mend = "Use nearest; or chunk X with dask, then reduce or write the result."
        what = f"the {len(x):,} x {len(y):,} result"
        fits_in_memory(len(x) * len(y) * dtype.itemsize, what, mend)
    data = outer_blocks(partial(_block, plan.scorer, dtype), x, y, dtype, _CHUNK_ROWS)
    return labelled_result(data, rows.dims, rows.frame, (), plan.request.label, plan.attrs | attrs)


def _block(
    scorer: BlockScorer, dtype: np.dtype, origin: Origin, x: np.ndarray, y: np.ndarray
) -> np.ndarray:
    with kernel_operands(scorer, origin, x, y) as (comparison, a, b):
        scores = all_scores(comparison, a, b, dtype)
    if scorer.target.kind == "directions" and _are_same(x, y):
        # Precomputed-distance APIs insist on an exact diagonal. A zero row's is exact already.
        np.fill_diagonal(scores, scores.diagonal().round())
    return scores


def _are_same(x: np.ndarray, y: np.ndarray) -> bool:
    return x is y or (np.array_equal(x[:1], y[:1], True) and np.array_equal(x, y, True))
