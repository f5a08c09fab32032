"""Runs formulas over arrays of any shape, layout and dtype, a slab at a time."""

import math
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import pairwise
from operator import itemgetter
from typing import Any, cast

import numpy as np

from ..._threads import map_in_threads
from .launch import BadRow, Constants, KernelInput, Launch, Unsettled, sums_shapes
from .planning import ArrayLayout, Computation, Route, Slab, route, slabs

_ONLY_CELL = itemgetter((0, 0, 0))
_WHOLE = (slice(0, None), slice(0, None))


def tabulate(
    computation: Computation,
    rows: KernelInput,
    constants: Constants,
    panels: np.ndarray | None = None,
) -> np.ndarray:
    """Every row's scores, as (..., score). Rows of weight 0 have NaN.

    The `Write`s of a matrix go to `panels`.
    """
    sweep = _Sweep(computation, rows, constants, None)
    how = sweep.how
    n_scores = len(sweep.how.program.graph.outputs.scores)
    sweep.table = np.empty((n_scores, *how.shape))
    sweep.panels = panels
    for _ in sweep.each_slab():
        pass
    return sweep.in_given_shape(sweep.table.reshape(n_scores, math.prod(how.shape)).T, (n_scores,))


def accumulate(
    computation: Computation,
    rows: KernelInput,
    constants: Constants,
    axes: tuple[int, ...],
    exponent: int = 0,
) -> list[np.ndarray]:
    """The weighted sums over some leading axes, with the weights divided by 2^exponent.

    The first array is (..., 2, score), for each score's sum and the weight of the rows in it. Then
    comes a (..., key, value) array for each keyed sum. Any slices are the last of the "...".
    """
    return _Sweep(computation, rows, constants, axes, exponent).sums()


def repeatable(
    computation: Computation, rows: KernelInput, constants: Constants
) -> Callable[..., list[np.ndarray]] | None:
    """`accumulate` over all of any rows of this layout, if one launch can do that.

    What it returns takes two sides, and any weights and where. It leaves `BadRow` and
    `Unsettled` to its caller.
    """
    sweep = _Sweep(computation, rows, constants, tuple(range(rows.target.ndim - 1)))
    how, target_shape, pred_shape = sweep.how, sweep.rows.target.shape, sweep.rows.pred.shape
    if not how.one_slab or how.copied or len(how.order) > 1:
        return None
    run = Launch(how, sweep.rows, constants).run

    def again(target: np.ndarray, pred: np.ndarray, *along: Any) -> list[np.ndarray]:
        weights = cast(np.ndarray, _weights(*along)).reshape(1, -1) if along else None
        found = run(target.reshape(target_shape), pred.reshape(pred_shape), weights)
        return list(map(_ONLY_CELL, found))

    return again


def _weights(
    weights: np.ndarray | None, where: np.ndarray | None, exponent: int = 0
) -> np.ndarray | None:
    if weights is None:
        return None if where is None else where[..., 0].astype(np.float64)
    weights = weights if where is None else np.where(where, weights, False)
    weights = weights[..., 0].astype(np.float64, copy=False)
    # Scaling could push a slightly negative weight, which counts as 0, past the limit.
    return np.ldexp(np.maximum(weights, 0), -exponent) if exponent else weights


@lru_cache(maxsize=256)
def _runs(
    layouts: tuple[tuple[tuple[int, ...], tuple[int, ...]], ...], summed: tuple[int, ...] | None
) -> tuple[tuple[int, ...], list[tuple[int, ...]], tuple[int, ...] | None]:
    """Join the neighbouring axes that every array, by its shape and strides, has as one.

    This gives the old leading shape, each array's new shape, and the new axes that are summed.
    """
    whole = np.broadcast_shapes(*[shape[:-1] for shape, _ in layouts])
    is_summed = [axis in (summed or ()) for axis in range(len(whole))]

    def joins_the_one_before(axis: int) -> bool:
        both = slice(axis - 1, axis + 1)
        if is_summed[axis] != is_summed[axis - 1] or min(whole[both]) < 2:
            return False
        return all(
            shape[both] == whole[both] and strides[axis - 1] == strides[axis] * shape[axis]
            for shape, strides in layouts
            if shape[both] != (1, 1)
        )

    cuts = [axis for axis in range(1, len(whole)) if not joins_the_one_before(axis)]
    runs = list(pairwise([0, *cuts, len(whole)]))
    shapes = [(*(math.prod(shape[a:b]) for a, b in runs), shape[-1]) for shape, _ in layouts]
    if not summed:
        return whole, shapes, summed
    return whole, shapes, tuple(i for i, (first, _) in enumerate(runs) if is_summed[first])


def _convert(x: np.ndarray, dtype: np.dtype, how: Route) -> np.ndarray:
    x = np.asarray(x)
    if x.dtype == dtype:
        return x
    return x.astype(dtype, "C" if how.program.order == "along" else "K")


def _within(slab: Slab, shape: Iterable[int]) -> Slab:
    """A slab's index in an array whose axes of length 1 broadcast."""
    index = list(slab)
    for axis, (entry, length) in enumerate(zip(slab, shape, strict=False)):
        if length < 2:
            index[axis] = slice(None) if isinstance(entry, slice) else 0
    return tuple(index)


class _Sweep:
    """One pass over the rows."""

    table: np.ndarray | None = None
    panels: np.ndarray | None = None

    def __init__(
        self,
        computation: Computation,
        rows: KernelInput,
        constants: Constants,
        summed: tuple[int, ...] | None,
        exponent: int = 0,
    ) -> None:
        self.given_shape, self.summed = None, summed or ()
        if rows.target.ndim > 2 and type(rows.target) is type(rows.pred) is np.ndarray:
            layouts = tuple([(x.shape, x.strides) for x in rows if x is not None])
            self.given_shape, shapes, summed = _runs(layouts, summed)
            each = iter(shapes)
            rows = KernelInput._make([x if x is None else x.reshape(next(each)) for x in rows])
        sides = ArrayLayout.of(rows.target), ArrayLayout.of(rows.pred)
        self.route_key = computation, *sides, summed, constants.n_slices
        self.how = how = route(*self.route_key)
        self.constants = constants
        self.exponent = exponent
        n = len(how.order)
        if n > 1:
            self.rows = KernelInput._make(
                [x if x is None else x.transpose(*how.order, n) for x in rows]
            )
        else:
            lift = (None,) * (2 - n)
            self.rows = KernelInput._make([x if x is None else x[lift] for x in rows])

    def sums(self) -> list[np.ndarray]:
        how = self.how
        if how.one_slab:
            _, totals = self._slab(_WHOLE)
        else:
            shape = [1 if summed else n for n, summed in zip(how.shape, how.summed, strict=True)]
            totals = list(map(np.zeros, sums_shapes(how, *shape)))
            for slab, parts in self.each_slab():
                with np.errstate(invalid="ignore", over="ignore"):
                    for total, part in zip(totals, parts, strict=True):
                        total[_within(slab, shape)] += part
        n_last = 2 if how.n_slices is None else 3
        return [self.in_given_shape(x, x.shape[-n_last:]) for x in totals]

    def in_given_shape(self, x: np.ndarray, tail: tuple[int, ...]) -> np.ndarray:
        """Turn the route's leading axes back into the caller's, less those that were summed."""
        how = self.how
        x = x.reshape(self.how.kept_shape + tail)
        if how.lanes_axis is not None:
            x = np.moveaxis(x, len(how.kept_shape) - 1, how.lanes_axis)
        if self.given_shape is None:
            return x
        kept = [n for i, n in enumerate(self.given_shape) if i not in self.summed]
        return x.reshape(*kept, *tail)

    def each_slab(self) -> Iterable[tuple[Slab, list[np.ndarray]]]:
        how = self.how
        if how.one_slab:
            return [self._slab(_WHOLE)]
        # NumPy converts and sorts on one core, so there the slabs are what runs in parallel.
        threaded = how.copied and math.prod(how.shape) > 2 * how.slab_rows
        return (map_in_threads if threaded else map)(self._slab, slabs(how.shape, how.slab_rows))

    def _slab(self, slab: Slab) -> tuple[Slab, list[np.ndarray]]:
        rows, how = self.rows, self.how
        if slab is not _WHOLE:
            rows = KernelInput._make([x if x is None else x[_within(slab, x.shape)] for x in rows])
        if how.copied:
            target = _convert(rows.target, how.dtypes[0], how)
            rows = rows._replace(target=target, pred=_convert(rows.pred, how.dtypes[1], how))
        table = None if self.table is None else self.table[(slice(None), *slab)]
        weights = _weights(rows.weights, rows.where, self.exponent)
        try:
            launch = Launch(how, rows, self.constants, table, self.panels)
            return slab, launch.run(rows.target, rows.pred, weights)
        except Unsettled:
            self.how = route(*self.route_key, careful=True)
            return self._slab(slab)
        except BadRow as bad:
            raise BadRow(bad.culprit, self._as_given(slab, bad.index)) from None

    def _as_given(self, slab: Slab, in_slab: tuple[int, ...]) -> tuple[int, ...]:
        """The caller's index of an (outer, row) in a slab."""
        how = self.how
        index = [entry.start if isinstance(entry, slice) else entry for entry in slab]
        index[-2] += in_slab[0]
        index[-1] += in_slab[1]
        # The route may have put axes of length 1 in front, and the others in another order.
        n_added = len(index) - len(how.order)
        positions = [n_added + how.order.index(axis) for axis in range(len(how.order))]
        index = [index[i] for i in positions]
        if self.given_shape is None:
            return tuple(index)
        flat = np.ravel_multi_index(index, [how.shape[i] for i in positions])
        return tuple(map(int, np.unravel_index(flat, self.given_shape)))
