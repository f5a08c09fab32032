"""From a `metrics` argument to checked requests."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache, partial
from typing import NamedTuple, TypeAlias, cast

import numpy as np

from .._checks import whole_number
from .._kernels.graph.expressions import Column, Expr
from .._kernels.rowwise.outside import RowFunction
from .definition import METRICS, Metric, Sum
from .fused import Fused, trace
from .options import check_eps, check_ties

Entry: TypeAlias = str | Callable[..., object]
Metrics: TypeAlias = Entry | Iterable[Entry] | Mapping[str, Entry] | None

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
    "accuracy_off": "cs cumulative_score",
    "calibration_error": "ece expected_calibration_error",
    "perplexity": "ppl",
    "gmes": "gmsec",
    "top_k": "top_k_accuracy topk",
}


class Request(NamedTuple):
    """One entry of `metrics`: a registered metric, a user's formula or a user's function."""

    label: str
    what: Metric | Expr  # a `Column` stands for a user's function
    greater_is_better: float  # NaN if unknown
    choices: tuple[tuple[str, str | None], ...] = ()
    sizes: int | tuple[int, ...] | None = None  # None is the default ones
    eps: float | None = None
    ties: str | None = None

    @property
    def metric(self) -> Metric | None:
        return self.what if isinstance(self.what, Metric) else None

    @property
    def sums(self) -> tuple[Sum | str, ...]:
        sums = self.what.sums if isinstance(self.what, Metric) else ()
        return sums[dict(self.choices)["mode"] or ""] if isinstance(sums, Mapping) else sums

    @property
    def class_dims(self) -> tuple[str, ...]:
        """Its result's own dims, each over the classes."""
        if ("average", None) in self.choices:
            return ("class",)
        return self.what.dims if isinstance(self.what, Metric) else ()


def request(metric: Metric, options: Mapping[str, object]) -> Request:
    """`options` are some of the metric's own."""
    choices = tuple((name, options.get(name, own[0])) for name, own in metric.choices.items())
    for name, value in choices:
        if not isinstance(value, str | None) or value not in metric.choices[name]:
            allowed = ", ".join(map(repr, metric.choices[name]))
            raise ValueError(f"{name} must be one of {allowed}, not {value!r}")
    given = options.get(metric.size_keyword or "")
    given = metric.default_size if given is None else given
    check = partial(whole_number, name=str(metric.size_keyword), low=0 if metric.hard else 1)
    sizes: int | tuple[int, ...] | None = None
    several = (
        isinstance(given, Iterable) and not isinstance(given, str) and getattr(given, "ndim", 1) > 0
    )
    if isinstance(given, Iterable) and several and not metric.sums:
        sizes = tuple(map(check, given))
        if not sizes:
            raise ValueError(f"{metric.size_keyword} is empty: give at least one size")
    elif given is not None:
        sizes = check(given)
    return Request(metric.name, metric, metric.greater_is_better, choices, sizes)  # type: ignore[arg-type]


class Requests(NamedTuple):
    """Caches hold the entries, which must not keep users' functions and their data alive."""

    entries: tuple[Request, ...]
    functions: Mapping[str, RowFunction] = {}  # by label, in the order of their columns


def parse(metrics: Metrics) -> Requests:
    if metrics is None:
        return _defaults()
    if isinstance(metrics, Mapping):
        given: list[tuple[str | None, object]] = [(str(key), x) for key, x in metrics.items()]
    elif (
        isinstance(metrics, Iterable)
        and not isinstance(metrics, str)
        and getattr(metrics, "ndim", 1) > 0
    ):
        given = [(None, entry) for entry in metrics]
    else:
        given = [(None, metrics)]
    if not given:
        raise ValueError("metrics is empty: name at least one, or pass None for the defaults")
    entries, functions = [], dict[str, RowFunction]()
    for label, entry in given:
        own = _parse_one(entry, len(functions))
        entries.append(own if label is None else own._replace(label=label))
        if isinstance(own.what, Column):
            functions[entries[-1].label] = cast(RowFunction, entry)
    return Requests(tuple(entries), functions)


@lru_cache
def _defaults() -> Requests:
    return parse(DEFAULT_METRICS)


def _parse_one(entry: object, slot: int) -> Request:
    if isinstance(entry, str):
        return _parse_name(str(entry))
    if getattr(entry, "ndim", None) == 0:  # an entry of a result's `metric` coordinate
        return _parse_one(np.asarray(entry).item(), slot)
    if not callable(entry):
        raise ValueError(f"metrics must hold names and functions, not {entry!r}")
    function = entry.func if isinstance(entry, partial) else entry
    args, options = (entry.args, dict(entry.keywords)) if isinstance(entry, partial) else ((), {})
    metric = getattr(function, "metric", None)
    # `functools.wraps` gives the attribute to a user's wrapper too, which must still be called.
    if isinstance(metric, Metric) and not hasattr(function, "__wrapped__"):
        return _parse_own(metric, args, options)
    name = getattr(function, "__name__", type(function).__name__)
    better = getattr(entry, "greater_is_better", getattr(function, "greater_is_better", np.nan))
    return Request(
        name, trace(entry, name) if isinstance(function, Fused) else Column(slot), better
    )


def _parse_own(metric: Metric, args: tuple[object, ...], options: dict[str, object]) -> Request:
    if metric.dims:
        raise ValueError(f"{metric.name} is no single score: call it on its own")
    own = {"eps", "ties", *metric.choices, *filter(None, [metric.size_keyword])}
    if args or options.keys() - own:
        raise ValueError(
            f"in metrics, a partial of {metric.name} can fix only the keywords {sorted(own)}. "
            "Pass the others to score itself."
        )
    result = request(metric, options)
    label = f"{metric.name}@{result.sizes}" if isinstance(result.sizes, int) else metric.name
    shown = [f"{k}={x}" for k, x in options.items() if k != metric.size_keyword and x is not None]
    return result._replace(
        label=f"{label}({', '.join(shown)})" if shown else label,
        eps=check_eps(options["eps"]) if "eps" in options else None,
        ties=check_ties(options["ties"]) if "ties" in options else None,
    )


@lru_cache(maxsize=256)
def _parse_name(text: str) -> Request:
    name, at, size = text.partition("@")
    if name in ("mu", "divisiveness_error", "confusion_matrix"):
        raise ValueError(f"{name} is not computed in score's one pass: call numldl.{name} itself")
    if name not in METRICS:
        nearest = ", ".join(map(repr, _nearest(name)))
        hint = f" The nearest are {nearest}." if nearest else ""
        raise ValueError(
            f"metrics has the unknown name {text!r}.{hint} list_metrics() shows them all."
        )
    metric = METRICS[name]
    if at and not (metric.size_keyword and size.isdecimal()):
        raise ValueError(
            f"metrics has {text!r}, but '@' gives a number to a metric that has one, such as the "
            "size of a top set in 'top_k@2'"
        )
    return request(metric, {metric.size_keyword or "": int(size)} if at else {})._replace(
        label=text
    )


def _nearest(name: str) -> list[str]:
    name = name.lower().replace("-", "_").replace(" ", "_")
    stems = {name, *(name.removesuffix(end) for end in ("_score", "_distance", "_loss"))}
    for ours, theirs in _ALSO_KNOWN_AS.items():
        if stems & set(theirs.split()):
            return ours.split()
    begun = [known for known in METRICS if name and (known.startswith(name) or known in stems)]
    return list(dict.fromkeys(begun + difflib.get_close_matches(name, METRICS, cutoff=0.6)))
