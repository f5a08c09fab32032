"""Building results: DataArrays that line up with their input, and save to netCDF and zarr."""

import json
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, cast

import numpy as np
import pandas as pd
import xarray as xr
from xarray.indexes import PandasIndex

from .._blocks import DuckArray, is_lazy
from .._input.align import level_names
from .._input.arrays import BLANK, CATEGORIES, LEVEL, NO_LABELS, ZONE, Dims, Labelled, Variable
from .._input.indexes import as_index, is_cftime, is_ordered, plain

DIRECTION = "greater_is_better"
_TEXT = pd.StringDtype("python", na_value=np.nan)

type Attrs = Mapping[str, object]


class Coordinate(NamedTuple):
    """The parts of a coordinate, from which each result gets one of its own."""

    dims: Dims
    values: DuckArray | PandasIndex
    attrs: Attrs | None = None
    encoding: Attrs | None = None


class Axis(NamedTuple):
    """One dim's coordinates, ready to be put on any number of results."""

    dim: Hashable
    coords: Mapping[Hashable, Coordinate]
    size: int = 1


class _OneDirection(xr.Variable[tuple[()], Any, Hashable]):
    """A scalar direction, which must not keep two metrics' results out of one Dataset.

    xarray merges by these methods, but concatenates by `equals`, which tells directions apart.
    """

    __slots__ = ()

    def broadcast_equals(self, other: object, equiv: object = None) -> bool:
        return not np.ndim(other)  # type: ignore[arg-type]

    no_conflicts = broadcast_equals

    def set_dims(self, dim: Mapping[Hashable, int], shape: object = None) -> Variable:
        return super().set_dims(dim, shape) if len(dim) else self  # a merge begins with this

    def to_base_variable(self) -> Self:
        return self  # xarray's constructors call this on every coordinate


def axis(
    dim: Hashable,
    labels: Iterable[object],
    others: Mapping[Hashable, Coordinate] = frozendict(),
    attrs: Attrs = frozendict(),
) -> Axis:
    """A new dim, with its labels as a file holds them."""
    index = as_index(labels)
    if isinstance(index, pd.MultiIndex):
        return Axis(dim, _levels(dim, index), len(index))
    attrs = {**attrs, **_order_of(index)}
    index = plain(index)
    dtype = index.dtype
    if _is_text(index):  # with objects, xarray would test each copy of it for being dates
        index, dtype = index.astype(_TEXT), np.dtype(object)
    elif not (isinstance(index, pd.RangeIndex) or is_cftime(index)):
        values = index.to_numpy(copy=True)
        values.flags.writeable = False  # results share them
        dtype = values.dtype
        index = pd.Index(values, dtype, copy=False)
    own = Coordinate((dim,), _as_index(dim, dim, index, dtype), attrs)
    return Axis(dim, {dim: own, **others}, len(index))


def _order_of(index: pd.Index) -> dict[str, object]:
    """The attribute that keeps the order of ordered categories. Times have theirs by nature."""
    categories = plain(index.categories) if is_ordered(index) else None
    if categories is None or categories.dtype.kind in "mM" or is_cftime(categories):
        return {}
    return {CATEGORIES: json.dumps(categories.tolist())}


def _blanks_of(index: pd.Index) -> dict[str, object]:
    return {BLANK: 1} if index.hasnans else {}


def _as_index(name: Hashable, dim: Hashable, index: pd.Index, dtype: np.dtype) -> PandasIndex:
    return PandasIndex(index.rename(name), dim, dtype)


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
    was_plain = CATEGORIES in attrs
    attrs = {**attrs, **_order_of(index)}
    if was_plain:
        index = plain(index)
    zone = getattr(index, "tz", None)
    if zone is not None:
        attrs[ZONE] = _zone_name(zone)
    index, as_text = _for_results(index, from_xarray)
    of_numpy = isinstance(index.dtype, np.dtype)
    dtype = index.dtype if of_numpy else np.dtype(object)
    # Labels become text only in a file, so that the result still lines up with its input.
    encoding = {"dtype": "U"} if as_text else {}
    return {name: Coordinate((dim,), _as_index(name, dim, index, dtype), attrs, encoding)}


def _for_results(index: pd.Index, from_xarray: bool) -> tuple[pd.Index, bool]:
    """The labels that a result has for these, and whether a file must hold them as text."""
    if isinstance(index.dtype, np.dtype) and index.dtype.kind != "O":
        return index, False
    if getattr(index, "tz", None) is not None:
        return (index, True) if from_xarray else (plain(index), False)
    if isinstance(index, pd.IntervalIndex | pd.PeriodIndex):
        return index, True
    if _is_text(index) or is_cftime(index):
        return index.astype(object, copy=False), False
    saved = plain(index)
    if saved.dtype.kind == "O" and (from_xarray or not saved.equals(index)):
        return index, True
    return saved, False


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
    return Labeller(dims, coords, name, attrs or {}, encoding or {})


@dataclass
class Labeller:
    """Labels arrays of one shape. No two of its results share anything that can be changed."""

    dims: Dims
    coords: Mapping[Hashable, Coordinate]
    name: Hashable | None
    attrs: Attrs
    encoding: Attrs
    _used: bool = False
    _template: xr.DataArray | None = None

    def __call__(self, data: DuckArray) -> xr.DataArray:
        if not self._used:  # most label a single array, for which a template would not pay
            self._used = True
            return self._fill(self._outline(data))
        # Copying a template takes a quarter of the time that xarray's constructor does.
        if self._template is None:
            self._template = self._outline(_placeholder(data.shape))
        return self._fill(self._template.copy(deep=False, data=data))

    def _outline(self, data: DuckArray) -> xr.DataArray:
        """A result whose coordinates lack their values, unless they are indexes.

        xarray's constructor would copy each object among those values, one by one.
        """
        variables: dict[Hashable, Variable] = {}
        indexes: dict[Hashable, PandasIndex] = {}
        for name, (dims, values, attrs, encoding) in self.coords.items():
            if isinstance(values, PandasIndex):
                indexes[name] = values.copy(deep=False)
                variables[name] = values.create_variables()[name]
            elif name == DIRECTION and not dims and not is_lazy(values):
                variables[name] = _OneDirection(dims, _placeholder(()))
            else:
                variables[name] = xr.Variable(dims, _placeholder(values.shape))
            variables[name].attrs = attrs or {}
            variables[name].encoding = encoding or {}
        result = xr.DataArray(data, xr.Coordinates(variables, indexes), self.dims, attrs=self.attrs)
        result.name = self.name  # the constructor would name it after a dask array
        result.encoding = self.encoding
        return result

    def _fill(self, outline: xr.DataArray) -> xr.DataArray:
        """Give an outline its own copies of the coordinates' values."""
        variables, indexes = outline.coords.variables, outline.xindexes
        for name, coord in self.coords.items():
            if isinstance(coord.values, PandasIndex):
                # An index cannot be written to, but it can be renamed.
                cast(PandasIndex, indexes[name]).index = coord.values.index.view()
            else:
                variables[name].data = coord.values.copy()
        return outline


def _placeholder(shape: tuple[int, ...]) -> np.ndarray:
    return np.zeros(shape, bool)  # its pages take no memory, since nothing writes to them


def _kept_coords(source: Labelled, kept: set[Hashable], dims: Dims) -> dict[Hashable, Coordinate]:
    labels = source.labels
    coords: dict[Hashable, Coordinate] = {}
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
    dims = source.dims
    attrs = {**(attrs or {}), "class_dim": str(dims[-1])}
    order = original.dims if isinstance(original, xr.DataArray) else dims
    if type(class_dim) is int and not source.named:
        at = class_dim % len(dims)
        order = (*dims[:at], dims[-1], *dims[at:-1])
    if order != dims:
        data = data.transpose([dims.index(dim) for dim in order])
    return labelled_result(data, order, source, attrs=attrs)


def _savable(coord: Variable) -> Coordinate:
    values = coord.data
    if is_lazy(values) or (isinstance(coord.dtype, np.dtype) and coord.dtype.kind not in "OU"):
        return Coordinate(coord.dims, values, coord.attrs)
    labels = pd.Index(values if coord.ndim == 1 else np.ravel(coord.values))
    attrs = {**coord.attrs, **_order_of(labels), **_blanks_of(labels)}
    return Coordinate(coord.dims, plain(labels).to_numpy().reshape(coord.shape), attrs)
