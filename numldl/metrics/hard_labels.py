"""Metrics of one class a sample: a value for each row, or a finish of sums by class."""

import math
from functools import partial
from typing import Unpack

import numpy as np
import xarray as xr
from numpy import ndarray as Floats

from .._input.arrays import Data
from .._input.keywords import RowKeywords, ScoreKeywords
from .._kernels.graph.expressions import WIDTH, Expr
from .._kernels.graph.kinds import Side
from .._kernels.simd.values import equal, where, widen
from ..scoring.decorator import Sizes, metric
from ..scoring.definition import AUTO, CLASS_DIMS, EACH_CLASS, HARD_LABEL, L_LESS_1, Key, Sum
from ..scoring.request.parse import Average


def _hit(u: Side, v: Side) -> Expr:
    return where(equal(u.top, v.top), 1.0, 0.0)


def _distance(u: Side, v: Side) -> Expr:
    return abs(u.step - v.step)


def _within(u: Side, v: Side, steps: Expr | float) -> Expr:
    return where(_distance(u, v) <= steps, 1.0, 0.0)


_BY_TRUE = Key("true class", ("class",), lambda u, v: u.top)
_BY_PREDICTED = Key("predicted class", ("class",), lambda u, v: v.top)
_BY_BOTH = Key("both classes", CLASS_DIMS, lambda u, v: widen(u.top) * WIDTH + v.top)

TRUE = Sum("true", lambda u, v: 1.0, _BY_TRUE)
PREDICTED = Sum("predicted", lambda u, v: 1.0, _BY_PREDICTED)
HITS = Sum("hits", _hit, _BY_TRUE)
DISTANCE = Sum("distance", _distance, _BY_TRUE)
SQUARED_DISTANCE = Sum("squared_distance", lambda u, v: _distance(u, v) ** 2)
CELLS = Sum("cells", lambda u, v: 1.0, _BY_BOTH)

_COUNTS = (TRUE, PREDICTED, HITS)
_SPREADS = (TRUE, PREDICTED, SQUARED_DISTANCE)
# In sets, each class is a yes or a no of its own.
_SET_COUNTS = (
    Sum("true", lambda u, v: u.key, EACH_CLASS),
    Sum("predicted", lambda u, v: v.key, EACH_CLASS),
    Sum("hits", lambda u, v: u.key * v.key, EACH_CLASS),
    Sum("absent", lambda u, v: 1.0 - u.key, EACH_CLASS),
)
_AVERAGES = {"average": (AUTO, "macro", "weighted", "micro", "binary", None)}


def of_label_rows(y: Data, y_pred: Data, **options: Unpack[ScoreKeywords]) -> xr.DataArray:
    raise NotImplementedError


def of_labels(y: Data, y_pred: Data, **options: Unpack[RowKeywords]) -> xr.DataArray:
    raise NotImplementedError


def _with_average(
    y: Data, y_pred: Data, *, average: Average = "auto", **options: Unpack[RowKeywords]
) -> xr.DataArray:
    """
    average : {"auto", "macro", "weighted", "micro", "binary"} or None, default "auto"
        "macro" is the plain mean over the classes, and "weighted" weights them by their true
        counts. "micro" pools the counts. "binary" is the second of two classes. "auto" is "binary"
        with a binary kind, and otherwise "macro". None gives a dim ``class``.

        An average is over the classes that are present on either side, or for sets over all, but
        never over that of ``ignore_index``. In it an undefined ratio counts 0, unless all are
        undefined. Otherwise such a ratio is NaN.
    """
    raise NotImplementedError


_rate = partial(
    metric,
    sums=_COUNTS,
    sums_of_sets=_SET_COUNTS,
    choices=_AVERAGES,
    needs=("counted",),
    interval="table",
)


def _with_k(y: Data, y_pred: Data, k: Sizes = 1, **options: Unpack[ScoreKeywords]) -> xr.DataArray:
    """
    k : int or sequence of int, default 1
        The most steps off. Several give a dim ``k``.
    """
    raise NotImplementedError


@metric(of_label_rows, HARD_LABEL, "high", (0, 1), "scikit-learn")
def accuracy(u: Side, v: Side) -> Expr:
    r"""The share of samples whose class is right.

    .. math:: \mathrm{mean}_i \, [y_i = \hat y_i]

    >>> accuracy([0, 0, 1, 2], [0, 1, 1, 0]).item()
    0.5
    """
    return _hit(u, v)


@metric(of_label_rows, HARD_LABEL, "high", (0, 1), "dlordinal")
def accuracy_off1(u: Side, v: Side) -> Expr:
    r"""The share of samples that are at most one class off.

    .. math:: \mathrm{mean}_i \, [|y_i - \hat y_i| \le 1]

    Integer labels are their own positions, unless a class coordinate or ``classes`` gives the
    scale.

    >>> accuracy_off1([0, 0, 1, 2], [0, 1, 1, 0]).item()
    0.75
    """
    return _within(u, v, 1.0)


@metric(_with_k, HARD_LABEL, "high", (0, 1), "common usage", size_keyword="k", default_size=1)
def accuracy_off(u: Side, v: Side, k: Expr) -> Expr:
    r"""The share of samples that are at most k classes off: age estimation's cumulative score.

    .. math:: \mathrm{mean}_i \, [|y_i - \hat y_i| \le k]

    Integer labels are their own positions, unless a class coordinate or ``classes`` gives the
    scale.

    >>> accuracy_off([20, 31, 45, 60], [22, 38, 45, 55], 5).item()
    0.75
    """
    return _within(u, v, k)


@metric(of_label_rows, HARD_LABEL, "low", (0, L_LESS_1), "common usage")
def label_mae(u: Side, v: Side) -> Expr:
    r"""The mean distance in class steps between the true class and the predicted one.

    .. math:: \mathrm{mean}_i \, |y_i - \hat y_i|

    Integer labels are their own positions, unless a class coordinate or ``classes`` gives the
    scale.

    >>> label_mae([0, 0, 1, 2], [0, 1, 1, 0]).item()
    0.75
    """
    return _distance(u, v)


@_rate(_with_average, HARD_LABEL, "high", (0, 1), "scikit-learn")
def precision(average: str | None, counted: Floats, **sums: Floats) -> Floats:
    r"""Precision of each class, or its average.

    .. math:: \frac{TP_c}{TP_c + FP_c}

    >>> precision([0, 0, 1, 2], [0, 1, 1, 0]).round(4).item()
    0.3333
    """
    return _average(sums["hits"], sums["predicted"], sums, counted, average)


@_rate(_with_average, HARD_LABEL, "high", (0, 1), "scikit-learn")
def sensitivity(average: str | None, counted: Floats, **sums: Floats) -> Floats:
    r"""Sensitivity (recall) of each class, or its average.

    .. math:: \frac{TP_c}{TP_c + FN_c}

    >>> sensitivity([0, 0, 1, 2], [0, 1, 1, 0]).item()
    0.5
    """
    return _average(sums["hits"], sums["true"], sums, counted, average)


@_rate(_with_average, HARD_LABEL, "high", (0, 1))
def specificity(average: str | None, counted: Floats, **sums: Floats) -> Floats:
    r"""Specificity of each class, or its average.

    .. math:: \frac{TN_c}{TN_c + FP_c}

    >>> specificity([0, 0, 1, 2], [0, 1, 1, 0]).round(4).item()
    0.7222
    """
    return _specificity(sums, counted, average)


@_rate(_with_average, HARD_LABEL, "high", (0, 1), "scikit-learn", binary_by_custom=True)
def f1_score(average: str | None, counted: Floats, **sums: Floats) -> Floats:
    r"""The harmonic mean of each class's precision and sensitivity, or its average.

    .. math:: \frac{2 TP_c}{2 TP_c + FP_c + FN_c}

    For two classes without a binary kind, say which ``average`` is meant.

    >>> f1_score([0, 0, 1, 2], [0, 1, 1, 0]).round(4).item()
    0.3889
    """
    return _average(2 * sums["hits"], sums["true"] + sums["predicted"], sums, counted, average)


@metric(
    of_labels,
    HARD_LABEL,
    "high",
    (-1, 1),
    sums=_COUNTS,
    sums_of_sets=_SET_COUNTS,
    needs=("counted", "binary"),
    interval="table",
)
def youden_index(counted: Floats, binary: str = "", **sums: Floats) -> Floats:
    r"""Youden's index.

    .. math:: \mathrm{sensitivity} + \mathrm{specificity} - 1

    >>> youden_index([0, 0, 1, 2], [0, 1, 1, 0]).round(4).item()
    0.2222
    """
    average = "binary" if binary else "macro"
    recall = _average(sums["hits"], sums["true"], sums, counted, average)
    return recall + _specificity(sums, counted, average) - 1


@metric(
    of_labels,
    HARD_LABEL,
    "high",
    (0, 1),
    "dlordinal",
    sums=(TRUE, HITS),
    sums_of_sets=_SET_COUNTS[::2],
)
def minimum_sensitivity(true: Floats, hits: Floats) -> Floats:
    r"""The sensitivity of the worst class.

    .. math:: \min_c \frac{TP_c}{TP_c + FN_c}

    The minimum is over the true classes present.

    >>> minimum_sensitivity([0, 0, 1, 2], [0, 1, 1, 0]).item()
    0.0
    """
    return np.fmin.reduce(hits / true, -1, initial=np.nan)


@metric(
    of_labels,
    HARD_LABEL,
    "low",
    (0, L_LESS_1),
    "dlordinal",
    sums=(TRUE, DISTANCE),
    interval="table",
)
def amae(true: Floats, distance: Floats) -> Floats:
    r"""The mean distance in class steps, averaged over the true classes present.

    .. math:: \mathrm{mean}_c \, \mathrm{mean}_{i : y_i = c} \, |y_i - \hat y_i|

    Integer labels are their own positions, unless a class coordinate or ``classes`` gives the
    scale.

    >>> amae([0, 0, 1, 2], [0, 1, 1, 0]).round(4).item()
    0.8333
    """
    return np.sum(distance / true, -1, where=true > 0) / np.sum(true > 0, -1)


@metric(of_labels, HARD_LABEL, "low", (0, L_LESS_1), "dlordinal", sums=(TRUE, DISTANCE))
def mmae(true: Floats, distance: Floats) -> Floats:
    r"""The mean distance in class steps of the worst true class.

    .. math:: \max_c \, \mathrm{mean}_{i : y_i = c} \, |y_i - \hat y_i|

    Integer labels are their own positions, unless a class coordinate or ``classes`` gives the
    scale.

    >>> mmae([0, 0, 1, 2], [0, 1, 1, 0]).item()
    2.0
    """
    return np.max(distance / true, -1, where=true > 0, initial=0)


@metric(
    of_labels,
    HARD_LABEL,
    "high",
    (-1, 1),
    "scikit-learn",
    sums=_SPREADS,
    needs=("steps",),
    interval="table",
)
def quadratic_weighted_kappa(
    true: Floats, predicted: Floats, squared_distance: Floats, steps: Floats
) -> Floats:
    r"""Cohen's kappa with quadratic weights: agreement beyond chance.

    .. math::

        1 - \frac{\mathrm{mean}_i \, (y_i - \hat y_i)^2}
        {\mathrm{mean}_{i, k} \, (y_i - \hat y_k)^2}

    Integer labels are their own positions, unless a class coordinate or ``classes`` gives the
    scale. One class alone gives NaN.

    >>> quadratic_weighted_kappa([0, 0, 1, 2], [0, 1, 1, 0]).round(4).item()
    -0.25
    """
    # By chance, the mean squared distance is the two variances plus the squared gap of the means.
    mass = true.sum(-1)
    shares = np.stack([true, predicted]) / mass[..., None]
    means = (shares * steps).sum(-1, keepdims=True)
    chance = (shares * (steps - means) ** 2).sum((0, -1)) + (means[0] - means[1])[..., 0] ** 2
    one_class = np.sum(true + predicted > 0, -1) == 1
    return np.where(one_class, np.nan, 1 - squared_distance / mass / chance)


@metric(of_labels, HARD_LABEL, "high", (-1, 1), "scikit-learn", sums=_COUNTS, interval="table")
def matthews_corrcoef(true: Floats, predicted: Floats, hits: Floats) -> Floats:
    r"""The correlation of the true and the predicted classes, each as a row of 0 and 1.

    .. math::

        \frac{\mathrm{accuracy} - \sum_c t_c p_c}{\sqrt{(1 - \sum_c t_c^2)(1 - \sum_c p_c^2)}}

    :math:`t_c` and :math:`p_c` are a class's true and predicted shares. If either side has one
    class alone, it is 0.

    >>> matthews_corrcoef([0, 0, 1, 2], [0, 1, 1, 0]).round(4).item()
    0.2236
    """
    mass = true.sum(-1, keepdims=True)
    t, p = true / mass, predicted / predicted.sum(-1, keepdims=True)
    spread = np.sqrt((t * (1 - t)).sum(-1) * (p * (1 - p)).sum(-1))
    return np.where(spread > 0, (hits / mass - t * p).sum(-1) / spread, 0)


@metric(
    of_labels, HARD_LABEL, "high", (0, math.inf), "scikit-learn", sums=(CELLS,), dims=CLASS_DIMS
)
def confusion_matrix(cells: Floats) -> Floats:
    r"""Count the samples, or sum their weights, by true and predicted class.

    All counts are NaN if a sample is missing, unless ``skipna``.
    :func:`plot_confusion_matrix` draws it.

    >>> confusion_matrix(["cat", "cat", "dog"], ["cat", "dog", "dog"]).values
    array([[1., 1.],
           [0., 1.]])
    """
    return cells


@metric(
    of_labels,
    HARD_LABEL,
    "high",
    (0, 1),
    "dlordinal",
    sums=_COUNTS,
    needs=("steps", "counted"),
    interval="table",
)
def mes(true: Floats, predicted: Floats, hits: Floats, steps: Floats, counted: Floats) -> Floats:
    r"""The mean sensitivity of the two extreme classes.

    .. math:: \frac{S_1 + S_l}{2}

    Those are the first and the last on the scale that are present on either side. One that is only
    predicted counts 0.

    >>> mes([0, 0, 1, 2], [0, 1, 1, 2]).item()
    0.75
    """
    return _of_extremes(true, predicted * counted, hits, steps).mean(0)


@metric(
    of_labels,
    HARD_LABEL,
    "high",
    (0, 1),
    "dlordinal",
    sums=_COUNTS,
    needs=("steps", "counted"),
    interval="table",
)
def gmes(true: Floats, predicted: Floats, hits: Floats, steps: Floats, counted: Floats) -> Floats:
    r"""The geometric mean of the sensitivities of the two extreme classes.

    .. math:: \sqrt{S_1 S_l}

    The classes are those of :func:`mes`.

    >>> gmes([0, 0, 1, 2], [0, 1, 1, 2]).round(4).item()
    0.7071
    """
    return np.sqrt(_of_extremes(true, predicted * counted, hits, steps).prod(0))


def _of_extremes(true: Floats, predicted: Floats, hits: Floats, steps: Floats) -> Floats:
    if not len(steps):
        return np.full((2, *true.shape[:-1]), np.nan)
    present = true + predicted > 0
    recall = np.where(true > 0, hits / true, 0)
    ends = [np.where(present, x, np.inf).argmin(-1, keepdims=True) for x in (steps, -steps)]
    return np.stack([np.take_along_axis(recall, end, -1)[..., 0] for end in ends])


def _specificity(sums: dict[str, Floats], counted: Floats, average: str | None) -> Floats:
    true, false_alarms = sums["true"], sums["predicted"] - sums["hits"]
    negatives = sums["absent"] if "absent" in sums else true.sum(-1, keepdims=True) - true
    return _average(np.maximum(negatives - false_alarms, 0), negatives, sums, counted, average)


def _average(
    part: Floats, whole: Floats, sums: dict[str, Floats], counted: Floats, average: str | None
) -> Floats:
    if average is None or average == "binary":
        ratios = np.where(counted, part / whole, np.nan)
        return ratios if average is None else ratios[..., 1]
    included = counted & ((sums["true"] + sums["predicted"] > 0) | ("absent" in sums))
    if average == "micro":
        return np.sum(part, -1, where=included) / np.sum(whole, -1, where=included)
    weights, defined = sums["true"] if average == "weighted" else included, included & (whole > 0)
    mean = np.sum(weights * (part / whole), -1, where=defined) / weights.sum(-1)
    return np.where(defined.any(-1), mean, np.nan)
