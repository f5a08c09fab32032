"""From a `metrics` argument to the columns of a result."""

from __future__ import annotations

import difflib
import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from .._checks import number, one_of, whole_number
from .._kernels.rowwise.program import Formula, traits
from .._labelled.results import Axis, axis
from .registry import BY_FUNCTION, METRICS, Metric

DEFAULT_METRICS = ("chebyshev", "clark", "canberra", "kl_divergence", "cosine", "intersection")


class Request(NamedTuple):
    """One entry of `metrics`: a registered metric with its options, or the user's function."""

    label: str
    metric: Metric | None
    mode: str | None = None
    sizes: int | tuple[int, ...] | None = None  # of top sets; None is the default ones
    eps: float | None = None
    function: Callable[..., Any] | None = None


def request(name: str, mode: str | None = None, sizes: Any = None) -> Request:
    metric = METRICS[name]
    if metric.modes:
        mode = one_of(metric.modes[0] if mode is None else mode, "mode", metric.modes)
    if sizes is not None:
        check = partial(whole_number, name=str(metric.size_keyword), low=1)
        sizes = check(sizes) if np.ndim(sizes) == 0 else tuple(map(check, sizes))
    return Request(name, metric, mode, sizes)


def parse(metrics: Any) -> tuple[Request, ...]:
    if metrics is None:
        metrics = DEFAULT_METRICS
    if isinstance(metrics, Mapping):
        requests = [
            _parse_one(entry)._replace(label=str(label)) for label, entry in metrics.items()
        ]
    elif isinstance(metrics, Iterable) and not isinstance(metrics, str):
        requests = [
            _parse_one(entry)
            for entry in (metrics.tolist() if hasattr(metrics, "tolist") else metrics)
        ]
    else:
        requests = [_parse_one(metrics)]
    if not requests:
        raise ValueError("metrics is empty: name at least one, or pass None for the defaults")
    return tuple(requests)


def _parse_one(entry: Any) -> Request:
    if isinstance(entry, str):
        return _parse_name(entry)
    if getattr(entry, "ndim", None) == 0:  # an entry of a result's `metric` coordinate
        return _parse_one(entry.item())
    if not callable(entry):
        raise ValueError(f"metrics must hold names and functions, not {entry!r}")
    function = entry.func if isinstance(entry, partial) else entry
    metric = next((m for known, m in BY_FUNCTION.items() if known is function), None)
    if metric is None:
        return Request(getattr(function, "__name__", type(function).__name__), None, function=entry)
    options = dict(getattr(entry, "keywords", {}))
    own = {"eps", metric.size_keyword, "mode" if metric.modes else None}
    if getattr(entry, "args", ()) or options.keys() - own:
        raise ValueError(
            f"in metrics, a partial of {metric.name} can fix only the keywords "
            f"{sorted(filter(None, own))}. Pass the others to score itself."
        )
    result = request(metric.name, options.get("mode"), options.pop(metric.size_keyword, None))
    label = f"{metric.name}@{result.sizes}" if isinstance(result.sizes, int) else metric.name
    if options:
        label += f"({', '.join(f'{key}={value}' for key, value in options.items())})"
    return result._replace(label=label, eps=check_eps(options["eps"]) if "eps" in options else None)


@lru_cache(maxsize=256)
def _parse_name(text: str) -> Request:
    name, at, size = text.partition("@")
    if name not in METRICS:
        nearest = difflib.get_close_matches(name.lower(), METRICS, cutoff=0.5)
        nearest = [known for known in METRICS if name and known.startswith(name.lower())] + nearest
        hint = (
            f" The nearest are {', '.join(map(repr, dict.fromkeys(nearest)))}." if nearest else ""
        )
        raise ValueError(
            f"metrics has the unknown name {text!r}.{hint} list_metrics() shows them all."
        )
    if at and not (METRICS[name].size_keyword and size.isdecimal()):
        raise ValueError(
            f"metrics has {text!r}, but '@' gives the size of a top set, as in 'top_k@2'"
        )
    return request(name, sizes=int(size) if at else None)._replace(label=text)


def check_eps(eps: Any) -> float:
    return number(eps, "eps", 0, 1, "[)")


class Column(NamedTuple):
    label: str
    request: Request
    formula: Formula  # empty for the user's function


class Group(NamedTuple):
    """Row columns that one kernel computes, or one user's function."""

    members: list[int]
    formulas: tuple[Formula, ...]
    eps: float | None
    ascending: bool  # the classes must first be sorted by value


class Selection:
    """The columns that some requests give on rows of `width` classes."""

    def __init__(self, requests: tuple[Request, ...], width: int) -> None:
        self.columns = [column for request in requests for column in _columns(request, width)]
        repeated = [label for label, n in Counter(c.label for c in self.columns).items() if n > 1]
        if repeated:
            raise ValueError(
                f"metrics has {repeated[0]!r} twice. To tell two apart, pass a dict of label to "
                "metric."
            )
        counted = [bool(c.request.metric and c.request.metric.counts_labels) for c in self.columns]
        self.label_columns = [c for c, hard in zip(self.columns, counted, strict=True) if hard]
        self.row_columns = [c for c, hard in zip(self.columns, counted, strict=True) if not hard]
        needs = [traits(column.formula) for column in self.row_columns if column.formula]
        self.uses_class_values = any(need.uses_class_values or need.cumulative for need in needs)
        self.cumulative = any(need.cumulative for need in needs)
        self.groups = self._grouped(sort=False)
        # Sorting the classes would change how other metrics break ties.
        self.split_groups = self._grouped(sort=True)

    def _grouped(self, sort: bool) -> list[Group]:
        members: dict[tuple[Any, ...], list[int]] = {}
        for i, (_, request, formula) in enumerate(self.row_columns):
            ascending = sort and bool(formula) and traits(formula).cumulative
            members.setdefault((request.eps, ascending, None if formula else i), []).append(i)
        return [
            Group(group, tuple(self.row_columns[i].formula for i in group), eps, ascending)
            for (eps, ascending, _), group in members.items()
        ]

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "metric_axis"}

    @cached_property
    def metric_axis(self) -> Axis:
        """`greater_is_better` is boolean, or 1, 0 and NaN if a user's function does not say."""
        owners = [column.request.metric or column.request.function for column in self.columns]
        directions = [getattr(owner, "greater_is_better", math.nan) for owner in owners]
        return axis(
            "metric", [column.label for column in self.columns], greater_is_better=directions
        )


def select(requests: tuple[Request, ...], width: int) -> Selection:
    # The cache must not keep users' functions, and all that they refer to, alive.
    return (
        _cached(requests, width) if all(r.metric for r in requests) else Selection(requests, width)
    )


_cached = lru_cache(maxsize=256)(Selection)


def _columns(request: Request, width: int) -> list[Column]:
    metric, sizes = request.metric, request.sizes
    if metric is None:
        return [Column(request.label, request, ())]
    if metric.size_keyword is None:
        return [
            Column(
                request.label,
                request,
                (metric.name, request.mode) if metric.modes else (metric.name,),
            )
        ]
    if sizes == ():
        raise ValueError(
            f"{metric.size_keyword} is empty: give at least one size, or None for 1 to 4"
        )
    return [
        Column(
            request.label if isinstance(sizes, int) else f"{request.label}@{size}",
            request,
            (metric.name, whole_number(size, metric.size_keyword, 1, width)),
        )
        for size in ([sizes] if isinstance(sizes, int) else sizes or range(1, min(width, 4) + 1))
    ]
