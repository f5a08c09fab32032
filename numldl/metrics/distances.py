"""Distances and similarities between two distributions."""

from __future__ import annotations

from typing import Any, Unpack

import xarray as xr

from .options import Options
from .registry import metric
from .scoring import score_one


@metric("distance", "low", "[0, 1]", "Geng (2016)")
def chebyshev(D: Any, D_pred: Any, **options: Unpack[Options]) -> xr.DataArray:
    r"""Chebyshev distance: the largest difference in any class.

    .. math:: \max_j |u_j - v_j|

    Examples
    --------
    >>> chebyshev([0.5, 0.5], [0.25, 0.75]).item()
    0.25
    """
    return score_one("chebyshev", D, D_pred, options)


@metric("distance", "low", "[0, sqrt(l)]", "Geng (2016)")
def clark(D: Any, D_pred: Any, **options: Unpack[Options]) -> xr.DataArray:
    r"""Clark distance: the Euclidean length of the relative differences.

    .. math:: \sqrt{\sum_j \frac{(u_j - v_j)^2}{(u_j + v_j)^2}}

    A class that is 0 on one side counts fully, however small the other side is.

    Examples
    --------
    >>> clark([0.5, 0.5], [0.25, 0.75]).round(4).item()
    0.3887
    """
    return score_one("clark", D, D_pred, options)


@metric("distance", "low", "[0, l]", "Geng (2016)")
def canberra(D: Any, D_pred: Any, **options: Unpack[Options]) -> xr.DataArray:
    r"""Canberra distance: the sum of the relative differences.

    .. math:: \sum_j \frac{|u_j - v_j|}{u_j + v_j}

    A class that is 0 on one side counts fully, however small the other side is.

    Examples
    --------
    >>> canberra([0.5, 0.5], [0.25, 0.75]).round(4).item()
    0.5333
    """
    return score_one("canberra", D, D_pred, options)


@metric("distance", "low", "[0, sqrt(2)]")
def euclidean(D: Any, D_pred: Any, **options: Unpack[Options]) -> xr.DataArray:
    r"""Euclidean distance.

    .. math:: \sqrt{\sum_j (u_j - v_j)^2}

    Examples
    --------
    >>> euclidean([0.5, 0.5], [0.25, 0.75]).round(4).item()
    0.3536
    """
    return score_one("euclidean", D, D_pred, options)


@metric("distance", "low", "[0, 1]")
def sorensen(D: Any, D_pred: Any, **options: Unpack[Options]) -> xr.DataArray:
    r"""Sørensen distance, also called Bray-Curtis.

    .. math:: \frac{\sum_j |u_j - v_j|}{\sum_j (u_j + v_j)}

    Examples
    --------
    >>> sorensen([0.5, 0.5], [0.25, 0.75]).item()
    0.25
    """
    return score_one("sorensen", D, D_pred, options)


@metric("distance", "low", "[0, 2]")
def squared_chi2(D: Any, D_pred: Any, **options: Unpack[Options]) -> xr.DataArray:
    r"""Squared chi-squared distance.

    .. math:: \sum_j \frac{(u_j - v_j)^2}{u_j + v_j}

    Examples
    --------
    >>> squared_chi2([0.5, 0.5], [0.25, 0.75]).round(4).item()
    0.1333
    """
    return score_one("squared_chi2", D, D_pred, options)


@metric("distance", "low", "[0, 1]", "common usage")
def total_variation(D: Any, D_pred: Any, **options: Unpack[Options]) -> xr.DataArray:
    r"""Total variation distance: the mass that is in the wrong classes.

    .. math:: \frac{1}{2} \sum_j |u_j - v_j|

    Examples
    --------
    >>> total_variation([0.5, 0.5], [0.25, 0.75]).item()
    0.25
    """
    return score_one("total_variation", D, D_pred, options)


@metric("distance", "low", "[0, 2]", "common usage")
def brier(D: Any, D_pred: Any, **options: Unpack[Options]) -> xr.DataArray:
    r"""Brier score: the squared Euclidean distance.

    .. math:: \sum_j (u_j - v_j)^2

    It is summed over all the classes, also when there are two.

    Examples
    --------
    >>> brier([0.5, 0.5], [0.25, 0.75]).item()
    0.125
    """
    return score_one("brier", D, D_pred, options)


@metric("distance", "low", "[0, 1]", "common usage")
def hellinger(D: Any, D_pred: Any, **options: Unpack[Options]) -> xr.DataArray:
    r"""Hellinger distance.

    .. math:: \sqrt{\frac{1}{2} \sum_j (\sqrt{u_j} - \sqrt{v_j})^2}

    Examples
    --------
    >>> hellinger([0.5, 0.5], [0.25, 0.75]).round(4).item()
    0.1846
    """
    return score_one("hellinger", D, D_pred, options)


@metric("distance", "low", "[0, l]")
def wave_hedges(D: Any, D_pred: Any, **options: Unpack[Options]) -> xr.DataArray:
    r"""Wave Hedges distance.

    .. math:: \sum_j \frac{|u_j - v_j|}{\max(u_j, v_j)}

    Examples
    --------
    >>> wave_hedges([0.5, 0.5], [0.25, 0.75]).round(4).item()
    0.8333
    """
    return score_one("wave_hedges", D, D_pred, options)


@metric("similarity", "high", "[0, 1]", "Geng (2016)")
def cosine(D: Any, D_pred: Any, **options: Unpack[Options]) -> xr.DataArray:
    r"""Cosine similarity.

    .. math:: \frac{\sum_j u_j v_j}{\sqrt{\sum_j u_j^2} \sqrt{\sum_j v_j^2}}

    Examples
    --------
    >>> cosine([0.5, 0.5], [0.25, 0.75]).round(4).item()
    0.8944
    """
    return score_one("cosine", D, D_pred, options)


@metric("similarity", "high", "[0, 1]", "Geng (2016)")
def intersection(D: Any, D_pred: Any, **options: Unpack[Options]) -> xr.DataArray:
    r"""Intersection: the mass that both put in the same classes.

    .. math:: \sum_j \min(u_j, v_j)

    Examples
    --------
    >>> intersection([0.5, 0.5], [0.25, 0.75]).item()
    0.75
    """
    return score_one("intersection", D, D_pred, options)


@metric("similarity", "high", "[0, 1]")
def fidelity(D: Any, D_pred: Any, **options: Unpack[Options]) -> xr.DataArray:
    r"""Fidelity, also called the Bhattacharyya coefficient.

    .. math:: \sum_j \sqrt{u_j v_j}

    Examples
    --------
    >>> fidelity([0.5, 0.5], [0.25, 0.75]).round(4).item()
    0.9659
    """
    return score_one("fidelity", D, D_pred, options)
