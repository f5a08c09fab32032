"""Skill against a reference forecast."""

from collections.abc import Sequence
from typing import Unpack

import numpy as np
import xarray as xr

from .._blocks import DuckArray, Part
from .._input.arrays import Data, Labelled
from .._input.keywords import Kind, RowKeywords, check_kind, checked
from .._output.public import public
from ..scoring.plan.planning import Plan, plan_for, read_call, simplified
from ..scoring.request.parse import Average, Metrics, parse
from ..scoring.run.paired import Run, paired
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
    requests, keywords = parse(metrics, average), checked({**options, "skipna": False})
    skipna = bool(options.get("skipna", True))
    other = reference, check_kind(reference_kind, "reference_kind")
    inputs = read_call(("target", "pred"), target, pred, requests, keywords, other)
    plan, parts = plan_for(inputs, requests, keywords), list[Part[Sums]]()
    assert inputs.reference
    values = simplified(inputs.reference.arranged((*inputs.dims, inputs.class_dim)))
    for (truth, _), scorer, arrays in zip(inputs.pairs, plan.scorers, plan.arrays, strict=True):
        to_beat = plan.scorer_for((truth, inputs.reference)), [arrays[0], values, *arrays[2:]]
        parts.append(paired([(scorer, arrays), to_beat, perfect(plan, truth, arrays)], skipna))
    layout = plan.layout
    data = plan.reduced(_skill, (layout.terms.n_columns,), parts)
    attrs = {"skipna": int(skipna), "reference_kind": inputs.reference.kind}
    return layout.labelled(data, [layout.metrics(better=True)], "skill", attrs)


def perfect(plan: Plan, truth: Labelled, arrays: Sequence[DuckArray]) -> Run:
    """The target as its own prediction."""
    return plan.scorer_for((truth, truth)), [arrays[0], arrays[0], *arrays[2:]]


def skill_of(scores: np.ndarray) -> np.ndarray:
    score, reference, best = scores
    with np.errstate(invalid="ignore", divide="ignore"):
        no_room = (abs(best - reference) <= 1e-12 * abs(best) + 1e-14) & np.isfinite(best)
        return (score - reference) / np.where(no_room, np.nan, best - reference) + 0.0


def _skill(sums: Sums) -> np.ndarray:
    return skill_of(sums.finish())
