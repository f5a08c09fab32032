"""`score`: shapes, alignment, reductions and the choice of metrics."""

from functools import partial

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

import numldl
from numldl import chebyshev, score

from .. import oracles
from ..helpers import assert_saves, close, dense, labelled

DEFAULTS = ["chebyshev", "clark", "canberra", "kl_divergence", "cosine", "intersection"]
RNG = np.random.default_rng(2)
D, P, STACK = dense(RNG, 70, 4), dense(RNG, 70, 4), dense(RNG, 3, 70, 4)
GAPS, STACK_GAPS = abs(D - P).max(-1), abs(D - STACK).max(-1)
either = pytest.mark.parametrize(
    "wrap", [np.asarray, partial(da.from_array, chunks=32)], ids=["numpy", "dask"]
)


def test_defaults():
    result = score(D, P)
    assert result.metric.values.tolist() == DEFAULTS
    assert result.greater_is_better.values.tolist() == [False] * 4 + [True] * 2
    assert result.attrs["eps"] == np.finfo(float).eps
    close(result, oracles.table(DEFAULTS, D, P).mean(0))


@either
def test_a_stack_of_models(wrap):
    models = labelled(wrap(STACK), model=list("abc"))
    for stack in (models, models.transpose("class", "sample", "model")):
        result = score(D, stack)
        assert result.dims == ("model", "metric")
        assert result.model.values.tolist() == list("abc")
        close(result, [oracles.table(DEFAULTS, D, one).mean(0) for one in STACK])
    assert score(D, wrap(STACK), reduction=None).dims == ("dim_0", "sample", "metric")
    close(chebyshev(D, models, dim="model"), STACK_GAPS.mean(0))
    close(chebyshev(D, models, dim=["model", "sample"], reduction="sum"), STACK_GAPS.sum())
    close(chebyshev(D, models, dim=[]), STACK_GAPS)
    close(chebyshev(models, D), STACK_GAPS.mean())


def test_images(rng):
    dims = ("batch", "class", "y", "x")
    u, v = (np.moveaxis(dense(rng, 3, 70, 5, 4), -1, 1).copy() for _ in "uv")
    target, pred, gaps = xr.DataArray(u, dims=dims), xr.DataArray(v, dims=dims), abs(u - v).max(1)
    close(chebyshev(target, v), gaps.mean())
    close(chebyshev(target, pred, reduction=None), gaps)
    close(chebyshev(target, pred, dim=["batch", "x"]), gaps.mean((0, 2)))
    v[2, 0, 66, 3] = 5
    with pytest.raises(ValueError, match="at batch 2, y 66, x 3 "):
        chebyshev(target, pred)


@given(
    st.lists(st.sampled_from([1, 2, 19, 70]), min_size=1, max_size=2),
    st.integers(1, 300),
    st.integers(0, 2**32),
)
def test_any_stack_in_any_memory_order(leading, width, seed):
    rng = np.random.default_rng(seed)
    dims = ["a", "b", "c"][: len(leading) + 1]

    def scrambled(*shape):
        x, order = dense(rng, *shape, width), rng.permutation(len(shape) + 1)
        x = np.array(x.transpose(order), rng.choice(["<f8", ">f8"]), order="C").transpose(
            np.argsort(order)
        )
        return xr.DataArray(x, dims=[*dims[len(dims) - len(shape) :], "class"])

    target, pred = scrambled(*leading[rng.integers(3) :]), scrambled(3, *leading)
    gaps, reduced = abs(pred - target).max("class"), [dim for dim in dims if rng.random() < 0.5]
    close(chebyshev(target, pred, reduction=None), gaps)
    close(chebyshev(target, pred, dim=reduced), gaps.mean(reduced))


def test_one_distribution_broadcasts():
    close(chebyshev(D, P[0], reduction=None), abs(D - P[0]).max(1))
    close(chebyshev(D, P[:1]), abs(D - P[0]).max(1).mean())
    close(chebyshev(D[0], P), abs(D[0] - P).max(1).mean())
    close(
        chebyshev(pd.DataFrame(D), pd.DataFrame(P).mean()[::-1]), abs(D - P.mean(0)).max(1).mean()
    )
    assert score(D[0], P[0], reduction=None).dims == ("metric",)


@either
def test_labels_in_another_order_are_reordered(rng, wrap):
    target = labelled(D, "wxyz", sample=np.arange(70) * 2)
    pred = labelled(wrap(P), "wxyz", sample=np.arange(70) * 2, fold=("sample", np.arange(70) % 3))
    shuffled = pred.isel({"sample": rng.permutation(70), "class": [2, 0, 3, 1]})
    result = chebyshev(target, shuffled, reduction=None)
    close(result, GAPS)
    close(result["sample"], target["sample"])
    close(result.fold, pred.fold)
    close(chebyshev(target.to_pandas(), shuffled.T, reduction=None), GAPS)


def test_other_dim_names():
    target = xr.DataArray(D.T, dims=("emotion", "image"))
    assert chebyshev(target, P.T, class_dim="emotion", reduction=None).dims == ("image",)
    close(chebyshev(target.T, pd.DataFrame(P)), GAPS.mean())


@pytest.mark.parametrize(
    ("target", "pred", "message"),
    [
        (
            labelled(np.eye(2), ["0", "1"]),
            labelled(np.eye(2), ["0.0", "1.0"]),
            r"'0', '1'.*'0.0', '1.0'.*reindex",
        ),
        (pd.DataFrame(D), pd.DataFrame(P)[1:], r"different 'sample' labels: only target has \[0\]"),
        (
            pd.DataFrame(D[:3], list("aab")),
            pd.DataFrame(P[:3], list("aba")),
            "repeats the 'sample' labels",
        ),
        (labelled(D), labelled(P).rename(sample="image"), "must contain the other's"),
        (D, P[:5], "70 entries along 'sample' and pred has 5"),
        (D, P[:, :2], "4 entries along 'class' and pred has 2"),
        (D.T, P.T, "another axis, give it as class_dim"),
        (D[:, :0], P[:, :0], "no classes"),
        (D, P.astype(complex), "real numbers"),
        (D, [[1], [0, [1]]], "pred cannot be read as an array"),
        (D, None, "pred must be an array"),
        (D, 0.25, "needs the class dim"),
    ],
)
def test_what_does_not_fit_is_an_error(target, pred, message):
    with pytest.raises(ValueError, match=message):
        score(target, pred)


def test_identical_repeated_labels_are_fine():
    close(chebyshev(pd.DataFrame(D, ["a"] * 70), pd.DataFrame(P, ["a"] * 70), reduction=None), GAPS)


def test_a_bad_row_is_named_by_its_label():
    with pytest.raises(
        ValueError, match=r"target at sample 'b' sums to 2, not 1: it holds \[1., 1.\]"
    ):
        score(pd.DataFrame([[1, 0], [1, 1]], ["a", "b"]), np.eye(2))


@either
def test_weights(rng, wrap):
    weights, spoilt = rng.random(70), P.copy()
    weights[[3, 9]], spoilt[3], spoilt[9] = 0, np.nan, -np.inf
    close(chebyshev(wrap(D), spoilt, weights=weights), np.average(GAPS, weights=weights))
    close(chebyshev(D, P, weights=wrap(weights), reduction="sum"), GAPS @ weights)
    close(chebyshev(wrap(D), STACK, weights=weights), np.average(STACK_GAPS, 1, weights))
    close(
        chebyshev(wrap(D), STACK, dim="dim_0", weights=[1, 0, 3]),
        np.average(STACK_GAPS, 0, [1, 0, 3]),
    )
    close(
        chebyshev(pd.DataFrame(D), wrap(P), weights=pd.Series(weights)[::-1]),
        np.average(GAPS, weights=weights),
    )
    close(chebyshev(wrap(D), P, weights=2, reduction="sum"), 2 * GAPS.sum())
    assert np.isnan(chebyshev(wrap(D), P, weights=np.zeros(70)))
    for bad in (-1e-5, np.inf, -np.inf):
        weights[50] = bad
        with pytest.raises(
            ValueError, match="weights must be finite and not negative, but at sample 50"
        ):
            chebyshev(wrap(D), P, weights=weights).compute()


@either
def test_a_callable_reduction(wrap):
    close(chebyshev(D, wrap(STACK), reduction=np.median), np.median(STACK_GAPS, 1))
    holed = STACK.copy()
    holed[1, 5] = np.nan
    close(
        chebyshev(D, wrap(holed), reduction=np.median, skipna=True),
        np.nanmedian(abs(D - holed).max(-1), 1),
    )
    assert np.isnan(chebyshev(D, wrap(holed), reduction=np.max)[1])
    assert np.isnan(chebyshev(wrap(D[:0]), P[:0], reduction=np.max))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reduction": "median"}, "reduction must be"),
        ({"reduction": None, "weights": np.ones(70)}, "weights need reduction"),
        ({"weights": np.ones(4)}, "weights needs 70 entries"),
        ({"dim": "image"}, "dim names 'image'"),
        ({"class_dim": 2}, "class_dim is 2"),
        ({"eps": -1}, r"eps must be a number in \[0, 1\)"),
        ({"axis": 1}, "unknown keyword 'axis'"),
        ({"metrics": "kl"}, "nearest are 'kl_divergence'"),
        ({"metrics": "__import__('os')"}, "unknown name"),
        ({"metrics": "cosine@2"}, "size of a top set"),
        ({"metrics": "top_k@5"}, "k must be a whole number from 1 to 4"),
        ({"metrics": []}, "empty"),
        ({"metrics": ["clark", "clark"]}, "twice"),
        ({"metrics": partial(chebyshev, skipna=True)}, "Pass the others to score"),
        ({"metrics": lambda u, v: 1.0}, "one value a row"),
        ({"metrics": "amae", "reduction": None}, "all the samples together"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        score(D, P, **options)


def test_top_sets():
    result = numldl.match_m(D, P)
    assert result.m.values.tolist() == [1, 2, 3, 4]
    close(result, [oracles.row_scores(f"match_m@{m}", D, P).mean() for m in (1, 2, 3, 4)])
    assert score(np.eye(2), np.eye(2), "top_k").metric.values.tolist() == ["top_k@1", "top_k@2"]
    assert numldl.top_k(D, P, [np.int64(2)], reduction=None).dims == ("sample", "k")
    assert [numldl.top_k(D, D, 2, mode).item() for mode in ("precision", "recall", "f1_score")] == [
        1,
        1,
        1,
    ]


@either
def test_callables_and_labels(wrap):
    def first_gap(u, v):
        assert not np.isnan(v).any()
        return u[:, 0] - v[:, 0]

    logits = np.log(P)
    logits[4] = np.nan
    metrics = [
        first_gap,
        "accuracy",
        chebyshev,
        partial(numldl.kl_divergence, eps=0.1),
        partial(numldl.top_k, k=2),
    ]
    result = score(wrap(D), logits, metrics, pred_kind="logits", skipna=True)
    u, v = np.delete(D, 4, 0), np.delete(P, 4, 0)
    want = {
        "first_gap": first_gap(u, v).mean(),
        "accuracy": np.mean(u.argmax(1) == v.argmax(1)),
        "chebyshev": np.delete(GAPS, 4).mean(),
        "kl_divergence(eps=0.1)": special.rel_entr(u, v).sum(1).mean(),  # logits are not floored
        "top_k@2": oracles.row_scores("top_k@2", u, v).mean(),
    }
    assert result.metric.values.tolist() == list(want)
    close(result, list(want.values()))
    close(result.greater_is_better, [np.nan, 1, 0, 0, 1])
    floored = score(
        wrap(D), P, {"loose": partial(numldl.kl_divergence, eps=0.1), "tight": "kl_divergence"}
    )
    close(floored, [special.rel_entr(D.clip(eps), P.clip(eps)).sum(1).mean() for eps in (0.1, 0)])


def test_return_dict():
    result = score(D, P, ["chebyshev"], True)
    assert result == {"chebyshev": pytest.approx(GAPS.mean())}
    assert type(result["chebyshev"]) is float
    close(score(D, STACK, return_dict=True)["chebyshev"], STACK_GAPS.mean(1))


def test_results_share_nothing():
    first = score(D, P)
    first.greater_is_better.values[:] = True
    first.metric.attrs["note"] = "mine"
    assert not score(D, P).greater_is_better[0]
    assert not score(D, P).metric.attrs


def test_other_results_save(tmp_path):
    stack = labelled(
        STACK, model=np.array(list("abc")), split=("sample", np.array(["x", "y"] * 35))
    )
    for result in (
        score(D, stack.chunk(sample=30), reduction=None),
        numldl.top_k(D, stack),
        numldl.list_metrics(),
    ):
        assert_saves(result, tmp_path)


def test_named_pandas_indexes_label_the_results_dims():
    frame = pd.DataFrame(D, np.arange(70) + 100).rename_axis(index="id", columns="emotion")
    close(score(frame, P, reduction=None).sel(sample=103)[0], GAPS[3])
    assert set(numldl.confusion_matrix(frame, P).coords) == {"true_class", "class"}


def test_a_column_of_distributions():
    close(chebyshev(pd.DataFrame(D), pd.Series(list(P))[::-1], reduction=None), GAPS)


@pytest.mark.parametrize("dtype", ["f2", ">f8", "f8"])
def test_wide_views_that_repeat_their_memory(rng, dtype):
    rows, one = dense(rng, 40, 200), dense(rng, 200).astype(dtype)
    close(
        chebyshev(rows, np.broadcast_to(one, rows.shape)),
        abs(rows - oracles.rescaled(one)).max(1).mean(),
    )
    windows = np.lib.stride_tricks.sliding_window_view(np.tile(one, 2), 200)[:40]
    close(chebyshev(rows, windows), abs(rows - oracles.rescaled(windows)).max(1).mean())


def test_a_table_too_large_fails_at_once():
    endless = np.broadcast_to(D[0], (10**13, 4))
    with pytest.raises(MemoryError, match="Chunk the input"):
        score(endless, endless, reduction=None)


def test_rounded_rows_cost_no_second_pass_where_only_their_order_counts(programs):
    rounded = P * 1.01
    close(numldl.accuracy(D, rounded), np.mean(D.argmax(1) == P.argmax(1)))
    assert len(programs) == 1
    close(score(D, rounded, ["accuracy", "brier"])[1], ((D - P) ** 2).sum(1).mean())
    with pytest.raises(ValueError, match="sums to"):
        numldl.accuracy(D, P * 1.06)


@pytest.mark.parametrize("reduction", [None, np.median])
def test_a_bad_row_is_explained_in_a_table_of_a_plain_function(reduction):
    with pytest.raises(ValueError, match="pred at sample 1 sums to 2"):
        numldl.score([0, 1], [[1.0, 0.0], [1.0, 1.0]], lambda u, v: u[:, 0], reduction=reduction)
