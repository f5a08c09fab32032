"""Slicing samples into groups: what a `by` argument means."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from xarray.groupers import Grouper, UniqueGrouper

from .._labelled.align import read_along
from .._labelled.arrays import Dims, Labelled, is_lazy
from .._labelled.results import Axis, axis


class Groups:
    """The groups' `codes` along the reduced dims, and the `axes` that it adds."""

    def __init__(self, by: Any, scores: xr.DataArray, table: Labelled, reduced: Dims) -> None:
        self.codes = Labelled("by", np.zeros((), np.int64), ())
        self.axes: list[Axis] = []
        self.shape: tuple[int, ...] = ()
        if by is None:
            return
        values, grouper = _variable_and_grouper(by, scores, reduced)
        given = read_along(values, "by", table, reduced)
        if not given.dims:
            raise ValueError(
                f"by must vary along {reduced}, but is the single value {given.data.tolist()!r}"
            )
        if is_lazy(given.data) and not _knows_its_groups(grouper):
            raise ValueError(
                "by is lazy, so its groups must be given: use by={name: BinGrouper(edges)} or "
                "UniqueGrouper(labels=...) from xarray.groupers, or compute it first."
            )
        name = getattr(values, "name", None)
        name = "group" if name is None or (name in scores.dims and name not in reduced) else name
        if is_lazy(given.data) or type(grouper) is not UniqueGrouper or grouper.labels is not None:
            index = {
                dim: given.indexes[dim]
                for dim in given.dims
                if dim == name and dim in given.indexes
            }
            encoded = grouper.reset().factorize(xr.DataArray(given.data, index, given.dims, name))
            codes, labels, name = encoded.codes.data, encoded.full_index, encoded.codes.name
        else:
            codes, labels = _factorize(given)
        self.codes = Labelled("by", codes.astype(np.int64), given.dims)
        self.axes, self.shape = [axis(name, labels)], (len(labels),)


def _factorize(given: Labelled) -> tuple[np.ndarray, pd.Index]:
    """Sorted groups, with missing values in none. Ordered categories keep their order."""
    flat = given.data.ravel()
    codes, labels = pd.factorize(
        flat if given.categories is None else pd.Categorical(flat, given.categories), sort=True
    )
    return codes.reshape(given.data.shape), pd.Index(labels)


def _variable_and_grouper(by: Any, scores: xr.DataArray, reduced: Dims) -> tuple[Any, Any]:
    grouper: Any = UniqueGrouper()
    along = [name for name, coord in scores.coords.items() if set(coord.dims) & set(reduced)]
    if isinstance(by, Mapping):
        if len(by) != 1:
            raise ValueError(
                f"by must map one coordinate's name to its grouper, but has {len(by)} entries"
            )
        ((by, grouper),) = by.items()
    elif isinstance(by, Grouper):
        candidates = [name for name in along if name not in reduced] or along
        if len(candidates) != 1:
            raise ValueError(
                f"by is a grouper, but of which coordinate? Pass by={{name: grouper}} with one of "
                f"{along}."
            )
        by, grouper = candidates[0], by
    if isinstance(by, str):
        if by not in along:
            raise ValueError(
                f"by names {by!r}, but the coordinates along {reduced} are {along}: use "
                ".assign_coords()"
            )
        by = scores.coords[by]
    return by, grouper


def _knows_its_groups(grouper: Any) -> bool:
    return getattr(grouper, "labels", None) is not None or np.ndim(getattr(grouper, "bins", 0)) > 0
