"""Scoring the columns of a dask DataFrame: each partition is a batch of a stream."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from xarray.groupers import Grouper
lazy import dask
lazy import dask.array as da
lazy from dask.delayed import Delayed

from ..._blocks import DuckArray, concatenate
from ..._input.align import shape_only
from ..._input.arrays import AxisLabels, Data
from ..._input.containers import is_mapping
from ..._input.keywords import Call
from ..._input.partitioned import each_partition, holds_rows, index_and_lengths, is_partitioned
from ..._input.scale import declared_scale
from ..plan.planning import plan_for
from ..plan.shortcut import Shortcuts
from ..request.needs import needs_of
from ..request.parse import Requests
from ..state.evaluation import Evaluation
from ..state.layout import ResultLayout
from ..state.sums import Sums
from .batches import Stream, stand_in_width
from .tallies import Tallies

_FAN_IN = 8


def in_partitions(call: Call) -> bool:
    """Whether all its arrays are in the same partitions, each of which can tell the classes."""
    first = next(iter(call.pred.values()), None) if is_mapping(call.pred) else call.pred
    if not is_partitioned(first):
        return False
    keywords = call.keywords
    arrays = _arrays(call)
    if not all(map(is_partitioned, arrays)) or callable(keywords.reduction):
        return False
    sides = _arrays(call._replace(along={}))
    tells_classes = keywords.binary or keywords.classes is not None or any(map(holds_rows, sides))
    return tells_classes and len({x.divisions for x in arrays}) == 1


def evaluate_partitions(call: Call, requests: Requests) -> Evaluation:
    """A lazy plan, or the totals if the partitions must be read to know the result's shape."""
    reduced = call.keywords.reduction is not None
    # The categories may be a scale, and dask does not know them before it reads them.
    if reduced and getattr(call.target, "dtype", None) == "category":
        return tally_of(call, Stream(requests)).total()
    layout = replace(_stand_in(call, requests), n_steps=np.inf)
    entries = layout.terms.requests
    unsized = any(x.metric.size_keyword and x.sizes is None for x in entries)
    by_class = layout.terms.by_class or any(("mode", "classwise") in x.choices for x in entries)
    if reduced and ("by" in call.along or by_class or unsized):
        return tally_of(call, Stream(requests)).total()
    if reduced:
        return PartitionedPlan(layout, call, requests)
    if unsized:
        raise ValueError(
            "the partitions may differ in their classes, so give sizes, as in 'top_k@1'"
        )
    index, lengths = index_and_lengths(_arrays(call)[0])
    labels = AxisLabels({**layout.frame.labels.indexes, "sample": index})
    data = shape_only((*layout.frame.data.shape[:-1], len(index)))
    layout = replace(layout, frame=layout.frame._replace(data=data, labels=labels))
    return PartitionedPlan(layout, call, requests, lengths)


class PartitionedPlan(NamedTuple):
    """An `Evaluation` whose result has a shape that is known without reading any partition."""

    layout: ResultLayout
    call: Call
    requests: Requests
    lengths: Sequence[int] = ()  # of the partitions, for a table

    def values(self, tail: tuple[int, ...]) -> DuckArray:
        reduction = self.layout.reduction
        if reduction is not None:
            return self.reduce_with(partial(Sums.finish, mean=reduction == "mean", tail=tail), tail)
        models = self.layout.frame.data.shape[:-1]
        tables = _each(partial(_table, self.requests, tail), self.call, self.requests)
        blocks = [
            da.from_delayed(table, (*models, n, *tail), float)
            for table, n in zip(tables, self.lengths, strict=True)
            if n or not any(self.lengths)
        ]
        return concatenate(blocks, len(models))

    def reduce_with(self, finish: Callable[[Sums], np.ndarray], tail: tuple[int, ...]) -> DuckArray:
        values = dask.delayed(_finish_tally)(finish, _lazy_tally(self.call, Stream(self.requests)))
        return da.from_delayed(values, (*self.layout.frame.data.shape, *tail), float)


def tally_of(call: Call, stream: Stream) -> Tallies:
    """Read all the partitions now."""
    tally: Tallies = _lazy_tally(call, stream).compute()
    return tally


def _with_arrays(call: Call, change: Callable[[Any], object]) -> Call:
    """Pass each argument that may be an array, or is one in a dict, through a function."""

    def changed(x: Any) -> Any:
        return {key: change(y) for key, y in x.items()} if is_mapping(x) else change(x)

    target, pred = changed(call.target), changed(call.pred)
    along = {name: changed(x) for name, x in call.along.items()}
    return Call(call.names, target, pred, call.keywords, along)


def _arrays(call: Call) -> list[Any]:
    found: list[Any] = []
    _with_arrays(call, found.append)
    return [x for x in found if not (x is None or isinstance(x, str | int | Grouper))]


def _as_batches(call: Call, requests: Requests) -> Call:
    """Fix the kinds of sides that hold labels, which a partition may be too small to tell."""
    keywords = call.keywords
    kinds: dict[str, Any] = {}
    sides = {"target_kind": call.target}
    if not needs_of(requests.entries).some_take("ranks"):  # to those, numbers may be scores
        sides["pred_kind"] = call.pred
    for key, side in sides.items():
        unknown = getattr(keywords, key) is None and not keywords.binary
        if unknown and is_partitioned(side) and not holds_rows(side):
            kinds[key] = "labels"
    classes = None if keywords.classes is None else declared_scale(keywords.classes)
    return call._replace(keywords=keywords._replace(**kinds, classes=classes, in_batches=True))


def _stand_in(call: Call, requests: Requests) -> ResultLayout:
    """The layout for no rows, with as many classes as a guess gives if the columns do not tell."""
    sides = _as_batches(call, requests)._replace(along={})
    frames = [len(x.columns) for x in _arrays(sides) if x.ndim == 2 and len(x.columns) > 1]
    width = frames[0] if frames else stand_in_width(requests, call.keywords)

    def empty(x: Any) -> object:
        if x.ndim == 2 and len(x.columns) > 1:
            return x._meta
        return np.empty((0, width)) if holds_rows(x) else np.empty(0, np.int64)

    return plan_for(_with_arrays(sides, empty), requests).layout


def _each(function: Callable[[Call], object], call: Call, requests: Requests) -> list[Delayed]:
    marked = _with_arrays(_as_batches(call, requests), lambda x: ... if is_partitioned(x) else x)
    return each_partition(partial(_on_partition, function, marked), _arrays(call))


def _on_partition(
    function: Callable[[Call], object], call: Call, number: int, *parts: Data
) -> object:
    """The parts take the places that are marked with `...`."""
    if not any(map(len, parts)):  # type: ignore[arg-type]
        return None
    remaining = iter(parts)
    # As in one call, only the first rows must bear out the kinds.
    call = call._replace(keywords=call.keywords._replace(confirmed=number > 0))
    try:
        return function(_with_arrays(call, lambda x: next(remaining) if x is ... else x))
    except ValueError as error:
        raise ValueError(f"in partition {number}, {error}") from None


def _table(requests: Requests, tail: tuple[int, ...], call: Call) -> np.ndarray:
    return plan_for(call, requests).values(tail)


def _lazy_tally(call: Call, stream: Stream) -> Delayed:
    tallies = _each(partial(_tally, stream), call, stream.requests)
    while len(tallies) > 1:
        some = (tallies[i : i + _FAN_IN] for i in range(0, len(tallies), _FAN_IN))
        tallies = [dask.delayed(_merge_tallies)(*x) for x in some]
    return dask.delayed(_unless_empty)(tallies[0])


def _tally(stream: Stream, call: Call) -> Tallies:
    return Tallies(stream.score(call, Shortcuts()))


def _merge_tallies(*tallies: Tallies | None) -> Tallies | None:
    """A task must not change what it is given, in case it is run again."""
    found = [x for x in tallies if x is not None]
    if not found:
        return None
    total = Tallies(found[0].as_batch())
    for later in found[1:]:
        total.add(later.as_batch(), "a later partition")
    return total


def _unless_empty(tally: Tallies | None) -> Tallies:
    if tally is None:
        raise ValueError("the dask DataFrame has no rows")
    return tally


def _finish_tally(finish: Callable[[Sums], np.ndarray], tally: Tallies) -> np.ndarray:
    return finish(tally.total().sums)
