"""Input that is several arrays: a Dataset's variables, or a dict's models."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from functools import wraps
from typing import ParamSpec, TypeVar, cast

import xarray as xr

from .containers import is_models, read, stacked
from .results import axis, labelled_result

P = ParamSpec("P")
R = TypeVar("R")


def for_each_variable(function: Callable[P, R]) -> Callable[P, R]:
    """Decorate a function of DataArrays, so that Datasets give a Dataset."""

    @wraps(function)
    def apply(*args: P.args, **kwargs: P.kwargs) -> R:
        for x in (*args, *kwargs.values()):
            if type(x) is xr.Dataset:
                return _each(apply, args, kwargs, lambda x: type(x) is xr.Dataset, _dataset)
        return function(*args, **kwargs)

    return apply


def for_each(function: Callable[P, R]) -> Callable[P, R]:
    """As `for_each_variable`, and a dict of models gives a `model` dim."""

    @wraps(function)
    def apply(*args: P.args, **kwargs: P.kwargs) -> R:
        for x in (*args, *kwargs.values()):
            if type(x) is xr.Dataset:
                return _each(apply, args, kwargs, lambda x: type(x) is xr.Dataset, _dataset)
            if isinstance(x, dict) and is_models(x):
                return _each(apply, args, kwargs, is_models, stack_models)
        return function(*args, **kwargs)

    return apply


def _each(
    function: Callable[..., R],
    args: tuple[object, ...],
    kwargs: Mapping[str, object],
    is_several: Callable[[object], bool],
    join: Callable[[Mapping[Hashable, xr.DataArray]], object],
) -> R:
    def part(x: object, key: Hashable) -> object:
        return cast(Mapping[Hashable, object], x)[key] if is_several(x) else x

    several = [x for x in (*args, *kwargs.values()) if isinstance(x, Mapping) and is_several(x)]
    results = {}
    for key in common_keys(*several):
        try:
            results[key] = function(
                *(part(x, key) for x in args), **{k: part(x, key) for k, x in kwargs.items()}
            )
        except ValueError as error:
            raise ValueError(f"for {key!r}: {error}") from error
    first = next(iter(results.values()))
    if isinstance(first, tuple):
        parts = zip(*cast(Mapping[Hashable, tuple[xr.DataArray]], results).values(), strict=True)
        return cast(R, tuple(join(dict(zip(results, own, strict=True))) for own in parts))
    whole = isinstance(first, xr.DataArray)  # a Dataset cannot hold dicts or Datasets
    return cast(R, join(cast(Mapping[Hashable, xr.DataArray], results)) if whole else results)


def common_keys(*several: Mapping[Hashable, object]) -> list[Hashable]:
    keys = list(several[0])
    if not keys:
        raise ValueError("the Dataset has no variables")
    for other in several[1:]:
        if set(other) != set(keys):
            raise ValueError(
                f"one argument has {keys} and another has {list(other)}, but they must have the "
                "same names. Select the shared ones, or pass one array to use with all."
            )
    return keys


def _dataset(results: Mapping[Hashable, xr.DataArray]) -> xr.Dataset:
    return xr.merge(
        [x.rename(key) for key, x in results.items()], "minimal", "exact", combine_attrs="override"
    ).drop_attrs(deep=False)


def stack_models(members: Mapping[Hashable, xr.DataArray], name: str = "scores") -> xr.DataArray:
    """DataArrays on a new dim `model`, matched by their labels."""
    arrays = list(members.values())
    joined = stacked([read(x, f"{name}[{key!r}]") for key, x in members.items()], name, "model")
    attrs = {
        k: v
        for k, v in arrays[0].attrs.items()
        if all(repr(x.attrs.get(k)) == repr(v) for x in arrays)
    }
    axes = [axis("model", list(members))]
    return labelled_result(
        joined.data, joined.dims, joined, axes, arrays[0].name, attrs, arrays[0].encoding
    )
