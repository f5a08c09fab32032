"""Distances and scores between all pairs of rows."""

from __future__ import annotations

from collections.abc import Hashable
from functools import partial
from typing import Unpack

import numpy as np
import xarray as xr

from .._checks import fits_in_memory, one_of
from .._kernels.graph.expressions import Expr
from .._kernels.graph.kinds import Side
from .._kernels.jit import float_type
from .._kernels.pairs.matrix import all_scores
from .._kernels.rowwise.outside import Formula
from .._labelled.align import level_names
from .._labelled.arrays import NO_LABELS, Data, Labelled, Labels
from .._labelled.blocks import outer_blocks
from .._labelled.faults import Origin
from .._labelled.results import labelled_result
from .._labelled.several import for_each
from ..metrics.definition import METRICS
from ..metrics.options import PairOptions
from ..metrics.requests import Entry
from ._reading import Pairs, Setup, any_lazy, read_distributions, read_features

_CHUNK_ROWS = 4096  # a lazy result's blocks are at most 134 MB


@for_each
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
    pairs = read_features(X, Y, "euclidean")
    return _matrix(pairs, float_type(*pairs.arrays))


@for_each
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
    pairs = read_features(X, Y, "cosine", Formula(_cosine_distance) if distance else None)
    return _matrix(pairs._replace(attrs=pairs.attrs | {"mode": mode}), float_type(*pairs.arrays))


def _cosine_distance(u: Side, v: Side) -> Expr:
    return 1.0 - METRICS["cosine"].body(u, v)


@for_each
def pairwise_scores(
    X: Data, Y: Data | None = None, metric: Entry = "kl_divergence", **options: Unpack[PairOptions]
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
    return _matrix(read_distributions(X, Y, metric, options), np.dtype(np.float64))


def _matrix(pairs: Pairs, dtype: np.dtype) -> xr.DataArray:
    x, y = pairs.arrays
    if not any_lazy(pairs):
        mend = "Use nearest; or chunk X with dask, then reduce or write the result."
        fits_in_memory(
            len(x) * len(y) * dtype.itemsize, f"the {len(x):,} x {len(y):,} result", mend
        )
    data = outer_blocks(partial(_block, pairs.setup, dtype), x, y, dtype, _CHUNK_ROWS)
    rows, columns = pairs.setup.row_dims
    dims = rows, f"other_{columns}" if columns == rows else columns
    both = Labelled("", data, dims, _both_labels(pairs.x, pairs.y, dims[1]))
    return labelled_result(data, dims, both, (), pairs.request.label, pairs.attrs)


def _block(
    setup: Setup, dtype: np.dtype, origin: Origin, x: np.ndarray, y: np.ndarray
) -> np.ndarray:
    with setup.blocks(origin, x, y) as (comparison, a, b):
        scores = all_scores(comparison, a, b, dtype)
    if comparison.task.kinds[0] == "directions" and _are_same(x, y):
        # Precomputed-distance APIs insist on an exact diagonal. A zero row's is exact already.
        np.fill_diagonal(scores, scores.diagonal().round())
    return scores


def _are_same(x: np.ndarray, y: np.ndarray) -> bool:
    return x is y or (
        x.shape == y.shape and np.array_equal(x[:1], y[:1], True) and np.array_equal(x, y, True)
    )


def _both_labels(x: Labelled, y: Labelled, dim: Hashable) -> Labels:
    """The labels of each side's rows. Those of y move to `dim`, and are renamed if they clash."""
    if x.labels is NO_LABELS and y.labels is NO_LABELS:
        return NO_LABELS
    indexes, coords, attrs = dict(NO_LABELS.indexes), dict(NO_LABELS.coords), dict(NO_LABELS.attrs)
    keys = []
    for side, new in ((x, x.dims[0]), (y, dim)):
        old, own, taken = side.dims[0], side.labels, set(coords)
        taken |= {name for d, index in indexes.items() for name in level_names(index, d)}

        def renamed(
            name: Hashable, moved: bool = new != old, taken: set[Hashable] = taken
        ) -> Hashable:
            return f"other_{name}" if name and (moved or name in taken) else name

        if old in own.indexes:
            indexes[new] = own.indexes[old].set_names([renamed(n) for n in own.indexes[old].names])
            attrs |= {new: own.attrs[old]} if old in own.attrs else {}
        for name, coord in own.coords.items():
            if coord.dims == (old,):
                coords[renamed(name)] = xr.Variable((new,), coord.data, coord.attrs)
                keys += [renamed(name)] * (name in own.keys)
    return Labels(indexes, coords, tuple(keys), attrs)
