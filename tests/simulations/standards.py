"""The methods that a textbook has, in plain NumPy and SciPy. Each gives the two ends."""

from functools import cache

import numpy as np
from scipy import special, stats

Z = special.ndtri(0.975)
N_RESAMPLES = 499


def about(value, variance, freedom=np.inf):
    arm = special.stdtrit(freedom, 0.975) * np.sqrt(variance)
    return value - arm, value + arm


def student(x):
    return about(x.mean(), x.var(ddof=1) / len(x), len(x) - 1)


def weighted_student(x, weights):
    mean = np.average(x, weights=weights)
    return about(mean, (((x - mean) * weights) ** 2).sum() / weights.sum() ** 2, len(x) - 1)


def wilson(hits):
    if not len(hits):
        return np.nan, np.nan
    return stats.binomtest(int(hits.sum()), len(hits)).proportion_ci(method="wilson")


def _robust_variance(x, cluster):
    totals = np.bincount(np.unique(cluster, return_inverse=True)[1], x - x.mean())
    return (totals**2).sum() / len(x) ** 2 * len(totals) / (len(totals) - 1), len(totals) - 1


def cluster_robust(x, cluster):
    return about(x.mean(), *_robust_variance(x, cluster))


def two_way(x):
    """Cameron, Gelbach and Miller's, with the degrees of freedom of the shorter side."""
    rows, columns = (x.mean(axis).var(ddof=1) / x.shape[1 - axis] for axis in (0, 1))
    return about(x.mean(), max(rows + columns - x.var(ddof=1) / x.size, 0), min(x.shape) - 1)


def newey_west(x):
    n, centred = len(x), x - x.mean()
    lags = np.arange(1, int(4 * (n / 100) ** (2 / 9)) + 1)
    products = np.array([centred[lag:] @ centred[:-lag] for lag in lags])
    variance = centred @ centred + 2 * products @ (1 - lags / (len(lags) + 1))
    return about(x.mean(), variance / n**2, n - 1)


def _placements(y, z):
    ranks, n_yes, n_no = stats.rankdata(z), y.sum(), (~y).sum()
    of_yes = (ranks[y] - stats.rankdata(z[y])) / n_no
    return of_yes, 1 - (ranks[~y] - stats.rankdata(z[~y])) / n_yes


def delong(y, z, baseline=None):
    parts = _placements(y, z)
    if baseline is not None:
        parts = [a - b for a, b in zip(parts, _placements(y, baseline), strict=True)]
    return about(parts[0].mean(), sum(x.var(ddof=1) / len(x) for x in parts))


@cache
def _resamples(n_rows):
    counts = np.random.default_rng(n_rows).multinomial(n_rows, [1 / n_rows] * n_rows, N_RESAMPLES)
    return counts.astype(float)


def percentile(statistic, n_rows):
    """`statistic` takes (resample, row) counts."""
    return np.nanquantile(statistic(_resamples(n_rows)), [0.025, 0.975])


def percentile_of_table(statistic, table):
    """The same for a function of a table of counts, whose cells can be drawn at once."""
    n = int(table.sum())
    drawn = np.random.default_rng(n).multinomial(n, table.ravel() / n, N_RESAMPLES)
    return np.nanquantile(statistic(drawn.reshape(-1, *table.shape)), [0.025, 0.975])


def fisher(correlation, n):
    """With Fieller's variance for Spearman's correlation."""
    return np.tanh(about(np.arctanh(correlation), 1.06 / (n - 3)))
