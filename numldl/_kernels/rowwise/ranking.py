"""The `Count` expressions of wide rows, by sorting: O(l log l) in place of comparing all pairs."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import prange, types
from numba.extending import intrinsic, register_jitable

from ..jit import Kernel
from .expressions import Count, Expr, count_above, count_agreeing, count_ahead, count_below

_OF_ONE_SIDE = (count_above, count_below, count_ahead)


def sorted_counts(counts: list[Count], keys: dict[Expr, np.ndarray]) -> np.ndarray:
    """The counts, as (count, outer, row, class), from each side's (outer, row, class) keys."""
    shape = np.broadcast_shapes(*(key.shape for key in keys.values()))
    wanted = {side for node in counts for side in node.operands if side in keys}
    orders = {side: np.argsort(keys[side], axis=-1) for side in wanted}
    result = np.empty((len(counts), *shape), np.float32 if shape[-1] < 1 << 24 else np.float64)
    slots = {(node.emit, node.operands[0]): i for i, node in enumerate(counts)}
    views = {s: [np.broadcast_to(x, shape) for x in (keys[s], orders[s])] for s in wanted}
    for side in wanted:
        _rank(
            *views[side],
            result,
            *(slots.get((e, side), -1) for e in _OF_ONE_SIDE),
            work=result.size,
        )
    for i, node in enumerate(counts):
        if node.emit is count_agreeing:
            x, y = node.operands
            _agree(*views[x], *views[y], result[i], work=result.size)
    return result


@register_jitable
def _end_of_tie(key: Any, order: Any, start: int) -> int:
    stop = start + 1
    while stop < len(order) and key[order[stop]] == key[order[start]]:
        stop += 1
    return stop


@Kernel
def _rank(keys: Any, orders: Any, out: Any, above: int, below: int, ahead: int) -> None:
    """Fill the slots `above`, `below` and `ahead` of `out`, those that are not -1."""
    n_outer, n_rows, width = keys.shape
    for task in prange(n_outer * n_rows):
        outer, row = task // n_rows, task % n_rows
        key, order = keys[outer, row], orders[outer, row]
        larger = np.empty(width, np.int64)
        start = 0
        while start < width:
            stop = _end_of_tie(key, order, start)
            for position in range(start, stop):
                larger[order[position]] = width - stop
                if below >= 0:
                    out[below, outer, row, order[position]] = start
            start = stop
        if above >= 0:
            for j in range(width):
                out[above, outer, row, j] = larger[j]
        if ahead >= 0:  # the sort is not stable, so number each tie's members in class order
            earlier = np.zeros(width, np.int64)
            for j in range(width):
                out[ahead, outer, row, j] = larger[j] + earlier[larger[j]]
                earlier[larger[j]] += 1


@Kernel
def _agree(xs: Any, x_orders: Any, ys: Any, y_orders: Any, out: Any) -> None:
    """Visit the classes by falling x, counting the visited ones on either side in y.

    The visited positions in y's order are bits, with a Fenwick tree over their 64-bit words.
    """
    n_outer, n_rows, width = xs.shape
    for task in prange(n_outer * n_rows):
        outer, row = task // n_rows, task % n_rows
        x, x_order, y, y_order = (
            xs[outer, row],
            x_orders[outer, row],
            ys[outer, row],
            y_orders[outer, row],
        )
        spans = np.empty((width, 3), np.int64)  # a class's tie in y's order, and its own position
        start = 0
        while start < width:
            stop = _end_of_tie(y, y_order, start)
            for position in range(start, stop):
                j = y_order[position]
                spans[j, 0], spans[j, 1], spans[j, 2] = start, stop, position
            start = stop
        words, tree = np.zeros(width // 64 + 1, np.int64), np.zeros(width // 64 + 2, np.int64)
        falling, start = x_order[::-1], 0
        while start < width:
            stop = _end_of_tie(x, falling, start)
            for position in range(start, stop):
                j = falling[position]
                smaller = not_larger = _visited_before(words, tree, spans[j, 0])
                if spans[j, 1] > spans[j, 0] + 1:
                    not_larger = _visited_before(words, tree, spans[j, 1])
                out[outer, row, j] = start - not_larger - smaller
            for position in range(start, stop):
                _visit(words, tree, spans[falling[position], 2])
            start = stop


@register_jitable
def _visited_before(words: Any, tree: Any, position: int) -> int:
    node = position >> 6
    count = _bit_count(words[node] & ((1 << (position & 63)) - 1))
    while node:
        count += tree[node]
        node &= node - 1
    return count  # type: ignore[no-any-return]


@register_jitable
def _visit(words: Any, tree: Any, position: int) -> None:
    words[position >> 6] |= 1 << (position & 63)
    node = (position >> 6) + 1
    while node < len(tree):
        tree[node] += 1
        node += node & -node


@intrinsic
def _bit_count(typing_context: Any, word: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, _, values: builder.ctpop(values[0])
