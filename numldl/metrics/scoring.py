"""`score`, and the path from arguments to a labelled result that every metric shares."""

from __future__ import annotations

import math
from functools import lru_cache, partial
from typing import Literal, Unpack, cast, overload

import numpy as np
import xarray as xr

from .._checks import fits_in_memory
from .._kernels.rowwise.state import Sums
from .._labelled import direction
from .._labelled.arrays import Array, Data, computed
from .._labelled.blocks import concatenate, map_blocks
from .._labelled.results import Axis, axis, labelled_result
from .._labelled.scale import Scale
from .._labelled.several import for_each_variable
from .custom_reduction import reduce_with
from .definition import Metric
from .options import LabelOptions, Options, Settings, settings_from
from .plan import Layout, Prepared
from .requests import Metrics, Request, Requests, parse
from .selection import Selection
from .shortcut import prepare_and_run

ScoresByName = dict[str, float | xr.DataArray]


@overload
def score(
    target: Data,
    pred: Data,
    metrics: Metrics = None,
    return_dict: Literal[False] = False,
    **options: Unpack[Options],
) -> xr.DataArray: ...
@overload
def score(
    target: Data,
    pred: Data,
    metrics: Metrics = None,
    return_dict: Literal[True] = ...,
    **options: Unpack[Options],
) -> ScoresByName: ...
@for_each_variable
def score(
    target: Data,
    pred: Data,
    metrics: Metrics = None,
    return_dict: bool = False,
    **options: Unpack[Options],
) -> xr.DataArray | ScoresByName:
    """Score predicted distributions against true ones, reading both once.

    Parameters
    ----------
    target, pred : array_like, DataFrame or DataArray
        Distributions, with the classes last unless they are labelled. Labelled inputs are matched
        by label. One's dims must contain the other's, as when ``pred`` is
        ``(model, sample, class)`` or a dict of models. Datasets give a Dataset.
    metrics : str, callable, list or dict, optional
        Names from :func:`list_metrics` (``"top_k@2"`` fixes a size), numldl's metric functions,
        ``functools.partial`` of those, or your own ``f(D, D_pred)``, which takes two 2-D arrays of
        probabilities and gives one value a row, :func:`fused` or not. A dict labels them. By
        default: chebyshev, clark, canberra, kl_divergence, cosine and intersection.
    return_dict : bool, default False
        Give a dict by metric: floats, or DataArrays where dims remain. Floats from lazy input
        are computed at once.
    **options
        The keywords below, which every metric shares.

    Returns
    -------
    xarray.DataArray or dict
        The dims that were not reduced, then ``metric``. It is lazy if an input is.

    Other Parameters
    ----------------
    reduction : {"mean", "sum"}, callable or None, default "mean"
        None keeps every row. A callable takes ``axis``, as ``np.median`` does.
    dim : str, list of str or ``...``, optional
        The dims to reduce. By default the target's dims and ``sample``; ``...`` is all of them.
    by : str, array_like, Grouper or dict, optional
        Slices, as in :func:`summarize`: the result has a dim for them.
    class_dim : str, optional
        By default ``"class"``, or else the last dim, where that is not in doubt.
    classes : sequence, optional
        The class labels, in the order of their scale. They name unlabelled columns.
    weights : array_like, optional
        Not negative, and broadcast over the reduced dims. A row of weight 0 has no effect, and
        one of weight NaN is missing.
    where : array_like of bool, optional
        A row where this is False counts for nothing, whatever it holds, and is NaN in a table.
    ignore_index : label, optional
        Rows whose target is this label are left out in the same way.
    skipna : bool, default False
        A row with a NaN on either side scores NaN. True leaves NaN scores out of the reduction.
    target_kind, pred_kind : str, optional
        What that side holds: "probabilities", "counts", "logits" or "labels"; or one number a
        sample for the second of two classes, "binary" or "binary_logits". By default
        probabilities, unless it can only be labels.
    ties : {"first", "any"}, default "first"
        Which of the target's tied top classes is the true one: the first on the scale, or
        whichever was predicted.
    eps : float, default 2.22e-16
        The floor of both sides, in metrics that divide or take logarithms. With 0, the
        mathematics is exact and a divergence may be infinite.
    validate : bool, default True
        Refuse probabilities that are infinite, below -1e-6, or more than 0.05 from summing to 1,
        and divide those that miss it by less by their sum. False scores them as given.

    Examples
    --------
    >>> D = [[0.5, 0.3, 0.2], [0.1, 0.1, 0.8]]
    >>> P = [[0.4, 0.4, 0.2], [0.2, 0.2, 0.6]]
    >>> score(D, P, ["chebyshev", "intersection"]).round(2).to_pandas().to_dict()
    {'chebyshev': 0.15, 'intersection': 0.85}
    >>> score(D, P, reduction=None).sizes
    Frozen({'sample': 2, 'metric': 6})
    """
    settings = settings_from(options)
    call, sums = prepare_and_run(("target", "pred"), target, pred, parse(metrics), settings)
    data = values_of(call, sums, settings, (call.selection.n_columns,))
    return by_metric(data, call.layout, call.selection, return_dict)


def score_one(
    names: tuple[str, str], target: Data, pred: Data, requests: Requests, options: Options
) -> xr.DataArray:
    """The body of each metric's own function."""
    (request,) = requests.entries
    metric = cast(Metric, request.what)
    settings = settings_from(options, LabelOptions if metric.dims else Options)
    call, sums = prepare_and_run(names, target, pred, requests, settings)
    dims, frame, _, axes, attrs = call.layout
    attrs = {**attrs, direction.NAME: int(metric.greater_is_better)}
    own: list[Axis] = []
    tail: tuple[int, ...] = ()
    if request.choices or metric.dims or metric.size_keyword:
        own, tail = _own_dims(request, call, attrs)
        dims = (*dims, *[new.dim for new in own])
    data = values_of(call, sums, settings, tail)
    return labelled_result(
        data, dims, frame, (*axes, *own), metric.name, attrs, direction.UNTOUCHED
    )


def _own_dims(
    request: Request, call: Prepared, attrs: dict[str, object]
) -> tuple[list[Axis], tuple[int, ...]]:
    """The axes that a metric's own options add, and their shape. The rest go into `attrs`."""
    metric, scale = cast(Metric, request.what), call.layout.scale
    attrs |= {name: str(value) for name, value in request.choices}
    if metric.size_keyword and isinstance(request.sizes, int):
        attrs[metric.size_keyword] = request.sizes
    elif metric.size_keyword:
        (sizes,) = call.selection.sizes
        return [_sizes_axis(metric.size_keyword, sizes)], (len(sizes),)
    shape = (scale.size,) * len(request.class_dims)
    if metric.dims:
        del attrs[direction.NAME]
        what = f"a {metric.name.replace('_', ' ')} of {scale.size:,} classes"
        fits_in_memory(24 * math.prod(shape), what, "The other hard-label metrics need none.")
    return [axis(dim, scale.shown_index) for dim in request.class_dims], shape


@lru_cache(maxsize=64)
def _sizes_axis(dim: str, sizes: tuple[int, ...]) -> Axis:
    return axis(dim, np.array(sizes))


def by_metric(
    data: Array, layout: Layout, selection: Selection, return_dict: bool
) -> xr.DataArray | ScoresByName:
    dims, frame, scale, axes, attrs = layout
    axes = (*axes, selection.metric_axis(scale))
    result = labelled_result(
        data, (*dims, "metric"), frame, axes, "score", attrs, direction.UNTOUCHED
    )
    if not return_dict:
        return result
    labels = result.get_index("metric")
    if dims:
        return {label: result.isel(metric=i).rename(label) for i, label in enumerate(labels)}
    return dict(zip(labels, computed(data).tolist(), strict=True))


def values_of(
    call: Prepared, sums: Sums | None, settings: Settings, tail: tuple[int, ...]
) -> Array:
    """The result's values, whose columns take the shape `tail`."""
    selection, reduction, scale = call.selection, settings.reduction, call.layout.scale
    if sums is not None:
        return selection.finish(sums, reduction == "mean", scale).reshape(tail)
    if isinstance(reduction, str):
        return call.reduced(partial(_finish, selection, reduction == "mean", scale, tail), tail)
    if reduction is None:
        pairs = zip(call.plans, call.arrays, strict=True)
        values = concatenate(
            [map_blocks(plan.table, own, selection.n_columns) for plan, own in pairs]
        )
    else:
        values = reduce_with(reduction, call, settings.skipna)
    return values if tail else values[..., 0]


def _finish(
    selection: Selection, mean: bool, scale: Scale, tail: tuple[int, ...], sums: Sums
) -> np.ndarray:
    values = selection.finish(sums, mean, scale)
    return values.reshape(values.shape[:-1] + tail)
