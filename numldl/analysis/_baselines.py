"""Setting each model beside a baseline: the sums get a first dim of predictions to contrast."""

import numpy as np

from .._blocks import Part
from ..scoring.plan.planning import Plan
from ..scoring.request.terms import SCORES
from ..scoring.run.job import sums_of
from ..scoring.run.paired import paired
from ..scoring.state.sums import Sums, side_by_side


def parts_for(plan: Plan, at: int | None, skill: bool = False) -> list[Part[Sums]]:
    """Each model alone, or with the one at a position, which is among them."""
    if at is None:
        return [paired([job], False) for job in plan.jobs]
    if len(plan.jobs) > 1:
        to_beat = plan.jobs[at]
    else:
        (job,), axis = plan.jobs, plan.rows.dims.index("model")
        index = (*[slice(None)] * axis, slice(at, at + 1))
        arrays = {name: x[index] if x.shape[axis] > 1 else x for name, x in job.arrays.items()}
        keys = [x[index] if x.shape[axis] > 1 else x for x in job.keys]
        to_beat = job._replace(arrays=arrays, keys=keys)
    return [
        paired([job, to_beat, job.perfect()] if skill else [job, to_beat], job.scorer.skipna)
        for job in plan.jobs
    ]


def against_each(plan: Plan) -> Sums:
    """With `skipna`, each pair of models has its own rows, so a stream keeps a dim of baselines."""
    if "model" not in plan.layout.dims:
        return plan.sums()
    frame, own = plan.layout.frame, plan.sums([job.strict().part(sums_of) for job in plan.jobs])
    complete = not np.isnan(own.arrays[SCORES]).any()
    each = [
        with_baseline(own, at) if complete else plan.sums(parts_for(plan, at))
        for at in range(frame.size("model"))
    ]
    indexes = dict(frame.labels.indexes)
    indexes |= {"baseline": indexes["model"]} if "model" in indexes else {}
    return side_by_side(each, "baseline")._replace(labels=frame.labels._replace(indexes=indexes))


def own_of(sums: Sums) -> Sums:
    """Each model's sums over all its rows."""
    if sums.dims[:2] != ("baseline", "prediction"):
        return sums
    axis, dims = sums.dims.index("model") - 2, sums.dims[2:]
    return sums.map(lambda x: np.moveaxis(np.diagonal(x[:, 0], 0, 0, axis + 1), -1, axis), dims)


def alone(sums: Sums) -> Sums:
    return side_by_side([sums], "prediction")


def with_baseline(sums: Sums, at: int) -> Sums:
    if sums.dims[:2] == ("baseline", "prediction"):
        return sums.map(lambda x: x[at], sums.dims[1:])
    axis = sums.dims.index("model")
    to_beat = sums.map(lambda x: np.broadcast_to(x.take([at], axis), x.shape))
    return side_by_side([sums, to_beat], "prediction")
