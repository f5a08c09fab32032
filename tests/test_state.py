"""One pass for any result: accumulators, slices, per-class results and ties."""

import pickle
from functools import partial

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics
from xarray.groupers import BinGrouper, SeasonGrouper, UniqueGrouper

import numldl
from numldl import Accumulator, score
from numldl.scoring.definition import METRICS

from . import oracles
from .helpers import assert_saves, close, dense, labelled, votes
from .test_dask import peak_memory
from .test_laws import EVERY

RNG = np.random.default_rng(6)
D, P = votes(RNG, 60, 7) / 10, dense(RNG, 60, 7)
Y, GUESS, W = D.argmax(1), P.argmax(1), RNG.random(60)
MIX = ["kl_divergence", "accuracy", "amae", "quadratic_weighted_kappa", "calibration_error"]
SETS = [name for name in METRICS if METRICS[name].family == "sets"]
either = pytest.mark.parametrize(
    "wrap", [np.asarray, partial(da.from_array, chunks=16)], ids=["numpy", "dask"]
)


def first_gap(u, v):
    return u[:, 0] - v[:, 0]


@settings(max_examples=25)
@given(st.lists(st.integers(0, 60), max_size=5), st.integers(0, 2**32), st.booleans())
def test_any_split_merged_in_any_order_is_what_score_gives(cuts, seed, of_sets):
    rng = np.random.default_rng(seed)
    names, sides = (SETS, [x > 0.1 for x in (D, P)]) if of_sets else ([*EVERY, first_gap], [D, P])
    assert len(SETS) + len(EVERY) + len(oracles.ENSEMBLE) == len(METRICS)
    weights, keep = W * 10.0 ** rng.choice([-300, 0, 300]), rng.random(60) < 0.9
    parts = []
    for rows in np.split(rng.permutation(60), sorted(cuts)):
        part = Accumulator(names, skipna=True)
        part.update(*(x[rows] for x in sides), weights[rows], keep[rows])
        parts.append(pickle.loads(pickle.dumps(part)))
    while len(parts) > 1:
        other = parts.pop(rng.integers(len(parts)))
        parts[rng.integers(len(parts))].merge(other)
    want = score(*sides, names, weights=weights, where=keep, skipna=True)
    xr.testing.assert_allclose(parts[0].compute(), want, rtol=1e-10, atol=1e-13)
    assert parts[0].compute().attrs == want.attrs


def test_batches_of_any_shape_and_container():
    total, logits = Accumulator(MIX, target_kind="labels", pred_kind="logits"), np.log(P)
    total.update(Y[0], logits[0])
    total.update([], [])
    total.update(Y[1:25].reshape(4, 6), logits[1:25].reshape(4, 6, 7))
    total.update(pd.Series(Y)[25:40], pd.DataFrame(logits)[25:40].iloc[::-1, ::-1])
    total.update(da.from_array(Y[40:], 7), logits[40:])
    close(total.compute(), score(Y, P, MIX), rtol=1e-10)
    assert total.compute(return_dict=True)["accuracy"] == pytest.approx(np.mean(Y == GUESS))


def test_a_batch_of_one_row_keeps_its_sample_dim():
    assert score(D[:1], P[:1], reduction=None).dims == ("sample", "metric")
    close(score(D[:1], P[:1], "brier", weights=[3.0], where=[True]), [((D - P)[0] ** 2).sum()])


def test_its_size_does_not_grow():
    total, sizes = Accumulator(MIX), []
    for n in (1, 50):
        total.update(pd.DataFrame(np.tile(D, (n, 1))), np.tile(P, (n, 1)))
        sizes.append(len(pickle.dumps(total)))
    assert sizes[1] - 32 <= sizes[0] < 10_000  # a larger count of rows takes a few more bytes


def test_models_stay_apart_and_are_matched_by_name():
    total = Accumulator(MIX)
    total.update(D[:20], {"p": P[:20], "exact": D[:20]})
    total.update(D[20:], {"exact": D[20:], "p": P[20:]})
    xr.testing.assert_allclose(total.compute(), score(D, {"p": P, "exact": D}, MIX))
    with pytest.raises(ValueError, match="pass them in every batch"):
        total.update(D, P)


def test_an_update_that_raises_changes_nothing():
    total = Accumulator(MIX)
    assert np.isnan(total.compute()).all()
    total.update(D, P)
    before = total.compute()
    for target, pred in ((D, 2 * P), (np.eye(3), np.eye(3)), (D, P[:5])):
        with pytest.raises(ValueError, match="sums to 2|has the classes|entries along"):  # noqa: RUF043
            total.update(target, pred)
    total.compute().values[:] = 0
    xr.testing.assert_identical(total.compute(), before)


@pytest.mark.parametrize(
    "other",
    [
        Accumulator(MIX[:2]),
        Accumulator(MIX, eps=0.1),
        Accumulator(MIX, ties="any"),
        Accumulator(MIX, classes=range(7)),
    ],
)
def test_only_equals_merge(other):
    with pytest.raises(ValueError, match="cannot be merged"):
        Accumulator(MIX).merge(other)


def test_two_vectors_of_labels_need_classes():
    with pytest.raises(ValueError, match="need classes="):
        Accumulator("amae").update(Y, GUESS)
    total = Accumulator(partial(numldl.sensitivity, average=None), classes=list("abc"))
    total.update(["a", "b"], ["a", "a"])
    total.update(["b"], ["b"])
    close(total.compute(), [1, 0.5, np.nan])


@either
def test_slices(wrap, tmp_path):
    site = np.array(["y", "x", None] * 20)
    result = score(wrap(D), {"p": P}, MIX, by=site, weights=W)
    assert (result.dims, result.group.values.tolist()) == (("model", "group", "metric"), ["x", "y"])
    for i, rows in enumerate((slice(1, None, 3), slice(0, None, 3))):
        want = [
            np.average(oracles.row_scores(MIX[0], D[rows], P[rows]), weights=W[rows]),
            *(oracles.label_score(name, Y[rows], GUESS[rows], W[rows]) for name in MIX[1:4]),
            oracles.calibration_error(D[rows], P[rows], weights=W[rows]),
        ]
        close(result[0, i], want)
    assert_saves(result, tmp_path)
    close(
        numldl.confusion_matrix(wrap(Y), GUESS, by=Y > 2).sum("group"),
        metrics.confusion_matrix(Y, GUESS),
    )


@pytest.mark.parametrize(
    "by",
    [
        "time.season",
        "size",
        {"size": BinGrouper([0, 0.5, 0.6])},
        {"time": SeasonGrouper(["DJF", "MAM"])},
        {"site": UniqueGrouper(labels=np.array([2, 9, 0]))},
    ],
    ids=str,
)
def test_slices_mean_what_they_do_in_summarize(by):
    coords = {
        "time": pd.date_range("2020", periods=60, freq="10D"),
        "size": ("time", W.round(1)),
        "site": ("time", np.arange(60) % 3),
    }
    pred = xr.DataArray(np.stack([P, D], 1), coords, ("time", "place", "class"))
    table = numldl.brier(pred[:, 1], pred, reduction=None)
    result = numldl.brier(pred[:, 1], pred, by=by)
    xr.testing.assert_allclose(
        result, numldl.summarize(table, dim="time", by=by).sel(statistic="mean", drop=True)
    )
    if isinstance(by, str):
        close(result, table.groupby(by).mean().T)


def test_overlapping_seasons_are_refused_by_name():
    x = xr.DataArray(P, {"time": pd.date_range("2020", periods=60, freq="10D")}, ("time", "class"))
    with pytest.raises(ValueError, match="overlapping seasons"):
        numldl.brier(x, x, by={"time": SeasonGrouper(["DJFM", "MAMJ"])})


def test_slices_along_a_short_dim(rng):
    u, v = (xr.DataArray(x, dims=("day", "cell", "class")) for x in dense(rng, 2, 6, 5000, 3))
    table = numldl.brier(u, v, reduction=None).values
    close(
        numldl.brier(u, v, dim="day", by=[0, 1] * 3),
        np.stack([table[::2].mean(0), table[1::2].mean(0)], 1),
    )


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


def test_any_mix_is_one_call_of_one_kernel(programs):
    score(
        labelled(D),
        P,
        [*EVERY, partial(numldl.kl_divergence, eps=0.1), numldl.fused(lambda u, v: (u * v).sum(1))],
    )
    assert len(programs) == 1


def test_sizes_and_eps_are_not_compiled_in(programs):
    for k in (1, 2, 3):
        score(D, P, [f"top_k@{k}", f"accuracy_off@{k}", f"calibration_error@{k}"], eps=0.01 * k)
    assert len(programs) == 3
    assert len(set(programs)) == 1


def test_memory_follows_the_job(rng):
    a = xr.DataArray(rng.integers(1000, size=(10_000, 5)), dims=("sample", "rater"))
    assert peak_memory(lambda: numldl.accuracy(a, a, dim="rater")) < 2e6
    assert peak_memory(lambda: numldl.f1_score(a, a[::-1], dim="rater")) < 1.5e8
    want = [metrics.f1_score(a[i], a[-1 - i] * 0 + a[i, 0], average="macro") for i in (0, 9999)]
    close(numldl.f1_score(a, a[:, 0], dim="rater", pred_kind="labels")[[0, 9999]], want)
    rows = np.full((500_000, 4), 0.25)
    assert peak_memory(lambda: score(rows, rows, MIX)) < 500_000
