"""The loop order whose vectors run along one row: for wide row-major input, with no transposing.

It takes the formulas whose folds do not depend on the order of the classes.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..simd.control import Variable, loop, when
from ..simd.elementary import exp
from ..simd.memory import Array, scratch
from ..simd.tiles import load_lanes, reduce_each
from ..simd.values import (
    F64,
    Value,
    across_lanes,
    add,
    cast,
    kernel,
    lane_numbers,
    maximum,
    minimum,
    spread,
    where,
    widen,
)
from .expressions import INDEX, Expr, Fold, Total, reachable
from .loops import Evaluator, Known, Loops, element_of, initial, updates
from .tiling import LEAD_BYTES, MAX_CHUNK, STREAM_BYTES


class Along(Loops):
    def rows(self, first: Value, stop: Value) -> Iterator[tuple[Value, Evaluator]]:
        lanes, folds = kernel.lanes, [fold for folds in self.passes for fold in folds]
        costly = [node for node in reachable(self.roots) if node.emit is exp]
        with (
            scratch(kernel.real, len(costly), self.width + lanes) as buffers,
            scratch(F64, len(folds), lanes, lanes) as memory,
        ):
            self.buffers = {node: buffers[i] for i, node in enumerate(costly)}
            # Each row's vector of partial results. Those of `lanes` rows are reduced together.
            partials: Known = {
                fold: Array(memory[i].pointer, element_of(fold), (lanes, lanes), memory.strides[1:])
                for i, fold in enumerate(folds)
            }
            for row in loop(first, stop, lanes):
                for i in loop(0, minimum(stop - row, lanes)):
                    for fold, result in self._row(row + i).items():
                        partials[fold][i] = result
                known: Known = {}
                for fold, vectors in partials.items():
                    combine = _combiner(fold) if fold in self.passes[-1] else lambda a, _: a
                    known[fold] = reduce_each(combine, [vectors.load(i) for i in range(lanes)])
                for node in self.per_row:
                    known[node] = spread(load_lanes(self.sources[node].T[0], row, stop - row, 0))
                yield row, self.evaluator(known, _no_class)

    def _row(self, row: Value) -> Known:
        """Every fold: whole in each lane if a later pass needs it, else spread over them."""
        results: Known = {}
        labels = {node: spread(self.sources[node][row, 0]) for node in self.per_row}
        stored = {node: matrix[row] for node, matrix in self.sources.items() if node not in labels}
        for folds in self.passes:
            final = folds is self.passes[-1]
            saving = [
                node
                for node in self.needed(folds, [], stored)
                if node in self.buffers and node not in stored
            ]
            state = self._pass(folds, results | labels, stored, saving, row if final else None)
            results |= {
                fold: x if final else across_lanes(_combiner(fold), x) for fold, x in state.items()
            }
            stored |= {node: self.buffers[node] for node in saving}
        return results

    def _pass(
        self,
        folds: list[Fold],
        known: Known,
        stored: dict[Expr, Array],
        saving: list[Expr],
        prefetch_from: Any,
    ) -> dict[Any, Value]:
        lanes = kernel.lanes
        state: Known = {fold: Variable(initial(fold)) for fold in folds}
        carried = {fold: Variable(widen(spread(0.0))) for fold in folds if isinstance(fold, Total)}
        used = self.needed(folds, [], stored)

        def step(j: Value, new: Value | None = None) -> None:
            here = known | {node: spread(x.load(j)) for node, x in stored.items() if node in used}
            value = self.evaluator(
                here, lambda n: lane_numbers() + j if n is INDEX else self.vectors[n].load(j)
            )
            for now, update in zip(state.values(), updates(state, value), strict=True):
                now.set(update if new is None else where(new, update, now))
            for node in saving:
                self.buffers[node][j] = value(node)

        whole, span = self.width & -lanes, MAX_CHUNK * lanes
        for start in loop(0, whole, span):
            with when(start > 0):  # totals move to float64 now and then
                for fold, total in carried.items():
                    total.set(total + state[fold])
                    state[fold].set(0.0)
            for j in loop(start, minimum(start + span, whole), lanes):
                if prefetch_from is not None:
                    self._prefetch(prefetch_from, j)
                step(j)
        with when(whole < self.width):  # the last vector overlaps the one before
            if prefetch_from is not None:
                self._prefetch(prefetch_from, whole)
            step(self.width - lanes, lane_numbers() >= lanes - (self.width - whole))
        with when(whole > span):
            for fold, total in carried.items():
                state[fold].set(total + state[fold])
        return {fold: Value(now.llvm) for fold, now in state.items()}

    def _prefetch(self, row: Value, j: Value) -> None:
        """From the last pass, which has the most arithmetic to hide the wait behind."""
        for node, matrix in self.sources.items():
            if node not in self.per_row:
                down, lead = matrix.strides[0], cast(LEAD_BYTES, j.element)
                if len(self.passes) > 1:
                    lead = maximum(lead, minimum(down, STREAM_BYTES))
                matrix.prefetch(row * down + j * matrix.itemsize + lead)


def _combiner(fold: Expr) -> Any:
    return add if isinstance(fold, Total) else fold.emit


def _no_class(node: Expr) -> Any:
    raise TypeError(f"a formula must give one value a row, but this one varies with {node.emit}")
