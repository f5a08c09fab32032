"""What the loop orders share: turning expressions into instructions."""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from llvmlite import ir

from ..graph.expressions import (
    CLASS_VECTORS,
    ONE,
    WIDTH,
    Expr,
    Fold,
    Parameter,
    Pick,
    reachable,
    schedule,
)
from ..simd.control import Variable, loop
from ..simd.memory import Array
from ..simd.tiles import gather
from ..simd.values import F64, I32, OPERATIONS, Scalar, Value, cast, kernel, where

type Evaluator = Callable[[Expr | float], Value]
type Known = dict[Expr, Value]


class Leaves(NamedTuple):
    """Where the leaves of a graph come from."""

    matrices: Mapping[Expr, Array]  # (row, class)
    per_row: Mapping[Expr, Callable[[Value], Value]]  # each loads the vector that starts at a row
    per_class: Mapping[Expr, Array]
    scalars: Known
    width: Value
    # Takes a `Write`'s slot, row, class and value, and the lanes to store if not all
    write: Callable[[int, Value, Value, Value, Value | None], None] | None = None

    @classmethod
    def of_constants(
        cls, nodes: Iterable[Expr], parameters: Array, class_vectors: Array, width: Value
    ) -> Leaves:
        scalars: Known = {WIDTH: width, ONE: cast(1.0, F64)}
        scalars |= {x: parameters[x.slot] for x in nodes if isinstance(x, Parameter)}
        per_class = {x: class_vectors.at(i) for i, x in enumerate(CLASS_VECTORS)}
        return cls({}, {}, {**per_class}, scalars, width)  # type: ignore[dict-item]

    def evaluator(self, known: Known, read: Callable[[Expr], Value] | None = None) -> Evaluator:
        """A function that emits each node once. `read` gives the leaves that vary by class."""
        emitted = self.scalars | known

        def operand(node: Expr | float) -> Scalar:
            return value(node) if isinstance(node, Expr) else node

        def value(node: Expr | float) -> Value:
            if not isinstance(node, Expr):
                return cast(node, kernel.real, kernel.lanes)
            if node in emitted:
                return emitted[node]
            if isinstance(node, Pick):
                at = value(node.operands[0])
                at = cast(where((at >= 0.0) & (at < self.width), at, 0.0), I32)
                emitted[node] = gather(self.per_class[node.vector], at)
            elif read and not node.operands:
                emitted[node] = read(node)
            else:
                emitted[node] = OPERATIONS[node.op](*map(operand, node.operands))
            return emitted[node]

        return value


class Held(NamedTuple):
    """Some rows that stay at hand, for an algorithm that decides as it goes how often to pass."""

    fold: Callable[[Sequence[Expr], Known], Known]  # one pass: each lane gets its own row's results
    present: Value  # the lanes that have a row


class Loops:
    """Evaluates `roots` for each row, in as few passes over the classes as they allow.

    This is the loop order for graphs that need no pass at all, such as those of two labels.
    """

    def __init__(self, roots: Sequence[Expr], leaves: Leaves) -> None:
        self.roots, self.leaves, self.width = roots, leaves, leaves.width
        self.passes = schedule(roots)
        self.evaluator = leaves.evaluator

    def rows(self, first: Value, stop: Value) -> Iterator[tuple[Value, Evaluator]]:
        """For each vector of rows: its first row, and a function that gives a root's value."""
        for row in loop(first, stop, kernel.lanes):
            yield row, self.evaluator(self.load_rows(row, reachable(self.roots)))

    def held(self, first: Value, stop: Value) -> Iterator[Held]:
        raise NotImplementedError

    def worth_saving(self) -> list[Expr]:
        """The costly values that several passes need."""
        needs = Counter(x for folds in self.passes for x in self.needed(folds, []))
        return [x for x, n in needs.items() if n > 1 and x.op == "exp" and not x.wide]

    def load_rows(self, row: Value, nodes: Container[Expr]) -> Known:
        return {node: load(row) for node, load in self.leaves.per_row.items() if node in nodes}

    def needed(
        self, folds: Sequence[Expr], roots: Sequence[Expr], also_known: Container[Expr] = ()
    ) -> list[Expr]:
        """What a pass evaluates. It stops at what is stored, and at other passes' folds."""

        def known(node: Expr) -> bool:
            finished = isinstance(node, Fold) and node not in folds
            return finished or node in self.leaves.matrices or node in also_known

        return reachable([*folds, *roots], known)


def element_of(fold: Expr) -> ir.Type:
    """A fold's float type."""
    return F64 if fold.wide else kernel.real


def initial(fold: Expr) -> Variable:
    start = fold.operands[0]
    assert not isinstance(start, Expr)
    return Variable(cast(start, element_of(fold), kernel.lanes))


def updates(state: Mapping[Expr, Value], value: Evaluator) -> list[Value]:
    """Each fold's state after the class, or classes, that `value` is at."""
    return [OPERATIONS[fold.op](now, *map(value, fold.operands[1:])) for fold, now in state.items()]
