"""The loop order with one row in each lane. It takes any formula, width and layout.

There are no horizontal sums and no remainders, and running sums and argmaxes are plain loops.
The price is that row-major input must be transposed, a tile at a time.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from ..graph.expressions import INDEX, Before, Count, Expr, Fold, Total, Write, reachable
from ..simd.control import Variable, loop, when
from ..simd.memory import Array, scratch
from ..simd.tiles import fill_tile
from ..simd.values import (
    F64,
    I64,
    OPERATIONS,
    Scalar,
    Value,
    cast,
    equal,
    kernel,
    minimum,
    spread,
    where,
    widen,
)
from .loops import Evaluator, Inputs, Known, Loops, element_of, initial, updates
from .tiling import MAX_CHUNK, STREAM_BYTES, Tiling, prefetcher


class Across(Loops):
    def __init__(
        self,
        roots: Sequence[Expr],
        inputs: Inputs,
        tiling: Tiling[Value],
        n_rows: Value,
        in_cache: bool,
    ) -> None:
        super().__init__(roots, inputs)
        self.sources = inputs.matrices
        self.tiling, self.n_rows, self.in_cache = tiling, n_rows, in_cache

    def rows(self, first: Value, stop: Value) -> Iterator[tuple[Value, Evaluator]]:
        nodes, block_rows = reachable(self.roots), self.tiling.block_rows
        folds = [
            n.fold if isinstance(n, Before) else n for n in nodes if isinstance(n, Fold | Before)
        ]
        with (
            scratch(kernel.real, len(self.sources), MAX_CHUNK + 1, kernel.lanes) as tiles,
            scratch(F64, len(folds), 2, block_rows + 8) as states,
        ):
            self.tiles = {node: tiles.at(i) for i, node in enumerate(self.sources)}
            # Between tiles: a fold's state in its own pass, and in a pass that it runs alongside.
            self.states = {fold: states.at(i) for i, fold in enumerate(folds)}
            for block in loop(first, stop, block_rows):
                yield from self._block(block, minimum(block + block_rows, stop))

    def _block(self, first: Value, stop: Value) -> Iterator[tuple[Value, Evaluator]]:
        cached = set(self.sources if self.in_cache else ())
        early: list[Expr] = []
        for folds in self.passes:
            final = folds is self.passes[-1]
            nodes = self.needed(folds, self.roots if final else [])
            stored = [node for node in nodes if node in self.sources]
            for start in loop(0, self.width, self.tiling.chunk):
                length = minimum(self.width - start, self.tiling.chunk)
                uncached = [self.sources[node] for node in stored if node not in cached]
                ahead = [(matrix, first) for matrix in uncached]
                if final:  # the earlier passes are too short to hide their reading behind
                    small = self.tiling.block_rows * self.width <= STREAM_BYTES // 8
                    ahead += [(self.sources[node], where(small, stop, first)) for node in early]
                prefetch = prefetcher(ahead, self.tiling, start)
                for row in loop(first, stop, kernel.lanes):
                    tiles = {node: self._tile(node, first, row, start, length) for node in stored}
                    at = partial(self._at, tiles, start)
                    known = self.load_rows(row, nodes) | self._finished(folds, nodes, row - first)
                    known |= self._fold(
                        folds, nodes, partial(at, known), row, row - first, start, length, prefetch
                    )
                    if final:
                        with when(start + length >= self.width):
                            yield row, self.evaluator(known)
            early += [node for node in stored if node not in cached]
            cached.update(stored)

    def _tile(self, node: Expr, first: Value, row: Value, start: Value, length: Value) -> Array:
        """A source as (class, lane): a copy, or the source itself if it is laid out so."""
        matrix, tile, left = self.sources[node], self.tiles[node], self.n_rows - row
        pointer, step = Variable(Value(tile.pointer)), Variable(tile.strides[0])
        down, along = matrix.strides
        direct = (
            equal(down, matrix.itemsize) & (left >= kernel.lanes) & (matrix.element == kernel.real)
        )
        with when(direct):
            pointer.set(Value(matrix.address(row, start)))
            step.set(along)
        with when(~direct & (equal(row, first) | ~equal(down, 0))):  # a broadcast row stays there
            fill_tile(tile, matrix, row, left, start, length)
        return Array(pointer.llvm, kernel.real, tile.shape, (cast(step, I64), tile.strides[1]))

    def _at(
        self, tiles: dict[Expr, Array], start: Value, known: Known, j: Scalar, more: Known
    ) -> Evaluator:
        def read(node: Expr) -> Value:
            if node in tiles:
                return tiles[node].load(j)
            return start + j if node == INDEX else self.inputs.per_class[node][start + j]

        return self.evaluator(known | more, read)

    def _finished(self, folds: list[Fold], nodes: list[Expr], slot: Value) -> Known:
        """The results of earlier passes."""
        return {
            node: cast(self.states[node].load(0, slot), element_of(node))
            for node in nodes
            if isinstance(node, Fold) and node not in folds
        }

    def _fold(
        self,
        folds: list[Fold],
        nodes: list[Expr],
        at: Callable[[Scalar, Known], Evaluator],
        row: Value,
        slot: Value,
        start: Value,
        length: Value,
        prefetch: Callable[[], None],
    ) -> Known:
        """Advance this pass's folds over one tile, and return their values so far."""
        befores = {node: node.fold for node in nodes if isinstance(node, Before)}
        counts = [node for node in nodes if isinstance(node, Count) and node not in self.sources]
        state = {fold: initial(fold) for fold in dict.fromkeys([*folds, *befores.values()])}
        stored = {fold: self.states[fold].at(int(fold not in folds)) for fold in state}
        # A total restarts with each tile; `carried` has the earlier tiles' sum, in float64.
        carried = {fold: Variable(widen(spread(0.0))) for fold in state if isinstance(fold, Total)}

        def so_far(fold: Expr) -> Value:
            return carried[fold] + state[fold] if fold in carried else state[fold]

        with when(start > 0):
            for fold in state:
                (carried[fold] if fold in carried else state[fold]).set(stored[fold].load(slot))
        for j in loop(0, length):
            prefetch()
            here = self._count(counts, at, j)
            here |= {node: so_far(fold) for node, fold in befores.items()}
            value = at(j, here)
            for fold in folds:
                if isinstance(fold, Write) and self.inputs.write:
                    self.inputs.write(fold.slot, row, start + j, value(fold.x))
            for now, update in zip(state.values(), updates(state, value), strict=True):
                now.set(update)
        with when((self.width > self.tiling.chunk) | (folds is not self.passes[-1])):
            for fold, now in state.items():
                stored[fold][slot] = result = cast(so_far(fold), F64)
                now.set(result)
        return {fold: state[fold] for fold in folds}

    def _count(
        self, counts: list[Count], at: Callable[[Scalar, Known], Evaluator], j: Value
    ) -> Known:
        """Compare class j with every class. The whole row is in the tile."""
        results = {node: Variable(spread(0.0)) for node in counts}
        if counts:
            value = at(j, {})
            own = {node: [value(x) for x in node.operands] for node in counts}
            for k in loop(0, self.width):
                other = at(k, {})
                for node, count in results.items():
                    count.set(OPERATIONS[node.op](count, *own[node], *map(other, node.operands)))
        return {**results}
