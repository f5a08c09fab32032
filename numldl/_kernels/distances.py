"""Euclidean distances and cosines between all pairs of rows.

The kernel is blocked like a matrix product, but sums the differences themselves. The usual
|x|^2 + |y|^2 - 2 x.y loses the digits of close rows, and needs further passes over the result.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .jit import SLAB, SimdKernel, float_type, native
from .norms import row_norms
from .simd.control import Variable, loop, when
from .simd.memory import Array, scratch
from .simd.tiles import fill_tile, load_lanes, store_lanes
from .simd.values import (
    VECTOR_BYTES,
    Value,
    fma,
    kernel,
    maximum,
    minimum,
    spread,
    sqrt,
    use_lanes,
    where,
    widen,
)

_DEPTH = 192  # features packed at a time
_BLOCK = 384  # rows of x in a task: a whole number of patches, down and across
_PACKED_BYTES = 1 << 19  # of y, to stay in the second-level cache


def euclidean_distances(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    # A power of two puts the largest entry high in the exponent's range, so squares stay in it.
    aim, limit = (40, 120) if float_type(x, y) == np.float32 else (480, 1000)
    shift = min(aim - math.frexp(max(_largest(x), 0 if y is x else _largest(y)))[1], limit)
    factor = np.array([2.0**shift])
    return _all_pairs("euclidean", x, y, factor, factor, 2.0**-shift)


def cosines(mode: str, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    x_norms = row_norms(x)
    with np.errstate(divide="ignore", over="ignore"):
        factors = [
            np.where(n == 0, 0, 1 / n) for n in (x_norms, x_norms if y is x else row_norms(y))
        ]
    out = _all_pairs(mode, x, y, factors[0], factors[1], 1.0)
    if _same(x, y):  # precomputed-distance APIs insist on an exact diagonal
        diagonal = np.flatnonzero((x_norms > 0) & np.isfinite(x_norms))
        out[diagonal, diagonal] = mode == "similarity"
    return out


def _largest(x: np.ndarray) -> float:
    largest = max(float(x.max(initial=0)), -float(x.min(initial=0)))
    return largest if math.isfinite(largest) else _largest(x[np.isfinite(x)])


def _same(x: np.ndarray, y: np.ndarray) -> bool:
    return x is y or (
        x.shape == y.shape and np.array_equal(x[:1], y[:1], True) and np.array_equal(x, y, True)
    )


def _all_pairs(
    mode: str, x: np.ndarray, y: np.ndarray, x_factors: Any, y_factors: Any, unit: float
) -> np.ndarray:
    out = np.empty((len(x), len(y)), float_type(x, y))
    if not out.size:
        return out
    depth = min(x.shape[1], _DEPTH)
    mirror = x is y and depth > 32  # with fewer features, computing is faster than transposing
    y_block = (
        _BLOCK if mirror else max(1, _PACKED_BYTES // (depth * out.itemsize * _BLOCK)) * _BLOCK
    )
    y_block = min(y_block, -(-len(y) // _BLOCK) * _BLOCK)
    if x.shape[1] > _DEPTH:
        y_block = _BLOCK
    corners = np.mgrid[0 : len(x) : _BLOCK, 0 : len(y) : y_block].reshape(2, -1).T
    if mirror:  # the upper triangle, whose blocks have whole vectors of rows, column by column
        corners = corners[corners[:, 0] >= corners[:, 1], ::-1]
    x, y = (side.astype(native(side.dtype), copy=False) for side in (x, y))
    step = max(256 * SLAB // (_BLOCK * y_block * (x.shape[1] + 64)), 16)
    for start in range(0, len(corners), step):
        tasks = corners[start : start + step]
        arguments = (tasks, x, y, x_factors, y_factors, out, y_block, unit, mirror)
        _pairs(len(tasks), *arguments, work=out.size * (1 + x.shape[1] // 16), variant=mode)
    return out


@SimdKernel
def _pairs(
    mode: str,
    task: Value,
    corners: Array,
    x: Array,
    y: Array,
    x_factors: Array,
    y_factors: Array,
    out: Array,
    y_block: Value,
    unit: Value,
    mirror: Value,
) -> None:
    lanes, features = use_lanes(out.element), x.shape[1]
    top, left = corners[task, 0], corners[task, 1]
    bottom, right = minimum(top + _BLOCK, x.shape[0]), minimum(left + y_block, y.shape[0])
    n_parts = (features + (_DEPTH - 1)) // _DEPTH
    patch_rows, patch_vectors = _patch_shape(mode)
    span, room = patch_vectors * lanes, (features + n_parts - 1) // n_parts
    with (
        scratch(out.element, max(_DEPTH, _BLOCK) + 4, lanes) as tile,
        scratch(out.element, y_block // span, room, span) as panels,
        # The sums over earlier features, or with few features just one patch's.
        scratch(out.element, where(features > _DEPTH, _BLOCK * _BLOCK, patch_rows * span)) as sums,
    ):
        for start in loop(0, features, room):
            depth = minimum(features - start, room)
            for column in loop(left, right, lanes):
                _pack(tile, y, y_factors, column, start, depth)
                for k in loop(0, depth):
                    panels[(column - left) // span, k, (column - left) % span] = tile.load(k)
            offset = Variable(0)
            for first in loop(top, bottom, lanes):
                _pack(tile, x, x_factors, first, start, depth)
                for row in loop(first, minimum(first + lanes, bottom), patch_rows):
                    for column in loop(left, right, span):
                        patch = _patch(
                            mode, tile, row - first, panels[(column - left) // span], depth
                        )
                        with when(start > 0):
                            for i, running in enumerate(patch):
                                running.set(running + sums.load(offset + i * lanes))
                        for i, running in enumerate(patch):
                            sums[offset + i * lanes] = running
                        with when(start + depth >= features):
                            for down in loop(0, minimum(bottom - row, patch_rows)):
                                for across in range(0, span, lanes):
                                    value = _finish(
                                        mode, sums.load(offset + down * span + across), unit
                                    )
                                    store_lanes(
                                        out[row + down],
                                        column + across,
                                        right - column - across,
                                        value,
                                    )
                        offset.set(offset + where(features > _DEPTH, patch_rows * span, 0))
        with when(mirror & (top < left)):
            for row in loop(top, bottom, lanes):
                fill_tile(tile, out, row, bottom - row, left, right - left)
                for j in loop(0, right - left):
                    out[left + j, row] = tile.load(j)


def _pack(
    tile: Array, matrix: Array, factors: Array, row: Value, start: Value, depth: Value
) -> None:
    rows_left = matrix.shape[0] - row
    fill_tile(tile, matrix, row, rows_left, start, depth)
    factor = load_lanes(factors, row, rows_left, 0.0)
    for k in loop(0, depth):
        tile[k] = widen(tile.load(k)) * factor


def _patch_shape(mode: str) -> tuple[int, int]:
    """The rows of x by vectors of y whose sums fit in the registers. Differences need some too."""
    if VECTOR_BYTES < 64:
        return 4, 2
    return (4, 4) if mode == "euclidean" else (8, 3)


def _patch(mode: str, tile: Array, first_lane: Value, panel: Array, depth: Value) -> list[Variable]:
    patch_rows, patch_vectors = _patch_shape(mode)
    sums = [Variable(spread(0.0)) for _ in range(patch_rows * patch_vectors)]
    for k in loop(0, depth):
        ys = [panel.load(k, i * kernel.lanes) for i in range(patch_vectors)]
        xs = [spread(tile[k, first_lane + i]) for i in range(patch_rows)]
        for running, (a, b) in zip(sums, ((a, b) for a in xs for b in ys), strict=True):
            if mode == "euclidean":
                a = b = a - b
            running.set(fma(a, b, running))
    return sums


def _finish(mode: str, total: Value, unit: Value) -> Any:
    if mode == "euclidean":
        return sqrt(total) * unit
    cosine = minimum(1.0, maximum(-1.0, total))
    return cosine if mode == "similarity" else 1.0 - cosine
