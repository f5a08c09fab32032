"""All that the rules may know of a call: never labels or whole arrays, so they can be cached."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from .arrays import Array, Dims, Labelled, is_lazy

Values = Literal["text", "whole", "zeros and ones", "one-hot", "fractions", "unseen"]
_GLANCE = 256  # entries


class Outline(NamedTuple):
    name: str
    shape: tuple[int, ...]
    dims: Dims | None  # if the caller named them
    indexed: tuple[Hashable, ...]  # the names of its pandas indexes, if it has any
    discrete: bool
    values: Values


class Asked(NamedTuple):
    """What the metrics say about the input."""

    only_hard: bool = False  # all are hard-label metrics
    any_hard: bool = False
    takes_labels: bool = False  # some metric is at home on two vectors of labels
    sets: bool = False  # they compare sets of classes, and not distributions
    in_order: bool = False  # some metric depends on the order of the classes, if only for ties
    ordinal: str | None = None  # the name of one that measures along the scale


class Given(NamedTuple):
    """What the keywords say."""

    target_kind: str | None = None
    pred_kind: str | None = None
    class_dim: Hashable | None = None
    dim: Dims | None = None  # (...,) is all
    ignores: bool = False
    validate: bool = True


def outline(x: Labelled, kind: str | None) -> Outline:
    name, data, dims, labels, holder, discrete, vocabulary, _ = x
    named = holder == "xarray"
    names = () if named or not labels.indexes else tuple([i.name for i in labels.indexes.values()])
    values = "text" if vocabulary is not None else glance(data, kind, discrete)
    return Outline(name, data.shape, dims if named else None, names, discrete, values)


def glance(data: Array, kind: str | None, discrete: bool) -> Values:
    """What the first entries look like, if some rule may ask."""
    if kind is not None or not (discrete or data.ndim < 2 or data.shape[-1] == 1):
        return "unseen"
    if data.dtype.kind in "USTmM":
        return "text"
    if is_lazy(data):
        return "text" if data.dtype == object else "unseen"
    head = data.flat[:_GLANCE]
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


def squeezed(shape: tuple[int, ...]) -> tuple[int, ...]:
    return shape[:-1] if len(shape) > 1 and shape[-1] == 1 else shape
