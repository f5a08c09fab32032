"""From hard labels to soft targets."""

from collections.abc import Iterable
from functools import partial

import numpy as np
import xarray as xr

from .._blocks import Origin, compute, map_blocks
from .._checks import number
from .._input.align import reordering
from .._input.arrays import Data, Dims, Labelled, RowLabels, as_numbers, default_dims
from .._input.classes import scale_of_positions
from .._input.containers import read
from .._input.indexes import few, place, same
from .._input.inputs import with_kind_and_dims
from .._input.scale import Scale, declared_scale, numbers_in
from .._input.single import read_along, read_rows
from .._kernels.normal import normal_rows
from .._output.public import public
from .._output.results import axis, labelled_result
from ..scoring.run import faults


@public(each_model=True)
def soften(y: Data, table: Data, *, eta: float = 1.0) -> xr.DataArray:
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
    eta, labels = number(eta, "eta", 0, 1), _vector(read(y, "y"), "labels")
    rows = read_rows(table, "table")
    if len(rows.dims) != 2 or len(rows.data) != rows.data.shape[1]:
        raise ValueError(
            f"table must be square, (true_class, class), but has shape {rows.data.shape}"
        )
    size, (true_classes, classes) = len(rows.data), map(rows.labels.indexes.get, rows.dims)
    if true_classes is not None and classes is not None and not same(classes, true_classes):
        across, down = rows._replace(name="table's columns"), rows._replace(name="its rows")
        rows = rows.take(rows.dims[0], reordering(across, classes, down, true_classes, "class"))
    index = true_classes if classes is None else classes
    scale = scale_of_positions(size, [labels], None) if index is None else Scale(size, index)
    values = faults.distributions(rows.with_dims(("true_class", "class")), (0,), compute(rows.data))
    targets = np.full((size + 1, size), np.nan)  # the last row is for missing labels
    targets[:size] = eta * values.astype(np.float64)
    targets.reshape(-1)[: size * size : size + 1] += 1 - eta

    look_up = partial(_look_up, targets, scale, labels.without_data())
    data = map_blocks(look_up, [labels.data[..., None]], size)
    attrs = getattr(table, "attrs", {}) | {"eta": eta}
    return labelled_result(
        data, (*labels.dims, "class"), labels, [axis("class", scale.index)], "soft_labels", attrs
    )


def _look_up(
    targets: np.ndarray, scale: Scale, y: Labelled, origin: Origin, labels: np.ndarray
) -> np.ndarray:
    keys, lookup = scale.lookup(labels, y.vocabulary)
    positions = lookup.positions(keys)[..., 0]
    known = (positions >= 0) & (positions < scale.size)
    if positions.dtype.kind == "f":
        missing = np.isnan(positions)
        known = (known & (positions == np.floor(positions))) | missing
        positions = np.where(missing, scale.size, positions)
    if not known.all():
        index = tuple(np.argwhere(~known)[0].tolist())
        where = place(y.dims, origin, index)
        raise faults.bad_label(y, where, labels[index], scale)
    return targets.take(positions.astype(np.intp, copy=False), axis=0)


@public(each_model=True)
def soften_gaussian(y: Data, classes: Iterable[object], sigma: Data) -> xr.DataArray:
    """Soft targets from a normal density around each value, taken at the classes and normalised.

    Parameters
    ----------
    y : array_like, Series or DataArray
        Numbers, which need not be among the classes. A missing one gives a row of NaN.
    classes : sequence of numbers
        The class values, such as ``range(101)`` for ages.
    sigma : float or array_like
        Not negative: one standard deviation, or one for each sample. With 0, the nearest class has
        everything.

    Returns
    -------
    xarray.DataArray
        The dims of ``y``, then ``class``. It is lazy if ``y`` or ``sigma`` is.

    Examples
    --------
    >>> soften_gaussian([0.5, 2], range(3), 0.5).values.round(3)
    array([[0.495, 0.495, 0.009],
           [0.   , 0.119, 0.881]])
    """
    scale = declared_scale(classes)
    values = as_numbers(_vector(read(y, "y"), "binary"))
    centres = numbers_in(scale.index)
    if not scale.size or centres is None:
        raise ValueError(
            f"classes must be numbers, not {few(scale.index)}: for a table, see soften"
        )
    widths = as_numbers(read_along(sigma, "sigma", RowLabels(values, values.dims, values.dims)))
    arrays = [x.arranged((*values.dims, None)) for x in (values, widths)]
    data = map_blocks(partial(_densities, centres.astype(float), values.dims), arrays, scale.size)
    dims = (*values.dims, "class")
    axes = [axis("class", scale.index)]
    return labelled_result(data, dims, values, axes, "soft_labels", {"generator": "gaussian"})


def _densities(
    centres: np.ndarray, dims: Dims, origin: Origin, y: np.ndarray, sigma: np.ndarray
) -> np.ndarray:
    for name, x, bad in (("y", y, np.isinf(y)), ("sigma", sigma, (sigma < 0) | np.isinf(sigma))):
        for index in np.argwhere(bad)[:1].tolist():
            rule = "finite" + " and not negative" * (name == "sigma")
            raise ValueError(
                f"{name} must be {rule}, but{place(dims, origin, index)} is {x[tuple(index)]}"
            )
    rows = normal_rows(y.reshape(-1), np.broadcast_to(sigma, y.shape).reshape(-1), centres)
    return rows.reshape(*y.shape[:-1], len(centres))


def _vector(y: Labelled, kind: str) -> Labelled:
    """Read one value for each sample, and name its dims. A column counts as a vector."""
    column = not y.named and y.data.shape[1:] == (1,)
    dims = y.dims if y.named else default_dims(len(y.dims))
    return with_kind_and_dims(y, kind, ("sample", None) if column else dims)
