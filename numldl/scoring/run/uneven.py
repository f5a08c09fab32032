"""Scoring rows that have classes of their own. Those that are alike are scored as one block."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial, reduce
from typing import TypeVar

import numpy as np

from ..._blocks import Origin, leading_shape
from ..._input.arrays import Labelled
from ..._input.inputs import NO_INPUTS
from ..._input.keywords import Keywords
from ..._input.scale import Scale, numbered, vectors_of
from ..._kernels.gather import dealt
from ..._kernels.sorting import in_groups
from ..._lookup import Lookup
from ..._packed import MISSING, are_uneven, is_packed
from ..._threads import map_in_threads
from ..definition import CLASS_DIMS, Sum
from ..request.terms import SCORES, Terms, terms_of
from ..state.sums import Sums
from . import faults
from .block import BlockScorer, booleans, weights_and_where

T = TypeVar("T")

_SLAB = 1 << 20  # entries that are dealt into blocks at a time
_FEW_LENGTHS = 64


class UnevenScorer(BlockScorer):
    """Its blocks have a `class_mask` or `lengths`. Each row is scored with only its own classes."""

    def sums(self, origin: Origin, *blocks: np.ndarray, only: np.ndarray | None = None) -> Sums:
        rows = _Rows(self, origin, blocks if only is None else (*blocks, only), summed=True)

        def of_alike(alike: _Alike) -> Sums:
            return alike.sums((0,), *alike.blocks).placed(alike.classes, self.scale, self.terms)

        total = reduce(Sums.merge, rows.each(of_alike, partial(reduce, Sums.merge)))
        n_dims = len(total.dims)
        return total.map(lambda x: x.reshape(*rows.cells_shape, *x.shape[n_dims:]), self.cells)

    def table(self, origin: Origin, *blocks: np.ndarray) -> np.ndarray:
        blank = np.full(len(self.terms.arrays[SCORES]), np.nan)
        return _Rows(self, origin, blocks).tabulated(lambda x: x.table((0,), *x.blocks), blank)

    def present(self, *blocks: np.ndarray) -> np.ndarray:
        return _Rows(self, (), blocks).tabulated(lambda x: x.present(*x.blocks), np.zeros(1, bool))


class _Alike(BlockScorer):
    """Scores the `blocks` of the rows with these `numbers`, which have the `classes`.

    If they only have as many, no term goes by which. With `holes`, labels are among their own.
    """

    def __init__(
        self,
        of: "_Rows",
        numbers: np.ndarray,
        classes: np.ndarray,
        holes: bool,
        blocks: list[np.ndarray],
    ) -> None:
        self.of, self.numbers, self.classes, self.blocks = of, numbers, classes, blocks
        whole, scale, size = of.scorer, of.scorer.scale, len(classes)
        labels = None if scale.labels is None or holes else scale.labels[classes]
        steps = None if scale.even else scale.steps[classes]
        own = numbered(size) if labels is None and steps is None else Scale(size, labels, steps)
        ignored = whole.terms.requests[0].ignored
        ignored = (
            -1 if ignored < 0 or ignored not in classes else int(classes.searchsorted(ignored))
        )
        try:
            terms = _narrowed(whole.terms, size, ignored)
        except ValueError as error:
            raise ValueError(
                f"the row{self.place((), [0])} has {size} classes, so {error}"
            ) from None
        vectors = whole.class_vectors
        if vectors.size and vectors is not scale.vectors:
            vectors = vectors[:, classes]
        elif vectors.size:
            vectors = vectors_of(vectors[0, classes] if scale.has_values else own.steps, own.steps)
        target, pred = (
            x._replace(vocabulary=None) if holes else x for x in (whole.target, whole.pred)
        )
        how = own, terms, of.keywords, whole.functions, vectors, whole.computation.kinds
        super().__init__(of.inputs, (target, pred), *how)
        if of.cells is not None:
            self.groups, self.cells = [(of.n_cells, Lookup())], ("cell",)

    def place(self, origin: Origin, index: Sequence[int]) -> str:
        return self.of.place(self.numbers[index[0]])


@lru_cache(maxsize=256)
def _narrowed(terms: Terms, width: int, ignored: int) -> Terms:
    requests = tuple(
        x._replace(sizes=x.sizes or sizes or None, ignored=ignored)
        for x, sizes in zip(terms.requests, terms.sizes, strict=True)
    )
    return terms_of(requests, width, terms.eps, terms.ties)


class _Rows:
    """A block's rows, numbered in one run. Rows that are `summed` also have their cell's number."""

    def __init__(
        self,
        scorer: UnevenScorer,
        origin: Origin,
        blocks: Sequence[np.ndarray],
        summed: bool = False,
    ) -> None:
        self.scorer, self.origin, self.shape = scorer, origin, leading_shape(blocks)
        self.n, given = math.prod(self.shape), dict(zip(scorer.along, blocks[2:], strict=False))
        own = (
            given["lengths"] if "lengths" in given else booleans(given["class_mask"], "class_mask")
        )
        along = {key: given[key] for key in ("weights", "columns") if key in given}
        self.own, self.target, self.pred, *self.along = map(
            self._cutter, (own, *blocks[:2], *along.values())
        )
        how, frame = scorer.computation, NO_INPUTS.frame
        self.keywords = Keywords(validate=how.validate, skipna=how.skipna)
        self.inputs = NO_INPUTS._replace(
            dims=("row",), reduced=("row",), along=dict.fromkeys(along, frame)
        )

        weights, where = weights_and_where(scorer.target, scorer.along, scorer.ignore_index, blocks)
        flags = [where, None if weights is None else weights != 0]
        flags += blocks[2 + len(scorer.along) + len(scorer.groups) :]
        kept = [1 if axis in scorer.axes else n for axis, n in enumerate(self.shape)]
        sizes, self.cells = [n for n, _ in scorer.groups], None
        self.cells_shape = [n for i, n in enumerate(kept) if i not in scorer.axes] + sizes
        self.n_cells = math.prod(self.cells_shape) if summed else 1
        if summed and self.cells_shape:
            groups = scorer.group_numbers(origin, blocks)
            firsts = np.arange(math.prod(kept)).reshape(*kept, 1) * math.prod(sizes)
            self.cells = self._flat(groups if firsts.size == 1 else firsts + groups)
            flags.append(groups >= 0 if groups.min(initial=0) < 0 else None)
            self.along.append(self.cells[:, None].__getitem__)
        counted = [x for x in flags if x is not None]
        self.counted = self._flat(reduce(np.logical_and, counted)) if counted else None
        self.row_entries = max(
            x.values.size // max(len(x), 1) if are_uneven(x) else x.shape[-1]
            for x in (*blocks[:2], own)
        )

    def _flat(self, x: np.ndarray) -> np.ndarray:
        return np.broadcast_to(x, (*self.shape, 1)).ravel()

    def _cutter(self, x: np.ndarray) -> Callable[[slice], np.ndarray]:
        """What gives a run of a block's rows, as a matrix."""
        n, x = math.prod(x.shape[:-1]), x if is_packed(x) else np.asarray(x)
        matrix = x.reshape(n, x.shape[-1])
        if n == self.n:
            return matrix.__getitem__
        numbers = self._flat(np.arange(n).reshape(*x.shape[:-1], 1))
        return lambda rows: matrix.take(numbers[rows], 0)

    def place(self, row: int) -> str:
        return self.scorer.place(self.origin, list(map(int, np.unravel_index(row, self.shape))))

    def tabulated(self, function: Callable[[_Alike], np.ndarray], blank: np.ndarray) -> np.ndarray:
        result = np.tile(blank, (self.n, 1))

        def fill(alike: _Alike) -> bool:
            result[alike.numbers] = function(alike)
            return False

        any(self.each(fill, any))
        return result.reshape(*self.shape, len(blank))

    def each(
        self, function: Callable[[_Alike], T], join: Callable[[Iterator[T]], T]
    ) -> Iterator[T]:
        """Call it on each set of rows that are alike, and join the results of each slab."""
        if self.scorer.computation.validate:
            self._refuse_probabilities_as_logits()
        step = max(_SLAB // max(self.row_entries, 4), min(4 * self.n_cells, 1 << 22), 1)
        n_slabs = -(-self.n // step)
        step = -(-self.n // (n_slabs + n_slabs % 2)) if n_slabs > 1 else step

        def of_slab(first: int) -> T:
            return join(map(function, self._alike(slice(first, first + step))))

        return (map_in_threads if n_slabs > 1 else map)(of_slab, iter(range(0, self.n or 1, step)))

    def _refuse_probabilities_as_logits(self) -> None:
        first, scorer = slice(-(-1024 // self.scorer.scale.size)), self.scorer
        for side, cut, key in (
            (scorer.target, self.target, "target"),
            (scorer.pred, self.pred, "pred"),
        ):
            if side.kind == "logits":
                head = np.where(
                    own if (own := self.own(first)).dtype == bool else True, cut(first), 0
                )
                faults.refuse_probabilities_as_logits(side, head, f"{key}_kind")

    def _alike(self, rows: slice) -> Iterator[_Alike]:
        own, width = self.own(rows), self.scorer.scale.size
        mask = own if own.dtype == bool and (own[:, 1:] > own[:, :-1]).any() else None
        counts = np.einsum("ij->i", own, dtype=np.int32) if own.dtype == bool else own[:, 0]
        patterns = None
        if mask is not None and self._goes_by_class():
            patterns, groups = np.unique(mask, axis=0, return_inverse=True)
            groups, sizes = groups.ravel(), patterns.sum(1)
        elif width <= _FEW_LENGTHS or not len(own):
            groups, sizes = np.maximum(counts, 0), np.arange(width + 1)
        else:
            sizes, groups = np.unique(np.maximum(counts, 0), return_inverse=True)
        groups = groups if self.counted is None else np.where(self.counted[rows], groups, -1)
        order, starts = in_groups(groups, len(sizes))
        shapes = list(zip(np.diff(starts).tolist(), sizes.tolist(), strict=True))

        def by_group(x: np.ndarray) -> list[np.ndarray]:
            return np.split(x.take(order, 0), starts[1:-1])

        def of_side(side: Labelled, x: np.ndarray) -> list[np.ndarray]:
            if side.per_row:
                return by_group(x if mask is None else self._among_own(side, x, mask, groups, rows))
            if not are_uneven(x):
                values = np.ravel(x) if mask is None else np.asarray(x)[mask]
                firsts = np.arange(len(x)) * width if mask is None else counts.cumsum() - counts
                return dealt(values, firsts, groups, shapes)
            matrices = dealt(x.values, x.starts, groups, shapes)
            if x.lengths.min(initial=0) == MISSING:
                for matrix, missing in zip(matrices, by_group(x.lengths == MISSING), strict=True):
                    matrix[missing] = np.nan
            return matrices

        sides = (
            of_side(self.scorer.target, self.target(rows)),
            of_side(self.scorer.pred, self.pred(rows)),
        )
        columns = [*sides, *(by_group(cut(rows)) for cut in self.along)]
        for i in np.flatnonzero(np.diff(starts)).tolist() or [len(sizes) - 1]:
            blocks, numbers = [x[i] for x in columns], order[starts[i] : starts[i + 1]] + rows.start
            classes = np.arange(sizes[i]) if patterns is None else np.flatnonzero(patterns[i])
            if not (len(classes) and len(numbers)):  # rows without classes are missing
                classes, gaps = (
                    np.arange(width),
                    np.broadcast_to(np.full(width, np.nan), (len(numbers), width)),
                )
                pair = zip((self.scorer.target, self.scorer.pred), blocks, strict=False)
                blocks[:2] = [x if side.per_row else gaps for side, x in pair]
            yield _Alike(self, numbers, classes, mask is not None, blocks)

    def _among_own(
        self, side: Labelled, labels: np.ndarray, mask: np.ndarray, groups: np.ndarray, rows: slice
    ) -> np.ndarray:
        """Each label's position among its row's classes."""
        scale = self.scorer.scale
        keys, lookup = scale.lookup(labels, side.vocabulary)
        chosen = mask & ((positions := lookup.positions(keys)) == np.arange(scale.size))
        wrong = ~chosen.any(1) & ~np.isnan(positions[:, 0]) & (groups >= 0) & mask.any(1)
        for i in np.flatnonzero(wrong)[:1]:
            own = Scale(mask[i].sum(), scale.index[mask[i]])
            raise faults.bad_label(side, self.place(rows.start + i), labels[i], own)
        before = mask & (np.arange(scale.size) < chosen.argmax(1)[:, None])
        return np.where(np.isnan(positions), np.nan, before.sum(1, keepdims=True))

    def _goes_by_class(self) -> bool:
        """Whether it matters which classes a row has, and not only how many."""
        terms, scale, vectors = self.scorer.terms, self.scorer.scale, self.scorer.class_vectors
        for x in terms.requests if scale.even else ():
            if x.metric.takes("steps") and any(type(y) is Sum and not y.key for y in x.sums):
                raise ValueError(
                    f"{x.label} needs one scale for all the rows, but class_mask takes classes "
                    "from within some. Pass the labels that were predicted, without the mask."
                )
        keys = {dim for term, *_ in terms.arrays.values() if term.key for dim in term.key.dims}
        by_class = keys & set(CLASS_DIMS) or any(x.of_classes for x in terms.kept.values())
        by_value = vectors.size and (scale.has_values or vectors is not scale.vectors)
        return bool(by_class or by_value or not scale.even)
