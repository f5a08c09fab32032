"""Metrics for classes that lie on a scale."""

from __future__ import annotations

from typing import Any, Unpack

import xarray as xr

from .options import Options
from .registry import metric
from .scoring import score_one

_MODE = """\
mode : {"macro", "micro"}
    ``"micro"`` ignores the class values, and sums the error of each class's probability.
"""


@metric("ordinal", "low", "[0, inf)", modes=("macro", "micro"), parameters=_MODE)
def mean_absolute_error(
    D: Any, D_pred: Any, mode: str = "macro", **options: Unpack[Options]
) -> xr.DataArray:
    r"""The distance between the two expected class values.

    .. math:: \left| \sum_j c_j u_j - \sum_j c_j v_j \right|

    The class values :math:`c_j` are the class labels if they all read as numbers, else 0, 1, 2
    and so on.

    Examples
    --------
    >>> mean_absolute_error([1.0, 0.0, 0.0], [0.0, 0.5, 0.5]).item()
    1.5
    """
    return score_one("mean_absolute_error", D, D_pred, options, mode)


@metric("ordinal", "low", "[0, inf)", modes=("macro", "micro"), parameters=_MODE)
def mean_squared_error(
    D: Any, D_pred: Any, mode: str = "macro", **options: Unpack[Options]
) -> xr.DataArray:
    r"""The squared distance between the two expected class values.

    .. math:: \left( \sum_j c_j u_j - \sum_j c_j v_j \right)^2

    The class values :math:`c_j` are the class labels if they all read as numbers, else 0, 1, 2
    and so on.

    Examples
    --------
    >>> mean_squared_error([1.0, 0.0, 0.0], [0.0, 0.5, 0.5]).item()
    2.25
    """
    return score_one("mean_squared_error", D, D_pred, options, mode)


@metric("ordinal", "low", "[0, l - 1]", "common usage")
def ranked_probability_score(D: Any, D_pred: Any, **options: Unpack[Options]) -> xr.DataArray:
    r"""The squared distance between the two cumulative distributions.

    .. math:: \sum_j \left( \sum_{k \le j} (u_k - v_k) \right)^2

    It is not divided by :math:`l - 1`. Classes whose labels all read as numbers are taken in
    numeric order.

    Examples
    --------
    >>> ranked_probability_score([1.0, 0.0, 0.0], [0.0, 0.5, 0.5]).item()
    1.25
    """
    return score_one("ranked_probability_score", D, D_pred, options)


@metric("ordinal", "low", "[0, inf)", "SciPy")
def wasserstein(D: Any, D_pred: Any, **options: Unpack[Options]) -> xr.DataArray:
    r"""The earth mover's distance along the class values.

    .. math:: \sum_{j < l} (c_{j+1} - c_j) \left| \sum_{k \le j} (u_k - v_k) \right|

    The class values :math:`c_j` are the class labels if they all read as numbers, else 0, 1, 2
    and so on.

    Examples
    --------
    >>> wasserstein([1.0, 0.0, 0.0], [0.0, 0.5, 0.5]).item()
    1.5
    """
    return score_one("wasserstein", D, D_pred, options)
