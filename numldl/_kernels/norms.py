"""Euclidean norms that neither overflow nor underflow."""

from __future__ import annotations

import numpy as np

from .jit import row_slabs


def row_norms(x: np.ndarray) -> np.ndarray:
    """In float64, without a copy of the matrix."""
    with np.errstate(over="ignore", under="ignore", invalid="ignore"):
        norms = np.sqrt(np.einsum("ij,ij->i", x, x, dtype=np.float64))
        unsafe = (norms < 1e-140) | (norms == np.inf)
        if unsafe.any():
            for rows, slab in row_slabs(x, 1 << 20):
                part = slab[unsafe[rows]].astype(np.float64, copy=False)
                part *= (scale := np.where(norms[rows][unsafe[rows]] < 1, 2.0**600, 2.0**-600))[
                    :, None
                ]
                norms[rows][unsafe[rows]] = np.sqrt(np.einsum("ij,ij->i", part, part)) / scale
    return norms
