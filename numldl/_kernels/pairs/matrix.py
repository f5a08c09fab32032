"""The scores of all pairs, as a matrix."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..graph.expressions import Expr, largest, total
from ..graph.kinds import Side
from ..rowwise import outside
from ..rowwise.evaluate import tabulate
from ..rowwise.launch import BadRow, Constants, KernelInput
from ..rowwise.planning import Computation
from ..rowwise.program import Formulas, Outputs
from ..rowwise.tiling import MAX_CHUNK
from ..simd.values import sqrt, where
from .kernel import BLOCK, run_tasks
from .sinks import Matrix
from .terms import Packed, PairComputation, packed_slabs, problem_of, root_of

_SLAB_BYTES = 1 << 25
_TASK_COLUMNS = 1 << 14
_WORTH_A_PASS = 1 << 12  # rows beside a single one


class Comparison(NamedTuple):
    """What to compute for each pair of rows."""

    computation: Computation
    constants: Constants = Constants()
    # The user's own functions, if the score is the column of one.
    functions: Mapping[str, outside.RowFunction] = frozendict()
    symmetric: bool = False


@dataclass(frozen=True)
class _InRange:
    """A Euclidean distance, with the differences rescaled where their squares are out of range."""

    plain: Formulas

    def __call__(self, u: Side, v: Side) -> Outputs:
        distance = root_of(self.plain(u, v))
        gap = u.p - v.p
        size = largest(abs(gap))
        finite = (size > 0.0) & (size < np.inf)
        rescaled: Expr = where(finite, size * sqrt(total((gap / size) ** 2)), distance)
        usable = (distance > _least_safe(u.decoding.single)) & (distance < np.inf)
        return Outputs((where(usable, distance, rescaled),))


def _least_safe(single: bool) -> float:
    return 2.0 ** (-45 if single else -460)


def in_range(comparison: Comparison) -> Comparison:
    formulas = _InRange(comparison.computation.formulas)
    return comparison._replace(
        computation=comparison.computation._replace(formulas=formulas), symmetric=False
    )


def out_of_range(problem: PairComputation, distances: np.ndarray) -> np.ndarray:
    """Which distances need `in_range`, given that some row is extreme."""
    if isinstance(problem.computation.formulas, _InRange):
        return np.zeros(distances.shape, bool)
    return (distances <= _least_safe(problem.real == np.float32)) | (distances == np.inf)


def all_scores(comparison: Comparison, x: np.ndarray, y: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """A missing row scores NaN."""
    problem = problem_of(comparison.computation, x.dtype, y.dtype)
    constants = comparison.constants
    if comparison.functions or not problem.separable:
        return _row_by_row(comparison, x, y)
    thin = min(len(x), len(y)) == 1 and max(len(x), len(y)) >= _WORTH_A_PASS
    if thin and comparison.computation.kinds[0] != "directions":  # those take three passes
        return _against_one_row(comparison, problem, x, y, dtype)
    out = np.empty((len(x), len(y)), dtype)
    same = comparison.symmetric and x is y
    mirror = same and problem.computation.width > 32  # with less, computing beats transposing
    any_extreme = False
    for of_x in packed_slabs(problem, 0, x, constants, _SLAB_BYTES, BLOCK):
        is_all_of_y = same and len(of_x.notes) == len(x)
        y_slabs = (
            [of_x] if is_all_of_y else packed_slabs(problem, 1, y, constants, _SLAB_BYTES, BLOCK)
        )
        for of_y in y_slabs:
            any_extreme |= _fill(problem, of_x, of_y, constants, mirror, out)
    if any_extreme:
        _mend(comparison, problem, x, y, out)
    return out


def _fill(
    problem: PairComputation,
    x: Packed,
    y: Packed,
    constants: Constants,
    mirror: bool,
    out: np.ndarray,
) -> bool:
    """Write the scores of two slabs, and say whether any of their rows has extreme entries."""
    rows = slice(x.first, x.first + len(x.notes))
    columns = slice(y.first, y.first + len(y.notes))
    block = out[rows, columns]
    tasks = _tasks(x, y, mirror)
    if len(tasks):
        mirrored = out[columns, rows] if mirror else out
        run_tasks(problem, Matrix, tasks, x, y, constants, block, mirrored)
    if not (np.count_nonzero(x.notes) or np.count_nonzero(y.notes)):
        return False
    block[np.isnan(x.notes)] = np.nan
    block[:, np.isnan(y.notes)] = np.nan
    return bool((x.notes > 0).any() or (y.notes > 0).any())


def _tasks(a: Packed, b: Packed, mirror: bool) -> np.ndarray:
    n = len(a.notes)
    m = len(b.notes)
    step = BLOCK if mirror else _TASK_COLUMNS // BLOCK * BLOCK
    if n <= BLOCK and m <= step and not mirror:
        return np.array([[0, n, 0, m, 0, 0]])
    top, left = np.mgrid[0:n:BLOCK, 0:m:step].reshape(2, -1)
    above = (left + b.first) - (top + a.first) if mirror else 0 * top
    tasks = [top, np.minimum(top + BLOCK, n), left, np.minimum(left + step, m), 0 * top, above]
    return np.column_stack(tasks)[above >= 0]


def _mend(
    comparison: Comparison, problem: PairComputation, x: np.ndarray, y: np.ndarray, out: np.ndarray
) -> None:
    step = max(1, (1 << 22) // len(y))
    for start in range(0, len(x), step):
        unsafe = out_of_range(problem, out[start : start + step])
        if x is y:
            np.fill_diagonal(unsafe[:, start:], False)
        rows = start + np.flatnonzero(unsafe.any(1))
        columns = np.flatnonzero(unsafe.any(0))
        if len(rows):
            out[np.ix_(rows, columns)] = all_scores(
                in_range(comparison), x[rows], y[columns], out.dtype
            )


def _against_one_row(
    comparison: Comparison, problem: PairComputation, x: np.ndarray, y: np.ndarray, dtype: np.dtype
) -> np.ndarray:
    """This uses the row engine, since packing the other side would be most of the work."""
    try:
        scores = tabulate(comparison.computation, KernelInput(x, y), comparison.constants)
    except BadRow as bad:
        single = len(y if bad.culprit == "pred" else x) == 1
        raise BadRow(bad.culprit, (0,) if single else bad.index) from None
    out = scores.reshape(len(x), len(y)).astype(dtype, copy=False)
    if comparison.computation.kinds[0] == "features":
        _mend(comparison, problem, x, y, out)
    return out


def _row_by_row(comparison: Comparison, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """This uses the row engine. Each row is checked once, and not once for each pair."""
    computation, constants, functions, _ = comparison
    sides, missing = [], []
    for side, rows in enumerate((x, y)):
        other = np.empty((1, computation.width), (y, x)[side].dtype)
        formulas = outside.check_pred if side else outside.check_target
        check = computation._replace(formulas=formulas, checked=(side == 0, side == 1))
        checked = tabulate(
            check, KernelInput(other, rows) if side else KernelInput(rows, other), constants
        )
        missing.append(np.isnan(checked[:, 0]))
        # Rows are read many times, so give them the layout that needs no transposing.
        sides.append(np.asarray(rows, order="F" if computation.width <= MAX_CHUNK else "C"))
    pairs = KernelInput(sides[0][:, None], sides[1][None])
    if functions:
        scores = outside.apply(functions, computation, pairs, constants)[..., 0]
    else:
        unchecked = computation._replace(checked=(False, False), reused=True)
        scores = tabulate(unchecked, pairs, constants)[..., 0]
    scores[missing[0]] = scores[:, missing[1]] = np.nan
    return scores
