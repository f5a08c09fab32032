"""Scoring one block of NumPy arrays: the whole input, a dask task's part, or a batch."""

import copy
import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import reduce
from typing import Self

import numpy as np

from ..._blocks import Chunks, Origin, is_lazy, leading_shape, pieces, split
from ..._input.arrays import NO_LABELS, Dims, Labelled
from ..._input.indexes import as_index, place
from ..._input.inputs import MatchedInputs, Pair
from ..._input.keywords import Keywords
from ..._input.scale import Scale
from ..._kernels.rowwise import outside
from ..._kernels.rowwise.evaluate import accumulate, repeatable, tabulate
from ..._kernels.rowwise.launch import BadRow, Constants, Rows, Unsettled
from ..._kernels.rowwise.planning import Computation
from ..._kernels.sorting import in_groups
from ..._lookup import Lookup
from ..definition import GivenRows
from ..request.terms import SCORES, Terms, use_class_vectors, without_keys
from ..state.kept import Piece, by_cell
from ..state.sums import Sums
from . import faults
from .groups import Grouping, Locator, combined

_PIECE = 1 << 19  # rows whose groups are written out at a time
_AS_GIVEN, _NO_VECTORS = Lookup(), Constants().class_vectors


class BlockScorer:
    """Scores one pair of sides. Every dask task carries it, so it holds none of the rows.

    Its blocks are those of `MatchedInputs.arrays`, with the keys of any `groups` last.
    """

    def __init__(
        self,
        inputs: MatchedInputs,
        pair: Pair,
        scale: Scale,
        terms: Terms,
        keywords: Keywords,
        functions: Mapping[str, outside.RowFunction] = {},
        class_vectors: np.ndarray | None = None,
        kinds: tuple[str, str] | None = None,
    ) -> None:
        self.target, self.pred = pair[0].emptied(), pair[1].emptied()
        self.scale, self.terms, self.functions = scale, terms, functions
        self.along, self.ignore_index = tuple(inputs.along), keywords.ignore_index
        self.axes, self.groups = inputs.axes, list[tuple[int, Lookup | Locator]]()
        self.cells = tuple([dim for dim in inputs.dims if dim not in inputs.reduced])
        members = terms.of_ensembles and self.pred.kind == "counts" and pair[1] is not pair[0]
        kinds = kinds or (self.target.kind, "members" if members else self.pred.kind)
        how = kinds, scale.size, terms.least_eps, keywords.validate, keywords.skipna, scale.even
        self.kernels = [(Computation(formulas, *how), x) for formulas, x in terms.kernels]
        self.computation = self.kernels[0][0]
        if class_vectors is None:
            needed = [use_class_vectors(formulas, kinds) for formulas, _ in terms.kernels]
            class_vectors = scale.vectors if terms.kept or any(needed) else _NO_VECTORS
        self.class_vectors = class_vectors
        # Messages name a row by these. Lazy tasks give positions, since labels are long.
        self.dims = tuple([d if d in pair[0].dims + pair[1].dims else None for d in inputs.dims])
        self.indexes = inputs.frame.labels.indexes
        if self.indexes and any(is_lazy(x.data) for x in (*pair, *inputs.along.values())):
            self.indexes = {}

    def by(self, groupings: Sequence[Grouping]) -> Self:
        """A scorer whose sums have an axis more for each of these."""
        other = object.__new__(type(self))
        vars(other).update(
            vars(self),
            groups=[*self.groups, *[(x.size, x.lookup) for x in groupings]],
            cells=(*self.cells, *[x.dim for x in groupings]),
            indexes={} if any(is_lazy(x.keys.data) for x in groupings) else self.indexes,
        )
        return other

    def strict(self) -> Self:
        """A scorer that does not skip what is missing."""
        other = copy.copy(self)
        other.kernels = [(x._replace(skipna=False), numbers) for x, numbers in self.kernels]
        other.computation = other.kernels[0][0]
        return other

    def sums(self, origin: Origin, *blocks: np.ndarray, only: np.ndarray | None = None) -> Sums:
        """Sum over the reduced dims. With `only`, leave out the other rows."""
        blocks = blocks if only is None else (*blocks, only)
        if not self.groups or (len(self.groups) == 1 and not callable(self.groups[0][1])):
            return self._sums(origin, blocks)
        shape = leading_shape(blocks)
        chunks: Chunks = [(length,) for length in shape]
        for axis in sorted(self.axes, key=shape.__getitem__)[-1:]:
            n_rows = max(1, math.prod(shape[i] for i in self.axes))
            chunks[axis] = split(shape[axis], max(1, _PIECE * shape[axis] // n_rows))
        return reduce(Sums.merge, (self._sums(*piece) for piece in pieces(origin, blocks, chunks)))

    def _sums(self, origin: Origin, blocks: Sequence[np.ndarray]) -> Sums:
        found, exponent = [], 0
        try:
            for computation, rows, constants in self.operands(origin, blocks):
                found.append(accumulate(computation, rows, constants, self.axes, exponent))
                first = rows.weights is not None and len(found) == 1
                if first and (exponent := _exponent_for(found[0][0][..., 1, :].max(initial=0))):
                    found[0] = accumulate(computation, rows, constants, self.axes, exponent)
        except BadRow as bad:
            raise self.explain(bad, self.place(origin, bad.index), blocks) from None
        scores = found[0][0] if len(found) == 1 else np.concatenate([x[0] for x in found], -1)
        arrays = [scores, *(keyed for x in found for keyed in x[1:])]
        sizes = [n for n, _ in self.groups]
        sums = _named(self.terms, self.scale, self.cells, sizes, exponent, arrays)
        if self.terms.kept:
            sums.arrays.update(self._kept(origin, blocks, sums.arrays[SCORES][..., 0, 0]))
        return sums

    def _kept(
        self, origin: Origin, blocks: Sequence[np.ndarray], mass: np.ndarray
    ) -> dict[str, np.ndarray]:
        """The columns to rank. The kernel has checked the rows, and found each cell's `mass`."""
        (rows, given), shape = self.rows(blocks), leading_shape(blocks)
        starts, order = np.arange(mass.size + 1) * (math.prod(shape) // max(mass.size, 1)), None

        def flat(x: np.ndarray) -> np.ndarray:
            """(row, ...) with each cell's rows together."""
            x = np.broadcast_to(np.asarray(x), (*shape, x.shape[-1]))
            x = np.moveaxis(x, self.axes, range(-len(self.axes) - 1, -1)).reshape(-1, x.shape[-1])
            return x if order is None else x.take(order, 0)

        if self.groups or rows.weights is not None or mass.sum() != math.prod(shape):
            groups = self.group_numbers(origin, blocks)
            groups = flat(np.where(self.present(*blocks), groups, -1))[:, 0]
            firsts = np.arange(0, mass.size, math.prod(n for n, _ in self.groups) or 1)
            cells = firsts.repeat(len(groups) // len(firsts)) if len(firsts) else 0
            order, starts = in_groups(np.where(groups < 0, -1, cells + groups), mass.size)
        sides = [
            GivenRows(flat(lookup.positions(x) if side.kind == "labels" else x), side.kind)
            for side, x, lookup in (
                (self.target, rows.target, given.target),
                (self.pred, rows.pred, given.pred),
            )
        ]
        weights = None if rows.weights is None else flat(rows.weights)[:, 0].astype(np.float64)
        result, ignored = {}, self.terms.requests[0].ignored
        for name, kept in self.terms.kept.items():
            u, v = (kept.columns(x, self.class_vectors[0], bool(i)) for i, x in enumerate(sides))
            if kept.of_classes and ignored >= 0:
                v[ignored] = np.nan
            result[name] = by_cell(Piece(u, v, weights), starts).reshape(*mass.shape, 1)
        return result

    def repeated(self, blocks: Sequence[np.ndarray]) -> tuple[Rows, Callable[..., Sums] | None]:
        """The rows as the kernel gets them, and any quick `sums` of blocks of their layout."""
        (computation, rows, constants), *others = self.operands((), blocks)
        if others or self.terms.kept or (again := repeatable(computation, rows, constants)) is None:
            return rows, None
        terms, scale, names = self.terms, self.scale, tuple(self.terms.shapes)
        shapes, flat = [x.shape for x in blocks], max(map(len, terms.shapes.values())) == 1
        plain = rows.weights is rows.where is None

        def sums(*blocks: np.ndarray) -> Sums:
            if plain:
                found = again(blocks)  # type: ignore[arg-type]
            else:
                blocks = tuple(map(np.ndarray.reshape, blocks, shapes))
                along = weights_and_where(self.target, self.along, self.ignore_index, blocks)
                found = again(Rows(blocks[0], blocks[1], *along))
                if along[0] is not None and _exponent_for(max(found[0][1].tolist())):
                    raise Unsettled
            if flat:
                return Sums(dict(zip(names, found)), terms, scale)  # noqa: B905
            return _named(terms, scale, (), [], 0, found)

        return rows, sums

    def table(self, origin: Origin, *blocks: np.ndarray) -> np.ndarray:
        """Each row's scores, as (..., column)."""
        calls = self.operands(origin, blocks, by_group=False)
        if not self.terms.per_row:
            calls = [
                (computation._replace(formulas=scores), rows, constants)
                for computation, rows, constants in calls
                if (scores := without_keys(computation.formulas))
            ]
        try:
            tables = [tabulate(*operands) for operands in calls]
        except BadRow as bad:
            raise self.explain(bad, self.place(origin, bad.index), blocks) from None
        return tables[0] if len(tables) == 1 else np.concatenate(tables, -1)

    def present(self, *blocks: np.ndarray) -> np.ndarray:
        """Whether each row counts and is not missing. The blocks must have been checked."""
        checks = self.computation._replace(formulas=outside.check_rows)
        return tabulate(checks, *self.rows(blocks)) >= 0

    def operands(
        self, origin: Origin, blocks: Sequence[np.ndarray], by_group: bool = True
    ) -> list[tuple[Computation, Rows, Constants]]:
        """What each call of the kernel takes."""
        (rows, given), by_slice, n_slices = self.rows(blocks), _AS_GIVEN, None
        if self.functions:
            columns = outside.apply(self.functions, self.computation, rows, given)
            rows = rows._replace(columns=columns)
        if self.groups and by_group:
            slices, by_slice = self._slices(origin, blocks)
            rows, n_slices = rows._replace(slices=slices), math.prod(n for n, _ in self.groups)
        fixed = self.class_vectors, given.target, given.pred, by_slice, n_slices
        return [(computation, rows, Constants(x, *fixed)) for computation, x in self.kernels]

    def rows(self, blocks: Sequence[np.ndarray]) -> tuple[Rows, Constants]:
        """The blocks as the kernel takes them, but for the slices, with their constants."""
        target, pred, of_target, of_pred = blocks[0], blocks[1], _AS_GIVEN, _AS_GIVEN
        if self.computation.validate:
            faults.refuse_probabilities_as_logits(self.target, target, "target_kind")
            faults.refuse_probabilities_as_logits(self.pred, pred, "pred_kind")
        weights, where = weights_and_where(self.target, self.along, self.ignore_index, blocks)
        for only in blocks[2 + len(self.along) + len(self.groups) :]:
            where = only if where is None else where & only
        if self.target.kind == "labels":
            target, of_target = self.scale.lookup(target, self.target.vocabulary)
        if self.pred.kind == "labels":
            pred, of_pred = self.scale.lookup(pred, self.pred.vocabulary)
        columns = blocks[2 + self.along.index("columns")] if "columns" in self.along else None
        constants = Constants(self.kernels[0][1], self.class_vectors, of_target, of_pred)
        return Rows(target, pred, weights, where, None, columns), constants

    def _slices(self, origin: Origin, blocks: Sequence[np.ndarray]) -> tuple[np.ndarray, Lookup]:
        """One key for all the groupings together, and its lookup."""
        keys, (_, first) = blocks[2 + len(self.along) :], self.groups[0]
        if len(self.groups) == 1 and not callable(first):
            return keys[0], first
        return self.group_numbers(origin, blocks), _AS_GIVEN

    def group_numbers(self, origin: Origin, blocks: Sequence[np.ndarray]) -> np.ndarray:
        return combined(self.groups, origin, leading_shape(blocks), blocks[2 + len(self.along) :])

    def place(self, origin: Origin, index: Sequence[int]) -> str:
        return place(self.dims, origin, index, self.indexes)

    def explain(self, bad: BadRow, where: str, blocks: Sequence[np.ndarray]) -> ValueError:
        if bad.culprit == "weights":
            return faults.bad_weight(where, faults.row_at(blocks[2], bad.index)[0])
        side, block = (
            (self.target, blocks[0]) if bad.culprit == "target" else (self.pred, blocks[1])
        )
        row, keyword = faults.row_at(block, bad.index), f"{bad.culprit}_kind"
        if side.kind == "labels":
            return faults.bad_label(side, where, row, self.scale, keyword)
        kind = self.computation.kinds[bad.culprit == "pred"]
        return faults.bad_row(side._replace(kind=kind), where, row, keyword)

    def row_weights(self, blocks: Sequence[np.ndarray]) -> np.ndarray | None:
        return row_weights(self.target, self.along, self.ignore_index, blocks)


def _exponent_for(heaviest: float) -> int:
    """The power of two to divide weights by, if their sums come near the ends of the range."""
    if not heaviest or 1e-100 < heaviest < 1e100:
        return 0
    return math.frexp(heaviest)[1] if heaviest < math.inf else 1024


def _named(
    terms: Terms,
    scale: Scale,
    dims: Dims,
    groups: list[int],
    exponent: int,
    arrays: list[np.ndarray],
) -> Sums:
    """Give the kernel's arrays their names, and an axis for each grouping and each key's dim."""
    named = dict(zip(terms.shapes, arrays, strict=True))
    for name, shape in terms.shapes.items():
        if len(groups) > 1 or len(shape) > 1:
            x = named[name]
            named[name] = x.reshape(
                *x.shape[: len(dims) - len(groups)], *groups, *shape, x.shape[-1]
            )
    return Sums(named, terms, scale, dims, NO_LABELS, exponent)


def weights_and_where(
    target: Labelled, along: Sequence[str], ignore_index: Hashable, blocks: Sequence[np.ndarray]
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """`along` names the blocks that follow the two sides."""
    if not along and ignore_index is None:
        return None, None
    given = dict(zip(along, blocks[2:], strict=False))
    where = booleans(given["where"], "where") if "where" in given else None
    if ignore_index is not None:
        if type(ignore_index) is int and blocks[0].dtype.kind in "iu" and target.vocabulary is None:
            wanted = blocks[0] != ignore_index
        else:
            keys, lookup = Scale(1, as_index([ignore_index])).lookup(blocks[0], target.vocabulary)
            wanted = lookup.positions(keys) != 0
        where = wanted if where is None else where & wanted
    return given.get("weights"), where


def row_weights(
    target: Labelled, along: Sequence[str], ignore_index: Hashable, blocks: Sequence[np.ndarray]
) -> np.ndarray | None:
    """Each row's weight, which may be a boolean. It is None if every row counts once."""
    weights, where = weights_and_where(target, along, ignore_index, blocks)
    if weights is None:
        return None if where is None or where.all() else where
    weights = faults.decoded_weights(weights).value
    return weights if where is None else np.where(where, weights, 0)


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
