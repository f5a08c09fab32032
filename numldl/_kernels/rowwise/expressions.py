"""Expressions over the classes of one row: what formulas are made of.

Arithmetic on an `Expr` builds a graph. Equal subexpressions are one node, so metrics that are
scored together share their work.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import Any

from ..simd.values import Deferred, add, fma, is_nan, maximum, minimum, multiply, where


class Expr(Deferred):
    """`emit(*operands)`, where the operands are other nodes or constants."""

    def __init__(self, emit: Any, *operands: Any) -> None:
        self.emit, self.operands = emit, operands

    def defer(self, emit: Callable[..., Any], operands: tuple[Any, ...]) -> Expr:
        return _node(Expr, emit, *operands)

    @property
    def children(self) -> list[Expr]:
        return [operand for operand in self.operands if isinstance(operand, Expr)]


class Input(Expr):
    """A value that the kernel supplies; `emit` is its name."""


class Fold(Expr):
    """One value a row: `state = emit(state, *operands[1:])` for each class, from `operands[0]`."""


class Total(Fold):
    """A fold that adds, and so can be summed in parts for accuracy."""


class Before(Expr):
    """The state of a fold when it reaches the current class."""


class Count(Expr):
    """For each class, a sum over the row's classes: `emit(own operands, the other's operands)`.

    That takes quadratic time, so wide rows get the same numbers from `ranking`.
    """


_NODES: dict[Any, Expr] = {}


def _node(kind: type[Expr], emit: Any, *operands: Any) -> Any:
    key = (kind, emit, operands, tuple(map(type, operands)))  # 1 is not 1.0
    return _NODES.setdefault(key, kind(emit, *operands))  # atomic, unlike functools.cache


def supplied(name: str) -> Any:
    return _node(Input, name)


INDEX, WIDTH = supplied("index"), supplied("width")
CLASS_VALUE, NEXT_CLASS_VALUE = supplied("class_value"), supplied("next_class_value")


CLASS_VALUE_BOUND = supplied("class_value_bound")  # the largest in magnitude, at every class


def total(x: Expr) -> Any:
    if x.emit is multiply:
        return _node(Total, _add_product, 0.0, *x.operands)
    return _node(Total, add, 0.0, x)


def largest(x: Expr) -> Any:
    """The maximum, passing over NaN."""
    return _node(Fold, _keep_larger, -math.inf, x)


def smallest(x: Expr) -> Any:
    return _node(Fold, _keep_smaller, math.inf, x)


def has_nan(x: Expr) -> Any:
    return is_nan(total(minimum(0.0, x)))  # -inf may be among them, but +inf is not


def at_peak(key: Expr, x: Expr) -> Any:
    """`x` at the first class where `key` is largest."""
    return _node(Fold, _keep_if, 0.0, key > _node(Before, None, largest(key)), x)


def cumulative(x: Expr) -> Any:
    return _node(Before, None, total(x)) + x


def above(x: Expr) -> Any:
    """How many classes have a larger `x`."""
    return _node(Count, count_above, x)


def below(x: Expr) -> Any:
    """How many classes have a smaller `x`."""
    return _node(Count, count_below, x)


def place(x: Expr) -> Any:
    """The position, from 0, by falling `x`. Ties go to the lower index."""
    return _node(Count, count_ahead, x, INDEX)


def agreement(x: Expr, y: Expr) -> Any:
    """Among the classes with a larger `x`, those with a larger `y` less those with a smaller."""
    return _node(Count, count_agreeing, x, y)


def count_above(count: Any, x: Any, other: Any) -> Any:
    return where(other > x, count + 1.0, count)


def count_below(count: Any, x: Any, other: Any) -> Any:
    return count_above(count, other, x)


def count_ahead(count: Any, x: Any, index: Any, other: Any, other_index: Any) -> Any:
    return where(where(other_index < index, other >= x, other > x), count + 1.0, count)


def count_agreeing(count: Any, x: Any, y: Any, other_x: Any, other_y: Any) -> Any:
    sign = where(other_y > y, 1.0, where(other_y < y, -1.0, 0.0))
    return where(other_x > x, count + sign, count)


def _add_product(state: Any, a: Any, b: Any) -> Any:
    return fma(a, b, state)


def _keep_larger(state: Any, x: Any) -> Any:
    return maximum(x, state)


def _keep_smaller(state: Any, x: Any) -> Any:
    return minimum(x, state)


def _keep_if(state: Any, condition: Any, x: Any) -> Any:
    return where(condition, x, state)


def reachable(roots: Iterable[Expr], stop: Callable[[Expr], bool] = lambda _: False) -> list[Expr]:
    """The nodes under `roots`, children first, not looking under those where `stop` holds."""
    found: dict[Expr, None] = {}

    def visit(node: Expr) -> None:
        if node not in found:
            if not stop(node):
                # A `Before` needs its fold to run alongside, not to have finished.
                for child in (node.operands[0] if isinstance(node, Before) else node).children:
                    visit(child)
            found[node] = None

    for root in roots:
        visit(root)
    return list(found)


def schedule(roots: Iterable[Expr]) -> list[list[Fold]]:
    """The folds of each pass over the classes. A fold runs just before the first that needs it."""
    depth = dict.fromkeys(roots, 0)
    for node in reversed(reachable(list(depth))):
        for child in (node.operands[0] if isinstance(node, Before) else node).children:
            depth[child] = max(depth.get(child, 0), depth[node] + isinstance(node, Fold))
    folds = [node for node in depth if isinstance(node, Fold)]
    levels = sorted({depth[fold] for fold in folds}, reverse=True)
    return [[fold for fold in folds if depth[fold] == level] for level in levels] or [[]]
