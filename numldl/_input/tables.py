"""polars and Arrow input as its pandas twin, through narwhals. Neither library needs the other."""

import sys
from typing import Any, cast

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from narwhals.stable.v2.typing import IntoSeries
lazy import pyarrow as pa
lazy from pyarrow.compute import list_flatten, list_value_length, run_end_decode

from .._packed import PackedMatrix, pack_lists
from .arrays import Labelled, as_numbers

type Twin = pd.DataFrame | pd.Series | np.ndarray | PackedMatrix


def pandas_labels(x: object) -> tuple[object, pd.Index | None, pd.Index | None]:
    """An Arrow table without the index that pandas stored in it, that index, and its columns."""
    arrow = sys.modules.get("pyarrow")
    if arrow is None or not isinstance(x, arrow.Table | arrow.RecordBatch):
        return x, None, None
    table = arrow.table(x)
    levels = (table.schema.pandas_metadata or {}).get("index_columns") or []
    stored = [level for level in levels if isinstance(level, str)]
    if not levels or not set(stored) <= set(table.column_names):
        return x, None, None
    if stored:
        index = table.select(stored).to_pandas().index
    else:
        index = pd.RangeIndex(**{key: levels[0][key] for key in ("start", "stop", "step", "name")})
    columns = table.slice(0, 0).to_pandas().columns
    # A range no longer labels the rows of a table that has been cut.
    return table.drop_columns(stored), index if len(index) == len(table) else None, columns


def of_dataset(column: Any) -> Any:
    """A Hugging Face column as Arrow's, unless a transform of the user's makes its rows."""
    source = column.source
    if not hasattr(source, "format") or source.format["type"] == "custom":
        return list(column)
    values = source.data.column(column.column_name)
    order = source._indices
    return values if order is None else values.take(order.column(0))


def as_pandas(x: object, name: str) -> Twin | None:
    """The twin, or None if `x` is no table or column."""
    if (arrow := sys.modules.get("pyarrow")) is not None:  # narwhals takes only chunked data
        x = arrow.chunked_array([x]) if isinstance(x, arrow.Array) else x
        x = arrow.table(x) if isinstance(x, arrow.RecordBatch) else x
    wrapped = nw.from_native(x, pass_through=True, allow_series=True)
    if isinstance(wrapped, nw.LazyFrame):
        polars = wrapped.implementation.is_polars()
        raise _in_batches(name, "frame.collect_batches()" if polars else "its batches")
    if isinstance(x, getattr(sys.modules.get("pyarrow.dataset"), "Dataset", ())):
        raise _in_batches(name, "dataset.to_batches()")
    if isinstance(wrapped, nw.Series):
        return _column(wrapped, name)
    if not isinstance(wrapped, nw.DataFrame):
        return None
    if wrapped.shape[1] == 1 and wrapped.schema.dtypes()[0].is_nested():
        return _column(wrapped[:, 0], name)
    if wrapped.shape[1] > 1 and all(dtype.is_float() for dtype in wrapped.schema.dtypes()):
        return pd.DataFrame(wrapped.to_numpy(), columns=wrapped.columns, copy=False)
    return pd.DataFrame({key: _column(wrapped.get_column(key), name) for key in wrapped.columns})


def _in_batches(name: str, batches: str) -> ValueError:
    return ValueError(
        f"{name} is a lazy table. Read its files with dask.dataframe.read_parquet, or loop:\n"
        "    total = numldl.Accumulator(metrics)\n"
        f"    for batch in {batches}:\n"
        '        total.update(batch["label"], batch["probabilities"])\n'
        "    total.compute()"
    )


def _column(column: nw.Series[IntoSeries], name: str) -> Twin:
    dtype = column.dtype
    if dtype == nw.Unknown and column.null_count() == len(column):
        return pd.Series([None] * len(column), dtype=object)
    if dtype == nw.Unknown and column.implementation.is_pyarrow():
        return _rare_arrow_column(column, name)
    if isinstance(dtype, nw.Map):
        return pd.Series(_dicts(column), dtype=object)
    if isinstance(dtype, nw.Struct):
        fields = {field.name: column.struct.field(field.name) for field in dtype.fields}
        return pd.DataFrame({key: _column(field, name) for key, field in fields.items()})
    if isinstance(dtype, nw.List | nw.Array):
        return _list_column(column, name)
    if (scale := _ordered_categories(column)) is not None:
        return pd.Series(pd.Categorical(column.to_list(), scale, ordered=True))
    if column.null_count() and (dtype.is_integer() or dtype == nw.Boolean):  # floats would round
        filled = column.fill_null(False if dtype == nw.Boolean else 0)
        values = pd.array(filled.to_numpy(), copy=True)
        values[column.is_null().to_numpy()] = None
        return pd.Series(values)
    if dtype == nw.Categorical:
        return pd.Series(column.to_list(), dtype=object)
    values = (column.cast(nw.Datetime("ms")) if dtype == nw.Date else column).to_numpy()
    series = pd.Series(values, dtype=values.dtype, copy=False)
    zone = getattr(dtype, "time_zone", None)
    return series.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else series


def _ordered_categories(column: nw.Series[IntoSeries]) -> list[object] | None:
    """Each chunk of an Arrow column has its own, which give a scale only if one has them all."""
    if isinstance(column.dtype, nw.Enum):
        return list(column.dtype.categories)
    if column.dtype != nw.Categorical or not nw.is_ordered_categorical(column):
        return None
    if not column.implementation.is_pyarrow():
        return column.cat.get_categories().to_list()
    claims = [chunk.dictionary.to_pylist() for chunk in cast(Any, column.to_native()).chunks]
    scale: list[object] = max(claims, key=len, default=[])
    agree = all(claim == [x for x in scale if x in set(claim)] for claim in claims)
    return scale if agree else None


def _dicts(column: nw.Series[IntoSeries]) -> list[object]:
    if not column.implementation.is_pyarrow():
        return column.to_list()
    return cast(Any, column.to_native()).to_pylist(maps_as_pydicts="strict")


def _rare_arrow_column(column: nw.Series[IntoSeries], name: str) -> Twin:
    """A column of a type that narwhals does not know, which is read like its nearest kin."""
    native: Any = column.to_native()
    if pa.types.is_list_view(native.type) or pa.types.is_large_list_view(native.type):
        return _list_column(column, name)
    if pa.types.is_run_end_encoded(native.type):
        return _column(nw.from_native(run_end_decode(native), series_only=True), name)
    if isinstance(native.type, pa.BaseExtensionType) and native.type.storage_type.num_fields:
        if len(getattr(native.type, "shape", ())) > 1:
            raise ValueError(f"{name} has a matrix in each cell: give each row one list of numbers")
        storage = pa.chunked_array([x.storage for x in native.chunks], native.type.storage_type)
        return _column(nw.from_native(storage, series_only=True), name)
    if native.type.num_fields:
        raise ValueError(f"{name} has the Arrow type {native.type}: cast it to a list or a struct")
    return native.to_pandas()


def _list_column(column: nw.Series[IntoSeries], name: str) -> np.ndarray | PackedMatrix:
    """A column with a distribution in each cell. A null or empty cell is a missing row."""
    native = column.to_native()
    if column.implementation.is_polars():
        lists = native.arr if column.dtype == nw.Array else native.list  # type: ignore[attr-defined]
        lengths = lists.len().fill_null(0).to_numpy()
        flat = (native if lengths.all() else native.filter(lengths > 0)).explode()  # type: ignore[union-attr]
    else:
        lengths, flat = list_value_length(native), list_flatten(native)
        lengths = (lengths.fill_null(0) if lengths.null_count else lengths).to_numpy()
    values = flat.to_numpy()
    if not lengths.any():  # polars may explode nothing into one null
        values = values[:0]
    if values.ndim > 1 or (values.dtype == object and len(values) and np.ndim(values[0])):
        raise ValueError(f"{name} has lists of lists: give each row one list of numbers")
    if values.dtype == object:
        values = as_numbers(Labelled(name, values, (0,))).data
    return pack_lists(values, lengths.astype(np.int32, copy=False))
