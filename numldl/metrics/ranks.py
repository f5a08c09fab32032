"""Metrics of the order in which two distributions put the classes."""

from typing import Unpack

import xarray as xr

from .._input.arrays import Data
from .._input.keywords import ScoreKeywords
from .._kernels.graph.expressions import (
    INDEX,
    WIDTH,
    Expr,
    above,
    agreement,
    at_peak,
    below,
    excess,
    place,
    total,
)
from .._kernels.graph.kinds import Labels, Side
from .._kernels.simd.elementary import log_ratio
from .._kernels.simd.values import equal, minimum, sqrt, where, widen
from ..scoring.decorator import Sizes, metric, of_rows
from ..scoring.definition import L_LESS_1, OfClasses


def _with_m(
    D: Data, D_pred: Data, m: Sizes = None, **options: Unpack[ScoreKeywords]
) -> xr.DataArray:
    """
    m : int or sequence of int, optional
        The size of the top set. Several give a dim ``m``. By default 1 to 4, those up to :math:`l`.
    """
    raise NotImplementedError


def _with_k(
    D: Data, D_pred: Data, k: Sizes = None, mode: str = "f1_score", **options: Unpack[ScoreKeywords]
) -> xr.DataArray:
    """
    k : int or sequence of int, optional
        The size of the top set. Several give a dim ``k``. By default 1 to 4, those up to :math:`l`.
    mode : {"f1_score", "precision", "recall"}
        PyLDL's names. All three give this one share.
    """
    raise NotImplementedError


@metric(of_rows, "rank", "high", (-1, 1))
def kendall(u: Side, v: Side) -> Expr:
    r"""Kendall's rank correlation, tau-a.

    .. math:: \frac{2}{l (l - 1)} \sum_{j < k} \mathrm{sgn}(u_j - u_k) \, \mathrm{sgn}(v_j - v_k)

    A tied pair counts 0, so a row with ties scores below 1 even against itself: see
    :func:`kendall_b`. One class gives NaN.

    >>> kendall([0.5, 0.3, 0.2], [0.3, 0.6, 0.1]).round(4).item()
    0.3333
    """
    return _net_concordant(u, v) / (WIDTH * (WIDTH - 1.0) * 0.5)


@metric(of_rows, "rank", "high", (-1, 1), "SciPy")
def kendall_b(u: Side, v: Side) -> Expr:
    r"""Kendall's rank correlation, tau-b, which allows for ties.

    .. math:: \frac{\sum_{j < k} \mathrm{sgn}(u_j - u_k) \, \mathrm{sgn}(v_j - v_k)}{\sqrt{n_u n_v}}

    :math:`n_u` and :math:`n_v` count each side's untied pairs. A constant row gives NaN.

    >>> kendall_b([0.5, 0.5, 0.0], [0.4, 0.4, 0.2]).item()
    1.0
    """
    return _net_concordant(u, v) / sqrt(total(widen(above(u.key))) * total(widen(above(v.key))))


@metric(of_rows, "rank", "high", (-1, 1), "SciPy")
def spearman(u: Side, v: Side) -> Expr:
    r"""Spearman's rank correlation.

    .. math:: \mathrm{corr}(\mathrm{rank}(u), \mathrm{rank}(v))

    Ties share their average rank. A constant row gives NaN.

    >>> spearman([0.5, 0.3, 0.2], [0.3, 0.6, 0.1]).item()
    0.5
    """
    a, b = _centred_rank(u), _centred_rank(v)
    return total(a * b) / sqrt(total(a * a) * total(b * b))


@metric(of_rows, "rank", "high", (OfClasses("1/l", lambda n: 1 / n), 1))
def dpa(u: Side, v: Side) -> Expr:
    r"""Degree percentile average: how highly the target's mass is ranked.

    .. math:: \frac{1}{l} \sum_j u_j \, \mathrm{rank}(v_j)

    The smallest has rank 1, and ties share their average rank.

    >>> dpa([0.5, 0.3, 0.2], [0.3, 0.6, 0.1]).round(4).item()
    0.7
    """
    return total(u.p * (_centred_rank(v) + (WIDTH + 1.0) * 0.5)) / WIDTH


@metric(of_rows, "top classes", "low", (0, 1), takes="either")
def zero_one_loss(u: Side, v: Side) -> Expr:
    r"""1 where the most probable classes differ, else 0.

    .. math:: [\arg\max u \ne \arg\max v]

    Argmax takes the first of ties, unless ``ties="any"``.

    >>> zero_one_loss([0.5, 0.3, 0.2], [0.3, 0.6, 0.1]).item()
    1.0
    """
    return where(equal(u.top, v.top), 0.0, 1.0)


@metric(of_rows, "top classes", "low", (0, 1))
def error_probability(u: Side, v: Side) -> Expr:
    r"""The chance that the predicted top class is wrong.

    .. math:: 1 - u_{\arg\max v}

    Argmax takes the first of ties.

    >>> error_probability([0.5, 0.3, 0.2], [0.3, 0.6, 0.1]).item()
    0.7
    """
    return 1.0 - at_peak(v.key, u.p)


@metric(of_rows, "top classes", "high", (0, 1))
def max_roc_auc(u: Side, v: Side) -> Expr:
    r"""ROC AUC of one one-hot argmax against the other.

    .. math::

        1 \text{ for a hit}, \quad
        \frac{1}{2} \left( 1 - \frac{1}{l - 1} \right) \text{ for a miss}

    Argmax takes the first of ties.

    >>> max_roc_auc([0.5, 0.3, 0.2], [0.3, 0.6, 0.1]).item()
    0.25
    """
    hit = equal(u.top, v.top)
    return where(hit, widen(where(hit, 1.0, 0.0)), 0.5 - 0.5 / (WIDTH - 1.0))


@metric(_with_m, "top classes", "high", (0, 1), "SemEval-2020 task 10", size_keyword="m")
def match_m(u: Side, v: Side, m: Expr) -> Expr:
    r"""The share of the prediction's top m classes that are among the target's.

    .. math:: \frac{1}{m} \left| \{ j \in \mathrm{top}_m(v) : u_j \ge u_{(m)} \} \right|

    Every class that ties with the target's m-th largest, :math:`u_{(m)}`, is a match. In the
    prediction's top set, ties go to the lower index. For labels, use :func:`top_k`.

    >>> match_m([0.5, 0.3, 0.2], [0.3, 0.6, 0.1]).values
    array([0., 1., 1.])
    """
    if isinstance(u, Labels) or isinstance(v, Labels):
        raise ValueError(
            "match_m needs two distributions: the classes beside a label all tie. Use top_k."
        )
    return widen(total(where(v.among_top(m) & u.reaches_top(m), 1.0, 0.0))) / m


@metric(
    _with_k,
    "top classes",
    "high",
    (0, 1),
    choices={"mode": ("f1_score", "precision", "recall")},
    size_keyword="k",
)
def top_k(u: Side, v: Side, k: Expr, mode: str) -> Expr:
    r"""The share of the target's top k classes that are among the prediction's.

    .. math:: \frac{|\mathrm{top}_k(u) \cap \mathrm{top}_k(v)|}{|\mathrm{top}_k(u)|}

    Classes of probability 0 are never in the target's set, so for a label this is top-k accuracy.
    Ties go to the lower index.

    >>> top_k([0.5, 0.3, 0.2], [0.3, 0.6, 0.1], k=2).item()
    1.0
    """
    if isinstance(u, Labels):
        of_label = v.key_at(u.top)
        ahead = (v.key > of_label) | (equal(v.key, of_label) & (u.top > INDEX))
        # A predicted label ranks no other class.
        hit = equal(u.top, v.top) if isinstance(v, Labels) else total(where(ahead, 1.0, 0.0)) < k
        return where(hit, 1.0, 0.0)
    given = v.possible if isinstance(v, Labels) else v.among_top(k)
    shared = total(where(u.among_top(k) & u.possible & given, 1.0, 0.0))
    return widen(shared) / minimum(widen(total(where(u.possible, 1.0, 0.0))), k)


@metric(of_rows, "rank", "low", (0, L_LESS_1))
def sort_loss(u: Side, v: Side) -> Expr:
    r"""By how much the prediction puts classes in the wrong order, the target's top ones foremost.

    .. math:: \frac{\sum_{j < k} \max(v_{(k)} - v_{(j)}, 0) / \log_2(j + 1)}
        {\sum_{j < l} 1 / \log_2(j + 1)}

    :math:`v_{(j)}` is the prediction for the target's j-th class, with ties going to the lower
    index. One class gives NaN.

    >>> sort_loss([0.5, 0.3, 0.2], [0.3, 0.6, 0.1]).round(4).item()
    0.1839
    """

    def discount(rank: Expr) -> Expr:
        return -1.0 / log_ratio(1.0, widen(rank + 2.0))

    shortfalls = total(excess(u.key, v.p) * discount(place(u.key)))
    return shortfalls / total(where(INDEX < WIDTH - 1.0, discount(INDEX), 0.0))


def _net_concordant(u: Side, v: Side) -> Expr:
    return total(widen(agreement(u.key, v.key)))


def _centred_rank(x: Side) -> Expr:
    """The average rank less its mean, (l + 1) / 2."""
    return widen(below(x.key) - above(x.key)) * 0.5
