"""Settling which classes a comparison has, and in which order its scale puts them."""

import re
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from .._blocks import DuckArray
from .._packed import MISSING, PackedMatrix, is_packed
from .align import reordering, require_equal_sizes, two_orders_error
from .arrays import NO_LABELS, AxisLabels, Labelled, absent_as
from .indexes import as_index, few, is_ordered, plain, positions_in, same, sorts_by_nature
from .keywords import BINARY_KINDS, Keywords
from .kinds import MetricNeeds
from .scale import Classes, Scale, declared_scale, is_monotonic, numbered_scale, numbers_in

_LETTER_OR_NUMBER = re.compile(r"[0-9]+(?:\.[0-9]+)?|.", re.DOTALL)

_SIZES_MEND = (
    "Unlabelled distributions need their classes last; to pass one class a sample, say that "
    "side's kind is 'labels'."
)


def match_classes(
    sides: list[Labelled], dim: Hashable, keywords: Keywords, needs: MetricNeeds
) -> tuple[Scale | None, list[Labelled]]:
    """The scale, and the sides with equal columns. Two vectors of labels may not tell the scale."""
    given = None if keywords.classes is None else declared_scale(keywords.classes)
    earlier = keywords.earlier_classes
    if given is not None and given.names_by_id is not None:
        sides = [_with_named_columns(x, dim, given) for x in sides]
    matrices = [x for x in sides if not x.per_row]
    vectors = [x for x in sides if x.kind == "labels"]
    kinds = {x.kind for x in sides}
    binary = bool(kinds & BINARY_KINDS) or ("scores" in kinds and needs.some_take("ranks"))
    classes = given
    if given is None and earlier is not None and _may_follow(earlier, matrices, dim):
        classes = earlier

    widths = {x.size(dim) for x in matrices}
    unlabelled = all(x.labels is NO_LABELS and not x.ordered for x in sides)
    if unlabelled and classes is None and not binary and len(widths) == 1 and 0 not in widths:
        scale: Scale | None = numbered_scale(widths.pop())
    elif matrices:
        # A binary side is two columns without labels, which cannot be moved.
        in_order = needs.in_order and not binary
        scale, matrices = _match_columns(matrices, vectors, dim, classes, in_order)
        if binary:
            scale, matrices = _beside_binary(scale, matrices, dim, given)
        moved = iter(matrices)
        sides = [x if x.per_row else next(moved) for x in sides]
    elif binary:
        scale = scale_of_positions(2, vectors, classes)
    elif not vectors:  # scores on both sides need no classes, so any will do
        scale = numbered_scale(2)
    else:
        scale = classes or scale_of_categories(vectors)

    if scale is None:
        return None, sides
    if given is not None:
        scale = scale.with_ids(given.names_by_id)
    if earlier is not None and earlier.equals(scale):
        return earlier, sides  # sums of the very same scale merge at once
    return scale, sides


def _with_named_columns(x: Labelled, dim: Hashable, classes: Scale) -> Labelled:
    """Columns that are labelled by their ids take their names."""
    columns = x.labels.indexes.get(dim)
    if x.per_row or columns is None or plain(columns).dtype.kind not in "iuf":
        return x
    names = as_index([classes.as_name(label) for label in columns.tolist()])
    return x._replace(labels=x.labels._replace(indexes={**x.labels.indexes, dim: names}))


def _may_follow(earlier: Scale, matrices: Sequence[Labelled], dim: Hashable) -> bool:
    """Whether labelled columns are the earlier classes in some order. Dicts may lack some."""
    labelled = [x for x in matrices if dim in x.labels.indexes]
    if not labelled or not earlier.index.is_unique:
        return False
    first = labelled[0]
    columns = first.labels.indexes[dim]
    complete = len(columns) == earlier.size or first.holder == "records"
    if not (complete and (positions_in(earlier.index, columns) >= 0).all()):
        return False
    # Beside unlabelled columns, the earlier classes must not settle an order that is in doubt.
    return len(labelled) == len(matrices) or _order_is_plain(first, dim)


def require_order(scale: Scale, needs: MetricNeeds) -> None:
    if needs.ordinal and scale.doubt:
        raise ValueError(
            f"{needs.ordinal} measures along a scale, but {scale.doubt}. List the classes in "
            "their order with classes=."
        )
    if needs.stepping and scale.gappy:
        raise ValueError(
            f"{needs.stepping} counts steps, and the classes {few(scale.index, 8)} could be one "
            "step apart, or as far as their values. For the first, list them in classes=. For the "
            "second, add the absent ones as columns without probability."
        )


def _match_columns(
    matrices: Sequence[Labelled],
    vectors: Sequence[Labelled],
    dim: Hashable,
    classes: Classes,
    in_order: bool,
) -> tuple[Scale, list[Labelled]]:
    """The classes of the sides that hold distributions, and those sides with equal columns.

    `vectors` are the sides that hold labels. With `in_order`, the columns follow the scale.
    """
    given = None if classes is None else declared_scale(classes)
    if any(x.holder == "records" for x in matrices):
        matrices = _complete_dicts(matrices, dim, given)
    labelled = [x for x in matrices if dim in x.labels.indexes]
    for x in matrices:
        if not (labelled and dim in x.labels.indexes):
            require_equal_sizes(labelled[0] if labelled else matrices[0], x, dim, _SIZES_MEND)
        if x.size(dim) == 0:
            raise ValueError(f"{x.name} has no classes: its shape is {x.data.shape}")
    if not labelled:
        scale = scale_of_positions(matrices[0].size(dim), vectors, classes)
        order = scale.ascending if in_order else None
        if order is None:
            return scale, list(matrices)
        return _reorder_scale(scale, order), [x.take(dim, order) for x in matrices]

    first = labelled[0]
    columns = first.labels.indexes[dim]
    orders = [_order(first, x, dim) for x in matrices]
    if given is not None:
        listed = Labelled("classes", first.data, first.dims, AxisLabels({dim: given.index}))
        _order(listed, first, dim)  # they must be the same classes
    if len(labelled) < len(matrices):
        _check_unlabelled(matrices, orders, first, dim, given)
        if given is not None:  # it names the unlabelled columns, so the others follow it
            matrices = [_reorder(x, dim, _order(listed, x, dim)) for x in matrices]
            columns = given.index
            orders = [None] * len(matrices)
    scale = Scale(len(columns), columns)
    if in_order:
        claims = [x.vocabulary for x in vectors if x.ordered]
        indexes = [x.labels.indexes[dim] for x in labelled]
        claims += [index.categories for index in indexes if is_ordered(index)]
        scale, ranking = _scale_of_columns(
            columns, given, claims, _disagreement(matrices, orders, dim)
        )
        if ranking is not None:
            orders = [ranking if order is None else order[ranking] for order in orders]
    return scale, [_reorder(x, dim, order) for x, order in zip(matrices, orders, strict=True)]


def _reorder(x: Labelled, dim: Hashable, order: np.ndarray | None) -> Labelled:
    return x if order is None or (order == np.arange(len(order))).all() else x.take(dim, order)


def _order(first: Labelled, x: Labelled, dim: Hashable) -> np.ndarray | None:
    """The positions that give `x` the classes of `first`, unless it has no labels or needs none."""
    wanted = first.labels.indexes[dim]
    given = x.labels.indexes.get(dim)
    if given is None or same(wanted, given):
        return None
    return reordering(first, wanted, x, given, dim, classes=True)


def _check_unlabelled(
    matrices: Sequence[Labelled],
    orders: list[np.ndarray | None],
    first: Labelled,
    dim: Hashable,
    given: Scale | None,
) -> None:
    """A side without class labels takes those of the others, if they give one order."""
    bare = next(x for x in matrices if dim not in x.labels.indexes)
    reordered = given is not None and not same(given.index, first.labels.indexes[dim])
    if reordered and _order_is_plain(first, dim):
        raise ValueError(
            f"classes has another order than the columns of {first.name}, so those of {bare.name} "
            f"could follow either. Label the columns of {bare.name}, or put {first.name} in the "
            "order of classes."
        )
    if dim in first.labels.unordered and given is None:
        raise ValueError(
            f"the rows or members of {first.name} list their classes in different orders, and "
            f"{bare.name} has no labels. Name its columns with classes=, or label it."
        )
    if given is None and not _order_is_plain(first, dim):
        raise ValueError(
            f"{first.name} has the classes {few(first.labels.indexes[dim])}, and {bare.name} has "
            f"no labels, so its columns could be in that order or in another. Name them with "
            f"classes=, or label {bare.name}."
        )
    for x, order in zip(matrices, orders, strict=True):
        if order is not None and bare is matrices[0] and given is None:
            raise two_orders_error(bare, first.name, x.name, dim)


def _order_is_plain(x: Labelled, dim: Hashable) -> bool:
    """Whether anyone would put unlabelled columns in the order of these labels.

    That holds for rising numbers and a table's text columns. A dict or `value_counts` has its keys
    in the order in which they came up.
    """
    labels = x.labels.indexes[dim]
    if plain(labels).dtype.kind in "iufbmM":
        return bool(plain(labels).is_monotonic_increasing)
    return x.holder != "records" and (x.named or len(x.dims) > 1)


def _disagreement(
    matrices: Sequence[Labelled], orders: list[np.ndarray | None], dim: Hashable
) -> str | None:
    """Why the columns give no scale. Reversing one changes no distance, so that is no reason."""
    speaking = [
        (x, np.arange(x.size(dim)) if order is None else order)
        for x, order in zip(matrices, orders, strict=True)
        if dim in x.labels.indexes and dim not in x.labels.unordered
    ]
    if not speaking or dim in matrices[0].labels.unordered:
        return f"{matrices[0].name} and the others list their classes in no one order"
    for x, order in speaking[1:]:
        if not is_monotonic(order[np.argsort(speaking[0][1])]):
            return f"{speaking[0][0].name} and {x.name} have their classes in different orders"
    return None


def _scale_of_columns(
    columns: pd.Index, given: Scale | None, claims: list[pd.Index], doubt: str | None
) -> tuple[Scale, np.ndarray | None]:
    """The scale of labelled columns, and the positions that put them in its order."""
    if given is not None or claims:
        return _in_stated_order(columns, given, claims)
    numbers = numbers_in(columns)
    if numbers is None and not sorts_by_nature(columns):
        # Two classes have the same distances in either order.
        doubt = (doubt or _why_merely_sorted(columns)) if len(columns) > 2 else None
        return Scale(len(columns), columns, None, doubt), None
    order = columns.argsort() if numbers is None else np.argsort(numbers, kind="stable")
    gappy = False
    if numbers is not None and (numbers % 1 == 0).all():
        gaps = np.diff(numbers[order])
        gappy = bool((gaps != gaps[:1]).any())
    if (order[1:] > order[:-1]).all():
        return Scale(len(columns), columns, gappy=gappy), None
    return Scale(len(columns), columns[order], gappy=gappy), order


def _in_stated_order(
    columns: pd.Index, given: Scale | None, claims: list[pd.Index]
) -> tuple[Scale, np.ndarray]:
    """The order is that of `classes=`, or else that which ordered categories claim."""
    whole, doubt = _longest_claim(claims) if given is None else (given.index, None)
    places = positions_in(whole, columns)
    if (places < 0).any():
        doubt = f"the ordered categories lack the classes {few(columns[places < 0])}"
    order = np.argsort(places, kind="stable")
    steps = places if given is None else given.steps[places]
    scale = Scale(len(columns), columns[order], steps[order], doubt)
    by_value = scale.ascending
    if by_value is None:
        return scale, order
    return _reorder_scale(scale, by_value), order[by_value]


def _why_merely_sorted(columns: pd.Index) -> str | None:
    """Why words give no scale if they are in alphabetical order, as most tools leave them."""
    words = columns.tolist()
    if not all(isinstance(word, str) for word in words):
        return None
    if not any(words == sorted(words, key=key) for key in (str, str.casefold)):
        return None
    # Names such as grade_1 and grade_2 differ in only one letter or number, which orders them.
    parts = [_LETTER_OR_NUMBER.findall(word) for word in words]
    if len(set(map(len, parts))) == 1:
        differing = [found for found in zip(*parts, strict=True) if len(set(found)) > 1]
        if len(differing) == 1:
            numbers = numbers_in(as_index(differing[0]))
            if numbers is None or is_monotonic(numbers):
                return None
    return f"the classes {few(columns)} are merely in alphabetical order"


def _reorder_scale(scale: Scale, order: np.ndarray) -> Scale:
    return Scale(scale.size, scale.index[order], scale.steps[order], scale.doubt)


def _longest_claim(claims: Sequence[pd.Index]) -> tuple[pd.Index, str | None]:
    """The longest of some ordered categories, and what stands against it as the scale."""
    whole = max(claims, key=len)
    for other in claims:
        steps = positions_in(whole, other)
        if (steps < 0).any() or not is_monotonic(steps):
            return whole, f"the ordered categories {few(whole)} and {few(other)} disagree"
    return whole, None


def _complete_dicts(
    matrices: Sequence[Labelled], dim: Hashable, given: Scale | None
) -> list[Labelled]:
    """Dicts with a column for every class, in the others' order if they have none of their own."""
    indexes = [(x.holder, x.labels.indexes[dim]) for x in matrices if dim in x.labels.indexes]
    fixed = [index for holder, index in indexes if holder != "records"]
    if given is not None or fixed:
        whole = fixed[0] if fixed else given.index  # type: ignore[union-attr]
    else:
        keys = (key for _, index in indexes for key in index.tolist())
        whole = as_index(list(dict.fromkeys(keys)))
    results = []
    for x in matrices:
        present = x.labels.indexes.get(dim)
        lacking = present is not None and (len(present) < len(whole) or dim in x.labels.unordered)
        if x.holder == "records" and lacking and (positions_in(whole, present) >= 0).all():
            data = _spread_columns(
                x.data, positions_in(whole, present), len(whole), absent_as(x.kind)
            )
            unordered = frozenset([dim] if given is None and not fixed else [])
            labels = x.labels._replace(
                indexes={**x.labels.indexes, dim: whole}, unordered=unordered
            )
            x = x._replace(data=data, labels=labels)
        results.append(x)
    return results


def _spread_columns(x: DuckArray, positions: np.ndarray, width: int, fill: float) -> DuckArray:
    """Spread a matrix's columns over these positions of a wider one."""
    if is_packed(x):
        return x.sparse(positions[x.columns], width, fill)
    if len(positions) == width:
        return x.take(np.argsort(positions), -1).astype(np.float64, copy=False)
    rows = PackedMatrix.of(x.astype(np.float64))
    rows.lengths[np.isnan(x).all(-1) & (x.shape[-1] > 0)] = MISSING
    return rows.sparse(np.tile(positions, rows.lengths.size), width, fill).simplified()


def scale_of_positions(size: int, vectors: Sequence[Labelled], classes: Classes) -> Scale:
    """The classes of `size` columns that have no labels."""
    if classes is not None:
        return declared_scale(classes, size)
    for x in vectors:
        if x.ordered and x.vocabulary is not None and len(x.vocabulary) == size:
            if not x.vocabulary.is_monotonic_increasing:
                raise ValueError(
                    f"{x.name} has the ordered categories {few(x.vocabulary, 8)}, but the other "
                    "side has no class labels, and could be in that order or in sorted order, as "
                    "scikit-learn's is. Label it, or give its order as classes=."
                )
            return declared_scale(x.vocabulary)
    return numbered_scale(size)


def _beside_binary(
    scale: Scale, matrices: list[Labelled], dim: Hashable, classes: Classes
) -> tuple[Scale, list[Labelled]]:
    """Two columns in the order that makes the second the class that a binary side speaks of."""
    if scale.size != 2:
        raise ValueError(
            f"one number a sample is for two classes, but {matrices[0].name} has {scale.size}"
        )
    if scale.labels is None:
        return scale, matrices
    numbers = numbers_in(scale.labels)
    if classes is None and numbers is None:
        raise ValueError(
            f"the binary side could be the probability of either of {few(scale.labels)}: list "
            "them in classes=, with that one second"
        )
    if classes is None:
        order = np.argsort(np.asarray(numbers))
    else:
        order = positions_in(scale.index, declared_scale(classes).index)
    if order[0] == 0:
        return scale, matrices
    return Scale(2, scale.labels[order]), [x.take(dim, order) for x in matrices]


def scale_of_categories(vectors: Sequence[Labelled]) -> Scale | None:
    claims = [x.vocabulary for x in vectors if x.ordered]
    if not claims:
        return None
    whole, doubt = _longest_claim(claims)
    return Scale(len(whole), whole, None, doubt)
