"""An Accumulator's slices, intervals and tables, beside those of one call on all the rows."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special
from xarray.groupers import BinGrouper, TimeResampler

import numldl
from numldl import Accumulator, bootstrap, score

from ..helpers import assert_saves, close, dense, labelled, questions

RNG = np.random.default_rng(24)
N = 120
Y, (P, Q) = RNG.integers(3, size=N), dense(RNG, 2, N, 3)
METRICS = ["cross_entropy", "f1_score", "roc_auc", "n_rows"]
KEYS = {
    "number": RNG.integers(-3, 4, N) * 10**10,
    "gappy": np.where(RNG.random(N) < 0.2, np.nan, RNG.integers(5, size=N)),
    "text": RNG.choice(["pt", "de", "fr", None], N),
    "size": pd.Categorical(RNG.choice(list("SML"), N), ["S", "M", "L", "XL"], ordered=True),
    "day": pd.Timestamp("2026-01-01") + pd.to_timedelta(RNG.integers(4, size=N), "D"),
    "flag": RNG.random(N) < 0.5,
}


def same(a, b):
    xr.testing.assert_allclose(a, b, rtol=1e-9)
    assert a.attrs == b.attrs
    assert {k: x.attrs for k, x in a.coords.items()} == {k: x.attrs for k, x in b.coords.items()}


@settings(max_examples=60)
@given(
    st.integers(0, 2**32),
    st.lists(st.sampled_from(list(KEYS)), min_size=1, max_size=3, unique=True),
)
def test_slices_of_any_batches_and_merges(seed, names):
    rng, weights = np.random.default_rng(seed), np.ones(N)
    make = partial(Accumulator, METRICS, intervals=seed % 2, target_kind="labels")
    parts, seen = [make() for _ in range(3)], None
    for rows in np.split(rng.permutation(N), np.sort(rng.integers(N, size=5))):
        weights[rows] = rng.choice([1, 1e-150, 3])
        by = {name: KEYS[name][rows] for name in rng.permutation(names).tolist()}
        models = {"p": P[rows], "q": Q[rows]} if seen else {"q": Q[rows], "p": P[rows]}
        rng.choice(parts).update(Y[rows], models, weights[rows], by=by)
        seen = rng.random() < 0.5
    total, *others = (pickle.loads(pickle.dumps(parts[i])) for i in rng.permutation(3))
    got = total.merge(others[0].merge(others[1])).compute()
    by = {name: KEYS[name] for name in got.dims[1:-1]}
    same(got.sel(model=["p", "q"]), score(Y, {"p": P, "q": Q}, METRICS, weights=weights, by=by))


@pytest.mark.parametrize("skipna", [False, True])
@pytest.mark.parametrize("sliced", [False, True])
def test_clusters_change_no_score(rng, skipna, sliced):
    weights, clusters = rng.random(N), rng.integers(30, size=N)
    gappy = np.where(rng.random((N, 1)) < 0.2 * skipna, np.nan, Q)
    total = Accumulator(["cross_entropy", "accuracy"], intervals=True, skipna=skipna)
    for i, rows in enumerate(np.split(np.arange(N), 4)):
        models = [("p", P[rows]), ("q", gappy[rows])][:: (-1) ** i]
        by = KEYS["flag"][rows] if sliced else None
        total.update(Y[rows], dict(models), weights[rows], by=by, cluster=clusters[rows])

    def by_hand(pred, rows):
        rows = rows & ~np.isnan(pred[:, 0])
        scores = [-np.log(pred[np.arange(N), Y]), pred.argmax(1) == Y]
        return [np.average(x[rows], weights=weights[rows]) for x in scores]

    slices = [~KEYS["flag"], KEYS["flag"]] if sliced else [np.ones(N, bool)]
    expected = [[by_hand(pred, rows) for rows in slices] for pred in (P, gappy)]
    close(total.compute().values, np.squeeze(expected))


def test_coordinates_groupers_and_containers(tmp_path):
    age, total, plain = RNG.random(N) * 60, Accumulator(METRICS), Accumulator(METRICS)
    pred, by = labelled(P, age=("sample", age)), {"age": BinGrouper([0, 9, 100, 200])}
    for i, hold in enumerate([np.asarray, list, pl.Series, pa.array, pd.Series, pd.Categorical]):
        rows = slice(20 * i, 20 * i + 20)
        total.update(Y[rows], pred[rows], by=by)
        plain.update(Y[rows], P[rows], by=hold(KEYS["text"][rows].tolist()))
    same(total.compute(), score(Y, pred, METRICS, by=by))
    same(plain.compute(), score(Y, P, METRICS, by=KEYS["text"]))
    assert_saves(total.compute(), tmp_path)


def test_a_failed_update_adds_nothing():
    total = Accumulator(METRICS, intervals=True)
    total.update(Y, P, by=Y, cluster=KEYS["number"])
    before, ids = total.bootstrap(random_state=0), KEYS["number"]
    times = labelled(P, time=("sample", KEYS["day"].sort_values()))
    for pred, options, message in (
        (P * np.arange(N)[:, None] ** 0.01, {"by": Y + 5, "cluster": ids}, "sample 0"),
        (dense(RNG, N, 4), {"by": Y + 5, "cluster": ids}, "has the classes"),
        (P, {"cluster": ids}, "same keys"),
        (P, {"by": Y + 5}, "cluster= for all"),
        (P, {"by": Y, "cluster": KEYS["text"]}, "none missing"),
        (P, {"by": Y, "cluster": 5}, "cannot tell how to cut"),
        (times, {"by": {"time": TimeResampler("2D")}}, "another way"),
        (pd.DataFrame(P, KEYS["day"]), {"by": Y}, "have times"),
    ):
        with pytest.raises(ValueError, match=message):
            total.update(Y, pred, **options)
    xr.testing.assert_identical(total.bootstrap(random_state=0), before)
    with pytest.raises(ValueError, match="intervals=True"):
        Accumulator().update(P, Q, cluster=ids)
    with pytest.raises(ValueError, match="intervals=True"):
        Accumulator().bootstrap()
    total.reset()
    total.update(wider := dense(RNG, N, 5), wider)
    same(total.compute(), score(wider, wider, METRICS))


def test_threads_share_slices():
    total = Accumulator("n_rows", intervals=True)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda i: total.update(Y, P, by=Y + i % 50), range(400)))
    assert total.compute().sum() == 400 * N


@pytest.mark.parametrize("skipna", [False, True])
@pytest.mark.parametrize("stacked", [False, True])
def test_with_a_unit_for_each_row_it_is_the_bootstrap(skipna, stacked):
    models = np.stack([P, Q, (P + Q) / 2])
    models[0, 5:9] = models[1, 7:20] = np.nan if skipna else 1 / 3
    pred, names = labelled(models, model=list("pqr")).T, ["brier", "spearman", "roc_auc"]
    names = names if skipna else names[::2]
    total, other = (Accumulator(names, intervals=True, skipna=skipna) for _ in "ab")
    for i, part in enumerate([total, total, other, other]):
        batch = pred.isel(sample=slice(30 * i, 30 * i + 30)).roll(model=i, roll_coords=True)
        batch = batch if stacked else {x.model.item(): x.values for x in batch.T}
        part.update(Y[30 * i : 30 * i + 30], batch, by=KEYS["flag"][30 * i : 30 * i + 30])
    total.merge(other)
    options = {"by": KEYS["flag"], "skipna": skipna}
    close(total.compute().sel(model=list("pqr")), score(Y, pred, names, **options), rtol=1e-10)
    for baseline in (None, "q"):
        got = total.bootstrap(baseline, confidence=0.9)
        want = bootstrap(Y, pred, names[:-1], baseline=baseline, confidence=0.9, **options)
        close(got.sel(model=want.model, metric=want.metric), want, rtol=1e-8)
        assert np.isfinite(got.sel(metric="roc_auc")).all()


def test_a_cluster_spans_batches_containers_and_accumulators():
    ids, parts = RNG.integers(6, size=N), [Accumulator("brier", intervals=True) for _ in "ab"]
    for labels, holders in (
        (ids, [np.asarray, lambda x: x * 1.0, pd.Categorical]),
        (np.array(list("abcdef"))[ids], [list, pa.array, pd.Categorical]),
    ):
        for i, hold in enumerate(holders):
            parts[i % 2].update(Y[i::3], P[i::3], cluster=hold(labels[i::3]))
        close(parts[0].merge(parts[1]).bootstrap(), bootstrap(Y, P, "brier", cluster=ids), 1e-9)
        for part in parts:
            part.reset()


def test_clusters_of_two_keys():
    total, keys = Accumulator("brier", intervals=True), {"a": Y, "b": KEYS["flag"]}
    total.update(Y[:70], P[:70], cluster={name: x[:70] for name, x in keys.items()})
    total.update(Y[70:], P[70:], cluster={name: keys[name][70:] for name in "ba"})
    close(total.bootstrap(), bootstrap(Y, P, "brier", cluster=keys), 1e-9)


def test_the_state_stays_bounded(rng):
    n_slices, total = 3000, Accumulator("brier", intervals=True)
    y, pred = rng.integers(3, size=200 * n_slices), dense(rng, 200 * n_slices, 3)
    by = np.arange(len(y)) // 200
    for rows in np.split(np.arange(len(y)), 60):
        total.update(y[rows], pred[rows], np.ones(len(rows)), by=by[rows])
    got, want = total.bootstrap(), bootstrap(y, pred, "brier", by=by)
    close(got[..., 0], want[..., 0])
    close((got / want)[..., 1].mean(), 1, rtol=0.05)
    assert len(pickle.dumps(total)) < 16 << 20  # 2,048 units in each slice would take 100 MB


def skewed_losses(rng, n):
    z = rng.normal(size=(n, 2)) * 3
    return rng.random(n) < special.expit((z[:, 1] - z[:, 0]) / 2), z, None


def in_clusters(rng, n, n_clusters):
    sizes = rng.lognormal(size=n_clusters)
    ids = rng.choice(n_clusters, n, p=sizes / sizes.sum())
    z = rng.normal(size=(n, 2)) + [0, 1] * rng.normal(size=(n_clusters, 1))[ids]
    return np.ones(n, int), z, ids + rng.integers(10**6)


@pytest.mark.parametrize(
    ("draw", "n"),
    [
        (skewed_losses, 200),
        (skewed_losses, 5000),
        (partial(in_clusters, n_clusters=5), 400),
        (partial(in_clusters, n_clusters=30), 400),
    ],
)
def test_a_streams_intervals_keep_the_promise(rng, draw, n):
    names, covered = ["cross_entropy", "accuracy"], []
    y, z, _ = skewed_losses(rng, 10**6) if draw is skewed_losses else in_clusters(rng, 10**6, 10**6)
    losses = special.logsumexp(z, 1) - z[np.arange(len(z)), y * 1]
    truth = np.array([losses.mean(), np.mean(z.argmax(1) == y)])
    parts = [Accumulator(names, pred_kind="logits", intervals=True) for _ in "ab"]
    for _ in range(400):
        y, z, ids = draw(rng, n)
        for i in range(4):
            rows = slice(i * n // 4, (i + 1) * n // 4)
            parts[i % 2].update(y[rows] * 1, z[rows], cluster=None if ids is None else ids[rows])
        low, high = parts[0].merge(parts[1]).bootstrap().values[:, 2:].T
        covered.append((low <= truth) & (truth <= high))
        for part in parts:
            part.reset()
    assert (np.mean(covered, 0) >= 0.92).all()


def test_tables_accumulate():
    bins, by = partial(numldl.reliability, bins=4, mode="classwise"), KEYS["text"]
    alone = [Accumulator("confusion_matrix"), Accumulator(bins), Accumulator("reliability")]
    both = Accumulator(
        {"acc": "accuracy", "counts": numldl.confusion_matrix, "bins": bins}, intervals=True
    )
    for total in (*alone, both):
        for rows in (slice(50), slice(50, None)):
            total.update(Y[rows], P[rows], by=by[rows])
    wanted = [f(Y, P, by=by) for f in (numldl.confusion_matrix, bins, numldl.reliability)]
    found = both.compute(return_dict=True)
    for got, want in zip([x.compute() for x in alone], wanted, strict=True):
        same(got, want)
    same(found["counts"], wanted[0])
    same(found["bins"], wanted[1])
    close(found["acc"], numldl.accuracy(Y, P, by=by))
    close(both.bootstrap(), bootstrap(Y, P, "accuracy", by=by), rtol=1e-9)
    with pytest.raises(ValueError, match="return_dict=True"):
        both.compute()
    with pytest.raises(ValueError, match="numldl.reliability itself"):  # noqa: RUF043
        score(Y, P, ["accuracy", bins])


@pytest.mark.parametrize("classes", [None, list("ABCDEF")])
def test_batches_of_unequal_options(rng, classes):
    y, _, pred = questions(rng, 60)
    y = y if classes is None else np.array(classes)[y]
    names = ["brier", "top_k@2", "f1_score", "roc_auc", "plcc", "srcc", "calibration_error"]
    total = Accumulator(names, classes=classes, target_kind="labels", intervals=True)
    for i in np.argsort(list(map(len, pred))):
        total.update(y[i : i + 1], pa.array(pred[i : i + 1]), by=[i % 2])
    want = score(y, pred, names, classes=classes, by=np.arange(60) % 2)
    same(total.compute(), want)
