"""Intervals and tests for any metric, straight from the predictions."""

import math
from collections.abc import Hashable
from functools import partial
from typing import Any, Unpack

import numpy as np
import xarray as xr

from .._input.arrays import Data
from .._input.keywords import Call, RowKeywords, call_of
from .._output.public import public
from ..datasets._random import RandomState
from ..scoring.plan.planning import Plan, plan_for
from ..scoring.plan.units import Cluster, Design, fewest_units, most_units, read_clusters, units_of
from ..scoring.request.parse import Average, Metrics, Requests, parse
from ..scoring.stream.batches import Stream
from ..scoring.stream.partitions import in_partitions, tally_of
from ._baselines import among_models, is_a_prediction
from ._intervals import IntervalOptions, Sample, Study
from ._methods import requests_by_task, tasks_of
from ._streams import passes_of_partitions, study_of_partitions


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

    Despite its name, it takes no percentiles of resamples. Each metric gets a published method:
    Student's or Wilson's interval for a mean, a score interval for a small confusion table,
    DeLong's placements for the area under the ROC curve, and else the jackknife. Resamples only
    measure the bias that goes with the last. :doc:`/intervals` has the methods and how often they
    are right.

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
        How many measure the bias of a jackknifed metric that is no mean over rows, up to a million.
    confidence : float, default 0.95
        The level of the interval.
    random_state : int or numpy.random.Generator, optional
        For another draw of the jackknife's buckets and resamples. Without it, the same call gives
        the same result.
    **options
        The keywords of :func:`score`, but ``reduction``.

    Returns
    -------
    xarray.DataArray
        The dims of :func:`score`, then ``statistic``: estimate, sem, ci_low and ci_high. A baseline
        adds the two-sided p_value, and p_holm, which is corrected for the number of models. The
        attributes ``method`` and ``n_units`` say how it was made. Where the data support no
        interval it is NaN, and the attribute ``no_interval`` says why. It is lazy if an input is.

    Examples
    --------
    >>> y, guess = [0, 1, 2] * 30, [0, 1, 1] * 30
    >>> result = bootstrap(y, guess, "accuracy")
    >>> result.values.round(2)
    array([[0.67, 0.05, 0.56, 0.76]])
    >>> result.attrs["method"]
    "Wilson's score interval, over independent rows"
    """
    given: dict[str, Any] = {"skipna": bool(skill), **options, "cluster": cluster}
    if is_a_prediction(baseline):
        pred, given["pred_kind"] = among_models(pred, baseline, given.get("pred_kind"))
        baseline = "baseline"
    how = IntervalOptions.from_arguments(baseline, skill, n_resamples, confidence, random_state)
    requests = parse(metrics, average)
    call = call_of(("target", "pred"), target, pred, given)
    call = call._replace(keywords=call.keywords._replace(baseline=how.baseline))
    in_blocks = cluster is not False and isinstance(cluster, int | np.integer)
    if in_partitions(call) and not in_blocks:
        tallies = tally_of(call, Stream(requests, partial(passes_of_partitions, how)))
        return how.result(study_of_partitions(tallies, how))
    return how.result(_study_of_arrays(call, requests, how))


def _study_of_arrays(call: Call, requests: Requests, how: IntervalOptions) -> Study:
    plan = plan_for(call, requests)
    layout, rows, slices = plan.layout, plan.rows, plan.groupings
    clusters = read_clusters(call.along.get("cluster"), rows, slices)
    design = Design.of(clusters, "weights" in call.along)
    tasks = {x: tasks_of(x, layout, design, how.wanted) for x in layout.terms.requests}
    samples = {}
    for task, own in requests_by_task(tasks).items():
        one = plan.of(task.requests_to_add_up(own))
        n_buckets = 0
        if task.source is not None:
            limit = most_units(one.layout.terms, math.prod([x.size for x in slices]))
            units = units_of(rows, clusters[task.source] if clusters else None, limit, how.seed)
            one = one.by([units.grouping])
            n_buckets = limit if units.keys is None else 0
        one = _without_the_baseline(how.plan_for_task(task, one), how)
        samples[task] = Sample(own, one, n_buckets)
    n_rows = math.prod(map(rows.frame.size, rows.reduced))
    count_units = partial(fewest_units, rows, clusters, slices)
    return Study(layout, design, tasks, samples, n_rows, count_units)


def _without_the_baseline(plan: Plan, how: IntervalOptions) -> Plan:
    """If it has a job of its own, that need not be set against itself."""
    at = how.position_in(plan.layout)
    if at is None or len(plan.parts) == 1:
        return plan
    return plan.run_as([part for i, part in enumerate(plan.parts) if i != at])
