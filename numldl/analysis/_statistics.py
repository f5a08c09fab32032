"""Reducing a table of scores to estimates, or to quantiles, by slice."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, cast

import numpy as np
import pandas as pd

from .._blocks import DuckArray, Origin, computed, map_blocks, reduce_blocks
from .._input.arrays import Data, Dims, Labelled, as_numbers
from .._input.keywords import By
from .._input.single import read_along
from .._kernels.moments import Moments, grouped_moments
from .._kernels.quantiles import grouped_quantiles
from .._lookup import Lookup
from .._output.results import Axis, axis
from .._threads import PARALLEL_WORK, map_in_threads
from ..scoring import faults
from ..scoring.groups import Locator, combined, read_clusters, read_slices
from ._tables import ScoreTable


class Estimate(NamedTuple):
    mean: np.ndarray
    sem: np.ndarray
    freedom: np.ndarray  # its degrees
    n: np.ndarray
    missing: np.ndarray


class Design(NamedTuple):
    """How a table's rows fall into cells, which are slices or the clusters within them."""

    dims: Dims
    axes: tuple[int, ...]
    lookup: Lookup
    n_cells: int
    slices: tuple[int, ...]  # the shape that they add
    slice_of_cell: np.ndarray | None  # ascending, if the cells are clusters

    def flat(self, origin: Origin, *blocks: np.ndarray) -> tuple[list[int], list[np.ndarray]]:
        """The kept shape, and (outer, inner, row) arrays: the cells, the weights and the values."""
        keys, weights, *values = blocks
        cells = self.lookup.positions(keys).astype(np.int64, copy=False)
        if weights.size > 1 or weights.sum() != 1:
            weights = faults.checked_weights(weights, self.dims, origin)
        shape = np.broadcast_shapes(*(x.shape for x in values))
        kept = [i for i in range(len(shape)) if i not in self.axes]
        # With two kept axes, what is broadcast over the models or the metrics needs no copy.
        flat = [math.prod(shape[i] for i in part) for part in (kept[:-1], kept[-1:], self.axes)]
        arrays = (cells, weights.astype(np.float64, copy=False), *values)
        moved = [np.broadcast_to(x, shape).transpose(*kept, *self.axes) for x in arrays]
        return [shape[i] for i in kept], [x.reshape(flat) for x in moved]


class Sliced(NamedTuple):
    """A table, with all that goes along its rows."""

    design: Design
    arrays: list[DuckArray]  # keys, weights and values
    dims: Dims  # of a result, before its statistics
    axes: list[Axis]

    def estimates(
        self,
        against: Sequence[DuckArray],
        statistics: Callable[..., Sequence[np.ndarray]],
        n_statistics: int,
    ) -> DuckArray:
        """`statistics` gets the scores' `Estimate`.

        `against` a baseline's scores and a direction, it gets that of the gaps and of the wins.
        """
        design, arrays = self.design, [*self.arrays, *(x[..., None] for x in against)]
        parts, tail = [(partial(_moments, design), arrays)], (*design.slices, n_statistics)
        return reduce_blocks(parts, design.axes, _merge, partial(_finish, design, statistics), tail)

    def quantiles(self, levels: Sequence[float], weighted: bool) -> DuckArray:
        design, parts = self.design, [(partial(_rows, self.design), self.arrays)]
        finish, tail = partial(_quantiles, design, levels, weighted), (*design.slices, len(levels))
        return reduce_blocks(parts, design.axes, operator.add, finish, tail)


def sliced(table: ScoreTable, by: By | None, weights: Data | None, cluster: By | None) -> Sliced:
    x, reduced = table.values, table.reduced
    dims, given = (*x.dims, None), Labelled("weights", np.ones(()), ())
    slices = [] if by is None else read_slices(by, x, reduced, x.dims)
    new_axes, shape = [axis(s.dim, s.labels) for s in slices], [len(s.labels) for s in slices]
    cells, lookup, n_cells, slice_of_cell = (
        np.zeros((1,) * len(dims), np.int64),
        Lookup(),
        math.prod(shape),
        None,
    )
    if len(slices) == 1:
        cells, lookup = slices[0].keys.arranged(dims), cast(Lookup, slices[0].lookup)
    elif slices:
        combine = partial(_combined, [(len(s.labels), s.lookup) for s in slices])
        cells = map_blocks(combine, [s.keys.arranged(dims) for s in slices], 1, np.int64)
    if weights is not None:
        given = as_numbers(read_along(weights, "weights", x, reduced, x.dims))
    if cluster is not None:
        clusters, n_clusters = read_clusters(cluster, x, reduced, x.dims)
        cells = lookup.positions(computed(cells)).astype(np.int64) * n_clusters + clusters.arranged(
            (*x.dims, None)
        )
        positions, distinct = pd.factorize(np.maximum(cells, -1).ravel(), sort=True)
        lookup, distinct = Lookup(int((distinct < 0).sum())), distinct[distinct >= 0]
        cells = positions.reshape(cells.shape)
        n_cells = len(distinct)
        slice_of_cell = distinct // max(n_clusters, 1)
    axes = tuple(sorted(map(x.dims.index, reduced)))
    design = Design(x.dims, axes, lookup, n_cells, tuple(shape), slice_of_cell)
    dims = (*(dim for dim in x.dims if dim not in reduced), *(new.dim for new in new_axes))
    return Sliced(
        design, [cells, given.arranged((*x.dims, None)), x.data[..., None]], dims, new_axes
    )


def _combined(
    groups: list[tuple[int, Lookup | Locator]], origin: Origin, *keys: np.ndarray
) -> np.ndarray:
    return combined(groups, origin, [], keys)


def _moments(design: Design, origin: Origin, *blocks: np.ndarray) -> tuple[Moments, ...]:
    shape, arrays = design.flat(origin, *(block[..., 0] for block in blocks))
    series = [arrays] if len(arrays) == 3 else [arrays[:-1], arrays]
    found = [grouped_moments(design.n_cells, *operands) for operands in series]
    return tuple(
        Moments(*(x.reshape(*shape, design.n_cells) for x in moments)) for moments in found
    )


def _merge(first: tuple[Moments, ...], second: tuple[Moments, ...]) -> tuple[Moments, ...]:
    return tuple(map(Moments.merge, first, second))


def _finish(
    design: Design, statistics: Callable[..., Sequence[np.ndarray]], moments: tuple[Moments, ...]
) -> np.ndarray:
    if design.slice_of_cell is None:
        estimates = [Estimate(*m.estimate(), m.n - 1, m.n, m.missing) for m in moments]
    else:
        estimates = [_clustered(m, design.slice_of_cell, math.prod(design.slices)) for m in moments]
    values = np.stack(statistics(*estimates), axis=-1)
    return values.reshape(*values.shape[:-2], *design.slices, values.shape[-1])


def _clustered(m: Moments, slice_of_cell: np.ndarray, n_slices: int) -> Estimate:
    """CR1: each cluster's weighted residuals are summed before they are squared."""

    def by_slice(x: np.ndarray, join: np.ufunc = np.add) -> np.ndarray:
        result = np.zeros((n_slices, *x.shape[:-1]))
        join.at(result, slice_of_cell, np.moveaxis(np.where(m.n + m.missing > 0, x, 0), -1, 0))
        return np.moveaxis(result, 0, -1)

    with np.errstate(invalid="ignore", divide="ignore"):
        unit = by_slice(m.unit, np.maximum)[..., slice_of_cell]
        weight = np.where(m.n > 0, m.weight * (m.unit / unit), 0)
        mass, n_clusters = by_slice(weight), by_slice(m.n > 0)
        mean = by_slice(weight * m.mean) / mass
        squares = by_slice((weight * (m.mean - mean[..., slice_of_cell])) ** 2)
        sem = np.where(
            n_clusters > 1, np.sqrt(squares * n_clusters / (n_clusters - 1)) / mass, np.nan
        )
    return Estimate(mean, sem, n_clusters - 1, by_slice(m.n), by_slice(m.missing))


Rows = tuple[tuple[list[int], list[np.ndarray]], ...]  # what `Design.flat` gives for each block


def _rows(design: Design, origin: Origin, *blocks: np.ndarray) -> Rows:
    return (design.flat(origin, *(block[..., 0] for block in blocks)),)


def _quantiles(design: Design, levels: Sequence[float], weighted: bool, rows: Rows) -> np.ndarray:
    n_slices, columns = math.prod(design.slices), zip(*(arrays for _, arrays in rows), strict=True)
    cells, weights, values = (x[0] if len(x) == 1 else np.concatenate(x, axis=2) for x in columns)

    def of_series(index: tuple[int, ...]) -> np.ndarray:
        slices = cells[index]
        if design.slice_of_cell is not None:
            slices = np.append(design.slice_of_cell, -1)[np.maximum(slices, -1)]
        given = weights[index] if weighted else None
        return grouped_quantiles(values[index], slices, n_slices, given, np.array(levels))

    series = np.ndindex(values.shape[:2])
    result = list(
        (map_in_threads if values.size > values.shape[2] > PARALLEL_WORK else map)(
            of_series, series
        )
    )
    return np.reshape(result, (*rows[0][0], *design.slices, len(levels)))
