"""Cases without a target: functions and containers beside the NumPy line that they replace."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import xarray as xr
from scipy import optimize, special, stats
from scipy.spatial import distance

import numldl

from .scoring import draw_width, pair
from .timing import faster, race


def _normalised(x):
    return x / x.sum(1, keepdims=True)


def _tv(D, P):
    return abs(D - P).sum(-1).mean(-1) / 2


def _temperature(y, Z):
    def loss(t):
        return (special.logsumexp(Z / t, 1) - Z[np.arange(len(y)), y] / t).mean()

    return optimize.minimize_scalar(loss, bounds=(0.05, 20))


def _bins(y, P):
    confidence = P.max(1)
    which = np.ceil(15 * confidence).astype(int)
    return [np.bincount(which, x) for x in (None, confidence, P.argmax(1) == y)]


def _mu(D, P):
    worst = special.rel_entr(D, 1 / D.shape[1]).sum(1).mean()
    return 1 - np.minimum(special.rel_entr(D, P).sum(1), worst).mean() / worst


def by_hand(rng):
    width = draw_width(rng, 4, 40)
    D, P = pair(rng, width, entries=4_000_000)
    n, Z, L, M = len(D), np.log(D).astype("f4"), 1 / width < D, 1 / width < P
    y, counts = (Z / 2 + rng.gumbel(size=Z.shape)).argmax(1), rng.multinomial(9, D).astype("u1")
    ages, keep, w = rng.uniform(0, width, n), rng.random(n) < 0.8, rng.random(n)
    (pos, neg), p = rng.random((2, width)), P.ravel()
    tv, positive = numldl.total_variation, L.ravel()
    cases = {
        "a dict of models": (
            partial(tv, D, dict.fromkeys("abc", P)),
            lambda: [_tv(D, P) for _ in "abc"],
        ),
        "uint8 counts": (
            partial(tv, counts, P, target_kind="counts"),
            lambda: _tv(_normalised(counts), P),
        ),
        "where and weights": (
            partial(tv, D, P, where=keep, weights=w),
            lambda: np.average(abs(D - P).sum(1), weights=w * keep),
        ),
        "a binary model": (
            partial(numldl.brier, positive, p, pred_kind="binary"),
            lambda: 2 * ((positive - p) ** 2).mean(),
        ),
        "hamming": (partial(numldl.hamming, L, M), lambda: (L != M).mean()),
        "jaccard": (
            partial(numldl.jaccard, L, M),
            lambda: ((L & M).sum(1) / (L | M).sum(1)).mean(),
        ),
        "mu": (partial(numldl.mu, D, P), partial(_mu, D, P)),
        "divisiveness_error": (
            partial(numldl.divisiveness_error, D, P, pos, neg),
            lambda: abs(np.minimum(D @ pos, D @ neg) - np.minimum(P @ pos, P @ neg)).mean(),
        ),
        "skill_score": (
            partial(numldl.skill_score, D, P, P[0], "total_variation"),
            lambda: 1 - _tv(D, P) / _tv(D, P[0]),
        ),
        "reliability": (partial(numldl.reliability, y, P), partial(_bins, y, P)),
        "fit_temperature": (partial(numldl.fit_temperature, y, Z), partial(_temperature, y, Z)),
        "soften_gaussian": (
            partial(numldl.soften_gaussian, ages, range(width), 2),
            lambda: _normalised(np.exp(-((np.arange(width) - ages[:, None]) ** 2) / 8)),
        ),
        "gaussian_noise": (
            partial(numldl.gaussian_noise, D),
            lambda: numldl.proj(D + rng.normal(0, 0.1, D.shape)),
        ),
        "random_missing": (
            partial(numldl.random_missing, D),
            lambda: np.where(rng.random(D.shape) < 0.9, 0, D),
        ),
        "a plain function as the metric": (
            partial(numldl.score, D, P, lambda u, v: abs(u - v).sum(1)),
            partial(_tv, D, P),
        ),
        "distances from one row": (
            partial(numldl.pairwise_euclidean, D[:1], P),
            partial(distance.cdist, D[:1], P),
        ),
    }
    yield from _raced(cases, f"{n} x {width}")


def containers_by_hand(rng):
    width = draw_width(rng, 4, 40)
    D, P = pair(rng, width, entries=4_000_000)
    names, tv = [f"c{j}" for j in range(width)], numldl.total_variation
    holders = {  # how to make one, and how a user would take it apart
        "polars tables": (partial(pl.DataFrame, schema=names), pl.DataFrame.to_numpy),
        "Arrow lists": (
            lambda x: pa.FixedSizeListArray.from_arrays(x.ravel(), width),
            lambda x: np.asarray(x.values).reshape(-1, width),
        ),
        "nullable columns": (partial(pd.DataFrame, dtype="Float64"), lambda x: x.to_numpy(float)),
        "a list of batches": (
            lambda x: np.split(x[: len(x) // 100 * 100], len(x) // 100),
            np.array,
        ),
        "a tenth as dicts": (
            lambda x: pd.DataFrame(x[::10], columns=names).to_dict("records"),
            lambda x: pd.DataFrame(x).to_numpy(),
        ),
    }
    for name, (make, values) in holders.items():
        a, b = make(D), make(P)
        calls = partial(tv, a, b, dim=...), lambda a=a, b=b, f=values: _tv(f(a), f(b))
        yield from _raced({name: calls}, f"{len(D)} x {width}")


def labels_by_hand(rng):
    size = draw_width(rng, 3, 30)
    y, guess = rng.integers(size, size=(2, 4_000_000))
    items = rng.integers(100_000, size=len(y))
    cases = {
        "confusion_matrix": (
            partial(numldl.confusion_matrix, y, guess),
            lambda: np.bincount(y * size + guess),
        ),
        "count_votes of numbered items": (
            partial(numldl.count_votes, items, y),
            lambda: np.bincount(items * size + y),
        ),
    }
    for dtype in ("int64", "uint8", "float64"):
        a, b = y.astype(dtype), guess.astype(dtype)
        cases[f"accuracy of {dtype}"] = (
            partial(numldl.accuracy, a, b),
            lambda a=a, b=b: (a == b).mean(),
        )
    yield from _raced(cases, f"{len(y)} labels of {size}")


def analysis_by_hand(rng):
    x = rng.random((draw_width(rng, 3, 12), 500_000))
    table, first, groups = (
        xr.DataArray(x, dims=("model", "sample")),
        x[0],
        rng.integers(1000, size=x.shape[1]),
    )
    summarize, levels = partial(numldl.summarize, table[0]), [0.1, 0.9]
    cases = {
        "summarize": (partial(numldl.summarize, table), lambda: (x.mean(1), x.std(1))),
        "summarize by slice": (
            partial(summarize, by=groups),
            lambda: pd.Series(first).groupby(groups).agg(["mean", "sem", "count"]),
        ),
        "summarize with quantiles": (
            partial(summarize, quantiles=levels),
            lambda: (first.mean(), first.std(), np.quantile(first, levels)),
        ),
        "summarize with weighted quantiles": (
            partial(summarize, quantiles=levels, weights=x[1]),
            lambda: np.quantile(first, levels, weights=x[1], method="inverted_cdf"),
        ),
        "compare": (partial(numldl.compare, table, 0), lambda: stats.ttest_rel(x[1:], x[:1], 1)),
        "rank_models": (
            partial(numldl.rank_models, table, dim="sample", greater_is_better=False),
            lambda: stats.friedmanchisquare(*x),
        ),
    }
    yield from _raced(cases, f"{len(x)} x {x.shape[1]}", "analysis by hand")


def _raced(cases, size, claim="by hand"):
    for name, (ours, line) in cases.items():
        yield faster(f"{claim}: NumPy", f"{name}, {size}", race(numldl=ours, line=line))


SECTIONS = [by_hand, containers_by_hand, labels_by_hand, analysis_by_hand]
