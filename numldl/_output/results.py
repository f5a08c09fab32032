"""Building results: DataArrays that line up with their input, and save to netCDF and zarr."""

import json
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from xarray.core.indexing import PandasIndexingAdapter
from xarray.indexes import PandasIndex

from .._blocks import DuckArray, is_lazy
from .._input.align import level_names
from .._input.arrays import BLANK, CATEGORIES, LEVEL, NO_LABELS, ZONE, Dims, Labelled
from .._input.indexes import as_index, is_cftime, is_ordered, plain

DIRECTION = "greater_is_better"

Attrs = Mapping[str, object]
Labeller = Callable[[DuckArray], xr.DataArray]


class Coordinate(NamedTuple):
    """The parts of a coordinate. Making a Variable of these is faster than copying one."""

    dims: Dims
    values: DuckArray | PandasIndexingAdapter  # the latter makes it an index
    attrs: Attrs | None = None
    encoding: Attrs | None = None


class Axis(NamedTuple):
    """One dim's coordinates, ready to be put on any number of results."""

    dim: Hashable
    coords: Mapping[Hashable, Coordinate]


class _OneDirection(xr.Variable):
    """A scalar direction, which must not keep two metrics' results out of one Dataset.

    xarray merges by these methods, but concatenates by `equals`, which tells directions apart.
    """

    __slots__ = ()

    def broadcast_equals(self, other: object, equiv: object = None) -> bool:
        return not np.ndim(other)  # type: ignore[arg-type]

    no_conflicts = broadcast_equals

    def set_dims(self, dim: Mapping[Hashable, int], shape: object = None) -> xr.Variable:
        return super().set_dims(dim, shape) if len(dim) else self  # a merge begins with this


def axis(
    dim: Hashable, labels: Iterable[object], others: Mapping[Hashable, Coordinate] = {}
) -> Axis:
    """A new dim, with its labels as a file holds them."""
    index = as_index(labels)
    if isinstance(index, pd.MultiIndex):
        return Axis(dim, _levels(dim, index))
    attrs, index = _order_of(index), plain(index)
    if not (isinstance(index, pd.RangeIndex) or is_cftime(index)):
        values = index.to_numpy(copy=True)
        values.flags.writeable = False  # results share them
        index = pd.Index(values, values.dtype, copy=False)
    return Axis(dim, {dim: Coordinate((dim,), _as_index(dim, index, index.dtype), attrs), **others})


def _order_of(index: pd.Index) -> dict[str, object]:
    """The attribute that keeps the order of ordered categories. Times have theirs by nature."""
    categories = plain(index.categories) if is_ordered(index) else None
    if categories is None or categories.dtype.kind in "mM" or is_cftime(categories):
        return {}
    return {CATEGORIES: json.dumps(categories.tolist())}


def _blanks_of(index: pd.Index) -> dict[str, object]:
    return {BLANK: 1} if index.hasnans else {}


def _as_index(name: Hashable, index: pd.Index, dtype: np.dtype) -> PandasIndexingAdapter:
    adapter = object.__new__(PandasIndexingAdapter)
    cftime = type(index) is pd.Index and is_cftime(index)
    adapter.array, adapter._dtype = xr.CFTimeIndex(index) if cftime else index.view(), dtype
    adapter.array.name = name
    return adapter


def _levels(dim: Hashable, index: pd.MultiIndex) -> dict[Hashable, Coordinate]:
    levels = {}
    for i, name in enumerate(level_names(index, dim)):
        level = index.get_level_values(i)
        attrs = {LEVEL: i, **_order_of(level), **_blanks_of(level)}
        levels[name] = Coordinate((dim,), plain(level).to_numpy(), attrs)
    return levels


def _kept_index(
    dim: Hashable, name: Hashable, index: pd.Index, attrs: Attrs, from_xarray: bool
) -> dict[Hashable, Coordinate]:
    """An input's index. It keeps its dtype if it is `from_xarray`, so that the two still align."""
    if type(index) is pd.MultiIndex:
        return _levels(dim, index)
    index, attrs = plain(index) if CATEGORIES in attrs else index, {**attrs, **_order_of(index)}
    zone, dtype, as_text = getattr(index, "tz", None), np.dtype(object), False
    if isinstance(index.dtype, np.dtype) and index.dtype.kind != "O":
        dtype = index.dtype
    elif zone is not None:
        attrs, as_text = {**attrs, ZONE: _zone_name(zone)}, from_xarray
        index, dtype = (index, dtype) if from_xarray else (plain(index), plain(index).dtype)
    elif isinstance(index, pd.IntervalIndex | pd.PeriodIndex):
        as_text = True
    elif _is_text(index) or is_cftime(index):
        index = index if index.dtype == object else index.astype(object)
    elif (saved := plain(index)).dtype.kind == "O" and (from_xarray or not saved.equals(index)):
        as_text = True
    else:
        index, dtype = saved, saved.dtype
    # Labels become text only in a file, so that the result still lines up with its input.
    encoding = {"dtype": "U"} if as_text else {}
    return {name: Coordinate((dim,), _as_index(name, index, dtype), attrs, encoding)}


def _is_text(index: pd.Index) -> bool:
    """Whether all but the blanks are text. A file holds those as empty text."""
    return index.inferred_type == "string" or pd.api.types.infer_dtype(index) == "string"


def _zone_name(zone: object) -> str:
    name = str(zone)
    return name if "(" not in name else "dateutil/" + name.split("zoneinfo/")[-1].strip("')")


def labelled_result(
    data: DuckArray,
    dims: Dims,
    source: Labelled | None = None,
    axes: Sequence[Axis] = (),
    name: Hashable | None = None,
    attrs: Attrs | None = None,
    encoding: Attrs | None = None,
) -> xr.DataArray:
    """Label data with the new `axes`, and with the coordinates of `source` that fit the rest."""
    return labeller(dims, source, axes, name, attrs, encoding)(data)


def labeller(
    dims: Dims,
    source: Labelled | None = None,
    axes: Sequence[Axis] = (),
    name: Hashable | None = None,
    attrs: Attrs | None = None,
    encoding: Attrs | None = None,
) -> Labeller:
    """Make a function that labels any number of arrays as `labelled_result` does."""
    if len(dims) > 1 and len(set(dims)) < len(dims):
        raise ValueError(
            f"the result would have the dims {dims}: rename the input's dim that is repeated there"
        )
    coords: dict[Hashable, Coordinate] = {}
    if source is not None and source.labels is not NO_LABELS:
        coords = _kept_coords(source, set(dims).difference([new.dim for new in axes]), dims)
    for new in axes:
        coords.update(new.coords)
    return partial(_result, dims, coords, name, attrs, encoding)


def _result(
    dims: Dims,
    coords: Mapping[Hashable, Coordinate],
    name: Hashable | None,
    attrs: Attrs | None,
    encoding: Attrs | None,
    data: DuckArray,
) -> xr.DataArray:
    variables, indexes = {}, {}
    for key, (along, values, *about) in coords.items():
        kind = xr.Variable
        if isinstance(values, PandasIndexingAdapter):
            # Even an index can be renamed, so no two results may hold the same one.
            indexes[key] = PandasIndex(values.array.view(), along[0], values._dtype, fastpath=True)
            kind = xr.IndexVariable
        elif key == DIRECTION and not along and type(values) is np.ndarray:
            kind, values = _OneDirection, values.copy() if values.flags.writeable else values
        else:
            values = values.copy()
        variables[key] = _variable(kind, along, values, *about)
    data = np.asarray(data) if isinstance(data, np.generic) else data
    result, set_slot = object.__new__(xr.DataArray), object.__setattr__
    set_slot(result, "_variable", _variable(xr.Variable, dims, data, attrs, encoding))
    set_slot(result, "_coords", variables)
    set_slot(result, "_indexes", indexes)
    set_slot(result, "_name", name)
    set_slot(result, "_close", None)
    return result


def _variable(
    kind: type[xr.Variable],
    dims: Dims,
    data: object,
    attrs: Attrs | None,
    encoding: Attrs | None = None,
) -> xr.Variable:
    """The usual constructors would check everything again, and double the cost of a small score."""
    variable = object.__new__(kind)
    variable._dims, variable._data = dims, data  # type: ignore[assignment]
    variable._attrs = dict(attrs) if attrs else None
    variable._encoding = dict(encoding) if encoding else None
    return variable


def _kept_coords(source: Labelled, kept: set[Hashable], dims: Dims) -> dict[Hashable, Coordinate]:
    labels, coords = source.labels, dict[Hashable, Coordinate]()
    for key, coord in labels.coords.items():
        if not kept.issuperset(coord.dims) or (key in dims and coord.dims != (key,)):
            continue
        if key in labels.keys and LEVEL not in coord.attrs:
            coords |= _kept_index(coord.dims[0], key, as_index(coord.values), coord.attrs, True)
        else:
            coords[key] = _savable(coord)
    for dim, index in labels.indexes.items():
        if dim in kept:
            attrs = labels.attrs.get(dim)
            coords |= _kept_index(dim, dim, index, attrs or {}, attrs is not None)
    return coords


def dataset(arrays: Mapping[str, xr.DataArray], attrs: Attrs | None = None) -> xr.Dataset:
    """The first has all the coordinates, which spares xarray the merging of the others'."""
    coords = next(iter(arrays.values())).coords
    return xr.Dataset({name: x.variable for name, x in arrays.items()}, coords, attrs)


def like(
    source: Labelled,
    data: DuckArray,
    original: object,
    attrs: Attrs | None = None,
    class_dim: Hashable | None = None,
) -> xr.DataArray:
    """A result with the shape of `source`, and the dim order of the `original` it was read from."""
    dims, attrs = source.dims, {**(attrs or {}), "class_dim": str(source.dims[-1])}
    order = original.dims if isinstance(original, xr.DataArray) else dims
    if type(class_dim) is int and not source.named:
        at = class_dim % len(dims)
        order = (*dims[:at], dims[-1], *dims[at:-1])
    if order != dims:
        data, dims = data.transpose([dims.index(dim) for dim in order]), order
    return labelled_result(data, dims, source, attrs=attrs)


def _savable(coord: xr.Variable) -> Coordinate:
    values = coord.data
    if is_lazy(values) or (isinstance(coord.dtype, np.dtype) and coord.dtype.kind not in "OU"):
        return Coordinate(coord.dims, values, coord.attrs)
    labels = pd.Index(values if coord.ndim == 1 else np.ravel(coord.values))
    attrs = {**coord.attrs, **_order_of(labels), **_blanks_of(labels)}
    return Coordinate(coord.dims, plain(labels).to_numpy().reshape(coord.shape), attrs)
