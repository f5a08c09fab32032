"""Nadeau and Bengio's correction for the training data that a cross-validation's folds share."""

import numpy as np

from .._blocks import DuckArray, is_lazy
from .._checks import number
from .._input.arrays import Labelled
from ..scoring.plan.units import folds_in
from ._statistics import Mean
from ._tables import ScoreTable

CORRECTED = "Nadeau and Bengio's corrected t"
_MOST_FOLDS = 20  # any more may well be repeats


def test_shares_of(
    given: float | None, table: ScoreTable, baseline: DuckArray | None
) -> Labelled | None:
    """The share of the data that each fold tests on, along the kept dims, or None for no folds."""
    if given is not None:
        share = number(given, "test_share", 0, 1, "[)")
        return Labelled("test_share", np.array(share), ()) if share else None
    dim = folds_in(table.reduced)
    if dim is None:
        return None
    x = table.values
    present = ~np.isnan(x.data) if baseline is None else ~np.isnan(x.data) & ~np.isnan(baseline)
    repeats = tuple(x.dims.index(other) for other in table.reduced if other != dim)
    n_folds = present.any(repeats, keepdims=True).sum(tuple(map(x.dims.index, table.reduced)))
    most = x.size(dim) if is_lazy(n_folds) else int(np.max(n_folds, initial=0))
    if most > _MOST_FOLDS:
        raise ValueError(
            f"the dim {dim!r} has {most} entries, which may be repeats of fewer folds. Pass "
            "test_share, the share of the data that each tests on: 0.1 for ten folds, or 0 if they "
            "share no training data."
        )
    if most < 2:
        return None
    shares = (n_folds > 1) / np.maximum(n_folds, 1)
    kept = tuple(other for other in x.dims if other not in table.reduced)
    return Labelled("test_share", shares if is_lazy(shares) else np.asarray(shares), kept)


def correct_for_folds(mean: Mean, test_share: np.ndarray) -> Mean:
    if not np.count_nonzero(test_share):
        return mean
    factor = np.sqrt(1 + mean.estimate.n_units * test_share / (1 - test_share))
    estimate = mean.estimate._replace(sem=mean.estimate.sem * factor, skew=0.0, may_be_share=0.0)
    return mean._replace(estimate=estimate, sem=mean.sem * factor)
