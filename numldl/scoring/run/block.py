"""One block of NumPy arrays: the whole input, a dask task's part, or a batch."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ..._blocks import Origin, leading_shape
from ..._input.arrays import Labelled
from ..._input.indexes import as_index, place
from ..._input.scale import Scale
from . import faults

type Place = Callable[[Origin, Sequence[int]], str]  # words an index in a block, for a message
NOWHERE: Place = partial(place, ())


class Block(NamedTuple):
    """Some rows of two sides, with all that goes along them.

    An array has the dims of the rows and then the class dim, with length 1 where it lacks one.
    """

    origin: Origin
    place: Place
    target: np.ndarray
    pred: np.ndarray
    weights: np.ndarray | None = None
    where: np.ndarray | None = None  # it is False for the rows of `ignore_index` too
    columns: np.ndarray | None = None  # what a formula reads as `Column`s
    class_mask: np.ndarray | None = None
    lengths: np.ndarray | None = None
    keys: Sequence[np.ndarray] = ()  # one for each grouping

    @property
    def shape(self) -> tuple[int, ...]:
        return leading_shape((self.target, self.pred))

    @property
    def is_uneven(self) -> bool:
        """Whether its rows may differ in their classes."""
        return self.class_mask is not None or self.lengths is not None

    def only(self, rows: np.ndarray) -> Block:
        return self._replace(where=rows if self.where is None else self.where & rows)

    def row_weights(self) -> np.ndarray | None:
        """Each row's weight, which may be a boolean. It is None if every row counts once."""
        if self.weights is None:
            return None if self.where is None or self.where.all() else self.where
        weights = faults.decoded_weights(self.weights).value
        return weights if self.where is None else np.where(self.where, weights, 0)

    def pieces(self, axis: int, step: int) -> Iterator[Block]:
        origin, wording, *arrays, keys = self

        def cut(x: np.ndarray | None, start: int) -> np.ndarray | None:
            if x is None or x.shape[axis] == 1:
                return x
            return x[(slice(None),) * axis + (slice(start, start + step),)]

        for start in range(0, self.shape[axis] or 1, step):
            own_origin = (*origin[:axis], origin[axis] + start, *origin[axis + 1 :])
            own_arrays = [cut(x, start) for x in arrays]
            own_keys = [cut(x, start) for x in keys]
            yield Block._make([own_origin, wording, *own_arrays, own_keys])


def block_of(
    names: Sequence[str],
    target: Labelled,
    ignore_index: Hashable,
    wording: Place,
    origin: Origin,
    *arrays: np.ndarray,
) -> Block:
    """Make a block of some arrays. The first have these `names`, and the rest are keys."""
    given = dict(zip(names, arrays, strict=False))
    if "where" in given:
        given["where"] = booleans(given["where"], "where")
    block = Block(origin, wording, **given, keys=arrays[len(names) :])
    if ignore_index is None:
        return block
    if type(ignore_index) is int and block.target.dtype.kind in "iu" and target.vocabulary is None:
        return block.only(block.target != ignore_index)
    keys, lookup = Scale(1, as_index([ignore_index])).lookup(block.target, target.vocabulary)
    return block.only(lookup.positions(keys) != 0)


def booleans(where: np.ndarray, name: str) -> np.ndarray:
    """Zeros and ones will do, as in an attention mask."""
    if where.dtype == bool:
        return where
    others = where[(where != 1) & (where != 0)]
    if others.size:
        raise ValueError(
            f"{name} must hold True or False, but has {others[0]}. Compare first, as in "
            f"{name}=x > 0, and fill any gaps."
        )
    return where == 1
