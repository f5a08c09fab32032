"""Finding the classes of two vectors of labels, which takes a pass over their values."""

from collections.abc import Callable, Hashable
from functools import lru_cache, partial

import numpy as np

from ..._blocks import Origin, run_and_merge
from ..._input.arrays import Labelled
from ..._input.indexes import as_index
from ..._input.inputs import MatchedInputs
from ..._input.label_scale import scale_of_labels
from ..._input.scale import Scale
from ..run.block import NOWHERE, Block, block_of
from ..run.groups import distinct_labels

type Found = dict[str, set[Hashable]]  # the labels of each side, by its name

_MOST_GUESSED = 256  # classes
_of_plain_labels = lru_cache(maxsize=16)(scale_of_labels)


def find_scale(inputs: MatchedInputs, ignore_index: Hashable) -> Scale:
    """The labels that occur in the rows that count."""
    return _scale_of(_find_labels(inputs, ignore_index, 1))


def guess_scale(inputs: MatchedInputs) -> Scale | None:
    """The labels of some evenly spaced rows, if they are so few as to be likely all."""
    step = (len(inputs.rows.frame.data) >> 13) | 1  # an odd one is less likely to match a pattern
    found = _find_labels(inputs, None, step)
    n_labels = len(set().union(*found.values()))
    return _scale_of(found) if n_labels <= _MOST_GUESSED else None


def _scale_of(found: Found) -> Scale:
    """Labels of other types may be equal and yet differ, as 1 and True do, so no cache has them."""
    sides = tuple([(name, tuple(labels)) for name, labels in found.items()])
    for _, labels in sides:
        if len(labels) > _MOST_GUESSED or not set(map(type, labels)) <= {int, str}:
            return scale_of_labels(sides)
    return _of_plain_labels(sides)


def _find_labels(inputs: MatchedInputs, ignore_index: Hashable, step: int) -> Found:
    parts = []
    for (target, pred), arrays in zip(inputs.pairs, inputs.arrays(), strict=True):
        sides = target.without_data(), pred.without_data()
        read = partial(block_of, tuple(arrays), sides[0], ignore_index, NOWHERE)
        some = [x if step == 1 else x[::step] for x in arrays.values()]
        parts.append((partial(_in_block, read, *sides), some))
    return run_and_merge(parts, tuple(range(len(inputs.rows.dims))), _union)


def _in_block(
    read: Callable[..., Block],
    target: Labelled,
    pred: Labelled,
    origin: Origin,
    *arrays: np.ndarray,
) -> Found:
    block = read(origin, *arrays)
    found: Found = {}
    weights = block.row_weights()
    for side, x in ((target, block.target), (pred, block.pred)):
        if side.kind != "labels":
            continue
        if weights is not None and not weights.all():
            x, wanted = np.broadcast_arrays(x, weights > 0)
            x = x[wanted]
        labels = distinct_labels(x)
        if side.vocabulary is not None:
            labels = side.vocabulary[labels[labels >= 0]]
        elif labels.dtype.kind in "mMO":
            labels = as_index(labels)
        found[side.name] = set(labels.tolist())
    return found


def _union(a: Found, b: Found) -> Found:
    return {name: a.get(name, set()) | b.get(name, set()) for name in a | b}
