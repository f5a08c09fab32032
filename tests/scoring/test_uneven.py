"""Rows with classes of their own, and rows that hold only their entries."""

import tracemalloc
from functools import partial

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, special
from sklearn import metrics as sk

import numldl
from numldl import Accumulator, score
from numldl.scoring.definition import METRICS

from ..helpers import close, dense, labelled, questions

OF_ROWS = [
    f"{name}@2" if metric.size_keyword else name
    for name, metric in METRICS.items()
    if not metric.sums and metric.family not in ("sets", "ensemble") and name != "match_m"
]
KINDS = {
    "probabilities": lambda p: p,
    "counts": lambda p: np.round(9 * p) + 1,
    "logits": lambda p: np.log(p) - 2,
    "log_probabilities": np.log,
}
LISTS = [
    lambda rows: rows,
    lambda rows: [x.tolist() for x in rows],
    pd.Series,
    lambda rows: pd.Series(rows).to_numpy(),
    lambda rows: pl.Series([x.tolist() for x in rows]),
    lambda rows: pa.chunked_array([pa.array(rows[:1]), pa.array(rows[:1] + rows)[2:]]),
    lambda rows: pd.Series(pa.array(rows), dtype=pd.ArrowDtype(pa.list_(pa.float64()))),
]


def padded(rows, mask, fill):
    result = np.full(mask.shape, fill, float)
    result[mask] = np.concatenate(rows)
    return result


def first(rows):
    sizes = np.array(list(map(len, rows)))
    return np.arange(sizes.max()) < sizes[:, None]


def alone(target, pred, metrics, **options):
    pairs = zip(target, pred, strict=True)
    return np.concatenate([score([u], [v], metrics, reduction=None, **options) for u, v in pairs])


@pytest.mark.parametrize(
    "kinds",
    [
        ("probabilities", "probabilities"),
        ("labels", "logits"),
        ("counts", "log_probabilities"),
        ("sets", "sets"),
    ],
)
@settings(max_examples=12)
@given(seed=st.integers(0, 2**32), fill=st.sampled_from([0, np.nan, np.inf, -7]))
def test_unequal_rows_equal_each_row_alone(kinds, seed, fill):
    rng, options = np.random.default_rng(seed), {"target_kind": kinds[0], "pred_kind": kinds[1]}
    y, *rows = questions(rng, 14)
    metrics = [*OF_ROWS, lambda u, v: abs(u - v).mean(1)]
    if "sets" in kinds:
        metrics = ["hamming", "jaccard", "subset_accuracy"]
    form = KINDS | {"sets": lambda p: (p > 0.3) * 1.0, "labels": lambda p: p}
    target, pred = ([form[kind](x) for x in side] for kind, side in zip(kinds, rows, strict=True))
    want, w = alone(y if "labels" in kinds else target, pred, metrics, **options), rng.random(14)
    holes = rng.permuted(np.pad(first(pred), ((0, 0), (0, 1))), axis=1)
    positions = np.array([np.flatnonzero(row)[i] for row, i in zip(holes, y, strict=True)])
    calls = [(rng.choice(LISTS)(target), rng.choice(LISTS)(pred), y, None)]
    calls += [
        (padded(target, mask, fill), padded(pred, mask, fill), labels, mask)
        for mask, labels in ((first(pred), y), (holes, positions))
    ]
    for u, v, labels, mask in calls:
        call = partial(score, labels if "labels" in kinds else u, v, metrics, class_mask=mask)
        close(call(reduction=None, **options), want, rtol=1e-9, atol=1e-12)
        close(call(weights=w, **options), np.average(want, 0, w), rtol=1e-9, atol=1e-12)


def test_a_dict_of_models_without_slices(rng):
    y, a, b = questions(rng, 30)
    want = [[np.mean([-np.log(row[i]) for i, row in zip(y, x, strict=True)])] for x in (a, b)]
    close(score(y, {"a": a, "b": b}, "cross_entropy"), want)


def test_more_rows_than_are_dealt_at_a_time(rng):
    lengths = rng.integers(2, 7, 400_000)
    mask, y = np.arange(6) < lengths[:, None], rng.integers(lengths)
    logits, by = rng.normal(size=mask.shape), rng.integers(3, size=len(y))
    losses = special.logsumexp(logits, 1, mask) - logits[np.arange(len(y)), y]
    options = {"pred_kind": "logits", "class_mask": mask}
    close(numldl.cross_entropy(y, logits, reduction=None, **options), losses, atol=1e-13)
    close(
        numldl.cross_entropy(y, logits, by=by, **options), np.bincount(by, losses) / np.bincount(by)
    )


def test_models_slices_gaps_and_chunks(rng):
    (y, D, P), by = questions(rng, 90), rng.integers(3, size=90)
    mask, where, names = first(P), rng.random(90) < 0.8, ["cross_entropy", "wasserstein"]
    tables = np.stack([alone(y, x, names) for x in (D, P)])
    want = np.stack([tables[:, (by == i) & where].mean(1) for i in range(3)], 1)
    stack = labelled(np.stack([padded(x, mask, np.nan) for x in (D, P)]))
    for pred, given_mask in (
        ({"d": D, "p": pa.array(P)}, None),
        ({"d": D, "p": stack[1].values}, mask),
        (stack, mask * 1),
        (stack.transpose("class", ...).chunk(sample=40), labelled(da.from_array(mask, 30))),
    ):
        close(score(y, pred, names, by=by, where=where, class_mask=given_mask), want, rtol=1e-10)
    for hold in (list, pd.Series, pa.array):
        gappy = hold([None, [], *map(list, P[2:])])
        close(score(y, gappy, names, skipna=True), tables[1, 2:].mean(0))
        assert score(D, gappy, names, reduction=None).isnull().sum() == 4
    mask[:2] = False
    close(score(y, stack[1], names, class_mask=mask, skipna=True), tables[1, 2:].mean(0))
    found = numldl.bootstrap(y, {"d": D, "p": P}, names, baseline="d")
    close(found[0, :, 0], (tables[1] - tables[0]).mean(0))
    close(numldl.skill_score(y, P, D, names), 1 - tables[1].mean(0) / tables[0].mean(0))


@pytest.mark.parametrize("holes", [False, True])
def test_sums_by_class_go_by_position(rng, holes):
    _, _, P = questions(rng, 200, 4)
    mask = rng.permuted(first(P), axis=1) if holes else first(P)
    y, full = (rng.random(mask.shape) * mask).argmax(1), padded(P, mask, 0)
    call = {"y_pred": padded(P, mask, 9), "class_mask": mask}
    close(numldl.confusion_matrix(y, **call), sk.confusion_matrix(y, full.argmax(1)))
    close(numldl.f1_score(y, **call), sk.f1_score(y, full.argmax(1), average="macro"))
    want = [sk.roc_auc_score(y[has] == j, full[has, j]) for j, has in enumerate(mask.T)]
    close(numldl.roc_auc(y, full, class_mask=mask, average=None), want)
    pooled = sk.roc_auc_score(np.eye(4)[y][mask], full[mask])
    close(numldl.roc_auc(y, full, class_mask=mask, average="micro"), pooled)
    bins = numldl.reliability(y, full, mode="classwise", class_mask=mask)
    close(bins["count"].sum("bin"), mask.sum(0))
    close(numldl.calibration_error(y, full, class_mask=mask), numldl.calibration_error(y, full))
    if holes:
        with pytest.raises(ValueError, match="one scale"):
            numldl.quadratic_weighted_kappa(y, **call)
    else:
        names = ["quadratic_weighted_kappa", "plcc", "srcc", "amae"]
        close(score(y, P, names), score(y, full, names), rtol=1e-10)


def test_a_mask_follows_its_labels(rng):
    _, D, P = questions(rng, 30, 4)
    mask, values = rng.permuted(first(P), axis=1), np.array([1, 2, 5, 10])
    U, V, M = (
        pd.DataFrame(x, columns=values) for x in (padded(D, mask, 7), padded(P, mask, 7), mask)
    )
    want = np.mean([abs((u - v) @ values[m]) for u, v, m in zip(D, P, mask, strict=True)])
    close(
        numldl.mean_absolute_error(U, V.iloc[::-1, ::-1], class_mask=M.iloc[::-1, [1, 0, 3, 2]]),
        want,
    )
    close(numldl.mean_absolute_error(U, V, class_mask=mask), want)
    with pytest.raises(ValueError, match="Label class_mask"):
        score(U, V.iloc[::-1], class_mask=mask)
    with pytest.raises(ValueError, match="Label class_mask"):
        score(U, V.iloc[:, ::-1], class_mask=mask)
    close(score(U.values.T, V.values.T, class_dim=0, class_mask=mask.T), score(D, P))


def test_skill_is_over_the_unequal_rows_that_both_have(rng):
    y, a, b = questions(rng, 30)
    a[3] = None
    losses = [np.mean([-np.log(x[i][y[i]]) for i in range(30) if i != 3]) for x in (a, b)]
    close(numldl.skill_score(y, a, b, "cross_entropy"), [1 - losses[0] / losses[1]])


def test_a_table_of_large_sparse_rows(rng):
    u, v = map(sparse.csr_array, rng.random((2, 40, 20_000)) * (rng.random((2, 40, 20_000)) < 1e-3))
    p, q = (x.toarray() / x.sum(1)[:, None] for x in (u, v))
    table = numldl.brier(u, v, target_kind="counts", pred_kind="counts", reduction=None)
    close(table, ((p - q) ** 2).sum(1))


def test_a_temperature_of_unequal_logits(rng):
    _, D, _ = questions(rng, 50)
    close(numldl.fit_temperature(D, [3 * np.log(x) for x in D]), 3, rtol=1e-6)


def test_mistakes_name_their_row(rng):
    y, D, P = questions(rng, 40)
    longer, mask = [*P[:7], dense(rng, len(P[7]) + 1), *P[8:]], first(P)
    wrong, full = np.where(np.arange(40) == 0, 4, y), padded(P, mask, 0)
    for call, message in (
        (partial(score, D, longer), r"target at sample 7 has \d entries and pred has"),
        (partial(score, D, full), "sample 0 has 2 entries and pred has 6.*class_mask"),
        (partial(score, wrong, P), r"sample 0 is the label 4.*\[0, 1\]"),
        (partial(score, y * 0, full[:, ::-1], class_mask=mask[:, ::-1]), r"sample 0 .*\[4, 5\]"),
        (partial(score, y, [*P[:9], P[9] * 2, *P[10:]]), "pred at sample 9 sums to 2"),
        (partial(score, y, P, pred_kind="logits"), "are all probabilities"),
        (partial(score, y, P, "top_k@3"), "sample 0 has 2 classes"),
        (partial(score, y, y, "accuracy", class_mask=mask), "class_mask needs a side"),
        (partial(score, y, full, class_mask=mask[:, :5]), "class_mask has 5"),
        (partial(score, y, full, class_mask=full), "class_mask must hold True or False"),
        (partial(numldl.krippendorff_alpha, [[1, 1, 2], [2, 2]], kind="counts"), "count_votes"),
        (partial(numldl.nearest, D, P), "rows of 2 and of 6"),
        (partial(numldl.pairwise_scores, pa.array(D), P), "rows of 2 and of 6"),
    ):
        with pytest.raises(ValueError, match=message):
            call()
    close(score(D, longer, where=np.arange(40) != 7), score(D[:7] + D[8:], P[:7] + P[8:]))


def tokens(rng, n, width):
    columns = np.array([rng.choice(width, 20, replace=False) for _ in range(n)])
    values = dense(rng, n, 20)
    matrix = sparse.csr_array((values.ravel(), columns.ravel(), np.arange(n + 1) * 20), (n, width))
    return matrix, [dict(zip(*row, strict=True)) for row in zip(columns, values, strict=True)]


def test_sparse_rows_equal_dense_ones(rng):
    (U, u), (V, v) = (tokens(rng, 300, 3000) for _ in "uv")
    names = ["js_distance", "wasserstein", "f1_score", "roc_auc", lambda a, b: (a * b).sum(1)]
    options = {"metrics": names, "classes": range(3000), "by": np.arange(300) % 2}
    want = score(U.toarray(), V.toarray(), **options)
    for target, pred in ((U, V.tocoo()), (u, v), (pd.Series(u), pd.Series(v)[::-1]), (U, v)):
        by = pd.Series(options["by"])
        xr.testing.assert_allclose(score(target, pred, **options | {"by": by}), want, rtol=1e-10)
    close(score(U, da.from_array(V.toarray(), 100), **options), want, rtol=1e-10)
    assert score(u, [None, *v[1:]], reduction=None).isnull().any("metric").sum() == 1
    logits = np.where(V.toarray() > 0, V.toarray(), -np.inf)
    close(score(U, V, "brier", pred_kind="logits"), score(U, special.softmax(logits, 1), "brier"))
    close(numldl.proj(U), numldl.proj(U.toarray()))


@pytest.mark.parametrize(
    ("kinds", "eps"),
    [
        (("probabilities",) * 2, 2e-16),
        (("labels", "logits"), 2e-16),
        (("counts", "probabilities"), 1e-5),
    ],
)
def test_absent_classes_are_skipped_only_where_they_add_nothing(rng, kinds, eps):
    (U, u), (V, _) = (tokens(rng, 200, 3000) for _ in "uv")
    V = (U + V).ceil() / 40
    V, y = (
        sparse.diags_array(1 / V.sum(1)) @ V,
        np.where(np.arange(200) % 3, U.argmax(1), V.argmax(1)),
    )
    options = {"target_kind": kinds[0], "pred_kind": kinds[1], "eps": eps, "reduction": None}
    full = np.where(V.toarray() > 0, V.toarray(), -np.inf if "logits" in kinds else 0)
    names = ["brier", "kl_divergence", "accuracy", "cross_entropy", "fidelity", "label_mae"]
    for name in names:
        targets = (y, y) if "labels" in kinds else (u, U.toarray())
        found = score(targets[0], V, name, classes=range(3000), **options)
        close(found, score(targets[1], full, name, **options), rtol=1e-12)
    y[:5], w = -100, rng.random(200)
    options = {"ignore_index": -100, "weights": w, "by": y % 2}
    close(score(y, V, names[:3], **options), score(y, V.toarray(), names[:3], **options))
    with pytest.raises(ValueError, match=r"sample 0 is the label -100.*\[0, 1, 2"):
        score(y, V, "brier")


def test_sparse_rows_take_memory_for_their_entries(rng):
    (U, u), (V, v) = (tokens(rng, 1000, 60_000) for _ in "uv")
    score(U[:20], V[:20], "brier")
    tracemalloc.start()
    found = [score(*sides, "brier") for sides in ((U, V), (u, v))]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    close(found, [[((U - V) ** 2).sum() / 1000]] * 2)
    assert peak < 50e6  # a tenth of one dense side


RNG = np.random.default_rng(3)
D, P = dense(RNG, 2, 30, 3)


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


def test_lists_may_all_be_shorter_than_the_classes():
    lists = [[0.9, 0.1], [0.1, 0.2, 0.7]]
    counts = numldl.confusion_matrix(["B", "C"], lists, classes=list("ABCD"))
    close(counts, [[0] * 4, [1, 0, 0, 0], [0, 0, 1, 0], [0] * 4])
    total = Accumulator("accuracy")
    for y, row in zip([1, 2], lists, strict=True):
        total.update([y], [row])
    assert total.compute() == 0.5
