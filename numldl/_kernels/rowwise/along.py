"""The loop order whose vectors run along one row: for wide row-major input, with no transposing."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial

from ..graph.expressions import INDEX, Before, Expr, Fold, Kth, Total, Write, reachable
from ..simd.control import Variable, loop, when
from ..simd.heap import Heap, each_bit
from ..simd.memory import Array, scratch
from ..simd.tiles import reduce_each
from ..simd.values import (
    F64,
    I64,
    OPERATIONS,
    Value,
    across_lanes,
    add,
    cast,
    equal,
    kernel,
    lane,
    lane_bits,
    lane_numbers,
    maximum,
    minimum,
    running_sum,
    spread,
    where,
    widen,
)
from .loops import Evaluator, Held, Known, Loops, element_of, initial, updates
from .tiling import LEAD_BYTES, MAX_CHUNK, STREAM_BYTES


class Along(Loops):
    def rows(self, first: Value, stop: Value) -> Iterator[tuple[Value, Evaluator]]:
        lanes, folds = kernel.lanes, [fold for folds in self.passes for fold in folds]
        saved = self.worth_saving()
        with (
            scratch(kernel.real, len(saved), self.width + lanes) as buffers,
            scratch(F64, len(folds), lanes, lanes) as memory,
            ExitStack() as stack,
        ):
            self.buffers = {node: buffers.at(i) for i, node in enumerate(saved)}
            self.heaps: dict[tuple[Expr, ...], Heap] = {}
            for key, k in dict.fromkeys(fold.children for fold in folds if isinstance(fold, Kth)):
                size = cast(self.leaves.scalars[k], I64)
                self.heaps[key, k] = Heap(
                    *(stack.enter_context(scratch(x, size)) for x in (F64, I64))
                )
            # Each row's vector of partial results. Those of `lanes` rows are reduced together.
            partials: dict[Expr, Array] = {
                fold: Array(
                    memory.at(i).pointer, element_of(fold), (lanes, lanes), memory.strides[1:]
                )
                for i, fold in enumerate(folds)
            }
            for row in loop(first, stop, lanes):
                known = self.load_rows(row, reachable(self.roots))
                for i in loop(0, minimum(stop - row, lanes)):
                    of_row = {node: cast(lane(x, i), x.element, lanes) for node, x in known.items()}
                    for fold, result in self._row(row + i, of_row).items():
                        partials[fold][i] = result
                for fold, vectors in partials.items():
                    combine = _combiner(fold) if fold in self.passes[-1] else _either
                    known[fold] = reduce_each(combine, [vectors.load(i) for i in range(lanes)])
                yield row, self.evaluator(known)

    def held(self, first: Value, stop: Value) -> Iterator[Held]:
        self.buffers, self.heaps = {}, {}
        for row in loop(first, stop):
            stored = {
                node: _contiguous_row(matrix, row) for node, matrix in self.leaves.matrices.items()
            }
            yield Held(partial(self._whole, row, stored), lane_numbers() >= 0.0)

    def _whole(
        self, row: Value, stored: dict[Expr, Array], folds: Sequence[Expr], known: Known
    ) -> Known:
        writes = any(isinstance(fold, Write) for fold in folds)
        state = self._pass(row, folds, known, stored, [], prefetch=writes)
        return {fold: across_lanes(_combiner(fold), x) for fold, x in state.items()}

    def _row(self, row: Value, of_row: Known) -> Known:
        """Every fold: whole in each lane if a later pass needs it, else spread over them."""
        results: Known = {}
        stored = {
            node: _contiguous_row(matrix, row) for node, matrix in self.leaves.matrices.items()
        }
        for folds in self.passes:
            final = folds is self.passes[-1]
            saving = [
                x for x in self.needed(folds, [], stored) if x in self.buffers and x not in stored
            ]
            state = self._pass(row, folds, results | of_row, stored, saving, prefetch=final)
            results |= {
                fold: x if final else across_lanes(_combiner(fold), x) for fold, x in state.items()
            }
            stored |= {node: self.buffers[node] for node in saving}
        return results

    def _pass(
        self,
        row: Value,
        folds: Sequence[Expr],
        known: Known,
        stored: dict[Expr, Array],
        saving: list[Expr],
        prefetch: bool,
    ) -> Known:
        lanes = kernel.lanes
        used = self.needed(folds, [], stored)
        befores = [node for node in used if isinstance(node, Before)]
        # A lane's peak is its own. Which lane's is the row's takes their keys and places too.
        peaks = {fold: _peak_of(fold) for fold in folds if fold.op == "keep_if"}
        others = [x for fold in folds if fold in peaks for x in peaks[fold]]
        state = {f: initial(f) for f in dict.fromkeys([*folds, *others]) if not isinstance(f, Kth)}
        carried = {fold: Variable(widen(spread(0.0))) for fold in folds if isinstance(fold, Total)}
        passed = {node: initial(node.fold) for node in befores if isinstance(node.fold, Total)}
        limits = {f.children: Variable(spread(math.nan)) for f in folds if isinstance(f, Kth)}
        for selection in limits:
            self.heaps[selection].clear()
        index = Variable(lane_numbers())

        def step(j: Value, new: Value | None = None) -> None:
            here = known | {node: spread(x.load(j)) for node, x in stored.items() if node in used}
            here |= {node: Value(state[node.fold].llvm) for node in befores if node not in passed}
            here[INDEX] = Value(index.llvm)
            read = partial(self._of_class, j)
            for node, so_far in passed.items():
                (term,) = updates({node.fold: so_far * 0.0}, self.evaluator(here, read))
                term = term if new is None else where(new, term, 0.0)
                here[node] = so_far + (running_sum(term) - term)
                so_far.set(so_far + across_lanes(add, term))
            value = self.evaluator(here, read)
            for now, update in zip(state.values(), updates(state, value), strict=True):
                now.set(update if new is None else where(new, update, now))
            for fold in folds:
                if isinstance(fold, Write) and self.leaves.write:
                    self.leaves.write(fold.slot, row, j, value(fold.x), new)
            for kept in saving:
                self.buffers[kept][j] = value(kept)
            for selection, limit in limits.items():
                _select(self.heaps[selection], limit, value(selection[0]), j, new)
            index.set(index + float(lanes))
            if prefetch:
                self._prefetch(row, j if new is None else whole)

        whole, span = self.width & -lanes, MAX_CHUNK * lanes
        for start in loop(0, whole, span):
            with when(start > 0):  # totals move to float64 now and then
                for fold, total in carried.items():
                    total.set(total + state[fold])
                    state[fold].set(0.0)
            for j in loop(start, minimum(start + span, whole), lanes):
                step(j)
        with when(whole < self.width):  # the last vector overlaps the one before
            index.set(lane_numbers() + (self.width - lanes))
            step(self.width - lanes, lane_numbers() >= lanes - (self.width - whole))
        with when(whole > span):
            for fold, total in carried.items():
                state[fold].set(total + state[fold])

        def result(fold: Expr) -> Value:
            if isinstance(fold, Kth):
                heap = self.heaps[fold.children]
                return spread(-heap.losses[0] if fold.op == "kth_value" else heap.positions[0])
            if fold not in peaks:
                return Value(state[fold].llvm)
            key, place = (state[x] for x in peaks[fold])
            tied = where(equal(key, across_lanes(maximum, key)), place, math.inf)
            first = across_lanes(minimum, tied)
            if fold == peaks[fold][1]:
                return first
            return across_lanes(add, where(equal(tied, first), state[fold], 0.0))

        return {fold: result(fold) for fold in folds}

    def _of_class(self, j: Value, node: Expr) -> Value:
        return self.leaves.per_class[node].load(j)

    def _prefetch(self, row: Value, j: Value) -> None:
        """Call this from the last pass, which has the most arithmetic to hide the wait behind."""
        for matrix in self.leaves.matrices.values():
            down = matrix.strides[0]
            lead = cast(LEAD_BYTES, j.element)
            if len(self.passes) != 1:
                lead = maximum(lead, minimum(down, 8 * STREAM_BYTES))
            matrix.prefetch(row * down + j * matrix.itemsize + lead)


def _contiguous_row(matrix: Array, row: Value) -> Array:
    """A row, with the stride that this order requires as a constant."""
    return matrix.view(matrix.address(row), matrix.shape[1:], [matrix.itemsize])


def _peak_of(fold: Expr) -> tuple[Expr, Expr]:
    """The folds of the greatest key of an `at_peak`, and of its place."""
    condition = fold.children[0]
    (before,) = [node for node in condition.children if isinstance(node, Before)]
    return before.fold, Fold("keep_if", 0.0, condition, INDEX)


def _select(heap: Heap, limit: Variable, keys: Value, j: Value, new: Value | None) -> None:
    """Offer the heap the few keys that beat its least."""
    wanted = ~(keys <= limit)
    for i in each_bit(lane_bits(wanted if new is None else wanted & new)):
        heap.offer(-cast(lane(keys, i), F64), j + i)
        limit.set(-heap.limit)


def _either(a: Value, b: Value) -> Value:
    """Combine two lanes that hold the same result."""
    return a


def _combiner(fold: Expr) -> Callable[[Value, Value], Value]:
    if isinstance(fold, Total):
        return add
    return OPERATIONS[fold.op] if fold.op in ("keep_larger", "keep_smaller") else _either
