"""The state of metrics that rank the rows, which no sums can stand for: the columns they rank.

It lies in `Sums` as an array of objects that add up, so it is merged, matched by label and left out
unit by unit just as the sums are.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

Piece = tuple[np.ndarray | None, ...]  # the columns that one block of rows leaves


@dataclass(frozen=True, slots=True, eq=False)
class Pieces:
    of: tuple[Piece, ...] = ()

    def __add__(self, other: Pieces) -> Pieces:
        return Pieces(self.of + other.of)

    def __sub__(self, other: Pieces) -> Pieces:
        gone = set(map(id, other.of))
        return Pieces(tuple([piece for piece in self.of if id(piece) not in gone]))


class GivenRows(NamedTuple):
    """Checked rows of one side: (row, class), or one column. Labels are their positions."""

    values: np.ndarray
    kind: str


class Keeping(NamedTuple):
    """The rows of one cell that count."""

    target: GivenRows
    pred: GivenRows
    weights: np.ndarray | None
    class_values: np.ndarray


def kept_by_cell(
    keep: Callable[[Keeping], Sequence[Piece]],
    rows: Keeping,
    groups: np.ndarray | None,
    axes: tuple[int, ...],
    shape: tuple[int, ...],
    n_groups: int,
    width: int,
) -> np.ndarray:
    """(kept axes..., group, piece) from a block's rows, which broadcast to the leading `shape`.

    A row whose group is negative does not count. Without `groups`, all rows are in the first.
    """
    kept = [n for axis, n in enumerate(shape) if axis not in axes]
    result = np.full((*kept, n_groups, width), Pieces())

    def by_cell(x: np.ndarray) -> np.ndarray:
        moved = np.moveaxis(
            np.broadcast_to(x, (*shape, x.shape[-1])), axes, range(-len(axes) - 1, -1)
        )
        return moved.reshape(*kept, math.prod(shape[axis] for axis in axes), x.shape[-1])

    target, pred = by_cell(rows.target.values), by_cell(rows.pred.values)
    weights, groups = (x if x is None else by_cell(x)[..., 0] for x in (rows.weights, groups))
    for cell in np.ndindex(*kept):
        members: list[np.ndarray | slice] = [slice(None)]
        if groups is not None:
            order = np.argsort(groups[cell], kind="stable")
            members = [*np.split(order, np.searchsorted(groups[cell][order], range(n_groups)))[1:]]
        for group, own in enumerate(members):
            if len(truth := target[cell][own]):
                sides = (
                    rows.target._replace(values=truth),
                    rows.pred._replace(values=pred[cell][own]),
                )
                given = None if weights is None else weights[cell][own].astype(np.float64)
                for i, piece in enumerate(keep(Keeping(*sides, given, rows.class_values))):
                    result[*cell, group, i] = Pieces((piece,))
    return result
