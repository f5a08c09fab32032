"""Finding a threshold in each row without sorting: the simplex projection, and top sets."""

import math
from collections.abc import Iterator

import numpy as np

from .graph.expressions import Before, Expr, Input, Scope, Write, largest, smallest, total
from .jit import row_slabs
from .rowwise.across import Resident
from .rowwise.along import Along
from .rowwise.loops import Held, Leaves
from .rowwise.tiling import Tiling
from .simd.control import Variable, repeat_while, when
from .simd.memory import Array
from .simd.tiles import store_lanes
from .simd.values import (
    BOOL,
    F64,
    I64,
    Arithmetic,
    Value,
    any_lane,
    cast,
    equal,
    fma,
    maximum,
    minimum,
    reinterpret,
    spread,
    use_lanes,
    where,
)
from .tasks import SimdKernel

_ROW = Input("row", Scope.CLASS)
# What the algorithms know of a row so far
_TOP, _CUT, _VALID, _TAKEN, _NEED = (
    Input(name, Scope.ROW) for name in ["top", "cut", "valid", "taken", "need"]
)


def project(x: np.ndarray, dtype: np.dtype) -> np.ndarray:
    return _run(_project, (), 64, x, dtype)[0]


def top_set(x: np.ndarray, need: float, by_mass: bool) -> tuple[np.ndarray, bool]:
    """Marks the fewest top entries whose mass, or number, reaches `need`. Also: was any NaN?"""
    out, flagged = _run(_top_set, (by_mass,), 256, x, np.dtype(np.int64), need)
    return out, flagged > 0


def _run(
    function: SimdKernel,
    variant: tuple[bool, ...],
    widest_across: int,
    x: np.ndarray,
    dtype: np.dtype,
    *more: float,
) -> tuple[np.ndarray, int]:
    width = x.shape[-1]
    matrix = x.reshape(-1, width)
    out = np.empty_like(matrix, dtype)
    flagged = 0
    along = width > (4096 if out.strides[0] < out.strides[1] and len(out) >= 8 else widest_across)
    task_rows = max(1, 2048 // width) * (1 if along else 16)
    for rows, slab in row_slabs(matrix):
        in_place = not along or (
            slab.strides[1] == slab.itemsize and out.strides[1] == out.itemsize
        )
        slab, part = (slab, out[rows]) if in_place else (slab.copy(), np.empty(slab.shape, dtype))
        n_tasks = -(-len(slab) // task_rows)
        arguments = (slab, part, task_rows, *more)
        flagged += function(n_tasks, *arguments, work=4 * slab.size, variant=(along, *variant))
        if not in_place:
            out[rows] = part
    return out.reshape(x.shape), flagged


def _task_rows(along: bool, task: Value, x: Array, out: Array, task_rows: Value) -> Iterator[Held]:
    """Rows in float64: one in each lane or, `along`, one over all the lanes."""
    lanes = use_lanes(F64)
    first = task * task_rows
    n_rows, width = x.shape

    def write(_: int, row: Value, j: Value, value: Value, new: Value | None) -> None:
        if not along:
            store_lanes(out.T.at(j), row, n_rows - row, value)
            with when(out.strides[0] < out.strides[1]):
                out.prefetch((row + 8 * lanes) * out.strides[0] + j * out.strides[1])
        else:
            value = cast(value, out.element)
            out[row, j] = value if new is None else where(new, value, out.load(row, j))

    leaves = Leaves({_ROW: x}, {}, {}, {}, width, write)
    tiling = Tiling(task_rows, cast(4 * lanes, I64), width)
    loops = Along([], leaves) if along else Resident([], leaves, tiling, n_rows, in_cache=False)
    return loops.held(first, minimum(first + task_rows, n_rows))


def _fold(rows: Held, known: dict[Expr, Value], *folds: Expr) -> list[Value]:
    results = rows.fold(folds, known)
    return [results[fold] for fold in folds]


def _extent(rows: Held) -> tuple[Value, Value, Value]:
    """The least and the greatest entry, and whether the row is there and free of NaN."""
    gaps = total(where(equal(_ROW, _ROW), 0.0, 1.0))
    low, high, n_gaps = _fold(rows, {}, smallest(_ROW), largest(_ROW), gaps)
    return low, high, equal(n_gaps, 0.0) & rows.present


def _one_if[X: Arithmetic](condition: X) -> X:
    return where(condition, 1.0, 0.0)


@SimdKernel
def _project(variant: tuple[bool], task: Value, x: Array, out: Array, task_rows: Value) -> None:
    """Michelot's iteration, which is Newton's method on the mass above a threshold.

    Each step cuts (excess mass) x (entries above) to a quarter or less, so float64 allows only some
    30 + log2(width) steps. The quadratic worst case needs unbounded precision.
    """
    for rows in _task_rows(variant[0], task, x, out, task_rows):
        _project_rows(rows)


def _project_rows(rows: Held) -> None:
    _, top, valid = _extent(rows)
    valid = valid & (abs(top) < math.inf)
    # Measuring from the top entry keeps huge rows' digits. The threshold is then at least -1.
    threshold, count = Variable(spread(-1.0)), Variable(where(valid, math.inf, 0.0))
    excess, moving = maximum(_ROW - _TOP - _CUT, 0.0), Variable(cast(True, BOOL))
    with repeat_while(moving):
        known: dict[Expr, Value] = {_TOP: top, _CUT: Value(threshold.llvm)}
        mass, above = _fold(rows, known, total(excess), total(_one_if(_ROW - _TOP > _CUT)))
        threshold.set(where(count > 0.0, threshold + (mass - 1.0) / above, threshold))
        count.set(where(above < count, above, 0.0))  # 0 marks a row that has settled
        moving.set(any_lane(count > 0.0))
    known = {_TOP: top, _CUT: Value(threshold.llvm), _VALID: _one_if(valid)}
    _fold(rows, known, Write(0, where(_VALID > 0.0, excess, math.nan)))


@SimdKernel
def _top_set(
    variant: tuple[bool, bool], task: Value, x: Array, out: Array, task_rows: Value, need: Value
) -> Value:
    flagged = Variable(0)
    for rows in _task_rows(variant[0], task, x, out, task_rows):
        flagged.set(flagged + cast(_mark_top(rows, need, by_mass=variant[1]), I64))
    return flagged


def _mark_top(rows: Held, need: Value, by_mass: bool) -> Value:
    """Bisect for the last value in the set, moving both bounds to actual entries at each step."""

    def weight(x: Expr) -> Expr | float:
        return maximum(x, 0.0) if by_mass else 1.0

    least, greatest, valid = _extent(rows)
    low, high = Variable(least), Variable(where(valid, greatest, least))
    searching = Variable(any_lane(low < high))
    with repeat_while(searching):
        reached, next_up, next_down = _fold(
            rows,
            {_CUT: _between(low, high)},
            total(where(_ROW >= _CUT, weight(_ROW), 0.0)),
            smallest(where(_ROW >= _CUT, _ROW, math.inf)),
            largest(where(_ROW >= _CUT, -math.inf, _ROW)),
        )
        open_, enough = Value(low.llvm) < high, reached >= need
        low.set(where(open_ & enough, next_up, low))
        high.set(where(open_ & ~enough, next_down, high))
        searching.set(any_lane(low < high))

    known: dict[Expr, Value] = {_CUT: Value(low.llvm), _NEED: need}
    (known[_TAKEN],) = _fold(rows, known, total(where(_ROW > _CUT, weight(_ROW), 0.0)))
    tie: Expr = equal(_ROW, _CUT)
    wanted = fma(Before(total(_one_if(tie))), weight(_CUT), _TAKEN) < _NEED
    wanted = wanted & (_CUT > 0.0) if by_mass else wanted
    _fold(rows, known, Write(0, _one_if((tie & wanted) | (_ROW > _CUT))))
    return any_lane(rows.present & ~valid)


def _between(low: Value, high: Value) -> Value:
    """A float in (low, high], half-way in bit patterns: so 64 steps separate any two."""

    def ordered(bits: Value) -> Value:
        return bits ^ ((bits >> 63) & ((1 << 63) - 1))

    a, b = (ordered(reinterpret(x + 0.0)) for x in (low, high))  # adding 0 turns -0 into 0
    return reinterpret(ordered((a | b) - ((a ^ b) >> 1)))
