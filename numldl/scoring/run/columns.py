"""Reductions that need all of a column's scores at once, such as a user's `np.median`."""

import math
from collections.abc import Callable

import numpy as np

from ..._packed import broadcast_to
from .block import Block, BlockScorer
from .job import table_of

# Each block's (..., column, row) scores, with its (..., 1, row) weights
type Columns = tuple[tuple[np.ndarray, np.ndarray], ...]


def columns_of(scorer: BlockScorer, block: Block) -> Columns:
    table, wanted = table_of(scorer, block), block.row_weights()
    wanted = broadcast_to(np.array(True) if wanted is None else wanted, (*table.shape[:-1], 1))
    n_kept = table.ndim - len(scorer.axes)
    moved = [np.moveaxis(x, scorer.axes, range(n_kept, table.ndim)) for x in (table, wanted)]
    scores, weights = (x.reshape(*x.shape[:n_kept], math.prod(x.shape[n_kept:])) for x in moved)
    return ((scores, weights),)


def joined_columns(columns: Columns, skipna: bool) -> tuple[np.ndarray, np.ndarray]:
    """All the scores, and a weight for each."""
    parts = zip(*columns, strict=True)
    rows, weights = (x[0] if len(x) == 1 else np.concatenate(x, -1) for x in parts)
    return rows, weights * ~np.isnan(rows) if skipna else broadcast_to(weights, rows.shape)


def reduced_by(reduction: Callable[..., np.ndarray], skipna: bool, columns: Columns) -> np.ndarray:
    rows, wanted = joined_columns(columns, skipna)
    result, whole = np.full(rows.shape[:-1], np.nan), wanted.all(axis=-1)

    def reduced(values: np.ndarray) -> np.ndarray:
        found = np.asarray(reduction(values, axis=-1))
        if found.shape != values.shape[:-1]:
            raise ValueError(
                f"reduction must give one value for each column, but gave shape {found.shape} for "
                f"{values.shape}. For several, pass reduction=None and reduce the table, as with "
                ".quantile()."
            )
        return found

    if rows.shape[-1] and whole.any():
        result[whole] = reduced(rows[whole])
    for index in map(tuple, np.argwhere(~whole)):
        if len(values := rows[index][wanted[index]]):
            result[index] = reduced(values[None])[0]
    return result
