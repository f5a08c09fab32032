"""From the sums that some tasks have left to a result with intervals, whatever gave the rows."""

import math
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import xarray as xr

from .._blocks import DuckArray, Origin, concatenate, in_one_chunk, map_blocks
from .._checks import number, whole_number
from .._kernels.intervals import Reason
from .._kernels.ties import gaps
from .._output.direction import record_of
from .._output.ranges import UNTOUCHED
from .._output.results import DIRECTION, axis, labelled_result
from ..datasets._random import RandomState
from ..scoring.plan.planning import Plan
from ..scoring.plan.units import Design
from ..scoring.request.parse import Request
from ..scoring.state.evaluation import Evaluation
from ..scoring.state.layout import ResultLayout
from ..scoring.state.sums import Sums
from ._baselines import job_of, parts_for
from ._confusion import by_score
from ._jackknife import are_means, by_jackknife
from ._means import by_moments, gaps_to
from ._methods import Task, Wanted
from ._placements import by_placements
from ._tables import apart_from_baseline
from ._uncertainty import (
    JACKKNIFE,
    N_FIELDS,
    STUDENT,
    Bounds,
    Estimate,
    along_last,
    combine_crossed,
    conclusions,
    count_of,
    explanation,
    holm,
    method_of_means,
)
from .skill import skill_of

_STATISTICS = ["estimate", "sem", "ci_low", "ci_high", "p_value", "p_holm"]
_ALONE, _AGAINST = axis("statistic", _STATISTICS[:4]), axis("statistic", _STATISTICS)
_REASON, _IS_SHARE, _N_UNITS = range(len(_STATISTICS), len(_STATISTICS) + 3)  # they follow those
_MOST_RESAMPLES = 1_000_000


class Sample(NamedTuple):
    """What one task has to finish. Its sums begin with a dim of the predictions to contrast."""

    requests: tuple[Request, ...]
    rows: Evaluation
    n_buckets: int = 0  # if its units have been dealt into some


class Study(NamedTuple):
    """All that the intervals of a call or a stream are made of."""

    layout: ResultLayout
    design: Design
    tasks: Mapping[Request, list[Task]]
    samples: Mapping[Task, Sample]
    n_rows: int
    count_units: Callable[[], int] = int  # without reading the rows, for a lazy result


class IntervalOptions(NamedTuple):
    """What is asked of a study."""

    baseline: Hashable | None
    wanted: Wanted
    n_resamples: int
    confidence: float
    seed: int

    @classmethod
    def from_arguments(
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
        wanted: Wanted = "score" if baseline is None else "difference"
        seed = 0 if random_state is None else np.random.default_rng(random_state).integers(1 << 62)
        return cls(
            baseline.item() if isinstance(baseline, xr.DataArray) else baseline,
            "skill" if skill else wanted,
            whole_number(n_resamples, "n_resamples", 2, _MOST_RESAMPLES),
            number(confidence, "confidence", 0, 1, "()"),
            int(seed),
        )

    def position_in(self, layout: ResultLayout) -> int | None:
        """The baseline's, among the models."""
        if self.baseline is None:
            return None
        if "model" not in layout.dims:
            raise ValueError("baseline names a model, so pred must be a dict or have a dim 'model'")
        return apart_from_baseline(layout.frame, self.baseline, "model")[1]

    def plan_for_task(self, task: Task, plan: Plan) -> Plan:
        """A plan that sets each model beside the baseline, in the way that a task needs."""
        at = self.position_in(plan.layout)
        if task.method == "moments" and at is not None:
            return plan.run_as([gaps_to(job_of(plan, at), job) for job in plan.jobs])
        return plan.run_as(parts_for(plan, at, self.wanted == "skill"))

    def result(self, study: Study) -> xr.DataArray:
        layout = study.layout
        frame, dims = layout.frame, layout.dims
        attrs = dict(layout.attrs, confidence=self.confidence)
        estimates = self._estimates(study)
        bounds = _bounds(layout)
        statistics = _ALONE
        models_axis = None
        if self.baseline is not None:
            frame, _, attrs["baseline"] = apart_from_baseline(frame, self.baseline, "model")
            statistics = _AGAINST
            bounds = bounds.of_difference()
            models_axis = dims.index("model")
            estimates = in_one_chunk(
                estimates, models_axis
            )  # Holm's correction needs all the models
        of_skill = self.wanted == "skill"
        if of_skill:
            bounds = Bounds(np.array(-np.inf), np.array(1.0), False)
        metrics = layout.metrics(better=True if of_skill else None)
        conclude = partial(_statistics, self.confidence, bounds, models_axis)
        data = map_blocks(conclude, [in_one_chunk(estimates, estimates.ndim - 2)], _N_UNITS + 1)
        attrs |= self._description(study, data) | record_of(metrics.coords[DIRECTION].attrs, dims)
        return labelled_result(
            data[..., : statistics.size],
            (*dims, "metric", "statistic"),
            frame,
            (*layout.axes, metrics, statistics),
            "skill" if of_skill else "score",
            attrs,
            UNTOUCHED,
        )

    def _estimates(self, study: Study) -> DuckArray:
        """(..., column, field), with the columns of all the requests in their order."""
        terms = study.layout.terms
        widths = dict(zip(terms.requests, terms.widths, strict=True))
        columns: dict[tuple[Task, Request], DuckArray] = {}
        for task, sample in study.samples.items():
            ends = np.cumsum([0, *[widths[request] for request in sample.requests]]).tolist()
            finish = partial(_packed_estimate, self._method(task, sample, study))
            data = self._of_others(
                sample.rows.reduce_with(finish, (ends[-1], N_FIELDS)), study.layout
            )
            for i, request in enumerate(sample.requests):
                columns[task, request] = data[..., ends[i] : ends[i + 1], :]
        each = []
        for request, tasks in study.tasks.items():
            by_key = [columns[task, request] for task in tasks]
            each.append(
                by_key[0] if len(by_key) == 1 else map_blocks(_combine_keys, by_key, N_FIELDS)
            )
        return concatenate(each, each[0].ndim - 2)

    def _of_others(self, data: DuckArray, layout: ResultLayout) -> DuckArray:
        """Drop the baseline's entry, if it has been set against itself too."""
        at = self.position_in(layout)
        if at is None:
            return data
        axis = layout.dims.index("model")
        n_models = layout.frame.size("model")
        if data.shape[axis] < n_models:
            return data
        return np.take(data, np.delete(np.arange(n_models), at), axis)

    def _method(self, task: Task, sample: Sample, study: Study) -> Callable[[Sums], Estimate]:
        match task.method:
            case "moments":
                return partial(by_moments, self.baseline is not None)
            case "table":
                return partial(by_score, sample.requests, self.confidence)
            case "placements":
                return partial(by_placements, self.confidence)
            case "count":
                return partial(_count_only, _CONTRASTS[self.wanted])
        # Weighted sums do not count their rows, so the jackknife is told how many a slice has.
        n_slices = math.prod([x.size for x in study.layout.axes])
        n_rows = study.n_rows / max(n_slices, 1) if study.design.weighted else None
        return partial(by_jackknife, _CONTRASTS[self.wanted], ~self.seed, self.n_resamples, n_rows)

    def _description(self, study: Study, data: DuckArray) -> dict[str, object]:
        """The attributes that say how the intervals were made."""
        attrs: dict[str, object] = {}
        labels_by_method: dict[str, list[str]] = {}
        ends = np.cumsum([0, *study.layout.terms.widths]).tolist()
        for i, (request, tasks) in enumerate(study.tasks.items()):
            if tasks[0].method == "count":
                continue
            is_share = data[..., ends[i] : ends[i + 1], _IS_SHARE]
            name = f"{self._name(tasks[0], request, is_share)}, over {study.design.units}"
            by_key = tasks[:-1] or tasks  # of several, the last is of the keys' combinations
            if any(study.samples[task].n_buckets for task in by_key):
                name += " dealt at random into buckets"
            labels_by_method.setdefault(name, []).append(request.label)
            if tasks[0].method == "jackknife" and _is_resampled(request):
                attrs["n_resamples"] = self.n_resamples
        if len(labels_by_method) > 1:
            each = [f"{', '.join(labels)}: {name}" for name, labels in labels_by_method.items()]
            attrs["method"] = "; ".join(each)
        else:
            attrs["method"] = next(iter(labels_by_method), "none")
        attrs["n_units"] = count_of(data[..., _N_UNITS], partial(_most_units, study))
        return attrs | explanation(data[..., _REASON], max(Reason))

    def _name(self, task: Task, request: Request, is_share: DuckArray) -> str:
        match task.method, self.wanted:
            case "moments", "score":
                return method_of_means(is_share)
            case "moments", _:
                return f"paired {STUDENT}"
            case "table", _:
                return "Lang's score interval for the confusion table"
            case "placements", "score":
                return "Newcombe's score interval with DeLong's variance"
            case "placements", _:
                return "DeLong's paired test with Hall's correction for skewness"
        name = JACKKNIFE if self.wanted == "score" else f"paired {JACKKNIFE}"
        if _is_resampled(request):
            return f"{name}, widened for the bias in {self.n_resamples:,} resamples"
        return f"{name}, widened for the jackknife's bias" if request.sums else name


def _is_resampled(request: Request) -> bool:
    return bool(request.sums) and not request.ranks_rows


def _most_units(study: Study) -> int:
    return min([study.count_units(), *[x.n_buckets for x in study.samples.values() if x.n_buckets]])


def _bounds(layout: ResultLayout) -> Bounds:
    terms, n_steps = layout.terms, layout.scale.n_steps
    ends = [x.bounds(n_steps) if layout.bounded else [-np.inf, np.inf] for x in terms.requests]
    low, high = np.repeat(ends, terms.widths, 0).T
    return Bounds(low, high, are_means(terms))


def _alone(scores: np.ndarray) -> np.ndarray:
    return scores[0]


def _difference(scores: np.ndarray) -> np.ndarray:
    return gaps(scores[0], scores[1])


_CONTRASTS = {"score": _alone, "difference": _difference, "skill": skill_of}


def _count_only(contrast: Callable[[np.ndarray], np.ndarray], sums: Sums) -> Estimate:
    value = contrast(sums.finish())
    return Estimate(value, value * np.nan, np.zeros(value.shape), reason=Reason.A_COUNT)


def _packed_estimate(method: Callable[[Sums], Estimate], sums: Sums) -> np.ndarray:
    return method(sums).packed()


def _combine_keys(origin: Origin, *blocks: np.ndarray) -> np.ndarray:
    return combine_crossed([Estimate.unpacked(x) for x in blocks]).packed()


def _statistics(
    confidence: float, bounds: Bounds, models_axis: int | None, origin: Origin, data: np.ndarray
) -> np.ndarray:
    estimate = Estimate.unpacked(data)
    low, high, p_value, reason, is_share = conclusions(confidence, estimate, bounds)
    sem = np.where(reason > Reason.NO_SPREAD, np.nan, estimate.sem)
    p_holm = p_value if models_axis is None else holm(p_value, models_axis)
    notes = reason, is_share, estimate.n_units
    return along_last([estimate.value, sem, low, high, p_value, p_holm, *notes])
