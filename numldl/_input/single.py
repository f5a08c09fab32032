"""Reading one argument: rows on their own, or a value for each row of something else."""

from collections.abc import Hashable

from .align import align_to, identifying_index, refuse_beside_sorted
from .arrays import (
    NO_LABELS,
    Data,
    Dims,
    Labelled,
    RowLabels,
    as_numbers,
    default_dims,
    require_dims,
)
from .containers import read
from .dims import ask_for_class_dim


def read_rows(
    x: Data,
    name: str,
    last_dim: Hashable | None = None,
    default: str = "class",
    confirmed: bool = True,
    absent: float = 0.0,
) -> Labelled:
    """One numeric argument, named, with its class (or feature) dim last.

    `confirmed` says that the caller would notice a wrong guess at that dim.
    """
    rows = as_numbers(read(x, name, absent))
    if not rows.dims:
        raise ValueError(f"{name} must have at least one dim, but is a single number")
    if type(last_dim) is int and not (rows.named and last_dim in rows.dims):
        require_axis(last_dim, rows)
        position = last_dim % len(rows.dims)
        last_dim = rows.dims[position] if rows.named else default
    else:
        position = len(rows.dims) - 1
    if not rows.named:
        others = default_dims(len(rows.dims) - 1)
        rows = rows.with_dims((*others[:position], default, *others[position:]))
    if last_dim is None:
        if default not in rows.dims and len(rows.dims) > 2 and not confirmed:
            raise ask_for_class_dim((name, rows.dims))
        last_dim = default if default in rows.dims else rows.dims[-1]
    if last_dim != rows.dims[-1]:
        require_dims([last_dim], rows.dims, "class_dim")
        dims = (*(dim for dim in rows.dims if dim != last_dim), last_dim)
        rows = rows._replace(data=rows.arranged(dims), dims=dims)
    if rows.data.shape[-1] == 0:
        raise ValueError(
            f"{name} has no entries along {last_dim!r}: its shape is {rows.data.shape}"
        )
    return rows


def require_axis(axis: int, x: Labelled) -> None:
    if not -x.data.ndim <= axis < x.data.ndim:
        raise ValueError(f"class_dim is {axis}, but {x.name} has the shape {x.data.shape}")


def read_along(x: Data, name: str, rows: RowLabels, in_order: bool = False) -> Labelled:
    """A value for each of some rows. Unlabelled, it broadcasts over their reduced dims.

    `in_order` says that it came from their own labels.
    """
    result = read(x, name)
    frame, reduced = rows.frame, rows.reduced
    bare = result.labels is frame.labels is NO_LABELS and not result.named
    if bare and len(reduced) == 1 and result.data.shape == (frame.size(reduced[0]),):
        return result.with_dims(reduced)
    result = result if result.named else _with_row_dims(result, rows)
    return along_rows(result, rows, result.dims, in_order)


def along_rows(result: Labelled, rows: RowLabels, dims: Dims, in_order: bool = False) -> Labelled:
    """Put values in the order of some rows along `dims`, which must be among theirs."""
    name, frame = result.name, rows.frame
    require_dims(dims, rows.dims, name)
    for dim in dims:
        if dim not in result.labels.indexes and result.size(dim) != frame.size(dim):
            raise ValueError(
                f"{name} needs {frame.size(dim)} entries along {dim!r}, but has {result.size(dim)}"
            )
        in_doubt = dim in frame.labels.unordered and not in_order
        if in_doubt and identifying_index(result, dim) is None:
            refuse_beside_sorted(result, frame, dim)
            raise ValueError(
                f"the sides have their {dim!r} labels in different orders, and {name} has none, so "
                f"it could follow either. Label {name}, as a Series or a DataArray, or put the "
                "sides in one order."
            )
    return align_to(result, frame, dims)


def _with_row_dims(x: Labelled, rows: RowLabels) -> Labelled:
    frame, dims = rows.frame, rows.reduced
    if x.data.ndim == len(dims) + 1 and x.data.shape[-1] == 1 and dims:  # a column
        x = x.without(x.dims[-1])
    shape, indexes = x.data.shape, x.labels.indexes
    if len(shape) == 1 and indexes and indexes[0].name in rows.dims:
        return x.with_dims((indexes[0].name,))
    dims = dims if len(shape) <= len(dims) else rows.dims
    if len(shape) > len(dims):
        raise ValueError(
            f"{x.name} has shape {shape}, which does not broadcast over the dims {dims}"
        )
    fits = [dim for dim in dims if len(shape) == 1 and frame.size(dim) == shape[0] > 1]
    if len(fits) > 1:
        raise ValueError(
            f"{x.name} has {shape[0]} entries, which could go along any of the dims {fits}. Give "
            f"it an axis for each, as in {x.name}[:, None] or {x.name}[None, :], or pass a "
            "DataArray."
        )
    x = x.with_dims(tuple(fits) or dims[len(dims) - len(shape) :])
    for dim in x.dims:
        broadcasts = len(shape) > 1 and x.size(dim) == 1 and frame.size(dim) != 1
        if broadcasts:
            x = x.without(dim)
    return x
