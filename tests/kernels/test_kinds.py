"""Counts, logits and labels in place of probabilities, and classes on a scale."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import special, stats
from scipy.spatial import distance

import numldl
from numldl import (
    score,
)
from numldl import total_variation as tv

from .. import oracles
from ..helpers import (
    TOLERANCE,
    close,
    dense,
    labelled,
    votes,
)
from ..metrics.test_row_metrics import ALL, check


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("width", [5, 200])
def test_counts_against_logits(rng, dtype, width):
    counts, logits = (
        votes(rng, 35, width).astype(dtype),
        (3 * rng.normal(size=(35, width)) + 50).astype(dtype),
    )
    result = score(counts, logits, ALL, target_kind="counts", pred_kind="logits", reduction=None)
    # Rounding the probabilities is amplified by the class values in these two.
    names = [name for name in ALL if not name.startswith("mean_")]
    D, P = counts / 10.0, special.softmax(logits.astype(float), axis=1)
    check(result.sel(metric=names), counts.astype(float) / 10, P, dtype, names)
    close(
        result.sel(metric="mean_absolute_error"),
        abs((D - P) @ np.arange(width)),
        atol=width * TOLERANCE[dtype]["atol"],
    )


@pytest.mark.parametrize("width", [5, 70])
def test_labels_are_one_hot_rows(rng, width):
    y, P = rng.integers(width, size=30), dense(rng, 30, width)
    names = [name for name in ALL if not name.startswith("match_m")]
    check(score(y, P, names, reduction=None), np.eye(width)[y], P, names=names)


def test_logits_are_not_floored():
    close(numldl.kl_divergence([0.5, 0.5], [0, -800], pred_kind="logits"), 399.3069, atol=5e-5)
    close(numldl.cross_entropy([0.5, 0.5], [0, -800], pred_kind="logits"), 400.0)
    assert numldl.kl_divergence([0.5, 0.5], [0, -np.inf], pred_kind="logits") == np.inf


@pytest.mark.parametrize("mask", [-np.inf, -1e38])
def test_a_masked_class_with_no_target_mass_costs_nothing(mask):
    close(numldl.kl_divergence([0.5, 0.5, 0], [1, 1, mask], pred_kind="logits"), 0.0)


def test_logits_keep_the_order_that_softmax_loses():
    assert numldl.kendall([0.5, 0.3, 0.2], [0, -900, -1000], pred_kind="logits") == 1


def test_js_distance_of_scaled_counts_is_never_nan(rng):
    D = dense(rng, 5000, 6)
    assert (numldl.js_distance(D, D * 100, pred_kind="counts", reduction=None) < 1e-7).all()
    close(
        numldl.js_distance(D, D[::-1], reduction=None),
        distance.jensenshannon(D, D[::-1], axis=1),
        atol=1e-13,
    )


def test_missing_rows_of_each_kind():
    P = [[0.5, 0.5]] * 3
    for kind, rows in [
        ("counts", [[1, 1], [0, 0], [np.nan, np.nan]]),
        ("logits", [[1, 1], [np.nan, np.nan], [np.nan, -np.inf]]),
    ]:
        close(numldl.chebyshev(rows, P, target_kind=kind, reduction=None), [0, np.nan, np.nan])
    close(
        numldl.chebyshev(pd.Series([1, None, 0], dtype="Int64"), P, reduction=None),
        [0.5, np.nan, 0.5],
    )
    close(
        numldl.chebyshev(["a", np.nan, None], labelled(P, "ab"), reduction=None),
        [0.5, np.nan, np.nan],
    )


@pytest.mark.parametrize(
    ("kind", "row", "message"),
    [
        (None, [2.0, -1.0], 'negative entry.*pred_kind="logits".*proj'),
        (None, [3, 7], 'sums to 10, not 1.*pred_kind="counts"'),
        ("counts", [3, -1], "negative entry"),
        ("counts", [3, np.inf], "infinite"),
        ("logits", [np.inf, 0], "no softmax"),
        ("logits", [-np.inf, -np.inf], "no softmax"),
        ("logit", [0, 0], "pred_kind must be one of"),
    ],
)
def test_wrong_kind_names_the_mend(kind, row, message):
    with pytest.raises(ValueError, match=message):
        numldl.chebyshev([[0.5, 0.5]], [row], pred_kind=kind)


@pytest.mark.parametrize("validate", [True, False])
@pytest.mark.parametrize("label", [2, -1, 0.5, "x"])
def test_a_label_outside_the_classes(label, validate):
    with pytest.raises(ValueError, match=f"D at sample 1 is the label {label!r}"):
        numldl.chebyshev([0, label], np.eye(2), target_kind="labels", validate=validate)


def test_labels_follow_the_class_coordinate():
    P = labelled([[0.9, 0.1], [0.3, 0.7]], [2, 1])
    close(numldl.error_probability([2, 2], P, reduction=None), [0, 1])
    close(
        numldl.intersection(xr.DataArray([1.0, 2.0], dims="sample"), P, reduction=None), [0.1, 0.3]
    )
    close(numldl.intersection([True, True], labelled(P.values, [0, 1]), reduction=None), [0.1, 0.7])
    close(numldl.intersection(["b", "a"], P.values, classes=["a", "b"], reduction=None), [0.1, 0.3])


def test_one_hot_rows_under_another_dim_name_are_not_labels():
    with pytest.raises(ValueError, match="rename"):
        score(xr.DataArray(np.eye(3), dims=("sample", "emotion")), labelled(np.eye(3)))


def test_ordinal_examples():
    D, P = [[1, 0, 0], [0.5, 0.5, 0]], [[0, 0, 1], [0, 0.5, 0.5]]
    assert numldl.wasserstein(D, P, reduction=None).values.tolist() == [2, 1]
    assert numldl.ranked_probability_score([0.6, 0.4, 0], [0.6, 0.4, 0]) == 0
    assert numldl.mean_absolute_error([0, 2, 1], np.eye(3)[[0, 2, 1]]) == 0


def test_class_values_are_the_numbers_in_the_labels(rng):
    values = np.array([-2, -1, 0, 1, 2, 10])
    D, P = (
        pd.DataFrame(x, columns=values.astype(str))
        for x in (votes(rng, 20, 6) / 10, dense(rng, 20, 6))
    )
    names = ["wasserstein", "zero_one_loss", "mean_absolute_error", "ranked_probability_score"]
    D2, P2 = D.sort_index(axis=1), P.sort_index(axis=1)
    assert list(D2) != list(D)
    want = np.column_stack(
        [
            [
                stats.wasserstein_distance(values, values, u, v)
                for u, v in zip(D.values, P.values, strict=True)
            ],
            D.values.argmax(1) != P.values.argmax(1),  # ties go to the lowest value
            abs((D.values - P.values) @ values),
            oracles.row_scores("ranked_probability_score", D.values, P.values),
        ]
    )
    close(score(D2, P2, names, reduction=None), want)
    close(score(D2, P2, names), want.mean(0))
    close(numldl.wasserstein(["10"] * 20, P2), np.mean(P.values @ abs(values - 10)))


def test_declared_classes_order_named_columns():
    D = pd.DataFrame({"high": [1.0], "low": [0.0], "mid": [0.0]})
    P = pd.DataFrame({"high": [0.0], "low": [1.0], "mid": [0.0]})
    assert numldl.wasserstein(D, P, classes=D.columns) == 1
    assert numldl.wasserstein(D, P, classes=["low", "mid", "high"]) == 2


def test_micro_modes(rng):
    D, P = dense(rng, 2, 9, 4)
    close(numldl.mean_absolute_error(D, P, "micro"), abs(D - P).sum(1).mean())
    close(numldl.mean_squared_error(D, P, "micro"), ((D - P) ** 2).sum(1).mean())
    with pytest.raises(ValueError, match="mode must be one of 'macro', 'micro'"):
        numldl.mean_squared_error(D, P, "median")


@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_a_row_that_is_off_costs_the_clean_ones_no_bit(rng, dtype):
    target, pred = dense(rng, 2, 3000, 5).astype(dtype)
    before, off = score(target, pred, reduction=None), pred.copy()
    off[2500] *= 1.03
    after = score(target, off, reduction=None)
    close(after, before, rtol=1e-5, atol=1e-6)
    assert (np.delete(after, 2500, 0) == np.delete(before, 2500, 0)).all()
    close(score(target, off, lambda u, v: v.sum(1)), [1], rtol=1e-6)


def test_everything_rescales_rows_that_are_off():
    close(numldl.pairwise_scores([[1.0, 0]], [[0.51, 0.51]], "cross_entropy"), [[np.log(2)]])
    close(numldl.pairwise_scores([[1.0, 0]], [[0.51, 0.51]], lambda u, v: v[:, 0]), [[0.5]])
    close(numldl.soften([0], [[0.51, 0.51], [0, 1]]), [[0.5, 0.5]])
    close(numldl.binaryzation([0.49, 0.47], param=0.5), [1, 0])


@pytest.mark.parametrize(("dtype", "huge"), [("f4", 3e38), ("f8", 1.7e308)])
@pytest.mark.parametrize("width", [4, 300])
def test_counts_whose_sum_overflows(rng, dtype, huge, width):
    u, v = dense(rng, 2, 9, width)
    counts, want = (u / u.max(1, keepdims=True) * huge).astype(dtype), abs(u - v).sum(1) / 2
    close(tv(counts, v.astype(dtype), target_kind="counts", reduction=None), want, rtol=1e-5)
    pairs = numldl.pairwise_scores(counts, v.astype(dtype), "total_variation", target_kind="counts")
    close(pairs.values.diagonal(), want, rtol=1e-5)
