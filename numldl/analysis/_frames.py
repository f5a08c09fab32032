"""Reading a DataFrame of scores, wide or long, as a DataArray."""

import math
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
import xarray as xr

from .._checks import fits_in_memory
from .._input.arrays import Variable
from .._input.indexes import few
from .._output.results import DIRECTION
from ..scoring.plan.units import folds_in
from ._tables import Scores, is_table
lazy from .._input.tables import as_pandas

_KNOWN_KEYS = ("metric", "dataset")


def as_table(
    scores: Scores | pd.DataFrame, values: Hashable, model_dim: Hashable, dims: Sequence[Hashable]
) -> Scores:
    """A frame's keys are `model_dim`, any of `dims`, "metric" and "dataset", and at most one more.

    A wide frame has a column for each model. A long one has its scores in the column `values`.
    """
    if not is_table(scores):
        return _from_frame(_as_pandas(scores), values, model_dim, dims)
    if values is not None:
        raise ValueError("values names a column of a DataFrame, but scores is none: leave it out")
    return scores


def _from_frame(
    table: pd.DataFrame, values: Hashable, model_dim: Hashable, dims: Sequence[Hashable]
) -> xr.DataArray:
    folds = folds_in((*table.index.names, *table.columns)) if values and "fold" in dims else None
    wanted = list(dict.fromkeys([*_KNOWN_KEYS, *dims, folds or model_dim, model_dim]))
    if values is None and DIRECTION in table.columns and len(table.columns) == 2:
        (values,) = table.columns.drop(DIRECTION)  # as to_dataframe() gives it
    if values is None and model_dim in table.columns:
        raise ValueError(
            f"scores has a column {model_dim!r}, so it has a row for each score: name the column "
            f"of scores in values=, one of {few(table.columns, 8)}"
        )
    if values is None:
        rows = "dataset" if dims[0] in ("fold", ...) else dims[0]
        table = _long(table, model_dim, wanted, rows)
        values = "score"
    table = table.reset_index([name for name in table.index.names if name not in (None, *table)])
    for argument, name in (("values", values), ("model_dim", model_dim)):
        if name not in table.columns:
            raise ValueError(
                f"{argument} is {name!r}, but the columns of scores are {few(table.columns, 8)}"
            )
    keys = [name for name in wanted if name in table.columns]
    if table.duplicated(keys).any():
        keys = [_further_key(table, keys, values), *keys]
    codes, labels = zip(*(pd.factorize(table[x], use_na_sentinel=False) for x in keys), strict=True)
    shape = list(map(len, labels))
    fits_in_memory(8 * math.prod(shape), "scores", "Is a key an id?")
    scores = np.full(shape, np.nan)
    try:
        scores[codes] = table[values].to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"scores must hold numbers, but {error}") from None
    coords = {name: (name, x.to_numpy()) for name, x in zip(keys, labels, strict=True)}
    result = xr.DataArray(scores, coords, keys, values)
    return result.assign_coords(_direction(table, result)) if DIRECTION in table else result


def _further_key(table: pd.DataFrame, keys: list[Hashable], values: Hashable) -> Hashable:
    """The one other column that tells apart the rows with equal keys."""
    known = (*keys, values, DIRECTION)
    candidates = [name for name in table.select_dtypes(exclude="floating") if name not in known]
    varying = [name for name in candidates if table[name].nunique() > 1]
    if len(varying) != 1 or table.duplicated([*varying, *keys]).any():
        raise ValueError(
            f"scores has several rows for the same {keys}. Name the columns that tell them apart "
            "in dim=, or drop the repeated rows."
        )
    return varying[0]


def _direction(table: pd.DataFrame, scores: xr.DataArray) -> dict[Hashable, Variable]:
    """The column that `to_dataframe` makes of the coordinate, where each metric has one value."""
    column = table[DIRECTION].astype(float)
    if "metric" not in scores.dims:
        share = xr.Variable((), column.mean(skipna=False))
    else:
        by_metric = column.groupby(table["metric"].to_numpy()).mean(skipna=False)
        share = xr.Variable(["metric"], by_metric.reindex(scores.get_index("metric")).to_numpy())
    return {DIRECTION: share.where(share % 1 == 0)}


def _as_pandas(frame: object) -> pd.DataFrame:
    twin = frame if isinstance(frame, pd.DataFrame | pd.Series) else as_pandas(frame, "scores")
    if not isinstance(twin, pd.DataFrame | pd.Series):
        raise TypeError(
            f"scores must be a DataArray, a dict of them or a DataFrame, not {type(frame).__name__}"
            ". Wrap an array in xr.DataArray(array, dims=...)."
        )
    return pd.DataFrame(twin)


def _long(
    wide: pd.DataFrame, model_dim: Hashable, keys: list[Hashable], rows: Hashable
) -> pd.DataFrame:
    """Columns that are named as keys label the rows, and so does a first one of text."""
    wide = wide.infer_objects()
    text = [x for x in wide.columns[:1] if x not in wide.select_dtypes(["number", "bool"])]
    labels = [x for x in wide if x in keys or (x in text and wide.index.dtype.kind == "i")]
    if labels:
        wide = wide.set_index(labels, append=any(wide.index.names))
    if wide.index.nlevels == 1 and wide.index.name not in keys:
        wide = wide.rename_axis(rows)
    names = wide.index.names
    if names.count(None) == 1 and "dataset" not in names:
        wide = wide.rename_axis([name or "dataset" for name in names])
    wide = wide.set_axis(wide.columns.to_flat_index(), axis=1)
    return wide.melt(var_name=model_dim, value_name="score", ignore_index=False)
