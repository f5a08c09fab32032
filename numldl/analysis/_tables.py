"""Reading a table of scores, and reducing it to moments by group."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np
import xarray as xr

from .._kernels.moments import Moments, grouped_moments
from .._kernels.rowwise.labels import Lookup
from .._labelled import direction, faults
from .._labelled.arrays import Array, Data, Dims, Labelled, as_dims, as_numbers, require_dims
from .._labelled.blocks import Part, reduce_blocks
from .._labelled.containers import read
from .._labelled.direction import Direction
from .._labelled.faults import Origin
from .._labelled.groups import By, read_groups
from .._labelled.results import Axis, labelled_result
from .._labelled.several import stack_models
from .._labelled.single import read_along

Scores: TypeAlias = xr.DataArray | Mapping[Hashable, xr.DataArray]
DimNames: TypeAlias = Hashable | Sequence[Hashable]

_TIE = {"rtol": 1e-12, "atol": 1e-14}  # the promised accuracy of a float64 score
_OUR_DIMS = ("metric", "k", "m", "statistic")  # these are never samples


class Table(NamedTuple):
    values: Labelled
    name: Hashable
    attrs: dict[str, object]
    sign: Labelled  # of its direction
    reduced: Dims

    def result(
        self, data: Array, dims: Dims, axes: Sequence[Axis], **attrs: object
    ) -> xr.DataArray:
        name, attrs = self.name, self.attrs | attrs
        return labelled_result(data, dims, self.values, axes, name, attrs, direction.UNTOUCHED)


def read_table(
    scores: Scores,
    dim: DimNames,
    model_dim: Hashable | None = None,
    greater_is_better: Direction | None = None,
) -> Table:
    if isinstance(scores, Mapping) and all(isinstance(x, xr.DataArray) for x in scores.values()):
        members = {key: direction.directed(x, greater_is_better) for key, x in scores.items()}
        scores = stack_models(members)
    if not isinstance(scores, xr.DataArray):
        raise TypeError(
            "scores must be a DataArray, as from score(..., reduction=None), or a dict of them, "
            f"not {type(scores).__name__}. Wrap other tables in xr.DataArray(table, dims=...)."
        )
    reduced = as_dims(dim)
    if dim is ...:
        reduced = tuple(d for d in scores.dims if d != model_dim and d not in _OUR_DIMS)
    try:
        require_dims(reduced, scores.dims, "dim")
        require_dims([] if model_dim is None else [model_dim], scores.dims, "model_dim")
    except ValueError as error:
        raise ValueError(f"{error} of scores. A table needs score(..., reduction=None).") from None
    if model_dim in reduced:
        raise ValueError(f"dim must name the samples, not the models' dim {model_dim!r}")
    known, values = (
        direction.known_of(scores, greater_is_better),
        as_numbers(read(scores, "scores")),
    )
    labels = values.labels._replace(coords=known.on_coords(values.labels.coords))
    attrs = known.on_attrs(scores.attrs)
    return Table(values._replace(labels=labels), scores.name, attrs, known.sign, reduced)


def differences(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """a - b in float64, and 0 where only rounding can have made them differ."""
    a, b = a.astype(np.float64, copy=False), b.astype(np.float64, copy=False)
    with np.errstate(invalid="ignore", over="ignore"):
        gap = np.asarray(a - b)
        size = abs(gap)
        # Few gaps are small enough to need a closer look.
        largest = np.fmax(np.fmax.reduce(b, None, initial=0), -np.fmin.reduce(b, None, initial=0))
        close = ~(size > _TIE["atol"] + _TIE["rtol"] * largest)
        if close.any():
            a, b = (np.broadcast_to(x, gap.shape)[close] for x in (a, b))
            gap[close] = np.where(np.isclose(a, b, **_TIE), 0, gap[close])  # type: ignore[call-overload]
    return gap


Series = Callable[..., Sequence[np.ndarray]]  # from blocks of tables to the values to average
Statistics = Callable[..., Sequence[np.ndarray]]  # from each one's moments


def reduce_to_statistics(
    table: Table,
    others: Sequence[Array],
    by: By | None,
    weights: Data | None,
    series: Series,
    statistics: Statistics,
    n_statistics: int,
) -> tuple[Array, Dims, list[Axis]]:
    """(kept dims..., [group,] statistic), those dims but the last, and the group's axis.

    `others` are further tables that broadcast against this one.
    """
    x, reduced = table.values, table.reduced
    codes, given = Labelled("by", np.zeros((), np.int64), ()), Labelled("weights", np.ones(()), ())
    lookup, new_axes, shape = Lookup(), [], []
    if by is not None:
        groups = read_groups(by, x, reduced, x.dims)
        codes, lookup, new_axes, shape = groups.keys, groups.lookup, [groups.axis], [groups.size]
    if weights is not None:
        given = as_numbers(read_along(weights, "weights", x, reduced, x.dims))
    arrays = [own.arranged((*x.dims, None)) for own in (codes, given, x)]
    arrays += [other[..., None] for other in others]
    axes = tuple(sorted(map(x.dims.index, reduced)))
    run = partial(_block_moments, series, x.dims, axes, lookup, tuple(shape))
    finish = partial(_finish, statistics)
    data = reduce_blocks([Part(run, arrays)], axes, _merge, finish, (*shape, n_statistics))
    return (
        data,
        (*(d for d in x.dims if d not in reduced), *(new.dim for new in new_axes)),
        new_axes,
    )


def _block_moments(
    series: Series,
    dims: Dims,
    axes: tuple[int, ...],
    lookup: Lookup,
    groups: tuple[int, ...],
    origin: Origin,
    *blocks: np.ndarray,
) -> tuple[Moments, ...]:
    keys, weights, *tables = (block[..., 0] for block in blocks)
    codes = lookup.positions(keys).astype(np.int64, copy=False)
    if weights.size > 1 or weights.sum() != 1:
        weights = faults.checked_weights(weights, dims, origin)
    shape = np.broadcast_shapes(*(x.shape for x in tables))
    kept = [i for i in range(len(shape)) if i not in axes]
    kept_shape = [shape[i] for i in kept]

    def flat(x: np.ndarray) -> np.ndarray:
        moved = np.broadcast_to(x, shape).transpose(*kept, *axes)
        return moved.reshape(math.prod(kept_shape), math.prod(shape[i] for i in axes))

    codes, weights = flat(codes), flat(weights.astype(np.float64, copy=False))
    found = [grouped_moments(flat(x), codes, weights, math.prod(groups)) for x in series(*tables)]
    return tuple(Moments(*(x.reshape((*kept_shape, *groups)) for x in own)) for own in found)


def _merge(first: tuple[Moments, ...], second: tuple[Moments, ...]) -> tuple[Moments, ...]:
    return tuple(map(Moments.merge, first, second))


def _finish(statistics: Statistics, moments: tuple[Moments, ...]) -> np.ndarray:
    return np.stack(statistics(*moments), axis=-1)
