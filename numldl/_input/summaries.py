"""All that the rules may know of an argument. It has no labels or arrays, so it can be cached."""

from collections.abc import Hashable
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from .._blocks import is_lazy
from .._packed import is_packed
from .arrays import Dims, Labelled

type Values = Literal[
    "text", "whole", "zeros and ones", "one-hot", "fractions", "probabilities", "unseen"
]
_GLANCE = 256  # entries


class ArraySummary(NamedTuple):
    name: str
    shape: tuple[int, ...]
    dims: Dims | None  # if the caller named them
    indexed: tuple[Hashable, ...]  # the names of its pandas indexes, if it has any
    discrete: bool
    values: Values
    keyed: bool  # whether it is of dicts, whose keys are classes


def summary_of(x: Labelled, kind: str | None) -> ArraySummary:
    names = () if x.named else tuple([index.name for index in x.labels.indexes.values()])
    values: Values = "text"
    if x.vocabulary is None:
        values = "unseen" if kind else glance(x.data, kind, x.discrete)
    dims = x.dims if x.named else None
    keyed = x.holder == "records"
    return ArraySummary(x.name, x.data.shape, dims, names, x.discrete, values, keyed)


def glance(data: np.ndarray, kind: str | None, discrete: bool) -> Values:
    """What the first entries look like, if some rule may ask."""
    if kind is not None:
        doubtful = kind in ("logits", "binary_logits") and look_like_probabilities(data, kind)
        return "probabilities" if doubtful else "unseen"
    if not (discrete or data.ndim < 2 or data.shape[-1] == 1):
        return "unseen"
    if data.dtype.kind in "USTmM":
        return "text"
    if type(data) is not np.ndarray and (is_lazy(data) or is_packed(data)):
        return "text" if data.dtype == object else "unseen"
    head = data.flat[:_GLANCE]
    if data.dtype.kind in "iu" and max(head[:8].tolist(), default=0) > 1:
        return "whole"
    if data.dtype == object:
        if not all(isinstance(item, int | float | np.number) for item in head[pd.notna(head)]):
            return "text"
        head = data = head[pd.notna(head)].astype(float)
    elif data.dtype.kind == "V":
        head, data = head.astype(float), data.astype(float)
    elif data.dtype.kind == "c":
        return "fractions"
    if head.dtype.kind == "f" and np.count_nonzero(head > np.floor(head)):
        return "fractions"
    if np.count_nonzero(head > 1) or np.count_nonzero(head < 0):
        return "whole"
    if data.size != max(data.shape, default=1) or np.count_nonzero(head == 1) > 1:
        return "zeros and ones"
    # A long distribution may begin with zeros.
    others = data[(data != 0) & (data == data)]
    if others.dtype.kind == "f" and (others > np.floor(others)).any():
        return "fractions"
    return "one-hot" if others.tolist() == [1] else "zeros and ones"


def look_like_probabilities(logits: np.ndarray, kind: str) -> bool:
    """Whether the first rows, of at least 32 entries, are all distributions."""
    if type(logits) is not np.ndarray or logits.size < 32 or logits.dtype.kind not in "fiubV":
        return False
    for i in range(8):  # real logits seldom get past this
        entry = logits.item(i)
        if entry < 0 or entry > 1:
            return False
    width = 1 if kind.endswith("binary_logits") else logits.shape[-1]
    head = logits.flat[: -(-1024 // width) * width].astype(float).reshape(-1, width)
    head = head[~np.isnan(head).any(axis=1) & (head.any(axis=1) | (width == 1))]  # padding aside
    if head.size < 32 or not head.any() or head.min() < 0 or head.max() > 1:
        return False
    return width == 1 or are_distributions(head)


def are_distributions(rows: np.ndarray) -> bool:
    """Whether a few rows would pass as probabilities."""
    rows = rows.astype(float)
    return bool(((rows >= 0) & (rows <= 1)).all() and (abs(rows.sum(axis=1) - 1) <= 0.05).all())


def without_column_axis(shape: tuple[int, ...]) -> tuple[int, ...]:
    return shape[:-1] if len(shape) > 1 and shape[-1] == 1 else shape
