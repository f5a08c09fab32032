"""Skill against a reference forecast."""

from __future__ import annotations

from functools import partial
from typing import Unpack

import numpy as np
import xarray as xr

from .._kernels.rowwise.outside import NOTHING
from .._kernels.rowwise.state import Sums
from .._labelled import direction
from .._labelled.arrays import Data, Source
from .._labelled.blocks import Part, reduce_blocks
from .._labelled.faults import Origin
from .._labelled.results import axis, labelled_result
from .._labelled.scale import Scale
from .._labelled.several import for_each_variable
from .options import Kind, TotalOptions, settings_from
from .plan import Plan, prepare
from .requests import Metrics, parse
from .selection import Selection

Three = tuple[Sums, Sums, Sums]  # of the prediction, the reference, and the target itself


@for_each_variable
def skill_score(
    target: Data,
    pred: Data,
    reference: Data,
    metrics: Metrics = None,
    *,
    reference_kind: Kind | None = None,
    **options: Unpack[TotalOptions],
) -> xr.DataArray:
    """How much of the way from a reference's score to a perfect one a prediction goes.

    That is (s - r) / (perfect - r), from scores over the rows that both have: 1 is perfect, and 0
    is no better than the reference. The perfect score is that of the target itself, so for the
    cross-entropy of soft targets it is their entropy.

    Parameters
    ----------
    target, pred, metrics
        As in :func:`score`.
    reference : array_like, DataFrame or DataArray
        One prediction to beat, such as the mean distribution.
    reference_kind : str, optional
        What it holds. By default that is decided as for a prediction without ``pred_kind``.
    **options
        The keywords of :func:`score`, but ``reduction``. Missing rows are always left out.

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
    settings = settings_from({**options, "skipna": False}, TotalOptions)
    settings = settings._replace(
        along=settings.along._replace(reference=(reference, reference_kind))
    )
    call = prepare(("target", "pred"), target, pred, parse(metrics), settings)
    assert call.reference is not None
    (array, source), selection, (dims, frame, scale, axes, attrs) = (
        call.reference,
        call.selection,
        call.layout,
    )
    parts = [
        Part(
            partial(_run, plan, _against(plan, source), _against(plan, plan.reader.sides[0])),
            [array, *own],
        )
        for plan, own in zip(call.plans, call.arrays, strict=True)
    ]
    finish, tail = partial(_finish, selection, scale), call.shape_with((selection.n_columns,))
    data = reduce_blocks(parts, call.plans[0].axes, _merge, finish, tail)
    labels = [label for label, _ in selection.labels(scale)]
    better = axis("metric", labels, greater_is_better=direction.coordinate([True] * len(labels)))
    attrs = {**attrs, "skipna": 1, "reference_kind": source.kind}
    return labelled_result(
        data, (*dims, "metric"), frame, [*axes, better], "skill", attrs, direction.UNTOUCHED
    )


def _against(plan: Plan, source: Source) -> Plan:
    """The same plan for another prediction."""
    sides, kinds = (plan.reader.sides[0], source), (plan.task.kinds[0], source.kind)
    reader, task = plan.reader._replace(sides=sides, kinds=kinds), plan.task._replace(kinds=kinds)
    return plan._replace(reader=reader, task=task, class_vectors=reader.scale.vectors)


def _run(
    own: Plan, other: Plan, itself: Plan, origin: Origin, reference: np.ndarray, *blocks: np.ndarray
) -> Three:
    target, pred, *extras = blocks
    shape = np.broadcast_shapes(target.shape[:-1], pred.shape[:-1])
    sides = [pred, *(np.broadcast_to(x, (*shape, x.shape[-1])) for x in (reference, target))]
    plans = [own, other, itself]
    sums = [plan.run(origin, target, x, *extras) for plan, x in zip(plans, sides, strict=True)]
    if any(np.isnan(x.scores).any() for x in sums):
        a, b = (
            _presence(p).table(origin, target, x, *extras)
            for p, x in zip(plans[:2], sides, strict=False)
        )
        # This `where` comes last, so it replaces any other, all of whose False rows it has.
        sums = [
            _with_where(p).run(origin, target, x, *extras, a + b == 0)
            for p, x in zip(plans, sides, strict=True)
        ]
    return sums[0], sums[1], sums[2]


def _presence(plan: Plan) -> Plan:
    """Its table is 0 for the rows that count, and NaN for the rest."""
    return plan.computing(NOTHING)._replace(reader=plan.reader._replace(n_slices=None))


def _with_where(plan: Plan) -> Plan:
    reader = plan.reader._replace(extras=(*plan.reader.extras, "where"))
    return plan._replace(reader=reader, task=plan.task._replace(skipna=True))


def _merge(first: Three, second: Three) -> Three:
    return first[0].merge(second[0]), first[1].merge(second[1]), first[2].merge(second[2])


def _finish(selection: Selection, scale: Scale, three: Three) -> np.ndarray:
    own, reference, perfect = (selection.finish(sums, True, scale) for sums in three)
    with np.errstate(invalid="ignore", divide="ignore"):
        room = np.where(
            np.isclose(perfect, reference, rtol=1e-12, atol=1e-14), np.nan, perfect - reference
        )
        return (own - reference) / room + 0.0
