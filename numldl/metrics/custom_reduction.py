"""A `reduction` that is the user's function. It needs all of a column's values at once."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import partial

import numpy as np

from .._labelled.arrays import Array
from .._labelled.blocks import Part, reduce_blocks
from .._labelled.faults import Origin
from .plan import Plan, Prepared

# Each block's (..., column, row) scores and (..., 1, row) weights
Columns = tuple[tuple[np.ndarray, np.ndarray], ...]


def reduce_with(reduction: Callable[..., np.ndarray], call: Prepared, skipna: bool) -> Array:
    pairs = zip(call.plans, call.arrays, strict=True)
    parts = [Part(partial(columns_of, plan), own) for plan, own in pairs]
    finish, tail = partial(_finish, reduction, skipna), (call.selection.n_columns,)
    return reduce_blocks(parts, call.plans[0].axes, operator.add, finish, tail)


def columns_of(plan: Plan, origin: Origin, *blocks: np.ndarray) -> Columns:
    table, wanted = plan.table(origin, *blocks), plan.reader.weights(blocks)
    wanted = np.broadcast_to(True if wanted is None else wanted, (*table.shape[:-1], 1))
    n_kept = table.ndim - len(plan.axes)
    moved = [np.moveaxis(x, plan.axes, range(n_kept, table.ndim)) for x in (table, wanted)]
    scores, flags = (x.reshape(*x.shape[:n_kept], math.prod(x.shape[n_kept:])) for x in moved)
    return ((scores, flags),)


def joined_columns(columns: Columns, skipna: bool) -> tuple[np.ndarray, np.ndarray]:
    """All the scores, and a weight for each."""
    rows, weights = (
        x[0] if len(x) == 1 else np.concatenate(x, -1) for x in zip(*columns, strict=True)
    )
    return rows, weights * ~np.isnan(rows) if skipna else np.broadcast_to(weights, rows.shape)


def _finish(reduction: Callable[..., np.ndarray], skipna: bool, columns: Columns) -> np.ndarray:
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
