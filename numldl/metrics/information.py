"""Metrics from information theory, all in nats."""

from __future__ import annotations

from typing import Any, Unpack

import xarray as xr

from .options import Options
from .registry import metric
from .scoring import score_one


@metric("information", "low", "[0, inf]", "Geng (2016)")
def kl_divergence(D: Any, D_pred: Any, **options: Unpack[Options]) -> xr.DataArray:
    r"""Kullback-Leibler divergence of the prediction from the target.

    .. math:: \sum_j u_j \ln \frac{u_j}{v_j}

    Where the prediction is 0 and the target is not, ``eps`` decides the value. Logits are not
    floored: their log-softmax is used as it is.

    Examples
    --------
    >>> kl_divergence([0.5, 0.5], [0.25, 0.75]).round(4).item()
    0.1438
    """
    return score_one("kl_divergence", D, D_pred, options)


@metric("information", "low", "[0, inf]", "common usage")
def cross_entropy(D: Any, D_pred: Any, **options: Unpack[Options]) -> xr.DataArray:
    r"""Cross-entropy: the log loss, for soft targets too.

    .. math:: -\sum_j u_j \ln v_j

    Logits are not floored: their log-softmax is used as it is.

    Examples
    --------
    >>> cross_entropy([0.5, 0.5], [0.25, 0.75]).round(4).item()
    0.837
    """
    return score_one("cross_entropy", D, D_pred, options)


@metric("information", "low", "[0, ln 2]")
def js_divergence(D: Any, D_pred: Any, **options: Unpack[Options]) -> xr.DataArray:
    r"""Jensen-Shannon divergence: symmetric, and finite without a floor.

    .. math::

        \frac{1}{2} \sum_j \left( u_j \ln \frac{2 u_j}{u_j + v_j}
        + v_j \ln \frac{2 v_j}{u_j + v_j} \right)

    Examples
    --------
    >>> js_divergence([0.5, 0.5], [0.25, 0.75]).round(4).item()
    0.0338
    """
    return score_one("js_divergence", D, D_pred, options)


@metric("information", "low", "[0, sqrt(ln 2)]", "SciPy")
def js_distance(D: Any, D_pred: Any, **options: Unpack[Options]) -> xr.DataArray:
    r"""Jensen-Shannon distance: the square root of the divergence.

    .. math:: \sqrt{\mathrm{JS}(u, v)}

    Examples
    --------
    >>> js_distance([0.5, 0.5], [0.25, 0.75]).round(4).item()
    0.1839
    """
    return score_one("js_distance", D, D_pred, options)


@metric("information", "low", "[0, ln l]", "common usage")
def entropy_error(D: Any, D_pred: Any, **options: Unpack[Options]) -> xr.DataArray:
    r"""How far the prediction's entropy is from the target's.

    .. math:: \left| \sum_j u_j \ln u_j - \sum_j v_j \ln v_j \right|

    0 ln 0 is 0.

    Examples
    --------
    >>> entropy_error([0.5, 0.5], [0.25, 0.75]).round(4).item()
    0.1308
    """
    return score_one("entropy_error", D, D_pred, options)
