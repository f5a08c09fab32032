"""Exact quantiles by group."""

import numpy as np

from .sorting import in_groups, sorted_runs

_SAMPLE, _MARGIN = 4096, 128  # the margin is four standard errors of a sample's median


def grouped_quantiles(
    x: np.ndarray, codes: np.ndarray, n_groups: int, weights: np.ndarray | None, levels: np.ndarray
) -> np.ndarray:
    """(group, level), over the rows that have a value, a code from 0 and any weight."""
    used = ~np.isnan(x) if weights is None else ~np.isnan(x) & (weights > 0)
    if codes.strides != (0,) or codes[:1].sum() < 0:
        used &= codes >= 0
    rows: np.ndarray | slice = slice(None) if used.all() else used
    x, codes = x[rows], codes[rows]
    weights = None if weights is None else weights[rows]
    bounds = np.array([0, len(x)])
    if n_groups != 1:
        order, bounds = in_groups(codes, n_groups)
        x = x.take(order)
        weights = None if weights is None else weights.take(order)
    sizes = np.diff(bounds)
    filled = np.flatnonzero(sizes)
    share, below = np.modf((sizes[filled, None] - 1) * levels)
    ranks = np.stack([below, below + (share > 0)]).astype(np.intp) + bounds[filled, None]
    found = _select(x, ranks) if n_groups == 1 and weights is None else None
    if found is not None:
        return _interpolate(share, *found)
    _, order = sorted_runs(x, bounds)
    result = np.full((n_groups, len(levels)), np.nan)
    result[filled] = _interpolate(share, *x[order[ranks]].astype(np.float64))
    if weights is None:
        return result
    for group in filled:
        own = order[bounds[group] : bounds[group + 1]]
        relative = weights.take(own)
        relative = relative / relative.max()
        if relative.min() < 1:  # these are NumPy's "inverted_cdf"
            running = relative.cumsum()
            result[group] = x[own[np.searchsorted(running / running[-1], levels)]]
    return result


def _select(x: np.ndarray, ranks: np.ndarray) -> np.ndarray | None:
    """The entries of a few pairs of ranks, from among those that a sample says lie near each.

    It is None if a sort is as fast, or if the sample misleads.
    """
    if len(x) < 16 * _SAMPLE or ranks.shape[-1] > 12:
        return None
    result = np.empty(ranks.shape)
    sample = np.sort(x[:: len(x) // _SAMPLE])
    sample = np.concatenate([[-np.inf], sample, [np.inf]])
    for i, pair in enumerate(ranks[:, 0].T):
        low, high = sample.take(pair * len(sample) // len(x) + [-_MARGIN, _MARGIN], mode="clip")
        reached = x >= low
        near = np.sort(x[reached & (x <= high)])
        pair = pair - (len(x) - np.count_nonzero(reached))
        if pair[0] < 0 or pair[1] >= len(near):
            return None
        result[:, 0, i] = near[pair]
    return result


def _interpolate(share: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """As NumPy interpolates by default, but right for infinities."""
    with np.errstate(invalid="ignore", over="ignore"):
        step = high - low
        between = np.where(share < 0.5, low + step * share, high - step * (1 - share))
        between = np.where(np.isfinite(step), between, low * (1 - share) + high * share)
        return np.where(low == high, low, between)
