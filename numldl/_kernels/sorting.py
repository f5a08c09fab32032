"""Sorting numbers together with their positions, by dealing them into ever finer buckets.

NumPy's `argsort` takes five to ten times as long, and ranking the rows is little else.
"""

import numpy as np
from numba.extending import register_jitable

from .._threads import PARALLEL_WORK, in_parts
from .jit import Kernel

NAN_KEY = 0x7FF0_0000_0000_0001  # keys from here on are those of NaN

_FEW = 12  # entries that are left to an insertion sort
_MOST_BITS = 16  # of a digit, so that its counts stay in cache
_N_BUCKETS = 512  # that a long vector is first dealt into, by a sample's quantiles


def sorted_runs(values: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sort each run `values[starts[i]:starts[i + 1]]`, and give its keys and their positions.

    The keys are integers that rise and tie as the values do, with NaN last.
    """
    values = np.ascontiguousarray(values, np.float64)
    keys, order = np.empty((2, len(values)), np.int64)
    one_long_run = len(starts) <= 2 and len(values) > PARALLEL_WORK
    if not one_long_run:
        _to_keys(values, keys, order, work=0)
        _sort(keys, order, starts, work=0)
        return keys, order
    bounds = _deal_into_buckets(values, keys, order)

    def sort_some(buckets: slice) -> None:
        _sort(keys, order, bounds[buckets.start : buckets.stop + 1], work=0)

    in_parts(sort_some, _N_BUCKETS, 32)
    return keys, order


def rows_in_order(x: np.ndarray, order: np.ndarray) -> np.ndarray:
    """`x[order]`, in threads."""
    x = np.ascontiguousarray(x)  # or else `take` would copy it for each part
    result = np.empty((len(order), *x.shape[1:]), x.dtype)

    def fill(part: slice) -> None:
        x.take(order[part], 0, result[part], "clip")

    in_parts(fill, len(order), PARALLEL_WORK)
    return result


def undo_order(x: np.ndarray, order: np.ndarray) -> np.ndarray:
    """The inverse of `rows_in_order`, for an order of all the rows."""
    result = np.empty_like(x)
    in_parts(lambda part: result.put(order[part], x[part], "clip"), len(order), PARALLEL_WORK)
    return result


def in_groups(groups: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the entries of each group below n in turn, and where each group starts.

    Entries whose group is negative are left out.
    """
    starts, order = np.zeros(n + 3, np.int64), np.empty(len(groups), np.int64)
    _in_groups(groups.astype(np.int32, copy=False), starts, order, work=0)
    return order[starts[1] :], starts[1:-1] - starts[1]


@Kernel
def _in_groups(groups: np.ndarray, starts: np.ndarray, order: np.ndarray) -> None:
    for group in groups:
        starts[np.uint64(max(group, -1) + 3)] += 1
    for i in range(1, len(starts)):
        starts[i] += starts[i - 1]
    for i, group in enumerate(groups):
        next_place = np.uint64(max(group, -1) + 2)
        order[np.uint64(starts[next_place])] = i
        starts[next_place] += 1


def _deal_into_buckets(values: np.ndarray, keys: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Fill `keys` and `order` bucket by bucket, and give the buckets' starts."""
    sample = values[:: len(values) >> 14]
    sample, _ = sorted_runs(sample, np.array([0, len(sample)]))
    low, high = sample[[len(sample) // _N_BUCKETS, -len(sample) // _N_BUCKETS]].tolist()
    shift = max((high - low).bit_length() - _MOST_BITS, 1)
    edges = (low >> shift) + np.arange(1 << _MOST_BITS)
    table = (np.searchsorted(sample >> shift, edges) * _N_BUCKETS // (len(sample) + 1)).astype("u2")
    step = -(-len(values) // 8)
    places = np.zeros((8, _N_BUCKETS), np.int64)

    def deal(keys: np.ndarray) -> None:
        def of_part(part: slice) -> None:
            how = table, low >> shift, shift, places[part.start // step]
            _deal(values[part], part.start, *how, keys, order, work=0)

        in_parts(of_part, len(values), step)

    deal(keys[:0])
    places[:] = places.T.cumsum().reshape(_N_BUCKETS, -1).T - places
    bounds = np.append(places[0], len(values))
    deal(keys)
    return bounds


@register_jitable
def _key(value: float) -> int:
    bits = np.float64(value + 0.0 if value == value else np.nan).view(np.int64)
    return int(bits ^ ((bits >> 63) & 0x7FFF_FFFF_FFFF_FFFF))


@Kernel
def _to_keys(values: np.ndarray, keys: np.ndarray, order: np.ndarray) -> None:
    for i in range(len(values)):
        keys[i] = _key(values[i])
        order[i] = i


@Kernel
def _deal(
    values: np.ndarray,
    first: int,
    table: np.ndarray,
    low: int,
    shift: int,
    places: np.ndarray,
    keys: np.ndarray,
    order: np.ndarray,
) -> None:
    """Advance each value's bucket's place, and put it there if there are `keys` to fill."""
    for i in range(len(values)):
        key = _key(values[i])
        bucket = table[np.uint64(min(max((key >> shift) - low, 0), len(table) - 1))]
        at = np.uint64(places[bucket])
        places[bucket] += 1
        if len(keys):
            keys[at], order[at] = key, first + i


@Kernel
def _sort(keys: np.ndarray, order: np.ndarray, starts: np.ndarray) -> None:
    longest = 0
    for i in range(len(starts) - 1):
        longest = max(longest, starts[i + 1] - starts[i])
    spare = np.empty((longest, 2), np.int64)
    places = np.empty(min(4 * longest, 1 << _MOST_BITS) + 1, np.uint32)
    for i in range(len(starts) - 1):
        waiting = [(starts[i], starts[i + 1])]
        while len(waiting):
            first, stop = waiting.pop()
            _split(keys[first:stop], order[first:stop], first, spare, places, waiting)
        _insert(keys[starts[i] : starts[i + 1]], order[starts[i] : starts[i + 1]])


@register_jitable
def _split(
    keys: np.ndarray,
    order: np.ndarray,
    first: int,
    spare: np.ndarray,
    places: np.ndarray,
    waiting: list[tuple[int, int]],
) -> None:
    """Deal by the leading digit of the keys' range, and note the buckets that are still large."""
    n = len(keys)
    if n <= _FEW:
        return
    low = high = keys[0]
    for i in range(n):
        low, high = min(low, keys[i]), max(high, keys[i])
    if low == high:
        return
    span, shift, one = np.uint64(high - low), np.uint64(0), np.uint64(1)
    while span >> shift >= np.uint64(min(4 * n, len(places) - 1)):
        shift += one
    n_digits = np.int64(span >> shift) + 1
    at = 0
    places[:n_digits] = 0
    for i in range(n):
        places[np.uint64(keys[i] - low) >> shift] += 1
        spare[i, 0], spare[i, 1] = keys[i], order[i]
    for digit in range(n_digits):
        count, places[digit] = places[digit], at
        if count > _FEW:
            waiting.append((first + at, first + at + count))
        at += count
    for i in range(n):
        own = np.uint64(spare[i, 0] - low) >> shift
        keys[places[own]], order[places[own]] = spare[i, 0], spare[i, 1]
        places[own] += 1


@register_jitable
def _insert(keys: np.ndarray, order: np.ndarray) -> None:
    one = np.uint64(1)
    for i in range(1, len(keys)):
        at = np.uint64(i)
        key, position = keys[at], order[at]
        if keys[at - one] > key:
            while at > 0 and keys[at - one] > key:
                keys[at], order[at] = keys[at - one], order[at - one]
                at -= one
            keys[at], order[at] = key, position
