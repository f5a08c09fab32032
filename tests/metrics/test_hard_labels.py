"""The metrics of one class a sample."""

from functools import partial

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import numldl
from numldl import accuracy, amae, confusion_matrix, score

from .. import oracles
from ..helpers import assert_saves, close, dense, labelled, votes

NAMES = list(oracles.LABEL)


def want(y, p, weights=None):
    return [oracles.label_score(name, y, p, weights) for name in NAMES]


@pytest.mark.filterwarnings("ignore")  # scikit-learn's, on a single class
@given(
    st.integers(1, 200),
    st.integers(1, 30),
    st.integers(-3, 3),
    st.booleans(),
    st.integers(0, 2**32),
)
def test_against_scikit_learn(n, n_classes, first, weighted, seed):
    rng = np.random.default_rng(seed)
    y, p = rng.integers(n_classes, size=(2, n)) + first
    weights = rng.random(n) + 0.1 if weighted else None
    close(score(y, p, NAMES, average="macro", weights=weights), want(y, p, weights), atol=1e-12)
    close(
        confusion_matrix(y, p, weights=weights),
        metrics.confusion_matrix(y, p, sample_weight=weights),
    )


@pytest.mark.parametrize("dtype", ["i8", "u1", ">i2", "u8", "f4", "O"])
def test_many_labels_of_any_dtype(rng, dtype):
    y, p = rng.integers(1, 6, size=(2, 150_000))
    close(score(y.astype(dtype), p, NAMES), want(y, p), atol=1e-12)


def test_integers_are_their_own_positions():
    assert amae([0, 4], [4, 0]) == 4
    assert numldl.accuracy_off1([0, 4], [4, 0]) == 0
    assert amae([0, 10**15], [10**15, 0]) == 10**15
    assert amae([0, 4], [4, 0], classes=[0, 4]) == 1
    assert accuracy([2**62, 2**62 + 1], [2**62, 2**62]) == 0.5


def test_the_scale_of_text_labels():
    y, p, scale = ["low", "low"], ["high", "mid"], ["low", "mid", "high"]
    with pytest.raises(ValueError, match=r"have no order.*classes="):
        amae(y, p)
    assert amae(["no", "no"], ["no", "yes"]) == 0.5
    assert amae(y, p, classes=scale) == 1.5
    assert amae(pd.Series(pd.Categorical(y, scale, ordered=True)), p) == 1.5
    assert amae(y, labelled([[0, 0, 1], [0, 1, 0]], scale)) == 1.5
    assert amae(["2", "9", "10"], ["10", "9", "10"]) == pytest.approx(8 / 3)
    assert amae(["2"], labelled([[1, 0, 0]], ["4", "2", "3"])) == 2
    assert confusion_matrix(y, p, classes=scale)["class"].values.tolist() == scale


def test_booleans():
    assert accuracy([True, False], [True, True]) == 0.5
    assert accuracy([True, False], [1, 2]) == 0.5


def test_many_classes_need_no_matrix():
    y = np.arange(300_000)
    assert amae(y, y + 2) == 2
    with pytest.raises(MemoryError, match="confusion matrix of 300,000 classes"):
        confusion_matrix(y, y)


def test_chunks_merge_as_counts(rng, no_compute, tmp_path):
    y, p = np.sort(rng.integers(5, size=300)), rng.integers(5, size=(2, 300))
    target = xr.DataArray(y, dims="sample").chunk(70)
    pred = xr.DataArray(p, dims=("model", "sample")).chunk(sample=45, model=1)
    with no_compute():
        result, matrix = (
            score(target, pred, NAMES, classes=range(5)),
            confusion_matrix(target, pred, classes=range(5)),
        )
    close(result, [want(y, row) for row in p], atol=1e-12)
    assert matrix.dims == ("model", "true_class", "class")
    close(matrix, [metrics.confusion_matrix(y, row) for row in p])
    close(score(target, pred, NAMES), result)
    close(accuracy(target, pred, dim="model"), (y == p).mean(0))
    assert_saves(matrix, tmp_path)


def test_missing_labels():
    y, p = [0, 1, np.nan, 1], [0, 0, 1, 1]
    assert np.isnan(score(y, p, NAMES, average="macro")).all()
    assert np.isnan(confusion_matrix(y, p)).all()
    rest = want(np.array([0, 1, 1]), np.array([0, 0, 1]))
    close(score(y, p, NAMES, average="macro", skipna=True), rest)
    close(
        score(y, [0, 0, 7, 1], NAMES, weights=[1, 1, 0, 1], classes=[0, 1], average="macro"), rest
    )
    assert np.isnan(score([], [], NAMES)).all()


def test_beside_row_metrics():
    close(score([1, 5, 3], [2, 5, 1], ["mean_absolute_error", "accuracy"]), [1, 1 / 3])


@pytest.mark.parametrize(
    ("y", "p", "options", "message"),
    [
        ([0, 1], [0.2, 0.9], {}, "not whole numbers"),
        ([0, 1], ["0", "1"], {}, "numbers never match text"),
        ([0, "a"], [0, "a"], {}, "several types"),
        ([0, 1], [0, 1, 1], {}, "2 entries along 'sample'"),
        ([0, 1], [0, 2], {"classes": [0, 1]}, "y_pred at sample 1 is the label 2"),
        ([0, 1], [0, 1], {"classes": [0, 0]}, "distinct"),
        ([0, 1], [0, 1], {"weights": [1, -1]}, "weights must be finite"),
        (
            da.from_array([0, 1, 0, 5], 2),
            [0] * 4,
            {"classes": [0, 1]},
            "y at sample 3 is the label 5",
        ),
    ],
)
def test_errors(y, p, options, message):
    with pytest.raises(ValueError, match=message):
        accuracy(y, p, **options).compute()


@pytest.mark.parametrize("dtype", ["i8", "u1", "u2", "u4", "f4", "f8", "U3"])
@pytest.mark.parametrize("rare", [None, 3, 200])
def test_long_vectors_whose_rarest_class_occurs_once(rng, dtype, rare):
    y, guess = rng.choice([0, 1, 2, 4], (2, 70_001))
    guess[12_346] = guess[12_346] if rare is None else rare
    classes, counts = np.union1d(y, guess), metrics.confusion_matrix(y, guess)
    sides = y.astype(dtype), guess.astype(dtype)
    for wrap in (np.asarray, pd.Series):
        result = numldl.confusion_matrix(*map(wrap, sides))
        assert result.true_class.values.astype(float).tolist() == classes.tolist()
        close(result, counts)


def test_long_vectors_of_floats_and_of_far_labels(rng):
    y, guess = rng.integers(3, size=(2, 70_001)).astype(float)
    y[5], ones = np.nan, np.ones(len(y))
    for options in ({}, {"weights": ones}):
        close(numldl.accuracy(y, guess, skipna=True, **options), np.delete(y == guess, 5).mean())
        for bad, message in ((0.5, "not whole"), (np.inf, "not whole"), (-100, "padding")):
            with pytest.raises(ValueError, match=message):
                numldl.accuracy(np.where(np.arange(len(y)) == 9002, bad, y), guess, **options)
    y, guess = rng.integers(100_000, size=(2, 70_001)) + 10**12
    guess[::2] = y[::2]
    close(numldl.f1_score(y, guess), metrics.f1_score(y, guess, average="macro"))


RNG = np.random.default_rng(6)
D = votes(RNG, 60, 7) / 10
P = dense(RNG, 60, 7)
Y = D.argmax(1)
GUESS = P.argmax(1)
W = RNG.random(60)


@pytest.mark.parametrize("average", ["macro", "weighted", None])
def test_averages(average):
    for ours, theirs in (
        (numldl.precision, metrics.precision_score),
        (numldl.sensitivity, metrics.recall_score),
        (numldl.f1_score, metrics.f1_score),
    ):
        close(
            ours(Y, P, average=average, weights=W),
            theirs(Y, GUESS, average=average, sample_weight=W),
        )
    each = [np.average(GUESS[c != Y] != c, weights=W[c != Y]) for c in range(7)]
    want = (
        np.average(each, weights=np.bincount(Y, W) if average == "weighted" else None)
        if average
        else each
    )
    close(numldl.specificity(Y, P, average=average, weights=W), want)


def test_per_class_results_follow_the_scale():
    result = numldl.sensitivity([3, 1, 1], [3, 1, 2], average=None, classes=[3, 1, 2])
    assert result["class"].values.tolist() == [3, 1, 2]
    close(result, [1, 0.5, np.nan])
    rows = np.eye(3)[[0, 1, 2]]
    close(numldl.sensitivity([3, 1, 1], rows, average=None, classes=[3, 1, 2]), result)
    assert numldl.wasserstein([3], rows[1:2], classes=[3, 1, 2]) == 2


def test_hard_labels_with_a_value_a_row():
    close(numldl.accuracy(D, P, reduction=None), (Y == GUESS) * 1.0)
    close(numldl.label_mae(Y, GUESS, reduction=np.median), np.median(abs(Y - GUESS)))
    close(numldl.accuracy_off1(Y, P, reduction="sum"), np.sum(abs(Y - GUESS) <= 1))
    close(
        score(Y, GUESS, ["accuracy_off@0", "accuracy_off@3"]),
        [np.mean(abs(Y - GUESS) <= k) for k in (0, 3)],
    )


@pytest.mark.parametrize("width", [7, 300])
def test_any_of_the_tied_top_classes(rng, width):
    target = votes(rng, 200, width) / 10
    pred = 0.5 * (target > 0) / (target > 0).sum(1, keepdims=True) + 0.5 * dense(rng, 200, width)
    guess = pred.argmax(1)
    true = np.where(target[range(200), guess] == target.max(1), guess, target.argmax(1))
    assert (true != target.argmax(1)).any()
    names = ["accuracy", "amae", "f1_score"]
    want = [oracles.label_score(name, true, guess) for name in names]
    close(score(target, pred, [*names, "zero_one_loss"], ties="any"), [*want, 1 - want[0]])
    both = score(target, pred, ["accuracy", partial(numldl.accuracy, ties="any")])
    close(both, [np.mean(target.argmax(1) == guess), want[0]])
