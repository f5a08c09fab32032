"""One batch of a stream: its rows' slices and units, which other batches must be able to match."""

import math
from collections.abc import Hashable, Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from xarray.groupers import BinGrouper, Grouper, SeasonGrouper, UniqueGrouper

from ..._blocks import computed
from ..._input.arrays import Labelled
from ..._input.factorize import factorized
from ..._input.indexes import plain
from ..._input.keywords import By
from ..._input.slices import read_keys
from ..._kernels.cells import cells_in_use
from ..._kernels.resampling import buckets_of
from ..._lookup import Lookup
from ..plan.clusters import Cluster, refuse_missing, times_in
from ..plan.planning import Plan
from ..request.terms import Terms
from ..run.groups import Grouping, combined, grouping
from ..state.layout import ResultLayout

# Units are numbered below a power of two, so that a stream can fold them into half as many.
_MOST_UNITS, _MOST_RANKED, _FEWEST_UNITS = 1024, 128, 32
_STATE_BYTES = 1 << 24


class SliceLabels(NamedTuple):
    labels: pd.Index
    declared: bool  # whether a grouper gave them and their order, and not the rows


class Cells(NamedTuple):
    """What the last axis of a batch's sums stands for."""

    layout: ResultLayout  # without the slices
    slices: Mapping[Hashable, SliceLabels] = {}
    groups: np.ndarray | None = None  # each cell's place among the combinations of slices
    units: np.ndarray | None = None
    n_units: int = 1
    n_rows: int = 0
    clustered: bool = False
    weighted: bool = False


def n_units_for(terms: Terms, n_cells: int) -> int:
    most = _MOST_RANKED if terms.kept else _MOST_UNITS
    fitting = max(_STATE_BYTES // max(terms.state_bytes * n_cells, 1), _FEWEST_UNITS)
    return min(most, 1 << fitting.bit_length() - 1)


def in_cells(
    plan: Plan, by: By | None, cluster: Cluster, intervals: bool
) -> tuple[Grouping, Cells]:
    """A grouping by the pairs of a slice and a unit that occur, and what those are."""
    inputs, terms = plan.inputs, plan.layout.terms
    dims, shape = inputs.reduced, tuple(map(inputs.frame.size, inputs.reduced))
    keys = [] if by is None else _keys(by, "by", plan)
    groupings = [_grouping(*key) for key in keys]
    slices = {
        x.dim: SliceLabels(
            x.labels, getattr(how, "labels", 0) is not None or isinstance(how, BinGrouper)
        )
        for x, (*_, how) in zip(groupings, keys, strict=True)
    }
    n_groups, n_rows = math.prod(x.size for x in groupings), math.prod(shape)
    n_units = n_units_for(terms, n_groups * plan.layout.frame.data.size) if intervals else 1
    if not intervals and len(groupings) == 1 and n_groups <= n_rows:
        each = np.arange(n_groups)
        return groupings[0]._replace(dim="cell"), Cells(
            plan.layout, slices, each, 0 * each, 1, n_rows
        )
    clustered = cluster is not None and cluster is not False
    if clustered:
        units = _cluster_numbers(cluster, plan)
    elif intervals and cluster is None and times_in(inputs.frame, dims):
        raise ValueError(
            "the rows have times, and a batch cannot tell how to cut the whole series into blocks. "
            "Pass cluster= with each row's week or month, or cluster=False if they are independent."
        )
    else:
        units = _row_numbers(n_rows, n_units).reshape(shape)
    sizes, values = (
        [(x.size, x.lookup) for x in groupings],
        [x.keys.arranged(dims) for x in groupings],
    )
    flat = [
        (x if x.shape == shape else np.broadcast_to(x, shape)).ravel()
        for x in (combined(sizes, (), [], values), units)
    ]
    cells, groups, units = cells_in_use(flat[0], flat[1], n_groups, n_units)
    key = Labelled("cell", cells.reshape(shape), dims)
    found = Cells(
        plan.layout,
        slices,
        groups,
        units,
        n_units,
        n_rows,
        clustered,
        plan.keywords.weights is not None,
    )
    return Grouping("cell", range(len(units)), key, Lookup()), found


def _keys(given: By, argument: str, plan: Plan) -> list[tuple[Hashable, Labelled, Grouper]]:
    inputs, keys = plan.inputs, []
    for name, x, how in read_keys(given, argument, inputs.frame, inputs.reduced, inputs.dims):
        with_edges = isinstance(how, BinGrouper) and np.ndim(how.bins)
        if not (isinstance(how, UniqueGrouper | SeasonGrouper) or with_edges):
            raise ValueError(
                f"{argument} has {how!r:.80}, which would cut each batch in another way. Give bins "
                "their edges, and for times pass each row's period, as from .to_period('M')."
            )
        keys.append(
            (name, x if type(x.data) is np.ndarray else x._replace(data=computed(x.data)), how)
        )
    return keys


def _grouping(name: Hashable, x: Labelled, how: Grouper) -> Grouping:
    """The order of a batch's own labels does not matter, so they are not sorted."""
    if x.vocabulary is not None or not _is_plain(how):
        return grouping(name, x, how)
    codes, labels = factorized(x.data)
    return Grouping(name, labels, Labelled(x.name, codes, x.dims), Lookup())


def _is_plain(how: Grouper) -> bool:
    return type(how) is UniqueGrouper and how.labels is None


def _row_numbers(n_rows: int, n_units: int) -> np.ndarray:
    return (_in_rounds if n_rows <= 1 << 16 else _in_rounds.__wrapped__)(n_rows, n_units)


@lru_cache(maxsize=8)
def _in_rounds(n_rows: int, n_units: int) -> np.ndarray:
    """Each round gives every unit a row. It starts anywhere, so no pattern of the rows shows."""
    if n_units == 1:
        return np.broadcast_to(np.int32(0), n_rows)
    starts = buckets_of(np.arange(-(-n_rows // n_units)), 0, n_units)
    return np.add.outer(starts - starts[:1], np.arange(n_units, dtype=np.int32)).ravel()[:n_rows]


def _cluster_numbers(cluster: Cluster, plan: Plan) -> np.ndarray:
    """A hash of each row's cluster, which is the same in any batch, container and process."""
    if isinstance(cluster, int | np.integer):
        raise ValueError("a stream cannot be cut into blocks: pass each row's block as cluster")
    numbers = np.zeros((), np.int64)
    for name, x, how in sorted(_keys(cluster, "cluster", plan), key=lambda key: str(key[0])):  # type: ignore[arg-type]
        dims = plan.inputs.reduced
        if x.vocabulary is None and x.data.dtype.kind in "iu" and _is_plain(how):
            own = x.arranged(dims).astype(np.int64, copy=False)
        else:
            found = _grouping(name, x, how)
            codes = combined([(found.size, found.lookup)], (), [], [found.keys.arranged(dims)])
            refuse_missing(codes)
            own = _hashed(found.labels)[codes]
        numbers = numbers * 0x2545F4914F6CDD1D + own if numbers.ndim else own
    return buckets_of(numbers, 0, _MOST_UNITS)


def _hashed(labels: pd.Index) -> np.ndarray:
    """Whole numbers stand for themselves."""
    values = plain(labels).to_numpy()
    if values.dtype.kind in "mM":
        return values.astype(f"{values.dtype.kind}8[us]").view(np.int64)
    if values.dtype.kind == "O":
        return pd.util.hash_array(values, categorize=False).view(np.int64)
    if values.dtype.kind != "f":
        return values.astype(np.int64)
    whole = (abs(values) < 2.0**63) & (values == np.floor(values))
    return np.where(
        whole, np.where(whole, values, 0).astype(np.int64), values.astype(float).view(np.int64)
    )
