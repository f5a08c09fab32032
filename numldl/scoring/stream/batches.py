"""Scoring one batch of a stream, by slices and units that other batches are able to match."""

import math
from collections.abc import Callable, Hashable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from xarray.groupers import BinGrouper, Grouper, SeasonGrouper, UniqueGrouper

from ..._input.arrays import Labelled, RowLabels
from ..._input.factorize import factorized
from ..._input.indexes import plain
from ..._input.keywords import By, Call, Keywords
from ..._input.scale import declared
from ..._input.slices import read_keys
from ..._kernels.cells import cells_in_use
from ..._kernels.resampling import buckets_of
from ..._packed import broadcast_to
from ..plan.clusters import Cluster, refuse_missing, times_in
from ..plan.planning import Plan, plan_for
from ..plan.shortcut import Shortcuts
from ..request.parse import Requests
from ..request.terms import Terms, needs_of
from ..run.groups import Grouping, combined_along, grouping
from ..state.layout import Totals
from ..state.sums import Sums

# Units are numbered below a power of two, so that a stream can fold them into half as many.
_MOST_UNITS, _MOST_RANKED, _FEWEST_UNITS = 1024, 128, 32
_STATE_BYTES = 1 << 24


class SliceLabels(NamedTuple):
    labels: pd.Index
    declared: bool  # whether a grouper gave them and their order, and not the rows


class BatchCells(NamedTuple):
    """What the last dim of a batch's sums stands for: each slice and unit that occur together."""

    slices: Mapping[Hashable, SliceLabels]
    groups: np.ndarray  # each cell's place among the combinations of slices
    units: np.ndarray
    n_rows: int
    n_units: int = 1
    clustered: bool = False
    weighted: bool = False


NO_CELLS = BatchCells({}, np.empty(0), np.empty(0), 0)  # for sums that have no such dim


class Stream(NamedTuple):
    """What is wanted of every batch."""

    requests: Requests
    intervals: bool = False  # whether its rows are dealt into units
    run: Callable[[Plan], Sums] = Plan.sums  # this is asked only if there are cells

    def scored(self, call: Call, shortcuts: Shortcuts) -> tuple[Totals, BatchCells]:
        if "by" not in call.along and not self.intervals:
            return shortcuts.prepared(call, self.requests).totals(), NO_CELLS
        plan = shortcuts.plan(call.without("by", "cluster"), self.requests)
        grouping, cells = _in_cells(plan, call.along, self.intervals)
        return Totals(plan.layout, self.run(plan.by([grouping]))), cells


def stand_in_width(requests: Requests, keywords: Keywords) -> int:
    """A number of classes that suits the requests, where no rows tell."""
    if keywords.classes is not None:
        return declared(keywords.classes).size
    if keywords.binary or keywords.pred_kind == "scores":
        return 2
    return needs_of(requests.entries).usual_width


def without_rows(requests: Requests, keywords: Keywords) -> Totals:
    width = stand_in_width(requests, keywords)
    given = keywords.target_kind, keywords.pred_kind
    if needs_of(requests.entries).some_take("sets") or "sets" in given:
        kinds, sides = ["sets", keywords.pred_kind or "sets"], [np.empty((0, width))] * 2
    else:  # every other metric takes counts, but the kinds of two classes change some defaults
        of_two = ("binary", "binary_logits", "scores") if width == 2 else ()
        kinds = [kind if kind and kind in of_two else "counts" for kind in given]
        sides = [np.empty((0, width) if kind == "counts" else 0) for kind in kinds]
    of_rows: dict[str, Any] = dict.fromkeys(["class_dim", "dim", "ignore_index", "model_kinds"])
    keywords = keywords._replace(target_kind=kinds[0], pred_kind=kinds[1], **of_rows)
    return plan_for(Call(("target", "pred"), sides[0], sides[1], keywords), requests).totals()


def n_units_for(terms: Terms, n_cells: int) -> int:
    most = _MOST_RANKED if terms.rankings else _MOST_UNITS
    fitting = max(_STATE_BYTES // max(terms.state_bytes * n_cells, 1), _FEWEST_UNITS)
    return min(most, 1 << fitting.bit_length() - 1)


def _in_cells(plan: Plan, along: Mapping[str, Any], intervals: bool) -> tuple[Grouping, BatchCells]:
    rows, layout, cluster = plan.rows, plan.layout, along.get("cluster")
    shape, groupings, slices = tuple(map(rows.frame.size, rows.reduced)), [], {}
    for name, x, how in _keys(along["by"], "by", rows) if "by" in along else ():
        groupings.append(found := _grouping(name, x, how))
        listed = getattr(how, "labels", 0) is not None or isinstance(how, BinGrouper)
        slices[found.dim] = SliceLabels(found.labels, listed)
    n_groups, n_rows = math.prod([x.size for x in groupings]), math.prod(shape)
    if not intervals and len(groupings) == 1 and n_groups <= n_rows:
        each = np.arange(n_groups)
        return groupings[0]._replace(dim="cell"), BatchCells(slices, each, 0 * each, n_rows)
    n_units = n_units_for(layout.terms, n_groups * layout.frame.data.size) if intervals else 1
    if clustered := cluster is not None and cluster is not False:
        units = _cluster_numbers(cluster, rows)
    elif intervals and cluster is None and times_in(rows):
        raise ValueError(
            "the rows have times, and a batch cannot tell how to cut the whole series into blocks. "
            "Pass cluster= with each row's week or month, or cluster=False if they are independent."
        )
    else:
        units = _row_numbers(n_rows, n_units).reshape(shape)
    groups = broadcast_to(combined_along(groupings, rows.reduced), shape)
    units = broadcast_to(units, shape)
    numbers, groups, units = cells_in_use(groups.ravel(), units.ravel(), n_groups, n_units)
    key = Labelled("cell", numbers.reshape(shape), rows.reduced)
    cells = BatchCells(slices, groups, units, n_rows, n_units, clustered, "weights" in along)
    return Grouping("cell", range(len(units)), key), cells


def _keys(given: By, argument: str, rows: RowLabels) -> list[tuple[Hashable, Labelled, Grouper]]:
    keys = []
    for name, x, how in read_keys(given, argument, rows):
        with_edges = isinstance(how, BinGrouper) and np.ndim(how.bins)
        if not (isinstance(how, UniqueGrouper | SeasonGrouper) or with_edges):
            raise ValueError(
                f"{argument} has {how!r:.80}, which would cut each batch in another way. Give bins "
                "their edges, and for times pass each row's period, as from .to_period('M')."
            )
        keys.append((name, x.computed(), how))
    return keys


def _grouping(name: Hashable, x: Labelled, how: Grouper) -> Grouping:
    """The order of a batch's own labels does not matter, so they are not sorted."""
    if x.vocabulary is not None or not _is_plain(how):
        return grouping(name, x, how)
    codes, labels = factorized(x.data)
    return Grouping(name, labels, Labelled(x.name, codes, x.dims))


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


def _cluster_numbers(cluster: Cluster, rows: RowLabels) -> np.ndarray:
    """A hash of each row's cluster, which is the same in any batch, container and process."""
    if isinstance(cluster, int | np.integer):
        raise ValueError("a stream cannot be cut into blocks: pass each row's block as cluster")
    numbers = np.zeros((), np.int64)
    for name, x, how in sorted(_keys(cluster, "cluster", rows), key=lambda key: str(key[0])):  # type: ignore[arg-type]
        if x.vocabulary is None and x.data.dtype.kind in "iu" and _is_plain(how):
            own = x.arranged(rows.reduced).astype(np.int64, copy=False)
        else:
            found = _grouping(name, x, how)
            codes = combined_along([found], rows.reduced)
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
    bits = values.astype(float).view(np.int64)
    return np.where(whole, np.where(whole, values, 0).astype(np.int64), bits)
