"""The arithmetic of the proximal operators."""

import numpy as np

from .jit import SLAB, float_type, row_slabs
from .norms import row_norms
from .simd.control import loop
from .simd.memory import Array
from .simd.tiles import load_lanes, store_lanes
from .simd.values import Value, maximum, minimum, use_lanes
from .tasks import SimdKernel

_TASK = 1 << 15
_BLOCK = 1 << 21  # entries that go to LAPACK at a time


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
        store_lanes(out, start, stop - start, value - maximum(minimum(value, tau), -tau))


def column_norms(x: np.ndarray) -> np.ndarray:
    parts = [
        row_norms(part.T).reshape(-1, x.shape[1]) for part in _rows_side_by_side(x) if part.size
    ]
    return np.hypot.reduce(np.vstack([np.zeros(x.shape[1]), *parts]))


def scale_columns(x: np.ndarray, factors: np.ndarray) -> np.ndarray:
    out = np.empty_like(x, float_type(x))
    sources, targets = (
        (_rows_side_by_side(x), _rows_side_by_side(out)) if x.flags.c_contiguous else ([x], [out])
    )
    for source, target in zip(sources, targets, strict=True):
        if source.size:
            np.multiply(source, np.resize(factors, source.shape[1]), out=target, dtype=out.dtype)
    return out


def _rows_side_by_side(x: np.ndarray) -> list[np.ndarray]:
    """Many short rows side by side, for long inner loops; then the rows left over."""
    if not (x.flags.c_contiguous and x.size):
        return [x]
    fold = max(1, 4096 // x.shape[1])
    whole = len(x) // fold * fold
    return [x[:whole].reshape(-1, fold * x.shape[1]), x[whole:]]


def shrinkage(sizes: np.ndarray, tau: float) -> np.ndarray:
    """The factors that take tau off norms or singular values."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(sizes <= tau, 0.0, np.where(sizes == np.inf, 1.0, (sizes - tau) / sizes))


def spectral_factor(x: np.ndarray, tau: float) -> np.ndarray:
    """diag(s) V^T of x's SVD, as accurately as thresholding at tau needs.

    The factors of blocks of rows, stacked, have the same factor as the whole matrix.
    """
    width = x.shape[1]
    gram = np.zeros((width, width))
    with np.errstate(over="ignore", invalid="ignore", under="ignore"):
        for _, slab in row_slabs(x, _BLOCK):
            slab = slab.astype(np.float64, copy=False)
            gram += slab.T @ slab
    if 1e-250 < gram.trace() < 1e250:
        squares, directions = np.linalg.eigh(gram)
        singular = np.sqrt(np.maximum(squares, 0))
        # Squaring costs an error of about 1e-16 s1^2 / s in a singular value s that tau keeps.
        if max(tau, singular[0]) >= 1e-4 * singular[-1]:
            return (directions * singular).T
    triangle = np.zeros((width, width))
    for _, slab in row_slabs(x, max(_BLOCK, 4 * width**2)):
        if not np.isfinite(slab).all():
            raise ValueError(
                "A has a NaN or an infinite entry, so it has no singular values: fill or drop those"
            )
        triangle = np.asarray(np.linalg.qr(np.vstack([triangle, slab]), mode="r"))
    _, singular, directions = np.linalg.svd(triangle)
    return singular[:, None] * directions


def svt_matrix(factor: np.ndarray, tau: float) -> np.ndarray:
    """M such that svt(A) = A M, from A's `spectral_factor`."""
    singular = np.hypot.reduce(factor, axis=1, initial=0)
    kept = singular > tau
    directions = factor[kept] / singular[kept, None]
    return (directions.T * shrinkage(singular[kept], tau)) @ directions


def times(x: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    out = np.empty(x.shape, float_type(x))
    matrix = matrix.astype(out.dtype)
    for rows, slab in row_slabs(x, _BLOCK):
        np.matmul(slab, matrix, out=out[rows])
    return out
