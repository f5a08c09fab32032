"""Scoring several predictions on just the rows that all of them have."""

from collections.abc import Sequence
from functools import partial, reduce

import numpy as np

from ..._blocks import DuckArray, Origin, Part, leading_shape
from ..._packed import broadcast_rows
from ..request.terms import SCORES
from ..state.sums import Sums, side_by_side
from .block import BlockScorer

Run = tuple[BlockScorer, Sequence[DuckArray]]


def paired(runs: Sequence[Run], skipna: bool) -> Part[Sums]:
    """Their sums lie along a new first dim."""
    scorers = [scorer.strict() if skipna else scorer for scorer, _ in runs]
    return partial(_on_shared_rows, scorers, skipna), [x for _, arrays in runs for x in arrays]


def _on_shared_rows(
    scorers: list[BlockScorer], skipna: bool, origin: Origin, *blocks: np.ndarray
) -> Sums:
    shape, n, runs = tuple(leading_shape(blocks)), len(blocks) // len(scorers), []
    for i, scorer in enumerate(scorers):
        target, pred, *rest = blocks[i * n : (i + 1) * n]
        if pred.shape[:-1] != shape:
            pred = broadcast_rows(pred, shape)
        runs.append((scorer, (target, pred, *rest)))

    def over(rows: np.ndarray | None) -> Sums:
        sums = [scorer.sums(origin, *arrays, only=rows) for scorer, arrays in runs]
        return side_by_side(sums, "prediction")

    sums = over(None)
    if not (skipna and len(_undefined(sums))):
        return sums
    shared = reduce(np.logical_and, [scorer.present(*arrays) for scorer, arrays in runs])
    # A score may also be undefined on a row that is there, which then counts for the other scores.
    if len(columns := _undefined(sums := over(shared))):
        gaps = reduce(np.logical_or, [np.isnan(x.table(origin, *arrays)) for x, arrays in runs])
        for i in columns:
            of_defined = over(shared & ~gaps[..., i : i + 1]).in_units(sums.exponent)
            sums.arrays[SCORES][..., i] = of_defined.arrays[SCORES][..., i]
    return sums


def _undefined(sums: Sums) -> np.ndarray:
    scores = sums.arrays[SCORES]
    return np.flatnonzero(np.isnan(scores).any(tuple(range(scores.ndim - 1))))
