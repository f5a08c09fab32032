"""Which classes each row has, if not all: lists' lengths say it, or else `class_mask`."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from .._blocks import is_lazy
from .._packed import MISSING, PackedMatrix, are_uneven
from .align import require_equal_sizes, two_orders_error
from .arrays import Data, Dims, Labelled, RowLabels, as_numbers, require_dims
from .containers import read
from .indexes import place, same
from .keywords import BINARY_KINDS, Keywords
from .scale import declared_scale
from .single import along_rows


def are_lists(x: Labelled, class_dim: Hashable) -> bool:
    """Whether its container lets rows differ in length, even if these do not."""
    listed = x.holder in ("lists", "pandas", "table") and class_dim not in x.labels.indexes
    return listed and not x.per_row and x.data.ndim == 2 and not is_lazy(x.data)


def of_one_width(
    sides: list[Labelled], masks: list[Labelled], class_dim: Hashable, keywords: Keywords
) -> list[Labelled]:
    """If any rows are of unequal lengths, give all room for the longest, or for all the classes."""
    of_stream = keywords.in_batches and keywords.classes is not None
    of_stream = of_stream and any(are_lists(x, class_dim) for x in sides)
    if not (of_stream or any(are_uneven(x.data) for x in sides)):
        return sides
    width = max(x.size(class_dim) for x in (*sides, *masks) if not x.per_row)
    if keywords.classes is not None:
        width = max(width, declared_scale(keywords.classes).size)

    def widened(x: Labelled) -> Labelled:
        if are_uneven(x.data):
            return x._replace(data=replace(x.data, width=width))
        bare = isinstance(x.data, np.ndarray) and class_dim not in x.labels.indexes
        if x.per_row or not bare or x.size(class_dim) == width or x.dims[-1] != class_dim:
            return x
        return x._replace(data=replace(PackedMatrix.of(x.data), width=width))

    return list(map(widened, sides))


def read_mask(
    given: Data, sides: Sequence[Labelled], class_dim: Hashable, class_axis: int | None
) -> Labelled:
    """Read a mask. Unlabelled, it takes the dims of a side, whose `class_axis` may have moved."""
    mask = as_numbers(read(given, "class_mask"))
    matrices = [x for x in sides if not x.per_row]
    if not matrices or any(x.kind in BINARY_KINDS for x in sides):
        raise ValueError("class_mask needs a side with a column for each class, and no binary one")
    if not mask.named:
        mask = _with_dims_of_a_side(mask, matrices, class_axis)
    require_dims([class_dim], mask.dims, "class_dim, for class_mask,")
    if not any(class_dim in x.labels.indexes or are_uneven(x.data) for x in matrices):
        mend = (
            "It needs True or False for each class. From lengths: np.arange(n) < lengths[:, None]."
        )
        require_equal_sizes(matrices[0], mask, class_dim, mend)
    if class_dim not in mask.labels.indexes:
        _require_one_order(mask, [x for x in matrices if class_dim in x.labels.indexes], class_dim)
    return mask


def _with_dims_of_a_side(
    mask: Labelled, matrices: list[Labelled], class_axis: int | None
) -> Labelled:
    # The best model has dims enough, then names for them, and then no more than it needs.
    like = min(matrices, key=lambda x: (len(x.dims) < len(mask.dims), not x.named, len(x.dims)))
    dims = list(like.dims)
    if class_axis is not None and not like.named and len(dims) == len(mask.dims):
        position = class_axis % len(dims)
        dims.insert(position, dims.pop())
    if not 0 < len(mask.dims) <= len(dims):
        raise ValueError(f"class_mask has the shape {mask.data.shape}, unlike {like.name}")
    return mask.with_dims(tuple(dims[-len(mask.dims) :]))


def _require_one_order(mask: Labelled, labelled: list[Labelled], class_dim: Hashable) -> None:
    for x in labelled[1:]:
        if not same(labelled[0].labels.indexes[class_dim], x.labels.indexes[class_dim]):
            raise two_orders_error(mask, labelled[0].name, x.name, class_dim)


def match_mask(mask: Labelled, rows: RowLabels, class_dim: Hashable) -> Labelled:
    for dim in mask.dims:
        if dim in rows.dims and mask.size(dim) == 1 != rows.frame.size(dim) and not mask.named:
            mask = mask.without(dim)
    return along_rows(mask, rows, tuple(dim for dim in mask.dims if dim != class_dim))


def lengths_of(
    sides: Sequence[Labelled], along: dict[str, Labelled], frame: Labelled, dims: Dims
) -> Labelled:
    """Each row's number of classes, on which all sides and any mask must agree if it counts.

    `dims` are those of the rows, and then the class dim.
    """
    claims: list[tuple[str, np.ndarray]] = []
    for x in sides:
        if are_uneven(x.data):
            claims.append((x.name, x.arranged(dims).lengths))  # type: ignore[attr-defined]
        elif not (x.per_row or "class_mask" in along):
            claims.append((x.name, np.full((1,) * len(dims[:-1]), x.size(dims[-1]))))
    if "class_mask" in along:
        mask = np.asarray(along["class_mask"].arranged(dims), bool)
        if (mask[..., 1:] > mask[..., :-1]).any():
            raise ValueError(
                "beside rows of unequal lengths, class_mask must keep the first classes"
            )
        claims.append(("class_mask", mask.sum(-1)))
    name, lengths = claims[0]
    for other, theirs in claims[1:]:
        differ = lengths != theirs
        if not differ.any():
            continue
        differ = differ & (lengths != MISSING) & (theirs != MISSING)
        for key in {"weights", "where"} & along.keys():
            differ = differ & (np.asarray(along[key].arranged(dims[:-1])) != 0)
        if differ.any():
            index = np.argwhere(differ)[0].tolist()
            ours, its = (np.broadcast_to(x, differ.shape)[*index] for x in (lengths, theirs))
            shown = [dim if n > 1 else None for dim, n in zip(dims, differ.shape, strict=False)]
            where = place(shown, (0,) * len(index), index, frame.labels.indexes)
            raise ValueError(
                f"{name}{where} has {ours} entries and {other} has {its}. Give each row the same "
                "classes on both sides, and a padded matrix its class_mask."
            )
        lengths = np.maximum(lengths, theirs)
    return Labelled("lengths", lengths[..., None], dims)
