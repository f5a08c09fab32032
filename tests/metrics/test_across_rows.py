"""Areas under curves and correlations, which compare the rows with each other."""

import pickle
from functools import partial

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats
from sklearn import linear_model, metrics

import numldl
from numldl import Accumulator, average_precision, bootstrap, plcc, roc_auc, score, srcc
from numldl._kernels.sorting import sorted_runs

from .. import oracles
from ..helpers import close, dense, labelled, votes

AREAS = {roc_auc: metrics.roc_auc_score, average_precision: metrics.average_precision_score}
ALL = ["roc_auc", "average_precision", "plcc", "srcc"]


@settings(max_examples=30)
@given(st.integers(0, 2**32), st.integers(1, 80), st.booleans(), st.booleans(), st.booleans())
def test_areas_with_ties_weights_and_absent_classes(seed, n, soft, weighted, lazy):
    rng = np.random.default_rng(seed)
    y, P = rng.integers(3, size=n), votes(rng, n, 4) / 10
    D = votes(rng, n, 4) / 10 if soft else np.eye(4)[y]
    w = rng.integers(3, size=n) * rng.random(n) if weighted else None
    pred = da.from_array(P, (9, 3)) if lazy else P
    for (ours, theirs), average in zip(
        [*AREAS.items()] * 4, np.repeat(["macro", "weighted", "micro", None], 2), strict=True
    ):
        found = ours(D if soft else y, pred, weights=w, average=average, pred_kind="probabilities")
        close(found, oracles.area(theirs, D, P, w, average), rtol=1e-11)


@pytest.mark.parametrize("digits", [1, 3, 12])
@pytest.mark.parametrize("share", [0.01, 0.5])
def test_many_binary_rows(rng, digits, share):
    y = rng.random(300_000) < share
    z = (rng.normal(size=len(y)) + y).round(digits)
    for ours, theirs in AREAS.items():
        want = theirs(y, z)
        close(ours(y, special.expit(z), pred_kind="binary"), want, rtol=1e-10)
        close(ours(y, da.from_array(900 * z, 70_000), pred_kind="binary_logits"), want, rtol=1e-10)


def test_logits_are_ranked_without_ties(rng):
    y, z = rng.integers(3, size=200), rng.normal(size=(200, 3)) * 60
    odds = [z[:, j] - special.logsumexp(np.delete(z, j, 1), 1) for j in range(3)]
    want = [metrics.roc_auc_score(y == j, x) for j, x in enumerate(odds)]
    close(roc_auc(y, z, pred_kind="logits", average=None), want)
    two, gap = y % 2, z[:, 1] - z[:, 0]
    want = metrics.roc_auc_score(two, gap)
    close(roc_auc(two, z[:, :2], pred_kind="logits", average="binary"), want)
    close(roc_auc(two, gap, pred_kind="binary_logits", average="macro"), want)
    words = np.array(["yes", "no"])[two]
    close(roc_auc(words, -gap, pred_kind="binary_logits", classes=["no", "yes"]), want)


def test_correlations(rng):
    values, P = np.array([1, 2, 4, 8]), votes(rng, 90, 4)
    y, w = rng.choice(values, 90), rng.integers(1, 4, 90)
    frame, expected = pd.DataFrame(P / 10, columns=values + 10**9).iloc[:, [2, 0, 3, 1]], P @ values
    for ours, theirs in ((plcc, stats.pearsonr), (srcc, stats.spearmanr)):
        close(ours(y + 10**9, frame), theirs(y, expected).statistic, rtol=1e-11)
        close(ours(y, expected), theirs(y, expected).statistic, rtol=1e-11)
        repeated = theirs(np.repeat(y, w), np.repeat(expected, w)).statistic
        close(ours(y, P, weights=w, pred_kind="counts", classes=values), repeated, rtol=1e-11)
        assert np.isnan(ours(y, [[0.1, 0.2, 0.3, 0.4]] * 90, classes=values))
        with pytest.raises(ValueError, match="classes="):
            ours(*[pd.DataFrame(P / 10, columns=["bad", "fair", "good", "poor"])] * 2)


@pytest.mark.parametrize("lazy", [False, True])
def test_slices_models_masks_and_gaps(rng, lazy):
    y, P = rng.integers(3, size=120), dense(rng, 2, 120, 3)
    by, where = rng.integers(3, size=120), rng.random(120) < 0.8
    P[0, :9] = np.nan
    pred = labelled(P).transpose("sample", "class", "model")
    options = {"by": {"a": by, "b": np.arange(120) % 2}, "where": where, "skipna": True}
    found = score(y, pred.chunk(sample=50) if lazy else pred, ALL, **options).values
    for model, a, b in np.ndindex(2, 3, 2):
        rows = (by == a) & (np.arange(120) % 2 == b) & where & ~np.isnan(P[model, :, 0])
        want = [oracles.WHOLE[name](np.eye(3)[y[rows]], P[model, rows]) for name in ALL]
        close(found[model, a, b], want, rtol=1e-10)
    each = oracles.area(metrics.roc_auc_score, np.eye(3)[y[y > 0]], P[1, y > 0], average=None)
    close(roc_auc(y, P[1], ignore_index=0), each[1:].mean())


def test_an_accumulator_keeps_its_own_copies(rng):
    y, P, w = rng.integers(2, size=60), dense(rng, 60, 2), rng.random(60)
    w[:20], total, other = (
        1,
        Accumulator(ALL, pred_kind="binary"),
        Accumulator(ALL, pred_kind="binary"),
    )
    assert total.compute().isnull().all()
    for rows, part in ((slice(20), total), (slice(20, 40), other), (slice(40, 60), total)):
        batch = [y[rows].copy(), P[rows, 1].copy(), *([w[rows].copy()] if rows.start else [])]
        part.update(*batch)
        for buffer in batch:
            buffer[:] = 0
    total.merge(pickle.loads(pickle.dumps(other)))
    close(total.compute(), score(y, P[:, 1], ALL, pred_kind="binary", weights=w), rtol=1e-11)


def test_their_intervals(rng):
    y, (P, Q) = rng.integers(3, size=40), dense(rng, 2, 40, 3)
    D, kept = np.eye(3)[y], ~np.eye(40, dtype=bool)
    result = bootstrap(y, {"p": P, "q": Q}, [*ALL, "f1_score"], baseline="q", n_resamples=50)
    for found, name in zip(result[0], ALL, strict=False):
        of = oracles.WHOLE[name]
        without = [of(D[rows], P[rows]) - of(D[rows], Q[rows]) for rows in kept]
        close(found[0], of(D, P) - of(D, Q), rtol=1e-9)
        # DeLong's error is not quite the jackknife's.
        close(found[1], np.sqrt(39 * np.var(without)), rtol=0.04 if name == "roc_auc" else 1e-9)
    y, P = rng.integers(3, size=900), dense(rng, 900, 3)
    resample = partial(bootstrap, metrics=ALL, by=np.arange(900) % 2, random_state=0)
    close(resample(y, da.from_array(P, 200)), resample(y, P), rtol=1e-8)
    skill = numldl.skill_score(y, P, [1 / 3] * 3, "roc_auc")
    close(skill, [2 * roc_auc(y, P) - 1], rtol=1e-9)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_as_a_scorer(rng, n_classes):
    X, y = rng.normal(size=(80, 3)), rng.integers(n_classes, size=80)
    model = linear_model.LogisticRegression().fit(X, y)
    want = metrics.get_scorer("roc_auc_ovr")(model, X, y)
    close(numldl.scorer("roc_auc", "predict_proba")(model, X, y), want)
    with pytest.raises(ValueError, match="predict_proba"):
        numldl.scorer("roc_auc")(model, X, y)


@pytest.mark.parametrize("n", [0, 1, 13, 5000, 140_000])
def test_sorting_awkward_numbers(rng, n):
    z = rng.normal(size=n)
    special_values = rng.choice([0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan, 5e-324, 1e308], n)
    for x in (z, z.round(), np.exp(200 * z.clip(-3, 3)), 1 + z * 1e-15, z * 0, special_values):
        for starts in ([0, n], [0, n // 3, n // 3, n]):
            keys, order = sorted_runs(x, np.array(starts))
            assert np.array_equal(np.sort(order), np.arange(n))
            for run in map(slice, starts[:-1], starts[1:], strict=True):
                want = np.sort(x[run])
                np.testing.assert_array_equal(x[order[run]], want)
                tied = (want[1:] == want[:-1]) | np.isnan(want[:-1])
                assert np.array_equal(keys[run][1:] == keys[run][:-1], tied)


def test_lazy_columns_that_are_too_many_for_one_task(rng):
    n_rows, width = 70_000, 130
    y, weights = rng.integers(width, size=n_rows), rng.random(n_rows) * 1e-200
    P = dense(rng, n_rows, width).astype("f4")
    options = {
        "metrics": [*ALL, "f1_score"],
        "by": y > 2,
        "weights": weights,
        "average": "weighted",
    }
    close(score(y, da.from_array(P, (20_000, width)), **options), score(y, P, **options), rtol=1e-6)


def test_a_map_of_areas(rng):
    y, P = rng.integers(3, size=(30, 4, 5)), votes(rng, 600, 3).reshape(30, 4, 5, 3) / 10
    found = score(y, P, ALL, dim="dim_0").values
    for i, j in np.ndindex(4, 5):
        want = [oracles.WHOLE[name](np.eye(3)[y[:, i, j]], P[:, i, j]) for name in ALL]
        close(found[i, j], want, rtol=1e-10)


def test_very_many_batches(rng):
    y, p, total = rng.integers(2, size=5000), rng.random(5000), Accumulator(ALL, pred_kind="binary")
    for i in range(5000):
        total.update(y[i : i + 1], p[i : i + 1])
    close(pickle.loads(pickle.dumps(total)).compute(), score(y, p, ALL, pred_kind="binary"), 1e-10)
