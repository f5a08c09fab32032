"""The decorator that makes a definition into a public function, and the signatures it can have.

A signature is an empty function, whose docstring describes any parameters of its own.
Type checkers, `help` and scikit-learn all see that one.
"""

import inspect
from annotationlib import Format
from collections.abc import Callable, Sequence
from typing import Any, Literal, Unpack, cast

import xarray as xr

from .._input.arrays import Data
from .._input.keywords import RowKeywords, ScoreKeywords, call_of
from .._output.direction import BETTER_BY_NAME
from .._output.public import public
from .definition import DEFINED, HARD_LABEL, METRICS, SETS, Metric, Range, RegisteredMetric
from .request.parse import Requests, request
from .score import evaluation_of

type Sizes = int | Sequence[int] | None

_TAKEN_BY_FAMILY = {HARD_LABEL: "labels", SETS: "sets"}


def of_rows(D: Data, D_pred: Data, **options: Unpack[ScoreKeywords]) -> xr.DataArray:
    raise NotImplementedError


def of_totals(D: Data, D_pred: Data, **options: Unpack[RowKeywords]) -> xr.DataArray:
    raise NotImplementedError


def metric[F: Callable[..., xr.DataArray]](
    signature: F,
    family: str,
    best: Literal["low", "high"] | None,
    range: Range,
    source: str = "PyLDL",
    **details: Any,
) -> Callable[[Callable[..., object]], F]:
    """Register a `Metric`'s body. In its place stands the function that users call.

    That has the body's name and docstring, with the shared sections before its examples.
    `details` are further fields of the `Metric`.
    """

    def define(body: Callable[..., object]) -> F:
        name = body.__name__
        doc = inspect.cleandoc(body.__doc__ or "")
        description, prompt, examples = doc.partition(">>> ")
        better = None if best is None else best == "high"
        about = better, family, range, source, description.strip()
        details.setdefault("takes", _TAKEN_BY_FAMILY.get(family, "distributions"))
        DEFINED[name] = defined = RegisteredMetric(name, body, *about, **details)
        BETTER_BY_NAME[name] = better
        if not defined.dims:
            METRICS[name] = defined
        function = _function(defined, signature)
        function.__doc__ = description + _sections(defined, signature) + prompt + examples
        function.__name__ = function.__qualname__ = name
        function.__module__ = body.__module__
        return cast(F, function)

    return define


def _function(defined: Metric, stub: Callable[..., object]) -> Callable[..., xr.DataArray]:
    signature = inspect.signature(stub, annotation_format=Format.STRING)
    first, second, *others, _ = signature.parameters.values()
    names = first.name, second.name
    defaults = {x.name: x.default for x in others}
    usual = Requests((request(defined, defaults),))

    def function(*args: Data, **options: object) -> xr.DataArray:
        if len(args) == 2 and options.keys().isdisjoint(defaults):
            target, pred = args
            wanted = usual  # binding the signature would double the time of a small call
        else:
            given = signature.bind(*args, **options).arguments
            target, pred = given[names[0]], given[names[1]]
            options = given.get("options", {})
            wanted = Requests((request(defined, defaults | given),))
        plan = evaluation_of(call_of(names, target, pred, options), wanted)
        return plan.layout.of_one_metric(plan.values(plan.layout.one_metric_shape))

    vars(function).update(__signature__=signature, metric=defined)
    function.__annotate__ = stub.__annotate__
    unused = [] if defined.hard else ["decide"]
    if defined.dims:
        unused.append("eps")
    result = public(without=tuple(unused))(function)
    # `metrics=` takes a function that wraps another for a user's own.
    del result.__wrapped__  # type: ignore[attr-defined]
    return result


def _sections(defined: Metric, signature: Callable[..., object]) -> str:
    sides = ", ".join(list(inspect.signature(signature).parameters)[:2])
    if defined.hard:
        held = (
            "The true and the predicted labels, of any type, or distributions, whose argmax counts."
        )
    else:
        held = "The true rows :math:`u` and the predicted ones :math:`v`, over :math:`l` classes."
    if defined.dims:
        returns = f"Over ``{defined.dims}``, in float64."
    elif defined.sums:
        returns = "The value over all the samples."
    else:
        returns = "The mean over the samples, or each sample's value with ``reduction=None``."
    parameters = [
        f"{sides} : array_like, Series, DataFrame or DataArray\n    {held}",
        *filter(None, [inspect.getdoc(signature)]),
        "**options\n    The other keywords are those of :func:`score`.",
    ]
    sections = {"Parameters": "\n".join(parameters), "Returns": f"xarray.DataArray\n    {returns}"}
    text = "".join(f"{name}\n{'-' * len(name)}\n{body}\n\n" for name, body in sections.items())
    return text + "Examples\n--------\n"
