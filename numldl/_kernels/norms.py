"""Euclidean norms that neither overflow nor underflow."""

import numpy as np

from .graph.expressions import total
from .graph.kinds import Directions, Side
from .jit import row_slabs
from .rowwise.evaluate import tabulate
from .rowwise.launch import Constants, KernelInput
from .rowwise.planning import Computation
from .rowwise.program import Outputs
from .simd.values import sqrt, widen


def _norm(u: Side, v: Side) -> Outputs:
    if isinstance(u, Directions):
        return Outputs((u.scaled_norm / u.unit,))
    return Outputs((sqrt(total(widen(u.p) ** 2)),))


def row_norms(x: np.ndarray) -> np.ndarray:
    """In float64, without a copy of the matrix."""
    norms = _norms(x, "features")
    unsafe = (norms < 1e-140) | (norms == np.inf)  # their squares may have left the range
    if x.itemsize > 4 and unsafe.any():
        for rows, slab in row_slabs(x, 1 << 20):
            norms[rows][unsafe[rows]] = _norms(slab[unsafe[rows]], "directions")
    return norms


def _norms(x: np.ndarray, kind: str) -> np.ndarray:
    if not x.size:
        return np.zeros(len(x))
    computation = Computation(_norm, (kind, kind), x.shape[1], checked=(False, False))
    return tabulate(computation, KernelInput(x, x), Constants())[:, 0]
