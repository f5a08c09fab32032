"""Reducing a table of scores to estimates, or to quantiles, by slice."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, cast

import numpy as np
import pandas as pd

from .._blocks import (
    DuckArray,
    Origin,
    compute,
    leading_shape,
    map_blocks,
    reduce_all_rows,
    reduce_blocks,
)
from .._input.arrays import Data, Dims, RowLabels, as_numbers
from .._input.single import read_along
from .._kernels.moments import Moments, grouped_moments
from .._kernels.quantiles import grouped_quantiles
from .._lookup import Lookup
from .._output.results import Axis, axis
from .._packed import broadcast_to
from .._threads import PARALLEL_WORK, map_in_threads
from ..scoring.plan.units import Clusters
from ..scoring.run import faults
from ..scoring.run.groups import Grouping, group_numbers
from ._uncertainty import N_FIELDS, Estimate, along_last, combine_crossed, from_sums


class Mean(NamedTuple):
    estimate: Estimate
    sem: np.ndarray  # as reported, which for weighted rows is a little less than the jackknife's
    n: np.ndarray
    missing: np.ndarray
    lead: np.ndarray  # the mean of the signs, if the scores are gaps
    least: np.ndarray  # of all the scores
    most: np.ndarray

    def packed(self) -> np.ndarray:
        return along_last([*self.estimate, *self[1:]])

    @classmethod
    def unpacked(cls, data: np.ndarray) -> Mean:
        return cls(Estimate.unpacked(data), *[data[..., i] for i in range(N_FIELDS, _N_OF_MEAN)])


_N_OF_MEAN = N_FIELDS + len(Mean._fields) - 1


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
        """The packed `Mean` of the scores, or of their gaps to a baseline's."""
        design = self.design
        arrays = self.arrays if baseline is None else [*self.arrays, baseline[..., None]]
        parts = [(partial(_moments, design), arrays)]
        tail = (*design.slices, _N_OF_MEAN)
        return reduce_blocks(parts, design.axes, Moments.merge, partial(_finish, design), tail)

    def quantiles(self, levels: Sequence[float], weighted: bool) -> DuckArray:
        design = self.design
        parts = [(partial(_rows_last, design), self.arrays)]
        finish = partial(_quantiles, design, levels, weighted)
        return reduce_all_rows(parts, design.axes, finish, (*design.slices, len(levels)))


def crossed_means(each: Sequence[DuckArray]) -> DuckArray:
    """One packed `Mean`, from those by each of some clusters that cross."""
    return each[0] if len(each) == 1 else map_blocks(_combine_keys, each, _N_OF_MEAN)


def _combine_keys(origin: Origin, *blocks: np.ndarray) -> np.ndarray:
    means = [Mean.unpacked(x) for x in blocks]
    estimate = combine_crossed([x.estimate for x in means])
    return means[0]._replace(estimate=estimate, sem=estimate.sem).packed()


def slice_table(
    rows: RowLabels, slices: Sequence[Grouping], weights: Data | None, clusters: Clusters | None
) -> SlicedTable:
    dims = (*rows.dims, None)
    shape = tuple([x.size for x in slices])
    cells, lookup = _slice_keys(slices, dims)
    design = CellDesign(rows.dims, rows.axes, lookup, math.prod(shape), shape, None)
    if weights is None:
        row_weights = np.ones((1,) * len(dims))
    else:
        row_weights = as_numbers(read_along(weights, "weights", rows)).arranged(dims)
    if clusters is not None:
        design, cells = _by_cluster(design, cells, clusters)
    arrays = [cells, row_weights, rows.frame.data[..., None]]
    axes = [axis(x.dim, x.labels) for x in slices]
    return SlicedTable(design, arrays, (*rows.kept, *[x.dim for x in slices]), axes)


def _slice_keys(slices: Sequence[Grouping], dims: Dims) -> tuple[DuckArray, Lookup]:
    """Each row's key, and how that gives its slice."""
    if not slices:
        return np.zeros((1,) * len(dims), np.int64), Lookup()
    keys = [x.keys.arranged(dims) for x in slices]
    if len(slices) == 1:
        return keys[0], cast(Lookup, slices[0].lookup)
    combine = partial(_combine_slices, [x.without_data() for x in slices])
    return map_blocks(combine, keys, 1, np.int64), Lookup()


def _by_cluster(
    design: CellDesign, keys: DuckArray, clusters: Clusters
) -> tuple[CellDesign, np.ndarray]:
    """A cell for each slice and cluster that occur together, and each row's key for those."""
    n_clusters = len(clusters.keys)
    slices = design.lookup.positions(compute(keys)).astype(np.int64)
    pairs = slices * n_clusters + clusters.numbers.arranged((*design.dims, None))
    positions, distinct = pd.factorize(np.maximum(pairs, -1).ravel(), sort=True)
    # If some rows are in no slice, they have the first position, which the lookup passes over.
    lookup = Lookup(int((distinct < 0).sum()))
    slice_of_cell = distinct[distinct >= 0] // max(n_clusters, 1)
    design = design._replace(lookup=lookup, n_cells=len(slice_of_cell), slice_of_cell=slice_of_cell)
    return design, positions.reshape(pairs.shape)


def _combine_slices(groupings: list[Grouping], origin: Origin, *keys: np.ndarray) -> np.ndarray:
    return group_numbers(groupings, keys)


def _moments(design: CellDesign, origin: Origin, *blocks: np.ndarray) -> Moments:
    shape, arrays = design.flat(origin, *blocks)
    found = grouped_moments(design.n_cells, *arrays)
    return Moments(*found.reshape(len(found), *shape, design.n_cells))


@np.errstate(invalid="ignore", divide="ignore", over="ignore", under="ignore")
def _finish(design: CellDesign, m: Moments) -> np.ndarray:
    extremes = [x[..., None] for x in m.extremes(-1)]
    if design.slice_of_cell is None:
        mean = _of_rows(m, extremes)
    else:
        mean = _of_clusters(m, design.slice_of_cell, math.prod(design.slices), extremes)
    values = mean.packed()
    return values.reshape(*values.shape[:-2], *design.slices, values.shape[-1])


def _of_rows(m: Moments, extremes: list[np.ndarray]) -> Mean:
    """The mean of each cell, whose rows are independent."""
    freedom = m.n - 1
    mean = np.where(m.n > 0, m.mean, np.nan)
    sem = np.sqrt(np.maximum(m.square_2, 0) / freedom * m.n) / m.weight
    sem = np.where(freedom != 0, sem, np.nan)
    rounding = 1e-15 * abs(mean) / np.sqrt(m.n)
    linear = from_sums(mean, sem, m.n, (m.square_2, m.cube_3), (m.weight, m.square_0), rounding)
    # Leaving out a heavy row moves the mean by more than its share, which the interval allows for.
    leverage = np.where(linear.sem > 0, m.cube_2 / m.square_2 / m.weight, 0)
    widened = linear.sem * freedom / m.n / (1 - leverage)
    unweighted = abs(m.weight - m.n) <= 1e-9 * m.n
    estimate = linear._replace(sem=widened, may_be_share=unweighted)
    return Mean(estimate, linear.sem, m.n, m.missing, m.lead / m.weight, *extremes)


def _of_clusters(
    m: Moments, slice_of_cell: np.ndarray, n_slices: int, extremes: list[np.ndarray]
) -> Mean:
    """The jackknife: a cluster's influence is how far the mean moves without it."""
    firsts = np.flatnonzero(np.diff(slice_of_cell, prepend=-1))

    def by_slice(x: np.ndarray, join: np.ufunc = np.add) -> np.ndarray:
        result = np.zeros((*x.shape[:-1], n_slices))
        result[..., slice_of_cell[firsts]] = join.reduceat(x, firsts, -1, float)
        return result

    used = m.n > 0
    # Each cell counts its weight in a unit of its own, so a slice takes the largest.
    unit = by_slice(m.unit, np.maximum)[..., slice_of_cell]
    weight = np.where(used, m.weight * (m.unit / unit), 0)
    mass, n = by_slice(weight), by_slice(used)
    mean = by_slice(weight * m.mean) / mass
    moves = weight * (m.mean - mean[..., slice_of_cell]) / (mass[..., slice_of_cell] - weight)
    influence = np.where(used, moves - (by_slice(moves) / n)[..., slice_of_cell], 0)
    powers = by_slice(influence**2), by_slice(influence**2 * influence)
    sem = np.sqrt(np.where(n > 1, powers[0] * (n - 1) / n, np.nan))
    estimate = from_sums(mean, sem, n, powers, (mass, by_slice(weight**2)), 1e-15 * abs(mean))
    lead = by_slice(np.where(used, m.lead * (m.unit / unit), 0)) / mass
    return Mean(estimate, estimate.sem, by_slice(m.n), by_slice(m.missing), lead, *extremes)


def _rows_last(design: CellDesign, origin: Origin, *blocks: np.ndarray) -> list[np.ndarray]:
    """A block's cells, weights and values, each as (..., row)."""
    shape, arrays = design.flat(origin, *blocks)
    return [x.reshape(*shape, x.shape[-1]) for x in arrays]


def _quantiles(
    design: CellDesign,
    levels: Sequence[float],
    weighted: bool,
    cells: np.ndarray,
    weights: np.ndarray,
    values: np.ndarray,
) -> np.ndarray:
    *kept, n_rows = values.shape
    n_slices = math.prod(design.slices)

    def of_series(index: tuple[int, ...]) -> np.ndarray:
        slices = cells[index]
        if design.slice_of_cell is not None:
            slices = np.append(design.slice_of_cell, -1)[np.maximum(slices, -1)]
        given = weights[index] if weighted else None
        return grouped_quantiles(values[index], slices, n_slices, given, np.array(levels))

    each = map_in_threads if values.size > n_rows > PARALLEL_WORK else map
    found = list(each(of_series, np.ndindex(*kept)))
    return np.reshape(found, (*kept, *design.slices, len(levels)))
