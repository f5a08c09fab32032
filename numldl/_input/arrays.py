"""Any accepted input as one light structure. A DataArray is too slow to build for small calls."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, cast

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from .._blocks import DuckArray, compute, is_lazy
from .._packed import is_packed
from .text import refuse_listed_text

type Data = ArrayLike | Iterable[object]  # whatever `containers.read` takes
type Variable = xr.Variable[tuple[int, ...], Any, Hashable]  # of any shape and dtype
type Dims = tuple[Hashable, ...]
type Holder = Literal["array", "lists", "pandas", "xarray", "table", "records"]

# These attributes keep what no file format has, so that a result is read as its input was.
LEVEL = "index_level"  # on a coordinate that was this level of a MultiIndex
ZONE = "time_zone"  # on times, which a file holds in UTC or as text
CATEGORIES = "ordered_categories"  # on values that were these, as a JSON list
SORTED = "sorted_in_counting"  # on items that came in another order, which others may still have
BLANK = "blank_is_missing"  # on text whose missing values became empty

# The kinds without a class dim
ONE_NUMBER_A_ROW = frozenset(["labels", "binary", "binary_logits", "scores"])


class AxisLabels(NamedTuple):
    """The labels along an array's dims. The mappings are shared, and never written to."""

    indexes: Mapping[Hashable, pd.Index] = frozendict()  # by dim
    coords: Mapping[Hashable, Variable] = frozendict()  # the other coordinates, by name
    keys: tuple[Hashable, ...] = ()  # the names of those that identify their entries
    attrs: Mapping[Hashable, Mapping[str, object]] = frozendict()  # of the indexes
    unordered: frozenset[Hashable] = frozenset()  # the dims whose labels came in no one order


NO_LABELS = AxisLabels()
_NO_VALUES = np.empty(0)


class Labelled(NamedTuple):
    """One argument: its values, its labels, and what a message must know of it."""

    name: str
    data: DuckArray
    dims: Dims  # axis numbers, until the dims have names
    labels: AxisLabels = NO_LABELS
    holder: Holder = "array"  # what the caller passed, so that advice fits it
    discrete: bool = False  # it held integers or text, even if missing values made them floats
    vocabulary: pd.Index | None = None  # if so, the data are positions in it, and -1 is missing
    ordered: bool = False  # the vocabulary is a scale
    kind: str = "probabilities"

    @property
    def named(self) -> bool:
        """Whether the caller named the dims."""
        return self.holder == "xarray"

    @property
    def per_row(self) -> bool:
        return self.kind in ONE_NUMBER_A_ROW

    def size(self, dim: Hashable) -> int:
        return self.data.shape[self.dims.index(dim)]

    def without_data(self) -> Labelled:
        """A copy without values and labels, which every dask task can afford to carry."""
        return self._with(_NO_VALUES, self.dims, NO_LABELS, self.kind)

    def _with(self, data: DuckArray, dims: Dims, labels: AxisLabels, kind: str) -> Labelled:
        """Copy it with these fields, in a third of the time that `_replace` takes."""
        rest = self.holder, self.discrete, self.vocabulary, self.ordered
        return Labelled(self.name, data, dims, labels, *rest, kind)

    def computed(self) -> Labelled:
        return self._replace(data=compute(self.data)) if is_lazy(self.data) else self

    def decoded(self) -> DuckArray:
        if self.vocabulary is None:
            return self.data
        return np.append(self.vocabulary.to_numpy(object), np.array([None]))[self.data]

    def with_dims(self, dims: Dims, kind: str | None = None) -> Labelled:
        labels = self.labels
        if labels.indexes and dims != self.dims:
            new_name = dict(zip(self.dims, dims, strict=True))
            indexes = {new_name[dim]: index for dim, index in labels.indexes.items()}
            unordered = frozenset([new_name[dim] for dim in labels.unordered])
            labels = AxisLabels(indexes, labels.coords, labels.keys, labels.attrs, unordered)
        return self._with(self.data, dims, labels, kind or self.kind)

    def without(self, dim: Hashable) -> Labelled:
        """Drop a dim of length 1."""
        axis = self.dims.index(dim)
        indexes = {key: index for key, index in self.labels.indexes.items() if key != dim}
        labels = self.labels._replace(indexes=indexes, unordered=self.labels.unordered - {dim})
        data = self.data[(slice(None),) * axis + (0, ...)]
        return self._with(data, self.dims[:axis] + self.dims[axis + 1 :], labels, self.kind)

    def take(self, dim: Hashable, positions: np.ndarray, index: pd.Index | None = None) -> Labelled:
        """The entries at these positions. Pass their `index` if it is at hand."""
        indexes = dict(self.labels.indexes)
        if dim in indexes:
            indexes[dim] = indexes[dim][positions] if index is None else index
        coords = dict(self.labels.coords)
        for name, coord in coords.items():
            if dim in coord.dims:
                coords[name] = coord.isel({dim: positions})
        labels = self.labels._replace(indexes=indexes, coords=coords)
        return self._replace(data=_take(self.data, self.dims.index(dim), positions), labels=labels)

    def arranged(self, dims: Dims) -> DuckArray:
        """The data with these dims in this order. Those it lacks have length 1."""
        if dims == self.dims:
            return self.data
        data = self.data.transpose([self.dims.index(dim) for dim in dims if dim in self.dims])
        return data[(*[slice(None) if dim in self.dims else None for dim in dims], ...)]


class RowLabels(NamedTuple):
    """The rows of a call or a table: their labels, their dims, and which of those are reduced."""

    frame: Labelled  # has the labels and the lengths
    dims: Dims
    reduced: Dims = ()

    @property
    def kept(self) -> Dims:
        return tuple([dim for dim in self.dims if dim not in self.reduced])

    @property
    def axes(self) -> tuple[int, ...]:
        """The positions of the reduced dims."""
        return tuple([i for i, dim in enumerate(self.dims) if dim in self.reduced])


def _take(data: DuckArray, axis: int, positions: np.ndarray) -> DuckArray:
    n = len(positions)
    if is_packed(data):
        return data.take(positions, axis)
    in_turn = n and 0 <= positions[0] == positions[-1] - (n - 1)
    if in_turn and (positions[1:] - positions[:-1] == 1).all():
        return data[(slice(None),) * axis + (slice(positions[0], positions[0] + n),)]
    if is_lazy(data):
        return data[(slice(None),) * axis + (positions,)]
    if not isinstance(data, np.ndarray):  # a deferred matrix copies its rows only later
        return data.take(positions, axis)
    # `take` is several times as fast as indexing, but first copies whatever is not row-major.
    order = sorted(range(data.ndim), key=lambda i: -data.strides[i])
    return data.transpose(order).take(positions, order.index(axis)).transpose(np.argsort(order))


def default_dims(n: int) -> Dims:
    """Names for the dims in front of the class dim."""
    return (*(f"dim_{i}" for i in range(n - 1)), "sample") if n > 1 else ("sample",) * n


def require_dims(wanted: Sequence[Hashable], dims: Dims, argument: str) -> None:
    for dim in wanted:
        if dim not in dims:
            raise ValueError(f"{argument} names {dim!r}, which is not among the dims {dims}")


def as_dims(dim: Hashable | Iterable[Hashable]) -> Dims:
    several = isinstance(dim, list | tuple | set)
    return tuple(dict.fromkeys(cast("Iterable[Hashable]", dim if several else [dim])))


def absent_as(kind: object) -> float:
    """The number that stands for no probability."""
    return -np.inf if kind in ("logits", "log_probabilities", "binary_logits", "scores") else 0.0


def as_numbers(x: Labelled, halves: bool = False) -> Labelled:
    """Convert values to numbers. With `halves`, bfloat16 stays, which only the row kernel takes."""
    if x.vocabulary is not None:
        x = x._replace(data=x.decoded(), vocabulary=None)
    kind = x.data.dtype.kind
    if kind in "fiub":
        return x
    if x.data.dtype.name == "bfloat16":
        return x if halves else x._replace(data=x.data.astype(np.float32))
    if kind not in "OUT" or is_lazy(x.data):
        raise ValueError(
            f"{x.name} must hold real numbers, not {x.data.dtype}: convert it with .astype(float)"
        )
    items = np.atleast_1d(x.data).astype(object, copy=False)
    text = np.frompyfunc(lambda item: isinstance(item, str), 1, 1)(items).astype(bool)
    if text.any():
        where = np.unravel_index(text.argmax(), text.shape)
        refuse_listed_text(x.name, [items[where]])
        columns = x.labels.indexes.get(x.dims[-1]) if x.data.ndim == 2 else None
        place = "" if columns is None else f" in column {columns[where[1]]!r}"
        raise ValueError(
            f"{x.name} must hold numbers, but has the text {items[where]!r}{place}. Select the "
            "class columns alone, and convert numbers that were read as text."
        )
    try:
        return x._replace(data=np.where(pd.isna(x.data), np.nan, x.data).astype(np.float64))
    except (TypeError, ValueError) as error:
        mend = ""
        if x.holder == "pandas" and x.data.ndim == 2:
            mend = " If each column has one model's lists, pass dict(frame) for those columns."
        raise ValueError(
            f"{x.name} must hold one real number in each entry: {error}{mend}"
        ) from error
