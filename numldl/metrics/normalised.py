"""Scores between 1 for a perfect prediction and 0 for an uninformed one."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Unpack

import numpy as np
import xarray as xr

from .._kernels.graph.expressions import INDEX, ONE, WIDTH, Expr, total
from .._kernels.graph.kinds import Side
from .._kernels.rowwise.outside import Formula
from .._kernels.simd.elementary import log_ratio
from .._labelled import direction
from .._labelled.arrays import Data
from .._labelled.blocks import Part, reduce_blocks
from .._labelled.results import labelled_result
from .._labelled.several import for_each_variable
from .custom_reduction import Columns, columns_of, joined_columns
from .definition import MASS, METRICS, Key, Sum
from .information import jensen_shannon
from .options import EPS, TotalOptions, settings_from
from .plan import prepare
from .public import metric, of_totals
from .requests import parse

_LN2 = math.log(2)


def _uniform(u: Side) -> Side:
    return u.replace(p=(INDEX * 0.0 + 1.0) / WIDTH)


_BY_CLASS = Key(lambda u, v: ONE - 1.0, lambda width: 1, each_class=True)
_JS = Sum("js_divergence", jensen_shannon)
_JS_OF_UNIFORM = Sum("js_divergence of uniform", lambda u, v: jensen_shannon(u, _uniform(u)))
_LOG_TARGET = Sum("log target", lambda u, v: -log_ratio(1.0, u.positive + EPS), _BY_CLASS)
_LOG_PRED = Sum("log pred", lambda u, v: -log_ratio(1.0, v.positive + EPS), _BY_CLASS)


@metric(of_totals, "normalised", "high", "(-inf, 1]", sums=(MASS, _JS, _LOG_TARGET, _LOG_PRED))
def nu1(
    mass: np.ndarray, js: np.ndarray, log_target: np.ndarray, log_pred: np.ndarray
) -> np.ndarray:
    r"""The Jensen-Shannon divergence, against that of pairing the rows by chance.

    .. math:: 1 - \frac{\mathrm{mean}_i \, \mathrm{JS}(u_i, v_i)}{E \, \mathrm{JS}(a, b)}

    a and b are drawn from Dirichlets fitted to the targets and to the predictions. The expectation
    is taken to second order. The fit is PyLDL's, 100 fixed-point steps from 1, so that the figures
    agree: for concentrated data that stops short of the greatest likelihood.

    Examples
    --------
    >>> D = [[0.7, 0.3], [0.4, 0.6], [0.1, 0.9]]
    >>> nu1(D, D).item()
    1.0
    """
    return 1 - js / mass / _expected_js(
        *(_fit_dirichlet(x[..., 0] / mass[..., None]) for x in (log_target, log_pred))
    )


@metric(of_totals, "normalised", "high", "(-inf, 1]", sums=(MASS, _JS, _LOG_TARGET))
def nu2(mass: np.ndarray, js: np.ndarray, log_target: np.ndarray) -> np.ndarray:
    r"""The Jensen-Shannon divergence, against that between two targets.

    .. math:: 1 - \frac{\mathrm{mean}_i \, \mathrm{JS}(u_i, v_i)}{E \, \mathrm{JS}(a, a')}

    As :func:`nu1`, but with both drawn from the targets' Dirichlet.

    Examples
    --------
    >>> D = [[0.7, 0.3], [0.4, 0.6], [0.1, 0.9]]
    >>> nu2(D, D).item()
    1.0
    """
    alpha = _fit_dirichlet(log_target[..., 0] / mass[..., None])
    return 1 - js / mass / _expected_js(alpha, alpha)


@metric(of_totals, "normalised", "high", "(-inf, 1]", sums=(_JS, _JS_OF_UNIFORM))
def nu3(js: np.ndarray, js_of_uniform: np.ndarray) -> np.ndarray:
    r"""The Jensen-Shannon divergence, against that of the uniform distribution.

    .. math:: 1 - \frac{\mathrm{mean}_i \, \mathrm{JS}(u_i, v_i)}
        {\mathrm{mean}_i \, \mathrm{JS}(u_i, 1 / l)}

    Uniform targets give NaN.

    Examples
    --------
    >>> nu3([[0.7, 0.3], [0.1, 0.9]], [0.5, 0.5]).item()
    0.0
    """
    return np.where(js_of_uniform > 0, 1 - js / js_of_uniform, np.nan)


def _fit_dirichlet(mean_logs: np.ndarray) -> np.ndarray:
    """Minka's fixed-point iteration, with his inverse of the digamma function."""
    from scipy.special import digamma, polygamma

    alpha = np.ones_like(mean_logs)
    for _ in range(100):
        wanted = digamma(alpha.sum(-1, keepdims=True)) + mean_logs
        alpha = np.where(wanted >= -2.22, np.exp(wanted) + 0.5, -1 / (wanted + np.euler_gamma))
        for _ in range(2):
            alpha = alpha - (digamma(alpha) - wanted) / polygamma(1, alpha)
    return alpha


def _expected_js(*alphas: np.ndarray) -> np.ndarray:
    """The entropy of the mixture to second order, less the Dirichlets' exact mean entropies."""
    from scipy.special import digamma, entr

    sums = [alpha.sum(-1, keepdims=True) for alpha in alphas]
    means = [alpha / own for alpha, own in zip(alphas, sums, strict=True)]
    middle = (means[0] + means[1]) / 2
    terms = entr(middle)
    for alpha, own, mean in zip(alphas, sums, means, strict=True):
        terms -= mean * (1 - mean) / (own + 1) / (8 * middle)
        terms -= mean * (digamma(own + 1) - digamma(alpha + 1)) / 2
    return np.where(terms.shape[-1] > 1, terms.sum(-1), np.nan)


@for_each_variable
def mu(D: Data, D_pred: Data, **options: Unpack[TotalOptions]) -> xr.DataArray:
    r"""The share of samples whose KL is within a tolerance, averaged over the tolerances.

    .. math:: 1 - \frac{\mathrm{mean}_i \min(\mathrm{KL}(u_i, v_i), \delta)}{\delta}

    The greatest tolerance, :math:`\delta`, is the mean KL of the uniform distribution. Since that
    must be known first, this holds two numbers a sample, and is no metric of :func:`score`.

    Parameters
    ----------
    D, D_pred : array_like, DataFrame or DataArray
        The true distributions and the predicted ones.
    **options
        The keywords of :func:`score`, but ``reduction`` and ``by``.

    Returns
    -------
    xarray.DataArray
        In [0, 1], and greater is better. Uniform targets give NaN.

    Examples
    --------
    >>> D = [[0.7, 0.3], [0.1, 0.9]]
    >>> mu(D, D).item()
    1.0
    """
    settings = settings_from(options, TotalOptions)
    if settings.along.by is not None:
        raise TypeError("mu takes no by: call it on each slice, with where=")
    call = prepare(("D", "D_pred"), D, D_pred, parse("kl_divergence"), settings)
    formulas = Formula(_divergences, (settings.eps,), settings.eps)
    pairs = zip(call.plans, call.arrays, strict=True)
    parts = [Part(partial(columns_of, plan.computing(formulas)), own) for plan, own in pairs]
    data = reduce_blocks(parts, call.plans[0].axes, operator.add, partial(_mu, settings.skipna), ())
    dims, frame, _, axes, attrs = call.layout
    return labelled_result(
        data, dims, frame, axes, "mu", {**attrs, direction.NAME: 1}, direction.UNTOUCHED
    )


def _divergences(u: Side, v: Side) -> tuple[Expr, Expr]:
    kl: Callable[[Side, Side], Expr] = METRICS["kl_divergence"].body  # type: ignore[assignment]
    return kl(u, v), total(
        u.floored * log_ratio(u.loggable(u.floored), (INDEX * 0.0 + 1.0) / WIDTH)
    )


def _mu(skipna: bool, columns: Columns) -> np.ndarray:
    scores, weights = joined_columns(columns, skipna)
    with np.errstate(invalid="ignore", divide="ignore"):
        weights = weights[..., 0, :] / weights.max(-1, initial=0)[..., :1]
        own, uniform = (np.where(weights > 0, scores[..., i, :], 0) for i in range(2))
        limit = (weights * uniform).sum(-1, keepdims=True) / weights.sum(-1, keepdims=True)
        share = (weights * np.minimum(own, limit)).sum(-1) / weights.sum(-1) / limit[..., 0]
        return np.where(limit[..., 0] > 1e-14, 1 - share, np.nan)
