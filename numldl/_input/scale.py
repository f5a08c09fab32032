"""The classes of a comparison: their labels, their values, and each label's position."""

import copy
import re
from collections.abc import Hashable, Iterable, Mapping
from fractions import Fraction
from functools import cached_property, lru_cache
from numbers import Real

import numpy as np
import pandas as pd

from .._lookup import UNKNOWN, Lookup
from .factorize import factorize
from .indexes import as_index, few, positions_in, same

# Python's float() would also take "6_10", "nan" and other scripts' digits.
_NUMBER = re.compile(r"\s*[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,3})?\s*")
_TABLE_SPAN = 1 << 16
MOST_CACHED = 1024  # classes in a scale that may outlive its call


class Scale:
    """`size` classes, with `labels` or else numbered from 0, in the order of the data.

    `steps` places them on the scale, if they are not one step apart in that order. `doubt` says
    why the scale is not known, if it is not. `gappy` classes could also be their values apart.
    In an `open_ended` one, other rows may have more classes. `values` are those of the classes, if
    not the labels, or a matrix of the caller's own `vectors`.
    """

    # If a mapping named the classes, labels may also be ids, which are positions in these names.
    names_by_id: pd.Index | None = None
    # A blank scale stands in where all the rows are missing, so that none shows the classes.
    blank: bool = False

    def __init__(
        self,
        size: int,
        labels: pd.Index | None = None,
        steps: np.ndarray | None = None,
        doubt: str | None = None,
        gappy: bool = False,
        open_ended: bool = False,
        values: np.ndarray | None = None,
    ) -> None:
        self.size, self.labels, self.doubt = size, labels, doubt
        self.even = steps is None or np.array_equal(steps, np.arange(size))
        self._steps, self.gappy, self.open_ended = steps, gappy, open_ended
        self._values = values

    @cached_property
    def index(self) -> pd.Index:
        return pd.RangeIndex(self.size) if self.labels is None else self.labels

    def equals(self, other: Scale) -> bool:
        spaced_alike = (self.even and other.even) or np.array_equal(self.steps, other.steps)
        return spaced_alike and self.blank == other.blank and same(self.index, other.index)

    def with_ids(self, names_by_id: pd.Index | None) -> Scale:
        if names_by_id is None or names_by_id is self.names_by_id:
            return self
        other = copy.copy(self)
        other.names_by_id = names_by_id
        return other

    def as_name(self, label: Hashable) -> Hashable:
        names = self.names_by_id
        if names is None or not isinstance(label, Real) or label not in range(len(names)):
            return label
        return names[int(float(label))]

    def spelled_like(
        self, label: Hashable, dtype: np.dtype, vocabulary: pd.Index | None
    ) -> Hashable:
        """One class as labels of this sort would have it: by its id, or by its name."""
        names = self.names_by_id
        name = self.as_name(label)
        if names is None or name not in names:
            return label
        return names.get_loc(name) if _are_numbers(dtype, vocabulary) else name

    def position_of(self, label: Hashable) -> int:
        """It is -1 for a label that is no class."""
        if not self.index.is_unique:
            return -1
        return int(positions_in(self.index, as_index([self.as_name(label)]))[0])

    @property
    def steps(self) -> np.ndarray:
        return np.arange(float(self.size)) if self._steps is None else self._steps.astype(float)

    @property
    def n_steps(self) -> float:
        """The length of the scale, counting both of its ends."""
        return self.size if self.even else float(np.ptp(self.steps)) + 1

    @cached_property
    def ascending(self) -> np.ndarray | None:
        """The order by value, if the labels are numbers that neither rise nor fall throughout.

        Running sums must pass the class values in turn, whatever steps the scale gives them.
        """
        numbers = None if self.labels is None else numbers_in(self.labels)
        return None if numbers is None or is_monotonic(numbers) else np.argsort(numbers)

    @cached_property
    def shown(self) -> np.ndarray | None:
        """The positions in the order of the scale, if that is not theirs already."""
        return None if self.even or (np.diff(self.steps) > 0).all() else np.argsort(self.steps)

    @property
    def shown_index(self) -> pd.Index:
        return self.index if self.shown is None else self.index[self.shown]

    @cached_property
    def values(self) -> np.ndarray | None:
        """The labels if they are numbers, less the least: values far from 0 would lose digits."""
        if self._values is not None or self.labels is None or not self.size:
            return self._values
        numbers = numbers_in(self.labels)
        return None if numbers is None else (numbers - numbers.min()).astype(np.float64)

    @cached_property
    def vectors(self) -> np.ndarray:
        """The kernels' `CLASS_VECTORS`. Classes without values have their steps as such."""
        steps = self.steps
        values = steps - steps.min(initial=np.inf) if self.values is None else self.values
        if values.ndim > 1:
            return values
        gaps = abs(np.diff(values, append=values[-1:]))
        return np.stack([values, gaps, np.full(self.size, abs(values).max(initial=0)), steps])

    def among(self, classes: np.ndarray, labelled: bool) -> Scale:
        """The scale of the classes at these positions, which keep their values and steps."""
        labels = self.labels[classes] if labelled and self.labels is not None else None
        steps = None if self.even else self.steps[classes]
        values = None if self.values is None else self.values[..., classes]
        if labels is steps is values is None:
            return numbered_scale(len(classes))
        narrowed = Scale(len(classes), labels, steps, values=values)
        return narrowed if labels is None else narrowed.with_ids(self.names_by_id)

    def positions(self, labels: np.ndarray, vocabulary: pd.Index | None) -> np.ndarray:
        """Each label's position: NaN if it is missing, and UNKNOWN if it is no class."""
        keys, lookup = self.lookup(labels, vocabulary)
        found = lookup.positions(keys)
        unknown = (found < 0) | (found >= self.size) | (found > np.floor(found))
        return np.where(unknown, UNKNOWN, found)

    def lookup(
        self, labels: np.ndarray, vocabulary: pd.Index | None = None
    ) -> tuple[np.ndarray, Lookup]:
        """Keys in place of the labels, and how a kernel finds their positions."""
        if self.blank:
            return np.full(labels.shape, np.nan), Lookup()
        if self.names_by_id is not None and _are_numbers(labels.dtype, vocabulary):
            return self._of_ids.lookup(labels, vocabulary)
        if vocabulary is None:
            direct = self._direct_lookup(labels)
            if direct is not None:
                return direct
            labels, vocabulary = factorize(labels)
        if not self.index.is_unique:
            raise ValueError(
                f"labels cannot be matched to the classes {few(self.index)}, which repeat"
            )
        found = positions_in(self.index, vocabulary)
        return labels, Lookup(-1, np.concatenate([[np.nan], found, [UNKNOWN]]))

    def _direct_lookup(self, labels: np.ndarray) -> tuple[np.ndarray, Lookup] | None:
        """Numbers can be their own keys, if the classes are whole numbers."""
        kind, lookup = labels.dtype.kind, self._of_integers
        if lookup is None or kind not in "iubf":
            return None
        if kind == "f":  # a table takes only integers
            exact = not len(lookup.table) and abs(lookup.first) < 1 << 52
            return (labels, lookup) if exact else None
        if kind == "i" or labels.dtype.itemsize < 8:
            return labels, lookup
        if lookup.first >= 0:  # so those that wrap round are no class
            return labels.astype(np.uint64, copy=False).view(np.int64), lookup
        return None

    @cached_property
    def _of_ids(self) -> Scale:
        return Scale(self.size, pd.Index(positions_in(self.names_by_id, self.index), np.int64))

    @cached_property
    def _of_integers(self) -> Lookup | None:
        """A lookup for integer labels, if the classes are whole numbers and lie close enough."""
        if self.labels is None or not self.size:
            return Lookup()
        if self.labels.dtype not in (np.int64, np.int32, np.float64) or not self.labels.is_unique:
            return None
        values = self.labels.to_numpy()
        if values.dtype.kind == "f" and ((abs(values) >= 2**52) | (values % 1 != 0)).any():
            return None
        values = values.astype(np.int64)
        first = int(values.min())
        span = int(values.max()) - first + 1
        if span == self.size and self.labels.is_monotonic_increasing:
            return Lookup(first)
        if span > max(_TABLE_SPAN, 4 * self.size):
            return None
        table = np.full(span + 1, UNKNOWN)
        table[values - first] = np.arange(self.size)
        return Lookup(first, table)


type Classes = Iterable[object] | Scale | None


def numbered_scale(size: int, open_ended: bool = False) -> Scale:
    return (_cached_scale if size <= MOST_CACHED else Scale)(size, open_ended=open_ended)


_cached_scale = lru_cache(maxsize=64)(Scale)


@lru_cache(maxsize=8)
def blank_scale(size: int) -> Scale:
    scale = Scale(size)
    scale.blank = True
    return scale


def declared_scale(classes: Iterable[object] | Scale, size: int | None = None) -> Scale:
    """The scale that a `classes` argument gives, in its own order."""
    if isinstance(classes, Scale):
        return classes if size in (None, classes.size) else declared_scale(classes.index, size)
    if isinstance(classes, Mapping):
        named = declared_scale(_names_by_id(classes), size)
        return named.with_ids(named.labels)
    unusable = isinstance(classes, str | set | frozenset) or getattr(classes, "ndim", 1) != 1
    if unusable or not (isinstance(classes, Iterable) or hasattr(classes, "__array__")):
        raise ValueError(f"classes must be a list of labels in their order, not {classes!r}")
    labels = as_index(classes)
    if not labels.is_unique or (labels.nlevels == 1 and labels.hasnans):
        raise ValueError(
            f"classes must be distinct, and None or NaN is no class, but they are {few(labels, 8)}"
        )
    if size is not None and len(labels) != size:
        raise ValueError(
            f"classes must have one label for each of the {size} classes, but has {len(labels)}"
        )
    return Scale(len(labels), labels)


def _names_by_id(classes: Mapping[Hashable, Hashable]) -> list[Hashable]:
    """The names of `{id: name}` or of `{name: id}`. JSON holds ids that are keys as text."""
    keys, values = list(classes), list(classes.values())
    ids = list(range(len(classes)))
    key_ids = [int(key) if isinstance(key, str) and key.isdecimal() else key for key in keys]
    for given_ids, names in ((keys, values), (values, keys), (key_ids, values)):
        if all(isinstance(x, Real) for x in given_ids) and sorted(given_ids) == ids:  # type: ignore[type-var]
            by_id = dict(zip(given_ids, names, strict=True))
            in_order = [by_id[i] for i in ids]
            if in_order != ids and any(isinstance(name, Real) for name in names):
                raise ValueError(
                    "classes has numbers as both ids and names, so a label could be either. Pass a "
                    "list of the labels, in the order of the columns."
                )
            return in_order
    raise ValueError(
        f"classes is a mapping, so its keys or its values must be the ids 0 to {len(ids) - 1}, as "
        "in id2label or label2id. Otherwise pass a list of the labels, in the order of the columns."
    )


def _are_numbers(dtype: np.dtype, vocabulary: pd.Index | None) -> bool:
    if vocabulary is None:
        return dtype.kind in "iufb"
    return vocabulary.inferred_type in ("integer", "floating", "mixed-integer-float", "boolean")


def numbers_in(labels: pd.Index) -> np.ndarray | None:
    """The labels as distinct finite numbers, if they all are such or are their text.

    They are float64, or Python numbers where that would round them.
    """
    if labels.nlevels > 1 or labels.dtype.kind in "mM":
        return None
    if isinstance(labels.dtype, np.dtype) and labels.dtype.kind in "iufb":
        values = labels.to_numpy()
        if not np.isfinite(values).all():
            return None
    else:
        items = labels.tolist()
        if not all(map(_is_number, items)):
            return None
        values = np.array([Fraction(x.strip()) if isinstance(x, str) else x for x in items], object)
        if len(set(values)) < len(values):  # "1" and "01"
            return None
    large = len(values) and max(int(values.max()), -int(values.min())) > 2**53
    return values.astype(object if large else np.float64)


def is_monotonic(x: np.ndarray) -> bool:
    return bool((x[1:] > x[:-1]).all() or (x[1:] < x[:-1]).all())


def _is_number(label: object) -> bool:
    if isinstance(label, str):
        return _NUMBER.fullmatch(label) is not None
    return isinstance(label, Real) and abs(float(label)) < np.inf
