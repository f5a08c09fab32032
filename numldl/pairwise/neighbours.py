"""Each row's nearest neighbours."""

from functools import partial
from typing import Unpack

import numpy as np
import xarray as xr

from .._blocks import Origin, is_lazy, map_blocks, reduce_blocks
from .._checks import fits_in_memory, whole_number
from .._input.align import identifying_index
from .._input.arrays import Data
from .._input.indexes import plain
from .._input.keywords import SideKeywords, check_keywords
from .._kernels.jit import float_type
from .._kernels.pairs.best import Bound, Neighbours, Search, search
from .._kernels.simd.heap import EMPTY
from .._output.direction import OF_ONE_METRIC, record_of
from .._output.public import public
from .._output.ranges import UNTOUCHED
from .._output.results import DIRECTION, axis, dataset, labelled_result
from ..scoring.request.parse import OneMetric, parse
from ..scoring.run.block_scorer import BlockScorer
from ._pairs import OF_FEATURES, kernel_operands, plan_pairs


@public(each_model=True)
def nearest(
    X: Data,
    Y: Data | None = None,
    k: int = 5,
    metric: OneMetric = "euclidean",
    **options: Unpack[SideKeywords],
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
        ``"cosine"`` take any features, unless a kind is given; the rest take distributions.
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
    name = metric if isinstance(metric, str) else getattr(getattr(metric, "metric", 0), "name", "")
    keywords = check_keywords(options)
    if features := name in OF_FEATURES and keywords.target_kind is keywords.pred_kind is None:
        keywords = OF_FEATURES[name]._replace(
            class_dim=keywords.class_dim, classes=keywords.classes
        )
    plan = plan_pairs(X, Y, parse(metric), keywords)
    x, y, request = plan.x, plan.y, plan.request
    ((rows, others),) = plan.inputs.pairs
    better = request.metric.greater_is_better
    if better is None:
        raise ValueError(
            f"the metric {request.label!r} has no direction: set its attribute greater_is_better"
        )
    available = len(y) - (Y is None)
    k = whole_number(k, "k", 1)
    if k > available:
        raise ValueError(f"k is {k}, but there are only {max(available, 0)} rows to choose from")
    if not (is_lazy(x) or is_lazy(y)):
        fits_in_memory(48 * len(x) * k, f"k={k:,} for {len(x):,} rows", "Chunk X with dask.")
    sign = -1 if better else 1
    bound = None if "eps" in dict(request.fixed) else request.metric.bound
    parts = [(partial(_search, plan.scorer, k, sign, bound, Y is None), [x[:, None], y[None]])]
    found = reduce_blocks(parts, (1,), Neighbours.merge, partial(_finish, sign), (2, k))

    dims = rows.dims[0], "neighbor"
    axes = [axis("neighbor", range(k))]
    scores = found[:, 0].astype(float_type(x, y) if features else np.float64)
    positions = found[:, 1].astype(np.int64)
    attrs = plan.attrs | {"metric": request.label, DIRECTION: int(better)}
    attrs |= record_of(OF_ONE_METRIC[better].coords[DIRECTION].attrs, dims)
    variables = {
        "score": labelled_result(scores, dims, rows, axes, None, attrs, UNTOUCHED),
        "position": labelled_result(positions, dims, rows, axes),
    }
    if (index := identifying_index(others, others.dims[0])) is not None:
        values = plain(index.to_flat_index()).to_numpy()
        values = np.append(values, np.array(_NO_LABEL[values.dtype.kind]).astype(values.dtype))
        labels = map_blocks(partial(_labels, values), [positions], k, values.dtype)
        variables["label"] = labelled_result(labels, dims, rows, axes)
    return dataset(variables)


# What stands where there is no neighbour. The dtype must not depend on whether that happens.
_NO_LABEL = {"O": "", "f": np.nan, "i": -1, "u": -1, "b": False, "M": "NaT", "m": "NaT"}


def _search(
    scorer: BlockScorer,
    k: int,
    sign: int,
    bound: Bound | None,
    exclude_self: bool,
    origin: Origin,
    *blocks: np.ndarray,
) -> Neighbours:
    with kernel_operands(scorer, origin, blocks[0][:, 0], blocks[1][0]) as (comparison, x, y):
        first_self = origin[0] - origin[1] if exclude_self else None
        losses, positions = search(Search(comparison, k, sign, bound), x, y, first_self)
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
