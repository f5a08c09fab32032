"""Distances and similarities between two distributions."""

import math

from .._kernels.graph.expressions import CLASS_VALUE, Expr, largest, total
from .._kernels.graph.kinds import Logits, Side
from .._kernels.simd.values import equal, maximum, minimum, narrow, sqrt, where
from ..scoring.decorator import metric, of_rows
from ..scoring.definition import L, OfClasses


@metric(of_rows, "distance", "low", (0, 1), "Geng (2016)")
def chebyshev(u: Side, v: Side) -> Expr:
    r"""Chebyshev distance: the largest difference in any class.

    .. math:: \max_j |u_j - v_j|

    >>> chebyshev([0.5, 0.5], [0.25, 0.75]).item()
    0.25
    """
    return largest(abs(u.p - v.p))


@metric(of_rows, "distance", "low", (0, OfClasses("sqrt(l)", math.sqrt)), "Geng (2016)")
def clark(u: Side, v: Side) -> Expr:
    r"""Clark distance: the Euclidean length of the relative differences.

    .. math:: \sqrt{\sum_j \frac{(u_j - v_j)^2}{(u_j + v_j)^2}}

    A class that is 0 on one side counts fully, however small the other side is.

    >>> clark([0.5, 0.5], [0.25, 0.75]).round(4).item()
    0.3887
    """
    return sqrt(total(_contrast(u, v) ** 2))


@metric(of_rows, "distance", "low", (0, L), "Geng (2016)")
def canberra(u: Side, v: Side) -> Expr:
    r"""Canberra distance: the sum of the relative differences.

    .. math:: \sum_j \frac{|u_j - v_j|}{u_j + v_j}

    A class that is 0 on one side counts fully, however small the other side is.

    >>> canberra([0.5, 0.5], [0.25, 0.75]).round(4).item()
    0.5333
    """
    return total(abs(_contrast(u, v)))


def _at_least_squared(a: Expr, b: Expr, slack: Expr) -> Expr:
    """A bound on the sum of (a - b)^2, whose only sum over both sides is a product."""
    near = (1.0 - slack) * total(a * a) + (1.0 - slack) * total(b * b)
    return maximum(near + total(-2.0 * a * b), 0.0)


def _brier_bound(u: Side, v: Side, slack: Expr) -> Expr:
    # `nearest` gives the rows' centre as the class values, which keeps the norms small.
    return _at_least_squared(u.p - narrow(CLASS_VALUE), v.p - narrow(CLASS_VALUE), slack)


def _hellinger_bound(u: Side, v: Side, slack: Expr) -> Expr:
    return sqrt(_at_least_squared(sqrt(u.positive), sqrt(v.positive), slack) * 0.5)


@metric(of_rows, "distance", "low", (0, math.sqrt(2)), bound=lambda *x: sqrt(_brier_bound(*x)))
def euclidean(u: Side, v: Side) -> Expr:
    r"""Euclidean distance.

    .. math:: \sqrt{\sum_j (u_j - v_j)^2}

    >>> euclidean([0.5, 0.5], [0.25, 0.75]).round(4).item()
    0.3536
    """
    return sqrt(squared_distance(u, v))


@metric(of_rows, "distance", "low", (0, 1))
def sorensen(u: Side, v: Side) -> Expr:
    r"""Sørensen distance, also called Bray-Curtis.

    .. math:: \frac{\sum_j |u_j - v_j|}{\sum_j (u_j + v_j)}

    >>> sorensen([0.5, 0.5], [0.25, 0.75]).item()
    0.25
    """
    return _share(total(abs(u.floored - v.floored)), total(u.floored + v.floored), u.decoding.exact)


@metric(of_rows, "distance", "low", (0, 2))
def squared_chi2(u: Side, v: Side) -> Expr:
    r"""Squared chi-squared distance.

    .. math:: \sum_j \frac{(u_j - v_j)^2}{u_j + v_j}

    >>> squared_chi2([0.5, 0.5], [0.25, 0.75]).round(4).item()
    0.1333
    """
    return total((u.floored - v.floored) * _contrast(u, v))


@metric(of_rows, "distance", "low", (0, 1), "common usage")
def total_variation(u: Side, v: Side) -> Expr:
    r"""Total variation distance: the mass that is in the wrong classes.

    .. math:: \frac{1}{2} \sum_j |u_j - v_j|

    >>> total_variation([0.5, 0.5], [0.25, 0.75]).item()
    0.25
    """
    return absolute_distance(u, v) * 0.5


@metric(
    of_rows,
    "distance",
    "low",
    (0, 2),
    "common usage",
    bound=_brier_bound,
    needs=("binary",),
    range_if_binary=(0, 1),
)
def brier(u: Side, v: Side, binary: str = "") -> Expr:
    r"""Brier score: the squared Euclidean distance.

    .. math:: \sum_j (u_j - v_j)^2

    With a binary kind it is :math:`(u - v)^2` of the second class, as in scikit-learn. Otherwise it
    is summed over all the classes, also when there are two.

    >>> brier([0.5, 0.5], [0.25, 0.75]).item()
    0.125
    """
    return squared_distance(u, v) * 0.5 if binary else squared_distance(u, v)


@metric(of_rows, "distance", "low", (0, 1), "common usage", bound=_hellinger_bound)
def hellinger(u: Side, v: Side) -> Expr:
    r"""Hellinger distance.

    .. math:: \sqrt{\frac{1}{2} \sum_j (\sqrt{u_j} - \sqrt{v_j})^2}

    >>> hellinger([0.5, 0.5], [0.25, 0.75]).round(4).item()
    0.1846
    """
    a, b = u.positive, v.positive
    if u.decoding.reused:
        return sqrt(total((sqrt(a) - sqrt(b)) ** 2) * 0.5)
    # This form takes one root instead of two, and nothing in it cancels.
    return sqrt(total(_share((a - b) ** 2, a + b + 2.0 * sqrt(a * b), may_be_zero=True)) * 0.5)


@metric(of_rows, "distance", "low", (0, L))
def wave_hedges(u: Side, v: Side) -> Expr:
    r"""Wave Hedges distance.

    .. math:: \sum_j \frac{|u_j - v_j|}{\max(u_j, v_j)}

    >>> wave_hedges([0.5, 0.5], [0.25, 0.75]).round(4).item()
    0.8333
    """
    a, b = u.finely_floored, v.finely_floored
    return total(_share(abs(a - b), maximum(a, b), u.decoding.exact))


@metric(of_rows, "similarity", "high", (0, 1), "Geng (2016)")
def cosine(u: Side, v: Side) -> Expr:
    r"""Cosine similarity.

    .. math:: \frac{\sum_j u_j v_j}{\sqrt{\sum_j u_j^2} \sqrt{\sum_j v_j^2}}

    >>> cosine([0.5, 0.5], [0.25, 0.75]).round(4).item()
    0.8944
    """
    ratio = total(u.p * v.p) / sqrt(u.squared_norm * v.squared_norm)
    return minimum(1.0, maximum(-1.0, ratio))


@metric(of_rows, "similarity", "high", (0, 1), "Geng (2016)")
def intersection(u: Side, v: Side) -> Expr:
    r"""Intersection: the mass that both put in the same classes.

    .. math:: \sum_j \min(u_j, v_j)

    >>> intersection([0.5, 0.5], [0.25, 0.75]).item()
    0.75
    """
    return total(minimum(u.p, v.p))


@metric(of_rows, "similarity", "high", (0, 1))
def fidelity(u: Side, v: Side) -> Expr:
    r"""Fidelity, also called the Bhattacharyya coefficient.

    .. math:: \sum_j \sqrt{u_j v_j}

    >>> fidelity([0.5, 0.5], [0.25, 0.75]).round(4).item()
    0.9659
    """
    return total(sqrt(u.positive * v.positive))


def absolute_distance(u: Side, v: Side) -> Expr:
    return total(abs(u.p - v.p))


def squared_distance(u: Side, v: Side) -> Expr:
    return total((u.p - v.p) ** 2)


def _share(part: Expr, whole: Expr, may_be_zero: bool) -> Expr:
    return where(equal(whole, 0.0), 0.0, part / whole) if may_be_zero else part / whole


def _contrast(u: Side, v: Side) -> Expr:
    twins = isinstance(u, Logits) and isinstance(v, Logits)  # which may be nearly equal
    a, b = (u.finely_floored, v.finely_floored) if twins else (u.floored, v.floored)
    return _share(a - b, a + b, u.decoding.exact)
