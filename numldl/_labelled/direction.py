"""Whether greater is better in a table of scores, and when that can no longer be trusted.

`1 - loss` keeps the attrs and the coordinates of `loss`, but not its encoding. So a direction that
numldl gave counts only while the table has numldl's encoding, which is one that files keep.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import xarray as xr

from .arrays import Labelled, is_lazy

NAME = "greater_is_better"
UNTOUCHED = {"missing_value": np.nan}
_MARK = {"comment": "holds for the scores as numldl gave them"}

Direction: TypeAlias = bool | Sequence[bool] | Mapping[str, bool] | xr.DataArray


def coordinate(values: Sequence[float]) -> tuple[np.ndarray, Mapping[str, str]]:
    """The values and attrs of one: booleans, or 1, 0 and NaN if some direction is unknown."""
    return np.array(values), _MARK


class Known(NamedTuple):
    """A table's direction, which is a coordinate, an attribute or absent."""

    variable: xr.Variable | None
    as_attr: bool

    def on_attrs(self, attrs: Mapping[str, object]) -> dict[str, object]:
        rest = {key: value for key, value in attrs.items() if key != NAME}
        return (
            rest | {NAME: int(self.variable)}
            if self.as_attr and self.variable is not None
            else rest
        )

    def on_coords(self, coords: Mapping[Hashable, xr.Variable]) -> dict[Hashable, xr.Variable]:
        rest = {key: coord for key, coord in coords.items() if key != NAME}
        if self.as_attr or self.variable is None:
            return rest
        return rest | {
            NAME: xr.Variable(self.variable.dims, self.variable.data, _MARK, fastpath=True)
        }

    @property
    def sign(self) -> Labelled:
        """1 where greater is better, -1 where less is, and else NaN."""
        known = (
            xr.Variable((), np.array(np.nan), fastpath=True)
            if self.variable is None
            else self.variable
        )
        sign = known.data * 2.0 - 1
        return Labelled(NAME, sign if is_lazy(sign) else np.asarray(sign), known.dims)


def known_of(scores: xr.DataArray, given: Direction | None = None) -> Known:
    """The direction that was given, or the table's own if that holds."""
    known = _own(scores) if given is None else _given(scores, given, _own(scores))
    single = known is not None and not known.ndim and NAME in scores.attrs
    return Known(known, single and NAME not in scores.coords and bool(known == known))


def directed(scores: xr.DataArray, given: Direction | None = None) -> xr.DataArray:
    """A table that says just what is known."""
    known, scores = (
        known_of(scores, given),
        scores.drop_vars(NAME, errors="ignore").copy(deep=False),
    )
    scores.attrs, scores.encoding = known.on_attrs(scores.attrs), dict(UNTOUCHED)
    return scores.assign_coords(known.on_coords({}))


def _own(scores: xr.DataArray) -> xr.Variable | None:
    if NAME in (coords := scores.coords.variables):
        known = coords[NAME]
        ours, loaded = known.attrs == _MARK, bool(known.encoding)
    elif NAME in scores.attrs and "metric" not in scores.dims:  # joining keeps the first's attrs
        known = xr.Variable((), scores.attrs[NAME])
        loaded = "target_kind" in scores.attrs and known.dtype != bool  # True is the caller's
        ours = loaded and "class_dim" in scores.attrs
    else:
        return None
    # What has no mark is the caller's, or from a file of version 0.1. Loading sets an encoding.
    touched = "missing_value" not in scores.encoding if ours else loaded and not scores.encoding
    return None if touched else known


def _given(scores: xr.DataArray, given: Direction, known: xr.Variable | None) -> xr.Variable:
    metrics = (
        np.atleast_1d(scores.coords["metric"].values).tolist() if "metric" in scores.coords else []
    )
    dims = ("metric",) if "metric" in scores.dims else ()
    if isinstance(given, xr.DataArray):
        given = given.to_series().to_dict() if given.dims == ("metric",) else given.values.tolist()
    if isinstance(given, Mapping):
        if unknown := [name for name in given if name not in metrics]:
            raise ValueError(f"{NAME} names {unknown[0]!r}, but the metrics are {metrics}")
        rest = np.broadcast_to(np.nan if known is None else known.values, len(metrics))
        values = np.array([given.get(name, x) for name, x in zip(metrics, rest, strict=True)])
        values = values if dims else values[0]
    else:
        values = np.array(given)
    known_values = values.dtype.kind in "biuf" and np.isin(values[values == values], (0, 1)).all()
    if not known_values or values.shape not in ((), tuple(scores.sizes[dim] for dim in dims)):
        raise ValueError(
            f"{NAME} must be True, False, or a list or dict with one for each metric, not {given!r}"
        )
    return xr.Variable(dims[: values.ndim], values)
