"""Weighted means and their standard errors by group, in one pass, merging across chunks.

Sums of squares would lose every digit of a small variance, so partial results hold central moments.
"""

from __future__ import annotations

import math
from functools import reduce
from typing import NamedTuple

import numpy as np
from numba import prange
from numba.extending import register_jitable

from .jit import SLAB, Kernel

_PART_ROWS = 1 << 13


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
    values: np.ndarray, codes: np.ndarray, weights: np.ndarray, n_groups: int
) -> Moments:
    """Those of each (series, group), from (series, row) arrays. A negative code is in no group."""
    n_series, n_rows = values.shape
    part_rows = max(_PART_ROWS, 64 * n_groups)
    step = max(1, SLAB // (part_rows * max(n_series, 1))) * part_rows
    slabs = []
    for start in range(0, max(n_rows, 1), step):
        x, code, weight = (a[:, start : start + step] for a in (values, codes, weights))
        parts = np.zeros(
            (max(1, -(-x.shape[1] // part_rows)), n_series, n_groups, len(Moments._fields))
        )
        _moments(x.astype(np.float64, copy=False), code, weight, part_rows, parts, work=4 * x.size)
        slabs.append(_merged(Moments(*np.moveaxis(parts, -1, 0))))
    return reduce(Moments.merge, slabs)


def _merged(m: Moments) -> Moments:
    """Along the first axis."""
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


_N, _MISSING, _UNIT, _WEIGHT, _MEAN, _NORM, _CENTRE, _VARIANCE = range(len(Moments._fields))


@Kernel
def _moments(
    values: np.ndarray, codes: np.ndarray, weights: np.ndarray, part_rows: int, out: np.ndarray
) -> None:
    n_parts, n_series, n_groups, _ = out.shape
    for task in prange(n_parts * n_series):
        part, series = np.int64(task) // n_series, np.int64(task) % n_series
        rows = slice(part * part_rows, (part + 1) * part_rows)
        xs, groups, ws = values[series, rows], codes[series, rows], weights[series, rows]
        # Values are measured from each group's first, and weights in units of its largest so far.
        sums, origins = out[part, series], np.zeros(n_groups)
        for i in range(len(xs)):
            x, w = xs[i], ws[i]
            if groups[i] < 0 or w == 0:
                continue
            g = np.uint64(groups[i])
            if math.isnan(x) or math.isnan(w):
                sums[g, _MISSING] += 1
                continue
            if w > sums[g, _UNIT]:
                if sums[g, _UNIT] <= w * 1e-8 and math.isfinite(x):
                    _move_origin(sums[g], x - origins[g])
                    origins[g] = x
                for field in range(_WEIGHT, _VARIANCE + 1):
                    sums[g, field] *= (sums[g, _UNIT] / w) ** (1 if field < _NORM else 2)
                sums[g, _UNIT] = w
            d, w = x - origins[g], w / sums[g, _UNIT]
            sums[g, _N] += 1
            sums[g, _WEIGHT] += w
            sums[g, _MEAN] += w * d
            sums[g, _NORM] += w * w
            sums[g, _CENTRE] += w * w * d
            sums[g, _VARIANCE] += w * w * d * d
        for group in range(n_groups):
            row, origin = sums[group], origins[group]
            if row[_N]:
                shift = row[_CENTRE] / row[_NORM]
                row[_VARIANCE] = row[_VARIANCE] / row[_NORM] - shift * shift
                if row[_VARIANCE] < 0:
                    row[_VARIANCE] = 0
                row[_CENTRE], row[_NORM] = origin + shift, math.sqrt(row[_NORM])
                row[_MEAN] = origin + row[_MEAN] / row[_WEIGHT]


@register_jitable
def _move_origin(sums: np.ndarray, step: float) -> None:
    """A huge first value of little weight must not cost the rest their digits."""
    if sums[_N]:
        sums[_VARIANCE] += step * (step * sums[_NORM] - 2 * sums[_CENTRE])
        sums[_CENTRE] -= step * sums[_NORM]
        sums[_MEAN] -= step * sums[_WEIGHT]
