"""One call of the kernel, on one slab of rows."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..graph.interpreter import interpret
from ..jit import native
from ..tasks import ABANDON
from .kernel import CULPRITS, Arguments, score_rows
from .labels import Lookup
from .planning import Route
from .ranking import sorted_counts


class Rows(NamedTuple):
    """Arrays of equal ndim, whose leading axes broadcast to those of the two sides together.

    The last axis has the classes, or length 1 where there is one number a row.
    """

    target: np.ndarray
    pred: np.ndarray
    weights: np.ndarray | None = None
    where: np.ndarray | None = None  # a False row has weight 0
    slices: np.ndarray | None = None  # integer keys
    columns: np.ndarray | None = None  # the last axis has the slots of `column`


class Classes(NamedTuple):
    """What the kernel must know of the classes and slices."""

    vectors: np.ndarray | None = None  # `CLASS_VECTORS`, if a formula uses them
    target: Lookup = Lookup()
    pred: Lookup = Lookup()
    slices: Lookup = Lookup()
    n_slices: int | None = None


class BadRow(Exception):
    """The first row that fails validation: in which argument, and where."""

    def __init__(self, culprit: str, index: tuple[int, ...]) -> None:
        super().__init__(culprit, index)
        self.culprit, self.index = culprit, index


NO_CLASSES = Classes()


class Unsettled(Exception):
    """Some row needs a careful route."""


class Launch(NamedTuple):
    """A call of the kernel that lacks only the two sides."""

    how: Route
    arguments: Arguments[np.ndarray, int]
    n_tasks: int
    work: int
    shapes: list[tuple[int, ...]]  # of the tasks' sums
    across_tasks: tuple[int, ...]  # their axes that are then added up

    def __call__(self, target: np.ndarray, pred: np.ndarray) -> list[np.ndarray]:
        """Score (outer, row, class) arrays into the table, if there is one, or else give sums.

        Those are (outer, row, slice, ...), with length 1 where summed. `BadRow` is at (outer, row).
        """
        how, a, n_tasks, work, shapes, across_tasks = self
        faults, (sums, *keyed) = np.empty(n_tasks), map(np.zeros, shapes)
        dtypes = how.dtypes, a.slices.dtype
        if how.halves:  # Numba has no type for them
            target, pred = (
                x.view(np.uint16) if x.itemsize == 2 and x.dtype.kind in "fV" else x
                for x in (target, pred)
            )
        middle = a[2:-2]  # all but those named here, which are the first two and the last two
        outcome = score_rows(
            n_tasks,
            target,
            pred,
            *middle,
            sums,
            faults,
            *keyed,
            work=work,
            variant=how.program,
            dtypes=dtypes,
        )
        if outcome >= ABANDON:
            raise Unsettled
        if outcome:
            place, culprit = divmod(int(faults.min()), len(CULPRITS))
            raise BadRow(CULPRITS[culprit], (place % a.n_outer, place // a.n_outer))
        if not across_tasks:
            return [sums, *keyed]
        with np.errstate(invalid="ignore", over="ignore"):
            return [x.sum(across_tasks, keepdims=True) for x in (sums, *keyed)]


def sums_shapes(how: Route, *cells: int) -> list[tuple[int, ...]]:
    """Those of the scores' sums, and then of each keyed sum."""
    outputs, cells = (
        how.program.graph.outputs,
        (*cells, 1 if how.n_slices is None else how.n_slices),
    )
    return [
        (*cells, 2, len(outputs.scores)),
        *(
            (*cells, x.n_sums(how.task.width) // len(x.values), len(x.values))
            for x in outputs.keyed
        ),
    ]


@lru_cache(maxsize=512)
def _launch_for(how: Route, n_outer: int, n_rows: int) -> Launch:
    task_rows, block_rows, chunk = how.tiling
    by_row = not (how.tabulates or how.summed[-1])
    span = 1 if not how.summed[-2] else n_outer if by_row else -(-task_rows // n_rows)
    n_groups, n_parts = -(-n_outer // span), -(-n_rows // task_rows)
    cells = (n_groups, n_rows if by_row else n_parts)
    none: dict[int, np.ndarray] = {ndim: np.empty((0,) * ndim) for ndim in range(1, 6)}
    arguments = Arguments[np.ndarray, int](
        target=none[3],
        pred=none[3],
        counts=np.empty((0,) * 4, np.int32),
        weights=none[2],
        slices=np.empty((0, 0), np.int64),
        columns=none[3],
        target_first=0,
        target_table=none[1],
        pred_first=0,
        pred_table=none[1],
        slice_first=0,
        slice_table=none[1],
        class_vectors=none[2],
        parameters=np.array(how.task.formulas.parameters, np.float64),
        skipna=int(how.task.skipna),
        n_outer=n_outer,
        n_rows=n_rows,
        width=how.task.width,
        span=span,
        task_rows=task_rows,
        block_rows=block_rows,
        chunk=chunk,
        by_row=int(by_row),
        table=none[3],
        panels=none[4],
        sums=none[5],
        faults=none[1],
    )
    return Launch(
        how,
        arguments,
        n_groups * n_parts,
        n_outer * n_rows * how.work_per_row,
        [(0,) * 5] if how.tabulates else sums_shapes(how, *cells),
        tuple(i for i in (0, 1) if how.summed[i - 2] and cells[i] > 1),
    )


def launch_for(how: Route, rows: Rows, classes: Classes, **given: np.ndarray | int) -> Launch:
    """For these (outer, row, class) arrays. `given` are any more of the kernel's `Arguments`."""
    target, pred, weights, _, slices, columns = rows
    bare = _launch_for(how, max(len(target), len(pred)), max(target.shape[1], pred.shape[1]))
    if how.program.presorted:
        given["counts"] = _counts(how, classes, target, pred)
    if weights is not None:
        given["weights"] = weights[..., 0]
    if slices is not None:
        given["slices"] = slices[..., 0].astype(native(slices.dtype, keys=True), copy=False)
    if columns is not None:
        given["columns"] = columns.transpose(2, 0, 1)
    if classes is not NO_CLASSES:
        given["target_first"], given["target_table"] = classes.target
        given["pred_first"], given["pred_table"] = classes.pred
        given["slice_first"], given["slice_table"] = classes.slices
        if classes.vectors is not None:
            given["class_vectors"] = classes.vectors
    return Launch(how, bare.arguments._replace(**given), *bare[2:]) if given else bare  # type: ignore[arg-type]


def _counts(how: Route, classes: Classes, target: np.ndarray, pred: np.ndarray) -> np.ndarray:
    graph, lookups = how.program.graph, (classes.target, classes.pred)
    keys = [
        interpret([side.key], {side.given: lookup.positions(x)}, how.task.width)[0]
        if side.per_row
        else x.astype(native(x.dtype), copy=False)
        for side, lookup, x in zip(graph.sides, lookups, (target, pred), strict=True)
    ]
    return sorted_counts([slot or 0 for slot in graph.counts.values()], *keys)
