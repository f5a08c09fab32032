"""Soft labels from the beta, binomial, Poisson, exponential and geometric distributions."""

import math
from collections.abc import Callable, Iterable, Mapping

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
lazy from scipy.stats import beta, binom, poisson

from .._checks import number
from .._kernels.soft_labels import geometric_table
from ._beta_parameters import standard_parameters
from ._tables import labelled_table, parameter_array, require, table_scale


def get_beta_soft_labels(
    J: int,
    params_set: str | Mapping[int, ArrayLike] = "standard",
    *,
    classes: Iterable[object] | None = None,
) -> xr.DataArray:
    """Soft labels from a beta distribution for each class, cut into J equal bins.

    Parameters
    ----------
    J : int
        The number of classes, at least 2.
    params_set : "standard" or dict, default "standard"
        A dict maps J to a positive ``(p, q, a)`` for each class, whose CDF is that of
        Beta(p, q) at ``x ** a``. The standard set is the published one for 3 to 14 classes,
        extended to any other J.
    classes : sequence, optional
        The J class labels, in order. By default 0 to J - 1.

    Returns
    -------
    xarray.DataArray
        ``(true_class, class)``, with rows that sum to 1.

    Examples
    --------
    >>> get_beta_soft_labels(3).values.round(3)
    array([[0.802, 0.185, 0.012],
           [0.173, 0.653, 0.173],
           [0.012, 0.185, 0.802]])
    """
    scale = table_scale(J, classes)
    J = scale.size
    standard = isinstance(params_set, str) and params_set == "standard"
    if standard:
        parameters = standard_parameters(J)
    elif isinstance(params_set, Mapping) and J in params_set:
        parameters = parameter_array(
            params_set[J], f"params_set[{J}]", {(J, 3): f"{J} triples (p, q, a)"}
        )
        valid = ((parameters > 0) & (parameters <= 1e12)).all(axis=1)
        require(valid, parameters, "in params_set, p, q and a must be in (0, 1e12]")
    else:
        raise ValueError(
            f"params_set must be 'standard' or a dict with the key {J}, not {params_set!r:.80}"
        )

    def masses(j: np.ndarray, k: np.ndarray) -> np.ndarray:
        p, q, a = (parameters[j, i] for i in range(3))
        below = np.ones((len(j), J + 1))
        below[:, 0] = 0
        below[:, 1:J] = beta.cdf((k[1:] / J) ** a, p, q)
        return np.diff(np.maximum.accumulate(below, axis=1))  # rounding must not make it fall

    table = _by_rows(J, masses, mirrored=standard)
    return labelled_table(table, scale, "beta", params_set="standard" if standard else parameters)


def get_binomial_soft_labels(J: int, *, classes: Iterable[object] | None = None) -> xr.DataArray:
    """Soft labels from Binomial(J - 1, p), with p rising from 0.1 to 0.9 over the classes.

    From J = 11, the mode of a class near either end can be another class.

    Parameters
    ----------
    J : int
        The number of classes, at least 2.
    classes : sequence, optional
        The J class labels, in order. By default 0 to J - 1.

    Returns
    -------
    xarray.DataArray
        ``(true_class, class)``, with rows that sum to 1.

    Examples
    --------
    >>> get_binomial_soft_labels(3).values.round(2)
    array([[0.81, 0.18, 0.01],
           [0.25, 0.5 , 0.25],
           [0.01, 0.18, 0.81]])
    """
    scale = table_scale(J, classes)
    trials = scale.size - 1
    table = _by_rows(
        scale.size, lambda j, k: binom.pmf(k, trials, 0.1 + 0.8 * j / trials), mirrored=True
    )
    return labelled_table(table, scale, "binomial")


def get_poisson_soft_labels(J: int, *, classes: Iterable[object] | None = None) -> xr.DataArray:
    """Soft labels from the softmax of Poisson probabilities with mean j + 1.

    The rows are nearly uniform, and the true class ties with the next.

    Parameters
    ----------
    J : int
        The number of classes, at least 2.
    classes : sequence, optional
        The J class labels, in order. By default 0 to J - 1.

    Returns
    -------
    xarray.DataArray
        ``(true_class, class)``, with rows that sum to 1.

    Examples
    --------
    >>> get_poisson_soft_labels(3).values[0].round(3)
    array([0.353, 0.353, 0.294])
    """
    scale = table_scale(J, classes)
    table = _by_rows(scale.size, lambda j, k: np.exp(poisson.pmf(k, j + 1)))
    return labelled_table(table, scale, "poisson")


def get_exponential_soft_labels(
    J: int, p: float = 1.0, tau: float = 1.0, *, classes: Iterable[object] | None = None
) -> xr.DataArray:
    """Soft labels from the softmax of ``-abs(k - j) ** p / tau``.

    Parameters
    ----------
    J : int
        The number of classes, at least 2.
    p, tau : float, default 1
        The exponent and the temperature, both positive.
    classes : sequence, optional
        The J class labels, in order. By default 0 to J - 1.

    Returns
    -------
    xarray.DataArray
        ``(true_class, class)``, with rows that sum to 1.

    Examples
    --------
    >>> get_exponential_soft_labels(3, p=2).values[0].round(3)
    array([0.721, 0.265, 0.013])
    """
    scale = table_scale(J, classes)
    p, tau = number(p, "p", 0, math.inf, "()"), number(tau, "tau", 0, math.inf, "()")
    with np.errstate(over="ignore", under="ignore"):
        # The root overflows later than the power.
        root = np.abs(np.arange(1.0 - scale.size, scale.size)) ** (p / 2)
        by_offset = np.exp(-root / tau * root)
        by_offset[scale.size - 1] = 1
        rows = np.lib.stride_tricks.sliding_window_view(by_offset, scale.size)[::-1]
        table = rows * (1 / rows.sum(axis=1, keepdims=True))
    return labelled_table(table, scale, "exponential", p=p, tau=tau)


def get_geometric_soft_labels(
    J: int, alphas: ArrayLike = 0.1, *, classes: Iterable[object] | None = None
) -> xr.DataArray:
    """Soft labels that keep 1 - alpha, and spread alpha in a geometric series of ratio alpha.

    Parameters
    ----------
    J : int
        The number of classes, at least 2.
    alphas : float or sequence, default 0.1
        One alpha in [0, 1], one for each class, or an ``(alpha, F_l, F_r)`` for each class, where
        the shares ``F_l + F_r = 1`` of alpha go left and right. An end class gives all of alpha
        to its one side.
    classes : sequence, optional
        The J class labels, in order. By default 0 to J - 1.

    Returns
    -------
    xarray.DataArray
        ``(true_class, class)``, with rows that sum to 1.

    Examples
    --------
    >>> get_geometric_soft_labels(3, 0.25).values
    array([[0.75 , 0.2  , 0.05 ],
           [0.125, 0.75 , 0.125],
           [0.05 , 0.2  , 0.75 ]])
    """
    scale = table_scale(J, classes)
    J = scale.size
    shapes = {(): "one number", (J,): f"{J} numbers", (J, 3): f"{J} triples (alpha, F_l, F_r)"}
    given = parameter_array(alphas, "alphas", shapes)
    columns = np.full((J, 1), given) if given.ndim == 0 else given.reshape(J, -1)
    require(((columns >= 0) & (columns <= 1)).all(axis=1), columns, "alphas must be in [0, 1]")
    left_shares = np.full(J, np.nan)
    if given.ndim == 2:
        total = given[:, 1] + given[:, 2]
        slack = 1e-6 if getattr(alphas, "dtype", None) == np.float32 else 1e-9
        require(abs(total - 1) <= slack, given, "in alphas, F_l + F_r must be 1")
        left_shares = given[:, 1] / total
    table = geometric_table(columns[:, 0], left_shares)
    return labelled_table(table, scale, "geometric", alphas=given if given.ndim else float(given))


def _by_rows(
    J: int, weights: Callable[[np.ndarray, np.ndarray], np.ndarray], mirrored: bool = False
) -> np.ndarray:
    """The normalised table of `weights(j, k)`, in blocks: scipy.stats makes many temporaries."""
    table, step = np.empty((J, J)), max(1, (1 << 14) // J)
    computed = (J + 1) // 2 if mirrored else J
    for start in range(0, computed, step):
        stop = min(start + step, computed)
        block = weights(np.arange(start, stop)[:, None], np.arange(J))
        np.divide(block, block.sum(axis=1, keepdims=True), out=table[start:stop])
    table[computed:] = table[: J - computed][::-1, ::-1]
    return table
