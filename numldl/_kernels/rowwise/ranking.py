"""The `Count` expressions of wide rows, by sorting: O(l log l) in place of comparing all pairs."""

from collections.abc import Callable, Collection

import numpy as np
from llvmlite import ir
from numba import prange, types
from numba.extending import intrinsic, register_jitable

from ..graph.expressions import Expr, excess
from ..graph.kinds import Side
from ..jit import Intrinsic, Kernel
from ..simd.values import I32, Value, cast, kernel
from ..tasks import wrap_array

# Each side has a slot for each of these. Two more hold `count_agreeing` and `count_excess`.
_OF_ONE_SIDE = ("count_above", "count_below", "count_ahead")
_ABOVE, _BELOW, _AHEAD, _AGREEING, _EXCESS = 0, 1, 2, 6, 7


def slot_of(count: Expr, u: Side, v: Side) -> int:
    """Where `sorted_counts` puts a count."""
    keys = u.key, v.key
    if count == excess(u.key, v.p):
        return _EXCESS
    if count.op == "count_agreeing" and count.operands == keys:
        return _AGREEING
    if count.op not in _OF_ONE_SIDE or count.operands[0] not in keys:
        raise TypeError("ranks can be taken of u.key or v.key alone, and agreement of both in turn")
    return 3 * keys.index(count.operands[0]) + _OF_ONE_SIDE.index(count.op)


def most_compared(slots: Collection[int]) -> int:
    """The most classes for which comparing all pairs is faster than sorting."""
    return 512 if _EXCESS in slots else 64


def sorted_counts(
    slots: Collection[int],
    target: np.ndarray,
    pred: np.ndarray,
    pred_probabilities: Callable[[], np.ndarray],
) -> np.ndarray:
    """A (slot, outer, row, class) array with at least those slots filled, from the sides' keys."""
    shape = np.broadcast_shapes(target.shape, pred.shape)
    counts = np.empty((max(slots) // 3 * 3 + 3, *shape), np.int32)
    index_mask = (1 << shape[-1].bit_length()) - 1
    orders = []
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
    if _EXCESS not in slots:
        return counts
    floats, p = counts.astype(float), np.broadcast_to(pred_probabilities(), shape).astype(float)
    _excess(counts, p, floats[_EXCESS], work=counts.size)
    return floats


@Kernel
def _excess(counts: np.ndarray, p: np.ndarray, out: np.ndarray) -> None:
    """Visit the classes by rising target. A Fenwick tree sums the visited ones by falling `p`."""
    n_outer, n_rows, width = p.shape
    for task in prange(n_outer * n_rows):
        outer, row = np.int64(task) // n_rows, np.int64(task) % n_rows
        ranks = counts[:, outer, row]
        rising = np.empty(width, np.int64)
        for j in range(width):
            rising[width - 1 - ranks[_AHEAD, j]] = j
        tree = np.zeros((width + 1, 2))
        for position in range(width):
            j = int(rising[position])
            n_larger = 0.0
            larger = 0.0
            node = int(ranks[3 + _ABOVE, j])
            while node > 0:
                n_larger, larger = n_larger + tree[node, 0], larger + tree[node, 1]
                node &= node - 1
            out[outer, row, j] = max(larger - n_larger * p[outer, row, j], 0.0) if larger else 0.0
            node = int(ranks[3 + _AHEAD, j]) + 1
            while node <= width:
                tree[node, 0] += 1
                tree[node, 1] += p[outer, row, j]
                node += node & -node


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
        order, ranks = orders[outer, row][::-1], counts[:, outer, row]
        words = np.zeros(width // 64 + 1, np.int64)
        tree = np.zeros((depth, width // 64 + 16), np.int32)
        visited = 0
        for position in range(width):
            j = np.uint64(order[position] & index_mask)
            while visited < ranks[_ABOVE, j]:
                entry = np.uint64(order[np.uint64(visited)] & index_mask)
                _visit(words, tree, ranks[3 + _AHEAD, entry])
                visited += 1
            larger = _visited_before(words, tree, ranks[3 + _ABOVE, j])
            not_smaller = _visited_before(words, tree, width - ranks[3 + _BELOW, j])
            ranks[_AGREEING, j] = larger - (visited - not_smaller)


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
        first = start + (child & -16)
        siblings = Value(ir.Constant(ir.VectorType(I32, 16), list(range(16))))
        counts[first] = counts.load(first, lanes=16) + cast(siblings > (child & 15), I32)

    return types.void(tree, types.int64, types.int64), emit


@intrinsic
def _bit_count(typing_context: object, word: types.Integer) -> Intrinsic:
    return types.int64(types.int64), lambda context, builder, _, values: builder.ctpop(values[0])
