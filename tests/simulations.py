"""How often the intervals hold the truth: python -m tests.simulations [runs] [--scipy].

It prints the table in docs/intervals.md, and fails if a promise is broken. Each setting draws one
data set, and gives a `Trial`. Truths come from formulas, or from plain NumPy on millions of rows.
"""

import sys
import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy import signal, special, stats

import numldl as nl

PROMISE = 0.92


class Trial(NamedTuple):
    result: xr.DataArray
    truth: float
    statistic: Callable  # of the rows at some indices, along the last axis
    n_rows: int


def mean_trial(result, truth, x):
    return Trial(result, truth, lambda rows: x[rows].mean(-1), len(x))


def as_losses(x):
    """Rows whose total variation is `x`, which must lie in [0, 1]."""
    return np.column_stack([1 - x, x])


def first_class(n):
    return np.zeros(n, int)


def overconfident(rng, n):
    logits = 1.5 * rng.normal(size=(n, 10))
    y = (logits + rng.gumbel(size=logits.shape)).argmax(1)
    return y, 3 * logits, -special.log_softmax(3 * logits, 1)[np.arange(n), y]


@cache
def mean_of(draw):
    return draw(np.random.default_rng(0), 2_000_000)[-1].mean()


def cross_entropy(n, rng):
    y, logits, x = overconfident(rng, n)
    result = nl.bootstrap(y, logits, "cross_entropy", pred_kind="logits", random_state=rng)
    return mean_trial(result, mean_of(overconfident), x)


def accuracy(share, n, rng):
    right = rng.random(n) < share
    table = nl.accuracy(first_class(n), 1 - right, reduction=None)
    return mean_trial(nl.summarize(table), share, right * 1.0)


def clustered(n_clusters, function, rng, dominant=False):
    sizes = np.ceil(20 * rng.lognormal(0, 1, n_clusters)).astype(int)
    if dominant:
        sizes[0] = sizes[1:].sum()
    cluster = np.repeat(np.arange(n_clusters), sizes)
    gap = 0.04 * rng.normal(size=n_clusters)[cluster] + 0.05 * rng.normal(size=len(cluster))
    y, models = first_class(len(gap)), {"a": as_losses(0.5 + 0 * gap), "b": as_losses(0.5 + gap)}
    if function == "bootstrap":
        result = nl.bootstrap(y, models, "total_variation", baseline="a", cluster=cluster)
    else:
        result = nl.compare(nl.total_variation(y, models, reduction=None), "a", cluster=cluster)
    totals = np.bincount(cluster, gap)
    return Trial(result, 0, lambda rows: totals[rows].sum(-1) / sizes[rows].sum(-1), n_clusters)


def counted(keys, rows, size, weights=None):
    """`np.bincount` of each resample."""
    flat = rows.reshape(-1, rows.shape[-1])
    found = [np.bincount(keys[x], None if weights is None else weights[x], size) for x in flat]
    return np.reshape(found, (*rows.shape[:-1], size))


def rate(name, true, predicted, hits):
    part, whole = {
        "f1_score": (2 * hits, true + predicted),
        "sensitivity": (hits, true),
        "precision": (hits, predicted),
    }[name]
    return (part / np.maximum(whole, 1e-300)).sum(-1) / (true + predicted > 0).sum(-1)


def macro(name, n_classes, exponent, n, rng):
    """A model is right 70% of the time, and otherwise guesses by the classes' Zipf shares."""
    shares = (sizes := np.arange(1.0, n_classes + 1) ** -exponent) / sizes.sum()
    y = rng.choice(n_classes, n, p=shares)
    guess = np.where(rng.random(n) < 0.7, y, rng.choice(n_classes, n, p=shares))

    def statistic(rows):
        hits = counted(y, rows, n_classes, y == guess)
        return rate(name, counted(y, rows, n_classes), counted(guess, rows, n_classes), hits)

    truth = rate(name, shares, shares, shares * (0.7 + 0.3 * shares))
    return Trial(nl.bootstrap(y, guess, name, random_state=rng), truth, statistic, n)


def ratings(rng, n):
    y = rng.integers(5, size=n)
    return y, np.clip(y + np.rint(rng.normal(0, 0.9, n)).astype(int), 0, 4)


def kappa_of(y, guess):
    chance = y.var(-1) + guess.var(-1) + (y.mean(-1) - guess.mean(-1)) ** 2
    return 1 - ((y - guess) ** 2).mean(-1) / chance


def worst_recall(y, guess):
    return np.min([((y == c) & (guess == c)).sum(-1) / (y == c).sum(-1) for c in range(5)], 0)


def one_recall(y, guess):
    return ((y == 2) & (guess == 2)).sum(-1) / (y == 2).sum(-1)


@cache
def of_many_ratings(formula):
    return formula(*ratings(np.random.default_rng(0), 4_000_000))


def of_ratings(name, formula, n, rng, column=0, **options):
    y, guess = ratings(rng, n)
    result = nl.bootstrap(y, guess, name, classes=range(5), random_state=rng, **options)[column]
    return Trial(result, of_many_ratings(formula), lambda rows: formula(y[rows], guess[rows]), n)


def auc(truth, n, rng):
    y = rng.random(n) < 0.3
    z = rng.normal(size=n) + y * np.sqrt(2) * special.ndtri(truth)

    def statistic(rows):
        n_yes, ranks = y[rows].sum(-1), stats.rankdata(z[rows], axis=-1)
        return ((ranks * y[rows]).sum(-1) / n_yes - (n_yes + 1) / 2) / (rows.shape[-1] - n_yes)

    result = nl.bootstrap(y, z, "roc_auc", pred_kind="binary_logits", random_state=rng)
    return Trial(result, truth, statistic, n)


def rank_correlation(y, guess):
    a, b = (stats.zscore(stats.rankdata(x, axis=-1), -1) for x in (y, guess))
    return (a * b).mean(-1)


def calibration_of(p, right, rows):
    bins = np.ceil(15 * p).astype(int) - 1
    return abs(counted(bins, rows, 15, p - right)).sum(-1) / rows.shape[-1]


def calibration(error, n, rng):
    p = rng.uniform(0.5, 1, n)
    right = rng.random(n) < p - error
    result = nl.bootstrap(right * 1, as_losses(p), "calibration_error", random_state=rng)
    return Trial(result, error, partial(calibration_of, p, right), n)


def two_calibrated(n, rng):
    """One model knows each row's chance, and the other only the mean of them all."""
    p = rng.uniform(0.5, 1, n)
    right, flat = rng.random(n) < p, np.full(n, 0.75)
    models = {"flat": as_losses(flat), "sharp": as_losses(p)}
    result = nl.bootstrap(right * 1, models, "calibration_error", baseline="flat", random_state=rng)

    def statistic(rows):
        return calibration_of(p, right, rows) - calibration_of(flat, right, rows)

    return Trial(result, 0, statistic, n)


def series(correlation, n, function, rng):
    noise = signal.lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], rng.normal(size=2 * n))
    x, days = 0.5 + 0.08 * noise[n:], {"time": pd.date_range("2020-01-01", periods=n)}
    y, pred = (
        xr.DataArray(first_class(n), days),
        xr.DataArray(as_losses(x), days, ("time", "class")),
    )
    if function == "bootstrap":
        return mean_trial(nl.bootstrap(y, pred, "total_variation", dim="time"), 0.5, x)
    return mean_trial(nl.summarize(nl.total_variation(y, pred, reduction=None), dim="time"), 0.5, x)


def folds(n_repeats, k, rng):
    """Two nearest-mean classifiers, each on its own half of equally telling features."""
    n = 200
    y = rng.permutation(n) % 2
    features, errors = rng.normal(size=(2, n, 8)) + 0.35 * y[:, None], np.empty((2, n_repeats, k))
    for repeat in range(n_repeats):
        for fold, test in enumerate(rng.permutation(n).reshape(k, -1)):
            train = np.setdiff1d(np.arange(n), test)
            centres = np.stack([features[:, train[y[train] == c]].mean(1) for c in (0, 1)], 1)
            guess = ((features[:, test, None] - centres[:, None]) ** 2).sum(-1).argmin(-1)
            errors[:, repeat, fold] = (guess != y[test]).mean(1)
    table = xr.DataArray(errors, dims=("model", "repeat", "fold"))
    options = {"dim": ["repeat", "fold"], "greater_is_better": False}
    result = nl.compare(table, 0, **options)
    marked = nl.results_table(table, baseline=0, **options).data.iloc[0, 1][-1] in "•◦"
    assert marked == (result.sel(statistic="p_value").item() < 0.05)
    return mean_trial(result, 0, (errors[1] - errors[0]).ravel())


def lognormal(sigma, n, rng):
    x = rng.lognormal(0, sigma, n)
    return mean_trial(nl.summarize(xr.DataArray(x, dims="sample")), np.exp(sigma**2 / 2), x)


def weighted(n, rng):
    x, w = rng.exponential(size=n), rng.lognormal(0, 1.5, n)
    result = nl.summarize(xr.DataArray(x, dims="sample"), weights=w)
    return Trial(result, 1, lambda rows: (x * w)[rows].sum(-1) / w[rows].sum(-1), n)


def rarely_differing(n, rng):
    """Two equally accurate models, which differ on 4% of the rows."""
    wrong = (rng.random(n) < 0.2) * 1
    other = np.where(rng.random(n) < 0.125, rng.random(n) < 0.2, wrong)
    table = nl.accuracy(first_class(n), {"a": wrong, "b": other}, reduction=None)
    return mean_trial(nl.compare(table, "a"), 0, wrong - other * 1.0)


def skill(n, rng):
    """A calibrated forecast of chances from Beta(1, 4), against their mean."""
    p = rng.beta(1, 4, n)
    y, options = (rng.random(n) < p) * 1, {"pred_kind": "binary", "skill": True}
    result = nl.bootstrap(y, p, "brier", baseline=np.full(n, 0.2), random_state=rng, **options)

    def statistic(rows):
        return 1 - ((p - y) ** 2)[rows].mean(-1) / ((0.2 - y) ** 2)[rows].mean(-1)

    return Trial(result, 1 / 6, statistic, n)


# The method's constants were chosen on settings like these.
TUNED = {
    **{f"cross-entropy, overconfident, {n:,} rows": partial(cross_entropy, n) for n in (100, 1000)},
    **{f"accuracy of 0.98, {n} rows": partial(accuracy, 0.98, n) for n in (50, 200)},
    **{
        f"`{function}`, {n} clusters of lognormal sizes": partial(clustered, n, function)
        for function in ("bootstrap", "compare")
        for n in (3, 5, 10, 30)
    },
    "`compare`, one of 10 clusters has half the rows": partial(
        clustered, 10, "compare", dominant=True
    ),
    **{
        f"macro F1, 100 Zipf classes, {n:,} rows": partial(macro, "f1_score", 100, 1, n)
        for n in (1000, 10_000)
    },
    "balanced accuracy of the same, 300 rows": partial(macro, "sensitivity", 100, 1, 300),
    "quadratic kappa, 500 rows": partial(of_ratings, "quadratic_weighted_kappa", kappa_of, 500),
    "ROC AUC of 0.95, 500 rows": partial(auc, 0.95, 500),
    **{
        f"calibration error of {error}, 1,000 rows": partial(calibration, error, 1000)
        for error in (0, 0.02, 0.1)
    },
    "its difference for two calibrated models": partial(two_calibrated, 1000),
    **{f"365 days, autocorrelation {x}": partial(series, x, 365, "bootstrap") for x in (0.5, 0.8)},
    "10 times 10 folds of equal models": partial(folds, 10, 10),
    "lognormal losses, 100 rows": partial(lognormal, 1, 100),
    "lognormal weights, 200 rows": partial(weighted, 200),
}
UNTUNED = {
    "accuracy of 0.7, 20 rows": partial(accuracy, 0.7, 20),
    "accuracy of 0.998, 2,000 rows": partial(accuracy, 0.998, 2000),
    "equal accuracies that differ on 4% of 150 rows": partial(rarely_differing, 150),
    "Brier skill, 150 rows": partial(skill, 150),
    "macro F1, 10 equal classes, 200 rows": partial(macro, "f1_score", 10, 0, 200),
    "macro precision, 30 Zipf classes, 500 rows": partial(macro, "precision", 30, 1, 500),
    "worst recall of 5 classes, 300 rows": partial(
        of_ratings, "minimum_sensitivity", worst_recall, 300
    ),
    "recall of one class in five, 100 rows": partial(
        of_ratings, "sensitivity", one_recall, 100, column=2, average=None
    ),
    "rank correlation, 60 rows": partial(of_ratings, "srcc", rank_correlation, 60),
    "calibration error of 0.05, 30,000 rows": partial(calibration, 0.05, 30_000),
    "`summarize`, 90 days, autocorrelation 0.7": partial(series, 0.7, 90, "summarize"),
    "3 times 5 folds of equal models": partial(folds, 3, 5),
}
# No method that we know keeps the promise here.
BEYOND = {"lognormal losses of sigma 1.5, 30 rows": partial(lognormal, 1.5, 30)}


def ends_of(trial):
    return trial.result.sel(statistic=["ci_low", "ci_high"]).values.ravel()


def scipy_ends(trial, rng):
    """Its default is BCa, whose jackknife takes memory for the square of the rows."""
    method = "BCa" if trial.n_rows <= 2000 else "percentile"
    with warnings.catch_warnings(action="ignore"):
        return stats.bootstrap(
            [np.arange(trial.n_rows)],
            lambda rows, axis: trial.statistic(rows),
            n_resamples=499,
            method=method,
            rng=rng,
        ).confidence_interval


def measured(ends, truth):
    """The coverage and the median width of the intervals that are given, and their share."""
    low, high = np.transpose(ends)
    given = ~np.isnan(low + high)
    covered = (low <= truth + 1e-12) & (truth - 1e-12 <= high)
    return covered[given].mean(), np.median((high - low)[given]), given.mean()


def simulate(setting, runs, with_scipy=False):
    ours, theirs = [], []
    for run in range(runs):
        trial = setting(rng := np.random.default_rng([2701, run]))
        ours.append(ends_of(trial))
        if "p_value" in trial.result["statistic"]:  # a test and its interval always agree
            p_value, (low, high) = trial.result.sel(statistic="p_value").item(), ours[-1]
            assert (p_value < 0.05) == (low > 0 or high < 0)
        if with_scipy:
            theirs.append(scipy_ends(trial, rng))
    return [measured(ends, trial.truth) for ends in (ours, theirs) if ends]


def cells(coverage, width, given):
    share = f" (of the {given:.0%} given)" if given < 0.995 else ""
    return f"{100 * coverage:.0f}{share} | {width:.2g}"


def main(runs=1000, with_scipy=False):
    broken = []
    for name, setting in (TUNED | UNTUNED | BEYOND).items():
        found = simulate(setting, runs, with_scipy)
        print(f"| {name} | {' | '.join(cells(*x) for x in found)} |", flush=True)
        broken += [name] if found[0][0] < PROMISE and name not in BEYOND else []
    return f"Under {PROMISE:.0%}: {broken}" if broken else 0


if __name__ == "__main__":
    numbers = [int(x) for x in sys.argv[1:] if x.isdigit()]
    sys.exit(main(*numbers, with_scipy="--scipy" in sys.argv))
