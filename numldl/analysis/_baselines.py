"""Setting each model beside a baseline: the sums get a first dim of predictions to contrast."""

import numpy as np

from .._blocks import Part
from ..scoring.plan.planning import Plan
from ..scoring.request.terms import SCORES
from ..scoring.run.paired import Run, paired
from ..scoring.state.sums import Sums, side_by_side
from .skill import perfect


def parts_for(plan: Plan, at: int | None, skill: bool = False) -> list[Part[Sums]]:
    """Each model alone, or with the one at a position, which is among them."""
    runs: list[Run] = list(zip(plan.scorers, plan.arrays, strict=True))
    if at is None:
        return [paired([run], False) for run in runs]
    if len(runs) > 1:
        to_beat = runs[at]
    else:
        (scorer, arrays), position = runs[0], plan.inputs.dims.index("model")
        index = (*[slice(None)] * position, slice(at, at + 1))
        to_beat = scorer, [x[index] if x.shape[position] > 1 else x for x in arrays]
    best = [
        [perfect(plan, plan.inputs.pairs[i][0], x)] if skill else []
        for i, (_, x) in enumerate(runs)
    ]
    return [
        paired([run, to_beat, *more], plan.keywords.skipna)
        for run, more in zip(runs, best, strict=True)
    ]


def against_each(plan: Plan) -> Sums:
    """With `skipna`, each pair of models has its own rows, so a stream keeps a dim of baselines."""
    if "model" not in plan.layout.dims:
        return plan.sums()
    frame, own = (
        plan.layout.frame,
        plan.sums([(x.strict().sums, y) for x, y in zip(plan.scorers, plan.arrays, strict=True)]),
    )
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
    axis = sums.dims.index("model") - 2
    return sums.map(
        lambda x: np.moveaxis(np.diagonal(x[:, 0], 0, 0, axis + 1), -1, axis), sums.dims[2:]
    )


def alone(sums: Sums) -> Sums:
    return side_by_side([sums], "prediction")


def with_baseline(sums: Sums, at: int) -> Sums:
    if sums.dims[:2] == ("baseline", "prediction"):
        return sums.map(lambda x: x[at], sums.dims[1:])
    axis = sums.dims.index("model")
    to_beat = sums.map(lambda x: np.broadcast_to(x.take([at], axis), x.shape), sums.dims)
    return side_by_side([sums, to_beat], "prediction")
