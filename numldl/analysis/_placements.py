"""Intervals for the area under the ROC curve, from one sort of the rows.

The variance is that of DeLong, DeLong and Clarke-Pearson (1988). With few positives it is far too
small where the area is near 1, so one model's interval is the score interval of Newcombe (2006).
"""

from typing import NamedTuple

import numpy as np
lazy from scipy import special

from .._kernels.curves import placements
from .._kernels.score_intervals import area_variance, newcombe_ends
from .._kernels.sorting import undo_order
from .._kernels.ties import gaps
from ..scoring.definition import Ranking
from ..scoring.request.parse import Request
from ..scoring.request.terms import SCORES
from ..scoring.state.ranking import NO_ROWS, RowsToRank, Runs
from ..scoring.state.sums import Sums
from ._uncertainty import Estimate


class _Areas(NamedTuple):
    """One prediction's. A column is an average over the classes, or one class."""

    value: np.ndarray  # (cell, column)
    influences: np.ndarray  # (column, row), with the cells' rows in turn
    shares: np.ndarray  # (cell, column, class): what each class counts in a column
    n_yes: np.ndarray  # (cell, 1, class)
    n_no: np.ndarray


@np.errstate(invalid="ignore", divide="ignore", under="ignore")
def by_placements(confidence: float, sums: Sums) -> Estimate:
    """The sums are of one prediction, or of two on the same rows for their difference."""
    complete = (sums.arrays[SCORES][..., 0, 0] > 0).all(0)
    each = []
    for request, (place,) in zip(sums.terms.requests, sums.terms.sums_of, strict=True):
        ranking = sums.terms.rankings[place.array]
        cells = np.where(complete[..., None], sums.arrays[place.array], np.array(NO_ROWS))
        rows = [RowsToRank(ranking, of_prediction, sums.scale.size) for of_prediction in cells]
        sizes = rows[0].sizes
        areas = [_areas(request, ranking, x, sums.scale.size, len(rows) > 1) for x in rows]
        if len(areas) == 1:
            data = _of_one(confidence, areas[0], sizes).packed()
        else:
            data = _of_difference(areas[0], areas[1], sizes).packed()
        if request.class_dims and sums.scale.shown is not None:
            data = data[:, sums.scale.shown]
        each.append(data.reshape(*complete.shape, *data.shape[1:]))
    return Estimate.unpacked(np.concatenate(each, -2))


def _areas(
    request: Request, ranking: Ranking, ranked: RowsToRank, width: int, paired: bool
) -> _Areas:
    sizes = ranked.sizes
    average = dict(request.choices)["average"]
    n_classes = width if ranking.each_class else 1
    starts = np.append(0, sizes.cumsum())
    curves = np.zeros((len(sizes), n_classes, 6))
    influences = np.empty((n_classes, starts[-1]))
    # In a weighted average, a positive also adds to its class's weight.
    masses = np.empty(influences.shape if average == "weighted" else 0)

    def place(runs: Runs) -> None:
        found, by_entry, order = placements(runs.target, runs.pred, runs.weights, runs.starts)
        # Their order matters only where a row's influences are added up or subtracted.
        if paired or average not in ("binary", None):
            by_entry = undo_order(by_entry, order)
        rows = slice(starts[runs.cells[0]], starts[runs.cells[-1] + 1])
        curves[runs.cells, runs.columns] = found.reshape(-1, len(runs.cells), 6).swapaxes(0, 1)
        if average == "micro":
            by_entry = by_entry.reshape(-1, width).sum(1)
        influences[runs.columns, rows] = by_entry.reshape(-1, rows.stop - rows.start)
        if average == "weighted":
            weights = 1 if runs.weights is None else runs.weights
            mass = runs.target * ~np.isnan(runs.pred) * weights
            masses[runs.columns, rows] = mass.reshape(-1, rows.stop - rows.start)

    ranked.for_each_run(place)
    yes, n_yes, n_no = (curves[:, None, :, i] for i in (2, 4, 5))
    each_class = request.metric.body(curves=curves[..., :4], average=None)
    if average is None or n_classes == 1:
        shares = np.ones((1, n_classes, 1))  # each column is one class
        return _Areas(each_class, influences, shares, n_yes.swapaxes(1, 2), n_no.swapaxes(1, 2))
    value = request.metric.body(curves=curves[..., :4], average=average)[:, None]
    weights = ~np.isnan(each_class[:, None]) * (yes if average == "weighted" else 1.0)
    shares = weights / weights.sum(-1, keepdims=True)
    if average == "weighted":
        influences += masses * np.nan_to_num((each_class - value) / yes[:, 0]).T.repeat(sizes, 1)
    in_average = np.einsum("cr,cr->r", influences, shares[:, 0].T.repeat(sizes, 1))
    return _Areas(value, in_average[None], shares, n_yes, n_no)


def _by_cell(x: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """(cell, column) sums of (column, row) values."""
    result = np.zeros((len(sizes), len(x)))
    filled = np.flatnonzero(sizes)
    if len(filled):
        result[filled] = np.add.reduceat(x, (sizes.cumsum() - sizes)[filled], 1).T
    return result


def _over_classes(areas: _Areas, variances: np.ndarray, power: int = 2) -> np.ndarray:
    """The variance of an average, from those of its classes."""
    used = areas.shares > 0
    return np.where(used, areas.shares**power * variances, 0).sum(-1)


def _of_one(confidence: float, areas: _Areas, sizes: np.ndarray) -> Estimate:
    value, m, n = areas.value, areas.n_yes, areas.n_no
    variance = _by_cell(areas.influences**2, sizes)
    z = float(special.ndtri((1 + confidence) / 2))
    # A row that is out of place harms two classes, so k of them vary as k - 1 independent ones do.
    k = np.count_nonzero(areas.shares > 0, -1)
    shared = k / np.maximum(k - 1, 1)
    a = shared * _over_classes(areas, 1 / (m * n))
    # Newcombe takes the mean of m and n here. The larger allows for the worse case, in which some
    # rows of the smaller group look just like the others, and none of those has been seen.
    b = shared * _over_classes(areas, np.maximum(np.maximum(m, n) - 1, 0) / (m * n))
    # Newcombe's variance is that of a model, so it is scaled to DeLong's. It is scaled down only as
    # far as there are rows out of place to show that, beside z^2 that speak for the model.
    ratio = np.nan_to_num(variance / area_variance(value, a, b), posinf=0)
    evidence = value * (1 - value) / (shared * _over_classes(areas, 1 / m + 1 / n))
    ratio = np.maximum(ratio, (evidence * ratio + z * z) / (evidence + z * z))
    ends = np.empty((2, value.size))
    newcombe_ends(value.ravel(), (ratio * a).ravel(), (ratio * b).ravel(), z, ends, work=0)
    low, high = ends.reshape(2, *value.shape)
    sem = np.where(np.isnan(value), np.nan, np.sqrt(variance))
    return Estimate(value, sem, np.broadcast_to(sizes[:, None], value.shape), low=low, high=high)


def _of_difference(own: _Areas, baseline: _Areas, sizes: np.ndarray) -> Estimate:
    influences = own.influences - baseline.influences
    squares = influences * influences
    variance = _by_cell(squares, sizes)
    m, n = own.n_yes, own.n_no
    skew = np.nan_to_num(_by_cell(squares * influences, sizes) / variance**1.5, posinf=0, neginf=0)
    # These are Welch's degrees of freedom, as if positives and negatives varied alike.
    spread = _over_classes(own, 1 / m + 1 / n)
    doubt = _over_classes(
        own, 1 / (m * m * np.maximum(m - 1, 1)) + 1 / (n * n * np.maximum(n - 1, 1)), 4
    )
    sem = np.where(spread < 1, np.sqrt(variance), np.nan)  # one positive alone shows no spread
    value = gaps(own.value, baseline.value)
    n_rows = np.broadcast_to(sizes[:, None], sem.shape)
    return Estimate(value, np.where(sem < 1e-15, 0, sem), n_rows, spread**2 / doubt, skew)
