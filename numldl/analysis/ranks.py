"""Comparing models over several data sets, by their ranks."""

from __future__ import annotations

import math
from collections.abc import Hashable
from functools import lru_cache, partial
from typing import Any

import numpy as np
import xarray as xr

from .._checks import number
from .._labelled.arrays import as_dims, read
from .._labelled.blocks import reduce_blocks
from .._labelled.results import labelled_result
from ._tables import direction, read_table


def rank_models(
    scores: xr.DataArray,
    *,
    model_dim: Hashable = "model",
    dim: Any = "dataset",
    confidence: float = 0.95,
) -> xr.Dataset:
    """Rank the models on each data set, and test whether their mean ranks differ.

    A data set on which any model's score is missing is left out. Ties share their average rank.

    Parameters
    ----------
    scores : xarray.DataArray
        A score for each data set and model: results of :func:`score` joined by ``xr.concat``. The
        coordinate or attribute ``greater_is_better`` gives the direction.
    model_dim : str, default "model"
        The dim of the models.
    dim : str or list of str, default "dataset"
        The dims of the independent trials.
    confidence : float, default 0.95
        The level of the critical difference.

    Returns
    -------
    xarray.Dataset
        ``mean_rank``, where 1 is best; the Friedman test's ``p_value``; and Nemenyi's
        ``critical_difference``, the least gap in mean rank that is significant.

    Examples
    --------
    >>> errors = xr.DataArray([[0.1, 0.2], [0.3, 0.5], [0.2, 0.1]], dims=("dataset", "model"))
    >>> rank_models(errors.assign_coords(greater_is_better=False)).mean_rank.values.round(2)
    array([1.33, 1.67])
    """
    table, reduced = read_table(scores, (dim, "dim"), (model_dim, "model_dim")), as_dims(dim)
    confidence, k, sign = (
        number(confidence, "confidence", 0, 1, "()"),
        table.size(model_dim),
        direction(scores),
    )
    if k < 2:
        raise ValueError(f"scores needs at least two models along {model_dim!r}, but has {k}")
    if not sign.chunks and sign.isnull().any():
        raise ValueError(
            "scores does not say for every metric whether greater is better: use "
            ".assign_coords(greater_is_better=...), or set that attribute on your own metric "
            "function"
        )
    leading = tuple(d for d in table.dims if d != model_dim)
    losses = read(xr.DataArray(scores.variable * -sign), "scores").arranged((*leading, model_dim))
    axes = tuple(sorted(map(leading.index, reduced)))
    data = reduce_blocks(
        partial(_rank_sums, axes), [losses], axes, k + 2, partial(_tests, confidence), k + 2
    )
    kept = tuple(d for d in leading if d not in reduced)
    variables = {
        "mean_rank": labelled_result(data[..., :k], (*kept, model_dim), table),
        "p_value": labelled_result(data[..., k], kept, table),
        "critical_difference": labelled_result(data[..., k + 1], kept, table),
    }
    return xr.Dataset(variables, attrs={"confidence": confidence})


def _rank_sums(axes: tuple[int, ...], origin: Any, losses: np.ndarray) -> np.ndarray:
    """Each model's sum of centred ranks, the sum of all their squares, and the number of trials."""
    from scipy.stats import rankdata

    complete = ~np.isnan(losses).any(axis=-1, keepdims=True)
    ranks = rankdata(np.where(complete, losses, 0), axis=-1) - (losses.shape[-1] + 1) / 2
    return np.concatenate([ranks, (ranks**2).sum(axis=-1, keepdims=True), complete], axis=-1).sum(
        axes
    )


def _tests(confidence: float, sums: np.ndarray) -> np.ndarray:
    from scipy.special import chdtrc

    centred, squares, n = sums[..., :-2], sums[..., -2:-1], sums[..., -1:]
    k, n = centred.shape[-1], np.where(n > 0, n, np.nan)
    # Friedman's statistic, in the form that allows for ties. With nothing but ties, it is 0.
    statistic = (
        (k - 1) * (centred**2).sum(axis=-1, keepdims=True) / np.where(squares > 0, squares, n)
    )
    critical = _studentized_range(confidence, k) * np.sqrt(k * (k + 1) / (12 * n))
    return np.concatenate([centred / n + (k + 1) / 2, chdtrc(k - 1, statistic), critical], axis=-1)


@lru_cache(maxsize=32)
def _studentized_range(confidence: float, k: int) -> float:
    from scipy.stats import studentized_range

    return float(studentized_range.ppf(confidence, k, math.inf))
