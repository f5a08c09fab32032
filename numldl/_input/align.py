"""Matching arguments by label. xarray's own alignment would drop what does not match."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from .arrays import NO_LABELS, SORTED, AxisLabels, Dims, Labelled
from .indexes import as_index, few, plain, positions_in, same

_NO_FIELDS = np.dtype([])


def align_to(x: Labelled, frame: Labelled, dims: Dims) -> Labelled:
    """Put `x` in the order of `frame` along `dims`."""
    for dim in dims:
        if (positions := _order(x, frame, dim)) is not None:
            x = x.take(dim, positions, frame.labels.indexes.get(dim))
    return x


def align_all(
    members: Sequence[Labelled], skip: Hashable = None
) -> tuple[Labelled, list[Labelled]]:
    """A frame with all their labels and dims, and each member in its order, except along `skip`.

    The first member that labels a dim gives its order. One without labels there goes by position,
    which needs a single order among the rest, or else the very first member's.
    """
    frame = members[0]
    form = frame.dims, frame.data.shape
    if all(x.labels is NO_LABELS and (x.dims, x.data.shape) == form for x in members):
        return frame, list(members)
    for x in members:
        _refuse_unlabelled_beside(x, members, skip)
    results = [frame]
    for x in members[1:]:
        moved = set()
        for dim in x.dims:
            if dim == skip or dim not in frame.dims:
                continue
            order = _order(x, frame, dim)
            if order is not None:
                _require_labels(members[0], frame, x, dim)
                x = x.take(dim, order, frame.labels.indexes.get(dim))
                moved.add(dim)
        results.append(x)
        frame = _extend_frame(frame, x, moved, skip)
    return frame, results


def _refuse_unlabelled_beside(x: Labelled, members: Sequence[Labelled], skip: Hashable) -> None:
    """Where the labels of `x` came in no one order, nothing can follow it by position."""
    for dim in x.labels.unordered:
        for other in members:
            if dim != skip and dim in other.dims and not _identity(other, dim):
                refuse_beside_sorted(other, x, dim)
                raise two_orders_error(other, f"{x.name}[0]", "the rest", dim)


def _extend_frame(frame: Labelled, x: Labelled, moved: set[Hashable], skip: Hashable) -> Labelled:
    """A frame that also has the labels and dims of `x`, which has been `moved` along some."""
    labels = merge_labels(frame.labels, x.labels, skip)
    if moved:
        labels = labels._replace(unordered=labels.unordered | moved)
    wider = len(set(x.dims) - {skip}) > len(set(frame.dims) - {skip})
    if not wider and labels is frame.labels:
        return frame
    speaker = x if frame.labels is NO_LABELS else frame  # whose name goes into messages
    widest = x if wider else frame
    return Labelled(speaker.name, widest.data, widest.dims, labels, speaker.holder)


def _require_labels(first: Labelled, frame: Labelled, x: Labelled, dim: Hashable) -> None:
    if dim in first.dims and not _identity(first, dim):
        raise two_orders_error(first, frame.name, x.name, dim)


def refuse_beside_sorted(unlabelled: Labelled, x: Labelled, dim: Hashable) -> None:
    if SORTED in x.labels.attrs.get(dim, ()):
        raise ValueError(
            f"count_votes has sorted the items of {x.name}, and {unlabelled.name} has no labels, "
            "so it could be in that order or in the order of the votes. Label it, as a DataFrame "
            f"or a Series, or if it is sorted too, use .drop_vars({dim!r}) on {x.name}."
        )


def two_orders_error(unlabelled: Labelled, one: str, other: str, dim: Hashable) -> ValueError:
    return ValueError(
        f"{one} and {other} have their {dim!r} labels in different orders, and {unlabelled.name} "
        f"has none, so it could follow either. Label {unlabelled.name}, as a DataFrame or a "
        "DataArray, or put the others in its order."
    )


def merge_labels(first: AxisLabels, second: AxisLabels, skip: Hashable = None) -> AxisLabels:
    """The labels of two aligned arguments, less the coordinates on which they visibly disagree."""
    if second is NO_LABELS or first is NO_LABELS:
        return first if second is NO_LABELS else second
    coords = {**second.coords, **first.coords}
    for name in first.coords.keys() & second.coords.keys():
        ours, theirs = first.coords[name], second.coords[name]
        if skip in ours.dims or not (ours.chunks or theirs.chunks or ours.equals(theirs)):
            del coords[name]
    return AxisLabels(
        {**second.indexes, **first.indexes},
        coords,
        tuple([key for key in dict.fromkeys(first.keys + second.keys) if key in coords]),
        {**second.attrs, **first.attrs},
        first.unordered | second.unordered,
    )


def only_along(frame: Labelled, dims: Dims) -> Labelled:
    """The labels of these dims alone, with none of the values."""
    labels = frame.labels
    if labels is not NO_LABELS:
        indexes = {dim: index for dim, index in labels.indexes.items() if dim in dims}
        coords = {name: x for name, x in labels.coords.items() if set(x.dims) <= set(dims)}
        keys = tuple([key for key in labels.keys if key in coords])
        labels = AxisLabels(indexes, coords, keys, labels.attrs) if indexes or coords else NO_LABELS
    return Labelled(
        frame.name, shape_only([frame.size(d) for d in dims]), dims, labels, frame.holder
    )


def shape_only(shape: Sequence[int]) -> np.ndarray:
    """An array whose entries take no memory."""
    return np.empty(shape, _NO_FIELDS)


def _order(x: Labelled, frame: Labelled, dim: Hashable) -> np.ndarray | None:
    """The positions that put `x` in the order of `frame`, or None if it is in that order."""
    wanted, given = frame.labels.indexes.get(dim), x.labels.indexes.get(dim)
    have_coords = bool(frame.labels.coords or x.labels.coords)
    if have_coords or isinstance(wanted, pd.MultiIndex) or isinstance(given, pd.MultiIndex):
        wanted, given = _common_keys(frame, x, dim)
    positions = None
    if wanted is None or given is None:
        require_equal_sizes(frame, x, dim)
    elif not same(wanted, given):
        positions = reordering(frame, wanted, x, given, dim)
    if have_coords:
        _check_other_coords(frame, x, dim, positions, wanted is not None and given is not None)
    return positions


def require_equal_sizes(first: Labelled, second: Labelled, dim: Hashable, mend: str = "") -> None:
    if first.size(dim) != second.size(dim):
        raise ValueError(
            f"{first.name} has {first.size(dim)} entries along {dim!r} and {second.name} has "
            f"{second.size(dim)} (shapes {first.data.shape} and {second.data.shape}). "
            + (mend or "Each needs one row for each sample, with any classes last.")
        )


def level_names(index: pd.Index, dim: Hashable) -> list[Hashable]:
    if index.nlevels == 1:
        return [dim if index.name is None else index.name]
    return [f"{dim}_level_{i}" if name is None else name for i, name in enumerate(index.names)]


def _identity(x: Labelled, dim: Hashable) -> list[Hashable]:
    """The names of the labels that tell the entries along a dim apart."""
    if dim in x.labels.indexes:
        return level_names(x.labels.indexes[dim], dim)
    return [key for key in x.labels.keys if x.labels.coords[key].dims == (dim,)]


def vector_names(x: Labelled, dim: Hashable) -> list[Hashable]:
    """The names of all the labels along a dim."""
    coords = [name for name, c in x.labels.coords.items() if c.dims == (dim,) and not c.chunks]
    return coords + (_identity(x, dim) if dim in x.labels.indexes else [])


def labels_named(x: Labelled, dim: Hashable, name: Hashable) -> pd.Index:
    if name in x.labels.coords:
        return as_index(x.labels.coords[name].values)
    index = x.labels.indexes[dim]
    return index.get_level_values(level_names(index, dim).index(name))


def _key(x: Labelled, dim: Hashable, names: list[Hashable]) -> pd.Index | None:
    if dim in x.labels.indexes and names == _identity(x, dim):
        return x.labels.indexes[dim]
    levels = [labels_named(x, dim, name) for name in names]
    if not levels:
        return None
    return levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)


def identifying_index(x: Labelled, dim: Hashable) -> pd.Index | None:
    return _key(x, dim, _identity(x, dim))


def _common_keys(
    first: Labelled, second: Labelled, dim: Hashable
) -> tuple[pd.Index | None, pd.Index | None]:
    """What to match by: labels of the same names if both have them, or else each one's identity."""
    ours, theirs = _identity(first, dim), _identity(second, dim)
    shared = set(vector_names(first, dim)) & set(vector_names(second, dim))
    for names in (ours, theirs):
        if names and shared.issuperset(names):
            return _key(first, dim, names), _key(second, dim, names)
    if any(name in theirs and theirs.index(name) != i for i, name in enumerate(ours)):
        raise ValueError(
            f"{first.name} has the index levels {ours} and {second.name} has {theirs}: give the "
            "levels that mean the same the same names"
        )
    return _key(first, dim, ours), _key(second, dim, theirs)


def _check_other_coords(
    frame: Labelled, x: Labelled, dim: Hashable, positions: np.ndarray | None, matched: bool
) -> None:
    """Refuse labels that would put the entries in another order than the one that was found."""
    for name in set(vector_names(frame, dim)) & set(vector_names(x, dim)):
        is_key = name in frame.labels.keys or name in x.labels.keys
        if matched and not is_key:
            continue
        ours, theirs = labels_named(frame, dim, name), labels_named(x, dim, name)
        theirs = theirs if positions is None else theirs[positions]
        if same(ours, theirs):
            continue
        if is_key:
            raise ValueError(
                f"{frame.name} and {x.name} pair their {dim!r} entries differently by {name!r} "
                "than by their other index: remove the one that is wrong with .drop_vars()"
            )
        if plain(ours).sort_values().equals(plain(theirs).sort_values()):
            raise ValueError(
                f"{frame.name} and {x.name} have the coordinate {name!r} in different orders. To "
                f"match them by it, use .set_xindex({name!r}); to go by position, use "
                f".drop_vars({name!r})."
            )


def reordering(
    first: Labelled,
    wanted: pd.Index,
    second: Labelled,
    given: pd.Index,
    dim: Hashable,
    classes: bool = False,
) -> np.ndarray:
    """Where each wanted label is among the given ones, which must be the same set."""
    for x, index in ((first, wanted), (second, given)):
        if not index.is_unique:
            raise ValueError(
                f"{x.name} repeats the {dim!r} labels {few(index[index.duplicated()].unique())}, "
                f"so it cannot be matched by label. Make them unique, or give {first.name} and "
                f"{second.name} the same index."
            )
    positions = positions_in(given, wanted)
    if len(wanted) == len(given) and (positions >= 0).all():
        return positions
    only_first = wanted[positions < 0]
    only_second = given.delete(positions[positions >= 0])
    lacking, extra = (second, first) if len(only_first) else (first, second)
    if classes:
        mend = _ADD_CLASSES.get(lacking.holder, "add those to {name}")
        mend = "If a class is absent because it has no probability, " + mend
    elif first.holder == second.holder and first.holder in _SHARE_BOTH:
        mend = "To use just the shared ones, call " + _SHARE_BOTH[first.holder]
    else:
        select = ".sel({{{dim!r}: labels}})" if extra.named else ".loc[labels]"
        mend = "To use just the shared ones, select them from {extra} with " + select
    mend = mend.format(name=lacking.name, extra=extra.name, dim=dim, a=first.name, b=second.name)
    raise ValueError(
        f"{first.name} and {second.name} have different {dim!r} labels: only {first.name} has "
        f"{few(only_first)}, and only {second.name} has {few(only_second)}. Rename labels that "
        f"mean the same. {mend}. To go by position, pass np.asarray({second.name})."
    )


_ADD_CLASSES = {
    "pandas": "use {name}.reindex(columns=classes, fill_value=0), with -inf for logits",
    "xarray": "use {name}.reindex({{{dim!r}: classes}}, fill_value=0), with -inf for logits",
    "table": "give {name} a column of zeros for it, or of -inf for logits",
}
_SHARE_BOTH = {
    "pandas": '{a}.align({b}, join="inner", axis=0)',
    "xarray": 'xr.align({a}, {b}, join="inner")',
}
