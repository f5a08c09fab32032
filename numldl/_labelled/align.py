"""Matching arguments by label. xarray's own alignment would drop what does not match."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from .arrays import Dims, Labelled, read, require_dims


def align(first: Labelled, second: Labelled, dims: Dims) -> None:
    """Put `second` in the order of `first` along `dims`, and give each the other's labels there."""
    for dim in dims:
        ours, theirs = first.indexes.get(dim), second.indexes.get(dim)
        if ours is not None and theirs is not None:
            if not ours.equals(theirs):
                second.take(dim, reordering(ours, theirs, first.name, second.name, dim))
        elif first.size(dim) != second.size(dim):
            raise ValueError(
                f"{first.name} has {first.size(dim)} entries along {dim!r} and {second.name} has "
                f"{second.size(dim)} (shapes {first.data.shape} and {second.data.shape}). "
                "Unlabelled distributions need their classes last; to pass one class a sample, "
                "use a 1-D integer target or the kind 'labels'."
            )
        elif theirs is not None:
            first.indexes[dim] = theirs
        elif ours is not None:
            second.indexes[dim] = ours


def reordering(
    wanted: pd.Index, given: pd.Index, first: str, second: str, dim: Hashable
) -> np.ndarray:
    """Where each wanted label is among the given ones, which must be the same set."""
    for name, index in ((first, wanted), (second, given)):
        if not index.is_unique:
            raise ValueError(
                f"{name} repeats the {dim!r} labels {few(index[index.duplicated()].unique())}, so "
                f"it cannot be matched by label. Make them unique, or give {first} and {second} "
                "the same index."
            )
    positions = (
        given.get_indexer(wanted) if given.nlevels == wanted.nlevels else np.full(len(wanted), -1)
    )
    if len(wanted) == len(given) and (positions >= 0).all():
        return positions
    only_first, only_second = wanted[positions < 0], given.delete(positions[positions >= 0])
    raise ValueError(
        f"{first} and {second} have different {dim!r} labels: only {first} has {few(only_first)}, "
        f"and only {second} has {few(only_second)}. Rename labels that mean the same. To use just "
        "the shared ones, call "
        f'xr.align({first}, {second}, join="inner"), or {second}.sel({{{dim!r}: labels}}).'
    )


def few(labels: Any, most: int = 4) -> str:
    shown = ", ".join(map(repr, labels[:most].tolist()))
    return f"[{shown}{', ...' if len(labels) > most else ''}]"


def read_along(x: Any, name: str, frame: Labelled, dims: Dims) -> Labelled:
    """An argument with a value for each row of `frame`. Unlabelled, it broadcasts over `dims`."""
    result = read(x, name)
    if not result.named:
        shape = result.data.shape
        if len(shape) > len(dims):
            raise ValueError(
                f"{name} has shape {shape}, which does not broadcast over the dims {dims}"
            )
        result.name_dims(dims[len(dims) - len(shape) :])
        if len(shape) > 1 and 1 in shape and not result.indexes:
            result.dims = tuple(dim for dim, n in zip(result.dims, shape, strict=True) if n != 1)
            result.data = result.data.squeeze()
    require_dims(result.dims, frame.dims, name)
    for dim in result.dims:
        if dim not in result.indexes and result.size(dim) != frame.size(dim):
            raise ValueError(
                f"{name} needs {frame.size(dim)} entries along {dim!r}, but has {result.size(dim)}"
            )
    align(frame, result, result.dims)
    return result


def merged_coords(first: Labelled, second: Labelled) -> dict[Hashable, xr.Variable]:
    """Both arguments' other coordinates, less those on which they visibly disagree."""
    merged = second.coords | first.coords
    for name in first.coords.keys() & second.coords.keys():
        ours, theirs = first.coords[name], second.coords[name]
        if not (ours.chunks or theirs.chunks or ours.equals(theirs)):
            del merged[name]
    return merged
