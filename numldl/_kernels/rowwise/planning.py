"""Choosing how to score arrays of given shapes, strides and dtypes."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ..jit import SLAB, native
from ..simd.values import F32, F64, lanes_of
from .expressions import schedule
from .program import Formula, Program, graph
from .sides import TINY
from .tiling import MAX_CHUNK, Tiling, choose_tiling

_COPIED_SLAB = 1 << 17  # entries at a time, where they must first be converted or sorted

Layout = tuple[tuple[int, ...], tuple[int, ...], np.dtype]  # shape, strides, dtype
Slab = tuple[Any, ...]  # an index into the leading axes, which leaves (outer, row)


class Settings(NamedTuple):
    """How rows are read. With `all_pairs`, missing and bad rows are the caller's business."""

    kinds: tuple[str, str]
    eps: float
    validate: bool
    skipna: bool = False
    all_pairs: bool = False


class Plan(NamedTuple):
    program: Program
    tiling: Tiling
    slots: set[int]  # what `ranking` must supply
    axis: int  # the leading axis whose rows go in the lanes
    shape: tuple[int, ...]  # of the leading axes, with that one last
    copied: bool  # whether slabs need converting or sorting before the kernel
    slab_rows: int
    work_per_row: int
    whole: bool  # one slab, in the arrays as they are


@lru_cache(maxsize=512)
def plan(
    formulas: tuple[Formula, ...],
    settings: Settings,
    width: int,
    target: Layout,
    pred: Layout,
    summed: tuple[int, ...] | None,
) -> Plan:
    shape = [b if a == 1 else a for a, b in zip(target[0][:-1], pred[0], strict=False)]
    # The longest axis, unless one that is summed is long enough: that needs no table.
    axis = max(
        range(len(shape)), key=lambda i: (shape[i] >= 64 and i in (summed or ()), shape[i], i)
    )
    shape.append(shape.pop(axis))

    rows = [
        side for side, kind in zip((target, pred), settings.kinds, strict=True) if kind != "labels"
    ]
    single = {native(dtype) for *_, dtype in rows} == {np.dtype(np.float32)}
    single = single and settings.eps >= TINY[True] and width < 1 << 24
    exact = settings.eps < TINY[False] or not settings.validate
    program, lanes = (
        Program(formulas, settings.kinds, single, exact, settings.all_pairs),
        lanes_of(F32 if single else F64),
    )

    values, missing, invalid, counts, sequential = graph(program)
    presorted = bool(counts) and width > MAX_CHUNK

    # Along a row, each fold ends by reducing the lanes. That must cost less than transposing.
    n_folds = sum(map(len, schedule(values + missing + invalid)))
    along = (
        width >= lanes * min(max(2, n_folds / 2), 8)
        and not sequential
        and presorted == bool(counts)
    )
    along = along and all(strides[-1] == dtype.itemsize for _, strides, dtype in rows)
    by_column = any(size[axis] > 1 and 0 < strides[axis] < strides[-1] for size, strides, _ in rows)
    tiling = choose_tiling(shape[-1], width, lanes, by_column)

    copied = presorted or any(dtype != native(dtype) for *_, dtype in (target, pred))
    work_per_row = width * (8 if counts else 1)
    slab_rows = (
        max(_COPIED_SLAB // width, 1)
        if copied
        else max(SLAB // work_per_row, 2 * tiling.block_rows)
    )
    return Plan(
        program._replace(presorted=presorted, along=along),
        tiling,
        set(counts.values() if presorted else ()),
        axis,
        tuple(shape),
        copied,
        slab_rows,
        work_per_row,
        whole=len(shape) == 1 and 0 < math.prod(shape) <= slab_rows and not copied,
    )


def slabs(shape: tuple[int, ...], limit: int) -> Iterator[Slab]:
    """Cut at least two leading axes into (outer, row) rectangles of some `limit` rows."""
    *heads, n_outer, n_rows = shape
    # Keep several models in a slab, so that they share the target while it is in cache.
    step = max(limit // max(n_rows, 1), min(n_outer, limit // 1024), 1)
    length = max(limit // step, 1)
    for *head, first in product(*map(range, heads), range(0, n_outer, step)):
        for start in range(0, n_rows, length):
            yield *head, slice(first, first + step), slice(start, start + length)
