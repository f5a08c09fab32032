"""Scores between 1 for a perfect prediction and 0 for an uninformed one."""

import math

import numpy as np
lazy from scipy.special import digamma, entr, polygamma

from .._input.keywords import EPS
from .._kernels.graph.expressions import INDEX, WIDTH
from .._kernels.graph.kinds import Side
from .._kernels.simd.elementary import log_ratio
from ..scoring.decorator import metric, of_totals
from ..scoring.definition import EACH_CLASS, MASS, Sum
from .information import jensen_shannon


def uniform_beside(u: Side) -> Side:
    return u.replace(p=(INDEX * 0.0 + 1.0) / WIDTH)


_JS = Sum("js", jensen_shannon)
_JS_OF_UNIFORM = Sum("js_of_uniform", lambda u, v: jensen_shannon(u, uniform_beside(u)))
_LOG_TARGET = Sum("log_target", lambda u, v: -log_ratio(1.0, u.positive + EPS), EACH_CLASS)
_LOG_PRED = Sum("log_pred", lambda u, v: -log_ratio(1.0, v.positive + EPS), EACH_CLASS)


@metric(of_totals, "normalised", "high", (-math.inf, 1), sums=(MASS, _JS, _LOG_TARGET, _LOG_PRED))
def nu1(
    mass: np.ndarray, js: np.ndarray, log_target: np.ndarray, log_pred: np.ndarray
) -> np.ndarray:
    r"""The Jensen-Shannon divergence, against that of pairing the rows by chance.

    .. math:: 1 - \frac{\mathrm{mean}_i \, \mathrm{JS}(u_i, v_i)}{E \, \mathrm{JS}(a, b)}

    a and b are drawn from Dirichlets fitted to the targets and to the predictions. The expectation
    is taken to second order. The fit is PyLDL's, 100 fixed-point steps from 1, so that the figures
    agree: for concentrated data that stops short of the greatest likelihood.

    >>> D = [[0.7, 0.3], [0.4, 0.6], [0.1, 0.9]]
    >>> nu1(D, D).item()
    1.0
    """
    alphas = [_fit_dirichlet(x / mass[..., None]) for x in (log_target, log_pred)]
    return 1 - js / mass / _expected_js(*alphas)


@metric(of_totals, "normalised", "high", (-math.inf, 1), sums=(MASS, _JS, _LOG_TARGET))
def nu2(mass: np.ndarray, js: np.ndarray, log_target: np.ndarray) -> np.ndarray:
    r"""The Jensen-Shannon divergence, against that between two targets.

    .. math:: 1 - \frac{\mathrm{mean}_i \, \mathrm{JS}(u_i, v_i)}{E \, \mathrm{JS}(a, a')}

    As :func:`nu1`, but with both drawn from the targets' Dirichlet.

    >>> D = [[0.7, 0.3], [0.4, 0.6], [0.1, 0.9]]
    >>> nu2(D, D).item()
    1.0
    """
    alpha = _fit_dirichlet(log_target / mass[..., None])
    return 1 - js / mass / _expected_js(alpha, alpha)


@metric(of_totals, "normalised", "high", (-math.inf, 1), sums=(_JS, _JS_OF_UNIFORM))
def nu3(js: np.ndarray, js_of_uniform: np.ndarray) -> np.ndarray:
    r"""The Jensen-Shannon divergence, against that of the uniform distribution.

    .. math:: 1 - \frac{\mathrm{mean}_i \, \mathrm{JS}(u_i, v_i)}
        {\mathrm{mean}_i \, \mathrm{JS}(u_i, 1 / l)}

    Uniform targets give NaN.

    >>> nu3([[0.7, 0.3], [0.1, 0.9]], [0.5, 0.5]).item()
    0.0
    """
    return np.where(js_of_uniform > 0, 1 - js / js_of_uniform, np.nan)


def _fit_dirichlet(mean_logs: np.ndarray) -> np.ndarray:
    """Minka's fixed-point iteration, with his inverse of the digamma function."""
    alpha = np.ones_like(mean_logs)
    for _ in range(100):
        wanted = digamma(alpha.sum(-1, keepdims=True)) + mean_logs
        alpha = np.where(wanted >= -2.22, np.exp(wanted) + 0.5, -1 / (wanted + np.euler_gamma))
        for _ in range(2):
            alpha = alpha - (digamma(alpha) - wanted) / polygamma(1, alpha)
    return alpha


def _expected_js(*alphas: np.ndarray) -> np.ndarray:
    """The entropy of the mixture to second order, less the Dirichlets' exact mean entropies."""
    sums = [alpha.sum(-1, keepdims=True) for alpha in alphas]
    means = [alpha / whole for alpha, whole in zip(alphas, sums, strict=True)]
    middle = (means[0] + means[1]) / 2
    terms = entr(middle)
    for alpha, whole, mean in zip(alphas, sums, means, strict=True):
        terms -= mean * (1 - mean) / (whole + 1) / (8 * middle)
        terms -= mean * (digamma(whole + 1) - digamma(alpha + 1)) / 2
    return np.where(terms.shape[-1] > 1, terms.sum(-1), np.nan)
