"""Reading a table of scores, and reducing it to moments by group."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from .._kernels.moments import Moments, grouped_moments, merge_moments
from .._labelled import faults
from .._labelled.align import read_along
from .._labelled.arrays import Dims, Labelled, as_dims, read, require_dims, require_numbers
from .._labelled.blocks import reduce_blocks
from ._groups import Groups


def read_table(scores: Any, *dims: tuple[Any, str]) -> Labelled:
    """`scores`, which must have each (dim or dims, argument that names it)."""
    if not isinstance(scores, xr.DataArray):
        raise TypeError(
            "scores must be a DataArray, as from score(..., reduction=None), not "
            f"{type(scores).__name__}. Wrap other tables in xr.DataArray(table, dims=...)."
        )
    for dim, argument in dims:
        try:
            require_dims(as_dims(dim), scores.dims, argument)
        except ValueError as error:
            raise ValueError(
                f"{error} of scores. A table needs score(..., reduction=None)."
            ) from None
    named = [name for dim, _ in dims for name in as_dims(dim)]
    if len(set(named)) < len(named):
        raise ValueError(f"dim must name the samples, not the models' dim {named[-1]!r}")
    return require_numbers(read(scores, "scores"))


def direction(scores: xr.DataArray) -> xr.Variable:
    """1 where greater is better, -1 where less is, and NaN where nothing says."""
    if "greater_is_better" in scores.coords:
        known = scores.coords["greater_is_better"].variable
    else:
        # Joined along `metric`, single metrics' results keep only the first one's attrs.
        attrs = {} if "metric" in scores.dims else scores.attrs
        known = xr.Variable((), attrs.get("greater_is_better", np.nan))
    return known.astype(np.float64) * 2 - 1


def reduce_to_statistics(
    table: Labelled,
    reduced: Dims,
    groups: Groups,
    weights: Any,
    statistics: Callable[[Moments], Sequence[np.ndarray]],
    n_statistics: int,
) -> tuple[Any, tuple[Hashable, ...]]:
    """(kept dims..., [group,] statistic), and those dims but the last."""
    given = Labelled("weights", np.ones(()), ())
    if weights is not None:
        given = require_numbers(read_along(weights, "weights", table, reduced))
    arrays = [x.arranged((*table.dims, None)) for x in (table, groups.codes, given)]
    axes, n_groups = tuple(sorted(map(table.dims.index, reduced))), math.prod(groups.shape)
    data = reduce_blocks(
        partial(_block_moments, table.dims, axes, n_groups),
        arrays,
        axes,
        n_groups * len(Moments._fields),
        partial(_finish, statistics),
        n_groups * n_statistics,
        merge_moments,
    )
    dims = (*(dim for dim in table.dims if dim not in reduced), *(new.dim for new in groups.axes))
    return data.reshape(*data.shape[:-1], *groups.shape, n_statistics), dims


def _block_moments(
    dims: Dims, axes: tuple[int, ...], n_groups: int, origin: Any, *blocks: np.ndarray
) -> np.ndarray:
    values, codes, weights = (block[..., 0] for block in blocks)
    weights = weights.astype(np.float64, copy=False)
    for index in np.argwhere(~((weights >= 0) & (weights < np.inf)))[:1].tolist():
        raise faults.bad_weight(faults.place(dims, origin, index, {}), weights[tuple(index)])
    kept = [i for i in range(values.ndim) if i not in axes]
    shape = [values.shape[i] for i in kept]
    flat = (math.prod(shape), math.prod(values.shape[i] for i in axes))
    values, codes, weights = (
        np.broadcast_to(x, values.shape).transpose(*kept, *axes).reshape(flat)
        for x in (values, codes, weights)
    )
    packed = grouped_moments(values, codes, weights, n_groups)
    return packed.reshape(*shape, packed.shape[-1])


def _finish(
    statistics: Callable[[Moments], Sequence[np.ndarray]], packed: np.ndarray
) -> np.ndarray:
    stacked = np.stack(statistics(Moments.unpack(packed)), axis=-1)
    return stacked.reshape(*packed.shape[:-1], math.prod(stacked.shape[-2:]))
