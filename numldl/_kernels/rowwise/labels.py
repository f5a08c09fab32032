"""Kernels for whole-number labels: their positions, the distinct ones, and their counts."""

import numpy as np
from numba import prange
from numba.extending import register_jitable

from ..jit import SLAB, Kernel, native
from ..simd.control import Variable, when
from ..simd.memory import Array
from ..simd.tiles import gather, load_lanes
from ..simd.values import F32, F64, I64, Value, cast, reinterpret, unsigned, where

_SPAN = 1 << 16


def load_positions(
    keys: Array,
    row: Value,
    left: Value,
    first: Value,
    table: Array,
    size: Value,
    signed: bool = True,
) -> Value:
    """`Lookup.positions` in float64, for a vector of rows that must lie below `size`."""
    loaded = load_lanes(keys, row, left, 0)
    if keys.element in (F32, F64):
        return cast(loaded, F64) - first
    listed = table.shape[0] > 0
    offsets = cast(loaded if signed else unsigned(loaded), I64) - first
    end = where(listed, table.shape[0] - 1, size)
    offsets = where((offsets < 0) | (offsets > end), end, offsets)
    # Before AVX-512, x86 converts 64-bit integers one by one. Here they are the bits of 2^52 + n.
    positions = Variable(reinterpret(offsets | 0x433 << 52) - 2.0**52)
    with when(listed):
        positions.set(gather(table, offsets))
    return Value(positions.llvm)


def close_integers_in(labels: np.ndarray) -> np.ndarray | None:
    """A vector's distinct values but NaN, or None unless they are whole and close together."""
    if labels.dtype == np.uint64 or len(labels) < 1 << 13:  # hashing a few is faster
        return None
    small = not (abs(labels[:: len(labels) >> 6].astype(float)) >= _SPAN // 2).any()
    found = _distinct_from(-_SPAN // 2, _SPAN, labels) if small else None
    if found is not None:
        return found.astype(labels.dtype) if labels.dtype.kind == "f" else found
    if labels.dtype.kind == "f":
        return None
    low, high = int(labels.min()), int(labels.max())
    close = high - low < 2 * len(labels)
    return _distinct_from(low, 1 << (high - low).bit_length(), labels) if close else None


def _distinct_from(first: int, span: int, labels: np.ndarray) -> np.ndarray | None:
    """None if any is outside the span, which is a power of two."""
    seen = np.zeros((max(1, min(len(labels) // (2 * span), 16)), span), bool)
    for start in range(0, len(labels), SLAB):
        part = labels[start : start + SLAB]
        part = part.astype(native(part.dtype, keys=True), copy=False)
        if _mark(part, first, seen, work=len(part)):
            return None
    return np.flatnonzero(seen.any(axis=0)) + first


@Kernel
def _mark(labels: np.ndarray, first: int, seen: np.ndarray) -> int:
    outside = 0
    n = len(labels)
    n_parts = len(seen)
    for part in prange(n_parts):
        share = labels[n * part // n_parts : n * (part + 1) // n_parts]
        outside += _mark_part(share, first, seen[part])
    return outside


@register_jitable
def _mark_part(labels: np.ndarray, first: int, marks: np.ndarray) -> bool:
    """Mark the labels of one thread's share, and say whether any is outside."""
    high_bits = 0
    span = len(marks)
    for label in labels:
        if label == label:
            whole = np.int64(min(max(label, -(2**62)), 2**62))
            marks[np.uint64((whole - first) & (span - 1))] = True
            high_bits |= ((whole - first) & -span) | (whole != label)
    return high_bits != 0


@Kernel
def tally(rows: np.ndarray, keys: np.ndarray, columns: np.ndarray, counts: np.ndarray) -> None:
    """Add 1 at each row and its key's column, unless the key is negative. Call it serially."""
    for i in range(len(rows)):
        if keys[i] >= 0:
            counts[np.uint64(rows[i]), np.uint64(columns[keys[i]])] += 1
