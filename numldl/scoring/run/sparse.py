"""Scoring sparse rows in the time of their entries, if absent classes add nothing.

Where they cannot be narrowed, and for the message of an error, the rows are written out.
"""

from contextlib import suppress
from functools import lru_cache
from typing import cast

import numpy as np

from ..._input.scale import numbered
from ..._kernels.graph.expressions import Count
from ..._kernels.rowwise.evaluate import tabulate
from ..._kernels.rowwise.launch import Constants, Rows
from ..._kernels.rowwise.planning import Computation
from ..._kernels.union import on_their_classes
from ..._packed import PackedRows, is_packed
from ..definition import CUSTOM
from ..request.terms import needs_of, nodes_of
from ..state.sums import Sums
from .block import Block, BlockScorer


def sums(scorer: BlockScorer, block: Block) -> Sums:
    with suppress(ValueError):
        return BlockScorer.sums(*_narrowed(scorer, block))._replace(scale=scorer.scale)
    return scorer.sums(block)


def table(scorer: BlockScorer, block: Block) -> np.ndarray:
    with suppress(ValueError):
        return BlockScorer.table(*_narrowed(scorer, block))
    return scorer.table(block)


def _narrowed(scorer: BlockScorer, block: Block) -> tuple[BlockScorer, Block]:
    """Each row with just the classes that either side has in it, if that is right and worth it."""
    target, pred, labels = block.target, block.pred, scorer.target.kind == "labels"
    alike = (labels or is_packed(target)) and target.shape[:-1] == pred.shape[:-1]
    if not (alike and pred.size and _ignores_absent_classes(scorer)):
        return scorer, block
    if labels:
        found = scorer.scale.positions(target, scorer.target.vocabulary)
        target = PackedRows.of(np.ones(found.shape, np.float32))
        target = target.sparse(np.where(found >= 0, found, 0).astype(np.int64).ravel(), 0, 0.0)
    first, second = (cast(PackedRows, x).reshape(-1, 0) for x in (target, pred))
    width = max(2, int(np.max(np.maximum(first.lengths, 0) + np.maximum(second.lengths, 0))))
    if len(first) * width > 8 * (len(first) + first.values.size + second.values.size):
        return scorer, block
    u, v = (x.reshape(*pred.shape[:-1], width) for x in on_their_classes(first, second, width))
    if labels:
        u = np.where(found >= 0, u.argmax(-1, keepdims=True), found)
    narrow = scorer._replace(scale=numbered(width), target=scorer.target._replace(vocabulary=None))
    return narrow, block._replace(target=u, pred=v)


def _ignores_absent_classes(scorer: BlockScorer) -> bool:
    requests = scorer.terms.requests
    if scorer.pred.kind.startswith("class_"):
        return False
    if not scorer.terms.per_row or needs_of(requests).ordinal or needs_of(requests).stepping:
        return False
    for x in requests:
        if x.metric.family == CUSTOM or any(isinstance(node, Count) for node in nodes_of(x)):
            return False
    return all(_same_when_spread(x, tuple(numbers)) for x, numbers in scorer.kernels)


@lru_cache(maxsize=64)
def _same_when_spread(computation: Computation, parameters: tuple[float, ...]) -> bool:
    """Whether a row scores the same among thousands of absent classes, whose floors add up."""
    found, (first, second) = [], computation.kinds
    for width, columns in ((4, [0, 1, 2, 3]), (1 << 13, [5, 70, 900, 8000])):
        u, v = np.zeros((2, 1, width))
        u[0, columns], v[0, columns] = [0.5, 0.3, 0.2, 0], [0.3, 0, 0.1, 0.6]
        rows = Rows(_as_kind(u, first), _as_kind(v, second))
        how = computation._replace(width=width)
        found.append(tabulate(how, rows, Constants(np.array(parameters))))
    return bool(np.allclose(found[0], found[1], rtol=1e-14, atol=0))


@np.errstate(divide="ignore")
def _as_kind(p: np.ndarray, kind: str) -> np.ndarray:
    if kind == "labels":
        return p.argmax(1, keepdims=True)
    if kind in ("logits", "log_probabilities"):
        return np.log(p)
    if kind in ("counts", "members", "members_or_one"):
        return 10 * p
    return np.ceil(p) if kind == "sets" else p
