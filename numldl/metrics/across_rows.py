"""Metrics that compare the rows with each other: areas under curves, and correlations."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeVar, Unpack

import numpy as np
import xarray as xr
from numpy import ndarray as Floats

from .._input.arrays import Data
from .._input.keywords import RowKeywords
from .._kernels.curves import areas, split
from .._kernels.graph.expressions import CLASS_VALUE, CLASS_VALUE_BOUND, Expr, Pick, largest, total
from .._kernels.graph.kinds import Labels, Side
from .._kernels.simd.values import widen
from .._threads import PARALLEL_WORK, in_parts, map_in_threads
from ..scoring.decorator import metric, of_totals
from ..scoring.definition import AUTO, MASS, Kept, Sum
from ..scoring.kept import GivenRows, Keeping, Piece, Pieces
from ..scoring.requests import Average

T = TypeVar("T")

_LOGITS = ("logits", "log_probabilities")
_NO_WEIGHTS = np.empty(0)


def _each(function: Callable[[int], T], n: int, work: int) -> list[T]:
    return list((map_in_threads if work > PARALLEL_WORK else map)(function, iter(range(n))))


def _by_class(x: GivenRows, width: int, ranked: bool) -> Floats:
    """(class, row) probabilities. If they are only to be `ranked`, log-odds stay free of ties."""
    values, kind = x
    if kind == "labels":
        return values[:, 0] == np.arange(width)[:, None]
    if kind == "binary":
        return np.stack([-values[:, 0] if ranked else 1.0 - values[:, 0], values[:, 0]])
    if kind == "binary_logits":
        values = np.minimum(0, values * [-1.0, 1.0])
    result = np.empty(values.shape[::-1], values.dtype if kind == "probabilities" else np.float64)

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


def _of_second(x: GivenRows, ranked: bool) -> Floats:
    if x.kind == "binary" or (ranked and x.kind == "binary_logits"):
        return x.values.T
    return x.values.T == 1 if x.kind == "labels" else _by_class(x, 2, ranked)[1:]


def _curves(second: bool, rows: Keeping) -> list[Piece]:
    """For each class, the sorted scores of its positive and its negative rows, with any weights."""
    read = _of_second if second else partial(_by_class, width=len(rows.class_values))
    truth, scores = read(rows.target, ranked=False), read(rows.pred, ranked=True)
    scores = scores if scores.dtype in ("=f4", "=f8") else scores.astype(np.float64)
    return _each(
        partial(_curve, truth, scores, rows.weights), len(truth), truth.size * (not second)
    )


def _curve(truth: Floats, scores: Floats, weights: Floats | None, j: int) -> Piece:
    share, column = truth[j], scores[j]
    if weights is None and (share.dtype == bool or ((share == 0) | (share == 1)).all()):
        halves = split(column, share.astype(bool, copy=False))
        _each(lambda i: halves[i].sort(), 2, len(column) * (len(truth) == 1))
        return halves[0], None, halves[1], None
    order = np.argsort(column)
    share, column = share[order].astype(np.float64).clip(0, 1), column[order]
    yes, no = (x if weights is None else x * weights[order] for x in (share, 1 - share))
    return column[yes > 0], yes[yes > 0], column[no > 0], no[no > 0]


def _joined(pieces: tuple[Piece, ...], at: int, weighted: bool) -> Iterator[Floats]:
    """The sorted scores at a place in some pieces, and then their weights."""
    columns = [np.asarray(piece[at]) for piece in pieces]
    scores = columns[0] if len(pieces) == 1 else np.concatenate(columns)
    if not weighted:
        yield from (scores if len(pieces) == 1 else np.sort(scores), _NO_WEIGHTS)
        return
    given = [piece[at + 1] for piece in pieces]
    weights = np.concatenate(
        [np.ones(len(x)) if w is None else w for x, w in zip(columns, given, strict=True)]
    )
    order = np.argsort(scores) if len(pieces) > 1 else slice(None)
    yield from (scores[order], weights[order])


@np.errstate(invalid="ignore", divide="ignore", under="ignore")
def _areas(curves: Floats, i: int) -> Floats:
    """The two areas of a curve, and the logarithm of its positive weight."""
    if not (pieces := curves[i].of):
        return np.array([np.nan, np.nan, -np.inf])
    weighted = any(piece[1] is not None for piece in pieces)
    (yes, of_yes), (no, of_no) = (_joined(pieces, at, weighted) for at in (0, 2))
    n_yes, n_no, unit = np.float64(len(yes)), np.float64(len(no)), 1.0
    if weighted:
        unit = max(of_yes.max(initial=0), of_no.max(initial=0))
        of_yes, of_no = (np.append((w[::-1] / unit).cumsum()[::-1], 0) for w in (of_yes, of_no))
        n_yes, n_no = of_yes[0], of_no[0]
    roc, precise = areas(yes, of_yes, no.astype(yes.dtype, copy=False), of_no)
    return np.array([roc / n_yes / n_no, precise / n_yes, np.log(n_yes) + np.log(unit)])


def _area(which: int, curves: Floats, average: str | None, counted: Floats) -> Floats:
    if average == "micro":
        curves = curves[..., counted].sum(-1, keepdims=True)
    if average == "binary":
        curves = np.asarray(curves, object)[..., None]
    flat = curves.ravel()
    work = sum(len(piece[0]) + len(piece[2]) for x in flat[:1] for piece in x.of) * (len(flat) - 1)
    found = np.reshape(_each(partial(_areas, flat), len(flat), work), (*curves.shape, 3))
    values, log_mass = found[..., which], found[..., 2]
    if average in ("micro", "binary"):
        return values[..., 0]
    if average is None:
        return np.where(counted, values, np.nan)
    weights = used = counted & ~np.isnan(values)
    if average == "weighted":
        weights = used * np.exp(log_mass - log_mass.max(-1, keepdims=True, initial=-np.inf))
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
        "macro": (Kept("curves", partial(_curves, False), each_class=True),),
        "binary": (Kept("curves", partial(_curves, True)),),
    },
    choices={"average": (AUTO, "macro", "weighted", "micro", "binary", None)},
)


@_area_metric(_averaged, "across rows", "high", "[0, 1]", "scikit-learn")
def roc_auc(curves: Floats, average: str | None, counted: Floats) -> Floats:
    r"""The area under the ROC curve of each class against the rest, or its average.

    .. math::

        \frac{\sum_{i, k} u_{ic} (1 - u_{kc})
        \left( [v_{ic} > v_{kc}] + [v_{ic} = v_{kc}] / 2 \right)}
        {\sum_{i, k} u_{ic} (1 - u_{kc})}

    A soft target counts as positive with weight u and as negative with 1 - u. It is undefined for a
    class without both. The rows are ranked, so it holds a number for each row and class, or up to
    four with weights or soft targets.

    >>> roc_auc([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8], pred_kind="binary").item()
    0.75
    """
    return _area(0, curves, average, counted)


@_area_metric(_averaged, "across rows", "high", "[0, 1]", "scikit-learn")
def average_precision(curves: Floats, average: str | None, counted: Floats) -> Floats:
    r"""The mean precision at the scores of a class's rows, or its average over the classes.

    .. math::

        \frac{1}{\sum_i u_{ic}} \sum_i u_{ic}
        \frac{\sum_k u_{kc} [v_{kc} \ge v_{ic}]}{\sum_k [v_{kc} \ge v_{ic}]}

    It is undefined for a class that is never true. Soft targets and memory are as in
    :func:`roc_auc`.

    >>> average_precision([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8], pred_kind="binary").round(4).item()
    0.8333
    """
    return _area(1, curves, average, counted)


def _centred(x: Side) -> Expr:
    """The expected class value, from the middle of the scale, where squares lose fewest digits."""
    middle = 0.5 * largest(CLASS_VALUE_BOUND)
    if isinstance(x, Labels):
        return Pick(CLASS_VALUE, x.top) - 0.5 * Pick(CLASS_VALUE_BOUND, x.top)
    return total(widen(x.p) * CLASS_VALUE) - middle


_MOMENTS = (
    MASS,
    Sum("x", lambda u, v: _centred(u)),
    Sum("y", lambda u, v: _centred(v)),
    Sum("xx", lambda u, v: _centred(u) ** 2),
    Sum("yy", lambda u, v: _centred(v) ** 2),
    Sum("xy", lambda u, v: _centred(u) * _centred(v)),
)


@metric(of_totals, "across rows", "high", "[-1, 1]", "SciPy", sums=_MOMENTS, takes_labels=True)
def plcc(mass: Floats, **sums: Floats) -> Floats:
    r"""Pearson's correlation, across the samples, of the two expected class values.

    .. math:: \mathrm{corr}_i \left( \sum_j c_j u_{ij}, \sum_j c_j v_{ij} \right)

    The class values are those of :func:`mean_absolute_error`. It is undefined if a side's are the
    same throughout, to 1e-5 of their distance from the middle of the scale.

    >>> plcc([0, 1, 2], [[0.8, 0.2, 0.0], [0.2, 0.6, 0.2], [0.2, 0.4, 0.4]]).round(4).item()
    0.9449
    """
    x, y, xx, yy, xy = (sums[name] / mass for name in ("x", "y", "xx", "yy", "xy"))
    varies = (xx - x * x > 1e-10 * xx) & (yy - y * y > 1e-10 * yy)
    spread = np.sqrt(xx - x * x) * np.sqrt(yy - y * y)
    return np.where(varies, np.clip((xy - x * y) / spread, -1, 1), np.nan)


def _expected(x: GivenRows, class_values: Floats) -> Floats:
    """Numbers in the order of the expected class values, which tie if those differ by rounding."""
    values, kind = x
    if kind == "labels":
        return class_values[values[:, 0].astype(np.intp)]
    if kind.startswith("binary"):
        return values[:, 0] * np.sign(class_values[1] - class_values[0])
    values = _from_logits(values.astype(np.float64), False) if kind in _LOGITS else values
    unit = class_values / (class_values.max() or 1) * 2.0**40
    weighted, whole = np.stack([unit, np.ones(len(unit))]) @ values.T
    return np.rint(weighted / whole)


def _expected_pairs(rows: Keeping) -> list[Piece]:
    return [(*(_expected(x, rows.class_values) for x in rows[:2]), rows.weights)]


def _centred_ranks(columns: list[Floats], weights: Floats | None, i: int) -> Floats:
    """The weight of the rows below each, less that of the rows above it."""
    order = np.argsort(x := columns[i])
    rising, ranks = x[order], np.empty(len(x))
    starts = np.flatnonzero(np.concatenate([[True], rising[1:] != rising[:-1], [True]]))
    below = starts if weights is None else np.append(0, weights[order].cumsum())[starts]
    ranks[order] = np.repeat(below[:-1] + below[1:] - below[-1], np.diff(starts))
    return ranks


def _rank_correlation(pairs: Pieces) -> float:
    if not pairs.of:
        return np.nan
    *columns, weights = (
        np.concatenate([np.ones(len(x[0])) if x[i] is None else x[i] for x in pairs.of])  # type: ignore[arg-type]
        if any(x[i] is not None for x in pairs.of)
        else None
        for i in range(3)
    )
    weights = None if weights is None else weights / weights.max()
    x, y = _each(partial(_centred_ranks, columns, weights), 2, len(columns[0]))  # type: ignore[arg-type]
    wx, wy = (x, y) if weights is None else (weights * x, weights * y)
    return float(wx @ y / np.sqrt((wx @ x) * (wy @ y)))


_PAIRS = Kept("pairs", _expected_pairs, ordinal=True)


@metric(of_totals, "across rows", "high", "[-1, 1]", "SciPy", sums=(_PAIRS,), takes_labels=True)
def srcc(pairs: Floats) -> Floats:
    r"""Spearman's correlation, across the samples, of the two expected class values.

    .. math::

        \mathrm{corr}_i \left( \mathrm{rank} \sum_j c_j u_{ij},
        \mathrm{rank} \sum_j c_j v_{ij} \right)

    The class values are those of :func:`mean_absolute_error`. Values that agree to 1e-12 of the
    scale tie, and share their mean rank. The rows are ranked, so it holds two numbers for each.

    >>> srcc([0, 1, 2], [[0.8, 0.2, 0.0], [0.2, 0.6, 0.2], [0.2, 0.4, 0.4]]).item()
    1.0
    """
    return np.vectorize(_rank_correlation, "d")(pairs)
