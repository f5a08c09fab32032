"""The part of reading that waits for the values: from blocks of arrays to a kernel's rows."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._kernels.rowwise.evaluate import accumulate
from .._kernels.rowwise.kernel import CULPRITS
from .._kernels.rowwise.labels import Lookup
from .._kernels.rowwise.launch import NO_CLASSES, BadRow, Classes, Rows
from .._kernels.rowwise.outside import TARGET_RESCALED, probabilities
from .._kernels.rowwise.planning import Task
from . import faults
from .arrays import Dims, Source
from .faults import Origin
from .matching import as_index
from .scale import Scale, distinct_in

_AS_GIVEN = Lookup()


class Reader(NamedTuple):
    """It is small, because every dask task carries it."""

    sides: tuple[Source, Source]
    kinds: tuple[str, str]
    extras: tuple[str, ...]  # the fields of `Rows` that the blocks after the two sides are
    ignore_index: Hashable | None
    scale: Scale
    slices: Lookup
    n_slices: int | None
    dims: Dims  # for messages, as are the indexes
    indexes: Mapping[Hashable, pd.Index] | None

    def rows(
        self, blocks: Sequence[np.ndarray], class_vectors: np.ndarray | None
    ) -> tuple[Rows, Classes]:
        rows = self._raw(blocks)
        if class_vectors is None and "labels" not in self.kinds and self.n_slices is None:
            return rows, NO_CLASSES
        lookups = [_AS_GIVEN, _AS_GIVEN]
        for i, side in enumerate(self.sides):
            if side.kind == "labels":
                keys, lookups[i] = self.scale.lookup(rows[i], side.vocabulary)  # type: ignore[arg-type]
                if keys is not rows[i]:
                    rows = rows._replace(pred=keys) if i else rows._replace(target=keys)
        return rows, Classes(class_vectors, lookups[0], lookups[1], self.slices, self.n_slices)

    def _raw(self, blocks: Sequence[np.ndarray]) -> Rows:
        if not self.extras and self.ignore_index is None:
            return Rows(*blocks)
        rows = Rows(blocks[0], blocks[1], **dict(zip(self.extras, blocks[2:], strict=True)))
        where = None if rows.where is None else _booleans(rows.where)
        if self.ignore_index is not None:
            ignored = Scale(1, as_index([self.ignore_index]))
            keys, lookup = ignored.lookup(rows.target, self.sides[0].vocabulary)
            wanted = lookup.positions(keys) != 0
            where = wanted if where is None else where & wanted
        return rows._replace(where=where)

    def weights(self, blocks: Sequence[np.ndarray]) -> np.ndarray | None:
        """Each row's, as booleans if there are no others; or None if every row counts once."""
        rows = self._raw(blocks)
        if rows.weights is None:
            return None if rows.where is None or rows.where.all() else rows.where
        weights = faults.decoded_weights(rows.weights).value
        return weights if rows.where is None else np.where(rows.where, weights, 0)

    def labels(self, origin: Origin, *blocks: np.ndarray) -> dict[str, set[Hashable]]:
        """The labels of each side, in the rows that count."""
        weights, found = self.weights(blocks), {}
        wanted = None if weights is None or weights.all() else weights > 0
        for side, x in zip(self.sides, blocks, strict=False):
            if wanted is not None:
                x, mask = np.broadcast_arrays(x, wanted)
                x = x[mask]
            distinct = distinct_in(x)
            if side.vocabulary is not None:
                found[side.name] = set(side.vocabulary[distinct[distinct >= 0]].tolist())
            else:
                times = distinct.dtype.kind in "mMO"
                found[side.name] = set((as_index(distinct) if times else distinct).tolist())
        return found

    def explain(self, bad: BadRow, origin: Origin, blocks: Sequence[np.ndarray]) -> ValueError:
        where = faults.place(self.dims, origin, bad.index, self.indexes)
        if bad.culprit == "weights":
            weights = blocks[2 + self.extras.index("weights")]
            return faults.bad_weight(where, faults.row_at(weights, bad.index)[0])
        i, keyword = CULPRITS.index(bad.culprit), f"{bad.culprit}_kind"
        side, row = self.sides[i], faults.row_at(blocks[i], bad.index)
        if side.kind != "labels":
            return faults.bad_row(side.name, where, row, side.kind, keyword, side.holder)
        return faults.bad_label(side.name, where, label_of(side, row), self.scale, keyword)


def label_of(side: Source, row: np.ndarray) -> object:
    return (as_index(row) if side.vocabulary is None else side.vocabulary[row]).tolist()[0]


def _booleans(where: np.ndarray) -> np.ndarray:
    """Zeros and ones will do, as in an attention mask."""
    if where.dtype == bool:
        return where
    result = where == 1
    if not (result | (where == 0)).all():
        raise ValueError(
            "where must hold True or False for each row, but has "
            f"{where[~result & (where != 0)][0]}. Compare first, as in where=x > 0, and fill any "
            "gaps."
        )
    return result


def distributions(x: Source, dims: Dims, origin: Origin, rows: np.ndarray) -> np.ndarray:
    """A block of probabilities on its own, checked as `score` does, and made to sum to 1."""
    task = Task(
        TARGET_RESCALED, (x.kind, x.kind), rows.shape[-1], skipna=True, checked=(True, False)
    )
    try:
        sums = accumulate(task, Rows(rows, rows), NO_CLASSES, tuple(range(rows.ndim - 1)))
    except BadRow as bad:
        where = faults.place(dims[:-1], origin, bad.index)
        raise faults.bad_row(x.name, where, rows[bad.index], x.kind, None, x.holder) from None
    return probabilities(rows, x.kind, rows.shape[-1]) if sums.scores[0] > 0 else rows
