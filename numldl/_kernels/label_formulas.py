"""Every hard-label metric's one definition, from a `Tally` and the classes' positions."""

from __future__ import annotations

from typing import Any

import numpy as np

from .tallies import Tally


def accuracy(t: Tally, steps: np.ndarray) -> Any:
    return t.hits.sum(-1) / t.true.sum(-1)


def precision(t: Tally, steps: np.ndarray) -> Any:
    return _macro(t, t.hits, t.predicted)


def sensitivity(t: Tally, steps: np.ndarray) -> Any:
    return _macro(t, t.hits, t.true)


def specificity(t: Tally, steps: np.ndarray) -> Any:
    negatives = t.true.sum(-1, keepdims=True) - t.true
    return _macro(t, np.maximum(negatives - (t.predicted - t.hits), 0), negatives)


def youden_index(t: Tally, steps: np.ndarray) -> Any:
    return sensitivity(t, steps) + specificity(t, steps) - 1


def minimum_sensitivity(t: Tally, steps: np.ndarray) -> Any:
    return np.min(t.hits / t.true, -1, where=t.true > 0, initial=np.inf)


def accuracy_off1(t: Tally, steps: np.ndarray) -> Any:
    return t.near.sum(-1) / t.true.sum(-1)


def amae(t: Tally, steps: np.ndarray) -> Any:
    return np.sum(t.distance / t.true, -1, where=t.true > 0) / np.sum(t.true > 0, -1)


def mmae(t: Tally, steps: np.ndarray) -> Any:
    return np.max(t.distance / t.true, -1, where=t.true > 0, initial=0)


def quadratic_weighted_kappa(t: Tally, steps: np.ndarray) -> Any:
    # By chance, the mean squared distance is the two variances plus the squared gap of the means.
    total = t.true.sum(-1)
    shares = np.stack([t.true, t.predicted]) / total[..., None]
    means = (shares * steps).sum(-1, keepdims=True)
    chance = (shares * (steps - means) ** 2).sum((0, -1)) + (means[0] - means[1])[..., 0] ** 2
    one_class = np.sum(t.true + t.predicted > 0, -1) == 1
    return np.where(one_class, np.nan, 1 - t.squared_distance.sum(-1) / total / chance)


def _macro(t: Tally, part: np.ndarray, whole: np.ndarray) -> Any:
    """The mean ratio over the classes present on either side. An undefined ratio counts 0."""
    present = t.true + t.predicted > 0
    return np.sum(part / whole, -1, where=present & (whole > 0)) / present.sum(-1)
