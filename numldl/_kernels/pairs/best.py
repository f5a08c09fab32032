"""Each row's best few scores, with no matrix.

A cheap bound may choose some candidates first. Their true scores then prove that no other row can
be among the best, or else that row is searched again with the true formula: so the result is exact.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..graph.expressions import Expr, Parameter
from ..graph.kinds import Side
from ..rowwise.launch import BadRow
from ..rowwise.program import Outputs
from ..simd.heap import EMPTY
from .kernel import BLOCK, DEPTH, PATCH_ROWS, run_tasks
from .matrix import Comparison, all_scores, in_range, out_of_range
from .sinks import Best, Heaps, Matrix
from .terms import PairComputation, pack, packed_slabs, problem_of

type Bound = Callable[[Side, Side, Expr], Expr]

_SLAB_BYTES = 1 << 22
_NOBODY = -(1 << 62)  # the position in y of a row that is not in y


class Neighbours(NamedTuple):
    """(row, k), best first. A loss is a score that is better when low. It merges across blocks."""

    losses: np.ndarray  # inf in an unused place
    positions: np.ndarray  # EMPTY there

    @classmethod
    def best_of(cls, losses: np.ndarray, positions: np.ndarray, k: int) -> Neighbours:
        order = np.lexsort((positions, losses))[:, :k]
        return cls(*(np.take_along_axis(x, order, 1) for x in (losses, positions)))

    def merge(self, other: Neighbours) -> Neighbours:
        losses, positions = map(np.hstack, zip(self, other, strict=True))
        return self.best_of(losses, positions, self.losses.shape[1])


class Search(NamedTuple):
    comparison: Comparison
    k: int
    sign: int  # -1 if greater is better
    bound: Bound | None = None


@dataclass(frozen=True)
class _Bounding:
    bound: Bound
    slot: int  # of the parameter that holds the slack

    def __call__(self, u: Side, v: Side) -> Outputs:
        return Outputs((self.bound(u, v, Parameter(self.slot)),))


def search(job: Search, x: np.ndarray, y: np.ndarray, first_self: int | None) -> Neighbours:
    """`first_self` is the position in y that x's first row has, if no row is to be its own."""
    comparison, k = job.comparison, job.k
    problem = problem_of(comparison.computation, x.dtype, y.dtype)
    selves = np.full(len(x), _NOBODY) if first_self is None else first_self + np.arange(len(x))
    if comparison.functions or not problem.separable:
        return _from_matrices(job, x, y, selves)
    n_candidates = -(-(k + max(6, k // 4)) // PATCH_ROWS) * PATCH_ROWS
    worthwhile = problem.computation.width >= 12 and len(y) >= 128 * n_candidates and len(x) >= 16
    if job.bound is None or not worthwhile or not problem.computation.validate:
        return _exactly(job, x, y, selves)
    found = Neighbours(np.empty((len(x), k)), np.empty((len(x), k), np.int64))
    unproven = np.ones(len(x), bool)
    step = 2048
    for start in range(0, len(x), step):
        rows = slice(start, start + step)
        try:
            part, unproven[rows] = _by_bound(job, problem, n_candidates, x[rows], y, selves[rows])
        except BadRow as bad:
            raise _in_whole(bad, start, 0) from None
        found.losses[rows], found.positions[rows] = part
        if unproven[rows].mean() > 0.7:  # too many near ties: the bound only adds to the work
            break
    if unproven.any():
        found.losses[unproven], found.positions[unproven] = _some(job, x, y, selves, unproven)
    return found


def _in_whole(bad: BadRow, x_first: int, y_first: int) -> BadRow:
    return BadRow(bad.culprit, (bad.index[0] + (x_first if bad.culprit == "target" else y_first),))


def _some(
    job: Search, x: np.ndarray, y: np.ndarray, selves: np.ndarray, chosen: np.ndarray
) -> Neighbours:
    try:
        return _exactly(job, x[chosen], y, selves[chosen])
    except BadRow as bad:
        index = np.flatnonzero(chosen)[list(bad.index)] if bad.culprit == "target" else bad.index
        raise BadRow(bad.culprit, (int(index[0]),)) from None


def _exactly(job: Search, x: np.ndarray, y: np.ndarray, selves: np.ndarray) -> Neighbours:
    found, extremity = _scan(job, x, y, selves)
    if extremity:
        problem = problem_of(job.comparison.computation, x.dtype, y.dtype)
        unsafe = (out_of_range(problem, found.losses) & (found.positions != EMPTY)).any(axis=1)
        if unsafe.any():
            careful = job._replace(comparison=in_range(job.comparison))
            found.losses[unsafe], found.positions[unsafe] = _some(careful, x, y, selves, unsafe)
    return found


def _scan(
    job: Search, x: np.ndarray, y: np.ndarray, selves: np.ndarray
) -> tuple[Neighbours, float]:
    """Every pair, into heaps. Also the greatest `_extremity` of any row."""
    problem = problem_of(job.comparison.computation, x.dtype, y.dtype)
    constants = job.comparison.constants
    losses, positions = np.full((len(x), job.k), np.inf), np.full((len(x), job.k), EMPTY)
    extremity = 0.0
    for a in packed_slabs(problem, 0, x, constants, 4 * _SLAB_BYTES, BLOCK):
        n, rows = len(a.notes), slice(a.first, a.first + len(a.notes))
        limits = np.full(n + PATCH_ROWS, -np.inf)
        limits[:n][~np.isnan(a.notes)] = np.nan
        # Enough tasks to share out evenly, and each with enough rows to pay for fetching y
        height = min(max(n // 32 // PATCH_ROWS, 1) * PATCH_ROWS, BLOCK)
        top = np.arange(0, n, height)
        for b in packed_slabs(problem, 1, y, constants, _SLAB_BYTES, BLOCK):
            corners = (top, np.minimum(top + height, n), 0, len(b.notes))
            tasks = np.column_stack(np.broadcast_arrays(*corners))
            heaps = Heaps(losses[rows], positions[rows], limits, b.notes, b.first, selves[rows])
            run_tasks(problem, Best, tasks, a, b, constants, *heaps, sign=job.sign)
            extremity = np.fmax.reduce(b.notes, initial=extremity)
        extremity = np.fmax.reduce(a.notes, initial=extremity)
        losses[rows][np.isnan(a.notes)], positions[rows][np.isnan(a.notes)] = np.inf, EMPTY
        if job.k > 1:
            losses[rows], positions[rows] = Neighbours.best_of(losses[rows], positions[rows], job.k)
    return Neighbours(losses, positions), extremity


def _by_bound(
    job: Search,
    problem: PairComputation,
    n_candidates: int,
    x: np.ndarray,
    y: np.ndarray,
    selves: np.ndarray,
) -> tuple[Neighbours, np.ndarray]:
    """The best of each row's candidates, and whether some other row might be better."""
    assert job.bound is not None
    computation, constants = problem.computation, job.comparison.constants
    # Both formulas round each term a few times, and then as they add up to DEPTH of them.
    slack = 2 * (min(computation.width, DEPTH) + 16) * float(np.finfo(problem.real).eps)
    bounding = _Bounding(job.bound, len(constants.parameters))
    sample = y[:: len(y) // 64]
    centre = np.zeros(computation.width)
    if y.shape[1] == computation.width and computation.kinds[1] in ("features", "probabilities"):
        centre = np.median(np.where(np.isfinite(sample), sample, 0), axis=0)
    constants = constants._replace(
        parameters=np.append(constants.parameters, slack), class_vectors=centre[None].astype(float)
    )
    rough = Search(Comparison(computation._replace(formulas=bounding), constants), n_candidates, 1)
    (bounds, candidates), extremity = _scan(rough, x, y, selves)

    used = candidates != EMPTY
    losses = _score_candidates(problem, job.comparison, x, y, np.where(used, candidates, 0))
    used &= ~np.isnan(losses)
    found = Neighbours.best_of(
        np.where(used, losses, np.inf), np.where(used, candidates, EMPTY), job.k
    )
    unproven = ~(found.losses[:, -1] < bounds[:, -1]) & (candidates[:, -1] != EMPTY)
    if extremity:
        unproven |= (extremity > 1) | out_of_range(problem, found.losses).any(axis=1)
    return found, unproven


def _score_candidates(
    problem: PairComputation,
    comparison: Comparison,
    x: np.ndarray,
    y: np.ndarray,
    candidates: np.ndarray,
) -> np.ndarray:
    """Each row's scores with its own candidates, to the bit as the whole matrix has them."""
    count, constants = candidates.shape[1], comparison.constants
    out = np.empty((len(x), PATCH_ROWS * count))
    step = max(1, _SLAB_BYTES // (problem.row_bytes(1) * count * PATCH_ROWS)) * PATCH_ROWS
    for start in range(0, len(x), step):
        rows = slice(start, start + step)
        a = pack(problem, 0, x[rows], constants)
        b = pack(problem, 1, y[candidates[rows].ravel()], constants)
        # A patch of rows meets all those rows' candidates.
        top = np.arange(0, len(a.notes), PATCH_ROWS)
        bottom = np.minimum(top + PATCH_ROWS, len(a.notes))
        tasks = np.column_stack([top, bottom, top * count, bottom * count, top * count, 0 * top])
        run_tasks(problem, Matrix, tasks, a, b, constants, out[rows], out)
    index = np.arange(len(x))
    return out.reshape(len(x), PATCH_ROWS, count)[index, index % PATCH_ROWS]


def _from_matrices(job: Search, x: np.ndarray, y: np.ndarray, selves: np.ndarray) -> Neighbours:
    found = Neighbours(np.full((len(x), job.k), np.inf), np.full((len(x), job.k), EMPTY))
    for top in range(0, len(x), 256):
        rows = slice(top, top + 256)
        for left in range(0, len(y), 2048):
            try:
                scores = all_scores(job.comparison, x[rows], y[left : left + 2048], np.dtype(float))
            except BadRow as bad:
                raise _in_whole(bad, top, left) from None
            positions = left + np.arange(scores.shape[1])
            used = ~np.isnan(scores) & (positions != selves[rows, None])
            more = Neighbours(
                np.where(used, job.sign * scores, np.inf), np.where(used, positions, EMPTY)
            )
            so_far = Neighbours(found.losses[rows], found.positions[rows])
            found.losses[rows], found.positions[rows] = so_far.merge(more)
    return found
