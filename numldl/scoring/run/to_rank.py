"""Copying the columns that some metrics rank out of a block that has been checked."""

import math
from typing import NamedTuple

import numpy as np

from ..._kernels.rowwise.launch import Constants, KernelInput
from ..._kernels.sorting import in_groups, rows_in_order
from ..._lookup import Lookup
from ..._packed import broadcast_to
from ..definition import CheckedSide
from ..request.terms import Terms
from ..state.ranking import Columns, by_cell


class ColumnKeeper(NamedTuple):
    """Gives an array of cells for each of the terms' rankings, by its name in `Sums`."""

    terms: Terms
    target_kind: str
    pred_kind: str
    validate: bool
    constants: Constants

    def of_block(
        self,
        arrays: KernelInput,
        groups: np.ndarray | None,
        shape: tuple[int, ...],
        axes: tuple[int, ...],
        cells_shape: tuple[int, ...],
    ) -> dict[str, np.ndarray]:
        """The rows have a `shape` and are reduced over `axes`. A group of -1 leaves a row out."""
        n_rows, n_cells = math.prod(shape), math.prod(cells_shape)
        if groups is None:  # each cell has as many rows, and they lie together already
            order = None
            starts = [i * n_rows // max(n_cells, 1) for i in range(n_cells + 1)]
        else:
            n_kept = math.prod(n for axis, n in enumerate(shape) if axis not in axes)
            cells = _cell_numbers(_as_matrix(groups, shape, axes)[:, 0], n_kept, n_cells)
            order, bounds = in_groups(cells, n_cells)
            starts = bounds.tolist()

        def cell_by_cell(x: np.ndarray) -> np.ndarray:
            matrix = _as_matrix(x, shape, axes)
            return matrix if order is None else rows_in_order(matrix, order)

        weights = None if arrays.weights is None else cell_by_cell(arrays.weights)
        found = self.of_matrices(
            cell_by_cell(arrays.target), cell_by_cell(arrays.pred), weights, starts
        )
        return {name: x.reshape(*cells_shape, 1) for name, x in found.items()}

    def of_matrices(
        self, target: np.ndarray, pred: np.ndarray, weights: np.ndarray | None, starts: list[int]
    ) -> dict[str, np.ndarray]:
        """All these rows count, and each cell's begin at one of the `starts`."""
        first = self._side(target, self.target_kind, self.constants.target)
        second = self._side(pred, self.pred_kind, self.constants.pred)
        if weights is not None:
            weights = weights[:, 0].astype(np.float64)
        class_values = self.constants.class_vectors[0]
        ignored = self.terms.requests[0].ignored
        cells = {}
        for name, ranking in self.terms.rankings.items():
            of_target = ranking.columns(first, class_values, False)
            of_pred = ranking.columns(second, class_values, True)
            if ranking.of_classes and ignored >= 0:
                of_pred[ignored] = np.nan
            cells[name] = by_cell(Columns(of_target, of_pred, weights), starts)
        return cells

    def _side(self, x: np.ndarray, kind: str, lookup: Lookup) -> CheckedSide:
        values = lookup.positions(x) if kind == "labels" else x
        return CheckedSide(values, kind, self.validate)


def _as_matrix(x: np.ndarray, shape: tuple[int, ...], axes: tuple[int, ...]) -> np.ndarray:
    """All the rows of a shape, with those that are reduced over `axes` together."""
    x = broadcast_to(np.asarray(x), (*shape, x.shape[-1]))
    kept = [axis for axis in range(len(shape)) if axis not in axes]
    return x.transpose(*kept, *axes, len(shape)).reshape(-1, x.shape[-1])


def _cell_numbers(groups: np.ndarray, n_kept: int, n_cells: int) -> np.ndarray:
    """Each of the entries of the kept dims has its own cell for each group."""
    if n_kept < 2:
        return groups
    firsts = np.arange(n_kept) * (n_cells // n_kept)
    return np.where(groups < 0, -1, firsts.repeat(len(groups) // n_kept) + groups)
