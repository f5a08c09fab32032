"""The order in which `across` walks a matrix, and the prefetching that runs ahead of the walk.

A task is some blocks of rows. A block is taken a chunk of classes at a time, and within a chunk a
vector of rows at a time: that is a tile. Nothing here depends on the number of threads.
"""

from collections.abc import Callable
from typing import NamedTuple

from ..simd.control import Variable
from ..simd.memory import Array
from ..simd.values import Value, kernel, maximum, trailing_zeros, where

# Sums move to float64 after each chunk, and ranks are counted only within one.
MAX_CHUNK = 64
LEAD_BYTES = 4096  # how far prefetching runs ahead: memory latency times bandwidth
STREAM_BYTES = 1 << 17  # the most that can be fetched early and still be found in a near cache
_BLOCK_VECTORS = 16  # a power of two
_TASK_ENTRIES = 1 << 15


class Tiling[N: (int, Value)](NamedTuple):
    task_rows: N
    block_rows: N
    chunk: N


def choose_tiling(n_rows: int, width: int, lanes: int, by_column: bool) -> Tiling[int]:
    chunk, vectors = MAX_CHUNK, _BLOCK_VECTORS
    if width > chunk and by_column:
        # Equal chunks, because each prefetches as much of the next as it reads itself.
        chunk = -(-width // -(-width // chunk))
        while vectors > 1 and n_rows < 4 * vectors * lanes:  # leave tasks for several threads
            vectors //= 2
    elif width > chunk:
        vectors = 1
    block_rows = vectors * lanes
    return Tiling(max(1, _TASK_ENTRIES // (width * block_rows)) * block_rows, block_rows, chunk)


def prefetcher(
    matrices: list[tuple[Array, Value]], tiling: Tiling[Value], column: Value
) -> Callable[[], None]:
    """A function to call once for each vector of this block's chunk.

    It fetches, from each (matrix, row), a vector that comes after that row's chunk.
    Spread through the arithmetic like this, reading memory costs little time of its own.
    """
    plans = [_upcoming(matrix, tiling, row, column) for matrix, row in matrices]
    count = Variable(0)

    def prefetch() -> None:
        for (matrix, _), (start, step, shift, leap) in zip(matrices, plans, strict=True):
            matrix.prefetch(start + count * step + (Value(count.llvm) >> shift) * leap)
        count.set(count + 1)

    return prefetch


def _upcoming(matrix: Array, tiling: Tiling[Value], row: Value, column: Value) -> tuple[Value, ...]:
    """What to fetch, in bytes: from a start, runs of 2^shift steps with a leap after each."""
    lanes, (down, along), width = kernel.lanes, matrix.strides, matrix.shape[1]
    size, (_, block_rows, chunk) = lanes * matrix.itemsize, tiling

    # Rows of moderate length: the next vector of rows, from end to end.
    start = row * down + maximum(lanes * down, LEAD_BYTES) + column * size
    # Long rows: each tile fetches one row's share of the next `lanes` tiles.
    window = lanes * MAX_CHUNK
    later = (column // window + 1) * window
    later = where(later < width, later * along, lanes * down)
    start = where(
        lanes * down > STREAM_BYTES, (row + column // MAX_CHUNK % lanes) * down + later, start
    )
    # Columns, or rows in step with the other side's columns: down the next chunk or block.
    by_column = along > down
    downward = by_column | ((chunk < width) & (block_rows > lanes))
    following = where(column + chunk < width, (column + chunk) * along, block_rows * down)
    run = where(by_column, block_rows // lanes, block_rows)
    step = where(downward & ~by_column, down, size)
    leap = where(downward, where(by_column, along, size) - run * step, 0)
    return where(downward, row * down + following, start), step, trailing_zeros(run), leap
