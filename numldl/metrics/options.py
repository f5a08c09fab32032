"""The keywords that every metric shares, typed, checked and documented once."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from types import EllipsisType
from typing import Literal, NamedTuple, TypedDict, cast

import numpy as np

from .._checks import number, one_of
from .._labelled.arrays import Data, as_dims
from .._labelled.groups import By
from .._labelled.outlines import Given
from .._labelled.pairs import Along

EPS = 2.220446049250313e-16

Kind = Literal["probabilities", "counts", "logits", "labels", "binary", "binary_logits", "sets"]
Reduction = Literal["mean", "sum"] | Callable[..., np.ndarray] | None
Ties = Literal["first", "any"]


class _KindOptions(TypedDict, total=False):
    class_dim: Hashable | None
    classes: Iterable[object] | None
    target_kind: Kind | None
    pred_kind: Kind | None
    ties: Ties
    validate: bool


class PairOptions(_KindOptions, total=False):
    """The keywords of the functions of all pairs. See :func:`numldl.score`."""

    eps: float


class ReadingOptions(_KindOptions, total=False):
    dim: Hashable | Sequence[Hashable] | EllipsisType | None
    ignore_index: Hashable | None
    skipna: bool


class StreamOptions(ReadingOptions, total=False):
    """The keywords of an Accumulator. See :func:`numldl.score`."""

    reduction: Literal["mean", "sum"]
    eps: float


class LabelOptions(ReadingOptions, total=False):
    """The keywords of the metrics that describe all samples together. See :func:`numldl.score`."""

    weights: Data | None
    sample_weight: Data | None
    where: Data | None
    by: By | None


class Options(LabelOptions, total=False):
    """The keywords of the metrics with a value for each row. See :func:`numldl.score`."""

    reduction: Reduction
    eps: float


class TotalOptions(LabelOptions, total=False):
    """The keywords of such metrics that take logarithms. See :func:`numldl.score`."""

    eps: float


class Settings(NamedTuple):
    """The options, checked, and sorted by who needs them."""

    given: Given = Given()
    along: Along = Along()
    reduction: Reduction = "mean"
    skipna: bool = False
    eps: float = EPS
    ties: str = "first"


_DEFAULTS = Settings()


def settings_from(options: Mapping[str, object], allowed: type = Options) -> Settings:
    if not options:
        return _DEFAULTS
    known: frozenset[str] = allowed.__optional_keys__  # type: ignore[attr-defined]
    if not known.issuperset(options):
        unknown = next(key for key in options if key not in known)
        raise TypeError(f"unknown keyword {unknown!r}: the options are {', '.join(sorted(known))}")
    typed = cast("Options", options)
    reduction, dim, ties = (
        typed.get("reduction", "mean"),
        typed.get("dim"),
        typed.get("ties", "first"),
    )
    weights = (
        typed.get("weights") if typed.get("sample_weight") is None else typed.get("sample_weight")
    )
    if typed.get("weights") is not None and weights is not typed.get("weights"):
        raise TypeError("sample_weight is scikit-learn's name for weights: give only one")
    along = Along(
        typed.get("classes"),
        weights,
        typed.get("where"),
        typed.get("by"),
        typed.get("ignore_index"),
    )
    if not (isinstance(reduction, str) and reduction in ("mean", "sum")):
        if not (reduction is None or callable(reduction)):
            raise ValueError(
                "reduction must be 'mean', 'sum', None or a function that takes axis, not "
                f"{reduction!r}"
            )
        if along.weights is not None:
            raise ValueError(
                "weights need reduction='mean' or 'sum'. To weight a table later, use summarize."
            )
        if along.by is not None:
            raise ValueError(
                "by needs reduction='mean' or 'sum'. To slice a table, use summarize or .groupby()."
            )
    ignored = along.ignore_index
    if ignored is not None and (np.asarray(ignored).ndim or ignored != ignored):
        raise ValueError(f"ignore_index must be one label, not {ignored!r}: for others, use where=")
    given = Given(
        typed.get("target_kind"),
        typed.get("pred_kind"),
        typed.get("class_dim"),
        None if dim is None else as_dims(dim),
        ignored is not None,
        bool(typed.get("validate", True)),
    )
    eps = check_eps(options["eps"]) if "eps" in options else EPS
    return Settings(given, along, reduction, bool(typed.get("skipna")), eps, check_ties(ties))


def check_eps(eps: object) -> float:
    return number(eps, "eps", 0, 1, "[)")


def check_ties(ties: object) -> str:
    return one_of(ties, "ties", ("first", "any"))
