"""Runs row formulas over arrays of any shape, layout and dtype."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ..jit import SLAB, native
from ..simd.values import F32, F64, lanes_of
from .kernel import CULPRITS, score_rows
from .program import Formula, Program, graph
from .ranking import sorted_counts
from .sides import TINY
from .tiling import MAX_CHUNK, choose_tiling

_COPIED_SLAB = 1 << 19  # entries at a time, where they must first be converted or sorted
_NO_COUNTS, _NO_WEIGHTS = np.empty((0, 0, 0, 0), np.float32), np.empty((0, 0))
_NO_TABLE, _NO_VALUES = np.empty((0, 0, 0)), np.empty(0)


class Settings(NamedTuple):
    """How rows are read. Without `checked`, missing rows are the caller's business."""

    kinds: tuple[str, str]
    eps: float
    validate: bool
    skipna: bool = False
    checked: bool = True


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
    shape = tuple(b if a == 1 else a for a, b in zip(target.shape[:-1], pred.shape, strict=False))
    # Vectors run along one leading axis: the longest, or one that is summed and long enough.
    along = len(shape) - 1
    if along > 0:
        lengths = [n * 1e18 if n >= 64 and i in (summed or ()) else n for i, n in enumerate(shape)]
        along = lengths.index(max(lengths))
    n_formulas, n_rows = len(formulas), shape[along]
    in_kernel = summed is not None and along in summed
    others = (*shape[:along], *shape[along + 1 :])
    table = None if in_kernel else np.empty((n_formulas, *others, n_rows))
    sums = np.zeros((*others, 2 * n_formulas))

    program = _program(formulas, settings, target.dtype, pred.dtype, width)
    class_values = _NO_VALUES if class_values is None else np.append(class_values, class_values[-1])
    operands = [target, pred] if weights is None else [target, pred, weights]
    if along != len(shape) - 1:
        operands = [np.moveaxis(x, along, -2) for x in operands]

    copied = (
        program.presorted
        or target.dtype != native(target.dtype)
        or pred.dtype != native(pred.dtype)
    )
    entries = _COPIED_SLAB if copied else SLAB // 8 if graph(program).counts else SLAB
    for outer, rows in _slabs(others, n_rows, max(16, entries // width)):
        parts = [_slab_of(x, outer, rows) for x in operands]
        out = _NO_TABLE if table is None else table[(slice(None), *(outer or (None,)), rows)]
        result, fault = _run(program, settings, width, class_values, out, *parts)
        if fault:
            index = [*outer[:-1], outer[-1].start + fault[0]] if outer else []
            index.insert(along, rows.start + fault[1])
            raise BadRow(fault[2], tuple(index))
        sums[outer] += result if outer else result[0]

    if table is None:
        rest = tuple(axis - (axis > along) for axis in summed or () if axis != along)
        return sums.sum(rest) if rest else sums
    table = table.transpose(*range(1, along + 1), -1, *range(along + 1, len(shape)), 0)
    return table if summed is None else weighted_sums(table, weights, summed, settings.skipna)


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


@lru_cache(maxsize=256)
def _program(
    formulas: tuple[Formula, ...], settings: Settings, target: np.dtype, pred: np.dtype, width: int
) -> Program:
    dtypes = {
        native(x)
        for x, kind in zip((target, pred), settings.kinds, strict=True)
        if kind != "labels"
    }
    single = dtypes == {np.dtype("f4")} and settings.eps >= TINY[True] and width < 1 << 24
    exact = settings.eps < TINY[False] or not settings.validate
    program = Program(formulas, settings.kinds, single, exact, settings.checked, presorted=False)
    return program._replace(presorted=width > MAX_CHUNK and bool(graph(program).counts))


def _slabs(
    others: tuple[int, ...], n_rows: int, limit: int
) -> Iterator[tuple[tuple[Any, ...], slice]]:
    """Cut the leading axes into (outer, row) rectangles of some `limit` rows."""
    if not others:
        for start in range(0, n_rows, limit):
            yield (), slice(start, start + limit)
        return
    # Keep several models in a slab, so that they share the target while it is in cache.
    step = max(limit // max(n_rows, 1), min(others[-1], limit // 1024), 1)
    length = max(limit // step, 1)
    for *head, first in product(*map(range, others[:-1]), range(0, others[-1], step)):
        for start in range(0, n_rows, length):
            yield (*head, slice(first, first + step)), slice(start, start + length)


def _slab_of(x: np.ndarray, outer: tuple[Any, ...], rows: slice) -> np.ndarray:
    """An (outer, row, class) slab in a dtype that the kernel reads. Axes of length 1 broadcast."""
    if x.shape[-2] == 1:
        rows = slice(None)
    index = [
        i if n > 1 else slice(None) if isinstance(i, slice) else 0
        for i, n in zip(outer, x.shape, strict=False)
    ]
    return x[(*(index or (None,)), rows)].astype(native(x.dtype), copy=False)


def _run(
    program: Program,
    settings: Settings,
    width: int,
    class_values: np.ndarray,
    table: np.ndarray,
    target: np.ndarray,
    pred: np.ndarray,
    weights: np.ndarray | None = None,
) -> tuple[np.ndarray, tuple[int, int, str] | None]:
    """One call of the kernel: the sums for each outer index, and the first fault."""
    n_outer, n_rows = max(len(target), len(pred)), max(target.shape[1], pred.shape[1])
    counts = graph(program).counts
    stored = _NO_COUNTS
    if program.presorted:
        keys = [
            as_probabilities(x, kind, width) if kind == "labels" else x
            for x, kind in zip((target, pred), program.kinds, strict=True)
        ]
        stored = sorted_counts(counts, dict(zip(graph(program).keys, keys, strict=True)))
    by_column = _by_column(target) or _by_column(pred)
    lanes = lanes_of(F32 if program.single else F64)
    tiling = choose_tiling(n_rows, width, lanes, by_column, bool(counts) and not program.presorted)
    n_parts = -(-n_rows // tiling.task_rows)
    sums = np.empty((n_outer, n_parts, 2 * len(program.formulas) + 1))
    faults = score_rows(
        n_outer * n_parts,
        target,
        pred,
        stored,
        _NO_WEIGHTS if weights is None else weights[..., 0].astype(np.float64, copy=False),
        class_values,
        table,
        sums,
        n_rows,
        width,
        *tiling,
        settings.eps,
        settings.skipna,
        settings.validate,
        work=n_outer * n_rows * width * (8 if counts else 1),
        variant=program,
    )
    if faults:
        first = sums[..., -1].min(axis=1)
        row, culprit = divmod(int(first.min()), len(CULPRITS))
        return sums, (int(first.argmin()), row, CULPRITS[culprit])
    return (sums[:, 0, :-1] if n_parts == 1 else sums[..., :-1].sum(axis=1)), None


def _by_column(x: np.ndarray) -> bool:
    return x.shape[2] > 1 and x.shape[1] > 1 and 0 < x.strides[1] < x.strides[2]
