"""Intervals for any metric. The input is read once, and leaves sums for each of its units."""

import math
from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple, Unpack

import numpy as np
import xarray as xr

from .._blocks import Origin
from .._checks import number, whole_number
from .._input.arrays import Data, Labelled
from .._input.keywords import RowKeywords, call_of
from .._kernels.intervals import Reason
from .._kernels.resampling import buckets_of
from .._kernels.ties import gaps
from .._output.direction import record_of
from .._output.public import public
from .._output.ranges import UNTOUCHED
from .._output.results import DIRECTION, axis, labelled_result
from ..datasets._random import RandomState
from ..scoring.plan.clusters import Cluster, read_clusters
from ..scoring.plan.planning import Plan, plan_for
from ..scoring.request.parse import Average, Metrics, parse
from ..scoring.request.terms import SCORES
from ..scoring.run.groups import Grouping
from ..scoring.state.layout import ResultLayout, Totals
from ..scoring.state.sums import Sums
from ..scoring.stream.batches import Stream
from ..scoring.stream.partitions import in_partitions, tally_of
from ._baselines import among_models, is_a_prediction, parts_for
from ._jackknife import Contrast, are_means, estimated
from ._tables import apart_from_baseline
from ._uncertainty import Bounds, along_last, conclusions, explanation
from .skill import skill_of

_STATISTICS = ["estimate", "sem", "ci_low", "ci_high", "p_value"]
_MOST_RESAMPLES = 1_000_000
_MOST_UNITS, _MOST_BUCKETS, _FEWEST_BUCKETS = 10_000, 4000, 32
_MOST_RANKED = 100  # units, for a metric that ranks the rows again without each
_STATE_BYTES = 1 << 24


@public()
def bootstrap(
    target: Data,
    pred: Data,
    metrics: Metrics = None,
    *,
    average: Average = "auto",
    baseline: Hashable | Data | None = None,
    skill: bool = False,
    cluster: Cluster = None,
    n_resamples: int = 2000,
    confidence: float = 0.95,
    random_state: RandomState = None,
    **options: Unpack[RowKeywords],
) -> xr.DataArray:
    """Confidence intervals for any metrics, and tests of their differences from a baseline.

    :doc:`/intervals` gives the method and how often it is right. The input is read once. Past
    10,000 rows or clusters, those are dealt at random into 4,000 buckets, so that the memory
    does not grow with the rows. There are fewer if the sums are large, and 100 for a metric that
    ranks the rows.

    Parameters
    ----------
    target, pred, metrics, average
        As in :func:`score`.
    baseline : label or array_like, optional
        One of the models, or another prediction. The result is then each other model's difference
        from it, over the rows that both have. It broadcasts over dims that it lacks. It has the
        ``pred_kind`` too, unless its rows are plainly probabilities, as a climatology's are.
    skill : bool, default False
        Give the :func:`skill_score` against the baseline, and not the difference. As there,
        ``skipna`` is then True by default.
    cluster : str, array_like, Grouper, list, dict, int or False, optional
        As in :func:`summarize`.
    n_resamples : int, default 2000
        How many measure the bias of a metric that is no mean over rows, up to a million.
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
        baseline the two-sided p_value. Where the data support no interval it is NaN, and the
        attribute ``no_interval`` says why. It is lazy if an input is.

    Examples
    --------
    >>> y, guess = [0, 1, 2] * 30, [0, 1, 1] * 30
    >>> bootstrap(y, guess, "accuracy", random_state=0).values.round(1)
    array([[0.7, 0. , 0.6, 0.8]])
    """
    given: dict[str, Any] = {"skipna": bool(skill), **options, "cluster": cluster}
    if is_a_prediction(baseline):
        pred, given["pred_kind"] = among_models(pred, baseline, given.get("pred_kind"))
        baseline = "baseline"
    how = IntervalOptions.checked(baseline, skill, n_resamples, confidence, random_state)
    requests = parse(metrics, average)
    call = call_of(("target", "pred"), target, pred, given)
    call = call._replace(keywords=call.keywords._replace(baseline=how.baseline_label))
    if in_partitions(call) and (cluster is False or not isinstance(cluster, int | np.integer)):
        tally = tally_of(call, Stream(requests, True, how.sums))
        return how.of(tally.total(units=True), tally.weighted_rows)
    plan = plan_for(call, requests)
    n_rows = math.prod(map(plan.rows.frame.size, plan.rows.reduced))
    plan = plan.by([_units(plan, cluster, how.seed)])
    return how.of(plan, n_rows if "weights" in call.along else None)


class IntervalOptions(NamedTuple):
    """What is asked of the units' sums."""

    baseline: Hashable | None
    skill: bool
    n_resamples: int
    confidence: float
    seed: int

    @classmethod
    def checked(
        cls,
        baseline: object,
        skill: bool,
        n_resamples: int,
        confidence: float,
        random_state: RandomState,
    ) -> IntervalOptions:
        if skill and baseline is None:
            raise ValueError(
                "skill is measured against a baseline: pass one, as a label or an array"
            )
        return cls(
            baseline,
            skill,
            whole_number(n_resamples, "n_resamples", 2, _MOST_RESAMPLES),
            number(confidence, "confidence", 0, 1, "()"),
            int(np.random.default_rng(random_state).integers(1 << 62)),
        )

    @property
    def baseline_label(self) -> Hashable | None:
        return self.baseline.item() if isinstance(self.baseline, xr.DataArray) else self.baseline

    def position_in(self, layout: ResultLayout) -> int | None:
        """The baseline's, among the models."""
        if self.baseline is None:
            return None
        if "model" not in layout.dims:
            raise ValueError("baseline names a model, so pred must be a dict or have a dim 'model'")
        return apart_from_baseline(layout.frame, self.baseline, "model")[1]

    def sums(self, plan: Plan) -> Sums:
        return plan.sums(parts_for(plan, self.position_in(plan.layout), self.skill))

    def of(self, plan: Plan | Totals, n_rows: int | None) -> xr.DataArray:
        """The last dim of its sums is that of the units. `n_rows` is given if they have weights."""
        layout, at = plan.layout, self.position_in(plan.layout)
        frame, dims = layout.frame, layout.dims
        attrs = dict(layout.attrs, confidence=self.confidence, n_resamples=self.n_resamples)
        metric_axis, bounds, names = layout.metrics(), _bounds(layout), _STATISTICS
        contrast: Contrast = _difference
        if at is None:
            contrast, names = _alone, names[:-1]
        else:
            frame, _, attrs["baseline"] = apart_from_baseline(frame, self.baseline, "model")
            bounds = bounds.of_difference()
        if self.skill:
            metric_axis = layout.metrics(better=True)
            contrast, bounds = skill_of, Bounds(np.array(-np.inf), np.array(1.0), False)
        finish = partial(_statistics, contrast, bounds, self, n_rows, len(layout.axes))
        apart = isinstance(plan, Plan) and len(plan.jobs) > 1  # then the baseline's job is skipped
        if isinstance(plan, Plan):
            parts = [
                x for i, x in enumerate(parts_for(plan, at, self.skill)) if i != at or not apart
            ]
            data = plan.reduced(finish, (layout.terms.n_columns, len(_STATISTICS) + 1), parts)
        else:
            data = finish(plan.sums)
        if at is not None and not apart:
            position = dims.index("model")
            data = np.take(data, np.delete(np.arange(data.shape[position]), at), position)
        attrs |= record_of(metric_axis.coords[DIRECTION].attrs, dims)
        return labelled_result(
            data[..., : len(names)],
            (*dims, "metric", "statistic"),
            frame,
            (*layout.axes, metric_axis, axis("statistic", names)),
            "skill" if self.skill else "score",
            attrs | explanation(data[..., -1], max(Reason)),
            UNTOUCHED,
        )


def _bounds(layout: ResultLayout) -> Bounds:
    terms, n_steps = layout.terms, layout.scale.n_steps
    ends = [x.bounds(n_steps) if layout.bounded else [-np.inf, np.inf] for x in terms.requests]
    low, high = np.repeat(ends, terms.widths, 0).T
    return Bounds(low, high, are_means(terms))


def _units(plan: Plan, cluster: Cluster, seed: int) -> Grouping:
    """What is independent: rows or clusters, or if they are many, random buckets of them."""
    rows, most = plan.rows, _MOST_RANKED if plan.layout.terms.rankings else _MOST_UNITS
    sizes = [rows.frame.size(dim) if dim in rows.reduced else 1 for dim in rows.dims]
    strides = {axis: math.prod(sizes[axis + 1 :]) for axis in rows.axes}
    keys, n = Labelled("row", np.zeros((), np.int64), ()), math.prod(sizes)
    if clusters := read_clusters(cluster, rows, plan.groupings):
        (keys, n), strides = clusters, {}
    most = min(most, max(_FEWEST_BUCKETS, _STATE_BYTES // max(plan.state_bytes, 1)))
    n_buckets = min(most, _MOST_BUCKETS) if n > most else None
    locate = partial(_unit_of, strides, seed, n_buckets)
    return Grouping("unit", range(n_buckets or n), keys, locate)


def _unit_of(
    strides: dict[int, int],
    seed: int,
    n_buckets: int | None,
    origin: Origin,
    shape: Sequence[int],
    keys: np.ndarray,
) -> np.ndarray:
    for i, stride in strides.items():
        numbers = np.arange(origin[i] * stride, (origin[i] + shape[i]) * stride, stride or 1)
        keys = keys + numbers.reshape(-1, *[1] * (len(shape) - i))
    return keys if n_buckets is None else buckets_of(keys, seed, n_buckets)


def _alone(scores: np.ndarray) -> np.ndarray:
    return scores[0]


def _difference(scores: np.ndarray) -> np.ndarray:
    return gaps(scores[0], scores[1])


def _statistics(
    contrast: Contrast,
    bounds: Bounds,
    how: IntervalOptions,
    n_rows: float | None,
    n_keys: int,
    sums: Sums,
) -> np.ndarray:
    """(..., column, statistic), and last the `Reason`."""
    if n_rows is not None:
        n_rows /= max(1, math.prod(sums.arrays[SCORES].shape[-3 - n_keys : -3]))
    estimate, reason = estimated(sums, contrast, ~how.seed, how.n_resamples, n_rows)
    low, high, p_value, reason = conclusions(how.confidence, estimate, bounds, reason)
    sem = np.where(reason > Reason.NO_SPREAD, np.nan, estimate.sem)
    return along_last([estimate.value, sem, low, high, p_value, reason])
