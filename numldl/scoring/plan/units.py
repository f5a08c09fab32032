"""How rows become the units of an interval, for every function, stream and dask frame.

Units are independent of each other. They are the rows, or clusters of them: those that are given,
or stretches of time. Each unit keeps sums of its own, so past a limit they are dealt at random into
buckets, which are independent too.
"""

import math
from collections.abc import Hashable, Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from ..._blocks import Origin, is_lazy
from ..._checks import whole_number
from ..._input.arrays import LEVEL, Dims, Labelled, RowLabels
from ..._input.indexes import plain
from ..._input.keywords import By
from ..._input.slices import read_keys, require_fixed_groups
from ..._kernels.resampling import buckets_of
from ..._lookup import UNKNOWN, Lookup
from ..request.terms import Terms
from ..run.groups import Grouping, group_by, group_numbers_along

type Cluster = By | int | None

# These are powers of two, so that a stream can fold its buckets into half as many.
_MOST_UNITS, _MOST_RANKED, _FEWEST_UNITS = 2048, 128, 32
_MOST_SUMS = 1 << 19  # of one kind, over all the units and slices of one model
_MIXER = 0x2545F4914F6CDD1D

_FOLDS = ("fold", "split", "cv")
_TIMES = (pd.DatetimeIndex, pd.PeriodIndex, pd.TimedeltaIndex, xr.CFTimeIndex)


class Clusters(NamedTuple):
    """One way in which rows depend on each other."""

    numbers: Labelled  # of each row's cluster, from 0
    keys: np.ndarray  # a whole number for each cluster, which is the same in any batch or process
    what: str  # they are, in words


class Design(NamedTuple):
    """All that the choice of a method must know about the rows."""

    clusters: tuple[str, ...]  # what each of `read_clusters` is
    weighted: bool

    @classmethod
    def of(cls, clusters: Sequence[Clusters], weighted: bool) -> Design:
        return cls(tuple([x.what for x in clusters]), weighted)

    @property
    def units(self) -> str:
        """What the units are, in words."""
        if len(self.clusters) > 1:
            return " crossed with ".join(self.clusters[:-1])
        if self.clusters:
            return self.clusters[0]
        return "independent weighted rows" if self.weighted else "independent rows"


class Units(NamedTuple):
    """The units of some rows."""

    grouping: Grouping
    limit: int
    keys: np.ndarray | None  # of each, or None if they are buckets


def read_clusters(
    cluster: Cluster, rows: RowLabels, slices: Sequence[Grouping] = (), in_batches: bool = False
) -> list[Clusters]:
    """Independent rows have none. Several keys give one each, and then their combinations."""
    if cluster is False:
        return []
    if cluster is not None and not isinstance(cluster, int | np.integer):
        return _given_clusters(cluster, rows, in_batches)
    series = times_in(rows)
    if cluster is None and not series:
        _require_one_dim(rows, in_batches)
        return []
    if in_batches:
        raise ValueError(
            "the rows have times, or cluster is a number of blocks, but a batch cannot tell how to "
            "cut the whole series. Pass cluster= with each row's week, month or block, or "
            "cluster=False if the rows are independent."
        )
    n_blocks = None if cluster is None else whole_number(cluster, "cluster", 2)
    return [_blocks(n_blocks, rows, series, slices)] if rows.reduced else []


def folds_in(reduced: Dims) -> Hashable | None:
    """The dim of a cross-validation's folds, if the rows are scores of whole folds."""
    folds = [dim for dim in reduced if str(dim).lower() in _FOLDS]
    return folds[0] if folds and "sample" not in reduced else None


def _require_one_dim(rows: RowLabels, in_batches: bool) -> None:
    """A batch may have a single entry of a dim that has many."""
    dims = [dim for dim in rows.reduced if in_batches or rows.frame.size(dim) > 1]
    beside_folds = [dim for dim in dims if str(dim).lower() not in _FOLDS]
    if len(beside_folds) > 1 and folds_in(rows.reduced) is None:
        raise ValueError(
            f"the rows lie along the dims {tuple(dims)}, and those that share an entry of one, as "
            "the tokens of a sequence do, are seldom independent. Say which are: pass "
            f"cluster={dims[0]!r} or an id for each; cluster={beside_folds!r} if they cross, as "
            "seeds and items do; or cluster=False for independent rows."
        )


def _given_clusters(cluster: By, rows: RowLabels, in_batches: bool) -> list[Clusters]:
    each = []
    # A stream's batches must list them in one order.
    for name, values, how in sorted(read_keys(cluster, "cluster", rows), key=lambda x: str(x[0])):
        if in_batches:
            require_fixed_groups("cluster", how)
            _require_labels(name, rows)
        found = group_by(name, values.computed(), how)
        dims = tuple(dim for dim in rows.dims if dim in found.keys.dims)
        numbers = group_numbers_along([found], dims)
        if (numbers < 0).any():
            raise ValueError(
                "cluster must have a value for each sample, and none missing or outside its bins: "
                "give a sample that shares no context a cluster of its own"
            )
        what = "clusters" if name == "group" else f"clusters by {name}"
        each.append(Clusters(Labelled("cluster", numbers, dims), _hash_labels(found.labels), what))
    return each if len(each) == 1 else [*each, reduce(partial(_combinations, rows.dims), each)]


def _require_labels(name: Hashable, rows: RowLabels) -> None:
    if name in rows.reduced and name not in rows.frame.labels.indexes:
        raise ValueError(
            f"cluster is the dim {name!r}, which has no labels, so its entries in two batches "
            "could be the same or others. Label it, or pass an id for each entry."
        )


def _combinations(row_dims: Dims, first: Clusters, second: Clusters) -> Clusters:
    dims = tuple(dim for dim in row_dims if dim in first.numbers.dims + second.numbers.dims)
    firsts = first.numbers.arranged(dims) * np.int64(len(second.keys))
    pairs = firsts + second.numbers.arranged(dims)
    numbers, used = pd.factorize(pairs.ravel(), sort=True)
    of_first, of_second = np.divmod(used, max(len(second.keys), 1))
    keys = first.keys[of_first] * _MIXER + second.keys[of_second]
    return Clusters(Labelled("cluster", numbers.reshape(pairs.shape), dims), keys, "combinations")


def _blocks(
    n_blocks: int | None,
    rows: RowLabels,
    series: dict[Hashable, pd.Index],
    slices: Sequence[Grouping],
) -> Clusters:
    """Contiguous blocks of time, or if there is no time, of rows."""
    if series:
        dim = max(series, key=lambda dim: len(series[dim]))
        steps = pd.factorize(series[dim], sort=True, use_na_sentinel=False)[0]
    else:
        dim = rows.reduced[0]
        steps = np.arange(rows.frame.size(dim))
    n_steps = steps.max(initial=0) + 1
    # A slice such as a month would lie within one block, so each is cut by itself.
    along = [x for x in slices if x.keys.dims == (dim,) and not is_lazy(x.keys.data)]
    if along:
        cells = group_numbers_along(along, (dim,))
        steps = pd.Series(steps).groupby(cells).rank("dense").to_numpy(np.int64) - 1
        n_steps = pd.Series(steps).groupby(cells).transform("max").to_numpy() + 1
    wanted = n_blocks or np.maximum(np.rint(np.cbrt(n_steps)).astype(np.int64), 2)
    numbers = steps * np.minimum(wanted, n_steps) // n_steps
    keys = np.arange(numbers.max(initial=0) + 1)
    what = "contiguous blocks of time" if series else "contiguous blocks of rows"
    return Clusters(Labelled("cluster", numbers, (dim,)), keys, what)


def times_in(rows: RowLabels) -> dict[Hashable, pd.Index]:
    """The times in the index of each reduced dim that has some."""
    frame, reduced = rows.frame, rows.reduced
    indexes = [(dim, x) for dim, x in frame.labels.indexes.items() if dim in reduced]
    times = {
        dim: index.get_level_values(i)
        for dim, index in indexes
        for i, level in enumerate(getattr(index, "levels", [index]))
        if isinstance(level, _TIMES)
    }
    # A result holds the levels of its input's MultiIndex as coordinates.
    levels = [x for x in frame.labels.coords.values() if LEVEL in x.attrs and x.dtype.kind in "mM"]
    return times | {x.dims[0]: pd.Index(x.data) for x in levels if set(x.dims) & set(reduced)}


def _hash_labels(labels: pd.Index | range) -> np.ndarray:
    """Whole numbers stand for themselves."""
    values = plain(pd.Index(labels)).to_numpy()
    if values.dtype.kind in "mM":
        return values.astype(f"{values.dtype.kind}8[us]").view(np.int64)
    if values.dtype.kind == "O":
        return pd.util.hash_array(values, categorize=False).view(np.int64)
    if values.dtype.kind != "f":
        return values.astype(np.int64)
    whole = (abs(values) < 2.0**63) & (values == np.floor(values))
    bits = values.astype(float).view(np.int64)
    return np.where(whole, np.where(whole, values, 0).astype(np.int64), bits)


def most_units(terms: Terms, n_cells: int) -> int:
    """How many fit, in each of so many slices. It goes by the largest sum, and not by how many."""
    n_sums = max(math.prod(shape) for shape in terms.shapes.values()) * max(n_cells, 1)
    fitting = max(_MOST_SUMS // max(n_sums, 1), _FEWEST_UNITS)
    power_of_two = 1 << (fitting.bit_length() - 1)
    return min(power_of_two, _MOST_RANKED if terms.rankings else _MOST_UNITS)


def units_of(rows: RowLabels, clusters: Clusters | None, limit: int, seed: int = 0) -> Units:
    """The rows or the clusters themselves, or if they are more than `limit`, buckets of them."""
    if clusters is None:
        return _of_rows(rows, limit, seed)
    if len(clusters.keys) <= limit:
        apart = Grouping("unit", range(len(clusters.keys)), clusters.numbers)
        return Units(apart, limit, clusters.keys)
    buckets = Lookup(0, np.append(buckets_of_keys(clusters.keys, limit, seed), UNKNOWN))
    return Units(Grouping("unit", range(limit), clusters.numbers, buckets), limit, None)


def buckets_of_keys(keys: np.ndarray, n_buckets: int, seed: int = 0) -> np.ndarray:
    """Each key's random bucket. With half as many buckets, those that are that far apart join."""
    buckets = buckets_of(keys, seed, _MOST_UNITS)
    buckets &= n_buckets - 1
    return buckets


def _of_rows(rows: RowLabels, limit: int, seed: int) -> Units:
    sizes = [rows.frame.size(dim) if dim in rows.reduced else 1 for dim in rows.dims]
    strides = {axis: math.prod(sizes[axis + 1 :]) for axis in rows.axes}
    n_rows = math.prod(sizes)
    if n_rows <= limit:
        apart = Grouping("unit", range(n_rows), lookup=partial(_row_numbers, strides))
        return Units(apart, limit, np.arange(n_rows))
    buckets = partial(_row_buckets, strides, limit, seed)
    return Units(Grouping("unit", range(limit), lookup=buckets), limit, None)


def _row_numbers(
    strides: dict[int, int], origin: Origin, shape: Sequence[int], zeros: np.ndarray
) -> np.ndarray:
    """Those of a block's rows in the whole. They are made block by block, to take no memory."""
    numbers = zeros
    for i, stride in strides.items():
        along = np.arange(origin[i] * stride, (origin[i] + shape[i]) * stride, stride or 1)
        numbers = numbers + along.reshape(-1, *[1] * (len(shape) - i))
    return numbers


def _row_buckets(
    strides: dict[int, int],
    n_buckets: int,
    seed: int,
    origin: Origin,
    shape: Sequence[int],
    zeros: np.ndarray,
) -> np.ndarray:
    return buckets_of_keys(_row_numbers(strides, origin, shape, zeros), n_buckets, seed)


def fewest_units(rows: RowLabels, clusters: Sequence[Clusters], slices: Sequence[Grouping]) -> int:
    """The number of units in the smallest slice, as far as it is known without reading the rows."""
    shape = tuple(map(rows.frame.size, rows.reduced))
    unknown = any(is_lazy(x.keys.data) or set(x.keys.dims) - set(rows.reduced) for x in slices)
    if unknown or not slices:
        return min([len(x.keys) for x in clusters] or [math.prod(shape)])
    cells = np.broadcast_to(group_numbers_along(slices, rows.reduced), shape).ravel()
    counts = [pd.Series(cells).value_counts()]
    for x in clusters:
        if {*x.numbers.dims} <= {*rows.reduced}:
            numbers = np.broadcast_to(x.numbers.arranged(rows.reduced), shape).ravel()
            counts.append(pd.Series(numbers).groupby(cells).nunique())
    return min([int(n) for x in counts for n in x[x.index >= 0]], default=0)
