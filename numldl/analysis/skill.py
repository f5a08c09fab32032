"""Skill against a reference forecast."""

from typing import Unpack, cast

import numpy as np
import xarray as xr

from .._input.arrays import Data, Labelled
from .._input.keywords import Kind, RowKeywords, call_of, check_kind, given_kind
from .._output.public import public
from ..scoring.plan.planning import plan_for, read_call, without_deferral
from ..scoring.request.parse import Average, Metrics, parse
from ..scoring.run.paired import on_shared_rows
from ..scoring.state.sums import Sums


@public(skipna=True)
def skill_score(
    target: Data,
    pred: Data,
    reference: Data,
    metrics: Metrics = None,
    *,
    average: Average = "auto",
    reference_kind: Kind | None = None,
    **options: Unpack[RowKeywords],
) -> xr.DataArray:
    """How much of the way from a reference's score to a perfect one a prediction goes.

    That is (s - r) / (perfect - r), from scores over the rows that both have: 1 is perfect, and 0
    is no better than the reference. The perfect score is that of the target itself, so for the
    cross-entropy of soft targets it is their entropy.

    Parameters
    ----------
    target, pred, metrics, average
        As in :func:`score`.
    reference : array_like, DataFrame or DataArray
        One prediction to beat, such as the mean distribution.
    reference_kind : str, optional
        What it holds. By default that is decided as for a prediction without ``pred_kind``.
    **options
        The keywords of :func:`score`, but ``reduction``. Here ``skipna`` is True by default.

    Returns
    -------
    xarray.DataArray
        As from :func:`score`. Greater is better, and a perfect reference gives NaN.

    Examples
    --------
    >>> forecast = [[0.9, 0.1], [0.2, 0.8], [0.3, 0.7]]
    >>> skill_score([0, 1, 1], forecast, [0.5, 0.5], "brier").values.round(3)
    array([0.813])
    """
    requests = parse(metrics, average)
    skipna = bool(options.get("skipna", True))
    call = call_of(("target", "pred"), target, pred, {**options, "skipna": skipna})
    inputs = read_call(call, requests, (reference, check_kind(reference_kind, "reference_kind")))
    plan = plan_for(call, requests, inputs)
    to_beat = cast(Labelled, inputs.reference)
    side = to_beat.without_data()
    values = without_deferral(to_beat.arranged((*plan.rows.dims, inputs.class_dim)))
    parts = [
        on_shared_rows([job, job.against(side, values), job.perfect()], skipna) for job in plan.jobs
    ]
    data = plan.run_as(parts).reduce_with(_skill, (plan.layout.terms.n_columns,))
    attrs = {"reference_kind": given_kind(side.kind)}
    return plan.layout.labeller([plan.layout.metrics(better=True)], "skill", attrs)(data)


def skill_of(scores: np.ndarray) -> np.ndarray:
    score, reference, best = scores
    with np.errstate(invalid="ignore", divide="ignore"):
        no_room = (abs(best - reference) <= 1e-12 * abs(best) + 1e-14) & np.isfinite(best)
        return (score - reference) / np.where(no_room, np.nan, best - reference) + 0.0


def _skill(sums: Sums) -> np.ndarray:
    return skill_of(sums.finish())
