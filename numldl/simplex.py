"""Onto the simplex, and from distributions to sets of classes."""

from collections.abc import Hashable
from functools import partial

import numpy as np
import xarray as xr

from ._blocks import Origin, map_blocks
from ._checks import number, one_of, whole_number
from ._input.arrays import Data, Labelled
from ._input.single import read_rows
from ._kernels.jit import float_type
from ._kernels.simplex import project, top_set
from ._output.public import public
from ._output.results import like
from .scoring.run import faults
from .scoring.run.faults import distributions


@public(each_model=True)
def proj(D: Data, *, class_dim: Hashable | None = None) -> xr.DataArray:
    """Project each row onto the probability simplex: the nearest distribution, in Euclidean terms.

    The time is linear in the number of classes. A row with NaN or +inf gives NaN.

    Parameters
    ----------
    D : array_like, DataFrame or DataArray
        Any real rows, such as a regressor's outputs.
    class_dim : str or int, optional
        A name or an axis number. By default ``"class"``, or else the last dim, where that is not
        in doubt.

    Returns
    -------
    xarray.DataArray
        Labelled as ``D`` is, float32 if it is, and lazy if it is.

    Examples
    --------
    >>> proj([1.0, 0.5, -1.0]).values
    array([0.75, 0.25, 0.  ])
    """
    rows = read_rows(D, "D", class_dim, confirmed=False)
    data = map_blocks(_project, [rows.data], rows.data.shape[-1], float_type(rows.data))
    return like(rows, data, D, None, class_dim)


@public(each_model=True)
def binaryzation(
    D: Data,
    method: str = "threshold",
    param: float | None = None,
    *,
    class_dim: Hashable | None = None,
) -> xr.DataArray:
    """Mark each row's top classes with 1, and the rest with 0 (Kou et al., 2024).

    Ties go to the lower index. A row with NaN is an error.

    Parameters
    ----------
    D : array_like, DataFrame or DataArray
        Distributions. With ``"topk"``, any scores will do.
    method : {"threshold", "topk"}, default "threshold"
        The smallest top set whose mass reaches ``param``, rounding errors aside; or the top
        ``param`` classes.
    param : float or int, optional
        By default 0.5, or half the number of classes, rounded down.
    class_dim : str or int, optional
        A name or an axis number. By default ``"class"``, or else the last dim, where that is not
        in doubt.

    Returns
    -------
    xarray.DataArray
        Of int64, labelled as ``D`` is and lazy if it is.

    Examples
    --------
    >>> binaryzation([0.1, 0.7, 0.1, 0.1], "threshold", 0.8).values
    array([1, 1, 0, 0])
    """
    by_mass = one_of(method, "method", ("threshold", "topk")) == "threshold"
    rows = read_rows(D, "D", class_dim, confirmed=by_mass)
    width = rows.data.shape[-1]
    if by_mass:
        param = number(0.5 if param is None else param, "param", 0, 1)
        # 0.7 + 0.1 reaches 0.8, although in floats it falls short.
        double = float_type(rows.data) == np.float64
        need = param * (1 - (1e-12 if double else float(np.finfo(rows.data.dtype).epsneg)))
    else:
        need = param = whole_number(width // 2 if param is None else param, "param", 0, width)
    mark = partial(_mark, float(need), by_mass, rows.without_data())
    data = map_blocks(mark, [rows.data], width, np.int64)
    return like(rows, data, D, {"method": method, "param": param}, class_dim)


def _project(origin: Origin, rows: np.ndarray) -> np.ndarray:
    return project(rows, float_type(rows))


def _mark(need: float, by_mass: bool, D: Labelled, origin: Origin, rows: np.ndarray) -> np.ndarray:
    if by_mass:
        rows = distributions(D, origin, rows)
    marks, has_nan = top_set(rows, need, by_mass)
    if has_nan:
        faults.refuse_missing("D", D.dims, origin, rows)
    return marks
