"""Evaluating a graph with plain NumPy, in float64.

It serves whatever needs a side's rows outside a kernel, and it is what the compiler is tested
against. Every value has a last axis: the classes, or length 1 for a value of the whole row.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from .expressions import INDEX, ONE, WIDTH, Before, Count, Entry, Expr, Fold, Kth, Pick, reachable

type Function = Callable[..., np.ndarray]


def _log_ratio(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.where(abs(a - b) < b / 2, np.log1p((a - b) / b), np.log(a) - np.log(b))


def _last_kept(condition: np.ndarray, x: np.ndarray) -> np.ndarray:
    last = np.where(condition, np.arange(x.shape[-1]), -1).max(-1, keepdims=True)
    return np.where(last < 0, 0.0, np.take_along_axis(x, last, -1))[..., 0]


_ELEMENTWISE: dict[str, Function] = {
    **{
        name: getattr(np, name)
        for name in ["add", "subtract", "multiply", "divide", "less", "equal"]
    },
    **{name: getattr(np, name) for name in ["sqrt", "floor", "fabs", "exp", "where"]},
    **{name: getattr(np, f"logical_{name}") for name in ("and", "or", "xor")},
    "at_most": np.less_equal,
    "_negate": np.negative,
    "widen": np.asarray,
    "narrow": np.asarray,
    "fmuladd": lambda a, b, c: a * b + c,
    "fused_exactly": lambda a, b, c: a * b + c,
    "bounded_exp": np.exp,
    "bounded_expm1": np.expm1,
    "log_ratio": _log_ratio,
    "any_log_ratio": lambda a, b: np.log(a / b),
    "any_log1p": np.log1p,
    "any_exp": np.exp,
}
_FOLDS: dict[str, Function] = {
    "add": lambda x: np.einsum("...j->...", x),  # several times as fast as sum on short rows
    "add_product": lambda a, b: np.einsum("...j,...j->...", a, b),
    "keep_larger": lambda x: np.fmax.reduce(x, -1, initial=-np.inf),
    "keep_smaller": lambda x: np.fmin.reduce(x, -1, initial=np.inf),
    "keep_if": _last_kept,
}
_RUNNING: dict[str, Function] = {
    "add": lambda x: np.cumsum(x, -1),
    "add_product": lambda a, b: np.cumsum(a * b, -1),
    "keep_larger": lambda x: np.fmax.accumulate(np.fmax(x, -np.inf), -1),
}
_COUNTS: dict[str, Function] = {
    "count_above": lambda x, other: other > x,
    "count_below": lambda x, other: other < x,
    "count_ahead": lambda x, j, other, k: (other > x) | ((other == x) & (k < j)),
    "count_excess": lambda x, j, y, a, k, b: ((a < x) | ((a == x) & (k > j))) * np.fmax(b - y, 0),
    "count_agreeing": lambda x, y, a, b: (a > x) * ((b > y) * 1.0 - (b < y)),
}


_order = lru_cache(maxsize=64)(reachable)


def interpret(
    roots: Sequence[Expr], inputs: Mapping[Expr, ArrayLike], width: int
) -> list[np.ndarray]:
    given = {INDEX: np.arange(width), WIDTH: width, ONE: 1.0, **inputs}
    values: dict[Expr, np.ndarray] = {}

    def operands(node: Expr) -> list[np.ndarray]:
        return [values[x] if isinstance(x, Expr) else np.asarray(x) for x in node.operands]

    def evaluate(node: Expr) -> np.ndarray:
        if node in given:
            return np.asarray(given[node], np.float64)
        if isinstance(node, Before):
            start, *terms = operands(node.fold)
            through = _RUNNING[node.fold.op](*terms)
            return np.concatenate([np.full_like(through[..., :1], start), through[..., :-1]], -1)
        if isinstance(node, Entry):
            at = np.clip(np.nan_to_num(values[node.children[0]]), 0, width - 1).astype(np.intp)
            return np.take_along_axis(np.asarray(given[node.matrix], np.float64), at, -1)
        if isinstance(node, Kth):
            _, x, k = operands(node)
            index = np.argsort(-x, kind="stable")[..., int(k) - 1 : int(k)]
            return np.take_along_axis(x, index, -1) if node.op == "kth_value" else index * 1.0
        if isinstance(node, Fold):
            return _FOLDS[node.op](*np.broadcast_arrays(*operands(node)[1:]))[..., None]
        if isinstance(node, Count):
            these, others = zip(
                *((x[..., None], x[..., None, :]) for x in operands(node)), strict=True
            )
            return _COUNTS[node.op](*these, *others).sum(-1, dtype=np.float64)
        if isinstance(node, Pick):
            (position,) = operands(node)
            inside = np.where((position >= 0) & (position < width), position, 0)
            return np.asarray(given[node.vector])[inside.astype(np.intp)]
        return _ELEMENTWISE[node.op](*operands(node))

    with np.errstate(all="ignore"):
        for node in _order(tuple(roots)):
            values[node] = evaluate(node)
    return [values[root] for root in roots]
