"""Handing a block to the kernel, and naming the sums that come back."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache, reduce
from typing import NamedTuple, cast

import numpy as np

from ..._blocks import Origin
from ..._input.arrays import NO_LABELS, Dims, Labelled
from ..._input.scale import Scale
from ..._kernels.rowwise import outside
from ..._kernels.rowwise.evaluate import accumulate, repeatable, tabulate
from ..._kernels.rowwise.launch import BadRow, Constants, KernelInput, Unsettled
from ..._kernels.rowwise.planning import Computation
from ..._lookup import Lookup
from ..request.needs import use_class_vectors
from ..request.terms import SCORES, Terms, without_keys
from ..state.sums import Sums
from . import faults
from .block import Block
from .groups import Grouping, group_numbers
from .to_rank import ColumnKeeper

_PIECE = 1 << 19  # rows whose groups are written out at a time
_AS_GIVEN = Lookup()
_NO_VECTORS = Constants().class_vectors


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
        longest = max(self.axes, key=lambda axis: shape[axis])
        n_rows = math.prod(shape[axis] for axis in self.axes)
        step = _PIECE * shape[longest] // max(1, n_rows)
        return block.pieces(longest, max(1, step))

    def table(self, block: Block) -> np.ndarray:
        """Each row's scores, as (..., column)."""
        tables = []
        try:
            for computation, arrays, constants in self.operands(block, by_group=False):
                scores = without_keys(computation.formulas)
                if scores:
                    tables.append(
                        tabulate(computation._replace(formulas=scores), arrays, constants)
                    )
        except BadRow as bad:
            raise self.explain(bad, block) from None
        return tables[0] if len(tables) == 1 else np.concatenate(tables, -1)

    def present(self, block: Block) -> np.ndarray:
        """Whether each row counts and is not missing. The block must have been checked."""
        computation, _ = self.kernels[0]
        checks = computation._replace(formulas=outside.check_rows)
        return tabulate(checks, *self.kernel_input(block)) >= 0

    def repeatable_sums(self, block: Block) -> Callable[..., Sums] | None:
        """A quick `sums` of the arrays of any block of this layout, if one launch can give them.

        It raises `BadRow` or `Unsettled` for a block that needs more.
        """
        (computation, arrays, constants), *others = self.operands(block)
        as_given = arrays.target is block.target and arrays.pred is block.pred
        launch = repeatable(computation, arrays, constants) if as_given and not others else None
        if launch is None:
            return None
        terms, scale = self.terms, self.scale
        weighted = arrays.weights is not None
        in_shape = all(len(shape) == 1 for shape in terms.shapes.values())

        def sums(*arrays: np.ndarray) -> Sums:
            found = launch(*arrays)
            if weighted and _exponent_for(max(found[0][1].tolist())):
                raise Unsettled
            if in_shape:
                return Sums(dict(zip(terms.shapes, found)), terms, scale)  # noqa: B905
            return self._as_sums(found, 0)

        if not terms.rankings:
            return sums
        if weighted or block.target.shape[:-1] != block.pred.shape[:-1]:
            return None
        keeper = self._keeper(constants)
        n_rows = math.prod(block.shape)

        def with_rankings(target: np.ndarray, pred: np.ndarray, *along: np.ndarray) -> Sums:
            found = sums(target, pred, *along)
            if found.arrays[SCORES][0, 0] != n_rows:  # some rows are missing or left out
                raise Unsettled
            target, pred = target.reshape(n_rows, -1), pred.reshape(n_rows, -1)
            found.arrays.update(keeper.of_matrices(target, pred, None, [0, n_rows]))
            return found

        return with_rankings

    def operands(
        self, block: Block, by_group: bool = True
    ) -> list[tuple[Computation, KernelInput, Constants]]:
        """What each call of the kernel takes."""
        arrays, constants = self.kernel_input(block)
        (first, _), *others = self.kernels
        if self.functions:
            columns = outside.apply(self.functions, first, arrays, constants)
            arrays = arrays._replace(columns=columns)
        if self.groupings and by_group:
            keys, lookup = self._group_keys(block)
            n_slices = math.prod([x.size for x in self.groupings])
            arrays = arrays._replace(slices=keys)
            constants = constants._replace(slices=lookup, n_slices=n_slices)
        operands = [(first, arrays, constants)]
        for computation, parameters in others:
            operands.append((computation, arrays, constants._replace(parameters=parameters)))
        return operands

    def kernel_input(self, block: Block) -> tuple[KernelInput, Constants]:
        """A block as the first kernel takes it, but for any groups."""
        self.refuse_probabilities_as_logits(self.target, block.target, "target_kind", block.origin)
        self.refuse_probabilities_as_logits(self.pred, block.pred, "pred_kind", block.origin)
        target, of_target = self._with_lookup(self.target, block.target)
        pred, of_pred = self._with_lookup(self.pred, block.pred)
        _, parameters = self.kernels[0]
        constants = Constants(parameters, self.class_vectors, of_target, of_pred)
        return KernelInput(target, pred, block.weights, block.where, None, block.columns), constants

    def refuse_probabilities_as_logits(
        self, side: Labelled, rows: np.ndarray, keyword: str, origin: Origin
    ) -> None:
        if not (self.validate and side.kind.endswith("logits")):
            return
        # Log-odds may well all lie between 0 and 1 further on, but logits never all sum to 1.
        further_on = bool(origin) and any(origin[axis] for axis in self.axes)
        if side.kind == "logits" or (self.comes_first and not further_on):
            faults.refuse_probabilities_as_logits(side, rows, keyword, self.axes)

    def groups_in(self, block: Block) -> np.ndarray:
        """Each row's place among the combinations of the groups, or -1."""
        return group_numbers(self.groupings, block.keys, block.origin, block.shape)

    def explain(self, bad: BadRow, block: Block) -> ValueError:
        where = block.place(block.origin, bad.index)
        row = faults.row_at(getattr(block, bad.culprit), bad.index)
        if bad.culprit == "weights":
            return faults.bad_weight(where, row[0])
        side = self.pred if bad.culprit == "pred" else self.target
        kind = self.kinds[1] if bad.culprit == "pred" else self.kinds[0]
        keyword = f"{bad.culprit}_kind"
        if kind == "labels":
            return faults.bad_label(side, where, row, self.scale, keyword)
        return faults.bad_row(side._replace(kind=kind), where, row, keyword)

    def _with_lookup(self, side: Labelled, values: np.ndarray) -> tuple[np.ndarray, Lookup]:
        if side.kind == "labels":
            return self.scale.lookup(values, side.vocabulary)
        return values, _AS_GIVEN

    def _reads_keys_as_given(self) -> bool:
        """The kernel can look up one key. For more, each row's group is written out first."""
        if not self.groupings:
            return True
        return len(self.groupings) == 1 and not callable(self.groupings[0].lookup)

    def _group_keys(self, block: Block) -> tuple[np.ndarray, Lookup]:
        if self._reads_keys_as_given():
            return block.keys[0], cast(Lookup, self.groupings[0].lookup)
        return self.groups_in(block), _AS_GIVEN

    def _sums(self, block: Block) -> Sums:
        try:
            first, *others = self.operands(block)
            scores, *keyed = accumulate(*first, self.axes)
            exponent = 0
            if block.weights is not None:
                exponent = _exponent_for(scores[..., 1, :].max(initial=0))
            if exponent:
                scores, *keyed = accumulate(*first, self.axes, exponent)
            later = [accumulate(*operands, self.axes, exponent) for operands in others]
        except BadRow as bad:
            raise self.explain(bad, block) from None
        if later:
            scores = np.concatenate([scores, *[found[0] for found in later]], -1)
            keyed += [x for found in later for x in found[1:]]
        sums = self._as_sums([scores, *keyed], exponent)
        if self.terms.rankings:
            sums.arrays.update(self._to_rank(block, sums.arrays[SCORES][..., 0, 0]))
        return sums

    def _as_sums(self, arrays: list[np.ndarray], exponent: int) -> Sums:
        """Name the kernel's arrays, and give them an axis for each grouping and each key's dim."""
        named = dict(zip(self.terms.shapes, arrays, strict=True))
        group_sizes = [grouping.size for grouping in self.groupings]
        for name, shape in self.terms.shapes.items():
            if len(group_sizes) > 1 or len(shape) > 1:
                x = named[name]
                named[name] = x.reshape(
                    *x.shape[: len(self.kept)], *group_sizes, *shape, x.shape[-1]
                )
        return Sums(named, self.terms, self.scale, self.dims, NO_LABELS, exponent)

    def _to_rank(self, block: Block, mass: np.ndarray) -> dict[str, np.ndarray]:
        """The columns to rank. The kernel has checked the rows, and found each cell's `mass`."""
        arrays, constants = self.kernel_input(block)
        groups = self.groups_in(block) if self.groupings else None
        all_count = block.weights is None and mass.sum() == math.prod(block.shape)
        if not all_count:
            groups = np.where(self.present(block), 0 if groups is None else groups, -1)
        return self._keeper(constants).of_block(arrays, groups, block.shape, self.axes, mass.shape)

    def _keeper(self, constants: Constants) -> ColumnKeeper:
        return ColumnKeeper(self.terms, self.target.kind, self.pred.kind, self.validate, constants)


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
