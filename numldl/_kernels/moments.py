"""Weighted means and their standard errors by group, in one pass, merging across chunks.

Sums of squares would lose every digit of a small variance, so partial results hold central moments.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numba import prange

from .jit import SLAB, Kernel

_PART_ROWS = 1 << 13


class Moments(NamedTuple):
    n: Any  # rows that are not missing
    missing: Any
    weight: Any
    mean: Any
    # The standard error needs the same again under squared weights.
    norm: Any  # the root of their sum
    centre: Any
    variance: Any

    @classmethod
    def unpack(cls, packed: np.ndarray) -> Moments:
        """From (..., group * field) to fields of (..., group)."""
        n_fields = len(cls._fields)
        return cls(
            *np.moveaxis(
                packed.reshape(*packed.shape[:-1], packed.shape[-1] // n_fields, n_fields), -1, 0
            )
        )

    def estimate(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean, and its standard error sqrt(n / (n - 1) sum w^2 (x - mean)^2) / sum w."""
        with np.errstate(invalid="ignore", divide="ignore"):
            spread = (self.variance + (self.centre - self.mean) ** 2) * self.n / (self.n - 1)
            sem = np.sqrt(spread) * self.norm / self.weight
        return np.where(self.n > 0, self.mean, np.nan), np.where(self.n > 1, sem, np.nan)


def grouped_moments(
    values: np.ndarray, codes: np.ndarray, weights: np.ndarray, n_groups: int
) -> np.ndarray:
    """Packed moments of each row of (series, row) arrays. A negative code is in no group."""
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
        slabs.append(
            merge_moments(
                parts.reshape(len(parts), n_series, n_groups * parts.shape[-1]), (0,), False
            )
        )
    return merge_moments(np.stack(slabs), (0,), False)


def merge_moments(packed: np.ndarray, axis: tuple[int, ...], keepdims: bool) -> np.ndarray:
    if all(packed.shape[i] == 1 for i in axis):
        return packed if keepdims else packed.squeeze(axis)
    m = Moments.unpack(packed)

    def total(x: np.ndarray) -> np.ndarray:
        return x.sum(axis, keepdims=True)

    def average(x: np.ndarray, weight: np.ndarray) -> np.ndarray:
        return total(np.where(weight > 0, x * (weight / total(weight)), 0))

    with np.errstate(invalid="ignore", divide="ignore", under="ignore"):
        norm = np.hypot.reduce(m.norm, axis, keepdims=True)
        squares = np.where(m.norm > 0, m.norm / norm, 0) ** 2
        centre = average(m.centre, squares)
        variance = average(m.variance + (m.centre - centre) ** 2, squares)
        merged = Moments(
            total(m.n),
            total(m.missing),
            total(m.weight),
            average(m.mean, m.weight),
            norm,
            centre,
            variance,
        )
    result = np.stack(merged, axis=-1).reshape(*norm.shape[:-1], packed.shape[-1])
    return result if keepdims else result.squeeze(axis)


@Kernel
def _moments(values: Any, codes: Any, weights: Any, part_rows: int, out: Any) -> None:
    n_parts, n_series, n_groups, _ = out.shape
    for task in prange(n_parts * n_series):
        part, series = np.int64(task) // n_series, np.int64(task) % n_series
        rows = slice(part * part_rows, (part + 1) * part_rows)
        xs, groups, ws = values[series, rows], codes[series, rows], weights[series, rows]
        # Values are measured from each group's first, and weights in units of its largest so far.
        sums, origins = out[part, series], np.zeros((n_groups, 2))
        for i in range(len(xs)):
            x, w = xs[i], ws[i]
            if groups[i] < 0 or w == 0:
                continue
            g = np.uint64(groups[i])
            if math.isnan(x):
                sums[g, 1] += 1
                continue
            if w > origins[g, 1]:
                if origins[g, 1] == 0 and math.isfinite(x):
                    origins[g, 0] = x
                for field in range(2, 7):
                    sums[g, field] *= (origins[g, 1] / w) ** (1 if field < 4 else 2)
                origins[g, 1] = w
            d, w = x - origins[g, 0], w / origins[g, 1]
            sums[g, 0] += 1
            sums[g, 2] += w
            sums[g, 3] += w * d
            sums[g, 4] += w * w
            sums[g, 5] += w * w * d
            sums[g, 6] += w * w * d * d
        for group in range(n_groups):
            row, origin, unit = sums[group], origins[group, 0], origins[group, 1]
            if row[0]:
                shift = row[5] / row[4]
                row[6] = row[6] / row[4] - shift * shift
                if row[6] < 0:
                    row[6] = 0
                row[5], row[4] = origin + shift, unit * math.sqrt(row[4])
                row[3], row[2] = origin + row[3] / row[2], unit * row[2]
