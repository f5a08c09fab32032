"""Metrics of one class a sample."""

from __future__ import annotations

from typing import Any, Unpack

import xarray as xr

from .._checks import fits_in_memory
from .._labelled.blocks import reduce_blocks
from .._labelled.results import axis, labelled_result
from .options import LabelOptions, check_keywords
from .registry import HARD_LABEL, metric
from .scoring import kept_dims, prepare, score_one
from .selection import request


@metric(HARD_LABEL, "high", "[0, 1]", "scikit-learn")
def accuracy(y: Any, y_pred: Any, **options: Unpack[LabelOptions]) -> xr.DataArray:
    r"""The share of samples whose class is right.

    .. math:: \mathrm{mean}_i \, [y_i = \hat y_i]

    Examples
    --------
    >>> accuracy([0, 0, 1, 2], [0, 1, 1, 0]).item()
    0.5
    """
    return score_one("accuracy", y, y_pred, options)


@metric(HARD_LABEL, "high", "[0, 1]", "scikit-learn")
def precision(y: Any, y_pred: Any, **options: Unpack[LabelOptions]) -> xr.DataArray:
    r"""Precision, averaged over the classes.

    .. math:: \mathrm{mean}_c \frac{TP_c}{TP_c + FP_c}

    The mean is over the classes present on either side, and an undefined ratio counts 0.

    Examples
    --------
    >>> precision([0, 0, 1, 2], [0, 1, 1, 0]).round(4).item()
    0.3333
    """
    return score_one("precision", y, y_pred, options)


@metric(HARD_LABEL, "high", "[0, 1]", "scikit-learn")
def sensitivity(y: Any, y_pred: Any, **options: Unpack[LabelOptions]) -> xr.DataArray:
    r"""Sensitivity (recall), averaged over the classes.

    .. math:: \mathrm{mean}_c \frac{TP_c}{TP_c + FN_c}

    The mean is over the classes present on either side, and an undefined ratio counts 0.

    Examples
    --------
    >>> sensitivity([0, 0, 1, 2], [0, 1, 1, 0]).item()
    0.5
    """
    return score_one("sensitivity", y, y_pred, options)


@metric(HARD_LABEL, "high", "[0, 1]")
def specificity(y: Any, y_pred: Any, **options: Unpack[LabelOptions]) -> xr.DataArray:
    r"""Specificity, averaged over the classes.

    .. math:: \mathrm{mean}_c \frac{TN_c}{TN_c + FP_c}

    The mean is over the classes present on either side, and an undefined ratio counts 0.

    Examples
    --------
    >>> specificity([0, 0, 1, 2], [0, 1, 1, 0]).round(4).item()
    0.7222
    """
    return score_one("specificity", y, y_pred, options)


@metric(HARD_LABEL, "high", "[-1, 1]")
def youden_index(y: Any, y_pred: Any, **options: Unpack[LabelOptions]) -> xr.DataArray:
    r"""Youden's index.

    .. math:: \mathrm{sensitivity} + \mathrm{specificity} - 1

    Examples
    --------
    >>> youden_index([0, 0, 1, 2], [0, 1, 1, 0]).round(4).item()
    0.2222
    """
    return score_one("youden_index", y, y_pred, options)


@metric(HARD_LABEL, "high", "[0, 1]", "dlordinal")
def minimum_sensitivity(y: Any, y_pred: Any, **options: Unpack[LabelOptions]) -> xr.DataArray:
    r"""The sensitivity of the worst class.

    .. math:: \min_c \frac{TP_c}{TP_c + FN_c}

    The minimum is over the true classes present.

    Examples
    --------
    >>> minimum_sensitivity([0, 0, 1, 2], [0, 1, 1, 0]).item()
    0.0
    """
    return score_one("minimum_sensitivity", y, y_pred, options)


@metric(HARD_LABEL, "high", "[0, 1]", "dlordinal")
def accuracy_off1(y: Any, y_pred: Any, **options: Unpack[LabelOptions]) -> xr.DataArray:
    r"""The share of samples that are at most one class off.

    .. math:: \mathrm{mean}_i \, [|y_i - \hat y_i| \le 1]

    Integer labels are their own positions, unless a class coordinate or ``classes`` gives the
    scale.

    Examples
    --------
    >>> accuracy_off1([0, 0, 1, 2], [0, 1, 1, 0]).item()
    0.75
    """
    return score_one("accuracy_off1", y, y_pred, options)


@metric(HARD_LABEL, "low", "[0, l - 1]", "dlordinal")
def amae(y: Any, y_pred: Any, **options: Unpack[LabelOptions]) -> xr.DataArray:
    r"""The mean distance in class steps, averaged over the true classes present.

    .. math:: \mathrm{mean}_c \, \mathrm{mean}_{i : y_i = c} \, |y_i - \hat y_i|

    Integer labels are their own positions, unless a class coordinate or ``classes`` gives the
    scale.

    Examples
    --------
    >>> amae([0, 0, 1, 2], [0, 1, 1, 0]).round(4).item()
    0.8333
    """
    return score_one("amae", y, y_pred, options)


@metric(HARD_LABEL, "low", "[0, l - 1]", "dlordinal")
def mmae(y: Any, y_pred: Any, **options: Unpack[LabelOptions]) -> xr.DataArray:
    r"""The mean distance in class steps of the worst true class.

    .. math:: \max_c \, \mathrm{mean}_{i : y_i = c} \, |y_i - \hat y_i|

    Integer labels are their own positions, unless a class coordinate or ``classes`` gives the
    scale.

    Examples
    --------
    >>> mmae([0, 0, 1, 2], [0, 1, 1, 0]).item()
    2.0
    """
    return score_one("mmae", y, y_pred, options)


@metric(HARD_LABEL, "high", "[-1, 1]", "scikit-learn")
def quadratic_weighted_kappa(y: Any, y_pred: Any, **options: Unpack[LabelOptions]) -> xr.DataArray:
    r"""Cohen's kappa with quadratic weights: agreement beyond chance.

    .. math::

        1 - \frac{\mathrm{mean}_i \, (y_i - \hat y_i)^2}
        {\mathrm{mean}_{i, k} \, (y_i - \hat y_k)^2}

    Integer labels are their own positions, unless a class coordinate or ``classes`` gives the
    scale. One class alone gives NaN.

    Examples
    --------
    >>> quadratic_weighted_kappa([0, 0, 1, 2], [0, 1, 1, 0]).round(4).item()
    -0.25
    """
    return score_one("quadratic_weighted_kappa", y, y_pred, options)


def confusion_matrix(y: Any, y_pred: Any, **options: Unpack[LabelOptions]) -> xr.DataArray:
    """Count the samples by true and predicted class.

    Parameters
    ----------
    y, y_pred : array_like, Series, DataFrame or DataArray
        The true and the predicted labels, of any type, or distributions, whose argmax counts.
    **options
        As in :func:`accuracy`.

    Returns
    -------
    xarray.DataArray
        ``(true_class, class)`` counts or summed weights, in float64. All are NaN if a sample is
        missing, unless ``skipna``.

    Examples
    --------
    >>> confusion_matrix(["cat", "cat", "dog"], ["cat", "dog", "dog"]).values
    array([[1., 1.],
           [0., 1.]])
    """
    check_keywords(options, LabelOptions)
    pair, job = prepare(("y", "y_pred"), y, y_pred, (request("accuracy"),), **options)
    size = pair.scale.size
    fits_in_memory(
        24 * size**2,
        f"a confusion matrix of {size:,} classes",
        "The other hard-label metrics need none.",
    )
    cells = reduce_blocks(
        job.confusion, pair.arrays, pair.reduced, size**2 + 1, job.finish_confusion, size**2
    )
    axes = [axis(dim, pair.scale.index) for dim in ("true_class", "class")]
    dims = (*kept_dims(pair), "true_class", "class")
    data = cells.reshape(*cells.shape[:-1], size, size)
    return labelled_result(
        data, dims, pair.labels, axes, "confusion_matrix", {"skipna": int(job.settings.skipna)}
    )
