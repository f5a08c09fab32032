"""What sorted rows come to: the areas under two curves, and the rows' ranks.

The values lie in runs, one for each cell. Weights are None if each row weighs 1.
"""

import numpy as np

from .._threads import PARALLEL_WORK, in_parts
from .jit import Kernel
from .sorting import NAN_KEY, sorted_runs

_NO_WEIGHTS = np.empty(0)


def areas(
    truth: np.ndarray, scores: np.ndarray, weights: np.ndarray | None, starts: np.ndarray
) -> np.ndarray:
    """(run, 4): the areas under the ROC and the precision-recall curve before they are scaled, and
    the positive and the negative weight. A row whose score is NaN takes no part."""
    keys, order = sorted_runs(scores, starts)
    shares = _in_order(truth if truth.dtype == bool else truth.astype(float, copy=False), order)
    result, given = np.empty((len(starts) - 1, 4)), _in_order(weights, order)
    _areas(keys, shares, given, starts, result, work=0)
    return result


def centred_ranks(values: np.ndarray, weights: np.ndarray | None, starts: np.ndarray) -> np.ndarray:
    """The weight of its run's rows below each row, less that of those above it.

    Values tie with the least of their group if they agree with it but for the rounding of their
    dtype. To round them instead would part those that lie on two sides of a step.
    """
    (keys, order), result = sorted_runs(values, starts), np.empty(len(values))
    slack = 1 << 32 if values.dtype == np.float32 else 1 << 13  # in float64's last places
    _ranks(keys, order, _in_order(weights, order), starts, slack, result, work=0)
    return result


def _in_order(x: np.ndarray | None, order: np.ndarray) -> np.ndarray:
    if x is None:
        return _NO_WEIGHTS
    result = np.empty_like(x)
    in_parts(lambda i: x.take(order[i], out=result[i], mode="clip"), len(x), PARALLEL_WORK)
    return result


@Kernel
def _areas(
    keys: np.ndarray, shares: np.ndarray, weights: np.ndarray, starts: np.ndarray, out: np.ndarray
) -> None:
    for run in range(len(out)):
        first, stop = starts[run], starts[run + 1]
        while stop > first and keys[stop - 1] >= NAN_KEY:
            stop -= 1
        yes = no = tied_yes = tied_no = roc = precise = 0.0
        for i in range(stop - 1, first - 1, -1):
            at = np.uint64(i)
            share, weight = min(max(shares[at] * 1.0, 0.0), 1.0), 1.0
            if len(weights):
                weight = weights[at]
            tied_yes, tied_no = tied_yes + weight * share, tied_no + weight * (1 - share)
            if i == first or keys[at - np.uint64(1)] != keys[at]:
                roc += tied_no * (yes + tied_yes / 2)
                yes, no = yes + tied_yes, no + tied_no
                precise += tied_yes * (yes / max(yes + no, 5e-324))
                tied_yes = tied_no = 0.0
        out[run, 0], out[run, 1], out[run, 2], out[run, 3] = roc, precise, yes, no


@Kernel
def _ranks(
    keys: np.ndarray,
    order: np.ndarray,
    weights: np.ndarray,
    starts: np.ndarray,
    slack: int,
    out: np.ndarray,
) -> None:
    for run in range(len(starts) - 1):
        first, stop = starts[run], starts[run + 1]
        whole, below, tied = float(stop - first), 0.0, 0.0
        if len(weights):
            whole = 0.0
            for i in range(first, stop):
                whole += weights[i]
        for i in range(first, stop):
            tied += weights[i] if len(weights) else 1.0
            if i + 1 == stop or keys[i + 1] > keys[first] + slack:
                for k in range(first, i + 1):
                    out[np.uint64(order[k])] = 2 * below + tied - whole
                first, below, tied = i + 1, below + tied, 0.0
