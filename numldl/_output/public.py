"""The decorators of public functions, which show their keywords and take several arrays at once."""

import inspect
from annotationlib import Format, get_annotations
from collections.abc import Callable, Hashable, Mapping
from functools import wraps
from inspect import Parameter
from typing import cast, get_args

import xarray as xr

from .._input.containers import common_keys, is_models, read
from .._input.keywords import DEFAULTS
from .._input.stacking import stack_inputs
from .results import axis, labelled_result


def public[**P, R](
    without: tuple[str, ...] = (), each_model: bool = False, **defaults: object
) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Make Datasets give a Dataset, and with `each_model`, make a dict give a dim `model`.

    A function's `**options` become its real keywords, less those that it is `without`.
    """

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        @wraps(function)
        def apply(*args: P.args, **kwargs: P.kwargs) -> R:
            if not known.issuperset(kwargs):
                refuse_unknown(apply, kwargs)
            for x in (*args, *kwargs.values()):
                if type(x) is xr.Dataset:
                    return _each(apply, args, kwargs, lambda x: type(x) is xr.Dataset, _dataset)
                if each_model and is_models(x):
                    return _each(apply, args, kwargs, is_models, stack_models)
            return function(*args, **kwargs)

        known = frozenset(inspect.signature(spell_out(apply, without, defaults)).parameters)
        return apply

    return decorate


def spell_out[**P, R](
    function: Callable[P, R],
    without: tuple[str, ...] = (),
    defaults: Mapping[str, object] = frozendict(),
) -> Callable[P, R]:
    """Show the keys of `**options: Unpack[...]` as parameters, to `help` and to scikit-learn."""
    # As text, the annotations stay as short in `help` as they were written.
    signature = inspect.signature(function, annotation_format=Format.STRING)
    *parameters, last = signature.parameters.values()
    if last.kind is not last.VAR_KEYWORD:
        return function
    annotations = get_annotations(function)
    (keywords,) = get_args(annotations.pop(last.name))
    defaults = {**DEFAULTS.by_name(), **defaults}
    for name, text in get_annotations(keywords, format=Format.STRING).items():
        if name not in without:
            default = defaults.get(name)
            parameters.append(Parameter(name, last.KEYWORD_ONLY, default=default, annotation=text))
            annotations[name] = keywords.__annotations__[name]
    vars(function)["__signature__"] = signature.replace(parameters=parameters)
    function.__annotations__ = annotations
    return function


def refuse_unknown(function: Callable[..., object], options: Mapping[str, object]) -> None:
    known = inspect.signature(function).parameters
    for key in options.keys() - known.keys():
        choices = ", ".join(name for name, x in known.items() if x.default is not x.empty)
        raise TypeError(f"unknown keyword {key!r}: {function.__name__} takes {choices}")


def _each[R](
    function: Callable[..., R],
    args: tuple[object, ...],
    kwargs: Mapping[str, object],
    is_several: Callable[[object], bool],
    join: Callable[[Mapping[Hashable, xr.DataArray]], object],
) -> R:
    def part(x: object, key: Hashable) -> object:
        by_variable = x is kwargs.get("pred_kind") and not any(map(is_models, args))
        if by_variable and isinstance(x, Mapping):
            return x.get(key)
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
        return cast(R, tuple(join(dict(zip(results, each, strict=True))) for each in parts))
    whole = isinstance(first, xr.DataArray)  # a Dataset cannot hold dicts or Datasets
    return cast(R, join(cast(Mapping[Hashable, xr.DataArray], results)) if whole else results)


def _dataset(results: Mapping[Hashable, xr.DataArray]) -> xr.Dataset:
    renamed = [x.rename(key) for key, x in results.items()]
    return xr.merge(renamed, "minimal", "exact", combine_attrs="override").drop_attrs(deep=False)


def stack_models(members: Mapping[Hashable, xr.DataArray], name: str = "scores") -> xr.DataArray:
    """DataArrays on a new dim `model`, matched by their labels."""
    first, *others = members.values()
    if "model" in first.dims:
        raise ValueError(
            f"{name} is a dict, whose keys are taken for models, but its tables have a dim 'model' "
            "already. If the keys are data sets, join the tables with "
            f"xr.concat({name}.values(), pd.Index({name}, name='dataset'))."
        )
    stack = stack_inputs([read(x, f"{name}[{key!r}]") for key, x in members.items()], name, "model")
    attrs = {
        k: v for k, v in first.attrs.items() if all(repr(x.attrs.get(k)) == repr(v) for x in others)
    }
    axes = [axis("model", list(members))]
    return labelled_result(stack.data, stack.dims, stack, axes, first.name, attrs, first.encoding)
