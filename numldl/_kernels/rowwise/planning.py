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
_FAR = 1 << 13  # bytes between rows, from which each is a miss
_BY_ROW_TASK = 2048  # rows
_COPIED_SLAB = 1 << 17  # entries at a time, where they must first be converted or sorted

type Slab = tuple[int | slice, ...]  # an index into the leading axes, which leaves (outer, row)


class ArrayLayout(NamedTuple):
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype
    deferred: bool  # whether it must be written out, a slab at a time

    @classmethod
    def of(cls, x: np.ndarray) -> ArrayLayout:
        return cls(x.shape, x.strides, x.dtype, not isinstance(x, np.ndarray))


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
    width = computation.width
    dtypes = read_as(computation, target.dtype, pred.dtype)
    sides = zip((target, pred), computation.kinds, strict=True)
    matrices = [side for side, kind in sides if not ALL_KINDS[kind].per_row]

    # Which axis has its rows in the lanes?
    shape = [b if a == 1 else a for a, b in zip(target.shape[:-1], pred.shape, strict=False)]
    axes = summed or ()
    fitness = partial(_fitness, shape, axes, (target.strides, pred.strides))
    by_fitness = sorted(range(len(shape)), key=fitness)
    order = sorted(by_fitness[:-1]) + by_fitness[-1:]
    n_added = max(2 - len(order), 0)
    lengths = (*[1] * n_added, *(shape[axis] for axis in order))
    is_summed = (*[summed is not None] * n_added, *(axis in axes for axis in order))
    kept = [axis for axis in order if axis not in axes]
    by_row = summed is not None and not is_summed[-1]

    # Which program runs, and how are the rows shared among its tasks?
    program = _program(computation, dtypes, matrices, careful, by_row or n_slices is not None)
    graph = program.graph
    entries = width if graph.passes else 2
    by_column = bool(order) and any(_lies_by_column(side, order[-1]) for side in matrices)
    tiling = _tiling(program, lengths[-1], width, entries, by_column)
    if by_row:
        tiling = _for_sums_by_row(tiling, lengths[-1])
    else:
        tiling = _for_own_sums(tiling, math.prod(lengths), entries, _n_sums(graph, width, n_slices))

    # How many rows go through one launch?
    converted = dtypes != (target.dtype, pred.dtype)
    copied = program.presorted or converted or target.deferred or pred.deferred
    work_per_row = entries
    if graph.counts:
        work_per_row *= 8 if program.presorted else max(8, width)
    if graph.outputs.written:
        slab_rows = lengths[-1]
    elif copied:
        slab_rows = max(_COPIED_SLAB * (1 if program.presorted else 4) // entries, 1)
    else:
        slab_rows = max(SLAB // work_per_row, 2 * tiling.block_rows)

    return Route(
        computation=computation,
        program=program,
        dtypes=dtypes,
        halves=any(dtype.name.endswith("float16") for dtype in dtypes),
        n_slices=n_slices,
        tabulates=summed is None,
        order=tuple(order),
        shape=lengths,
        summed=is_summed,
        kept_shape=tuple(shape[axis] for axis in kept),
        lanes_axis=None if kept == sorted(kept) else sorted(kept).index(kept[-1]),
        tiling=tiling,
        copied=copied,
        slab_rows=slab_rows,
        work_per_row=work_per_row,
        one_slab=len(lengths) == 2 and 0 < math.prod(lengths) <= slab_rows,
    )


def _program(
    computation: Computation,
    dtypes: tuple[np.dtype, np.dtype],
    matrices: list[ArrayLayout],
    careful: bool,
    scattered: bool,
) -> Program:
    single = graph_of(computation, dtypes, careful).sides[0].decoding.single
    lanes = lanes_of(F32 if single else F64)
    order, selects = _loop_order(computation, dtypes, lanes, matrices)
    graph = graph_of(computation, dtypes, careful, selects)
    if HAS_AVX2 and order == "resident" and not (graph.outputs.written or graph.counts):
        lanes = max(lanes, 8)  # with four short rows, it would wait for their divisions and roots
    presorted = bool(graph.counts) and computation.width > most_compared(graph.counts.values())
    storage = dtypes[0].name, dtypes[1].name
    return Program(graph, single, lanes, presorted, order, storage, scattered)


def _lies_by_column(matrix: ArrayLayout, axis: int) -> bool:
    return matrix.shape[axis] > 1 and 0 < matrix.strides[axis] < matrix.strides[-1]


def _tiling(
    program: Program, n_rows: int, width: int, entries: int, by_column: bool
) -> Tiling[int]:
    if program.order == "resident" and width > MAX_CHUNK:
        return choose_tiling(n_rows, MAX_CHUNK, program.lanes, by_column)._replace(chunk=width)
    tiling = choose_tiling(n_rows, entries, program.lanes, by_column)
    if program.order == "along" and entries * program.lanes > PARALLEL_WORK:
        few_rows = max(1, PARALLEL_WORK // entries)  # so that the threads end together
        return Tiling(few_rows, few_rows, tiling.chunk)
    return tiling


def _for_sums_by_row(tiling: Tiling[int], n_rows: int) -> Tiling[int]:
    """A task takes its rows from every outer index, and keeps their sums in cache."""
    most_rows = min(tiling.task_rows, _BY_ROW_TASK, n_rows // 4)
    n_blocks = max(1, most_rows // tiling.block_rows)
    return tiling._replace(task_rows=n_blocks * tiling.block_rows)


def _for_own_sums(tiling: Tiling[int], n_rows: int, entries: int, n_sums: int) -> Tiling[int]:
    """Each task clears and hands over sums of its own, so it needs rows enough to pay for that."""
    wanted = 64 * n_sums // entries
    worth_two_tasks = n_rows * entries >= max(8 * n_sums, PARALLEL_WORK)
    if worth_two_tasks:
        wanted = min(wanted, math.ceil(n_rows / 2))
    factor = max(1, math.ceil(wanted / tiling.task_rows))
    return tiling._replace(task_rows=factor * tiling.task_rows)


def _n_sums(graph: Graph, width: int, n_slices: int | None) -> int:
    keyed = sum(x.n_sums(width) for x in graph.outputs.keyed)
    return (n_slices or 1) * (keyed + 2 * len(graph.outputs.scores))


def _fitness(
    shape: list[int], summed: tuple[int, ...], strides: tuple[tuple[int, ...], ...], axis: int
) -> tuple[float, ...]:
    """How well an axis suits the lanes.

    It must be long enough. Then a summed axis is best, since it needs no sums for each row, unless
    its rows lie so far apart that each is a miss. Among equals it is the one whose rows lie closest
    together.
    """
    length = shape[axis]
    gap = max(abs(of_side[axis]) for of_side in strides)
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
    width = computation.width
    graph = graph_of(computation, dtypes, False)
    if graph.counts and width <= most_compared(graph.counts.values()):
        return "resident", False
    row_major = all(x.strides[-1] == x.dtype.itemsize for x in matrices)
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
