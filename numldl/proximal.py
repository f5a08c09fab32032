"""Proximal operators: each gives the X that minimises ``||X - A||_F^2 / 2 + tau * norm(X)``."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import xarray as xr

from ._blocks import Origin, map_blocks, reduce_blocks
from ._checks import number
from ._input.arrays import Data, Labelled, as_numbers, default_dims
from ._input.containers import read
from ._kernels import proximal
from ._kernels.jit import float_type
from ._output.public import public
from ._output.results import labelled_result


@public(each_model=True)
def soft_thresholding(A: Data, tau: float) -> xr.DataArray:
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


@public(each_model=True)
def solvel21(A: Data, tau: float) -> xr.DataArray:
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
    width = x.data.shape[1]
    finish = partial(proximal.shrinkage, tau=tau)
    merge: Callable[[np.ndarray, np.ndarray], np.ndarray] = np.hypot
    factors = reduce_blocks([(_column_norms, [x.data])], (0,), merge, finish, (width,))
    data = map_blocks(_scale_columns, [x.data], width, float_type(x.data), whole=factors)
    return labelled_result(data, x.dims, x, attrs={"tau": tau})


@public(each_model=True)
def svt(A: Data, tau: float) -> xr.DataArray:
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
    finish, merge = partial(proximal.svt_matrix, tau=tau), partial(_merge_factors, tau)
    matrix = reduce_blocks([(partial(_factor, tau), [tall])], (0,), merge, finish, (width, width))
    data = map_blocks(_times, [tall], width, float_type(tall), whole=matrix)
    return labelled_result(data.T if wide else data, x.dims, x, attrs={"tau": tau})


def _arguments(A: Data, tau: float, matrix: bool = True) -> tuple[Labelled, float]:
    x = as_numbers(read(A, "A"))
    if matrix and len(x.dims) != 2:
        raise ValueError(f"A must be a matrix, but has shape {x.data.shape}")
    if not x.named and x.dims:
        x = x.with_dims((*default_dims(len(x.dims) - 1), "class"))
    return x, number(tau, "tau", 0, math.inf, "[)")


def _shrink(tau: float, origin: Origin, x: np.ndarray) -> np.ndarray:
    return proximal.shrink_entries(x[..., 0], tau)[..., None]


def _column_norms(origin: Origin, x: np.ndarray) -> np.ndarray:
    return proximal.column_norms(x)


def _scale_columns(origin: Origin, x: np.ndarray, factors: np.ndarray) -> np.ndarray:
    return proximal.scale_columns(x, factors)


def _factor(tau: float, origin: Origin, x: np.ndarray) -> np.ndarray:
    return proximal.spectral_factor(x, tau)


def _merge_factors(tau: float, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return proximal.spectral_factor(np.vstack([first, second]), tau)


def _times(origin: Origin, x: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return proximal.times(x, matrix)
