"""The state of metrics that rank the rows, which no sums can stand for: the columns they rank.

It lies in `Sums` as an array of objects that add up, so it is merged, matched by label and left out
unit by unit just as the sums are. Once a cell has all its rows, ranking turns it into numbers.
"""

import math
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from ..._threads import PARALLEL_WORK, map_in_threads
from ..definition import Ranking


class Columns:
    """What a block leaves: two (column, row) arrays. A NaN in `pred` is an entry left out."""

    __slots__ = ("pred", "target", "weights")

    def __init__(self, target: np.ndarray, pred: np.ndarray, weights: np.ndarray | None) -> None:
        self.target, self.pred, self.weights = target, pred, weights


class Excerpt(NamedTuple):
    """The rows that one cell has in one block."""

    columns: Columns
    start: int
    stop: int

    def __add__(self, other: CellRows) -> CellRows:  # type: ignore[override]
        return self if other is NO_ROWS else _Sum(self, other)


class _Sum:
    """It holds its terms as they are, so that adding takes no time."""

    __slots__ = ("terms",)

    def __init__(self, *terms: CellRows) -> None:
        self.terms = terms

    def __add__(self, other: CellRows) -> CellRows:
        if other is NO_ROWS:
            return self
        return other if self is NO_ROWS else _Sum(self, other)

    def __reduce__(self) -> tuple[object, ...]:
        # A long stream's terms are nested too deeply for pickle.
        return _Sum, tuple(_excerpts_of(self))


type CellRows = Excerpt | _Sum
NO_ROWS = _Sum()

# `Excerpt(...)` would run Python code for each of tens of thousands of cells.
_new_excerpt = partial(tuple.__new__, Excerpt)


def _excerpts_of(cell: CellRows) -> list[Excerpt]:
    found, waiting = [], [cell]
    while waiting:
        term = waiting.pop()
        if isinstance(term, Excerpt):
            found.append(term)
        else:
            waiting += term.terms
    return found[::-1]


def by_cell(columns: Columns, starts: list[int]) -> np.ndarray:
    """A vector of `CellRows`, from rows that lie cell by cell."""
    cells = [
        _new_excerpt((columns, start, stop)) if start < stop else NO_ROWS
        for start, stop in pairwise(starts)
    ]
    return np.fromiter(cells, object, len(cells))


def without(cells: np.ndarray, left_out: np.ndarray) -> np.ndarray:
    """The inverse of adding."""

    def of_cell(cell: CellRows, some: CellRows) -> CellRows:
        gone = set(_excerpts_of(some))
        return _Sum(*[excerpt for excerpt in _excerpts_of(cell) if excerpt not in gone])

    return np.asarray(np.frompyfunc(of_cell, 2, 1)(cells, left_out))


def with_columns(cells: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Copies that have the columns at these positions. Any that they lack are left out."""

    def taken(x: np.ndarray, blank: float) -> np.ndarray:
        lacking = (positions < 0) | (positions >= len(x))
        result = x.take(positions, 0, mode="clip")
        result[lacking] = blank
        return result

    @cache
    def moved(columns: Columns) -> Columns:
        return Columns(taken(columns.target, 0), taken(columns.pred, np.nan), columns.weights)

    def of_cell(cell: CellRows) -> CellRows:
        return _Sum(*[x._replace(columns=moved(x.columns)) for x in _excerpts_of(cell)])

    return np.asarray(np.frompyfunc(of_cell, 1, 1)(cells))


class Runs(NamedTuple):
    """Some columns of some cells, as vectors in which each cell's rows of a column are a run."""

    cells: np.ndarray  # their positions among all
    columns: slice
    target: np.ndarray
    pred: np.ndarray
    weights: np.ndarray | None
    starts: np.ndarray


class RowsToRank:
    """The rows of an array of cells, in turn. `sizes` counts them for each cell."""

    def __init__(self, ranking: Ranking, cells: np.ndarray, width: int) -> None:
        self._ranking = ranking
        self._n_columns = width if ranking.of_classes else 1
        excerpts: list[Excerpt] = []
        firsts = [0]
        for cell in cells.flat:
            if type(cell) is Excerpt:
                excerpts.append(cell)
            else:
                excerpts += _excerpts_of(cell)
            firsts.append(len(excerpts))
        fields = list(chain.from_iterable(excerpts))
        self._sources = np.fromiter(fields[0::3], object, len(excerpts))
        self._starts = np.array(fields[1::3], np.int64)
        self._stops = np.array(fields[2::3], np.int64)
        self._firsts = np.array(firsts)  # each cell's first excerpt
        rows_before = np.append(0, (self._stops - self._starts).cumsum())
        self.sizes = np.diff(rows_before[self._firsts])

    def for_each_run(self, function: Callable[[Runs], None]) -> None:
        """Call it in threads, on the cells that have rows. Only a few columns are copied at once.

        Columns that are ranked as one count as the first, and have each row's entries together.
        """
        batches = list(self._batches())
        each = map_in_threads if len(batches) > 1 else map
        list(each(lambda batch: function(self._runs(*batch)), iter(batches)))

    def _batches(self) -> Iterator[tuple[np.ndarray, slice]]:
        """Cells and columns that have about as many entries as are worth a thread."""
        each_class, n_columns = self._ranking.each_class, self._n_columns
        filled = np.flatnonzero(self.sizes)
        if not len(filled):
            return
        entries = self.sizes[filled].cumsum() * (1 if each_class else n_columns)
        cuts = np.flatnonzero(np.diff(entries // PARALLEL_WORK)) + 1
        for cells in np.split(filled, cuts):
            n_rows = int(self.sizes[cells].sum())
            step = max(1, PARALLEL_WORK // n_rows) if each_class else n_columns
            for first in range(0, n_columns, step):
                yield cells, slice(first, min(first + step, n_columns))

    def _runs(self, cells: np.ndarray, columns: slice) -> Runs:
        joined = _join(self._excerpts(cells), columns)
        target, pred, weights = joined.target, joined.pred, joined.weights
        n_columns, n_rows = pred.shape
        sizes = self.sizes[cells]
        starts = np.append(0, sizes.cumsum())
        if weights is not None:  # only their ratios count, and their sums must stay in range
            weights = weights / np.maximum.reduceat(weights, starts[:-1]).repeat(sizes)
        if self._ranking.each_class:
            firsts = np.add.outer(np.arange(n_columns) * n_rows, starts[:-1])
            starts = np.append(firsts, pred.size)
            weights = None if weights is None else np.tile(weights, n_columns)
            return Runs(cells, columns, target.ravel(), pred.ravel(), weights, starts)
        weights = None if weights is None else weights.repeat(n_columns)
        starts *= n_columns
        return Runs(cells, slice(0, 1), target.T.ravel(), pred.T.ravel(), weights, starts)

    def _excerpts(self, cells: np.ndarray) -> list[Excerpt]:
        """Those of some cells that follow each other. Neighbours in one block become one."""
        own = slice(self._firsts[cells[0]], self._firsts[cells[-1] + 1])
        sources, starts, stops = self._sources[own], self._starts[own], self._stops[own]
        breaks = (sources[1:] != sources[:-1]) | (starts[1:] != stops[:-1])
        bounds = [0, *(np.flatnonzero(breaks) + 1).tolist(), len(sources)]
        return [Excerpt(sources[a], starts[a], stops[b - 1]) for a, b in pairwise(bounds)]


def _join(excerpts: list[Excerpt], wanted: slice) -> Columns:
    n_wanted = wanted.stop - wanted.start

    def padded(x: np.ndarray, blank: float) -> np.ndarray:
        """A block may have had fewer classes than later ones."""
        if len(x) == n_wanted:
            return x
        return np.pad(x, ((0, n_wanted - len(x)), (0, 0)), constant_values=blank)

    def side_by_side(parts: list[np.ndarray]) -> np.ndarray:
        return parts[0] if len(parts) == 1 else np.concatenate(parts, -1)

    target = side_by_side([padded(x.target[wanted, a:b], 0) for x, a, b in excerpts])
    pred = side_by_side([padded(x.pred[wanted, a:b], math.nan) for x, a, b in excerpts])
    if all(x.weights is None for x, _, _ in excerpts):
        return Columns(target, pred, None)
    weights = [np.ones(b - a) if x.weights is None else x.weights[a:b] for x, a, b in excerpts]
    return Columns(target, pred, side_by_side(weights))


def rank_cells(ranking: Ranking, cells: np.ndarray, width: int) -> np.ndarray:
    """(..., [class], number) from (..., 1) `CellRows`."""
    result = np.zeros((cells.size, width if ranking.each_class else 1, ranking.size))

    def rank(runs: Runs) -> None:
        found = ranking.rank(runs.target, runs.pred, runs.weights, runs.starts)
        by_column = found.reshape(-1, len(runs.cells), ranking.size)
        result[runs.cells, runs.columns] = by_column.swapaxes(0, 1)

    RowsToRank(ranking, cells, width).for_each_run(rank)
    class_axis = [width] if ranking.each_class else []
    return result.reshape(*cells.shape[:-1], *class_axis, ranking.size)
