"""One model's share of a call, and the ways to run it on a block whose rows are of any form."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ..._blocks import DuckArray, Origin, Part, is_lazy
from ..._input.arrays import Labelled, RowLabels
from ..._input.indexes import place
from ..._packed import is_packed
from ..definition import CUSTOM
from ..request.terms import Terms
from ..state.sums import Sums
from . import sparse, uneven
from .block import Block, block_of
from .block_scorer import BlockScorer
from .groups import Grouping


class Job(NamedTuple):
    """A scorer, and the arrays that its blocks are cut from."""

    scorer: BlockScorer
    arrays: Mapping[str, DuckArray]  # by their names in a `Block`
    rows: RowLabels
    ignore_index: Hashable
    keys: Sequence[DuckArray] = ()

    @property
    def flat(self) -> list[DuckArray]:
        return [*self.arrays.values(), *self.keys]

    @property
    def reader(self) -> Callable[..., Block]:
        """What makes a block of an origin and the pieces of `flat`."""
        target, pred = self.scorer.target, self.scorer.pred
        own_dims = {*target.dims, *pred.dims}
        dims = [dim if dim in own_dims else None for dim in self.rows.dims]
        indexes = self.rows.frame.labels.indexes
        if indexes and any(map(is_lazy, self.flat)):  # labels are too long for a task to carry
            indexes = {}
        wording = partial(place, dims, indexes=indexes)
        return partial(block_of, tuple(self.arrays), target, self.ignore_index, wording)

    def part[T](self, function: Callable[[BlockScorer, Block], T]) -> Part[T]:
        return partial(_on_block, function, self.scorer, self.reader), self.flat

    def by(self, groupings: Sequence[Grouping], keys: Sequence[DuckArray]) -> Job:
        """A job whose sums have an axis more for each grouping."""
        groupings = [*self.scorer.groupings, *[x.without_data() for x in groupings]]
        scorer = self.scorer._replace(groupings=groupings)
        return Job(scorer, self.arrays, self.rows, self.ignore_index, [*self.keys, *keys])

    def of(self, terms: Terms) -> Job:
        """A job for other terms. It calls the users' functions only if those need them."""
        any_custom = any(x.metric.family == CUSTOM for x in terms.requests)
        functions = self.scorer.functions if any_custom else {}
        return self._replace(scorer=self.scorer._replace(terms=terms, functions=functions))

    def against(self, pred: Labelled, values: DuckArray) -> Job:
        """A job for the same rows and another prediction, whose `values` are given apart."""
        terms, target = self.scorer.terms, self.scorer.target
        kinds = kinds_for(terms, target, pred, self.scorer.skipna)
        scorer = self.scorer._replace(pred=pred, kinds=kinds)
        return Job(scorer, {**self.arrays, "pred": values}, self.rows, self.ignore_index, self.keys)

    def perfect(self) -> Job:
        """The target as its own prediction."""
        return self.against(self.scorer.target, self.arrays["target"])

    def strict(self) -> Job:
        """A job that does not skip what is missing."""
        return self._replace(scorer=self.scorer._replace(skipna=False))


def kinds_for(terms: Terms, target: Labelled, pred: Labelled, skipna: bool) -> tuple[str, str]:
    """An ensemble's counts are checked for having enough members."""
    if terms.of_ensembles and pred.kind == "counts" and pred is not target:
        return target.kind, "members_or_one" if skipna else "members"
    return target.kind, pred.kind


def _on_block[T](
    function: Callable[[BlockScorer, Block], T],
    scorer: BlockScorer,
    read: Callable[..., Block],
    origin: Origin,
    *arrays: np.ndarray,
) -> T:
    return function(scorer, read(origin, *arrays))


def sums_of(scorer: BlockScorer, block: Block) -> Sums:
    if block.is_uneven:
        return uneven.sums(scorer, block)
    if is_packed(block.pred):
        return sparse.score(BlockScorer.sums, scorer, block)._replace(scale=scorer.scale)
    return scorer.sums(block)


def table_of(scorer: BlockScorer, block: Block) -> np.ndarray:
    if block.is_uneven:
        return uneven.table(scorer, block)
    if is_packed(block.pred):
        return sparse.score(BlockScorer.table, scorer, block)
    return scorer.table(block)


def present_in(scorer: BlockScorer, block: Block) -> np.ndarray:
    return uneven.present(scorer, block) if block.is_uneven else scorer.present(block)
