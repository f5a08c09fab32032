"""The columns of a dask DataFrame, whose partitions are of unknown lengths until they are read."""

import sys
from collections.abc import Callable, Sequence
from typing import TypeGuard
from uuid import uuid4

import numpy as np
import pandas as pd
lazy import dask
lazy import dask.dataframe as dd
lazy from dask.dataframe import DataFrame, Series
lazy from dask.delayed import Delayed

from .text import how_to_parse, is_listed


def is_partitioned(x: object) -> TypeGuard[Series | DataFrame]:
    """Whether `x` is a dask DataFrame or Series. This does not import dask."""
    dd = sys.modules.get("dask.dataframe")
    return bool(dd) and isinstance(x, (getattr(dd, "Series", ()), getattr(dd, "DataFrame", ())))


def holds_rows(x: Series | DataFrame) -> bool:
    """Whether it has several numbers a row. dask gives text a dtype of its own."""
    return x.ndim == 2 or x.dtype.type in (list, dict, np.object_, type(None))


def each_partition(function: Callable[..., object], columns: Sequence[Series]) -> list[Delayed]:
    """`function(number, *parts)` for each partition, whose columns are read together and once."""
    options = {"meta": (None, object), "enforce_metadata": False, "transform_divisions": False}
    # dask would otherwise join partitions, by how few columns each query reads.
    with dask.config.set({"optimization.tune.active": False}):
        mapped = dd.map_partitions(_OnParts(function), *map(_as_arrow, columns), **options)
        return list(mapped.to_delayed())


class _OnParts:
    """It has a name of its own, which spares dask the hashing of all that the function holds."""

    def __init__(self, function: Callable[..., object]) -> None:
        self._function = function
        self._token = uuid4().hex

    def __call__(self, *parts: pd.Series, partition_info: dict[str, int]) -> object:
        return self._function(partition_info["number"], *map(refuse_lists_as_text, parts))

    def __dask_tokenize__(self) -> str:
        return self._token


def index_and_lengths(x: Series | DataFrame) -> tuple[pd.Index, list[int]]:
    """The whole index and each partition's length. Of Parquet files, no other column is read."""
    first, *others = dask.compute(*each_partition(lambda _, index: index, [x.index]))
    lengths = [len(index) for index in (first, *others)]
    return first.append(others), lengths


def refuse_lists_as_text(x: pd.Series) -> pd.Series:
    if isinstance(x, pd.Series) and isinstance(x.dtype, pd.StringDtype):
        some = x.iloc[:100].dropna().tolist()
        if some and all(map(is_listed, some)):
            raise ValueError(
                f"the column {x.name!r} holds text such as {some[0][:30]!r}. dask makes that of "
                "lists, unless the frame is made within "
                "dask.config.set({'dataframe.convert-string': False}). If it is from a CSV file, "
                f"parse each partition, with {how_to_parse(some[0])}."
            )
    return x


def _as_arrow(x: Series) -> Series:
    """By default dask makes an array of each list in a Parquet file, which takes ten times as long.

    So columns that come straight from the files, where no one else sees them, stay Arrow's.
    """
    *selections, reader = x.expr.walk()
    straight = all(type(step).__name__ == "Projection" for step in selections)
    if not (straight and type(reader).__name__.startswith("ReadParquet")):
        return x
    kwargs = reader.operand("kwargs") | {"dtype_backend": "pyarrow"}
    arrow = reader.substitute_parameters({"kwargs": kwargs, "_dataset_info_cache": None})
    # The new reader lists the folder again, but the frame is of the files that it was made of.
    if arrow._dataset_info["checksum"] != reader._dataset_info["checksum"]:
        return x
    return type(x)(x.expr.substitute(reader, arrow) if selections else arrow)
