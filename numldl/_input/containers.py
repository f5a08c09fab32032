"""Taking apart whatever users hold. Values are copied only where they are not yet one array."""

import json
import operator
import struct
import sys
from collections import UserList, deque
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence, Sized
from contextlib import suppress
from dataclasses import replace
from functools import partial, reduce
from itertools import compress
from types import NoneType
from typing import Any, TypeIs

import numpy as np
import pandas as pd
import xarray as xr
lazy import dask.array as da
lazy from dask.dataframe import DataFrame, Series
lazy from scipy.sparse import sparray

from .._blocks import DuckArray, concatenate, is_lazy
from .._checks import fits_in_memory
from .._packed import MISSING, PackedMatrix, are_uneven, is_packed, pack_lists
from .arrays import (
    CATEGORIES,
    LEVEL,
    NO_LABELS,
    SORTED,
    ZONE,
    AxisLabels,
    Data,
    Holder,
    Labelled,
    as_numbers,
)
from .factorize import factorize
from .indexes import as_index, with_order
from .partitioned import (
    each_partition,
    holds_rows,
    index_and_lengths,
    is_partitioned,
    refuse_lists_as_text,
)
from .stacking import stack_inputs
from .tensors import from_tensor
lazy from .tables import as_pandas, of_dataset, pandas_labels

_AXES = [tuple(range(ndim)) for ndim in range(65)]
_FEW_ENTRIES = 1 << 13
_SCALARS = {int, float, str, bool, NoneType}
_STRUCT_CODES: dict[type, str] = {float: "d", int: "q"}
_DTYPES = {"d": np.float64, "q": np.int64}
_PLAIN = {list, tuple, np.ndarray, *_SCALARS}
# Attributes that show an array to be more than its values, with what they are and its nearest kin
_NOT_PLAIN = {
    **dict.fromkeys(["nnz", "nse", "dense_shape"], ("absent entries", "a SciPy sparse array")),
    **dict.fromkeys(["dims", "dimensions"], ("dims", "a DataArray")),
    **dict.fromkeys(["index", "columns", "coords"], ("labels", "a DataFrame or a DataArray")),
    "mask": ("mask", "a NumPy masked array"),
}


def read(x: Data, name: str, absent: float = 0.0) -> Labelled:
    """Take any input apart. A key that a dict lacks gets the value `absent`."""
    return unpack(read_side(x, name, absent))


def unpack(x: Labelled) -> Labelled:
    if not is_packed(x.data):
        return x
    if are_uneven(x.data):
        lengths = x.data.lengths[x.data.lengths != MISSING]
        raise ValueError(
            f"{x.name} has rows of {lengths.min()} and of {lengths.max()} entries, which only the "
            "metrics take, as sides. Here, pass the rows of each length apart."
        )
    fits_in_memory(x.data.size * x.data.dtype.itemsize, x.name, "Pass fewer rows at a time.")
    return x._replace(data=np.asarray(x.data))


def read_side(x: Data, name: str, absent: float = 0.0) -> Labelled:
    """Take any input apart, but leave sparse or unequal rows packed, as the metrics take them."""
    if type(x) is Labelled:  # it has been read already
        return x
    if type(x) is np.ndarray and x.dtype.kind != "V":
        kind = x.dtype.kind
        if kind == "O" and x.ndim == 1 and _holds_rows(x):
            return _read_cells(x, name, absent)
        return Labelled(name, x, _AXES[x.ndim], NO_LABELS, "array", kind != "f")
    values = from_tensor(x)
    if values is not x:
        return read_side(values, name, absent)
    if isinstance(x, xr.DataArray):
        return _read_data_array(x, name)
    if isinstance(x, pd.DataFrame):
        return _read_frame(x, name)
    if isinstance(x, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        return _read_series(x, name, absent)
    if isinstance(x, list | tuple):
        return _read_list(x, name, absent)
    if is_mapping(x):
        if is_models(x):
            raise ValueError(
                f"{name} is a dict of arrays, which cannot be taken here. If the keys are columns, "
                f"pass pd.DataFrame({name}); otherwise pass a DataArray with a dim for them."
            )
        return unpack(_read_list([x], name, absent)).without(0).with_dims((0,))
    if is_lazy(x):
        return _read_lazy(x, name)  # type: ignore[arg-type]
    if is_packed(x):
        return Labelled(name, x, _AXES[x.ndim])
    if _is_sparse(x):
        return read_side(_pack_sparse(x, absent), name)
    if isinstance(x, np.ma.MaskedArray):
        return Labelled(name, _mask_as_nan(x), _AXES[x.ndim], discrete=x.dtype.kind != "f")
    if is_partitioned(x):
        return _read_partitioned(x, name, absent)
    if isinstance(x, np.ndarray | np.generic | float | int | str):
        return _read_array(x, name)
    if isinstance(x, xr.Variable):
        return _read_data_array(xr.DataArray(x), name)
    table = _read_table(x, name, absent)
    if table is not None:
        return table
    if isinstance(x, deque | UserList):
        return _read_list(list(x), name, absent)
    return _read_foreign_array(x, name)


def _read_foreign_array(x: object, name: str) -> Labelled:
    """Another library's array, as of JAX or zarr. It must have nothing that NumPy would drop."""
    for attribute, (what, kin) in _NOT_PLAIN.items():
        if hasattr(x, attribute) and not callable(getattr(x, attribute)):
            raise ValueError(
                f"{name} is a {type(x).__name__}, whose {what} numldl cannot read. Convert it to "
                f"{kin}, or to take its plain values, pass np.asarray({name})."
            )
    values = _as_array(x, name, np.asanyarray)
    if np.ma.isMaskedArray(values):
        return read(values, name)
    return _read_array(np.asarray(values) if values.ndim else x, name)


def _read_table(x: object, name: str, absent: float) -> Labelled | None:
    """A table or a column of polars, Arrow or Hugging Face, if it is one."""
    if isinstance(x, getattr(sys.modules.get("datasets"), "Column", ())):
        return read_side(of_dataset(x), name, absent)
    table, index, columns = pandas_labels(x)
    twin = as_pandas(table, name)
    if twin is None:
        return None
    if isinstance(twin, pd.DataFrame) and columns is not None and len(columns) == twin.shape[1]:
        twin = twin.set_axis(columns, axis=1)
    return _with_rows(read_side(twin, name, absent), index, "table")


def _with_rows(x: Labelled, index: pd.Index | None, holder: Holder) -> Labelled:
    """Give the first dim this index, or none. Dicts stay known as such, whatever held them."""
    indexes = {dim: own for dim, own in x.labels.indexes.items() if dim != 0}
    labels = x.labels._replace(indexes=indexes if index is None else {0: index, **indexes})
    return x._replace(labels=labels, holder="records" if x.holder == "records" else holder)


def _is_sparse(x: object) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and sparse.issparse(x)


def _pack_sparse(x: sparray, absent: float) -> np.ndarray | PackedMatrix:
    """In logits, an entry that is not stored has no probability."""
    rows = x.reshape(-1, x.shape[-1]).tocsr()
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    packed = PackedMatrix.in_turn(rows.data, np.diff(rows.indptr).reshape(x.shape[:-1]), 0)
    return packed.sparse(rows.indices, x.shape[-1], absent if absent < 0 else 0.0).simplified()


def is_mapping(x: object) -> TypeIs[Mapping[Hashable, Any]]:
    """Whether it is read as a dict. A Dataset and SciPy's DOK matrix are mappings of their own."""
    if type(x) is np.ndarray or not isinstance(x, Mapping):
        return False
    return not (isinstance(x, xr.Dataset) or hasattr(x, "nnz"))


def is_models(x: object) -> bool:
    """Whether `x` is `{name: prediction}`, and not one distribution as `{class: number}`."""
    return is_mapping(x) and any(map(_has_entries, x.values()))


def _has_entries(x: object) -> bool:
    return len(x.shape) > 0 if hasattr(x, "shape") else isinstance(x, Sized) and type(x) is not str


def common_keys(*several: Mapping[Hashable, object]) -> list[Hashable]:
    keys = list(several[0])
    if not keys:
        raise ValueError("the Dataset has no variables")
    for other in several[1:]:
        if set(other) != set(keys):
            raise ValueError(
                f"one argument has {keys} and another has {list(other)}, but they must have the "
                "same names. Select the shared ones, or pass one array to use with all."
            )
    return keys


def _as_array(x: object, name: str, convert: Callable[[object], np.ndarray]) -> np.ndarray:
    try:
        return convert(x)
    except (TypeError, ValueError, RuntimeError) as error:
        raise ValueError(f"{name} cannot be read as an array: {error}") from error


def _read_array(x: object, name: str) -> Labelled:
    data = _as_array(x, name, np.asarray)
    if data.ndim == 0 and data.dtype == object:
        raise ValueError(
            f"{name} must be an array, a DataFrame or a DataArray, not {type(x).__name__}"
        )
    if data.dtype.names:  # the fields are labels
        return read(pd.DataFrame(data), name)
    if data.dtype.kind == "V" and data.dtype.name == "bfloat16":
        return Labelled(name, data, _AXES[data.ndim])
    return read(data.astype(np.float32) if data.dtype.kind == "V" else data, name)  # 8-bit floats


def _read_lazy(x: DuckArray, name: str) -> Labelled:
    if np.isnan(x.shape).any():
        raise ValueError(
            f"{name} has chunks of unknown size: call {name}.compute_chunk_sizes() first"
        )
    masked = np.ma.isMaskedArray(x._meta)  # type: ignore[attr-defined]
    data = x.map_blocks(_mask_as_nan) if masked else x  # type: ignore[attr-defined]
    return Labelled(name, data, _AXES[x.ndim], discrete=x.dtype.kind not in "fV")


def _read_partitioned(x: Series | DataFrame, name: str, absent: float) -> Labelled:
    """Only a plain matrix stays lazy, and its index and its first partition are read now."""
    if not holds_rows(x):
        return read_side(refuse_lists_as_text(x.compute()), name, absent)
    index, lengths = index_and_lengths(x)
    parts = [(i, n) for i, n in enumerate(lengths) if n]
    first = read_side(x.partitions[parts[0][0] if parts else 0].compute(), name, absent)
    plain = first.holder != "records" and first.data.dtype != object and not is_packed(first.data)
    if not (parts and plain and first.data.ndim == 2):
        return read_side(x.compute(), name, absent)
    width = first.data.shape[1]
    dtype = np.result_type(first.data.dtype, np.float32)
    blocks = each_partition(partial(_block, name, width, dtype), [x])
    data = concatenate([da.from_delayed(blocks[i], (n, width), dtype) for i, n in parts])
    return first._replace(data=data, labels=AxisLabels({**first.labels.indexes, 0: index}))


def _block(name: str, width: int, dtype: np.dtype, number: int, part: pd.Series) -> np.ndarray:
    name = f"in partition {number}, {name}"
    values = as_numbers(read_side(part, name)).data
    if is_packed(values) or values.shape[1:] != (width,):
        raise ValueError(
            f"{name} has rows without the {width} entries of the first: compute it first"
        )
    return values.astype(dtype, casting="same_kind", copy=False)


def _read_data_array(x: xr.DataArray, name: str) -> Labelled:
    values = read(x.data, name)
    labels = _labels_of(x) if x.coords.variables else values.labels
    coding = values.discrete, values.vocabulary, values.ordered
    return Labelled(name, values.data, x.dims, labels, "xarray", *coding)


def _labels_of(x: xr.DataArray) -> AxisLabels:
    variables, indexed = x.coords.variables, x.xindexes
    attrs = {dim: variables[dim].attrs for dim in x.dims if dim in indexed}
    indexes = {dim: restore_index(indexed[dim].to_pandas_index(), attrs[dim]) for dim in attrs}
    levels = {*indexes, *(level for index in indexes.values() for level in index.names)}
    coords = {key: coord for key, coord in variables.items() if key not in levels}
    keys = [k for k, c in coords.items() if c.ndim == 1 and (k in indexed or LEVEL in c.attrs)]
    keys.sort(key=lambda key: coords[key].attrs.get(LEVEL, 0))
    # Times in UTC stay so in results, as those from pandas do.
    attrs = {d: attrs[d] for d in attrs if not (ZONE in attrs[d] and x[d].dtype.kind == "M")}
    # Items that are no longer sorted have been put in an order on purpose.
    moved = [d for d in attrs if SORTED in attrs[d] and indexes[d].is_monotonic_increasing]
    return AxisLabels(indexes, coords, tuple(keys), attrs, frozenset(moved))


def restore_index(index: pd.Index, attrs: Mapping[Hashable, object]) -> pd.Index:
    """Labels with the zone or the order that they had before they went into a result or a file."""
    if attrs.get(ZONE):
        return pd.to_datetime(index, utc=True).tz_convert(attrs[ZONE])
    return with_order(index, json.loads(str(attrs[CATEGORIES]))) if CATEGORIES in attrs else index


def _read_frame(frame: pd.DataFrame, name: str) -> Labelled:
    labels = AxisLabels({0: frame.index, 1: frame.columns})
    if frame.shape[1] == 1:
        column = _read_series(frame.iloc[:, 0], name, 0.0)
        if column.data.ndim > 1:
            return column
        return column._replace(data=column.data[:, None], dims=(0, 1), labels=labels)
    # Nullable columns would become objects, one by one. `dtypes` is too slow to ask of every frame.
    head = frame if len(frame.index) * len(frame.columns) < _FEW_ENTRIES else frame.iloc[:0]
    values = head.to_numpy()
    if values.dtype == object and all(map(pd.api.types.is_numeric_dtype, frame.dtypes)):
        values = frame.to_numpy(np.float64, na_value=np.nan)
    elif head is not frame:
        values = frame.to_numpy()
    return Labelled(name, values, (0, 1), labels, "pandas", values.dtype.kind != "f")


def _read_series(x: pd.Series, name: str, absent: float) -> Labelled:
    dtype = x.dtype
    if isinstance(dtype, pd.SparseDtype):
        result = read(np.asarray(x), name)
    elif isinstance(dtype, pd.ArrowDtype) and _is_nested(dtype):
        result = read_side(pd.array(x, copy=False).__arrow_array__(), name, absent)
    elif isinstance(dtype, np.dtype) or dtype.type is dict:
        result = read_side(np.asarray(x), name, absent)
    elif pd.api.types.is_numeric_dtype(dtype) and dtype.kind in "iufb":  # nullable, or Arrow's
        values = x.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        gaps = np.asarray(pd.isna(x))
        result = read(np.ma.MaskedArray(values, gaps) if gaps.any() else values, name)
    else:
        result = _read_categories(x, name)
    return _with_rows(result, x.index, "pandas") if isinstance(x, pd.Series) else result


def _is_nested(dtype: pd.ArrowDtype) -> bool:
    """Whether it is of lists of any sort, of maps, or of a dictionary's values."""
    return hasattr(dtype.pyarrow_dtype, "value_type") or hasattr(dtype.pyarrow_dtype, "key_type")


def _read_categories(x: pd.Series, name: str) -> Labelled:
    values = pd.array(x, copy=False)
    if isinstance(x.dtype, pd.CategoricalDtype):
        codes, vocabulary = values.codes, values.categories
    else:
        codes, vocabulary = factorize(values)
    ordered = bool(getattr(x.dtype, "ordered", False))
    return Labelled(name, codes, (0,), discrete=True, vocabulary=vocabulary, ordered=ordered)


def _holds_rows(cells: np.ndarray) -> bool:
    first = next((x for x in cells if not (pd.api.types.is_scalar(x) and pd.isna(x))), None)
    return isinstance(first, list | np.ndarray | Mapping)


def _read_cells(cells: np.ndarray, name: str, absent: float) -> Labelled:
    """A column with a distribution in each cell. An empty cell is a missing row."""
    present = pd.notna(cells)
    rows = _read_list(cells[present].tolist(), name, absent)
    if present.all():
        return rows
    if is_packed(rows.data):
        starts = np.zeros(len(cells), np.int64)
        lengths = np.full(len(cells), MISSING)
        starts[present], lengths[present] = rows.data.starts, rows.data.lengths
        values = rows.data.values.astype(np.result_type(rows.data.dtype, np.float32), copy=False)
        return rows._replace(data=replace(rows.data, values=values, starts=starts, lengths=lengths))
    data = np.full((len(cells), *rows.data.shape[1:]), np.nan)
    data[present] = as_numbers(rows).data
    return rows._replace(data=data, discrete=False)


def _read_list(items: Sequence[Data], name: str, absent: float) -> Labelled:
    types = set(map(type, items))
    if any(issubclass(kind, Mapping) and not hasattr(kind, "nnz") for kind in types):
        return _read_records(items, types, name, absent)
    uneven = _read_uneven(items, types, name) if types - _SCALARS else None
    if uneven is not None:
        return uneven
    if _has_labelled_rows(items, types):
        result = stack_inputs([read(x, f"{name}[{i}]", absent) for i, x in enumerate(items)], name)
        return result._replace(holder="lists") if result.holder in ("array", "lists") else result
    if str in types and not types & {list, tuple, np.ndarray}:
        return read(np.array(items, object), name)
    result = _read_entries(items, name)
    # NumPy would turn a NaN among strings into the label "nan", and round large integers.
    kind = result.data.dtype.kind
    if kind == "U" or (kind == "f" and int in types and _beyond_floats(result.data)):
        return read(np.array(items, object), name)
    return result._replace(holder="lists") if result.data.ndim == 2 else result


def _has_labelled_rows(items: Sequence[Data], types: set[type]) -> bool:
    """Whether its rows, or theirs, may have labels or masks that NumPy would drop."""
    if items and isinstance(items[0], list | tuple) and items[0]:
        types = types | {type(items[0][0])}
    if all(kind in _PLAIN or issubclass(kind, np.generic) for kind in types):
        return False
    return any(hasattr(x, "shape") or isinstance(x, list | tuple) for x in items)


def _read_uneven(items: Sequence[Data], types: set[type], name: str) -> Labelled | None:
    """Pack unlabelled vectors if their lengths differ. None and an empty one are missing rows."""
    if types & (_SCALARS - {NoneType}) or any(hasattr(kind, "to_pandas") for kind in types):
        return None
    if any(issubclass(kind, pd.Series | np.generic) for kind in types):
        return None
    try:
        if NoneType in types:
            items = [() if x is None else x for x in items]
        sizes = list(map(len, items))  # type: ignore[arg-type]
    except TypeError:
        return None
    if len(set(sizes)) < 2:
        return None
    if types <= {list, tuple, NoneType}:
        flat = _read_entries(_flatten(items), name)  # type: ignore[arg-type]
    else:
        rows = list(compress(items, sizes))
        if not types <= _PLAIN:  # to join them as they are would drop their masks
            rows = [read(row, name).decoded() for row in rows]
        flat = _read_array(np.concatenate(rows), name)  # type: ignore[arg-type]
    if flat.data.ndim != 1:
        return None
    if flat.data.dtype.kind == "U":
        raise uneven_sequences(name)
    packed = pack_lists(as_numbers(flat, halves=True).data, _read_entries(sizes, name).data)
    return read_side(packed, name)._replace(holder="lists")


def uneven_sequences(name: str) -> ValueError:
    return ValueError(
        f"{name} has sequences of unequal lengths, where each entry is a sample. Join them, with "
        f"np.concatenate({name}), or pad them and pass the padding as ignore_index."
    )


def _read_records(rows: Sequence[Any], types: set[type], name: str, absent: float) -> Labelled:
    """Dicts from class to number. None is a missing row."""
    if not all(issubclass(kind, Mapping | NoneType) for kind in types):
        raise ValueError(f"{name} mixes dicts with other things: give every row as a dict")
    # These are plain dicts, since a Counter would make up a value for a key that it lacks.
    present = rows if types == {dict} else [dict(row) for row in rows if row is not None]
    _refuse_pipeline_output(present[0], name)
    classes = list(present[0])
    equally_long = len(set(map(len, present))) == 1
    in_one_order = equally_long and _flatten(present) == classes * len(present)
    entries = _of_all_classes(present, classes, in_one_order) if equally_long else None
    if entries is None:
        classes = list(dict.fromkeys(_flatten(present)))
    unordered = frozenset([] if in_one_order else [1])
    labels = AxisLabels({1: as_index(classes)}, unordered=unordered)
    if entries is not None and len(present) == len(rows):
        values = _read_entries(entries, name)
        data = _one_for_each_key(values).reshape(len(rows), len(classes))
        return Labelled(name, data, (0, 1), labels, "records", values.discrete and in_one_order)
    values = as_numbers(_read_entries(_flatten(map(dict.values, present)), name))
    position = {key: i for i, key in enumerate(classes)}
    columns = np.fromiter(map(position.get, _flatten(present)), np.int64)
    lengths = np.array([MISSING if row is None else len(row) for row in rows])
    packed = PackedMatrix.in_turn(_one_for_each_key(values).astype(np.float64), lengths, 0)
    data = packed.sparse(columns, len(classes), absent).simplified()
    return Labelled(name, data, (0, 1), labels, "records")


def _refuse_pipeline_output(record: dict[Hashable, object], name: str) -> None:
    if record.keys() == {"label", "score"} and isinstance(record["label"], str):
        raise ValueError(
            f"{name} has dicts of a label and a score, as a Hugging Face pipeline gives them. Call "
            "that with top_k=None, and pass [{x['label']: x['score'] for x in row} for row in "
            "output]. For the top labels alone, pass [x['label'] for x in output]."
        )


def _of_all_classes(
    rows: Sequence[dict[Hashable, object]], classes: list[Hashable], in_one_order: bool
) -> list[object] | None:
    """Each row's values in the order of the classes, or None if some row has other keys."""
    if in_one_order:
        return _flatten(map(dict.values, rows))
    if len(classes) < 2:
        return None
    try:
        return _flatten(map(operator.itemgetter(*classes), rows))
    except KeyError:
        return None


def _one_for_each_key(values: Labelled) -> np.ndarray:
    if values.data.ndim > 1:
        raise ValueError(f"{values.name} must have one number for each key of its dicts")
    return values.data


def _flatten[T](rows: Iterable[Iterable[T]]) -> list[T]:
    """This takes half as long as a comprehension or `chain`."""
    return reduce(operator.iadd, rows, [])


def _read_entries(entries: Sequence[object], name: str) -> Labelled:
    """NumPy looks at each of Python's numbers twice, and `struct` only once."""
    code = _STRUCT_CODES.get(type(entries[0])) if entries else None
    if code is not None:
        with suppress(struct.error):
            packed = struct.Struct(f"{len(entries)}{code}").pack(*entries)
            return read_side(np.frombuffer(packed, _DTYPES[code]), name)
    return _read_array(entries, name)


def _mask_as_nan(x: np.ndarray) -> np.ndarray:
    """Masked entries as NaN."""
    kind = x.dtype.kind
    if kind == "b" or (kind in "iu" and not _beyond_floats(np.ma.filled(x, 0))):
        x = x.astype(np.float64)
    elif kind not in "fc":
        x = x.astype(object, copy=False)
    return np.ma.filled(x, np.nan)


def _beyond_floats(x: np.ndarray) -> bool:
    return bool(((x >= 2.0**53) | (x <= -(2.0**53))).any())
