"""A target and a prediction: what each holds, and how their dims and labels fit together."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._checks import one_of
from .align import align, merged_coords, read_along, reordering
from .arrays import Dims, Labelled, as_dims, default_dims, read, require_dims, require_numbers
from .classes import Scale, declared, discovered, numbered

KINDS = ("probabilities", "counts", "logits", "labels")


@dataclass(slots=True)
class Pair:
    """`arrays` are the target, the prediction and any weights, with `dims` and one more axis.

    That axis holds the classes. It has length 1 for labels and weights, as has any dim they lack.
    """

    arrays: list[Any]
    kinds: tuple[str, str]
    dims: Dims
    reduced: tuple[int, ...]  # axes
    scale: Scale
    labels: Labelled  # has the indexes and coordinates of both


def read_pair(
    names: tuple[str, str],
    target: Any,
    pred: Any,
    kinds: tuple[str | None, str | None],
    class_dim: Hashable | None,
    classes: Any,
    dim: Any,
    weights: Any,
    vectors_are_labels: bool,
) -> Pair:
    a, b = read(target, names[0]), read(pred, names[1])
    class_dim, settled = _interpret(a, b, kinds, class_dim, vectors_are_labels)
    a_rows, b_rows = settled[0] != "labels", settled[1] != "labels"
    _name_dims(a, a_rows, b, b_rows, class_dim)
    a_dims = tuple([d for d in a.dims if d != class_dim])
    b_dims = tuple([d for d in b.dims if d != class_dim])
    dims = a_dims if a_dims == b_dims else _containing(a, a_dims, b, b_dims)
    if a.indexes or b.indexes or a.data.shape != b.data.shape or a.dims != b.dims:
        align(a, b, tuple([d for d in a.dims if d in b.dims]))
    holders = [require_numbers(x) for x, rows in ((a, a_rows), (b, b_rows)) if rows]
    scale = (
        _scale(holders, class_dim, classes) if holders or classes is not None else discovered(a, b)
    )
    if a_rows != b_rows and kinds[a_rows] is None:
        _refuse_disguised_classes(*((b, a) if a_rows else (a, b)), class_dim, scale.size)

    if dim is None:
        reduced = tuple([i for i, d in enumerate(dims) if d in a_dims or d == "sample"])
    else:
        require_dims(as_dims(dim), dims, "dim")
        reduced = tuple(sorted(map(dims.index, as_dims(dim))))
    everything = (*dims, class_dim)
    arrays = [a.arranged(everything), b.arranged(everything)]
    labels = a if len(a_dims) >= len(b_dims) else b
    labels.indexes = b.indexes | a.indexes
    labels.coords = merged_coords(a, b) if a.coords or b.coords else labels.coords
    if weights is not None:
        given = require_numbers(
            read_along(weights, "weights", labels, tuple(dims[i] for i in reduced))
        )
        require_dims(given.dims, dims, "weights")
        arrays.append(given.arranged(everything))
    return Pair(arrays, settled, dims, reduced, scale, labels)


def _interpret(
    a: Labelled,
    b: Labelled,
    kinds: tuple[str | None, str | None],
    class_dim: Hashable | None,
    hard: bool,
) -> tuple[Hashable, tuple[str, str]]:
    """The class dim and each side's kind."""
    first, second = kinds
    if first is not None:
        one_of(first, "target_kind", KINDS)
    if second is not None:
        one_of(second, "pred_kind", KINDS)
    if class_dim is not None and class_dim not in a.dims * a.named + b.dims * b.named:
        if class_dim != "class" or (a.named and b.named):
            raise ValueError(
                f"class_dim is {class_dim!r}, but neither {a.name} nor {b.name} has a dim of that "
                "name. Unlabelled arrays need their classes last: transpose them."
            )
    elif class_dim is None and ("class" in a.dims or "class" in b.dims):
        class_dim = "class"

    if first is None and class_dim not in a.dims:
        beside_matrix = a.discrete and len(a.dims) == 1 and len(b.dims) > 1 and second != "labels"
        same_last = a.named and b.named and a.dims[-1:] == b.dims[-1:]
        if (hard and len(a.dims) < 2) or (beside_matrix and not same_last):
            first = "labels"
    if second is None and hard and class_dim not in b.dims:
        stacked = (
            first == "labels" and b.discrete and a.named and b.named and b.dims[-1:] == a.dims[-1:]
        )
        if len(b.dims) < 2 or stacked:
            second = "labels"
    if class_dim is None:
        class_dim = "class"
        for x, kind in ((b, second), (a, first)):
            if x.named and x.dims and kind != "labels":
                class_dim = x.dims[-1]
    return class_dim, (_kind(a, first, class_dim), _kind(b, second, class_dim))


def _kind(x: Labelled, kind: str | None, class_dim: Hashable) -> str:
    has_classes = class_dim in x.dims if x.named else bool(x.dims)
    if kind is None and (has_classes or x.named):
        return "probabilities" if has_classes else "labels"
    if kind == "labels" and x.named and has_classes:
        raise ValueError(
            f"{x.name} holds labels, so it cannot have the class dim {class_dim!r}: name that with "
            "class_dim="
        )
    if kind != "labels" and not has_classes:
        raise ValueError(
            f"{x.name} holds {kind or 'probabilities'}, so it needs the class dim {class_dim!r}"
        )
    return str(kind)


def _name_dims(a: Labelled, a_rows: bool, b: Labelled, b_rows: bool, class_dim: Hashable) -> None:
    """Give an unlabelled side the other's dim names, or the default ones."""
    a_leading, b_leading = len(a.dims) - a_rows, len(b.dims) - b_rows
    for x, rows, n, other in ((a, a_rows, a_leading, b), (b, b_rows, b_leading, a)):
        if x.named:
            continue
        if not other.named:
            names = default_dims(max(a_leading, b_leading))
        elif x.data.shape == other.data.shape and a_rows == b_rows and not x.indexes:
            x.dims = other.dims
            continue
        else:
            names = tuple(d for d in other.dims if d != class_dim)
            if n == 1 and "sample" in names:
                names = ("sample",)
            elif n > len(names):
                unused = [d for d in default_dims(n) if d not in names]
                names = (*unused[: n - len(names)], *names)
        one_row = rows and n and x.data.size == x.data.shape[-1] < other.data.size
        if one_row and a_rows == b_rows and not x.indexes:  # as from mean(keepdims=True)
            x.data, x.dims, n = x.data.reshape(-1), (0,), 0
        x.name_dims(names[len(names) - n :] + (class_dim,) * rows)


def _containing(a: Labelled, a_dims: Dims, b: Labelled, b_dims: Dims) -> Dims:
    if set(b_dims) <= set(a_dims):
        return a_dims
    if set(a_dims) <= set(b_dims):
        return b_dims
    raise ValueError(
        f"{a.name} has the dims {a.dims} and {b.name} has {b.dims}, but one's dims must contain "
        "the other's. Use .rename() on dims that mean the same, or pairwise_scores to score all "
        "pairs."
    )


def _scale(holders: list[Labelled], class_dim: Hashable, classes: Any) -> Scale:
    """The classes of the sides that hold distributions, put in the order of `classes` if given."""
    if not holders:
        return declared(classes)
    size, index = holders[0].size(class_dim), holders[0].indexes.get(class_dim)
    if size == 0:
        raise ValueError(f"{holders[0].name} has no classes: its shape is {holders[0].data.shape}")
    if classes is None:
        return numbered(size) if index is None else Scale(size, index)
    scale = declared(classes, size)
    if index is not None and not index.equals(scale.index):
        order: np.ndarray = reordering(scale.index, index, "classes", holders[0].name, class_dim)
        for holder in holders:
            holder.take(class_dim, order)
    return scale


def _refuse_disguised_classes(
    labels: Labelled, rows: Labelled, class_dim: Hashable, size: int
) -> None:
    """One-hot rows whose class dim has another name would pass for a stack of labels."""
    for dim in labels.dims:
        if dim not in rows.dims and labels.size(dim) == size and labels.named:
            raise ValueError(
                f"{labels.name} has no {class_dim!r} dim, but its dim {dim!r} has as many entries. "
                f"If those are the classes, use .rename({{{dim!r}: {class_dim!r}}}); if it holds "
                "labels, give its kind as 'labels'."
            )
