"""The arithmetic of the proximal operators."""

from __future__ import annotations

import numpy as np

from .jit import SLAB, SimdKernel, float_type, row_slabs
from .simd.control import loop
from .simd.memory import Array
from .simd.tiles import load_lanes, store_lanes
from .simd.values import Value, maximum, minimum, use_lanes

_TASK = 1 << 15
_BLOCK = 1 << 20  # entries that go to LAPACK at a time


def shrink_entries(x: np.ndarray, tau: float) -> np.ndarray:
    out = np.empty_like(x, float_type(x))
    if x.dtype != out.dtype or x.strides != out.strides:
        out[...] = x
        x = out
    source, target = x.ravel("K"), out.ravel("K")
    for start in range(0, len(source), SLAB):
        part = source[start : start + SLAB]
        _shrink(-(-len(part) // _TASK), part, target[start : start + SLAB], tau, work=len(part))
    return out


@SimdKernel
def _shrink(variant: None, task: Value, x: Array, out: Array, tau: Value) -> None:
    stop = minimum((task + 1) * _TASK, x.shape[0])
    for start in loop(task * _TASK, stop, use_lanes(out.element)):
        value = load_lanes(x, start, stop - start, 0.0)
        store_lanes(out, start, stop - start, value - maximum(minimum(value, tau), 0.0 - tau))


def shrinkage(sizes: np.ndarray, tau: float) -> np.ndarray:
    """The factors that take tau off norms or singular values."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(sizes <= tau, 0.0, np.where(sizes == np.inf, 1.0, (sizes - tau) / sizes))


def triangular_factor(x: np.ndarray) -> np.ndarray:
    """The square R of a QR decomposition, a block of rows at a time."""
    width = x.shape[1]
    factor = np.zeros((width, width))
    for _, slab in row_slabs(x, max(_BLOCK, 4 * width**2)):
        if not np.isfinite(slab).all():
            raise ValueError(
                "A has a NaN or an infinite entry, so it has no singular values: fill or drop those"
            )
        factor = np.linalg.qr(np.vstack([factor, slab]), mode="r")
    return factor


def svt_matrix(factor: np.ndarray, tau: float) -> np.ndarray:
    """M such that svt(A) = A M, from A's triangular factor."""
    _, singular, directions = np.linalg.svd(factor)
    return (directions.T * shrinkage(singular, tau)) @ directions


def tall_svt_matrix(x: np.ndarray, tau: float) -> np.ndarray:
    """The same through the Gram matrix, which is far faster, wherever that is accurate."""
    gram = np.zeros((x.shape[1], x.shape[1]))
    with np.errstate(over="ignore", invalid="ignore", under="ignore"):
        for _, slab in row_slabs(x, _BLOCK):
            slab = slab.astype(np.float64, copy=False)
            gram += slab.T @ slab
    if 1e-250 < gram.trace() < 1e250:
        squares, directions = np.linalg.eigh(gram)
        singular = np.sqrt(np.maximum(squares, 0))
        # Squaring costs an error of about 1e-16 s1^2 / s in a singular value s that tau keeps.
        if max(tau, singular[0]) >= 1e-4 * singular[-1]:
            return (directions * shrinkage(singular, tau)) @ directions.T
    return svt_matrix(triangular_factor(x), tau)


def times(x: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    out = np.empty(x.shape, float_type(x))
    matrix = matrix.astype(out.dtype)
    for rows, slab in row_slabs(x, _BLOCK):
        np.matmul(slab, matrix, out=out[rows])
    return out
