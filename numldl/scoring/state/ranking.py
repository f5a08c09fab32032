"""The state of metrics that rank the rows, which no sums can stand for: the columns they rank.

It lies in `Sums` as an array of objects that add up, so it is merged, matched by label and left out
unit by unit just as the sums are. Once a cell has all its rows, ranking turns it into numbers.
"""

import math
from collections.abc import Callable, Iterator
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from ..._threads import PARALLEL_WORK, map_in_threads
from ..definition import Ranking


class Piece(NamedTuple):
    """What some rows leave: two (column, row) arrays. A NaN in `pred` is an entry left out."""

    target: np.ndarray
    pred: np.ndarray
    weights: np.ndarray | None


class Pieces:
    """One cell's pieces. A sum holds its two terms, so that adding takes no time."""

    __slots__ = ("_parts",)

    def __init__(self, *parts: Piece | Pieces) -> None:
        self._parts = parts

    def all(self) -> list[Piece]:
        found, waiting = [], [*self._parts]
        while waiting:
            if isinstance(part := waiting.pop(), Piece):
                found.append(part)
            else:
                waiting += part._parts
        return found[::-1]

    def __add__(self, other: Pieces) -> Pieces:
        return other if not self._parts else Pieces(self, other) if other._parts else self

    def __sub__(self, other: Pieces) -> Pieces:
        gone = set(map(id, other.all()))
        return Pieces(*[piece for piece in self.all() if id(piece) not in gone])

    def __reduce__(self) -> tuple[object, ...]:
        return Pieces, tuple(self.all())


def with_columns(cells: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Copies that have the columns at these positions. Any that they lack are left out."""

    def moved(x: np.ndarray, blank: float) -> np.ndarray:
        lacking = (positions < 0) | (positions >= len(x))
        result = x.take(positions, 0, mode="clip")
        result[lacking] = blank
        return result

    def of_cell(pieces: Pieces) -> Pieces:
        return Pieces(*[Piece(moved(u, 0), moved(v, np.nan), w) for u, v, w in pieces.all()])

    return np.asarray(np.frompyfunc(of_cell, 1, 1)(cells))


def by_cell(whole: Piece, starts: np.ndarray) -> np.ndarray:
    """A vector of `Pieces`, from rows that lie cell by cell."""
    result, (target, pred, weights) = np.full(len(starts) - 1, Pieces()), whole
    for cell in np.flatnonzero(np.diff(starts)).tolist():
        rows = slice(starts[cell], starts[cell + 1])
        own = None if weights is None else weights[rows]
        result[cell] = Pieces(Piece(target[:, rows], pred[:, rows], own))
    return result


class Runs(NamedTuple):
    """Some columns of some cells, as vectors in which each cell's rows of a column are a run."""

    cells: np.ndarray  # their positions among all
    columns: slice
    target: np.ndarray
    pred: np.ndarray
    weights: np.ndarray | None
    starts: np.ndarray


def sizes_of(cells: np.ndarray) -> np.ndarray:
    """The number of rows in each."""
    return np.array([sum([x.pred.shape[1] for x in cell.all()]) for cell in cells.flat], np.int64)


def ranked(ranking: Ranking, cells: np.ndarray, width: int) -> np.ndarray:
    """(..., [class], number) from (..., 1) `Pieces`."""
    result = np.zeros((cells.size, width if ranking.each_class else 1, ranking.size))

    def rank(runs: Runs) -> None:
        found = ranking.rank(runs.target, runs.pred, runs.weights, runs.starts)
        by_column = found.reshape(-1, len(runs.cells), ranking.size)
        result[runs.cells, runs.columns] = by_column.swapaxes(0, 1)

    for_each_run(rank, ranking, cells, width)
    return result.reshape(*cells.shape[:-1], *[width] * ranking.each_class, ranking.size)


def for_each_run(
    function: Callable[[Runs], None], ranking: Ranking, cells: np.ndarray, width: int
) -> None:
    """Call it in threads, on the cells that have rows. Only a few columns are copied at a time.

    Columns that are ranked as one count as the first, and have each row's entries together.
    """
    pieces = [cell.all() for cell in cells.flat]
    sizes = np.array([sum([x.pred.shape[1] for x in own]) for own in pieces], np.int64)
    filled, n_columns = np.flatnonzero(sizes), width if ranking.of_classes else 1

    def batches() -> Iterator[tuple[np.ndarray, slice]]:
        pooled = 1 if ranking.each_class else n_columns
        full = np.flatnonzero(np.diff(sizes[filled].cumsum() * pooled // PARALLEL_WORK)) + 1
        for some in np.split(filled, full) if len(filled) else ():
            step = pooled
            if ranking.each_class:
                step = max(1, PARALLEL_WORK // int(sizes[some].sum()))
            ends = pairwise([*range(0, n_columns, step), n_columns])
            yield from product([some], [slice(*x) for x in ends])

    def run(batch: tuple[np.ndarray, slice]) -> None:
        some, columns = batch
        target, pred, weights = _joined([x for cell in some for x in pieces[cell]], columns)
        starts, (k, n) = np.append(0, sizes[some].cumsum()), pred.shape
        if weights is not None:  # only their ratios count, and their sums must stay in range
            weights = weights / np.maximum.reduceat(weights, starts[:-1]).repeat(sizes[some])
        if ranking.each_class:
            starts = np.append(np.add.outer(np.arange(k) * n, starts[:-1]), k * n)
            weights = weights if weights is None else np.tile(weights, k)
        else:
            target, pred, starts, columns = target.T, pred.T, starts * k, slice(0, 1)
            weights = weights if weights is None else weights.repeat(k)
        function(Runs(some, columns, target.ravel(), pred.ravel(), weights, starts))

    work = list(batches())
    list((map_in_threads if len(work) > 1 else map)(run, iter(work)))


def _joined(pieces: list[Piece], columns: slice) -> Piece:
    k = columns.stop - columns.start

    def joined(parts: list[np.ndarray], blank: float) -> np.ndarray:
        parts = [
            x if len(x) == k else np.pad(x, ((0, k - len(x)), (0, 0)), constant_values=blank)
            for x in parts
        ]
        return parts[0] if len(parts) == 1 else np.concatenate(parts, 1)

    weights = None
    if any(x.weights is not None for x in pieces):
        weights = np.concatenate([np.ones(v.shape[1]) if w is None else w for _, v, w in pieces])
    target = joined([x.target[columns] for x in pieces], 0)
    return Piece(target, joined([x.pred[columns] for x in pieces], math.nan), weights)
