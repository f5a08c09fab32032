"""Building results: DataArrays that line up with their input, and save to netCDF and zarr."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from xarray.indexes import PandasIndex

from .align import level_names
from .arrays import NO_LABELS, Array, Dims, Labelled, is_lazy
from .matching import as_index, is_cftime, plain

# Attributes that keep what no file format has, so that a result can be read as its input was.
LEVEL = "index_level"  # of a coordinate that was this level of a MultiIndex
ZONE = "time_zone"  # of times, which a file holds in UTC or as text

Attrs = Mapping[str, object]


class Coordinate(NamedTuple):
    """One that is no index. Asking a Variable for these takes longer than making another."""

    dims: Dims
    values: Array
    attrs: Attrs


class Axis(NamedTuple):
    """One dim's coordinates, ready to be put on any number of results."""

    dim: Hashable
    indexes: Mapping[Hashable, tuple[PandasIndex, xr.Variable]]
    others: Mapping[Hashable, Coordinate]


def axis(dim: Hashable, labels: Iterable[object], **others: tuple[Array, Attrs]) -> Axis:
    """A new dim, with its labels as a file holds them."""
    index = as_index(labels)
    if isinstance(index, pd.MultiIndex):
        return _levels(dim, index)
    index = plain(index)
    if not (isinstance(index, pd.RangeIndex) or is_cftime(index)):
        values = index.to_numpy(copy=True)
        values.flags.writeable = False  # results share them
        index = pd.Index(values, values.dtype, copy=False)
    coords: dict[Hashable, Coordinate] = {
        name: Coordinate((dim,), *x) for name, x in others.items()
    }
    return Axis(dim, {dim: _indexed(dim, dim, index, index.dtype)}, coords)


def _indexed(
    dim: Hashable, name: Hashable, index: pd.Index, dtype: np.dtype
) -> tuple[PandasIndex, xr.Variable]:
    index = xr.CFTimeIndex(index) if is_cftime(index) and type(index) is pd.Index else index.view()
    index.name = name
    wrapped = PandasIndex(index, dim, dtype, fastpath=True)
    return wrapped, wrapped.create_variables()[name]


def _levels(dim: Hashable, index: pd.MultiIndex) -> Axis:
    levels = {
        name: Coordinate((dim,), plain(index.get_level_values(i)).to_numpy(), {LEVEL: i})
        for i, name in enumerate(level_names(index, dim))
    }
    return Axis(dim, {}, levels)


def _kept_axis(dim: Hashable, name: Hashable, index: pd.Index, attrs: Attrs, own: bool) -> Axis:
    """An input's index. `own` says that the input is a DataArray, which results get added to."""
    if isinstance(index, pd.MultiIndex):
        return _levels(dim, index)
    zone, dtype, as_text = getattr(index, "tz", None), np.dtype(object), False
    if isinstance(index.dtype, np.dtype) and index.dtype.kind != "O":
        dtype = index.dtype
    elif zone is not None:
        attrs, as_text = {**attrs, ZONE: _zone_name(zone)}, own
        index, dtype = (index, dtype) if own else (plain(index), plain(index).dtype)
    elif isinstance(index, pd.IntervalIndex | pd.PeriodIndex):
        as_text = True
    elif _is_text(index) or is_cftime(index):
        index = index.astype(object, copy=False)
    elif (saved := plain(index)).dtype.kind == "O" and (own or not saved.equals(index)):
        as_text = True
    else:
        index, dtype = saved, saved.dtype
    wrapped, variable = _indexed(dim, name, index, dtype)
    if attrs or as_text:  # as text only in a file, so that the result still lines up
        variable.attrs, variable.encoding = attrs, {"dtype": "U"} if as_text else {}
    return Axis(dim, {name: (wrapped, variable)}, {})


def _is_text(index: pd.Index) -> bool:
    """Blanks aside, which a file holds as empty text."""
    return index.inferred_type == "string" or pd.api.types.infer_dtype(index) == "string"


def _zone_name(zone: object) -> str:
    name = str(zone)
    return name if "(" not in name else "dateutil/" + name.split("zoneinfo/")[-1].strip("')")


def labelled_result(
    data: Array,
    dims: Dims,
    source: Labelled | None = None,
    axes: Sequence[Axis] = (),
    name: Hashable | None = None,
    attrs: Attrs | None = None,
    encoding: Attrs | None = None,
) -> xr.DataArray:
    """`data` with the new `axes`, and with the coordinates of `source` that fit its other dims."""
    variables: dict[Hashable, xr.Variable] = {}
    indexes: dict[Hashable, xr.Index] = {}
    if source is not None and source.labels is not NO_LABELS:
        kept = set(dims).difference([new.dim for new in axes])
        axes = [*_kept_axes(source, kept, dims), *axes]
    for _, own, others in axes:
        # Even an index can be renamed, so no two results may hold the same one.
        for key, (shared, coord) in own.items():
            indexes[key] = PandasIndex(
                shared.index.view(), shared.dim, shared.coord_dtype, fastpath=True
            )
            variables[key] = coord.copy(deep=False)
        for key, (along, values, own_attrs) in others.items():
            variables[key] = xr.Variable(along, values.copy(), own_attrs, fastpath=True)
    if len(set(dims)) < len(dims):
        raise ValueError(
            f"the result would have the dims {dims}: rename the input's dim that is repeated there"
        )
    # The usual constructor would check all this again, at several times the cost of a small score.
    variable = xr.Variable(dims, data, attrs, encoding, fastpath=True)
    return xr.DataArray(variable, variables, name=name, indexes=indexes, fastpath=True)


def _kept_axes(source: Labelled, kept: set[Hashable], dims: Dims) -> Iterable[Axis]:
    labels = source.labels
    for key, coord in labels.coords.items():
        if not kept.issuperset(coord.dims) or (key in dims and coord.dims != (key,)):
            continue
        if key in labels.keys and LEVEL not in coord.attrs:
            yield _kept_axis(coord.dims[0], key, as_index(coord.values), coord.attrs, True)
        else:
            yield Axis(None, {}, {key: _savable(coord)})
    for dim, index in labels.indexes.items():
        if dim in kept:
            attrs = labels.attrs.get(dim)
            yield _kept_axis(dim, dim, index, attrs or {}, attrs is not None)


def like(
    source: Labelled, data: Array, original: object, attrs: Attrs | None = None
) -> xr.DataArray:
    """A result with the shape of `source`, and the dim order of the `original` it was read from."""
    dims, attrs = source.dims, {**(attrs or {}), "class_dim": str(source.dims[-1])}
    if isinstance(original, xr.DataArray) and original.dims != dims:
        data, dims = data.transpose([dims.index(dim) for dim in original.dims]), original.dims
    return labelled_result(data, dims, source, attrs=attrs)


def _savable(coord: xr.Variable) -> Coordinate:
    values = coord.data
    if not (
        is_lazy(values) or (isinstance(coord.dtype, np.dtype) and coord.dtype.kind not in "OU")
    ):
        labels = plain(pd.Index(values if coord.ndim == 1 else np.ravel(coord.values)))
        values = labels.to_numpy().reshape(coord.shape)
    return Coordinate(coord.dims, values, coord.attrs)
