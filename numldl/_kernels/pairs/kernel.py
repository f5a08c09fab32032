"""The all-pairs loop. It is blocked like a matrix product, but takes any formula."""

import math
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from itertools import product
from typing import NamedTuple

import numpy as np

from ..graph.expressions import INDEX, Before, Expr, Fold, Scope, Total, reachable, schedule
from ..rowwise.launch import Constants
from ..rowwise.loops import Evaluator, Known, Leaves, initial, updates
from ..simd.control import loop, when
from ..simd.memory import Array, scratch
from ..simd.values import F64, VECTOR_BYTES, Value, cast, kernel, minimum, spread, use_lanes, widen
from ..tasks import SimdKernel
from .sinks import Sink
from .terms import Packed, PairComputation, Split

PATCH_ROWS = 4  # of x, at most
BLOCK = 192  # rows: a whole number of patches, down and across
DEPTH = 192  # totals move to float64 after so many terms
_CACHED_BYTES = 1 << 18  # of y, to stay in the second-level cache


class PairArguments(NamedTuple):
    tasks: Array  # (task, top bottom left right and whatever the sink needs)
    x: Array  # as in `Packed`
    x_by_row: Array
    y: Array
    y_by_row: Array
    class_vectors: Array
    parameters: Array
    y_block: Value


class _Variant(NamedTuple):
    split: Split
    sink: type[Sink]
    sign: int  # -1 if the sink is to prefer high scores

    def __repr__(self) -> str:
        return f"{self.split.root.digest} {self.sink.__name__} {self.sign}"

    def __hash__(self) -> int:
        return hash(self.split.root)


def run_tasks(
    problem: PairComputation,
    sink: type[Sink],
    tasks: np.ndarray,
    x: Packed,
    y: Packed,
    constants: Constants,
    *outputs: np.ndarray | int,
    sign: int = 1,
) -> None:
    """Each task is a rectangle of pairs, whose corners are multiples of a patch."""
    span = problem.lanes * _patch_shape(problem.split.root)[1]
    y_block = max(1, _CACHED_BYTES // (problem.row_bytes(1) * span)) * span
    sides = x.panels, x.by_row, y.panels, y.by_row
    arguments = *sides, constants.class_vectors, constants.parameters, y_block, *outputs
    top, bottom, left, right = tasks[0, :4].tolist()
    work = (bottom - top) * (right - left) * (1 + problem.computation.width // 8)
    # Python sees Ctrl-C only between calls.
    step = max(32, (1 << 34) // (work * 256 // math.prod(_patch_shape(problem.split.root))))
    variant = _Variant(problem.split, sink, sign)
    dtypes = problem.real, problem.row_real, np.result_type(outputs[0])
    for start in range(0, len(tasks), step):
        some = tasks[start : start + step]
        _pairs(len(some), some, *arguments, work=work * len(some), variant=variant, dtypes=dtypes)


@lru_cache(maxsize=256)
def _patch_shape(root: Expr) -> tuple[int, int]:
    """The rows of x by vectors of y whose states fit in the registers, with room to work."""
    nodes = [x for x in reachable([root]) if x.scope == Scope.CLASS or isinstance(x, Fold)]
    n_states = sum(isinstance(x, Fold | Before) for x in nodes)
    n_steps = sum(bool(x.operands) + 12 * ("log" in x.op or "exp" in x.op) for x in nodes)
    many = VECTOR_BYTES == 64  # 32 registers, not 16; a patch's row must fit in 64 bits
    if n_steps <= 1:
        return 4, 4 if many else 3
    if n_states <= 1 and n_steps <= 6:
        return 4, 4 if many else 2
    return (4 if many else 2), (2 if n_steps <= 12 else 1)


@SimdKernel
def _pairs(variant: _Variant, task: Value, *arguments: Array | Value) -> None:
    n = len(PairArguments._fields)
    a: PairArguments = PairArguments._make(arguments[:n])
    lanes, (rows, vectors) = use_lanes(a.x.element), _patch_shape(variant.split.root)
    top, bottom, left, right = (a.tasks[task, i] for i in range(4))
    sink = variant.sink(variant.split.root, variant.sign, a.tasks.at(task), *arguments[n:])
    n_totals = sum(isinstance(node, Total) for node in reachable([sink.root]))
    with scratch(F64, n_totals + 1, rows * vectors, lanes) as memory:
        patch = _Patch(variant.split, sink.root, a, memory)
        for block in loop(left, right, a.y_block):
            for row in loop(top, bottom, rows):
                for column in loop(block, minimum(block + a.y_block, right), vectors * lanes):
                    values = list(patch.values(row, column))
                    by_row = [values[i * vectors : (i + 1) * vectors] for i in range(rows)]
                    sink.take(row, column, by_row, memory.at(n_totals))
        sink.finish()


class _Patch:
    """A few rows of x against a few vectors of rows of y, with every state in a register."""

    def __init__(self, split: Split, root: Expr, a: PairArguments, memory: Array) -> None:
        self.terms, self.root, self.a, self.memory = split.terms, root, a, memory
        self.width = a.x.shape[1]
        self.passes = schedule([root])
        self.leaves = Leaves.of_constants(
            reachable([root]), a.parameters, a.class_vectors, self.width
        )
        self.shape = _patch_shape(split.root)
        self.cells = list(product(*map(range, self.shape)))

    def values(self, row: Value, column: Value) -> Iterator[Value]:
        known: list[Known] = [{} for _ in self.cells]
        for folds in self.passes:
            self._pass(folds, known, row, column)
        for folded, by_row in zip(known, self._by_row(row, column), strict=True):
            yield self.leaves.evaluator(folded | by_row)(self.root)

    def _by_row(self, row: Value, column: Value) -> list[Known]:
        a, lanes = self.a, kernel.lanes

        def typed(term: Expr, x: Value) -> Value:
            return cast(x, F64 if term.wide else kernel.real, lanes)

        return self._crossed(
            lambda term, slot, i: typed(term, a.x_by_row[slot, row + i]),
            lambda term, slot, k: typed(term, a.y_by_row.load(slot, column + k * lanes)),
            [list(side.by_row) for side in self.terms],
        )

    def _by_class(self, row: Value, column: Value, j: Value) -> list[Known]:
        lanes, size = kernel.lanes, self.a.x.itemsize
        # With the strides as constants, each load is one instruction.
        x, y = (
            Array(
                side.pointer,
                side.element,
                side.shape,
                [side.strides[0], len(terms.by_class) * lanes * size, lanes * size, size],
            )
            for side, terms in zip((self.a.x, self.a.y), self.terms, strict=True)
        )
        return self._crossed(
            lambda _, slot, i: spread(x[row // lanes, j, slot, row % lanes + i]),
            lambda _, slot, k: y.load(column // lanes + k, j, slot),
            [list(side.by_class) for side in self.terms],
        )

    def _crossed(
        self,
        of_x: Callable[[Expr, int, int], Value],
        of_y: Callable[[Expr, int, int], Value],
        terms: list[list[Expr]],
    ) -> list[Known]:
        """Each cell's terms, loaded once for the patch."""
        xs, ys = (
            [{term: load(term, slot, i) for slot, term in enumerate(of_side)} for i in range(n)]
            for load, of_side, n in zip((of_x, of_y), terms, self.shape, strict=True)
        )
        return [xs[i] | ys[k] for i, k in self.cells]

    def _pass(self, folds: list[Fold], known: list[Known], row: Value, column: Value) -> None:
        nodes = reachable(folds, lambda x: isinstance(x, Fold) and x not in folds)
        befores = {node: node.fold for node in nodes if isinstance(node, Before)}
        states = [{f: initial(f) for f in (*folds, *befores.values())} for _ in self.cells]
        totals = [f for f in folds if isinstance(f, Total) and f not in befores.values()]
        slots = [(s[f], (t, c)) for t, f in enumerate(totals) for c, s in enumerate(states)]
        by_row = self._by_row(row, column)
        for start in loop(0, self.width, DEPTH):
            for j in loop(start, minimum(start + DEPTH, self.width)):
                by_class = self._by_class(row, column, j)
                for state, *given in zip(states, known, by_row, by_class, strict=True):
                    here: Known = {node: Value(state[f].llvm) for node, f in befores.items()}
                    value = self._at(here | given[0] | given[1] | given[2], j)
                    for now, update in zip(state.values(), updates(state, value), strict=True):
                        now.set(update)
            with when(self.width > DEPTH):
                with when(start > 0):
                    for now, slot in slots:
                        self.memory[(*slot, 0)] = self.memory.load(*slot) + widen(now)
                with when(start < 1):
                    for now, slot in slots:
                        self.memory[(*slot, 0)] = now
                for now, _ in slots:
                    now.set(0.0)
        with when(self.width > DEPTH):
            for now, slot in slots:
                now.set(self.memory.load(*slot))
        for folded, state in zip(known, states, strict=True):
            folded |= {fold: Value(state[fold].llvm) for fold in folds}

    def _at(self, known: Known, j: Value) -> Evaluator:
        return self.leaves.evaluator(known, partial(self._of_class, j))

    def _of_class(self, j: Value, node: Expr) -> Value:
        return j if node == INDEX else self.leaves.per_class[node][j]
