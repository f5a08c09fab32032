"""The keywords that functions share, typed and checked once. `numldl.score` documents them.

Each TypedDict adds to the one before it.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from types import EllipsisType
from typing import Any, Literal, NamedTuple, TypedDict, get_args

import numpy as np
from xarray.groupers import Grouper

from .._checks import number, one_of
from .arrays import Data, Dims, as_dims
from .scale import Classes, Scale

EPS = 2.220446049250313e-16

type Kind = Literal[
    "probabilities",
    "log_probabilities",
    "counts",
    "logits",
    "labels",
    "binary",
    "binary_logits",
    "sets",
    "scores",
]
type Reduction = Literal["mean", "sum"] | Callable[..., np.ndarray] | None
type By = Data | Grouper | Mapping[Hashable, Data | Grouper]
KINDS = get_args(Kind.__value__)
BINARY_KINDS = frozenset(["binary", "binary_logits"])
_ALONG_ROWS = ("weights", "sample_weight", "where", "class_mask", "by", "cluster")


class SideKeywords(TypedDict, total=False):
    """How to read two sides."""

    target_kind: Kind | None
    pred_kind: Kind | Mapping[Hashable, Kind] | None
    class_dim: Hashable | None
    classes: Iterable[object] | None
    ties: Literal["first", "any"]
    eps: float
    validate: bool


class StreamKeywords(SideKeywords, total=False):
    """These add which rows to reduce, and how to decide on a class."""

    decide: Literal["mode", "median", "mean"]
    dim: Hashable | Sequence[Hashable] | EllipsisType | None
    ignore_index: Hashable | None
    skipna: bool


class RowKeywords(StreamKeywords, total=False):
    """These add the values that go along the rows."""

    weights: Data | None
    sample_weight: Data | None
    where: Data | None
    class_mask: Data | None
    by: By | None


class ScoreKeywords(RowKeywords, total=False):
    reduction: Reduction


class FormulaOptions(NamedTuple):
    """The keywords that reach a metric's formula. A partial may fix them for one metric."""

    eps: float = EPS
    ties: str = "first"
    decide: str = "mode"


class Keywords(NamedTuple):
    """The checked values, or the defaults."""

    target_kind: str | None = None
    pred_kind: str | None = None
    class_dim: Hashable | None = None
    dim: Dims | None = None  # (...,) stands for all
    ignore_index: Hashable | None = None
    validate: bool = True
    skipna: bool = False
    formula: FormulaOptions = FormulaOptions()
    reduction: Reduction = "mean"
    classes: Classes = None
    earlier_classes: Scale | None = None  # those of an Accumulator's first batch
    in_batches: bool = False  # whether other calls score more rows of the same evaluation
    confirmed: bool = False  # whether earlier rows have borne out the kinds
    baseline: Hashable | None = None  # the model that the others are to beat
    model_kinds: Mapping[Hashable, str | None] | None = None  # a `pred_kind` that is a dict

    def by_name(self) -> dict[str, object]:
        values = self._asdict()
        return values.pop("formula")._asdict() | values

    @property
    def unusual(self) -> bool:
        """Whether a keyword moves the classes, or is something that no cache may keep."""
        listed = self.classes is not None and type(self.classes) is not Scale
        moves = type(self.class_dim) is int and self.class_dim != -1
        return listed or moves or self.model_kinds is not None or callable(self.reduction)

    @property
    def binary(self) -> bool:
        """Whether the kinds say that there are two classes."""
        kinds = self.target_kind, self.pred_kind
        return "sets" not in kinds and not BINARY_KINDS.isdisjoint(kinds)


DEFAULTS = Keywords()


class Call(NamedTuple):
    """The arguments of a call, but for its metrics. None of the arrays has been read."""

    names: tuple[str, str]  # of the two sides
    target: Data
    pred: Data
    keywords: Keywords = DEFAULTS
    along: Mapping[str, Any] = frozendict()  # those of `_ALONG_ROWS` that are given, in that order

    def without(self, *names: str) -> Call:
        along = {name: x for name, x in self.along.items() if name not in names}
        return Call(self.names, self.target, self.pred, self.keywords, along)


def call_of(names: tuple[str, str], target: Data, pred: Data, options: Mapping[str, Any]) -> Call:
    if not options:
        return Call(names, target, pred)
    if options.keys().isdisjoint(_ALONG_ROWS):
        return Call(names, target, pred, check_keywords(options))
    along = given_along(options)
    keywords = check_keywords({key: x for key, x in options.items() if key not in _ALONG_ROWS})
    if not isinstance(keywords.reduction, str) and ("weights" in along or "by" in along):
        needs = "weights need" if "weights" in along else "by needs"
        raise ValueError(f"{needs} reduction='mean' or 'sum'. For a table's rows, use summarize.")
    return Call(names, target, pred, keywords, along)


def given_along(options: Mapping[str, Any]) -> dict[str, Any]:
    along = {name: options[name] for name in _ALONG_ROWS if options.get(name) is not None}
    if "sample_weight" not in along:
        return along
    if "weights" in along:
        raise TypeError("sample_weight is scikit-learn's name for weights: give only one")
    weights = along.pop("sample_weight")
    return {"weights": weights, **along}


def check_keywords(options: Mapping[str, Any]) -> Keywords:
    if not options:
        return DEFAULTS
    values = dict(options)
    kinds = values.get("pred_kind", "")
    if type(kinds) is not str and isinstance(kinds, Mapping):
        each = {model: check_kind(kind, "pred_kind") for model, kind in kinds.items()}
        values |= {"pred_kind": None, "model_kinds": each}
    for name in [name for name in values if name in _CHECKS]:
        values[name] = _CHECKS[name](values[name], name)
    of_formula = {name: values.pop(name) for name in FormulaOptions._fields if name in values}
    if of_formula:
        values["formula"] = FormulaOptions(**of_formula)
    return Keywords(**values)


def given_kind(kind: str) -> str:
    """The name that users know. A kind that is for each class of a row has a prefix here."""
    return kind.removeprefix("class_")


def check_kind(kind: object, name: str) -> str | None:
    return None if kind is None else one_of(kind, name, KINDS)


def _check_reduction(reduction: object, name: str) -> object:
    named = isinstance(reduction, str) and reduction in ("mean", "sum")
    if not (named or reduction is None or callable(reduction)):
        raise ValueError(
            f"{name} must be 'mean', 'sum', None or a function that takes axis, not {reduction!r}"
        )
    return reduction


def _check_label(label: object, name: str) -> object:
    if label is not None and (np.asarray(label).ndim or label != label):
        raise ValueError(f"{name} must be one label, not {label!r}: for others, use where=")
    if isinstance(label, np.generic) or not hasattr(label, "item"):
        return label
    return label.item()  # a tensor or a DataArray of one value


_CHECKS: dict[str, Callable[[Any, str], Any]] = {
    "target_kind": check_kind,
    "pred_kind": check_kind,
    "class_dim": lambda dim, _: int(dim) if isinstance(dim, np.integer) else dim,
    "dim": lambda dim, _: None if dim is None else as_dims(dim),
    "ignore_index": _check_label,
    "validate": lambda flag, _: bool(flag),
    "skipna": lambda flag, _: bool(flag),
    "eps": lambda eps, name: number(eps, name, 0, 1, "[)"),
    "ties": lambda ties, name: one_of(ties, name, ("first", "any")),
    "decide": lambda decide, name: one_of(decide, name, ("mode", "median", "mean")),
    "reduction": _check_reduction,
}
