"""Reading one argument: rows on their own, or a value for each row of something else."""

from collections.abc import Hashable

from .align import aligned
from .arrays import Data, Dims, Labelled, as_numbers, default_dims, require_dims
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
    if not rows.named:
        rows = rows.with_dims((*default_dims(len(rows.dims) - 1), default))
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


def read_along(x: Data, name: str, frame: Labelled, dims: Dims, rows: Dims) -> Labelled:
    """A value for each of the `rows` of `frame`. Unlabelled, it broadcasts over `dims`."""
    result = read(x, name)
    if not result.named:
        result = _named(result, frame, dims, rows)
    require_dims(result.dims, rows, name)
    for dim in result.dims:
        if dim not in result.labels.indexes and result.size(dim) != frame.size(dim):
            raise ValueError(
                f"{name} needs {frame.size(dim)} entries along {dim!r}, but has {result.size(dim)}"
            )
    return aligned(result, frame, result.dims)


def _named(x: Labelled, frame: Labelled, dims: Dims, rows: Dims) -> Labelled:
    if x.data.ndim == len(dims) + 1 and x.data.shape[-1] == 1 and dims:  # a column
        x = x.without(x.dims[-1])
    shape, indexes = x.data.shape, x.labels.indexes
    if len(shape) == 1 and indexes and indexes[0].name in rows:
        return x.with_dims((indexes[0].name,))
    dims = dims if len(shape) <= len(dims) else rows
    if len(shape) > len(dims):
        raise ValueError(
            f"{x.name} has shape {shape}, which does not broadcast over the dims {dims}"
        )
    x = x.with_dims(dims[len(dims) - len(shape) :])
    for dim in x.dims if len(shape) > 1 else ():
        if x.size(dim) == 1 != frame.size(dim):
            x = x.without(dim)
    return x
