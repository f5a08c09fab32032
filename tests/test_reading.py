"""Containers, labels of every type, roles, and advice that works."""

import datetime
import re
from functools import partial
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from scipy import special
from sklearn import metrics

import numldl
from numldl import accuracy, amae, cross_entropy, score, total_variation, wasserstein
from numldl._input.kinds import RULES

from .helpers import close, dense, labelled, run_python, votes
from .test_dask import peak_memory

RNG = np.random.default_rng(5)
D, P, Q = dense(RNG, 3, 30, 3)
Y = RNG.integers(3, size=30)
GAPS = abs(D - P).sum(1) / 2
F, G = (pd.DataFrame(x, columns=list("abc")) for x in (D, P))
SCALE = ["low", "mid", "high"]
either = pytest.mark.parametrize(
    "wrap", [np.asarray, partial(da.from_array, chunks=7)], ids=["numpy", "dask"]
)


def test_the_docs_repeat_the_table_of_rules():
    page = (Path(__file__).parents[1] / "docs/rules.md").read_text(encoding="utf-8")
    rows = [f"| {when} | {kind} |" for when, (kind, _) in RULES.items()]
    assert "\n".join(rows) in page


# Several arrays


@either
def test_a_dict_of_models(wrap):
    models = {"shuffled": G.iloc[::-1, ::-1], "plain": wrap(Q), "constant": [0.2, 0.3, 0.5]}
    want = np.stack([abs(D - x).sum(1) / 2 for x in (P, Q, np.array([0.2, 0.3, 0.5]))])
    table = total_variation(F, models, reduction=None)
    assert (table.dims, table.model.values.tolist()) == (("model", "sample"), list(models))
    close(table, want)
    close(total_variation(F, models), want.mean(1))
    close(total_variation(F, models, dim=...), want.mean())
    close(
        total_variation(F, models, dim="model", weights=[1, 0, 3]), np.average(want, 0, [1, 0, 3])
    )
    close(total_variation(F, models, reduction=np.median, dim=...), np.median(want))
    close(total_variation({"x": F, "y": Q}, {"y": Q, "x": G}), [GAPS.mean(), 0])


def test_models_of_different_kinds_share_their_classes():
    close(accuracy(Y, {"labels": P.argmax(1), "rows": P}), [np.mean(P.argmax(1) == Y)] * 2)
    counts = numldl.confusion_matrix([0, 1], {"a": [0, 1], "b": [2, 1]})
    assert counts.shape == (2, 3, 3)
    close(
        accuracy(
            pd.Series([0, 1, 1]), pd.DataFrame({"a": [0, 1, 1], "b": [0, 0, 0]}), pred_kind="labels"
        ),
        [1, 1 / 3],
    )


def test_models_are_not_copied_to_stack_them():
    rows = np.full((200_000, 8), 1 / 8)
    assert peak_memory(lambda: score(rows, dict.fromkeys("abcd", rows))) < rows.nbytes / 10


def test_other_functions_take_several_too():
    both = {"p": G, "backwards": G.iloc[::-1, ::-1]}
    close(numldl.proj(both), [P, P])
    close(numldl.pairwise_scores(F, {"p": G}, "total_variation")[0].values.diagonal(), GAPS)
    close(numldl.soften({"a": [0], "b": [1]}, np.eye(2)), [[[1, 0]], [[0, 1]]])
    tables = {name: total_variation(F, x, reduction=None) for name, x in (("p", G), ("exact", F))}
    close(
        numldl.compare(tables, "p").sel(statistic=["difference", "win_rate"]), [[-GAPS.mean(), 1]]
    )


def test_datasets():
    data = xr.Dataset({"p": labelled(P, "abc"), "q": labelled(Q, "abc")})
    result = total_variation(F, data)
    close(result.to_dataarray(), [GAPS.mean(), abs(D - Q).sum(1).mean() / 2])
    table = score(data[["q", "p"]], data, ["cosine", "brier"], reduction=None)
    close(numldl.summarize(table).p.sel(statistic="mean"), [1, 0])
    close(numldl.proj(data).q, Q)
    with pytest.raises(ValueError, match="for 'q': D_pred at sample 0 sums to 2"):
        total_variation(F, data.assign(q=2 * data.q))
    with pytest.raises(ValueError, match="same names"):
        total_variation(data[["p"]], data)


def test_dicts_lack_the_classes_that_have_nothing():
    sparse = [{"b": 1.0}, {"c": 0.5, "b": 0.5}, None]
    want = [abs(D[0] - [0, 1, 0]).sum() / 2, abs(D[1] - [0, 0.5, 0.5]).sum() / 2, np.nan]
    close(total_variation(F[:3], sparse, reduction=None), want)
    close(total_variation(D[:3], sparse, reduction=None, classes=list("abc")), want)
    close(total_variation([{"a": 1.0}], [{"b": 1.0}]), 1.0)
    close(total_variation(F, {"c": 1.0}), 1 - D[:, 2].mean())
    close(
        cross_entropy(["x", "x"], [{"x": -1.0, "y": -1.0}, {"x": -3.0}], pred_kind="logits"),
        np.log(2) / 2,
    )


@pytest.mark.parametrize(
    "column",
    [
        pl.Series,
        lambda rows: pl.Series(rows, dtype=pl.Array(pl.Float64, 3)),
        lambda rows: pl.DataFrame({"p": rows}),
        pa.array,
        lambda rows: pa.chunked_array([rows[:9], rows[9:]]),
        lambda rows: pa.array([rows[0], *rows], pa.list_(pa.float64(), 3))[1:],
        pd.Series,
        lambda rows: pd.Series(rows, dtype=pd.ArrowDtype(pa.list_(pa.float64()))),
    ],
)
def test_a_column_of_distributions_with_a_gap(column):
    rows = P.tolist()
    rows[4] = None
    close(
        total_variation(D, column(rows), reduction=None), np.where(np.arange(30) == 4, np.nan, GAPS)
    )


def test_tensors_as_they_come():
    torch = pytest.importorskip("torch")
    logits, y = torch.tensor(np.log(P), requires_grad=True), torch.tensor(Y)
    for x in (logits, logits.bfloat16(), logits.half(), list(logits)):
        exact = torch.stack(list(x)).double()
        want = torch.nn.functional.cross_entropy(exact, y).item()
        close(cross_entropy(y, x, pred_kind="logits"), want, rtol=1e-5)
    close(numldl.proj(logits.bfloat16()), numldl.proj(logits.bfloat16().float()))


# Labels

BIG = 2**53
LABELS = {
    "days": np.array(["2020-01-01", "2020-01-02", "2020-01-03"], "M8[D]"),
    "nanoseconds": np.array([10**18, 10**18 + 1, 10**18 + 2], "M8[ns]"),
    "durations": np.array([1, 2, 3], "m8[s]"),
    "dates": np.array([datetime.date(2020, 1, d) for d in (1, 2, 3)]),
    "zoned": pd.date_range("2020", periods=3, tz="Asia/Tokyo").array,
    "StringDType": np.array(["1", "2", "3"], np.dtypes.StringDType()),
    "float16": np.array([1, 2, 3], "f2"),
    "uint64": np.array([2**64 - 3, 2**64 - 2, 2**64 - 1], "u8"),
    "int64": np.array([BIG, BIG + 1, BIG + 2]),
    "nullable": pd.array([BIG, BIG + 1, BIG + 2], "Int64"),
    "arrow integers": pd.array([BIG, BIG + 1, BIG + 2], "int64[pyarrow]"),
    "arrow text": pd.array(["1", "2", "3"], "string[pyarrow]"),
    "sparse": pd.arrays.SparseArray([0, 1, 2]),
    "intervals": pd.interval_range(0, 3).array,
}


@pytest.mark.parametrize("kind", LABELS)
def test_labels_of_any_type_are_exact(kind):
    classes, guess = LABELS[kind], P.argmax(1)
    y, p = classes[Y], classes[guess]
    close(score(y, p, ["accuracy", "label_mae"]), [np.mean(guess == Y), abs(Y - guess).mean()])
    want = -np.log(P[range(30), Y]).mean()
    close(cross_entropy(y, P, classes=classes, target_kind="labels"), want)
    table = numldl.get_geometric_soft_labels(3, classes=classes)
    close(numldl.soften(y, table), table.values[Y])


@pytest.mark.parametrize(
    "holed",
    [
        [BIG + 1, BIG, None],
        [BIG + 1, BIG, np.nan],
        pd.Series([BIG + 1, BIG, None], dtype="Int64"),
        pl.Series([BIG + 1, BIG, None]),
        pa.array([BIG + 1, BIG, None]),
        np.ma.masked_equal([BIG + 1, BIG, 0], 0),
    ],
)
def test_a_gap_does_not_round_large_labels(holed):
    assert accuracy(holed, [BIG] * 3, skipna=True) == 0.5
    assert np.isnan(accuracy(holed, [BIG] * 3))


@pytest.mark.parametrize(
    "wrap", [np.array, partial(np.array, dtype=object), pd.Series, pd.Categorical, pl.Series]
)
def test_many_text_labels(rng, wrap):
    y, p = rng.integers(40, size=(2, 300_000))
    y[-1] = 40  # only in the last piece
    names = np.array([f"class {i:02}" for i in range(41)])
    counts = numldl.confusion_matrix(wrap(names[y]), wrap(names[p]))
    close(counts, metrics.confusion_matrix(y, p))
    assert counts["class"].values.tolist() == names.tolist()


@pytest.mark.parametrize(
    "ordered",
    [
        pd.Categorical(["high"], SCALE, ordered=True),
        pl.Series(["high"], dtype=pl.Enum(SCALE)),
        pa.DictionaryArray.from_arrays([2], SCALE, ordered=True),
        pd.Series(
            pd.arrays.ArrowExtensionArray(pa.DictionaryArray.from_arrays([2], SCALE, ordered=True))
        ),
    ],
)
def test_ordered_categories_are_the_scale(ordered):
    says_low = pd.DataFrame([[0, 1.0, 0]], columns=sorted(SCALE))
    close(score(ordered, says_low, ["wasserstein", "amae"]), [2, 2])
    close(score(ordered, says_low[["low", "high"]], ["wasserstein", "amae"]), [2, 2])
    assert amae(ordered, ["low"]) == 2


def test_labels_match_by_equality_alone():
    days = pd.DataFrame(np.eye(2), columns=pd.to_datetime(["2020-01-01", "2020-01-02"]))
    bins = pd.DataFrame(np.eye(2), columns=pd.interval_range(0, 2))
    for labels, rows in ((["2020-01-01", "2020-01-02"], days), ([1, 2], bins)):
        with pytest.raises(ValueError, match="not among the classes"):
            accuracy(labels, rows)
    with pytest.raises(ValueError, match="None or NaN is no class"):
        accuracy(["a"], ["a"], classes=["a", None])


# Kinds and roles


@either
@pytest.mark.parametrize("shape", [(30,), (30, 1)])
def test_binary_models(wrap, shape):
    y, z = Y % 2, np.log(P[:, 0] / P[:, 1])
    p = special.expit(z)
    want = [metrics.log_loss(y, p), metrics.brier_score_loss(y, p), np.mean(y == (z > 0))]
    names = ["cross_entropy", "brier", "accuracy"]
    for target in (y, y * 1.0, y > 0, y[:, None], np.eye(2)[y]):
        close(score(wrap(target), wrap(p.reshape(shape)), names, pred_kind="binary"), want)
    close(score(y, wrap(z.reshape(shape)), names, pred_kind="binary_logits"), want)
    close(score(np.array(["b", "a"])[y], p, names, pred_kind="binary", classes=["b", "a"]), want)
    close(total_variation(D[:, 0], p, pred_kind="binary"), abs(D[:, 0] - p).mean())
    close(total_variation(pd.DataFrame({1: y, 0: 1 - y}), p, pred_kind="binary"), abs(y - p).mean())


def test_certain_log_odds():
    table = cross_entropy(
        [1, 0, 0, 0], [np.inf, -np.inf, np.inf, 900], pred_kind="binary_logits", reduction=None
    )
    close(table, [0, 0, np.inf, 900])


@either
def test_rows_left_out_count_for_nothing(wrap):
    keep, spoilt, padded = Y != 1, P.copy(), np.where(Y == 1, -100, Y)
    spoilt[~keep] = [np.inf, -1, np.nan]
    losses = -np.log(P[range(30), Y])
    for options in ({"where": wrap(keep)}, {"where": keep.astype(int)}, {"ignore_index": -100}):
        close(cross_entropy(wrap(padded), spoilt, **options), losses[keep].mean())
        close(
            cross_entropy(wrap(padded), spoilt, reduction=np.median, **options),
            np.median(losses[keep]),
        )
        close(
            cross_entropy(wrap(padded), spoilt, reduction=None, **options),
            np.where(keep, losses, np.nan),
        )
        close(
            cross_entropy(padded, spoilt, weights=GAPS, **options),
            np.average(losses[keep], weights=GAPS[keep]),
        )
        counts = numldl.confusion_matrix(wrap(padded), np.where(keep, Y, 7.5), **options)
        assert counts["class"].values.tolist() == [0, 2]
    assert accuracy(["a", "pad"], ["a", "b"], ignore_index="pad") == 1
    with pytest.raises(ValueError, match="where must hold True or False"):
        cross_entropy(Y, P, where=np.arange(30))


def test_sequences_of_labels(rng):
    y, logits = rng.integers(5, size=(4, 6)), rng.normal(size=(4, 6, 5))
    want = -np.take_along_axis(special.log_softmax(logits, -1), y[..., None], -1).mean()
    close(cross_entropy(y, logits, pred_kind="logits"), want)
    named = xr.DataArray(logits, dims=("batch", "time", "word")).transpose("batch", "word", "time")
    close(cross_entropy(xr.DataArray(y, dims=("batch", "time")), named, pred_kind="logits"), want)


@either
@pytest.mark.parametrize("unit", [1e308, 1e-320, 1])
def test_weights_of_any_size(wrap, unit):
    weights = np.arange(1, 31) // 8 / 4 * unit
    shares = weights / weights.max()
    result = score(wrap(D), P, ["total_variation", "precision"], weights=weights)
    precision = metrics.precision_score(
        D.argmax(1), P.argmax(1), average="macro", sample_weight=shares
    )
    close(result, [np.average(GAPS, weights=shares), precision])
    table = total_variation(wrap(D), P, reduction=None)
    close(numldl.summarize(table, weights=weights)[0], np.average(GAPS, weights=shares))


@pytest.mark.parametrize("dtype", ["u1", "f2", "i8", "?"])
def test_weights_of_any_dtype(dtype):
    weights = np.full(30, 2**62 if dtype == "i8" else 200).astype(dtype)
    close(
        score(D, P, ["total_variation", lambda u, v: abs(u - v).sum(1) / 2], weights=weights),
        [GAPS.mean()] * 2,
    )


def test_tiny_negative_and_missing_weights():
    weights = np.r_[-4e-8, np.nan, np.ones(28)]
    assert np.isnan(total_variation(D, P, weights=weights))
    close(total_variation(D, P, weights=weights, skipna=True), GAPS[2:].mean())
    summary = numldl.summarize(xr.DataArray(GAPS, dims="sample"), weights=weights)
    close(summary.sel(statistic=["mean", "count", "missing"]), [GAPS[2:].mean(), 28, 1])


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


def test_top_k_is_a_share_of_the_classes_that_have_votes(rng):
    close(numldl.top_k(Y, P, 2), metrics.top_k_accuracy_score(Y, P, k=2))
    assert numldl.top_k([0, 0, 0.4, 0.6], [0.1, 0.2, 0.3, 0.4], 3) == 1
    assert (
        numldl.top_k([1], [0], 2, classes=range(3), target_kind="labels", pred_kind="labels") == 0
    )


# Advice

one_hot = np.eye(3)[Y]
counts = votes(RNG, 30, 3)
unstacked = pd.DataFrame(counts).replace(0, np.nan)
cube = xr.DataArray(counts.T.reshape(3, 5, 6) + 1, dims=("kind", "y", "x"))
by_id = labelled(D, id=("sample", np.arange(30)))
tv = total_variation

# A call that fails, what its message must say, and the call that follows that advice
ADVICE = [
    (
        lambda: tv(F, G[1:]),
        'D.align(D_pred, join="inner", axis=0)',
        lambda: tv(*F.align(G[1:], join="inner", axis=0)),
    ),
    (
        lambda: tv(F, labelled(P, sample=range(30))[1:]),
        "from D with .loc[labels]",
        lambda: tv(F.loc[1:], labelled(P, sample=range(30))[1:]),
    ),
    (
        lambda: tv(F, G[["a"]].assign(b=1 - G.a)),
        "D_pred.reindex(columns=classes, fill_value=0)",
        lambda: tv(F, G[["a"]].assign(b=1 - G.a).reindex(columns=F.columns, fill_value=0)),
    ),
    (
        lambda: tv(F, pl.DataFrame(P)),
        "np.asarray(D_pred)",
        lambda: tv(F, np.asarray(pl.DataFrame(P))),
    ),
    (
        lambda: tv(D, 100 * P),
        'percentages, pass pred_kind="counts"',
        lambda: tv(D, 100 * P, pred_kind="counts"),
    ),
    (lambda: tv(Y + 1, P), "classes=range(1, 4)", lambda: tv(Y + 1, P, classes=range(1, 4))),
    (
        lambda: tv(Y - 100 * (Y == 0), P),
        "ignore_index=-100",
        lambda: tv(Y - 100 * (Y == 0), P, ignore_index=-100),
    ),
    (
        lambda: tv(one_hot * (Y > 0)[:, None], P),
        "padding, leave it out with where=",
        lambda: tv(one_hot * (Y > 0)[:, None], P, where=Y > 0),
    ),
    (
        lambda: tv(Y % 2, P[:, 0], target_kind="labels"),
        'pred_kind="binary"',
        lambda: tv(Y % 2, P[:, 0], pred_kind="binary"),
    ),
    (
        lambda: tv(Y % 2, P[:, 0]),
        'pred_kind="binary"',
        lambda: tv(Y % 2, P[:, 0], pred_kind="binary"),
    ),
    (
        lambda: tv(Y % 2, P[:, :1]),
        'pred_kind="binary"',
        lambda: tv(Y % 2, P[:, :1], pred_kind="binary"),
    ),
    (
        lambda: accuracy(Y % 2, P[:, 0]),
        "'binary'",
        lambda: accuracy(Y % 2, P[:, 0], pred_kind="binary"),
    ),
    (
        lambda: tv(Y % 2, P[:, :1], pred_kind="logits"),
        '"binary_logits"',
        lambda: tv(Y % 2, P[:, :1], pred_kind="binary_logits"),
    ),
    (
        lambda: tv(unstacked, P, target_kind="counts"),
        ".fillna(0)",
        lambda: tv(unstacked.fillna(0), P, target_kind="counts"),
    ),
    (
        lambda: tv(unstacked / 10, P, skipna=True),
        ".fillna(0)",
        lambda: tv(unstacked.fillna(0) / 10, P),
    ),
    (
        lambda: tv(unstacked.values / 10, P),
        "np.nan_to_num",
        lambda: tv(np.nan_to_num(unstacked.values) / 10, P),
    ),
    (
        lambda: tv(cube, cube, target_kind="counts", pred_kind="counts"),
        "class_dim=",
        lambda: tv(cube, cube, target_kind="counts", pred_kind="counts", class_dim="kind"),
    ),
    (lambda: numldl.proj(cube), "class_dim=", lambda: numldl.proj(cube, class_dim="kind")),
    (
        lambda: tv([0, 1, 0], [1, 0, 0]),
        'target_kind="labels", pred_kind="labels"',
        lambda: tv([0, 1, 0], [1, 0, 0], target_kind="labels", pred_kind="labels"),
    ),
    (
        lambda: wasserstein(F, G[["b", "a", "c"]]),
        "classes=",
        lambda: wasserstein(F, G[["b", "a", "c"]], classes=list("abc")),
    ),
    (
        lambda: tv(D, {"x": G, "y": G[["b", "a", "c"]]}),
        "Label D",
        lambda: tv(F, {"x": G, "y": G[["b", "a", "c"]]}),
    ),
    (lambda: tv(D, {"x": G, "y": G[::-1]}), "Label D", lambda: tv(F, {"x": G, "y": G[::-1]})),
    (lambda: tv(D, [G, G[::-1]]), "Label D", lambda: tv(F, [G, G[::-1]])),
    (
        lambda: tv(by_id, by_id[::-1]),
        ".set_xindex('id')",
        lambda: tv(by_id.set_xindex("id"), by_id[::-1]),
    ),
    (
        lambda: tv(F, G.to_dict("list")),
        "pd.DataFrame(it)",
        lambda: tv(F, pd.DataFrame(G.to_dict("list"))),
    ),
    (
        lambda: tv(pd.Categorical(SCALE, SCALE, True), P[:3]),
        "classes=",
        lambda: tv(pd.Categorical(SCALE, SCALE, True), P[:3], classes=SCALE),
    ),
    (
        lambda: tv(D, P, reduction=partial(np.quantile, q=[0.1, 0.9])),
        "reduction=None",
        lambda: tv(D, P, reduction=None).quantile([0.1, 0.9]),
    ),
    (
        lambda: score(D, P, "mae"),
        "'mean_absolute_error'",
        lambda: score(D, P, "mean_absolute_error"),
    ),
    (lambda: score(D, P, "manhattan"), "'total_variation'", lambda: score(D, P, "total_variation")),
    (lambda: score(D, P, "recall"), "'sensitivity'", lambda: score(D, P, "sensitivity")),
]


@pytest.mark.parametrize(("mistake", "advice", "mended"), ADVICE, ids=[row[1] for row in ADVICE])
def test_advice_works(mistake, advice, mended):
    with pytest.raises(ValueError, match=re.escape(advice)):
        mistake()
    assert np.isfinite(mended()).all()


def test_dask_with_query_planning(tmp_path):
    code = """
        import dask.array as da, numpy as np, numldl

        D, P = np.random.default_rng(0).dirichlet(np.ones(4), (2, 400))
        calls = [
            lambda D, P: numldl.score(D, P, ["chebyshev", "amae"]),
            lambda D, P: numldl.score(D, {"a": P, "b": D}, reduction=None),
            lambda D, P: numldl.chebyshev(D, P, reduction=np.median),
            lambda D, P: numldl.confusion_matrix(D, P),
            lambda D, P: numldl.summarize(numldl.score(D, P, reduction=None)),
            lambda D, P: numldl.pairwise_euclidean(D, P),
            lambda D, P: numldl.nearest(D, P).position,
            lambda D, P: numldl.proj(D),
            lambda D, P: numldl.svt(D, 0.1),
        ]
        lazy = [da.from_array(x, (20, 4)) for x in (D, P)]
        for call in calls:
            np.testing.assert_allclose(call(*lazy).compute(), call(D, P), atol=1e-12)
        print(type(lazy[0]).__module__)
    """
    assert "expr" in run_python(code, tmp_path, DASK_ARRAY__QUERY_PLANNING="True")


@pytest.mark.parametrize("dtype", ["Float64", "double[pyarrow]"])
def test_large_nullable_frames_do_not_become_objects(rng, dtype):
    rows = rng.dirichlet(np.ones(4), 50_000)
    rows[7] = np.nan
    frame = pd.DataFrame(rows).astype(dtype)
    call = lambda: total_variation(frame, rows[::-1], skipna=True)  # noqa: E731
    close(call(), np.nanmean(abs(rows - rows[::-1]).sum(1)) / 2)
    assert peak_memory(call) < 2 * rows.nbytes
