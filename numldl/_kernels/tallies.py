"""Counting pairs of hard labels, into totals that add up across chunks."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numba import prange
from numba.extending import register_jitable

from .jit import SLAB, Kernel, native
from .rowwise.evaluate import BadRow
from .rowwise.kernel import CULPRITS

_PART_ROWS = 1 << 16
_MISSING, _UNKNOWN = -2, -1


class Lookup(NamedTuple):
    """Labels whose positions are `table[keys - first]`. NaN is missing."""

    keys: np.ndarray
    first: int
    table: np.ndarray


class Tally(NamedTuple):
    """Weighted totals, each (..., class)."""

    true: np.ndarray
    predicted: np.ndarray
    hits: np.ndarray
    # The rest are by true class.
    near: np.ndarray  # at most one step off
    distance: np.ndarray
    squared_distance: np.ndarray


def count_pairs(
    target: Lookup,
    pred: Lookup,
    weights: np.ndarray | None,
    axes: tuple[int, ...],
    steps: np.ndarray,
    confusion: bool,
) -> np.ndarray:
    """Sum over `axes` into (..., n): a flattened `Tally` or confusion matrix, then missing rows."""
    size = len(steps)
    arrays = [target.keys, pred.keys, *([] if weights is None else [weights])]
    shape = np.broadcast_shapes(*(x.shape for x in arrays))
    kept = [axis for axis in range(len(shape)) if axis not in axes]
    order, kept_shape = [*kept, *axes], [shape[axis] for axis in kept]
    n_groups, n_rows = math.prod(kept_shape), math.prod(shape[axis] for axis in axes)
    arrays = [np.broadcast_to(x, shape).transpose(order).reshape(n_groups, n_rows) for x in arrays]

    # One increment a row is fastest, while the matrix is smaller than the rows.
    by_cell = confusion or size**2 <= min(n_rows, 1 << 20)
    width = (size if by_cell else len(Tally._fields)) * size + 1
    totals = np.zeros((n_groups, width))
    for start in range(0, n_rows, SLAB):
        true, predicted, *weight = (x[:, start : start + SLAB] for x in arrays)
        n_parts = max(1, min(true.shape[1] // max(_PART_ROWS, 4 * width), 64))
        parts, faults = np.zeros((n_groups, n_parts, width)), np.full((n_groups, n_parts), -1)
        _count(
            *(true.astype(native(true.dtype), copy=False), target.first, target.table),
            *(predicted.astype(native(predicted.dtype), copy=False), pred.first, pred.table),
            weight[0].astype(np.float64, copy=False) if weight else None,
            *(None if by_cell else steps, size, width - 1, parts, faults),
            work=true.size,
        )
        for group, part in np.argwhere(faults >= 0)[:1]:
            row, culprit = divmod(int(faults[group, part]), len(CULPRITS))
            index = np.unravel_index(group * n_rows + start + row, [shape[axis] for axis in order])
            raise BadRow(CULPRITS[culprit], tuple(int(index[i]) for i in np.argsort(order)))
        totals += parts.sum(axis=1)

    if by_cell and not confusion:
        cells, totals = totals, np.zeros((n_groups, len(Tally._fields) * size + 1))
        _tally_cells(cells, steps, totals, work=0)
    return totals.reshape(*kept_shape, totals.shape[1])


def small_integers_in(labels: np.ndarray) -> np.ndarray | None:
    """The distinct values of an integer vector, or None unless all fit in 16 bits."""
    seen = np.zeros((max(1, min(len(labels) // _PART_ROWS, 16)), 1 << 16), np.uint8)
    for start in range(0, len(labels), SLAB):
        part = labels[start : start + SLAB]
        if part.dtype == np.uint64 or _mark(
            part.astype(np.int64, copy=False), seen, work=len(part)
        ):
            return None
    return np.flatnonzero(seen.any(axis=0)) - (1 << 15)


@Kernel
def _mark(labels: Any, seen: Any) -> int:
    outside = 0
    for part in prange(len(seen)):
        marks, high_bits = seen[part], 0
        for label in labels[
            len(labels) * part // len(seen) : len(labels) * (part + 1) // len(seen)
        ]:
            key = label + (1 << 15)
            marks[key & 0xFFFF] = 1
            high_bits |= key >> 16
        outside += high_bits != 0
    return outside


@register_jitable(forceinline=True)
def _position(key: Any, first: int, table: Any) -> Any:
    if key != key:
        return _MISSING
    offset = np.uint64(np.int64(key) - first)  # unsigned: one bounds check, and no wrapping round
    return table[offset] if offset < np.uint64(len(table)) and np.int64(key) == key else _UNKNOWN


@register_jitable
def _add_to_tally(out: Any, true: int, predicted: int, weight: float, steps: Any) -> None:
    size, distance = len(steps), abs(steps[true] - steps[predicted])
    out[true] += weight
    out[size + predicted] += weight
    out[2 * size + true] += weight * (true == predicted)
    out[3 * size + true] += weight * (distance <= 1)
    out[4 * size + true] += weight * distance
    out[5 * size + true] += weight * distance * distance


@Kernel
def _count(
    target: Any,
    target_first: int,
    target_table: Any,
    pred: Any,
    pred_first: int,
    pred_table: Any,
    weights: Any,
    steps: Any,
    size: int,
    missing_slot: int,
    parts: Any,
    faults: Any,
) -> None:
    n_groups, n_parts = faults.shape
    n_rows = target.shape[1]
    for task in prange(n_groups * n_parts):
        group, part = np.int64(task) // n_parts, np.int64(task) % n_parts
        trues, predictions = target[group], pred[group]
        # Local copies are known to be contiguous, which saves a third of the instructions.
        out, true_table, predicted_table = (
            parts[group, part].copy(),
            target_table.copy(),
            pred_table.copy(),
        )
        for i in range(n_rows * part // n_parts, n_rows * (part + 1) // n_parts):
            row = np.uint64(i)
            weight = 1.0 if weights is None else weights[group, row]
            true = _position(trues[row], target_first, true_table)
            predicted = _position(predictions[row], pred_first, predicted_table)
            if (true | predicted) >= 0 and 0 <= weight < np.inf:
                if steps is None:  # the confusion matrix itself
                    out[np.uint64(true * size + predicted)] += weight
                else:
                    _add_to_tally(out, true, predicted, weight, steps)
            elif weight != 0:
                if true != _UNKNOWN and predicted != _UNKNOWN and 0 < weight < np.inf:
                    out[missing_slot] += 1
                else:
                    faults[group, part] = 3 * i + (
                        0 if true == _UNKNOWN else 1 if predicted == _UNKNOWN else 2
                    )
                    break
        for slot in range(len(out)):
            parts[group, part, slot] = out[slot]


@Kernel
def _tally_cells(cells: Any, steps: Any, out: Any) -> None:
    size = len(steps)
    for group in prange(len(cells)):
        for cell in range(size * size):
            _add_to_tally(out[group], cell // size, cell % size, cells[group, cell], steps)
        out[group, -1] = cells[group, -1]
