"""The ways to get one interval: at once, as a stream of sorted rows, and through dask."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa

import numldl as nl

N_BATCHES, N_PARTITIONS = 8, 3


class Trial(NamedTuple):
    """One data set of a setting."""

    ways: dict[str, Callable]  # each gives a result with one interval
    truth: float
    standard: Callable  # gives the ends of the method that a textbook has


def of_rows(target, pred, metric, sorted_by, *, baseline=None, column=0, along=None, **options):
    """`along` has any weights or clusters. Batches and partitions come in the worst order."""
    order = np.argsort(sorted_by, kind="stable")
    arrays = {"target": target, **(pred if baseline else {"pred": pred}), **(along or {})}
    arrays_in_order = {name: x[order] for name, x in arrays.items()}

    def arguments(columns):
        sides = {name: columns[name] for name in pred} if baseline else columns["pred"]
        return (columns["target"], sides), {name: columns[name] for name in along or ()}

    def at_once(columns):
        sides, others = arguments(columns)
        return nl.bootstrap(*sides, metric, baseline=baseline, **others, **options)

    def as_stream():
        total = nl.Accumulator(metric, intervals=True, **options)
        for rows in np.array_split(np.arange(len(order)), N_BATCHES):
            sides, others = arguments({name: x[rows] for name, x in arrays_in_order.items()})
            total.update(*sides, **others)
        return total.bootstrap(baseline)

    def through_dask():
        frame = pd.DataFrame({name: _as_column(x) for name, x in arrays_in_order.items()})
        with dask.config.set(scheduler="synchronous"):
            return at_once(dd.from_pandas(frame, N_PARTITIONS))

    ways = {"at once": partial(at_once, arrays), "stream": as_stream, "dask": through_dask}
    if options.get("skill"):  # a stream has none
        del ways["stream"]
    return {name: lambda way=way: way().isel(metric=column) for name, way in ways.items()}


def _as_column(x):
    if x.ndim == 1:
        return x
    offsets = np.arange(0, x.size + 1, x.shape[1], np.int32)
    return pd.arrays.ArrowExtensionArray(pa.ListArray.from_arrays(offsets, x.ravel()))


def of_table(function, table, *arguments, **options):
    """A table of scores has no stream."""

    def through_dask():
        chunks = {table.dims[-1]: -(-table.shape[-1] // N_PARTITIONS)}
        return function(table.chunk(chunks), *arguments, **options).compute(scheduler="synchronous")

    return {"at once": partial(function, table, *arguments, **options), "dask": through_dask}
