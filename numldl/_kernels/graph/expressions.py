"""Expressions over the classes of one row: what formulas are made of.

Arithmetic on an `Expr` builds a graph, and checks each node as it goes. Nodes of the same structure
are equal, so metrics that are scored together share their work.
"""

import hashlib
import math
from collections.abc import Callable, Iterable, Mapping
from enum import IntEnum

from ..simd.values import Deferred, Operation, Value, fma, is_nan, maximum, minimum, where

_LOGIC, _COMPARISONS = {"and", "or", "xor"}, {"less", "at_most", "equal"}


class Scope(IntEnum):
    """What a value varies with."""

    CONSTANT, ROW, CLASS = range(3)


class Expr(Deferred):
    """The operation named `op`, on operands that are other nodes or numbers."""

    def __init__(self, op: str, *operands: Expr | float) -> None:
        self.op, self.operands = op, operands
        self.children = tuple(x for x in operands if isinstance(x, Expr))
        self.scope: Scope = max((x.scope for x in self.children), default=Scope.CONSTANT)
        self.sides: frozenset[str] = frozenset().union(*(x.sides for x in self.children))
        self.wide: bool = op == "widen" or (op != "narrow" and any(x.wide for x in self.children))
        self.boolean = op in _LOGIC | _COMPARISONS
        parts = [x.digest if isinstance(x, Expr) else x for x in operands]
        text = repr((type(self).__name__, op, parts))
        self.digest: str = hashlib.sha256(text.encode()).hexdigest()
        for i, x in enumerate(operands):
            wanted = op in _LOGIC or (op, i) in (("where", 0), ("keep_if", 1))
            if (x.boolean if isinstance(x, Expr) else isinstance(x, bool)) != wanted:
                raise TypeError(f"{op} needs {'a condition' if wanted else 'a number'}, not {x}")

    def defer(self, name: str, operands: tuple[Expr | float, ...]) -> Expr:
        return Expr(name, *operands)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expr) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __repr__(self) -> str:
        return f"{self.op}(...)" if self.operands else self.op


class Input(Expr):
    """A value that the kernel supplies."""

    def __init__(self, name: str, scope: Scope, side: str = "", wide: bool = False) -> None:
        super().__init__(name)
        self.scope = scope
        self.sides = frozenset([side] if side else [])
        self.wide = wide


class Pick(Expr):
    """The entry of the class vector `op` at a position, or its first where there is none."""

    def __init__(self, vector: Input, position: Expr) -> None:
        super().__init__(vector.op, position)
        self.vector, self.wide = vector, True


class Fold(Expr):
    """One value a row: `state = op(state, *operands[1:])` for each class, from `operands[0]`."""

    def __init__(self, op: str, *operands: Expr | float) -> None:
        super().__init__(op, *operands)
        if self.scope != Scope.CLASS:
            raise TypeError(f"{operands[-1]} does not vary with the class, so nothing is to fold")
        self.scope = Scope.ROW


class Total(Fold):
    """A fold that adds, and so can be summed in parts for accuracy."""


class Write(Fold):
    """No value, but a store of its operand at every class, into the output numbered `slot`."""

    def __init__(self, slot: int, x: Expr) -> None:
        super().__init__("write", 0.0, slot, x)
        self.slot, self.x = slot, x


class Kth(Fold):
    """The key, or the index, of the class that is k-th by falling key. Only `along` selects so."""


class Entry(Expr):
    """A matrix's entry at a position for each row. It is fetched, with no pass over the classes."""

    def __init__(self, matrix: Expr, position: Expr) -> None:
        super().__init__("entry", matrix, position)
        self.matrix, self.children, self.scope = matrix, (position,), Scope.ROW


class Before(Expr):
    """The state of a fold when it reaches the current class."""

    def __init__(self, fold: Expr) -> None:
        super().__init__("before", fold)
        # It needs its fold to run alongside, not to have finished.
        self.fold, self.children, self.scope = fold, fold.children, Scope.CLASS


class Count(Expr):
    """For each class, a sum over the row's classes: `op(count, *own operands, *the other's)`.

    That takes quadratic time, so wide rows get the same numbers from `ranking`.
    """

    def __init__(self, op: str, *operands: Expr) -> None:
        super().__init__(op, *operands)
        self.wide = False


INDEX, WIDTH = Input("index", Scope.CLASS), Input("width", Scope.CONSTANT)
ROW_WEIGHT = Input("row weight", Scope.ROW, wide=True)
ONE = Input("one", Scope.CONSTANT)  # LLVM folds it away
CLASS_VECTORS = CLASS_VALUE, CLASS_GAP, CLASS_VALUE_BOUND, CLASS_STEP = (
    Input("class_value", Scope.CLASS, wide=True),
    Input("class_gap", Scope.CLASS, wide=True),  # from this class's value to the next one's
    Input("class_value_bound", Scope.CLASS, wide=True),  # the largest in magnitude, at every class
    Input("class_step", Scope.CLASS, wide=True),  # the place on the scale of hard labels
)


class Parameter(Input):
    """A number that can change without compiling again, such as `eps` or the size of a top set."""

    def __init__(self, slot: int) -> None:
        super().__init__(f"parameter {slot}", Scope.CONSTANT)
        self.slot = slot


class Column(Input):
    """A score for each row that was computed outside the kernel."""

    def __init__(self, slot: int) -> None:
        super().__init__(f"column {slot}", Scope.ROW, wide=True)
        self.slot = slot


def total(x: Expr) -> Expr:
    if x.op == "multiply":
        return Total("add_product", 0.0, *x.operands)
    return Total("add", 0.0, x)


def largest(x: Expr) -> Expr:
    """The maximum, passing over NaN."""
    return Fold("keep_larger", -math.inf, x)


def smallest(x: Expr) -> Expr:
    return Fold("keep_smaller", math.inf, x)


def has_nan(x: Expr) -> Expr:
    return is_nan(total(minimum(0.0, x)))  # -inf may be among them, but +inf is not


def at_peak(key: Expr, x: Expr) -> Expr:
    """`x` at the first class where `key` is largest."""
    return Fold("keep_if", 0.0, key > Before(largest(key)), x)


def cumulative(x: Expr) -> Expr:
    return Before(total(x)) + x


def above(x: Expr) -> Expr:
    """How many classes have a larger `x`."""
    return Count("count_above", x)


def below(x: Expr) -> Expr:
    """How many classes have a smaller `x`."""
    return Count("count_below", x)


def place(x: Expr) -> Expr:
    """The position, from 0, by falling `x`. Ties go to the lower index."""
    return Count("count_ahead", x, INDEX)


def excess(x: Expr, y: Expr) -> Expr:
    """Among the classes that `place(x)` puts later, the sum of whatever their `y` is larger by."""
    return Count("count_excess", x, INDEX, y)


def kth(x: Expr, k: Expr) -> tuple[Expr, Expr]:
    """The `x` and the index of the class whose `place` is k - 1."""
    return Kth("kth_value", 0.0, x, k), Kth("kth_index", 0.0, x, k)


def agreement(x: Expr, y: Expr) -> Expr:
    """Among the classes with a larger `x`, those with a larger `y` less those with a smaller."""
    return Count("count_agreeing", x, y)


@Operation
def count_above(count: Value, x: Value, other: Value) -> Value:
    return where(other > x, count + 1.0, count)


@Operation
def count_below(count: Value, x: Value, other: Value) -> Value:
    return count_above(count, other, x)


@Operation
def count_ahead(count: Value, x: Value, index: Value, other: Value, other_index: Value) -> Value:
    return where(where(other_index < index, other >= x, other > x), count + 1.0, count)


@Operation
def count_agreeing(count: Value, x: Value, y: Value, other_x: Value, other_y: Value) -> Value:
    sign = where(other_y > y, 1.0, where(other_y < y, -1.0, 0.0))
    return where(other_x > x, count + sign, count)


@Operation
def count_excess(count: Value, *operands: Value) -> Value:
    x, index, y, other_x, other_index, other_y = operands
    later = where(other_index > index, other_x <= x, other_x < x)
    return count + where(later, maximum(other_y - y, 0.0), 0.0)


@Operation
def add_product(state: Value, a: Value, b: Value) -> Value:
    return fma(a, b, state)


@Operation
def keep_larger(state: Value, x: Value) -> Value:
    return maximum(x, state)


@Operation
def keep_smaller(state: Value, x: Value) -> Value:
    return minimum(x, state)


@Operation
def keep_if(state: Value, condition: Value, x: Value) -> Value:
    return where(condition, x, state)


@Operation
def write(state: Value, slot: Value, x: Value) -> Value:
    return state


def reachable(roots: Iterable[Expr], stop: Callable[[Expr], bool] = lambda _: False) -> list[Expr]:
    """The nodes under `roots`, children first, not looking under those where `stop` holds."""
    found: dict[Expr, None] = {}

    def visit(node: Expr) -> None:
        if node in found:
            return
        if not stop(node):
            for child in node.children:
                visit(child)
        found[node] = None

    for root in roots:
        visit(root)
    return list(found)


def substitute(
    root: Expr,
    replacements: Mapping[Expr, Expr],
    number: Callable[[float], Expr | float] = lambda x: x,
) -> Expr:
    """`number` gives what replaces each plain number."""
    new = dict(replacements)

    def rebuilt(node: Expr) -> Expr:
        if node not in new:
            operands = [rebuilt(x) if isinstance(x, Expr) else number(x) for x in node.operands]
            if isinstance(node, Before):
                new[node] = Before(rebuilt(node.fold))
            elif isinstance(node, Pick):
                new[node] = Pick(node.vector, rebuilt(node.children[0]))
            else:
                new[node] = type(node)(node.op, *operands) if operands else node
        return new[node]

    return rebuilt(root)


def schedule(roots: Iterable[Expr]) -> list[list[Fold]]:
    """The folds of each pass over the classes. A fold runs just before the first that needs it."""
    depth = dict.fromkeys(roots, 0)
    for node in reversed(reachable(list(depth))):
        for child in node.children:
            depth[child] = max(depth.get(child, 0), depth[node] + isinstance(node, Fold))
    folds = [node for node in depth if isinstance(node, Fold)]
    levels = sorted({depth[fold] for fold in folds}, reverse=True)
    return [[fold for fold in folds if depth[fold] == level] for level in levels]
