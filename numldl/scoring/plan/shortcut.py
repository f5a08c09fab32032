"""Ready-made plans, for the calls whose reading would cost more than their scoring.

For small arrays, all that is decided follows from their layout, a glance at their values and their
class labels. So the decisions are kept, down to the kernel's arguments. For long vectors of labels,
the classes are guessed from some rows, and the kernel's check of every label confirms the guess.
Anything unusual, and above all an error, goes the long way.
"""

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..._input.align import only_along
from ..._input.arrays import Data, Labelled, absent_as
from ..._input.containers import read_side, untensored
from ..._input.inputs import NO_INPUTS, MatchedInputs
from ..._input.keywords import Keywords
from ..._input.scale import MOST_CACHED
from ..._input.summaries import glance
from ..._kernels.rowwise.launch import BadRow, Unsettled
from ..request.parse import Requests
from ..run.block import BlockScorer
from ..state.layout import ResultLayout
from ..state.sums import Sums
from .planning import Plan, plan_for, read_call
from .survey import guessed_scale

_MOST_ENTRIES, _MOST_KEPT, _LONG_VECTOR = 1 << 21, 256, 1 << 16


Argument = np.ndarray | Labelled  # a plain array needs no reading


class _Decided(NamedTuple):
    """What was decided for some arguments. It holds for others with the same class labels."""

    layout: ResultLayout
    class_dims: list[Hashable]  # each side's, as its container names it
    class_labels: list[pd.Index]
    run: Callable[..., Sums] | None  # if one call of the kernel will do
    scorer: BlockScorer | None  # if the arguments have no labels, and need only these `shapes`
    shapes: list[tuple[int, ...]]
    inputs: MatchedInputs  # with the dims of the rows alone


class Shortcuts:
    """A cache of decisions. Only an Accumulator's, which dies with it, holds many classes."""

    def __init__(self) -> None:
        self._decided = dict[object, _Decided]()

    def plan(
        self,
        names: tuple[str, str],
        target: Data,
        pred: Data,
        requests: Requests,
        keywords: Keywords,
        to_split: bool = False,
    ) -> Plan:
        """A plan that is `to_split` into groups has not run yet."""
        if keywords.by is not None:
            plan = self.plan(names, target, pred, requests, keywords._replace(by=None), True)
            return plan.by(plan.read_slices(keywords.by), shown=True)
        if requests.functions or type(target) is dict or type(pred) is dict or keywords.unusual:
            return _long_way(names, target, pred, requests, keywords, to_split)
        a, first, of_a = _described(target, names[0], keywords.target_kind)
        b, second, of_b = _described(pred, names[1], keywords.pred_kind)
        unweighted = keywords.weights is keywords.where is None
        along, of_keywords = ([], keywords) if unweighted else _without_arrays(keywords)
        key = (
            (names, requests.entries, of_keywords, of_a, of_b)
            if of_a and of_b and of_keywords
            else None
        )
        known = self._decided.get(key)
        known = known if known and _labels_fit(a, b, known) else None
        if known:
            try:
                if known.run and not to_split:
                    return Plan(known.layout, keywords, found=known.run(first, second, *along))
            except (BadRow, Unsettled):
                pass
            if known.scorer:
                arrays = list(map(np.reshape, (first, second, *along), known.shapes))
                return Plan(known.layout, keywords, [known.scorer], [arrays], known.inputs)
        plan = _long_way(names, a, b, requests, keywords, to_split)
        if key and plan.inputs.scale and not known:
            self._remember(key, plan, (a, b), [first, second, *along])
        return plan

    def _remember(
        self, key: object, plan: Plan, sides: tuple[Argument, Argument], given: list[np.ndarray]
    ) -> None:
        (scorer,), (arrays,), scale = plan.scorers, plan.arrays, plan.layout.scale
        inputs = plan.inputs
        unlabelled = not inputs.frame.labels.indexes
        one_call = isinstance(plan.keywords.reduction, str) and not plan.layout.dims
        heavy = scale.size > MOST_CACHED and (scale.labels is not None or scorer.class_vectors.size)
        if not (unlabelled or one_call) or (heavy and not plan.keywords.in_batches):
            return
        as_given, run = all(map(_is_view, arrays, given)), None
        if as_given and one_call:
            rows, run = scorer.repeated(arrays)
            run = run if _is_view(rows.target, given[0]) and _is_view(rows.pred, given[1]) else None
        dims = [
            None if side.per_row else _class_dim(x, side, inputs.class_dim)
            for x, side in zip(sides, inputs.pairs[0], strict=True)
        ]
        reusable, shapes = scorer if unlabelled and as_given else None, [x.shape for x in arrays]
        rows_alone = NO_INPUTS
        if reusable:
            frame = only_along(inputs.frame, inputs.dims)
            rows_alone = inputs._replace(pairs=[], frame=frame, along={})
        known = _Decided(
            plan.layout, dims, _indexes(sides, dims)[0], run, reusable, shapes, rows_alone
        )
        if _labels_fit(*sides, known):
            if len(self._decided) >= _MOST_KEPT:
                self._decided.clear()
            self._decided[key] = known


RECENT = Shortcuts()


def _long_way(
    names: tuple[str, str],
    target: Data,
    pred: Data,
    requests: Requests,
    keywords: Keywords,
    to_split: bool,
) -> Plan:
    inputs = read_call(names, target, pred, requests, keywords)
    if inputs.scale is None and keywords.in_batches:
        raise ValueError("two vectors of labels need classes=: a batch may not have them all")
    plan = None if inputs.scale or to_split else _guessed(inputs, requests, keywords)
    return plan or plan_for(inputs, requests, keywords)


def _described(given: Data, name: str, kind: str | None) -> tuple[Argument, np.ndarray, object]:
    """An argument, its values, and all that decisions go by, but for its labels.

    That is None unless it is a small array, whose only labels are indexes.
    """
    x = given if type(given) is np.ndarray else untensored(given)
    if type(x) is np.ndarray and not x.dtype.names:
        data, discrete, container = x, x.dtype.kind not in "fV", None
    else:
        x = read_side(x, name, absent_as(kind))
        data, discrete, (indexes, coords, _, _, unordered) = x.data, x.discrete, x.labels
        container = x.holder, x.dims, *indexes, *[index.name for index in indexes.values()]
        if coords or unordered or x.vocabulary is not None or type(data) is not np.ndarray:
            return x, data, None
    if data.size > _MOST_ENTRIES:
        return x, data, None
    values = glance(data, kind, discrete)
    return x, data, (data.shape, data.strides, data.dtype, discrete, values, container)


def _without_arrays(keywords: Keywords) -> tuple[list[np.ndarray], object]:
    """Any `weights` and `where`, and what stands for the keywords if those are plain arrays."""
    *others, weights, where = keywords
    arrays = [
        x if type(x) is np.ndarray else untensored(x) for x in (weights, where) if x is not None
    ]
    layouts = [(x.shape, x.strides, x.dtype) for x in arrays if type(x) is np.ndarray]
    return arrays, len(layouts) == len(arrays) and (weights is None, *layouts, *others)  # type: ignore[return-value]


def _class_dim(x: Argument, shaped: Labelled, class_dim: Hashable) -> Hashable:
    """The dims are counted from the end, since a side may have lost leading ones."""
    return (
        x.dims[shaped.dims.index(class_dim) - len(shaped.dims)] if isinstance(x, Labelled) else None
    )


def _indexes(
    sides: Sequence[Argument], class_dims: list[Hashable]
) -> tuple[list[pd.Index], list[pd.Index]]:
    """The indexes of the classes, and those of the rows."""
    classes, rows = list[pd.Index](), list[pd.Index]()
    for x, class_dim in zip(sides, class_dims, strict=True):
        for dim, index in x.labels.indexes.items() if isinstance(x, Labelled) else ():
            (classes if dim == class_dim else rows).append(index)
    return classes, rows


def _labels_fit(a: Argument, b: Argument, known: _Decided) -> bool:
    """Whether the classes have the same labels as before, and the rows are in one order."""
    if type(a) is type(b) is np.ndarray:
        return True
    classes, rows = _indexes((a, b), known.class_dims)
    for old, new in zip(known.class_labels, classes, strict=True):
        # Categories may be equal and yet differ in their order.
        if not (new.is_(old) or (new.dtype == old.dtype != "category" and new.equals(old))):
            return False
    return all(rows[0].nlevels == 1 and rows[0].equals(other) for other in rows[1:])


def _is_view(x: np.ndarray, of: np.ndarray) -> bool:
    """Whether two arrays differ only in axes of length 1."""
    return (
        type(x) is np.ndarray
        and x.squeeze().__array_interface__ == of.squeeze().__array_interface__
    )


def _guessed(inputs: MatchedInputs, requests: Requests, keywords: Keywords) -> Plan | None:
    """A plan for two long vectors of labels, which has run if its classes were guessed."""
    eager = all(type(x.data) is np.ndarray for pair in inputs.pairs for x in pair)
    whole = keywords.plain_mean and inputs.dims == inputs.reduced and len(inputs.dims) == 1
    if eager and whole and len(inputs.frame.data) > _LONG_VECTOR:
        with suppress(ValueError):
            if scale := guessed_scale(inputs):
                plan = plan_for(inputs, requests, keywords, scale=scale)
                return Plan(plan.layout, keywords, found=plan.sums())
    return None
