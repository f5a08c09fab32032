"""Cases for the calls that people end on: intervals, many slices and many models."""

from functools import partial
from itertools import chain

import numpy as np
import pandas as pd
import polars as pl
import torch
import torchmetrics
import xarray as xr
from scipy import special
from sklearn.metrics import pairwise_distances

import numldl

from . import peers
from .scoring import draw_width, pair
from .timing import faster, race, within


def binary_model(rng, n_rows):
    y = rng.random(n_rows) < rng.uniform(0.1, 0.4)
    return y.astype(np.int64), special.expit(rng.normal(size=n_rows) + y)


def delong(y, p):
    yes, no = np.sort(p[y == 1]), np.sort(p[y == 0])
    of_yes = (np.searchsorted(no, yes) + np.searchsorted(no, yes, "right")) / (2 * len(no))
    of_no = (np.searchsorted(yes, no) + np.searchsorted(yes, no, "right")) / (2 * len(yes))
    return of_yes.mean(), np.sqrt(of_yes.var(ddof=1) / len(yes) + of_no.var(ddof=1) / len(no))


def area_intervals(rng):
    for n_rows in (draw_width(rng, 1_000_000, 2_000_000), draw_width(rng, 5_000_000, 10_000_000)):
        y, p = binary_model(rng, n_rows)
        times = race(
            numldl=partial(numldl.bootstrap, y, p, "roc_auc", pred_kind="binary"),
            NumPy=partial(delong, y, p),
        )
        yield faster("an interval for roc_auc: DeLong's", f"{n_rows:,} rows", times, 2)


def streamed_areas(rng):
    size = draw_width(rng, 64, 160)
    y, p = map(torch.from_numpy, binary_model(rng, 200 * size))
    batches = list(zip(y.split(size), p.float().split(size), strict=True))

    def ours(intervals=False):
        total = numldl.Accumulator("roc_auc", pred_kind="binary", intervals=intervals)
        for labels, scores in batches:
            total.update(labels, scores)
        return total.bootstrap() if intervals else total.compute()

    def theirs():
        total = torchmetrics.classification.BinaryAUROC()
        for labels, scores in batches:
            total.update(scores, labels)
        return total.compute()

    case = f"200 batches of {size}"
    yield faster("roc_auc in batches", case, race(numldl=ours, torchmetrics=theirs), 2)
    times = race(numldl=partial(ours, True), without=ours)
    yield within("the same with its interval", case, times, 4, "without")


def areas_by_user(rng):
    n_users = draw_width(rng, 20_000, 80_000)
    y, p = binary_model(rng, n_users * draw_width(rng, 20, 60))
    shuffled = rng.integers(n_users, size=len(y))
    for case, users in (("shuffled", shuffled), ("in turn", np.sort(shuffled))):
        frame, n_yes = pl.DataFrame({"user": users, "y": y, "p": p}), pl.col("y").sum()
        ranks = (pl.col("p").rank() * pl.col("y")).sum() - n_yes * (n_yes + 1) / 2
        area = ranks / (n_yes * (pl.len() - n_yes))
        times = race(
            numldl=partial(numldl.roc_auc, y, p, pred_kind="binary", by=users),
            polars=lambda frame=frame, area=area: frame.group_by("user").agg(area),
        )
        yield faster("roc_auc by user", f"{n_users:,} users, {len(y):,} rows {case}", times, 2)


def leaderboards(rng):
    y = rng.integers(4, size=16_000)
    subjects = pd.Series(rng.choice([f"subject {i}" for i in range(60)], len(y)))
    models = {f"model {i}": rng.normal(np.eye(4)[y]) for i in range(6)}

    def by_hand():
        hits = pd.DataFrame({name: x.argmax(1) == y for name, x in models.items()})
        return hits.groupby(subjects).agg(["mean", "sem"])

    times = race(
        numldl=partial(numldl.bootstrap, y, models, "accuracy", pred_kind="logits", by=subjects),
        pandas=by_hand,
    )
    yield faster("accuracy by subject with intervals", "6 models, 60 subjects", times, 2)

    width = draw_width(rng, 4, 12)
    y = rng.integers(width, size=100_000)
    models = {f"model {i}": pair(rng, width, entries=len(y) * width)[0] for i in range(50)}
    lines = {
        "accuracy": lambda P: (P.argmax(1) == y).mean(),
        "cross_entropy": lambda P: -np.log(P[np.arange(len(y)), y]).mean(),
    }
    for name, line in lines.items():
        times = race(
            numldl=partial(numldl.score, y, models, name),
            NumPy=lambda line=line: [line(P) for P in models.values()],
        )
        yield faster("one metric of 50 models", f"{name}, {width} classes", times, 3)


def maps(rng):
    shape, dims = (300, 90, 180, 3), ("time", "lat", "lon", "class")
    D, P = pair(rng, 3, "float32", entries=np.prod(shape))
    grids = [xr.DataArray(x.reshape(shape), dims=dims) for x in (D, P)]
    times = race(
        numldl=partial(numldl.ranked_probability_score, *grids, dim="time"),
        read=peers.read_call(D, P),
    )
    yield within("a float32 map of RPS: reading", "(300, 90, 180) by 3", times, 2.5, "read")


def python_rows(rng):
    sizes = rng.integers(2, 7, draw_width(rng, 50_000, 200_000))
    y = rng.integers(sizes).tolist()
    lists = [rng.dirichlet(np.ones(size)).tolist() for size in sizes]
    times = race(
        numldl=partial(numldl.accuracy, y, lists),
        Python=lambda: sum([x.index(max(x)) == i for i, x in zip(y, lists)]) / len(y),  # noqa: B905
    )
    yield faster("Python's rows", f"{len(y):,} lists of unequal lengths", times, 1)

    names = [f"class {i}" for i in range(6)]
    labels = [names[i] for i in y]
    whole = [dict(zip(names, x, strict=True)) for x in rng.dirichlet(np.ones(6), len(y)).tolist()]
    ranked = [dict(sorted(x.items(), key=lambda item: -item[1])) for x in whole]
    for case, dicts in (("in one order", whole), ("sorted by score", ranked)):
        times = race(
            numldl=partial(numldl.accuracy, labels, dicts),
            Python=lambda dicts=dicts: (
                sum([max(x, key=x.get) == label for label, x in zip(labels, dicts)]) / len(y)  # noqa: B905
            ),
        )
        yield faster("Python's rows", f"{len(y):,} dicts {case}", times, 1)


def wide_distances(rng):
    for dtype in ("float64", "float32"):
        X, Y = rng.normal(size=(2, draw_width(rng, 2000, 4000), 300)).astype(dtype)
        times = race(
            numldl=partial(numldl.pairwise_euclidean, X, Y),
            sklearn=partial(pairwise_distances, X, Y),
            torch=partial(torch.cdist, torch.from_numpy(X), torch.from_numpy(Y)),
        )
        yield faster("pairwise_euclidean, 300 features", f"{len(X):,} rows, {dtype}", times, 1)


def cost_of_intervals(rng):
    for n_rows in (100_000, draw_width(rng, 1_000_000, 3_000_000)):
        width = draw_width(rng, 3, 10)
        D, P = pair(rng, width, entries=n_rows * width)
        y, slices = D.argmax(1), rng.integers(draw_width(rng, 5, 50), size=n_rows)
        means = [("kl_divergence", D), ("accuracy", y)]
        others = [(name, y) for name in ("f1_score", "quadratic_weighted_kappa", "roc_auc")]
        for name, target in chain(means, others):
            for by in (None, slices):
                times = race(
                    numldl=partial(numldl.bootstrap, target, P, name, by=by),
                    estimate=partial(numldl.score, target, P, name, by=by),
                )
                case = f"{name}, {n_rows:,} x {width}"
                case += "" if by is None else f", {by.max() + 1} slices"
                yield within("an interval: its estimate", case, times, 3, "estimate")


SECTIONS = [
    area_intervals,
    streamed_areas,
    areas_by_user,
    leaderboards,
    maps,
    python_rows,
    wide_distances,
    cost_of_intervals,
]
