"""Which rows depend on each other: those of a cluster that is given, or of a stretch of time."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
import xarray as xr

from ..._blocks import is_lazy
from ..._checks import whole_number
from ..._input.arrays import LEVEL, Labelled, RowLabels
from ..._input.keywords import By
from ..._input.slices import read_keys
from ..run.groups import Grouping, combined_along, grouping

type Cluster = By | int | None

_TIMES = (pd.DatetimeIndex, pd.PeriodIndex, pd.TimedeltaIndex, xr.CFTimeIndex)


def read_clusters(
    cluster: Cluster, rows: RowLabels, slices: Sequence[Grouping]
) -> tuple[Labelled, int] | None:
    """Each row's cluster from 0, and their number, or None if the rows are independent."""
    if cluster is False:
        return None
    if cluster is None or isinstance(cluster, int | np.integer):
        n_blocks = None if cluster is None else whole_number(cluster, "cluster", 2)
        return _blocks(n_blocks, rows, slices)
    keys = read_keys(cluster, "cluster", rows)
    groupings = [grouping(name, x.computed(), how) for name, x, how in keys]
    dims = tuple(dim for dim in rows.dims if any(dim in x.keys.dims for x in groupings))
    codes = combined_along(groupings, dims)
    refuse_missing(codes)
    if len(groupings) == 1:
        return Labelled("cluster", codes, dims), groupings[0].size
    numbers, used = pd.factorize(codes.ravel(), sort=True)
    return Labelled("cluster", numbers.reshape(codes.shape), dims), len(used)


def refuse_missing(codes: np.ndarray) -> None:
    if (codes < 0).any():
        raise ValueError(
            "cluster must have a value for each sample, and none missing or outside its bins: "
            "give a sample that shares no context a cluster of its own"
        )


def _blocks(
    n_blocks: int | None, rows: RowLabels, slices: Sequence[Grouping]
) -> tuple[Labelled, int] | None:
    """Contiguous blocks of time, or if there is no time and a number is asked for, of rows."""
    series, (frame, _, reduced) = times_in(rows), rows
    if not reduced or not (series or n_blocks):
        return None
    if series:
        dim = max(series, key=lambda dim: len(series[dim]))
        steps = pd.factorize(series[dim], sort=True, use_na_sentinel=False)[0]
    else:
        dim, steps = reduced[0], np.arange(frame.size(reduced[0]))
    n_steps = steps.max(initial=0) + 1
    # A slice such as a month would lie within one block, so each is cut by itself.
    if along := [x for x in slices if x.keys.dims == (dim,) and not is_lazy(x.keys.data)]:
        cells = combined_along(along, (dim,))
        steps = pd.Series(steps).groupby(cells).rank("dense").to_numpy(np.int64) - 1
        n_steps = pd.Series(steps).groupby(cells).transform("max").to_numpy() + 1
    wanted = n_blocks or np.maximum(np.rint(np.cbrt(n_steps)).astype(np.int64), 2)
    codes = steps * np.minimum(wanted, n_steps) // n_steps
    return Labelled("cluster", codes, (dim,)), int(codes.max(initial=0)) + 1


def times_in(rows: RowLabels) -> dict[Hashable, pd.Index]:
    """The times in the index of each reduced dim that has some."""
    frame, reduced = rows.frame, rows.reduced
    indexes = [(dim, x) for dim, x in frame.labels.indexes.items() if dim in reduced]
    times = {
        dim: index.get_level_values(i)
        for dim, index in indexes
        for i, level in enumerate(getattr(index, "levels", [index]))
        if isinstance(level, _TIMES)
    }
    # A result holds the levels of its input's MultiIndex as coordinates.
    levels = [x for x in frame.labels.coords.values() if LEVEL in x.attrs and x.dtype.kind in "mM"]
    return times | {x.dims[0]: pd.Index(x.data) for x in levels if set(x.dims) & set(reduced)}
