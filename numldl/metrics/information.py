"""Metrics from information theory, all in nats."""

from __future__ import annotations

from .._kernels.graph.expressions import Expr, total
from .._kernels.graph.kinds import Logits, Side
from .._kernels.simd.elementary import log_ratio
from .._kernels.simd.values import maximum, sqrt, widen
from .public import metric, of_rows


def _kl_bound(u: Side, v: Side, slack: Expr) -> Expr:
    """The cross-entropy, which is a product, less the target's entropy."""
    weight, argument = _weight(u, v)
    entropy = total(weight * log_ratio(1.0, argument))
    return total(v.weighted_log_ratio(weight, 1.0)) * (1.0 - slack) - (
        entropy + slack * (entropy + 1.0)
    )


def _js_bound(u: Side, v: Side, slack: Expr) -> Expr:
    """The mixture's entropy, which takes one logarithm, less the mean of their own."""
    a, b = (maximum(x.floored, x.tiny * 2) * 0.5 for x in (u, v))
    mixture, *own = (
        total(x * log_ratio(1.0, y)) for x, y in ((a + b, a + b), (a, a + a), (b, b + b))
    )
    return maximum(
        mixture * (1.0 - slack) - (own[0] + slack * (own[0] + 1.0)) - own[1] * (1.0 + slack), 0.0
    )


@metric(of_rows, "information", "low", "[0, inf]", "Geng (2016)", bound=_kl_bound)
def kl_divergence(u: Side, v: Side) -> Expr:
    r"""Kullback-Leibler divergence of the prediction from the target.

    .. math:: \sum_j u_j \ln \frac{u_j}{v_j}

    Where the prediction is 0 and the target is not, ``eps`` decides the value. Logits are not
    floored: their log-softmax is used as it is.

    Examples
    --------
    >>> kl_divergence([0.5, 0.5], [0.25, 0.75]).round(4).item()
    0.1438
    """
    return total(v.weighted_log_ratio(*_weight(u, v)))


@metric(of_rows, "information", "low", "[0, inf]", "common usage")
def cross_entropy(u: Side, v: Side) -> Expr:
    r"""Cross-entropy: the log loss, for soft targets too.

    .. math:: -\sum_j u_j \ln v_j

    Logits are not floored: their log-softmax is used as it is.

    Examples
    --------
    >>> cross_entropy([0.5, 0.5], [0.25, 0.75]).round(4).item()
    0.837
    """
    return total(v.weighted_log_ratio(_weight(u, v)[0], 1.0))


@metric(of_rows, "information", "low", "[0, ln 2]", bound=_js_bound)
def js_divergence(u: Side, v: Side) -> Expr:
    r"""Jensen-Shannon divergence: symmetric, and finite without a floor.

    .. math::

        \frac{1}{2} \sum_j \left( u_j \ln \frac{2 u_j}{u_j + v_j}
        + v_j \ln \frac{2 v_j}{u_j + v_j} \right)

    Examples
    --------
    >>> js_divergence([0.5, 0.5], [0.25, 0.75]).round(4).item()
    0.0338
    """
    return _jensen_shannon(u, v)


@metric(
    of_rows, "information", "low", "[0, sqrt(ln 2)]", "SciPy", bound=lambda *x: sqrt(_js_bound(*x))
)
def js_distance(u: Side, v: Side) -> Expr:
    r"""Jensen-Shannon distance: the square root of the divergence.

    .. math:: \sqrt{\mathrm{JS}(u, v)}

    Examples
    --------
    >>> js_distance([0.5, 0.5], [0.25, 0.75]).round(4).item()
    0.1839
    """
    return sqrt(_jensen_shannon(u, v))


@metric(of_rows, "information", "low", "[0, ln l]", "common usage")
def entropy_error(u: Side, v: Side) -> Expr:
    r"""How far the prediction's entropy is from the target's.

    .. math:: \left| \sum_j u_j \ln u_j - \sum_j v_j \ln v_j \right|

    0 ln 0 is 0.

    Examples
    --------
    >>> entropy_error([0.5, 0.5], [0.25, 0.75]).round(4).item()
    0.1308
    """
    left, right = (widen(x.positive) * log_ratio(1.0, widen(maximum(x.p, x.tiny))) for x in (u, v))
    return abs(total(left - right))


def _jensen_shannon(u: Side, v: Side) -> Expr:
    middle = u.loggable((u.floored + v.floored) * 0.5)
    left, right = (x.floored * log_ratio(x.loggable(x.floored), middle) for x in (u, v))
    return maximum(0.0, total(left + right) * 0.5)


def _weight(u: Side, v: Side) -> tuple[Expr, Expr]:
    """The target as a logarithm's weight, and as its argument.

    Beside logits it is not floored: eps times a masked logit of -inf or -1e38 would swamp the sum.
    """
    if isinstance(u, Logits) or isinstance(v, Logits):
        return u.positive, maximum(u.p, u.tiny)
    return u.floored, u.loggable(u.floored)
