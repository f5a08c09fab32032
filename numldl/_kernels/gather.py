"""An array in another order, which is copied only a piece at a time."""

import math
from collections.abc import Sequence
from types import EllipsisType

import numpy as np

from .simd.control import loop, when
from .simd.memory import CACHE_LINE, Array
from .simd.values import I64, Value, cast, equal, maximum, minimum
from .tasks import SimdKernel

_TASK_ROWS, _AHEAD = 512, 24

type BasicIndex = int | slice | EllipsisType | None


class Gathered:
    """`base`, taken at `picks` along each axis that has some. It has basic indexing alone."""

    def __init__(self, base: np.ndarray, picks: Sequence[np.ndarray | None] | None = None) -> None:
        self.base = base
        self.picks = tuple(picks or [None] * base.ndim)
        self.dtype, self.ndim = base.dtype, base.ndim
        self.shape = tuple(
            n if p is None else len(p) for n, p in zip(base.shape, self.picks, strict=True)
        )
        self.size = math.prod(self.shape)
        # The strides are those of a copy, which is row-major unless the base is column-major.
        self.by_column = base.ndim > 1 and 0 < base.strides[-2] < base.strides[-1]
        size = base.itemsize
        row = (size, 2 * size) if self.by_column else (size * self.shape[-1], size)
        self.strides = (0,) * (base.ndim - 2) + row

    def simplified(self) -> Gathered | np.ndarray:
        return self.base if all(pick is None for pick in self.picks) else self

    def take(self, positions: np.ndarray, axis: int) -> Gathered:
        picks = list(self.picks)
        earlier = picks[axis]
        picks[axis] = positions if earlier is None else earlier[positions]
        return Gathered(self.base, picks)

    def transpose(self, *axes: int | Sequence[int]) -> Gathered:
        order = np.ravel(axes).tolist()
        return Gathered(self.base.transpose(order), [self.picks[i] for i in order])

    def __getitem__(self, index: BasicIndex | tuple[BasicIndex, ...]) -> Gathered | np.ndarray:
        entries = index if isinstance(index, tuple) else (index,)
        remaining = iter(self.picks)
        of_base: list[BasicIndex] = []
        picks: list[np.ndarray | None] = []
        for entry in entries:
            if entry is ...:  # it is always last
                continue
            pick = None if entry is None else next(remaining)
            if pick is None:
                of_base.append(entry)
                if entry is None or isinstance(entry, slice):
                    picks.append(None)
            elif isinstance(entry, slice):
                of_base.append(slice(None))
                picks.append(pick[entry])
            else:
                of_base.append(int(pick[entry]))
        result = Gathered(self.base[tuple(of_base)], [*picks, *remaining])
        return result if result.ndim > 1 else np.asarray(result)

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        if self.ndim == 1:
            (pick,) = self.picks
            return np.asarray(self.base if pick is None else self.base[pick], dtype)
        *outer, rows, columns = (
            np.arange(n) if pick is None else pick
            for n, pick in zip(self.shape, self.picks, strict=True)
        )
        if self.by_column:
            out = np.empty((*self.shape[:-2], len(columns), len(rows)), self.dtype).swapaxes(-1, -2)
        else:
            out = np.empty(self.shape, self.dtype)
        bits = f"i{self.dtype.itemsize}"
        n_tasks = -(-len(rows) // _TASK_ROWS)
        by_row = "rows" if self.picks[-1] is None else "entries"
        variant = "columns" if self.by_column else by_row
        for index in np.ndindex(self.shape[:-2]):
            source = self.base[tuple(pick[i] for pick, i in zip(outer, index, strict=True))]
            arguments = source.view(bits), rows, columns, out[index].view(bits)
            _gather(n_tasks, *arguments, work=out[index].size, variant=variant)
        return np.asarray(out, dtype)


@SimdKernel
def _gather(variant: str, task: Value, x: Array, rows: Array, columns: Array, out: Array) -> None:
    """NumPy's `take` would wait for each row in turn. This asks for those to come."""
    n, width = out.shape
    first = task * _TASK_ROWS
    stop = minimum((task + 1) * _TASK_ROWS, n)
    down, along = x.strides
    if variant == "columns":
        for j in loop(0, width):
            column = x.T.at(columns[j])
            for i in loop(first, stop):
                column.prefetch(rows[minimum(i + 2 * _AHEAD, n - 1)] * down)
                out[i, j] = column[rows[i]]
        return
    lanes = 32 // x.itemsize
    for i in loop(first, stop):
        ahead = rows[minimum(i + _AHEAD, n - 1)] * down
        extent = minimum(x.shape[1] * along, 1024)
        for skip in loop(0, extent, CACHE_LINE):
            x.prefetch(ahead + skip)
        x.prefetch(ahead + extent - 1)
        row = x.at(rows[i])
        whole = equal(along, x.itemsize) & (width >= lanes) & (variant == "rows")
        with when(whole):
            for j in loop(0, width, lanes):
                out[i, minimum(j, width - lanes)] = row.load(minimum(j, width - lanes), lanes=lanes)
        with when(~whole):
            for j in loop(0, width):
                out[i, j] = row[columns[j]]


def deal_rows(
    values: np.ndarray, starts: np.ndarray, groups: np.ndarray, shapes: Sequence[tuple[int, int]]
) -> list[np.ndarray]:
    """Deal rows that begin at `starts` into a matrix for each group. A negative group is none."""
    size, (counts, widths) = values.itemsize, np.array(shapes, np.int64).reshape(-1, 2).T
    # Short rows are copied in a fixed number of lines, which overruns them but never mispredicts.
    least = min(int(widths.max(initial=0)) * size, 4 * CACHE_LINE)
    extents = counts * widths * size + 6 * CACHE_LINE
    firsts = extents.cumsum() - extents
    out = np.empty(extents.sum(), np.uint8)
    source = np.ascontiguousarray(values).view(np.uint8)
    kinds = (starts.dtype, groups.dtype)
    arguments = source, starts, groups, widths * size, firsts.copy(), out, size, least
    _deal(1, *arguments, work=0, dtypes=kinds)
    return [
        np.ndarray(shape, values.dtype, out, first)
        for shape, first in zip(shapes, firsts.tolist(), strict=True)
    ]


@SimdKernel
def _deal(
    _: None,
    task: Value,
    x: Array,
    starts: Array,
    groups: Array,
    n_bytes: Array,
    places: Array,
    out: Array,
    size: Value,
    least: Value,
) -> None:
    for i in loop(0, groups.shape[0]):
        with when((group := cast(groups[i], I64)) >= 0):
            start, place, n = starts[i] * size, places[group], n_bytes[group]
            places[group] = place + n
            span = maximum(n, least)
            with when(inside := start + span + CACHE_LINE <= x.shape[0]):
                for j in loop(0, span, CACHE_LINE):
                    out[place + j] = x.load(start + j, lanes=CACHE_LINE)
            with when(~inside):
                for j in loop(0, minimum(n, x.shape[0] - start)):
                    out[place + j] = x[start + j]
