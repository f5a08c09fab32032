"""Reading `by` and `cluster`: the values that put rows into groups."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
import xarray as xr
from xarray.groupers import BinGrouper, Grouper, SeasonGrouper, UniqueGrouper

from .align import labels_named, vector_names
from .arrays import BLANK, CATEGORIES, NO_LABELS, Data, Dims, Labelled, RowLabels
from .containers import is_mapping, restore_index
from .indexes import as_index
from .keywords import By
from .single import read_along


def read_keys(by: By, argument: str, rows: RowLabels) -> list[tuple[Hashable, Labelled, Grouper]]:
    """Each key's name, its values along the reduced dims, and what groups those."""
    along = _names_along(rows)
    if argument == "cluster" and not isinstance(by, Grouper):  # a dim needs no labels for that
        along += [dim for dim in rows.reduced if dim not in along]
    keys = []
    for name, source in _sources(by, argument, along, rows.reduced):
        grouper = source if isinstance(source, Grouper) else UniqueGrouper()
        values: Data = source  # type: ignore[assignment]
        if isinstance(source, Grouper):
            name, values = _look_up(name, argument, rows, along)
        elif isinstance(source, str):
            found, values = _look_up(source, argument, rows, along)
            name = found if name is None else name
        given = read_along(values, argument, rows, in_order=isinstance(source, str | Grouper))
        if not given.dims:
            raise ValueError(
                f"{argument} must vary along {rows.reduced}, but is the single value "
                f"{given.data.tolist()!r}"
            )
        unnamed = name is None or name in rows.kept
        keys.append(("group" if unnamed else name, given, grouper))
    return keys


def _names_along(rows: RowLabels) -> list[Hashable]:
    """Those of the coordinates and index levels along the reduced dims."""
    frame = rows.frame
    if frame.labels is NO_LABELS:
        return []
    names = [name for name, c in frame.labels.coords.items() if set(c.dims) & set(rows.reduced)]
    for dim in rows.reduced:
        names += [name for name in vector_names(frame, dim) if name not in names]
    return names


def require_fixed_groups(argument: str, how: Grouper) -> None:
    """In a stream, a key's groups must not depend on the batch."""
    with_edges = isinstance(how, BinGrouper) and np.ndim(how.bins)
    if not (isinstance(how, UniqueGrouper | SeasonGrouper) or with_edges):
        raise ValueError(
            f"{argument} has {how!r:.80}, which would cut each batch in another way. Give bins "
            "their edges, and for times pass each row's period, as from .to_period('M')."
        )


def _sources(
    by: By, argument: str, along: list[Hashable], reduced: Dims
) -> list[tuple[Hashable | None, object]]:
    """Each key's name if it has one, and its values, its coordinate's name or its grouper."""
    if type(by) is np.ndarray:
        return [(None, by)]
    if is_mapping(by):
        if not by:
            raise ValueError(f"{argument} is an empty dict: give it a key, or pass None")
        return list(by.items())
    if isinstance(by, Grouper):
        candidates = [name for name in along if name not in reduced] or along
        if len(candidates) != 1:
            raise ValueError(
                f"{argument} is a grouper, but of which coordinate? Pass {argument}={{name: "
                f"grouper}} with one of {along}."
            )
        return [(candidates[0], by)]
    if isinstance(by, str):
        return [(None, by)]
    if _is_list_of_names(by, along):
        return [(None, name) for name in by]  # type: ignore[union-attr]
    return [(getattr(by, "name", None) or None, by)]


def _is_list_of_names(by: object, along: list[Hashable]) -> bool:
    """A list has names, and not a value for each row, if it begins with one and none repeats."""
    if not (isinstance(by, list | tuple) and by and isinstance(by[0], str)):
        return False
    begins_with_one = by[0] in along or by[0].rpartition(".")[0] in along
    return begins_with_one and len(set(by)) == len(by)


def _look_up(
    key: Hashable, argument: str, rows: RowLabels, along: list[Hashable]
) -> tuple[Hashable, xr.DataArray]:
    """The name and the values of a coordinate, or of a part of its times."""
    frame, reduced = rows.frame, rows.reduced
    name, _, part = (key, "", "") if key in along else str(key).rpartition(".")
    if name not in along:
        mend = "use .assign_coords()" if frame.named else "pass a value for each sample instead"
        raise ValueError(
            f"{argument} names {key!r}, but the coordinates along {reduced} are {along}: {mend}"
        )
    values = _coordinate(frame, reduced, name)
    if not part:
        return name, values
    try:
        return part, getattr(values.dt, part)
    except AttributeError, TypeError:
        raise ValueError(
            f"{argument} names {key!r}, but {name!r} does not hold times with a {part!r}"
        ) from None


def _coordinate(frame: Labelled, reduced: Dims, name: Hashable) -> xr.DataArray:
    coord = frame.labels.coords.get(name)
    if coord is None and name in reduced and name not in vector_names(frame, name):
        index = frame.labels.indexes.get(name, pd.RangeIndex(frame.size(name)))
        return xr.DataArray(index.to_flat_index().to_numpy(), dims=[name])
    if coord is None:
        dims: Dims = (next(dim for dim in reduced if name in vector_names(frame, dim)),)
        labels = labels_named(frame, dims[0], name)
    elif CATEGORIES in coord.attrs and coord.ndim == 1 and not coord.chunks:
        dims = coord.dims
        labels = restore_index(as_index(coord.values), coord.attrs)
    elif BLANK in coord.attrs and coord.dtype.kind in "OUT":
        return xr.DataArray(coord.astype(object).where(coord != ""))
    else:
        return xr.DataArray(coord)
    if isinstance(labels, pd.DatetimeIndex):  # an hour or a day is the local one
        labels = labels.tz_localize(None)
    categorical = isinstance(labels, pd.CategoricalIndex)
    return xr.DataArray(labels.array if categorical else labels.to_numpy(), dims=dims)
