"""What is known about each metric. `score`, the docs, the tests and the benchmarks all read it."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import xarray as xr

from .._labelled.results import axis, labelled_result
from .options import LABEL_SECTIONS, ROW_SECTIONS

F = TypeVar("F", bound=Callable[..., Any])

HARD_LABEL = "hard label"


@dataclass(frozen=True, eq=False)
class Metric:
    name: str  # also its formula's, in `_kernels`
    family: str
    greater_is_better: bool
    range: str
    source: str
    description: str  # the docstring, up to its sections
    modes: tuple[str, ...]  # the default first
    size_keyword: str | None  # names the size of a top set, and its dim

    @property
    def counts_labels(self) -> bool:
        return self.family == HARD_LABEL


METRICS: dict[str, Metric] = {}
BY_FUNCTION: dict[Callable[..., Any], Metric] = {}


def metric(
    family: str,
    best: str,
    range: str,
    source: str = "PyLDL",
    *,
    modes: tuple[str, ...] = (),
    size_keyword: str | None = None,
    parameters: str = "",
) -> Callable[[F], F]:
    """Register a function as it is, and add the shared sections to its docstring."""

    def register(function: F) -> F:
        description, heading, examples = inspect.cleandoc(function.__doc__ or "").partition(
            "Examples\n"
        )
        sections = LABEL_SECTIONS if family == HARD_LABEL else ROW_SECTIONS
        function.__doc__ = description + sections.format(own=parameters) + heading + examples
        name = function.__name__
        METRICS[name] = BY_FUNCTION[function] = Metric(
            name, family, best == "high", range, source, description.strip(), modes, size_keyword
        )
        return function

    return register


def list_metrics() -> xr.Dataset:
    """Describe every metric that :func:`score` knows by name.

    Returns
    -------
    xarray.Dataset
        ``direction``, ``range``, ``family`` and ``summary``, over ``metric``.

    Examples
    --------
    >>> list_metrics()["range"].sel(metric="cosine").item()
    '[0, 1]'
    """
    metrics = METRICS.values()
    columns = {
        "direction": [
            "higher is better" if m.greater_is_better else "lower is better" for m in metrics
        ],
        "range": [m.range for m in metrics],
        "family": [m.family for m in metrics],
        "summary": [m.description.partition("\n")[0] for m in metrics],
    }
    names = axis("metric", list(METRICS), greater_is_better=[m.greater_is_better for m in metrics])
    return xr.Dataset(
        {
            key: labelled_result(np.array(texts, object), ("metric",), axes=[names])
            for key, texts in columns.items()
        }
    )
