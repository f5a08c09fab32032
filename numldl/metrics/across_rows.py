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
from .._kernels.graph.kinds import Labels, Scores, Side
from .._kernels.simd.values import widen
from ..scoring.decorator import metric, of_totals
from ..scoring.definition import AUTO, MASS, Ranking, Sum
from ..scoring.request.parse import Average
from ._columns import by_class, expected_values, of_second_class


def _average(values: Floats, yes: Floats, average: str | None) -> Floats:
    if average is None or average in ("micro", "binary"):
        return values
    used = ~np.isnan(values)
    weights = used * yes if average == "weighted" else used
    return np.sum(weights * values, -1, where=used) / weights.sum(-1)


def _with_average(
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
        "macro": (Ranking("curves", by_class, areas, 4, of_classes=True, each_class=True),),
        "micro": (Ranking("curves", by_class, areas, 4, of_classes=True),),
        "binary": (Ranking("curves", of_second_class, areas, 4),),
    },
    choices={"average": (AUTO, "macro", "weighted", "micro", "binary", None)},
    takes="ranks",
)


@_area_metric(_with_average, "across rows", "high", (0, 1), "scikit-learn", interval="placements")
def roc_auc(curves: Floats, average: str | None) -> Floats:
    r"""The area under the ROC curve of each class against the rest, or its average.

    .. math::

        \frac{\sum_{i, k} u_{ic} (1 - u_{kc})
        \left( [v_{ic} > v_{kc}] + [v_{ic} = v_{kc}] / 2 \right)}
        {\sum_{i, k} u_{ic} (1 - u_{kc})}

    A soft target counts as positive with weight u and as negative with 1 - u. It is undefined for a
    class without both. A prediction of the kind ``"scores"`` is ranked as it is. The rows are
    ranked, so it holds a number for each row and class, or two with soft targets.

    >>> roc_auc([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8], pred_kind="binary").item()
    0.75
    """
    area, _, yes, no = np.moveaxis(curves, -1, 0)
    return _average(area / yes / no, yes, average)


@_area_metric(_with_average, "across rows", "high", (0, 1), "scikit-learn", binary_by_custom=True)
def average_precision(curves: Floats, average: str | None) -> Floats:
    r"""The mean precision at the scores of a class's rows, or its average over the classes.

    .. math::

        \frac{1}{\sum_i u_{ic}} \sum_i u_{ic}
        \frac{\sum_k u_{kc} [v_{kc} \ge v_{ic}]}{\sum_k [v_{kc} \ge v_{ic}]}

    It is undefined for a class that is never true. For two classes without a binary kind, say
    which ``average`` is meant. Soft targets, scores and memory are as in :func:`roc_auc`.

    >>> average_precision([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8], pred_kind="binary").round(4).item()
    0.8333
    """
    _, area, yes, _ = np.moveaxis(curves, -1, 0)
    return _average(area / yes, yes, average)


def _value(x: Side) -> Expr:
    """The expected class value, or a score as it is."""
    if isinstance(x, Scores):
        return widen(x.given)
    return Pick(CLASS_VALUE, x.top) if isinstance(x, Labels) else total(widen(x.p) * CLASS_VALUE)


_MOMENTS = (
    MASS,
    Sum("x", lambda u, v: _value(u)),
    Sum("y", lambda u, v: _value(v)),
    Sum("xx", lambda u, v: _value(u) ** 2),
    Sum("yy", lambda u, v: _value(v) ** 2),
    Sum("xy", lambda u, v: _value(u) * _value(v)),
)


@metric(of_totals, "across rows", "high", (-1, 1), "SciPy", sums=_MOMENTS, takes="values")
def plcc(mass: Floats, **sums: Floats) -> Floats:
    r"""Pearson's correlation, across the samples, of the two expected class values.

    .. math:: \mathrm{corr}_i \left( \sum_j c_j u_{ij}, \sum_j c_j v_{ij} \right)

    The class values are those of :func:`mean_absolute_error`. A side of the kind ``"scores"`` holds
    the values themselves. It is undefined if a side's values are the same throughout, to 1e-5 of
    their distance from the lowest class, or for scores from 0.

    >>> plcc([0, 1, 2], [[0.8, 0.2, 0.0], [0.2, 0.6, 0.2], [0.2, 0.4, 0.4]]).round(4).item()
    0.9449
    """
    x, y, xx, yy, xy = (sums[name] / mass for name in ("x", "y", "xx", "yy", "xy"))
    varies = (xx - x * x > 1e-10 * xx) & (yy - y * y > 1e-10 * yy)
    spread = np.sqrt(xx - x * x) * np.sqrt(yy - y * y)
    return np.where(varies, np.clip((xy - x * y) / spread, -1, 1), np.nan)


def _rank_products(x: Floats, y: Floats, weights: Floats | None, starts: Floats) -> Floats:
    x, y = (centred_ranks(column, weights, starts) for column in (x, y))
    wx, wy = (x, y) if weights is None else (weights * x, weights * y)
    return np.stack(
        [np.add.reduceat(a * b, starts[:-1]) for a, b in ((wx, y), (wx, x), (wy, y))], 1
    )


_PAIRS = Ranking("products", expected_values, _rank_products, 3, ordinal=True)


@metric(of_totals, "across rows", "high", (-1, 1), "SciPy", sums=(_PAIRS,), takes="values")
def srcc(products: Floats) -> Floats:
    r"""Spearman's correlation, across the samples, of the two expected class values.

    .. math::

        \mathrm{corr}_i \left( \mathrm{rank} \sum_j c_j u_{ij},
        \mathrm{rank} \sum_j c_j v_{ij} \right)

    The values are those of :func:`plcc`. Those that agree to 12 digits tie, or to 6 if they are
    the means of float32 rows, and share their mean rank. The rows are ranked, so it holds two
    numbers for each.

    >>> srcc([0, 1, 2], [[0.8, 0.2, 0.0], [0.2, 0.6, 0.2], [0.2, 0.4, 0.4]]).item()
    1.0
    """
    xy, xx, yy = np.moveaxis(products, -1, 0)
    return np.clip(xy / np.sqrt(xx * yy), -1, 1)
