"""`score`, and the path from arguments to a labelled result that every metric shares."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache, partial
from typing import Any, Literal, Unpack, overload

import numpy as np
import xarray as xr

from .._kernels.rowwise.planning import Settings
from .._labelled.arrays import Dims, is_lazy
from .._labelled.blocks import map_blocks, reduce_blocks
from .._labelled.pairs import Pair, read_pair
from .._labelled.results import axis, labelled_result
from .job import Job
from .options import EPS, Kind, Options, Reduction, check_keywords
from .selection import Request, check_eps, parse, request, select


@overload
def score(
    target: Any,
    pred: Any,
    metrics: Any = None,
    return_dict: Literal[False] = False,
    **options: Unpack[Options],
) -> xr.DataArray: ...
@overload
def score(
    target: Any,
    pred: Any,
    metrics: Any = None,
    return_dict: Literal[True] = ...,
    **options: Unpack[Options],
) -> dict[str, Any]: ...
def score(
    target: Any,
    pred: Any,
    metrics: Any = None,
    return_dict: bool = False,
    **options: Unpack[Options],
) -> xr.DataArray | dict[str, Any]:
    """Score predicted distributions against true ones, reading both once.

    Parameters
    ----------
    target, pred : array_like, DataFrame or DataArray
        Distributions, with the classes last unless they are labelled. Labelled inputs are matched
        by label. One's dims must contain the other's, as when ``pred`` is
        ``(model, sample, class)``.
    metrics : str, callable, list or dict, optional
        Names from :func:`list_metrics` (``"top_k@2"`` fixes a size), numldl's metric functions,
        ``functools.partial`` of those, or your own ``f(D, D_pred)``, which takes two 2-D arrays of
        probabilities and gives one value a row. A dict labels them. By default: chebyshev, clark,
        canberra, kl_divergence, cosine and intersection.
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
    dim : str or list of str, optional
        The dims to reduce. By default the target's dims and ``sample``.
    class_dim : str, optional
        By default ``"class"``, or else the last dim of the first labelled distribution.
    classes : sequence, optional
        The class labels, in the order of their scale. They name unlabelled columns.
    weights : array_like, optional
        Not negative, and broadcast over the reduced dims. A row of weight 0 has no effect.
    skipna : bool, default False
        A row with a NaN on either side scores NaN. True leaves NaN scores out of the reduction.
    target_kind, pred_kind : {"probabilities", "counts", "logits", "labels"}, optional
        What that side holds. A 1-D integer or string target beside a matrix, or a DataArray
        without the class dim, is read as labels; anything else as probabilities.
    eps : float, default 2.22e-16
        The floor of both sides, in metrics that divide or take logarithms. With 0, the
        mathematics is exact and a divergence may be infinite.
    validate : bool, default True
        Refuse probabilities that are infinite, below -1e-6, or more than 0.05 from summing to 1.

    Examples
    --------
    >>> D = [[0.5, 0.3, 0.2], [0.1, 0.1, 0.8]]
    >>> P = [[0.4, 0.4, 0.2], [0.2, 0.2, 0.6]]
    >>> score(D, P, ["chebyshev", "intersection"]).round(2).to_pandas().to_dict()
    {'chebyshev': 0.15, 'intersection': 0.85}
    >>> score(D, P, reduction=None).sizes
    Frozen({'sample': 2, 'metric': 6})
    """
    pair, job, data, dims, attrs = _evaluate(
        ("target", "pred"), target, pred, parse(metrics), options
    )
    result = labelled_result(
        data, (*dims, "metric"), pair.labels, [job.selection.metric_axis], "score", attrs
    )
    if not return_dict:
        return result
    labels = [column.label for column in job.selection.columns]
    if dims:
        return {label: result.isel(metric=i).rename(label) for i, label in enumerate(labels)}
    return dict(zip(labels, np.asarray(data).tolist(), strict=True))


def score_one(
    name: str, target: Any, pred: Any, options: Any, mode: str | None = None, sizes: Any = None
) -> xr.DataArray:
    """The body of each metric's own function."""
    wanted = _plain(name) if mode is None and sizes is None else request(name, mode, sizes)
    metric: Any = wanted.metric
    names = ("y", "y_pred") if metric.counts_labels else ("D", "D_pred")
    pair, job, data, dims, attrs = _evaluate(names, target, pred, (wanted,), options)
    attrs["greater_is_better"] = int(metric.greater_is_better)
    if wanted.mode is not None:
        attrs["mode"] = wanted.mode
    if metric.size_keyword and not isinstance(wanted.sizes, int):
        sizes = axis(metric.size_keyword, [column.formula[1] for column in job.selection.columns])
        return labelled_result(data, (*dims, sizes.dim), pair.labels, [sizes], name, attrs)
    if metric.size_keyword:
        attrs[metric.size_keyword] = wanted.sizes
    return labelled_result(data[..., 0], dims, pair.labels, (), name, attrs)


_plain = lru_cache(maxsize=None)(request)


def prepare(
    names: tuple[str, str],
    target: Any,
    pred: Any,
    requests: tuple[Request, ...],
    *,
    reduction: Reduction = "mean",
    dim: Hashable | Sequence[Hashable] | None = None,
    class_dim: Hashable | None = None,
    classes: Any = None,
    weights: Any = None,
    skipna: bool = False,
    target_kind: Kind | None = None,
    pred_kind: Kind | None = None,
    eps: float = EPS,
    validate: bool = True,
) -> tuple[Pair, Job]:
    """Check the options, align the arguments, and say what each block has to compute."""
    additive = isinstance(reduction, str) and reduction in ("mean", "sum")
    if not (additive or reduction is None or callable(reduction)):
        raise ValueError(
            "reduction must be 'mean', 'sum', None or a function that takes axis, not "
            f"{reduction!r}"
        )
    if weights is not None and not additive:
        raise ValueError(
            "weights need reduction='mean' or 'sum'. To weight a table later, use summarize."
        )
    hard = [r.label for r in requests if r.metric and r.metric.counts_labels]
    if hard and reduction != "mean":
        raise ValueError(
            f"{hard[0]} describes all the samples together, so it needs the default reduction. "
            "For a value a sample, see zero_one_loss and mean_absolute_error."
        )
    eps = eps if eps is EPS else check_eps(eps)
    kinds = (target_kind, pred_kind)
    pair = read_pair(names, target, pred, kinds, class_dim, classes, dim, weights, bool(hard))
    if not pair.dims:  # two single distributions: the engine needs an axis of rows
        pair.arrays, pair.reduced = [x[None] for x in pair.arrays], (0,)
    # Lazy tasks report positions: shipping every label to each of them would cost too much.
    indexes = {} if pair.labels.indexes and any(map(is_lazy, pair.arrays)) else pair.labels.indexes
    settings = Settings(pair.kinds, eps, bool(validate), bool(skipna))
    selection = select(requests, pair.scale.size)
    mean = reduction == "mean"
    return pair, Job(selection, settings, pair.scale, pair.reduced, mean, names, pair.dims, indexes)


def kept_dims(pair: Pair) -> Dims:
    return tuple([dim for i, dim in enumerate(pair.dims) if i not in pair.reduced])


def _evaluate(
    names: tuple[str, str], target: Any, pred: Any, requests: tuple[Request, ...], options: Any
) -> tuple[Pair, Job, Any, Dims, dict[str, Any]]:
    """The (..., column) values, their leading dims, and attrs that say how they were made."""
    if not options and _are_plain_matrices(target, pred) and all(r.metric for r in requests):
        pair, job, attrs = _prepare_plain(names, target.shape, requests)
        return pair, job, job.finish(job.sums((0,), target, pred)), (), attrs.copy()
    check_keywords(options, Options)
    pair, job = prepare(names, target, pred, requests, **options)
    reduction = options.get("reduction", "mean")
    n_columns, dims = len(job.selection.columns), kept_dims(pair)
    if isinstance(reduction, str):
        data = reduce_blocks(job.sums, pair.arrays, pair.reduced, job.n_sums, job.finish, n_columns)
    else:
        data = map_blocks(job.table, pair.arrays, n_columns)
        if reduction is not None:
            data = _reduce_table(data, pair.reduced, reduction, job.settings.skipna)
        else:
            data, dims = data if pair.dims else data[0], pair.dims
        reduction = "none" if reduction is None else getattr(reduction, "__name__", "custom")
    return pair, job, data, dims, _attrs(job, reduction)


def _are_plain_matrices(target: Any, pred: Any) -> bool:
    return (
        type(target) is type(pred) is np.ndarray
        and target.ndim == 2
        and target.shape == pred.shape
        and target.dtype.kind == pred.dtype.kind == "f"
    )


@lru_cache(maxsize=256)
def _prepare_plain(
    names: tuple[str, str], shape: tuple[int, int], requests: tuple[Request, ...]
) -> Any:
    """On small input, preparing costs as much as scoring. Here it depends on the shape alone."""
    stand_in = np.broadcast_to(0.0, shape)
    pair, job = prepare(names, stand_in, stand_in, requests)
    return pair, job, _attrs(job, "mean")


def _attrs(job: Job, reduction: str) -> dict[str, Any]:
    kinds, eps, _, skipna, _ = job.settings
    return {
        "reduction": reduction,
        "eps": eps,
        "target_kind": kinds[0],
        "pred_kind": kinds[1],
        "skipna": int(skipna),
    }


def _reduce_table(
    table: Any, axes: tuple[int, ...], reduction: Callable[..., Any], skipna: bool
) -> Any:
    """Apply a function that needs all of a column's values at once."""
    table = np.moveaxis(table, axes, range(-len(axes), 0))
    kept = table.shape[: table.ndim - len(axes)]
    rows = table.reshape(*kept, int(np.prod(table.shape[len(kept) :])))
    return map_blocks(partial(_reduce_rows, reduction, skipna), [rows], 1)[..., 0]


def _reduce_rows(
    reduction: Callable[..., Any], skipna: bool, origin: Any, rows: np.ndarray
) -> np.ndarray:
    result = np.full(rows.shape[:-1], np.nan)
    gaps = np.isnan(rows).any(axis=-1) if skipna else np.zeros(result.shape, bool)
    if rows.shape[-1] and not gaps.all():
        result[~gaps] = reduction(rows[~gaps], axis=-1)
    for index in map(tuple, np.argwhere(gaps)):
        if len(values := rows[index][~np.isnan(rows[index])]):
            result[index] = reduction(values, axis=-1)
    return result[..., None]
