"""Ferro's fair scores: what an ensemble would score if it had infinitely many members."""

import math

from .._kernels.graph.expressions import Expr, cumulative, total
from .._kernels.graph.kinds import Counts, Side
from .._kernels.simd.values import where, widen
from ..scoring.decorator import metric, of_rows
from ..scoring.definition import ENSEMBLE, L_LESS_1


@metric(
    of_rows, ENSEMBLE, "low", (-1, 2), "Ferro (2014)", needs=("binary",), range_if_binary=(-0.5, 1)
)
def fair_brier(u: Side, v: Side, binary: str = "") -> Expr:
    r"""The Brier score of an ensemble, less what its few members add by chance.

    .. math:: \sum_j (u_j - v_j)^2 - \frac{v_j (1 - v_j)}{m - 1}

    The prediction must be ``"counts"`` of m members, at least 2. A row without any is missing,
    and ``skipna`` also skips a row of one. With a binary kind it is halved, as :func:`brier` is.

    >>> fair_brier([0], [[3, 1]], pred_kind="counts").item()
    0.0
    """
    of_all_classes = _fair(widen(u.p), _shares(v), v)
    return of_all_classes * 0.5 if binary else of_all_classes


@metric(of_rows, ENSEMBLE, "low", (-math.inf, L_LESS_1), "Ferro (2014)")
def fair_rps(u: Side, v: Side) -> Expr:
    r"""The ranked probability score of an ensemble, less what its few members add by chance.

    .. math:: \sum_j (U_j - V_j)^2 - \frac{V_j (1 - V_j)}{m - 1}

    :math:`U` and :math:`V` are the running sums. The prediction is as in :func:`fair_brier`.

    >>> fair_rps([2], [[2, 1, 1]], pred_kind="counts").round(4).item()
    0.6667
    """
    return _fair(cumulative(widen(u.p)), cumulative(_shares(v)), v)


def _shares(v: Side) -> Expr:
    """The two terms cancel, so they are taken in float64."""
    return widen(v.key) / total(widen(v.key)) if isinstance(v, Counts) else widen(v.p)


def _fair(truth: Expr, shares: Expr, v: Side) -> Expr:
    plain = total((truth - shares) ** 2)
    if not isinstance(v, Counts):  # a reference for skill may be a distribution, which is exact
        return plain
    members = total(widen(v.key))
    return where(members >= 2.0, plain - total(shares * (1.0 - shares)) / (members - 1.0), math.nan)
