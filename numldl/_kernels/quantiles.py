"""Exact quantiles by group. `np.quantile` selects several ranks at once, without SIMD."""

import numpy as np

_SHORT = 1 << 12  # rows that are as soon sorted


def grouped_quantiles(
    x: np.ndarray, codes: np.ndarray, n_groups: int, weights: np.ndarray | None, levels: np.ndarray
) -> np.ndarray:
    """(group, level), over the rows that have a value, a code from 0 and any weight."""
    used = ~np.isnan(x) if weights is None else ~np.isnan(x) & (weights > 0)
    if codes.strides != (0,) or codes[:1].sum() < 0:
        used &= codes >= 0
    rows: np.ndarray | slice = slice(None) if used.all() else used
    x, codes = x[rows].astype(np.float64), codes[rows]
    weights, sizes = None if weights is None else weights[rows], np.array([len(x)])
    if n_groups != 1:
        order = np.argsort(codes.astype(np.min_scalar_type(n_groups)), kind="stable")  # by radix
        x, sizes = x[order], np.bincount(codes, minlength=n_groups)
        weights = None if weights is None else weights[order]
    result = np.full((n_groups, len(levels)), np.nan)
    starts = sizes.cumsum() - sizes
    filled = sizes > 0
    if weights is None:
        result[filled] = _interpolated(x, starts[filled], sizes[filled], levels)
        return result
    for group in np.flatnonzero(filled):
        rows = slice(starts[group], starts[group] + sizes[group])
        relative = weights[rows] / weights[rows].max()
        if relative.min() == 1:
            result[group] = _interpolated(x, starts[[group]], sizes[[group]], levels)
        else:
            result[group] = np.quantile(x[rows], levels, method="inverted_cdf", weights=relative)
    return result


def _interpolated(
    x: np.ndarray, starts: np.ndarray, sizes: np.ndarray, levels: np.ndarray
) -> np.ndarray:
    """NumPy's default quantiles of each run of `x`, which this reorders."""
    share, below = np.modf((sizes[:, None] - 1) * levels)
    ranks = np.stack([below, below + (share > 0)], axis=1).astype(np.intp)
    for start, size, wanted in zip(starts.tolist(), sizes.tolist(), ranks, strict=True):
        _select(x[start : start + size], wanted)
    low, high = x[starts[:, None] + ranks.swapaxes(0, 1)]
    with np.errstate(invalid="ignore", over="ignore"):
        step = high - low
        between = np.where(share < 0.5, low + step * share, high - step * (1 - share))
        return np.where(
            low == high, low, np.where(np.isfinite(step), between, low * (1 - share) + high * share)
        )


def _select(x: np.ndarray, ranks: np.ndarray) -> None:
    """Put the entries of these ranks in their places."""
    if len(x) <= _SHORT:
        x.sort()
    elif ranks.size:
        k = ranks.flat[abs(ranks - len(x) // 2).argmin()]
        x.partition(k)
        _select(x[:k], ranks[ranks < k])
        _select(x[k + 1 :], ranks[ranks > k] - (k + 1))
