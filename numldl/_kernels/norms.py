"""Euclidean norms that neither overflow nor underflow."""

from __future__ import annotations

import numpy as np

from .jit import row_slabs
from .rowwise.evaluate import evaluate
from .rowwise.planning import Settings

_ANY_NUMBERS = Settings(("probabilities", "probabilities"), eps=1e-16, validate=False)


def row_norms(x: np.ndarray) -> np.ndarray:
    """In float64, without a copy of the matrix."""
    norms = _plain_norms(x)
    unsafe = (norms < 1e-140) | (norms == np.inf)
    if unsafe.any():
        scales = np.where(norms < 1, 2.0**600, 2.0**-600)
        for rows, slab in row_slabs(x, 1 << 20):
            chosen, scale = unsafe[rows], scales[rows][unsafe[rows]]
            with np.errstate(over="ignore", under="ignore"):
                norms[rows][chosen] = _plain_norms(slab[chosen] * scale[:, None]) / scale
    return norms


def _plain_norms(x: np.ndarray) -> np.ndarray:
    if not x.size:
        return np.zeros(len(x))
    return evaluate((("target_norm",),), _ANY_NUMBERS, x.shape[1], None, x, x)[:, 0]
