"""The loop orders with one row in each lane. They take any formula and layout.

There are no horizontal sums and no remainders, and running sums and argmaxes are plain loops.
The price is that row-major input must be transposed, a tile at a time.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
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
    lane_numbers,
    minimum,
    spread,
    where,
    widen,
)
from .loops import Evaluator, Held, Known, Leaves, Loops, element_of, initial, updates
from .tiling import MAX_CHUNK, STREAM_BYTES, Tiling, prefetcher


class _Tiled(Loops):
    def __init__(
        self,
        roots: Sequence[Expr],
        leaves: Leaves,
        tiling: Tiling[Value],
        n_rows: Value,
        in_cache: bool,
    ) -> None:
        super().__init__(roots, leaves)
        self.sources = leaves.matrices
        self.tiling = tiling
        self.n_rows = n_rows
        self.in_cache = in_cache
        self.tiles: dict[Expr, Array] = {}

    def _tile(self, node: Expr, first: Value, row: Value, start: Scalar, length: Value) -> Array:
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

    def _advance(
        self,
        folds: Sequence[Expr],
        tiles: Mapping[Expr, Array],
        known: Known,
        row: Value,
        classes: tuple[Scalar, Value],
        state: Mapping[Expr, Variable],
        so_far: Callable[[Expr], Value],
        each_step: Callable[[Value, Evaluator], None],
    ) -> None:
        """Take a pass's `state` over the (start, length) classes that are in the tiles."""
        start, length = classes
        nodes = self.needed(folds, [], tiles)
        counts = [node for node in nodes if isinstance(node, Count) and node not in tiles]

        def at(j: Value, more: Known) -> Evaluator:
            def read(node: Expr) -> Value:
                return start + j if node == INDEX else self.leaves.per_class[node][start + j]

            loaded = {node: tile.load(j) for node, tile in tiles.items() if node in nodes}
            return self.evaluator(known | loaded | more, read)

        for j in loop(0, length):
            here = self._count(counts, at, j)
            here |= {node: so_far(node.fold) for node in nodes if isinstance(node, Before)}
            value = at(j, here)
            each_step(j, value)
            for fold in folds:
                if isinstance(fold, Write) and self.leaves.write:
                    self.leaves.write(fold.slot, row, start + j, value(fold.x), None)
            for now, update in zip(state.values(), updates(state, value), strict=True):
                now.set(update)

    def _fresh_state(self, folds: Sequence[Expr]) -> dict[Expr, Variable]:
        alongside = [node.fold for node in self.needed(folds, []) if isinstance(node, Before)]
        return {fold: initial(fold) for fold in dict.fromkeys([*folds, *alongside])}

    def _count(
        self, counts: list[Count], at: Callable[[Value, Known], Evaluator], j: Value
    ) -> Known:
        """Compare class j with every class. The whole row is in the tile."""
        results = {node: Variable(spread(0.0)) for node in counts}
        if counts:
            value = at(j, {})
            of_j = {node: [value(x) for x in node.operands] for node in counts}
            for k in loop(0, self.width):
                other = at(k, {})
                for node, count in results.items():
                    count.set(OPERATIONS[node.op](count, *of_j[node], *map(other, node.operands)))
        return {**results}  # type: ignore[dict-item]


class Resident(_Tiled):
    """For rows that fit in one tile, which is filled once for any number of passes."""

    def rows(self, first: Value, stop: Value) -> Iterator[tuple[Value, Evaluator]]:
        nodes, saved = reachable(self.roots), self.worth_saving()
        for row, tiles, prefetch in self._each_vector(first, stop, nodes, saved):
            known = self.load_rows(row, nodes)
            for folds in self.passes:
                saving = [x for x in self.needed(folds, [], tiles) if x in saved and x not in tiles]
                final = folds is self.passes[-1]
                known |= self._pass(row, tiles, prefetch if final else None, saving, folds, known)
                tiles |= {node: self.tiles[node] for node in saving}
            yield row, self.evaluator(known)

    def held(self, first: Value, stop: Value) -> Iterator[Held]:
        for row, tiles, prefetch in self._each_vector(first, stop, [*self.sources], []):
            for matrix in self.sources.values():
                with when(
                    matrix.strides[0] < matrix.strides[1]
                ):  # too many streams for the hardware
                    for _ in loop(0, self.width):
                        prefetch()
            yield Held(
                partial(self._pass, row, tiles, None, []), lane_numbers() < self.n_rows - row
            )

    def _each_vector(
        self, first: Value, stop: Value, nodes: list[Expr], saved: list[Expr]
    ) -> Iterator[tuple[Value, dict[Expr, Array], Callable[[], None]]]:
        stored = [node for node in nodes if node in self.sources]
        block_rows = self.tiling.block_rows
        with scratch(kernel.real, len(stored) + len(saved), self.width + 4, kernel.lanes) as memory:
            self.tiles = {node: memory.at(i) for i, node in enumerate([*stored, *saved])}
            for block in loop(first, stop, block_rows):
                ahead = [(self.sources[node], block) for node in stored if not self.in_cache]
                prefetch = prefetcher(ahead, self.tiling, cast(0, I64))
                for row in loop(block, minimum(block + block_rows, stop), kernel.lanes):
                    tiles = {node: self._tile(node, first, row, 0, self.width) for node in stored}
                    yield row, tiles, prefetch

    def _pass(
        self,
        row: Value,
        tiles: Mapping[Expr, Array],
        prefetch: Callable[[], None] | None,
        saving: list[Expr],
        folds: Sequence[Expr],
        known: Known,
    ) -> Known:
        def each_step(j: Value, value: Evaluator) -> None:
            if prefetch:
                prefetch()
            for node in saving:
                self.tiles[node][j] = value(node)

        state = self._fresh_state(folds)
        self._advance(
            folds, tiles, known, row, (0, self.width), state, state.__getitem__, each_step
        )
        return {fold: Value(state[fold].llvm) for fold in folds}


class Across(_Tiled):
    """For rows of any width: each pass takes a block of them a chunk of classes at a time."""

    def rows(self, first: Value, stop: Value) -> Iterator[tuple[Value, Evaluator]]:
        nodes = reachable(self.roots)
        block_rows = self.tiling.block_rows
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
                ahead = [(self.sources[node], first) for node in stored if node not in cached]
                if final:  # the earlier passes are too short to hide their reading behind
                    small = self.tiling.block_rows * self.width <= STREAM_BYTES // 8
                    ahead += [(self.sources[node], where(small, stop, first)) for node in early]
                prefetch = prefetcher(ahead, self.tiling, start)
                for row in loop(first, stop, kernel.lanes):
                    tiles = {node: self._tile(node, first, row, start, length) for node in stored}
                    known = self.load_rows(row, nodes) | self._finished(folds, nodes, row - first)
                    known |= self._chunk(
                        folds, tiles, known, row, row - first, (start, length), prefetch
                    )
                    if final:
                        with when(start + length >= self.width):
                            yield row, self.evaluator(known)
            early += [node for node in stored if node not in cached]
            cached.update(stored)

    def _finished(self, folds: list[Fold], nodes: list[Expr], slot: Value) -> Known:
        """The results of earlier passes."""
        return {
            node: cast(self.states[node].load(0, slot), element_of(node))
            for node in nodes
            if isinstance(node, Fold) and node not in folds
        }

    def _chunk(
        self,
        folds: list[Fold],
        tiles: dict[Expr, Array],
        known: Known,
        row: Value,
        slot: Value,
        classes: tuple[Value, Value],
        prefetch: Callable[[], None],
    ) -> Known:
        """Advance this pass's folds over one tile, and return their values so far."""
        state = self._fresh_state(folds)
        stored = {fold: self.states[fold].at(int(fold not in folds)) for fold in state}
        # A total restarts with each tile; `carried` has the earlier tiles' sum, in float64.
        carried: dict[Expr, Variable] = {
            fold: Variable(widen(spread(0.0))) for fold in state if isinstance(fold, Total)
        }

        def so_far(fold: Expr) -> Value:
            return carried[fold] + state[fold] if fold in carried else state[fold]

        with when(classes[0] > 0):
            for fold in state:
                (carried[fold] if fold in carried else state[fold]).set(stored[fold].load(slot))
        self._advance(folds, tiles, known, row, classes, state, so_far, lambda *_: prefetch())
        with when((self.width > self.tiling.chunk) | (folds is not self.passes[-1])):
            for fold, now in state.items():
                stored[fold][slot] = result = cast(so_far(fold), F64)
                now.set(result)
        return {fold: state[fold] for fold in folds}
