"""Comparing labels by equality alone. pandas also finds 5 in (0, 18], or a date in its text."""

import datetime
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import lru_cache

import numpy as np
import pandas as pd

_FEW = 16  # labels. pandas takes longer to start on so few than Python takes to finish.


def as_index(labels: Iterable[object]) -> pd.Index:
    """An index of exactly these labels."""
    if isinstance(labels, pd.Index | range):
        return pd.Index(labels) if isinstance(labels, range) else labels
    if hasattr(labels, "__array__"):
        array = np.asarray(labels)
        if array.dtype.kind in "iubmM":
            return pd.Index(array.astype(array.dtype.newbyteorder("="), copy=False))
        labels = array.tolist()
    items = list(labels)
    if all(type(item) is str for item in items):
        return _of_words(tuple(items)) if len(items) <= _FEW else pd.Index(items, dtype=object)
    index = pd.Index(items, tupleize_cols=False)
    rounded = index.dtype.kind == "f" and (abs(index) >= 2**53).any()
    return pd.Index(items, dtype=object) if rounded else index


@lru_cache(maxsize=64)
def _of_words(words: tuple[object, ...]) -> pd.Index:
    return pd.Index(words, dtype=object)


def positions_in(index: pd.Index, labels: pd.Index) -> np.ndarray:
    """Where each label is in an index of distinct ones, or -1."""
    found = _positions(index, labels)
    if (found < 0).any():  # one side may have been through a file
        saved = plain(index), plain(labels)
        if (saved[0] is not index or saved[1] is not labels) and saved[0].is_unique:
            return np.where(found < 0, _positions(*saved), found)
    return found


def _positions(index: pd.Index, labels: pd.Index) -> np.ndarray:
    if index.nlevels != labels.nlevels:
        return np.full(len(labels), -1)
    many = len(index) + len(labels) > _FEW
    if index.nlevels > 1 or (many and _family(index) == _family(labels) != "other"):
        return index.get_indexer(labels)
    known = {_key(label): i for i, label in enumerate(index.tolist())}
    return np.array([known.get(_key(label), -1) for label in labels.tolist()], np.intp)


def _family(index: pd.Index) -> str:
    """A name for the type of the labels. Within one family, pandas compares exactly."""
    if isinstance(index.dtype, np.dtype | pd.DatetimeTZDtype) and index.dtype != object:
        return str(index.dtype.kind)
    return "text" if index.inferred_type == "string" else "other"


def _key(label: Hashable) -> Hashable:
    if type(label) in (str, int):
        return label
    if pd.api.types.is_scalar(label) and pd.isna(label):
        return None
    return pd.Timestamp(label) if isinstance(label, datetime.date | np.datetime64) else label


def same(first: pd.Index, second: pd.Index) -> bool:
    """Whether they have equal labels in equal order."""
    if first is second or first.equals(second):
        return True
    return len(first) == len(second) and plain(first).equals(plain(second))


def plain(index: pd.Index) -> pd.Index:
    """The labels as a file holds them: NumPy numbers, times or Python strings."""
    if isinstance(index, pd.MultiIndex):
        levels = [index.get_level_values(i) for i in range(index.nlevels)]
        return pd.MultiIndex.from_arrays([plain(level) for level in levels])
    if isinstance(index, pd.CategoricalIndex):
        index = pd.Index(np.asarray(index))
    if isinstance(index, pd.DatetimeIndex):
        return index if index.tz is None else index.tz_convert(None)
    if is_cftime(index) or (isinstance(index.dtype, np.dtype) and index.dtype != object):
        return index
    if index.dtype == object and pd.api.types.infer_dtype(index, skipna=False) == "string":
        return index
    if pd.api.types.infer_dtype(index) not in ("string", "empty"):
        values = pd.Index(index.to_numpy(object, na_value=np.nan).tolist(), tupleize_cols=False)
        if values.dtype.kind in "iufbmM":
            return plain(values)
        index = pd.Index([str(label) for label in index], dtype=object)
    return index.astype(object).fillna("") if index.hasnans else index.astype(object, copy=False)


def sorts_by_nature(labels: pd.Index) -> bool:
    return labels.inferred_type.startswith(("date", "time", "period", "interval"))


def is_ordered(index: pd.Index) -> bool:
    return isinstance(index, pd.CategoricalIndex) and bool(index.ordered)


def with_order(index: pd.Index, categories: Iterable[object]) -> pd.Index:
    """The labels as ordered categories, unless some of them are not among those."""
    scale = as_index(categories)
    codes = positions_in(scale, index)
    if is_ordered(index) or ((codes < 0) & index.notna() & (index != "")).any():
        return index
    return pd.CategoricalIndex(pd.Categorical.from_codes(codes, scale, True), name=index.name)


def is_cftime(index: pd.Index) -> bool:
    return index.dtype == object and len(index) > 0 and "cftime" in type(index.values[0]).__module__


def few(labels: pd.Index, most: int = 4) -> str:
    shown = ", ".join(map(repr, labels[:most].tolist()))
    return f"[{shown}{', ...' if len(labels) > most else ''}]"


def place(
    dims: Sequence[Hashable],
    origin: Sequence[int],
    index: Sequence[int],
    indexes: Mapping[Hashable, pd.Index] = frozendict(),
) -> str:
    """Word an index in a block as " at model 'cnn', sample 17". A dim of None is left out."""
    parts = []
    for dim, start, i in zip(dims, origin, index, strict=False):
        label = indexes[dim][[start + i]].tolist()[0] if dim in indexes else int(start + i)
        parts += [] if dim is None else [f"{dim} {label!r}"]
    return f" at {', '.join(parts)}" if parts else ""
