"""Metrics from information theory, all in nats."""

import math

import numpy as np

from .._kernels.graph.expressions import ONE, Expr, total
from .._kernels.graph.kinds import Labels, Logits, Side
from .._kernels.simd.elementary import UNDERFLOW, any_log1p, bounded_exp, bounded_expm1, log_ratio
from .._kernels.simd.values import F32, F64, maximum, sqrt, where, widen
from ..scoring.decorator import metric, of_rows, of_totals
from ..scoring.definition import MASS, OfClasses, Sum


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
    mixture, of_a, of_b = (
        total(x * log_ratio(1.0, y)) for x, y in ((a + b, a + b), (a, a + a), (b, b + b))
    )
    least = mixture * (1.0 - slack) - (of_a + slack * (of_a + 1.0)) - of_b * (1.0 + slack)
    return maximum(least, 0.0)


@metric(of_rows, "information", "low", (0, math.inf), "Geng (2016)", bound=_kl_bound)
def kl_divergence(u: Side, v: Side) -> Expr:
    r"""Kullback-Leibler divergence of the prediction from the target.

    .. math:: \sum_j u_j \ln \frac{u_j}{v_j}

    Where the prediction is 0 and the target is not, ``eps`` decides the value. Logits are not
    floored: their log-softmax is used as it is.

    >>> kl_divergence([0.5, 0.5], [0.25, 0.75]).round(4).item()
    0.1438
    """
    if isinstance(u, Logits) and isinstance(v, Logits) and not u.decoding.reused:
        return _kl_of_logits(u, v)
    if _is_certain(u, v):
        return _cross_entropy(u, v)
    return total(v.weighted_log_ratio(*_weight(u, v)))


@metric(of_rows, "information", "low", (0, math.inf), "common usage")
def cross_entropy(u: Side, v: Side) -> Expr:
    r"""Cross-entropy: the log loss, for soft targets too.

    .. math:: -\sum_j u_j \ln v_j

    Logits are not floored: their log-softmax is used as it is.

    >>> cross_entropy([0.5, 0.5], [0.25, 0.75]).round(4).item()
    0.837
    """
    return _cross_entropy(u, v)


@metric(of_rows, "information", "low", (0, math.log(2)), bound=_js_bound)
def js_divergence(u: Side, v: Side) -> Expr:
    r"""Jensen-Shannon divergence: symmetric, and finite without a floor.

    .. math::

        \frac{1}{2} \sum_j \left( u_j \ln \frac{2 u_j}{u_j + v_j}
        + v_j \ln \frac{2 v_j}{u_j + v_j} \right)

    >>> js_divergence([0.5, 0.5], [0.25, 0.75]).round(4).item()
    0.0338
    """
    return jensen_shannon(u, v)


@metric(
    of_rows,
    "information",
    "low",
    (0, math.sqrt(math.log(2))),
    "SciPy",
    bound=lambda *x: sqrt(_js_bound(*x)),
)
def js_distance(u: Side, v: Side) -> Expr:
    r"""Jensen-Shannon distance: the square root of the divergence.

    .. math:: \sqrt{\mathrm{JS}(u, v)}

    >>> js_distance([0.5, 0.5], [0.25, 0.75]).round(4).item()
    0.1839
    """
    return sqrt(jensen_shannon(u, v))


@metric(of_rows, "information", "low", (0, OfClasses("ln l", math.log)), "common usage")
def entropy_error(u: Side, v: Side) -> Expr:
    r"""How far the prediction's entropy is from the target's.

    .. math:: \left| \sum_j u_j \ln u_j - \sum_j v_j \ln v_j \right|

    0 ln 0 is 0.

    >>> entropy_error([0.5, 0.5], [0.25, 0.75]).round(4).item()
    0.1308
    """
    left, right = (widen(x.positive) * log_ratio(1.0, widen(maximum(x.p, x.tiny))) for x in (u, v))
    return abs(total(left - right))


_CROSS_ENTROPY = Sum("cross_entropy", lambda u, v: _cross_entropy(u, v))


@metric(of_totals, "information", "low", (1, math.inf), "common usage", sums=(_CROSS_ENTROPY, MASS))
def perplexity(cross_entropy: np.ndarray, mass: np.ndarray) -> np.ndarray:
    r"""The exponential of the mean cross-entropy.

    .. math:: \exp \left( -\mathrm{mean}_i \sum_j u_{ij} \ln v_{ij} \right)

    >>> perplexity([0, 3], [[0.0] * 4] * 2, pred_kind="logits").round(6).item()
    4.0
    """
    with np.errstate(over="ignore"):
        return np.exp(cross_entropy / mass)


def _cross_entropy(u: Side, v: Side) -> Expr:
    if isinstance(u, Labels) and isinstance(v, Logits):
        return v.log_sum + (v.peak - v.key_at(u.top))
    if _is_certain(u, v):
        of_label = total(where(u.p > 0.0, v.p, 0.0))
        return v.replace(p=of_label).weighted_log_ratio(ONE, 1.0)
    if isinstance(u, Logits) and isinstance(v, Logits):
        return v.log_sum + u.total_times(u.exponential, -v.shifted) / total(u.exponential)
    return total(v.weighted_log_ratio(_weight(u, v)[0], 1.0))


def _is_certain(u: Side, v: Side) -> bool:
    """Whether the target is a label that is not floored, so that one logarithm a row will do."""
    return isinstance(u, Labels) and (isinstance(v, Logits) or u.decoding.slight_floor)


def _kl_of_logits(u: Logits, v: Logits) -> Expr:
    """KL from the mean gap of the logits and the ratio of the two sums, with no log for each class.

    Those nearly cancel if the rows are nearly equal. So the prediction's exponentials are found
    from the target's and the gaps, which gives their excess with all its digits.
    """
    least = UNDERFLOW[F32 if u.decoding.single else F64]
    a, b = (maximum(least, x.shifted) for x in (u, v))
    exp_a = maximum(math.exp(least), u.exponential)
    mass, other_mass = total(exp_a), total(exp_a * bounded_exp(b - a))
    growth = total(exp_a * bounded_expm1(b - a)) / mass
    log_growth = where(abs(growth) < 0.5, any_log1p(growth), log_ratio(other_mass, mass))
    return maximum(0.0, u.total_times(u.exponential, u.shifted - v.shifted) / mass + log_growth)


def jensen_shannon(u: Side, v: Side) -> Expr:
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
