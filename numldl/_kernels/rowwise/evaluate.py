"""Runs formulas over arrays of any shape, layout and dtype, a slab at a time."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable

import numpy as np

from ..gather import Gathered
from ..threads import map_in_threads
from .launch import BadRow, Classes, Rows, Unsettled, launch_for, sums_shapes
from .planning import Route, Slab, Task, route, slabs
from .state import Sums

_WHOLE = (slice(0, None), slice(0, None))


def tabulate(
    task: Task, rows: Rows, classes: Classes, panels: np.ndarray | None = None
) -> np.ndarray:
    """Every row's scores, (..., score). Rows of weight 0 have NaN.

    The `Write`s of a matrix go to `panels`.
    """
    run = _Run(task, rows, classes, None)
    how, n_scores = run.how, len(run.how.program.graph.outputs.scores)
    run.table = np.empty((n_scores, *how.shape))
    run.more = {} if panels is None else {"panels": panels}
    for _ in run.each_slab():
        pass
    return _restored(run.table.reshape(n_scores, math.prod(how.shape)).T, how, (n_scores,))


def accumulate(task: Task, rows: Rows, classes: Classes, axes: tuple[int, ...]) -> Sums:
    """The weighted sums over some leading axes."""
    sums = _Run(task, rows, classes, axes).sums()
    if rows.weights is None:
        return sums
    heaviest = sums.masses.max(initial=0)
    if heaviest == 0 or 1e-100 < heaviest < 1e100:
        return sums
    run = _Run(task, rows, classes, axes)
    run.exponent = math.frexp(heaviest)[1] if heaviest < math.inf else 1024
    return run.sums()


def repeatable(
    task: Task, rows: Rows, classes: Classes
) -> Callable[[np.ndarray, np.ndarray], Sums] | None:
    """`accumulate` over all the rows, for any two sides of this layout, if one launch does that.

    It leaves `BadRow` and `Unsettled` to its caller.
    """
    run = _Run(task, rows, classes, tuple(range(rows.target.ndim - 1)))
    how, (u, v, *others) = run.how, run.rows
    if not how.one_slab or how.copied or len(how.order) > 1 or any(x is not None for x in others):
        return None
    launch, shapes = launch_for(how, run.rows, classes), (u.shape, v.shape)

    def again(target: np.ndarray, pred: np.ndarray) -> Sums:
        sums, *keyed = launch(target.reshape(shapes[0]), pred.reshape(shapes[1]))
        return Sums(sums[0, 0, 0, 0], sums[0, 0, 0, 1], tuple([x[0, 0, 0] for x in keyed]), 0)

    return again


def _converted(x: np.ndarray, dtype: np.dtype, how: Route) -> np.ndarray:
    x = np.asarray(x)
    return x if x.dtype == dtype else x.astype(dtype, "C" if how.program.order == "along" else "K")


def _restored(x: np.ndarray, how: Route, tail: tuple[int, ...]) -> np.ndarray:
    """From the route's leading axes to the caller's, less those that were summed."""
    x = x.reshape(how.kept_shape + tail)
    return x if how.lanes_axis is None else np.moveaxis(x, len(how.kept_shape) - 1, how.lanes_axis)


def _within(slab: Slab, shape: Iterable[int]) -> Slab:
    """A slab's index in an array whose axes of length 1 broadcast."""
    return tuple(
        i if n > 1 else slice(None) if isinstance(i, slice) else 0
        for i, n in zip(slab, shape, strict=False)
    )


class _Run:
    """One pass over the rows."""

    table: np.ndarray
    more: dict[str, np.ndarray]
    exponent = 0  # of the unit of weight

    def __init__(
        self, task: Task, rows: Rows, classes: Classes, summed: tuple[int, ...] | None
    ) -> None:
        u, v = rows.target, rows.pred
        self.key = (
            task,
            (u.shape, u.strides, u.dtype, isinstance(u, Gathered)),
            (v.shape, v.strides, v.dtype, isinstance(v, Gathered)),
            summed,
            classes.n_slices,
        )
        self.how = how = route(*self.key)
        self.classes, n = classes, len(how.order)
        if n > 1:
            self.rows = Rows._make([x if x is None else x.transpose(*how.order, n) for x in rows])
        else:
            lift = (None,) * (2 - n)
            self.rows = Rows._make([x if x is None else x[lift] for x in rows])

    def sums(self) -> Sums:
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
        own = -2 if how.n_slices is None else -3
        sums, *keyed = [_restored(x, how, x.shape[own:]) for x in totals]
        return Sums(sums[..., 0, :], sums[..., 1, :], tuple(keyed), self.exponent)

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
        if rows.weights is not None or rows.where is not None:
            rows = Rows(rows.target, rows.pred, self._weights(rows), None, *rows[4:])
        if how.copied:
            u, v = (_converted(x, dtype, how) for x, dtype in zip(rows, how.dtypes, strict=False))  # type: ignore[arg-type]
            rows = Rows(u, v, *rows[2:])
        more = {"table": self.table[(slice(None), *slab)], **self.more} if how.tabulates else {}
        try:
            return slab, launch_for(how, rows, self.classes, **more)(rows.target, rows.pred)
        except Unsettled:
            self.how = route(*self.key, careful=True)
            return self._slab(slab)
        except BadRow as bad:
            index = [i.start if isinstance(i, slice) else i for i in slab]
            index[-2:] = index[-2] + bad.index[0], index[-1] + bad.index[1]
            by_axis = dict(zip(how.order[::-1], index[::-1], strict=False))
            raise BadRow(bad.culprit, tuple(by_axis[axis] for axis in sorted(by_axis))) from None

    def _weights(self, rows: Rows) -> np.ndarray:
        given = [x for x in (rows.where, rows.weights) if x is not None]
        weights = given[0] if len(given) == 1 else np.where(given[0], given[1], False)
        weights = weights.astype(np.float64, copy=False)
        # Whatever is not positive was checked in its own units, and counts for nothing.
        return np.ldexp(np.maximum(weights, 0), -self.exponent) if self.exponent else weights
