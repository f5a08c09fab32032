"""What scoring some rows leaves behind. Any two merge, in any order."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np


class Sums(NamedTuple):
    """Weighted sums. Their leading axes are those that were not reduced, then any slices.

    The weights were divided by 2^exponent, which keeps those of any size in range.
    """

    scores: np.ndarray  # (..., score)
    masses: np.ndarray  # (..., score): the weight of the rows in each sum
    keyed: tuple[np.ndarray, ...]  # each (..., key, value)
    exponent: int = 0

    @np.errstate(invalid="ignore")  # infinite scores of both signs
    def merge(self, other: Sums) -> Sums:
        if self.exponent != other.exponent:
            return Sums.merge(*_in_one_unit([self, other]))
        keyed = tuple(map(np.add, self.keyed, other.keyed))
        return Sums(self.scores + other.scores, self.masses + other.masses, keyed, self.exponent)

    @staticmethod
    def joined(parts: Sequence[Sums]) -> Sums:
        """Side by side along the first axis."""
        parts = _in_one_unit(parts)
        columns = zip(*((x.scores, x.masses, *x.keyed) for x in parts), strict=True)
        scores, masses, *keyed = map(np.concatenate, columns)
        return Sums(scores, masses, tuple(keyed), parts[0].exponent)

    def map(self, function: Callable[[np.ndarray], np.ndarray]) -> Sums:
        scores, masses, *keyed = map(function, (self.scores, self.masses, *self.keyed))
        return self._replace(scores=scores, masses=masses, keyed=tuple(keyed))

    def in_units(self, exponent: int) -> Sums:
        if exponent == self.exponent:
            return self
        with np.errstate(over="ignore", under="ignore"):
            scaled = self.map(lambda x: np.ldexp(x, self.exponent - exponent))
        return scaled._replace(exponent=exponent)


def _in_one_unit(parts: Sequence[Sums]) -> list[Sums]:
    # The unit of no weight at all says nothing.
    exponent = max((x.exponent for x in parts if x.masses.any()), default=0)
    return [x.in_units(exponent) for x in parts]
