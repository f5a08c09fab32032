"""From a `metrics` argument to checked requests."""

import difflib
import math
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache, partial
from itertools import islice
from typing import Any, Literal, NamedTuple, cast

import numpy as np

from ..._checks import whole_number
from ..._input.keywords import FormulaOptions, check_keywords
from ..._kernels.graph.expressions import Column
from ..._kernels.rowwise.outside import RowFunction
from ..definition import AUTO, DEFINED, METRICS, Metric, OfClasses, Ranking, Sources
from .fused import Fused, TracedFormula, trace

MOST_SIZES = 10_000  # values of `k` or `m` in one call
MOST_BINS = 1_000_000

type OneMetric = str | Callable[..., object]
type Metrics = OneMetric | Iterable[OneMetric] | Mapping[str, OneMetric] | None
type Average = Literal["auto", "macro", "weighted", "micro", "binary"] | None

DEFAULT_METRICS = ("chebyshev", "clark", "canberra", "kl_divergence", "cosine", "intersection")

# What other libraries and papers call them. These are only suggested: a name has one spelling.
_ALSO_KNOWN_AS = {
    "mean_absolute_error label_mae": "mae",
    "mean_squared_error": "mse rmse",
    "total_variation": "manhattan cityblock l1 tv tvd",
    "euclidean": "l2",
    "sensitivity": "recall tpr balanced_accuracy",
    "specificity": "tnr",
    "f1_score": "f1 f_score fscore",
    "kl_divergence": "kl kld relative_entropy rel_entr",
    "cross_entropy": "ce nll log_loss logloss neg_log_loss",
    "js_divergence js_distance": "js jsd jensenshannon jensen_shannon",
    "wasserstein": "emd earth_mover",
    "ranked_probability_score": "rps crps",
    "quadratic_weighted_kappa": "qwk kappa cohen_kappa",
    "squared_chi2": "chi2",
    "sorensen": "braycurtis bray_curtis",
    "fidelity": "bhattacharyya",
    "accuracy": "acc ccr",
    "roc_auc": "auc auroc",
    "average_precision": "ap auprc pr_auc map",
    "plcc": "pearson pearsonr lcc",
    "srcc": "srocc spearmanr",
    "matthews_corrcoef": "mcc",
    "accuracy_off": "cs cumulative_score",
    "calibration_error": "ece expected_calibration_error",
    "perplexity": "ppl",
    "gmes": "gmsec",
    "top_k": "top_k_accuracy topk",
    "n_rows": "n count",
}


class Request(NamedTuple):
    """One entry of `metrics`: a metric with its options."""

    label: str
    metric: Metric
    choices: tuple[tuple[str, str | None], ...] = ()
    sizes: int | tuple[int, ...] | None = None  # None stands for the default ones
    fixed: tuple[tuple[str, Any], ...] = ()  # the options that a partial has set
    options: FormulaOptions = FormulaOptions()  # all of them, after `with_options`
    constants: tuple[float, ...] = ()  # numbers that its formula gets, which are not compiled in
    of_sets: bool = False  # this and `ignored` follow from the input: see `defaults`
    ignored: int = -1  # the position of the class of `ignore_index`, if there is one
    power: int = 1  # to which each row's value is raised, for the moments of a mean
    needs_three_classes: bool = False  # its average is the default, which two leave in doubt

    @property
    def sums(self) -> Sources:
        sums = self.metric.sums_of_sets if self.of_sets else self.metric.sums
        if isinstance(sums, tuple):
            return sums
        return sums.get(self.choices[0][1] or "") or next(iter(sums.values()))

    @property
    def ranks_rows(self) -> bool:
        return any(isinstance(source, Ranking) for source in self.sums)

    @property
    def class_dims(self) -> tuple[str, ...]:
        """The dims over the classes that its values have."""
        return ("class",) if ("average", None) in self.choices else self.metric.dims

    def bounds(self, n_steps: float) -> list[float]:
        """Its range, on a scale that is so many steps long."""
        ends = self.metric.range
        if ("binary", "yes") in self.choices:
            ends = self.metric.range_if_binary or ends
        return [x.value(max(n_steps, 1)) if isinstance(x, OfClasses) else float(x) for x in ends]


class Requests(NamedTuple):
    """Caches hold only the entries, so that they never keep users' functions and data alive."""

    entries: tuple[Request, ...]
    functions: Mapping[str, RowFunction] = frozendict()  # by label, in the order of their columns


def request(metric: Metric, options: Mapping[str, object]) -> Request:
    """Check a metric's own options, which are some of its choices and its size."""
    choices = []
    for name, allowed in metric.choices.items():
        value = options.get(name, allowed[0])
        if not isinstance(value, str | None) or value not in allowed:
            raise ValueError(
                f"{name} must be one of {', '.join(map(repr, allowed))}, not {value!r}"
            )
        choices.append((name, value))
    size = options.get(metric.size_keyword or "")
    sizes = _check_sizes(metric, metric.default_size if size is None else size)
    return Request(metric.name, metric, tuple(choices), sizes)


def _check_sizes(metric: Metric, given: object) -> int | tuple[int, ...] | None:
    if given is None:
        return None
    name = metric.size_keyword or ""
    least = 0 if metric.hard else 1
    most = MOST_BINS if metric.sums else math.inf
    if metric.sums or not _is_several(given):
        return whole_number(given, name, least, most)
    entries = islice(cast(Iterable[object], given), MOST_SIZES + 1)
    sizes = tuple(whole_number(size, name, least, most) for size in entries)
    if not 0 < len(sizes) <= MOST_SIZES:
        cause = "has too many" if sizes else "is empty"
        raise ValueError(f"{name} {cause}: give from 1 to {MOST_SIZES:,} sizes")
    return sizes


def _is_several(x: object) -> bool:
    return isinstance(x, Iterable) and not isinstance(x, str) and getattr(x, "ndim", 1) > 0


def parse(metrics: Metrics, average: Average = AUTO, tables: bool = False) -> Requests:
    """Check `metrics`. `average` goes to those that have one, unless a partial has fixed theirs.

    Only a caller that takes `tables` may be asked for one, such as a confusion matrix.
    """
    requests = _parse(metrics)
    for x in requests.entries:
        if x.metric.is_table and not tables:
            name = x.metric.name
            raise ValueError(f"{name} is no single score: call numldl.{name} itself")
    if isinstance(average, str) and average == AUTO:
        return requests
    return Requests(_with_average(requests.entries, average), requests.functions)


def _with_average(requests: tuple[Request, ...], average: Average) -> tuple[Request, ...]:
    free = [x for x in requests if ("average", AUTO) in x.choices]
    if not free:
        raise ValueError(
            "average is for metrics such as f1_score, and metrics has none that is free"
        )

    def averaged(x: Request) -> Request:
        return x._replace(choices=request(x.metric, {"average": average}).choices)

    return tuple(averaged(x) if x in free else x for x in requests)


@lru_cache(maxsize=256)
def with_options(requests: tuple[Request, ...], options: FormulaOptions) -> tuple[Request, ...]:
    """Give each request the call's options, but for those that it has fixed."""
    if options.decide != "mode" and not any(x.metric.hard for x in requests):
        raise ValueError(
            "decide is for hard-label metrics such as accuracy, and there is none here"
        )
    results = []
    for x in requests:
        own = options if x.metric.hard else options._replace(decide="mode")
        results.append(x._replace(options=own._replace(**dict(x.fixed))))
    return tuple(results)


def _parse(metrics: Metrics) -> Requests:
    if metrics is None:
        return _parse_names(DEFAULT_METRICS)
    if type(metrics) is str:
        return _parse_names((metrics,))
    labelled: list[tuple[str | None, object]]
    if isinstance(metrics, Mapping):
        labelled = [(str(label), entry) for label, entry in metrics.items()]
    else:
        given: tuple[Any, ...] = (metrics,)
        if _is_several(metrics):
            given = tuple(cast(Iterable[object], metrics))
        if set(map(type, given)) == {str}:
            return _parse_names(given)
        labelled = [(None, entry) for entry in given]
    if not labelled:
        raise ValueError("metrics is empty: name at least one, or pass None for the defaults")
    functions: dict[str, RowFunction] = {}
    entries = [_parse_one(entry, label, functions) for label, entry in labelled]
    return Requests(tuple(entries), functions)


@lru_cache(maxsize=256)
def _parse_names(names: tuple[str, ...]) -> Requests:
    return Requests(tuple(map(_parse_name, names)))


def _parse_one(entry: object, label: str | None, functions: dict[str, RowFunction]) -> Request:
    """A plain Python function is added to `functions`, and the kernel reads its column."""
    if getattr(entry, "ndim", None) == 0:  # such as an entry of a result's `metric` coordinate
        entry = np.asarray(entry).item()
    function = entry.func if isinstance(entry, partial) else entry
    # `functools.wraps` gives the attribute to a user's wrapper too, which must still be called.
    metric = None if hasattr(function, "__wrapped__") else getattr(function, "metric", None)
    if isinstance(entry, str):
        found = _parse_name(entry)
    elif not callable(entry):
        raise ValueError(f"metrics must hold names and functions, not {entry!r}")
    elif isinstance(metric, Metric):
        found = _parse_partial(metric, entry if isinstance(entry, partial) else partial(entry))
    else:
        found = _parse_own(entry, function, label, functions)
    return found if label is None else found._replace(label=label)


def _parse_own(
    entry: RowFunction, function: object, label: str | None, functions: dict[str, RowFunction]
) -> Request:
    """A user's metric. `entry` is the `function` itself, or a partial of it."""
    name = getattr(function, "__name__", type(function).__name__)
    stated = getattr(entry, "greater_is_better", getattr(function, "greater_is_better", None))
    better = bool(stated) if stated in (0, 1) else None
    if isinstance(function, Fused):
        formula, constants = trace(entry, name)
        return Request(name, Metric(name, formula, better), constants=constants)
    formula = _of_column(len(functions))
    functions[name if label is None else label] = entry
    return Request(name, Metric(name, formula, better))


@lru_cache(maxsize=64)
def _of_column(slot: int) -> TracedFormula:
    return TracedFormula(Column(slot))


def _parse_partial(metric: Metric, entry: partial[object]) -> Request:
    given = entry.keywords
    shared = [name for name in FormulaOptions._fields if metric.hard or name != "decide"]
    allowed = {*shared, *metric.choices, *filter(None, [metric.size_keyword])}
    if entry.args or given.keys() - allowed:
        raise ValueError(
            f"in metrics, a partial of {metric.name} can fix only the keywords {sorted(allowed)}. "
            "Pass the others to score itself."
        )
    result = request(metric, given)
    names = [name for name in shared if name in given]
    options = check_keywords({name: given[name] for name in names}).formula
    fixed = tuple((name, getattr(options, name)) for name in names)
    label = f"{metric.name}@{result.sizes}" if isinstance(result.sizes, int) else metric.name
    shown = [f"{k}={x}" for k, x in given.items() if k != metric.size_keyword and x is not None]
    if shown:
        label += f"({', '.join(shown)})"
    return result._replace(label=label, fixed=fixed)


def _parse_name(text: str) -> Request:
    name, at, size = text.partition("@")
    if name in ("mu", "divisiveness_error"):
        raise ValueError(f"{name} is not computed in score's one pass: call numldl.{name} itself")
    if name == "support":
        raise ValueError(
            "support is no metric here. For the rows of each class, use "
            "confusion_matrix(...).sum('class'); for all the rows, use 'n_rows'."
        )
    if name not in DEFINED:
        nearest = ", ".join(map(repr, _nearest(name)))
        hint = f" The nearest are {nearest}." if nearest else ""
        raise ValueError(
            f"metrics has the unknown name {text!r}.{hint} list_metrics() shows them all."
        )
    metric = DEFINED[name]
    if at and not (metric.size_keyword and size.isdecimal()):
        raise ValueError(
            f"metrics has {text!r}, but '@' gives a number to a metric that has one, such as the "
            "size of a top set in 'top_k@2'"
        )
    options = {metric.size_keyword or "": int(size)} if at else {}
    return request(metric, options)._replace(label=text)


def _nearest(name: str) -> list[str]:
    name = name.lower().replace("-", "_").replace(" ", "_")
    stems = {name, *(name.removesuffix(end) for end in ("_score", "_distance", "_loss"))}
    for ours, theirs in _ALSO_KNOWN_AS.items():
        if stems & set(theirs.split()):
            return ours.split()
    begun = [known for known in METRICS if name and (known.startswith(name) or known in stems)]
    return list(dict.fromkeys(begun + difflib.get_close_matches(name, METRICS, cutoff=0.6)))
