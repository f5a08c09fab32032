"""Scoring one block of NumPy arrays: the whole input, a dask task's part, or a batch."""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import lru_cache, partial, reduce
from typing import NamedTuple, cast

import numpy as np

from ..._blocks import Origin, leading_shape
from ..._input.arrays import NO_LABELS, Dims, Labelled
from ..._input.indexes import as_index, place
from ..._input.scale import Scale
from ..._kernels.rowwise import outside
from ..._kernels.rowwise.evaluate import accumulate, repeatable, tabulate
from ..._kernels.rowwise.launch import BadRow, Constants, Rows, Unsettled
from ..._kernels.rowwise.planning import Computation
from ..._kernels.sorting import in_groups, rows_in_order
from ..._lookup import Lookup
from ..._packed import broadcast_to
from ..definition import GivenRows
from ..request.terms import SCORES, Terms, use_class_vectors, without_keys
from ..state.ranking import Columns, by_cell
from ..state.sums import Sums
from . import faults
from .groups import Grouping, combined

_PIECE = 1 << 19  # rows whose groups are written out at a time
_AS_GIVEN, _NO_VECTORS = Lookup(), Constants().class_vectors

type Place = Callable[[Origin, Sequence[int]], str]  # words an index in a block, for a message
NOWHERE: Place = partial(place, ())


class Block(NamedTuple):
    """Some rows of two sides, with all that goes along them.

    An array has the dims of the rows and then the class dim, with length 1 where it lacks one.
    """

    origin: Origin
    place: Place
    target: np.ndarray
    pred: np.ndarray
    weights: np.ndarray | None = None
    where: np.ndarray | None = None  # it is False for the rows of `ignore_index` too
    columns: np.ndarray | None = None  # what a formula reads as `Column`s
    class_mask: np.ndarray | None = None
    lengths: np.ndarray | None = None
    keys: Sequence[np.ndarray] = ()  # one for each grouping

    @property
    def shape(self) -> tuple[int, ...]:
        return leading_shape((self.target, self.pred))

    def only(self, rows: np.ndarray) -> Block:
        return self._replace(where=rows if self.where is None else self.where & rows)

    def row_weights(self) -> np.ndarray | None:
        """Each row's weight, which may be a boolean. It is None if every row counts once."""
        if self.weights is None:
            return None if self.where is None or self.where.all() else self.where
        weights = faults.decoded_weights(self.weights).value
        return weights if self.where is None else np.where(self.where, weights, 0)

    def pieces(self, axis: int, step: int) -> Iterator[Block]:
        origin, wording, *arrays, keys = self
        for start in range(0, self.shape[axis] or 1, step):
            index = (*[slice(None)] * axis, slice(start, start + step))
            cut = [x if x is None or x.shape[axis] == 1 else x[index] for x in (*arrays, *keys)]
            moved = tuple(first + start * (i == axis) for i, first in enumerate(origin))
            yield Block._make([moved, wording, *cut[: len(arrays)], cut[len(arrays) :]])


def block_of(
    names: Sequence[str],
    target: Labelled,
    ignore_index: Hashable,
    wording: Place,
    origin: Origin,
    *arrays: np.ndarray,
) -> Block:
    """Make a block of some arrays. The first have these `names`, and the rest are keys."""
    given = dict(zip(names, arrays, strict=False))
    if "where" in given:
        given["where"] = booleans(given["where"], "where")
    block = Block(origin, wording, **given, keys=arrays[len(names) :])
    if ignore_index is None:
        return block
    if type(ignore_index) is int and block.target.dtype.kind in "iu" and target.vocabulary is None:
        return block.only(block.target != ignore_index)
    keys, lookup = Scale(1, as_index([ignore_index])).lookup(block.target, target.vocabulary)
    return block.only(lookup.positions(keys) != 0)


def booleans(where: np.ndarray, name: str) -> np.ndarray:
    """Zeros and ones will do, as in an attention mask."""
    if where.dtype == bool:
        return where
    if (others := where[(where != 1) & (where != 0)]).size:
        raise ValueError(
            f"{name} must hold True or False, but has {others[0]}. Compare first, as in "
            f"{name}=x > 0, and fill any gaps."
        )
    return where == 1


class BlockScorer(NamedTuple):
    """Scores blocks whose rows have all the classes. dask tasks carry it, so it holds no rows."""

    target: Labelled
    pred: Labelled
    kinds: tuple[str, str]  # that the kernel reads the two sides as
    scale: Scale
    terms: Terms
    functions: Mapping[str, outside.RowFunction]
    validate: bool
    skipna: bool
    kept: Dims  # the rows' dims that are not reduced
    axes: tuple[int, ...]  # the positions of the others
    groupings: Sequence[Grouping] = ()
    comes_first: bool = True  # whether no rows of a stream have come before its own

    @property
    def kernels(self) -> list[tuple[Computation, np.ndarray]]:
        """What each call of the kernel computes, with the values of its parameters."""
        scale = self.scale
        return _kernels(self.terms, self.kinds, scale.size, self.validate, self.skipna, scale.even)

    @property
    def class_vectors(self) -> np.ndarray:
        return self.scale.vectors if use_class_vectors(self.terms, self.kinds) else _NO_VECTORS

    @property
    def dims(self) -> Dims:
        """The first dims of its sums."""
        return self.kept + tuple([x.dim for x in self.groupings])

    def sums(self, block: Block) -> Sums:
        if self._reads_keys_as_given() or not self.axes:
            return self._sums(block)
        return reduce(Sums.merge, map(self._sums, self.pieces_of(block)))

    def pieces_of(self, block: Block) -> Iterator[Block]:
        """Runs of its rows that are few enough for something to be written out for each."""
        if not self.axes:
            return iter([block])
        shape = block.shape
        longest = max(self.axes, key=shape.__getitem__)
        step = max(1, _PIECE * shape[longest] // max(1, math.prod(shape[i] for i in self.axes)))
        return block.pieces(longest, step)

    def table(self, block: Block) -> np.ndarray:
        """Each row's scores, as (..., column)."""
        tables = []
        try:
            for computation, rows, constants in self.operands(block, by_group=False):
                if scores := without_keys(computation.formulas):
                    tables.append(tabulate(computation._replace(formulas=scores), rows, constants))
        except BadRow as bad:
            raise self.explain(bad, block) from None
        return tables[0] if len(tables) == 1 else np.concatenate(tables, -1)

    def present(self, block: Block) -> np.ndarray:
        """Whether each row counts and is not missing. The block must have been checked."""
        checks = self.kernels[0][0]._replace(formulas=outside.check_rows)
        return tabulate(checks, *self.rows(block)) >= 0

    def repeated(self, block: Block) -> Callable[..., Sums] | None:
        """A quick `sums` of the `Rows` of any block of this layout, if one launch can give them."""
        (computation, rows, constants), *others = self.operands(block)
        as_given = rows.target is block.target and rows.pred is block.pred
        if others or not as_given:
            return None
        if (again := repeatable(computation, rows, constants)) is None:
            return None
        terms, scale, weighted = self.terms, self.scale, rows.weights is not None
        flat = all(len(shape) == 1 for shape in terms.shapes.values())
        n_rows = math.prod(block.shape)
        if terms.rankings and (weighted or block.target.shape[:-1] != block.pred.shape[:-1]):
            return None

        def sums(*rows: np.ndarray) -> Sums:
            found = again(*rows)
            if weighted and _exponent_for(max(found[0][1].tolist())):
                raise Unsettled
            if flat:
                return Sums(dict(zip(terms.shapes, found)), terms, scale)  # noqa: B905
            return self._named(found, 0)

        def with_rankings(target: np.ndarray, pred: np.ndarray, *along: np.ndarray) -> Sums:
            found = sums(target, pred, *along)
            if found.arrays[SCORES][0, 0] != n_rows:  # some are missing or left out
                raise Unsettled
            matrices = Rows(target.reshape(n_rows, -1), pred.reshape(n_rows, -1))
            found.arrays.update(self._kept(matrices, constants, [0, n_rows]))
            return found

        return with_rankings if terms.rankings else sums

    def operands(
        self, block: Block, by_group: bool = True
    ) -> list[tuple[Computation, Rows, Constants]]:
        """What each call of the kernel takes."""
        (rows, given), kernels = self.rows(block), self.kernels
        if self.functions:
            rows = rows._replace(columns=outside.apply(self.functions, kernels[0][0], rows, given))
        if self.groupings and by_group:
            keys, lookup = block.keys[0], cast(Lookup, self.groupings[0].lookup)
            if not self._reads_keys_as_given():
                keys, lookup = self.groups_in(block), _AS_GIVEN
            rows, n_slices = rows._replace(slices=keys), math.prod([x.size for x in self.groupings])
            given = given._replace(slices=lookup, n_slices=n_slices)
        if len(kernels) == 1:
            return [(kernels[0][0], rows, given)]
        return [(x, rows, given._replace(parameters=numbers)) for x, numbers in kernels]

    def rows(self, block: Block) -> tuple[Rows, Constants]:
        """A block as the first kernel takes it, but for any groups."""
        target, pred, of_target, of_pred = block.target, block.pred, _AS_GIVEN, _AS_GIVEN
        self.refuse_probabilities_as_logits(self.target, target, "target_kind", block.origin)
        self.refuse_probabilities_as_logits(self.pred, pred, "pred_kind", block.origin)
        if self.target.kind == "labels":
            target, of_target = self.scale.lookup(target, self.target.vocabulary)
        if self.pred.kind == "labels":
            pred, of_pred = self.scale.lookup(pred, self.pred.vocabulary)
        constants = Constants(self.kernels[0][1], self.class_vectors, of_target, of_pred)
        return Rows(target, pred, block.weights, block.where, None, block.columns), constants

    def refuse_probabilities_as_logits(
        self, side: Labelled, rows: np.ndarray, keyword: str, origin: Origin
    ) -> None:
        if not (self.validate and side.kind.endswith("logits")):
            return
        # Log-odds may well all lie between 0 and 1 further on, but logits never all sum to 1.
        first = self.comes_first and not (origin and any(origin[axis] for axis in self.axes))
        if first or side.kind == "logits":
            faults.refuse_probabilities_as_logits(side, rows, keyword, self.axes)

    def groups_in(self, block: Block) -> np.ndarray:
        """Each row's place among the combinations of the groups, or -1."""
        return combined(self.groupings, block.keys, block.origin, block.shape)

    def explain(self, bad: BadRow, block: Block) -> ValueError:
        where = block.place(block.origin, bad.index)
        row, keyword = faults.row_at(getattr(block, bad.culprit), bad.index), f"{bad.culprit}_kind"
        if bad.culprit == "weights":
            return faults.bad_weight(where, row[0])
        side, kind = getattr(self, bad.culprit), self.kinds[bad.culprit == "pred"]
        if kind == "labels":
            return faults.bad_label(side, where, row, self.scale, keyword)
        return faults.bad_row(side._replace(kind=kind), where, row, keyword)

    def _reads_keys_as_given(self) -> bool:
        """The kernel can look up one key. For more, each row's group is written out first."""
        return [callable(x.lookup) for x in self.groupings] in ([], [False])

    def _sums(self, block: Block) -> Sums:
        found, exponent = [], 0
        try:
            for operands in self.operands(block):
                found.append(accumulate(*operands, self.axes, exponent))
                first = block.weights is not None and len(found) == 1
                if first and (exponent := _exponent_for(found[0][0][..., 1, :].max(initial=0))):
                    found[0] = accumulate(*operands, self.axes, exponent)
        except BadRow as bad:
            raise self.explain(bad, block) from None
        scores = found[0][0] if len(found) == 1 else np.concatenate([x[0] for x in found], -1)
        sums = self._named([scores, *[keyed for x in found for keyed in x[1:]]], exponent)
        if self.terms.rankings:
            sums.arrays.update(self._to_rank(block, sums.arrays[SCORES][..., 0, 0]))
        return sums

    def _named(self, arrays: list[np.ndarray], exponent: int) -> Sums:
        """Name the kernel's arrays, and give them an axis for each grouping and each key's dim."""
        named, groups = dict(zip(self.terms.shapes, arrays, strict=True)), self.groupings
        for name, shape in self.terms.shapes.items():
            if len(groups) > 1 or len(shape) > 1:
                x, sizes = named[name], [grouping.size for grouping in groups]
                named[name] = x.reshape(*x.shape[: len(self.kept)], *sizes, *shape, x.shape[-1])
        return Sums(named, self.terms, self.scale, self.dims, NO_LABELS, exponent)

    def _to_rank(self, block: Block, mass: np.ndarray) -> dict[str, np.ndarray]:
        """The columns to rank. The kernel has checked the rows, and found each cell's `mass`."""
        rows, constants = self.rows(block)
        order, starts = self._by_cell(block, mass)

        def in_order(x: np.ndarray) -> np.ndarray:
            matrix = _as_matrix(x, block.shape, self.axes)
            return matrix if order is None else rows_in_order(matrix, order)

        weights = None if rows.weights is None else in_order(rows.weights)
        cells = self._kept(
            Rows(in_order(rows.target), in_order(rows.pred), weights), constants, starts
        )
        return {name: x.reshape(*mass.shape, 1) for name, x in cells.items()}

    def _by_cell(self, block: Block, mass: np.ndarray) -> tuple[np.ndarray | None, list[int]]:
        """The rows that count, cell by cell, unless they lie so; and where each cell starts."""
        n_rows, n_cells = math.prod(block.shape), mass.size
        all_count = block.weights is None and mass.sum() == n_rows
        if all_count and not self.groupings:
            return None, [i * n_rows // max(n_cells, 1) for i in range(n_cells + 1)]
        groups = self.groups_in(block)
        if not all_count:
            groups = np.where(self.present(block), groups, -1)
        cells = _as_matrix(np.atleast_1d(groups), block.shape, self.axes)[:, 0]
        n_groups = math.prod(x.size for x in self.groupings)
        if n_cells > n_groups:  # each entry of the kept dims has its own cells
            firsts = np.arange(0, n_cells, n_groups).repeat(n_rows * n_groups // n_cells)
            cells = np.where(cells < 0, -1, firsts + cells)
        order, starts = in_groups(cells, n_cells)
        return order, starts.tolist()

    def _kept(self, rows: Rows, constants: Constants, starts: list[int]) -> dict[str, np.ndarray]:
        """Each ranking's vector of cells, from matrices whose rows all count."""
        target = self._given(self.target, rows.target, constants.target)
        pred = self._given(self.pred, rows.pred, constants.pred)
        weights = None if rows.weights is None else rows.weights[:, 0].astype(np.float64)
        class_values, ignored = constants.class_vectors[0], self.terms.requests[0].ignored
        cells = {}
        for name, ranking in self.terms.rankings.items():
            of_target = ranking.columns(target, class_values, False)
            of_pred = ranking.columns(pred, class_values, True)
            if ranking.of_classes and ignored >= 0:
                of_pred[ignored] = np.nan
            cells[name] = by_cell(Columns(of_target, of_pred, weights), starts)
        return cells

    def _given(self, side: Labelled, x: np.ndarray, lookup: Lookup) -> GivenRows:
        values = lookup.positions(x) if side.kind == "labels" else x
        return GivenRows(values, side.kind, self.validate)


def _as_matrix(x: np.ndarray, shape: tuple[int, ...], axes: tuple[int, ...]) -> np.ndarray:
    """All the rows of a shape, with those that are reduced over `axes` together."""
    x = broadcast_to(np.asarray(x), (*shape, x.shape[-1]))
    kept = [axis for axis in range(len(shape)) if axis not in axes]
    return x.transpose(*kept, *axes, len(shape)).reshape(-1, x.shape[-1])


@lru_cache(maxsize=512)
def _kernels(
    terms: Terms, kinds: tuple[str, str], width: int, validate: bool, skipna: bool, even: bool
) -> list[tuple[Computation, np.ndarray]]:
    how = kinds, width, terms.least_eps, validate, skipna, even
    return [
        (Computation(formulas, *how, most_eps=terms.most_eps), parameters)
        for formulas, parameters in terms.kernels
    ]


def _exponent_for(heaviest: float) -> int:
    """The power of two to divide weights by, if their sums come near the ends of the range."""
    if not heaviest or 1e-100 < heaviest < 1e100:
        return 0
    return math.frexp(heaviest)[1] if heaviest < math.inf else 1024
