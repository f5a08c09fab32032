"""Scoring several predictions on just the rows that all of them have."""

from collections.abc import Callable, Sequence
from functools import partial, reduce

import numpy as np

from ..._blocks import Origin, Part, leading_shape
from ..._packed import broadcast_to
from ..request.terms import SCORES
from ..state.sums import Sums, side_by_side
from .block import Block
from .block_scorer import BlockScorer
from .job import Job, present_in, sums_of, table_of


def on_shared_rows(jobs: Sequence[Job], skipna: bool) -> Part[Sums]:
    """Their sums lie along a new first dim."""
    # A NaN in the sums is what shows that some rows must be left out of all the predictions.
    scorers = [job.strict().scorer if skipna else job.scorer for job in jobs]
    run = partial(_score_block, scorers, [job.reader for job in jobs], skipna)
    return run, [x for job in jobs for x in job.flat]


def blocks_of(
    readers: Sequence[Callable[..., Block]], origin: Origin, arrays: Sequence[np.ndarray]
) -> list[Block]:
    """Each job's block, from all their arrays in turn. A prediction that lacks dims gets them."""
    shape = leading_shape(arrays)
    n = len(arrays) // len(readers)
    blocks = [read(origin, *arrays[i * n : (i + 1) * n]) for i, read in enumerate(readers)]
    for i, block in enumerate(blocks):
        if block.pred.shape[:-1] != shape:
            blocks[i] = block._replace(pred=broadcast_to(block.pred, shape + block.pred.shape[-1:]))
    return blocks


def _score_block(
    scorers: list[BlockScorer],
    readers: list[Callable[..., Block]],
    skipna: bool,
    origin: Origin,
    *arrays: np.ndarray,
) -> Sums:
    blocks = blocks_of(readers, origin, arrays)

    def over(rows: np.ndarray | None) -> Sums:
        some = blocks if rows is None else [block.only(rows) for block in blocks]
        return side_by_side(list(map(sums_of, scorers, some, strict=True)), "prediction")

    sums = over(None)
    if not (skipna and len(_undefined_columns(sums))):
        return sums
    shared = reduce(np.logical_and, map(present_in, scorers, blocks, strict=True))
    sums = over(shared)
    # A score may also be undefined on a row that is there, which then counts for the other scores.
    columns = _undefined_columns(sums)
    if len(columns):
        tables = map(table_of, scorers, blocks, strict=True)
        gaps = reduce(np.logical_or, map(np.isnan, tables))
        for i in columns:
            of_defined = over(shared & ~gaps[..., i : i + 1]).in_units(sums.exponent)
            sums.arrays[SCORES][..., i] = of_defined.arrays[SCORES][..., i]
    return sums


def _undefined_columns(sums: Sums) -> np.ndarray:
    scores = sums.arrays[SCORES]
    return np.flatnonzero(np.isnan(scores).any(tuple(range(scores.ndim - 1))))
