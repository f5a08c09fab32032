"""Temperature scaling."""

from __future__ import annotations

import math
from typing import Unpack

import numpy as np
import xarray as xr

from .._kernels.graph.expressions import Expr, Parameter, total
from .._kernels.graph.kinds import Labels, Logits, Side
from .._kernels.rowwise.outside import Formula
from .._kernels.rowwise.state import Sums
from .._kernels.simd.elementary import exp
from .._kernels.simd.values import maximum, where
from .._labelled.arrays import Data
from .._labelled.blocks import Part, merged_state
from .._labelled.results import labelled_result
from .._labelled.several import for_each_variable
from .options import LabelOptions, settings_from
from .plan import Plan, prepare
from .requests import parse

_MASKED = -1e15  # a logit so far below the largest is a class that cannot be
_MOST_PASSES = 100


@for_each_variable
def fit_temperature(target: Data, logits: Data, **options: Unpack[LabelOptions]) -> xr.DataArray:
    """The T that minimises the cross-entropy of ``logits / T``.

    It takes some five passes over the input, with no copy. Lazy input is read at once.

    Parameters
    ----------
    target, logits : array_like, DataFrame, DataArray or dict
        As in :func:`score`. ``pred_kind`` may be ``"binary_logits"``.
    **options
        The keywords of :func:`score`, but ``reduction`` and ``by``.

    Returns
    -------
    xarray.DataArray
        One T for each model, or other dim that is not reduced. It is NaN if a row is missing,
        unless ``skipna``.

    Raises
    ------
    ValueError
        If no finite T above 0 is best.

    Examples
    --------
    >>> fit_temperature([0.8, 0.2], [2 * math.log(4), 0.0]).round(6).item()
    2.0
    """
    settings = settings_from({"pred_kind": "logits", **options}, LabelOptions)
    if settings.given.pred_kind not in ("logits", "binary_logits") or settings.along.by is not None:
        raise ValueError("fit_temperature takes logits or binary_logits, and no by: use where=")
    call = prepare(("target", "logits"), target, logits, parse("cross_entropy"), settings)
    dims, frame, _, _, attrs = call.layout
    axes, result = call.plans[0].axes, np.empty([frame.size(dim) for dim in dims])
    kept = [axis for axis in range(call.arrays[0][0].ndim - 1) if axis not in axes]
    for index in np.ndindex(result.shape):
        own = dict(zip(kept, index, strict=True))
        models = range(len(call.plans)) if len(call.plans) == 1 or 0 not in own else [own[0]]
        pairs = [(call.plans[i], [_one(x, own) for x in call.arrays[i]]) for i in models]
        origin = ", ".join(
            f"{dim} {frame.labels.indexes.get(dim, range(i + 1))[i]!r}"
            for dim, i in zip(dims, index, strict=True)
        )
        result[index] = _solve(pairs, f" for {origin}" if origin else "")
    return labelled_result(
        result, dims, frame, (), "temperature", {"target_kind": attrs["target_kind"]}
    )


def _one(x: np.ndarray, index: dict[int, int]) -> np.ndarray:
    cut = [
        slice(index[i], index[i] + 1) if i in index and n > 1 else slice(None)
        for i, n in enumerate(x.shape)
    ]
    return x[tuple(cut)]


def _moments(u: Side, v: Side) -> tuple[Expr, ...]:
    """The depth of a logit below its row's largest: its mean and variance under the model, its mean
    under the target, and the target's mass on classes that cannot be."""
    assert isinstance(v, Logits)
    possible, depth = v.shifted > _MASKED, -maximum(v.shifted, _MASKED)
    weight = where(possible, exp(v.shifted * Parameter(1)), 0.0)
    mean = total(weight * depth) / total(weight)
    variance = total(weight * depth * depth) / total(weight) - mean**2
    if isinstance(u, Labels):
        own = v.peak - v.key_at(u.top)
        return mean, variance, own, where(own < -_MASKED, 0.0, 1.0)
    return mean, variance, total(u.positive * depth), total(where(possible, 0.0, u.positive))


def _solve(pairs: list[tuple[Plan, list[np.ndarray]]], where: str) -> float:
    """The cross-entropy is convex in 1 / T, and least where the two mean depths are equal."""
    sharpness, low, high = 0.0, 0.0, math.inf
    axes = tuple(range(pairs[0][1][0].ndim - 1))
    single = pairs[0][1][1].dtype.itemsize <= 4
    for _ in range(_MOST_PASSES):
        formulas = Formula(_moments, (1e-16, sharpness))
        parts = [Part(plan.computing(formulas)._replace(axes=axes).run, own) for plan, own in pairs]
        sums = merged_state(parts, axes, Sums.merge, Sums.joined)
        if not sums.masses.all() or np.isnan(sums.scores).any():
            return math.nan
        mean, variance, wanted, impossible = (sums.scores / sums.masses).tolist()
        if sharpness == 0:
            _require_a_minimum(mean, wanted, impossible, where)
        low, high = (sharpness, high) if mean > wanted else (low, sharpness)
        # Newton's step for the root of the mean's reciprocal, which is nearly straight
        step = (wanted**-0.5 * mean**1.5 - mean) * 2 / variance if variance > 0 else math.inf
        if abs(step) <= (1e-3 if single else 1e-6) * sharpness:  # what is left is its square
            return 1 / (sharpness + step)
        sharpness += step
        if not low < sharpness < high:
            sharpness = (
                max(4 * low, 1e-9) if high == math.inf else math.sqrt(high * max(low, high / 16))
            )
    return 1 / sharpness


def _require_a_minimum(mean: float, wanted: float, impossible: float, where: str) -> None:
    if impossible > 0:
        cause = "the target has mass on classes that the logits mask, so every T gives infinity"
    elif wanted <= 0:
        cause = "the target is always on the largest logit, so the lower T is, the better"
    elif wanted >= mean * (1 - 1e-9):
        cause = "the logits are no better than uniform, so the higher T is, the better"
    else:
        return
    raise ValueError(
        f"no finite temperature is best{where}: {cause}. Fit it on more or other rows."
    )
