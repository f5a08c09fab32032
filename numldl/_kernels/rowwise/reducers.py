"""Where a kernel's values go: into a table, or into sums."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from ..simd.control import Variable, loop, when
from ..simd.memory import Array
from ..simd.tiles import add_at, lane_by_lane, store_lanes
from ..simd.values import (
    F64,
    I32,
    I64,
    Scalar,
    Value,
    across_lanes,
    add,
    cast,
    is_nan,
    kernel,
    lane,
    lane_numbers,
    where,
    widen,
)


class KeyedTerms(NamedTuple):
    """What a vector of rows adds to one keyed sum."""

    at: Callable[[Scalar], list[Value]]  # the key and the values, at a class
    n_classes: Value | None  # unless they are the same for all


class RowVector(NamedTuple):
    """The results for one vector of rows."""

    outer: Value
    row: Value
    left: Value  # rows from here on: lanes past them are padding
    scores: list[Value]  # NaN for a missing row
    keyed: list[KeyedTerms]
    slices: Value | None
    # Both are None if every lane is a row of weight 1, with no NaN.
    weight: Value | None = None
    missing: Value | None = None


class Reducer:
    def add(self, rows: RowVector) -> None:
        raise NotImplementedError

    def finish(self) -> None:
        """After the last row of a task."""


class TableWriter(Reducer):
    def __init__(self, table: Array) -> None:
        self.table = table  # (score, outer, row)

    def add(self, rows: RowVector) -> None:
        for i, score in enumerate(rows.scores):
            column = self.table.at(i, rows.outer)
            if rows.weight is None:
                column[rows.row] = score
            else:
                shown = where(rows.weight > 0.0, widen(score), float("nan"))
                store_lanes(column, rows.row, rows.left, shown)


def _terms(rows: RowVector, skipna: Value) -> tuple[list[Value], list[Value]]:
    """What each score adds to its sum, and to its mass."""
    if rows.weight is None:
        return [widen(x) for x in rows.scores], [_constant(1.0)] * len(rows.scores)
    counted = [(rows.weight > 0.0) & ~(is_nan(score) & skipna) for score in rows.scores]
    sums = [where(c, rows.weight * x, 0.0) for c, x in zip(counted, rows.scores, strict=True)]
    return sums, [where(c, rows.weight, 0.0) for c in counted]


def _constant(x: Scalar) -> Value:
    return cast(x, F64, kernel.lanes)


class RunningSums(Reducer):
    """One sum for each score, held in registers."""

    def __init__(self, out: Array, n: int, skipna: Value) -> None:
        self.out, self.skipna = out, skipna  # (sums or masses, score)
        self.sums, self.masses = ([Variable(_constant(0.0)) for _ in range(n)] for _ in "sm")
        self.plain_rows = Variable(0)

    def add(self, rows: RowVector) -> None:
        sums, masses = _terms(rows, self.skipna)
        for running, term in zip(self.sums, sums, strict=True):
            running.set(running + term)
        if rows.weight is None:
            self.plain_rows.set(self.plain_rows + kernel.lanes)
        else:
            for running, term in zip(self.masses, masses, strict=True):
                running.set(running + term)

    def finish(self) -> None:
        for i, (score, mass) in enumerate(zip(self.sums, self.masses, strict=True)):
            self.out[0, i] = lane(across_lanes(add, score), 0)
            self.out[1, i] = lane(across_lanes(add, mass), 0) + self.plain_rows


class Cells:
    """A task's share of a contiguous (cell, slice, key, value) array of sums.

    With `by_row` each row has its own cell. Otherwise the task has one, its `part`.
    """

    def __init__(self, sums: Array, part: Value, by_row: Value) -> None:
        self.sums, self.part, self.by_row = sums, part, by_row

    def add(self, rows: RowVector, key: Value | None, *fields: Sequence[Value]) -> None:
        """Add each field's values at the consecutive keys from `key`, or from 0."""
        _, n_slices, n_keys, _ = self.sums.shape
        index = _constant(0.0)
        if rows.slices is not None:
            index = (where(self.by_row, n_slices, 0) * widen(lane_numbers()) + rows.slices) * n_keys
        if key is not None:
            index = widen(key) if rows.slices is None else index + key
        if rows.weight is not None:  # padding and bad keys add their zeros to the first cell
            index = where(rows.weight > 0.0, index, 0.0)
        n_values, first = len(fields[0]), where(self.by_row, rows.row, self.part)
        whole = cast(index, I32)
        starts = [cast(lane(whole, i), I64) * n_values for i in range(kernel.lanes)]
        add_at(self.sums.address(first), starts, [x for values in fields for x in values])

    def add_to_rows(self, row: Value, values: Sequence[Value]) -> None:
        """Add to the cells of a full vector of rows, if each is one run of these values."""
        cells = Array(self.sums.address(row), F64, [0], [8])
        terms = lane_by_lane(values)
        cells[0] = cells.load(0, lanes=terms.lanes) + terms


class ScatteredSums(Reducer):
    """One sum for each score in each slice, or in each row."""

    def __init__(self, cells: Cells, skipna: Value) -> None:
        self.cells, self.skipna = cells, skipna

    def add(self, rows: RowVector) -> None:
        cells = self.cells
        sums, masses = _terms(rows, self.skipna)
        if rows.weight is not None or len(sums) > 2:
            return cells.add(rows, None, sums, masses)
        # In a map without slices, neighbouring rows have neighbouring sums.
        in_turn = cells.by_row & (cells.sums.shape[1] < 2)
        with when(in_turn):
            cells.add_to_rows(rows.row, [*sums, *masses])
        with when(~in_turn):
            cells.add(rows, None, sums, masses)


class KeyedSums(Reducer):
    """Sums by a key that the formulas give, such as the true class. Missing rows have no key."""

    def __init__(self, cells: Sequence[Cells]) -> None:
        self.cells = cells

    def add(self, rows: RowVector) -> None:
        if rows.weight is not None and rows.missing is not None:
            rows = rows._replace(weight=where(rows.missing, 0.0, rows.weight))
        for cells, (at, n_classes) in zip(self.cells, rows.keyed, strict=True):
            classes: Iterable[Scalar] = [0] if n_classes is None else loop(0, n_classes)
            for j in classes:
                key, *terms = map(widen, at(j))
                if n_classes is not None:
                    key = key + j * (cells.sums.shape[2] // n_classes)
                if rows.weight is not None:
                    terms = [where(rows.weight > 0.0, rows.weight * x, 0.0) for x in terms]
                cells.add(rows, key, terms)


class Either(Reducer):
    """One of two, chosen when the kernel runs, so that both share a compilation."""

    def __init__(self, choice: Value, first: Reducer, second: Reducer) -> None:
        self.branches = ((choice, first), (~choice, second))

    def add(self, rows: RowVector) -> None:
        for chosen, reducer in self.branches:
            with when(chosen):
                reducer.add(rows)

    def finish(self) -> None:
        for chosen, reducer in self.branches:
            with when(chosen):
                reducer.finish()
