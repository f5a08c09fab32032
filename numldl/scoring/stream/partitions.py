"""Scoring the columns of a dask DataFrame: each partition is a batch of a stream."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from xarray.groupers import Grouper

from ..._blocks import DuckArray, concatenate
from ..._input.align import hollow
from ..._input.arrays import AxisLabels, Data
from ..._input.keywords import Keywords
from ..._input.partitioned import each_partition, holds_rows, index_and_lengths, is_partitioned
from ..._input.scale import declared
from ..plan.clusters import Cluster
from ..plan.planning import Plan, finished, stand_in_width
from ..plan.shortcut import RECENT, Shortcuts
from ..request.parse import Requests
from ..state.layout import ResultLayout
from ..state.sums import Sums
from .batches import Cells, in_cells
from .tally import Tally

if TYPE_CHECKING:
    from dask.delayed import Delayed

_ALONG = ("weights", "where", "class_mask", "by")
_FAN_IN = 8


class Call(NamedTuple):
    """The arguments of a call on some rows of a stream."""

    names: tuple[str, str]
    target: Data
    pred: Data
    requests: Requests
    keywords: Keywords
    cluster: Cluster = None
    intervals: bool = False

    def batch(
        self, shortcuts: Shortcuts, run: Callable[[Plan], Sums] = Plan.sums
    ) -> tuple[Cells, Sums]:
        keywords = self.keywords
        if keywords.by is None and not self.intervals:
            plan = shortcuts.plan(self.names, self.target, self.pred, self.requests, keywords)
            return Cells(plan.layout), run(plan)
        sides, keywords = (self.names, self.target, self.pred), keywords._replace(by=None)
        plan = shortcuts.plan(*sides, self.requests, keywords, to_split=True)
        grouping, cells = in_cells(plan, self.keywords.by, self.cluster, self.intervals)
        return cells, run(plan.by([grouping]))

    def with_arrays(self, change: Callable[[Any], object]) -> Call:
        """Pass each argument that may be an array, or is one in a dict, through a function."""

        def changed(x: Any) -> Any:
            return {key: change(y) for key, y in x.items()} if isinstance(x, Mapping) else change(x)

        target, pred, cluster = map(changed, (self.target, self.pred, self.cluster))
        keywords = self.keywords._replace(**{k: changed(getattr(self.keywords, k)) for k in _ALONG})
        return self._replace(target=target, pred=pred, cluster=cluster, keywords=keywords)

    @property
    def arrays(self) -> list[Any]:
        found: list[Any] = []
        self.with_arrays(found.append)
        return [x for x in found if not (x is None or isinstance(x, str | int | Grouper))]

    @property
    def partitioned(self) -> bool:
        """Whether all its arrays are in the same partitions, each of which can tell the classes."""
        first = next(iter(self.pred.values()), None) if isinstance(self.pred, dict) else self.pred
        if not (is_partitioned(first) and all(map(is_partitioned, arrays := self.arrays))):
            return False
        keywords, sides = self.keywords, self._replace(keywords=Keywords(), cluster=None).arrays
        binary = any(
            str(x).startswith("binary") for x in (keywords.pred_kind, keywords.target_kind)
        )
        known = binary or keywords.classes is not None or any(map(holds_rows, sides))
        return (
            known and len({x.divisions for x in arrays}) == 1 and not callable(keywords.reduction)
        )


def planned(
    names: tuple[str, str], target: Data, pred: Data, requests: Requests, keywords: Keywords
) -> Plan | LazyPlan:
    """The plan of any call whose rows are all there is."""
    if (
        type(pred) is np.ndarray
        or not (call := Call(names, target, pred, requests, keywords)).partitioned
    ):
        return RECENT.plan(names, target, pred, requests, keywords)
    # The categories may be a scale, and dask does not know them before it reads them.
    if keywords.reduction is not None and getattr(target, "dtype", None) == "category":
        return _computed(call)
    layout = _stand_in(call).layout
    terms = layout.terms
    unsized = any(x.metric.size_keyword and x.sizes is None for x in terms.requests)
    if keywords.reduction is None and unsized:
        raise ValueError(
            "the partitions may differ in their classes, so give sizes, as in 'top_k@1'"
        )
    if keywords.by is not None or terms.by_class or unsized or _has_sums_by_class(layout):
        return _computed(call)
    layout = replace(layout, n_steps=np.inf)
    if keywords.reduction is not None:
        return LazyPlan(layout, call)
    index, lengths = index_and_lengths(call.arrays[0])
    labels = AxisLabels({**layout.frame.labels.indexes, "sample": index})
    frame = layout.frame._replace(
        data=hollow((*layout.frame.data.shape[:-1], len(index))), labels=labels
    )
    return LazyPlan(replace(layout, frame=frame), call, lengths)


def _computed(call: Call) -> Plan:
    layout, sums = tally_of(call).total()
    return Plan(layout, call.keywords, found=sums)


def _has_sums_by_class(layout: ResultLayout) -> bool:
    return any(("mode", "classwise") in x.choices for x in layout.terms.requests)


class LazyPlan(NamedTuple):
    """For a result whose shape is known without reading any partition."""

    layout: ResultLayout
    call: Call
    lengths: Sequence[int] = ()  # of the partitions, for a table

    def values(self, tail: tuple[int, ...]) -> DuckArray:
        import dask.array as da

        if (reduction := self.call.keywords.reduction) is not None:
            return self.reduced(partial(finished, reduction == "mean", tail), tail)
        models, tables = self.layout.frame.data.shape[:-1], _each(partial(_table, tail), self.call)
        blocks = [
            da.from_delayed(table, (*models, n, *tail), float)
            for table, n in zip(tables, self.lengths, strict=True)
            if n or not any(self.lengths)
        ]
        return concatenate(blocks, len(models))

    def reduced(self, finish: Callable[[Sums], np.ndarray], tail: tuple[int, ...]) -> DuckArray:
        import dask
        import dask.array as da

        values = dask.delayed(_finished)(finish, _lazy_tally(self.call, Plan.sums))
        return da.from_delayed(values, (*self.layout.frame.data.shape, *tail), float)


def tally_of(call: Call, run: Callable[[Plan], Sums] = Plan.sums) -> Tally:
    """Read all the partitions now."""
    tally: Tally = _lazy_tally(call, run).compute()
    return tally


def _stand_in(call: Call) -> Plan:
    """A plan for no rows, with as many classes as a guess gives if the columns do not tell."""
    sides = call._replace(keywords=Keywords(), cluster=None)
    frames = [len(x.columns) for x in sides.arrays if x.ndim == 2 and len(x.columns) > 1]
    width = frames[0] if frames else stand_in_width(call.requests, call.keywords)

    def empty(x: Any) -> object:
        if not is_partitioned(x) or (x.ndim == 2 and len(x.columns) > 1):
            return getattr(x, "_meta", x)
        return np.empty((0, width)) if holds_rows(x) else np.empty(0, np.int64)

    sides, keywords = (
        sides.with_arrays(empty),
        _with_kinds(call)._replace(weights=None, where=None, class_mask=None, by=None),
    )
    return Shortcuts().plan(call.names, sides.target, sides.pred, call.requests, keywords, True)


def _with_kinds(call: Call) -> Keywords:
    """A partition may be too small to tell that a side holds labels."""
    keywords, kinds = call.keywords, {}
    if not any(str(x).startswith("binary") for x in (keywords.pred_kind, keywords.target_kind)):
        for key, side in (("target_kind", call.target), ("pred_kind", call.pred)):
            if getattr(keywords, key) is None and is_partitioned(side) and not holds_rows(side):
                kinds[key] = "labels"
    classes = None if keywords.classes is None else declared(keywords.classes)
    return keywords._replace(**kinds, classes=classes, in_batches=True)  # type: ignore[arg-type]


def _each(function: Callable[[Call], object], call: Call) -> list[Delayed]:
    bare = call._replace(keywords=_with_kinds(call))
    bare = bare.with_arrays(lambda x: ... if is_partitioned(x) else x)
    return each_partition(partial(_on_partition, function, bare), call.arrays)


def _on_partition(
    function: Callable[[Call], object], call: Call, number: int, *parts: Data
) -> object:
    """The parts take the places that are marked with `...`."""
    if not any(map(len, parts)):  # type: ignore[arg-type]
        return None
    remaining: Iterator[Data] = iter(parts)
    try:
        return function(call.with_arrays(lambda x: next(remaining) if x is ... else x))
    except ValueError as error:
        raise ValueError(f"in partition {number}, {error}") from None


def _table(tail: tuple[int, ...], call: Call) -> np.ndarray:
    plan = Shortcuts().plan(call.names, call.target, call.pred, call.requests, call.keywords)
    return plan.values(tail)


def _lazy_tally(call: Call, run: Callable[[Plan], Sums]) -> Delayed:
    import dask

    tallies = _each(partial(_tally, run), call)
    while len(tallies) > 1:
        some = (tallies[i : i + _FAN_IN] for i in range(0, len(tallies), _FAN_IN))
        tallies = [dask.delayed(_merged)(*x) for x in some]
    return dask.delayed(_or_empty)(tallies[0])


def _or_empty(tally: Tally | None) -> Tally:
    if tally is None:
        raise ValueError("the dask DataFrame has no rows")
    return tally


def _tally(run: Callable[[Plan], Sums], call: Call) -> Tally:
    return Tally(*call.batch(Shortcuts(), run))


def _merged(*tallies: Tally | None) -> Tally | None:
    """A task must not change what it is given, in case it is run again."""
    found = [x for x in tallies if x is not None]
    merge = partial(Tally.merge, name="a later partition")
    return reduce(merge, found[1:], Tally(*found[0].as_batch())) if found else None


def _finished(finish: Callable[[Sums], np.ndarray], tally: Tally) -> np.ndarray:
    return finish(tally.total()[1])
