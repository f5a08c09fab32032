"""Deciding what the two sides hold and what their dims mean, from their summaries alone."""

from collections.abc import Hashable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .arrays import ONE_NUMBER_A_ROW, Dims, default_dims
from .keywords import Keywords, given_kind
from .kinds import Reader, Takes, UnknownSide, infer_kind, scores_kind
from .summaries import ArraySummary, without_column_axis


class KindsAndDims(NamedTuple):
    kinds: tuple[str, str]
    class_dim: Hashable
    dims: tuple[Dims, Dims]  # each side's, with None for an axis of length 1 that it loses
    rows: Dims  # the dims of both together, but for the class dim
    samples: Dims  # the rows' dims that are reduced by default


@lru_cache(maxsize=1024)
def decide_kinds_and_dims(
    a: ArraySummary, b: ArraySummary, keywords: Keywords, readers: tuple[Reader, ...]
) -> KindsAndDims:
    """Each metric reads the sides as it would alone, and it is an error if they disagree."""
    readings = [_reading(a, b, keywords, reader.takes) for reader in readers]
    for reader, reading in zip(readers, readings, strict=True):
        same_rows = reading.rows == readings[0].rows
        if not (same_rows if reader.indifferent else reading == readings[0]):
            raise _two_readings(readers[0].label, readings[0], reader.label, reading)
    return readings[0]


def _two_readings(
    first: str, of_first: KindsAndDims, second: str, of_second: KindsAndDims
) -> ValueError:
    def as_keywords(reading: KindsAndDims) -> str:
        target, pred = map(given_kind, reading.kinds)
        return f'target_kind="{target}", pred_kind="{pred}"'

    return ValueError(
        f"{first} would read the input with {as_keywords(of_first)}, and {second} with "
        f"{as_keywords(of_second)}. Pass the kinds that it has, or score the two apart."
    )


def _reading(a: ArraySummary, b: ArraySummary, keywords: Keywords, takes: Takes) -> KindsAndDims:
    first, second = keywords.target_kind, keywords.pred_kind
    class_dim = _named_class_dim(a, b, keywords.class_dim)
    if second == "scores" and takes != "values":
        second = scores_kind(b, a, first, class_dim)
    if first is None:
        first = infer_kind(UnknownSide(a, b, second, True, keywords, takes, class_dim))
    if second is None:
        second = infer_kind(UnknownSide(b, a, first, False, keywords, takes, class_dim))
    if first == "sets" and second in ("binary", "binary_logits", "scores") and len(b.shape) > 1:
        second = f"class_{second}"  # each class is a binary problem of its own
    kinds = first, second
    if keywords.ignore_index is not None and first != "labels":
        raise ValueError(
            f"ignore_index needs labels as {a.name}, not {first}. Leave out other rows with where=."
        )
    if class_dim is None:
        _require_classes_last(a, b, kinds, keywords.validate)
        class_dim = _last_dim(a, b, kinds, keywords.validate)
    a_dims, b_dims = (
        _dims_of_side(a, first, b, second, class_dim),
        _dims_of_side(b, second, a, first, class_dim),
    )
    for x, kind, dims, keyword, other, other_kind in (
        (a, first, a_dims, "target_kind", b, second),
        (b, second, b_dims, "pred_kind", a, first),
    ):
        _check_class_dim(x, kind, dims, keyword, other, other_kind, class_dim)
        if kind not in ONE_NUMBER_A_ROW and not (x.keyed or keywords.confirmed):
            refuse_one_column(x.name, kind, keyword, x.shape[dims.index(class_dim)])
        if kind == "labels" and getattr(keywords, keyword) is None and x.dims and other.dims:
            _refuse_disguised_classes(x, other, class_dim)
    a_rows = tuple(dim for dim in a_dims if dim not in (None, class_dim))
    b_rows = tuple(dim for dim in b_dims if dim not in (None, class_dim))
    if not (set(a_rows) <= set(b_rows) or set(b_rows) <= set(a_rows)):
        raise ValueError(
            f"{a.name} has the dims {a_dims} and {b.name} has {b_dims}, but one's dims must "
            "contain the other's. Use .rename() on dims that mean the same, or pairwise_scores to "
            "score all pairs."
        )
    rows = a_rows if len(a_rows) >= len(b_rows) else b_rows
    samples = tuple(d for d in rows if d in a_rows or d == "sample")
    return KindsAndDims(kinds, class_dim, (a_dims, b_dims), rows, samples)


def _named_class_dim(
    a: ArraySummary, b: ArraySummary, class_dim: Hashable | None
) -> Hashable | None:
    dims = (a.dims or ()) + (b.dims or ())
    if class_dim is None:
        return "class" if "class" in dims else None
    unnamed = a.dims is None or b.dims is None
    if class_dim not in dims and not (unnamed and class_dim in ("class", *a.indexed, *b.indexed)):
        raise ValueError(
            f"class_dim is {class_dim!r}, but neither {a.name} nor {b.name} has a dim of that "
            "name. For unlabelled arrays, give the number of the axis."
        )
    return class_dim


def _confirms(kinds: tuple[str, str], validate: bool) -> bool:
    """Whether validation would notice that the classes are not where they were taken to be."""
    return validate and ("probabilities" in kinds or "log_probabilities" in kinds)


def _require_classes_last(
    a: ArraySummary, b: ArraySummary, kinds: tuple[str, str], validate: bool
) -> None:
    """Unlabelled logits or counts of many dims may have their classes first, as images do."""
    for x, kind, other, other_kind in ((a, kinds[0], b, kinds[1]), (b, kinds[1], a, kinds[0])):
        unchecked = kind in ("logits", "counts", "class_scores")
        if not (unchecked and x.dims is None and len(x.shape) > 2):
            continue
        if other_kind in ONE_NUMBER_A_ROW:
            middle_axes = [i for i in range(1, len(x.shape) - 1) if x.shape[i] > 1]
            in_doubt = any(other.shape == x.shape[:i] + x.shape[i + 1 :] for i in middle_axes)
        else:
            in_doubt = (
                other.dims is None and len(other.shape) > 2 and not _confirms(kinds, validate)
            )
        if in_doubt:
            raise ValueError(
                f"{x.name} has the shape {x.shape}, and nothing says which axis holds the classes. "
                "Pass class_dim=-1 if they are last, or class_dim=1 if they follow the batch."
            )


def _last_dim(a: ArraySummary, b: ArraySummary, kinds: tuple[str, str], validate: bool) -> Hashable:
    """The class dim, where no name says which it is."""
    sides = list(zip((a, b), kinds, strict=True))
    named = [x for x, kind in sides if x.dims and kind not in ONE_NUMBER_A_ROW]
    if not named:
        return "class"
    dims = [x.dims or () for x in named]
    per_row = [x for x, kind in sides if kind in ONE_NUMBER_A_ROW]
    if per_row:
        lacking = [dim for dim in dims[0] if dim not in (per_row[0].dims or ())]
        return lacking[0] if len(lacking) == 1 else dims[0][-1]
    confirmed = _confirms(kinds, validate)
    flat = min(map(len, dims)) <= 2
    if dims[0][-1] == dims[-1][-1] and (confirmed or flat):
        return dims[0][-1]
    if confirmed and len(dims[0]) == 2 and set(dims[0]) == set(dims[-1]):
        return dims[0][-1]
    raise ask_for_class_dim(*((x.name, x.dims or ()) for x in named))


def ask_for_class_dim(*named: tuple[str, Dims]) -> ValueError:
    has = " and ".join(f"{name} has the dims {dims}" for name, dims in named)
    rename = ", after a .rename() if the two call it differently" if len(named) > 1 else ""
    return ValueError(
        f"{has}, and nothing says which holds the classes. Name it with class_dim={rename}."
    )


def _dims_of_side(
    x: ArraySummary, kind: str, other: ArraySummary, other_kind: str, class_dim: Hashable
) -> Dims:
    """A side's own dims, the other's names for them, or the default ones."""
    if x.dims is not None:
        return x.dims
    per_row, other_per_row = kind in ONE_NUMBER_A_ROW, other_kind in ONE_NUMBER_A_ROW
    alike = x.shape == other.shape and per_row == other_per_row
    if alike and other.dims is not None and not x.indexed:
        return other.dims
    n = _row_axes(x, per_row, other, other_per_row)
    if other.dims is None:
        n_other = _row_axes(other, other_per_row, x, per_row)
        if per_row and len(x.indexed) == 2 and (n, n_other) == (2, 1):  # a column for each model
            return "sample", "model"
        names = default_dims(max(n, n_other))
    else:
        names = _names_from(tuple(dim for dim in other.dims if dim != class_dim), x, n)
    names = names[len(names) - n :]
    if per_row:
        return names + (None,) * (len(x.shape) - n)
    one_row = x.shape and np.prod(x.shape[:-1]) == 1 and not x.indexed
    if one_row and np.prod(other.shape) != (1 if other_per_row else x.shape[-1]):
        return (None,) * n + (class_dim,)  # for all the other's rows, as from mean(keepdims=True)
    return (*names, class_dim) if x.shape else ()


def _names_from(theirs: Dims, x: ArraySummary, n: int) -> Dims:
    """At least `n` names for the row dims of `x`, from those of the other side."""
    if n == 1:
        for dim in (*x.indexed[:1], "sample"):
            if dim in theirs:
                return (dim,)
    n_lacking = max(n - len(theirs), 0)
    unused = [dim for dim in default_dims(n) if dim not in theirs]
    return (*unused[:n_lacking], *theirs)


def _row_axes(x: ArraySummary, per_row: bool, other: ArraySummary, other_per_row: bool) -> int:
    """How many of an unnamed side's axes go over rows. A column is a vector."""
    if not per_row:
        return max(len(x.shape) - 1, 0)
    sequences_of_one = not other_per_row and other.shape[:-1] == x.shape
    return len(x.shape if sequences_of_one else without_column_axis(x.shape))


def _check_class_dim(
    x: ArraySummary,
    kind: str,
    dims: Dims,
    keyword: str,
    other: ArraySummary,
    other_kind: str,
    class_dim: Hashable,
) -> None:
    if kind in ONE_NUMBER_A_ROW:
        if class_dim in dims:
            raise ValueError(
                f"{x.name} holds {kind}, one for each sample, so it cannot have the class dim "
                f"{class_dim!r}. Name the right one with class_dim=, or select one class."
            )
        return
    if class_dim not in dims:
        raise ValueError(f"{x.name} holds {kind}, so it needs the class dim {class_dim!r}")
    width = x.shape[dims.index(class_dim)]
    unclear = len(dims) == 1 and (x.dims is None or x.dims == other.dims)
    if unclear and other_kind == "labels" and without_column_axis(other.shape) == (width,):
        raise ValueError(
            f"{x.name} has one number for each label. If it is a binary model's output, pass "
            f'{_as_binary(kind, keyword)}, or {keyword}="scores" if it is only to be ranked; if it '
            f"is one distribution for all the samples, pass it as [{x.name}]."
        )


def _as_binary(kind: str, keyword: str) -> str:
    return f'{keyword}="{"binary_logits" if kind == "logits" else "binary"}"'


def refuse_one_column(name: str, kind: str, keyword: str, width: int) -> None:
    if width == 1 and kind in ("counts", "logits"):
        shares = ", after dividing by the total" if kind == "counts" else ""
        raise ValueError(
            f"{name} has one column of {kind}, which would make its one class certain. If it is a "
            f"binary model's, pass {_as_binary(kind, keyword)}{shares}."
        )


def _refuse_disguised_classes(
    labels: ArraySummary, rows: ArraySummary, class_dim: Hashable
) -> None:
    """One-hot rows whose class dim has another name would pass for a stack of labels."""
    sizes = dict(zip(rows.dims or (), rows.shape, strict=True))
    for dim, size in zip(labels.dims or (), labels.shape, strict=True):
        if dim not in sizes and size == sizes.get(class_dim):
            raise ValueError(
                f"{labels.name} has no {class_dim!r} dim, but its dim {dim!r} has as many entries. "
                f"If those are the classes, use .rename({{{dim!r}: {class_dim!r}}}); if it holds "
                "labels, give its kind as 'labels'."
            )
