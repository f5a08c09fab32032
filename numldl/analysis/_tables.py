"""Reading a table of scores."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr

from .._labelled import direction
from .._labelled.arrays import Array, Dims, Labelled, as_dims, as_numbers, require_dims
from .._labelled.containers import read
from .._labelled.direction import Direction
from .._labelled.matching import as_index, few, positions_in
from .._labelled.results import Axis, labelled_result
from .._labelled.several import stack_models

Scores: TypeAlias = xr.DataArray | Mapping[Hashable, xr.DataArray]
DimNames: TypeAlias = Hashable | Sequence[Hashable]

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
