"""Distances and scores between all pairs of rows."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from ._checks import fits_in_memory, one_of
from ._kernels.distances import cosines, euclidean_distances
from ._kernels.jit import float_type
from ._kernels.rowwise.tiling import MAX_CHUNK
from ._labelled import faults
from ._labelled.align import align
from ._labelled.arrays import Labelled, is_lazy, read_rows
from ._labelled.blocks import outer_blocks
from ._labelled.classes import Scale
from ._labelled.results import labelled_result
from .metrics.job import Job
from .metrics.options import EPS
from .metrics.scoring import prepare
from .metrics.selection import parse, select

_CHUNK_ROWS = 4096  # a lazy result's blocks are at most 134 MB


def pairwise_euclidean(X: Any, Y: Any = None) -> xr.DataArray:
    """The Euclidean distance between each row of ``X`` and each row of ``Y``.

    It keeps its digits for rows that are nearly equal or far from the origin.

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
    x, y = _matrices(X, Y)
    return _all_pairs(
        partial(_anywhere, euclidean_distances), x, y, float_type(x.data, y.data), "euclidean", {}
    )


def pairwise_cosine(X: Any, Y: Any = None, mode: str = "similarity") -> xr.DataArray:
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
    function = partial(
        _anywhere, partial(cosines, one_of(mode, "mode", ("similarity", "distance")))
    )
    x, y = _matrices(X, Y)
    return _all_pairs(function, x, y, float_type(x.data, y.data), "cosine", {"mode": mode})


def pairwise_scores(
    X: Any,
    Y: Any = None,
    metric: Any = "kl_divergence",
    *,
    class_dim: Hashable | None = None,
    eps: float = EPS,
    validate: bool = True,
) -> xr.DataArray:
    """A row metric between each row of ``X``, as the target, and each row of ``Y``.

    Parameters
    ----------
    X, Y : array_like, DataFrame or DataArray
        Distributions, ``(sample, class)``. ``Y`` is by default ``X``. A row with NaN scores NaN.
    metric : str or callable, default "kl_divergence"
        Anything that is one column in :func:`score`, such as ``"top_k@2"``.
    class_dim, eps, validate
        As in :func:`score`.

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
    x, y = _matrices(X, Y, class_dim)
    requests, width = parse(metric), x.data.shape[1]
    selection = select(requests, width)
    if len(selection.columns) != 1 or selection.label_columns:
        raise ValueError(
            f"metric must be one row metric, such as 'canberra' or 'top_k@2', not {metric!r}"
        )
    nothing = np.empty((0, width))
    _, job = prepare((x.name, y.name), nothing, nothing, requests, eps=eps, validate=validate)
    # Each row is checked once, not once for each pair.
    job = replace(
        job,
        settings=job.settings._replace(all_pairs=True),
        scale=Scale(width, x.indexes.get(x.dims[1])),
    )
    function = partial(_scores, job, (x.dims, y.dims))
    return _all_pairs(
        function, x, y, np.dtype(np.float64), selection.columns[0].label, {"eps": job.settings.eps}
    )


def _matrices(X: Any, Y: Any, last_dim: Hashable | None = None) -> tuple[Labelled, Labelled]:
    any_named = hasattr(X, "dims") or hasattr(Y, "dims")

    def matrix(given: Any, name: str) -> Labelled:
        dims = getattr(given, "dims", ())
        last = last_dim if last_dim is not None or "feature" not in dims else "feature"
        rows = read_rows(given, name, last if dims or not any_named else None)
        if len(rows.dims) != 2:
            raise ValueError(
                f"{name} must be a matrix, but has shape {rows.data.shape}: one row is [row]"
            )
        return rows

    x = matrix(X, "X")
    if Y is None:
        return x, x
    y = matrix(Y, "Y")
    for one, other in ((y, x), (x, y)):
        if not one.named:
            one.name_dims(other.dims)
    if x.dims[1] != y.dims[1]:
        raise ValueError(
            f"X has the columns {x.dims[1]!r} and Y has {y.dims[1]!r}: use .rename() or "
            ".transpose()"
        )
    align(x, y, x.dims[1:])
    return x, y


def _all_pairs(
    function: Callable[..., np.ndarray],
    x: Labelled,
    y: Labelled,
    dtype: np.dtype,
    name: str,
    attrs: dict[str, Any],
) -> xr.DataArray:
    if not (is_lazy(x.data) or is_lazy(y.data)):
        shape = f"{len(x.data):,} x {len(y.data):,}"
        mend = "Chunk X with dask, as in X.chunk(sample=4096), then reduce or write the result."
        fits_in_memory(len(x.data) * len(y.data) * dtype.itemsize, f"the {shape} result", mend)
    data = outer_blocks(function, x.data, y.data, dtype, _CHUNK_ROWS)
    rows, columns = x.dims[0], y.dims[0]
    both = Labelled(name, data, (rows, f"other_{columns}" if columns == rows else columns))
    for side, dim in zip((x, y), both.dims, strict=True):
        if side.dims[0] in side.indexes:
            index = side.indexes[side.dims[0]]
            both.indexes[dim] = (
                index
                if dim == side.dims[0]
                else index.set_names([n and f"other_{n}" for n in index.names])
            )
        for key, coord in side.coords.items():
            if coord.dims == side.dims[:1]:
                label = f"other_{key}" if key in both.coords or dim != side.dims[0] else key
                both.coords[label] = xr.Variable((dim,), coord.data, coord.attrs)
    return labelled_result(data, both.dims, both, (), name, attrs)


def _anywhere(
    function: Callable[..., np.ndarray], origin: Any, x: np.ndarray, y: np.ndarray
) -> np.ndarray:
    return function(x, y)


def _scores(job: Job, dims: Any, origin: Any, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    if job.settings.validate:
        for arguments in zip(job.names, dims, np.reshape(origin, (2, 1)), (x, y), strict=True):
            faults.check_distributions(*arguments)
    missing = [np.isnan(rows).any(axis=1) for rows in (x, y)]
    # Rows are read many times, so give them the layout that needs no transposing.
    arrange = np.asfortranarray if x.shape[1] <= MAX_CHUNK else np.ascontiguousarray
    x, y = arrange(x), arrange(y)
    scores = job.table(origin, x[:, None], y[None])[..., 0]
    scores[missing[0]] = scores[:, missing[1]] = np.nan
    return scores
