"""Comparing scores, where those that only rounding tells apart are tied."""

import numpy as np

from .._threads import PARALLEL_WORK, in_parts
from .graph.expressions import Input, Scope
from .graph.interpreter import interpret
from .simd.control import Variable, loop, when
from .simd.memory import Array
from .simd.values import F64, Arithmetic, Value, absolute, cast, equal, minimum, where
from .tasks import SimdKernel

_RELATIVE, _ABSOLUTE = 1e-12, 1e-14  # the promised accuracy of a float64 score
_A, _B = (Input(name, Scope.ROW) for name in "ab")


def gap[X: Arithmetic](a: X, b: X) -> X:
    """a - b, and 0 for a tie."""
    close = absolute(a - b) - absolute(b) * _RELATIVE <= _ABSOLUTE
    return where(equal(a, b) | close, 0.0, a - b)


def gaps(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return interpret([gap(_A, _B)], {_A: a, _B: b}, 1)[0]


def centred_ranks(losses: np.ndarray) -> np.ndarray:
    """Along the last axis, less their mean. Tied neighbours share theirs, and NaN comes last."""
    rows = np.asarray(losses, np.float64).reshape(-1, losses.shape[-1])
    ranks = np.empty(rows.shape)

    def fill(part: slice) -> None:
        _ranks(1, rows[part], np.argsort(rows[part]), ranks[part], work=0)

    in_parts(fill, len(rows), max(1, PARALLEL_WORK // rows.shape[1]))
    return ranks.reshape(losses.shape)


@SimdKernel
def _ranks(variant: None, task: Value, losses: Array, order: Array, ranks: Array) -> None:
    n, k = losses.shape
    for row in loop(0, n):
        x, rising, start = losses.at(row), order.at(row), Variable(0)
        for stop in loop(1, k + 1):
            apart = ~equal(gap(x[rising[minimum(stop, k - 1)]], x[rising[stop - 1]]), 0.0)
            with when(apart | equal(stop, k)):
                for i in loop(start, stop):
                    ranks[row, rising[i]] = cast(start + stop - k, F64) * 0.5
                start.set(stop)
