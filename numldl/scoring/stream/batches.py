"""Scoring one batch of a stream, by slices and units that other batches are able to match."""

import math
from collections.abc import Callable, Hashable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from xarray.groupers import BinGrouper, Grouper, UniqueGrouper

from ..._input.arrays import Labelled, RowLabels
from ..._input.factorize import factorize
from ..._input.keywords import By, Call, Keywords
from ..._input.scale import declared_scale
from ..._input.slices import read_keys, require_fixed_groups
from ..._kernels.cells import cells_in_use
from ..._packed import broadcast_to
from ..plan.planning import Plan, plan_for
from ..plan.shortcut import Shortcuts
from ..plan.units import Clusters, Design, Units, most_units, read_clusters, units_of
from ..request.needs import needs_of
from ..request.parse import Request, Requests
from ..run.groups import Grouping, group_by, group_numbers, group_numbers_along
from ..state.layout import ResultLayout, Totals
from ..state.sums import Sums

MAIN = "all the metrics"  # the key of the pass that has no units
_ONE_UNIT = Units(Grouping("unit", range(1)), 1, None)


class SliceLabels(NamedTuple):
    labels: pd.Index
    declared: bool  # whether a grouper gave them and their order, and not the rows


class BatchCells(NamedTuple):
    """What the last dim of a batch's sums stands for: each slice and unit that occur together."""

    slices: Mapping[Hashable, SliceLabels]
    groups: np.ndarray  # each cell's place among the combinations of slices
    units: np.ndarray
    n_rows: int
    most_units: int = 1
    unit_keys: np.ndarray | None = None  # of each unit, unless they are buckets


NO_CELLS = BatchCells({}, np.empty(0), np.empty(0), 0)  # for sums that have no such dim


class Batch(NamedTuple):
    """What some rows leave for each pass over them."""

    passes: Mapping[Hashable, tuple[Totals, BatchCells]]
    # These are known only if intervals are wanted, whose passes have requests of their own.
    design: Design = Design((), False)
    requests: tuple[Request, ...] = ()


class Pass(NamedTuple):
    """One pass over each batch."""

    requests: tuple[Request, ...]
    run: Callable[[Plan], Sums] = Plan.sums
    source: int | None = None  # if it has units: which of the clusters they are, if any
    twin: Hashable = None  # an earlier pass that has the same sums by unit, so this need not run


class Stream(NamedTuple):
    """What is wanted of every batch."""

    requests: Requests
    passes: Callable[[ResultLayout, Design], Mapping[Hashable, Pass]] | None = None  # for intervals

    def score(self, call: Call, shortcuts: Shortcuts) -> Batch:
        if "by" not in call.along and self.passes is None:
            return Batch({MAIN: (shortcuts.evaluation(call, self.requests).totals(), NO_CELLS)})
        plan = plan_for(call.without("by", "cluster"), self.requests)
        requests = plan.layout.terms.requests
        slices = _slices_of(call.along["by"], plan.rows) if "by" in call.along else {}
        if self.passes is None:
            return Batch({MAIN: _run(plan, Pass(requests), slices, [])})
        clusters = read_clusters(call.along.get("cluster"), plan.rows, in_batches=True)
        design = Design.of(clusters, "weights" in call.along)
        scored: dict[Hashable, tuple[Totals, BatchCells]] = {}
        for key, wanted in self.passes(plan.layout, design).items():
            if wanted.twin is None:
                scored[key] = _run(plan, wanted, slices, clusters)
            else:
                scored[key] = _without_units(*scored[wanted.twin])
        return Batch(scored, design, requests)


def stand_in_width(requests: Requests, keywords: Keywords) -> int:
    """A number of classes that suits the requests, where no rows tell."""
    if keywords.classes is not None:
        return declared_scale(keywords.classes).size
    if keywords.binary or keywords.pred_kind == "scores":
        return 2
    return needs_of(requests.entries).usual_width


def without_rows(requests: Requests, keywords: Keywords) -> Totals:
    """The totals of a stream that has had no batch."""
    width = stand_in_width(requests, keywords)
    given = keywords.target_kind, keywords.pred_kind
    if needs_of(requests.entries).some_take("sets") or "sets" in given:
        kinds = ["sets", keywords.pred_kind or "sets"]
        shapes: list[tuple[int, ...]] = [(0, width), (0, width)]
    else:  # every other metric takes counts, but the kinds of two classes change some defaults
        of_two = ("binary", "binary_logits", "scores") if width == 2 else ()
        kinds = [kind if kind and kind in of_two else "counts" for kind in given]
        shapes = [(0, width) if kind == "counts" else (0,) for kind in kinds]
    keywords = keywords._replace(target_kind=kinds[0], pred_kind=kinds[1], model_kinds=None)
    keywords = keywords._replace(class_dim=None, dim=None, ignore_index=None)
    target, pred = map(np.empty, shapes)
    return plan_for(Call(("target", "pred"), target, pred, keywords), requests).totals()


def n_cells_of(layout: ResultLayout, n_slices: int) -> int:
    """The cells of one model that a stream must hold units for. Other models change no number."""
    sizes = [layout.frame.size(dim) for dim in layout.frame.dims if dim != "model"]
    return n_slices * math.prod(sizes)


type Slices = Mapping[Hashable, tuple[Grouping, SliceLabels]]  # by their dims


def _slices_of(by: By, rows: RowLabels) -> Slices:
    slices = {}
    for name, values, how in read_keys(by, "by", rows):
        require_fixed_groups("by", how)
        found = _grouping(name, values.computed(), how)
        listed = getattr(how, "labels", 0) is not None or isinstance(how, BinGrouper)
        slices[found.dim] = found, SliceLabels(found.labels, listed)
    return slices


def _grouping(name: Hashable, x: Labelled, how: Grouper) -> Grouping:
    """The order of a batch's own labels does not matter, so they are not sorted."""
    if x.vocabulary is not None or type(how) is not UniqueGrouper or how.labels is not None:
        return group_by(name, x, how)
    codes, labels = factorize(x.data)
    return Grouping(name, labels, Labelled(x.name, codes, x.dims))


def _run(
    whole: Plan, wanted: Pass, slices: Slices, clusters: list[Clusters]
) -> tuple[Totals, BatchCells]:
    plan = whole.of(wanted.requests)
    if wanted.source is None and not slices:
        return Totals(plan.layout, wanted.run(plan)), NO_CELLS
    units = None
    if wanted.source is not None:
        n_cells = n_cells_of(plan.layout, math.prod([x.size for x, _ in slices.values()]))
        rows = RowLabels(plan.rows.frame, plan.rows.reduced, plan.rows.reduced)
        own = clusters[wanted.source] if clusters else None
        units = units_of(rows, own, most_units(plan.layout.terms, n_cells))
    by_cell, cells = _in_cells(plan.rows, slices, units)
    return Totals(plan.layout, wanted.run(plan.by([by_cell]))), cells


@np.errstate(invalid="ignore")  # infinite scores may have both signs
def _without_units(totals: Totals, cells: BatchCells) -> tuple[Totals, BatchCells]:
    if cells.slices:  # a tally adds up the cells that have the same slice and unit
        one_unit = np.zeros_like(cells.units)
        return totals, BatchCells(cells.slices, cells.groups, one_unit, cells.n_rows)
    layout, by_unit = totals
    kept_dims = by_unit.dims[:-1]
    sums = by_unit.map(lambda x: x.sum(len(kept_dims)))
    return Totals(layout, sums._replace(dims=kept_dims)), NO_CELLS


def _in_cells(rows: RowLabels, slices: Slices, units: Units | None) -> tuple[Grouping, BatchCells]:
    """Number the combinations of a slice and a unit that occur, which in a batch are few."""
    shape = tuple(map(rows.frame.size, rows.reduced))
    n_rows = math.prod(shape)
    groupings = [by for by, _ in slices.values()]
    labels = {dim: own for dim, (_, own) in slices.items()}
    n_groups = math.prod([x.size for x in groupings])
    if units is None and len(groupings) == 1 and n_groups <= n_rows:  # the slices are the cells
        cells = BatchCells(labels, np.arange(n_groups), np.zeros(n_groups, np.int64), n_rows)
        return groupings[0]._replace(dim="cell"), cells

    by_unit, limit, unit_keys = units or _ONE_UNIT
    keys = by_unit.keys.arranged((*rows.reduced, None))
    row_units = group_numbers([by_unit], [keys], (0,) * len(shape), shape)[..., 0]
    row_groups = group_numbers_along(groupings, rows.reduced)
    flat = [broadcast_to(x, shape).ravel() for x in (row_groups, row_units)]
    numbers, cell_groups, cell_units = cells_in_use(flat[0], flat[1], n_groups, limit)
    by_cell = Labelled("cell", numbers.reshape(shape), rows.reduced)
    cells = BatchCells(labels, cell_groups, cell_units, n_rows, limit, unit_keys)
    return Grouping("cell", range(len(cell_units)), by_cell), cells
