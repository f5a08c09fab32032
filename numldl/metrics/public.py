"""The decorator that makes a definition into a public function, and the signatures it can have.

A signature is an empty function, whose docstring describes any parameters of its own.
Type checkers, `help` and scikit-learn all see that one.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Literal, TypeVar, Unpack, cast

import xarray as xr

from .._kernels.pairs.best import Bound
from .._labelled.arrays import Data
from .._labelled.several import for_each_variable
from .definition import DEFINED, HARD_LABEL, METRICS, Metric, Sums
from .options import LabelOptions, Options, TotalOptions
from .requests import Requests, request
from .scoring import score_one

F = TypeVar("F", bound=Callable[..., xr.DataArray])
Sizes = int | Sequence[int] | None


def of_rows(D: Data, D_pred: Data, **options: Unpack[Options]) -> xr.DataArray:
    raise NotImplementedError


def of_label_rows(y: Data, y_pred: Data, **options: Unpack[Options]) -> xr.DataArray:
    raise NotImplementedError


def of_labels(y: Data, y_pred: Data, **options: Unpack[LabelOptions]) -> xr.DataArray:
    raise NotImplementedError


def of_totals(D: Data, D_pred: Data, **options: Unpack[TotalOptions]) -> xr.DataArray:
    raise NotImplementedError


def metric(
    signature: F,
    family: str,
    best: Literal["low", "high"],
    range: str,
    source: str = "PyLDL",
    *,
    sums: Sums = (),
    choices: Mapping[str, tuple[str | None, ...]] | None = None,
    size_keyword: str | None = None,
    default_size: int | None = None,
    dims: tuple[str, ...] = (),
    takes_labels: bool = False,
    bound: Bound | None = None,
) -> Callable[[Callable[..., object]], F]:
    """Register a `Metric`'s body. In its place stands the function that users call.

    That has the body's name and docstring, with the shared sections and the signature's own.
    """

    def define(body: Callable[..., object]) -> F:
        description, heading, examples = inspect.cleandoc(body.__doc__ or "").partition(
            "Examples\n"
        )
        name = body.__name__
        DEFINED[name] = defined = Metric(
            name,
            body,  # type: ignore[arg-type]
            family,
            best == "high",
            range,
            source,
            description.strip(),
            sums,
            choices or {},
            size_keyword,
            default_size,
            dims,
            takes_labels or family == HARD_LABEL,
            bound,
        )
        if not dims:
            METRICS[name] = defined
        function = _function(defined, inspect.signature(signature))
        own = inspect.cleandoc(signature.__doc__ or "")
        function.__doc__ = description + _sections(defined, own) + heading + examples
        function.__name__ = function.__qualname__ = name
        function.__module__, function.__annotations__ = body.__module__, signature.__annotations__
        return cast(F, function)

    return define


def _function(defined: Metric, signature: inspect.Signature) -> Callable[..., xr.DataArray]:
    first, second, *own, rest = signature.parameters.values()
    # scikit-learn looks for this name, and without it would quietly score unweighted.
    weight = inspect.Parameter("sample_weight", inspect.Parameter.KEYWORD_ONLY, default=None)
    shown = signature.replace(parameters=[first, second, *own, weight, rest])
    names = first.name, second.name
    defaults = {parameter.name: parameter.default for parameter in own}
    plain = lru_cache(lambda: Requests((request(defined, defaults),)))

    def function(*args: Data, **options: object) -> xr.DataArray:
        if len(args) == 2 and not (own and options):
            (target, pred), wanted = args, plain()
        else:
            given = signature.bind(*args, **options).arguments
            target, pred, options = (
                given.pop(names[0]),
                given.pop(names[1]),
                given.pop("options", {}),
            )
            wanted = Requests((request(defined, defaults | given),))
        return score_one(names, target, pred, wanted, cast(Options, options))

    public = for_each_variable(function)
    del public.__wrapped__  # type: ignore[attr-defined]
    vars(public).update(__signature__=shown, metric=defined)
    return public


def _sections(defined: Metric, own: str) -> str:
    if defined.hard:
        sides = (
            "y, y_pred : array_like, Series, DataFrame or DataArray\n    The true and the "
            "predicted labels, of any type, or distributions, whose argmax counts."
        )
    else:
        sides = (
            "D, D_pred : array_like, DataFrame or DataArray\n    The true distributions :math:`u` "
            "and the predicted ones :math:`v`, over :math:`l` classes."
        )
    options = "The keywords of :func:`score`" + ", but ``reduction``" * bool(defined.sums)
    if defined.dims:
        returns = f"Over ``{defined.dims}``, in float64."
    elif defined.sums:
        returns = "The value over all the samples."
    else:
        returns = "The mean over the samples, or each sample's value with ``reduction=None``."
    parameters = "\n".join(
        filter(
            None,
            [
                sides,
                own,
                "sample_weight : array_like, optional\n    scikit-learn's name for ``weights``.",
                f"**options\n    {options}.",
            ],
        )
    )
    return (
        f"Parameters\n----------\n{parameters}\n\n"
        f"Returns\n-------\nxarray.DataArray\n    {returns}\n\n"
    )
