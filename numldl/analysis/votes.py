"""From single votes, or from a sheet of ratings, to counts."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from .._checks import fits_in_memory
from .._input.arrays import SORTED, Data, Labelled, RowLabels
from .._input.classes import scale_of_categories
from .._input.containers import read
from .._input.factorize import hashable
from .._input.indexes import same, with_order
from .._input.scale import Scale, declared_scale, numbers_in
from .._input.single import read_along
from .._input.text import refuse_listed_text
from .._kernels.rowwise.labels import tally
from .._output.results import Axis, axis, labelled_result
from ..scoring.run import faults
from ..scoring.run.groups import number_labels
lazy from .._input.tables import as_pandas, pandas_labels


def count_votes(
    item: Data, label: Data | None = None, *, classes: Iterable[object] | None = None
) -> xr.DataArray:
    """Count each item's votes for each class, from one row a vote or from a sheet of ratings.

    Parameters
    ----------
    item, label : array_like or Series
        What was voted on, and the vote. Without ``label``, ``item`` is a table with a row for each
        item and a column for each rater. A missing label or blank text is no vote. Lazy input is
        computed, because it decides the result's shape.
    classes : sequence or dict, optional
        The classes, in order. By default ordered categories, or else the sorted labels.

    Returns
    -------
    xarray.DataArray
        ``(sample, class)`` in int64. Score it with ``target_kind="counts"``. A sheet keeps its
        rows. Single votes give the sorted items, so if that moves them, a prediction needs labels.

    Examples
    --------
    >>> count_votes(["b", "a", "b", "b"], ["yes", "no", "no", "yes"]).values
    array([[1, 0],
           [1, 2]])
    >>> count_votes([["no", "no", "yes"], ["yes", None, "yes"]]).values
    array([[2, 1],
           [0, 2]])
    """
    votes = _of_sheet(item, classes is None) if label is None else _of_single_votes(item, label)
    try:
        scale, choices, columns = _columns(votes.labels, classes)
    except ValueError as error:
        if label is not None or classes is None:
            raise
        raise ValueError(f"{error} If a column names the items, use .set_index() on it.") from None
    what = f"{votes.n_items:,} items by {scale.size:,} classes"
    fits_in_memory(8 * votes.n_items * scale.size, what, "Are item and label swapped?")
    counts = np.zeros((votes.n_items, scale.size), np.int64)
    tally(votes.rows, np.broadcast_to(choices, votes.rows.shape), columns, counts, work=0)
    names = scale.index
    if (classes is not None or votes.labels.ordered) and names.inferred_type == "string":
        names = with_order(names, names)  # so that the scale is known wherever the counts go
    axes = [*votes.axes, axis("class", names)]
    return labelled_result(counts, ("sample", "class"), None, axes, "votes")


class _Votes(NamedTuple):
    labels: Labelled  # a vector
    rows: np.ndarray  # the position of each one's item
    n_items: int
    axes: list[Axis]  # that of the items, if they have labels


def _of_single_votes(item: Data, label: Data) -> _Votes:
    items = read(item, "item")
    if len(items.dims) != 1:
        raise ValueError(
            f"item must have one entry for each vote, but has shape {items.data.shape}. For a "
            "sheet of items by raters, leave out label."
        )
    items = items if items.named else items.with_dims(("vote",))
    labels = read_along(label, "label", RowLabels(items, items.dims, items.dims))
    keys, lookup, index = number_labels(items.computed()._replace(ordered=False))
    rows = lookup.positions(keys).astype(np.int64, copy=False)
    if rows.min(initial=0) < 0:
        raise ValueError(
            f"item is missing at vote {rows.argmin()}: drop such votes, or name their item"
        )
    # Items that are numbered from 0 are the positions of a prediction's rows in any order.
    in_doubt = not same(index, pd.RangeIndex(len(index))) and _sorting_moved(rows)
    sample = axis("sample", index, attrs={SORTED: 1} if in_doubt else {})
    return _Votes(labels.computed(), rows, len(index), [sample])


def _sorting_moved(rows: np.ndarray) -> bool:
    """Whether some item's first vote comes before that of an item that is sorted before it."""
    for head in (rows[:1024], rows):  # as a rule, the first few show it
        if (np.diff(np.maximum.accumulate(head), prepend=-1) > 1).any():
            return True
    return False


def _of_sheet(table: Data, finds_classes: bool) -> _Votes:
    if isinstance(table, xr.DataArray):
        table = table.transpose(*[dim for dim in ("sample", "item") if dim in table.dims], ...)
    sheet = read(table, "item").computed()
    if len(sheet.dims) != 2:
        raise ValueError(
            "without label, item must be a table with a row for each item and a column for each "
            f"rater, but has shape {sheet.data.shape}"
        )
    n_items, n_raters = sheet.data.shape
    labels = Labelled("the sheet", sheet.data.ravel(), (0,), vocabulary=sheet.vocabulary)
    frame = table if isinstance(table, pd.DataFrame) else None
    if sheet.holder == "table" and sheet.data.dtype == object:
        frame = as_pandas(pandas_labels(table)[0], "item")
    scale = _shared_scale(frame) if isinstance(frame, pd.DataFrame) else None
    if scale is not None:
        categories = pd.Categorical(labels.decoded(), scale, ordered=True)
        labels = read(categories, "the sheet")
    if finds_classes:
        _refuse_column_of_ids(sheet)
    index = sheet.labels.indexes.get(sheet.dims[0])
    axes = [] if index is None else [axis("sample", index)]
    return _Votes(labels, np.arange(n_items).repeat(n_raters), n_items, axes)


def _shared_scale(frame: pd.DataFrame) -> pd.Index | None:
    """The ordered categories that all the raters' columns have."""
    dtypes = set(frame.dtypes)
    if len(dtypes) != 1:
        return None
    (dtype,) = dtypes
    return dtype.categories if getattr(dtype, "ordered", False) else None


def _refuse_column_of_ids(sheet: Labelled) -> None:
    """A column that says which item a row is has far more values than all the raters use."""
    head = sheet.data[:1000]
    sizes = [len(pd.unique(hashable(column))) for column in head.T]
    if len(sizes) < 2:
        return
    widest = int(np.argmax(sizes))
    others = pd.unique(hashable(np.delete(head, widest, 1).ravel()))
    if sizes[widest] > max(10, 2 * len(others)):
        column = sheet.labels.indexes.get(sheet.dims[1], range(len(sizes)))[widest]
        raise ValueError(
            f"the column {column!r} has far more values than the others, as the items' names do. "
            f"If it holds those, use .set_index({column!r}); if it is a rater's, pass classes=."
        )


def _columns(
    labels: Labelled, classes: Iterable[object] | None
) -> tuple[Scale, np.ndarray, np.ndarray]:
    """The classes; each vote's number among the distinct labels, or -1; and their positions."""
    keys, lookup, found = number_labels(labels._replace(ordered=False))
    votes = lookup.positions(keys).astype(int, copy=False)
    scale = scale_of_categories([labels]) if classes is None else declared_scale(classes)
    blank = np.array([_is_blank(x, scale) for x in found] if found.dtype.kind == "O" else [], bool)
    if blank.any():
        renumbered = np.append(np.where(blank, -1, np.cumsum(~blank) - 1), -1)
        votes, found = renumbered[np.maximum(votes, -1)], found[~blank]
    if scale is None:
        refuse_listed_text(labels.name, found)
        numbers = numbers_in(found)
        scale = Scale(len(found), found if numbers is None else found[np.argsort(numbers)])
    table = scale.positions(np.arange(len(found)), found).astype(np.int64)
    if (table < 0).any():
        vote = int(np.argmax(votes == np.argmax(table < 0)))
        raise faults.bad_label(labels, f" at vote {vote}", labels.data[vote : vote + 1], scale)
    return scale, votes, table


def _is_blank(label: object, scale: Scale | None) -> bool:
    """Blank text is how a sheet holds no vote, unless it has been listed as a class."""
    return (
        isinstance(label, str) and not label.strip() and (scale is None or label not in scale.index)
    )


def whole_votes(counts: np.ndarray) -> np.ndarray:
    """Checked counts, in which an item that is missing has no votes."""
    if counts.dtype.kind == "f" and np.isnan(counts).any():
        gaps = np.isnan(counts)
        if (gaps != gaps[..., :1]).any():
            raise ValueError(
                "counts has NaN beside numbers. If that means no votes, use .fillna(0)."
            )
        counts = np.where(gaps, 0, counts)
    whole = counts.dtype.kind != "f" or (counts == np.floor(counts)).all()
    if not (whole and counts.min(initial=0) >= 0 and float(counts.max(initial=0)) < 2**31):
        raise ValueError(
            "counts must be whole numbers of votes, and not negative. From shares, multiply by "
            "each item's number of votes and round."
        )
    return counts
