"""The loops that evaluate a program's expressions on a block of rows.

Each lane of a vector holds one row, at every width and in every layout. So there are no
horizontal sums and no masked remainders, and running sums and argmaxes are plain loops.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from ..simd.control import Variable, loop, when
from ..simd.memory import Array, scratch
from ..simd.tiles import fill_tile
from ..simd.values import F64, Value, cast, kernel, minimum, spread, widen
from .expressions import Before, Count, Expr, Fold, Input, Total, reachable, schedule
from .tiling import MAX_CHUNK, Tiling, prefetcher

Evaluator = Callable[[Any], Any]


class FusedLoops:
    """Evaluates `roots` for each row.

    `sources` maps nodes to the (row, class) matrices that hold them; those in `per_row` have one
    column. `scalars` gives the other inputs, by name, as functions of the class index.
    """

    def __init__(
        self,
        roots: list[Expr],
        sources: dict[Expr, Array],
        per_row: set[Expr],
        scalars: dict[str, Callable[[Any], Any]],
        width: Value,
        tiling: Tiling,
    ) -> None:
        self.roots, self.sources, self.per_row = roots, sources, per_row
        self.scalars, self.width, self.tiling = scalars, width, tiling
        self.passes = schedule(roots)
        nodes = reachable(roots)
        running = [node.operands[0] for node in nodes if isinstance(node, Before)]
        self.folds = list(dict.fromkeys([n for n in nodes if isinstance(n, Fold)] + running))
        self.elements: dict[Expr, Any] = {}  # each fold's float type

    @contextmanager
    def workspace(self) -> Iterator[None]:
        with ExitStack() as stack:
            tiles = stack.enter_context(
                scratch(kernel.real, len(self.sources), MAX_CHUNK + 1, kernel.lanes)
            )
            states = stack.enter_context(
                scratch(F64, len(self.folds) + 1, 2, self.tiling.block_rows + 8)
            )
            self.tiles = {node: tiles[i] for i, node in enumerate(self.sources)}
            self.states = {fold: states[i] for i, fold in enumerate(self.folds)}
            yield

    def rows(self, first: Value, stop: Value, n_rows: Value) -> Iterator[tuple[Value, Evaluator]]:
        """For each vector of rows in a block: its first row, and a function to value the roots."""
        cached = set(self.per_row)
        for folds in self.passes:
            final = folds is self.passes[-1]
            nodes = self._needed(folds, self.roots if final else [])
            stored = {node: self.sources[node] for node in nodes if node in self.sources}
            for start in loop(0, self.width, self.tiling.chunk):
                length = minimum(self.width - start, self.tiling.chunk)
                uncached = [matrix for node, matrix in stored.items() if node not in cached]
                prefetch = prefetcher(uncached, self.tiling, first, start)
                for row in loop(first, stop, kernel.lanes):
                    for node, matrix in stored.items():
                        columns = (0, 1) if node in self.per_row else (start, length)
                        fill_tile(self.tiles[node], matrix, row, n_rows - row, *columns)
                    known = self._fold_tile(folds, nodes, row - first, start, length, prefetch)
                    if final:
                        with when(start + length >= self.width):
                            yield row, self._evaluator(known, 0, 0)
            cached.update(stored)

    def _needed(self, folds: list[Fold], roots: list[Expr]) -> list[Expr]:
        """What a pass evaluates: it stops at other passes' folds and at what is stored."""
        return reachable(
            [*folds, *roots],
            lambda n: n in self.sources or (isinstance(n, Fold) and n not in folds),
        )

    def _fold_tile(
        self,
        folds: list[Fold],
        nodes: list[Expr],
        slot: Value,
        start: Value,
        length: Value,
        prefetch: Callable[[], None],
    ) -> dict[Expr, Any]:
        """Advance this pass's folds over one tile, and return the values of all finished so far."""
        known: dict[Expr, Any] = {
            node: cast(self.states[node].load(0, slot), self.elements[node])
            for node in nodes
            if isinstance(node, Fold) and node not in folds
        }
        befores = [node for node in nodes if isinstance(node, Before)]
        active = list(dict.fromkeys([*folds, *(node.operands[0] for node in befores)]))
        counts = [node for node in nodes if isinstance(node, Count) and node not in self.sources]
        state = {fold: Variable(self._initial(fold)) for fold in active}
        # A total restarts with each tile; `carried` has the earlier tiles' sum, in float64.
        carried = {f: Variable(widen(spread(0.0))) for f in active if isinstance(f, Total)}
        # A fold that only runs alongside must not overwrite its own result from an earlier pass.
        stored = {fold: self.states[fold][int(fold not in folds)] for fold in active}
        with when(start > 0):
            for fold in active:
                carried.get(fold, state[fold]).set(stored[fold].load(slot))

        for j in loop(0, length):
            prefetch()
            here = known | self._count(counts, known, j)
            for node in befores:
                fold = node.operands[0]
                here[node] = carried[fold] + state[fold] if fold in carried else state[fold]
            value = self._evaluator(here, start, j)
            updates = [fold.emit(state[fold], *map(value, fold.operands[1:])) for fold in active]
            for fold, update in zip(active, updates, strict=True):
                state[fold].set(update)

        needed_later = folds is not self.passes[-1]
        with when((self.width > self.tiling.chunk) | needed_later):
            for fold in active:
                result = carried[fold] + state[fold] if fold in carried else state[fold]
                stored[fold][slot] = result
                state[fold].set(result)
        return known | {fold: state[fold] for fold in folds}

    def _count(self, counts: list[Count], known: dict[Expr, Any], j: Value) -> dict[Expr, Any]:
        """Compare class j with every class. The whole row is in the tile."""
        results: dict[Expr, Any] = {node: Variable(spread(0.0)) for node in counts}
        if counts:
            value = self._evaluator(known, 0, j)
            own = {node: [value(x) for x in node.operands] for node in counts}
            for k in loop(0, self.width):
                other = self._evaluator(known, 0, k)
                for node in counts:
                    results[node].set(
                        node.emit(results[node], *own[node], *map(other, node.operands))
                    )
        return results

    def _initial(self, fold: Fold) -> Value:
        if fold not in self.elements:
            under = reachable(fold.children, lambda n: n in self.elements)
            wide = any(n.emit is widen or self.elements.get(n) == F64 for n in under)
            self.elements[fold] = F64 if wide else kernel.real
        return cast(fold.operands[0], self.elements[fold], kernel.lanes)

    def _evaluator(self, known: dict[Expr, Any], start: Any, j: Any) -> Evaluator:
        """A function that emits a node's value at class `start + j`, each node once."""
        emitted = dict(known)

        def value(node: Any) -> Any:
            if not isinstance(node, Expr):
                return node
            if node not in emitted:
                if node in self.sources:
                    emitted[node] = self.tiles[node].load(0 if node in self.per_row else j)
                elif isinstance(node, Input):
                    emitted[node] = self.scalars[node.emit](start + j)
                else:
                    emitted[node] = node.emit(*map(value, node.operands))
            return emitted[node]

        return value
