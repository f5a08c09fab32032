"""Where the all-pairs loop puts its scores: in a matrix, or in a heap for each row."""

import operator
from functools import reduce
from typing import NamedTuple

import numpy as np

from ..graph.expressions import Expr
from ..simd.control import loop, when
from ..simd.heap import Heap, each_bit
from ..simd.memory import Array, scratch
from ..simd.tiles import fill_tile, store_lanes
from ..simd.values import (
    F64,
    Value,
    any_lane,
    cast,
    equal,
    is_nan,
    kernel,
    lane_bits,
    minimum,
    sqrt,
    where,
)


class Sink:
    """`root` is what it wants computed. `task` begins with top, bottom, left and right."""

    def __init__(self, root: Expr, sign: int, task: Array, *outputs: Array | Value) -> None:
        self.root, self.sign, self.task, self.outputs = root, sign, task, outputs
        self.top, self.bottom, self.left, self.right = (task[i] for i in range(4))

    def take(self, row: Value, column: Value, values: list[list[Value]], spare: Array) -> None:
        """`values` are vectors of columns for some rows. `spare` has room for them in float64."""
        raise NotImplementedError

    def finish(self) -> None:
        """After a task's last patch."""


class Matrix(Sink):
    """A task also has the column where `out` begins, and whether to copy itself to `mirror`."""

    def __init__(self, root: Expr, sign: int, task: Array, *outputs: Array) -> None:
        super().__init__(root, sign, task)
        (self.out, self.mirror), self.origin = outputs, task[4]

    def take(self, row: Value, column: Value, values: list[list[Value]], spare: Array) -> None:
        lanes = kernel.lanes
        n = len(values[0])
        whole = (row + len(values) <= self.bottom) & (column + n * lanes <= self.right)
        strides = self.out.strides[0], self.out.itemsize
        out = Array(self.out.pointer, self.out.element, self.out.shape, strides)
        with when(whole):
            for i, of_row in enumerate(values):
                for k, x in enumerate(of_row):
                    out[row + i, column - self.origin + k * lanes] = x
        with when(~whole):
            _spill(values, spare)
            for down in loop(0, minimum(self.bottom - row, len(values))):
                for across in loop(0, n):
                    at = column + across * lanes
                    x = spare.load(down * n + across)
                    store_lanes(out.at(row + down), at - self.origin, self.right - at, x)

    def finish(self) -> None:
        if self.out.element != kernel.real:
            return
        width = self.right - self.left
        with when(self.task[5] > 0), scratch(kernel.real, width + 4, kernel.lanes) as tile:
            for row in loop(self.top, self.bottom, kernel.lanes):
                fill_tile(tile, self.out, row, self.bottom - row, self.left, width)
                for j in loop(0, width):
                    self.mirror[self.left + j, row] = tile.load(j)


def _spill(values: list[list[Value]], spare: Array) -> None:
    for i, x in enumerate(x for of_row in values for x in of_row):
        spare[i, 0] = x


class Heaps[A: (np.ndarray, Array), N: (int, Value)](NamedTuple):
    """Each row's best losses so far, the worst first, with ties going to the lower position."""

    losses: A  # (row, k)
    positions: A
    limits: A  # (row,): what a loss must be below to count, or NaN while any will do
    y_notes: A  # NaN for a missing row
    y_first: N  # the position of y's first row
    selves: A  # (row,): a position that the row must pass over, which is its of_row


class Best(Sink):
    """Columns must come in rising order, so that a tie with the worst can be passed over."""

    def __init__(self, root: Expr, sign: int, task: Array, *outputs: Array | Value) -> None:
        self.rooted = root.op == "sqrt" and sign > 0  # few scores need their root taken
        super().__init__(root.children[0] if self.rooted else root, sign, task)
        self.heaps: Heaps[Array, Value] = Heaps._make(outputs)

    def take(self, row: Value, column: Value, values: list[list[Value]], spare: Array) -> None:
        lanes = kernel.lanes
        n = len(values[0])
        element = values[0][0].element
        losses = [[x if self.sign > 0 else -x for x in of_row] for of_row in values]

        def may_count(i: Value, loss: Value) -> Value:
            return ~(loss >= cast(self.heaps.limits[i], loss.element, lanes))

        flags = [may_count(row + i, x) for i, of_row in enumerate(losses) for x in of_row]
        with when(any_lane(reduce(operator.or_, flags))):  # the limits are padded for this
            _spill(losses, spare)
            for down in loop(0, minimum(self.bottom - row, len(values))):
                found = (
                    lane_bits(may_count(row + down, spare.load(down * n + k))) for k in range(n)
                )
                bits = reduce(operator.or_, (x << k * lanes for k, x in enumerate(found)))
                for offset in each_bit(bits):
                    loss = cast(spare[down * n, offset], element)
                    self._offer(row + down, column + offset, sqrt(loss) if self.rooted else loss)

    def _offer(self, row: Value, column: Value, loss: Value) -> None:
        h, inside = self.heaps, column < self.right
        heap = Heap(h.losses.at(row), h.positions.at(row))
        position = column + h.y_first
        present = inside & ~is_nan(h.y_notes[where(inside, column, 0)])
        with when(present & ~equal(position, h.selves[row])):
            heap.offer(cast(loss, F64), position)
            limit = heap.limit
            if self.rooted:  # whatever has a smaller root, after rounding, is below this
                limit = limit * limit * (1 + 1e-6) + where(limit > 0.0, 1e-44, 0.0)
            h.limits[row] = limit
