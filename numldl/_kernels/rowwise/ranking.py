"""The `Count` expressions of wide rows, by sorting: O(l log l) in place of comparing all pairs."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np
from llvmlite import ir
from numba import prange, types
from numba.extending import intrinsic, register_jitable

from ..graph.expressions import Expr
from ..jit import Intrinsic, Kernel
from ..simd.values import I32, Value, cast, kernel
from ..tasks import wrap_array

# Each side has a slot for each of these, and one more slot holds `count_agreeing`.
_OF_ONE_SIDE = ("count_above", "count_below", "count_ahead")
_ABOVE, _BELOW, _AHEAD, _AGREEING = 0, 1, 2, 6


def slot_of(count: Expr, keys: tuple[Expr, Expr]) -> int | None:
    """Where `sorted_counts` puts a count, if it can. `keys` are those of the two sides."""
    if count.op == "count_excess":
        return None
    if count.op == "count_agreeing" and count.operands == keys:
        return _AGREEING
    if count.op not in _OF_ONE_SIDE or count.operands[0] not in keys:
        raise TypeError("ranks can be taken of u.key or v.key alone, and agreement of both in turn")
    return 3 * keys.index(count.operands[0]) + _OF_ONE_SIDE.index(count.op)


def sorted_counts(slots: Collection[int], target: np.ndarray, pred: np.ndarray) -> np.ndarray:
    """At least those slots of (slot, outer, row, class), from (outer, row, class) keys."""
    shape = np.broadcast_shapes(target.shape, pred.shape)
    counts = np.empty((max(slots) // 3 * 3 + 3, *shape), np.int32)
    index_mask, orders = (1 << shape[-1].bit_length()) - 1, []
    for side, keys in enumerate((target, pred)):
        if any(slot // 3 in (side, 2) for slot in slots):
            order = np.empty(keys.shape, np.int64)
            _pack(keys, index_mask, order, work=4 * keys.size)
            order.sort()  # several times as fast as argsort, and stable
            out = counts[3 * side : 3 * side + 3]
            views = [np.broadcast_to(x, shape) for x in (keys, order)]
            disordered = np.zeros(shape[:2], bool)
            _rank(*views, index_mask, out, disordered, work=out.size)
            if disordered.any():  # keys that differ only in the bits that the index took
                rows = np.nonzero(disordered[: len(keys), : keys.shape[1]])
                order[rows] = np.argsort(keys[rows], kind="stable")
                _rank(*views, index_mask, out, disordered, work=out.size)
            orders.append(views[1])
    if _AGREEING in slots:
        _agree(orders[0], index_mask, counts, work=counts.size)
    return counts


@Kernel
def _pack(keys: np.ndarray, index_mask: int, out: np.ndarray) -> None:
    """Integers that sort as the keys do, with the class's index in their low bits."""
    n_outer, n_rows, width = keys.shape
    for task in prange(n_outer * n_rows):
        outer, row = np.int64(task) // n_rows, np.int64(task) % n_rows
        key, packed = keys[outer, row], out[outer, row]
        for j in range(width):
            bits = np.float64(key[j] + 0.0).view(np.int64)  # adding 0 turns -0 into 0
            packed[j] = (bits ^ ((bits >> 63) & 0x7FFFFFFFFFFFFFFF)) & ~index_mask | j


@Kernel
def _rank(
    keys: np.ndarray, orders: np.ndarray, index_mask: int, out: np.ndarray, disordered: np.ndarray
) -> None:
    """Walk the order upward to find where each tie starts, then downward for where it ends."""
    n_outer, n_rows, width = keys.shape
    for task in prange(n_outer * n_rows):
        outer, row = np.int64(task) // n_rows, np.int64(task) % n_rows
        key, order, counts = keys[outer, row], orders[outer, row], out[:, outer, row]
        previous, start, fell = key[order[0] & index_mask], 0, False
        for position in range(width):
            j = np.uint64(order[position] & index_mask)
            fell |= key[j] < previous
            start = position if key[j] != previous else start
            counts[_BELOW, j], previous = start, key[j]
        larger, tie = 0, start
        for passed in range(width):
            position = width - 1 - passed
            j = np.uint64(order[np.uint64(position)] & index_mask)
            start = counts[_BELOW, j]
            larger, tie = passed if start != tie else larger, start
            counts[_ABOVE, j], counts[_AHEAD, j] = larger, larger + position - start
        disordered[outer, row] = fell


@Kernel
def _agree(orders: np.ndarray, index_mask: int, counts: np.ndarray) -> None:
    """Visit the classes by falling target, counting the visited ones on each side in prediction.

    The visited places are bits. Over their 64-bit words stands a 16-way tree of prefix counts.
    """
    n_outer, n_rows, width = orders.shape
    depth = 1
    while width >> (6 + 4 * depth):
        depth += 1
    for task in prange(n_outer * n_rows):
        outer, row = np.int64(task) // n_rows, np.int64(task) % n_rows
        order, own = orders[outer, row][::-1], counts[:, outer, row]
        words, tree = (
            np.zeros(width // 64 + 1, np.int64),
            np.zeros((depth, width // 64 + 16), np.int32),
        )
        visited = 0
        for position in range(width):
            j = np.uint64(order[position] & index_mask)
            while visited < own[_ABOVE, j]:
                _visit(
                    words, tree, own[3 + _AHEAD, np.uint64(order[np.uint64(visited)] & index_mask)]
                )
                visited += 1
            larger = _visited_before(words, tree, own[3 + _ABOVE, j])
            not_smaller = _visited_before(words, tree, width - own[3 + _BELOW, j])
            own[_AGREEING, j] = larger - (visited - not_smaller)


@register_jitable(forceinline=True)
def _visited_before(words: np.ndarray, tree: np.ndarray, place: int) -> int:
    count = _bit_count(words[np.uint64(place >> 6)] & ((1 << (place & 63)) - 1))
    for level in range(len(tree)):
        count += tree[level, np.uint64(place >> (6 + 4 * level))]
    return count


@register_jitable(forceinline=True)
def _visit(words: np.ndarray, tree: np.ndarray, place: int) -> None:
    words[np.uint64(place >> 6)] |= 1 << (place & 63)
    for level in range(len(tree)):
        _count_in_later_siblings(tree, level * tree.shape[1], place >> (6 + 4 * level))


@intrinsic
def _count_in_later_siblings(
    typing_context: object, tree: types.Array, level_start: types.Integer, node: types.Integer
) -> Intrinsic:
    def emit(
        context: object, builder: ir.IRBuilder, signature: object, values: list[ir.Value]
    ) -> None:
        kernel.context, kernel.builder, kernel.constants = context, builder, {}
        counts, start, child = wrap_array(tree, values[0]).at(0), Value(values[1]), Value(values[2])
        first, siblings = (
            start + (child & -16),
            Value(ir.Constant(ir.VectorType(I32, 16), list(range(16)))),
        )
        counts[first] = counts.load(first, lanes=16) + cast(siblings > (child & 15), I32)

    return types.void(tree, types.int64, types.int64), emit


@intrinsic
def _bit_count(typing_context: object, word: types.Integer) -> Intrinsic:
    return types.int64(types.int64), lambda context, builder, _, values: builder.ctpop(values[0])
