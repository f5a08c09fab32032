"""Scoring rows that have classes of their own: those that are alike form a block of their own."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from typing import TypeVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .._blocks import Origin, leading_shape
from .._input.align import hollow
from .._input.arrays import Labelled
from .._input.indexes import place
from .._input.inputs import MatchedInputs
from .._input.keywords import Keywords
from .._input.scale import Scale, vectors_of
from .._kernels.gather import Gathered
from .._kernels.sorting import in_groups
from .._lookup import Lookup
from .._packed import MISSING, are_uneven, is_packed
from .._threads import map_in_threads
from . import faults
from .block import BlockScorer, booleans, weights_and_where
from .definition import CLASS_DIMS, Sum
from .state import Sums
from .terms import Terms, terms_of

T = TypeVar("T")

_SLAB = 1 << 21  # entries that are sorted into blocks at a time


class UnevenScorer(BlockScorer):
    """Its blocks have a `class_mask` or `lengths`. Each row is scored with only its own classes."""

    def sums(self, origin: Origin, *blocks: np.ndarray, only: np.ndarray | None = None) -> Sums:
        blocks = blocks if only is None else (*blocks, only)
        rows = _Rows(self, origin, blocks, summed=True)

        def of_alike(alike: _Alike) -> Sums:
            sums = alike.sums((0,), *alike.blocks)
            return sums.placed(alike.classes, self.scale, self.terms)

        total = reduce(Sums.merge, rows.each(of_alike, partial(reduce, Sums.merge)))
        n_dims = len(total.dims)
        return total.map(lambda x: x.reshape(*rows.cells_shape, *x.shape[n_dims:]), self.cells)

    def table(self, origin: Origin, *blocks: np.ndarray) -> np.ndarray:
        return self._by_row(origin, blocks, lambda x: x.table((0,), *x.blocks), np.nan)

    def present(self, *blocks: np.ndarray) -> np.ndarray:
        return self._by_row((), blocks, lambda x: x.present(*x.blocks), False)

    def _by_row(
        self,
        origin: Origin,
        blocks: Sequence[np.ndarray],
        function: Callable[["_Alike"], np.ndarray],
        blank: float,
    ) -> np.ndarray:
        rows = _Rows(self, origin, blocks, summed=False)
        width = len(self.terms.arrays["scores"]) if isinstance(blank, float) else 1
        result = np.full((math.prod(rows.shape), width), blank)

        def fill(alike: _Alike) -> bool:
            result[alike.numbers] = function(alike)
            return False

        list(rows.each(fill, any))
        return result.reshape(*rows.shape, width)


class _Alike(BlockScorer):
    """Rows with as many classes, with the `blocks` that this scores them from.

    `classes` has their positions. If the rows differ in those, no term goes by them.
    """

    def __init__(self, of: "_Rows", rows: np.ndarray, classes: np.ndarray, holes: bool) -> None:
        self.of, self.numbers, self.classes, whole = of, rows, classes, of.scorer
        self.mask = of.taken(of.own, rows) if holes else None
        along = {key: of.taken(x, rows) for key, x in of.along.items()}
        cells = [] if of.cells is None else [of.cells.take(rows)[:, None]]
        sides = list(zip((whole.target, whole.pred), of.blocks, strict=False))
        self.blocks = [*(self._side(*side) for side in sides), *along.values(), *cells]

        scale, size = whole.scale, len(classes)
        labels = None if scale.labels is None or holes else scale.labels[classes]
        own = Scale(size, labels, None if scale.even else scale.steps[classes])
        target, pred = (x._replace(vocabulary=None) if holes else x for x, _ in sides)
        frame = Labelled("", hollow([len(rows)]), ("row",))
        inputs = MatchedInputs(
            [], frame, frame.dims, None, own, frame.dims, (), dict.fromkeys(along, frame)
        )
        keywords = Keywords(validate=whole.computation.validate, skipna=whole.computation.skipna)
        how = self._terms(), keywords, whole.functions, self._class_vectors(own)
        super().__init__(inputs, (target, pred), own, *how, whole.computation.kinds)
        if cells:
            self.groups, self.cells = [(of.n_cells, Lookup())], ("cell",)

    def place(self, origin: Origin, index: Sequence[int]) -> str:
        return self.of.place(self.numbers[index[0]])

    def _terms(self) -> Terms:
        terms, ignored = self.of.scorer.terms, self.of.scorer.terms.requests[0].ignored
        ignored = int(np.append(np.flatnonzero(self.classes == ignored), -1)[0])
        requests = tuple(
            x._replace(sizes=x.sizes or sizes or None, ignored=ignored)
            for x, sizes in zip(terms.requests, terms.sizes, strict=True)
        )
        try:
            return terms_of(requests, len(self.classes), terms.eps, terms.ties)
        except ValueError as error:
            where = self.of.place(self.numbers[0])
            raise ValueError(
                f"the row{where} has {len(self.classes)} classes, so {error}"
            ) from None

    def _class_vectors(self, own: Scale) -> np.ndarray:
        whole = self.of.scorer
        if not whole.class_vectors.size:
            return whole.class_vectors
        if whole.class_vectors is not whole.scale.vectors:
            return whole.class_vectors[:, self.classes]
        values = whole.scale.vectors[0, self.classes] if whole.scale.has_values else own.steps
        return vectors_of(values, own.steps)

    def _side(self, side: Labelled, x: np.ndarray) -> np.ndarray:
        of, rows, size = self.of, self.numbers, len(self.classes)
        if side.per_row:
            labels = of.taken(x, rows)
            return labels if self.mask is None else self._among_own(side, labels, self.mask)
        if self.mask is not None:
            return of.taken(x, rows)[self.mask].reshape(-1, size)
        if not are_uneven(x):
            return of.taken(x, rows, size)
        return of.first_of(x, rows, size)

    def _among_own(self, side: Labelled, labels: np.ndarray, mask: np.ndarray) -> np.ndarray:
        scale = self.of.scorer.scale
        keys, lookup = scale.lookup(labels, side.vocabulary)
        chosen = (positions := lookup.positions(keys)) == np.arange(scale.size)
        for (i,) in np.argwhere(~(chosen & mask).any(1) & ~np.isnan(positions[:, 0]))[:1]:
            own = Scale(len(self.classes), scale.index[mask[i]])
            raise faults.bad_label(side, self.of.place(self.numbers[i]), labels[i], own)
        return chosen[mask].reshape(len(mask), -1).argmax(1)[:, None] + 0.0 * positions


class _Rows:
    """A block's rows, numbered in one run."""

    def __init__(
        self, scorer: UnevenScorer, origin: Origin, blocks: Sequence[np.ndarray], summed: bool
    ) -> None:
        self.scorer, self.origin, self.shape = scorer, origin, leading_shape(blocks)
        given = dict(zip(scorer.along, blocks[2:], strict=False))
        self.own = (
            given["lengths"] if "lengths" in given else booleans(given["class_mask"], "class_mask")
        )
        self.along = {key: given[key] for key in ("weights", "columns") if key in given}
        self.blocks = [x if is_packed(x) else np.asarray(x) for x in blocks[:2]]
        weights, where = weights_and_where(scorer.target, scorer.along, scorer.ignore_index, blocks)
        flags = [where, None if weights is None else weights != 0]
        flags += blocks[2 + len(scorer.along) + len(scorer.groups) :]

        kept = [1 if axis in scorer.axes else n for axis, n in enumerate(self.shape)]
        sizes, self.cells = [n for n, _ in scorer.groups], None
        self.cells_shape = [n for i, n in enumerate(kept) if i not in scorer.axes] + sizes
        self.n_cells = math.prod(self.cells_shape) if summed else 1
        if summed and self.cells_shape:
            groups = scorer.group_numbers(origin, blocks)
            cells = np.arange(math.prod(kept)).reshape(*kept, 1) * math.prod(sizes) + groups
            self.cells, flags = self._flat(cells), [*flags, groups >= 0 if sizes else None]
        counted = [x for x in flags if x is not None]
        self.counted = self._flat(reduce(np.logical_and, counted)) if counted else None
        self._matrices: dict[int, tuple[np.ndarray, np.ndarray | None]] = {}
        for x in (*self.blocks, self.own, *self.along.values()):
            numbers = np.arange(n := math.prod(x.shape[:-1])).reshape(*x.shape[:-1], 1)
            broadcast = None if n == math.prod(self.shape) else self._flat(numbers)
            self._matrices[id(x)] = x.reshape(n, x.shape[-1]), broadcast
        if scorer.computation.validate:
            self._refuse_probabilities_as_logits()

    def _flat(self, x: np.ndarray) -> np.ndarray:
        return np.broadcast_to(x, (*self.shape, 1)).ravel()

    def _refuse_probabilities_as_logits(self) -> None:
        first = np.arange(min(math.prod(self.shape), -(-1024 // self.scorer.scale.size)))
        own = self.taken(self.own, first) if self.own.dtype == bool else True
        for i, side in enumerate((self.scorer.target, self.scorer.pred)):
            if side.kind == "logits":
                head = np.where(own, self.taken(self.blocks[i], first), 0)
                faults.refuse_probabilities_as_logits(side, head, ("target_kind", "pred_kind")[i])

    def place(self, row: int) -> str:
        index = np.unravel_index(row, self.shape)
        return place(self.scorer.dims, self.origin, list(map(int, index)), self.scorer.indexes)

    def _at(self, x: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        matrix, broadcast = self._matrices[id(x)]
        return matrix, rows if broadcast is None else broadcast.take(rows)

    def taken(self, x: np.ndarray, rows: np.ndarray, width: int | None = None) -> np.ndarray:
        """Some rows of one of the blocks, or their first entries."""
        matrix, rows = self._at(x, rows)
        if is_packed(matrix) or matrix.shape[1] == 1 or matrix.itemsize > 8:
            return np.asarray(matrix.take(rows, 0))[:, :width]
        return np.asarray(Gathered(matrix[:, :width], [rows, None]))

    def first_of(self, x: np.ndarray, rows: np.ndarray, width: int) -> np.ndarray:
        """Some of the lists, which are so long or else missing."""
        lists, rows = self._at(x, rows)
        assert is_packed(lists)
        if len(lists.values) < width or lists.dtype.itemsize > 8:
            return np.asarray(lists.take(rows, 0))[:, :width]
        windows = sliding_window_view(lists.values, width)
        starts = np.minimum(lists.starts.take(rows), len(windows) - 1)
        result = np.asarray(Gathered(windows, [starts, None]))
        if (missing := lists.lengths.take(rows) == MISSING).any():
            result[missing] = np.nan
        return result

    def each(
        self, function: Callable[[_Alike], T], join: Callable[[Iterator[T]], T]
    ) -> Iterator[T]:
        """Call it on each set of rows that are alike, and join the results of each slab."""
        n, width = math.prod(self.shape), self.scorer.scale.size
        step = max(min(_SLAB // min(width, 16), max(n // 2 + 1, _SLAB // 64)), 16 * self.n_cells)

        def of_slab(first: int) -> T:
            return join(map(function, self._alike(np.arange(first, min(first + step, n)))))

        return (map_in_threads if n > step else map)(of_slab, iter(range(0, max(n, 1), step)))

    def _alike(self, rows: np.ndarray) -> Iterator[_Alike]:
        width = self.scorer.scale.size
        rows = rows if self.counted is None else rows[self.counted[rows]]
        own, holes = self.taken(self.own, rows), False
        if own.dtype == bool:
            holes = bool((own[:, 1:] > own[:, :-1]).any())
        counts = np.einsum("ij->i", own, dtype=np.int64) if own.dtype == bool else own[:, 0]
        order, starts = in_groups(np.maximum(counts, 0), width + 1)
        if not len(rows) or starts[1]:
            yield _Missing(self, rows[order[: starts[1]]])
        for size in np.flatnonzero(np.diff(starts[1:])) + 1:
            for part in np.array_split(
                order[starts[size] : starts[size + 1]],
                -(-(starts[size + 1] - starts[size]) * (width if holes else size) // _SLAB),
            ):
                if not (holes and self._goes_by_class()):
                    yield _Alike(self, rows[part], np.arange(size), holes)
                    continue
                masks, numbers = np.unique(own[part], axis=0, return_inverse=True)
                within, ends = in_groups(numbers.ravel(), len(masks))
                for mask, some in zip(masks, np.split(part[within], ends[1:-1]), strict=True):
                    yield _Alike(self, rows[some], np.flatnonzero(mask), True)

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
        valued = scale.has_values and (vectors.size or terms.kept)
        given = vectors.size and vectors is not scale.vectors
        by_class = keys & set(CLASS_DIMS) or any(x.of_classes for x in terms.kept.values())
        return bool(by_class or valued or given or not scale.even)


class _Missing(_Alike):
    """Rows without any class."""

    def __init__(self, of: _Rows, rows: np.ndarray) -> None:
        super().__init__(of, rows, np.arange(of.scorer.scale.size), False)

    def _side(self, side: Labelled, x: np.ndarray) -> np.ndarray:
        if side.kind == "labels":
            return self.of.taken(x, self.numbers)
        return np.broadcast_to(
            np.full(len(self.classes), np.nan), (len(self.numbers), len(self.classes))
        )
