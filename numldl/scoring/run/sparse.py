"""Scoring sparse rows in the time of their entries, if absent classes add nothing.

Where they cannot be narrowed, and for the message of an error, the rows are written out.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import cast

import numpy as np

from ..._input.scale import numbered_scale
from ..._kernels.graph.expressions import Count
from ..._kernels.rowwise.evaluate import tabulate
from ..._kernels.rowwise.launch import Constants, KernelInput
from ..._kernels.rowwise.planning import Computation
from ..._kernels.union import on_their_classes
from ..._packed import PackedMatrix, is_packed
from ..definition import CUSTOM
from ..request.needs import needs_of, nodes_of
from .block import Block
from .block_scorer import BlockScorer


def score[T](method: Callable[[BlockScorer, Block], T], scorer: BlockScorer, block: Block) -> T:
    """Call a scorer's method on the narrowed rows. An error must name the real classes."""
    with suppress(ValueError):
        return method(*_narrow(scorer, block))
    return method(scorer, block)


def _narrow(scorer: BlockScorer, block: Block) -> tuple[BlockScorer, Block]:
    """Each row with just the classes that either side has in it, if that is right and worth it."""
    target, pred = block.target, block.pred
    of_labels = scorer.target.kind == "labels"
    alike = (of_labels or is_packed(target)) and target.shape[:-1] == pred.shape[:-1]
    if not (alike and pred.size and _ignores_absent_classes(scorer)):
        return scorer, block
    if of_labels:
        positions = scorer.scale.positions(target, scorer.target.vocabulary)
        target = _one_hot(positions)
    first, second = (cast(PackedMatrix, x).reshape(-1, 0) for x in (target, pred))
    n_entries = np.maximum(first.lengths, 0) + np.maximum(second.lengths, 0)
    width = max(2, int(n_entries.max()))
    mostly_padding = len(first) * width > 8 * (len(first) + first.values.size + second.values.size)
    if mostly_padding:
        return scorer, block
    u, v = (x.reshape(*pred.shape[:-1], width) for x in on_their_classes(first, second, width))
    if of_labels:  # one that is missing or unknown stays so
        u = np.where(positions >= 0, u.argmax(-1, keepdims=True), positions)
    narrow = scorer._replace(
        scale=numbered_scale(width), target=scorer.target._replace(vocabulary=None)
    )
    return narrow, block._replace(target=u, pred=v)


def _one_hot(positions: np.ndarray) -> PackedMatrix:
    ones = PackedMatrix.of(np.ones(positions.shape, np.float32))
    columns = np.where(positions >= 0, positions, 0).astype(np.int64)
    return ones.sparse(columns.ravel(), 0, 0.0)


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
    first, second = computation.kinds
    found = []
    for width, columns in ((4, [0, 1, 2, 3]), (1 << 13, [5, 70, 900, 8000])):
        u, v = np.zeros((2, 1, width))
        u[0, columns], v[0, columns] = [0.5, 0.3, 0.2, 0], [0.3, 0, 0.1, 0.6]
        rows = KernelInput(_as_kind(u, first), _as_kind(v, second))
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
