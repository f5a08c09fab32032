"""A name means what its field means by it, and nothing is matched by luck."""

import datetime
import re
from collections import Counter
from functools import partial

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from scipy import special
from scipy.spatial import distance
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_validate
from xarray.groupers import BinGrouper

import numldl
from numldl import Accumulator, accuracy, f1_score, score
from numldl import total_variation as tv

from .helpers import TOLERANCE, assert_saves, close, dense, labelled

RNG = np.random.default_rng(21)
D, P = dense(RNG, 2, 60, 4)
Y, GUESS, W = RNG.integers(4, size=60), P.argmax(1), RNG.random(60)
CHANCE = RNG.random(60)
YES = (RNG.random(60) < CHANCE**2) * 1
GAPS = abs(D - P).sum(1) / 2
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


@either
def test_a_kind_for_each_model(wrap):
    models = {
        "net": wrap(np.log(P) + 1),
        "forest": P,
        "prior": D.mean(0),
        "hard": GUESS,
        "first": 0,
    }
    rows = [P, P, D.mean(0), np.eye(4)[GUESS], np.eye(4)[0]]
    want = [abs(np.eye(4)[Y] - x).sum(1).mean() / 2 for x in rows]
    close(tv(Y, models, pred_kind={"net": "logits"}), want)
    close(tv(Y, dict(reversed(models.items())), pred_kind={"net": "logits"}), want[::-1])
    data = xr.Dataset({"net": labelled(np.log(P)), "forest": labelled(P)})
    close(tv(Y, data, pred_kind={"net": "logits"}).to_dataarray(), want[:2])
    with pytest.raises(ValueError, match="must be a dict that has them"):
        tv(Y, models, pred_kind={"other": "logits"})


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("width", [4, 300])
def test_log_probabilities(rng, dtype, width):
    u, v = np.log(dense(rng, 2, 20, width)).astype(dtype)
    a, b = (special.softmax(x.astype(float), 1) for x in (u, v))
    kinds = dict.fromkeys(["target_kind", "pred_kind"], "log_probabilities")
    close(
        numldl.kl_divergence(u, v, **kinds),
        special.rel_entr(a, b).sum(1).mean(),
        **TOLERANCE[dtype],
    )
    with pytest.raises(ValueError, match="exponentials that sum to 2.718"):  # noqa: RUF043
        numldl.kl_divergence(u, v + 1, **kinds)


def test_a_temperature_of_any_kind():
    sharp = special.softmax(2 * np.log(D), 1)
    for pred, kind in ((sharp, "probabilities"), (np.log(sharp), "log_probabilities")):
        close(numldl.fit_temperature(D, pred, pred_kind=kind), 2.0, rtol=1e-9)
    odds = special.logit(CHANCE)
    close(numldl.fit_temperature(CHANCE, special.expit(odds / 3), pred_kind="binary"), 1 / 3, 1e-9)


@either
def test_a_class_axis_by_number(rng, wrap):
    logits, y = rng.normal(size=(2, 3, 4, 5)), rng.integers(3, size=(2, 4, 5))
    want = -np.take_along_axis(special.log_softmax(logits, 1), y[:, None], 1).mean()
    named = xr.DataArray(logits, dims=("image", "kind", "y", "x"))
    for pred in (wrap(logits), named):
        for axis in (1, -3):
            close(numldl.cross_entropy(y, pred, pred_kind="logits", class_dim=axis), want)
    close(tv(pd.DataFrame(D.T), pd.DataFrame(P.T)[::-1], class_dim=0), GAPS.mean())
    projected = numldl.proj(wrap(logits), class_dim=1)
    close(projected, np.moveaxis(numldl.proj(np.moveaxis(logits, 1, -1)).values, -1, 1))
    with pytest.raises(ValueError, match="class_dim is 4"):
        tv(logits, logits, class_dim=4)


@either
def test_slices_by_several_keys(wrap, tmp_path):
    sex = np.array(["f", "m", None] * 20)
    frame = pd.DataFrame({"sex": sex, "age": pd.cut(W, [0, 0.4, 1]), "gap": GAPS})
    want = frame.pivot_table("gap", "sex", "age", observed=True)
    target = labelled(wrap(D), sex=("sample", sex), w=("sample", W), old=("sample", W > 0.4))
    table = tv(target, P, reduction=None)
    for by in (
        {"sex": sex, "age": W > 0.4},
        {"s": "sex", "w": BinGrouper([0, 0.4, 1])},
        ["sex", "old"],
    ):
        close(result := tv(target, P, by=by), want)
        close(numldl.summarize(table, by=by).sel(statistic="mean"), want)
        close(numldl.bootstrap(target, P, "total_variation", by=by)[..., 0, 0], want)
        assert numldl.confusion_matrix(target, P, by=by).sum() == 40
    assert result.dims == ("sex", "old")
    assert_saves(result, tmp_path)
    with pytest.raises(ValueError, match="names 'aeg'"):
        tv(target, P, by=["sex", "aeg"])


def test_shifting_the_class_values_changes_nothing(rng):
    names, logits = ["mean_absolute_error", "mean_squared_error"], rng.normal(size=(2, 9, 50))
    for dtype in ("f4", "f8"):
        kinds = {"target_kind": "logits", "pred_kind": "logits"}
        near, far = (
            score(*logits.astype(dtype), names, classes=first + np.arange(50), **kinds)
            for first in (0, 10**12)
        )
        assert near.equals(far)


@pytest.mark.parametrize(("dtype", "huge"), [("f4", 3e38), ("f8", 1.7e308)])
@pytest.mark.parametrize("width", [4, 300])
def test_counts_whose_sum_overflows(rng, dtype, huge, width):
    u, v = dense(rng, 2, 9, width)
    counts, want = (u / u.max(1, keepdims=True) * huge).astype(dtype), abs(u - v).sum(1) / 2
    close(tv(counts, v.astype(dtype), target_kind="counts", reduction=None), want, rtol=1e-5)
    pairs = numldl.pairwise_scores(counts, v.astype(dtype), "total_variation", target_kind="counts")
    close(pairs.values.diagonal(), want, rtol=1e-5)


@pytest.mark.parametrize(("dtype", "noise"), [("float64", 1e-9), ("float32", 1e-3)])
def test_sums_over_many_classes_of_logits_keep_their_promise(rng, dtype, noise):
    x = rng.normal(size=(20, 1000)) * 3
    x, y = x.astype(dtype), (x + noise * rng.normal(size=x.shape)).astype(dtype)
    u, v = (special.softmax(z.astype(np.longdouble), 1) for z in (x, y))
    a, b = (np.maximum(z, np.finfo(float).eps) for z in (u, v))
    want = {
        "canberra": (abs(a - b) / (a + b)).sum(1),
        "wave_hedges": (abs(a - b) / np.maximum(a, b)).sum(1),
        "mean_absolute_error": abs((u - v) @ np.arange(1000)),
        "wasserstein": abs(np.cumsum(u - v, 1))[:, :-1].sum(1),
    }
    got = score(x, y, want.keys(), target_kind="logits", pred_kind="logits", reduction=None)
    rtol, atol = TOLERANCE[dtype].values()
    close(got.T, np.array(list(want.values()), float), rtol, 1000 * atol)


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


@pytest.mark.parametrize("labels", [[1, 2, 3], ["b", "c", "a"], [5, 2], ["yes", "no"]], ids=str)
def test_a_scorer_takes_the_estimators_classes(labels):
    y = np.array(labels)[np.argsort(np.argsort(D[:, 0] + P[:, 0] / 3)) * len(labels) // 60]
    scoring = {
        "ours": numldl.scorer("cross_entropy", "predict_proba"),
        "logs": numldl.scorer("cross_entropy", "predict_log_proba"),
        "declared": numldl.scorer("cross_entropy", "predict_proba", classes=labels),
        "theirs": "neg_log_loss",
    }
    found = cross_validate(LogisticRegression(), D, y, scoring=scoring, cv=3, error_score="raise")
    for name in scoring:
        close(found[f"test_{name}"], found["test_theirs"], rtol=1e-9)


@pytest.mark.parametrize("index", [None, [f"id{i}" for i in range(60)], RNG.permutation(60)])
def test_arrow_and_dask_keep_a_pandas_index(index):
    u, v = (pd.DataFrame(x, index) for x in (D, P))
    close(tv(u, pa.Table.from_pandas(v[::-1])), GAPS.mean())
    close(tv(u[::-1], pa.RecordBatch.from_pandas(v)), GAPS.mean())
    close(tv(u, pa.Table.from_pandas(pd.DataFrame({"p": list(P)}, index)[::-1])), GAPS.mean())
    close(tv(D[:9], pa.Table.from_pandas(v).slice(0, 9)), GAPS[:9].mean())
    y, guess = (pd.Series(x, index) for x in (Y, GUESS))
    close(accuracy(dd.from_pandas(y, 2), guess[::-1]), np.mean(GUESS == Y))


def test_more_of_polars_and_arrow():
    days = [datetime.date(2024, 1, 1 + i % 2) for i in range(60)]
    for column in (pl.Series(days), pa.array(days)):
        close(tv(D, P, by=column), [GAPS[::2].mean(), GAPS[1::2].mean()])
    close(tv(D, {"a": pa.array(list(P)), "b": pa.chunked_array([list(D)])}), [GAPS.mean(), 0])
    with pytest.raises(ValueError, match="have no order"):
        numldl.amae(pl.Series(["mid", "low", "high"], dtype=pl.Categorical), ["low"] * 3)


@pytest.mark.parametrize(
    "names", ["abcd", ["grade_1", "grade_2", "grade_3", "grade_4"], ["no", "meh", "ok", "yes"]]
)
def test_names_that_are_a_scale(names):
    close(
        numldl.wasserstein(pd.DataFrame(D, columns=list(names)), P),
        abs(np.cumsum(D - P, 1)).sum(1).mean(),
    )


SCALE, logits = ["low", "mid", "high"], {"pred_kind": "logits"}
WORDS = pd.DataFrame(np.eye(3), columns=sorted(SCALE))
GRADES = WORDS.set_axis(["g1", "g10", "g2"], axis=1)
GAPPY = WORDS.set_axis([1, 2, 5], axis=1)
F, BACKWARDS = pd.DataFrame(D), pd.DataFrame(P)[::-1]
CUBE, HITS = np.log(P[:16]).reshape(4, 4, 4), Y[:16].reshape(4, 4)
PADDED, TOP = [[0, 0, np.nan]], [{"a": np.log(0.3), "b": np.log(0.1)}]
SETS = [[1, 1, 0], [0, 1, 1]], [[1, 0, 1], [0, 1, 0]]
ce, BY_CLASS = numldl.cross_entropy, partial(tv, target_kind="counts")

# A call that fails, what its message must say, the call that follows that advice, and its value
MENDS = [
    (
        partial(f1_score, YES, CHANCE > 0.5),
        'average="binary"',
        {"average": "binary"},
        rates(YES, CHANCE > 0.5)[2],
    ),
    (partial(f1_score, YES > 0, YES > 0), 'average="macro"', {"average": "macro"}, 1),
    (partial(f1_score, [1, 1], [1, 1]), 'average="binary"', {"average": "binary"}, 1),
    (
        partial(f1_score, ["a", "b"], ["a", "a"], average="binary"),
        "classes=",
        {"classes": ["b", "a"]},
        2 / 3,
    ),
    (partial(f1_score, Y, Y, average="binary"), "another average", {"average": "micro"}, 1),
    (partial(f1_score, *SETS), 'target_kind="sets"', {"target_kind": "sets"}, 5 / 9),
    (
        partial(ce, Y, P, **logits),
        'pred_kind="probabilities"',
        {"pred_kind": "probabilities"},
        metrics.log_loss(Y, P),
    ),
    (
        partial(ce, Y, da.from_array(P, 30), **logits),
        "validate=False",
        {"validate": False},
        metrics.log_loss(Y, special.softmax(P, 1)),
    ),
    (
        partial(ce, Y, {"a": P}, **logits),
        "a kind for each model",
        {"pred_kind": {"a": "probabilities"}},
        [metrics.log_loss(Y, P)],
    ),
    (
        partial(ce, YES, CHANCE, pred_kind="binary_logits"),
        '"binary"',
        {"pred_kind": "binary"},
        metrics.log_loss(YES, CHANCE),
    ),
    (partial(numldl.fit_temperature, D, D), "probabilities", {"pred_kind": "probabilities"}, 1),
    (partial(ce, ["a"], TOP, pred_kind="log_probabilities"), '"logits"', logits, -np.log(0.75)),
    (
        partial(ce, ["a"], D_pred=TOP, pred_kind="log_probabilities"),
        "a class for the rest",
        {"D_pred": [TOP[0] | {"rest": np.log(0.6)}]},
        -np.log(0.3),
    ),
    (
        partial(ce, [0], D_pred=PADDED, skipna=True, **logits),
        "-inf",
        {"D_pred": [[0, 0, -np.inf]]},
        np.log(2),
    ),
    (partial(tv, CUBE, CUBE, target_kind="logits", **logits), "class_dim=-1", {"class_dim": -1}, 0),
    (
        partial(accuracy, HITS, CUBE, target_kind="labels", **logits),
        "class_dim=1",
        {"class_dim": 1},
        np.mean(CUBE.argmax(1) == HITS),
    ),
    (
        partial(accuracy, HITS, np.exp(CUBE), target_kind="labels", weights=W[:4]),
        "weights[:, None]",
        {"weights": W[:4, None]},
        np.average((GUESS == Y)[:16], weights=np.repeat(W[:4], 4)),
    ),
    (
        partial(tv, F, BACKWARDS, weights=W),
        "Label weights",
        {"weights": pd.Series(W)},
        np.average(GAPS, weights=W),
    ),
    (
        partial(tv, F, BACKWARDS, where=Y > 0),
        "Label where",
        {"where": pd.Series(Y > 0)},
        GAPS[Y > 0].mean(),
    ),
    (
        partial(tv, F, {"a": BACKWARDS}, by=Y * 0),
        "Label by",
        {"by": pd.Series(Y * 0)},
        [[GAPS.mean()]],
    ),
    (
        partial(BY_CLASS, pd.Series([1, 1, 1, 0]).value_counts(), [0.25, 0.75]),
        "classes=",
        {"classes": [0, 1]},
        0,
    ),
    (
        partial(BY_CLASS, pd.Series(list("bbba")).value_counts(), [0.25, 0.75]),
        "classes=",
        {"classes": ["a", "b"]},
        0,
    ),
    (partial(BY_CLASS, [Counter("bbba")], [[0.25, 0.75]]), "classes=", {"classes": ["a", "b"]}, 0),
    (partial(tv, F[[3, 1, 0, 2]], P), "classes=", {"classes": range(4)}, GAPS.mean()),
    (
        partial(numldl.wasserstein, WORDS, WORDS[::-1].reset_index(drop=True)),
        "alphabetical",
        {"classes": SCALE},
        2 / 3,
    ),
    (
        partial(numldl.amae, ["g1"], GRADES[1:2]),
        "alphabetical",
        {"classes": ["g1", "g2", "g10"]},
        2,
    ),
    (partial(numldl.label_mae, [1], GAPPY[2:]), "list them in classes=", {"classes": [1, 2, 5]}, 2),
    (
        partial(numldl.label_mae, [1], y_pred=GAPPY[2:]),
        "absent ones",
        {"y_pred": GAPPY[2:].reindex(columns=range(1, 6), fill_value=0)},
        4,
    ),
    (
        partial(score, D, P, metrics="brier", average="micro"),
        "such as f1_score",
        {"metrics": "f1_score"},
        [np.mean(D.argmax(1) == GUESS)],
    ),
]


@pytest.mark.parametrize(("call", "advice", "mend", "want"), MENDS, ids=[x[1] for x in MENDS])
def test_each_mend_works(call, advice, mend, want):
    for _ in range(2):  # a shortcut must not skip the check
        with pytest.raises(ValueError, match=re.escape(advice)):
            call().compute()
        close(call(**mend), np.array(want, float), rtol=1e-6)


def test_probabilities_are_noticed_after_logits_of_the_same_shape():
    total = Accumulator("cross_entropy", pred_kind="logits")
    for _ in range(3):
        total.update(Y, np.log(P))
    with pytest.raises(ValueError, match="all probabilities"):
        total.update(Y, P)
