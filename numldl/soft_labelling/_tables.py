"""What the generators share: checking J and parameters, and labelling a table."""

import json
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
import xarray as xr

from .._checks import fits_in_memory, whole_number
from .._input.scale import Scale, declared_scale, numbered_scale
from .._output.results import Axis, axis, labelled_result

DIMS = ("true_class", "class")


def table_scale(J: int, classes: Iterable[object] | None) -> Scale:
    size = whole_number(J, "J", 2)
    fits_in_memory(8 * size**2, f"the table for J={size:,}", "Use fewer classes.")
    return numbered_scale(size) if classes is None else declared_scale(classes, size)


def parameter_array(values: object, name: str, shapes: dict[tuple[int, ...], str]) -> np.ndarray:
    """`values` as floats, in one of the `shapes`, which are given with their descriptions."""
    expected = f"{name} must be {', or '.join(shapes.values())}"
    try:
        array = np.array(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{expected}: {error}") from error
    if array.shape not in shapes:
        raise ValueError(f"{expected}, but has shape {array.shape}")
    return array


def require(valid: np.ndarray | np.bool_, values: np.ndarray, rule: str) -> None:
    """Name the first class whose parameters break the rule."""
    if not valid.all():
        j = int(np.argmin(valid))
        raise ValueError(f"{rule}, but class {j} has {values[j].tolist()}")


def labelled_table(
    table: np.ndarray, scale: Scale, generator: str, **parameters: object
) -> xr.DataArray:
    attrs: dict[str, object] = {"generator": generator}
    for name, value in parameters.items():
        # netCDF attributes cannot be matrices.
        attrs[name] = json.dumps(value.tolist()) if isinstance(value, np.ndarray) else value
    labels = scale.labels
    axes = _numbered_axes(scale.size) if labels is None else [axis(dim, labels) for dim in DIMS]
    return labelled_result(table, DIMS, None, axes, "soft_labels", attrs)


@lru_cache(maxsize=32)
def _numbered_axes(size: int) -> list[Axis]:
    return [axis(dim, np.arange(size)) for dim in DIMS]
