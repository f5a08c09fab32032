"""The kernels' numbers: at every width, in both dtypes, and at the edges of the floats."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import io, special
from sklearn import metrics

import numldl
from numldl import score

from .. import oracles
from ..helpers import TOLERANCE, close, dense, votes

ALL = [name for name in oracles.columns(2) if name != "sort_loss"]  # it would make all quadratic
SEQUENTIAL = ["wasserstein", "ranked_probability_score"]
RANKED = ["kendall", "kendall_b", "spearman", "dpa", "match_m@2", "top_k@2"]
DISTANCES = [
    name for name in ALL
    if "@" not in name
    and not numldl.list_metrics().greater_is_better.sel(metric=name)
    and name not in ("cross_entropy", "error_probability")
]  # fmt: skip


def check(result, D, P, dtype="float64", names=ALL, rescale=True):
    want = oracles.table(names, *(oracles.rescaled(x) if rescale else x for x in (D, P)))
    for i, name in enumerate(names):
        power = 2 if name == "js_distance" else 1
        np.testing.assert_allclose(
            result.values[:, i] ** power, want[:, i] ** power, **TOLERANCE[dtype], err_msg=name
        )


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("width", [2, 3, 5, 13, 17, 33, 63, 64, 65, 131, 4099])
def test_widths(rng, width, dtype):
    D = np.vstack([dense(rng, 18, width), votes(rng, 19, width) / 10]).astype(dtype)
    P = np.vstack([dense(rng, 27, width), votes(rng, 10, width) / 10]).astype(dtype)
    result = score(D, P, ALL, reduction=None)
    check(result, D, P, dtype)
    for sides in ((np.asfortranarray(D), P), (np.asfortranarray(D), np.asfortranarray(P))):
        close(score(*sides, ALL, reduction=None), result, **TOLERANCE[dtype])


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_very_wide_rows_keep_their_digits(rng, dtype):
    width = 100_000
    D = np.vstack([dense(rng, 1, width), np.arange(width) == 7]).astype(dtype)
    P = np.vstack([dense(rng, 1, width), np.full(width, 1 / width)]).astype(dtype)
    names = [name for name in ALL if name != "kendall"]  # its oracle fails on a constant row
    check(score(D, P, ALL, reduction=None).sel(metric=names), D, P, dtype, names)


def test_large_means_match_their_table(rng):
    D, P = dense(rng, 300_007, 5), dense(rng, 300_007, 5)
    close(score(D, P).sel(metric="kl_divergence"), special.rel_entr(D, P).sum(1).mean())
    close(score(D, P), [column.mean() for column in score(D, P, reduction=None).values.T])


def test_mixed_dtypes_are_scored_in_float64(rng):
    D, P = dense(rng, 40, 11), dense(rng, 40, 11).astype("f4")
    check(score(D, P, ALL, reduction=None), D, P)
    half = P.astype("f2")
    check(score(P, half, ALL, reduction=None), P, half, "float32")


def test_emotion6(data_dir):
    D = io.loadmat(data_dir / "emotion6.mat", spmatrix=False)["labels"]
    check(score(D, D[::-1], ALL, reduction=None), D, D[::-1])


@pytest.mark.parametrize("width", [5, 300])
def test_sort_loss(rng, width):
    D, P, names = votes(rng, 9, width) / 10, dense(rng, 9, width), ["sort_loss", "spearman"]
    check(score(D, P, names, reduction=None), D, P, names=names)


def test_ferplus_as_counts(data_dir):
    frame = pd.read_csv(data_dir / "ferplus_votes.csv")
    counts, uniform = frame.loc[:, "neutral":"contempt"], np.full(8, 1 / 8)
    known = [0.645357, 2.504708, 6.698447, 1.547273, 0.449382, 0.269326]
    close(score(counts, uniform, target_kind="counts", skipna=True), known, atol=5e-7)
    summary = numldl.summarize(score(counts, uniform, target_kind="counts", reduction=None))
    close(summary.sel(statistic="mean"), known, atol=5e-7)
    assert (summary.sel(statistic="missing") == 176).all()
    with pytest.raises(ValueError, match="text 'Training' in column 'Usage'"):
        score(frame, np.full(12, 1 / 12), target_kind="counts")


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("kind", ["probabilities", "counts", "logits"])
def test_identical_rows_are_exactly_zero_apart(rng, dtype, kind):
    D = np.vstack([dense(rng, 20, 9), votes(rng, 20, 9) / 10]).astype(dtype)
    D = D * 3 if kind == "logits" else D
    result = score(D, D, ALL, reduction=None, target_kind=kind, pred_kind=kind)
    assert (result.sel(metric=DISTANCES) == 0).all()
    assert (result.sel(metric="cosine") == 1).all()


def test_eps_zero_is_exact():
    D, P = [[0.5, 0.5, 0], [1, 0, 0], [1, 0, 0]], [[1, 0, 0], [0.5, 0.5, 0], [1, 0, 0]]
    names = [
        "kl_divergence",
        "cross_entropy",
        "canberra",
        "clark",
        "wave_hedges",
        "squared_chi2",
        "js_divergence",
    ]
    apart = [
        4 / 3,
        np.sqrt(10 / 9),
        1.5,
        2 / 3,
        oracles.js_divergence(np.array(D[0]), np.array(P[0])),
    ]
    want = [[np.inf, np.inf, *apart], [np.log(2), np.log(2), *apart], [0] * 7]
    close(score(D, P, names, eps=0, reduction=None), want)
    assert score(D, P, names, eps=0)[0] == np.inf


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("eps", [1e-3, 1e-37, 1e-300, 1e-320])
def test_eps_holds_in_any_dtype(dtype, eps):
    result = numldl.cross_entropy(np.array([1, 0], dtype), np.array([0, 1], dtype), eps=eps)
    close(result, -np.log(eps), rtol=1e-6)


def test_rounded_rows_are_divided_by_their_sums_and_never_nan():
    D, P = (
        np.array([[0.55, 0.4, -1e-7], [0.35, 0.3, 0.4]]),
        np.array([[-1e-6, 0.7, 0.3], [0.1, 0.6, 0.3]]),
    )
    for eps in (0, 1e-16):
        assert not score(D, P, ALL, eps=eps, reduction=None).isnull().any()
    exact = np.minimum(D / D.sum(1, keepdims=True), [P[0] / P[0].sum(), P[1]]).sum(1)
    close(numldl.intersection(D, P, reduction=None), exact, atol=1e-6)
    close(numldl.intersection(D, P, reduction=None, validate=False), np.minimum(D, P).sum(1))


def test_without_validation_formulas_apply_as_they_are(rng):
    D, P = rng.random((2, 9, 4)) * 50
    check(score(D, P, ALL, reduction=None, validate=False), D, P, rescale=False)
    assert not np.isfinite(numldl.kl_divergence([0.5, 0.5], [np.inf, 0.5], validate=False))


@given(st.integers(2, 90), st.integers(1, 40), st.integers(0, 2**32))
def test_permuting_classes_changes_nothing_unordered(width, n, seed):
    rng = np.random.default_rng(seed)
    D, P, order = dense(rng, n, width), dense(rng, n, width), rng.permutation(width)
    unordered = slice(None, -4)
    close(score(D[:, order], P[:, order], ALL)[unordered], score(D, P, ALL)[unordered])


def test_wide_ranks_tell_neighbouring_floats_apart(rng):
    D = (1 + rng.integers(50, size=(2, 9, 100)) * 2.0**-52) / 100
    check(score(*D, ALL, reduction=None), *D)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("width", [16, 50, 131, 1024, 2500, 100_000])
def test_the_loop_order_along_rows(rng, width, dtype, programs):
    """One sequential metric in a set sends it across the rows, so these are scored without."""
    names = [name for name in ALL if name not in SEQUENTIAL and (width > 64 or name not in RANKED)]
    n = 2 if width > 2500 else 19
    D = np.vstack([dense(rng, n - 1, width), votes(rng, 1, width) / 10]).astype(dtype)
    P = np.vstack([np.full(width, 1 / width), dense(rng, n - 1, width)]).astype(dtype)
    P[0, :2] *= [1.5, 0.5]
    for chosen in (names, ["brier"]):
        check(score(D, P, chosen, reduction=None), D, P, dtype, chosen)
        # Short rows go along only for few folds, and for vectors that are short too.
        assert programs[-1].order == "along" or width <= (16 if chosen == ["brier"] else 64)
    y, logits, chosen = rng.integers(width, size=n), np.log(P) + 7, ["cross_entropy", "clark"]
    result = score(y, logits, chosen, pred_kind="logits", reduction=None)
    one_hot = np.arange(width) == y[:, None]
    log_p = special.log_softmax(logits.astype(float), axis=1)
    close(result[:, 0], -log_p[one_hot], **TOLERANCE[dtype])
    check(result[:, 1:], one_hot, np.exp(log_p), dtype, chosen[1:])
    P[-1, P[-1].argmax()], D[0, -1] = np.nan, -1
    assert np.isnan(score(D[1:], P[1:], ["brier"], reduction=None)[-1])
    with pytest.raises(ValueError, match="target at sample 0 has a negative"):
        score(D, P, ["brier"])


@pytest.mark.parametrize("order", "CF")
def test_expected_values_that_nearly_cancel(rng, order):
    width = 3000
    D = dense(rng, 2, width)
    P = np.array((D + D[:, ::-1]) / 2, order=order)
    D = np.array(np.roll(P, width // 2, axis=1), order=order)  # both are symmetric about the centre
    want = [
        float(
            abs(
                sum(
                    (Fraction(a) - Fraction(b)) * j
                    for j, (a, b) in enumerate(zip(u, v, strict=True))
                )
            )
        )
        for u, v in zip(D, P, strict=True)
    ]
    close(numldl.mean_absolute_error(D, P, reduction=None), want, atol=1e-20)


RNG = np.random.default_rng(5)
D, P, Q = dense(RNG, 3, 30, 3)
Y = RNG.integers(3, size=30)


def test_top_k_is_a_share_of_the_classes_that_have_votes(rng):
    close(numldl.top_k(Y, P, 2), metrics.top_k_accuracy_score(Y, P, k=2))
    assert numldl.top_k([0, 0, 0.4, 0.6], [0.1, 0.2, 0.3, 0.4], 3) == 1
    assert (
        numldl.top_k([1], [0], 2, classes=range(3), target_kind="labels", pred_kind="labels") == 0
    )
