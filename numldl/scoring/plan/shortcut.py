"""Ready-made plans, for the calls whose reading would cost more than their scoring.

For small arrays, all that is decided follows from their layout, a glance at their values and their
class labels. So the decisions are kept, down to the kernel's arguments. For long vectors of labels,
the classes are guessed from some rows, and the kernel's check of every label confirms the guess.
Anything unusual, and above all an error, goes the long way.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple, cast

import numpy as np
import pandas as pd

from ..._input.align import hollow, only_along
from ..._input.arrays import Data, Labelled, RowLabels, absent_as
from ..._input.containers import is_mapping, read_side
from ..._input.inputs import MatchedInputs
from ..._input.keywords import Call
from ..._input.scale import MOST_CACHED
from ..._input.summaries import glance
from ..._input.tensors import untensored
from ..._kernels.rowwise.launch import BadRow, Unsettled
from ..._kernels.rowwise.outside import RowFunction
from ..request.parse import Requests
from ..run.block import NOWHERE, block_of
from ..run.job import Job
from ..state.layout import ResultLayout, Totals
from ..state.sums import Sums
from .planning import Plan, plan_for, read_call
from .survey import guessed_scale

_MOST_ENTRIES, _MOST_KEPT, _LONG_VECTOR = 1 << 21, 256, 1 << 16


type Argument = np.ndarray | Labelled  # a plain array needs no reading


class _Decided(NamedTuple):
    """What was decided for some arguments. It holds for others with the same class labels."""

    layout: ResultLayout
    class_dims: list[Hashable]  # each side's, as its container names it
    class_labels: list[pd.Index]
    sums: Callable[..., Sums] | None  # of the arrays, if one call of the kernel will do
    job: Job | None  # it waits to be `_filled`


class Shortcuts:
    """A cache of decisions. Only an Accumulator's, which dies with it, holds many classes."""

    def __init__(self) -> None:
        self._decided = dict[object, _Decided]()

    def plan(self, call: Call, requests: Requests) -> Plan:
        return cast(Plan, self.prepared(call, requests, may_run=False))

    def prepared(self, call: Call, requests: Requests, may_run: bool = True) -> Plan | Totals:
        """A call's plan, or its totals if those are quicker to get."""
        names, target, pred, keywords, along = call
        if "by" in along:
            return self.plan(call.without("by"), requests).sliced(along["by"])
        if is_mapping(target) or is_mapping(pred) or keywords.unusual:
            return _long_way(call, read_call(call, requests), requests, may_run)
        a, first, of_a = _described(target, names[0], keywords.target_kind)
        b, second, of_b = _described(pred, names[1], keywords.pred_kind)
        others, of_others = _described_along(along) if along else ((), ())
        key = names, requests.entries, keywords, of_a, of_b, of_others
        known = self._decided.get(key)
        indexes: list[pd.Index] = []
        if known and not type(a) is type(b) is np.ndarray:
            classes, indexes = _indexes((a, b), known.class_dims)
            known = known if _labels_fit(classes, indexes, known) else None
        if known and known.sums and may_run:
            try:
                return Totals(known.layout, known.sums(first, second, *others))
            except BadRow, Unsettled:
                pass
        if known and known.job:
            given = zip(known.job.arrays.items(), (first, second, *others), strict=True)
            arrays = {name: x.reshape(like.shape) for (name, like), x in given}
            layout, job = _filled(known.layout, known.job, arrays, indexes, requests.functions)
            return Plan(layout, [job])
        inputs = read_call(Call(names, a, b, keywords, along), requests)
        found = _long_way(call, inputs, requests, may_run)
        if None not in key and inputs.scale and not known:
            self._remember(key, cast(Plan, found), inputs, (a, b), [first, second, *others])
        return found

    def _remember(
        self,
        key: object,
        plan: Plan,
        inputs: MatchedInputs,
        sides: Sequence[Argument],
        given: list[np.ndarray],
    ) -> None:
        (job,), layout, scale = plan.jobs, plan.layout, plan.layout.scale
        holds_classes = scale.labels is not None or job.scorer.class_vectors.size
        if scale.size > MOST_CACHED and holds_classes and self is RECENT:
            return
        pairs = zip(sides, inputs.pairs[0], strict=True)
        class_dims = [_class_dim(x, side, inputs.class_dim) for x, side in pairs]
        classes, indexes = _indexes(sides, class_dims)
        as_given = all(map(_is_view, job.flat, given, strict=True))
        one_call = isinstance(layout.reduction, str) and not (layout.dims or job.scorer.functions)
        sums = _repeated(job) if as_given and one_call else None
        job = job._replace(rows=job.rows._replace(frame=only_along(job.rows.frame, job.rows.dims)))
        labels = job.rows.frame.labels
        simple = len(labels.indexes) < 2 and not any(map(labels.attrs.get, labels.indexes))
        hollows = {name: hollow(x.shape) for name, x in job.arrays.items()}
        layout, job = _filled(layout, job, hollows, [None], {})
        known = _Decided(layout, class_dims, classes, sums, job if as_given and simple else None)
        if (known.sums or known.job) and _labels_fit(classes, indexes, known):
            if len(self._decided) >= _MOST_KEPT:
                self._decided.clear()
            self._decided[key] = known


RECENT = Shortcuts()


def _long_way(
    call: Call, inputs: MatchedInputs, requests: Requests, may_run: bool
) -> Plan | Totals:
    if inputs.scale is None and call.keywords.in_batches:
        raise ValueError("two vectors of labels need classes=: a batch may not have them all")
    if inputs.scale is None and may_run and _may_guess(call, inputs):
        with suppress(ValueError):
            if scale := guessed_scale(inputs):
                return plan_for(call, requests, inputs, scale).totals()
    return plan_for(call, requests, inputs)


def _may_guess(call: Call, inputs: MatchedInputs) -> bool:
    """Whether every row of long vectors counts once towards one mean or sum."""
    rows, keywords = inputs.rows, call.keywords
    if call.along or keywords.ignore_index is not None or not isinstance(keywords.reduction, str):
        return False
    long = len(rows.dims) == len(rows.reduced) == 1 and len(rows.frame.data) > _LONG_VECTOR
    return long and all(type(x.data) is np.ndarray for pair in inputs.pairs for x in pair)


def _described(given: Data, name: str, kind: str | None) -> tuple[Argument, np.ndarray, object]:
    """An argument, its values, and all that decisions go by, but for its labels.

    That is None unless it is a small array, whose only labels are indexes.
    """
    x = given if type(given) is np.ndarray else untensored(given)
    if type(x) is np.ndarray and not x.dtype.names:
        data, discrete, container = x, x.dtype.kind not in "fV", None
    else:
        x = read_side(x, name, absent_as(kind))
        data, discrete, labels = x.data, x.discrete, x.labels
        indexes = [(dim, i.name, bool(labels.attrs.get(dim))) for dim, i in labels.indexes.items()]
        container = x.holder, x.dims, *labels.attrs, *indexes
        if labels.coords or labels.unordered or x.vocabulary is not None:
            return x, data, None
    if type(data) is not np.ndarray or not 0 < data.size <= _MOST_ENTRIES or data.dtype == object:
        return x, data, None
    values = glance(data, kind, discrete)
    return x, data, (data.shape, data.strides, data.dtype, discrete, values, container)


def _described_along(along: Mapping[str, Data]) -> tuple[list[np.ndarray], object]:
    """Any `weights` and `where` with their layout, which is None unless they are plain arrays."""
    arrays = [x for x in map(untensored, along.values()) if type(x) is np.ndarray]
    if len(arrays) < len(along) or "class_mask" in along:
        return [], None
    return arrays, (*along, *[(x.shape, x.strides, x.dtype) for x in arrays])


def _filled(
    layout: ResultLayout,
    job: Job,
    arrays: Mapping[str, np.ndarray],
    indexes: list[pd.Index],
    functions: Mapping[str, RowFunction],
) -> tuple[ResultLayout, Job]:
    """Put in what differs from call to call: the arrays, any index of the rows, and functions."""

    def indexed(frame: Labelled) -> Labelled:
        own = dict.fromkeys(frame.labels.indexes, indexes[0])
        return frame._replace(labels=frame.labels._replace(indexes=own))

    scorer, rows = job.scorer, job.rows
    if functions or scorer.functions:
        scorer = scorer._replace(functions=functions)
    if rows.frame.labels.indexes:
        rows = RowLabels(indexed(rows.frame), rows.dims, rows.reduced)
    if layout.frame.labels.indexes:
        layout = replace(layout, frame=indexed(layout.frame))
    return layout, Job(scorer, arrays, rows, job.ignore_index)


def _repeated(job: Job) -> Callable[..., Sums] | None:
    read = partial(block_of, tuple(job.arrays), job.scorer.target, job.ignore_index, NOWHERE, ())
    block, shapes = read(*job.flat), [x.shape for x in job.flat]
    if (sums := job.scorer.repeated(block)) is None or block.weights is block.where is None:
        return sums

    def weighted(*arrays: np.ndarray) -> Sums:
        block = read(*map(np.ndarray.reshape, arrays, shapes, strict=True))
        return sums(block.target, block.pred, block.weights, block.where)

    return weighted


def _class_dim(x: Argument, shaped: Labelled, class_dim: Hashable) -> Hashable:
    """The dims are counted from the end, since a side may have lost leading ones."""
    if shaped.per_row or not isinstance(x, Labelled):
        return None
    return x.dims[shaped.dims.index(class_dim) - len(shaped.dims)]


def _indexes(
    sides: Sequence[Argument], class_dims: list[Hashable]
) -> tuple[list[pd.Index], list[pd.Index]]:
    """The indexes of the classes, and those of the rows."""
    classes: list[pd.Index] = []
    rows: list[pd.Index] = []
    for x, class_dim in zip(sides, class_dims, strict=True):
        for dim, index in x.labels.indexes.items() if isinstance(x, Labelled) else ():
            (classes if dim == class_dim else rows).append(index)
    return classes, rows


def _labels_fit(classes: list[pd.Index], rows: list[pd.Index], known: _Decided) -> bool:
    """Whether the classes have the same labels as before, and the rows are in one order."""
    for old, new in zip(known.class_labels, classes, strict=True):
        # Categories may be equal and yet differ in their order.
        if not (new.is_(old) or (new.dtype == old.dtype != "category" and new.equals(old))):
            return False
    return all(rows[0].nlevels == 1 and rows[0].equals(other) for other in rows[1:])


def _is_view(x: np.ndarray, of: np.ndarray) -> bool:
    """Whether two arrays differ only in axes of length 1."""
    plain = type(x) is np.ndarray
    return plain and x.squeeze().__array_interface__ == of.squeeze().__array_interface__
