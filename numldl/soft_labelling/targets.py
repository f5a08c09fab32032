"""From hard labels to soft targets."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from .._checks import number
from .._labelled import faults
from .._labelled.align import reordering
from .._labelled.arrays import Dims, default_dims, read, read_rows
from .._labelled.blocks import map_blocks
from .._labelled.classes import Scale
from .._labelled.results import axis, labelled_result


def soften(y: Any, table: Any, *, eta: float = 1.0) -> xr.DataArray:
    """Turn hard labels into soft targets: ``(1 - eta) * one_hot + eta * table[y]``.

    Parameters
    ----------
    y : array_like, Series or DataArray
        Labels from the table's ``true_class`` coordinate. A missing one gives a row of NaN.
    table : DataArray or array_like
        ``(true_class, class)``, as any of the generators gives.
    eta : float, default 1
        In [0, 1]: how much of the table to mix in.

    Returns
    -------
    xarray.DataArray
        The dims of ``y``, then ``class``. It is lazy if ``y`` is.

    Examples
    --------
    >>> from numldl import get_geometric_soft_labels
    >>> table = get_geometric_soft_labels(3, 0.25, classes=["low", "mid", "high"])
    >>> soften(["high", "mid"], table).values
    array([[0.05 , 0.2  , 0.75 ],
           [0.125, 0.75 , 0.125]])
    """
    eta, labels, rows = number(eta, "eta", 0, 1), read(y, "y"), read_rows(table, "table")
    if len(rows.dims) != 2 or len(rows.data) != rows.data.shape[1]:
        raise ValueError(
            f"table must be square, (true_class, class), but has shape {rows.data.shape}"
        )
    size, (true_classes, classes) = len(rows.data), map(rows.indexes.get, rows.dims)
    if true_classes is not None and classes is not None and not classes.equals(true_classes):
        rows.take(
            rows.dims[0], reordering(classes, true_classes, "table's columns", "its rows", "class")
        )
    scale = Scale(size, true_classes if classes is None else classes)
    faults.check_distributions("table", ("true_class", "class"), (0,), np.asarray(rows.data))
    targets = np.full((size + 1, size), np.nan)  # the last row is for missing labels
    targets[:size] = eta * np.asarray(rows.data, np.float64)
    targets[range(size), range(size)] += 1 - eta

    if not labels.named:
        labels.name_dims(default_dims(len(labels.dims)))
    data = map_blocks(
        partial(_look_up, targets, scale, labels.dims), [labels.data[..., None]], size
    )
    attrs = getattr(table, "attrs", {}) | {"eta": eta}
    return labelled_result(
        data, (*labels.dims, "class"), labels, [axis("class", scale.index)], "soft_labels", attrs
    )


def _look_up(
    targets: np.ndarray, scale: Scale, dims: Dims, origin: Any, labels: np.ndarray
) -> np.ndarray:
    positions = scale.positions(labels)[..., 0]
    known = (positions >= 0) & (positions < scale.size)
    if positions.dtype.kind == "f":
        missing = np.isnan(positions)
        known = (known & (positions == np.floor(positions))) | missing
        positions = np.where(missing, scale.size, positions)
    if not known.all():
        index = tuple(np.argwhere(~known)[0].tolist())
        raise faults.bad_label(
            "y", faults.place(dims, origin, index, {}), labels[index], scale.index
        )
    return targets.take(positions.astype(np.intp, copy=False), axis=0)
