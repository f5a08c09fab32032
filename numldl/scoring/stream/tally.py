"""The running total of a stream, whose slices come as its batches bring them."""

import math
from collections.abc import Hashable
from contextlib import ExitStack
from dataclasses import replace
from itertools import islice
from typing import Self

import numpy as np
import pandas as pd

from ..._checks import fits_in_memory
from ..._input.align import identifying_index
from ..._input.indexes import as_index, is_ordered, with_order
from ..._kernels.cells import add_to_cells
from ..request.defaults import require_average
from ..request.terms import SCORES
from ..state.layout import ResultLayout, Totals
from ..state.sums import Sums, empty_like
from .batches import NO_CELLS, BatchCells, SliceLabels, n_units_for


class Tally:
    """Sums that grow in place, so that a batch costs no more as the slices grow in number.

    With slices or units, their last dim is flat: it has room for more of each key's labels, and
    then the units.
    """

    def __init__(self, first: Totals, cells: BatchCells) -> None:
        (self.layout, self.sums), self.in_cells = first, cells is not NO_CELLS
        self.clustered, self.weighted, self.n_rows = cells.clustered, False, 0
        self._slices = dict(cells.slices)  # the labels that say most about their order
        self._places: dict[Hashable, dict[Hashable, int]] = {dim: {} for dim in cells.slices}
        self._room = (*[0] * len(cells.slices), cells.n_units)
        if self.in_cells:
            self.sums = self.sums.map(lambda x: self._blank(x, math.prod(self._room)))
            self._add_cells(first.sums, cells, "", ExitStack())

    def add(self, batch: Totals, cells: BatchCells, name: str) -> None:
        """An error or an interrupt leaves it as it was."""
        if self.layout.dims and (self.n_rows or not self.in_cells):
            _require_labels(self.layout, batch.layout, name)
        before = vars(self).copy()
        try:
            if self.in_cells or cells is not NO_CELLS:
                with ExitStack() as undo:
                    self._add_cells(batch.sums, cells, name, undo)
                    self._follow_the_classes(batch.layout)
                    undo.pop_all()
            else:
                self.sums = self.sums.merge(batch.sums, name)
                self._follow_the_classes(batch.layout)
        except BaseException:
            vars(self).update(before)
            raise

    def _follow_the_classes(self, latest: ResultLayout) -> None:
        """A batch may have more classes than the earlier ones, or be the first to show any."""
        terms, scale = self.sums.terms, self.sums.scale
        if self.layout.scale.blank and not scale.blank:
            self.layout = replace(self.layout, terms=terms, scale=scale, attrs=latest.attrs)
        elif scale.size > self.layout.scale.size:
            self.layout = replace(self.layout, terms=terms, scale=scale)

    def merge(self, other: Tally, name: str = "other") -> Self:
        self.add(*other.as_batch(), name)
        return self

    def as_batch(self) -> tuple[Totals, BatchCells]:
        """A copy of all that it has."""
        if not self.in_cells:
            return Totals(self.layout, self.sums), NO_CELLS
        slices = {dim: x._replace(labels=self._labels(dim)) for dim, x in self._slices.items()}
        sizes, n_units = list(map(len, self._places.values())), self._room[-1]
        groups, units = np.divmod(np.arange(math.prod(sizes) * n_units), n_units)
        cells = BatchCells(
            slices, groups, units, self.n_rows, n_units, self.clustered, self.weighted
        )
        return Totals(self.layout, self._taken(list(map(np.arange, sizes)))), cells

    def total(self, units: bool = False) -> Totals:
        """The sums with a dim for each key, and the slices in the order that `score` gives."""
        if self.sums.scale.size == 2:
            require_average(self.sums.terms.requests)
        if not self.in_cells:
            return Totals(self.layout, self.sums)
        labels, orders = {}, []
        for dim, known in self._slices.items():
            found = self._labels(dim)
            order = np.arange(len(found)) if known.declared else pd.factorize(found, sort=True)[0]
            orders.append(np.argsort(order))
            labels[dim] = found[orders[-1]]
        sums, n = self._taken(orders), len(self.sums.dims) - 1
        shape, dims = (*map(len, orders), self._room[-1]), (*sums.dims[:n], *labels, "unit")
        sums = sums.map(lambda x: x.reshape(*x.shape[:n], *shape, *x.shape[n + 1 :]), dims)
        if not units:
            sums = sums.map(lambda x: x.sum(n + len(labels)), dims[:-1])
        return Totals(self.layout.by(labels), sums)

    @property
    def weighted_rows(self) -> int | None:
        """The number of rows, if they have weights, so that the sums do not count them."""
        return self.n_rows if self.weighted else None

    def _labels(self, dim: Hashable) -> pd.Index:
        found, known = as_index(list(self._places[dim])), self._slices[dim].labels
        return with_order(found, known.categories) if is_ordered(known) else found

    def _flat(self, positions: list[np.ndarray]) -> np.ndarray:
        """Where the first unit of each combination of these slices lies."""
        flat = np.zeros(1, np.int64)
        for own, room in zip(positions, self._room, strict=False):
            flat = np.add.outer(flat * room, own).ravel()
        return flat * self._room[-1]

    def _taken(self, positions: list[np.ndarray]) -> Sums:
        flat = np.add.outer(self._flat(positions), np.arange(self._room[-1])).ravel()
        return self.sums.map(lambda x: x.take(flat, len(self.sums.dims) - 1))

    def _blank(self, like: np.ndarray, *cells: int) -> np.ndarray:
        n = len(self.sums.dims) - 1
        shape = (*like.shape[:n], *cells, *like.shape[n + 1 :])
        fits_in_memory(3 * 8 * math.prod(shape), "the state", "Use fewer slices, classes or bins.")
        return empty_like(like, shape)

    def _add_cells(self, sums: Sums, cells: BatchCells, name: str, undo: ExitStack) -> None:
        """What it changes in place, it enters in `undo` first."""
        self._require_alike(cells, name)
        total, sums = self.sums.matched(sums, name, n_last=1)
        keys = [(known, cells.slices[dim].labels.tolist()) for dim, known in self._places.items()]
        new = [[x for x in labels if x not in known] for known, labels in keys]
        for (dim, known), labels in zip(self._places.items(), new, strict=True):
            if labels:
                _require_sortable(dim, known, labels, name)
                undo.callback(_shorten, known, len(known))
        if any(new) or total is not self.sums or cells.n_units < self._room[-1]:
            self._make_room(total, new, cells)
        positions = [np.array([known[x] for x in labels], np.int64) for known, labels in keys]
        firsts = self._flat(positions)
        if list(cells.slices) != list(self._places):
            order = [list(self._places).index(dim) for dim in cells.slices]
            firsts = firsts.reshape(list(map(len, positions))).transpose(order).ravel()
        # Rows go on where the last batch's left off, until each unit has one, and then anywhere.
        n_units, seen = self._room[-1], self.n_rows
        turn = 0 if self.clustered else seen if seen < n_units else hash((seen, 0)) % n_units
        places = firsts.take(cells.groups) + ((cells.units + turn) & (n_units - 1))
        n = len(sums.dims) - 1
        for key, x in self.sums.arrays.items():
            outer, inner = math.prod(x.shape[:n]), math.prod(x.shape[n + 1 :])
            batch = sums.arrays[key].reshape(outer, len(places), inner)
            flat = x.reshape(outer, x.shape[n], inner)
            undo.callback(flat.__setitem__, (slice(None), places), flat.take(places, 1))
            add_to_cells(flat, places, batch)
        self.n_rows, self.weighted = self.n_rows + cells.n_rows, self.weighted or cells.weighted

    def _require_alike(self, cells: BatchCells, name: str) -> None:
        if cells.slices.keys() != self._places.keys():
            raise ValueError(
                f"{name} has by= with the keys {list(cells.slices)}, but the earlier ones have "
                f"{list(self._places)}. Give every batch the same keys, as in by={{name: values}}."
            )
        if cells.clustered != self.clustered:
            raise ValueError(f"give cluster= for all batches or none, but {name} differs in that")

    def _make_room(self, total: Sums, new: list[list[Hashable]], cells: BatchCells) -> None:
        old, n = self._room, len(total.dims) - 1
        sizes = [len(x) + len(y) for x, y in zip(self._places.values(), new, strict=True)]
        n_cells = math.prod((*sizes, *total.arrays[SCORES].shape[:n]))
        room = [x if k <= x else max(k, x + x // 2) for k, x in zip(sizes, old, strict=False)]
        room.append(min(old[-1], cells.n_units, n_units_for(total.terms, n_cells)))

        def moved(x: np.ndarray) -> np.ndarray:
            if tuple(room) == old:
                return np.ascontiguousarray(x)
            front, back, result = x.shape[:n], x.shape[n + 1 :], self._blank(x, *room)
            folded = x.reshape(*front, *old[:-1], old[-1] // room[-1], room[-1], *back)
            result[(*[slice(None)] * n, *map(slice, old[:-1]))] = folded.sum(n + len(sizes))
            return result.reshape(*front, math.prod(room), *back)

        self.sums, self._room = total.map(moved), tuple(room)
        for (dim, places), labels in zip(self._places.items(), new, strict=True):
            places.update(zip(labels, range(len(places), len(places) + len(labels)), strict=True))
            if _n_categories(cells.slices[dim]) > _n_categories(self._slices[dim]):
                self._slices = self._slices | {dim: cells.slices[dim]}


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
