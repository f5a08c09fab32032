"""`nearest`."""

import os

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy import special
from scipy.spatial import distance
from scipy.spatial.distance import cdist

import numldl
from numldl import (
    nearest,
    pairwise_cosine,
    pairwise_euclidean,
    pairwise_scores,
)

from .. import oracles
from ..helpers import assert_saves, close, dense, run_python, votes


def check(found, matrix, k, greater_is_better=False, exclude_own=False):
    scores = np.array(matrix, float)
    if exclude_own:
        np.fill_diagonal(scores, np.nan)
    order = np.argsort(-scores if greater_is_better else scores, kind="stable")[:, :k]
    want = np.take_along_axis(scores, order, 1)
    np.testing.assert_array_equal(found.position, np.where(np.isnan(want), -1, order))
    np.testing.assert_array_equal(found.score, want)


@pytest.mark.parametrize("name", [*oracles.columns(2), "accuracy", "label_mae"])
def test_neighbours_are_a_sort_of_the_matrix(rng, name):
    X = np.vstack([votes(rng, 40, 5) / 10, dense(rng, 21, 5)])
    X[[3, 50]], X[9] = np.nan, X[8]
    better = bool(numldl.score(X[:1], X[:1], name).greater_is_better.item())
    matrix = pairwise_scores(X, metric=name)
    check(
        nearest(X, k=7, metric=name, target_kind="probabilities"),
        matrix,
        7,
        better,
        exclude_own=True,
    )
    check(nearest(X[:6], X, 61, name, target_kind="probabilities"), matrix[:6], 61, better)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        ("euclidean", "f4"),
        ("euclidean", "f8"),
        ("kl_divergence", "f4"),
        ("hellinger", "f4"),
        ("js_distance", "f4"),
    ],
)
def test_a_bound_only_saves_time(rng, name, dtype):
    """Half of the queries have a crowd of near ties, which the bound cannot tell apart."""
    Y = dense(rng, 2600, 30)
    Y[:100] = Y[0] * (1 + rng.integers(3, size=(100, 30)) * np.finfo(dtype).eps * 4)
    Y[500] = np.nan
    X, Y = np.vstack([Y[:20], dense(rng, 19, 30), Y[500]]).astype(dtype), Y.astype(dtype)
    matrix = pairwise_euclidean(X, Y) if name == "euclidean" else pairwise_scores(X, Y, name)
    check(nearest(X, Y, 10, name), matrix, 10)


@pytest.mark.parametrize("features", [3, 200])
def test_near_duplicates_far_from_the_origin(rng, features):
    X = (rng.normal(size=(2500, features)) * 0.01 + 1000 * rng.integers(2, size=(2500, 1))).astype(
        "f4"
    )
    found = nearest(X[:50], X, 4)
    check(found, pairwise_euclidean(X[:50], X), 4)
    close(found.score, np.sort(cdist(X[:50], X))[:, :4], rtol=1e-5, atol=0)
    check(nearest(X[:50], X, 4, "cosine"), pairwise_cosine(X[:50], X), 4, True)


@pytest.mark.parametrize(("dtype", "huge", "tiny"), [("f4", 9.97e36, 1e-30), ("f8", 1e308, 1e-200)])
def test_extreme_rows_cost_the_others_nothing(rng, dtype, huge, tiny):
    X = np.array([[0, 0], [3e-3, 4e-3], [huge, 0], [huge, 1e-3], [3 * tiny, 4 * tiny]], dtype)
    want = np.hypot(*(X.astype(float)[:, None] - X.astype(float)).T)
    close(pairwise_euclidean(X), want, rtol=1e-6, atol=0)
    check(nearest(X, k=4), pairwise_euclidean(X), 4, exclude_own=True)


@pytest.mark.parametrize("name", ["euclidean", "kendall"])
def test_lazy_blocks_merge(rng, name, no_compute, tmp_path):
    X = votes(rng, 90, 5) / 10
    X[4] = np.nan
    with no_compute():
        found = nearest(da.from_array(X, (4, 3)), k=9, metric=name)
        beside = nearest(X[:5], da.from_array(X, ((1, 0, 89), 5)), 9, name)
    assert found.identical(nearest(X, k=9, metric=name))
    assert beside.identical(nearest(X[:5], X, 9, name))
    assert_saves(found, tmp_path)


def test_labels_kinds_and_own_metrics(rng, tmp_path):
    counts = pd.DataFrame(votes(rng, 9, 3), list("abcdefghi"), list("xyz"))
    logits = pd.DataFrame(rng.normal(size=(6, 3)), list("uvwxyz"), list("zxy"))
    kinds = {"target_kind": "counts", "pred_kind": "logits"}
    counts.iloc[2] = 0
    shares = np.exp(logits[list("xyz")].values)
    want = cdist(counts / 10, shares / shares.sum(1, keepdims=True), "cityblock")

    def gap(u, v):
        return abs(u - v).sum(1)

    with pytest.raises(ValueError, match="no direction"):
        nearest(counts, logits, 2, gap, **kinds)
    gap.greater_is_better = False
    for metric in (gap, numldl.fused(gap), "total_variation"):
        found = nearest(counts, logits, 2, metric, **kinds)
        assert (
            found.label.sel(sample="b").values.tolist()
            == logits.index[want[1].argsort()[:2]].tolist()
        )
        assert found.label.sel(sample="c").values.tolist() == ["", ""]
    assert_saves(found, tmp_path)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.eye(3), None, 3), "only 2 rows"),
        ((np.eye(3), None, 0), "k must be"),
        ((np.eye(3), None, 1, "amae"), "one row metric"),
        ((np.eye(3), np.diag([1, 1, 2]), 1, "brier"), "Y at sample 2 sums to 2"),
    ],
)
def test_errors(arguments, message):
    with pytest.raises(ValueError, match=message):
        nearest(*arguments)


def test_sjaffe(data_dir):
    X, D = numldl.load_dataset("SJAFFE", data_dir)
    known = [0.096371, 0.343014, 0.705445, 0.051337, 0.950863, 0.878291]
    # Rows 0 and 8 are equal, and tie for fifth place once. These values were found with row 8.
    X, D = X.values[::-1], D.values[::-1]
    close(numldl.score(D, D[nearest(X).position].mean(1)), known, atol=5e-7)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs signals")
def test_a_large_search_holds_no_matrix_and_stops_on_ctrl_c(tmp_path):
    code = """
        import os, signal, threading, tracemalloc, numldl, numpy as np

        signal.signal(signal.SIGINT, signal.default_int_handler)
        X = np.random.default_rng(0).random((1_000_000, 8), "f4")
        numldl.nearest(X[:2000])
        tracemalloc.start()
        threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            numldl.nearest(X)
        except KeyboardInterrupt:
            print(tracemalloc.get_traced_memory()[1] < 200e6)
    """
    assert run_python(code, tmp_path) == "True"


def test_only_a_kind_turns_features_into_distributions(rng):
    X = rng.normal(size=(30, 5))
    want = np.argsort(distance.cdist(X, X))[:, 1:3]
    for options in ({"validate": True}, {"class_dim": 1}, {"eps": 0.1}, {"classes": range(5)}):
        close(numldl.nearest(X, k=2, **options).position, want)
    soft = special.softmax(X, 1)
    close(
        numldl.nearest(X, k=2, target_kind="logits").position,
        np.argsort(distance.cdist(soft, soft))[:, 1:3],
    )
