"""Metrics of the order in which two distributions put the classes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Unpack

import xarray as xr

from .options import Options
from .registry import metric
from .scoring import score_one

Sizes = int | Sequence[int] | None

_SIZES = """\
{0} : int or sequence of int, optional
    The size of the top set. Several give a dim ``{0}``. By default 1 to 4, those up to :math:`l`.
"""
_MODE = """\
mode : {"f1_score", "precision", "recall"}
    All three are equal, because both sets have the same size.
"""


@metric("rank", "high", "[-1, 1]")
def kendall(D: Any, D_pred: Any, **options: Unpack[Options]) -> xr.DataArray:
    r"""Kendall's rank correlation, tau-a.

    .. math:: \frac{2}{l (l - 1)} \sum_{j < k} \mathrm{sgn}(u_j - u_k) \, \mathrm{sgn}(v_j - v_k)

    A tied pair counts 0, so a row with ties scores below 1 even against itself: see
    :func:`kendall_b`. One class gives NaN.

    Examples
    --------
    >>> kendall([0.5, 0.3, 0.2], [0.3, 0.6, 0.1]).round(4).item()
    0.3333
    """
    return score_one("kendall", D, D_pred, options)


@metric("rank", "high", "[-1, 1]", "SciPy")
def kendall_b(D: Any, D_pred: Any, **options: Unpack[Options]) -> xr.DataArray:
    r"""Kendall's rank correlation, tau-b, which allows for ties.

    .. math:: \frac{\sum_{j < k} \mathrm{sgn}(u_j - u_k) \, \mathrm{sgn}(v_j - v_k)}{\sqrt{n_u n_v}}

    :math:`n_u` and :math:`n_v` count each side's untied pairs. A constant row gives NaN.

    Examples
    --------
    >>> kendall_b([0.5, 0.5, 0.0], [0.4, 0.4, 0.2]).item()
    1.0
    """
    return score_one("kendall_b", D, D_pred, options)


@metric("rank", "high", "[-1, 1]", "SciPy")
def spearman(D: Any, D_pred: Any, **options: Unpack[Options]) -> xr.DataArray:
    r"""Spearman's rank correlation.

    .. math:: \mathrm{corr}(\mathrm{rank}(u), \mathrm{rank}(v))

    Ties share their average rank. A constant row gives NaN.

    Examples
    --------
    >>> spearman([0.5, 0.3, 0.2], [0.3, 0.6, 0.1]).item()
    0.5
    """
    return score_one("spearman", D, D_pred, options)


@metric("rank", "high", "[1/l, 1]")
def dpa(D: Any, D_pred: Any, **options: Unpack[Options]) -> xr.DataArray:
    r"""Degree percentile average: how highly the target's mass is ranked.

    .. math:: \frac{1}{l} \sum_j u_j \, \mathrm{rank}(v_j)

    The smallest has rank 1, and ties share their average rank.

    Examples
    --------
    >>> dpa([0.5, 0.3, 0.2], [0.3, 0.6, 0.1]).round(4).item()
    0.7
    """
    return score_one("dpa", D, D_pred, options)


@metric("top classes", "low", "[0, 1]")
def zero_one_loss(D: Any, D_pred: Any, **options: Unpack[Options]) -> xr.DataArray:
    r"""1 where the most probable classes differ, else 0.

    .. math:: [\arg\max u \ne \arg\max v]

    Argmax takes the first of ties.

    Examples
    --------
    >>> zero_one_loss([0.5, 0.3, 0.2], [0.3, 0.6, 0.1]).item()
    1.0
    """
    return score_one("zero_one_loss", D, D_pred, options)


@metric("top classes", "low", "[0, 1]")
def error_probability(D: Any, D_pred: Any, **options: Unpack[Options]) -> xr.DataArray:
    r"""The chance that the predicted top class is wrong.

    .. math:: 1 - u_{\arg\max v}

    Argmax takes the first of ties.

    Examples
    --------
    >>> error_probability([0.5, 0.3, 0.2], [0.3, 0.6, 0.1]).item()
    0.7
    """
    return score_one("error_probability", D, D_pred, options)


@metric("top classes", "high", "[0, 1]")
def max_roc_auc(D: Any, D_pred: Any, **options: Unpack[Options]) -> xr.DataArray:
    r"""ROC AUC of one one-hot argmax against the other.

    .. math::

        1 \text{ for a hit}, \quad
        \frac{1}{2} \left( 1 - \frac{1}{l - 1} \right) \text{ for a miss}

    Argmax takes the first of ties.

    Examples
    --------
    >>> max_roc_auc([0.5, 0.3, 0.2], [0.3, 0.6, 0.1]).item()
    0.25
    """
    return score_one("max_roc_auc", D, D_pred, options)


@metric(
    "top classes",
    "high",
    "[0, 1]",
    "SemEval-2020 task 10",
    size_keyword="m",
    parameters=_SIZES.format("m"),
)
def match_m(D: Any, D_pred: Any, m: Sizes = None, **options: Unpack[Options]) -> xr.DataArray:
    r"""The share of the prediction's top m classes that are among the target's.

    .. math:: \frac{1}{m} \left| \{ j \in \mathrm{top}_m(v) : u_j \ge u_{(m)} \} \right|

    Every class that ties with the target's m-th largest, :math:`u_{(m)}`, is a match. In the
    prediction's top set, ties go to the lower index.

    Examples
    --------
    >>> match_m([0.5, 0.3, 0.2], [0.3, 0.6, 0.1]).values
    array([0., 1., 1.])
    """
    return score_one("match_m", D, D_pred, options, sizes=m)


@metric(
    "top classes",
    "high",
    "[0, 1]",
    modes=("f1_score", "precision", "recall"),
    size_keyword="k",
    parameters=_SIZES.format("k") + _MODE,
)
def top_k(
    D: Any, D_pred: Any, k: Sizes = None, mode: str = "f1_score", **options: Unpack[Options]
) -> xr.DataArray:
    r"""The overlap of the two sets of top k classes.

    .. math:: \frac{1}{k} \left| \mathrm{top}_k(u) \cap \mathrm{top}_k(v) \right|

    Ties go to the lower index.

    Examples
    --------
    >>> top_k([0.5, 0.3, 0.2], [0.3, 0.6, 0.1], k=2).item()
    1.0
    """
    return score_one("top_k", D, D_pred, options, mode, k)
