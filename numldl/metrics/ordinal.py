"""Metrics for classes that lie on a scale. `widen` marks what cancels too much for float32."""

import math
from typing import Unpack

import xarray as xr

from .._input.arrays import Data
from .._input.keywords import ScoreKeywords
from .._kernels.graph.expressions import (
    CLASS_GAP,
    CLASS_VALUE,
    CLASS_VALUE_BOUND,
    Expr,
    Pick,
    cumulative,
    total,
)
from .._kernels.graph.kinds import Labels, Side
from .._kernels.simd.elementary import fused_exactly
from .._kernels.simd.values import fma, widen
from ..scoring.decorator import metric, of_rows
from ..scoring.definition import L_LESS_1
from .distances import absolute_distance, squared_distance

_MODES = {"mode": ("macro", "micro")}


def _with_mode(
    D: Data, D_pred: Data, mode: str = "macro", **options: Unpack[ScoreKeywords]
) -> xr.DataArray:
    """
    mode : {"macro", "micro"}
        ``"micro"`` ignores the class values, and sums the error of each class's probability.
    """
    raise NotImplementedError


@metric(_with_mode, "ordinal", "low", (0, math.inf), choices=_MODES, takes="either")
def mean_absolute_error(u: Side, v: Side, mode: str) -> Expr:
    r"""The distance between the two expected class values.

    .. math:: \left| \sum_j c_j u_j - \sum_j c_j v_j \right|

    The class values :math:`c_j` are the class labels if they all read as numbers, else 0, 1, 2
    and so on.

    >>> mean_absolute_error([1.0, 0.0, 0.0], [0.0, 0.5, 0.5]).item()
    1.5
    """
    return abs(_expected_gap(u, v)) if mode == "macro" else absolute_distance(u, v)


@metric(_with_mode, "ordinal", "low", (0, math.inf), choices=_MODES, takes="either")
def mean_squared_error(u: Side, v: Side, mode: str) -> Expr:
    r"""The squared distance between the two expected class values.

    .. math:: \left( \sum_j c_j u_j - \sum_j c_j v_j \right)^2

    The class values :math:`c_j` are the class labels if they all read as numbers, else 0, 1, 2
    and so on.

    >>> mean_squared_error([1.0, 0.0, 0.0], [0.0, 0.5, 0.5]).item()
    2.25
    """
    return _expected_gap(u, v) ** 2 if mode == "macro" else squared_distance(u, v)


@metric(of_rows, "ordinal", "low", (0, L_LESS_1), "common usage")
def ranked_probability_score(u: Side, v: Side) -> Expr:
    r"""The squared distance between the two cumulative distributions.

    .. math:: \sum_j \left( \sum_{k \le j} (u_k - v_k) \right)^2

    It is not divided by :math:`l - 1`. Classes whose labels all read as numbers are taken in
    numeric order.

    >>> ranked_probability_score([1.0, 0.0, 0.0], [0.0, 0.5, 0.5]).item()
    1.25
    """
    return total(cumulative(_gap(u, v)) ** 2)


@metric(of_rows, "ordinal", "low", (0, math.inf), "SciPy")
def wasserstein(u: Side, v: Side) -> Expr:
    r"""The earth mover's distance along the class values.

    .. math:: \sum_{j < l} (c_{j+1} - c_j) \left| \sum_{k \le j} (u_k - v_k) \right|

    The class values :math:`c_j` are the class labels if they all read as numbers, else 0, 1, 2
    and so on.

    >>> wasserstein([1.0, 0.0, 0.0], [0.0, 0.5, 0.5]).item()
    1.5
    """
    return total(abs(cumulative(_gap(u, v))) * CLASS_GAP)


def _gap(u: Side, v: Side) -> Expr:
    return widen(u.p) - widen(v.p)


def _expected_gap(u: Side, v: Side) -> Expr:
    if isinstance(u, Labels) and isinstance(v, Labels):
        return Pick(CLASS_VALUE, u.top) - Pick(CLASS_VALUE, v.top)
    gap = _gap(u, v)
    if u.decoding.single:
        return total(gap * CLASS_VALUE)
    # The terms can be far larger than their sum, and there is no wider float to add them in. So
    # round each to a grid on which adding is exact, and add what all the roundings lost apart.
    grid = 8.0 * CLASS_VALUE_BOUND
    coarse = fma(gap, CLASS_VALUE, grid) - grid
    overshoot = gap - u.p
    lost = (u.p - (gap - overshoot)) - (v.p + overshoot)
    return total(coarse) + total(fma(lost, CLASS_VALUE, fused_exactly(gap, CLASS_VALUE, -coarse)))
