"""Building results: DataArrays whose coordinates save to netCDF and zarr."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from xarray.indexes import PandasIndex

from .arrays import Dims, Labelled


class Axis(NamedTuple):
    """One dim's coordinates, ready to be put on any number of results."""

    dim: Hashable
    lookup: PandasIndex | None
    variables: dict[Hashable, xr.Variable]


def axis(dim: Hashable, labels: Any, **others: Any) -> Axis:
    index = labels if isinstance(labels, pd.Index) else pd.Index(labels)
    variables: dict[Hashable, xr.Variable] = {
        name: xr.Variable((dim,), np.asarray(x), fastpath=True) for name, x in others.items()
    }
    if isinstance(index, pd.MultiIndex):  # no file format has these: keep the levels
        for i, name in enumerate(index.names):
            level = _savable(index.get_level_values(i)).to_numpy()
            variables[name or f"{dim}_level_{i}"] = xr.Variable((dim,), level)
        return Axis(dim, None, variables)
    index = _savable(index).rename(dim)
    wrapped = PandasIndex(index, dim, index.dtype)
    return Axis(dim, wrapped, wrapped.create_variables() | variables)


def labelled_result(
    data: Any,
    dims: Dims,
    source: Labelled | None = None,
    axes: Iterable[Axis] = (),
    name: Hashable | None = None,
    attrs: dict[str, Any] | None = None,
) -> xr.DataArray:
    """`data` with the new `axes`, and with the coordinates of `source` that fit its other dims."""
    variables: dict[Hashable, xr.Variable] = {}
    indexes = {}
    if source is not None and (source.indexes or source.coords):
        axes = list(axes)
        kept = set(dims) - {new.dim for new in axes}
        for key, coord in source.coords.items():
            if kept.issuperset(coord.dims) and (key not in dims or coord.dims == (key,)):
                variables[key] = _savable_variable(coord)
        axes = [axis(dim, index) for dim, index in source.indexes.items() if dim in kept] + axes
    for dim, index, own in axes:
        for key, coord in own.items():
            # An index is immutable, but another coordinate's values must not be shared.
            variables[key] = coord.copy(deep=key != dim)
        if index is not None:
            indexes[dim] = index
    if len(set(dims)) < len(dims):
        raise ValueError(
            f"the result would have the dims {dims}: rename the input's dim that is repeated there"
        )
    # The usual constructor would check all this again, at several times the cost of a small score.
    variable = xr.Variable(dims, data, attrs, fastpath=True)
    return xr.DataArray(variable, variables, name=name, indexes=indexes, fastpath=True)


def like(
    source: Labelled, data: Any, original: Any, attrs: dict[str, Any] | None = None
) -> xr.DataArray:
    """A result with the shape of `source`, and the dim order of the `original` it was read from."""
    dims = source.dims
    if source.named and original.dims != dims:
        data, dims = data.transpose([dims.index(dim) for dim in original.dims]), original.dims
    return labelled_result(data, dims, source, attrs=attrs)


def _savable(index: pd.Index) -> pd.Index:
    """The same labels as NumPy numbers, times or Python strings."""
    if isinstance(index, pd.CategoricalIndex):
        index = pd.Index(np.asarray(index))
    if isinstance(index, pd.DatetimeIndex):
        return index if index.tz is None else index.tz_convert(None)
    if isinstance(index.dtype, np.dtype) and index.dtype != object:
        return index
    if pd.api.types.infer_dtype(index) not in ("string", "empty"):
        plain = pd.Index(index.to_numpy(object, na_value=np.nan).tolist(), tupleize_cols=False)
        if plain.dtype.kind in "iufb":
            return plain
        index = pd.Index([str(label) for label in index], dtype=object)
    return index.astype(object).fillna("") if index.hasnans else index.astype(object)


def _savable_variable(coord: xr.Variable) -> xr.Variable:
    if coord.chunks or (isinstance(coord.dtype, np.dtype) and coord.dtype.kind not in "OU"):
        return xr.Variable(coord.dims, coord.data, dict(coord.attrs), fastpath=True)
    labels = _savable(pd.Index(coord.data if coord.ndim == 1 else np.ravel(coord.values)))
    return xr.Variable(
        coord.dims, labels.to_numpy().reshape(coord.shape), dict(coord.attrs), fastpath=True
    )
