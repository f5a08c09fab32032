"""Reading a table of scores."""

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from .._blocks import DuckArray
from .._input.arrays import Dims, Labelled, as_dims, as_numbers, require_dims
from .._input.containers import read
from .._input.indexes import as_index, few, positions_in
from .._output.direction import Direction, TableDirection, direction_of, with_known_direction
from .._output.public import stack_models
from .._output.ranges import RANGE, UNTOUCHED, ranges_of
from .._output.results import DIRECTION, Axis, labelled_result

type Scores = xr.DataArray | Mapping[Hashable, xr.DataArray]
type DimNames = Hashable | Sequence[Hashable]

_OUR_DIMS = ("metric", "k", "m", "statistic")  # these are never samples


def is_table(scores: object) -> bool:
    """Whether it is labelled already, as a DataFrame is not."""
    members = scores.values() if isinstance(scores, Mapping) else [scores]
    return all(isinstance(x, xr.DataArray) for x in members)


class ScoreTable(NamedTuple):
    values: Labelled
    name: Hashable
    attrs: Mapping[str, object]
    direction: TableDirection
    reduced: Dims
    bounds: Labelled  # (low and high), after `metric` if they are known for each

    def confirm(self, values: Labelled | None = None) -> ScoreTable:
        """The table with the direction that its values, or these extremes of them, bear out."""
        return self._replace(direction=self.direction.confirm(values or self.values))

    @property
    def sign(self) -> Labelled:
        return self.direction.sign(self.values)

    def result(
        self, data: DuckArray, dims: Dims, axes: Sequence[Axis], **attrs: object
    ) -> xr.DataArray:
        earlier = self.direction.on_attrs(self.attrs, dims)
        for key in ("no_interval", "n_resamples", "test_share"):  # these were of another analysis
            earlier.pop(key, None)
        attrs = earlier | attrs
        if self.direction.ranges is None or "baseline" in attrs:
            attrs.pop(RANGE, None)  # it stays only with lazy means, which have yet to confirm it
        return labelled_result(data, dims, self.frame, axes, self.name, attrs, UNTOUCHED)

    @property
    def frame(self) -> Labelled:
        """The labels that results take."""
        coords = {key: x for key, x in self.values.labels.coords.items() if key != DIRECTION}
        coords |= self.direction.coordinate()
        return self.values._replace(labels=self.values.labels._replace(coords=coords))


def read_table(
    scores: Scores,
    dim: DimNames,
    model_dim: Hashable | None = None,
    greater_is_better: Direction | None = None,
) -> ScoreTable:
    if isinstance(scores, Mapping) and is_table(scores):
        given = list(scores.values())
        scores = stack_models(
            {key: with_known_direction(x, greater_is_better) for key, x in scores.items()}
        )
    else:
        given = [scores]  # type: ignore[list-item]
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
    values = as_numbers(read(scores, "scores"))
    direction = direction_of(scores, greater_is_better).pool_over((*reduced, model_dim))
    bounds, *others = (ranges_of(x, own=True) for x in given)
    shared = bounds and all(x and np.array_equal(x.data, bounds.data) for x in others)
    if not (bounds and shared and {*reduced, model_dim}.isdisjoint(bounds.dims[:-1])):
        bounds = Labelled(RANGE, np.array([-np.inf, np.inf]), (None,))
    return ScoreTable(values, scores.name, scores.attrs, direction, reduced, bounds)


def baseline_among(models: pd.Index, baseline: object, model_dim: Hashable) -> int:
    wanted = as_index([baseline.item() if isinstance(baseline, xr.DataArray) else baseline])
    found = np.flatnonzero(positions_in(wanted, models.to_flat_index()) == 0)
    if len(found) != 1 or len(models) < 2:
        raise ValueError(
            f"baseline must be exactly one of at least two {model_dim!r} labels, {few(models, 8)}, "
            f"but is {baseline!r}"
        )
    return int(found[0])


def apart_from_baseline(
    x: Labelled, baseline: object, model_dim: Hashable
) -> tuple[Labelled, int, str]:
    """The other models, and the baseline's position and label."""
    models = x.labels.indexes.get(model_dim, pd.RangeIndex(x.size(model_dim)))
    at = baseline_among(models, baseline, model_dim)
    labelled = x._replace(labels=x.labels._replace(indexes={**x.labels.indexes, model_dim: models}))
    return labelled.take(model_dim, np.delete(np.arange(len(models)), at)), at, str(models[at])
