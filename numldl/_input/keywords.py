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

Kind = Literal[
    "probabilities",
    "log_probabilities",
    "counts",
    "logits",
    "labels",
    "binary",
    "binary_logits",
    "sets",
]
Reduction = Literal["mean", "sum"] | Callable[..., np.ndarray] | None
By = Data | Grouper | Mapping[Hashable, Data | Grouper]
KINDS = get_args(Kind)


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
    """Also which rows to reduce, and how to decide on a class."""

    decide: Literal["mode", "median", "mean"]
    dim: Hashable | Sequence[Hashable] | EllipsisType | None
    ignore_index: Hashable | None
    skipna: bool


class RowKeywords(StreamKeywords, total=False):
    """Also the values that go along the rows."""

    weights: Data | None
    sample_weight: Data | None
    where: Data | None
    class_mask: Data | None
    by: By | None


class ScoreKeywords(RowKeywords, total=False):
    reduction: Reduction


class Keywords(NamedTuple):
    """The checked values, or the defaults."""

    target_kind: str | None = None
    pred_kind: str | None = None
    class_dim: Hashable | None = None
    dim: Dims | None = None  # (...,) stands for all
    ignore_index: Hashable | None = None
    validate: bool = True
    skipna: bool = False
    eps: float = EPS
    ties: str = "first"
    reduction: Reduction = "mean"
    classes: Classes = None
    earlier_classes: Scale | None = None  # those of an Accumulator's first batch
    by: By | None = None
    decide: str = "mode"
    class_mask: Data | None = None
    in_batches: bool = False  # whether other calls score more rows of the same evaluation
    model_kinds: Mapping[Hashable, str | None] | None = None  # a `pred_kind` that is a dict
    weights: Data | None = None
    where: Data | None = None

    @property
    def unusual(self) -> bool:
        """Whether a keyword moves the classes, or is something that no cache may keep."""
        declared = self.classes is None or type(self.classes) is Scale
        moves = type(self.class_dim) is int and self.class_dim != -1
        return (
            not (declared and self.by is self.model_kinds is self.class_mask is None)
            or callable(self.reduction)
            or moves
        )

    @property
    def plain_mean(self) -> bool:
        """Whether every row counts once towards one mean or sum."""
        unweighted = self.weights is self.where is self.by is self.ignore_index is None
        return unweighted and isinstance(self.reduction, str)


DEFAULTS = Keywords()


def checked(options: Mapping[str, Any]) -> Keywords:
    if not options:
        return DEFAULTS
    if isinstance(kinds := options.get("pred_kind"), Mapping):
        each = {model: check_kind(kind, "pred_kind") for model, kind in kinds.items()}
        options = {**options, "pred_kind": None, "model_kinds": each}
    given = {key: _CHECKS[key](x, key) if key in _CHECKS else x for key, x in options.items()}
    if (weights := given.pop("sample_weight", None)) is not None:
        if given.get("weights") is not None:
            raise TypeError("sample_weight is scikit-learn's name for weights: give only one")
        given["weights"] = weights
    keywords = Keywords(**given)
    if not (isinstance(keywords.reduction, str) or keywords.weights is keywords.by is None):
        needs = "by needs" if keywords.weights is None else "weights need"
        raise ValueError(f"{needs} reduction='mean' or 'sum'. For a table's rows, use summarize.")
    return keywords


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
    return label if isinstance(label, np.generic) or not hasattr(label, "item") else label.item()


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
