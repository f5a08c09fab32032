"""Each metric again, independently: plain NumPy, SciPy and scikit-learn, one row at a time."""

import warnings
from functools import partial
from itertools import accumulate

import numpy as np
from scipy import optimize, special, stats
from scipy.spatial import distance
from sklearn import metrics

EPS = np.finfo(float).eps


def floored(function):
    return lambda u, v: function(np.maximum(u, EPS), np.maximum(v, EPS))


def top(x, k):
    return np.lexsort((np.arange(len(x)), -x))[:k].tolist()


def kendall(u, v):
    pairs = len(u) * (len(u) - 1) / 2
    if len(u) < 400:
        return np.sum(np.sign(u[:, None] - u) * np.sign(v[:, None] - v)) / 2 / pairs
    untied = [pairs - special.comb(np.unique(x, return_counts=True)[1], 2).sum() for x in (u, v)]
    return stats.kendalltau(u, v).statistic * np.sqrt(untied[0] * untied[1]) / pairs


def js_divergence(u, v):
    return max((special.rel_entr(u, (u + v) / 2) + special.rel_entr(v, (u + v) / 2)).sum() / 2, 0)


def max_roc_auc(u, v):
    truth, guess = (np.arange(len(u)) == x.argmax() for x in (u, v))
    return metrics.roc_auc_score(truth, guess) if len(u) > 1 else 1.0


def sort_loss(u, v):
    ranked, discounts = v[top(u, len(u))], 1 / np.log2(np.arange(len(u) - 1) + 2)
    shortfalls = [np.maximum(ranked[j + 1 :] - ranked[j], 0).sum() for j in range(len(u) - 1)]
    return discounts @ shortfalls / discounts.sum()


def exact_gaps(u, v):
    """u - v as whole multiples of 2^-200, because long doubles are not longer everywhere."""
    return [
        int(a * 2.0**200) - int(b * 2.0**200) for a, b in zip(u.tolist(), v.tolist(), strict=True)
    ]


def expected_gap(u, v):
    return sum(j * gap for j, gap in enumerate(exact_gaps(u, v))) / 2**200


def running_gaps(u, v):
    return np.array([gap / 2**200 for gap in accumulate(exact_gaps(u, v))])


def rescaled(rows):
    """Those whose sums are off by more than their dtype's rounding, divided by their sums."""
    sums = rows.sum(-1, keepdims=True, dtype=float)
    return rows / np.where(abs(sums - 1) > (1e-6 if rows.itemsize > 4 else 1e-5), sums, 1.0)


ROW = {
    "chebyshev": distance.chebyshev,
    "clark": floored(lambda u, v: np.linalg.norm((u - v) / (u + v))),
    "canberra": floored(distance.canberra),
    "euclidean": distance.euclidean,
    "sorensen": floored(distance.braycurtis),
    "squared_chi2": floored(lambda u, v: np.sum((u - v) ** 2 / (u + v))),
    "total_variation": lambda u, v: distance.cityblock(u, v) / 2,
    "brier": distance.sqeuclidean,
    "hellinger": lambda u, v: distance.euclidean(np.sqrt(u), np.sqrt(v)) / np.sqrt(2),
    "wave_hedges": floored(lambda u, v: np.sum(abs(u - v) / np.maximum(u, v))),
    "cosine": lambda u, v: 1 - distance.cosine(u, v),
    "intersection": lambda u, v: np.minimum(u, v).sum(),
    "fidelity": lambda u, v: np.sqrt(u * v).sum(),
    "kl_divergence": floored(lambda u, v: special.rel_entr(u, v).sum()),
    "cross_entropy": floored(lambda u, v: -special.xlogy(u, v).sum()),
    "js_divergence": floored(js_divergence),
    "js_distance": floored(lambda u, v: np.sqrt(js_divergence(u, v))),
    "entropy_error": lambda u, v: abs(np.sum(special.entr(u) - special.entr(v))),
    "kendall": kendall,
    "kendall_b": lambda u, v: stats.kendalltau(u, v).statistic,
    "spearman": lambda u, v: np.corrcoef(stats.rankdata(u), stats.rankdata(v))[0, 1],
    "dpa": lambda u, v: np.mean(u * stats.rankdata(v)),
    "sort_loss": sort_loss,
    "zero_one_loss": lambda u, v: u.argmax() != v.argmax(),
    "error_probability": lambda u, v: 1 - u[v.argmax()],
    "max_roc_auc": max_roc_auc,
    "match_m": lambda u, v, m: np.mean(u[top(v, m)] >= np.sort(u)[-m]),
    "top_k": lambda u, v, k: np.mean([j in top(v, k) for j in top(u, k) if u[j] > 0]),
    "mean_absolute_error": lambda u, v: abs(expected_gap(u, v)),
    "mean_squared_error": lambda u, v: expected_gap(u, v) ** 2,
    "ranked_probability_score": lambda u, v: np.sum(running_gaps(u, v) ** 2),
    "wasserstein": lambda u, v: np.sum(abs(running_gaps(u, v)[:-1])),
}


def row_scores(name, D, P):
    name, _, size = name.partition("@")
    sizes = [int(size)] if size else []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # constant rows
        return np.array(
            [
                ROW[name](u, v, *sizes)
                for u, v in zip(D.astype(float), P.astype(float), strict=True)
            ],
            float,
        )


def table(names, D, P):
    return np.column_stack([row_scores(name, D, P) for name in names])


def specificity(y, p, w):
    def of(c):
        return np.average(p[y != c] != c, weights=w[y != c]) if (y != c).any() else 0

    classes = np.union1d(y, p)
    return np.mean([of(c) for c in classes]) if any((y != c).any() for c in classes) else np.nan


def sensitivity(y, p, w):
    return metrics.recall_score(y, p, average="macro", sample_weight=w, zero_division=0)


def extremes(y, p, w):
    return metrics.recall_score(y, p, average=None, sample_weight=w, zero_division=0)[[0, -1]]


def by_true_class(values, y, w):
    return [np.average(values[y == c], weights=w[y == c]) for c in np.unique(y)]


LABEL = {
    "accuracy": lambda y, p, w: metrics.accuracy_score(y, p, sample_weight=w),
    "precision": lambda y, p, w: metrics.precision_score(
        y, p, average="macro", sample_weight=w, zero_division=0
    ),
    "sensitivity": sensitivity,
    "specificity": specificity,
    "youden_index": lambda y, p, w: sensitivity(y, p, w) + specificity(y, p, w) - 1,
    "minimum_sensitivity": lambda y, p, w: min(by_true_class(y == p, y, w)),
    "accuracy_off1": lambda y, p, w: np.average(abs(y - p) <= 1, weights=w),
    "accuracy_off": lambda y, p, w: np.average(abs(y - p) <= 1, weights=w),
    "label_mae": lambda y, p, w: metrics.mean_absolute_error(y, p, sample_weight=w),
    "f1_score": lambda y, p, w: metrics.f1_score(y, p, average="macro", sample_weight=w),
    "matthews_corrcoef": lambda y, p, w: metrics.matthews_corrcoef(y, p, sample_weight=w),
    "mes": lambda y, p, w: extremes(y, p, w).mean(),
    "gmes": lambda y, p, w: np.sqrt(extremes(y, p, w).prod()),
    "amae": lambda y, p, w: np.mean(by_true_class(abs(y - p), y, w)),
    "mmae": lambda y, p, w: max(by_true_class(abs(y - p), y, w)),
    "quadratic_weighted_kappa": lambda y, p, w: metrics.cohen_kappa_score(
        y,
        p,
        labels=np.arange(min(y.min(), p.min()), max(y.max(), p.max()) + 1),
        weights="quadratic",
        sample_weight=w,
    ),
}


def label_score(name, y, p, weights=None):
    return LABEL[name](y, p, np.ones(len(y)) if weights is None else weights)


def columns(width):
    """Every row metric as one column of `score`."""
    return [f"{name}@{min(width, 2)}" if name in ("match_m", "top_k") else name for name in ROW]


def calibration_error(D, P, bins=15, mode="top", weights=None):
    weights, rows = np.ones(len(D)) if weights is None else weights, np.arange(len(D))
    errors = []
    for j in [P.argmax(1)] if mode == "top" else range(P.shape[1]):
        which = np.searchsorted(np.arange(1, bins) / bins, P[rows, j])
        errors.append(abs(np.bincount(which, weights * (P[rows, j] - D[rows, j]))).sum())
    return np.mean(errors) / weights.sum()


def nu(D, P, which):
    """With SciPy's root finder in place of Newton's steps."""

    def fitted(rows):
        alpha = np.ones(rows.shape[1])
        for _ in range(100):
            wanted = special.digamma(alpha.sum()) + np.log(rows + EPS).mean(0)
            found = optimize.newton(
                lambda x, y=wanted: special.digamma(np.exp(x)) - y,
                np.log(alpha),
                lambda x: special.polygamma(1, np.exp(x)) * np.exp(x),
                tol=1e-11,
            )
            alpha = np.exp(found)
        return stats.dirichlet(alpha)

    js = row_scores("js_divergence", D, P).mean()
    if which == 3:
        return 1 - js / row_scores("js_divergence", D, np.full(D.shape, 1 / D.shape[1])).mean()
    a = fitted(D)
    b = fitted(P) if which == 1 else a
    middle = (a.mean() + b.mean()) / 2
    entropies = [
        x.mean() @ (special.digamma(x.alpha.sum() + 1) - special.digamma(x.alpha + 1))
        for x in (a, b)
    ]
    return 1 - js / (
        stats.entropy(middle) - np.sum((a.var() + b.var()) / middle) / 8 - np.mean(entropies)
    )


def area(function, D, P, weights=None, average="macro"):
    """scikit-learn's, with each row once as a positive and once as a negative."""
    weights = np.ones(len(D)) if weights is None else weights

    def of(u, v, w):
        if not (u @ w > 0 and ((1 - u) @ w > 0 or function is metrics.average_precision_score)):
            return np.nan
        both = np.r_[u * w, (1 - u) * w]
        y, ranks = np.arange(len(both)) < len(u), stats.rankdata(np.r_[v, v])
        return function(y[both > 0], ranks[both > 0], sample_weight=both[both > 0])

    D, P = D.astype(float), P.astype(float)
    if average == "micro":
        return of(D.ravel(), P.ravel(), np.repeat(weights, D.shape[1]))
    each = np.array([of(u, v, weights) for u, v in zip(D.T, P.T, strict=True)])
    if average is None:
        return each
    mass, used = weights @ D if average == "weighted" else np.ones(len(each)), ~np.isnan(each)
    return np.average(each[used], weights=mass[used]) if used.any() else np.nan


def correlation(function, D, P):
    steps = np.arange(D.shape[1], dtype=float)
    if function is stats.spearmanr:
        means = [
            (x @ steps / x.sum(1, dtype=float)).round(5 if x.itemsize <= 4 else 11) for x in (D, P)
        ]
        return function(*means).statistic
    return function(D @ steps, P @ steps).statistic


WHOLE = {
    "roc_auc": partial(area, metrics.roc_auc_score),
    "average_precision": partial(area, metrics.average_precision_score),
    "plcc": partial(correlation, stats.pearsonr),
    "srcc": partial(correlation, stats.spearmanr),
    "n_rows": lambda D, P: float(len(D)),
    "calibration_error": calibration_error,
    "perplexity": lambda D, P: np.exp(row_scores("cross_entropy", D, P).mean()),
    **{f"nu{i}": partial(nu, which=i) for i in (1, 2, 3)},
}


def fair(distance, y, counts):
    """From the members themselves: their mean distance from the truth, less half that in pairs."""
    members = np.repeat(np.arange(len(counts)), counts)
    m, apart = len(members), distance(members[:, None], members).sum()
    return distance(members, y).mean() - apart / (2 * m * (m - 1)) if m > 1 else np.nan


ENSEMBLE = {
    "fair_brier": partial(fair, lambda a, b: 2.0 * (a != b)),
    "fair_rps": partial(fair, lambda a, b: abs(a - b)),
}
SETS = {
    "hamming": metrics.hamming_loss,
    "jaccard": partial(metrics.jaccard_score, average="samples", zero_division=0),
    "subset_accuracy": metrics.accuracy_score,
}


def mean_interval(x, weights=None, cluster=None, confidence=0.95):
    """The mean, its jackknife error and the ends that docs/intervals.md gives, the slow way."""
    cluster = np.arange(len(x)) if cluster is None else cluster
    weights = np.ones(len(x)) if weights is None else weights
    members = [cluster == key for key in np.unique(cluster)]
    without = np.array([np.average(x[~own], weights=weights[~own]) for own in members])
    sizes, n = np.array([weights[own].sum() for own in members]), len(members)
    mean, sem = np.average(x, weights=weights), np.sqrt((n - 1) * without.var())
    skew, level = -stats.skew(without) / np.sqrt(n), (1 + confidence) / 2
    t, z = stats.t.ppf(level, sizes.sum() ** 2 / (sizes**2).sum() - 1), special.ndtri(level)
    below, above = (
        max(t, z + s * (2 * z**2 + 1) / 6 + 0.4 * s**2 * z**3)
        for s in (max(-skew, 0), max(skew, 0))
    )
    return [mean, sem, mean - below * sem, mean + above * sem]


def mean_p_value(x, weights=None, cluster=None):
    def nearer_end(p):
        mean, _, low, high = mean_interval(x, weights, cluster, 1 - p)
        return low if mean > 0 else high

    return optimize.brentq(nearer_end, 1e-12, 1 - 1e-9, xtol=1e-300)
