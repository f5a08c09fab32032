"""What a name means for a binary model, for sets and for an ensemble."""

from functools import partial

import dask.array as da
import numpy as np
import pytest
from scipy import special
from sklearn import metrics
from sklearn import metrics as sk

import numldl
from numldl import Accumulator, score

from ..calls import refused, streamed
from ..helpers import close, dense

RNG = np.random.default_rng(21)
D, P = dense(RNG, 2, 60, 4)
Y, GUESS, W = RNG.integers(4, size=60), P.argmax(1), RNG.random(60)
CHANCE = RNG.random(60)
YES = (RNG.random(60) < CHANCE**2) * 1
RATES = {"precision": "precision", "sensitivity": "recall", "f1_score": "f1"}
either = pytest.mark.parametrize("wrap", [np.asarray, partial(da.from_array, chunks=25)])


def rates(y, guess, **options):
    functions = [getattr(metrics, f"{name}_score") for name in RATES.values()]
    return [f(y, guess, zero_division=0, **options) for f in functions]


@either
def test_a_binary_model_is_scored_by_its_second_class(wrap):
    names, said = [*RATES, "specificity", "brier", "calibration_error@4"], CHANCE > 0.5
    bins = np.ceil(CHANCE * 4).astype(int)
    want = [
        *rates(YES, said, sample_weight=W),
        metrics.recall_score(YES, said, pos_label=0, sample_weight=W),
        metrics.brier_score_loss(YES, CHANCE, sample_weight=W),
        abs(np.bincount(bins, W * (CHANCE - YES))).sum() / W.sum(),
    ]
    close(score(YES, wrap(CHANCE), names, pred_kind="binary", weights=W), want)
    words = {"classes": ["spam", "ham"], "pred_kind": "binary_logits", "weights": W}
    close(score(np.array(["spam", "ham"])[YES], wrap(special.logit(CHANCE)), names, **words), want)
    models = {"one": wrap(CHANCE), "two": np.column_stack([1 - CHANCE, CHANCE])}
    close(score(YES, models, names, pred_kind={"one": "binary"}, weights=W), [want, want])
    total = Accumulator(names, pred_kind="binary")
    for rows in (slice(1), slice(1, None)):
        total.update(YES[rows], wrap(CHANCE[rows]), W[rows])
    close(total.compute(), want)


def test_average_and_mode_still_choose():
    both = np.column_stack([1 - CHANCE, CHANCE])
    got = score(YES, CHANCE, RATES.keys(), pred_kind="binary", average="macro")
    close(got, rates(YES, CHANCE > 0.5, average="macro"))
    assert got.attrs["average"] == "macro"
    for mode, kinds in (("top", "binary"), ("binary", None)):
        one = numldl.calibration_error(
            YES, CHANCE, mode=mode if kinds else "auto", pred_kind="binary"
        )
        close(numldl.calibration_error(YES, both, mode=mode), one)
    bins = numldl.reliability(YES, CHANCE, 2, pred_kind="binary")
    close(bins.outcome, [YES[CHANCE <= 0.5].mean(), YES[CHANCE > 0.5].mean()])
    close(
        numldl.pairwise_scores(CHANCE, metric="brier", target_kind="binary")[0],
        (CHANCE - CHANCE[0]) ** 2,
    )


@pytest.mark.parametrize("average", ["macro", "micro", "weighted", None])
def test_averages_of_labels_and_of_sets(average):
    L, guess = np.c_[D > 0.25, np.zeros(60)], np.c_[P > 0.3, np.zeros(60)]
    for y, p, options in ((Y, GUESS, {}), (L, guess, {"target_kind": "sets"})):
        got = score(y, p, RATES.keys(), average=average, weights=W, **options)
        close(got.fillna(0), np.ravel(rates(y, p, average=average, sample_weight=W)))
    got = numldl.specificity(L, guess, average=average, pred_kind="sets")
    if average != "weighted":
        close(got, metrics.recall_score(1 - L, 1 - guess, average=average))


def test_sets_beside_their_own_metrics_and_no_others():
    L, guess = D > 0.25, P > 0.3
    with pytest.raises(ValueError, match='hamming with target_kind="sets"'):
        score(L, guess, ["hamming", "f1_score"])
    close(score(L, guess, ["hamming", "n_rows"]), [np.mean(guess != L), 60])
    got = score(L, guess, ["hamming", "f1_score", "n_rows"], target_kind="sets")
    close(got, [np.mean(guess != L), metrics.f1_score(L, guess, average="macro"), 60])
    for name in ("amae", "calibration_error", "perplexity", "accuracy"):
        with pytest.raises(ValueError, match="score sets and distributions apart"):
            score(L, guess, name, target_kind="sets")


@pytest.mark.parametrize("average", ["macro", "micro", "weighted"])
def test_an_ignored_class_takes_no_part(average):
    kept = Y != 0
    want = rates(Y[kept], GUESS[kept], labels=[1, 2, 3], average=average)
    for pred in (GUESS, P):
        close(score(Y, pred, RATES.keys(), average=average, ignore_index=0), want)
    close(numldl.mes([0, 1, 1, 2], [0, 0, 1, 2], ignore_index=0), 0.75)


@either
def test_the_rows_that_counted(wrap):
    holed = np.where(np.arange(60)[:, None] < 7, np.nan, P)
    close(numldl.n_rows(Y, wrap(holed), skipna=True, where=Y > 0), np.sum(Y[7:] > 0))
    close(numldl.n_rows(Y, wrap(P), weights=W * 1e300, by=Y), np.bincount(Y, W) * 1e300)
    got = score(Y, wrap(P), ["accuracy", "n_rows"], reduction="sum")
    close(got, [np.sum(GUESS == Y), 60])
    close(got.greater_is_better, [1, np.nan])
    assert numldl.n_rows(Y[:0], P[:0]) == 0


@pytest.mark.parametrize("name", ["f1_score", "average_precision"])
def test_two_classes_ask_for_their_average(rng, name):
    P = dense(rng, 60, 3)
    EVENT = rng.integers(2, size=60)
    p, function = P[:, 0], getattr(numldl, name)
    oracle = (
        (lambda y, p: sk.f1_score(y, p > 0.5)) if name == "f1_score" else sk.average_precision_score
    )
    with refused('average="binary"'):
        function(EVENT, np.c_[1 - p, p])
    with refused('average="binary"'):
        streamed(name, (EVENT, np.c_[1 - p, p].tolist())).compute()
    close(function(EVENT, np.c_[1 - p, p], average="binary"), oracle(EVENT, p))
    both = (oracle(EVENT, p) + oracle(1 - EVENT, 1 - p)) / 2
    close(function(EVENT, np.c_[1 - p, p], average="macro"), both)


def test_a_fair_score_skips_a_lone_member_but_never_takes_shares(rng):
    Y = rng.integers(3, size=60)
    P = dense(rng, 60, 3)
    with refused("skipna=True"):
        numldl.fair_brier([0, 1], [[3, 1], [0, 1]], pred_kind="counts")
    close(numldl.fair_brier([0, 1], [[2, 2], [0, 1]], pred_kind="counts", skipna=True), 1 / 3)
    with refused("2 members"):
        numldl.fair_brier(Y, P, pred_kind="counts", skipna=True)
