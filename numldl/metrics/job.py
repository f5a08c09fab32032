"""Scoring one block of NumPy arrays: the whole input, or the part that a dask task holds."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._kernels import label_formulas
from .._kernels.rowwise.evaluate import BadRow, as_probabilities, evaluate, weighted_sums
from .._kernels.rowwise.kernel import CULPRITS
from .._kernels.rowwise.planning import Settings
from .._kernels.tallies import Lookup, Tally, count_pairs
from .._labelled import faults
from .._labelled.arrays import Dims
from .._labelled.classes import Scale
from .selection import Column, Group, Selection

Origin = tuple[int, ...]
_WRITTEN_OUT = 1 << 20  # entries that the user's function gets at a time


@dataclass(slots=True)
class Job:
    selection: Selection
    settings: Settings
    scale: Scale
    axes: tuple[int, ...]  # to reduce
    mean: bool
    # For messages:
    names: tuple[str, str]
    dims: Dims
    indexes: Mapping[Hashable, pd.Index]

    @property
    def n_sums(self) -> int:
        tally = len(Tally._fields) * self.scale.size + 1 if self.selection.label_columns else 0
        return 2 * len(self.selection.row_columns) + tally

    def table(self, origin: Origin, *arrays: np.ndarray) -> np.ndarray:
        """(..., column)."""
        try:
            return self._rows(None, *arrays)
        except BadRow as bad:
            raise self._explain(bad, origin, arrays) from None

    def sums(self, origin: Origin, *arrays: np.ndarray) -> np.ndarray:
        """(..., n_sums): the row metrics' sums, their weights, then the hard labels' tally."""
        try:
            if not self.selection.label_columns:
                return self._rows(self.axes, *arrays)
            rows = [self._rows(self.axes, *arrays)] if self.selection.row_columns else []
            return np.concatenate([*rows, self._count(False, *arrays)], axis=-1)
        except BadRow as bad:
            raise self._explain(bad, origin, arrays) from None

    def confusion(self, origin: Origin, *arrays: np.ndarray) -> np.ndarray:
        try:
            return self._count(True, *arrays)
        except BadRow as bad:
            raise self._explain(bad, origin, arrays) from None

    def finish(self, sums: np.ndarray) -> np.ndarray:
        """From merged `sums` to (..., column)."""
        selection, n = self.selection, len(self.selection.row_columns)
        values = sums[..., :n]
        if self.mean:
            weights = sums[..., n : 2 * n]
            values = values / (weights if weights.all() else np.where(weights > 0, weights, np.nan))
        if not selection.label_columns:
            return values
        tally = Tally(*np.split(sums[..., 2 * n : -1], len(Tally._fields), axis=-1))
        undefined = self._spoilt(sums) | (tally.true.sum(-1) == 0)
        found = dict(
            zip((c.label for c in selection.row_columns), np.moveaxis(values, -1, 0), strict=True)
        )
        with np.errstate(invalid="ignore", divide="ignore"):
            for column in selection.label_columns:
                value = getattr(label_formulas, column.formula[0])(tally, self.scale.steps)
                found[column.label] = np.where(undefined, np.nan, value)
        return np.stack([found[column.label] for column in selection.columns], axis=-1)

    def finish_confusion(self, sums: np.ndarray) -> np.ndarray:
        spoilt = self._spoilt(sums)
        return (
            np.where(spoilt[..., None], np.nan, sums[..., :-1]) if spoilt.any() else sums[..., :-1]
        )

    def _spoilt(self, counts: np.ndarray) -> Any:
        return (counts[..., -1] > 0) & (not self.settings.skipna)

    def _rows(
        self, summed: Any, target: np.ndarray, pred: np.ndarray, weights: Any = None
    ) -> np.ndarray:
        sides, selection = self._sides(target, pred), self.selection
        unsorted = selection.cumulative and self.scale.order is not None
        groups = selection.split_groups if unsorted else selection.groups
        if len(groups) == 1:
            return self._group(groups[0], sides, weights, summed)
        parts = [self._group(group, sides, weights, summed) for group in groups]
        offsets = (0,) if summed is None else (0, len(selection.row_columns))
        slots = [offset + i for group in groups for offset in offsets for i in group.members]
        return np.concatenate(parts, axis=-1)[..., np.argsort(slots)]

    def _sides(self, target: np.ndarray, pred: np.ndarray) -> list[np.ndarray]:
        first, second = self.settings.kinds
        return [
            self.scale.positions(target) if first == "labels" else target,
            self.scale.positions(pred) if second == "labels" else pred,
        ]

    def _group(self, group: Group, sides: list[Any], weights: Any, summed: Any) -> np.ndarray:
        settings, scale = self.settings, self.scale
        if not group.formulas[0]:
            table = self._apply(self.selection.row_columns[group.members[0]], sides, weights)[
                ..., None
            ]
            return (
                table if summed is None else weighted_sums(table, weights, summed, settings.skipna)
            )
        values = scale.values if self.selection.uses_class_values else None
        if group.ascending:
            values, sides = (
                scale.values[scale.order],
                list(map(self._ascending, sides, settings.kinds)),
            )
        if group.eps is not None:
            settings = settings._replace(eps=group.eps)
        return evaluate(
            group.formulas, settings, scale.size, values, sides[0], sides[1], weights, summed
        )

    def _ascending(self, x: np.ndarray, kind: str) -> np.ndarray:
        order: Any = self.scale.order
        return (
            Scale(len(order), pd.Index(order)).positions(x) if kind == "labels" else x[..., order]
        )

    def _apply(self, column: Column, sides: list[Any], weights: Any) -> np.ndarray:
        """The user's function, on the rows that count, as probabilities."""
        size, function = self.scale.size, column.request.function
        assert function is not None
        present = ~np.isnan(self._top_classes(sides, weights)[..., 0])
        wanted = np.nonzero(present if weights is None else present & (weights[..., 0] > 0))
        result, step = np.full(present.shape, np.nan), max(1, _WRITTEN_OUT // size)
        for start in range(0, len(wanted[0]), step):
            rows = tuple(index[start : start + step] for index in wanted)
            u, v = (
                as_probabilities(
                    np.broadcast_to(x, (*present.shape, x.shape[-1]))[rows], kind, size
                )
                for x, kind in zip(sides, self.settings.kinds, strict=True)
            )
            values = np.asarray(function(u, v), dtype=np.float64)
            if values.shape != (len(u),):
                raise ValueError(
                    f"the metric {column.label!r} must give one value a row, shape {(len(u),)}, "
                    f"but gave shape {values.shape}. Reduce over axis=1 alone."
                )
            result[rows] = values
        return result

    def _top_classes(self, sides: list[Any], weights: Any) -> np.ndarray:
        """(..., 2): each side's argmax, or NaN for a missing row, after the usual checks."""
        formulas = (("target_class",), ("predicted_class",))
        settings = self.settings._replace(all_pairs=False)
        return evaluate(formulas, settings, self.scale.size, None, sides[0], sides[1], weights)

    def _count(
        self, confusion: bool, target: np.ndarray, pred: np.ndarray, weights: Any = None
    ) -> np.ndarray:
        scale, kinds = self.scale, self.settings.kinds
        if kinds == ("labels", "labels"):
            true, predicted = scale.lookup(target[..., 0]), scale.lookup(pred[..., 0])
        else:
            tops = self._top_classes(self._sides(target, pred), weights)
            true, predicted = (Lookup(tops[..., i], 0, np.arange(scale.size)) for i in range(2))
        weights = None if weights is None else weights[..., 0]
        return count_pairs(true, predicted, weights, self.axes, scale.steps, confusion)

    def _explain(self, bad: BadRow, origin: Origin, arrays: tuple[np.ndarray, ...]) -> ValueError:
        side = CULPRITS.index(bad.culprit)
        row, where = (
            faults.row_at(arrays[side], bad.index),
            faults.place(self.dims, origin, bad.index, self.indexes),
        )
        if bad.culprit == "weights":
            return faults.bad_weight(where, row[0])
        name, kind = self.names[side], self.settings.kinds[side]
        if kind == "labels":
            return faults.bad_label(name, where, row, self.scale.index)
        return faults.bad_distribution(name, where, row, kind, f"{bad.culprit}_kind")
