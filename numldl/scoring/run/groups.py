"""Numbering the groups that rows fall into: slices, clusters, or the units of a bootstrap."""

import copy
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from typing import NamedTuple, cast

import numpy as np
import pandas as pd
import xarray as xr
from xarray.groupers import Grouper, UniqueGrouper

from ..._blocks import Origin, is_lazy, map_blocks
from ..._input.arrays import Dims, Labelled, RowLabels
from ..._input.factorize import factorize, hashable
from ..._input.indexes import as_index
from ..._input.keywords import By
from ..._input.scale import Scale, declared_scale
from ..._input.slices import read_keys
from ..._kernels.rowwise.labels import close_integers_in
from ..._kernels.sorting import sorted_runs
from ..._lookup import UNKNOWN, Lookup

# Gives the groups of a block's rows, from its origin, its leading shape and its keys.
type Locator = Callable[[Origin, Sequence[int], np.ndarray], np.ndarray]

_NO_KEYS = Labelled("row", np.zeros((), np.int64), ())


class Grouping(NamedTuple):
    """One way to split the rows, which gives their sums one more axis."""

    dim: Hashable
    labels: pd.Index | range
    keys: Labelled = _NO_KEYS  # whole numbers along the reduced dims
    lookup: Lookup | Locator = Lookup()  # a row whose position is no label's is in no group

    @property
    def size(self) -> int:
        return len(self.labels)

    def without_data(self) -> Grouping:
        """A copy without labels and keys, which every dask task can afford to carry."""
        return Grouping(self.dim, range(len(self.labels)), _NO_KEYS, self.lookup)


def read_slices(by: By, rows: RowLabels) -> list[Grouping]:
    return [group_by(*key) for key in read_keys(by, "by", rows)]


def group_numbers(
    groupings: Sequence[Grouping],
    keys: Sequence[np.ndarray],
    origin: Origin = (),
    shape: Sequence[int] = (),
) -> np.ndarray:
    """Each row's place among the combinations of some groups, or -1 for none."""
    result = None
    for by, own_keys in zip(groupings, keys, strict=True):
        if callable(by.lookup):
            found = by.lookup(origin, shape, own_keys)
        else:
            found = _positions_below(by.size, by.lookup, own_keys)
        if result is not None:
            found = np.where((result < 0) | (found < 0), -1, result * by.size + found)
        result = found
    return np.asarray(0 if result is None else result)


def _positions_below(size: int, lookup: Lookup, keys: np.ndarray) -> np.ndarray:
    """Whole numbers, with -1 for a key that is in no group."""
    found = lookup.positions(keys)
    if not len(lookup.table) and found.min(initial=0) >= 0 and found.max(initial=0) < size:
        return found
    return np.where((found >= 0) & (found < size), found, -1).astype(np.int64)


def group_numbers_along(groupings: Sequence[Grouping], dims: Dims) -> np.ndarray:
    """Combine groupings by their own keys, which must not be lazy."""
    return group_numbers(groupings, [x.keys.arranged(dims) for x in groupings])


def group_by(name: Hashable, given: Labelled, grouper: Grouper) -> Grouping:
    wanted = getattr(grouper, "labels", None)
    if is_lazy(given.data) and wanted is None and not np.ndim(getattr(grouper, "bins", 0)):
        raise ValueError(
            "by is lazy, so its groups must be given: use by={name: BinGrouper(edges)} or "
            "UniqueGrouper(labels=...) from xarray.groupers, or compute it first."
        )
    if type(grouper) is not UniqueGrouper:
        return _by_xarray(name, given, grouper)
    if wanted is None:
        keys, lookup, labels = number_labels(given)
        return Grouping(name, labels, Labelled(given.name, keys, given.dims), lookup)
    scale = declared_scale(cast(Iterable[object], wanted))
    codes = partial(_codes, scale, given.vocabulary)
    keys = map_blocks(codes, [given.data[..., None]], 1, np.int64)[..., 0]
    return Grouping(name, scale.index, Labelled(given.name, keys, given.dims))


def _by_xarray(name: Hashable, given: Labelled, grouper: Grouper) -> Grouping:
    indexes = given.labels.indexes
    coords = {name: indexes[name]} if name in indexes else {}
    values = xr.DataArray(given.decoded(), coords, given.dims, name)
    # A grouper remembers what it was last used on, and `reset` would forget its labels too.
    encoded = copy.deepcopy(grouper).factorize(values)
    if encoded.codes.shape != given.data.shape:
        raise ValueError(
            f"by puts a sample in several groups, as overlapping seasons do: {grouper!r:.80}. "
            "Make one call for each set of groups that do not overlap."
        )
    keys = Labelled(given.name, encoded.codes.data.astype(np.int64), given.dims)
    return Grouping(encoded.codes.name, encoded.full_index, keys)


def _codes(scale: Scale, vocabulary: pd.Index | None, origin: Origin, x: np.ndarray) -> np.ndarray:
    return np.fmax(scale.positions(x, vocabulary), UNKNOWN).astype(np.int64)


def number_labels(given: Labelled) -> tuple[np.ndarray, Lookup, pd.Index]:
    """Keys, their lookup, and the sorted labels. Ordered categories keep their order."""
    keys, vocabulary = given.data, given.vocabulary
    if vocabulary is None and keys.dtype.kind in "iu":
        return _distinct_integers(keys)
    if vocabulary is None:
        keys, vocabulary = factorize(keys)
    used = np.sort(distinct_labels(keys))
    used = used[used >= 0]
    if given.ordered:
        labels = pd.CategoricalIndex(pd.Categorical.from_codes(used, vocabulary, True))
    else:
        labels = vocabulary[used]
        ranks, _ = pd.factorize(labels, sort=True)  # unlike `argsort`, it takes mixed types
        order = np.argsort(ranks)
        used, labels = used[order], labels[order]
    table = np.full(len(vocabulary) + 1, UNKNOWN)
    table[used] = np.arange(len(used))
    return keys, Lookup(0, table), labels


def _distinct_integers(keys: np.ndarray) -> tuple[np.ndarray, Lookup, pd.Index]:
    flat = hashable(keys.reshape(-1))
    close = close_integers_in(flat)
    if close is None:
        codes, found = _in_order(flat)
        return codes.reshape(keys.shape), Lookup(), as_index(found)
    labels = as_index(close)
    return *Scale(len(labels), labels).lookup(keys), labels


def _in_order(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each whole number's place among the distinct ones, and those. If they are many, it sorts."""
    few = len(keys) < 1 << 16 or len(pd.unique(keys[:: len(keys) >> 12])) < 1 << 11
    if few or max(int(keys.max()), -int(keys.min())) > 2**53:
        return pd.factorize(keys, sort=True)
    rising, order = sorted_runs(keys, np.array([0, len(keys)]))
    new = np.append(True, rising[1:] != rising[:-1])
    codes = np.empty(len(keys), np.int32)
    codes[order] = new.cumsum(dtype=np.int32) - 1
    return codes, keys[order[new]]


def distinct_labels(labels: np.ndarray) -> np.ndarray:
    """The distinct labels that are not missing."""
    flat = hashable(labels.reshape(-1))
    found = close_integers_in(flat) if flat.dtype.kind in "iuf" else None
    found = pd.unique(flat) if found is None else found
    return found if found.dtype.kind in "iub" else found[pd.notna(found)]
