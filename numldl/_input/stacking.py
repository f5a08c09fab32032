"""Several inputs of one shape as one, along a new first dim."""

from collections.abc import Hashable

import xarray as xr

from .._blocks import concatenate
from .align import align_all
from .arrays import AxisLabels, Labelled


def stack_inputs(members: list[Labelled], name: str, dim: Hashable | None = None) -> Labelled:
    """Inputs of one shape on a new first dim, each put in the first one's order by its labels."""
    named = next((member for member in members if member.named), None)
    if named is not None:
        members = [_named_as(member, named) for member in members]
    dims = members[0].dims
    for member in members:
        if member.dims != dims:
            raise ValueError(
                f"{members[0].name} has shape {members[0].data.shape} and {member.name} has "
                f"{member.data.shape}, so they cannot be stacked. As a dict, models may differ."
            )
    frame, members = align_all(members)
    data = concatenate([member.decoded()[None] for member in members])
    discrete = all(member.discrete for member in members)
    if named is None or not dims:
        shifted = frame.with_dims(tuple(range(1, data.ndim))).labels if dims else AxisLabels()
        holder = frame.holder if dims else "array"
        result = Labelled(name, data, tuple(range(data.ndim)), shifted, holder, discrete)
        return result if dim is None else result._replace(dims=(dim,), holder="xarray")
    if dim is None:
        choices = ["sample"] * (len(dims) == 1) + [f"dim_{i}" for i in range(len(dims) + 1)]
        dim = next(choice for choice in choices if choice not in dims)
    labels = _with_scalars_along(dim, frame.labels, members)
    return Labelled(name, data, (dim, *dims), labels, "xarray", discrete)


def _with_scalars_along(dim: Hashable, labels: AxisLabels, members: list[Labelled]) -> AxisLabels:
    """A scalar coordinate in which the members differ goes along their new dim."""
    scalars = [{key: c for key, c in x.labels.coords.items() if not c.ndim} for x in members]
    shared = set.intersection(*map(set, scalars))
    differing = [key for key in shared if key not in labels.coords]
    along = {key: xr.Variable.concat([own[key] for own in scalars], dim) for key in differing}
    indexes = dict(labels.indexes)
    if dim in along:
        indexes[dim] = along.pop(dim).to_index_variable().to_index()
    return labels._replace(indexes=indexes, coords={**labels.coords, **along})


def _named_as(x: Labelled, named: Labelled) -> Labelled:
    if not x.named and len(x.dims) == len(named.dims):
        return x.with_dims(named.dims)
    fits = set(x.dims) == set(named.dims)
    return x._replace(data=x.arranged(named.dims), dims=named.dims) if fits else x
