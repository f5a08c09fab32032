"""Ways round the planning of a call, where that would cost more than the scoring.

For small arrays, all that is decided follows from their layout, a glance at their values and their
class labels. So the launch of the kernel is kept for the next call that is alike. For long vectors
of labels, the classes are guessed from some rows, and the kernel's check of every label confirms
the guess. Anything unusual, and above all an error, goes the long way.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..._input.arrays import Data, Labelled, absent_as
from ..._input.containers import is_mapping, read_side
from ..._input.inputs import MatchedInputs
from ..._input.keywords import Call
from ..._input.scale import MOST_CACHED
from ..._input.summaries import glance
from ..._input.tensors import from_tensor
from ..._kernels.rowwise.launch import BadRow, Unsettled
from ..request.parse import Requests
from ..run.block import NOWHERE, block_of
from ..run.job import Job
from ..state.layout import ResultLayout, Totals
from ..state.sums import Sums
from .planning import Plan, plan_for, read_call
from .survey import guess_scale

_MOST_ENTRIES = 1 << 21
_MOST_KEPT = 256
_LONG_VECTOR = 1 << 16

type Argument = np.ndarray | Labelled  # a plain array needs no reading


class _KeptLaunch(NamedTuple):
    """What was decided for some arguments. It holds for others with the same class labels."""

    layout: ResultLayout
    class_dims: list[Hashable]  # each side's, as its container names it
    class_labels: list[pd.Index]
    sums: Callable[..., Sums]  # of the two sides' values, and of any weights and where

    def fits(self, target: Argument, pred: Argument) -> bool:
        """Whether the classes have the same labels as before, and the rows are in one order."""
        if type(target) is type(pred) is np.ndarray:
            return True
        classes, rows = _indexes((target, pred), self.class_dims)
        if not all(map(_same_classes, self.class_labels, classes, strict=True)):
            return False
        return all(rows[0].nlevels == 1 and rows[0].equals(other) for other in rows[1:])


class Shortcuts:
    """A cache of launches. Only an Accumulator's, which dies with it, holds many classes."""

    def __init__(self) -> None:
        self._launches: dict[object, _KeptLaunch] = {}

    def evaluation(self, call: Call, requests: Requests) -> Plan | Totals:
        """A call's plan, or its totals if those are quicker to get."""
        names, target, pred, keywords, along = call
        if is_mapping(target) or is_mapping(pred) or keywords.unusual:
            return _long_way(call, read_call(call, requests), requests)
        target, target_values, of_target = _describe(target, names[0], keywords.target_kind)
        pred, pred_values, of_pred = _describe(pred, names[1], keywords.pred_kind)
        other_values, of_others = _describe_along(along) if along else ((), ())
        key = names, requests.entries, keywords, of_target, of_pred, of_others

        kept = self._launches.get(key)
        is_known = kept is not None and kept.fits(target, pred)
        if kept and is_known:
            try:
                return Totals(kept.layout, kept.sums(target_values, pred_values, *other_values))
            except BadRow, Unsettled:
                pass

        inputs = read_call(Call(names, target, pred, keywords, along), requests)
        found = _long_way(call, inputs, requests)
        if isinstance(found, Plan) and inputs.scale and not is_known and None not in key:
            values = [target_values, pred_values, *other_values]
            self._keep(key, found, inputs, (target, pred), values)
        return found

    def _keep(
        self,
        key: object,
        plan: Plan,
        inputs: MatchedInputs,
        sides: Sequence[Argument],
        values: list[np.ndarray],
    ) -> None:
        (job,) = plan.jobs
        scale = plan.layout.scale
        holds_classes = scale.labels is not None or job.scorer.class_vectors.size
        if scale.size > MOST_CACHED and holds_classes and self is RECENT:
            return
        one_launch = isinstance(plan.layout.reduction, str) and not plan.layout.dims
        as_given = all(map(_is_view, job.flat, values, strict=True))
        if job.scorer.functions or not (one_launch and as_given):
            return
        sums = _repeatable_sums(job)
        if sums is None:
            return
        pairs = zip(sides, inputs.pairs[0], strict=True)
        class_dims = [_class_dim(given, side, inputs.class_dim) for given, side in pairs]
        class_labels, _ = _indexes(sides, class_dims)
        kept = _KeptLaunch(plan.layout, class_dims, class_labels, sums)
        if kept.fits(*sides):
            if len(self._launches) >= _MOST_KEPT:
                self._launches.clear()
            self._launches[key] = kept


RECENT = Shortcuts()


def _long_way(call: Call, inputs: MatchedInputs, requests: Requests) -> Plan | Totals:
    if inputs.scale is None and _may_guess(call, inputs):
        with suppress(ValueError):
            if scale := guess_scale(inputs):
                return plan_for(call, requests, inputs, scale).totals()
    return plan_for(call, requests, inputs)


def _may_guess(call: Call, inputs: MatchedInputs) -> bool:
    """Whether every row of long vectors counts once towards one mean or sum."""
    rows, keywords = inputs.rows, call.keywords
    if call.along or keywords.in_batches or keywords.ignore_index is not None:
        return False
    if not (isinstance(keywords.reduction, str) and len(rows.dims) == len(rows.reduced) == 1):
        return False
    in_memory = all(type(side.data) is np.ndarray for pair in inputs.pairs for side in pair)
    return in_memory and len(rows.frame.data) > _LONG_VECTOR


def _describe(given: Data, name: str, kind: str | None) -> tuple[Argument, np.ndarray, object]:
    """An argument, its values, and all that decisions go by, but for its labels.

    That is None unless it is a small array, whose only labels are indexes.
    """
    x = given if type(given) is np.ndarray else from_tensor(given)
    if type(x) is np.ndarray and not x.dtype.names:
        data = x
        discrete = x.dtype.kind not in "fV"
        container = None
    else:
        x = read_side(x, name, absent_as(kind))
        data, discrete, labels = x.data, x.discrete, x.labels
        if labels.coords or labels.unordered or x.vocabulary is not None:
            return x, data, None
        indexes = [(dim, i.name, bool(labels.attrs.get(dim))) for dim, i in labels.indexes.items()]
        container = x.holder, x.dims, *labels.attrs, *indexes
    if type(data) is not np.ndarray or not 0 < data.size <= _MOST_ENTRIES or data.dtype == object:
        return x, data, None
    values = glance(data, kind, discrete)
    return x, data, (data.shape, data.strides, data.dtype, discrete, values, container)


def _describe_along(along: Mapping[str, Data]) -> tuple[list[np.ndarray], object]:
    """Any `weights` and `where` with their layout. That is None if there is anything else."""
    if not along.keys() <= {"weights", "where"}:
        return [], None
    arrays = [x for x in map(from_tensor, along.values()) if type(x) is np.ndarray]
    if len(arrays) < len(along):
        return [], None
    return arrays, (*along, *[(x.shape, x.strides, x.dtype) for x in arrays])


def _repeatable_sums(job: Job) -> Callable[..., Sums] | None:
    read = partial(block_of, tuple(job.arrays), job.scorer.target, job.ignore_index, NOWHERE, ())
    first = read(*job.flat)
    sums = job.scorer.repeatable_sums(first)
    if sums is None or (first.weights is None and first.where is None):
        return sums
    shapes = [x.shape for x in job.flat]

    def of_some_rows(*arrays: np.ndarray) -> Sums:
        block = read(*map(np.ndarray.reshape, arrays, shapes, strict=True))
        return sums(block.target, block.pred, block.weights, block.where)

    return of_some_rows


def _class_dim(given: Argument, side: Labelled, class_dim: Hashable) -> Hashable:
    """The name that the class dim of a side had when it was given."""
    if side.per_row or not isinstance(given, Labelled):
        return None
    from_the_end = side.dims.index(class_dim) - len(side.dims)  # it may have lost leading dims
    return given.dims[from_the_end]


def _indexes(
    sides: Sequence[Argument], class_dims: list[Hashable]
) -> tuple[list[pd.Index], list[pd.Index]]:
    """The indexes of the classes, and those of the rows."""
    classes: list[pd.Index] = []
    rows: list[pd.Index] = []
    for side, class_dim in zip(sides, class_dims, strict=True):
        if not isinstance(side, Labelled):
            continue
        for dim, index in side.labels.indexes.items():
            if dim == class_dim:
                classes.append(index)
            else:
                rows.append(index)
    return classes, rows


def _same_classes(old: pd.Index, new: pd.Index) -> bool:
    # Categories may be equal and yet differ in their order.
    return new.is_(old) or (new.dtype == old.dtype != "category" and new.equals(old))


def _is_view(x: np.ndarray, of: np.ndarray) -> bool:
    """Whether two arrays differ only in axes of length 1."""
    plain = type(x) is np.ndarray
    return plain and x.squeeze().__array_interface__ == of.squeeze().__array_interface__
