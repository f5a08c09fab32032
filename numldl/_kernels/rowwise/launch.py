"""One call of the kernel, on one slab of rows."""

import math
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from ..._lookup import Lookup
from ..graph.expressions import Expr
from ..graph.interpreter import interpret
from ..jit import native
from ..tasks import ABANDON, CompiledTask
from .kernel import CULPRITS, score_rows
from .planning import Route
from .ranking import sorted_counts

_UNUSED = [np.empty((0,) * ndim) for ndim in range(5)]
_NO_KEYS = np.empty((0, 0), np.int64)


class KernelInput(NamedTuple):
    """Arrays of equal ndim, whose leading axes broadcast to those of the two sides together.

    The last axis has the classes, or length 1 where there is one number a row.
    """

    target: np.ndarray
    pred: np.ndarray
    weights: np.ndarray | None = None
    where: np.ndarray | None = None  # a False row has weight 0
    slices: np.ndarray | None = None  # integer keys
    columns: np.ndarray | None = None  # the last axis has the slots of `column`


class Constants(NamedTuple):
    """What is the same for every row. None of it is compiled in."""

    parameters: np.ndarray = np.zeros(1)  # the values of `Parameter(0)`, which is eps, and so on
    class_vectors: np.ndarray = np.empty((0, 0))  # the values of `CLASS_VECTORS`
    target: Lookup = Lookup()
    pred: Lookup = Lookup()
    slices: Lookup = Lookup()
    n_slices: int | None = None


class BadRow(Exception):
    """The first row that fails validation: in which argument, and where."""

    def __init__(self, culprit: str, index: tuple[int, ...]) -> None:
        super().__init__(culprit, index)
        self.culprit, self.index = culprit, index


class Unsettled(Exception):
    """Some row needs a careful route."""


class Launch:
    """A call of the kernel on (outer, row, class) arrays, and on any others of their layout."""

    _task: CompiledTask | None = None

    def __init__(
        self,
        how: Route,
        rows: KernelInput,
        constants: Constants,
        table: np.ndarray | None = None,
        panels: np.ndarray | None = None,
    ) -> None:
        target, pred, _, _, slices, columns = rows
        n_outer, n_rows = max(len(target), len(pred)), max(target.shape[1], pred.shape[1])
        span, by_row, self.n_tasks, self.shapes, self.across_tasks = _tasks(how, n_outer, n_rows)
        keys = _NO_KEYS
        if slices is not None:
            keys = slices[..., 0].astype(native(slices.dtype, keys=True), copy=False)
        self.how, self.n_outer, self.dtypes = how, n_outer, (how.dtypes, keys.dtype)
        self.work = n_outer * n_rows * how.work_per_row
        self.fixed = (  # the `RowArguments` that lie between the weights and the faults
            _counts(how, constants, target, pred) if how.program.presorted else _UNUSED[4],
            keys,
            _UNUSED[3] if columns is None else columns.transpose(2, 0, 1),
            *(*constants.target, *constants.pred, *constants.slices),
            *(constants.class_vectors, constants.parameters, int(how.computation.skipna)),
            *(n_outer, n_rows, how.computation.width, span, *how.tiling, int(by_row)),
            _UNUSED[3] if table is None else table,
            _UNUSED[4] if panels is None else panels,
        )

    def run(
        self, target: np.ndarray, pred: np.ndarray, weights: np.ndarray | None
    ) -> list[np.ndarray]:
        """Fill the table, if there is one, or else give sums. The weights are (outer, row).

        Sums are (outer, row, slice, ...), of length 1 where summed. `BadRow` is at (outer, row).
        """
        faults, sums = np.empty(self.n_tasks), list(map(np.zeros, self.shapes))
        if self.how.halves:
            target, pred = _as_bits(target), _as_bits(pred)
        weights = _UNUSED[2] if weights is None else weights
        arguments = target, pred, weights, *self.fixed, faults, *sums
        self._task = self._task or score_rows.task(arguments, self.how.program, self.dtypes)
        if (outcome := self._task.run(self.n_tasks, arguments, self.work)) >= ABANDON:
            raise Unsettled
        if outcome:
            place, culprit = divmod(int(faults.min()), len(CULPRITS))
            raise BadRow(CULPRITS[culprit], (place % self.n_outer, place // self.n_outer))
        if not self.across_tasks:
            return sums
        with np.errstate(invalid="ignore", over="ignore"):
            return [x.sum(self.across_tasks, keepdims=True) for x in sums]


def _as_bits(x: np.ndarray) -> np.ndarray:
    """Numba has no type for floats of 16 bits."""
    return x.view(np.uint16) if x.itemsize == 2 and x.dtype.kind in "fV" else x


def sums_shapes(how: Route, *cells: int) -> list[tuple[int, ...]]:
    """The shape of the scores' sums, and then that of each keyed sum."""
    outputs, width = how.program.graph.outputs, how.computation.width
    cells = (*cells, 1 if how.n_slices is None else how.n_slices)
    keyed = [(*cells, x.n_sums(width) // len(x.values), len(x.values)) for x in outputs.keyed]
    return [(*cells, 2, len(outputs.scores)), *keyed]


@lru_cache(maxsize=512)
def _tasks(
    how: Route, n_outer: int, n_rows: int
) -> tuple[int, bool, int, list[tuple[int, ...]], tuple[int, ...]]:
    """The kernel's `span` and `by_row`, and the launch's `n_tasks`, `shapes` and `across_tasks`."""
    task_rows = how.tiling.task_rows
    by_row = not (how.tabulates or how.summed[-1])
    if not how.summed[-2]:
        span = 1
    elif by_row:
        span = n_outer
    else:  # short runs of rows share a task
        span = math.ceil(task_rows / n_rows)
    n_groups = math.ceil(n_outer / span)
    n_parts = math.ceil(n_rows / task_rows)
    cells = (n_groups, n_rows if by_row else n_parts)
    shapes: list[tuple[int, ...]] = [(0,) * 5] if how.tabulates else sums_shapes(how, *cells)
    across_tasks = tuple(i for i in (0, 1) if how.summed[i - 2] and cells[i] > 1)
    return span, by_row, n_groups * n_parts, shapes, across_tasks


def _counts(how: Route, constants: Constants, target: np.ndarray, pred: np.ndarray) -> np.ndarray:
    graph, (u, v) = how.program.graph, how.program.graph.sides
    given: dict[Expr, np.ndarray] = {
        side.given: lookup.positions(x) if side.per_row else x.astype(native(x.dtype), copy=False)
        for side, lookup, x in ((u, constants.target, target), (v, constants.pred, pred))
    }

    def values_of(node: Expr) -> np.ndarray:
        return given[node] if node in given else interpret([node], given, how.computation.width)[0]

    a, b = (values_of(x.key) if x.per_row else given[x.given] for x in (u, v))
    return sorted_counts(graph.counts.values(), a, b, partial(values_of, v.p))
