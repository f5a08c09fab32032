"""Which method gives each metric its interval, and which passes over the rows that takes.

The choice depends on the metric, the classes and the design, and never on the other metrics.
"""

from collections.abc import Hashable, Mapping
from typing import Literal, NamedTuple

from ..scoring.definition import Sum
from ..scoring.plan.units import Design
from ..scoring.request.parse import Request
from ..scoring.state.layout import ResultLayout
from ._confusion import MOST_CLASSES, table_for
from ._means import with_powers

type Method = Literal["moments", "table", "placements", "jackknife", "count"]
type Wanted = Literal["score", "difference", "skill"]


class Task(NamedTuple):
    """One pass over the rows, for the metrics that can share it."""

    method: Method
    family: Hashable = None  # what those have in common
    source: int | None = None  # if it has units: which of the clusters they are, if any

    def requests_to_add_up(self, requests: tuple[Request, ...]) -> tuple[Request, ...]:
        """What the pass must add up, for the intervals of some requests."""
        if self.method == "table":
            return (table_for(requests[0]),)
        return with_powers(requests) if self.method == "moments" else requests


type Tasks = Mapping[Task, tuple[Request, ...]]


def tasks_of(request: Request, layout: ResultLayout, design: Design, wanted: Wanted) -> list[Task]:
    """The best method's tasks. There are several only for clusters that cross."""
    metric = request.metric
    if metric.counts:
        return [Task("count")]
    if design.clusters or wanted == "skill":
        return jackknife_tasks(request, design)
    if metric.interval == "placements":
        return [Task("placements")]
    if not (request.sums or design.weighted):
        return [Task("moments")]
    small = layout.scale.size <= MOST_CLASSES and not request.of_sets
    if metric.interval == "table" and small and wanted == "score" and not design.weighted:
        return [Task("table", request.options)]
    return jackknife_tasks(request, design)


def jackknife_tasks(request: Request, design: Design) -> list[Task]:
    """Metrics share their units only if their sums are as large, since that sets how many fit."""
    dims = max([x.key.dims for x in request.sums if isinstance(x, Sum) and x.key], default=())
    family = request.ranks_rows, dims, request.sizes if dims else None
    return [Task("jackknife", family, source) for source in range(len(design.clusters) or 1)]


def requests_by_task(tasks: Mapping[Request, list[Task]]) -> Tasks:
    """The requests of each task."""
    requests: dict[Task, tuple[Request, ...]] = {}
    for request, own in tasks.items():
        for task in dict.fromkeys(own):
            requests[task] = (*requests.get(task, ()), request)
    return requests
