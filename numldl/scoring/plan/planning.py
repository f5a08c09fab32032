"""A call that has been read and checked, and the ways to run it."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ..._blocks import (
    DuckArray,
    Part,
    Share,
    concatenate,
    leading_shape,
    map_blocks,
    merged_state,
    reduce_blocks,
)
from ..._checks import fits_in_memory
from ..._input.align import only_along
from ..._input.arrays import Data, Labelled
from ..._input.classes import require_order
from ..._input.inputs import NO_INPUTS, MatchedInputs, Pair, read_inputs
from ..._input.keywords import By, Keywords
from ..._input.scale import Scale, declared
from ..._kernels.gather import Gathered
from ..._packed import is_packed
from ..request.defaults import BINARY_KINDS, fitted
from ..request.parse import Request, Requests, decided
from ..request.terms import needs_of, terms_of
from ..run.block import BlockScorer
from ..run.columns import Columns, columns_of, reduced_by
from ..run.groups import Grouping, read_slices
from ..run.sparse import SparseScorer
from ..run.uneven import UnevenScorer
from ..state.layout import ResultLayout
from ..state.sums import Sums, side_by_side
from .survey import found_scale

_RANKED_AT_ONCE, _MOST_SHARES = 1 << 23, 128


class Plan(NamedTuple):
    """It has a scorer and arrays for each model, or else the sums that a shortcut has `found`."""

    layout: ResultLayout
    keywords: Keywords
    scorers: Sequence[BlockScorer] = ()
    arrays: Sequence[Sequence[DuckArray]] = ()
    inputs: MatchedInputs = NO_INPUTS  # a shortcut's have the dims of the rows, but no pairs
    scorer_of: Callable[[Pair], BlockScorer] | None = None
    groupings: Sequence[Grouping] = ()
    found: Sums | None = None

    def read_slices(self, by: By) -> list[Grouping]:
        return read_slices(by, self.inputs.frame, self.inputs.reduced, self.inputs.dims)

    def by(self, groupings: Sequence[Grouping], shown: bool = False) -> "Plan":
        """A plan whose sums have an axis more for each grouping. Slices are `shown` in a result."""
        layout, keys = (
            self.layout,
            self.inputs.beside([x.keys for x in groupings], len(self.arrays)),
        )
        plan = Plan(
            layout.by({x.dim: x.labels for x in groupings}) if shown else layout,
            self.keywords,
            [scorer.by(groupings) for scorer in self.scorers],
            [[*x, *more] for x, more in zip(self.arrays, keys, strict=True)],
            self.inputs,
            self.scorer_of,
            [*self.groupings, *groupings],
        )
        fits_in_memory(3 * plan.state_bytes, "the state", "Use fewer slices, classes or bins.")
        return plan

    def scorer_for(self, pair: Pair) -> BlockScorer:
        """A scorer of other sides of the same rows."""
        assert self.scorer_of
        return self.scorer_of(pair).by(self.groupings)

    def values(self, tail: tuple[int, ...]) -> DuckArray:
        """The values for the call's `reduction`, with their columns in the shape `tail`."""
        reduction, n_columns = self.keywords.reduction, self.layout.terms.n_columns
        if self.found is not None:
            return finished(reduction == "mean", tail, self.found)
        if isinstance(reduction, str):
            return self.reduced(partial(finished, reduction == "mean", tail), tail)
        if reduction is None:
            pairs = zip(self.scorers, self.arrays, strict=True)
            values = concatenate([map_blocks(x.table, arrays, n_columns) for x, arrays in pairs])
        else:
            finish = partial(reduced_by, reduction, self.keywords.skipna)
            values = self.from_columns(finish, (n_columns,))
        return values if tail else values[..., 0]

    def reduced(
        self,
        finish: Callable[[Sums], np.ndarray],
        tail: tuple[int, ...],
        parts: Sequence[Part[Sums]] = (),
    ) -> DuckArray:
        """Run, merge and finish, which must give the layout's dims and then the shape `tail`."""
        if self.found is not None:
            return finish(self.found)
        first, parts, shares = self.scorers[0], parts or self._parts, () if parts else self._shares
        shape = (*(size for size, _ in first.groups[: len(self.layout.axes)]), *tail)
        how = Sums.merge, finish, shape, float, self.state_bytes, shares
        return reduce_blocks(parts, first.axes, *how)

    def from_columns(
        self, finish: Callable[[Columns], np.ndarray], tail: tuple[int, ...]
    ) -> DuckArray:
        """The same for a finish that needs every row's scores at once."""
        parts = [
            (partial(columns_of, x), y) for x, y in zip(self.scorers, self.arrays, strict=True)
        ]
        return reduce_blocks(parts, self.scorers[0].axes, operator.add, finish, tail)

    def sums(self, parts: Sequence[Part[Sums]] = ()) -> Sums:
        """Run and merge at once, even if the input is lazy."""
        if self.found is not None:
            return self.found
        axes, parts = self.scorers[0].axes, parts or self._parts
        if len(parts) > 1 and 0 not in axes:
            sums = side_by_side([merged_state([part], axes, Sums.merge) for part in parts])
        else:
            sums = merged_state(parts, axes, Sums.merge)
        return sums._replace(labels=self.layout.frame.labels) if sums.dims else sums

    @property
    def state_bytes(self) -> int:
        """The size of the sums of one entry of the kept dims."""
        return self.layout.terms.state_bytes * math.prod(n for n, _ in self.scorers[0].groups)

    @property
    def _shares(self) -> list[Share[Sums]]:
        """A few classes each, if all the columns that are to be ranked would be too much."""
        kept, width = self.layout.terms.kept, self.layout.scale.size
        if not (kept and any(x.each_class for x in kept.values())):
            return []
        step = max(_RANKED_AT_ONCE // max(1, math.prod(leading_shape(self.arrays[0]))), 1)
        step = max(step, -(-width // _MOST_SHARES))
        classes = [range(j, min(j + step, width)) for j in range(0, width, step)]
        classes = classes if len(classes) > 1 else []
        return [(partial(Sums.share, classes=x), partial(Sums.ranked, classes=x)) for x in classes]

    @property
    def _parts(self) -> list[Part[Sums]]:
        return [(x.sums, arrays) for x, arrays in zip(self.scorers, self.arrays, strict=True)]


def finished(mean: bool, tail: tuple[int, ...], sums: Sums) -> np.ndarray:
    values = sums.finish(mean)
    return values.reshape(values.shape[:-1] + tail)


def read_call(
    names: tuple[str, str],
    target: Data,
    pred: Data,
    requests: Requests,
    keywords: Keywords,
    reference: tuple[Data, str | None] | None = None,
) -> MatchedInputs:
    needs = needs_of(decided(requests, keywords.decide).entries)
    return read_inputs(names, target, pred, keywords, needs, _deferred, reference)


def _deferred(x: Labelled) -> Labelled:
    """A large matrix is never copied into another order. The kernel gathers it a slab at a time."""
    large = isinstance(x.data, np.ndarray) and x.data.ndim > 1 and x.data.size > 1 << 19
    return x._replace(data=Gathered(x.data)) if large and x.data.itemsize <= 8 else x  # type: ignore[arg-type]


def plan_for(
    inputs: MatchedInputs,
    requests: Requests,
    keywords: Keywords,
    *,
    scale: Scale | None = None,
    class_vectors: np.ndarray | None = None,
) -> Plan:
    requests = decided(requests, keywords.decide)
    scale = scale or inputs.scale or found_scale(inputs, keywords.ignore_index)
    if class_vectors is None:
        require_order(scale, needs_of(requests.entries))
    entries, scale = fitted(requests.entries, inputs, scale, keywords)
    terms = terms_of(entries, scale.size, keywords.eps, keywords.ties)
    if not terms.per_row:
        require_mean(requests.entries, keywords)

    def scorer_for(pair: Pair) -> BlockScorer:
        how = scale, terms, keywords, requests.functions, class_vectors
        kind = (
            UnevenScorer
            if inputs.uneven
            else SparseScorer
            if is_packed(pair[1].data)
            else BlockScorer
        )
        return kind(inputs, pair, *how)

    arrays = [list(map(simplified, x)) for x in inputs.arrays()]
    reduction = keywords.reduction
    kept = tuple([dim for dim in inputs.dims if reduction is None or dim not in inputs.reduced])
    attrs: dict[str, object] = {
        "reduction": getattr(reduction, "__name__", "custom")
        if callable(reduction)
        else reduction or "none",
        "eps": keywords.eps,
        "target_kind": ", ".join(dict.fromkeys([target.kind for target, _ in inputs.pairs])),
        "pred_kind": ", ".join(dict.fromkeys([pred.kind for _, pred in inputs.pairs])),
        "class_dim": str(inputs.class_dim),
        "skipna": int(keywords.skipna),
        "ties": keywords.ties,
    }
    if keywords.decide != "mode":
        attrs["decide"] = keywords.decide
    if averages := {
        str(x) for request in entries for key, x in request.choices if key == "average"
    }:
        attrs["average"] = ", ".join(sorted(averages))
    # A floor that adds noticeable mass can take a score out of its range.
    bounded = (
        keywords.validate and reduction in ("mean", None) and terms.most_eps * scale.size <= 1e-6
    )
    frame = only_along(inputs.frame, kept)
    layout = ResultLayout(terms, scale, frame, kept, (), attrs, inputs.samples, bounded)
    plan = Plan(layout, keywords, list(map(scorer_for, inputs.pairs)), arrays, inputs, scorer_for)
    return plan if keywords.by is None else plan.by(plan.read_slices(keywords.by), shown=True)


def stand_in_width(requests: Requests, keywords: Keywords) -> int:
    """A number of classes that suits the requests, where no rows tell."""
    if keywords.classes is not None:
        return declared(keywords.classes).size
    entries, kinds = requests.entries, {keywords.target_kind, keywords.pred_kind}
    if kinds & BINARY_KINDS or any(value == "binary" for x in entries for _, value in x.choices):
        return 2
    return max(int(np.max(x.sizes or 4)) if x.metric.default_size is None else 4 for x in entries)


def plan_without_rows(requests: Requests, keywords: Keywords) -> Plan:
    nothing = np.empty((0, stand_in_width(requests, keywords)))
    of_sets = needs_of(requests.entries).sets or "sets" in (
        keywords.target_kind,
        keywords.pred_kind,
    )
    kind = "sets" if of_sets else "counts"
    keywords = keywords._replace(
        target_kind=kind,
        pred_kind=kind,
        class_dim=None,
        dim=None,
        ignore_index=None,
        model_kinds=None,
    )
    return plan_for(
        read_call(("target", "pred"), nothing, nothing, requests, keywords), requests, keywords
    )


def simplified(x: DuckArray) -> DuckArray:
    """A deferred matrix as a plain one, if nothing has reordered it."""
    return x.simplified() if isinstance(x, Gathered) else x


def require_mean(requests: tuple[Request, ...], keywords: Keywords) -> None:
    for request in requests:
        allowed = ("mean", "sum") if request.metric.counts else ("mean",)
        if request.sums and keywords.reduction not in allowed:
            raise ValueError(
                f"{request.label} describes all the samples together, so it needs the default "
                "reduction. For a value a sample, see accuracy and label_mae."
            )
