"""Reducing a table of scores to estimates, or to quantiles, by slice."""

import math
import operator
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, cast

import numpy as np
import pandas as pd

from .._blocks import DuckArray, Origin, computed, leading_shape, map_blocks, reduce_blocks
from .._input.arrays import Data, Dims, RowLabels, as_numbers
from .._input.keywords import By
from .._input.single import read_along
from .._kernels.moments import Moments, grouped_moments
from .._kernels.quantiles import grouped_quantiles
from .._lookup import Lookup
from .._output.results import Axis, axis
from .._packed import broadcast_to
from .._threads import PARALLEL_WORK, map_in_threads
from ..scoring.plan.clusters import Cluster, read_clusters
from ..scoring.run import faults
from ..scoring.run.groups import Grouping, combined, read_slices
from ._tables import ScoreTable
from ._uncertainty import Estimate, along_last, from_sums


class Mean(NamedTuple):
    estimate: Estimate
    sem: np.ndarray  # as reported, which for weighted rows is a little less than the jackknife's
    units: np.ndarray
    n: np.ndarray
    missing: np.ndarray
    lead: np.ndarray  # the mean of the signs, if the scores are gaps


class CellDesign(NamedTuple):
    """How a table's rows fall into cells, which are slices or the clusters within them."""

    dims: Dims
    axes: tuple[int, ...]
    lookup: Lookup
    n_cells: int
    slices: tuple[int, ...]  # the shape that they add
    slice_of_cell: np.ndarray | None  # ascending, if the cells are clusters

    def flat(self, origin: Origin, *blocks: np.ndarray) -> tuple[list[int], list[np.ndarray]]:
        """The kept shape, and (outer, inner, row) arrays: the cells, the weights and the values."""
        keys, weights, *values = (block[..., 0] for block in blocks)
        cells = self.lookup.positions(keys).astype(np.int64, copy=False)
        if weights.size != 1 or weights.item() != 1:
            weights = faults.checked_weights(weights, self.dims, origin)
        shape = leading_shape(blocks[2:])
        kept = [i for i in range(len(shape)) if i not in self.axes]
        # With two kept axes, what is broadcast over the models or the metrics needs no copy.
        flat = [math.prod(shape[i] for i in part) for part in (kept[:-1], kept[-1:], self.axes)]
        arrays = (cells, weights.astype(np.float64, copy=False), *values)
        moved = [broadcast_to(x, shape).transpose(*kept, *self.axes) for x in arrays]
        return [shape[i] for i in kept], [x.reshape(flat) for x in moved]


class SlicedTable(NamedTuple):
    """A table, with all that goes along its rows."""

    design: CellDesign
    arrays: list[DuckArray]  # keys, weights and values
    dims: Dims  # of a result, before its statistics
    axes: list[Axis]

    def means(self, baseline: DuckArray | None = None) -> DuckArray:
        """The `Mean` of the scores, or of their gaps to a baseline's, as `unpacked` takes it.

        Last come the least and the most of the scores.
        """
        design, against = self.design, [] if baseline is None else [baseline[..., None]]
        parts, tail = [(partial(_moments, design), self.arrays + against)], (*design.slices, 11)
        return reduce_blocks(parts, design.axes, Moments.merge, partial(_finish, design), tail)

    def quantiles(self, levels: Sequence[float], weighted: bool) -> DuckArray:
        design, parts = self.design, [(partial(_rows, self.design), self.arrays)]
        finish, tail = partial(_quantiles, design, levels, weighted), (*design.slices, len(levels))
        return reduce_blocks(parts, design.axes, operator.add, finish, tail)


def unpacked(data: np.ndarray) -> Mean:
    value, sem, freedom, skew, *others, _, _ = data.transpose(-1, *range(data.ndim - 1))
    return Mean(Estimate(value, sem, freedom, skew), *others)


def sliced(table: ScoreTable, by: By | None, weights: Data | None, cluster: Cluster) -> SlicedTable:
    rows = RowLabels(table.values, table.values.dims, table.reduced)
    dims, slices = (*rows.dims, None), [] if by is None else read_slices(by, rows)
    shape, ones = tuple([x.size for x in slices]), (1,) * len(dims)
    cells, lookup = np.zeros(ones, np.int64), Lookup()
    n_cells, slice_of_cell = math.prod(shape), None
    if len(slices) == 1:
        cells, lookup = slices[0].keys.arranged(dims), cast(Lookup, slices[0].lookup)
    elif slices:
        combine = partial(_combined, [x.emptied() for x in slices])
        cells = map_blocks(combine, [x.keys.arranged(dims) for x in slices], 1, np.int64)
    given = np.array(1.0).reshape(ones)
    if weights is not None:
        given = as_numbers(read_along(weights, "weights", rows)).arranged(dims)
    if found := read_clusters(cluster, rows, slices):
        (clusters, n_clusters), cells = found, lookup.positions(computed(cells)).astype(np.int64)
        cells = cells * n_clusters + clusters.arranged(dims)
        positions, distinct = pd.factorize(np.maximum(cells, -1).ravel(), sort=True)
        lookup, distinct = Lookup(int((distinct < 0).sum())), distinct[distinct >= 0]
        cells, n_cells = positions.reshape(cells.shape), len(distinct)
        slice_of_cell = distinct // max(n_clusters, 1)
    design = CellDesign(rows.dims, rows.axes, lookup, n_cells, shape, slice_of_cell)
    arrays = [cells, given, rows.frame.data[..., None]]
    axes = [axis(x.dim, x.labels) for x in slices]
    return SlicedTable(design, arrays, (*rows.kept, *[x.dim for x in slices]), axes)


def _combined(groupings: list[Grouping], origin: Origin, *keys: np.ndarray) -> np.ndarray:
    return combined(groupings, keys)


def _moments(design: CellDesign, origin: Origin, *blocks: np.ndarray) -> Moments:
    shape, arrays = design.flat(origin, *blocks)
    found = grouped_moments(design.n_cells, *arrays)
    return Moments(*found.reshape(len(found), *shape, design.n_cells))


@np.errstate(invalid="ignore", divide="ignore", over="ignore", under="ignore")
def _finish(design: CellDesign, m: Moments) -> np.ndarray:
    of_cell, n_slices = design.slice_of_cell, math.prod(design.slices)
    mean = _of_rows(m) if of_cell is None else _of_clusters(m, of_cell, n_slices)
    (value, sem, freedom, skew, _), *others = mean
    least, most = m.extremes(-1)
    values = along_last([value, sem, freedom, skew, *others, least[..., None], most[..., None]])
    return values.reshape(*values.shape[:-2], *design.slices, values.shape[-1])


def _of_rows(m: Moments) -> Mean:
    others = m.n - 1
    sem = np.sqrt(np.maximum(m.square_2, 0) / others * m.n) / m.weight
    mean, sem = np.where(m.n, m.mean, np.nan), np.where(others, sem, np.nan)
    powers, sizes = (m.square_2, m.cube_3), (m.weight, m.square_0)
    _, sem, freedom, skew, _ = from_sums(mean, sem, powers, sizes, 1e-15 * abs(mean) / np.sqrt(m.n))
    # Leaving out a heavy row moves the mean by more than its share, which this allows for.
    leverage = np.where(sem > 0, m.cube_2 / m.square_2 / m.weight, 0)
    estimate = Estimate(mean, sem * others / m.n / (1 - leverage), freedom, skew)
    return Mean(estimate, sem, m.n, m.n, m.missing, m.lead / m.weight)


def _of_clusters(m: Moments, slice_of_cell: np.ndarray, n_slices: int) -> Mean:
    """The jackknife: a cluster's influence is how far the mean moves without it."""
    firsts = np.flatnonzero(np.diff(slice_of_cell, prepend=-1))

    def by_slice(x: np.ndarray, join: np.ufunc = np.add) -> np.ndarray:
        result = np.zeros((*x.shape[:-1], n_slices))
        result[..., slice_of_cell[firsts]] = join.reduceat(x, firsts, -1, float)
        return result

    used, unit = m.n > 0, by_slice(m.unit, np.maximum)[..., slice_of_cell]
    weight = np.where(used, m.weight * (m.unit / unit), 0)
    mass, n = by_slice(weight), by_slice(used)
    mean = by_slice(weight * m.mean) / mass
    moves = weight * (m.mean - mean[..., slice_of_cell]) / (mass[..., slice_of_cell] - weight)
    influence = np.where(used, moves - (by_slice(moves) / n)[..., slice_of_cell], 0)
    powers = by_slice(influence**2), by_slice(influence**2 * influence)
    sem = np.sqrt(np.where(n > 1, powers[0] * (n - 1) / n, np.nan))
    estimate = from_sums(mean, sem, powers, (mass, by_slice(weight**2)), 1e-15 * abs(mean))
    lead = by_slice(np.where(used, m.lead * (m.unit / unit), 0)) / mass
    return Mean(estimate, estimate.sem, n, by_slice(m.n), by_slice(m.missing), lead)


type FlatBlocks = tuple[tuple[list[int], list[np.ndarray]], ...]  # from `CellDesign.flat`


def _rows(design: CellDesign, origin: Origin, *blocks: np.ndarray) -> FlatBlocks:
    return (design.flat(origin, *blocks),)


def _quantiles(
    design: CellDesign, levels: Sequence[float], weighted: bool, rows: FlatBlocks
) -> np.ndarray:
    n_slices, columns = math.prod(design.slices), zip(*(arrays for _, arrays in rows), strict=True)
    cells, weights, values = (x[0] if len(x) == 1 else np.concatenate(x, axis=2) for x in columns)

    def of_series(index: tuple[int, ...]) -> np.ndarray:
        slices = cells[index]
        if design.slice_of_cell is not None:
            slices = np.append(design.slice_of_cell, -1)[np.maximum(slices, -1)]
        given = weights[index] if weighted else None
        return grouped_quantiles(values[index], slices, n_slices, given, np.array(levels))

    series = np.ndindex(values.shape[:2])
    each = map_in_threads if values.size > values.shape[2] > PARALLEL_WORK else map
    return np.reshape(list(each(of_series, series)), (*rows[0][0], *design.slices, len(levels)))
