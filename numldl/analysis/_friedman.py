"""The p-value of Friedman's test on few data sets, where the chi-squared law is far off."""

import math
from functools import lru_cache
from itertools import permutations

import numpy as np

FEW_DATASETS = 25

_MOST_EXACT = 200_000  # sums of ranks that are enumerated at a time
_DRAWS, _MOST_DRAWN = 20_000, 500_000  # of those sums, and of their entries


def permutation_p_value(ranks: np.ndarray) -> float:
    """How likely the centred (data set, model) ranks' sums are to lie so far from 0 by chance."""
    doubled = np.rint(2 * ranks[ranks.any(axis=1)]).astype(np.int64)
    patterns = tuple(sorted(map(tuple, np.sort(doubled).tolist())))
    if not patterns:
        return 1.0
    statistics, tails = _null(patterns)
    return float(tails[np.searchsorted(statistics, (doubled.sum(0) ** 2).sum())])


@lru_cache(maxsize=256)
def _null(patterns: tuple[tuple[int, ...], ...]) -> tuple[np.ndarray, np.ndarray]:
    """The sorted sums of squares, and the chance of each or more, if each row is shuffled.

    It is exact while the sums are few enough to list, and from there on it samples them.
    """
    n_models = len(patterns[0])
    sums = np.array(patterns[:1])
    chances = np.ones(1)
    remaining = list(patterns[1:])
    while remaining and len(sums) * math.factorial(n_models) <= _MOST_EXACT:
        sums, chances = _add_every_order(sums, chances, remaining.pop(0))
    # The ranks that were seen count as one more draw, so that no p-value is 0.
    least = 0.0
    if remaining:
        rng = np.random.default_rng(0)
        n_draws = max(2000, min(_DRAWS, _MOST_DRAWN // n_models))
        sums = rng.choice(sums, n_draws, p=chances)
        least = 1 / (n_draws + 1)
        chances = np.full(n_draws, least)
        for row in remaining:
            sums += rng.permuted(np.broadcast_to(row, sums.shape), axis=1)
    statistics, place = np.unique((sums**2).sum(1), return_inverse=True)
    tails = np.append(np.bincount(place, chances)[::-1].cumsum()[::-1], 0)
    return statistics, np.minimum(tails + least, 1)


def _add_every_order(
    sums: np.ndarray, chances: np.ndarray, row: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """The distinct sums after one more data set, and their chances."""
    orders = np.array(list(permutations(row)))
    reached = np.sort(sums[:, None] + orders).reshape(-1, len(row))  # the models are alike
    digits = (reached - reached.min()).T[1:]  # the first follows from the others
    keys = np.ravel_multi_index(tuple(digits), [np.ptp(reached) + 1] * len(digits))
    _, first, place = np.unique(keys, return_index=True, return_inverse=True)
    return reached[first], np.bincount(place, np.repeat(chances / len(orders), len(orders)))
