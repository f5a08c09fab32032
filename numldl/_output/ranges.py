"""The ranges that a table's scores must lie in, which it carries as an attribute."""

import json
import math
import operator
from collections.abc import Hashable, Mapping
from functools import lru_cache, partial

import numpy as np
import xarray as xr

from .._blocks import DuckArray, Origin, is_lazy, reduce_blocks
from .._input.arrays import Dims, Labelled

RANGE = "score_range"
# Arithmetic keeps a table's coordinates and attributes, but not its encoding. Files keep this one.
UNTOUCHED = {"scale_factor": 1.0}
_MARKS_OF_UNTOUCHED = {"scale_factor", "missing_value"}  # files of version 0.2 have the latter
_ROUNDING = 1e-4  # by which a score may miss its range


def is_untouched(scores: xr.DataArray) -> bool:
    return not _MARKS_OF_UNTOUCHED.isdisjoint(scores.encoding)


def labels_along(scores: xr.DataArray, name: Hashable = "metric") -> list[str]:
    """Those of a dim, or of one entry that has been selected from it."""
    coord = scores.coords.variables.get(name)
    return [] if coord is None else np.atleast_1d(coord.values).tolist()


def range_text(ranges: Mapping[str, list[float]], dims: Dims) -> str:
    """JSON of the table's dims, and of the ranges by metric, or under "" for the only one.

    Each has a low and a high bound for any number of classes, and then two for the table's own.
    """
    finite = {key: [None if math.isinf(end) else end for end in x] for key, x in ranges.items()}
    return json.dumps({"ranges": finite, "dims": list(map(str, dims))})


def ranges_of(scores: xr.DataArray, own: bool = False) -> Labelled | None:
    """A join keeps the first table's attributes, so its `own` hold only if it has no new dim."""
    if RANGE not in scores.attrs or not is_untouched(scores):
        return None
    dims = ("metric",) if "metric" in scores.dims else ()
    bounds, known = _parse_ranges(scores.attrs[RANGE], tuple(labels_along(scores)) or ("",))
    bounds = bounds[:, 2:] if own and known.issuperset(map(str, scores.dims)) else bounds[:, :2]
    whole = dims and len(bounds) == scores.shape[scores.dims.index("metric")]
    return Labelled(RANGE, bounds, (*dims, None)) if whole else Labelled(RANGE, bounds[0], (None,))


@lru_cache(maxsize=64)
def _parse_ranges(text: str, metrics: tuple[str, ...]) -> tuple[np.ndarray, set[str]]:
    """Each metric's bounds, which may be infinite, and the dims that the table had."""
    ranges, dims = json.loads(text).values()
    values = np.array([ranges.get(x, ranges.get("", [None] * 4)) for x in metrics], float)
    return np.where(np.isnan(values), [-np.inf, np.inf] * 2, values), {*dims, "metric", "k", "m"}


def outside_of(values: Labelled, ranges: Labelled) -> DuckArray:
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
    x = x[..., 0].astype(np.result_type(x, np.float32), copy=False)
    bounds = ranges.squeeze(axes)
    low = np.fmin.reduce(x, axes, initial=np.inf)
    high = np.fmax.reduce(x, axes, initial=-np.inf)
    too_high = high > bounds[..., 1] * (1 + _ROUNDING) + _ROUNDING
    return too_high | (low < bounds[..., 0] - _ROUNDING)
