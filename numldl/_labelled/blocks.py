"""Running a NumPy function over arrays: at once, or lazily on each dask block.

The arrays have equal ndim, axes of length 1 broadcast, and the last axis is never split. The
function takes the block's `origin`, its first index in the whole, and then a block of each array.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from .._checks import fits_in_memory
from .arrays import is_lazy

Function = Callable[..., np.ndarray]


def map_blocks(
    function: Function, arrays: Sequence[Any], width: int, dtype: Any = np.float64
) -> Any:
    """`function` returns its blocks' leading axes, and a last one of length `width`."""
    if not any(map(is_lazy, arrays)):
        rows = math.prod(
            _length(lengths) for lengths in zip(*(x.shape[:-1] for x in arrays), strict=True)
        )
        mend = "Chunk the input with dask, then reduce or write the lazy result."
        fits_in_memory(rows * width * np.dtype(dtype).itemsize, "the result", mend)
        return function((0,) * (arrays[0].ndim - 1), *arrays)
    return _evenly_chunked(_blockwise(function, arrays, width, dtype, ()))


def reduce_blocks(
    function: Function,
    arrays: Sequence[Any],
    axes: tuple[int, ...],
    width: int,
    finish: Callable[[np.ndarray], np.ndarray],
    finished_width: int,
    merge: Function = np.sum,
) -> Any:
    """`function` returns `width` partial results, without `axes`. Only those leave a block's task.

    `merge(partials, axis, keepdims)` joins them in a tree, and `finish` maps the last axis.
    """
    if not any(map(is_lazy, arrays)):
        return finish(function((0,) * (arrays[0].ndim - 1), *arrays))
    import dask.array as da

    result = _blockwise(function, arrays, width, np.float64, axes)
    if axes:
        result = da.reduction(
            result, _as_it_is, merge, axes, dtype=np.float64, meta=np.empty(()), name="merge"
        )
    chunks = (*result.chunks[:-1], (finished_width,))
    return _evenly_chunked(
        result.map_blocks(finish, chunks=chunks, meta=np.empty((0,) * result.ndim))
    )


def outer_blocks(function: Function, x: Any, y: Any, dtype: Any, most_rows: int) -> Any:
    """The matrix of `function(origin, x block, y block)`. Lazy blocks have at most `most_rows`."""
    if not (is_lazy(x) or is_lazy(y)):
        return function((0, 0), x, y)
    import dask.array as da

    x, y = (_chunked(side, (_at_most(side, most_rows), -1)) for side in (x, y))
    starts = (_starts(x.chunks[0]), "i", _starts(y.chunks[0]), "j")
    return da.blockwise(
        partial(_on_block, function, 2, ()),
        "ij",
        *(*starts, x, "ik", y, "jk"),
        concatenate=True,
        align_arrays=False,
        adjust_chunks={"i": x.chunks[0], "j": y.chunks[0]},
        meta=np.empty((0, 0), dtype),
        token="pairwise",
    )


def _starts(sizes: tuple[int, ...]) -> Any:
    """Each chunk's first index, as an array with a block for each."""
    import dask.array as da

    return da.from_array(np.array([0, *accumulate(sizes[:-1])]), chunks=1, inline_array=True)


def _at_most(x: Any, most: int) -> int:
    return max(1, min(most, x.chunksize[0] if is_lazy(x) else len(x)))


def _evenly_chunked(x: Any) -> Any:
    """zarr stores only equal chunks."""
    return x.rechunk(x.chunksize) if x.size else x


def _blockwise(
    function: Function, arrays: Sequence[Any], width: int, dtype: Any, axes: tuple[int, ...]
) -> Any:
    import dask.array as da

    n = arrays[0].ndim - 1
    # Joining the pieces of a row must not multiply the size of a block.
    arrays = [
        x.rechunk({**dict.fromkeys(range(n), "auto"), n: -1})
        if is_lazy(x) and x.numblocks[n] > 1 and x.size
        else x
        for x in arrays
    ]
    chunks = [_common_chunks(arrays, axis) for axis in range(n)]
    operands: list[Any] = []
    for axis, sizes in enumerate(chunks):
        operands += [_starts(sizes), (axis,)]
    for x in arrays:
        own = [-1 if length == 1 else sizes for length, sizes in zip(x.shape, chunks, strict=False)]
        operands += [_chunked(x, (*own, -1)), tuple(range(n + 1))]
    sizes_out = {axis: 1 if axis in axes else sizes for axis, sizes in enumerate(chunks)}
    return da.blockwise(
        partial(_on_block, function, n, axes),
        tuple(range(n + 1)),
        *operands,
        align_arrays=False,
        adjust_chunks=sizes_out | {n: width},
        meta=np.empty((0,) * (n + 1), dtype),
        token="numldl",
    )


def _on_block(function: Function, n: int, axes: tuple[int, ...], *blocks: Any) -> np.ndarray:
    origin = tuple(int(start[0]) for start in blocks[:n])
    return np.expand_dims(function(origin, *map(np.asarray, blocks[n:])), axes)


def _as_it_is(x: np.ndarray, **_: Any) -> np.ndarray:
    return x


def _length(lengths: Iterable[int]) -> int:
    """That of an axis after broadcasting."""
    return min(set(lengths) - {1}, default=1)


def _common_chunks(arrays: Sequence[Any], axis: int) -> tuple[int, ...]:
    """Cut wherever any array is cut, so that no block grows, and drop empty chunks."""
    length = _length(x.shape[axis] for x in arrays)
    cuts = {0, length}
    for x in arrays:
        if is_lazy(x) and x.shape[axis] == length:
            cuts.update(accumulate(x.chunks[axis]))
    return tuple(stop - start for start, stop in pairwise(sorted(cuts))) or (0,)


def _chunked(x: Any, chunks: tuple[Any, ...]) -> Any:
    import dask.array as da

    if not x.size:  # dask leaves the chunks of an empty array as they are
        return da.empty(x.shape, dtype=x.dtype, chunks=chunks)
    if is_lazy(x):
        return x.rechunk(chunks)
    if _is_mapped(x):
        x = _Uncopied(x)
    return da.from_array(x, chunks, name=False, meta=np.empty((0,) * x.ndim, x.dtype))


def _is_mapped(x: Any) -> bool:
    return isinstance(x, np.memmap) or (isinstance(x, np.ndarray) and _is_mapped(x.base))


class _Uncopied:
    """Hides `copy`, which `from_array` would call on the whole of a memory-mapped file."""

    def __init__(self, array: np.ndarray) -> None:
        self._array, self.shape, self.dtype, self.ndim = array, array.shape, array.dtype, array.ndim

    def __getitem__(self, index: Any) -> Any:
        return self._array[index]
