"""Setting each model beside a baseline: the sums get a first dim of predictions to contrast."""

from collections.abc import Hashable, Mapping
from typing import TypeGuard

import numpy as np
import xarray as xr

from .._blocks import Part
from .._input.arrays import Data
from .._input.containers import is_mapping, is_models, read_side
from .._input.partitioned import is_partitioned
from .._input.summaries import are_distributions
from ..scoring.plan.planning import Plan
from ..scoring.request.terms import SCORES
from ..scoring.run.job import Job, sums_of
from ..scoring.run.paired import on_shared_rows
from ..scoring.state.sums import Sums, side_by_side

type Kinds = str | Mapping[Hashable, str | None] | None


def is_a_prediction(baseline: object) -> TypeGuard[Data]:
    """Whether it is no model's name."""
    if is_mapping(baseline) or isinstance(baseline, list):
        return True
    return len(getattr(baseline, "shape", ())) > 0


def among_models(
    pred: Data, baseline: Data, pred_kind: Kinds
) -> tuple[dict[Hashable, Data], Kinds]:
    """The models with one more that is named "baseline", and their kinds."""
    models: dict[Hashable, Data] = {"pred": pred}
    if is_mapping(pred) and is_models(pred):
        models = dict(pred)
    elif isinstance(pred, xr.DataArray) and "model" in pred.dims:
        names = pred.get_index("model")
        if names.is_unique:
            models = {name: pred.isel(model=i, drop=True) for i, name in enumerate(names)}
    if "baseline" in models:
        raise ValueError("pred has a model named 'baseline' already: pass that name as baseline")
    if pred_kind in ("counts", "logits", "log_probabilities") and _is_probabilities(baseline):
        pred_kind = {**dict.fromkeys(models, pred_kind), "baseline": "probabilities"}
    return models | {"baseline": baseline}, pred_kind


def _is_probabilities(baseline: Data) -> bool:
    """Whether its first rows are distributions. Whole numbers could also be counts or labels."""
    if is_partitioned(baseline):
        return False
    x = read_side(baseline, "baseline")
    if type(x.data) is not np.ndarray or x.data.dtype.kind != "f" or not x.data.size:
        return False
    rows = np.moveaxis(x.data, x.dims.index("class") if "class" in x.dims else -1, -1)
    width = rows.shape[-1]
    rows = rows.flat[: 64 * width].reshape(-1, width)
    rows = rows[~np.isnan(rows).any(axis=1)]
    return are_distributions(rows) and bool((rows % 1).any())


def parts_for(plan: Plan, at: int | None, skill: bool = False) -> list[Part[Sums]]:
    """Each model alone, or with the one at a position, which is among them."""
    if at is None:
        return [on_shared_rows([job], False) for job in plan.jobs]
    to_beat = job_of(plan, at)
    return [
        on_shared_rows(
            [job, to_beat, job.perfect()] if skill else [job, to_beat], job.scorer.skipna
        )
        for job in plan.jobs
    ]


def job_of(plan: Plan, at: int) -> Job:
    """The job of the model at a position, which may be one of a stack."""
    if len(plan.jobs) > 1:
        return plan.jobs[at]
    (job,) = plan.jobs
    axis = plan.rows.dims.index("model")
    index = (*[slice(None)] * axis, slice(at, at + 1))
    arrays = {name: x[index] if x.shape[axis] > 1 else x for name, x in job.arrays.items()}
    keys = [x[index] if x.shape[axis] > 1 else x for x in job.keys]
    return job._replace(arrays=arrays, keys=keys)


def against_each(plan: Plan) -> Sums:
    """With `skipna`, each pair of models has its own rows, so a stream keeps a dim of baselines."""
    if "model" not in plan.layout.dims:
        return plan.sums()
    frame = plan.layout.frame
    own = plan.run_as([job.strict().part(sums_of) for job in plan.jobs]).sums()
    complete = not np.isnan(own.arrays[SCORES]).any()
    each = [
        with_baseline(own, at) if complete else plan.run_as(parts_for(plan, at)).sums()
        for at in range(frame.size("model"))
    ]
    indexes = dict(frame.labels.indexes)
    indexes |= {"baseline": indexes["model"]} if "model" in indexes else {}
    return side_by_side(each, "baseline")._replace(labels=frame.labels._replace(indexes=indexes))


def own_of(sums: Sums) -> Sums:
    """Each model's sums over all its rows."""
    if sums.dims[:2] != ("baseline", "prediction"):
        return sums
    dims = sums.dims[2:]
    axis = dims.index("model")

    def beside_itself(x: np.ndarray) -> np.ndarray:
        return np.moveaxis(np.diagonal(x[:, 0], 0, 0, axis + 1), -1, axis)

    return sums.map(beside_itself, dims)


def alone(sums: Sums) -> Sums:
    return side_by_side([sums], "prediction")


def with_baseline(sums: Sums, at: int) -> Sums:
    if sums.dims[:2] == ("baseline", "prediction"):
        return sums.map(lambda x: x[at], sums.dims[1:])
    axis = sums.dims.index("model")
    to_beat = sums.map(lambda x: np.broadcast_to(x.take([at], axis), x.shape))
    return side_by_side([sums, to_beat], "prediction")
