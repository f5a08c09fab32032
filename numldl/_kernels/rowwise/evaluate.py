"""Runs formulas over arrays of any shape, layout and dtype, a slab at a time."""

import math
from collections.abc import Callable, Iterable

import numpy as np

from ..._threads import map_in_threads
from .launch import BadRow, Constants, Rows, Unsettled, launch_for, sums_shapes
from .planning import Computation, Route, Slab, route, slabs

_WHOLE = (slice(0, None), slice(0, None))


def tabulate(
    computation: Computation, rows: Rows, constants: Constants, panels: np.ndarray | None = None
) -> np.ndarray:
    """Every row's scores, as (..., score). Rows of weight 0 have NaN.

    The `Write`s of a matrix go to `panels`.
    """
    sweep = _Sweep(computation, rows, constants, None)
    how, n_scores = sweep.how, len(sweep.how.program.graph.outputs.scores)
    sweep.table, sweep.panels = np.empty((n_scores, *how.shape)), panels
    for _ in sweep.each_slab():
        pass
    return _restored(sweep.table.reshape(n_scores, math.prod(how.shape)).T, how, (n_scores,))


def accumulate(
    computation: Computation,
    rows: Rows,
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
    computation: Computation, rows: Rows, constants: Constants
) -> Callable[[np.ndarray, np.ndarray], list[np.ndarray]] | None:
    """`accumulate` over all the rows of any two sides of this layout, if one launch can do that.

    The function that it returns leaves `BadRow` and `Unsettled` to its caller.
    """
    sweep = _Sweep(computation, rows, constants, tuple(range(rows.target.ndim - 1)))
    how, target_shape, pred_shape = sweep.how, sweep.rows.target.shape, sweep.rows.pred.shape
    if not how.one_slab or how.copied or len(how.order) > 1:
        return None
    launch = launch_for(how, sweep.rows, constants)

    def again(target: np.ndarray, pred: np.ndarray) -> list[np.ndarray]:
        return [x[0, 0, 0] for x in launch(target.reshape(target_shape), pred.reshape(pred_shape))]

    return again


def _converted(x: np.ndarray, dtype: np.dtype, how: Route) -> np.ndarray:
    x = np.asarray(x)
    return x if x.dtype == dtype else x.astype(dtype, "C" if how.program.order == "along" else "K")


def _restored(x: np.ndarray, how: Route, tail: tuple[int, ...]) -> np.ndarray:
    """Turn the route's leading axes back into the caller's, less those that were summed."""
    x = x.reshape(how.kept_shape + tail)
    return x if how.lanes_axis is None else np.moveaxis(x, len(how.kept_shape) - 1, how.lanes_axis)


def _within(slab: Slab, shape: Iterable[int]) -> Slab:
    """A slab's index in an array whose axes of length 1 broadcast."""
    return tuple(
        i if n > 1 else slice(None) if isinstance(i, slice) else 0
        for i, n in zip(slab, shape, strict=False)
    )


class _Sweep:
    """One pass over the rows."""

    table: np.ndarray | None = None
    panels: np.ndarray | None = None

    def __init__(
        self,
        computation: Computation,
        rows: Rows,
        constants: Constants,
        summed: tuple[int, ...] | None,
        exponent: int = 0,
    ) -> None:
        u, v = rows.target, rows.pred
        self.route_key = (
            computation,
            (u.shape, u.strides, u.dtype, not isinstance(u, np.ndarray)),
            (v.shape, v.strides, v.dtype, not isinstance(v, np.ndarray)),
            summed,
            constants.n_slices,
        )
        self.how = how = route(*self.route_key)
        self.constants, self.exponent, n = constants, exponent, len(how.order)
        if n > 1:
            self.rows = Rows._make([x if x is None else x.transpose(*how.order, n) for x in rows])
        else:
            lift = (None,) * (2 - n)
            self.rows = Rows._make([x if x is None else x[lift] for x in rows])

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
        return [_restored(x, how, x.shape[-n_last:]) for x in totals]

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
            rows = Rows._make([x if x is None else x[_within(slab, x.shape)] for x in rows])
        target, pred = rows.target, rows.pred
        if how.copied:
            target = _converted(target, how.dtypes[0], how)
            pred = _converted(pred, how.dtypes[1], how)
        rows = Rows(target, pred, self._weights(rows), None, rows.slices, rows.columns)
        table = None if self.table is None else self.table[(slice(None), *slab)]
        try:
            return slab, launch_for(how, rows, self.constants, table, self.panels)(target, pred)
        except Unsettled:
            self.how = route(*self.route_key, careful=True)
            return self._slab(slab)
        except BadRow as bad:
            index = [i.start if isinstance(i, slice) else i for i in slab]
            index[-2:] = index[-2] + bad.index[0], index[-1] + bad.index[1]
            by_axis = dict(zip(how.order[::-1], index[::-1], strict=False))
            raise BadRow(bad.culprit, tuple(by_axis[axis] for axis in sorted(by_axis))) from None

    def _weights(self, rows: Rows) -> np.ndarray | None:
        weights = rows.where if rows.weights is None else rows.weights
        if weights is None:
            return None
        if rows.where is not None and rows.weights is not None:
            weights = np.where(rows.where, weights, False)
        weights = weights.astype(np.float64, copy=False)
        # Scaling could push a slightly negative weight, which counts as 0, past the limit.
        return np.ldexp(np.maximum(weights, 0), -self.exponent) if self.exponent else weights
