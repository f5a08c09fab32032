"""Boundaries and one-sided cases of the state, the reader and the statistics."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import numldl
from numldl import Accumulator, bootstrap, score, summarize
from numldl.analysis._uncertainty import Bounds, Estimate, conclusions
from numldl.scoring.request.terms import terms_of

from . import oracles
from .helpers import close, dense, labelled

RNG = np.random.default_rng(3)
Y, (D, P) = RNG.integers(3, size=30), dense(RNG, 2, 30, 3)


def test_a_batch_with_one_empty_side_is_refused():
    for sides in ((D[:0], P), (D, P[:0])):
        with pytest.raises(ValueError, match="entries along"):
            Accumulator().update(*sides)


def test_unlabelled_models_must_be_as_many_in_each_batch():
    total = Accumulator("brier")
    total.update(D, np.stack([P, D]))
    with pytest.raises(ValueError, match="entries along 'dim_0'"):
        total.update(D, P[None])


def test_batches_merge_after_their_terms_have_left_the_cache():
    total = Accumulator("brier")
    for rows in (slice(10), slice(10, None)):
        total.update(D[rows], P[rows])
        terms_of.cache_clear()
    close(total.compute(), [((D - P) ** 2).sum(1).mean()])


def test_a_dict_of_tables_alone():
    total = Accumulator(["confusion_matrix", "reliability"])
    total.update(Y, P)
    assert list(total.compute(return_dict=True)) == ["confusion_matrix", "reliability"]


def test_a_masked_label_is_refused_in_every_row():
    mask = np.array([[0, 1, 1], [1, 0, 1], [1, 1, 0]], bool)
    for row in range(3):
        y = np.where(np.arange(3) == row, row, [1, 2, 0])
        with pytest.raises(ValueError, match=f"sample {row} is the label {row}"):
            numldl.f1_score(y, D[:3], pred_kind="counts", class_mask=mask)


def test_probabilities_as_logits_are_seen_through_their_padding():
    mask = np.arange(6) < np.array([2, 3, 4, 5, 6, 2, 3, 4])[:, None]
    padded = np.where(mask, 1 / mask.sum(1, keepdims=True), -9)
    with pytest.raises(ValueError, match="are all probabilities"):
        score(np.zeros(8, int), padded, pred_kind="logits", class_mask=mask)


def test_whole_labels_among_fractional_classes():
    close(numldl.confusion_matrix([1, 2], [1, 1], classes=[0.5, 1, 2])[:, 1], [0, 1, 1])
    with pytest.raises(ValueError, match="label 0"):
        numldl.accuracy([0, 2], [1, 1], classes=[0.5, 1, 2])
    with pytest.raises(ValueError, match=r"labels \[0\.5\] are not whole"):
        numldl.accuracy([0.5, 2], [1, 1])


def test_a_coordinate_on_one_side_matches_the_others_index():
    names = [f"r{i}" for i in range(30)]
    keyed = labelled(P, name=("sample", names)).set_xindex("name")[::-1]
    frame = pd.DataFrame(D, pd.Index(names, name="name"))
    close(numldl.brier(frame, keyed), ((D - P) ** 2).sum(1).mean())
    both = labelled(D, sample=range(30), name=("sample", names)).set_xindex("name")
    with pytest.raises(ValueError, match="differently by 'name'"):
        numldl.brier(both, labelled(P, sample=range(30), name=("sample", names[::-1])))


def test_where_there_is_just_an_interval():
    classwise = partial(numldl.calibration_error, mode="classwise")
    assert np.isfinite(bootstrap(Y, P, classwise)).all()
    assert np.isnan(bootstrap(Y[1:], P[1:], classwise)[0, 2:]).all()
    y = np.r_[np.arange(40) % 2, 2, 3]
    guess = np.roll(y, 2)
    for name, average, given in (
        ("f1_score", "macro", False),
        ("f1_score", "weighted", True),
        ("sensitivity", "macro", True),
    ):
        jackknifed = bootstrap(y, guess, name, average=average, cluster=np.arange(len(y)))
        assert np.isfinite(jackknifed).all() == given
    folds = xr.DataArray(RNG.random(21), dims="fold")
    assert summarize(folds[:20], dim="fold").attrs["test_share"] == 0.05
    with pytest.raises(ValueError, match="test_share"):
        summarize(folds, dim="fold")


def test_the_last_batch_of_resamples_is_cut_short():
    found = [
        bootstrap(Y, P, "calibration_error", n_resamples=n, random_state=0) for n in (130, 256)
    ]
    assert not found[0].equals(found[1])


@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_intervals_do_not_depend_on_the_scores_unit(unit):
    def loss(u, v, unit):
        return unit * abs(u - v).sum(1)

    scores = xr.DataArray(loss(D, P, 1), dims="sample")
    close(summarize(scores * unit)[:4] / unit, summarize(scores)[:4], rtol=1e-9)
    close(bootstrap(D, P, partial(loss, unit=unit))[0] / unit, summarize(scores)[:4], rtol=1e-9)
    constant = bootstrap(D, P, lambda u, v: unit * (u.sum(1) / 3))
    assert np.isnan(constant[0, 2:]).all()


def test_clusters_of_very_unequal_weights():
    x, cluster = RNG.normal(size=30), np.arange(30) // 3
    for unit in (1, 1e-200):
        weights = 3.0**cluster * RNG.uniform(1, 2, 30)
        found = summarize(xr.DataArray(x, dims="sample"), weights=weights * unit, cluster=cluster)
        close(found[:4], oracles.mean_interval(x, weights, cluster), rtol=1e-8)


@pytest.mark.parametrize("reduction", [None, np.median])
def test_a_bad_row_is_explained_in_a_table_of_a_plain_function(reduction):
    with pytest.raises(ValueError, match="pred at sample 1 sums to 2"):
        numldl.score([0, 1], [[1.0, 0.0], [1.0, 1.0]], lambda u, v: u[:, 0], reduction=reduction)


def test_many_scattered_slice_keys():
    keys, hit = RNG.integers(5000, size=70_000) * 10**9 + 7, RNG.random(70_000) < 0.5
    found = numldl.accuracy(np.ones(70_000, int), hit * 1, by=keys)
    pd.testing.assert_series_equal(
        found.to_series(), pd.Series(hit).groupby(keys).mean(), check_names=False
    )


def test_a_summary_counts_the_missing_rows_of_each_slice():
    x, by = RNG.normal(size=90_000), RNG.integers(3, size=90_000)
    x[(RNG.random(90_000) < 0.4) | (by == 2)] = np.nan
    found = summarize(xr.DataArray(x, dims="sample"), by=by)
    close(found.sel(statistic="missing"), np.bincount(by, np.isnan(x)))
    close(found.sel(statistic="count"), np.bincount(by, ~np.isnan(x)))


def test_bounds_that_a_value_is_outside_do_not_cut_its_interval():
    one, bounds = np.ones(2), Bounds(np.array(0.0), np.array(1.0))
    estimate = Estimate(np.array([-2.0, 3.0]), one / 100, one * 51, one * 50)
    low, high, *_ = conclusions(0.95, estimate, bounds)
    close((low + high) / 2, estimate.value)


def test_lists_may_all_be_shorter_than_the_classes():
    lists = [[0.9, 0.1], [0.1, 0.2, 0.7]]
    counts = numldl.confusion_matrix(["B", "C"], lists, classes=list("ABCD"))
    close(counts, [[0] * 4, [1, 0, 0, 0], [0, 0, 1, 0], [0] * 4])
    total = Accumulator("accuracy")
    for y, row in zip([1, 2], lists, strict=True):
        total.update([y], [row])
    assert total.compute() == 0.5


def test_later_dicts_may_lack_classes_but_later_tables_may_not():
    total, rows = Accumulator("brier"), [{"a": 0.5, "b": 0.3, "c": 0.2}]
    total.update(rows, rows)
    total.update([{"b": 1.0}], [{"b": 0.5, "a": 0.5}])
    close(total.compute(), [0.25])
    for columns in (["a", "b"], ["a", "b", "z"]):
        frame = pd.DataFrame(dense(RNG, 2, len(columns)), columns=columns)
        with pytest.raises(ValueError, match="but the earlier ones are"):
            total.update(frame, frame)


def test_a_coordinate_that_the_sides_disagree_on_is_dropped():
    u, v = labelled(D, source="votes", year=1), labelled(P, source="model", year=1)
    assert {"source", "year"} & set(score(u, v).coords) == {"year"}


def test_the_class_dim_of_one_argument():
    named = xr.DataArray(D, dims=("row", "grade"))
    close(numldl.proj(named), D)
    for call, message in (
        (partial(numldl.proj, 1.0), "single number"),
        (partial(numldl.proj, D[:, :0]), "no entries"),
        (partial(score, D, P, class_dim="grade"), "give the number of the axis"),
        (partial(Accumulator, reduction=None), "keeps no rows"),
    ):
        with pytest.raises(ValueError, match=message):
            call()
