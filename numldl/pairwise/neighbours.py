"""Each row's nearest neighbours."""

from __future__ import annotations

import math
from functools import partial
from typing import Unpack

import numpy as np
import xarray as xr

from .._checks import fits_in_memory, whole_number
from .._kernels.jit import float_type
from .._kernels.pairs.best import Neighbours, Search, search
from .._kernels.simd.heap import EMPTY
from .._labelled import direction
from .._labelled.align import identifying_index
from .._labelled.arrays import Data
from .._labelled.blocks import Part, map_blocks, reduce_blocks
from .._labelled.faults import Origin
from .._labelled.matching import plain
from .._labelled.results import axis, labelled_result
from .._labelled.several import for_each
from ..metrics.options import PairOptions
from ..metrics.requests import Entry
from ._reading import Setup, any_lazy, read_distributions, read_features


@for_each
def nearest(
    X: Data,
    Y: Data | None = None,
    k: int = 5,
    metric: Entry = "euclidean",
    **options: Unpack[PairOptions],
) -> xr.Dataset:
    """The ``k`` rows of ``Y`` that score best against each row of ``X``, found exactly.

    They are those that sorting the whole matrix would give, with ties going to the lower position.
    The memory is that of the inputs and the result, and lazy input need not fit in it.

    Parameters
    ----------
    X : array_like, DataFrame or DataArray
        ``(sample, class)``: the queries, which are the metric's target.
    Y : array_like, DataFrame or DataArray, optional
        By default ``X``, and then no row is its own neighbour.
    k : int, default 5
        How many neighbours.
    metric : str or callable, default "euclidean"
        Anything that is one column in :func:`score` and has a direction. ``"euclidean"`` and
        ``"cosine"`` take any features, unless options are given; the rest take distributions.
    **options
        As in :func:`pairwise_scores`.

    Returns
    -------
    xarray.Dataset
        ``score`` and ``position`` in ``Y``, and its ``label`` if it has an index, over the rows of
        ``X`` and ``neighbor``, best first. A missing row is nobody's neighbour. Where there is no
        neighbour, as for a missing row itself, the score is NaN and the position is -1.

    Examples
    --------
    >>> found = nearest([[0.0, 0.0], [3.0, 4.0], [0.0, 1.0]], k=1)
    >>> found.position.values.ravel(), found.score.values.ravel().round(2)
    (array([2, 2, 0]), array([1.  , 4.24, 1.  ]))
    """
    name = (
        metric if isinstance(metric, str) else getattr(getattr(metric, "metric", None), "name", "")
    )
    features = name in ("euclidean", "cosine") and not options
    pairs = read_features(X, Y, name) if features else read_distributions(X, Y, metric, options)
    (x, y), request = pairs.arrays, pairs.request
    if math.isnan(request.greater_is_better):
        raise ValueError(
            f"the metric {request.label!r} has no direction: set its attribute greater_is_better"
        )
    available = len(y) - (Y is None)
    if (k := whole_number(k, "k", 1)) > available:
        raise ValueError(f"k is {k}, but there are only {max(available, 0)} rows to choose from")
    if not any_lazy(pairs):
        fits_in_memory(48 * len(x) * k, f"k={k:,} for {len(x):,} rows", "Chunk X with dask.")
    sign = -1 if request.greater_is_better else 1
    bound = request.metric.bound if request.metric and request.eps is None else None
    run = partial(_search, pairs.setup, Search(pairs.setup.comparison, k, sign, bound), Y is None)
    parts = [Part(run, [x[:, None], y[None]])]
    found = reduce_blocks(parts, (1,), Neighbours.merge, partial(_finish, sign), (2, k))

    dims, axes = (pairs.x.dims[0], "neighbor"), [axis("neighbor", range(k))]
    scores = found[:, 0].astype(float_type(x, y) if features else np.float64)
    positions = found[:, 1].astype(np.int64)
    attrs = pairs.attrs | {"metric": request.label, direction.NAME: int(request.greater_is_better)}
    variables = {
        "score": labelled_result(scores, dims, pairs.x, axes, None, attrs, direction.UNTOUCHED),
        "position": labelled_result(positions, dims, pairs.x, axes),
    }
    if (index := identifying_index(pairs.y, pairs.y.dims[0])) is not None:
        values = plain(index.to_flat_index()).to_numpy()
        values = np.append(values, np.array(_NO_LABEL[values.dtype.kind]).astype(values.dtype))
        labels = map_blocks(partial(_labels, values), [positions], k, values.dtype)
        variables["label"] = labelled_result(labels, dims, pairs.x, axes)
    return xr.Dataset(variables)


# What stands where there is no neighbour. The dtype must not depend on whether that happens.
_NO_LABEL = {"O": "", "f": np.nan, "i": -1, "u": -1, "b": False, "M": "NaT", "m": "NaT"}


def _search(
    setup: Setup, job: Search, exclude_own: bool, origin: Origin, x: np.ndarray, y: np.ndarray
) -> Neighbours:
    with setup.blocks(origin, x[:, 0], y[0]) as (comparison, x, y):
        own_first = origin[0] - origin[1] if exclude_own else None
        losses, positions = search(job._replace(comparison=comparison), x, y, own_first)
    np.add(positions, origin[1], out=positions, where=positions != EMPTY)
    return Neighbours(losses, positions)


def _finish(sign: int, found: Neighbours) -> np.ndarray:
    result = np.stack(found, axis=1)
    result[:, 0] *= sign
    result[:, 0] += 0.0  # no -0
    result.swapaxes(1, 2)[found.positions == EMPTY] = np.nan, -1
    return result


def _labels(values: np.ndarray, origin: Origin, positions: np.ndarray) -> np.ndarray:
    return values[positions]
