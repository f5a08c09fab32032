"""Whether a model's confidence matches its outcomes."""

from typing import Literal, Unpack

import numpy as np
import xarray as xr

from .._input.arrays import Data
from .._input.keywords import RowKeywords
from .._kernels.graph.expressions import INDEX, ROW_WEIGHT, Expr, at_peak, largest, total
from .._kernels.graph.kinds import Labels, Logits, Side
from .._kernels.simd.values import equal, floor, maximum, minimum, where, widen
from ..scoring.decorator import metric
from ..scoring.definition import AUTO, Key, Sum

type Mode = Literal["auto", "top", "classwise", "binary"]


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


def _of_second(x: Side) -> Expr:
    return total(where(INDEX > 0.0, x.p, 0.0))


_SECOND = Key("second bin", ("bin",), lambda u, v, bins: _bin(_of_second(v), v, bins))
_TOP = Key("top bin", ("bin",), lambda u, v, bins: _bin(_confidence(u, v), v, bins))
_EACH = Key("bin of each", ("class", "bin"), lambda u, v, bins: _bin(v.p, v, bins), each_class=True)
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
    "binary": (
        Sum("count", lambda u, v: 1.0, _SECOND),
        Sum("confidence", lambda u, v: _of_second(v), _SECOND),
        Sum("outcome", lambda u, v: _of_second(u), _SECOND),
    ),
}


def _with_spread(count: Sum, confidence: Sum, outcome: Sum) -> tuple[Sum, ...]:
    """Add the sums that an interval of each bin's outcome needs."""
    squares = Sum("squared_outcome", lambda u, v: outcome.value(u, v) ** 2, outcome.key)
    weights = Sum("squared_weight", lambda u, v: ROW_WEIGHT, count.key)
    return count, confidence, outcome, squares, weights


BINS_WITH_SPREAD = {mode: _with_spread(*sums) for mode, sums in _BINS.items()}


def _with_bins(
    D: Data, D_pred: Data, bins: int = 15, mode: Mode = "auto", **options: Unpack[RowKeywords]
) -> xr.DataArray:
    """
    bins : int, default 15
        Up to a million equal bins. Bin k is (k / bins, (k + 1) / bins], and 0 is in the first.
    mode : {"auto", "top", "classwise", "binary"}, default "auto"
        "top" bins the largest probability. "classwise" bins every class's, and averages over them.
        "binary" bins that of the second of two classes. "auto" is "binary" with a binary kind, and
        otherwise "top".
    """
    raise NotImplementedError


@metric(
    _with_bins,
    "calibration",
    "low",
    (0, 1),
    "common usage",
    sums=_BINS,
    choices={"mode": (AUTO, "top", "classwise", "binary")},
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

    >>> calibration_error([0, 1, 0], [[0.9, 0.1], [0.9, 0.1], [0.6, 0.4]], 5).round(4).item()
    0.4
    """
    axes = (-2, -1) if mode == "classwise" else -1
    return abs(confidence - outcome).sum(axes) / count.sum(axes)
