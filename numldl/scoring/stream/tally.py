"""The running total of one pass over a stream, whose slices come as its batches bring them."""

import math
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np
import pandas as pd

from ..._checks import fits_in_memory
from ..._input.align import identifying_index
from ..._input.indexes import as_index, is_ordered, with_order
from ..._kernels.cells import add_to_cells
from ..plan.units import buckets_of_keys, most_units
from ..request.defaults import require_average
from ..state.layout import ResultLayout, Totals
from ..state.sums import Sums, empty_like
from .batches import NO_CELLS, BatchCells, SliceLabels, n_cells_of

type Undo = list[Callable[[], object]]  # to call in reverse


class Tally:
    """Sums that grow in place, so that a batch costs no more as the slices grow in number.

    With slices or units, their last dim is flat: it has room for more of each key's labels, and
    then for the units. Those stay apart until they are too many, and are then dealt into buckets.
    """

    def __init__(self, first: Totals, cells: BatchCells, clustered: bool) -> None:
        self.layout, self.sums = first
        self.in_cells = cells is not NO_CELLS
        self.n_rows = 0
        self._clustered = clustered
        self._slices = dict(cells.slices)  # the labels that say most about their order
        self._places: dict[Hashable, dict[Hashable, int]] = {dim: {} for dim in cells.slices}
        self._room = (*[0] * len(cells.slices), cells.most_units)  # for each key, and the units
        # The place of each unit by its key, while they are apart
        self._apart: dict[Hashable, int] | None = None if cells.unit_keys is None else {}
        if self.in_cells:
            self.sums = self.sums.map(lambda x: self._blank(x, math.prod(self._room)))
            self._add_cells(first.sums, cells, "", [])

    @property
    def n_buckets(self) -> int:
        """It is 0 while the units are apart, or if there are none."""
        return self._room[-1] if self._apart is None and self._room[-1] > 1 else 0

    def add(self, batch: Totals, cells: BatchCells, name: str, undo: Undo) -> None:
        """Before it changes anything, it enters in `undo` how to change it back."""
        if self.layout.dims and (self.n_rows or not self.in_cells):
            _require_labels(self.layout, batch.layout, name)
        undo.append(partial(vars(self).update, vars(self).copy()))
        if self.in_cells or cells is not NO_CELLS:
            self._add_cells(batch.sums, cells, name, undo)
        else:
            self.sums = self.sums.merge(batch.sums, name)
        # A batch may have more classes than the earlier ones, or be the first to show any.
        terms, scale = self.sums.terms, self.sums.scale
        if self.layout.scale.blank and not scale.blank:
            self.layout = replace(self.layout, terms=terms, scale=scale, attrs=batch.layout.attrs)
        elif scale.size > self.layout.scale.size:
            self.layout = replace(self.layout, terms=terms, scale=scale)

    def as_batch(self) -> tuple[Totals, BatchCells]:
        """A copy of all that it has."""
        if not self.in_cells:
            return Totals(self.layout, self.sums), NO_CELLS
        slices = {dim: x._replace(labels=self._labels(dim)) for dim, x in self._slices.items()}
        sizes = [len(places) for places in self._places.values()]
        groups, units = np.indices((math.prod(sizes), self._n_units)).reshape(2, -1)
        keys = None if self._apart is None else np.array(list(self._apart), np.int64)
        cells = BatchCells(slices, groups, units, self.n_rows, self._room[-1], keys)
        return Totals(self.layout, self._take(list(map(np.arange, sizes)))), cells

    def sliced_layout(self) -> ResultLayout:
        """The layout with a dim for each key, and the slices in the order that `score` gives."""
        return self.layout.by({dim: self._labels(dim)[self._order(dim)] for dim in self._slices})

    def total(self, units: bool = False) -> Totals:
        """The sums in that layout, and with `units` a last dim of those."""
        if self.sums.scale.size == 2:
            require_average(self.sums.terms.requests)
        if not self.in_cells:
            return Totals(self.layout, self.sums)
        orders = [self._order(dim) for dim in self._slices]
        axis = self._cell_axis
        shape = [len(order) for order in orders]
        dims = [*self.sums.dims[:axis], *self._slices]
        if units:
            shape.append(self._n_units)
            dims.append("unit")

        def unflatten(x: np.ndarray) -> np.ndarray:
            return x.reshape(*x.shape[:axis], *shape, *x.shape[axis + 1 :])

        return Totals(self.sliced_layout(), self._take(orders).map(unflatten, tuple(dims)))

    @property
    def _cell_axis(self) -> int:
        return len(self.sums.dims) - 1

    @property
    def _n_units(self) -> int:
        return self._room[-1] if self._apart is None else len(self._apart)

    def _labels(self, dim: Hashable) -> pd.Index:
        found = as_index(list(self._places[dim]))
        known = self._slices[dim].labels
        return with_order(found, known.categories) if is_ordered(known) else found

    def _order(self, dim: Hashable) -> np.ndarray:
        if self._slices[dim].declared:
            return np.arange(len(self._places[dim]))
        return np.argsort(pd.factorize(self._labels(dim), sort=True)[0])

    def _flat(self, positions: list[np.ndarray]) -> np.ndarray:
        """Where the first unit of each combination of these slices lies."""
        flat = np.zeros(1, np.int64)
        for own, room in zip(positions, self._room, strict=False):
            flat = np.add.outer(flat * room, own).ravel()
        return flat * self._room[-1]

    def _take(self, positions: list[np.ndarray]) -> Sums:
        flat = np.add.outer(self._flat(positions), np.arange(self._n_units)).ravel()
        return self.sums.map(lambda x: x.take(flat, self._cell_axis))

    def _blank(self, like: np.ndarray, n_cells: int) -> np.ndarray:
        n = self._cell_axis
        shape = (*like.shape[:n], n_cells, *like.shape[n + 1 :])
        fits_in_memory(3 * 8 * math.prod(shape), "the state", "Use fewer slices, classes or bins.")
        return empty_like(like, shape)

    def _add_cells(self, sums: Sums, cells: BatchCells, name: str, undo: Undo) -> None:
        if cells.slices.keys() != self._places.keys():
            raise ValueError(
                f"{name} has by= with the keys {list(cells.slices)}, but the earlier ones have "
                f"{list(self._places)}. Give every batch the same keys, as in by={{name: values}}."
            )
        total, sums = self.sums.match(sums, name, n_last=1)
        if total is not self.sums:
            self.sums = total.map(np.ascontiguousarray)
        earlier = [len(known) for known in self._places.values()]
        positions = [self._slice_places(dim, cells.slices[dim], name, undo) for dim in self._places]
        unit_keys = cells.unit_keys
        if unit_keys is not None and not self._clustered:  # a row's key is its number in the stream
            unit_keys = unit_keys + self.n_rows
        self._make_room(earlier, cells.most_units, unit_keys)
        firsts = self._flat(positions)
        if list(cells.slices) != list(self._places):  # the batch has its keys in another order
            order = [list(self._places).index(dim) for dim in cells.slices]
            firsts = firsts.reshape(list(map(len, positions))).transpose(order).ravel()
        places = firsts.take(cells.groups) + self._unit_places(cells.units, unit_keys, undo)
        for key, x in self.sums.arrays.items():
            flat = self._as_cells(x)
            undo.append(partial(flat.__setitem__, (slice(None), places), flat.take(places, 1)))
            add_to_cells(flat, places, self._as_cells(sums.arrays[key]))
        self.n_rows += cells.n_rows

    def _as_cells(self, x: np.ndarray) -> np.ndarray:
        """(outer, cell, sum)"""
        n = self._cell_axis
        return x.reshape(math.prod(x.shape[:n]), x.shape[n], math.prod(x.shape[n + 1 :]))

    def _slice_places(
        self, dim: Hashable, slices: SliceLabels, name: str, undo: Undo
    ) -> np.ndarray:
        """The places of one key's slices. New ones come after the others."""
        known = self._places[dim]
        labels = slices.labels.tolist()
        new = [label for label in labels if label not in known]
        if new:
            _require_sortable(dim, known, new, name)
            if _n_categories(slices) > _n_categories(self._slices[dim]):
                self._slices = self._slices | {dim: slices}
        return _places_in(known, labels, undo)

    def _unit_places(self, units: np.ndarray, keys: np.ndarray | None, undo: Undo) -> np.ndarray:
        n_buckets = self._room[-1]
        if keys is not None and self._apart is not None:
            return _places_in(self._apart, keys.tolist(), undo).take(units)
        if keys is not None:
            return buckets_of_keys(keys, n_buckets).take(units)
        # Every batch deals its rows alike, so each turns its buckets by a step of its own.
        turn = 0 if self._clustered else hash((self.n_rows, 0)) % n_buckets
        return (units + turn) & (n_buckets - 1)

    def _make_room(self, earlier: list[int], batch_limit: int, keys: np.ndarray | None) -> None:
        """For the slices that have been added to the `earlier` numbers, and for these units."""
        sizes = [len(known) for known in self._places.values()]
        *old_room, n_units = self._room
        if n_units > 1 and (sizes != earlier or batch_limit < n_units):
            n_cells = n_cells_of(self.layout, math.prod(sizes))
            n_units = min(n_units, batch_limit, most_units(self.sums.terms, n_cells))
        room = (*map(_grown, old_room, sizes, strict=True), n_units)
        apart = self._apart
        if apart is not None and (keys is None or not _fit_in(apart, keys, n_units)):
            buckets = buckets_of_keys(np.array(list(apart), np.int64), n_units)
            self._move(earlier, room, buckets)
            self._apart = None
        elif room != self._room:  # with fewer buckets, those that are that far apart join
            self._move(earlier, room, np.arange(self._n_units) & (n_units - 1))

    def _move(self, sizes: list[int], room: tuple[int, ...], units: np.ndarray) -> None:
        """Put the sums of so many slices into a new room, where each old unit has a new place."""
        used = list(map(np.arange, sizes))
        before = self._take(used)
        self._room = room
        self.sums = before.map(lambda x: self._blank(x, math.prod(room)))
        places = np.add.outer(self._flat(used), units).ravel()
        for key, x in self.sums.arrays.items():
            add_to_cells(self._as_cells(x), places, self._as_cells(before.arrays[key]))


def _grown(room: int, needed: int) -> int:
    """Growing by half at least keeps the copying in proportion to the slices."""
    return room if needed <= room else max(needed, room + room // 2)


def _places_in(places: dict[Hashable, int], keys: list[Hashable], undo: Undo) -> np.ndarray:
    undo.append(partial(_shorten, places, len(places)))
    return np.array([places.setdefault(key, len(places)) for key in keys], np.int64)


def _fit_in(apart: dict[Hashable, int], keys: np.ndarray, limit: int) -> bool:
    if len(apart) + len(keys) <= limit:
        return True
    return len(apart) + sum(key not in apart for key in keys.tolist()) <= limit


def _shorten(places: dict[Hashable, int], size: int) -> None:
    while len(places) > size:
        places.popitem()


def _require_sortable(
    dim: Hashable, known: dict[Hashable, int], new: list[Hashable], name: str
) -> None:
    """The result sorts the slices, which must not be the first to find that they cannot be."""
    earlier = list(islice(known, 1))
    if not earlier or type(earlier[0]) is type(new[0]) in (str, int, float):
        return
    try:
        pd.factorize(as_index([*earlier, *new]), sort=True)
    except TypeError, ValueError:
        raise ValueError(
            f"{name} has the {dim!r} slice {new[0]!r}, which cannot stand beside the earlier "
            f"{earlier[0]!r}. Give every batch keys of one type, and times in one zone or none."
        ) from None


def _n_categories(x: SliceLabels) -> int:
    return len(x.labels.categories) if is_ordered(x.labels) else 0


def _require_labels(first: ResultLayout, other: ResultLayout, name: str) -> None:
    for x in (first, other):
        for dim in set(x.dims) & set(x.samples):
            if identifying_index(x.frame, dim) is None:
                raise ValueError(
                    f"the dim {dim!r} is kept but has no labels, so its entries in {name} may be "
                    "others than before. Label it, or reduce it too with dim=."
                )
