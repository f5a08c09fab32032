"""One side of a comparison: how probabilities, counts, logits or a label make a distribution."""

from __future__ import annotations

import math
from typing import Any

from ..simd.elementary import exp, log_ratio
from ..simd.values import equal, is_nan, maximum, where
from .expressions import INDEX, has_nan, largest, smallest, supplied, total

LOWEST_PROBABILITY = -1e-6
SUM_TOLERANCE = 0.05
# The least that `log_ratio` takes, in float32 and in float64.
TINY = {True: 2.0**-124, False: 2.0**-1020}


def is_invalid(row_sum: Any, row_minimum: Any) -> Any:
    """Whether a row is no distribution. A sum of exactly 0.95 passes despite its rounding."""
    return (row_minimum < LOWEST_PROBABILITY) | (abs(row_sum - 1.0) > SUM_TOLERANCE + 1e-6)


class Side:
    """The expressions that formulas use.

    p: the probabilities. floored: those raised to `eps`. key: whatever orders the classes as `p`
    does, free of its rounding. missing, invalid: one flag a row.
    `exact` says that `eps` may be too small to keep zeros away from divisions and logarithms.
    """

    def __init__(self, name: str, kind: str, *, single: bool, exact: bool) -> None:
        self.exact, self.single, self.tiny = exact, single, TINY[single]
        self.from_logits = kind == "logits"
        x = self.key = supplied(name)
        if kind == "probabilities":
            self.p = x
            self.missing, self.invalid = is_nan(total(x)), is_invalid(total(x), smallest(x))
        elif kind == "counts":
            self.p = x / total(x)
            self.missing = is_nan(total(x)) | equal(total(x), 0.0)
            self.invalid = (smallest(x) < 0.0) | equal(total(x), math.inf)
        elif kind == "logits":
            shifted = x - largest(x)
            self.p = exp(shifted) * (1.0 / total(exp(shifted)))
            self._log_p = shifted + log_ratio(1.0, total(exp(shifted)))
            self.missing = has_nan(x)
            self.invalid = equal(abs(largest(x)), math.inf) & ~self.missing
        else:  # a class's position
            self.p = self.key = where(equal(x, INDEX), 1.0, 0.0)
            self.missing, self.invalid = is_nan(x), equal(total(self.p), 0.0) & ~is_nan(x)
        if kind != "labels":  # a label outside the classes has no score to give
            self.invalid = self.invalid & supplied("validate")
        self.floored = maximum(self.p, supplied("eps"))
        self.positive = maximum(self.p, 0.0)

    def loggable(self, x: Any) -> Any:
        """Something at least `eps`, made safe for `log_ratio`."""
        return maximum(x, self.tiny) if self.exact else x

    def weighted_log_ratio(self, weight: Any, numerator: Any) -> Any:
        """weight ln(numerator / this side), where a weight of 0 gives 0."""
        if self.from_logits:
            base, shortfall = maximum(self.p, self.tiny), math.log(self.tiny) - self._log_p
            shortfall = maximum(shortfall, 0.0)
        elif self.exact:
            x, lift = self.floored, 2.0**100
            subnormal = where(x > 0.0, log_ratio(self.tiny * lift, x * lift), math.inf)
            base = self.loggable(x)
            shortfall = where(x < self.tiny, subnormal, where(x < math.inf, 0.0, -math.inf))
        else:
            return weight * log_ratio(numerator, self.floored)
        return where(weight > 0.0, weight * (log_ratio(numerator, base) + shortfall), 0.0)
