"""Each metric again, independently: plain NumPy, SciPy and scikit-learn, one row at a time."""

import warnings

import numpy as np
from scipy import special, stats
from scipy.spatial import distance
from sklearn import metrics

EPS = np.finfo(float).eps


def floored(function):
    return lambda u, v: function(np.maximum(u, EPS), np.maximum(v, EPS))


def top(x, k):
    return sorted(range(len(x)), key=lambda j: (-x[j], j))[:k]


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


def gap(u, v):
    return u.astype(np.longdouble) - v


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
    "zero_one_loss": lambda u, v: u.argmax() != v.argmax(),
    "error_probability": lambda u, v: 1 - u[v.argmax()],
    "max_roc_auc": max_roc_auc,
    "match_m": lambda u, v, m: np.mean(u[top(v, m)] >= np.sort(u)[-m]),
    "top_k": lambda u, v, k: len(set(top(u, k)) & set(top(v, k))) / k,
    "mean_absolute_error": lambda u, v: abs(gap(u, v) @ np.arange(len(u))),
    "mean_squared_error": lambda u, v: (gap(u, v) @ np.arange(len(u))) ** 2,
    "ranked_probability_score": lambda u, v: np.sum(np.cumsum(gap(u, v)) ** 2),
    "wasserstein": lambda u, v: np.sum(abs(np.cumsum(gap(u, v))[:-1])),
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

    return np.mean([of(c) for c in np.union1d(y, p)])


def sensitivity(y, p, w):
    return metrics.recall_score(y, p, average="macro", sample_weight=w, zero_division=0)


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
