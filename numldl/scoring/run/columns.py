"""Reductions that need all of a column's scores at once, such as a user's `np.median`."""

import math
from collections.abc import Callable

import numpy as np

from ..._packed import broadcast_to
from .block import Block
from .block_scorer import BlockScorer
from .job import table_of


def columns_of(scorer: BlockScorer, block: Block) -> list[np.ndarray]:
    """A block's (..., column, row) scores, and its (..., 1, row) weights."""
    table = table_of(scorer, block)
    weights = block.row_weights()
    weights = broadcast_to(np.array(True) if weights is None else weights, (*table.shape[:-1], 1))
    n_kept = table.ndim - len(scorer.axes)

    def rows_last(x: np.ndarray) -> np.ndarray:
        x = np.moveaxis(x, scorer.axes, range(n_kept, x.ndim))
        return x.reshape(*x.shape[:n_kept], math.prod(x.shape[n_kept:]))

    return [rows_last(table), rows_last(weights)]


def weight_of_each(scores: np.ndarray, weights: np.ndarray, skipna: bool) -> np.ndarray:
    return weights * ~np.isnan(scores) if skipna else broadcast_to(weights, scores.shape)


def reduce_columns(
    reduction: Callable[..., np.ndarray], skipna: bool, scores: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    wanted = weight_of_each(scores, weights, skipna)
    result = np.full(scores.shape[:-1], np.nan)
    # The columns that have all their rows go through the function together.
    whole = wanted.all(axis=-1)
    if scores.shape[-1] and whole.any():
        result[whole] = _apply(reduction, scores[whole])
    for index in map(tuple, np.argwhere(~whole)):
        values = scores[index][wanted[index]]
        if len(values):
            result[index] = _apply(reduction, values[None])[0]
    return result


def _apply(reduction: Callable[..., np.ndarray], values: np.ndarray) -> np.ndarray:
    found = np.asarray(reduction(values, axis=-1))
    if found.shape != values.shape[:-1]:
        raise ValueError(
            f"reduction must give one value for each column, but gave shape {found.shape} for "
            f"{values.shape}. For several, pass reduction=None and reduce the table, as with "
            ".quantile()."
        )
    return found
