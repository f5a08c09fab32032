"""A heap of the k least losses so far, with the worst first. Ties go to the lower position."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from .control import Variable, loop, repeat_while, when
from .memory import Array
from .values import Value, equal, minimum, trailing_zeros, where

EMPTY = (1 << 63) - 1  # the position in an unused place, whose loss is inf


class Heap(NamedTuple):
    losses: Array
    positions: Array

    def clear(self) -> None:
        for place in loop(0, self.losses.shape[0]):
            self.losses[place], self.positions[place] = math.inf, EMPTY

    @property
    def limit(self) -> Value:
        """What a later position's loss must be below to count, or NaN while any will do."""
        return where(equal(self.positions[0], EMPTY), math.nan, self.losses[0])

    def offer(self, loss: Value, position: Value) -> None:
        losses, positions = self
        k = losses.shape[0]
        with when(_precedes(loss, position, losses[0], positions[0])):
            place, sinking = Variable(0), Variable(k > 1)
            with repeat_while(sinking):
                a = 2 * place + 1
                b = minimum(2 * place + 2, k - 1)
                worse = where(_precedes(losses[a], positions[a], losses[b], positions[b]), b, a)
                swap = _precedes(loss, position, losses[worse], positions[worse])
                with when(swap):
                    losses[place], positions[place] = losses[worse], positions[worse]
                    place.set(worse)
                sinking.set(swap & (2 * worse + 1 < k))
            losses[place], positions[place] = loss, position


def _precedes(loss: Value, position: Value, other_loss: Value, other_position: Value) -> Value:
    return (loss < other_loss) | (equal(loss, other_loss) & (position < other_position))


def each_bit(bits: Value) -> Iterator[Value]:
    """A loop over the places of an integer's set bits, from the lowest."""
    left = Variable(bits)
    more = Variable(~equal(left, 0))
    with repeat_while(more):
        yield trailing_zeros(left)
        left.set(left & (left - 1))
        more.set(~equal(left, 0))
