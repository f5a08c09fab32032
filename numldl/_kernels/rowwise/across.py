"""The loop order with one row in each lane. It takes any formula, width and layout.

There are no horizontal sums and no remainders, and running sums and argmaxes are plain loops.
The price is that row-major input must be transposed, a tile at a time.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from ..simd.control import Variable, loop, when
from ..simd.memory import Array, scratch
from ..simd.tiles import fill_tile
from ..simd.values import F64, I64, Value, cast, equal, kernel, minimum, spread, where, widen
from .expressions import INDEX, Before, Count, Expr, Fold, Total, reachable
from .loops import Evaluator, Known, Loops, element_of, initial, updates
from .tiling import MAX_CHUNK, STREAM_BYTES, Tiling, prefetcher


class Across(Loops):
    def __init__(self, *arguments: Any, tiling: Tiling, n_rows: Value, in_cache: bool) -> None:
        super().__init__(*arguments)
        self.tiling, self.n_rows, self.in_cache = tiling, n_rows, in_cache

    def rows(self, first: Value, stop: Value) -> Iterator[tuple[Value, Evaluator]]:
        nodes, block_rows = reachable(self.roots), self.tiling.block_rows
        folds = [
            n.operands[0] if isinstance(n, Before) else n
            for n in nodes
            if isinstance(n, Fold | Before)
        ]
        with (
            scratch(kernel.real, len(self.sources), MAX_CHUNK + 1, kernel.lanes) as tiles,
            scratch(F64, len(folds), 2, block_rows + 8) as states,
        ):
            self.tiles = {node: tiles[i] for i, node in enumerate(self.sources)}
            # Between tiles: a fold's state in its own pass, and in a pass that it runs alongside.
            self.states = {fold: states[i] for i, fold in enumerate(folds)}
            for block in loop(first, stop, block_rows):
                yield from self._block(block, minimum(block + block_rows, stop))

    def _block(self, first: Value, stop: Value) -> Iterator[tuple[Value, Evaluator]]:
        cached = set(self.sources if self.in_cache else self.per_row)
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
                    known = self._fold(folds, nodes, at, row - first, start, length, prefetch)
                    if final:
                        with when(start + length >= self.width):
                            yield row, at(known, 0)
            early += [node for node in stored if node not in cached]
            cached.update(stored)

    def _tile(self, node: Expr, first: Value, row: Value, start: Any, length: Any) -> Array:
        """A source as (class, lane): a copy, or the source itself if it is laid out so."""
        matrix, tile, left = self.sources[node], self.tiles[node], self.n_rows - row
        if node in self.per_row:
            start, length = 0, 1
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

    def _at(self, tiles: dict[Expr, Array], start: Value, known: Known, j: Any) -> Evaluator:
        def read(node: Expr) -> Any:
            if node in tiles:
                return tiles[node].load(0 if node in self.per_row else j)
            return start + j if node is INDEX else self.vectors[node][start + j]

        return self.evaluator(known, read)

    def _fold(
        self,
        folds: list[Fold],
        nodes: list[Expr],
        at: Callable[[Known, Any], Evaluator],
        slot: Value,
        start: Value,
        length: Value,
        prefetch: Callable[[], None],
    ) -> Known:
        """Advance this pass's folds over one tile, and return the values of all folds so far."""
        known: Known = {
            node: cast(self.states[node].load(0, slot), element_of(node))
            for node in nodes
            if isinstance(node, Fold) and node not in folds
        }
        befores = {node: node.operands[0] for node in nodes if isinstance(node, Before)}
        counts = [node for node in nodes if isinstance(node, Count) and node not in self.sources]
        state: Known = {
            fold: Variable(initial(fold)) for fold in dict.fromkeys([*folds, *befores.values()])
        }
        stored = {fold: self.states[fold][int(fold not in folds)] for fold in state}
        # A total restarts with each tile; `carried` has the earlier tiles' sum, in float64.
        carried: Known = {
            fold: Variable(widen(spread(0.0))) for fold in state if isinstance(fold, Total)
        }

        def so_far(fold: Expr) -> Any:
            return carried[fold] + state[fold] if fold in carried else state[fold]

        with when(start > 0):
            for fold in state:
                (carried[fold] if fold in carried else state[fold]).set(stored[fold].load(slot))
        for j in loop(0, length):
            prefetch()
            here = known | self._count(counts, partial(at, known), j)
            here |= {node: so_far(fold) for node, fold in befores.items()}
            for now, update in zip(state.values(), updates(state, at(here, j)), strict=True):
                now.set(update)
        with when((self.width > self.tiling.chunk) | (folds is not self.passes[-1])):
            for fold, now in state.items():
                stored[fold][slot] = result = cast(so_far(fold), F64)
                now.set(result)
        return known | {fold: state[fold] for fold in folds}

    def _count(self, counts: list[Count], at: Callable[[Any], Evaluator], j: Value) -> Known:
        """Compare class j with every class. The whole row is in the tile."""
        results: Known = {node: Variable(spread(0.0)) for node in counts}
        if counts:
            value = at(j)
            own: Known = {node: [value(x) for x in node.operands] for node in counts}
            for k in loop(0, self.width):
                other = at(k)
                for node, count in results.items():
                    count.set(node.emit(count, *own[node], *map(other, node.operands)))
        return results
