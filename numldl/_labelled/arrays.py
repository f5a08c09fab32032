"""Any accepted input as one light structure. A DataArray is too slow to build for small calls."""

from __future__ import annotations

import sys
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias, cast

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from .._kernels.gather import Gathered

Data: TypeAlias = ArrayLike | Iterable[object]  # whatever `containers.read` takes
Array: TypeAlias = np.ndarray  # or a dask array, which is used in the same way
Dims: TypeAlias = tuple[Hashable, ...]
Holder: TypeAlias = Literal["array", "pandas", "xarray", "table", "records"]


class Labels(NamedTuple):
    """The mappings are shared, and never written to."""

    indexes: Mapping[Hashable, pd.Index] = {}  # each dim's own
    coords: Mapping[Hashable, xr.Variable] = {}  # the others
    keys: tuple[Hashable, ...] = ()  # those among the others that identify their entries
    attrs: Mapping[Hashable, Mapping[str, object]] = {}  # of the indexes
    unordered: frozenset[Hashable] = frozenset()  # dims whose labels came in no one order


NO_LABELS = Labels()


class Source(NamedTuple):
    """An argument without its values and labels, which a dask task can afford to carry."""

    name: str
    kind: str
    holder: Holder
    vocabulary: pd.Index | None


class Labelled(NamedTuple):
    name: str  # the argument's, for messages
    data: Array
    dims: Dims  # axis numbers, until the dims have names
    labels: Labels = NO_LABELS
    holder: Holder = "array"  # what the caller passed, so that advice fits it
    discrete: bool = False  # integers or text, even if missing values made them floats
    vocabulary: pd.Index | None = None  # if so, the data are positions in it, and -1 is missing
    ordered: bool = False  # the vocabulary is a scale

    @property
    def named(self) -> bool:
        """Whether the caller named the dims."""
        return self.holder == "xarray"

    def size(self, dim: Hashable) -> int:
        return self.data.shape[self.dims.index(dim)]

    def source(self, kind: str = "probabilities") -> Source:
        return Source(self.name, kind, self.holder, self.vocabulary)

    def decoded(self) -> Array:
        if self.vocabulary is None:
            return self.data
        return np.append(self.vocabulary.to_numpy(object), np.array([None]))[self.data]

    def with_dims(self, dims: Dims) -> Labelled:
        labels = self.labels
        if labels.indexes and dims != self.dims:
            old, unordered = self.dims.index, labels.unordered
            indexes = {dims[old(dim)]: index for dim, index in labels.indexes.items()}
            unordered = unordered and frozenset([dims[old(dim)] for dim in unordered])
            labels = Labels(indexes, labels.coords, labels.keys, labels.attrs, unordered)
        return Labelled(self.name, self.data, dims, labels, *self[4:])

    def without(self, dim: Hashable) -> Labelled:
        """Less a dim of length 1."""
        axis = self.dims.index(dim)
        indexes = {key: index for key, index in self.labels.indexes.items() if key != dim}
        return self._replace(
            data=self.data[(slice(None),) * axis + (0, ...)],
            dims=self.dims[:axis] + self.dims[axis + 1 :],
            labels=self.labels._replace(indexes=indexes, unordered=self.labels.unordered - {dim}),
        )

    def take(self, dim: Hashable, positions: np.ndarray, index: pd.Index | None = None) -> Labelled:
        """`index` is the result's, if that is at hand."""
        indexes, coords = dict(self.labels.indexes), self.labels.coords
        if dim in indexes:
            indexes[dim] = indexes[dim][positions] if index is None else index
        labels = self.labels._replace(
            indexes=indexes,
            coords={k: x.isel({dim: positions}, missing_dims="ignore") for k, x in coords.items()},
        )
        return self._replace(data=_taken(self.data, self.dims.index(dim), positions), labels=labels)

    def deferring(self) -> Labelled:
        """So that `take` copies nothing of a large matrix. The row engine gathers it in slabs."""
        data = self.data
        large = isinstance(data, np.ndarray) and data.ndim > 1 and data.size > 1 << 19
        if not (
            large
            and data.dtype.itemsize <= 8
            and self.vocabulary is None
            and data.dtype.kind != "O"
        ):
            return self
        return self._replace(data=Gathered(data))  # type: ignore[arg-type]

    def done_deferring(self) -> Labelled:
        data: object = self.data
        if not isinstance(data, Gathered):
            return self
        return self._replace(data=data.base) if all(p is None for p in data.picks) else self

    def arranged(self, dims: Dims) -> Array:
        """The data with these dims in this order. Those it lacks have length 1."""
        if dims == self.dims:
            return self.data
        data = self.data.transpose([self.dims.index(dim) for dim in dims if dim in self.dims])
        return data[(*[slice(None) if dim in self.dims else None for dim in dims], ...)]


def _taken(data: Array, axis: int, positions: np.ndarray) -> Array:
    n = len(positions)
    if n and 0 <= positions[0] == positions[-1] - (n - 1) and (np.diff(positions) == 1).all():
        return data[(slice(None),) * axis + (slice(positions[0], positions[0] + n),)]
    if is_lazy(data):
        return data[(slice(None),) * axis + (positions,)]
    if isinstance(data, Gathered):
        return data.take(positions, axis)
    # `take` is several times as fast as indexing, but first copies whatever is not row-major.
    order = sorted(range(data.ndim), key=lambda i: -data.strides[i])
    return data.transpose(order).take(positions, order.index(axis)).transpose(np.argsort(order))


def is_lazy(x: object) -> bool:
    """Whether `x` is a dask array, without importing dask."""
    return type(x) is not np.ndarray and isinstance(
        x, getattr(sys.modules.get("dask.array"), "Array", ())
    )


def computed(x: Array) -> np.ndarray:
    return x.compute() if is_lazy(x) else x  # type: ignore[attr-defined]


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


def as_numbers(x: Labelled, halves: bool = False) -> Labelled:
    """`halves` says that the row engine will read them, which alone takes bfloat16."""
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
        columns = x.labels.indexes.get(x.dims[-1]) if x.data.ndim == 2 else None
        place = "" if columns is None else f" in column {columns[where[1]]!r}"
        raise ValueError(
            f"{x.name} must hold numbers, but has the text {items[where]!r}{place}. Select the "
            "class columns alone, and convert numbers that were read as text."
        )
    try:
        return x._replace(data=np.where(pd.isna(x.data), np.nan, x.data).astype(np.float64))
    except (TypeError, ValueError) as error:
        raise ValueError(f"{x.name} must hold one real number in each entry: {error}") from error
