"""What a metric is. `score`, the docs, the tests and the benchmarks all read the registry."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import xarray as xr

from .._kernels.graph.expressions import Expr
from .._kernels.graph.kinds import Side
from .._kernels.pairs.best import Bound
from .._labelled import direction
from .._labelled.results import axis, labelled_result

HARD_LABEL, SETS = "hard label", "sets"


class Key(NamedTuple):
    """What sums are kept by: a whole number for each row, below a size."""

    formula: Callable[..., Expr]  # of the two sides, and of the metric's size if it has one
    size: Callable[..., int]  # of the number of classes, and likewise
    each_class: bool = False  # the values, or the key, vary with the class: each has its own sums


class Sum(NamedTuple):
    """A piece of mergeable state: the weighted sum of a value, for each key or over all rows."""

    name: str
    value: Callable[[Side, Side], Expr | float]
    key: Key | None = None


MASS = Sum("mass", lambda u, v: 1.0)  # 0 if there are no rows, and NaN if one is missing
STEPS = "steps"  # last among a metric's sums: each class's place on the scale
Sums = tuple[Sum | str, ...] | Mapping[str, tuple[Sum | str, ...]]  # or those of each mode


@dataclass(frozen=True, eq=False)
class Metric:
    """Without `sums`, `body(u, v, **options)` is the formula of a value for each row.

    With them, `body(*sums, **options)` is the finish, from their arrays over all the rows.
    """

    name: str
    body: Callable[..., Expr] | Callable[..., np.ndarray]
    family: str
    greater_is_better: bool
    range: str
    source: str
    description: str  # the docstring, up to its sections
    sums: Sums = ()
    choices: Mapping[str, tuple[str | None, ...]] = field(default_factory=dict)  # default first
    size_keyword: str | None = None  # names a whole number that is a parameter, and its dim
    default_size: int | None = None  # if there is none, it is the size of a top set
    dims: tuple[str, ...] = ()  # of its own, each over the classes
    takes_labels: bool = False  # two vectors of whole numbers are labels to it
    # For `nearest`: a cheaper formula that is never above the score, if sums are good to `slack`.
    bound: Bound | None = None

    @property
    def hard(self) -> bool:
        return self.family == HARD_LABEL

    def __reduce__(self) -> tuple[object, ...]:
        return _named, (self.name,)


METRICS: dict[str, Metric] = {}
DEFINED: dict[str, Metric] = {}  # also those that are no column of `score`


def _named(name: str) -> Metric:
    return DEFINED[name]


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
    better = direction.coordinate([m.greater_is_better for m in metrics])
    names = axis("metric", list(METRICS), greater_is_better=better)
    return xr.Dataset(
        {
            key: labelled_result(np.array(texts, object), ("metric",), axes=[names])
            for key, texts in columns.items()
        }
    )
