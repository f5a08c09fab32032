"""The loop order whose vectors run along one row: for wide row-major input, with no transposing.

It takes the formulas whose folds do not depend on the order of the classes.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

from ..graph.expressions import INDEX, Expr, Fold, Total, reachable
from ..simd.control import Variable, loop, when
from ..simd.memory import Array, scratch
from ..simd.tiles import reduce_each
from ..simd.values import (
    F64,
    OPERATIONS,
    Value,
    across_lanes,
    add,
    cast,
    kernel,
    lane,
    lane_numbers,
    maximum,
    minimum,
    spread,
    where,
    widen,
)
from .loops import Evaluator, Known, Loops, element_of, initial, updates
from .tiling import LEAD_BYTES, MAX_CHUNK, STREAM_BYTES


class Along(Loops):
    def rows(self, first: Value, stop: Value) -> Iterator[tuple[Value, Evaluator]]:
        lanes, folds = kernel.lanes, [fold for folds in self.passes for fold in folds]
        costly = [node for node in reachable(self.roots) if node.op == "exp"]
        with (
            scratch(kernel.real, len(costly), self.width + lanes) as buffers,
            scratch(F64, len(folds), lanes, lanes) as memory,
        ):
            self.buffers = {node: buffers.at(i) for i, node in enumerate(costly)}
            # Each row's vector of partial results. Those of `lanes` rows are reduced together.
            partials = {
                fold: Array(
                    memory.at(i).pointer, element_of(fold), (lanes, lanes), memory.strides[1:]
                )
                for i, fold in enumerate(folds)
            }
            for row in loop(first, stop, lanes):
                known = self.load_rows(row, reachable(self.roots))
                for i in loop(0, minimum(stop - row, lanes)):
                    own = {node: cast(lane(x, i), x.element, lanes) for node, x in known.items()}
                    for fold, result in self._row(row + i, own).items():
                        partials[fold][i] = result
                for fold, vectors in partials.items():
                    combine = _combiner(fold) if fold in self.passes[-1] else lambda a, _: a
                    known[fold] = reduce_each(combine, [vectors.load(i) for i in range(lanes)])
                yield row, self.evaluator(known)

    def _row(self, row: Value, own: Known) -> dict[Fold, Value]:
        """Every fold: whole in each lane if a later pass needs it, else spread over them."""
        results: dict[Fold, Value] = {}
        stored = {node: matrix.at(row) for node, matrix in self.inputs.matrices.items()}
        for folds in self.passes:
            final = folds is self.passes[-1]
            saving = [
                node
                for node in self.needed(folds, [], stored)
                if node in self.buffers and node not in stored
            ]
            state = self._pass(folds, {**results, **own}, stored, saving, row if final else None)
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
        prefetch_from: Value | None,
    ) -> dict[Fold, Value]:
        lanes = kernel.lanes
        state: dict[Expr, Variable] = {fold: initial(fold) for fold in folds}
        carried = {fold: Variable(widen(spread(0.0))) for fold in folds if isinstance(fold, Total)}
        used = self.needed(folds, [], stored)

        def step(j: Value, new: Value | None = None) -> None:
            here = known | {node: spread(x.load(j)) for node, x in stored.items() if node in used}
            value = self.evaluator(
                here,
                lambda n: lane_numbers() + j if n == INDEX else self.inputs.per_class[n].load(j),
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
        return {fold: Value(state[fold].llvm) for fold in folds}

    def _prefetch(self, row: Value, j: Value) -> None:
        """From the last pass, which has the most arithmetic to hide the wait behind."""
        for matrix in self.inputs.matrices.values():
            down, lead = matrix.strides[0], cast(LEAD_BYTES, j.element)
            if len(self.passes) > 1:
                lead = maximum(lead, minimum(down, STREAM_BYTES))
            matrix.prefetch(row * down + j * matrix.itemsize + lead)


def _combiner(fold: Expr) -> Callable[[Value, Value], Value]:
    return add if isinstance(fold, Total) else OPERATIONS[fold.op]
