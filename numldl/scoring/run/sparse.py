"""Scoring sparse rows in the time of their entries, if absent classes add nothing."""

import copy
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import cast

import numpy as np

from ..._blocks import Origin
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
from .block import BlockScorer, weights_and_where


class SparseScorer(BlockScorer):
    """Where it cannot narrow the rows, and for the message of an error, they are written out."""

    def sums(self, origin: Origin, *blocks: np.ndarray, only: np.ndarray | None = None) -> Sums:
        with suppress(ValueError):
            if narrow := self._narrowed(blocks):
                sums = BlockScorer.sums(narrow[0], origin, *narrow[1], only=only)
                return sums._replace(scale=self.scale)
        return super().sums(origin, *blocks, only=only)

    def table(self, origin: Origin, *blocks: np.ndarray) -> np.ndarray:
        with suppress(ValueError):
            if narrow := self._narrowed(blocks):
                return BlockScorer.table(narrow[0], origin, *narrow[1])
        return super().table(origin, *blocks)

    def _narrowed(
        self, blocks: Sequence[np.ndarray]
    ) -> tuple[BlockScorer, list[np.ndarray]] | None:
        (target, pred), labels = blocks[:2], self.target.kind == "labels"
        alike = (
            is_packed(pred)
            and (labels or is_packed(target))
            and target.shape[:-1] == pred.shape[:-1]
        )
        if not (alike and pred.size and self._ignores_absent_classes()):
            return None
        _, where = weights_and_where(self.target, self.along, self.ignore_index, blocks)
        if labels:
            keys, lookup = self.scale.lookup(target, self.target.vocabulary)
            positions = lookup.positions(keys)
            known = (
                (positions >= 0)
                & (positions < self.scale.size)
                & (positions == np.floor(positions))
            )
            target = PackedRows.of(np.ones(positions.shape, np.float32))
            target = target.sparse(np.where(known, positions, 0).astype(np.int64).ravel(), 0, 0.0)
        sides = [cast(PackedRows, x).reshape(-1, 0) for x in (target, pred)]
        width = max(2, int(np.max(sum(np.maximum(x.lengths, 0) for x in sides))))
        if len(sides[0]) * width > 8 * (len(sides[0]) + sum(x.values.size for x in sides)):
            return None
        u, v = (
            x.reshape(*pred.shape[:-1], width) for x in on_their_classes(sides[0], sides[1], width)
        )
        if labels:
            u = np.where(
                known, u.argmax(-1, keepdims=True), np.where(np.isnan(positions), np.nan, -1)
            )
        other = copy.copy(self)
        other.scale, other.ignore_index = numbered(width), None
        other.target = self.target._replace(vocabulary=None)
        other.kernels = [(x._replace(width=width), numbers) for x, numbers in self.kernels]
        return other, [u, v, *blocks[2:], *([] if where is None else [where])]

    def _ignores_absent_classes(self) -> bool:
        requests = self.terms.requests
        if not self.terms.per_row or needs_of(requests).ordinal or needs_of(requests).stepping:
            return False
        for x in requests:
            if x.metric.family == CUSTOM or any(isinstance(node, Count) for node in nodes_of(x)):
                return False
        return all(_same_when_spread(x, tuple(numbers)) for x, numbers in self.kernels)


@lru_cache(maxsize=64)
def _same_when_spread(computation: Computation, parameters: tuple[float, ...]) -> bool:
    """Whether a row scores the same among thousands of absent classes, whose floors add up."""
    found = []
    for width, columns in ((4, [0, 1, 2, 3]), (1 << 13, [5, 70, 900, 8000])):
        sides = []
        for kind, row in zip(
            computation.kinds, ([0.5, 0.3, 0.2, 0], [0.3, 0, 0.1, 0.6]), strict=True
        ):
            x = np.zeros((1, width))
            x[0, columns] = (
                np.ceil(row)
                if kind == "sets"
                else np.multiply(row, 10)
                if kind in ("counts", "members")
                else row
            )
            with np.errstate(divide="ignore"):
                sides.append(
                    np.array([columns[:1]])
                    if kind == "labels"
                    else np.log(x)
                    if kind.startswith("log")
                    else x
                )
        how = computation._replace(width=width)
        found.append(tabulate(how, Rows(*sides), Constants(np.array(parameters))))
    return bool(np.allclose(found[0], found[1], rtol=1e-14, atol=0))
