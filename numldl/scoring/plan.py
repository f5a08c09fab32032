"""A call that has been read and checked, and the ways to run it."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from .._blocks import (
    DuckArray,
    Part,
    Share,
    concatenate,
    leading_shape,
    map_blocks,
    merged_state,
    reduce_blocks,
)
from .._checks import fits_in_memory
from .._input.align import only_along
from .._input.arrays import Data, Labelled
from .._input.classes import require_order
from .._input.inputs import MatchedInputs, Pair, read_inputs
from .._input.keywords import Keywords
from .._input.scale import Scale
from .._kernels.gather import Gathered
from .._output.results import axis
from .block import BlockScorer
from .columns import Columns, columns_of, reduced_by
from .defaults import fitted
from .groups import Grouping, read_slices
from .layout import ResultLayout
from .requests import Request, Requests, decided
from .state import Sums, side_by_side
from .survey import found_scale
from .terms import needs_of, terms_of

_RANKED_AT_ONCE, _MOST_SHARES = 1 << 23, 128


class Plan(NamedTuple):
    """It has a scorer and arrays for each model, or else the sums that a shortcut has `found`."""

    layout: ResultLayout
    keywords: Keywords
    scorers: Sequence[BlockScorer] = ()
    arrays: Sequence[Sequence[DuckArray]] = ()
    scorer_for: Callable[[Pair], BlockScorer] | None = None  # of other sides of the same rows
    found: Sums | None = None

    def values(self, tail: tuple[int, ...]) -> DuckArray:
        """The values for the call's `reduction`, with their columns in the shape `tail`."""
        reduction, n_columns = self.keywords.reduction, self.layout.terms.n_columns
        if self.found is not None:
            return self.found.finish(reduction == "mean").reshape(tail)
        if isinstance(reduction, str):
            return self.reduced(partial(_finish, reduction == "mean", tail), tail)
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

    def sums(self) -> Sums:
        """Run and merge at once, even if the input is lazy."""
        if self.found is not None:
            return self.found
        axes, parts = self.scorers[0].axes, self._parts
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


def _finish(mean: bool, tail: tuple[int, ...], sums: Sums) -> np.ndarray:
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
    units: Callable[[list[Grouping], int], Grouping] | None = None,
    class_vectors: np.ndarray | None = None,
) -> Plan:
    """`units` gets the slices and the bytes of one unit's sums, and splits the rows further."""
    requests = decided(requests, keywords.decide)
    scale = scale or inputs.scale or found_scale(inputs, keywords.ignore_index)
    if class_vectors is None:
        require_order(scale, needs_of(requests.entries))
    entries, scale = fitted(requests.entries, inputs, scale, keywords)
    terms = terms_of(entries, scale.size, keywords.eps, keywords.ties)
    if not terms.per_row:
        require_mean(requests.entries, keywords)
    slices = []
    if keywords.by is not None:
        slices = read_slices(keywords.by, inputs.frame, inputs.reduced, inputs.dims)
    groupings = list(slices)
    if units is not None:
        groupings.append(
            units(slices, terms.state_bytes * math.prod(len(x.labels) for x in slices))
        )

    def scorer_for(pair: Pair) -> BlockScorer:
        how = keywords, requests.functions, groupings, class_vectors
        return BlockScorer(inputs, pair, scale, terms, *how)

    arrays = [list(map(simplified, x)) for x in inputs.arrays(*(x.keys for x in groupings))]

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
    dims, axes = (*kept, *(x.dim for x in slices)), [axis(x.dim, x.labels) for x in slices]
    frame = only_along(inputs.frame, kept)
    layout = ResultLayout(terms, scale, frame, dims, axes, attrs, inputs.samples, bounded)
    plan = Plan(layout, keywords, list(map(scorer_for, inputs.pairs)), arrays, scorer_for)
    if groupings:
        fits_in_memory(3 * plan.state_bytes, "the state", "Use fewer slices, classes or bins.")
    return plan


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
