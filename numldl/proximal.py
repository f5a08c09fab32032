"""Proximal operators: each gives the X that minimises ``||X - A||_F^2 / 2 + tau * norm(X)``."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from ._checks import number
from ._kernels import proximal
from ._kernels.jit import float_type
from ._labelled.arrays import Labelled, default_dims, read, require_numbers
from ._labelled.blocks import map_blocks, reduce_blocks
from ._labelled.results import labelled_result


def soft_thresholding(A: Any, tau: float) -> xr.DataArray:
    r"""Move every entry towards 0 by ``tau``.

    This minimises :math:`\frac{1}{2} \|X - A\|_F^2 + \tau \|X\|_1`.

    Parameters
    ----------
    A : array_like, DataFrame or DataArray
        Of any shape.
    tau : float
        Not negative.

    Returns
    -------
    xarray.DataArray
        Labelled as ``A`` is, float32 if it is, and lazy if it is.

    Examples
    --------
    >>> soft_thresholding([-2.0, 0.25, 1.0], 0.5).values
    array([-1.5,  0. ,  0.5])
    """
    x, tau = _arguments(A, tau, matrix=False)
    data = map_blocks(partial(_shrink, tau), [x.data[..., None]], 1, float_type(x.data))[..., 0]
    return labelled_result(data, x.dims, x, attrs={"tau": tau})


def solvel21(A: Any, tau: float) -> xr.DataArray:
    r"""Shorten every column by ``tau``, or set it to 0 (Chen and Yang, 2014).

    This minimises :math:`\frac{1}{2} \|X - A\|_F^2 + \tau \|X\|_{2,1}`.
    A column with NaN gives NaN.

    Parameters
    ----------
    A : array_like, DataFrame or DataArray
        A matrix.
    tau : float
        Not negative.

    Returns
    -------
    xarray.DataArray
        Labelled as ``A`` is, float32 if it is, and lazy if it is.

    Examples
    --------
    >>> solvel21([[3.0, 0.1], [4.0, 0.0]], 2.5).values
    array([[1.5, 0. ],
           [2. , 0. ]])
    """
    x, tau = _arguments(A, tau)
    width, finish = x.data.shape[1], partial(proximal.shrinkage, tau=tau)
    factors = reduce_blocks(_column_norms, [x.data], (0,), width, finish, width, _merge_norms)
    data = map_blocks(_scale_columns, [x.data, factors[None]], width, float_type(x.data))
    return labelled_result(data, x.dims, x, attrs={"tau": tau})


def svt(A: Any, tau: float) -> xr.DataArray:
    r"""Singular value thresholding: lower every singular value by ``tau`` (Cai et al., 2010).

    This minimises :math:`\frac{1}{2} \|X - A\|_F^2 + \tau \|X\|_*`. The working memory is a few
    squares of the shorter side.

    Parameters
    ----------
    A : array_like, DataFrame or DataArray
        A finite matrix.
    tau : float
        Not negative.

    Returns
    -------
    xarray.DataArray
        Labelled as ``A`` is, float32 if it is, and lazy if it is.

    Examples
    --------
    >>> svt([[3.0, 0.0], [0.0, 0.5]], 1.0).values.round(9)
    array([[2., 0.],
           [0., 0.]])
    """
    x, tau = _arguments(A, tau)
    wide = x.data.shape[0] < x.data.shape[1]
    tall = x.data.T if wide else x.data
    width = tall.shape[1]
    finish, merge = partial(_svt_matrix, tau), partial(_merge_factors, tau)
    matrix = reduce_blocks(partial(_factor, tau), [tall], (0,), width**2, finish, width**2, merge)
    data = map_blocks(_times, [tall, matrix[None]], width, float_type(tall))
    return labelled_result(data.T if wide else data, x.dims, x, attrs={"tau": tau})


def _arguments(A: Any, tau: float, matrix: bool = True) -> tuple[Labelled, float]:
    x = require_numbers(read(A, "A"))
    if matrix and len(x.dims) != 2:
        raise ValueError(f"A must be a matrix, but has shape {x.data.shape}")
    if not x.named and x.dims:
        x.name_dims((*default_dims(len(x.dims) - 1), "class"))
    return x, number(tau, "tau", 0, math.inf, "[)")


def _shrink(tau: float, origin: Any, x: np.ndarray) -> np.ndarray:
    return proximal.shrink_entries(x[..., 0], tau)[..., None]


def _column_norms(origin: Any, x: np.ndarray) -> np.ndarray:
    return proximal.column_norms(x)


def _merge_norms(norms: np.ndarray, axis: Any, keepdims: bool) -> np.ndarray:
    return np.hypot.reduce(norms, axis, keepdims=True) if keepdims else np.hypot.reduce(norms, axis)


def _scale_columns(origin: Any, x: np.ndarray, factors: np.ndarray) -> np.ndarray:
    return proximal.scale_columns(x, factors[0])


# Partial results travel flat, so these fold square matrices up and out again.


def _square(flat: np.ndarray) -> np.ndarray:
    return flat.reshape(2 * (math.isqrt(flat.shape[-1]),))


def _factor(tau: float, origin: Any, x: np.ndarray) -> np.ndarray:
    return proximal.spectral_factor(x, tau).ravel()


def _merge_factors(tau: float, factors: np.ndarray, axis: Any, keepdims: bool) -> np.ndarray:
    merged = _factor(tau, None, np.vstack([_square(flat) for flat in factors]))
    return merged[None] if keepdims else merged


def _svt_matrix(tau: float, factor: np.ndarray) -> np.ndarray:
    return proximal.svt_matrix(_square(factor), tau).ravel()


def _times(origin: Any, x: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return proximal.times(x, _square(matrix))
