"""Choosing how to score arrays of given shapes, strides and dtypes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import product
from typing import Literal, NamedTuple

import numpy as np

from ..._threads import PARALLEL_WORK
from ..graph.expressions import Kth
from ..graph.kinds import ALL_KINDS, TINY, Decoding, Side
from ..jit import SLAB, native
from ..simd.values import F32, F64, HAS_AVX2, lanes_of
from .program import Formulas, Graph, Program
from .ranking import most_compared
from .tiling import MAX_CHUNK, Tiling, choose_tiling

_MOST_RESIDENT = 128  # classes: no more terms than this are added in float32
_FAR, _BY_ROW_TASK = 1 << 13, 2048  # bytes, and rows
_COPIED_SLAB = 1 << 17  # entries at a time, where they must first be converted or sorted

# An array's shape, strides and dtype, and whether it must be written out a slab at a time
type ArrayLayout = tuple[tuple[int, ...], tuple[int, ...], np.dtype, bool]
type Slab = tuple[int | slice, ...]  # an index into the leading axes, which leaves (outer, row)


class Computation(NamedTuple):
    """What to compute, and how rows are read."""

    formulas: Formulas
    kinds: tuple[str, str]
    width: int
    least_eps: float = 1e-16  # the smallest floor that any formula uses
    validate: bool = True
    skipna: bool = False
    even_steps: bool = True
    checked: tuple[bool, bool] = (True, True)  # by side; the caller answers for any other
    reused: bool = False  # see `Decoding`; such rows are also read carefully from the start
    double: bool = False  # never use float32 lanes
    most_eps: float = 1e-16


@dataclass(frozen=True, eq=False, slots=True)
class Route:
    """How one computation goes over arrays of one layout."""

    computation: Computation
    program: Program
    dtypes: tuple[np.dtype, np.dtype]  # that the kernel reads the sides in
    halves: bool  # whether one of those is a float of 16 bits
    n_slices: int | None
    tabulates: bool  # or else sums
    order: tuple[int, ...]  # of the leading axes: the last is the one whose rows go in the lanes
    shape: tuple[int, ...]  # their lengths in that order, after ones that make them at least two
    summed: tuple[bool, ...]  # likewise
    kept_shape: tuple[int, ...]  # less those that are summed
    lanes_axis: int | None  # where the last of those belongs, if not there
    tiling: Tiling[int]
    copied: bool  # whether slabs need converting or sorting before the kernel
    slab_rows: int
    work_per_row: int
    one_slab: bool


@lru_cache(maxsize=512)
def route(
    computation: Computation,
    target: ArrayLayout,
    pred: ArrayLayout,
    summed: tuple[int, ...] | None,
    n_slices: int | None,
    careful: bool = False,
) -> Route:
    """`summed` has the leading axes to sum over, and is None for a table."""
    width, kinds = computation.width, [ALL_KINDS[kind] for kind in computation.kinds]
    shape = [b if a == 1 else a for a, b in zip(target[0][:-1], pred[0], strict=False)]
    dtypes = read_as(computation, target[2], pred[2])
    single = graph_of(computation, dtypes, careful).sides[0].decoding.single
    lanes = lanes_of(F32 if single else F64)

    axes = summed or ()
    order = sorted(range(len(shape)), key=partial(_fitness, shape, axes, (target[1], pred[1])))
    order = sorted(order[:-1]) + order[-1:]
    lengths = (*[1] * (2 - len(order)), *(shape[i] for i in order))
    is_summed = (*[summed is not None] * (2 - len(order)), *(i in axes for i in order))
    by_row = summed is not None and not is_summed[-1]

    matrices = [x for x, kind in zip((target, pred), kinds, strict=True) if not kind.per_row]
    order_of_loops, selects = _loop_order(computation, dtypes, lanes, matrices)
    graph = graph_of(computation, dtypes, careful, selects)
    if HAS_AVX2 and order_of_loops == "resident" and not (graph.outputs.written or graph.counts):
        lanes = max(lanes, 8)  # with four short rows, it would wait for their divisions and roots
    presorted = bool(graph.counts) and width > most_compared(graph.counts.values())
    by_column = any(
        size[axis] > 1 and 0 < strides[axis] < strides[-1]
        for size, strides, *_ in matrices
        for axis in order[-1:]
    )
    entries = width if graph.passes else 2
    tiling = choose_tiling(lengths[-1], entries, lanes, by_column)
    if order_of_loops == "resident" and width > MAX_CHUNK:
        tiling = choose_tiling(lengths[-1], MAX_CHUNK, lanes, by_column)._replace(chunk=width)
    if order_of_loops == "along" and entries * lanes > PARALLEL_WORK:  # the threads end together
        tiling = Tiling(n := max(1, PARALLEL_WORK // entries), n, tiling.chunk)
    if by_row:  # a task takes its rows from every outer index, and keeps their sums in cache
        blocks = max(1, min(tiling.task_rows, _BY_ROW_TASK, lengths[-1] // 4) // tiling.block_rows)
        tiling = tiling._replace(task_rows=blocks * tiling.block_rows)
    else:  # each task clears and hands over sums of its own, which must be worth it
        n_sums = (n_slices or 1) * sum(x.n_sums(width) for x in graph.outputs.keyed)
        n_sums += (n_slices or 1) * 2 * len(graph.outputs.scores)
        wanted = 64 * n_sums // entries
        if math.prod(lengths) * entries >= max(8 * n_sums, PARALLEL_WORK):  # it is for two tasks
            wanted = min(wanted, -(-math.prod(lengths) // 2))
        factor = max(1, -(-wanted // tiling.task_rows))
        tiling = tiling._replace(task_rows=factor * tiling.task_rows)

    copied = presorted or dtypes != (target[2], pred[2]) or target[3] or pred[3]
    work_per_row = entries * (1 if not graph.counts else 8 if presorted else max(8, width))
    slab_rows = max(SLAB // work_per_row, 2 * tiling.block_rows)
    if graph.outputs.written:
        slab_rows = lengths[-1]
    elif copied:
        slab_rows = max(_COPIED_SLAB * (1 if presorted else 4) // entries, 1)
    kept = [i for i in order if i not in axes]
    storage, scattered = (dtypes[0].name, dtypes[1].name), by_row or n_slices is not None
    return Route(
        computation=computation,
        program=Program(graph, single, lanes, presorted, order_of_loops, storage, scattered),
        dtypes=dtypes,
        halves=any(dtype.name.endswith("float16") for dtype in dtypes),
        n_slices=n_slices,
        tabulates=summed is None,
        order=tuple(order),
        shape=lengths,
        summed=is_summed,
        kept_shape=tuple(shape[i] for i in kept),
        lanes_axis=None if kept == sorted(kept) else sorted(kept).index(kept[-1]),
        tiling=tiling,
        copied=copied,
        slab_rows=slab_rows,
        work_per_row=work_per_row,
        one_slab=len(lengths) == 2 and 0 < math.prod(lengths) <= slab_rows,
    )


def _fitness(
    shape: list[int], summed: tuple[int, ...], strides: tuple[tuple[int, ...], ...], axis: int
) -> tuple[float, ...]:
    """How well an axis suits the lanes.

    It must be long enough. Then a summed axis is best, since it needs no sums for each row, unless
    its rows lie so far apart that each is a miss. Among equals it is the one whose rows lie closest
    together.
    """
    length, gap = shape[axis], max(abs(of_side[axis]) for of_side in strides)
    is_summed = length >= 64 and axis in summed and (gap < _FAR or max(shape) == length)
    return is_summed, -gap if is_summed or length >= 256 else -math.inf, length, axis


def _loop_order(
    computation: Computation,
    dtypes: tuple[np.dtype, np.dtype],
    lanes: int,
    matrices: list[ArrayLayout],
) -> tuple[Literal["along", "across", "resident"], bool]:
    """The order, and whether to select top sets.

    A careful graph gets the order of its plain one, so that both give the same bits.
    """
    width, graph = computation.width, graph_of(computation, dtypes, False)
    if graph.counts and width <= most_compared(graph.counts.values()):
        return "resident", False
    row_major = all(strides[-1] == dtype.itemsize for _, strides, dtype, _ in matrices)
    if row_major and not graph.sequential:
        if graph.counts:
            selecting = graph_of(computation, dtypes, False, True)
            has_top_sets = any(isinstance(x, Kth) for x in selecting.nodes)
            return "along", has_top_sets and not selecting.counts
        # Along a row, each fold ends by reducing the lanes. That must cost less than transposing.
        n_folds = sum(map(len, graph.passes))
        waits = len(graph.passes) > 1 or any(x.op == "keep_if" for x in graph.nodes)
        least = 12 * lanes if waits else lanes * min(max(2, n_folds / 2), 8)
        if width >= min(least, _MOST_RESIDENT):
            return "along", False
    most_resident = _MOST_RESIDENT if len(graph.passes) > 1 else MAX_CHUNK
    return "resident" if width <= most_resident else "across", False


def read_as(
    computation: Computation, target: np.dtype, pred: np.dtype
) -> tuple[np.dtype, np.dtype]:
    """Matrices of any narrow dtype, and narrow integers as labels, are read in place."""

    def read(dtype: np.dtype, kind: str) -> np.dtype:
        decoded = dtype.kind in "biu" if kind == "labels" else not ALL_KINDS[kind].per_row
        return dtype if decoded and dtype.isnative and dtype.itemsize <= 4 else native(dtype)

    return read(target, computation.kinds[0]), read(pred, computation.kinds[1])


@lru_cache(maxsize=256)
def graph_of(
    computation: Computation,
    dtypes: tuple[np.dtype, np.dtype],
    careful: bool,
    selects: bool = False,
) -> Graph:
    numbers = {
        np.dtype(np.float32) if kind == "sets" and dtype.itemsize <= 4 else native(dtype)
        for dtype, kind in zip(dtypes, computation.kinds, strict=True)
        if kind != "labels"
    }
    eps = computation.least_eps
    fits = eps >= TINY[True] and computation.width < 1 << 24 and not computation.double
    if careful and not computation.reused:
        fits = fits and computation.kinds[0] not in ("logits", "log_probabilities")
    decoding = Decoding(
        single=numbers == {np.dtype(np.float32)} and fits,
        exact=eps < TINY[False] or not computation.validate,
        slight_floor=computation.most_eps <= math.ulp(1.0),
        validate=computation.validate,
        careful=careful or computation.reused,
        even_steps=computation.even_steps,
        reused=computation.reused,
        selects=selects,
    )
    u, v = _sides(computation, dtypes, decoding)
    outputs = computation.formulas(u, v)
    if not decoding.careful and computation.validate and "probabilities" in computation.kinds:
        rescaled = _sides(computation, dtypes, decoding._replace(careful=True))
        if computation.formulas(*rescaled).roots == outputs.roots:
            u, v = _sides(computation, dtypes, decoding._replace(only_order=True))
    return Graph(outputs, (u, v), computation.checked)


def _sides(
    computation: Computation, dtypes: tuple[np.dtype, np.dtype], decoding: Decoding
) -> list[Side]:
    sides = []
    for name, kind, dtype in zip(("target", "pred"), computation.kinds, dtypes, strict=True):
        single, boolean = native(dtype) == np.float32, dtype.kind == "b"
        stored = decoding._replace(stored_single=single, stored_bool=boolean)
        sides.append(ALL_KINDS[kind](name, stored))
    return sides


def slabs(shape: tuple[int, ...], limit: int) -> Iterator[Slab]:
    """Cut at least two leading axes into (outer, row) rectangles of some `limit` rows."""
    *heads, n_outer, n_rows = shape
    # Keep several models in a slab, so that they share the target while it is in cache.
    step = max(limit // max(n_rows, 1), min(n_outer, limit // 1024), 1)
    length = max(limit // step, 1)
    for *head, first in product(*map(range, heads), range(0, n_outer, step)):
        for start in range(0, n_rows, length):
            yield *head, slice(first, first + step), slice(start, start + length)
