"""Any accepted input as one light structure. A DataArray is too slow to build for small calls."""

from __future__ import annotations

import sys
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

Dims = tuple[Hashable, ...]


@dataclass(slots=True)
class Labelled:
    name: str  # the argument's, for messages
    data: Any  # a NumPy or dask array
    dims: Dims  # axis numbers, until the dims have names
    named: bool = False  # whether the caller named the dims
    discrete: bool = False  # integers or text, even if missing values made them floats
    indexes: dict[Hashable, pd.Index] = field(default_factory=dict)
    coords: dict[Hashable, xr.Variable] = field(default_factory=dict)  # other than the indexes
    categories: pd.Index | None = None  # of an ordered categorical

    def size(self, dim: Hashable) -> int:
        return int(self.data.shape[self.dims.index(dim)])

    def name_dims(self, dims: Dims) -> None:
        if self.indexes:
            self.indexes = {dims[self.dims.index(dim)]: i for dim, i in self.indexes.items()}
        self.dims = dims

    def take(self, dim: Hashable, positions: np.ndarray) -> None:
        self.data = self.data[(slice(None),) * self.dims.index(dim) + (positions,)]
        self.coords = {
            k: v.isel({dim: positions}, missing_dims="ignore") for k, v in self.coords.items()
        }
        if dim in self.indexes:
            self.indexes[dim] = self.indexes[dim][positions]

    def arranged(self, dims: Dims) -> Any:
        """The data with these dims in this order. Those it lacks have length 1."""
        if dims == self.dims:
            return self.data
        data = self.data.transpose([self.dims.index(dim) for dim in dims if dim in self.dims])
        return data[(*(slice(None) if dim in self.dims else None for dim in dims), ...)]


def is_lazy(x: Any) -> bool:
    """Whether `x` is a dask array, without importing dask."""
    return type(x) is not np.ndarray and isinstance(
        x, getattr(sys.modules.get("dask.array"), "Array", ())
    )


def default_dims(n: int) -> Dims:
    """Names for the dims in front of the class dim."""
    return (*(f"dim_{i}" for i in range(n - 1)), "sample") if n > 1 else ("sample",) * n


def read(x: Any, name: str) -> Labelled:
    """Take an argument apart, copying its values only where they are not yet one array."""
    if type(x) is np.ndarray:
        return Labelled(name, x, tuple(range(x.ndim)), False, x.dtype.kind != "f")
    if isinstance(x, xr.DataArray):
        result = read(x.data, name)
        result.dims, result.named = x.dims, True
        if variables := x.coords.variables:
            indexed = x.xindexes
            result.indexes = {dim: x.get_index(dim) for dim in x.dims if dim in indexed}
            levels = {level for index in result.indexes.values() for level in index.names}
            result.coords = {
                k: v for k, v in variables.items() if k not in result.indexes and k not in levels
            }
        return result
    if isinstance(x, pd.DataFrame):
        result = read(_frame_values(x), name)
        result.indexes = {0: x.index, 1: x.columns}
        return result
    if isinstance(x, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        return _read_series(x, name)
    if is_lazy(x):
        if np.isnan(x.shape).any():
            raise ValueError(
                f"{name} has chunks of unknown size: call {name}.compute_chunk_sizes() first"
            )
        data = x.map_blocks(_unmasked) if np.ma.isMaskedArray(x._meta) else x
        return Labelled(name, data, tuple(range(x.ndim)), False, x.dtype.kind != "f")
    if np.ma.isMaskedArray(x):
        return Labelled(name, _unmasked(x), tuple(range(x.ndim)), False, x.dtype.kind != "f")
    try:
        data = np.asarray(x)
    except (TypeError, ValueError, RuntimeError) as error:
        raise ValueError(f"{name} cannot be read as an array: {error}") from error
    if data.ndim == 0 and data.dtype == object:
        mend = " Call its .toarray()." if hasattr(x, "toarray") else ""
        raise ValueError(
            f"{name} must be an array, a DataFrame or a DataArray, not {type(x).__name__}.{mend}"
        )
    # NumPy would turn a NaN among strings into the label "nan".
    return read(np.asarray(x, object) if data.dtype.kind == "U" else data, name)


def require_numbers(x: Labelled) -> Labelled:
    kind = x.data.dtype.kind
    if kind in "fiub":
        return x
    if kind != "O" or is_lazy(x.data):
        raise ValueError(
            f"{x.name} must hold real numbers, not {x.data.dtype}: convert it with .astype(float)"
        )
    text = np.frompyfunc(lambda item: isinstance(item, str), 1, 1)(np.atleast_1d(x.data)).astype(
        bool
    )
    if text.any():
        where = np.unravel_index(text.argmax(), text.shape)
        columns = x.indexes.get(x.dims[-1]) if x.data.ndim == 2 else None
        place = "" if columns is None else f" in column {columns[where[1]]!r}"
        raise ValueError(
            f"{x.name} must hold numbers, but has the text "
            f"{np.atleast_1d(x.data)[where]!r}{place}. Select the class columns alone, and convert "
            "numbers that were read as text."
        )
    try:
        x.data = np.where(pd.isna(x.data), np.nan, x.data).astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{x.name} must hold one real number in each entry: {error}") from error
    return x


def read_rows(
    x: Any, name: str, last_dim: Hashable | None = None, default: str = "class"
) -> Labelled:
    """One numeric argument, named, with its class (or feature) dim last."""
    rows = require_numbers(read(x, name))
    if not rows.dims:
        raise ValueError(f"{name} must have at least one dim, but is a single number")
    if not rows.named:
        rows.name_dims((*default_dims(len(rows.dims) - 1), default))
    if last_dim is None:
        last_dim = default if default in rows.dims else rows.dims[-1]
    require_dims([last_dim], rows.dims, "class_dim")
    dims = (*(dim for dim in rows.dims if dim != last_dim), last_dim)
    rows.data, rows.dims = rows.arranged(dims), dims
    if rows.data.shape[-1] == 0:
        raise ValueError(
            f"{name} has no entries along {last_dim!r}: its shape is {rows.data.shape}"
        )
    return rows


def require_dims(wanted: Sequence[Hashable], dims: Dims, argument: str) -> None:
    for dim in wanted:
        if dim not in dims:
            raise ValueError(f"{argument} names {dim!r}, which is not among the dims {dims}")


def as_dims(dim: Any) -> Dims:
    return tuple(dict.fromkeys(dim)) if isinstance(dim, list | tuple | set) else (dim,)


def _frame_values(frame: pd.DataFrame) -> np.ndarray:
    values = frame.to_numpy()
    if values.dtype == object and all(map(pd.api.types.is_numeric_dtype, frame.dtypes)):
        return frame.to_numpy(np.float64, na_value=np.nan)  # nullable columns
    return values


def _read_series(x: Any, name: str) -> Labelled:
    dtype = x.dtype
    if pd.api.types.is_numeric_dtype(dtype) and not isinstance(dtype, np.dtype):  # nullable
        data = (
            x.to_numpy(np.float64, na_value=np.nan)
            if pd.isna(x).any()
            else x.to_numpy(dtype.numpy_dtype)
        )
    else:
        data = np.asarray(x)
    result = Labelled(name, data, (0,), False, not pd.api.types.is_float_dtype(dtype))
    if data.dtype == object and len(data) and isinstance(data[0], list | np.ndarray):
        result = read(data.tolist(), name)  # a column with a distribution in each cell
    if isinstance(x, pd.Series):
        result.indexes = {0: x.index}
    if isinstance(dtype, pd.CategoricalDtype) and dtype.ordered:
        result.categories = dtype.categories
    return result


def _unmasked(x: np.ndarray) -> np.ndarray:
    kind = x.dtype.kind
    dtype = x.dtype if kind in "fc" else np.float64 if kind in "iub" else object
    return np.ma.filled(x.astype(dtype, copy=False), np.nan)
