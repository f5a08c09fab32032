"""Metrics of multi-label rows, which hold 1 for each class that a sample has and 0 for the rest."""

from typing import Unpack

import xarray as xr

from .._input.arrays import Data
from .._input.keywords import ScoreKeywords
from .._kernels.graph.expressions import WIDTH, Expr, total
from .._kernels.graph.kinds import Side
from .._kernels.simd.values import maximum, where, widen
from ..scoring.decorator import metric
from ..scoring.definition import SETS


def _of_sets(L: Data, L_pred: Data, **options: Unpack[ScoreKeywords]) -> xr.DataArray:
    raise NotImplementedError


@metric(_of_sets, SETS, "low", (0, 1))
def hamming(u: Side, v: Side) -> Expr:
    r"""The share of the classes on which two sets differ.

    .. math:: \frac{1}{l} \sum_j [u_j \ne v_j]

    >>> hamming([1, 1, 0, 0], [1, 0, 0, 0]).item()
    0.25
    """
    return widen(_differing(u, v)) / WIDTH


@metric(_of_sets, SETS, "high", (0, 1))
def jaccard(u: Side, v: Side) -> Expr:
    r"""The share of either set's classes that both have.

    .. math:: \frac{\sum_j u_j v_j}{\sum_j \max(u_j, v_j)}

    Two empty sets give 0, as in scikit-learn.

    >>> jaccard([1, 1, 0, 0], [1, 0, 0, 0]).item()
    0.5
    """
    return widen(total(u.key * v.key)) / maximum(total(maximum(u.key, v.key)), 1.0)


@metric(_of_sets, SETS, "high", (0, 1))
def subset_accuracy(u: Side, v: Side) -> Expr:
    r"""1 where the two sets are equal, else 0.

    .. math:: [u = v]

    >>> subset_accuracy([[1, 1], [1, 0]], [[1, 1], [0, 1]]).item()
    0.5
    """
    return where(_differing(u, v) > 0.0, 0.0, 1.0)


def _differing(u: Side, v: Side) -> Expr:
    return total((u.key - v.key) ** 2)
