"""The areas under the ROC and the precision-recall curve, from sorted scores."""

import numpy as np
from numba import prange

from .jit import Kernel


def split(scores: np.ndarray, positive: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Copies of the positive rows' scores and of the others'."""
    n = int(np.count_nonzero(positive))
    out = np.empty(len(scores) + 2, scores.dtype)
    _split(np.ascontiguousarray(scores), np.ascontiguousarray(positive), n, out, work=0)
    return out[:n], out[n + 1 : -1]


def areas(
    positives: np.ndarray, of_positives: np.ndarray, negatives: np.ndarray, of_negatives: np.ndarray
) -> np.ndarray:
    """The two areas, from rising scores and the running sums of their weights from the top.

    Such a sum has one more entry than its scores, or none if each weighs 1.
    """
    parts = np.zeros((-(-len(positives) // _PART), 2))
    _areas(positives, of_positives, negatives, of_negatives, parts, work=len(positives))
    return parts.sum(0)


_PART = 1 << 12


@Kernel
def _split(scores: np.ndarray, positive: np.ndarray, n: int, out: np.ndarray) -> None:
    for _ in prange(1):
        found = np.int64(0)
        for i in range(len(scores)):  # each is written to both places, since a branch would miss
            out[found] = out[n + 1 + i - found] = scores[i]
            found += positive[i]


@Kernel
def _areas(
    positives: np.ndarray,
    of_positives: np.ndarray,
    negatives: np.ndarray,
    of_negatives: np.ndarray,
    parts: np.ndarray,
) -> None:
    n, m, weighted = len(positives), len(negatives), len(of_positives) > 0
    for part in prange(len(parts)):
        first = int(np.int64(part)) * _PART
        score = positives[first]
        tied, low = np.searchsorted(positives, score), np.searchsorted(negatives, score)
        high, roc, precise = np.searchsorted(negatives, score, side="right"), 0.0, 0.0
        for i in range(first, min(first + _PART, n)):
            if positives[i] != score:
                score, tied, low = positives[i], i, high
                while low + 8 <= m and negatives[low + 7] < score:
                    low += 8
                step = 0
                for j in range(low, min(low + 8, m)):
                    step += negatives[j] < score
                high = low = low + step
                while high < m and negatives[high] == score:
                    high += 1
            if weighted:
                weight, hits = of_positives[i] - of_positives[i + 1], of_positives[tied]
                every, reach, above = of_negatives[0], of_negatives[low], of_negatives[high]
            else:
                weight, hits = 1.0, float(n - tied)
                every, reach, above = float(m), float(m - low), float(m - high)
            roc += weight * (every - (reach + above) / 2)
            precise += weight * hits / (hits + reach)
        parts[part, 0], parts[part, 1] = roc, precise
