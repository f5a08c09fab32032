"""Finding a threshold in each row without sorting: the simplex projection, and top sets."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .jit import SimdKernel, row_slabs
from .simd.control import Variable, loop, repeat_while, when
from .simd.memory import Array, scratch
from .simd.tiles import fill_tile, load_lanes, store_lanes
from .simd.values import (
    BOOL,
    F64,
    I64,
    Value,
    across_lanes,
    add,
    any_lane,
    cast,
    equal,
    fma,
    kernel,
    lane_numbers,
    maximum,
    minimum,
    reinterpret,
    running_sum,
    spread,
    use_lanes,
    where,
)


def project(x: np.ndarray, dtype: np.dtype) -> np.ndarray:
    return _run(_project, (), 64, x, dtype)[0]


def top_set(x: np.ndarray, need: float, by_mass: bool) -> tuple[np.ndarray, bool]:
    """Marks the fewest top entries whose mass, or number, reaches `need`. Also: was any NaN?"""
    out, flagged = _run(_top_set, (by_mass,), 256, x, np.dtype(np.int64), need)
    return out, flagged > 0


def _run(
    function: SimdKernel,
    variant: Any,
    widest_across: int,
    x: np.ndarray,
    dtype: np.dtype,
    *more: Any,
) -> tuple[np.ndarray, int]:
    width = x.shape[-1]
    matrix = x.reshape(-1, width)
    out, flagged = np.empty_like(matrix, dtype), 0
    along = width > (4096 if out.strides[0] < out.strides[1] and len(out) >= 8 else widest_across)
    task_rows = max(1, 2048 // width) * (1 if along else 16)
    for rows, slab in row_slabs(matrix):
        arguments = (-(-len(slab) // task_rows), slab, out[rows], task_rows, *more)
        flagged += function(*arguments, work=4 * slab.size, variant=(along, *variant))
    return out.reshape(x.shape), flagged


class _Rows:
    """Rows in a tile, in float64: one in each lane or, `along`, one over all the lanes.

    Either way, what `fold` returns has each lane's own row's value, so algorithms are written once.
    """

    def __init__(
        self, along: bool, tile: Array, x: Array, out: Array, row: Value, left: Value
    ) -> None:
        self.along, self.tile, self.out, self.row, self.left = along, tile, out, row, left
        self.width = x.shape[1]
        self.length = (self.width + (kernel.lanes - 1)) // kernel.lanes if along else self.width
        self.real = lane_numbers() < (kernel.lanes if along else left)  # the lanes that hold rows
        if along:
            with when(equal(x.strides[1], x.itemsize)):
                for j in loop(0, self.width // kernel.lanes):
                    tile[j] = x.load(row, j * kernel.lanes)
                    x.prefetch(x.strides[0] * (row + 1) + j * (kernel.lanes * x.itemsize))
            for j in loop(
                where(equal(x.strides[1], x.itemsize), self.width // kernel.lanes, 0), self.length
            ):
                rest = self.width - j * kernel.lanes
                tile[j] = where(
                    lane_numbers() < rest,
                    spread(load_lanes(x.at(row), j * kernel.lanes, rest, 0)),
                    math.nan,
                )
        else:
            fill_tile(tile, x, row, left, 0, self.width)
            for matrix in (x, out):
                with when(
                    matrix.strides[0] < matrix.strides[1]
                ):  # too many streams for the hardware
                    for j in loop(0, self.width):
                        matrix.prefetch(
                            (row + 8 * kernel.lanes) * matrix.strides[0] + j * matrix.strides[1]
                        )

    def fold(self, *folds: tuple[Callable[..., Any], float, Callable[[Value], Any]]) -> list[Value]:
        """Each (combine, start, term), in one pass. Terms must pass over the NaN padding."""
        states = [Variable(spread(start)) for _, start, _ in folds]
        for j in loop(0, self.length):
            x = self.tile.load(j)
            for state, (combine, _, term) in zip(states, folds, strict=True):
                state.set(combine(term(x), state))
        return [
            self.joined(combine, state)
            for state, (combine, _, _) in zip(states, folds, strict=True)
        ]

    def joined(self, combine: Callable[..., Any], x: Value) -> Value:
        return across_lanes(combine, x) if self.along else Value(x.llvm)

    def extent(self) -> tuple[Value, Value, Value]:
        """The least and the greatest entry, and whether the row is there and free of NaN."""
        low, high, numbers = self.fold(
            (minimum, math.inf, lambda x: x),
            (maximum, -math.inf, lambda x: x),
            (add, 0, lambda x: _one_if(equal(x, x))),
        )
        return low, high, equal(numbers, self.width) & self.real

    def write(self, function: Callable[[Value], Value]) -> None:
        for j in loop(0, self.length):
            value = function(self.tile.load(j))
            if self.along:
                store_lanes(
                    self.out.at(self.row), j * kernel.lanes, self.width - j * kernel.lanes, value
                )
            else:
                store_lanes(self.out.T.at(j), self.row, self.left, value)


def _task_rows(along: bool, task: Value, x: Array, out: Array, task_rows: Value) -> Iterator[_Rows]:
    lanes, first = use_lanes(F64), task * task_rows
    with scratch(F64, (x.shape[1] // lanes if along else x.shape[1]) + 4, lanes) as tile:
        for row in loop(first, minimum(first + task_rows, x.shape[0]), 1 if along else lanes):
            yield _Rows(along, tile, x, out, row, x.shape[0] - row)


def _one_if(condition: Value) -> Any:
    return where(condition, 1.0, 0.0)


@SimdKernel
def _project(variant: tuple[bool], task: Value, x: Array, out: Array, task_rows: Value) -> None:
    """Michelot's iteration, which is Newton's method on the mass above a threshold.

    Each step cuts (excess mass) x (entries above) to a quarter or less, so float64 allows only some
    30 + log2(width) steps. The quadratic worst case needs unbounded precision.
    """
    for rows in _task_rows(variant[0], task, x, out, task_rows):
        _project_rows(rows)


def _project_rows(rows: _Rows) -> None:
    _, top, valid = rows.extent()
    valid = valid & (abs(top) < math.inf)
    # Measuring from the top entry keeps huge rows' digits. The threshold is then at least -1.
    threshold, count = Variable(spread(-1.0)), Variable(where(valid, math.inf, 0.0))
    moving = Variable(cast(True, BOOL))
    with repeat_while(moving):
        mass, above = rows.fold(
            (add, 0, lambda x: maximum(x - top - threshold, 0.0)),
            (add, 0, lambda x: _one_if(x - top > threshold)),
        )
        threshold.set(where(count > 0.0, threshold + (mass - 1.0) / above, threshold))
        count.set(where(above < count, above, 0.0))  # 0 marks a row that has settled
        moving.set(any_lane(count > 0.0))
    rows.write(lambda x: where(valid, maximum(x - top - threshold, 0.0), math.nan))


@SimdKernel
def _top_set(
    variant: tuple[bool, bool], task: Value, x: Array, out: Array, task_rows: Value, need: Value
) -> Value:
    flagged = Variable(0)
    for rows in _task_rows(variant[0], task, x, out, task_rows):
        flagged.set(flagged + cast(_mark_top(rows, need, by_mass=variant[1]), I64))
    return flagged


def _mark_top(rows: _Rows, need: Value, by_mass: bool) -> Value:
    """Bisect for the last value in the set, moving both bounds to actual entries at each step."""

    def weight(x: Value) -> Any:
        return maximum(x, 0.0) if by_mass else spread(1.0)

    least, greatest, valid = rows.extent()
    low, high = Variable(least), Variable(where(valid, greatest, least))
    searching = Variable(any_lane(low < high))
    with repeat_while(searching):
        pivot = _between(low, high)
        reached, next_up, next_down = rows.fold(
            (add, 0, lambda x: where(x >= pivot, weight(x), 0.0)),
            (minimum, math.inf, lambda x: where(x >= pivot, x, math.inf)),
            (maximum, -math.inf, lambda x: where(x < pivot, x, -math.inf)),
        )
        open_, enough = low < high, reached >= need
        low.set(where(open_ & enough, next_up, low))
        high.set(where(open_ & ~enough, next_down, high))
        searching.set(any_lane(low < high))

    (taken,) = rows.fold((add, 0, lambda x: where(x > low, weight(x), 0.0)))
    ties = Variable(spread(0.0))

    def chosen(x: Value) -> Any:
        tie = _one_if(equal(x, low))
        earlier = ties + (running_sum(tie) - tie) if rows.along else Value(ties.llvm)
        ties.set(ties + rows.joined(add, tie))
        wanted = (fma(earlier, weight(low), taken) < need) & (weight(low) > 0.0)
        return (x > low) | (equal(x, low) & wanted)

    rows.write(chosen)
    return any_lane(rows.real & ~valid)


def _between(low: Value, high: Value) -> Value:
    """A float in (low, high], half-way in bit patterns: so 64 steps separate any two."""

    def ordered(bits: Any) -> Any:
        return bits ^ ((bits >> 63) & ((1 << 63) - 1))

    a, b = (ordered(reinterpret(x + 0.0)) for x in (low, high))  # adding 0 turns -0 into 0
    return reinterpret(ordered((a | b) - ((a ^ b) >> 1)))
