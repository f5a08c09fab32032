"""The order in which a matrix is walked, and the prefetching that runs ahead of the walk.

A task is some blocks of rows. A block is taken a chunk of classes at a time, and within a chunk a
vector of rows at a time: that is a tile. Nothing here depends on the number of threads.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from ..simd.control import Variable
from ..simd.memory import Array
from ..simd.values import Value, kernel, log2_of_power, maximum, where

# Sums move to float64 after each chunk, and ranks are counted only within one.
MAX_CHUNK = 64
_COLUMN_CHUNK = 16  # columns read at once from column-major input: each is a stream of its own
_BLOCK_VECTORS = 32
_TASK_ENTRIES = 1 << 15
_LEAD_BYTES = 4096  # how far prefetching runs ahead: memory latency times bandwidth
_STREAM_BYTES = 1 << 17  # the most that can be fetched early and still be found in cache


class Tiling(NamedTuple):
    task_rows: Any
    block_rows: Any
    chunk: Any


@lru_cache(maxsize=256)
def choose_tiling(n_rows: int, width: int, lanes: int, by_column: bool, whole_rows: bool) -> Tiling:
    chunk, vectors = MAX_CHUNK, _BLOCK_VECTORS
    if by_column and width > 2 * _COLUMN_CHUNK and not whole_rows:
        chunk = _COLUMN_CHUNK
        while vectors > 1 and n_rows < 4 * vectors * lanes:  # leave tasks for several threads
            vectors //= 2
    elif width > chunk:
        vectors = 1
    block_rows = vectors * lanes
    return Tiling(max(1, _TASK_ENTRIES // (width * block_rows)) * block_rows, block_rows, chunk)


def prefetcher(
    matrices: list[Array], tiling: Tiling, row: Value, column: Value
) -> Callable[[], None]:
    """A function to call once for each vector of this block's chunk.

    It fetches a vector of a later chunk from each matrix. Spread through the arithmetic like
    this, reading memory costs little time of its own.
    """
    plans = [_upcoming(matrix, tiling, row, column) for matrix in matrices]
    count = Variable(0)

    def prefetch() -> None:
        for matrix, (start, shift, leap) in zip(matrices, plans, strict=True):
            size = kernel.lanes * matrix.itemsize
            matrix.prefetch(start + count * size + (count >> shift) * leap)
        count.set(count + 1)

    return prefetch


def _upcoming(
    matrix: Array, tiling: Tiling, row: Value, column: Value
) -> tuple[Value, Value, Value]:
    """What to fetch: from a byte offset, runs of 2^shift vectors with a leap after each."""
    lanes, (down, along), width = kernel.lanes, matrix.strides, matrix.shape[1]
    size, chunk = lanes * matrix.itemsize, tiling.chunk

    # Rows of moderate length: the next vector of rows, from end to end.
    start = row * down + maximum(lanes * down, _LEAD_BYTES) + column * size
    # Long rows: each tile fetches one row's share of the next `lanes` tiles.
    window = lanes * MAX_CHUNK
    later = (column // window + 1) * window
    later = where(later < width, later * along, lanes * down)
    long_start = (row + column // MAX_CHUNK % lanes) * down + later
    start = where(lanes * down > _STREAM_BYTES, long_start, start)
    # Columns, or rows walked in step with another matrix's columns: the next chunk or block.
    by_column = along > down
    in_runs = by_column | (chunk < MAX_CHUNK)
    following = where(column + chunk < width, (column + chunk) * along, tiling.block_rows * down)
    run = where(by_column, tiling.block_rows, chunk) // lanes
    leap = where(in_runs, maximum(along, down) - run * size, 0)
    return where(in_runs, row * down + following, start), log2_of_power(run), leap
