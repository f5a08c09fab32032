"""Runs row formulas over arrays of any shape, layout and dtype."""

from __future__ import annotations

import math

import numpy as np

from ..jit import native
from ..threads import map_in_threads
from .kernel import CULPRITS, score_rows
from .planning import Plan, Settings, Slab, plan, slabs
from .program import Formula
from .ranking import sorted_counts

_NO_COUNTS, _NO_TABLE, _NO_MATRIX = (
    np.empty((0, 0, 0, 0), np.int32),
    np.empty((0, 0, 0)),
    np.empty((0, 0)),
)


class BadRow(Exception):
    """The first row that fails validation: in which argument, and where."""

    def __init__(self, culprit: str, index: tuple[int, ...]) -> None:
        super().__init__(culprit, index)
        self.culprit, self.index = culprit, index


def evaluate(
    formulas: tuple[Formula, ...],
    settings: Settings,
    width: int,
    class_values: np.ndarray | None,
    target: np.ndarray,
    pred: np.ndarray,
    weights: np.ndarray | None = None,
    summed: tuple[int, ...] | None = None,
) -> np.ndarray:
    """Score (..., class) arrays of equal ndim; labels and `weights` have a last axis of length 1.

    Returns the (..., formula) table. With `summed`, some leading axes, it returns instead the
    weighted sums over them, (..., 2 * formula): the scores' sums, then the weights'.
    `class_values` may be None if no formula uses them.
    """
    layouts = (target.shape, target.strides, target.dtype), (pred.shape, pred.strides, pred.dtype)
    how = plan(formulas, settings, width, *layouts, summed)
    values = _NO_MATRIX
    if class_values is not None:
        values = np.empty((3, width))
        values[:2], values[1, :-1], values[2] = (
            class_values,
            class_values[1:],
            abs(class_values).max(),
        )
    if how.whole and summed and weights is None:  # the common small call, with nothing to cut up
        return _run(how, settings, width, values, (0, 0), _NO_TABLE, target[None], pred[None])[0]
    return _in_slabs(how, settings, width, values, [target, pred], weights, summed)


def _in_slabs(
    how: Plan,
    settings: Settings,
    width: int,
    class_values: np.ndarray,
    sides: list[np.ndarray],
    weights: np.ndarray | None,
    summed: tuple[int, ...] | None,
) -> np.ndarray:
    # Leading axes in the plan's order, after one more so that there is always an outer one.
    n, n_formulas, shape = len(how.shape), len(how.program.formulas), (1, *how.shape)
    order = [*(axis for axis in range(n) if axis != how.axis), how.axis]
    operands = [
        x.transpose(*order, n)[None] for x in (sides if weights is None else [*sides, weights])
    ]
    table = None if how.axis in (summed or ()) else np.empty((n_formulas, *shape))

    def score_slab(slab: Slab) -> tuple[Slab, np.ndarray]:
        out = _NO_TABLE if table is None else table[(slice(None), *slab)]
        origin = tuple(index.start if isinstance(index, slice) else index for index in slab)
        return slab, _run(
            how, settings, width, class_values, origin, out, *(_cut(x, slab, how) for x in operands)
        )

    sums, pieces = np.zeros((*shape[:-1], 2 * n_formulas)), slabs(shape, how.slab_rows)
    # NumPy converts and sorts on one core, so there the slabs are what runs in parallel.
    threaded = how.copied and math.prod(shape) > 2 * how.slab_rows
    for slab, result in (map_in_threads if threaded else map)(score_slab, pieces):
        sums[slab[:-1]] += result

    if table is None:
        return sums.sum((0, *(1 + order.index(axis) for axis in summed or () if axis != how.axis)))
    table = table[:, 0].transpose(*(1 + order.index(axis) for axis in range(n)), 0)
    return table if summed is None else weighted_sums(table, weights, summed, settings.skipna)


def _cut(x: np.ndarray, slab: Slab, how: Plan) -> np.ndarray:
    """An (outer, row, class) slab, in a dtype that the kernel reads. Axes of length 1 broadcast."""
    index = (
        i if n > 1 else slice(None) if isinstance(i, slice) else 0
        for i, n in zip(slab, x.shape, strict=False)
    )
    part, dtype = x[tuple(index)], native(x.dtype)
    return part if part.dtype == dtype else part.astype(dtype, "C" if how.program.along else "K")


def _run(
    how: Plan,
    settings: Settings,
    width: int,
    class_values: np.ndarray,
    origin: tuple[int, ...],
    table: np.ndarray,
    target: np.ndarray,
    pred: np.ndarray,
    weights: np.ndarray | None = None,
) -> np.ndarray:
    """One call of the kernel, which gives the sums for each outer index."""
    program, tiling, counts = how.program, how.tiling, _NO_COUNTS
    n_outer, n_rows = max(len(target), len(pred)), max(target.shape[1], pred.shape[1])
    if how.slots:
        pairs = zip((target, pred), program.kinds, strict=True)
        keys = (as_probabilities(x, kind, width) if kind == "labels" else x for x, kind in pairs)
        counts = sorted_counts(how.slots, *keys)
    n_parts = -(-n_rows // tiling.task_rows)
    sums = np.empty((n_outer, n_parts, 2 * len(program.formulas) + 1))
    weights = _NO_MATRIX if weights is None else weights[..., 0].astype(np.float64, copy=False)
    if score_rows(
        *(
            n_outer * n_parts,
            target,
            pred,
            counts,
            weights,
            class_values,
            table,
            sums,
            n_rows,
            width,
            *tiling,
        ),
        *(settings.eps, settings.skipna, settings.validate),
        work=n_outer * n_rows * how.work_per_row,
        variant=program,
    ):
        raise _first_fault(sums[..., -1].min(axis=1), origin, how.axis)
    return sums[:, 0, :-1] if n_parts == 1 else sums[..., :-1].sum(axis=1)


def _first_fault(faults: np.ndarray, origin: tuple[int, ...], axis: int) -> BadRow:
    row, culprit = divmod(int(faults.min()), len(CULPRITS))
    index = [*origin[:-2], origin[-2] + int(faults.argmin())][1:]
    index.insert(axis, origin[-1] + row)
    return BadRow(CULPRITS[culprit], tuple(index))


def weighted_sums(
    table: np.ndarray, weights: np.ndarray | None, axes: tuple[int, ...], skipna: bool
) -> np.ndarray:
    """From a finished table, the sums that the kernel gives without one."""
    weights = np.broadcast_to(1.0 if weights is None else weights, table.shape)
    counted = (weights > 0) & ~(skipna & np.isnan(table))
    sums = (np.where(counted, table, 0.0) * weights).sum(axes)
    return np.concatenate([sums, weights.sum(axes, where=counted)], axis=-1)


def as_probabilities(x: np.ndarray, kind: str, width: int) -> np.ndarray:
    """Rows written out in float64, for code that cannot take them from inside the kernel."""
    x = np.asarray(x, np.float64)
    with np.errstate(invalid="ignore", divide="ignore"):
        if kind == "labels":
            return np.where(np.isnan(x), np.nan, x == np.arange(width))
        if kind == "logits":
            x = np.exp(x - x.max(-1, keepdims=True))
        return x if kind == "probabilities" else x / x.sum(-1, keepdims=True)
