"""Scoring rows that have classes of their own, by `class_mask` or by their lengths.

They are dealt into blocks of rows that are alike, and each is scored with only its own classes.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial, reduce
from typing import NamedTuple, cast

import numpy as np

from ..._blocks import Origin
from ..._input.arrays import Labelled
from ..._input.scale import Scale
from ..._kernels.gather import deal_rows
from ..._kernels.sorting import in_groups
from ..._packed import MISSING, are_uneven, is_packed
from ..._threads import map_in_threads
from ..definition import CLASS_DIMS, Sum
from ..request.terms import SCORES, Terms, terms_of
from ..state.sums import Sums
from . import faults
from .block import Block, booleans
from .block_scorer import BlockScorer
from .groups import Grouping

_SLAB = 1 << 20  # entries that are dealt into blocks at a time
_FEW_LENGTHS = 64


class _Alike(NamedTuple):
    """Rows that have the same classes, or just as many if no term goes by which they are."""

    scorer: BlockScorer
    block: Block
    numbers: np.ndarray  # of the rows
    classes: np.ndarray


def sums(scorer: BlockScorer, block: Block) -> Sums:
    def of_alike(alike: _Alike) -> Sums:
        return alike.scorer.sums(alike.block).with_classes_at(
            alike.classes, scorer.scale, scorer.terms
        )

    dealer = _Dealer(scorer, block, summed=True)
    total = reduce(Sums.merge, dealer.each(of_alike, partial(reduce, Sums.merge)))
    return total.map(
        lambda x: x.reshape(*dealer.cells_shape, *x.shape[len(total.dims) :]), scorer.dims
    )


def table(scorer: BlockScorer, block: Block) -> np.ndarray:
    blank = np.full(len(scorer.terms.arrays[SCORES]), np.nan)
    return _Dealer(scorer, block).tabulate(BlockScorer.table, blank)


def present(scorer: BlockScorer, block: Block) -> np.ndarray:
    return _Dealer(scorer, block).tabulate(BlockScorer.present, np.zeros(1, bool))


class _Dealer:
    """A block's rows, numbered in one run. Rows that are `summed` have their cell as a key."""

    def __init__(self, scorer: BlockScorer, block: Block, summed: bool = False) -> None:
        self.scorer, self.block = scorer, block
        self.shape = block.shape
        self.n_rows = math.prod(self.shape)
        if block.class_mask is None:
            own_classes = cast(np.ndarray, block.lengths)
        else:
            own_classes = booleans(block.class_mask, "class_mask")
        self.own_classes = self._cutter(own_classes)
        self.target = self._cutter(block.target)
        self.pred = self._cutter(block.pred)
        self.row_entries = max(map(_entries_in_a_row, (block.target, block.pred, own_classes)))

        along = {"weights": block.weights, "columns": block.columns}
        conditions = [] if block.where is None else [block.where]
        if block.weights is not None:
            conditions.append(block.weights != 0)
        kept_shape = [n for axis, n in enumerate(self.shape) if axis not in scorer.axes]
        self.cells_shape = kept_shape + [x.size for x in scorer.groupings]
        self.groupings: list[Grouping] = []
        if summed and self.cells_shape:
            groups = scorer.groups_in(block)
            along["cell"] = self._cell_numbers(groups)
            self.groupings.append(Grouping("cell", range(math.prod(self.cells_shape))))
            if groups.min(initial=0) < 0:
                conditions.append(groups >= 0)
        self.along = {name: self._cutter(x) for name, x in along.items() if x is not None}
        self.counted = self._flat(reduce(np.logical_and, conditions)) if conditions else None

    def tabulate(self, function: Callable[..., np.ndarray], blank: np.ndarray) -> np.ndarray:
        result = np.tile(blank, (self.n_rows, 1))

        def fill(alike: _Alike) -> None:
            result[alike.numbers] = function(alike.scorer, alike.block)

        list(self.each(fill, list))
        return result.reshape(*self.shape, len(blank))

    def each[T](self, function: Callable[[_Alike], object], join: Callable[..., T]) -> Iterator[T]:
        """Call it on each set of rows that are alike, and join the results of each slab."""
        self._refuse_probabilities_as_logits(self.scorer.target, self.target, "target_kind")
        self._refuse_probabilities_as_logits(self.scorer.pred, self.pred, "pred_kind")
        step = self._slab_rows()

        def of_slab(first: int) -> T:
            return join(map(function, self._deal(slice(first, first + step))))

        each = map_in_threads if self.n_rows > step else map
        return each(of_slab, iter(range(0, self.n_rows or 1, step)))

    def _slab_rows(self) -> int:
        """Each slab has sums for all the cells, so it needs enough rows to pay for those."""
        n_cells = math.prod(x.size for x in self.groupings)
        step = max(_SLAB // max(self.row_entries, 4), min(4 * n_cells, 1 << 22), 1)
        n_slabs = math.ceil(self.n_rows / step)
        if n_slabs < 2:
            return step
        n_slabs += n_slabs % 2  # so that two threads end together
        return math.ceil(self.n_rows / n_slabs)

    def _cell_numbers(self, groups: np.ndarray) -> np.ndarray:
        """Each entry of the kept dims has its own cell for each group."""
        kept = [1 if axis in self.scorer.axes else n for axis, n in enumerate(self.shape)]
        if math.prod(kept) > 1:
            n_groups = math.prod(x.size for x in self.scorer.groupings)
            groups = groups + np.arange(math.prod(kept)).reshape(*kept, 1) * n_groups
        return self._flat(groups)[:, None]

    def _flat(self, x: np.ndarray) -> np.ndarray:
        return np.broadcast_to(x, (*self.shape, 1)).ravel()

    def _cutter(self, x: np.ndarray) -> Callable[[slice], np.ndarray]:
        """What gives a run of an array's rows, as a matrix."""
        x = x if is_packed(x) else np.asarray(x)
        n = math.prod(x.shape[:-1])
        matrix = x.reshape(n, x.shape[-1])
        if n == self.n_rows:
            return matrix.__getitem__
        numbers = self._flat(np.arange(n).reshape(*x.shape[:-1], 1))
        return lambda rows: matrix.take(numbers[rows], 0)

    def _place(
        self, numbers: Sequence[int], origin: Origin = (), index: Sequence[int] = (0,)
    ) -> str:
        """Word one of the rows with these numbers as it is known in the whole."""
        row = np.unravel_index(numbers[index[0]], self.shape)
        return self.block.place(self.block.origin, list(map(int, row)))

    def _refuse_probabilities_as_logits(
        self, side: Labelled, cut: Callable[[slice], np.ndarray], keyword: str
    ) -> None:
        if self.scorer.validate and side.kind == "logits":
            first = slice(math.ceil(1024 / self.scorer.scale.size))
            own = self.own_classes(first)
            head = np.where(own if own.dtype == bool else True, cut(first), 0)
            faults.refuse_probabilities_as_logits(side, head, keyword, (0,))

    def _deal(self, rows: slice) -> Iterator[_Alike]:
        own = self.own_classes(rows)
        is_mask = own.dtype == bool
        counts = np.einsum("ij->i", own, dtype=np.int32) if is_mask else own[:, 0]
        # A mask that only cuts rows short is as good as their lengths.
        has_holes = is_mask and bool((own[:, 1:] > own[:, :-1]).any())
        mask = own if has_holes else None
        groups, sizes, patterns = self._groups(counts, mask)
        if self.counted is not None:
            groups = np.where(self.counted[rows], groups, -1)
        order, starts = in_groups(groups, len(sizes))
        shapes = list(zip(np.diff(starts).tolist(), sizes.tolist(), strict=True))

        def by_group(x: np.ndarray) -> list[np.ndarray]:
            return np.split(x.take(order, 0), starts[1:-1])

        def of_side(side: Labelled, x: np.ndarray) -> list[np.ndarray]:
            if side.per_row:
                return by_group(x if mask is None else self._among_own(side, x, mask, groups, rows))
            if are_uneven(x):
                matrices = deal_rows(x.values, x.starts, groups, shapes)
                if x.lengths.min(initial=0) == MISSING:
                    for matrix, missing in zip(
                        matrices, by_group(x.lengths == MISSING), strict=True
                    ):
                        matrix[missing] = np.nan
                return matrices
            if mask is None:
                return deal_rows(
                    np.ravel(x), np.arange(len(x)) * self.scorer.scale.size, groups, shapes
                )
            return deal_rows(np.asarray(x)[mask], counts.cumsum() - counts, groups, shapes)

        arrays = {name: by_group(cut(rows)) for name, cut in self.along.items()}
        arrays["target"] = of_side(self.scorer.target, self.target(rows))
        arrays["pred"] = of_side(self.scorer.pred, self.pred(rows))
        # Without any rows, one empty group still gives sums of the right shape.
        for i in np.flatnonzero(np.diff(starts)).tolist() or [len(sizes) - 1]:
            numbers = order[starts[i] : starts[i + 1]] + rows.start
            classes = np.arange(sizes[i]) if patterns is None else np.flatnonzero(patterns[i])
            own_arrays = {name: x[i] for name, x in arrays.items()}
            yield self._alike(own_arrays, numbers, classes, has_holes)

    def _groups(
        self, counts: np.ndarray, mask: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """Each row's group, each group's number of classes, and its mask if that matters."""
        if mask is not None:
            _require_one_scale(self.scorer)
            if _goes_by_class(self.scorer):
                patterns, groups = np.unique(mask, axis=0, return_inverse=True)
                return groups.ravel(), patterns.sum(1), patterns
        lengths = np.maximum(counts, 0)
        width = self.scorer.scale.size
        if width <= _FEW_LENGTHS or not len(lengths):
            return lengths, np.arange(width + 1), None
        sizes, groups = np.unique(lengths, return_inverse=True)
        return groups, sizes, None

    def _alike(
        self, arrays: dict[str, np.ndarray], numbers: np.ndarray, classes: np.ndarray, holes: bool
    ) -> _Alike:
        """Make the scorer of some rows. With `holes`, labels are positions among their classes."""
        whole = self.scorer
        place = partial(self._place, numbers)  # type: ignore[arg-type]
        target, pred = whole.target, whole.pred
        if not (len(classes) and len(numbers)):  # rows without classes are missing
            classes = np.arange(whole.scale.size)
            gaps = np.broadcast_to(np.full(len(classes), np.nan), (len(numbers), len(classes)))
            sides = {"target": target, "pred": pred}
            arrays |= {name: gaps for name, side in sides.items() if not side.per_row}
        if holes:
            target, pred = target._replace(vocabulary=None), pred._replace(vocabulary=None)
        ignored = whole.terms.requests[0].ignored
        ignored = int(classes.searchsorted(ignored)) if ignored >= 0 and ignored in classes else -1
        try:
            terms = _narrow_terms(whole.terms, len(classes), ignored)
        except ValueError as error:
            raise ValueError(f"the row{place()} has {len(classes)} classes, so {error}") from None
        scorer = whole._replace(
            target=target,
            pred=pred,
            scale=whole.scale.among(classes, labelled=not holes),
            terms=terms,
            kept=(),
            axes=(0,),
            groupings=self.groupings,
            comes_first=False,
        )
        keys = [arrays.pop("cell")] if self.groupings else []
        return _Alike(scorer, Block((0,), place, **arrays, keys=keys), numbers, classes)

    def _among_own(
        self, side: Labelled, labels: np.ndarray, mask: np.ndarray, groups: np.ndarray, rows: slice
    ) -> np.ndarray:
        """Each label's position among its row's classes."""
        scale = self.scorer.scale
        positions = scale.positions(labels, side.vocabulary)
        chosen = mask & (positions == np.arange(scale.size))
        wrong = ~chosen.any(1) & ~np.isnan(positions[:, 0]) & (groups >= 0) & mask.any(1)
        if wrong.any():
            i = int(wrong.argmax())
            own = Scale(mask[i].sum(), scale.index[mask[i]])
            raise faults.bad_label(side, self._place([rows.start + i]), labels[i], own)
        before = mask & (np.arange(scale.size) < chosen.argmax(1)[:, None])
        return np.where(np.isnan(positions), np.nan, before.sum(1, keepdims=True))


def _entries_in_a_row(x: np.ndarray) -> int:
    return x.values.size // max(len(x), 1) if are_uneven(x) else x.shape[-1]


@lru_cache(maxsize=256)
def _narrow_terms(terms: Terms, width: int, ignored: int) -> Terms:
    requests = tuple(
        x._replace(sizes=x.sizes or sizes or None, ignored=ignored)
        for x, sizes in zip(terms.requests, terms.sizes, strict=True)
    )
    return terms_of(requests, width)


def _require_one_scale(scorer: BlockScorer) -> None:
    """Sums of steps that are not kept by class cannot tell which classes a mask has left."""
    if not scorer.scale.even:
        return
    for x in scorer.terms.requests:
        if "steps" in x.metric.needs and any(type(y) is Sum and not y.key for y in x.sums):
            raise ValueError(
                f"{x.label} needs one scale for all the rows, but class_mask takes classes "
                "from within some. Pass the labels that were predicted, without the mask."
            )


def _goes_by_class(scorer: BlockScorer) -> bool:
    """Whether it matters which classes a row has, and not only how many."""
    terms, scale = scorer.terms, scorer.scale
    key_dims = {dim for term, *_ in terms.arrays.values() if term.key for dim in term.key.dims}
    by_class = key_dims & set(CLASS_DIMS) or any(x.of_classes for x in terms.rankings.values())
    by_value = scorer.class_vectors.size and scale.values is not None
    return bool(by_class or by_value or not scale.even)
