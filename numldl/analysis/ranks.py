"""Comparing models over several data sets, by their ranks."""

import math
from collections.abc import Hashable
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
lazy from scipy.special import bdtr, chdtrc
lazy from scipy.stats import studentized_range

from .._blocks import Origin, is_lazy, reduce_blocks
from .._checks import number
from .._input.arrays import as_dims, require_dims
from .._kernels.ties import centred_ranks
from .._output.direction import Direction
from .._output.public import public
from .._output.results import dataset, labelled_result
from ._frames import as_table
from ._friedman import FEW_DATASETS, permutation_p_value
from ._tables import DimNames, Scores, ScoreTable, read_table


@public()
def rank_models(
    scores: Scores | pd.DataFrame,
    *,
    values: Hashable | None = None,
    model_dim: Hashable = "model",
    dim: DimNames = "dataset",
    over: DimNames | None = None,
    confidence: float = 0.95,
    greater_is_better: Direction | None = None,
) -> xr.Dataset:
    """Rank the models on each data set, and test whether their mean ranks differ.

    A data set on which any model's score is missing is left out. Ties, to float64's promised
    accuracy, share their average rank.

    For two models the p-value is the exact sign test's. For more, on up to 25 data sets, it is the
    chance of such ranks if each data set's are shuffled: exact for a few models, and otherwise from
    up to 20,000 shuffles. Beyond that it is from the chi-squared law.

    Parameters
    ----------
    scores : xarray.DataArray or DataFrame
        A score for each data set and model: results of :func:`score` joined by ``xr.concat``, or a
        frame that is wide (data sets by models) or long.
    values : str, optional
        The column of scores in a long DataFrame. Its other columns are named as the dims are.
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
    scores = as_table(scores, values, model_dim, (*as_dims(dim), *as_dims(over or ())))
    table = read_table(scores, dim, model_dim, greater_is_better).confirm()
    x, reduced, sign = table.frame, table.reduced, table.sign
    if over is not None:
        free = tuple(d for d in x.dims if d not in (*reduced, model_dim, *sign.dims))
        require_dims(as_dims(over), free, "over")
        rest = tuple(d for d in x.dims if d not in as_dims(over))
        means = x.data.mean(tuple(map(x.dims.index, as_dims(over))), np.float64)
        x = x._replace(data=means, dims=rest)
    confidence = number(confidence, "confidence", 0, 1, "()")
    k = x.size(model_dim)
    if k < 2:
        raise ValueError(f"scores needs at least two models along {model_dim!r}, but has {k}")
    require_direction(table)
    leading = tuple(d for d in x.dims if d != model_dim)
    arrays = [x.arranged((*leading, model_dim))]
    axes = tuple(sorted(map(leading.index, reduced)))
    parts = [(partial(_rank_sums, axes), arrays)]
    data = reduce_blocks(parts, axes, _RankSums.merge, partial(_tests, confidence), (4, k))
    kept = tuple(d for d in leading if d not in reduced)
    mean_rank = (k + 1) / 2 - data[..., 0, :] * sign.arranged((*kept, model_dim))
    variables = {
        "mean_rank": labelled_result(mean_rank, (*kept, model_dim), x),
        "p_value": labelled_result(data[..., 1, 0], kept, x),
        "critical_difference": labelled_result(data[..., 2, 0], kept, x),
        "n_datasets": labelled_result(data[..., 3, 0].astype(np.int64), kept, x),
    }
    return dataset(variables, {"confidence": confidence})


def require_direction(table: ScoreTable) -> None:
    if not is_lazy(table.sign.data) and np.isnan(table.sign.data).any():
        raise no_direction(table.confirm().direction.cause)


def no_direction(cause: str) -> ValueError:
    return ValueError(
        f"scores does not say for every metric whether greater is better, because {cause}. Pass "
        "greater_is_better=True or False, or a dict by metric."
    )


class _RankSums(NamedTuple):
    centred: np.ndarray  # (..., model)
    squares: np.ndarray  # of all those ranks
    trials: np.ndarray
    few: np.ndarray  # (..., trial, model): all the ranks where the trials are few, and then zeros

    def merge(self, other: _RankSums) -> _RankSums:
        centred, squares = self.centred + other.centred, self.squares + other.squares
        few = _first(np.concatenate([self.few, other.few], -2))
        return _RankSums(centred, squares, self.trials + other.trials, few)


def _first(ranks: np.ndarray) -> np.ndarray:
    """The first few trials that are not all ties."""
    order = np.argsort(~ranks.any(-1), kind="stable")[..., :FEW_DATASETS, None]
    return np.take_along_axis(ranks, order, -2)


def _rank_sums(axes: tuple[int, ...], origin: Origin, scores: np.ndarray) -> _RankSums:
    """The ranks rise with the scores, whichever way is better."""
    losses = np.asarray(scores, np.float64, order="C")
    complete: np.ndarray = np.ones((*losses.shape[:-1], 1), bool)
    if np.isnan(losses.max(initial=0)):
        complete = np.asarray(~np.isnan(losses).any(axis=-1, keepdims=True))
        losses = np.where(complete, losses, 0)
    ranks = centred_ranks(losses)
    every = range(losses.ndim)
    kept = [axis for axis in every if axis not in axes]
    # On short rows, einsum is several times as fast as sum.
    squares = np.einsum(ranks, every, ranks, every, kept[:-1])[..., None]
    centred = np.einsum(ranks, every, kept)
    trials = complete.sum(axes)
    few = np.zeros((*centred.shape[:-1], 0, centred.shape[-1]))
    if (trials <= FEW_DATASETS).any():
        shape = (*centred.shape[:-1], math.prod(ranks.shape[i] for i in axes), centred.shape[-1])
        few = _first(ranks.transpose(*kept[:-1], *axes, -1).reshape(shape))
    return _RankSums(centred, squares, trials, few)


def _tests(confidence: float, sums: _RankSums) -> np.ndarray:
    """The four results, as (..., result, model). The mean ranks are still centred."""
    centred, squares, n, few = sums
    k = centred.shape[-1]
    n = np.where(n > 0, n, np.nan)
    # Friedman's statistic, in the form that allows for ties. With nothing but ties, it is 0.
    statistic = (k - 1) * (centred**2).sum(-1, keepdims=True) / np.where(squares > 0, squares, n)
    p = chdtrc(k - 1, statistic)
    if k == 2:
        untied = np.rint(2 * squares).astype(np.int64)
        p = np.minimum(2 * bdtr(np.rint(squares - abs(centred[..., :1])), untied, 0.5), 1)
    else:
        for cell in map(tuple, np.argwhere(n[..., 0] <= FEW_DATASETS)):
            p[cell] = permutation_p_value(few[cell])
    critical = _studentized_range(confidence, k) * np.sqrt(k * (k + 1) / (12 * n))
    results = centred / n, np.where(n > 0, p, np.nan), critical, sums.trials
    return np.stack(np.broadcast_arrays(*results), axis=-2)


@lru_cache(maxsize=32)
def _studentized_range(confidence: float, k: int) -> float:
    return float(studentized_range.ppf(confidence, k, math.inf))
