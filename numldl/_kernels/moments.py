"""Weighted means and their standard errors by group, merging across chunks.

Sums of squares would lose every digit of a small variance, so partial results hold central moments.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial, reduce
from typing import NamedTuple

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
    sqrt,
    use_lanes,
    where,
)
from .tasks import SimdKernel
from .ties import gap

_PART_ROWS = 1 << 13  # few enough to be in cache for their second pass


class Moments(NamedTuple):
    n: np.ndarray  # rows that are not missing
    missing: np.ndarray
    unit: np.ndarray  # of weight: the largest one, so that no sum of them is out of range
    weight: np.ndarray
    mean: np.ndarray
    # The standard error needs the same again under squared weights.
    norm: np.ndarray  # the root of their sum
    centre: np.ndarray
    variance: np.ndarray

    def merge(self, other: Moments) -> Moments:
        return _merged(Moments(*map(np.stack, zip(self, other, strict=True))))

    def estimate(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean, and its standard error sqrt(n / (n - 1) sum w^2 (x - mean)^2) / sum w."""
        with np.errstate(invalid="ignore", divide="ignore"):
            spread = (self.variance + (self.centre - self.mean) ** 2) * self.n / (self.n - 1)
            sem = np.sqrt(spread) * self.norm / self.weight
        return np.where(self.n > 0, self.mean, np.nan), np.where(self.n > 1, sem, np.nan)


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

    def average(x: np.ndarray, weight: np.ndarray) -> np.ndarray:
        return np.where(weight > 0, x * (weight / weight.sum(0)), 0).sum(0)

    with np.errstate(invalid="ignore", divide="ignore", under="ignore"):
        unit = m.unit.max(0)
        scale = np.where(m.unit > 0, m.unit / unit, 0)
        weight, squares = m.weight * scale, (m.norm * scale) ** 2
        centre = average(m.centre, squares)
        return Moments(
            n=m.n.sum(0),
            missing=m.missing.sum(0),
            unit=unit,
            weight=weight.sum(0),
            mean=average(m.mean, weight),
            norm=np.sqrt(squares.sum(0)),
            centre=centre,
            variance=average(m.variance + (m.centre - centre) ** 2, squares),
        )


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

        running = [Variable(spread(0.0)) for _ in Moments._fields]
        for group, x, weight, used, missing in rows(last):
            w = where(used, 1.0 if unweighted else weight / of_group(units, group), 0.0)
            d = where(used, x - of_group(origins, group), 0.0)
            wd, counts = w * d, [where(flag, 1.0, 0.0) for flag in (used, missing)]
            sums = [w, d, w, d, d * d] if unweighted else [w, wd, w * w, w * wd, wd * wd]
            terms = [*counts, spread(0.0), *sums]
            if one_group:
                for total, term in zip(running, terms, strict=True):
                    total.set(total + term)
            else:
                add_at(
                    cells.address(0),
                    [lane(group, i) * len(terms) for i in range(kernel.lanes)],
                    terms,
                )
        for field, total in enumerate(running if one_group else []):
            cells[0, field] = lane(across_lanes(add, total), 0)
        for g in loop(0, n_groups):
            _centre(cells.at(g), units[g], origins[g])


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


def _centre(cell: Array, unit: Value, origin: Value) -> None:
    """From a group's plain sums about its origin to its `Moments`."""
    n, missing, _, weight, total, squares, first, second = (
        cell[i] for i in range(len(Moments._fields))
    )
    shift = first / squares
    mean, variance = origin + total / weight, maximum(0.0, second / squares - shift * shift)
    with when(n > 0.0):
        for i, x in enumerate(
            (n, missing, unit, weight, mean, sqrt(squares), origin + shift, variance)
        ):
            cell[i] = x
