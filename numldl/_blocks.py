"""Running a NumPy function over arrays: at once, or lazily on each dask block.

The arrays have equal ndim, axes of length 1 broadcast, and the last axis is never split. The
function takes the block's `origin`, its first index in the whole, and then a block of each array.
"""

import math
import operator
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce
from itertools import accumulate, pairwise, product
from typing import cast
from uuid import uuid4

import numpy as np
from numpy.typing import DTypeLike
lazy import dask.array as da

from ._checks import fits_in_memory
from ._threads import PARALLEL_WORK, in_parts

type DuckArray = np.ndarray  # or a dask array, which is used in the same way
type Origin = tuple[int, ...]
# `S` is a state, which is what some rows leave behind.
type Part[S] = tuple[Callable[..., S], Sequence[DuckArray]]  # gives a block's state from the arrays
type Share[S] = tuple[Callable[[S], S], Callable[[S], S]]  # picks it, and shrinks it once merged
type BlockFunction = Callable[..., np.ndarray]
type Chunks = list[tuple[int, ...]]

_FAN_IN = 16  # states that one task merges
_STATE_BYTES = 1 << 24
_MEND = "Chunk the input with dask, then reduce or write the lazy result."


def is_lazy(x: object) -> bool:
    """Whether `x` is a dask array. This does not import dask."""
    if type(x) is np.ndarray:
        return False
    return isinstance(x, getattr(sys.modules.get("dask.array"), "Array", ()))


def compute(x: da.Array) -> np.ndarray:
    return x.compute() if is_lazy(x) else x


def in_one_chunk(x: da.Array, *axes: int) -> DuckArray:
    """Put a lazy array into one chunk along these axes."""
    return _with_chunks(x, dict.fromkeys(axes, -1)) if is_lazy(x) else x


def map_blocks(
    function: BlockFunction,
    arrays: Sequence[DuckArray],
    width: int,
    dtype: DTypeLike = np.float64,
    whole: DuckArray | None = None,
) -> DuckArray:
    """Apply a function that keeps its blocks' leading axes, and gives a last one of `width`.

    It also gets all of `whole`, which is lazy only if an array is.
    """
    more = [] if whole is None else [whole]
    n = arrays[0].ndim - 1
    if not any(map(is_lazy, arrays)):
        n_entries = math.prod(leading_shape(arrays)) * width
        fits_in_memory(n_entries * np.dtype(dtype).itemsize, "the result", _MEND)
        return function((0,) * n, *arrays, *more)
    arrays = list(map(_whole_rows, arrays))
    chunks = [_common_chunks(arrays, axis) for axis in range(n)]
    return _with_even_chunks(_blockwise(function, arrays, chunks, {n: width}, dtype, more))


def map_slabs(
    function: BlockFunction,
    matrices: Sequence[DuckArray],
    width: int,
    dtype: DTypeLike = np.float64,
) -> DuckArray:
    """Map a function of several NumPy steps, in threads and on slabs that fit in cache."""
    return map_blocks(partial(_by_slab, function, width, dtype), matrices, width, dtype)


def _by_slab(
    function: BlockFunction, width: int, dtype: DTypeLike, origin: tuple[int], *blocks: np.ndarray
) -> np.ndarray:
    out = np.empty((len(blocks[0]), width), dtype)

    def fill(rows: slice) -> None:
        out[rows] = function((origin[0] + rows.start,), *(x[rows] for x in blocks))

    in_parts(fill, len(out), max(1, PARALLEL_WORK // max(width, 1)))
    return out


def reduce_blocks[S](
    parts: Sequence[Part[S]],
    axes: tuple[int, ...],
    merge: Callable[[S, S], S],
    finish: Callable[[S], np.ndarray],
    tail: tuple[int, ...],
    dtype: DTypeLike = np.float64,
    state_bytes: int = 0,
    shares: Sequence[Share[S]] = (),
) -> DuckArray:
    """Run, merge over `axes`, and finish. Only states, which must not be lists, leave a task.

    Several parts lie side by side along the first axis. `finish` gives the axes that are kept, and
    then those of shape `tail`. A state may take `state_bytes` for each kept index. Lazy states that
    are too large for one task are merged in `shares`.
    """
    if len(parts) > 1 and 0 not in axes:
        rest = (axes, merge, finish, tail, dtype, state_bytes, shares)
        return concatenate([reduce_blocks([part], *rest) for part in parts])
    n = _n_leading(parts)
    if not any(map(is_lazy, _arrays_of(parts))):
        if len(axes) < n:
            return _piece_by_piece(parts, axes, merge, finish, tail, dtype, state_bytes)
        return finish(_at_once(parts, merge))
    parts = [(run, list(map(_whole_rows, arrays))) for run, arrays in parts]
    chunks = [_common_chunks(_arrays_of(parts), axis) for axis in range(n)]
    chunks = _limit_chunks(chunks, axes, state_bytes)
    states = [_blockwise(run, x, chunks, dict.fromkeys(axes, 1), object) for run, x in parts]
    if shares:
        states = [_merge_share(states, axes, merge, share) for share in shares]
        axes = ()
    return _with_even_chunks(_merge_over(states, axes, merge, finish, tail, dtype))


def _merge_share[S](
    states: Sequence[da.Array], axes: tuple[int, ...], merge: Callable[[S, S], S], share: Share[S]
) -> da.Array:
    pick, shrink = share
    index = tuple(range(states[0].ndim))
    picked = [_graph("share", _NamedCall(pick), index, [x, index], object) for x in states]
    return _merge_over(picked, axes, merge, shrink, (), object)


def reduce_all_rows(
    parts: Sequence[Part[list[np.ndarray]]],
    axes: tuple[int, ...],
    finish: Callable[..., np.ndarray],
    tail: tuple[int, ...],
) -> DuckArray:
    """`reduce_blocks` for a finish that no sums can serve, such as a median.

    Each block gives some arrays whose last axis is its rows, and `finish` gets them joined.
    """
    keeping = [(partial(_keep_rows, run), arrays) for run, arrays in parts]
    return reduce_blocks(keeping, axes, operator.add, partial(_finish_rows, finish), tail)


def _keep_rows(run: Callable[..., list[np.ndarray]], *given: object) -> tuple[list[np.ndarray]]:
    return (run(*given),)


def _finish_rows(
    finish: Callable[..., np.ndarray], blocks: tuple[list[np.ndarray], ...]
) -> np.ndarray:
    return finish(*[concatenate(pieces, -1) for pieces in zip(*blocks, strict=True)])


def _merge_over[S](
    several: Sequence[da.Array],
    axes: tuple[int, ...],
    merge: Callable[[S, S], S],
    finish: Callable[[S], object],
    tail: tuple[int, ...],
    dtype: DTypeLike,
) -> da.Array:
    """Merge arrays whose blocks are states, with each other and over `axes`, and finish."""
    n = several[0].ndim
    operands: list[object] = []
    for states in several:
        if math.prod(states.numblocks[axis] for axis in axes) > _FAN_IN:
            options = {"keepdims": True, "concatenate": False, "meta": states._meta}
            joined = partial(_merge_nested, merge)
            states = da.reduction(states, joined, joined, axes, dtype="O", name="merge", **options)
        operands += [states, tuple(range(n))]
    new_axes = {n + i: length for i, length in enumerate(tail)}
    index = (*(axis for axis in range(n) if axis not in axes), *new_axes)
    call = _NamedCall(_merge_and_finish, merge, finish)
    return _graph("finish", call, index, operands, dtype, new_axes=new_axes)


def run_and_merge[S](
    parts: Sequence[Part[S]], axes: tuple[int, ...], merge: Callable[[S, S], S]
) -> S:
    """Run and merge over `axes`, at once even if the arrays are lazy."""
    if not any(map(is_lazy, _arrays_of(parts))):
        return _at_once(parts, merge)
    kept = {axis: n for axis, n in enumerate(leading_shape(_arrays_of(parts))) if axis not in axes}
    parts = [(run, [in_one_chunk(x, *kept) for x in arrays]) for run, arrays in parts]
    boxed = partial(_box, tuple(kept.values()))
    return compute(reduce_blocks(parts, axes, merge, boxed, (), object)).flat[0]["state"]


def _box(shape: tuple[int, ...], state: object) -> np.ndarray:
    return np.full(shape, {"state": state})


def _arrays_of[S](parts: Sequence[Part[S]]) -> list[DuckArray]:
    return [x for _, arrays in parts for x in arrays]


def _n_leading[S](parts: Sequence[Part[S]]) -> int:
    _, arrays = parts[0]
    return arrays[0].ndim - 1


def _at_once[S](parts: Sequence[Part[S]], merge: Callable[[S, S], S]) -> S:
    origin = (0,) * _n_leading(parts)
    return reduce(merge, [run(origin, *arrays) for run, arrays in parts])


def _pieces(
    blocks: Sequence[np.ndarray], chunks: Chunks
) -> Iterable[tuple[Origin, list[np.ndarray]]]:
    for bounds in product(*(pairwise([0, *accumulate(sizes)]) for sizes in chunks)):
        index = [slice(*ends) for ends in bounds]
        yield tuple(i.start for i in index), [_cut(x, index) for x in blocks]


def _cut(x: np.ndarray, index: list[slice]) -> np.ndarray:
    """An axis of length 1 broadcasts, so it is taken whole."""
    return x[*(i if n > 1 else slice(None) for i, n in zip(index, x.shape, strict=False))]


def _split(length: int, most: int) -> tuple[int, ...]:
    return tuple(min(most, length - i) for i in range(0, length, most)) or (0,)


def _piece_by_piece[S](
    parts: Sequence[Part[S]],
    axes: tuple[int, ...],
    merge: Callable[[S, S], S],
    finish: Callable[[S], np.ndarray],
    tail: tuple[int, ...],
    dtype: DTypeLike,
    state_bytes: int,
) -> np.ndarray:
    """Finish some of the kept indices before going on, if their states would fill the memory."""
    (run, arrays), *others = parts
    shape = leading_shape(_arrays_of(parts))
    kept = [axis for axis in range(len(shape)) if axis not in axes]
    cells = [shape[axis] for axis in kept]
    n_cells = math.prod(cells)
    fits_in_memory(8 * n_cells * math.prod(tail), "the result", _MEND)
    if others or state_bytes * n_cells <= _STATE_BYTES:
        return finish(_at_once(parts, merge))
    result = np.empty((*cells, *tail), dtype)
    chunks = _limit_chunks([(length,) for length in shape], axes, state_bytes)
    for origin, blocks in _pieces(arrays, chunks):
        values = finish(run(origin, *blocks))
        index = [slice(origin[i], origin[i] + n) for i, n in zip(kept, values.shape, strict=False)]
        result[*index] = values
    return result


def _limit_chunks(chunks: Chunks, axes: tuple[int, ...], state_bytes: int) -> Chunks:
    """Shorten the chunks along the kept axes until a block's state is small enough."""
    room = max(1, _STATE_BYTES // state_bytes) if state_bytes else math.inf  # in kept indices
    result = list(chunks)
    for axis in reversed(range(len(chunks))):
        if axis not in axes:
            if max(chunks[axis]) > room:
                result[axis] = tuple(size for n in chunks[axis] for size in _split(n, int(room)))
            room = max(1, room / max(*result[axis], 1))
    return result


def _merge_nested[S](merge: Callable[[S, S], S], states: object, **_: object) -> S:
    """dask hands over the blocks of several axes as nested lists."""
    if not isinstance(states, list):
        return cast(S, states)
    return reduce(merge, [_merge_nested(merge, state) for state in states])


def _merge_and_finish[S](
    merge: Callable[[S, S], S], finish: Callable[[S], object], *states: object
) -> object:
    return finish(_merge_nested(merge, list(states)))


def concatenate(arrays: Sequence[DuckArray], axis: int = 0) -> DuckArray:
    if len(arrays) == 1:
        return arrays[0]
    if not any(map(is_lazy, arrays)):
        return np.concatenate(arrays, axis)
    return _with_even_chunks(da.concatenate([da.asarray(x) for x in arrays], axis))


def outer_blocks(
    function: BlockFunction, x: da.Array, y: da.Array, dtype: DTypeLike, most_rows: int
) -> DuckArray:
    """The matrix of `function(origin, x block, y block)`. Lazy blocks have at most `most_rows`."""
    if not (is_lazy(x) or is_lazy(y)):
        return function((0, 0), x, y)
    x, y = (_with_chunks(side, (_at_most(side, most_rows), -1)) for side in (x, y))
    operands = [_starts(x.chunks[0]), "i", _starts(y.chunks[0]), "j", x, "ik", y, "jk"]
    call = _NamedCall(_on_block, function, 2)
    chunks = {"i": x.chunks[0], "j": y.chunks[0]}
    return _graph("pairwise", call, "ij", operands, dtype, adjust_chunks=chunks)


def _graph(
    name: str,
    call: _NamedCall,
    index: Sequence[object],
    operands: list[object],
    dtype: DTypeLike,
    **options: object,
) -> da.Array:
    meta = np.empty((0,) * len(index), dtype)
    return da.blockwise(
        call, index, *operands, align_arrays=False, meta=meta, token=name, **options
    )


class _NamedCall:
    """A `partial` with a name. dask would hash a plain one, which doubles the cost of a graph."""

    def __init__(self, function: Callable[..., object], *first: object) -> None:
        self._function, self._first = function, first
        self._token = uuid4().hex

    def __call__(self, *blocks: object) -> object:
        return self._function(*self._first, *blocks)

    def __dask_tokenize__(self) -> str:
        return self._token


def _starts(sizes: tuple[int, ...]) -> da.Array:
    """Each chunk's first index, as an array with a block for each."""
    return da.from_array(np.array([0, *accumulate(sizes[:-1])]), 1, name=False, inline_array=True)


def _at_most(x: da.Array, most: int) -> int:
    return max(1, min(most, max(x.chunks[0]) if is_lazy(x) else len(x)))


def _with_even_chunks(x: da.Array) -> da.Array:
    """zarr stores only equal chunks."""
    return x.rechunk(tuple(map(max, x.chunks))) if x.size and x.ndim else x


def _whole_rows(x: da.Array) -> da.Array:
    """Joining the pieces of a row must not multiply the size of a block."""
    if not (is_lazy(x) and x.numblocks[-1] > 1 and x.size):
        return x
    if x.nbytes <= _STATE_BYTES:
        return x.rechunk({x.ndim - 1: -1})
    return x.rechunk({**dict.fromkeys(range(x.ndim - 1), "auto"), x.ndim - 1: -1})


def _blockwise(
    function: Callable[..., object],
    arrays: Sequence[DuckArray],
    chunks: Chunks,
    lengths: dict[int, int],
    dtype: DTypeLike,
    wholes: Sequence[DuckArray] = (),
) -> da.Array:
    """Build a task for each block. `lengths` are those of its result, where they are others."""
    n = len(chunks)
    leading = tuple(range(n))
    operands: list[object] = []
    for axis, sizes in enumerate(chunks):
        operands += [_starts(sizes), (axis,)]
    for x in arrays:
        # An axis of length 1 broadcasts, and the last one stays whole.
        own = [-1 if length == 1 else sizes for length, sizes in zip(x.shape, chunks, strict=False)]
        operands += [_with_chunks(x, (*own, -1)), (*leading, n)]
    for x in wholes:
        its_own_axes = tuple(range(n + 1, n + 1 + x.ndim))
        operands += [_with_chunks(x, (-1,) * x.ndim), its_own_axes]
    index = (*leading, n) if n in lengths else leading
    call = _NamedCall(_on_block, function, n)
    result_chunks = dict(enumerate(chunks)) | lengths
    return _graph("numldl", call, index, operands, dtype, adjust_chunks=result_chunks)


def _on_block[S](function: Callable[..., S], n: int, *blocks: np.ndarray) -> S:
    origin = tuple(int(start[0]) for start in blocks[:n])
    return function(origin, *map(_only_block, blocks[n:]))


def _only_block(nested: object) -> np.ndarray:
    """An axis that the result lacks comes as a list. dask's own concatenation would copy it."""
    return _only_block(*nested) if isinstance(nested, list) else np.asarray(nested)


def leading_shape(arrays: Sequence[DuckArray]) -> tuple[int, ...]:
    """The shape of all but the last axis, after broadcasting."""
    shape = arrays[0].shape[:-1]
    for x in arrays[1:]:
        if x.shape[:-1] != shape:
            shape = tuple([b if a == 1 else a for a, b in zip(shape, x.shape, strict=False)])
    return shape


def _common_chunks(arrays: Sequence[da.Array], axis: int) -> tuple[int, ...]:
    """Cut wherever any array is cut, so that no block grows, and drop empty chunks."""
    length = leading_shape(arrays)[axis]
    cuts = {0, length}
    for x in arrays:
        if is_lazy(x) and x.shape[axis] == length:
            cuts.update(accumulate(x.chunks[axis]))
    return tuple(stop - start for start, stop in pairwise(sorted(cuts))) or (0,)


def _with_chunks(
    x: da.Array, chunks: tuple[int | tuple[int, ...], ...] | dict[int, int]
) -> da.Array:
    if not x.size:  # dask leaves the chunks of an empty array as they are
        return da.empty(x.shape, dtype=x.dtype, chunks=chunks)
    if is_lazy(x):
        return x.rechunk(chunks)
    if _is_mapped(x):
        x = _Uncopied(x)
    return da.from_array(x, chunks, name=False, meta=np.empty((0,) * x.ndim, x.dtype))


def _is_mapped(x: object) -> bool:
    return isinstance(x, np.memmap) or (isinstance(x, np.ndarray) and _is_mapped(x.base))


class _Uncopied:
    """Hides `copy`, which `from_array` would call on the whole of a memory-mapped file."""

    def __init__(self, array: np.ndarray) -> None:
        self._array, self.shape, self.dtype, self.ndim = array, array.shape, array.dtype, array.ndim

    def __getitem__(self, index: tuple[slice, ...]) -> np.ndarray:
        return self._array[index]
