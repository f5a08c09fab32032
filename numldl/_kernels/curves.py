"""What sorted rows come to: the areas under two curves, and the rows' ranks.

The values lie in runs, one for each cell. Weights are None if each row weighs 1.
"""

import math

import numpy as np

from .jit import Kernel
from .sorting import NAN_KEY, rows_in_order, sorted_runs

_NO_WEIGHTS = np.empty(0)


def areas(
    truth: np.ndarray, scores: np.ndarray, weights: np.ndarray | None, starts: np.ndarray
) -> np.ndarray:
    """(run, 4): the areas under the ROC and the precision-recall curve before they are scaled, and
    the positive and the negative weight. A row whose score is NaN takes no part."""
    keys, _, shares, given = _sort_rows(truth, scores, weights, starts)
    result = np.empty((len(starts) - 1, 4))
    _areas(keys, shares, given, starts, result, work=0)
    return result


def placements(
    truth: np.ndarray, scores: np.ndarray, weights: np.ndarray | None, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Three arrays: what `areas` gives, and then the effective numbers of positives and negatives;
    the rows' influences on the area under the ROC curve, whose squares sum to DeLong's variance;
    and the positions of those rows, since they come sorted."""
    keys, order, shares, given = _sort_rows(truth, scores, weights, starts)
    result, influences = np.empty((len(starts) - 1, 6)), np.zeros(len(scores))
    _areas(keys, shares, given, starts, result, work=0)
    _placements(keys, shares, given, starts, result, influences, work=0)
    return result, influences, order


def _sort_rows(
    truth: np.ndarray, scores: np.ndarray, weights: np.ndarray | None, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    keys, order = sorted_runs(scores, starts)
    shares = _in_order(truth if truth.dtype == bool else truth.astype(float, copy=False), order)
    return keys, order, shares, _in_order(weights, order)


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
    return _NO_WEIGHTS if x is None else rows_in_order(x, order)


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
            share = min(max(shares[at] * 1.0, 0.0), 1.0)
            weight = 1.0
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
def _placements(
    keys: np.ndarray,
    shares: np.ndarray,
    weights: np.ndarray,
    starts: np.ndarray,
    curves: np.ndarray,
    out: np.ndarray,
) -> None:
    """A positive's placement is the share of the negatives below it, and a negative's that of the
    positives above it. Its influence is how far that is from their mean, which is the area."""
    for run in range(len(curves)):
        first, stop = starts[run], starts[run + 1]
        while stop > first and keys[stop - 1] >= NAN_KEY:
            stop -= 1
        yes, no = curves[run, 2], curves[run, 3]
        n_yes, n_no = yes, no
        if len(weights):  # Kish's effective numbers
            of_yes = of_no = 0.0
            for i in range(first, stop):
                share = min(max(shares[i] * 1.0, 0.0), 1.0)
                of_yes += weights[i] ** 2 * share
                of_no += weights[i] ** 2 * (1 - share)
            n_yes, n_no = yes * yes / of_yes, no * no / of_no
        curves[run, 4], curves[run, 5] = n_yes, n_no
        if not (yes > 0 and no > 0):
            continue
        area = curves[run, 0] / yes / no
        per_yes = math.sqrt(n_yes / max(n_yes - 1, n_yes / 2)) / yes
        per_no = math.sqrt(n_no / max(n_no - 1, n_no / 2)) / no
        yes_below = no_below = tied_yes = tied_no = 0.0
        for i in range(first, stop):
            at = np.uint64(i)
            share = min(max(shares[at] * 1.0, 0.0), 1.0)
            weight = weights[at] if len(weights) else 1.0
            tied_yes, tied_no = tied_yes + weight * share, tied_no + weight * (1 - share)
            if i + 1 < stop and keys[at + np.uint64(1)] == keys[at]:
                continue
            as_yes = ((no_below + tied_no / 2) * (1 / no) - area) * per_yes
            as_no = (1 - (yes_below + tied_yes / 2) * (1 / yes) - area) * per_no
            for k in range(first, i + 1):
                at = np.uint64(k)
                share = min(max(shares[at] * 1.0, 0.0), 1.0)
                weight = weights[at] if len(weights) else 1.0
                out[at] = weight * (share * as_yes + (1 - share) * as_no)
            yes_below, no_below = yes_below + tied_yes, no_below + tied_no
            first, tied_yes, tied_no = i + 1, 0.0, 0.0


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
        whole = float(stop - first)
        below = 0.0
        tied = 0.0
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
