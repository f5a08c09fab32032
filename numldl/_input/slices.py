"""Reading `by` and `cluster`: the values that put rows into groups."""

from collections.abc import Hashable, Mapping

import pandas as pd
import xarray as xr
from xarray.groupers import Grouper, UniqueGrouper

from .align import vector, vector_names
from .arrays import CATEGORIES, Data, Dims, Labelled
from .containers import restored
from .indexes import as_index
from .keywords import By
from .single import read_along


def read_keys(
    by: By, argument: str, frame: Labelled, reduced: Dims, rows: Dims
) -> list[tuple[Hashable, Labelled, Grouper]]:
    """Each key's name, its values along the reduced dims, and what groups those."""
    name, values, grouper = _variable_and_grouper(by, argument, frame, reduced)
    given = read_along(values, argument, frame, reduced, rows)
    if not given.dims:
        raise ValueError(
            f"{argument} must vary along {reduced}, but is the single value {given.data.tolist()!r}"
        )
    return [
        (
            "group" if name is None or (name in rows and name not in reduced) else name,
            given,
            grouper,
        )
    ]


def _variable_and_grouper(
    by: By, argument: str, frame: Labelled, reduced: Dims
) -> tuple[Hashable | None, Data, Grouper]:
    grouper: Grouper = UniqueGrouper()
    along = [name for name, c in frame.labels.coords.items() if set(c.dims) & set(reduced)]
    for dim in reduced:
        along += [name for name in vector_names(frame, dim) if name not in along]
    key: object = by
    if isinstance(by, Mapping):
        if len(by) != 1 or not isinstance(only := next(iter(by.values())), Grouper):
            raise ValueError(
                f"{argument} must map one coordinate's name to its grouper, not be {by!r:.80}"
            )
        key, grouper = next(iter(by)), only
    elif isinstance(by, Grouper):
        candidates = [name for name in along if name not in reduced] or along
        if len(candidates) != 1:
            raise ValueError(
                f"{argument} is a grouper, but of which coordinate? Pass {argument}={{name: "
                f"grouper}} with one of {along}."
            )
        key, grouper = candidates[0], by
    elif not isinstance(by, str):
        return getattr(by, "name", None) or None, by, grouper
    name, _, part = (key, "", "") if key in along else str(key).rpartition(".")
    if name not in along:
        mend = "use .assign_coords()" if frame.named else "pass a value for each sample instead"
        raise ValueError(
            f"{argument} names {key!r}, but the coordinates along {reduced} are {along}: {mend}"
        )
    values = _coordinate(frame, reduced, name)
    if not part:
        return name, values, grouper
    try:
        return part, getattr(values.dt, part), grouper
    except (AttributeError, TypeError):
        raise ValueError(
            f"{argument} names {key!r}, but {name!r} does not hold times with a {part!r}"
        ) from None


def _coordinate(frame: Labelled, reduced: Dims, name: Hashable) -> xr.DataArray:
    if (coord := frame.labels.coords.get(name)) is None:
        dims: Dims = (next(dim for dim in reduced if name in vector_names(frame, dim)),)
        labels = vector(frame, dims[0], name)
    elif CATEGORIES in coord.attrs and coord.ndim == 1 and not coord.chunks:
        dims, labels = coord.dims, restored(as_index(coord.values), coord.attrs)
    else:
        return xr.DataArray(coord)
    if isinstance(labels, pd.DatetimeIndex):  # an hour or a day is the local one
        labels = labels.tz_localize(None)
    categorical = isinstance(labels, pd.CategoricalIndex)
    return xr.DataArray(labels.array if categorical else labels.to_numpy(), dims=dims)
