"""From single votes to counts, and how well any model can match so few of them."""

import math
from collections import Counter
from collections.abc import Iterable
from functools import partial
from typing import Unpack

import numpy as np
import xarray as xr

from .._blocks import Origin, computed, map_blocks, reduce_blocks
from .._checks import fits_in_memory
from .._input.arrays import Data, Labelled
from .._input.classes import of_categories
from .._input.containers import read
from .._input.keywords import RowKeywords
from .._input.scale import Scale, declared, numbers_in
from .._input.single import read_along, read_rows
from .._kernels.rowwise.labels import tally
from .._output.direction import UNTOUCHED
from .._output.public import public
from .._output.results import axis, labelled_result
from ..datasets._random import RandomState
from ..scoring import faults
from ..scoring.groups import distinct
from ..scoring.requests import Average, Metrics
from ..scoring.score import score

_ENOUGH_ROWS = 100_000  # drawn in all, so that chance moves a floor by a few tenths of a percent


def count_votes(
    item: Data, label: Data, *, classes: Iterable[object] | None = None
) -> xr.DataArray:
    """Count each item's votes for each class, from one row a vote.

    Parameters
    ----------
    item, label : array_like or Series
        What was voted on, and the vote. A missing label is no vote. Lazy input is computed,
        because it decides the result's shape.
    classes : sequence, optional
        The classes, in order. By default ordered categories, or else the sorted labels.

    Returns
    -------
    xarray.DataArray
        ``(sample, class)`` in int64, over the sorted items. Score it with ``target_kind="counts"``.

    Examples
    --------
    >>> count_votes(["b", "a", "b", "b"], ["yes", "no", "no", "yes"]).values
    array([[1, 0],
           [1, 2]])
    """
    items = read(item, "item")
    if len(items.dims) != 1:
        raise ValueError(
            f"item must have one entry for each vote, but has shape {items.data.shape}"
        )
    items = items if items.named else items.with_dims(("vote",))
    labels = read_along(label, "label", items, items.dims, items.dims)
    items, labels = (x._replace(data=computed(x.data)) for x in (items, labels))
    keys, lookup, index = distinct(items._replace(ordered=False))
    rows = lookup.positions(keys).astype(np.int64, copy=False)
    if rows.min(initial=0) < 0:
        raise ValueError(
            f"item is missing at vote {rows.argmin()}: drop such votes, or name their item"
        )
    scale, votes, columns = _columns(labels, classes)
    size = len(index) * scale.size
    fits_in_memory(
        8 * size, f"{len(index):,} items by {scale.size:,} classes", "Are item and label swapped?"
    )
    counts = np.zeros((len(index), scale.size), np.int64)
    tally(rows, np.broadcast_to(votes, rows.shape), columns, counts, work=0)
    axes = [axis("sample", index), axis("class", scale.index)]
    return labelled_result(counts, ("sample", "class"), None, axes, "votes")


def _columns(
    labels: Labelled, classes: Iterable[object] | None
) -> tuple[Scale, np.ndarray, np.ndarray]:
    """The classes; each vote's number among the distinct labels, or -1; and their positions."""
    keys, lookup, found = distinct(labels._replace(ordered=False))
    scale = of_categories([labels]) if classes is None else declared(classes)
    if scale is None:
        numbers = numbers_in(found)
        scale = Scale(len(found), found if numbers is None else found[np.argsort(numbers)])
    _, among = scale.lookup(keys, found)
    table, votes = among.table[1:].astype(np.int64), lookup.positions(keys).astype(int, copy=False)
    for unknown in np.flatnonzero(table[:-1] < 0)[:1]:
        vote = int(np.argmax(votes == unknown))
        raise faults.bad_label(labels, f" at vote {vote}", labels.data[vote : vote + 1], scale)
    return scale, votes, table


@public(without=("target_kind", "pred_kind", "skipna"))
def noise_floor(
    counts: Data,
    metrics: Metrics = None,
    *,
    average: Average = "auto",
    random_state: RandomState = None,
    **options: Unpack[RowKeywords],
) -> xr.DataArray:
    """The score to expect of a model that knew each item's true distribution, given so few votes.

    A Dirichlet-multinomial is fitted to all the items. Each item's distribution is drawn from its
    posterior, and the votes are scored against the draws.

    This assumes independent votes, and items whose distributions come from one Dirichlet. Then it
    is within 5% of the truth. Real votes fit less well. With 3, 5 and 10 votes drawn from each
    item's shares in FER+, it is 2%, 6% and 14% too high in total variation.

    Parameters
    ----------
    counts : array_like, DataFrame or DataArray
        ``(sample, class)`` whole numbers of votes. Items without any are left out.
    metrics, average
        As in :func:`score`.
    random_state : int or numpy.random.Generator, optional
        For a repeatable draw from equal chunks.
    **options
        The keywords of :func:`score`, but ``reduction``, ``skipna`` and the kinds. All rows
        go into the fit.

    Returns
    -------
    xarray.DataArray
        As from :func:`score`, and lazy if the counts are.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> votes = rng.multinomial(5, rng.dirichlet([1, 1], 2000))
    >>> noise_floor(votes, "total_variation", random_state=0).values.round(1)
    array([0.1])
    """
    rows = read_rows(counts, "counts", options.get("class_dim"), confirmed=False)
    *leading, width = rows.data.shape
    axes = tuple(range(len(leading)))
    parts = [(_histograms, [rows.data])]
    alpha = reduce_blocks(parts, axes, _merge, partial(_fit, width), (width,))
    n_draws = min(
        200, -(-_ENOUGH_ROWS // max(1, math.prod(leading))), max(1, 10**7 // max(1, rows.data.size))
    )
    seed = int(np.random.default_rng(random_state).integers(1 << 62))
    each = np.arange(n_draws).reshape(-1, *[1] * rows.data.ndim)
    draws = map_blocks(partial(_posterior, seed), [rows.data[None], each], width, whole=alpha)
    target = labelled_result(rows.data, rows.dims, rows)
    pred = labelled_result(draws, ("draw", *rows.dims), rows)
    fixed: RowKeywords = {
        "class_dim": rows.dims[-1],
        "target_kind": "counts",
        "pred_kind": "counts",
        "skipna": True,
    }
    scores = score(target, pred, metrics, average=average, **(options | fixed))
    result = scores.isel(draw=0).copy(data=scores.data.mean(0)).rename("noise_floor")
    result.encoding = dict(UNTOUCHED)
    return result


Histograms = tuple[Counter[tuple[int, int]], Counter[int]]  # of (class, count), and of the totals


def _histograms(origin: Origin, rows: np.ndarray) -> Histograms:
    flat = rows.reshape(-1, rows.shape[-1])
    flat = flat[~np.isnan(flat).any(axis=1)]
    if not ((flat >= 0) & (flat < 2**31) & (flat == np.floor(flat))).all():
        raise ValueError(
            "counts must be whole numbers of votes, and not negative. From shares, multiply by "
            "each item's number of votes and round."
        )
    flat = flat.astype(np.int64)
    row, j = np.nonzero(flat)
    cells, n = np.unique(flat[row, j] * flat.shape[1] + j, return_counts=True)
    by_class = {
        divmod(cell, flat.shape[1])[::-1]: size
        for cell, size in zip(cells.tolist(), n.tolist(), strict=True)
    }
    totals = dict(
        zip(*(x.tolist() for x in np.unique(flat.sum(axis=1), return_counts=True)), strict=True)
    )
    return Counter(by_class), Counter(totals)


def _merge(first: Histograms, second: Histograms) -> Histograms:
    return first[0] + second[0], first[1] + second[1]


def _fit(width: int, histograms: Histograms) -> np.ndarray:
    """The Dirichlet of greatest likelihood."""
    from scipy.optimize import minimize
    from scipy.special import digamma, gammaln

    if max(histograms[1], default=0) < 2:
        raise ValueError(
            "counts needs items with at least two votes: one says nothing of the noise"
        )
    (classes, counts) = np.array(list(histograms[0])).T
    n_cells = np.array(list(histograms[0].values()))
    totals, n_items = (np.array(list(x)) for x in (histograms[1], histograms[1].values()))

    def loss(log_alpha: np.ndarray) -> tuple[float, np.ndarray]:
        alpha = np.exp(log_alpha)
        of_cell, whole = alpha[classes], alpha.sum()
        value = n_items @ (gammaln(whole + totals) - gammaln(whole)) - n_cells @ (
            gammaln(of_cell + counts) - gammaln(of_cell)
        )
        slopes = np.bincount(
            classes, n_cells * (digamma(of_cell + counts) - digamma(of_cell)), width
        )
        slope = n_items @ (digamma(whole + totals) - digamma(whole)) - slopes
        return value / n_items.sum(), alpha * slope / n_items.sum()

    shares = np.bincount(classes, counts * n_cells, width) / (totals @ n_items)
    start, bounds = np.log(np.maximum(shares, 1e-12)), [(-28.0, 14.0)] * width
    return np.exp(minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-12).x)


def _posterior(
    seed: int, origin: Origin, counts: np.ndarray, draws: np.ndarray, alpha: np.ndarray
) -> np.ndarray:
    """Gamma variates, which the kind "counts" divides by their sum."""
    shape = np.nan_to_num(counts.astype(np.float64)) + alpha
    return np.random.default_rng([seed, *origin]).standard_gamma(
        shape, (len(draws), *counts.shape[1:])
    )
