"""From single votes to counts."""

from collections.abc import Iterable

import numpy as np
import xarray as xr

from .._checks import fits_in_memory
from .._input.arrays import Data, Labelled, RowLabels
from .._input.classes import of_categories
from .._input.containers import read
from .._input.scale import Scale, declared, numbers_in
from .._input.single import read_along
from .._kernels.rowwise.labels import tally
from .._output.results import axis, labelled_result
from ..scoring.run import faults
from ..scoring.run.groups import distinct


def count_votes(
    item: Data, label: Data, *, classes: Iterable[object] | None = None
) -> xr.DataArray:
    """Count each item's votes for each class, from one row a vote.

    Parameters
    ----------
    item, label : array_like or Series
        What was voted on, and the vote. A missing label is no vote. Lazy input is computed,
        because it decides the result's shape.
    classes : sequence, optional
        The classes, in order. By default ordered categories, or else the sorted labels.

    Returns
    -------
    xarray.DataArray
        ``(sample, class)`` in int64, over the sorted items. Score it with ``target_kind="counts"``.

    Examples
    --------
    >>> count_votes(["b", "a", "b", "b"], ["yes", "no", "no", "yes"]).values
    array([[1, 0],
           [1, 2]])
    """
    items = read(item, "item")
    if len(items.dims) != 1:
        raise ValueError(
            f"item must have one entry for each vote, but has shape {items.data.shape}"
        )
    items = items if items.named else items.with_dims(("vote",))
    labels = read_along(label, "label", RowLabels(items, items.dims, items.dims))
    items, labels = items.computed(), labels.computed()
    keys, lookup, index = distinct(items._replace(ordered=False))
    rows = lookup.positions(keys).astype(np.int64, copy=False)
    if rows.min(initial=0) < 0:
        raise ValueError(
            f"item is missing at vote {rows.argmin()}: drop such votes, or name their item"
        )
    scale, votes, columns = _columns(labels, classes)
    what = f"{len(index):,} items by {scale.size:,} classes"
    fits_in_memory(8 * len(index) * scale.size, what, "Are item and label swapped?")
    counts = np.zeros((len(index), scale.size), np.int64)
    tally(rows, np.broadcast_to(votes, rows.shape), columns, counts, work=0)
    axes = [axis("sample", index), axis("class", scale.index)]
    return labelled_result(counts, ("sample", "class"), None, axes, "votes")


def _columns(
    labels: Labelled, classes: Iterable[object] | None
) -> tuple[Scale, np.ndarray, np.ndarray]:
    """The classes; each vote's number among the distinct labels, or -1; and their positions."""
    keys, lookup, found = distinct(labels._replace(ordered=False))
    scale = of_categories([labels]) if classes is None else declared(classes)
    if scale is None:
        numbers = numbers_in(found)
        scale = Scale(len(found), found if numbers is None else found[np.argsort(numbers)])
    _, among = scale.lookup(keys, found)
    table, votes = among.table[1:].astype(np.int64), lookup.positions(keys).astype(int, copy=False)
    for unknown in np.flatnonzero(table[:-1] < 0)[:1]:
        vote = int(np.argmax(votes == unknown))
        raise faults.bad_label(labels, f" at vote {vote}", labels.data[vote : vote + 1], scale)
    return scale, votes, table


def whole_votes(counts: np.ndarray) -> np.ndarray:
    """Checked counts, in which an item that is missing has no votes."""
    if counts.dtype.kind == "f" and (gaps := np.isnan(counts)).any():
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
