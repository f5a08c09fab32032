"""Weighted means, with their spread and skew, by group, merging across chunks.

Sums of squares would lose every digit of a small variance, so partial results hold central moments.
"""

import math
from collections.abc import Iterator, Sequence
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
    floor,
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

_N_POWERS = 7
_MISSING = 2.0**26  # one sum counts a part's rows that are used, and in this unit the missing
_PART_ROWS = 1 << 13  # few enough to be in cache for their second pass


class Moments(NamedTuple):
    n: np.ndarray  # rows that are not missing
    missing: np.ndarray
    least: np.ndarray  # of all the scores, whether or not they count or are the group's
    most: np.ndarray
    unit: np.ndarray  # of weight: the largest one, so that no sum of them is out of range
    weight: np.ndarray
    mean: np.ndarray
    lead: np.ndarray  # of gaps: the weight of those above 0, less that of those below
    # Sums of w^2 (x - mean)^j for j from 0, and of w^3 (x - mean)^j. The lower powers move the
    # highest ones to another mean.
    square_0: np.ndarray
    square_1: np.ndarray
    square_2: np.ndarray
    cube_0: np.ndarray
    cube_1: np.ndarray
    cube_2: np.ndarray
    cube_3: np.ndarray

    def extremes(self, axis: int) -> tuple[np.ndarray, np.ndarray]:
        """The least and the most along an axis, or NaN if there are no scores."""
        least = np.fmin.reduce(
            self.least, axis, initial=np.nan, where=(used := self.least <= self.most)
        )
        return least, np.fmax.reduce(self.most, axis, initial=np.nan, where=used)

    def merge(self, other: Moments) -> Moments:
        return Moments(*_merge_parts(np.stack([self, other], 1)))


def grouped_moments(
    n_groups: int, codes: np.ndarray, weights: np.ndarray, *operands: np.ndarray
) -> np.ndarray:
    """The `Moments` as (field, outer, inner, group), from equal (outer, inner, row) arrays.

    A negative code is in no group. The operands are scores; with a baseline's too, their gaps are
    averaged instead.
    """
    *series, n_rows = codes.shape
    # Each part has moments for every group, which must be worth their merging.
    part_rows = _PART_ROWS if n_groups == 1 else min(max(4 * _PART_ROWS, 64 * n_groups), SLAB)
    n_series = math.prod(series)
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
        slabs.append(_merge_parts(parts.transpose(4, 0, 1, 2, 3)))
    return slabs[0] if len(slabs) == 1 else _merge_parts(np.stack(slabs, 1))


def _merge_parts(parts: np.ndarray) -> np.ndarray:
    """Merge (field, part, ...) moments."""
    if parts.shape[1] == 1:
        return parts[:, 0]
    m = Moments(*parts)
    with np.errstate(invalid="ignore", divide="ignore", under="ignore", over="ignore"):
        unit = m.unit.max(0)
        scale = np.where(m.unit > 0, m.unit / unit, 0)
        weight = m.weight * scale
        mean = np.where(weight > 0, m.mean * (weight / weight.sum(0)), 0).sum(0)
        moved = _shift_powers(m[-_N_POWERS:], np.where(weight > 0, m.mean - mean, 0))
        factors = [scale * scale] * 3 + [scale * scale * scale] * 4
        powers = [(x * factor).sum(0) for x, factor in zip(moved, factors, strict=True)]
        sums = unit, weight.sum(0), mean, (m.lead * scale).sum(0), *powers
        return np.array([m.n.sum(0), m.missing.sum(0), *m.extremes(0), *sums])


def _shift_powers[Number: (np.ndarray, Value)](
    powers: Sequence[Number], by: Number
) -> list[Number]:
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
    scores: list[Value]  # that `x` comes from, with NaN in the lanes past the last row


@SimdKernel
def _moments(
    variant: tuple[bool, tuple[bool, ...]], task: Value, out: Array, part_rows: Value, *given: Array
) -> None:
    """`variant` says whether there is one group, and which arrays are constant along the rows."""
    (one_group, constant), (_, n_outer, n_inner, n_groups, _) = variant, out.shape
    part, outer, inner = task // (n_outer * n_inner), task // n_inner % n_outer, task % n_inner
    use_lanes(F64)
    vectors = [x.at(outer, inner) for x in given]
    cells = out.at(part, outer, inner)
    last = minimum((part + 1) * part_rows, given[0].shape[2])
    unweighted = constant[1]
    rows = partial(_each_vector, vectors, constant, part * part_rows)

    def of_group(table: Array, group: Value) -> Value:
        return spread(table[0]) if one_group else gather(table, group)

    paired = len(given) > 3
    n_sums = (4 if unweighted else 10) + paired
    with (
        scratch(F64, n_groups) as units,
        scratch(F64, n_groups) as origins,
        scratch(F64, n_groups, stride := -(-n_sums // 4) * 4) as sums,
    ):
        for g in loop(0, n_groups):
            units[g] = origins[g] = 0.0
            for field in range(n_sums):
                sums[g, field] = 0.0
        # A group's heaviest row gives it a unit of weight, and an origin that keeps the digits.
        stop, unseen = Variable(last), Variable(n_groups)
        for group, x, weight, used, *_ in rows(stop):
            for i in each_bit(lane_bits(used & (weight > of_group(units, group)))):
                with when(lane(weight, i) > units[g := lane(group, i)]):
                    units[g] = lane(weight, i)
                    origins[g] = lane(where(abs(x) < math.inf, x, 0.0), i)
                    if unweighted:  # no later row of the group can be heavier
                        unseen.set(unseen - 1)
                        stop.set(where(unseen > 0, stop, 0))

        for g in loop(0, n_groups):  # a product is quicker than a quotient
            units[g] = 1.0 / maximum(units[g], 1e-290)

        least, most = Variable(spread(math.inf)), Variable(spread(-math.inf))
        running = [Variable(spread(0.0)) for _ in range(n_sums)]
        for group, x, weight, used, missing, scores in rows(last):
            for score in scores:
                least.set(minimum(score, least))
                most.set(maximum(score, most))
            w = where(used, 1.0 if unweighted else weight * of_group(units, group), 0.0)
            d = where(used, x - of_group(origins, group), 0.0)
            wd = d if unweighted else w * d
            terms = [where(used, 1.0, where(missing, _MISSING, 0.0)), wd, wd * wd, wd * wd * wd]
            if not unweighted:
                terms += [w, w * w, w * wd, w * w * w, w * w * wd, w * wd * wd]
            if paired:
                terms.append(where(x > 0.0, w, where(x < 0.0, -w, 0.0)))
            if one_group:
                for total, term in zip(running, terms, strict=True):
                    total.set(total + term)
            else:
                starts = [lane(group, i) * stride for i in range(kernel.lanes)]
                add_at(sums.address(0), starts, terms)
        for field, total in enumerate(running if one_group else []):
            sums[0, field] = lane(across_lanes(add, total), 0)
        ends = lane(across_lanes(minimum, least), 0), lane(across_lanes(maximum, most), 0)
        for g in loop(0, n_groups):
            own = [sums[g, field] for field in range(n_sums)]
            _centre(cells.at(g), own, 1.0 / units[g], origins[g], ends)


def _each_vector(
    vectors: list[Array], constant: tuple[bool, ...], first: Value, stop: Value
) -> Iterator[_LoadedRows]:
    lanes = kernel.lanes
    firsts = [cast(x[0], x.element, kernel.lanes) for x in vectors]

    def at(row: Value, left: Value) -> _LoadedRows:
        group, weight, *operands = (
            known if is_constant else load_lanes(x, row, left, 0)
            for x, known, is_constant in zip(vectors, firsts, constant, strict=True)
        )
        x = reduce(gap, map(spread, operands))
        counts = (group >= 0) & (inside := lane_numbers() < left) & ~(weight <= 0.0)
        used = counts & (weight > 0.0) & ~is_nan(x)
        scores = [where(inside, spread(score), math.nan) for score in operands]
        return _LoadedRows(maximum(group, 0), x, weight, used, counts ^ used, scores)

    whole = Variable(first)
    with repeat_while(more := Variable(whole + lanes <= stop)):
        yield at(Value(whole.llvm), cast(lanes, I64))
        whole.set(whole + lanes)
        more.set(whole + lanes <= stop)
    with when(whole < stop):
        yield at(Value(whole.llvm), stop - whole)


def _centre(
    cell: Array, sums: list[Value], unit: Value, origin: Value, extremes: Sequence[Value]
) -> None:
    """From a group's plain sums about its origin to its `Moments`."""
    counts, total, s2, c3, *rest = sums
    missing = floor(counts / _MISSING)
    cell[0], cell[1] = (n := counts - missing * _MISSING), missing
    cell[2], cell[3] = extremes
    lead = rest.pop() if len(rest) % 2 else 0.0
    weight, s0, s1, c0, c1, c2 = rest or (n, n, total, n, total, s2)
    with when(n > 0.0):
        shift = total / weight
        powers = _shift_powers((s0, s1, s2, c0, c1, c2, c3), -shift)
        for i, x in enumerate((unit, weight, origin + shift, lead, *powers), 4):
            cell[i] = x
