"""Weighted means, with their spread and skew, by group, merging across chunks.

Sums of squares would lose every digit of a small variance, so partial results hold central moments.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import partial, reduce
from typing import NamedTuple, TypeVar

import numpy as np

from .jit import SLAB, native
from .simd.control import Variable, loop, repeat_while, when
from .simd.heap import each_bit
from .simd.memory import Array, scratch
from .simd.tiles import add_at, gather, load_lanes
from .simd.values import (
    F64,
    I64,
    Value,
    across_lanes,
    add,
    cast,
    is_nan,
    kernel,
    lane,
    lane_bits,
    lane_numbers,
    maximum,
    minimum,
    spread,
    use_lanes,
    where,
)
from .tasks import SimdKernel
from .ties import gap

Number = TypeVar("Number", np.ndarray, Value)

_PART_ROWS = 1 << 13  # few enough to be in cache for their second pass


class Moments(NamedTuple):
    n: np.ndarray  # rows that are not missing
    missing: np.ndarray
    unit: np.ndarray  # of weight: the largest one, so that no sum of them is out of range
    weight: np.ndarray
    mean: np.ndarray
    # Sums of w^2 (x - mean)^j for j from 0, and of w^3 (x - mean)^j. The lower powers move the
    # highest ones to another mean.
    square_0: np.ndarray
    square_1: np.ndarray
    square_2: np.ndarray
    cube_0: np.ndarray
    cube_1: np.ndarray
    cube_2: np.ndarray
    cube_3: np.ndarray

    def merge(self, other: Moments) -> Moments:
        return _merged(Moments(*map(np.stack, zip(self, other, strict=True))))


def grouped_moments(
    n_groups: int, codes: np.ndarray, weights: np.ndarray, *operands: np.ndarray
) -> Moments:
    """The moments of each (outer, inner, group), from (outer, inner, row) arrays of one shape.

    A negative code is in no group. The operands are scores; with a baseline's too, their gaps are
    averaged instead; and with a direction as well, 1 for a win and -1 for a loss.
    """
    *series, n_rows = codes.shape
    n_series, part_rows = math.prod(series), max(_PART_ROWS, 64 * n_groups)
    step = max(1, SLAB // (part_rows * max(n_series, 1))) * part_rows
    arrays = (codes, weights, *operands)
    variant = n_groups == 1, tuple([i != 2 and x.strides[2] == 0 for i, x in enumerate(arrays)])
    slabs = []
    for start in range(0, max(n_rows, 1), step):
        slab = [x[..., start : start + step].astype(native(x.dtype), copy=False) for x in arrays]
        n_parts = max(1, -(-slab[0].shape[2] // part_rows))
        parts = np.zeros((n_parts, *series, n_groups, len(Moments._fields)))
        if parts.size and n_rows:
            work = 4 * slab[0].size
            _moments(n_parts * n_series, parts, part_rows, *slab, work=work, variant=variant)
        slabs.append(_merged(Moments(*parts.transpose(4, 0, 1, 2, 3))))
    return reduce(Moments.merge, slabs)


def _merged(m: Moments) -> Moments:
    """Merge the moments that lie along the first axis."""
    if len(m.n) == 1:
        return Moments(*(x[0] for x in m))
    with np.errstate(invalid="ignore", divide="ignore", under="ignore", over="ignore"):
        unit = m.unit.max(0)
        scale = np.where(m.unit > 0, m.unit / unit, 0)
        weight = m.weight * scale
        mean = np.where(weight > 0, m.mean * (weight / weight.sum(0)), 0).sum(0)
        moved = _moved(m[5:], np.where(weight > 0, m.mean - mean, 0))
        factors = [scale * scale] * 3 + [scale * scale * scale] * 4
        powers = [(x * factor).sum(0) for x, factor in zip(moved, factors, strict=True)]
        return Moments(m.n.sum(0), m.missing.sum(0), unit, weight.sum(0), mean, *powers)


def _moved(powers: Sequence[Number], by: Number) -> list[Number]:
    """The sums of powers of some deviations, once `by` is added to each of those."""
    s0, s1, s2, c0, c1, c2, c3 = powers
    return [
        s0,
        s1 + by * s0,
        s2 + by * (s1 * 2.0 + by * s0),
        c0,
        c1 + by * c0,
        c2 + by * (c1 * 2.0 + by * c0),
        c3 + by * (c2 * 3.0 + by * (c1 * 3.0 + by * c0)),
    ]


class _LoadedRows(NamedTuple):
    """One vector of rows."""

    group: Value
    x: Value
    weight: Value
    used: Value
    missing: Value


@SimdKernel
def _moments(
    variant: tuple[bool, tuple[bool, ...]], task: Value, out: Array, part_rows: Value, *given: Array
) -> None:
    """`variant` says whether there is one group, and which arrays are constant along the rows."""
    (one_group, constant), (_, n_outer, n_inner, n_groups, _) = variant, out.shape
    part, outer, inner = task // (n_outer * n_inner), task // n_inner % n_outer, task % n_inner
    use_lanes(F64)
    vectors, cells = [x.at(outer, inner) for x in given], out.at(part, outer, inner)
    last, unweighted = minimum((part + 1) * part_rows, given[0].shape[2]), constant[1]
    rows = partial(_each_vector, vectors, constant, part * part_rows)

    def of_group(table: Array, group: Value) -> Value:
        return spread(table[0]) if one_group else gather(table, group)

    # A group's heaviest row gives it a unit of weight, and an origin that keeps the others' digits.
    with scratch(F64, n_groups) as units, scratch(F64, n_groups) as origins:
        for g in loop(0, n_groups):
            units[g] = origins[g] = 0.0
        for group, x, weight, used, _ in rows(stop := Variable(last)):
            for i in each_bit(lane_bits(used & (weight > of_group(units, group)))):
                with when(lane(weight, i) > units[g := lane(group, i)]):
                    units[g] = lane(weight, i)
                    origins[g] = lane(where(abs(x) < math.inf, x, 0.0), i)
                    if one_group and unweighted:  # no row can be heavier
                        stop.set(0)

        running = [Variable(spread(0.0)) for _ in range(5 if unweighted else 11)]
        for group, x, weight, used, missing in rows(last):
            w = where(used, 1.0 if unweighted else weight / of_group(units, group), 0.0)
            d = where(used, x - of_group(origins, group), 0.0)
            wd, counts = w * d, [where(flag, 1.0, 0.0) for flag in (used, missing)]
            terms = [*counts, wd, wd * wd, wd * wd * wd]
            if not unweighted:
                terms += [w, w * w, w * wd, w * w * w, w * w * wd, w * wd * wd]
            if one_group:
                for total, term in zip(running, terms, strict=True):
                    total.set(total + term)
            else:
                add_at(
                    cells.address(0),
                    [lane(group, i) * len(Moments._fields) for i in range(kernel.lanes)],
                    terms,
                )
        for field, total in enumerate(running if one_group else []):
            cells[0, field] = lane(across_lanes(add, total), 0)
        for g in loop(0, n_groups):
            _centre(cells.at(g), units[g], origins[g], unweighted)


def _each_vector(
    vectors: list[Array], constant: tuple[bool, ...], first: Value, stop: Value
) -> Iterator[_LoadedRows]:
    lanes, firsts = kernel.lanes, [cast(x[0], x.element, kernel.lanes) for x in vectors]

    def at(row: Value, left: Value) -> _LoadedRows:
        group, weight, *operands = (
            known if is_constant else load_lanes(x, row, left, 0)
            for x, known, is_constant in zip(vectors, firsts, constant, strict=True)
        )
        x = _averaged(*map(spread, operands))
        counts = (group >= 0) & (lane_numbers() < left) & ~(weight <= 0.0)
        used = counts & (weight > 0.0) & ~is_nan(x)
        return _LoadedRows(maximum(group, 0), x, weight, used, counts ^ used)

    whole = Variable(first)
    with repeat_while(more := Variable(whole + lanes <= stop)):
        yield at(Value(whole.llvm), cast(lanes, I64))
        whole.set(whole + lanes)
        more.set(whole + lanes <= stop)
    with when(whole < stop):
        yield at(Value(whole.llvm), stop - whole)


def _averaged(x: Value, baseline: Value | None = None, direction: Value | None = None) -> Value:
    x = x if baseline is None else gap(x, baseline)
    return x if direction is None else where(x > 0.0, 1.0, where(x < 0.0, -1.0, x)) * direction


def _centre(cell: Array, unit: Value, origin: Value, unweighted: bool) -> None:
    """From a group's plain sums about its origin to its `Moments`."""
    n, missing, total, s2, c3, *rest = (cell[i] for i in range(11))
    weight, s0, s1, c0, c1, c2 = (n, n, total, n, total, s2) if unweighted else rest
    with when(n > 0.0):
        shift = total / weight
        powers = _moved((s0, s1, s2, c0, c1, c2, c3), -shift)
        for i, x in enumerate((n, missing, unit, weight, origin + shift, *powers)):
            cell[i] = x
