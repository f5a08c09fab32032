"""Cases for streaming, slices, users' formulas, calibration, resampling and votes."""

from functools import partial

import numpy as np
import pandas as pd
import torch
import xarray as xr
from scipy import stats
from torchmetrics import classification
from torchmetrics.functional.classification import multiclass_calibration_error

import numldl

from .scoring import draw_width, pair
from .timing import faster, race, within

FORMULAS = {
    "brier": lambda u, v: ((u - v) ** 2).sum(axis=1),
    "chebyshev": lambda u, v: abs(u - v).max(axis=1),
    "cross_entropy": lambda u, v: -(u * np.log(np.maximum(v, 2.2e-16))).sum(axis=1),
    "ranked_probability_score": lambda u, v: (np.cumsum(u - v, axis=1) ** 2).sum(axis=1),
}


def fused(rng):
    for name, formula in FORMULAS.items():
        for dtype in ("float64", "float32"):
            width = draw_width(rng, 2, 1000)
            score = partial(numldl.score, *pair(rng, width, dtype))
            times = race(numldl=partial(score, numldl.fused(formula)), own=partial(score, name))
            yield within("fused: built in", f"{name}, {width} classes, {dtype}", times, 1.2, "own")


def streaming(rng):
    y, P = torch.from_numpy(rng.integers(10, size=256)), pair(rng, 10, "float32", entries=2560)[0]
    P = torch.from_numpy(P)
    total = numldl.Accumulator(["accuracy", "quadratic_weighted_kappa", "cross_entropy"])
    theirs = [
        classification.MulticlassAccuracy(10, average="micro"),
        classification.MulticlassCohenKappa(10, weights="quadratic"),
    ]
    times = race(
        numldl=partial(total.update, y, P), torchmetrics=lambda: [m.update(P, y) for m in theirs]
    )
    yield faster("Accumulator.update: torchmetrics", "256 x 10", times, 5)


def slices(rng):
    for band in ((2, 7), (8, 30), (31, 1000)):
        for dtype in ("float64", "float32"):
            D, P = pair(rng, draw_width(rng, *band), dtype)
            score, by = partial(numldl.score, D, P), rng.integers(100, size=len(D))
            times = race(numldl=partial(score, by=by), plain=score)
            case = f"{D.shape[1]} classes, {dtype}"
            yield within("by 100 slices: the plain call", case, times, 1.5, "plain")


def calibration(rng):
    for width in (draw_width(rng, 2, 15), draw_width(rng, 16, 200), 1000, 50_257):
        P = pair(rng, width, "float32")[0]
        y = rng.integers(width, size=len(P))
        tensors = torch.from_numpy(P), torch.from_numpy(y)
        times = race(
            numldl=partial(numldl.calibration_error, y, P),
            torchmetrics=partial(multiclass_calibration_error, *tensors, width),
        )
        yield faster("calibration_error: torchmetrics", f"{width} classes", times, 5)


def resampling(rng):
    D, P = pair(rng, 10, entries=10_000_000)
    rows = ((D - P) ** 2).sum(1)
    # SciPy's time is proportional to the resamples, so it draws a twentieth of the 2,000.
    times = race(
        numldl=partial(numldl.bootstrap, D, P, "brier"),
        SciPy=partial(
            stats.bootstrap, [rows], np.mean, n_resamples=100, batch=10, method="percentile"
        ),
    )
    times["SciPy"] *= 20
    yield faster("bootstrap: SciPy", "a million rows, 2,000 resamples", times, 50)

    dims, (D, P) = ("time", "point", "class"), rng.dirichlet(np.ones(3), (2, 300, 2400))

    def at_each_point():
        counts = rng.multinomial(300, np.full(300, 1 / 300), 2000)
        return np.quantile(counts @ ((D - P) ** 2).sum(-1) / 300, [0.025, 0.975], axis=0)

    grid = [xr.DataArray(x, dims=dims) for x in (D, P)]
    times = race(numldl=partial(numldl.bootstrap, *grid, "brier", dim="time"), NumPy=at_each_point)
    yield faster("intervals: NumPy", "2,400 grid points over 300 times", times, 2)

    y = rng.integers(1000, size=50_000)
    guess = np.where(rng.random(len(y)) < 0.7, y, rng.integers(1000, size=len(y)))
    hit = y == guess

    def macro_f1():
        rows = rng.integers(len(y), size=len(y))
        true, predicted = y[rows], guess[rows]
        both = np.bincount(true, minlength=1000) + np.bincount(predicted, minlength=1000)
        return np.mean(2 * np.bincount(true, hit[rows], 1000) / both)

    times = race(
        numldl=partial(numldl.bootstrap, y, guess, "f1_score"),
        NumPy=lambda: np.quantile([macro_f1() for _ in range(2000)], [0.025, 0.975]),
    )
    yield faster("intervals: NumPy", "macro F1 of 50,000 rows and 1,000 classes", times, 2)


def votes(rng):
    item, label = rng.integers(100_000, size=1_000_000), rng.integers(8, size=1_000_000)
    for case, sides in {
        "integers": (item, label),
        "text": [pd.Series(x).map("id {}".format) for x in (item, label)],
    }.items():
        times = race(
            numldl=partial(numldl.count_votes, *sides), pandas=partial(pd.crosstab, *sides)
        )
        yield faster("count_votes: pd.crosstab", f"a million votes, {case}", times, 5)


SECTIONS = [fused, streaming, slices, calibration, resampling, votes]
