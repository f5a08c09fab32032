"""Comparing models over several data sets, by their ranks."""

from __future__ import annotations

import math
from collections.abc import Hashable
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
import xarray as xr

from .._blocks import Origin, is_lazy, reduce_blocks
from .._checks import number
from .._input.arrays import as_dims, require_dims
from .._kernels.ties import centred_ranks
from .._output.direction import Direction
from .._output.public import public
from .._output.results import labelled_result
from ._tables import DimNames, Scores, ScoreTable, read_table


@public()
def rank_models(
    scores: Scores,
    *,
    model_dim: Hashable = "model",
    dim: DimNames = "dataset",
    over: DimNames | None = None,
    confidence: float = 0.95,
    greater_is_better: Direction | None = None,
) -> xr.Dataset:
    """Rank the models on each data set, and test whether their mean ranks differ.

    A data set on which any model's score is missing is left out. Ties, to float64's promised
    accuracy, share their average rank.

    Parameters
    ----------
    scores : xarray.DataArray
        A score for each data set and model: results of :func:`score` joined by ``xr.concat``.
    model_dim : str, default "model"
        The dim of the models.
    dim : str or list of str, default "dataset"
        The dims of the independent trials.
    over : str or list of str, optional
        Dims to average over first, such as ``"fold"``.
    confidence : float, default 0.95
        The level of the critical difference.
    greater_is_better : bool, list or dict, optional
        As in :func:`summarize`.

    Returns
    -------
    xarray.Dataset
        ``mean_rank``, where 1 is best; the Friedman test's ``p_value``; and Nemenyi's
        ``critical_difference``, the least gap in mean rank that is significant; and
        ``n_datasets``, the number that were not left out.

    Examples
    --------
    >>> errors = xr.DataArray([[0.1, 0.2], [0.3, 0.5], [0.2, 0.1]], dims=("dataset", "model"))
    >>> rank_models(errors, greater_is_better=False).mean_rank.values.round(2)
    array([1.33, 1.67])
    """
    table = read_table(scores, dim, model_dim, greater_is_better).confirmed()
    values, reduced, sign = table.frame, table.reduced, table.sign
    if over is not None:
        free = tuple(d for d in values.dims if d not in (*reduced, model_dim, *sign.dims))
        require_dims(as_dims(over), free, "over")
        rest = tuple(d for d in values.dims if d not in as_dims(over))
        means = values.data.mean(tuple(map(values.dims.index, as_dims(over))), np.float64)
        values = values._replace(data=means, dims=rest)
    confidence, k = number(confidence, "confidence", 0, 1, "()"), values.size(model_dim)
    if k < 2:
        raise ValueError(f"scores needs at least two models along {model_dim!r}, but has {k}")
    require_direction(table)
    leading = tuple(d for d in values.dims if d != model_dim)
    arrays = [values.arranged((*leading, model_dim))]
    axes = tuple(sorted(map(leading.index, reduced)))
    parts, finish = [(partial(_rank_sums, axes), arrays)], partial(_tests, confidence)
    data = reduce_blocks(parts, axes, _RankSums.merge, finish, (4, k))
    kept = tuple(d for d in leading if d not in reduced)
    mean_rank = (k + 1) / 2 - data[..., 0, :] * sign.arranged((*kept, model_dim))
    variables = {
        "mean_rank": labelled_result(mean_rank, (*kept, model_dim), values),
        "p_value": labelled_result(data[..., 1, 0], kept, values),
        "critical_difference": labelled_result(data[..., 2, 0], kept, values),
        "n_datasets": labelled_result(data[..., 3, 0].astype(np.int64), kept, values),
    }
    return xr.Dataset(variables, attrs={"confidence": confidence})


def require_direction(table: ScoreTable) -> None:
    if not is_lazy(table.sign.data) and np.isnan(table.sign.data).any():
        raise ValueError(
            "scores does not say for every metric whether greater is better, as after arithmetic "
            "or with a metric of your own: pass greater_is_better=True or False, or a dict by "
            "metric"
        )


class _RankSums(NamedTuple):
    centred: np.ndarray  # (..., model)
    squares: np.ndarray  # of all those ranks
    trials: np.ndarray

    def merge(self, other: _RankSums) -> _RankSums:
        return _RankSums(*map(np.add, self, other))


def _rank_sums(axes: tuple[int, ...], origin: Origin, scores: np.ndarray) -> _RankSums:
    """The ranks rise with the scores, whichever way is better."""
    losses = np.asarray(scores, np.float64, order="C")
    complete: np.ndarray = np.ones((*losses.shape[:-1], 1), bool)
    if np.isnan(losses.max(initial=0)):
        complete = np.asarray(~np.isnan(losses).any(axis=-1, keepdims=True))
        losses = np.where(complete, losses, 0)
    ranks, every = centred_ranks(losses), range(losses.ndim)
    kept = [axis for axis in every if axis not in axes]
    # On short rows, einsum is several times as fast as sum.
    squares = np.einsum(ranks, every, ranks, every, kept[:-1])[..., None]
    return _RankSums(np.einsum(ranks, every, kept), squares, complete.sum(axes))


def _tests(confidence: float, sums: _RankSums) -> np.ndarray:
    """The four results, as (..., result, model). The mean ranks are still centred."""
    from scipy.special import chdtrc

    centred, squares, n = sums
    k, n = centred.shape[-1], np.where(n > 0, n, np.nan)
    # Friedman's statistic, in the form that allows for ties. With nothing but ties, it is 0.
    statistic = (
        (k - 1) * (centred**2).sum(axis=-1, keepdims=True) / np.where(squares > 0, squares, n)
    )
    critical = _studentized_range(confidence, k) * np.sqrt(k * (k + 1) / (12 * n))
    results = centred / n, chdtrc(k - 1, statistic), critical, sums.trials
    return np.stack(np.broadcast_arrays(*results), axis=-2)


@lru_cache(maxsize=32)
def _studentized_range(confidence: float, k: int) -> float:
    from scipy.stats import studentized_range

    return float(studentized_range.ppf(confidence, k, math.inf))
