"""Metrics that compare the rows with each other: areas under curves, and correlations."""

from functools import partial
from typing import Unpack

import numpy as np
import xarray as xr
from numpy import ndarray as Floats

from .._input.arrays import Data
from .._input.keywords import RowKeywords
from .._kernels.curves import areas, centred_ranks
from .._kernels.graph.expressions import CLASS_VALUE, Expr, Pick, total
from .._kernels.graph.kinds import Labels, Side
from .._kernels.simd.values import widen
from .._threads import PARALLEL_WORK, in_parts
from ..scoring.decorator import metric, of_totals
from ..scoring.definition import AUTO, MASS, GivenRows, Ranking, Sum
from ..scoring.request.parse import Average

_LOGITS = ("logits", "log_probabilities")


def _by_class(x: GivenRows, class_values: Floats, ranked: bool) -> Floats:
    """(class, row) probabilities. If they are only to be `ranked`, log-odds stay free of ties."""
    (values, kind), width = x, len(class_values)
    if kind == "labels":
        members = np.zeros((width, len(values)), np.float32 if ranked else bool)
        members[values[:, 0].astype(np.intp), np.arange(len(values))] = 1
        return members
    if kind == "binary":
        values = values.astype(np.float64, copy=False)
        return np.stack([-values[:, 0] if ranked else 1.0 - values[:, 0], values[:, 0]])
    if kind == "binary_logits":
        values = np.minimum(0, values * [-1.0, 1.0])
    narrow = kind == "probabilities" and values.itemsize <= 4
    result = np.empty(values.shape[::-1], np.float32 if narrow else np.float64)

    def fill(rows: slice) -> None:
        slab = values[rows] if kind == "probabilities" else values[rows].astype(np.float64)
        if kind == "counts":
            slab = slab / slab.sum(1, keepdims=True)
        elif kind != "probabilities":
            slab = _from_logits(slab, ranked)
        result[:, rows] = slab.T

    in_parts(fill, len(values), max(64, PARALLEL_WORK // width))
    return result


@np.errstate(divide="ignore", over="ignore", under="ignore")
def _from_logits(logits: Floats, to_odds: bool) -> Floats:
    shifted = logits - logits.max(1, keepdims=True)
    exponentials, top = np.exp(shifted), np.arange(logits.shape[1]) == shifted.argmax(1)[:, None]
    if not to_odds:
        return exponentials / exponentials.sum(1, keepdims=True)
    if logits.shape[1] == 2:
        return shifted - shifted[:, ::-1]
    rest = np.where(top, 0, exponentials).sum(1, keepdims=True)
    return shifted - np.log(np.where(top, rest, rest + (1 - exponentials)))


def _of_second(x: GivenRows, class_values: Floats, ranked: bool) -> Floats:
    if x.kind == "binary" or (ranked and x.kind == "binary_logits"):
        return x.values.T.astype(np.result_type(x.values, np.float32))
    if x.kind == "labels" and not ranked:
        return x.values.T == 1
    return _by_class(x, class_values, ranked)[1:].copy()


def _average(values: Floats, yes: Floats, average: str | None) -> Floats:
    if average is None or average in ("micro", "binary"):
        return values
    used = ~np.isnan(values)
    weights = used * yes if average == "weighted" else used
    return np.sum(weights * values, -1, where=used) / weights.sum(-1)


def _averaged(
    D: Data, D_pred: Data, *, average: Average = "auto", **options: Unpack[RowKeywords]
) -> xr.DataArray:
    """
    average : {"auto", "macro", "weighted", "micro", "binary"} or None, default "auto"
        As in :func:`f1_score`, but a class on which the area is undefined takes no part.
    """
    raise NotImplementedError


_area_metric = partial(
    metric,
    sums={
        "macro": (Ranking("curves", _by_class, areas, 4, of_classes=True, each_class=True),),
        "micro": (Ranking("curves", _by_class, areas, 4, of_classes=True),),
        "binary": (Ranking("curves", _of_second, areas, 4),),
    },
    choices={"average": (AUTO, "macro", "weighted", "micro", "binary", None)},
)


@_area_metric(_averaged, "across rows", "high", "[0, 1]", "scikit-learn")
def roc_auc(curves: Floats, average: str | None) -> Floats:
    r"""The area under the ROC curve of each class against the rest, or its average.

    .. math::

        \frac{\sum_{i, k} u_{ic} (1 - u_{kc})
        \left( [v_{ic} > v_{kc}] + [v_{ic} = v_{kc}] / 2 \right)}
        {\sum_{i, k} u_{ic} (1 - u_{kc})}

    A soft target counts as positive with weight u and as negative with 1 - u. It is undefined for a
    class without both. The rows are ranked, so it holds a number for each row and class, or two
    with soft targets.

    >>> roc_auc([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8], pred_kind="binary").item()
    0.75
    """
    area, _, yes, no = np.moveaxis(curves, -1, 0)
    return _average(area / yes / no, yes, average)


@_area_metric(_averaged, "across rows", "high", "[0, 1]", "scikit-learn")
def average_precision(curves: Floats, average: str | None) -> Floats:
    r"""The mean precision at the scores of a class's rows, or its average over the classes.

    .. math::

        \frac{1}{\sum_i u_{ic}} \sum_i u_{ic}
        \frac{\sum_k u_{kc} [v_{kc} \ge v_{ic}]}{\sum_k [v_{kc} \ge v_{ic}]}

    It is undefined for a class that is never true. Soft targets and memory are as in
    :func:`roc_auc`.

    >>> average_precision([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8], pred_kind="binary").round(4).item()
    0.8333
    """
    _, area, yes, _ = np.moveaxis(curves, -1, 0)
    return _average(area / yes, yes, average)


def _value(x: Side) -> Expr:
    """The expected class value."""
    return Pick(CLASS_VALUE, x.top) if isinstance(x, Labels) else total(widen(x.p) * CLASS_VALUE)


_MOMENTS = (
    MASS,
    Sum("x", lambda u, v: _value(u)),
    Sum("y", lambda u, v: _value(v)),
    Sum("xx", lambda u, v: _value(u) ** 2),
    Sum("yy", lambda u, v: _value(v) ** 2),
    Sum("xy", lambda u, v: _value(u) * _value(v)),
)


@metric(of_totals, "across rows", "high", "[-1, 1]", "SciPy", sums=_MOMENTS, takes_labels=True)
def plcc(mass: Floats, **sums: Floats) -> Floats:
    r"""Pearson's correlation, across the samples, of the two expected class values.

    .. math:: \mathrm{corr}_i \left( \sum_j c_j u_{ij}, \sum_j c_j v_{ij} \right)

    The class values are those of :func:`mean_absolute_error`. It is undefined if a side's are the
    same throughout, to 1e-5 of their distance from the lowest class.

    >>> plcc([0, 1, 2], [[0.8, 0.2, 0.0], [0.2, 0.6, 0.2], [0.2, 0.4, 0.4]]).round(4).item()
    0.9449
    """
    x, y, xx, yy, xy = (sums[name] / mass for name in ("x", "y", "xx", "yy", "xy"))
    varies = (xx - x * x > 1e-10 * xx) & (yy - y * y > 1e-10 * yy)
    spread = np.sqrt(xx - x * x) * np.sqrt(yy - y * y)
    return np.where(varies, np.clip((xy - x * y) / spread, -1, 1), np.nan)


def _expected(x: GivenRows, class_values: Floats, ranked: bool) -> Floats:
    """(1, row) expected class values, cut to 40 bits so that those tie which differ by rounding."""
    values, kind = x
    if kind == "labels":
        return class_values[values.T.astype(np.intp)]
    if kind.startswith("binary"):
        return values.T * np.sign(class_values[1] - class_values[0])
    result = np.empty((1, len(values)))
    factors = np.stack([class_values, np.ones(len(class_values))], 1)

    def fill(rows: slice) -> None:
        slab = values[rows].astype(np.float64, copy=False)
        weighted, whole = ((_from_logits(slab, False) if kind in _LOGITS else slab) @ factors).T
        result[0, rows] = (((weighted / whole).view(np.int64) + 4096) & -8192).view(np.float64)

    in_parts(fill, len(values), max(64, PARALLEL_WORK // len(factors)))
    return result


def _rank_products(x: Floats, y: Floats, weights: Floats | None, starts: Floats) -> Floats:
    x, y = (centred_ranks(column, weights, starts) for column in (x, y))
    wx, wy = (x, y) if weights is None else (weights * x, weights * y)
    return np.stack(
        [np.add.reduceat(a * b, starts[:-1]) for a, b in ((wx, y), (wx, x), (wy, y))], 1
    )


_PAIRS = Ranking("products", _expected, _rank_products, 3, ordinal=True)


@metric(of_totals, "across rows", "high", "[-1, 1]", "SciPy", sums=(_PAIRS,), takes_labels=True)
def srcc(products: Floats) -> Floats:
    r"""Spearman's correlation, across the samples, of the two expected class values.

    .. math::

        \mathrm{corr}_i \left( \mathrm{rank} \sum_j c_j u_{ij},
        \mathrm{rank} \sum_j c_j v_{ij} \right)

    The class values are those of :func:`mean_absolute_error`. Values that agree to 12
    digits tie, and share their mean rank. The rows are ranked, so it holds two numbers for each.

    >>> srcc([0, 1, 2], [[0.8, 0.2, 0.0], [0.2, 0.6, 0.2], [0.2, 0.4, 0.4]]).item()
    1.0
    """
    xy, xx, yy = np.moveaxis(products, -1, 0)
    return np.clip(xy / np.sqrt(xx * yy), -1, 1)
