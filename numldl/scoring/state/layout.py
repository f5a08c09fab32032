"""Labelling the values of a call: their dims, coordinates and attributes."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from ..._blocks import DuckArray, compute
from ..._checks import fits_in_memory
from ..._input.align import only_along, shape_only
from ..._input.arrays import NO_LABELS, Dims, Labelled
from ..._input.inputs import MatchedInputs
from ..._input.keywords import DEFAULTS, Keywords, Reduction, given_kind
from ..._input.scale import MOST_CACHED, Scale
from ..._output.direction import OF_ONE_METRIC, of_metrics, record_of
from ..._output.ranges import RANGE, UNTOUCHED, range_text
from ..._output.results import DIRECTION, Axis, Labeller, axis, labeller
from ..request.parse import Request
from ..request.terms import Terms, terms_of
from .sums import Sums

type ScoresByName = dict[str, float | xr.DataArray]

_ALWAYS_SHOWN = ("eps", "ties")  # a result names the other options only if they were given


@dataclass
class ResultLayout:
    """All that labels a call's result. It holds none of the input's values."""

    terms: Terms
    scale: Scale
    reduction: Reduction
    frame: Labelled  # has the input's labels along the dims that are kept
    dims: Dims  # those dims, and then the slices
    attrs: Mapping[str, object]
    samples: Dims  # the input's dims whose entries are samples
    bounded: bool  # whether the values must lie in their metrics' ranges
    axes: Sequence[Axis] = ()  # of the slices
    n_steps: float | None = None  # of the scale, if `scale` only stands in for it

    def by(self, slices: Mapping[Hashable, pd.Index]) -> ResultLayout:
        axes = [*self.axes, *map(axis, slices, slices.values(), strict=True)]
        return replace(self, dims=(*self.dims, *slices), axes=axes)

    def of(self, requests: Iterable[Request]) -> ResultLayout:
        """The layout of other requests on the same rows."""
        return replace(self, terms=terms_of(tuple(requests), self.terms.width))

    def labeller(
        self,
        axes: Sequence[Axis],
        name: Hashable,
        attrs: Mapping[str, object] = frozendict(),
        better: bool | None = None,
    ) -> Labeller:
        """What labels data that have `dims` and then more `axes`. `better` is their direction."""
        dims = self.dims + tuple([new.dim for new in axes])
        attrs = {**self.attrs, **attrs}
        if better is not None:
            axes = (*axes, OF_ONE_METRIC[better])
            attrs[DIRECTION] = int(better)
        for new in axes:
            if DIRECTION in new.coords:
                attrs |= record_of(new.coords[DIRECTION].attrs, dims)
        return labeller(dims, self.frame, (*self.axes, *axes), name, attrs, UNTOUCHED)

    @cached_property
    def of_all_metrics(self) -> Labeller:
        return self.labeller([self.metrics()], "score", self._ranges(of_one=False))

    @cached_property
    def of_one_metric(self) -> Labeller:
        """What labels data that end in `one_metric_shape`. Options without a dim are attributes."""
        (request,), (sizes,) = self.terms.requests, self.terms.sizes
        metric = request.metric
        attrs: dict[str, object] = {name: str(value) for name, value in request.choices}
        axes = [axis(dim, self.scale.shown_index) for dim in request.class_dims]
        if metric.size_keyword and isinstance(request.sizes, int):
            attrs[metric.size_keyword] = request.sizes
        elif metric.size_keyword:
            axes.append(_sizes_axis(metric.size_keyword, sizes))
        if metric.dims:
            return self.labeller(axes, request.label, attrs)
        attrs |= self._ranges(of_one=True)
        return self.labeller(axes, request.label, attrs, metric.greater_is_better)

    @cached_property
    def one_metric_shape(self) -> tuple[int, ...]:
        (request,), (sizes,) = self.terms.requests, self.terms.sizes
        if sizes and not isinstance(request.sizes, int):
            return (len(sizes),)
        if request.metric.dims:
            what = f"a {request.label.replace('_', ' ')} of {self.scale.size:,} classes"
            mend = "The other hard-label metrics need none."
            fits_in_memory(3 * self.terms.state_bytes, what, mend)
        return (self.scale.size,) * len(request.class_dims)

    def by_name(self, data: DuckArray) -> ScoresByName:
        result = self.of_all_metrics(data)
        labels = result.get_index("metric")
        if self.dims:
            return {label: result.isel(metric=i).rename(label) for i, label in enumerate(labels)}
        return dict(zip(labels, compute(data).tolist(), strict=True))

    def metrics(self, better: bool | None = None) -> Axis:
        """The dim `metric`, with each one's direction unless all have one."""
        if self.terms.by_class:
            return _metric_axis.__wrapped__(self.terms, self.scale.shown_index, better)
        return _metric_axis(self.terms, (), better)

    def _ranges(self, of_one: bool) -> dict[str, object]:
        n_steps = self.n_steps or self.scale.n_steps
        return {RANGE: _ranges(self.terms, n_steps, self.dims, of_one)} if self.bounded else {}


def layout_of(
    inputs: MatchedInputs, terms: Terms, scale: Scale, keywords: Keywords
) -> ResultLayout:
    reduction, rows = keywords.reduction, inputs.rows
    # A floor that adds noticeable mass can take a score out of its range.
    slight_floor = terms.most_eps * scale.size <= 1e-6
    bounded = keywords.validate and reduction in ("mean", None) and slight_floor
    dims = rows.dims if reduction is None else rows.kept
    frame = only_along(rows.frame, dims)
    attrs = _attrs(inputs, terms, keywords)
    is_plain = frame.labels is NO_LABELS and scale.labels is None and scale.size <= MOST_CACHED
    if is_plain and not callable(reduction):
        return _plain_layout(
            terms,
            scale,
            reduction,
            frame.data.shape,
            dims,
            frozendict(attrs),
            inputs.samples,
            bounded,
        )
    return ResultLayout(terms, scale, reduction, frame, dims, attrs, inputs.samples, bounded)


@lru_cache(maxsize=256)
def _plain_layout(
    terms: Terms,
    scale: Scale,
    reduction: Reduction,
    shape: tuple[int, ...],
    dims: Dims,
    attrs: frozendict[str, object],
    samples: Dims,
    bounded: bool,
) -> ResultLayout:
    """Calls without labels share one, and so share the template that labels their results."""
    frame = Labelled("the rows", shape_only(shape), dims)
    return ResultLayout(terms, scale, reduction, frame, dims, attrs, samples, bounded)


def _attrs(inputs: MatchedInputs, terms: Terms, keywords: Keywords) -> dict[str, object]:
    """How a result was made."""
    given = keywords.reduction
    reduction = getattr(given, "__name__", "custom") if callable(given) else given
    target_kinds = dict.fromkeys([given_kind(target.kind) for target, _ in inputs.pairs])
    pred_kinds = dict.fromkeys([given_kind(pred.kind) for _, pred in inputs.pairs])
    attrs: dict[str, object] = {
        "reduction": reduction or "none",
        "target_kind": ", ".join(target_kinds),
        "pred_kind": ", ".join(pred_kinds),
        "class_dim": str(inputs.class_dim),
        "skipna": int(keywords.skipna),
    }
    for name, value in keywords.formula._asdict().items():
        if name in _ALWAYS_SHOWN or value != getattr(DEFAULTS.formula, name):
            attrs[name] = value
    choices = [choice for request in terms.requests for choice in request.choices]
    averages = {str(value) for name, value in choices if name == "average"}
    if averages:
        attrs["average"] = ", ".join(sorted(averages))
    return attrs


class Totals(NamedTuple):
    """The sums of all the rows of a call or a stream. It is an `Evaluation`."""

    layout: ResultLayout
    sums: Sums

    def values(self, tail: tuple[int, ...]) -> np.ndarray:
        return self.sums.finish(self.layout.reduction == "mean", tail)

    def reduce_with(
        self, finish: Callable[[Sums], np.ndarray], tail: tuple[int, ...]
    ) -> np.ndarray:
        return finish(self.sums)

    def totals(self) -> Totals:
        return self

    def of(self, requests: Iterable[Request]) -> Totals:
        """The totals of some of its requests."""
        requests = tuple(requests)
        if requests == self.layout.terms.requests:
            return self
        sums = self.sums.of(requests)
        return Totals(replace(self.layout, terms=sums.terms), sums)


@lru_cache(maxsize=256)
def _metric_axis(terms: Terms, classes: Sequence[object], of_all: bool | None) -> Axis:
    columns = terms.columns(classes)
    labels = [label for label, _ in columns]
    better = [of_all or request.metric.greater_is_better for _, request in columns]
    return axis("metric", labels, of_metrics(labels, better))


@lru_cache(maxsize=64)
def _sizes_axis(dim: str, sizes: tuple[int, ...]) -> Axis:
    return axis(dim, np.array(sizes))


@lru_cache(maxsize=256)
def _ranges(terms: Terms, n_steps: float, dims: Dims, of_one: bool) -> str:
    """The text of the attribute: each metric's range for any number of classes, and for these."""
    ranges = {label: x.bounds(math.inf) + x.bounds(n_steps) for label, x in terms.columns(())}
    if of_one:
        ranges = {"": next(iter(ranges.values()))}
    return range_text(ranges, dims)
