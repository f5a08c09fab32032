"""Whether a model's confidence matches its outcomes."""

from __future__ import annotations

from functools import partial
from typing import Literal, Unpack

import numpy as np
import xarray as xr

from .._kernels.graph.expressions import Expr, at_peak, largest, total
from .._kernels.graph.kinds import Labels, Logits, Side
from .._kernels.rowwise.state import Sums
from .._kernels.simd.values import equal, floor, maximum, minimum, where, widen
from .._labelled.arrays import Data
from .._labelled.results import axis, labelled_result
from .._labelled.scale import Scale
from .._labelled.several import for_each_variable
from .definition import METRICS, Key, Sum
from .options import LabelOptions, settings_from
from .plan import prepare
from .public import metric
from .requests import Requests, request
from .selection import Selection

Mode = Literal["top", "classwise"]


def _confidence(u: Side, v: Side) -> Expr:
    return 1.0 / total(v.exponential) if type(v) is Logits else largest(v.p)


def _outcome(u: Side, v: Side) -> Expr:
    return where(equal(u.top, v.top), 1.0, 0.0) if isinstance(u, Labels) else at_peak(v.key, u.p)


def _bin(confidence: Expr, v: Side, bins: Expr) -> Expr:
    """The product with `bins` may round past a whole number, so the nearest edge decides."""
    nearest = floor(widen(confidence) * bins + 0.5)
    # In float32, k / n itself may have been rounded up.
    edge = nearest / bins * (1 + 2.0**-24 if v.decoding.stored_single else 1.0)
    return minimum(maximum(where(confidence <= edge, nearest - 1.0, nearest), 0.0), bins - 1.0)


_TOP = Key(lambda u, v, bins: _bin(_confidence(u, v), v, bins), lambda width, bins: bins)
_EACH = Key(lambda u, v, bins: _bin(v.p, v, bins), lambda width, bins: bins, each_class=True)
_BINS = {
    "top": (
        Sum("count", lambda u, v: 1.0, _TOP),
        Sum("confidence", _confidence, _TOP),
        Sum("outcome", _outcome, _TOP),
    ),
    "classwise": (
        Sum("count", lambda u, v: 1.0, _EACH),
        Sum("confidence", lambda u, v: v.p, _EACH),
        Sum("outcome", lambda u, v: u.p, _EACH),
    ),
}


def _binned(
    D: Data, D_pred: Data, bins: int = 15, mode: Mode = "top", **options: Unpack[LabelOptions]
) -> xr.DataArray:
    """
    bins : int, default 15
        How many equal bins. Bin k is (k / bins, (k + 1) / bins], and 0 is in the first.
    mode : {"top", "classwise"}, default "top"
        ``"classwise"`` bins every class's probability in the same way, and averages over them.
    """
    raise NotImplementedError


@metric(
    _binned,
    "calibration",
    "low",
    "[0, 1]",
    "common usage",
    sums=_BINS,
    choices={"mode": ("top", "classwise")},
    size_keyword="bins",
    default_size=15,
)
def calibration_error(
    count: np.ndarray, confidence: np.ndarray, outcome: np.ndarray, mode: str
) -> np.ndarray:
    r"""The mean gap between confidence and outcome, within bins of confidence.

    .. math:: \sum_b \frac{n_b}{n}
        \left| \mathrm{mean}_{i \in b} \left( \max v_i - u_{i, \arg\max v_i} \right) \right|

    The outcome is the target's probability of the predicted class. For labels that gives the usual
    expected calibration error, and a perfect soft prediction scores 0.

    Examples
    --------
    >>> calibration_error([0, 1, 0], [[0.9, 0.1], [0.9, 0.1], [0.6, 0.4]], 5).round(4).item()
    0.4
    """
    axes = -1 if mode == "top" else (-2, -1)
    return abs(confidence - outcome).sum(axes) / count.sum(axes)


@for_each_variable
def reliability(
    D: Data, D_pred: Data, bins: int = 15, mode: Mode = "top", **options: Unpack[LabelOptions]
) -> xr.Dataset:
    """The bins behind :func:`calibration_error`.

    Parameters
    ----------
    D, D_pred, bins, mode, **options
        As there.

    Returns
    -------
    xarray.Dataset
        The mean ``confidence`` and ``outcome``, which are NaN in an empty bin, and the ``count`` or
        weight of rows, over ``bin`` (its centre), and over ``class`` if that is the mode.

    Examples
    --------
    >>> bins = reliability([0, 1, 0], [[0.9, 0.1], [0.9, 0.1], [0.6, 0.4]], 5)
    >>> bins.outcome.values, bins["count"].values
    (array([nan, nan, 1. , nan, 0.5]), array([0., 0., 1., 0., 2.]))
    """
    wanted = request(METRICS["calibration_error"], {"bins": bins, "mode": mode})
    call = prepare(
        ("D", "D_pred"), D, D_pred, Requests((wanted,)), settings_from(options, LabelOptions)
    )
    (n,), (dims, frame, scale, axes, attrs) = call.selection.sizes[0], call.layout
    own = [axis("class", scale.shown_index)] * (mode == "classwise") + [
        axis("bin", (np.arange(n) + 0.5) / n)
    ]
    shape = (*[scale.size] * (mode == "classwise"), n, 3)
    data = call.reduced(partial(_finish, call.selection, scale), shape)
    dims = (*dims, *(new.dim for new in own))
    names = ("confidence", "outcome", "count")
    variables = {
        x: labelled_result(data[..., i], dims, frame, [*axes, *own]) for i, x in enumerate(names)
    }
    return xr.Dataset(variables, attrs={**attrs, "mode": mode, "bins": n})


def _finish(selection: Selection, scale: Scale, sums: Sums) -> np.ndarray:
    count, confidence, outcome = selection.named_sums(0, sums)
    with np.errstate(invalid="ignore", over="ignore"):
        bins = np.stack([confidence / count, outcome / count, np.ldexp(count, sums.exponent)], -1)
    bins[np.isnan(sums.scores[..., -1])] = np.nan
    by_class = count.ndim > sums.scores.ndim and scale.shown is not None
    return bins[..., scale.shown, :, :] if by_class else bins
