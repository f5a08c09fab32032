"""Bookkeeping for a batch whose rows fall into few of a stream's many cells."""

import numpy as np

from .jit import Kernel
from .simd.control import loop
from .simd.memory import Array
from .simd.values import Value, minimum
from .tasks import SimdKernel


def cells_in_use(
    groups: np.ndarray, units: np.ndarray, n_groups: int, n_units: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's cell from 0, or -1 if it is in no group; and each cell's group and unit."""
    cells, used = np.empty(len(units), np.int32), np.empty((2, len(units)), np.int64)
    numbers = np.zeros(n_groups * n_units, np.int32)
    n = _number(groups, units, n_units, numbers, cells, used, work=0)
    return cells, used[0, :n], used[1, :n]


@Kernel
def _number(
    groups: np.ndarray,
    units: np.ndarray,
    n_units: int,
    numbers: np.ndarray,
    cells: np.ndarray,
    used: np.ndarray,
) -> int:
    n = 0
    for i in range(len(units)):
        if groups[i] < 0:
            cells[i] = -1
            continue
        unit = units[i] & (n_units - 1)
        at = np.uint64(groups[i] * n_units + unit)
        used[0, np.uint64(n)], used[1, np.uint64(n)] = groups[i], unit
        known = numbers[at]
        n += known == 0
        numbers[at] = known if known else n
        cells[i] = numbers[at] - 1
    return n


def add_to_cells(total: np.ndarray, places: np.ndarray, sums: np.ndarray) -> None:
    """`np.add.at` along the middle axis of (outer, cell, sum) arrays. `total` is contiguous."""
    if total.dtype == object:
        np.add.at(total, (slice(None), places), sums)  # type: ignore[arg-type]
    else:
        _add(len(sums), total, places, np.ascontiguousarray(sums), work=0, dtypes=places.dtype)


@SimdKernel
def _add(_: None, outer: Value, total: Array, places: Array, sums: Array) -> None:
    n, width = sums.shape[1:]
    for cell in loop(0, n):
        total.at(outer, places[minimum(cell + 16, n - 1)]).prefetch(0)
        own, more = total.at(outer, places[cell]), sums.at(outer, cell)
        for k in loop(0, width & -4, 4):
            own[k] = own.load(k, lanes=4) + more.load(k, lanes=4)
        for k in loop(width & -4, width):
            own[k] = own[k] + more[k]
