"""What the two loop orders, `across` and `along`, share: turning expressions into instructions."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from ..simd.memory import Array
from ..simd.values import F64, Value, cast, kernel, widen
from .expressions import Expr, Fold, reachable, schedule

Evaluator = Callable[[Any], Any]
Known = dict[Expr, Any]


class Loops:
    """Evaluates `roots` for each row, in as few passes over the classes as they allow.

    `sources` maps nodes to the (row, class) matrices that hold them; those in `per_row` have one
    column. `vectors` has a value for each class, and `scalars` one for everything.
    """

    def __init__(
        self,
        roots: list[Expr],
        sources: dict[Expr, Array],
        per_row: list[Expr],
        vectors: dict[Expr, Array],
        scalars: Known,
        width: Value,
    ) -> None:
        self.roots, self.sources, self.per_row = roots, sources, per_row
        self.vectors, self.scalars, self.width = vectors, scalars, width
        self.passes = schedule(roots)

    def rows(self, first: Value, stop: Value) -> Iterator[tuple[Value, Evaluator]]:
        """For each vector of rows: its first row, and a function that gives a root's value."""
        raise NotImplementedError

    def needed(self, folds: list[Fold], roots: list[Expr], also_known: Any = ()) -> list[Expr]:
        """What a pass evaluates. It stops at what is stored, and at other passes' folds."""

        def known(node: Expr) -> bool:
            finished = isinstance(node, Fold) and node not in folds
            return finished or node in self.sources or node in also_known

        return reachable([*folds, *roots], known)

    def evaluator(self, known: Known, read: Evaluator) -> Evaluator:
        """A function that emits each node once. `read` gives those that vary by class or row."""
        emitted = self.scalars | known

        def value(node: Any) -> Any:
            if not isinstance(node, Expr):
                return node
            if node not in emitted:
                stored = node in self.sources or not node.operands
                emitted[node] = read(node) if stored else node.emit(*map(value, node.operands))
            return emitted[node]

        return value


def element_of(fold: Fold) -> Any:
    """A fold's float type."""
    return F64 if any(node.emit is widen for node in reachable([fold])) else kernel.real


def initial(fold: Fold) -> Value:
    return cast(fold.operands[0], element_of(fold), kernel.lanes)


def updates(state: Known, value: Evaluator) -> list[Value]:
    """Each fold's state after the class, or classes, that `value` is at."""
    return [fold.emit(now, *map(value, fold.operands[1:])) for fold, now in state.items()]
