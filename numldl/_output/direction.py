"""Whether greater is better in a table of scores.

The direction is a coordinate, so that it follows each metric when tables are selected and joined.
But the variables of a Dataset share their coordinates, so a table also has a record of its own
among its attributes. The coordinate carries a copy, and counts only if that is the table's. Neither
counts once arithmetic has touched the table.
"""

import json
import re
from collections.abc import Hashable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import xarray as xr

from .._blocks import is_lazy
from .._input.arrays import Dims, Labelled, Variable
from .._input.containers import read
from .earlier_releases import saved_direction
from .ranges import RANGE, UNTOUCHED, is_untouched, labels_along, outside_of, ranges_of
from .results import DIRECTION, Attrs, Axis, Coordinate

RECORD = "directions"
_COMMENT = "holds for the scores as numldl gave them"

# Why a table may lack a direction
_NEVER_HAD = "its metric has none, or it is not as numldl gave it"
_TOUCHED = "arithmetic or a reduction has changed it"
_OUT_OF_RANGE = "it has values outside the metric's range, so it has been changed"
_JOINED = "it was joined from tables whose directions may differ"

BETTER_BY_NAME: dict[Hashable, bool | None] = {}  # each metric enters its own

type Direction = bool | Sequence[bool] | Mapping[str, bool] | xr.DataArray


def of_metrics(labels: Sequence[str], better: Sequence[bool | None]) -> dict[Hashable, Coordinate]:
    """The coordinate along `metric`. It has 1, 0 and NaN if some direction is unknown."""
    values = np.array(better, float if None in better else bool)
    return {DIRECTION: Coordinate(("metric",), values, _coordinate_attrs(labels, values))}


def _coordinate_attrs(labels: Sequence[object], better: np.ndarray) -> dict[str, object]:
    """The record has each metric's direction by its label, or the only one under ""."""
    seen: dict[str, set[float]] = {}
    for label, direction in zip(labels, better.ravel().tolist(), strict=False):
        seen.setdefault(_stem(label), set()).add(direction)
    known = {stem: int(*found) for stem, found in seen.items() if found in ({0}, {1})}
    return {"comment": _COMMENT, RECORD: json.dumps(known, sort_keys=True)}


def _stem(label: object) -> str:
    """All the classes of a metric, as in "f1_score[cat]", have one direction."""
    return str(label).partition("[")[0]


def _of_one(better: bool) -> Axis:
    value = np.array(better)
    return Axis(None, {DIRECTION: Coordinate((), value, _coordinate_attrs([""], value))})


OF_ONE_METRIC = {better: _of_one(better) for better in (False, True)}


def record_of(coordinate_attrs: Attrs | None, dims: Dims) -> dict[str, object]:
    """The attribute that makes a coordinate the own of a table with these dims."""
    return {RECORD: _record(str((coordinate_attrs or {})[RECORD]), dims)}


@lru_cache(maxsize=256)
def _record(directions: str, dims: Dims) -> str:
    return json.dumps({"better": json.loads(directions), "dims": sorted(map(str, dims))})


class TableDirection(NamedTuple):
    """The direction of a table's scores, and the ranges that must hold for it to count."""

    better: Variable | None  # 1 or 0, or NaN where it is unknown
    cause: str  # why it is, if anywhere
    metrics: list[str]
    as_attr: bool  # whether results have it as an attribute
    as_coord: bool
    ranges: Labelled | None  # (low and high), after `metric` if the table has that dim

    def confirm(self, values: Labelled) -> TableDirection:
        """Take the direction from each metric with values outside its range, if that is cheap."""
        if self.better is None or self.ranges is None or is_lazy(values.data):
            return self
        outside = outside_of(values, self.ranges)
        if not np.count_nonzero(outside):
            return self._replace(ranges=None)
        better = self.better.where(xr.Variable(self.ranges.dims[:-1], ~outside))
        return self._replace(better=better, cause=_OUT_OF_RANGE, ranges=None)

    def pool_over(self, dims: Dims) -> TableDirection:
        """Scores that are pooled or compared along some dims must all have one direction."""
        along = [] if self.better is None else [dim for dim in self.better.dims if dim in dims]
        if self.better is None or not along:
            return self
        share = self.better.mean(along, skipna=False)
        return self._replace(better=share.where(share % 1 == 0), cause=_JOINED)

    def sign(self, values: Labelled) -> Labelled:
        """1 where greater is better, -1 where less is, and else NaN. It is lazy if need be."""
        better = xr.Variable((), np.nan) if self.better is None else self.better
        if self.better is not None and self.ranges is not None:
            inside = ~outside_of(values, self.ranges)
            better = better.where(xr.Variable(self.ranges.dims[:-1], inside))
        sign = better.data * 2.0 - 1
        return Labelled(DIRECTION, sign if is_lazy(sign) else np.asarray(sign), better.dims)

    def coordinate(self) -> dict[Hashable, Variable]:
        if self.better is None or not self.as_coord:
            return {}
        attrs = self._coordinate_attrs(self.better)
        return {DIRECTION: xr.Variable(self.better.dims, self.better.data, attrs)}

    def on_attrs(self, attrs: Attrs, dims: Dims) -> dict[str, object]:
        """The attributes of a result with these dims, which has the `coordinate`."""
        result = {key: value for key, value in attrs.items() if key not in (DIRECTION, RECORD)}
        if self.better is None:
            return result
        if self.as_attr and self.better.data in (0, 1):
            result[DIRECTION] = int(self.better.data)
        return result | record_of(self._coordinate_attrs(self.better), dims)

    def _coordinate_attrs(self, better: Variable) -> dict[str, object]:
        if not better.ndim:  # it is also that of any metric that has been selected
            return _coordinate_attrs(["", *self.metrics], np.repeat(better.data, 2))
        # Along other dims, a join has left no one direction for each metric.
        return _coordinate_attrs(self.metrics if better.dims == ("metric",) else [], better.data)


def direction_of(scores: xr.DataArray, given: Direction | None = None) -> TableDirection:
    """The direction that was given, or else the table's own."""
    better, cause = _own_direction(scores)
    ranges = ranges_of(scores)
    metrics = labels_along(scores)
    if given is not None:
        if isinstance(given, Mapping):  # it may leave some metrics to the table
            own = TableDirection(better, cause, metrics, False, True, ranges)
            better, cause, *_ = own.confirm(read(scores, ""))
        better = _check_given(scores, given, better)
        ranges = None  # the caller's word needs no confirming
    if better is not None and not better.ndim and "metric" in scores.dims:
        better = better.set_dims({"metric": scores.sizes["metric"]})
    as_attr = better is not None and not better.ndim and DIRECTION in scores.attrs
    as_coord = DIRECTION in scores.coords or not as_attr
    return TableDirection(better, cause, metrics, as_attr, as_coord, ranges)


def with_known_direction(scores: xr.DataArray, given: Direction | None = None) -> xr.DataArray:
    """A copy of a table that says just what is known."""
    means = scores.isel(statistic=0) if "statistic" in scores.dims else scores
    direction = direction_of(scores, given).confirm(read(means, "scores"))
    attrs = direction.on_attrs(scores.attrs, scores.dims)
    if direction.ranges is None:
        attrs.pop(RANGE, None)
    scores = scores.drop_vars(DIRECTION, errors="ignore").copy(deep=False)
    scores.attrs = attrs
    scores.encoding = dict(UNTOUCHED)
    return scores.assign_coords(direction.coordinate())


def _own_direction(scores: xr.DataArray) -> tuple[Variable | None, str]:
    """A table's own direction, and why it is unknown if it is."""
    coord = scores.coords.variables.get(DIRECTION)
    if coord is not None and coord.chunks is not None:
        coord = coord.compute(scheduler="synchronous")  # it has a value for each metric
    record = json.loads(scores.attrs[RECORD]) if RECORD in scores.attrs else None
    callers = _set_by_caller(scores, coord, record is not None)
    if callers is not None:
        return callers, _NEVER_HAD
    if record is None:
        return _without_record(scores, coord)
    if not is_untouched(scores):
        return None, _TOUCHED
    if coord is None or json.loads(coord.attrs.get(RECORD, "null")) != record["better"]:
        coord = _from_record(scores, record["better"])
    return _despite_joins(scores, coord, record["better"], record["dims"])


def _without_record(scores: xr.DataArray, coord: Variable | None) -> tuple[Variable | None, str]:
    if coord is not None and RECORD in coord.attrs:  # it is a neighbour's
        return None, _NEVER_HAD
    saved = saved_direction(scores)
    if saved is None:
        had_one = coord is not None or DIRECTION in scores.attrs
        return None, _TOUCHED if had_one else _NEVER_HAD
    dims = json.loads(scores.attrs.get(RANGE, "{}")).get("dims", [])
    return _despite_joins(scores, saved.compute(), {}, dims)


def _set_by_caller(
    scores: xr.DataArray, coord: Variable | None, has_record: bool
) -> Variable | None:
    """A direction that the caller has put on the table. numldl's own attribute is never a bool."""
    attr = scores.attrs.get(DIRECTION)
    of_numldl = has_record or "target_kind" in scores.attrs
    if coord is not None and coord.attrs.get("comment") != _COMMENT:
        return coord if has_record or not coord.encoding else None
    if attr is None or "metric" in scores.dims or (coord is not None and coord.ndim):
        return None
    return xr.Variable((), bool(attr)) if isinstance(attr, bool) or not of_numldl else None


def _from_record(scores: xr.DataArray, record: Mapping[str, int]) -> Variable:
    if "" in record:
        return xr.Variable((), bool(record[""]))
    found = np.array([record.get(_stem(label), np.nan) for label in labels_along(scores)], float)
    if "metric" in scores.dims and len(found):
        return xr.Variable(["metric"], found)
    return xr.Variable((), found[0] if len(found) == 1 else np.nan)


def _despite_joins(
    scores: xr.DataArray, better: Variable, record: Mapping[str, int], own_dims: Sequence[str]
) -> tuple[Variable, str]:
    """A join may keep only the first table's single direction, so the metrics' names must fit it.

    A name can take a direction away, but never gives one.
    """
    direction = better.values.astype(float)
    if better.ndim or np.isnan(direction):
        return better, _NEVER_HAD

    def by_name(label: object) -> int | None:
        name = re.split(r"[@(\[]", str(label))[0]
        return record.get(_stem(label), BETTER_BY_NAME.get(name)) if name else None

    # The metrics lie along `metric`, or along a new dim that has the first one's name.
    for dim, size in scores.sizes.items():
        is_new = dim != "model" and dim not in own_dims and size <= len(BETTER_BY_NAME)
        if size > 1 and dim == "metric":
            fits = [by_name(label) == direction for label in labels_along(scores) or [""] * size]
        elif size > 1 and is_new and scores.name in labels_along(scores, dim):
            fits = [by_name(label) != 1 - direction for label in labels_along(scores, dim)]
        else:
            continue
        if not all(fits):
            return xr.Variable([dim], np.where(fits, direction, np.nan)), _JOINED
    selected = labels_along(scores)
    if len(selected) == 1 and selected[0] != scores.name and by_name(selected[0]) == 1 - direction:
        return xr.Variable((), np.nan), _JOINED
    return better, _NEVER_HAD


def _check_given(scores: xr.DataArray, given: Direction, stated: Variable | None) -> Variable:
    metrics = labels_along(scores)
    dims = ("metric",) if "metric" in scores.dims else ()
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
