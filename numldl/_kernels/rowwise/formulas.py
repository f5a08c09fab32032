"""Every row metric's one definition: u is the target and v the prediction.

`widen` marks the sums that cancel too much for float32.
"""

from __future__ import annotations

from typing import Any

from ..simd.elementary import log_ratio
from ..simd.values import equal, fma, maximum, minimum, sqrt, where, widen
from .expressions import (
    CLASS_VALUE,
    CLASS_VALUE_BOUND,
    INDEX,
    NEXT_CLASS_VALUE,
    WIDTH,
    above,
    agreement,
    at_peak,
    below,
    cumulative,
    largest,
    place,
    total,
)
from .sides import Side

# Distances and similarities


def chebyshev(u: Side, v: Side) -> Any:
    return largest(abs(u.p - v.p))


def clark(u: Side, v: Side) -> Any:
    return sqrt(total(_square(_contrast(u, v))))


def canberra(u: Side, v: Side) -> Any:
    return total(abs(_contrast(u, v)))


def cosine(u: Side, v: Side) -> Any:
    return minimum(1.0, total(u.p * v.p) / sqrt(total(_square(u.p)) * total(_square(v.p))))


def intersection(u: Side, v: Side) -> Any:
    return total(minimum(u.p, v.p))


def brier(u: Side, v: Side) -> Any:
    return total(_square(u.p - v.p))


def euclidean(u: Side, v: Side) -> Any:
    return sqrt(brier(u, v))


def total_variation(u: Side, v: Side) -> Any:
    return total(abs(u.p - v.p)) * 0.5


def sorensen(u: Side, v: Side) -> Any:
    return _share(total(abs(u.floored - v.floored)), total(u.floored + v.floored), u.exact)


def squared_chi2(u: Side, v: Side) -> Any:
    return total((u.floored - v.floored) * _contrast(u, v))


def wave_hedges(u: Side, v: Side) -> Any:
    return total(_share(abs(u.floored - v.floored), maximum(u.floored, v.floored), u.exact))


def fidelity(u: Side, v: Side) -> Any:
    return total(sqrt(u.positive * v.positive))


def hellinger(u: Side, v: Side) -> Any:
    a, b = u.positive, v.positive  # (sqrt a - sqrt b)^2, with one root and no cancellation
    return sqrt(total(_share(_square(a - b), a + b + 2.0 * sqrt(a * b), exact=True)) * 0.5)


def target_norm(u: Side, v: Side) -> Any:
    return sqrt(total(_square(widen(u.p))))


def _square(x: Any) -> Any:
    return x * x


def _share(part: Any, whole: Any, exact: bool) -> Any:
    return where(equal(whole, 0.0), 0.0, part / whole) if exact else part / whole


def _contrast(u: Side, v: Side) -> Any:
    return _share(u.floored - v.floored, u.floored + v.floored, u.exact)


# Information


def kl_divergence(u: Side, v: Side) -> Any:
    return total(v.weighted_log_ratio(*_weight(u, v)))


def cross_entropy(u: Side, v: Side) -> Any:
    return total(v.weighted_log_ratio(_weight(u, v)[0], 1.0))


def js_divergence(u: Side, v: Side) -> Any:
    middle = u.loggable((u.floored + v.floored) * 0.5)
    left, right = (x.floored * log_ratio(x.loggable(x.floored), middle) for x in (u, v))
    return maximum(0.0, total(left + right) * 0.5)


def js_distance(u: Side, v: Side) -> Any:
    return sqrt(js_divergence(u, v))


def entropy_error(u: Side, v: Side) -> Any:
    left, right = (widen(x.positive) * log_ratio(1.0, widen(maximum(x.p, x.tiny))) for x in (u, v))
    return abs(total(left - right))


def _weight(u: Side, v: Side) -> tuple[Any, Any]:
    """The target as a logarithm's weight, and as its argument.

    Beside logits it is not floored: eps times a masked logit of -inf or -1e38 would swamp the sum.
    """
    if u.from_logits or v.from_logits:
        return u.positive, maximum(u.p, u.tiny)
    return u.floored, u.loggable(u.floored)


# The top class


def target_class(u: Side, v: Side) -> Any:
    return at_peak(u.key, INDEX)


def predicted_class(u: Side, v: Side) -> Any:
    return at_peak(v.key, INDEX)


def zero_one_loss(u: Side, v: Side) -> Any:
    return where(equal(target_class(u, v), predicted_class(u, v)), 0.0, 1.0)


def error_probability(u: Side, v: Side) -> Any:
    return 1.0 - at_peak(v.key, u.p)


def max_roc_auc(u: Side, v: Side) -> Any:
    miss = 0.5 - 0.5 / (WIDTH - 1.0)
    return where(zero_one_loss(u, v) > 0.0, miss, widen(1.0 - zero_one_loss(u, v)))


# Ranks


def kendall(u: Side, v: Side) -> Any:
    return _net_concordant(u, v) / (WIDTH * (WIDTH - 1.0) * 0.5)


def kendall_b(u: Side, v: Side) -> Any:
    return _net_concordant(u, v) / sqrt(total(widen(above(u.key))) * total(widen(above(v.key))))


def spearman(u: Side, v: Side) -> Any:
    a, b = _centred_rank(u), _centred_rank(v)
    return total(a * b) / sqrt(total(a * a) * total(b * b))


def dpa(u: Side, v: Side) -> Any:
    return total(u.p * (_centred_rank(v) + (WIDTH + 1.0) * 0.5)) / WIDTH


def match_m(u: Side, v: Side, m: int) -> Any:
    return widen(total(where((place(v.key) < m) & (above(u.key) < m), 1.0, 0.0))) / m


def top_k(u: Side, v: Side, k: int) -> Any:
    return widen(total(where(maximum(place(u.key), place(v.key)) < k, 1.0, 0.0))) / k


def _net_concordant(u: Side, v: Side) -> Any:
    return total(widen(agreement(u.key, v.key)))


def _centred_rank(x: Side) -> Any:
    """The average rank less its mean, (l + 1) / 2."""
    return widen(below(x.key) - above(x.key)) * 0.5


# Ordered classes


def mean_absolute_error(u: Side, v: Side, mode: str) -> Any:
    return abs(_expected_gap(u, v)) if mode == "macro" else 2.0 * total_variation(u, v)


def mean_squared_error(u: Side, v: Side, mode: str) -> Any:
    return _square(_expected_gap(u, v)) if mode == "macro" else brier(u, v)


def ranked_probability_score(u: Side, v: Side) -> Any:
    return total(_square(cumulative(_gap(u, v))))


def wasserstein(u: Side, v: Side) -> Any:
    return total(abs(cumulative(_gap(u, v))) * (NEXT_CLASS_VALUE - CLASS_VALUE))


def _gap(u: Side, v: Side) -> Any:
    return widen(u.p) - widen(v.p)


def _expected_gap(u: Side, v: Side) -> Any:
    gap = _gap(u, v)
    if u.single:
        return total(gap * CLASS_VALUE)
    # The terms can be far larger than their sum, and there is no wider float to add them in. So
    # round each to a grid on which adding is exact, and add what all the roundings lost apart.
    grid = 8.0 * CLASS_VALUE_BOUND
    coarse = fma(gap, CLASS_VALUE, grid) - grid
    overshoot = gap - u.p
    lost = (u.p - (gap - overshoot)) - (v.p + overshoot)
    return total(coarse) + total(fma(lost, CLASS_VALUE, fma(gap, CLASS_VALUE, -coarse)))
