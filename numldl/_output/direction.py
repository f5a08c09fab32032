"""Whether greater is better in a table of scores, and when that can no longer be trusted.

The direction is a coordinate, so that it follows each metric when tables are selected and joined.
`1 - loss` keeps the coordinates of `loss`, but not its encoding. So numldl's direction counts only
while the table has numldl's encoding, which is one that files keep. `loss *= -1` keeps that too,
but shows in values outside the metric's range.
"""

import json
import math
import operator
import re
from collections.abc import Hashable, Mapping, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
import xarray as xr

from .._blocks import DuckArray, Origin, is_lazy, reduce_blocks
from .._input.arrays import Dims, Labelled, Variable
from .._input.containers import read
from .results import DIRECTION, Axis, Coordinate

RANGE = "score_range"
UNTOUCHED = {"scale_factor": 1.0}
_MARKS_OF_UNTOUCHED = {"scale_factor", "missing_value"}  # files of version 0.2 have the latter
_OURS = {"comment": "holds for the scores as numldl gave them"}
_ROUNDING = 1e-4  # by which a score may miss its range

BETTER_BY_NAME: dict[Hashable, bool | None] = {}  # each metric enters its own

type Direction = bool | Sequence[bool] | Mapping[str, bool] | xr.DataArray


def of_metrics(better: Sequence[bool | None]) -> dict[Hashable, Coordinate]:
    """The coordinate along `metric`. It has 1, 0 and NaN if some direction is unknown."""
    values = np.array(better, float if None in better else bool)
    return {DIRECTION: Coordinate(("metric",), values, _OURS)}


def _attrs_for(better: np.ndarray) -> dict[str, object]:
    """A single direction also notes its value, which tells `_stated` whether it has been joined."""
    return {**_OURS, "at_first": int(better)} if not better.ndim and better in (0, 1) else {**_OURS}


def _of_one(better: bool) -> Axis:
    value = np.array(better)
    return Axis(None, {DIRECTION: Coordinate((), value, _attrs_for(value))})


OF_ONE_METRIC = {better: _of_one(better) for better in (False, True)}


class TableDirection(NamedTuple):
    """The direction of a table's scores, and the ranges that must hold for it to count."""

    better: Variable | None
    as_attr: bool  # whether results have it as an attribute
    as_coord: bool
    ranges: Labelled | None  # (low and high), after `metric` if the table has that dim

    def confirmed(self, values: Labelled) -> TableDirection:
        """Take the direction from each metric with values outside its range, if that is cheap."""
        if self.better is None or self.ranges is None or is_lazy(values.data):
            return self
        outside, better = _outside(values, self.ranges), self.better
        if np.count_nonzero(outside):
            better = better.where(xr.Variable(self.ranges.dims[:-1], ~outside))
        return TableDirection(better, self.as_attr, self.as_coord, None)

    def sign(self, values: Labelled) -> Labelled:
        """1 where greater is better, -1 where less is, and else NaN. It is lazy if need be."""
        better = xr.Variable((), np.nan) if self.better is None else self.better
        if self.better is not None and self.ranges is not None:
            inside = ~_outside(values, self.ranges)
            better = better.where(xr.Variable(self.ranges.dims[:-1], inside))
        sign = better.data * 2.0 - 1
        return Labelled(DIRECTION, sign if is_lazy(sign) else np.asarray(sign), better.dims)

    def on_attrs(self, attrs: Mapping[str, object]) -> dict[str, object]:
        rest = {key: value for key, value in attrs.items() if key != DIRECTION}
        known = self.as_attr and self.better is not None and self.better.data in (0, 1)
        return rest | {DIRECTION: int(self.better.data)} if known else rest  # type: ignore[union-attr]

    def on_coords(self, coords: Mapping[Hashable, Variable]) -> dict[Hashable, Variable]:
        rest = {key: coord for key, coord in coords.items() if key != DIRECTION}
        if self.as_coord and self.better is not None:
            values = self.better.data
            attrs = _OURS if is_lazy(values) else _attrs_for(values)
            rest[DIRECTION] = xr.Variable(self.better.dims, values, attrs)
        return rest


def direction_of(scores: xr.DataArray, given: Direction | None = None) -> TableDirection:
    """The direction that was given, or the table's own if arithmetic has not touched it."""
    better, ranges = _stated(scores), ranges_of(scores)
    if given is not None:
        if isinstance(given, Mapping):  # it may leave some metrics to the table
            better = TableDirection(better, False, True, ranges).confirmed(read(scores, "")).better
        better, ranges = _given(scores, given, better), None
    if better is not None and not better.ndim and "metric" in scores.dims:
        better = better.set_dims({"metric": scores.sizes["metric"]})
    single = better is not None and not (better.ndim or better.chunks)
    as_attr = single and DIRECTION in scores.attrs
    return TableDirection(better, as_attr, DIRECTION in scores.coords or not as_attr, ranges)


def directed(scores: xr.DataArray, given: Direction | None = None) -> xr.DataArray:
    """A copy of a table that says just what is known."""
    means = scores.isel(statistic=0) if "statistic" in scores.dims else scores
    direction = direction_of(scores, given).confirmed(read(means, "scores"))
    attrs = direction.on_attrs(scores.attrs)
    if direction.ranges is None:
        attrs.pop(RANGE, None)
    scores = scores.drop_vars(DIRECTION, errors="ignore").copy(deep=False)
    scores.attrs, scores.encoding = attrs, dict(UNTOUCHED)
    return scores.assign_coords(direction.on_coords({}))


def range_text(ranges: Mapping[str, list[float]], dims: Dims) -> str:
    """JSON of the table's dims, and of the ranges by metric, or under "" for the only one.

    Each has a low and a high bound for any number of classes, and then two for the table's own.
    """
    finite = {key: [None if math.isinf(end) else end for end in x] for key, x in ranges.items()}
    return json.dumps({"ranges": finite, "dims": list(map(str, dims))})


def ranges_of(scores: xr.DataArray, own: bool = False) -> Labelled | None:
    """A join keeps the first table's attributes, so its `own` hold only if it has no new dim."""
    if RANGE not in scores.attrs or _MARKS_OF_UNTOUCHED.isdisjoint(scores.encoding):
        return None
    dims = ("metric",) if "metric" in scores.dims else ()
    bounds, known = _parsed(scores.attrs[RANGE], tuple(_labels(scores)) or ("",))
    bounds = bounds[:, 2:] if own and known.issuperset(map(str, scores.dims)) else bounds[:, :2]
    whole = dims and len(bounds) == scores.shape[scores.dims.index("metric")]
    return Labelled(RANGE, bounds, (*dims, None)) if whole else Labelled(RANGE, bounds[0], (None,))


@lru_cache(maxsize=64)
def _parsed(text: str, metrics: tuple[str, ...]) -> tuple[np.ndarray, set[str]]:
    """Each metric's bounds, which may be infinite, and the dims that the table had."""
    ranges, dims = json.loads(text).values()
    values = np.array([ranges.get(x, ranges.get("", [None] * 4)) for x in metrics], float)
    return np.where(np.isnan(values), [-np.inf, np.inf] * 2, values), {*dims, "metric", "k", "m"}


def _outside(values: Labelled, ranges: Labelled) -> DuckArray:
    """Whether each metric has a value outside its range."""
    axes = tuple([i for i, dim in enumerate(values.dims) if dim not in ranges.dims])
    arrays = [values.data[..., None], ranges.arranged((*values.dims, None))]
    if not is_lazy(values.data):
        return _any_outside(axes, (), *arrays)
    parts = [(partial(_any_outside, axes), arrays)]
    return reduce_blocks(parts, axes, operator.or_, np.asarray, (), bool)


def _any_outside(
    axes: tuple[int, ...], origin: Origin, x: np.ndarray, ranges: np.ndarray
) -> np.ndarray:
    x, bounds = x[..., 0].astype(np.result_type(x, np.float32), copy=False), ranges.squeeze(axes)
    low, high = np.fmin.reduce(x, axes, initial=np.inf), np.fmax.reduce(x, axes, initial=-np.inf)
    too_high = high > bounds[..., 1] * (1 + _ROUNDING) + _ROUNDING
    return too_high | (low < bounds[..., 0] - _ROUNDING)


def _labels(scores: xr.DataArray, name: Hashable = "metric") -> list[str]:
    coord = scores.coords.variables.get(name)
    return [] if coord is None else np.atleast_1d(coord.values).tolist()


def _better_for(label: Hashable) -> bool | None:
    """The direction of the metric that a label such as "top_k@2" names, if it names one."""
    return BETTER_BY_NAME.get(re.split(r"[@(\[]", str(label))[0])


def _despite_joins(scores: xr.DataArray, better: Variable) -> Variable:
    """A join may keep only the first table's direction, so each metric's name must confirm it."""
    first = next(iter(labels := _labels(scores)), scores.name)
    if len(labels) == 1 and _better_for(first) == (not better.data):
        # It was selected from such a join, unless the direction was given for this very metric.
        given = "at_first" in better.attrs and BETTER_BY_NAME.get(scores.name) != better.data
        if not given and first != scores.name:
            return xr.Variable((), np.nan)
    own_dims = _parsed(scores.attrs[RANGE], ("",))[1] if RANGE in scores.attrs else set()
    for dim, size in zip(scores.dims, scores.shape, strict=True):
        # The metrics lie along `metric`, or along a new dim that has the first one's name.
        new = dim != "model" and dim not in own_dims and size <= len(BETTER_BY_NAME)
        named = new and first in BETTER_BY_NAME and first in _labels(scores, dim)
        if size > 1 and (dim == "metric" or named):
            names = _labels(scores, dim) or [""] * size
            confirmed = np.array([_better_for(name) == better.data for name in names])
            if not confirmed.all():
                return xr.Variable([dim], np.where(confirmed, better.data, np.nan))
    return better


def _stated(scores: xr.DataArray) -> Variable | None:
    coord, attr = scores.coords.variables.get(DIRECTION), scores.attrs.get(DIRECTION)
    if coord is not None:
        better, loaded = coord, bool(coord.encoding)
        ours = coord.attrs.get("comment") == _OURS["comment"]
        # The variables of a Dataset share one coordinate, so there the attribute decides. A join
        # keeps the first table's attribute, so after one the coordinate does.
        if attr is not None and not coord.ndim and "at_first" in coord.attrs:
            unjoined = coord.values == coord.attrs["at_first"]
            if unjoined and coord.values != attr:
                better = xr.Variable((), np.array(bool(attr)))
        # Version 0.2 saved a direction that was given as one value for all the metrics.
        if ours and not coord.ndim and (not loaded or "at_first" in coord.attrs):
            better = _despite_joins(scores, better)
    elif attr is not None and "metric" not in scores.dims:
        better = xr.Variable((), attr)
        loaded = "target_kind" in scores.attrs and better.dtype != bool  # True is the caller's
        ours = loaded and "class_dim" in scores.attrs
    else:
        return None
    # What has no mark is the caller's, or from a file of version 0.1. Loading sets an encoding.
    if ours and not (isinstance(attr, bool) and not better.ndim):
        return None if _MARKS_OF_UNTOUCHED.isdisjoint(scores.encoding) else better
    return None if loaded and not scores.encoding else better


def _given(scores: xr.DataArray, given: Direction, stated: Variable | None) -> Variable:
    metrics, dims = _labels(scores), ("metric",) if "metric" in scores.dims else ()
    if isinstance(given, xr.DataArray):
        given = given.to_series().to_dict() if given.dims == ("metric",) else given.values.tolist()
    if isinstance(given, Mapping):
        if unknown := [name for name in given if name not in metrics]:
            raise ValueError(f"{DIRECTION} names {unknown[0]!r}, but the metrics are {metrics}")
        rest = np.broadcast_to(np.nan if stated is None else stated.values, len(metrics))
        values = np.array([given.get(name, x) for name, x in zip(metrics, rest, strict=True)])
        values = values if dims else values[0]
    else:
        values = np.array(given)
    valid = values.dtype.kind in "biuf" and np.isin(values[values == values], (0, 1)).all()
    if not valid or values.shape not in ((), tuple(scores.sizes[dim] for dim in dims)):
        raise ValueError(
            f"{DIRECTION} must be True, False, or a list or dict with one for each metric, not "
            f"{given!r}"
        )
    return xr.Variable(dims[: values.ndim], values)
