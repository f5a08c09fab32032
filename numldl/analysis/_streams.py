"""The passes that intervals need over a stream, and the study that their tallies make.

A dask frame's baseline is known before its partitions are read. An Accumulator's is not, so it
keeps each model's sums apart, and sets them against each other only when it is asked.
"""

from collections.abc import Hashable, Mapping
from functools import partial

from ..scoring.plan.planning import Plan
from ..scoring.plan.units import Design
from ..scoring.request.defaults import require_average
from ..scoring.request.parse import Request
from ..scoring.state.layout import ResultLayout, Totals
from ..scoring.state.sums import Sums
from ..scoring.stream.batches import MAIN, Pass
from ..scoring.stream.tallies import Tallies
from ._baselines import against_each, alone, own_of, with_baseline
from ._intervals import IntervalOptions, Sample, Study
from ._means import with_powers
from ._methods import Task, Wanted, jackknife_tasks, requests_by_task, tasks_of

_OF_ALL_ROWS = ("moments", "placements", "count")  # the main pass has what these methods need


def passes_of_partitions(
    how: IntervalOptions, layout: ResultLayout, design: Design
) -> Mapping[Hashable, Pass]:
    tasks = {x: _with_fallback(x, layout, design, how.wanted) for x in layout.terms.requests}
    passes: dict[Hashable, Pass] = {}
    for task, own in requests_by_task(tasks).items():
        passes[task] = Pass(
            task.requests_to_add_up(own), partial(_prepared_sums, how, task), task.source
        )
    return passes


def study_of_partitions(tallies: Tallies, how: IntervalOptions) -> Study:
    layout = tallies.layout()
    tasks = _kept_tasks(tallies, layout, how.wanted)
    samples = {}
    for task, own in requests_by_task(tasks).items():
        tally = tallies.passes[task]
        totals = tally.total(units=task.source is not None)
        samples[task] = Sample(own, _only(totals, task, own), tally.n_buckets)
    return Study(layout, tallies.design, tasks, samples, _n_rows(tallies))


def passes_of_accumulator(
    skipna: bool, layout: ResultLayout, design: Design
) -> Mapping[Hashable, Pass]:
    requests = layout.terms.requests
    tasks = {}
    for request in _scores(requests):
        tasks[request] = _with_fallback(request, layout, design, "score")
        if "model" in layout.dims and tasks[request][0].method == "moments":
            tasks[request] += jackknife_tasks(request, design)  # for a difference from any model
    # With `skipna`, each pair of models has rows of its own.
    run = against_each if skipna else Plan.sums
    passes: dict[Hashable, Pass] = {}
    for task, own in requests_by_task(tasks).items():
        if task.method == "moments":
            requests += with_powers(own)[len(own) :]
        elif task.method not in _OF_ALL_ROWS:
            passes[task] = Pass(
                task.requests_to_add_up(own), Plan.sums if task.source is None else run, task.source
            )
    return passes | {MAIN: Pass(requests, run, twin=_twin_among(passes, requests))}


def study_of_accumulator(tallies: Tallies, how: IntervalOptions) -> Study:
    layout = tallies.layout().of(_scores(tallies.requests))
    tasks = _kept_tasks(tallies, layout, how.wanted)
    at = how.position_in(layout)
    for request, (task, *_) in tasks.items():
        if task.method == "moments" and at is not None:
            tasks[request] = jackknife_tasks(request, tallies.design)
    samples = {}
    for task, own in requests_by_task(tasks).items():
        tally = tallies.passes[MAIN if task.method in _OF_ALL_ROWS else task]
        totals = _only(tally.total(units=task.source is not None), task, own)
        sums = alone(own_of(totals.sums)) if at is None else with_baseline(totals.sums, at)
        samples[task] = Sample(own, Totals(layout, sums), tally.n_buckets)
    return Study(layout, tallies.design, tasks, samples, _n_rows(tallies))


def _twin_among(passes: Mapping[Hashable, Pass], requests: tuple[Request, ...]) -> Hashable:
    """The key of a pass that adds up just these by unit, or None."""
    if any(x.ranks_rows for x in requests):  # their columns would come in a piece for each unit
        return None
    with_units = {key: x for key, x in passes.items() if x.source is not None}
    return next((key for key, x in with_units.items() if x.requests == requests), None)


def _scores(requests: tuple[Request, ...]) -> list[Request]:
    """Those that the caller has asked for, and that have intervals."""
    return [x for x in requests if x.power == 1 and not x.metric.is_table]


def _with_fallback(
    request: Request, layout: ResultLayout, design: Design, wanted: Wanted
) -> list[Task]:
    """A later batch may have too many classes for a table."""
    tasks = tasks_of(request, layout, design, wanted)
    return tasks + jackknife_tasks(request, design) if tasks[0].method == "table" else tasks


def _kept_tasks(
    tallies: Tallies, layout: ResultLayout, wanted: Wanted
) -> dict[Request, list[Task]]:
    if layout.scale.size == 2:
        require_average(layout.terms.requests)
    return {x: tasks_of(x, layout, tallies.design, wanted) for x in layout.terms.requests}


def _only(totals: Totals, task: Task, requests: tuple[Request, ...]) -> Totals:
    return totals if task.method == "table" else totals.of(task.requests_to_add_up(requests))


def _prepared_sums(how: IntervalOptions, task: Task, plan: Plan) -> Sums:
    return how.plan_for_task(task, plan).sums()


def _n_rows(tallies: Tallies) -> int:
    return max(tally.n_rows for tally in tallies.passes.values())
