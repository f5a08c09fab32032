"""Reading two sets of rows that are to be compared in all pairs, and so are never matched."""

from collections.abc import Hashable

import xarray as xr

from .align import level_names, merge_labels
from .arrays import NO_LABELS, ONE_NUMBER_A_ROW, AxisLabels, Data, Labelled, RowLabels, absent_as
from .classes import match_classes
from .containers import read, unpack
from .dims import refuse_one_column
from .inputs import MatchedInputs, with_kind_and_dims
from .keywords import Keywords
from .kinds import MetricNeeds
from .single import read_rows


def read_crossed(X: Data, Y: Data | None, keywords: Keywords, needs: MetricNeeds) -> MatchedInputs:
    """The rows have a dim for X and another for Y, which is X itself if it is None."""
    first, second = keywords.target_kind, keywords.pred_kind
    if keywords.model_kinds:
        raise ValueError("pred_kind is a dict, so Y must be a dict of models")
    if Y is None and first and second and first != second:
        raise ValueError("without Y, X is both sides: give just one of target_kind and pred_kind")
    default = "sets" if needs.some_take("sets") else "probabilities"
    any_named = isinstance(X, xr.DataArray) or isinstance(Y, xr.DataArray)
    first = first or (second if Y is None else None) or default
    sides = [_side(X, "X", first, "target_kind", keywords.class_dim, any_named)]
    if Y is not None:
        x = sides[0]
        y = _side(Y, "Y", second or default, "pred_kind", keywords.class_dim, any_named)
        if len(x.dims) == len(y.dims) and x.named != y.named:
            x, y = (x, y.with_dims(x.dims)) if x.named else (x.with_dims(y.dims), y)
        sides = [x, y]
    columns = [side.dims[1] for side in sides if not side.per_row] or ["class"]
    if columns[0] != columns[-1]:
        raise ValueError(
            f"X has the columns {columns[0]!r} and Y has {columns[1]!r}: use .rename() or "
            ".transpose()"
        )
    scale, sides = match_classes(sides, columns[0], keywords, needs)
    x, y = unpack(sides[0]), _apart(unpack(sides[-1]), sides[0])
    frame = Labelled(x.name, x.data, x.dims, merge_labels(x.labels, y.labels, columns[0]))
    return MatchedInputs([(x, y)], RowLabels(frame, (x.dims[0], y.dims[0])), columns[0], scale)


def _side(
    given: Data, name: str, kind: str, keyword: str, last_dim: Hashable | None, any_named: bool
) -> Labelled:
    if kind in ONE_NUMBER_A_ROW:
        x = read(given, name)
        column = not x.named and x.data.shape[1:] == (1,)
        if len(x.dims) != 1 + column:
            raise ValueError(f"{name} holds {kind}, so it must be a vector, not {x.data.shape}")
        return with_kind_and_dims(x, kind, x.dims if x.named else ("sample", None)[: 1 + column])
    dims = given.dims if isinstance(given, xr.DataArray) else ()
    last = last_dim if last_dim is not None or "feature" not in dims else "feature"
    applies = dims or not any_named or type(last) is int  # a name may be that of the other's dim
    x = read_rows(given, name, last if applies else None, absent=absent_as(kind))
    if len(x.dims) != 2:
        raise ValueError(f"{name} must be a matrix, but has shape {x.data.shape}: one row is [row]")
    refuse_one_column(name, kind, keyword, x.data.shape[1])
    return x.with_dims(x.dims, kind)


def _apart(y: Labelled, x: Labelled) -> Labelled:
    """Put "other_" before the row dim and the labels of `y`, where they clash with those of `x`."""
    old = y.dims[0]
    labels = y.labels
    new = f"other_{old}" if old == x.dims[0] else old
    if labels is NO_LABELS:
        return y.with_dims((new, *y.dims[1:]))
    taken = {*x.labels.coords, *(n for d, i in x.labels.indexes.items() for n in level_names(i, d))}

    def renamed(name: Hashable) -> Hashable:
        return f"other_{name}" if name and (new != old or name in taken) else name

    index = labels.indexes.get(old)
    indexes = {} if index is None else {new: index.set_names(list(map(renamed, index.names)))}
    coords = {name: c for name, c in labels.coords.items() if not c.dims}
    for name, c in labels.coords.items():
        if c.dims == (old,):
            coords[renamed(name)] = xr.Variable((new,), c.data, c.attrs)
    keys = tuple(renamed(key) for key in labels.keys if renamed(key) in coords)
    attrs = {new: labels.attrs[old]} if old in labels.attrs else {}
    return y._replace(dims=(new, *y.dims[1:]), labels=AxisLabels(indexes, coords, keys, attrs))
