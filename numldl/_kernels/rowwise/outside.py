"""Rows written out as probabilities, for code that cannot take them from inside the kernel."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from ..graph.expressions import Expr
from ..graph.interpreter import interpret
from ..graph.kinds import Side, careful_side
from .evaluate import tabulate
from .launch import Classes, Rows
from .planning import Task
from .program import Outputs

RowFunction = Callable[[np.ndarray, np.ndarray], np.ndarray]
_WRITTEN_OUT = 1 << 20  # entries that a user's function gets at a time


class Formula(NamedTuple):
    """Scores that are no metric of the registry."""

    score: Callable[[Side, Side], Expr | float | tuple[Expr, ...]]
    parameters: tuple[float, ...] = (1e-16,)
    least_eps: float = 1e-16

    def __call__(self, u: Side, v: Side) -> Outputs:
        scores = self.score(u, v)
        return Outputs(scores if isinstance(scores, tuple) else (scores,))


def _rescaled(u: Side, v: Side) -> Expr | float:
    return u.rescaled + v.rescaled


def _target_rescaled(u: Side, v: Side) -> Expr | float:
    return u.rescaled


def _zero(u: Side, v: Side) -> float:
    return 0.0


# These only check the rows, and give NaN for those that do not count.
NOTHING, RESCALED, TARGET_RESCALED = Formula(_zero), Formula(_rescaled), Formula(_target_rescaled)


def probabilities(x: np.ndarray, kind: str, width: int, rescale: bool = True) -> np.ndarray:
    """In float64, and as the kernel would decode them."""
    side = careful_side(kind, x.itemsize <= 4, rescale)
    return interpret([side.p], {side.given: x}, width)[0]


def apply(
    functions: Mapping[str, RowFunction], task: Task, rows: Rows, classes: Classes
) -> np.ndarray:
    """(..., function): each one's value on the rows that count, and NaN on the rest."""
    checks = tabulate(
        task._replace(formulas=RESCALED, checked=(True, True)),
        rows._replace(slices=None),
        classes._replace(n_slices=None),
    )
    shape, step = checks.shape[:-1] or (1,), max(1, _WRITTEN_OUT // task.width)
    wanted, result = (
        np.nonzero(checks.reshape(shape) >= 0),
        np.full((*shape, len(functions)), np.nan),
    )
    rescale = bool((checks > 0).any())
    for start in range(0, len(wanted[0]), step):
        index = tuple(axis[start : start + step] for axis in wanted)
        sides = []
        for x, kind, lookup in zip(rows[:2], task.kinds, classes[1:3], strict=True):
            x = np.broadcast_to(x, (*shape, x.shape[-1]))
            x = x.take(index[0], 0) if len(index) == 1 and x.flags.c_contiguous else x[index]
            x = lookup.positions(x) if kind == "labels" else x
            sides.append(probabilities(x, kind, task.width, rescale))
        for i, (name, function) in enumerate(functions.items()):
            # A function may write to its arguments.
            u, v = sides if i == len(functions) - 1 else (x.copy() for x in sides)
            values = np.asarray(function(u, v), dtype=np.float64)
            if values.shape != (len(u),):
                raise ValueError(
                    f"the metric {name!r} must give one value a row, shape {(len(u),)}, but gave "
                    f"shape {values.shape}. Reduce over axis=1 alone."
                )
            result[..., i][index] = values
    return result.reshape(*checks.shape[:-1], len(functions))
