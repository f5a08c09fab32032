"""The settings. Each draws one data set, and its truth is from a formula or millions of rows."""

from functools import cache, partial

import numpy as np
import pandas as pd
import xarray as xr
from scipy import signal, special, stats

import numldl as nl

from . import standards
from .ways import Trial, of_rows, of_table


def as_losses(x):
    """Rows whose total variation from the first class is `x`, which must lie in [0, 1]."""
    return np.column_stack([1 - x, x])


def first_class(n):
    return np.zeros(n, int)


@cache
def of_many(draw, formula):
    return formula(*draw(np.random.default_rng(0), 2_000_000))


# Means of independent rows


def overconfident(rng, n):
    logits = 1.5 * rng.normal(size=(n, 10))
    y = (logits + rng.gumbel(size=logits.shape)).argmax(1)
    return y, 3 * logits, -special.log_softmax(3 * logits, 1)[np.arange(n), y]


def mean_loss(y, logits, x):
    return x.mean()


def cross_entropy(n, rng):
    y, logits, x = overconfident(rng, n)
    ways = of_rows(y, logits, "cross_entropy", x, pred_kind="logits")
    return Trial(ways, of_many(overconfident, mean_loss), partial(standards.student, x))


def accuracy(share, n, rng, by_class=False):
    y, margin = rng.integers(2, size=n), rng.normal(special.ndtri(share), size=n)
    guess = np.where(margin > 0, y, 1 - y)
    ways = of_rows(y, guess, "accuracy", y if by_class else margin, classes=[0, 1])
    return Trial(ways, share, partial(standards.wilson, margin > 0))


def one_slice(rng):
    right, slices = rng.random(100) < 0.8, np.arange(100) % 10
    ways = of_rows(
        first_class(100), 1 - right, "accuracy", right, along={"by": slices}, classes=[0, 1]
    )
    ways = {name: lambda way=way: way()[0] for name, way in ways.items()}
    return Trial(ways, 0.8, partial(standards.wilson, right[::10]))


def losses(draw, truth, n, rng):
    x = draw(rng, n)
    ways = of_table(nl.summarize, xr.DataArray(x, dims="sample"))
    return Trial(ways, truth, partial(standards.student, x))


def lognormal(sigma, n):
    return partial(losses, lambda rng, n: rng.lognormal(0, sigma, n), np.exp(sigma**2 / 2), n)


def weighted(n, rng):
    x, w = rng.exponential(size=n), rng.lognormal(0, 1.5, n)
    ways = of_table(nl.summarize, xr.DataArray(x, dims="sample"), weights=w)
    return Trial(ways, 1, partial(standards.weighted_student, x, w))


def equally_accurate(share_redrawn, n, rng):
    wrong = (rng.random(n) < 0.2) * 1
    other = np.where(rng.random(n) < share_redrawn, rng.random(n) < 0.2, wrong)
    models = {"a": wrong, "b": other}
    ways = of_rows(first_class(n), models, "accuracy", wrong - other, baseline="a", classes=[0, 1])
    return Trial(ways, 0, partial(standards.student, wrong - other * 1.0))


def skill(n, rng):
    """A calibrated forecast of chances from Beta(1, 4), against their mean."""
    p = rng.beta(1, 4, n)
    y, models = (rng.random(n) < p) * 1, {"flat": np.full(n, 0.2), "sharp": p}
    ways = of_rows(y, models, "brier", p, baseline="flat", pred_kind="binary", skill=True)

    def statistic(counts):
        return 1 - (counts @ (p - y) ** 2) / (counts @ (0.2 - y) ** 2)

    return Trial(ways, 1 / 6, partial(standards.percentile, statistic, n))


# Rows that depend on each other


def clustered(n_clusters, rng, dominant=False, size=20):
    sizes = np.ceil(size * rng.lognormal(0, 1, n_clusters)).astype(int)
    if dominant:
        sizes[0] = sizes[1:].sum()
    cluster = np.repeat(np.arange(n_clusters), sizes)
    gap = 0.04 * rng.normal(size=n_clusters)[cluster] + 0.05 * rng.normal(size=len(cluster))
    y, models = first_class(len(gap)), {"a": as_losses(0.5 + 0 * gap), "b": as_losses(0.5 + gap)}
    ways = of_rows(y, models, "total_variation", gap, baseline="a", along={"cluster": cluster})
    return Trial(ways, 0, partial(standards.cluster_robust, gap, cluster))


def seeds_by_items(n_seeds, n_items, of_seeds, rng):
    """Two equally good models, whose scores vary by seed, by item and by both."""
    shape = (2, n_seeds, n_items)
    x = of_seeds * rng.normal(size=(2, n_seeds, 1)) + 0.03 * rng.normal(size=(2, 1, n_items))
    x = 0.5 + x + 0.05 * rng.normal(size=shape)
    seed, item = np.indices(shape[1:]).reshape(2, -1)
    models = {"a": as_losses(x[0].ravel()), "b": as_losses(x[1].ravel())}
    table = xr.DataArray(x, dims=("model", "seed", "sample"))
    both = ["seed", "sample"]
    ways = of_table(nl.compare, table, 0, dim=both, cluster=both)

    def as_stream():
        total = nl.Accumulator("total_variation", intervals=True)
        for rows in np.array_split(np.argsort((x[1] - x[0]).ravel()), 8):
            some, keys = {k: v[rows] for k, v in models.items()}, {"s": seed[rows], "i": item[rows]}
            total.update(first_class(len(rows)), some, cluster=keys)
        return total.bootstrap("a")

    return Trial(ways | {"stream": as_stream}, 0, partial(standards.two_way, x[1] - x[0]))


def nested(rng):
    """Each of 8 sites has 5 patients of its own, and each patient has 6 rows."""
    site, patient = np.arange(240) // 30, np.arange(240) // 6
    x = 0.5 * rng.normal(size=8)[site] + rng.normal(size=40)[patient] + rng.normal(size=240)
    keys = {"site": site, "patient": patient}
    ways = of_table(nl.summarize, xr.DataArray(x, dims="sample"), cluster=keys)
    return Trial(ways, 0, partial(standards.cluster_robust, x, site))


def years_by_points(rng):
    x = 0.3 * rng.normal(size=(30, 1)) + 0.4 * rng.normal(size=(30, 400))
    table = xr.DataArray(x, dims=("year", "point"))
    ways = of_table(nl.summarize, table, dim=["year", "point"], cluster="year")
    return Trial(ways, 0, partial(standards.student, x.mean(1)))


def series(correlation, n, rng, **options):
    noise = signal.lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], rng.normal(size=2 * n))
    table = xr.DataArray(noise[n:], {"time": pd.date_range("2020-01-01", periods=n)})
    standard = standards.student if options else standards.newey_west
    return Trial(
        of_table(nl.summarize, table, dim="time", **options), 0, partial(standard, noise[n:])
    )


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
    ways = of_table(nl.compare, table, 0, dim=["repeat", "fold"])
    return Trial(ways, 0, partial(standards.student, (errors[1] - errors[0]).ravel()))


# Functions of a confusion table, whose last two axes are the true and the predicted class


def _counts(table):
    return table.sum(-1), table.sum(-2), np.diagonal(table, 0, -2, -1)


def _macro(part, whole, table):
    true, predicted, _ = _counts(table)
    return (part / np.maximum(whole, 1e-300)).sum(-1) / (true + predicted > 0).sum(-1)


def macro_f1(table):
    true, predicted, hits = _counts(table)
    return _macro(2 * hits, true + predicted, table)


def macro_recall(table):
    return _macro(_counts(table)[2], table.sum(-1), table)


def macro_precision(table):
    return macro_recall(table.swapaxes(-1, -2))


def binary_f1(table):
    return 2 * table[..., 1, 1] / (table[..., 1, :].sum(-1) + table[..., 1].sum(-1))


def matthews(table):
    true, predicted, hits = (x / table.sum((-2, -1))[..., None] for x in _counts(table))
    spread = np.sqrt((1 - (true**2).sum(-1)) * (1 - (predicted**2).sum(-1)))
    return np.where(
        spread > 1e-12, (hits - true * predicted).sum(-1) / np.maximum(spread, 1e-12), 0
    )


def _distances(table):
    return abs(np.subtract.outer(*[np.arange(table.shape[-1])] * 2))


def kappa(table):
    true, predicted, _ = _counts(table)
    chance = true[..., None] * predicted[..., None, :] / true.sum(-1)[..., None, None]
    seen, by_chance = ((x * _distances(table) ** 2).sum((-2, -1)) for x in (table, chance))
    return 1 - seen / by_chance


def amae(table):
    return np.nanmean((table * _distances(table)).sum(-1) / table.sum(-1), -1)


def worst_recall(table):
    return np.nanmin(_counts(table)[2] / table.sum(-1), -1)


def two_by_two(share, recall, false_alarms):
    return np.array([[1 - false_alarms, false_alarms], [1 - recall, recall]]) * [
        [1 - share],
        [share],
    ]


def guessing(n_classes, exponent):
    """A model is right 70% of the time, and otherwise guesses by the classes' Zipf shares."""
    shares = (sizes := np.arange(1.0, n_classes + 1) ** -exponent) / sizes.sum()
    return 0.7 * np.diag(shares) + 0.3 * np.outer(shares, shares)


def ratings(noise, slips=0.0):
    """Five equal classes, and a rater who is off by a normal error, or now and then anywhere."""
    edges = np.r_[-np.inf, np.arange(4) + 0.5, np.inf] - np.arange(5)[:, None]
    return ((1 - slips) * np.diff(special.ndtr(edges / noise)) + slips / 5) / 5


def _drawn(chances, n, rng):
    cells = rng.choice(chances.size, n, p=chances.ravel() / chances.sum())
    return *np.divmod(cells, len(chances)), np.bincount(cells, minlength=chances.size)


def confusion(metric, formula, chances, n, rng, **options):
    y, guess, counts = _drawn(chances, n, rng)
    ways = of_rows(y, guess, metric, y != guess, classes=range(len(chances)), **options)
    standard = partial(standards.percentile_of_table, formula, counts.reshape(chances.shape))
    return Trial(ways, formula(chances), standard)


def one_share(metric, chances, column, n, rng):
    """One class's recall or precision."""
    y, guess, _ = _drawn(chances, n, rng)
    options = {"classes": range(len(chances)), "average": None, "column": column}
    among, of = (y, chances[column]) if metric == "sensitivity" else (guess, chances[:, column])
    standard = partial(standards.wilson, (y == guess)[among == column])
    return Trial(of_rows(y, guess, metric, y != guess, **options), of[column] / of.sum(), standard)


def equal_f1(n, rng):
    y, a, _ = _drawn(guessing(3, 1), n, rng)
    shares = guessing(3, 1).sum(1)
    b = np.where(rng.random(n) < 0.7, y, rng.choice(3, n, p=shares))
    table = np.bincount(9 * y + 3 * a + b, minlength=27).reshape(3, 3, 3)
    ways = of_rows(y, {"a": a, "b": b}, "f1_score", a == y, baseline="a", classes=range(3))

    def gain(drawn):
        return macro_f1(drawn.sum(-2)) - macro_f1(drawn.sum(-1))

    return Trial(ways, 0, partial(standards.percentile_of_table, gain, table))


# Metrics that rank the rows


def binormal(area, n_yes, n, rng, spread=1.0):
    y = np.arange(n) < n_yes
    shift = np.hypot(1, spread) * special.ndtri(area)
    return y, rng.normal(shift * y, np.where(y, spread, 1))


def _area_trial(y, z, truth):
    ways = of_rows(y, z, "roc_auc", z, pred_kind="scores", classes=[False, True])
    return Trial(ways, truth, partial(standards.delong, y, z))


def auc(area, n_yes, n, rng, spread=1.0):
    return _area_trial(*binormal(area, n_yes, n, rng, spread), area)


def auc_of_mixture(share, n_yes, n, rng):
    """A share of the positives are like the negatives, and the rest are plain to see."""
    y = np.arange(n) < n_yes
    return _area_trial(y, rng.normal(9 * (y & (rng.random(n) > share))), 1 - share / 2)


def auc_of_grades(n, rng):
    y, z = binormal(0.8, n // 4, n, rng)
    edges, shift = np.r_[-np.inf, -0.5:2:1, np.inf], np.sqrt(2) * special.ndtri(0.8)
    no, yes = np.diff(special.ndtr(edges)), np.diff(special.ndtr(edges - shift))
    return _area_trial(y, np.digitize(z, edges), yes @ (no.cumsum() - no / 2))


def equal_areas(area, n_yes, n, rng):
    y, z = binormal(area, n_yes, n, rng)
    shift = np.sqrt(2) * special.ndtri(area) * y
    other = shift + 0.8 * (z - shift) + 0.6 * rng.normal(size=n)
    options = {"baseline": "a", "pred_kind": "scores", "classes": [False, True]}
    ways = of_rows(y, {"a": z, "b": other}, "roc_auc", z, **options)
    return Trial(ways, 0, partial(standards.delong, y, other, z))


def weighted_area(y, z, weights):
    """For (resample, row) weights, of scores without ties."""
    order = np.argsort(z)
    yes, no = weights[..., order] * y[order], weights[..., order] * ~y[order]
    return (yes * no.cumsum(-1)).sum(-1) / yes.sum(-1) / no.sum(-1)


def auc_with_weights(n, rng):
    (y, z), w = binormal(0.8, n // 3, n, rng), rng.lognormal(0, 1, n)
    ways = of_rows(y * 1, z, "roc_auc", z, along={"weights": w}, pred_kind="scores", classes=[0, 1])
    return Trial(ways, 0.8, partial(standards.percentile, lambda x: weighted_area(y, z, x * w), n))


def auc_of_clusters(n_clusters, rng):
    cluster = np.arange(15 * n_clusters) // 15
    y = rng.random(len(cluster)) < 0.4
    z = y * (1 + 0.7 * rng.normal(size=n_clusters)[cluster]) + rng.normal(size=len(y))
    options = {"along": {"cluster": cluster}, "pred_kind": "scores", "classes": [0, 1]}

    def statistic(counts):
        return weighted_area(y, z, counts[:, cluster])

    standard = partial(standards.percentile, statistic, n_clusters)
    return Trial(of_rows(y * 1, z, "roc_auc", z, **options), special.ndtr(2.49**-0.5), standard)


def macro_auc(area, n_classes, n, rng):
    y = rng.integers(n_classes, size=n)
    z = rng.normal(np.sqrt(2) * special.ndtri(area) * np.eye(n_classes)[y])

    def statistic(counts):
        return np.nanmean([weighted_area(y == j, z[:, j], counts) for j in range(n_classes)], 0)

    ways = of_rows(y, z, "roc_auc", y, pred_kind="scores")
    return Trial(ways, area, partial(standards.percentile, statistic, n))


def weighted_precision(y, z, weights=1):
    order = np.argsort(-z)
    all_rows = np.broadcast_to(weights, np.broadcast_shapes(np.shape(weights), y.shape))[..., order]
    yes = all_rows * y[order]
    return (yes * yes.cumsum(-1) / np.maximum(all_rows.cumsum(-1), 1)).sum(-1) / yes.sum(-1)


def one_in_five(rng, n):
    y = rng.random(n) < 0.2
    return y, rng.normal(1.5 * y)


def average_precision(n, rng):
    y, z = one_in_five(rng, n)
    ways = of_rows(y * 1, z, "average_precision", z, pred_kind="scores", classes=[0, 1])
    standard = partial(standards.percentile, partial(weighted_precision, y, z), n)
    return Trial(ways, of_many(one_in_five, weighted_precision), standard)


def rated(rng, n):
    return _drawn(ratings(0.9), n, rng)[:2]


def spearman(y, guess):
    return stats.spearmanr(y, guess).statistic


def rank_correlation(n, rng):
    y, guess = rated(rng, n)
    standard = partial(standards.fisher, spearman(y, guess), n)
    return Trial(of_rows(y, guess, "srcc", y, classes=range(5)), of_many(rated, spearman), standard)


# Calibration


def calibration_of(p, right, counts):
    in_bins = np.eye(15)[np.ceil(15 * p).astype(int) - 1] * (p - right)[:, None]
    return abs(counts @ in_bins).sum(-1) / len(p)


def calibration(error, n, rng):
    p = rng.uniform(0.5, 1, n)
    right = rng.random(n) < p - error
    standard = partial(standards.percentile, partial(calibration_of, p, right), n)
    return Trial(of_rows(right * 1, as_losses(p), "calibration_error", p), error, standard)


def two_calibrated(n, rng):
    """One model knows each row's chance, and the other only the mean of them all."""
    p = rng.uniform(0.5, 1, n)
    right, flat = rng.random(n) < p, np.full(n, 0.75)
    models = {"flat": as_losses(flat), "sharp": as_losses(p)}

    def statistic(counts):
        return calibration_of(p, right, counts) - calibration_of(flat, right, counts)

    ways = of_rows(right * 1, models, "calibration_error", p, baseline="flat")
    return Trial(ways, 0, partial(standards.percentile, statistic, n))


T, PAIRED, WILSON, DELONG = "t", "paired t", "Wilson", "DeLong"
ROBUST, PERCENTILE, NEWEY_WEST = "cluster-robust t", "percentile", "Newey-West"
MCC = partial(confusion, "matthews_corrcoef", matthews)
KAPPA = partial(confusion, "quadratic_weighted_kappa", kappa)
F1 = partial(confusion, "f1_score", macro_f1)

# The methods were chosen on these. Each has the name of its standard method, and its draw.
KNOWN = {
    "accuracy of 0.8, 20,000 rows sorted by margin": (WILSON, partial(accuracy, 0.8, 20_000)),
    "the same, sorted by class": (WILSON, partial(accuracy, 0.8, 20_000, by_class=True)),
    "accuracy of 0.8, slices of 10 rows": (WILSON, one_slice),
    "accuracy of 0.98, 50 rows": (WILSON, partial(accuracy, 0.98, 50)),
    "cross-entropy, overconfident, 100 rows": (T, partial(cross_entropy, 100)),
    "the same, 20,000 rows sorted by loss": (T, partial(cross_entropy, 20_000)),
    "lognormal losses, 100 rows": (T, lognormal(1, 100)),
    "lognormal weights, 200 rows": (T, partial(weighted, 200)),
    "3 clusters of lognormal sizes": (ROBUST, partial(clustered, 3)),
    "10 clusters of lognormal sizes": (ROBUST, partial(clustered, 10)),
    "30 clusters of lognormal sizes": (ROBUST, partial(clustered, 30)),
    "one of 10 clusters has half the rows": (ROBUST, partial(clustered, 10, dominant=True)),
    "5 seeds by 500 items": ("two-way t", partial(seeds_by_items, 5, 500, 0.005)),
    "30 years by 400 grid points": ("t of the years", years_by_points),
    "30 independent days": (NEWEY_WEST, partial(series, 0, 30)),
    "the same with `cluster=False`": (T, partial(series, 0, 30, cluster=False)),
    "365 days, autocorrelation 0.8": (NEWEY_WEST, partial(series, 0.8, 365)),
    "10 times 10 folds of equal models": (PAIRED, partial(folds, 10, 10)),
    "Matthews at chance, 5% positives, 400 rows": (
        PERCENTILE,
        partial(MCC, two_by_two(0.05, 0.05, 0.05), 400),
    ),
    "Matthews of 0.23, 2% positives, 400 rows": (
        PERCENTILE,
        partial(MCC, two_by_two(0.02, 0.25, 0.016), 400),
    ),
    "kappa of 0.89 with 3% slips, 100 rows": (PERCENTILE, partial(KAPPA, ratings(0.55, 0.03), 100)),
    "precision of 0.94, some 15 rows predicted": (
        WILSON,
        partial(one_share, "precision", two_by_two(0.1, 0.47, 0.0033), 1, 300),
    ),
    "F1 of 0.55, 3% positives, 300 rows": (
        PERCENTILE,
        partial(
            confusion, "f1_score", binary_f1, two_by_two(0.03, 0.55, 0.014), 300, average="binary"
        ),
    ),
    "macro F1, 100 Zipf classes, 1,000 rows": (PERCENTILE, partial(F1, guessing(100, 1), 1000)),
    "balanced accuracy of the same, 300 rows": (
        PERCENTILE,
        partial(confusion, "sensitivity", macro_recall, guessing(100, 1), 300),
    ),
    "AUC of 0.8, 3,000 rows sorted by score": (DELONG, partial(auc, 0.8, 900, 3000)),
    "AUC of 0.95, 10 positives in 500": (DELONG, partial(auc, 0.95, 10, 500)),
    "AUC of 0.995, 50 positives in 2,000": (DELONG, partial(auc, 0.995, 50, 2000)),
    "AUC where 3 of 30 positives cannot be seen": (DELONG, partial(auc_of_mixture, 0.1, 30, 300)),
    "two equal AUCs, 1,000 rows": (DELONG, partial(equal_areas, 0.8, 300, 1000)),
    "calibration error of 0, 1,000 rows": (PERCENTILE, partial(calibration, 0, 1000)),
    "calibration error of 0.1, 1,000 rows": (PERCENTILE, partial(calibration, 0.1, 1000)),
    "its difference for two calibrated models": (PERCENTILE, partial(two_calibrated, 1000)),
}
# These played no part in any choice.
FRESH = {
    "accuracy of 0.7, 20 rows": (WILSON, partial(accuracy, 0.7, 20)),
    "accuracy of 0.9999, 1,700 rows": (WILSON, partial(accuracy, 0.9999, 1700)),
    "equal accuracies that differ on 4% of 150 rows": (
        PAIRED,
        partial(equally_accurate, 0.125, 150),
    ),
    "the same on 10% of 10,000 sorted rows": (PAIRED, partial(equally_accurate, 0.3, 10_000)),
    "exponential losses, 40 rows": (
        T,
        partial(losses, lambda rng, n: rng.exponential(size=n), 1, 40),
    ),
    "Brier skill, 150 rows": (PERCENTILE, partial(skill, 150)),
    "3,000 small clusters, sorted by score": (ROBUST, partial(clustered, 3000, size=1)),
    "3 seeds by 200 items, and seeds do not matter": (
        "two-way t",
        partial(seeds_by_items, 3, 200, 0),
    ),
    "8 seeds by 30 items": ("two-way t", partial(seeds_by_items, 8, 30, 0.02)),
    "patients within 8 sites": (ROBUST, nested),
    "90 days, autocorrelation 0.7": (NEWEY_WEST, partial(series, 0.7, 90)),
    "3 times 5 folds of equal models": (PAIRED, partial(folds, 3, 5)),
    "recall of 0.99, some 17 positives": (
        WILSON,
        partial(one_share, "sensitivity", two_by_two(0.17, 0.99, 0.1), 1, 100),
    ),
    "recall of one class in five, 100 rows": (
        WILSON,
        partial(one_share, "sensitivity", ratings(0.9), 2, 100),
    ),
    "Matthews, 4 Zipf classes, 60 rows": (PERCENTILE, partial(MCC, guessing(4, 1), 60)),
    "kappa without slips, 500 rows": (PERCENTILE, partial(KAPPA, ratings(0.9), 500)),
    "`amae`, 5 classes, 150 rows": (
        PERCENTILE,
        partial(confusion, "amae", amae, ratings(0.7, 0.1), 150),
    ),
    "macro F1, 10 equal classes, 200 rows": (PERCENTILE, partial(F1, guessing(10, 0), 200)),
    "macro F1, 10 Zipf classes, 80 rows": (PERCENTILE, partial(F1, guessing(10, 1.3), 80)),
    "macro F1, 20 equal classes, 5,000 rows": (PERCENTILE, partial(F1, guessing(20, 0), 5000)),
    "macro precision, 30 Zipf classes, 500 rows": (
        PERCENTILE,
        partial(confusion, "precision", macro_precision, guessing(30, 1), 500),
    ),
    "worst recall of 5 classes, 300 rows": (
        PERCENTILE,
        partial(confusion, "minimum_sensitivity", worst_recall, ratings(0.9), 300),
    ),
    "two equal macro F1s, 4,000 sorted rows": (PERCENTILE, partial(equal_f1, 4000)),
    "AUC of 0.85, positives three times as spread": (DELONG, partial(auc, 0.85, 40, 400, spread=3)),
    "the same, a third as spread": (DELONG, partial(auc, 0.85, 40, 400, spread=1 / 3)),
    "AUC where 4% of 60 positives cannot be seen": (DELONG, partial(auc_of_mixture, 0.04, 60, 900)),
    "the same for 30% of 12": (DELONG, partial(auc_of_mixture, 0.3, 12, 200)),
    "the same for 2% of 200, in 400 rows": (DELONG, partial(auc_of_mixture, 0.02, 200, 400)),
    "AUC of four grades, 120 rows": (DELONG, partial(auc_of_grades, 120)),
    "AUC with lognormal weights, 300 rows": (PERCENTILE, partial(auc_with_weights, 300)),
    "AUC of 20 clusters": (PERCENTILE, partial(auc_of_clusters, 20)),
    "macro AUC of 0.97, 5 classes, 100 rows": (PERCENTILE, partial(macro_auc, 0.97, 5, 100)),
    "two equal AUCs of 0.9, 15 positives in 200": (DELONG, partial(equal_areas, 0.9, 15, 200)),
    "average precision, 250 rows": (PERCENTILE, partial(average_precision, 250)),
    "rank correlation, 60 rows": ("Fisher", partial(rank_correlation, 60)),
}
# No method that we know keeps the promise here.
BEYOND = {"lognormal losses of sigma 1.5, 30 rows": (T, lognormal(1.5, 30))}
SETTINGS = KNOWN | FRESH | BEYOND
