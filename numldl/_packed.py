"""A matrix that holds only its entries: sparse rows, or lists of unequal lengths."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from types import EllipsisType
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np

MISSING = -1  # the length of a row that is not there
_SMALL = 1 << 19  # entries

type Index = int | slice | EllipsisType | np.ndarray | None


if TYPE_CHECKING:  # it stands wherever an array does
    _Duck = Any
else:
    _Duck = object


@dataclass(frozen=True, eq=False)
class PackedMatrix(_Duck):  # type: ignore[misc]
    """A row is `lengths` of the `values`, from `starts`. Those two have the leading shape.

    Sparse rows have the `columns` of their values, and `fill` in the others. Without columns, a row
    has its first classes and no others. Only the leading axes can be indexed and transposed.
    """

    values: np.ndarray
    starts: np.ndarray
    lengths: np.ndarray
    width: int
    columns: np.ndarray | None = None
    fill: float = 0.0

    @classmethod
    def in_turn(cls, values: np.ndarray, lengths: np.ndarray, width: int) -> PackedMatrix:
        """Pack values that lie row after row."""
        sizes = lengths.ravel()
        if lengths.min(initial=0) == MISSING:
            values = values.astype(np.result_type(values, np.float32), copy=False)
            sizes = np.maximum(sizes, 0)
        starts = np.zeros(len(sizes), np.int32 if len(values) < 1 << 31 else np.int64)
        sizes[:-1].cumsum(dtype=starts.dtype, out=starts[1:])
        return cls(values, starts.reshape(lengths.shape), lengths, width)

    @classmethod
    def of(cls, x: np.ndarray) -> PackedMatrix:
        return cls.in_turn(x.ravel(), np.full(x.shape[:-1], x.shape[-1]), x.shape[-1])

    def sparse(self, columns: np.ndarray, width: int, fill: float) -> PackedMatrix:
        values = self.values.astype(np.result_type(self.values, fill or False), copy=False)
        return replace(self, values=values, columns=columns, width=width, fill=fill)

    def simplified(self) -> PackedMatrix | np.ndarray:
        """Sparse rows as a plain matrix, if that is small or mostly full."""
        worth_it = self.columns is None or self.size > max(_SMALL, 4 * self.values.size)
        return self if worth_it else np.asarray(self)

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.starts.shape, self.width)

    @property
    def ndim(self) -> int:
        return self.starts.ndim + 1

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def dtype(self) -> np.dtype:
        return self.values.dtype

    @property
    def strides(self) -> tuple[int, ...]:
        """The strides of a row-major copy, as far as a route goes by them."""
        return (*[0] * (self.ndim - 2), self.width * self.dtype.itemsize, self.dtype.itemsize)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, index: Index | tuple[Index, ...]) -> PackedMatrix:
        index = index if isinstance(index, tuple) else (index,)
        axes = [i for i, x in enumerate(index) if x is not None and x is not ...]
        if len(axes) == self.ndim:  # the last one takes all the classes
            index = index[: axes[-1]]
        starts, lengths = (np.asarray(x[index]) for x in (self.starts, self.lengths))
        return replace(self, starts=starts, lengths=lengths)

    def transpose(self, *axes: int | Sequence[int]) -> PackedMatrix:
        *order, last = np.ravel(axes).tolist()
        if last != self.ndim - 1:
            raise ValueError("lists, dicts and sparse matrices have their classes last")
        starts, lengths = (x.transpose(order) for x in (self.starts, self.lengths))
        return replace(self, starts=starts, lengths=lengths)

    def reshape(self, *shape: int) -> PackedMatrix:
        starts, lengths = (x.reshape(shape[:-1]) for x in (self.starts, self.lengths))
        return replace(self, starts=starts, lengths=lengths)

    def take(self, positions: np.ndarray, axis: int) -> PackedMatrix:
        """Along the classes, it can only put sparse rows in another order."""
        if axis < self.ndim - 1:
            return self[(*[slice(None)] * axis, positions)]
        if self.columns is None:
            raise ValueError("rows of unequal lengths need their classes in rising order")
        return replace(self, columns=np.argsort(positions)[self.columns])

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        lengths = np.maximum(self.lengths.ravel(), 0)
        within = np.arange(lengths.sum()) - (lengths.cumsum() - lengths).repeat(lengths)
        at = self.starts.ravel().repeat(lengths) + within
        out = np.full((len(lengths), self.width), self.fill, self.dtype)
        columns = within if self.columns is None else self.columns[at]
        out[np.arange(len(lengths)).repeat(lengths), columns] = self.values[at]
        if (missing := self.lengths.ravel() == MISSING).any():
            out[missing] = np.nan
        return np.asarray(out.reshape(self.shape), dtype)


def pack_lists(values: np.ndarray, lengths: np.ndarray) -> PackedMatrix | np.ndarray:
    """Lists that lie end to end, as a plain matrix if they are equally long. Empty is missing."""
    width = int(lengths.max(initial=0))
    if len(values) == width * len(lengths):
        return values.reshape(len(lengths), width)
    marked = lengths if lengths.all() else lengths - (lengths == 0)
    packed = PackedMatrix.in_turn(values, marked, width)
    return np.asarray(packed) if len(values) == width * np.count_nonzero(lengths) else packed


def is_packed(x: object) -> TypeGuard[PackedMatrix]:
    return type(x) is PackedMatrix


def are_uneven(x: object) -> TypeGuard[PackedMatrix]:
    return is_packed(x) and x.columns is None


def broadcast_to(x: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """NumPy's, which is slow for small calls. Packed rows stay so."""
    if x.shape == shape and type(x) in (np.ndarray, PackedMatrix):
        return x
    if is_packed(x):
        starts, lengths = (np.broadcast_to(y, shape[:-1]) for y in (x.starts, x.lengths))
        return replace(x, starts=starts, lengths=lengths)
    if x.size == 1 and type(x) is np.ndarray:
        return np.ndarray(shape, x.dtype, x, strides=(0,) * len(shape))
    return np.broadcast_to(x, shape)
