"""Slicing samples into groups: what a `by` argument means."""

from __future__ import annotations

import copy
from collections.abc import Hashable, Iterable, Mapping
from functools import partial
from typing import NamedTuple, TypeAlias, cast

import numpy as np
import pandas as pd
import xarray as xr
from xarray.groupers import Grouper, UniqueGrouper

from .._kernels.rowwise.labels import UNKNOWN, Lookup
from .align import vector, vector_names
from .arrays import Data, Dims, Labelled, computed, is_lazy
from .blocks import map_blocks
from .factorize import factorized
from .matching import as_index
from .results import Axis, axis
from .scale import Scale, declared, distinct_in
from .single import read_along

By: TypeAlias = Data | Grouper | Mapping[Hashable, Grouper]


class Groups(NamedTuple):
    keys: Labelled  # integers along the reduced dims
    lookup: Lookup  # from those to the groups; any other position is in none
    axis: Axis
    size: int


def read_groups(by: By, frame: Labelled, reduced: Dims, rows: Dims) -> Groups:
    name, values, grouper = _variable_and_grouper(by, frame, reduced)
    given = read_along(values, "by", frame, reduced, rows)
    if not given.dims:
        raise ValueError(
            f"by must vary along {reduced}, but is the single value {given.data.tolist()!r}"
        )
    if is_lazy(given.data) and not _knows_its_groups(grouper):
        raise ValueError(
            "by is lazy, so its groups must be given: use by={name: BinGrouper(edges)} or "
            "UniqueGrouper(labels=...) from xarray.groupers, or compute it first."
        )
    if name is None or (name in rows and name not in reduced):
        name = "group"
    if type(grouper) is UniqueGrouper and grouper.labels is None:
        keys, lookup, labels = distinct(given)
    elif type(grouper) is UniqueGrouper:
        wanted = declared(cast("Iterable[object]", grouper.labels))
        codes = partial(_codes, wanted, given.vocabulary)
        keys, labels = map_blocks(codes, [given.data[..., None]], 1, np.int64)[..., 0], wanted.index
        lookup = Lookup()
    else:
        index = {dim: given.labels.indexes[dim] for dim in {name} & given.labels.indexes.keys()}
        # A grouper remembers what it was last used on, and `reset` would forget its labels too.
        encoded = copy.deepcopy(grouper).factorize(
            xr.DataArray(given.decoded(), index, given.dims, name)
        )
        if encoded.codes.shape != given.data.shape:
            raise ValueError(
                f"by puts a sample in several groups, as overlapping seasons do: {grouper!r:.80}. "
                "Make one call for each set of groups that do not overlap."
            )
        keys, labels, name = encoded.codes.data, encoded.full_index, encoded.codes.name
        keys, lookup = keys.astype(np.int64), Lookup()
    return Groups(Labelled("by", keys, given.dims), lookup, axis(name, labels), len(labels))


def read_clusters(cluster: By, frame: Labelled, reduced: Dims, rows: Dims) -> tuple[Labelled, int]:
    """Each row's cluster, numbered from 0, and their number. Lazy ones are computed."""
    try:
        _, values, _ = _variable_and_grouper(cluster, frame, reduced)
    except ValueError as error:
        raise ValueError(str(error).replace("by ", "cluster ", 1)) from None
    given = read_along(values, "cluster", frame, reduced, rows)
    keys, lookup, labels = distinct(given._replace(data=computed(given.data)))
    codes = lookup.positions(keys).astype(np.int64, copy=False)
    if not given.dims or (codes < 0).any():
        raise ValueError(
            "cluster must have a value for each sample, and none missing: give a sample that "
            "shares no context a cluster of its own"
        )
    return Labelled("cluster", codes, given.dims), len(labels)


def _codes(
    wanted: Scale, vocabulary: pd.Index | None, origin: object, values: np.ndarray
) -> np.ndarray:
    keys, lookup = wanted.lookup(values, vocabulary)
    found = lookup.positions(keys)
    return np.where((found >= 0) & (found < wanted.size) & (found % 1 == 0), found, -1).astype(
        np.int64
    )


def distinct(given: Labelled) -> tuple[np.ndarray, Lookup, pd.Index]:
    """Sorted groups, with missing values in none. Ordered categories keep their order."""
    keys, vocabulary = given.data, given.vocabulary
    if vocabulary is None and keys.dtype.kind in "iu":
        labels = as_index(np.sort(distinct_in(keys)))
        return *Scale(len(labels), labels).lookup(keys), labels
    if vocabulary is None:
        keys, vocabulary = factorized(keys)
    used = np.sort(distinct_in(keys))
    used = used[used >= 0]
    if not given.ordered:
        used = used[np.argsort(pd.factorize(vocabulary[used], sort=True)[0])]
    table = np.full(len(vocabulary) + 1, UNKNOWN)
    table[used] = np.arange(len(used))
    return keys, Lookup(0, table), vocabulary[used]


def _variable_and_grouper(
    by: By, frame: Labelled, reduced: Dims
) -> tuple[Hashable | None, Data, Grouper]:
    grouper: Grouper = UniqueGrouper()
    along = [name for name, c in frame.labels.coords.items() if set(c.dims) & set(reduced)]
    for dim in reduced:
        along += [name for name in vector_names(frame, dim) if name not in along]
    key: object = by
    if isinstance(by, Mapping):
        if len(by) != 1 or not isinstance(only := next(iter(by.values())), Grouper):
            raise ValueError(f"by must map one coordinate's name to its grouper, not be {by!r:.80}")
        key, grouper = next(iter(by)), only
    elif isinstance(by, Grouper):
        candidates = [name for name in along if name not in reduced] or along
        if len(candidates) != 1:
            raise ValueError(
                f"by is a grouper, but of which coordinate? Pass by={{name: grouper}} with one of "
                f"{along}."
            )
        key, grouper = candidates[0], by
    elif not isinstance(by, str):
        return getattr(by, "name", None) or None, by, grouper
    name, _, part = (key, "", "") if key in along else str(key).rpartition(".")
    if name not in along:
        mend = "use .assign_coords()" if frame.named else "pass a value for each sample instead"
        raise ValueError(
            f"by names {key!r}, but the coordinates along {reduced} are {along}: {mend}"
        )
    values = _coordinate(frame, reduced, name)
    if not part:
        return name, values, grouper
    try:
        return part, getattr(values.dt, part), grouper
    except (AttributeError, TypeError):
        raise ValueError(
            f"by names {key!r}, but {name!r} does not hold times with a {part!r}"
        ) from None


def _coordinate(frame: Labelled, reduced: Dims, name: Hashable) -> xr.DataArray:
    if name in frame.labels.coords:
        return xr.DataArray(frame.labels.coords[name])
    dim = next(dim for dim in reduced if name in vector_names(frame, dim))
    labels = vector(frame, dim, name)
    if isinstance(labels, pd.DatetimeIndex):  # an hour or a day is the local one
        labels = labels.tz_localize(None)
    ordered = isinstance(labels, pd.CategoricalIndex)
    return xr.DataArray(labels.array if ordered else labels.to_numpy(), dims=(dim,))


def _knows_its_groups(grouper: Grouper) -> bool:
    return getattr(grouper, "labels", None) is not None or np.ndim(getattr(grouper, "bins", 0)) > 0
