"""The classes of a comparison: their labels, their values and their order."""

from __future__ import annotations

from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd

from .._kernels.tallies import Lookup, small_integers_in
from .align import few
from .arrays import Labelled, is_lazy


class Scale:
    """`size` classes, with `labels` or else numbered from 0.

    `steps` places them for the ordinal hard-label metrics, if not simply in ascending order.
    """

    def __init__(
        self, size: int, labels: pd.Index | None = None, steps: np.ndarray | None = None
    ) -> None:
        self.size, self.labels, self._steps = size, labels, steps

    @property
    def index(self) -> pd.Index:
        return pd.RangeIndex(self.size) if self.labels is None else self.labels

    @cached_property
    def values(self) -> np.ndarray:
        """The labels as numbers if they all read as numbers, else the positions."""
        numbers = None if self.labels is None else _as_numbers(self.labels)
        return np.arange(float(self.size)) if numbers is None else numbers

    @cached_property
    def order(self) -> np.ndarray | None:
        """The positions by ascending value, or None if they are in that order already."""
        return None if (np.diff(self.values) >= 0).all() else np.argsort(self.values, kind="stable")

    @property
    def steps(self) -> np.ndarray:
        if self._steps is not None:
            return self._steps
        return (
            np.arange(float(self.size))
            if self.order is None
            else np.argsort(self.order).astype(float)
        )

    def positions(self, labels: np.ndarray) -> np.ndarray:
        """Each label's position: NaN if it is missing, and some other number if unknown."""
        if labels.dtype.kind in "iufb" and self.index.equals(pd.RangeIndex(self.size)):
            return labels
        if not self.index.is_unique:
            raise ValueError(
                f"labels cannot be matched to the classes {few(self.index)}, which repeat"
            )
        flat, index = labels.ravel(), self.index
        if "b" in (flat.dtype.kind, index.dtype.kind):  # pandas does not match True with 1
            return self._by_dictionary(flat).reshape(labels.shape)
        found = index.get_indexer(flat.astype(flat.dtype.newbyteorder("="), copy=False))
        unknown = np.flatnonzero(found < 0)
        if len(missing := unknown[pd.isna(flat[unknown])]):
            found = found.astype(np.float64)
            found[missing] = np.nan
        return found.reshape(labels.shape)

    def _by_dictionary(self, labels: np.ndarray) -> np.ndarray:
        codes, distinct = pd.factorize(labels)
        known = {label: i for i, label in enumerate(self.index)}
        return np.array([*(known.get(label, -1) for label in distinct), np.nan])[codes]

    def lookup(self, labels: np.ndarray) -> Lookup:
        """`positions`, left for a kernel to look up where the labels are small integers."""
        index = self.index
        if labels.dtype.kind in "iu" and index.dtype.kind in "iu" and self.size:
            first, last = int(index.min()), int(index.max())
            if last - first < 1 << 16 and last < 1 << 62:
                return Lookup(labels, first, self.positions(np.arange(first, last + 1)))
        return Lookup(self.positions(labels), 0, np.arange(self.size))


@lru_cache(maxsize=64)
def numbered(size: int) -> Scale:
    return Scale(size)


def declared(classes: Any, size: int | None = None) -> Scale:
    """The scale that a `classes` argument gives, in its own order."""
    if isinstance(classes, str | set | frozenset) or np.ndim(classes) != 1:
        raise ValueError(f"classes must be a list of labels in their order, not {classes!r}")
    labels = pd.Index(classes.tolist() if hasattr(classes, "tolist") else classes)
    if not labels.is_unique or labels.hasnans:
        raise ValueError(f"classes must be distinct and not missing, but are {few(labels, 8)}")
    if size is not None and len(labels) != size:
        raise ValueError(
            f"classes must have one label for each of the {size} classes, but has {len(labels)}"
        )
    return Scale(len(labels), labels, np.arange(float(len(labels))))


def discovered(*sides: Labelled) -> Scale:
    """The sorted labels that occur. For lazy labels this takes a pass over them."""
    for side in sides:
        if side.categories is not None:
            return declared(side.categories)
    found = [_distinct(side.data) for side in sides]
    if len({pd.api.types.is_numeric_dtype(labels) for labels in found if len(labels)}) > 1:
        raise ValueError(
            f"{sides[0].name} has the labels {few(found[0])} and {sides[1].name} has "
            f"{few(found[1])}: numbers never match text. Convert one side with .astype()."
        )
    if any(side.dtype != bool for side in found):  # beside numbers, True is 1
        found = [side.astype(int) if side.dtype == bool else side for side in found]
    labels = pd.Index(list({label for side in found for label in side.tolist()}))
    if pd.api.types.infer_dtype(labels).startswith("mixed"):
        raise ValueError(
            f"the labels {few(labels)} are of several types: convert them, or pass classes="
        )
    labels = labels.sort_values()
    if labels.dtype.kind == "f" and not np.array_equal(labels % 1, np.zeros(len(labels))):
        raise ValueError(
            f"the labels {few(labels[labels % 1 != 0])} are not whole numbers. If they are "
            "probabilities, pass a (sample, class) matrix; if they are classes, declare them with "
            "classes=."
        )
    if labels.dtype.kind in "iuf" and len(labels):
        return Scale(len(labels), labels, np.array([float(label - labels[0]) for label in labels]))
    order = Scale(len(labels), labels).order
    return Scale(len(labels), labels if order is None else labels[order])


def _distinct(data: Any) -> pd.Index:
    if is_lazy(data):
        import dask

        parts = dask.compute(*map(dask.delayed(_distinct), data.to_delayed().ravel()))
        return pd.Index(list({label for part in parts for label in part.tolist()}))
    flat = data.reshape(-1)
    found = small_integers_in(flat) if flat.dtype.kind in "iu" else None
    if found is None:
        found = pd.unique(flat.astype(flat.dtype.newbyteorder("="), copy=False))
    return pd.Index(found[~pd.isna(found)].tolist())


def _as_numbers(labels: pd.Index) -> np.ndarray | None:
    if labels.dtype.kind in "mM":
        return None
    try:
        numbers = np.array(labels, dtype=np.float64)
    except (TypeError, ValueError):
        return None
    return numbers if np.isfinite(numbers).all() else None
