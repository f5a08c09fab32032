"""Counting an ensemble's members between edges."""

import numpy as np

from .jit import row_slabs
from .simd.control import Variable, loop
from .simd.memory import Array
from .simd.tiles import load_lanes, store_lanes
from .simd.values import F64, Value, is_nan, minimum, spread, use_lanes, where, widen
from .tasks import SimdKernel

_TASK_ROWS = 1024


def count_members(x: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """(row, class) counts of (row, member) values. `edges` are (row, edge), or one row for all.

    A missing member is in no class, and a row with a missing edge has no members.
    """
    counts, edges = np.empty((len(x), edges.shape[1] + 1), np.int64), edges.astype(np.float64)
    for rows, slab in row_slabs(x):
        own = edges[rows] if len(edges) > 1 else edges
        _count(-(-len(slab) // _TASK_ROWS), slab, own, counts[rows], work=slab.size)
    return counts


@SimdKernel
def _count(_: None, task: Value, x: Array, edges: Array, counts: Array) -> None:
    lanes = use_lanes(F64)
    n_rows, n_members = x.shape
    n_edges = edges.shape[1]
    for row in loop(task * _TASK_ROWS, minimum((task + 1) * _TASK_ROWS, n_rows), lanes):
        left = n_rows - row
        known = Variable(spread(1.0))
        previous = Variable(spread(0.0))
        for j in loop(0, n_edges):
            known.set(where(is_nan(load_lanes(edges.T.at(j), row, left, 0.0)), 0.0, known))
        for i in loop(0, n_members):
            x.T.at(i).prefetch((row + 8 * lanes) * x.strides[0])
            member = widen(load_lanes(x.T.at(i), row, left, 0))
            previous.set(previous + where(is_nan(member), 0.0, 1.0))
        for j in loop(0, n_edges):
            edge, reached = load_lanes(edges.T.at(j), row, left, 0.0), Variable(spread(0.0))
            for i in loop(0, n_members):
                member = widen(load_lanes(x.T.at(i), row, left, 0))
                reached.set(reached + where(member >= edge, 1.0, 0.0))
            store_lanes(counts.T.at(j), row, left, (previous - reached) * known)
            previous.set(reached)
        store_lanes(counts.T.at(n_edges), row, left, previous * known)
