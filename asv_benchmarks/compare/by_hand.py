"""Cases without a target: functions and containers beside the NumPy line that they replace."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import xarray as xr
from scipy import optimize, special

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
    names, (pos, neg), p = [f"c{j}" for j in range(width)], rng.random((2, width)), P.ravel()
    tables = [pl.DataFrame(x, names) for x in (D, P)]
    columns = [pa.FixedSizeListArray.from_arrays(x.ravel(), width) for x in (D, P)]
    scores, groups = xr.DataArray(w, dims="sample"), rng.integers(1000, size=n)
    tv, positive = numldl.total_variation, L.ravel()
    cases = {
        "polars tables": (partial(tv, *tables), lambda: _tv(*(x.to_numpy() for x in tables))),
        "Arrow lists": (partial(tv, *columns), partial(_tv, D, P)),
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
        "summarize by slice": (
            partial(numldl.summarize, scores, by=groups),
            lambda: pd.Series(w).groupby(groups).agg(["mean", "sem", "count"]),
        ),
        "summarize with quantiles": (
            partial(numldl.summarize, scores, quantiles=[0.1, 0.9]),
            lambda: (w.mean(), w.std(), np.quantile(w, [0.1, 0.9])),
        ),
    }
    for name, (ours, line) in cases.items():
        yield faster("by hand: NumPy", f"{name}, {n} x {width}", race(numldl=ours, line=line))


SECTIONS = [by_hand]
