"""Labelling the values of a call: their dims, coordinates and attributes."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import pandas as pd
import xarray as xr

from ..._blocks import DuckArray, computed
from ..._checks import fits_in_memory
from ..._input.arrays import Dims, Labelled
from ..._input.scale import Scale
from ..._output.direction import OF_ONE_METRIC, RANGE, UNTOUCHED, of_metrics, range_text
from ..._output.results import DIRECTION, Axis, axis, labelled_result
from ..request.terms import Terms

ScoresByName = dict[str, float | xr.DataArray]


@dataclass
class ResultLayout:
    """All that labels a call's result. It holds none of the input's values."""

    terms: Terms
    scale: Scale
    frame: Labelled  # has the input's labels along the dims that are kept
    dims: Dims  # those dims, and then the slices
    axes: Sequence[Axis]  # of the slices
    attrs: Mapping[str, object]
    samples: Dims  # the input's dims whose entries are samples
    bounded: bool  # whether the values must lie in their metrics' ranges
    n_steps: float | None = None  # of the scale, if `scale` only stands in for it
    _one_metric: tuple[list[Axis], dict[str, object]] | None = None

    def by(self, slices: Mapping[Hashable, pd.Index]) -> "ResultLayout":
        axes = [*self.axes, *map(axis, slices, slices.values())]
        return replace(self, dims=(*self.dims, *slices), axes=axes, _one_metric=None)

    def labelled(
        self,
        data: DuckArray,
        axes: Sequence[Axis],
        name: Hashable,
        attrs: Mapping[str, object] = {},
        better: bool | None = None,
    ) -> xr.DataArray:
        """Label data that have `dims` and then the dims of more `axes`. `better` is a direction."""
        dims, attrs = self.dims + tuple([new.dim for new in axes]), {**self.attrs, **attrs}
        if better is not None:
            axes, attrs[DIRECTION] = (*axes, OF_ONE_METRIC[better]), int(better)
        return labelled_result(data, dims, self.frame, (*self.axes, *axes), name, attrs, UNTOUCHED)

    def by_metric(self, data: DuckArray, return_dict: bool = False) -> xr.DataArray | ScoresByName:
        attrs = {RANGE: self._ranges[0]} if self.bounded else {}
        result = self.labelled(data, [self.metrics()], "score", attrs)
        if not return_dict:
            return result
        labels = result.get_index("metric")
        if self.dims:
            return {label: result.isel(metric=i).rename(label) for i, label in enumerate(labels)}
        return dict(zip(labels, computed(data).tolist(), strict=True))

    def of_one_metric(self, data: DuckArray) -> xr.DataArray:
        """Label data that end in `one_metric_shape`."""
        self._one_metric = self._one_metric or self._of_options()
        (axes, attrs), (request,) = self._one_metric, self.terms.requests
        better = None if request.metric.dims else request.metric.greater_is_better
        return self.labelled(data, axes, request.label, attrs, better)

    def metrics(self, better: bool | None = None) -> Axis:
        """The dim `metric`, with each one's direction unless all have one."""
        if self.terms.by_class:
            return _metric_axis.__wrapped__(self.terms, self.scale.shown_index, better)
        return _metric_axis(self.terms, (), better)

    @property
    def one_metric_shape(self) -> tuple[int, ...]:
        (request,), (sizes,) = self.terms.requests, self.terms.sizes
        if sizes and not isinstance(request.sizes, int):
            return (len(sizes),)
        if not self.terms.by_class:
            return ()
        if request.metric.dims:
            what = f"a {request.label.replace('_', ' ')} of {self.scale.size:,} classes"
            fits_in_memory(
                3 * self.terms.state_bytes, what, "The other hard-label metrics need none."
            )
        return (self.scale.size,) * len(request.class_dims)

    @property
    def _ranges(self) -> tuple[str, str]:
        return _ranges(self.terms, self.n_steps or self.scale.n_steps, self.dims)

    def _of_options(self) -> tuple[list[Axis], dict[str, object]]:
        """The axes that a metric's options add. The other options become attributes."""
        (request,), (sizes,) = self.terms.requests, self.terms.sizes
        metric, attrs = request.metric, dict[str, object]((k, str(x)) for k, x in request.choices)
        axes = [axis(dim, self.scale.shown_index) for dim in request.class_dims]
        if metric.size_keyword and isinstance(request.sizes, int):
            attrs[metric.size_keyword] = request.sizes
        elif metric.size_keyword:
            axes.append(_sizes_axis(metric.size_keyword, sizes))
        if self.bounded and not metric.dims:
            attrs[RANGE] = self._ranges[1]
        return axes, attrs


@lru_cache(maxsize=256)
def _metric_axis(terms: Terms, classes: Sequence[object], of_all: bool | None) -> Axis:
    columns = terms.columns(classes)
    better = of_metrics([of_all or request.metric.greater_is_better for _, request in columns])
    return axis("metric", [label for label, _ in columns], better)


@lru_cache(maxsize=64)
def _sizes_axis(dim: str, sizes: tuple[int, ...]) -> Axis:
    return axis(dim, np.array(sizes))


@lru_cache(maxsize=256)
def _ranges(terms: Terms, n_steps: float, dims: Dims) -> tuple[str, str]:
    """The text of all the metrics' ranges, and that of the first one's."""
    ranges = {label: x.bounds(math.inf) + x.bounds(n_steps) for label, x in terms.columns(())}
    return range_text(ranges, dims), range_text({"": next(iter(ranges.values()))}, dims)
