"""Intervals for any metric. The input is read once, and its units' sums are what is resampled."""

from __future__ import annotations

import math
import warnings
from collections.abc import Hashable
from functools import partial, reduce
from typing import NamedTuple, Unpack

import numpy as np
import xarray as xr

from .._checks import fits_in_memory, number, whole_number
from .._kernels.resampling import buckets_of, resample_counts
from .._kernels.rowwise.labels import Lookup
from .._kernels.rowwise.state import Sums
from .._kernels.ties import gaps
from .._labelled import direction
from .._labelled.align import only_along
from .._labelled.arrays import Array, Data, is_lazy
from .._labelled.blocks import Part, cut, map_blocks, reduce_blocks
from .._labelled.containers import is_models
from .._labelled.faults import Origin
from .._labelled.groups import By, read_clusters
from .._labelled.results import axis, labelled_result
from .._labelled.scale import Scale
from .._labelled.several import for_each_variable
from ..datasets._random import RandomState
from ..metrics.options import TotalOptions, settings_from
from ..metrics.plan import Plan, prepare
from ..metrics.requests import Metrics, parse
from ..metrics.selection import Selection
from ._tables import apart_from_baseline

_MOST_UNITS, _FEWEST_BUCKETS = 10_000, 1_000
_STATE_BYTES = 1 << 27
_PIECE = 1 << 19  # rows whose buckets are held at a time


class _Units(NamedTuple):
    """What is resampled: rows or clusters, or where they are many, random buckets of them."""

    n: int
    bucketed: bool
    seed: int
    strides: tuple[int, ...] | None  # from a row's index to its number; None if there are clusters


@for_each_variable
def bootstrap(
    target: Data,
    pred: Data,
    metrics: Metrics = None,
    *,
    baseline: Hashable | Data | None = None,
    cluster: By | None = None,
    n_resamples: int = 2000,
    confidence: float = 0.95,
    random_state: RandomState = None,
    **options: Unpack[TotalOptions],
) -> xr.DataArray:
    """Percentile intervals for any metrics, from resamples of the rows or of whole clusters.

    The input is read once. Past 10,000 rows or clusters, those are dealt at random into so many
    buckets, whose sums are resampled: the memory does not grow with the rows.

    Parameters
    ----------
    target, pred, metrics
        As in :func:`score`.
    baseline : label or array_like, optional
        One of the models, or another prediction. The result is then each other model's difference
        from it, on the same resamples.
    cluster : str or array_like, optional
        As in :func:`summarize`.
    n_resamples : int, default 2000
        How many. Those on which a metric is undefined are left out.
    confidence : float, default 0.95
        The level of the interval.
    random_state : int or numpy.random.Generator, optional
        For a repeatable draw, which chunks do not change.
    **options
        The keywords of :func:`score`, but ``reduction``.

    Returns
    -------
    xarray.DataArray
        The dims of :func:`score`, then ``statistic``: estimate, sem, ci_low and ci_high, and with a
        baseline the two-sided p_value. It is lazy if an input is.

    Examples
    --------
    >>> y, guess = [0, 1, 2] * 30, [0, 1, 1] * 30
    >>> bootstrap(y, guess, "accuracy", random_state=0).values.round(1)
    array([[0.7, 0. , 0.6, 0.8]])
    """
    n_resamples = whole_number(n_resamples, "n_resamples", 2)
    confidence = number(confidence, "confidence", 0, 1, "()")
    if isinstance(baseline, dict | list) or len(getattr(baseline, "shape", ())):
        models: dict[Hashable, object] = dict(pred) if is_models(pred) else {"pred": pred}  # type: ignore[arg-type]
        if "baseline" in models:
            raise ValueError(
                "pred has a model named 'baseline' already: pass that name as baseline"
            )
        pred, baseline = models | {"baseline": baseline}, "baseline"
    call = prepare(
        ("target", "pred"), target, pred, parse(metrics), settings_from(options, TotalOptions)
    )
    selection, (dims, frame, scale, axes, attrs), first = call.selection, call.layout, call.plans[0]
    rows = call.rows
    reduced, extra = tuple(rows[i] for i in first.axes), list[Array]()
    sizes = [frame.size(dim) if dim in reduced else 1 for dim in rows]
    n, strides = (
        math.prod(sizes),
        tuple(math.prod(sizes[i + 1 :]) * (d in reduced) for i, d in enumerate(rows)),
    )
    if cluster is not None:
        clusters, n = read_clusters(cluster, frame, reduced, reduced)
        extra = [clusters.arranged((*rows, None))]
    unit_bytes = selection.state_bytes * (first.reader.n_slices or 1)
    most = min(_MOST_UNITS, max(_FEWEST_BUCKETS, _STATE_BYTES // unit_bytes))
    seed = int(np.random.default_rng(random_state).integers(1 << 62))
    units = _Units(min(n, most), n > most, seed, None if extra else strides)
    fits_in_memory(
        3 * units.n * unit_bytes, "the sums of the units", "Use fewer slices or classes."
    )

    parts = [
        Part(
            partial(_run, plan, units),
            [*own, *(x[i % len(x) :][:1] if len(call.plans) > 1 else x for x in extra)],
        )
        for i, (plan, own) in enumerate(zip(call.plans, call.arrays, strict=True))
    ]
    finish = partial(_resampled, selection, scale, units, first.reader.n_slices, n_resamples)
    tail = call.shape_with((selection.n_columns, 1 + n_resamples))
    values = reduce_blocks(parts, first.axes, Sums.merge, finish, tail, float, units.n * unit_bytes)
    names = ["estimate", "sem", "ci_low", "ci_high"]
    attrs = {**attrs, "confidence": confidence, "n_resamples": n_resamples}
    arrays = [values]
    if baseline is not None:
        if "model" not in dims:
            raise ValueError("baseline names a model, so pred must be a dict or have a dim 'model'")
        kept = tuple(dim for dim in dims if dim in rows)
        frame, at, attrs["baseline"] = apart_from_baseline(
            only_along(frame, kept), baseline, "model"
        )
        models_axis = dims.index("model")
        others = np.delete(np.arange(values.shape[models_axis]), at)
        values = values.rechunk({models_axis: -1}) if is_lazy(values) else values  # type: ignore[attr-defined]
        arrays = [np.take(values, chosen, models_axis) for chosen in (others, [at])]
        names.append("p_value")
    data = map_blocks(partial(_statistics, confidence), arrays, len(names))
    axes = (*axes, selection.metric_axis(scale), axis("statistic", names))
    dims = (*dims, "metric", "statistic")
    return labelled_result(data, dims, frame, axes, "score", attrs, direction.UNTOUCHED)


def _run(plan: Plan, units: _Units, origin: Origin, *blocks: np.ndarray) -> Sums:
    """The sums by slice and unit."""
    shape = np.broadcast_shapes(*(x.shape[:-1] for x in blocks))
    longest = max(plan.axes, key=shape.__getitem__, default=None)
    if longest is None:
        return _run_piece(plan, units, origin, blocks)
    step = max(1, _PIECE * shape[longest] // max(1, math.prod(shape[i] for i in plan.axes)))

    def piece(start: int) -> Sums:
        index = [
            slice(start, start + step) if i == longest else slice(None) for i in range(len(shape))
        ]
        own = tuple(x + start * (i == longest) for i, x in enumerate(origin))
        return _run_piece(plan, units, own, tuple(cut(x, index) for x in blocks))

    return reduce(Sums.merge, map(piece, range(0, max(shape[longest], 1), step)))


def _run_piece(plan: Plan, units: _Units, origin: Origin, blocks: tuple[np.ndarray, ...]) -> Sums:
    if units.strides is None:
        keys, blocks = blocks[-1], blocks[:-1]
    else:
        shape = np.broadcast_shapes(*(x.shape[:-1] for x in blocks))
        keys = np.zeros((1,) * (len(shape) + 1), np.int64)
        for i in plan.axes:
            numbers = np.arange(origin[i], origin[i] + shape[i]) * units.strides[i]
            keys = keys + numbers.reshape(-1, *[1] * (len(shape) - i))
    keys, reader = buckets_of(keys, units.seed, units.n) if units.bucketed else keys, plan.reader
    if reader.n_slices is not None:
        slices = reader.slices.positions(blocks[2 + reader.extras.index("slices")])
        keys = np.where(slices < reader.n_slices, slices, -1).astype(np.int64) * units.n + keys
    # These `slices` come last, so they replace any others.
    n_slices = (1 if reader.n_slices is None else reader.n_slices) * units.n
    reader = reader._replace(extras=(*reader.extras, "slices"), slices=Lookup(), n_slices=n_slices)
    return plan._replace(reader=reader).run(origin, *blocks, keys)


def _resampled(
    selection: Selection,
    scale: Scale,
    units: _Units,
    n_slices: int | None,
    n_resamples: int,
    sums: Sums,
) -> np.ndarray:
    """(..., column, the estimate and then each resample)."""
    axis = sums.scores.ndim - 2
    split = (units.n,) if n_slices is None else (n_slices, units.n)

    def by_unit(x: np.ndarray) -> np.ndarray:
        x = x.reshape(*x.shape[:axis], *split, *x.shape[axis + 1 :])
        return np.ascontiguousarray(np.moveaxis(x, axis + len(split) - 1, 0))

    sums = sums.map(by_unit)
    found = [selection.finish(sums.map(partial(_weighted, np.ones((1, units.n)))), True, scale)]
    for first in range(0, n_resamples, 128):
        counts = resample_counts(first, min(128, n_resamples - first), ~units.seed, units.n)
        found.append(selection.finish(sums.map(partial(_weighted, counts)), True, scale))
    return np.moveaxis(np.concatenate(found), 0, -1)


def _weighted(counts: np.ndarray, x: np.ndarray) -> np.ndarray:
    flat = x.reshape(len(x), math.prod(x.shape[1:]))
    if np.isfinite(flat).all():
        result = counts @ flat
    else:  # a unit that is not drawn adds nothing, not 0 times infinity
        result = counts @ np.where(np.isfinite(flat), flat, 0)
        for special, found in (
            (np.inf, flat == np.inf),
            (-np.inf, flat == -np.inf),
            (np.nan, np.isnan(flat)),
        ):
            with np.errstate(invalid="ignore"):
                result[counts @ found > 0] += special
    return result.reshape(len(counts), *x.shape[1:])


def _statistics(
    confidence: float, origin: Origin, values: np.ndarray, baseline: np.ndarray | None = None
) -> np.ndarray:
    values = values if baseline is None else gaps(values, baseline)
    estimate, draws = values[..., 0], np.where(np.isnan(values[..., :1]), np.nan, values[..., 1:])
    levels = [(1 - confidence) / 2, (1 + confidence) / 2]
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # on NaN and infinity
        low, high = np.nanquantile(
            draws, levels, axis=-1, method="linear" if not np.isinf(draws).any() else "nearest"
        ).reshape(2, *estimate.shape)
        statistics = [estimate, np.nanstd(draws, axis=-1, ddof=1), low, high]
    if baseline is not None:
        rarer = np.minimum((draws <= 0).sum(-1), (draws >= 0).sum(-1))
        p_value = np.minimum(1, 2 * (rarer + 1) / ((~np.isnan(draws)).sum(-1) + 1))
        statistics.append(np.where(np.isnan(estimate), np.nan, p_value))
    return np.stack(statistics, axis=-1)
