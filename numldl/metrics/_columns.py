"""The columns that the areas and `srcc` rank, from rows of any kind.

A column is a row of the result. Rounding must neither break a tie nor make one, as it does where a
probability is so near 1 that its digits are lost.
"""

from collections.abc import Callable

import numpy as np
from numpy import ndarray as Floats
lazy import ml_dtypes

from .._kernels.graph.kinds import ROUNDING
from .._threads import PARALLEL_WORK, in_parts
from ..scoring.definition import CheckedSide

_LOGITS = ("logits", "log_probabilities")
_AS_GIVEN = ("sets", "class_scores", "class_binary", "class_binary_logits")
_SURE = 2.0**-10  # where a probability is so near 1, the other classes have more of its digits
_SATURATED = 2.0**-30
_TO_GRID = 2.0**16  # adding and then subtracting this rounds log-odds to multiples of 2^-36


def by_class(x: CheckedSide, class_values: Floats, ranked: bool) -> Floats:
    """Each class's probability, or if they are only to be `ranked`, numbers in that order."""
    values, kind, validate = x
    if kind == "labels":
        members = np.zeros((len(class_values), len(values)), np.float32 if ranked else bool)
        members[values[:, 0].astype(np.intp), np.arange(len(values))] = 1
        return members
    if kind in ("scores", "binary_logits") and ranked:
        return values.T * np.array([[-1.0], [1.0]])
    if kind == "binary_logits":
        values = np.minimum(0, values * [-1.0, 1.0])
        kind = "logits"
    if kind == "binary":
        values, kind = [1.0, 0.0] + values * [-1.0, 1.0], "probabilities"
    two_ranked = ranked and values.shape[1] == 2
    narrow = values.itemsize <= 4 and kind in ("probabilities", *_AS_GIVEN) and not two_ranked
    result = np.empty(values.shape[::-1], np.float32 if narrow else np.float64)

    def fill(rows: slice) -> None:
        given, columns = values[rows], result[:, rows]
        if kind in _LOGITS:
            columns[...] = (_log_odds if ranked else _softmax)(given).T
            return
        columns[...] = given.T
        if kind == "counts":
            columns /= columns.sum(0)
        elif kind == "probabilities" and validate:
            _divide_by_sums(columns, given.dtype, ranked)
            if two_ranked:
                _undo_saturation(columns)

    _in_slabs(fill, values)
    return result


def of_second_class(x: CheckedSide, class_values: Floats, ranked: bool) -> Floats:
    if x.kind == "binary" or (ranked and x.kind in ("binary_logits", "scores")):
        return x.values.T.astype(np.result_type(x.values, np.float32))
    if x.kind == "labels" and not ranked:
        return x.values.T == 1
    return by_class(x, class_values, ranked)[1:].copy()


def expected_values(x: CheckedSide, class_values: Floats, ranked: bool) -> Floats:
    """Each row's mean class value. Its dtype says how many digits count in a tie."""
    values, kind, _ = x
    if kind == "labels":
        return class_values[values.T.astype(np.intp)]
    if kind == "scores":
        return values.T.astype(np.float64)
    if kind in ("binary", "binary_logits"):
        return values.T.astype(np.float64) * np.sign(class_values[1] - class_values[0])
    rounded = values.itemsize <= 4 and values.dtype.kind in "fV"
    result = np.empty((1, len(values)), np.float32 if rounded else np.float64)
    factors = np.stack([class_values, np.ones(len(class_values))], 1)

    def fill(rows: slice) -> None:
        slab = _softmax(values[rows]) if kind in _LOGITS else values[rows].astype(np.float64)
        weighted, whole = (slab @ factors).T
        result[0, rows] = weighted / whole

    _in_slabs(fill, values)
    return result


def _in_slabs(fill: Callable[[slice], None], values: np.ndarray) -> None:
    in_parts(fill, len(values), max(64, PARALLEL_WORK // values.shape[1]))


def _rounding(dtype: np.dtype) -> float:
    """How far rounding alone takes a distribution's sum from 1."""
    if dtype.kind not in "fV":
        return 0.0
    return max(ROUNDING[dtype.itemsize <= 4], float(ml_dtypes.finfo(dtype).eps))


@np.errstate(under="ignore")
def _divide_by_sums(columns: Floats, given: np.dtype, ranked: bool) -> None:
    sums = columns.sum(0, np.float64)
    rounding = _rounding(given) if ranked else ROUNDING[given.itemsize <= 4]
    off = np.flatnonzero(abs(sums - 1) > rounding)
    if len(off):
        shares = columns[:, off] / sums[off]
        digits = 6 if given.itemsize <= 4 else 12
        columns[:, off] = _to_digits(shares, digits) if ranked else shares


def _to_digits(x: Floats, digits: int) -> Floats:
    """Decimal digits, since the shares that tie are as a rule short decimals."""
    unit = 10.0 ** (digits - np.ceil(np.log10(np.maximum(x, 1e-290))))
    return np.rint(x * unit) / unit


@np.errstate(divide="ignore", over="ignore")
def _undo_saturation(columns: Floats) -> None:
    """Of two classes, take the one that is near 1 from the other, which has kept its digits."""
    for own, other in ((0, 1), (1, 0)):
        sure = np.flatnonzero(columns[other] < _SURE)
        rest = np.maximum(columns[other, sure], 0)
        columns[own, sure] = np.where(rest < _SATURATED, 1 / rest, 1 - rest)


@np.errstate(under="ignore", over="ignore")
def _softmax(logits: np.ndarray) -> Floats:
    logits = logits.astype(np.float64)
    exponentials = np.exp(logits - logits.max(1, keepdims=True))
    return exponentials / exponentials.sum(1, keepdims=True)


@np.errstate(divide="ignore", over="ignore", under="ignore")
def _log_odds(given: np.ndarray) -> Floats:
    logits = given.astype(np.float64)
    if logits.shape[1] == 2:
        return (logits - logits[:, ::-1] + _TO_GRID) - _TO_GRID
    top = np.arange(len(logits)), logits.argmax(1)
    peak = logits[top]
    shifted = logits - peak[:, None]
    exponentials = np.exp(shifted)
    exponentials[top] = 0
    rest = exponentials.sum(1)
    # Log-probabilities sum to 1 but for rounding, which must not tell equal ones apart.
    exact_rest = np.expm1(-peak)
    normalised = abs(peak + np.log1p(rest)) <= _rounding(given.dtype)
    rest = np.where(normalised & (exact_rest > _SURE), exact_rest, rest)
    others = rest[:, None] + (1 - exponentials)
    others[top] = rest
    return (shifted - np.log(others) + _TO_GRID) - _TO_GRID
