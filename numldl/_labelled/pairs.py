"""Reading a target and a prediction, with all that goes along their rows. Nothing is changed."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from .._kernels.graph.kinds import KINDS
from .._kernels.rowwise.labels import Lookup
from . import classes as scales
from .align import joined
from .arrays import (
    NO_LABELS,
    Array,
    Data,
    Dims,
    Labelled,
    Source,
    as_numbers,
    computed,
    is_lazy,
    require_dims,
)
from .blocks import Part, reduce_blocks
from .containers import is_models, read
from .factorize import factorized
from .groups import By, read_groups
from .matching import as_index, positions_in
from .outlines import Asked, Given, outline
from .reader import Reader
from .results import Axis
from .roles import Roles, decide, reduced_axes
from .scale import Classes, Scale, declared, numbered
from .several import common_keys
from .single import read_along

_NO_SLICES = Lookup()
MOST_GUESSED = 256  # classes


class Along(NamedTuple):
    """The keywords that hold data."""

    classes: Classes = None
    weights: Data | None = None
    where: Data | None = None
    by: By | None = None
    ignore_index: Hashable | None = None
    reference: tuple[Data, str | None] | None = None  # a second prediction, and its kind
    scan: Literal["all", "some", "none"] = "all"  # of two vectors of labels, to find their classes


class Pair(NamedTuple):
    """`arrays` are the two sides and the reader's extras, with the `dims` and one more axis.

    That axis holds the classes. It has length 1 for the rest, as has any dim that an array lacks.
    """

    arrays: list[Array]
    reader: Reader


class Reading(NamedTuple):
    pairs: list[Pair]  # one, or one for each entry of a first dim `model`
    dims: Dims
    reduced: tuple[int, ...]  # axes
    class_dim: Hashable
    scale: Scale
    frame: Labelled  # has the labels of all
    slices: Axis | None
    reference: tuple[Array, Source] | None

    @property
    def kept(self) -> Dims:
        return tuple([dim for i, dim in enumerate(self.dims) if i not in self.reduced])


def read_pairs(
    names: tuple[str, str], target: Data, pred: Data, given: Given, along: Along, asked: Asked
) -> Reading:
    models, sides = _members(names, target, pred, given)
    roles = [decide(outline(a, given[0]), outline(b, given[1]), given, asked) for a, b in sides]
    if along.reference is not None:  # it is read as one more pair, with the first one's target
        (other, kind), first = along.reference, sides[0][0]
        sides = [*sides, (first, read(other, "reference", absent_as(kind)))]
        own_given = given._replace(
            target_kind=roles[0].kinds[0], pred_kind=kind, class_dim=given.class_dim
        )
        roles.append(
            decide(outline(first, own_given[0]), outline(sides[-1][1], kind), own_given, asked)
        )
        require_dims(roles[-1].rows, roles[0].rows, "reference")
    kinds = [kind for own in roles for kind in own.kinds]
    members = [
        shaped(x, kind, dims)
        for pair, own in zip(sides, roles, strict=True)
        for x, kind, dims in zip(pair, own.kinds, own.dims, strict=True)
    ]
    _, class_dim, _, dims, samples = roles[0]
    if models is not None:
        _check_models(names, models, roles, members)
    members = [
        x if x.labels is NO_LABELS or KINDS[kind].per_row else x.deferring()
        for x, kind in zip(members, kinds, strict=True)
    ]
    frame, members = joined(members, class_dim)
    scale, members = settle_columns(members, kinds, class_dim, along.classes, asked)
    members = [x.done_deferring() for x in members]
    if models is not None:
        indexes = {"model": as_index(models), **frame.labels.indexes}
        frame = frame._replace(
            data=np.broadcast_to(0, (len(models), *frame.data.shape)),
            dims=("model", *frame.dims),
            labels=frame.labels._replace(indexes=indexes),
        )
        dims = ("model", *dims)
    reduced = reduced_axes(given.dim, dims, samples)

    extras: dict[str, Labelled] = {}
    groups = None
    if along.weights is not None or along.where is not None or along.by is not None:
        over = tuple([dims[i] for i in reduced])
        if along.weights is not None:
            extras["weights"] = as_numbers(read_along(along.weights, "weights", frame, over, dims))
        if along.where is not None:
            extras["where"] = as_numbers(read_along(along.where, "where", frame, samples, dims))
        if along.by is not None:
            groups = read_groups(along.by, frame, over, dims)
            extras["slices"] = groups.keys

    everything, pairs = (*dims, class_dim), []
    shared = [x.arranged(everything) for x in extras.values()]
    for i in range(len(sides)):
        a, b = members[2 * i : 2 * i + 2]
        own = shared if models is None else [x[i % len(x) :][:1] for x in shared]
        arrays = [a.arranged(everything), b.arranged(everything), *own]
        # Lazy tasks report positions: shipping every label to each of them would cost too much.
        bare = frame.labels is NO_LABELS or any(map(is_lazy, arrays))
        reader = Reader(
            (a.source(kinds[2 * i]), b.source(kinds[2 * i + 1])),
            (kinds[2 * i], kinds[2 * i + 1]),
            tuple(extras),
            along.ignore_index,
            scale or numbered(0),
            _NO_SLICES if groups is None else groups.lookup,
            None if groups is None else groups.size,
            dims if models is None else (None, *dims[1:]),
            None if bare else frame.labels.indexes,
        )
        pairs.append(Pair(arrays, reader))
    if scale is None:
        if along.scan == "none":
            raise ValueError("two vectors of labels need classes=: a batch may not have them all")
        scale = _guessed(pairs) if along.scan == "some" else discovered(pairs)
        pairs = [Pair(arrays, reader._replace(scale=scale)) for arrays, reader in pairs]
    require_order(scale, asked)
    slices = None if groups is None else groups.axis
    reference = (
        None if along.reference is None else (pairs[-1].arrays[1], pairs.pop().reader.sides[1])
    )
    return Reading(pairs, dims, reduced, class_dim, scale, frame, slices, reference)


def require_order(scale: Scale, asked: Asked) -> None:
    if asked.ordinal and scale.doubt:
        raise ValueError(
            f"{asked.ordinal} measures along a scale, but {scale.doubt}. List the classes in "
            "their order with classes=."
        )


def absent_as(kind: str | None) -> float:
    """What stands for no probability."""
    return -math.inf if kind == "logits" else 0.0


def _members(
    names: tuple[str, str], target: Data, pred: Data, given: Given
) -> tuple[list[Hashable] | None, list[tuple[Labelled, Labelled]]]:
    """The models' names, if a side is a dict of them, and each one's two sides."""
    absent = absent_as(given.target_kind), absent_as(given.pred_kind)
    if not (several := list(filter(is_models, (target, pred)))):
        return None, [(read(target, names[0], absent[0]), read(pred, names[1], absent[1]))]
    models = common_keys(*several)  # type: ignore[arg-type]
    targets, preds = (
        [read(x[key], f"{name}[{key!r}]", fill) for key in models]
        if isinstance(x, Mapping) and is_models(x)
        else [read(x, name, fill)] * len(models)
        for x, name, fill in zip((target, pred), names, absent, strict=True)
    )
    return models, list(zip(targets, preds, strict=True))


def _check_models(
    names: tuple[str, str], models: list[Hashable], roles: list[Roles], members: list[Labelled]
) -> None:
    first = roles[0]
    for key, own in zip(models, roles, strict=False):
        if "model" in own.rows:
            raise ValueError("a dict gives the dim 'model', which an input has already: rename it")
        if set(own.rows) != set(first.rows) or own.class_dim != first.class_dim:
            raise ValueError(
                f"the model {models[0]!r} gives the dims {(*first.rows, first.class_dim)} and "
                f"{key!r} gives {(*own.rows, own.class_dim)}: rename them, or score them apart"
            )
    # `to_dict()` gives a dict of arrays too. Then the keys are labels of the other side.
    keys = as_index(models)
    for x in members[:2]:
        for dim, index in x.labels.indexes.items() if x.name in names else ():
            vectors = all(len(other.dims) == 1 for other in members if other.name not in names)
            if vectors and len(index) == len(keys) and (positions_in(keys, index) >= 0).all():
                raise ValueError(
                    f"the dict's keys are the {dim!r} labels of {x.name}. If it is one table, pass "
                    "pd.DataFrame(it), or its .T for a dict of rows; if it has models, rename them."
                )


def shaped(x: Labelled, kind: str, dims: Dims) -> Labelled:
    """A side with its named dims, as numbers or as labels that are quick to look up."""
    if None in dims:
        for axis in [old for old, new in zip(x.dims, dims, strict=True) if new is None]:
            x = x.without(axis)
        dims = tuple([dim for dim in dims if dim is not None])
    x = x.with_dims(dims)
    if kind != "labels":
        return as_numbers(x, halves=not KINDS[kind].per_row)
    if x.vocabulary is not None or x.data.dtype.kind in "iufb" or is_lazy(x.data):
        return x
    codes, vocabulary = factorized(x.data)
    return x._replace(data=codes, vocabulary=vocabulary)


def settle_columns(
    members: list[Labelled],
    kinds: list[str],
    class_dim: Hashable,
    classes: Classes,
    asked: Asked,
) -> tuple[Scale | None, list[Labelled]]:
    """The scale, unless it takes the labels to tell; and the members with equal columns."""
    wide = [i for i, kind in enumerate(kinds) if not KINDS[kind].per_row]
    vectors = [x for x, kind in zip(members, kinds, strict=True) if kind == "labels"]
    binary = len(wide) + len(vectors) < len(members)
    if not wide:
        if binary:
            return scales.of_positions(2, vectors, classes), members
        return scales.of_categories(vectors) if classes is None else declared(classes), members
    absent = [absent_as(kinds[i]) for i in wide]
    matrices = [members[i] for i in wide]
    # A binary side is two columns without labels, which cannot be moved.
    in_order = asked.in_order and not binary
    scale, matrices = scales.of_columns(matrices, absent, vectors, class_dim, classes, in_order)
    if binary:
        scale, matrices = scales.beside_binary(scale, matrices, class_dim, classes)
    members = list(members)
    for i, x in zip(wide, matrices, strict=True):
        members[i] = x
    return scale, members


def discovered(pairs: Sequence[Pair]) -> Scale:
    """The labels that occur. For lazy labels this takes a pass over them."""
    return scales.of_labels(_labels_in(pairs))


def _guessed(pairs: Sequence[Pair]) -> Scale:
    """The labels of some evenly spaced rows, if they are so few as to be likely all."""
    step = (len(pairs[0].arrays[0]) >> 13) | 1
    found = _labels_in([Pair([x[::step] for x in arrays], reader) for arrays, reader in pairs])
    many = len(set().union(*(own for _, own in found))) > MOST_GUESSED
    return discovered(pairs) if many else scales.of_labels(found)


def _labels_in(pairs: Sequence[Pair]) -> list[tuple[str, list[Hashable]]]:
    parts = [Part(reader.labels, arrays) for arrays, reader in pairs]
    axes = tuple(range(pairs[0].arrays[0].ndim - 1))
    found = reduce_blocks(parts, axes, _union, lambda x: np.array(x, object), (), object)
    return [(name, list(own)) for name, own in computed(found).item().items()]


def _union(a: dict[str, set[Hashable]], b: dict[str, set[Hashable]]) -> dict[str, set[Hashable]]:
    return {name: a.get(name, set()) | b.get(name, set()) for name in a | b}
