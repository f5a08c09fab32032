"""Two sets of sparse rows as narrow matrices, over the classes that either has in each row."""

import numpy as np

from .._packed import MISSING, PackedMatrix
from .jit import Kernel, native
from .sorting import sorted_runs


def on_their_classes(first: PackedMatrix, second: PackedMatrix, width: int) -> list[np.ndarray]:
    """The classes keep their order. `width` must have room for both rows' entries."""
    results = [np.full((len(x), width), x.fill, native(x.dtype)) for x in (first, second)]
    _merge(*_entries_in_turn(first), results[0], *_entries_in_turn(second), results[1], work=0)
    for x, result in zip((first, second), results, strict=True):
        if x.lengths.min(initial=0) == MISSING:
            result[x.lengths == MISSING] = np.nan
    return results


def _entries_in_turn(x: PackedMatrix) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows' bounds, and their columns and values end to end."""
    assert x.columns is not None
    lengths = np.maximum(x.lengths, 0)
    bounds = np.append(0, lengths.cumsum())
    at = np.s_[:]
    if not np.array_equal(bounds[:-1], x.starts) or bounds[-1] != len(x.values):
        at = (x.starts - bounds[:-1]).repeat(lengths) + np.arange(bounds[-1])
    columns = x.columns[at]
    values = x.values[at].astype(native(x.dtype), copy=False)
    falls = np.append(False, columns[1:] < columns[:-1])
    falls[bounds[bounds < len(falls)]] = False
    order = sorted_runs(columns, bounds)[1] if falls.any() else np.s_[:]
    return bounds, columns[order].astype(np.int64, copy=False), values[order]


@Kernel
def _merge(
    a_bounds: np.ndarray,
    a_columns: np.ndarray,
    a_values: np.ndarray,
    a: np.ndarray,
    b_bounds: np.ndarray,
    b_columns: np.ndarray,
    b_values: np.ndarray,
    b: np.ndarray,
) -> None:
    for row in range(len(a)):
        i, k, j = a_bounds[row], b_bounds[row], 0
        while i < a_bounds[row + 1] or k < b_bounds[row + 1]:
            ours = a_columns[i] if i < a_bounds[row + 1] else 1 << 62
            theirs = b_columns[k] if k < b_bounds[row + 1] else 1 << 62
            if ours <= theirs:
                a[row, j], i = a_values[i], i + 1
            if theirs <= ours:
                b[row, j], k = b_values[k], k + 1
            j += 1
