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
    x, codes, weights = x[rows], codes[rows], None if weights is None else weights[rows]
    bounds = np.array([0, len(x)])
    if n_groups != 1:
        order, bounds = in_groups(codes, n_groups)
        x, weights = x.take(order), None if weights is None else weights.take(order)
    result, filled = np.full((n_groups, len(levels)), np.nan), np.flatnonzero(np.diff(bounds))
    share, below = np.modf((np.diff(bounds)[filled, None] - 1) * levels)
    ranks = np.stack([below, below + (share > 0)]).astype(np.intp) + bounds[filled, None]
    if n_groups == 1 and weights is None and (found := _selected(x, ranks)) is not None:
        return _between(share, *found)
    _, order = sorted_runs(x, bounds)
    result[filled] = _between(share, *x[order[ranks]].astype(np.float64))
    for group in () if weights is None else filled:
        own = order[bounds[group] : bounds[group + 1]]
        relative = (relative := weights.take(own)) / relative.max()  # type: ignore[union-attr]
        if relative.min() < 1:  # these are NumPy's "inverted_cdf"
            running = relative.cumsum()
            result[group] = x[own[np.searchsorted(running / running[-1], levels)]]
    return result


def _selected(x: np.ndarray, ranks: np.ndarray) -> np.ndarray | None:
    """The entries of a few pairs of ranks, from among those that a sample says lie near each.

    It is None if a sort is as fast, or if the sample misleads.
    """
    if len(x) < 16 * _SAMPLE or ranks.shape[-1] > 12:
        return None
    sample, result = np.sort(x[:: len(x) // _SAMPLE]), np.empty(ranks.shape)
    sample = np.concatenate([[-np.inf], sample, [np.inf]])
    for i, pair in enumerate(ranks[:, 0].T):
        low, high = sample.take(pair * len(sample) // len(x) + [-_MARGIN, _MARGIN], mode="clip")
        near = np.sort(x[(reached := x >= low) & (x <= high)])
        pair = pair - (len(x) - np.count_nonzero(reached))
        if pair[0] < 0 or pair[1] >= len(near):
            return None
        result[:, 0, i] = near[pair]
    return result


def _between(share: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """As NumPy interpolates by default, but right for infinities."""
    with np.errstate(invalid="ignore", over="ignore"):
        step = high - low
        between = np.where(share < 0.5, low + step * share, high - step * (1 - share))
        return np.where(
            low == high, low, np.where(np.isfinite(step), between, low * (1 - share) + high * share)
        )
