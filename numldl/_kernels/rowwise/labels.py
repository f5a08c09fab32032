"""From whole numbers to positions among classes or slices, inside a kernel or out."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numba import prange

from ..jit import SLAB, Kernel, native
from ..simd.control import Variable, when
from ..simd.memory import Array
from ..simd.tiles import gather, load_lanes
from ..simd.values import F32, F64, I64, Value, cast, reinterpret, where

UNKNOWN = -1.0
_SPAN = 1 << 16
_PART_ROWS = 1 << 17


class Lookup(NamedTuple):
    """A key's position is `table[key - first]`, or without a table `key - first` itself.

    A table is for integer keys. Its NaN marks missing labels, and its last entry is UNKNOWN.
    """

    first: int = 0
    table: np.ndarray = np.empty(0)

    def positions(self, keys: np.ndarray) -> np.ndarray:
        offsets = keys.astype(np.float64 if keys.dtype.kind == "f" else np.int64, copy=False)
        offsets = offsets - self.first if self.first else offsets
        if not len(self.table):
            return offsets
        return self.table[np.minimum(offsets.view(np.uint64), len(self.table) - 1)]


def load_positions(
    keys: Array, row: Value, left: Value, first: Value, table: Array, size: Value
) -> Value:
    """`Lookup.positions` in float64, for a vector of rows that must lie below `size`."""
    loaded = load_lanes(keys, row, left, 0)
    if keys.element in (F32, F64):
        return cast(loaded, F64) - first
    listed = table.shape[0] > 0
    offsets, end = cast(loaded, I64) - first, where(listed, table.shape[0] - 1, size)
    offsets = where((offsets < 0) | (offsets > end), end, offsets)
    # Before AVX-512, x86 converts 64-bit integers one by one. Here they are the bits of 2^52 + n.
    positions = Variable(reinterpret(offsets | 0x433 << 52) - 2.0**52)
    with when(listed):
        positions.set(gather(table, offsets))
    return Value(positions.llvm)


def small_integers_in(labels: np.ndarray) -> np.ndarray | None:
    """The distinct values of an integer vector, or None unless all fit in 16 bits."""
    if labels.dtype == np.uint64 or len(labels) < 1 << 13:  # hashing a few is faster
        return None
    seen = np.zeros((max(1, min(len(labels) // _PART_ROWS, 16)), _SPAN), bool)
    for start in range(0, len(labels), SLAB):
        part = labels[start : start + SLAB]
        if _mark(part.astype(native(part.dtype, keys=True), copy=False), seen, work=len(part)):
            return None
    return np.flatnonzero(seen.any(axis=0)) - _SPAN // 2


@Kernel
def _mark(labels: np.ndarray, seen: np.ndarray) -> int:
    outside, n, n_parts = 0, len(labels), len(seen)
    for part in prange(n_parts):
        marks, high_bits = seen[part], 0
        for label in labels[n * part // n_parts : n * (part + 1) // n_parts]:
            key = label + _SPAN // 2
            marks[key & (_SPAN - 1)] = True
            high_bits |= key & -_SPAN
        outside += high_bits != 0
    return outside
