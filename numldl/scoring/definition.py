"""What a metric is. `score`, the docs, the tests and the benchmarks all read the registry."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Final, Literal, NamedTuple

import numpy as np
import xarray as xr

from .._input.kinds import Takes
from .._kernels.graph.expressions import ONE, Expr
from .._kernels.graph.kinds import Side
from .._kernels.pairs.best import Bound
from .._output import direction
from .._output.results import axis, labelled_result

HARD_LABEL, SETS, COUNT, CUSTOM = "hard label", "sets", "count", "custom"
ENSEMBLE = "ensemble"  # the prediction counts its members
TABLE = "table"
AUTO: Final = "auto"  # this choice is "binary" for a binary kind, and else the next in its list
DIRECTION_WORDS = {True: "higher is better", False: "lower is better", None: "no direction"}
CLASS_DIMS = ("true_class", "class")

# What a body may need besides, which it then gets under that name:
#   binary    is true for a binary kind
#   steps     are the classes' places on the scale
#   counted   is False for the class of `ignore_index`
type Need = Literal["binary", "steps", "counted"]


class OfClasses(NamedTuple):
    """An end of a range that depends on the number of classes, which the manual calls l."""

    text: str
    value: Callable[[float], float]


L = OfClasses("l", float)
L_LESS_1 = OfClasses("l - 1", lambda n: n - 1)

type Range = tuple[float | OfClasses, float | OfClasses]


@dataclass(frozen=True)
class Key:
    """What sums are kept by. Its formula gives each row's place in the flattened `dims`.

    Those are among `CLASS_DIMS`, or else as long as the metric's size, which the formula then gets.
    With `each_class`, the first dim is not in the formula: every class adds to sums of its own.
    """

    name: str
    dims: tuple[str, ...]
    formula: Callable[..., Expr] = field(compare=False)
    each_class: bool = False


@dataclass(frozen=True)
class Sum:
    """The weighted sum of a value, over all rows or by a key. Equal names share one sum."""

    name: str
    value: Callable[[Side, Side], Expr | float] = field(compare=False)
    key: Key | None = None


class CheckedSide(NamedTuple):
    """Checked rows of one side: (row, class), or one column. Labels are their positions."""

    values: np.ndarray
    kind: str
    validate: bool  # if not, they are never divided by their sums


@dataclass(frozen=True)
class Ranking:
    """Columns that a metric ranks, which it names in place of a sum.

    `columns(side, class values, is prediction)` gives a side's. `rank(target, pred, weights,
    starts)` gets vectors in runs, and gives `size` numbers for each run. The columns are ranked as
    one, unless they are those of `each_class`.
    """

    name: str
    columns: Callable[[CheckedSide, np.ndarray, bool], np.ndarray] = field(compare=False)
    rank: Callable[..., np.ndarray] = field(compare=False)
    size: int
    of_classes: bool = False  # whether there is a column for each class
    each_class: bool = False
    ordinal: bool = False  # whether it goes by the classes' values


type Sources = tuple[Sum | Ranking, ...]
EACH_CLASS = Key("each class", ("class",), lambda u, v: ONE - 1.0, each_class=True)
MASS = Sum("mass", lambda u, v: 1.0)  # it is 0 if there are no rows, and NaN if one is missing


@dataclass(frozen=True)
class Metric:
    """Without `sums`, `body(u, v, *numbers, **choices)` is the formula of a value for each row.

    With them, `body` is the finish. It gets each sum's array under that sum's name, and the
    choices. Either kind of body also gets what it `needs`.
    """

    name: str
    body: Callable[..., Any]
    greater_is_better: bool | None = None
    family: str = CUSTOM
    range: Range = (-math.inf, math.inf)
    source: str = ""
    description: str = ""  # the docstring, up to its sections
    sums: Sources | Mapping[str, Sources] = ()  # by its one choice, or else the first
    choices: Mapping[str, tuple[str | None, ...]] = field(default_factory=dict)  # default first
    size_keyword: str | None = None  # names a whole number that is a parameter, and its dim
    default_size: int | None = None  # if there is none, the size is that of a top set
    dims: tuple[str, ...] = ()  # which its result has besides, each over the classes
    takes: Takes = "distributions"
    needs: tuple[Need, ...] = ()
    interval: Literal["jackknife", "table", "placements"] = "jackknife"  # if it has `sums`
    range_if_binary: Range | None = None  # if a binary kind changes it
    bound: Bound | None = None  # a cheaper formula that is never above the score, for `nearest`
    sums_of_sets: tuple[Sum, ...] = ()  # these replace `sums` if both sides are sets
    binary_by_custom: bool = False  # of two classes, many mean the second's and not the average

    @property
    def is_table(self) -> bool:
        """Whether its result is no column of `score`."""
        return bool(self.dims) or self.family == TABLE

    @property
    def hard(self) -> bool:
        return self.family == HARD_LABEL

    @property
    def indifferent(self) -> bool:
        """Whether it takes sets and distributions alike."""
        return self.family in (COUNT, CUSTOM)

    @property
    def counts(self) -> bool:
        """Whether its values are in units of weight, and so are 0 where there are no rows."""
        return self.family == COUNT or bool(self.dims)

    @property
    def range_text(self) -> str:
        low, high = (x.text if isinstance(x, OfClasses) else f"{x:.4g}" for x in self.range)
        return f"[{low}, {high}]".replace("[-inf", "(-inf").replace("inf]", "inf)")

    def __hash__(self) -> int:
        return hash(self.name)


class RegisteredMetric(Metric):
    """There is only one of each name, so it is quick to compare and pickles as that name."""

    __eq__, __hash__ = object.__eq__, object.__hash__

    def __reduce__(self) -> tuple[object, ...]:
        return _metric_named, (self.name,)


METRICS: dict[str, Metric] = {}
DEFINED: dict[str, Metric] = {}  # these also include the metrics that are no column of `score`


def _metric_named(name: str) -> Metric:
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
        "direction": [DIRECTION_WORDS[m.greater_is_better] for m in metrics],
        "range": [m.range_text for m in metrics],
        "family": [m.family for m in metrics],
        "summary": [m.description.partition("\n")[0] for m in metrics],
    }
    better = direction.of_metrics(list(METRICS), [m.greater_is_better for m in metrics])
    axes = [axis("metric", METRICS, better)]
    arrays = {key: np.array(texts, object) for key, texts in columns.items()}
    return xr.Dataset({k: labelled_result(x, ("metric",), axes=axes) for k, x in arrays.items()})
