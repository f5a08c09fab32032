"""The two metrics that are no column of `score`, because they need more than sums."""

from functools import partial
from typing import Unpack

import numpy as np
import pandas as pd
import xarray as xr

from .._input.align import reordering
from .._input.arrays import Data, Labelled, as_numbers
from .._input.containers import read
from .._input.keywords import RowKeywords, ScoreKeywords, call_of
from .._input.scale import Scale
from .._kernels.graph.expressions import CLASS_VECTORS, Expr, total
from .._kernels.graph.kinds import Side
from .._kernels.simd.elementary import log_ratio
from .._kernels.simd.values import minimum, widen
from .._output.public import public
from ..scoring.definition import Metric
from ..scoring.plan.planning import plan_for, read_call
from ..scoring.plan.survey import find_scale
from ..scoring.request.parse import Request, Requests, parse
from ..scoring.run.columns import weight_of_each
from .normalised import uniform_beside


@public(without=("by", "decide"))
def mu(D: Data, D_pred: Data, **options: Unpack[RowKeywords]) -> xr.DataArray:
    r"""The share of samples whose KL is within a tolerance, averaged over the tolerances.

    .. math:: 1 - \frac{\mathrm{mean}_i \min(\mathrm{KL}(u_i, v_i), \delta)}{\delta}

    The greatest tolerance, :math:`\delta`, is the mean KL of the uniform distribution. Since that
    must be known first, this holds two numbers a sample, and is no metric of :func:`score`.

    Parameters
    ----------
    D, D_pred : array_like, DataFrame or DataArray
        The true distributions and the predicted ones.
    **options
        The keywords of :func:`score`, but ``reduction`` and ``by``.

    Returns
    -------
    xarray.DataArray
        In [0, 1], and greater is better. Uniform targets give NaN.

    Examples
    --------
    >>> D = [[0.7, 0.3], [0.1, 0.9]]
    >>> mu(D, D).item()
    1.0
    """
    requests = Requests((*parse("kl_divergence").entries, _KL_OF_UNIFORM))
    call = call_of(("D", "D_pred"), D, D_pred, options)
    plan = plan_for(call, requests)
    data = plan.from_columns(partial(_mu, call.keywords.skipna), ())
    return plan.layout.labeller([], "mu", better=True)(data)


def _kl_of_uniform(u: Side, v: Side) -> Expr:
    return total(u.floored * log_ratio(u.loggable(u.floored), uniform_beside(u).p))


_KL_OF_UNIFORM = Request("uniform", Metric("uniform", _kl_of_uniform))


def _mu(skipna: bool, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    weights = weight_of_each(scores, weights, skipna)
    with np.errstate(invalid="ignore", divide="ignore"):
        weights = weights[..., 0, :] / weights.max(-1, initial=0)[..., :1]
        kl, uniform = (np.where(weights > 0, scores[..., i, :], 0) for i in range(2))
        limit = (weights * uniform).sum(-1, keepdims=True) / weights.sum(-1, keepdims=True)
        share = (weights * np.minimum(kl, limit)).sum(-1) / weights.sum(-1) / limit[..., 0]
        return np.where(limit[..., 0] > 1e-14, 1 - share, np.nan)


@public(without=("decide",))
def divisiveness_error(
    D: Data, D_pred: Data, pos: Data, neg: Data, **options: Unpack[ScoreKeywords]
) -> xr.DataArray:
    r"""The error in how evenly opinion is split between positive and negative classes.

    .. math:: |\psi(u) - \psi(v)|, \quad \psi(x) = \min(x \cdot \mathrm{pos}, x \cdot \mathrm{neg})

    Parameters
    ----------
    D, D_pred : array_like, DataFrame or DataArray
        The true distributions and the predicted ones.
    pos, neg : array_like, Series or dict
        How positive and how negative each class is: by label, or else in the target's order.
    **options
        The keywords of :func:`score`.

    Returns
    -------
    xarray.DataArray
        The mean over the samples, or each sample's value with ``reduction=None``.

    Examples
    --------
    >>> divisiveness_error([0.5, 0.0, 0.5], [0.25, 0.5, 0.25], [1, 0, 0], [0, 0, 1]).item()
    0.25
    """
    call = call_of(("D", "D_pred"), D, D_pred, options)
    # It is read as for a metric that has no scale, so that the columns stay in the target's order.
    inputs = read_call(call, parse("chebyshev"))
    scale = inputs.scale or find_scale(inputs, call.keywords.ignore_index)
    vectors = np.stack([_by_class(read(pos, "pos"), scale), _by_class(read(neg, "neg"), scale)])
    plan = plan_for(call, _DIVISIVENESS, inputs, Scale(scale.size, scale.labels, values=vectors))
    return plan.layout.of_one_metric(plan.values(()))


def _divisiveness_gap(u: Side, v: Side) -> Expr:
    a, b = (minimum(*(total(widen(x.p) * side) for side in CLASS_VECTORS[:2])) for x in (u, v))
    return abs(a - b)


_DIVISIVENESS = Requests((Request("divisiveness_error", Metric("", _divisiveness_gap, False)),))


def _by_class(x: Labelled, scale: Scale) -> np.ndarray:
    values = np.asarray(as_numbers(x).data, np.float64)
    index = x.labels.indexes.get(x.dims[0]) if x.dims else None
    if index is not None and x.holder == "records" and scale.labels is not None:
        whole = scale.labels.union(index, sort=False)  # an absent key is 0
        values = pd.Series(values, index).reindex(whole, fill_value=0).to_numpy()
        index = whole
    if index is not None:
        order = reordering(x._replace(name="D"), scale.index, x, index, "class", classes=True)
        values = values[order]
    if values.size != scale.size or values.size != len(values) or not np.isfinite(values).all():
        raise ValueError(f"{x.name} must have a finite number for each of the {scale.size} classes")
    return values.ravel()
