"""Each published method of an interval, beside an independent working of it."""

import re

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import optimize, stats
from sklearn import metrics as sk
from statsmodels.stats.multitest import multipletests

import numldl
from numldl import Accumulator, bootstrap, compare, results_table, summarize

from . import oracles
from .helpers import assert_saves, close, dense
from .simulations import settings, standards

Z = stats.norm.ppf(0.975)


def ends(result):
    return result.sel(statistic=["ci_low", "ci_high"]).values.ravel()


def one(result, statistic):
    return result.sel(statistic=statistic).item()


# Means


@pytest.mark.parametrize(("right", "n"), [(0, 9), (4, 9), (80, 100), (100, 100), (1996, 2000)])
def test_a_share_has_wilsons_interval(right, n):
    hits = np.arange(n) < right
    y, guess = np.zeros(n, int), 1 - hits
    table = numldl.accuracy(y, guess, reduction=None)
    for result in (bootstrap(y, guess, "accuracy"), summarize(table)):
        close(ends(result), standards.wilson(hits), 1e-9)
        assert result.attrs["method"] == "Wilson's score interval, over independent rows"
        assert result.attrs["n_units"] == n
        assert "n_resamples" not in result.attrs


def test_a_share_with_one_miss_reaches_as_far_as_poissons_bound():
    result = summarize(xr.DataArray(np.arange(60) > 0, dims="sample"))
    close(ends(result), [standards.wilson(np.arange(60) > 0)[0], 1 + np.log(0.95) / 60], 1e-9)


def test_a_mean_of_many_rows_has_the_moments_of_them_all(rng):
    D, P, Q = dense(rng, 3, 30_000, 3)
    x, y = (((D - side) ** 2).sum(1) for side in (P, Q))
    close(bootstrap(D, P, "brier")[0], summarize(xr.DataArray(x, dims="sample"))[:4], 1e-9)
    table = xr.DataArray([x, y], dims=("model", "sample"))
    by = np.arange(30_000) % 3
    found = bootstrap(D, P, ["brier", "top_k"], baseline=Q, by=by)[0, :, 0, :5]
    close(found, compare(table, 1, by=by)[0, :, :5], 1e-8)
    close(found[0, 1], stats.sem((x - y)[::3]), 1e-9)


# Confusion tables


def furthest(formula, counts, sign):
    """By SciPy's general optimiser, over the tables whose X^2 from the counts is at most z^2."""

    def table(logs):
        return np.exp(logs - logs.max()) / np.exp(logs - logs.max()).sum() * counts.sum()

    def room(logs):
        return Z * Z - ((counts.ravel() - table(logs)) ** 2 / table(logs)).sum()

    found = optimize.minimize(
        lambda logs: -sign * formula(table(logs).reshape(counts.shape)),
        np.log(counts.ravel() + 0.3),
        method="SLSQP",
        constraints={"type": "ineq", "fun": room},
        options={"ftol": 1e-12, "maxiter": 2000},
    )
    return -sign * found.fun


@pytest.mark.parametrize(
    ("name", "formula", "counts"),
    [
        ("matthews_corrcoef", settings.matthews, [[360, 20], [20, 0]]),
        ("matthews_corrcoef", settings.matthews, [[50, 9, 4], [7, 30, 5], [6, 4, 11]]),
        ("f1_score", settings.macro_f1, [[50, 9, 4], [7, 30, 5], [6, 4, 11]]),
        ("quadratic_weighted_kappa", settings.kappa, [[20, 5, 0], [4, 25, 6], [0, 7, 18]]),
    ],
)
def test_the_score_interval_is_the_range_over_the_tables_that_fit(name, formula, counts):
    counts = np.array(counts)
    y, guess = np.divmod(np.arange(counts.size).repeat(counts.ravel()), len(counts))
    result = bootstrap(y, guess, name)
    close(one(result, "estimate"), formula(counts))
    close(ends(result), [furthest(formula, counts, sign) for sign in (-1, 1)], atol=1e-3)
    assert "score interval" in result.attrs["method"]


def test_a_recall_has_nearly_wilsons_interval_in_every_slice(rng):
    y, by = rng.integers(2, size=900), np.arange(900) % 3
    guess = np.where(rng.random(900) < np.array([0.6, 0.85, 1])[by], y, 1 - y)
    result = bootstrap(y, guess, "sensitivity", average="binary", by=by)
    for i in range(3):
        close(ends(result[i]), standards.wilson((y == guess)[(y == 1) & (by == i)]), atol=1e-3)


def test_a_stream_whose_classes_outgrow_a_table_falls_back_on_the_jackknife(rng):
    y, rows = rng.integers(3, size=200), [*dense(rng, 100, 3), *dense(rng, 100, 12)]
    total = Accumulator("matthews_corrcoef", intervals=True)
    for half in (slice(100), slice(100, None)):
        total.update(y[half], [row.tolist() for row in rows[half]])
    close(total.bootstrap(), bootstrap(y, rows, "matthews_corrcoef"), 1e-6)
    assert "jackknife" in total.bootstrap().attrs["method"]


# The area under the ROC curve


def test_the_areas_error_and_test_are_delongs(rng):
    y, z = settings.binormal(0.8, 300, 1000, rng)
    z, other = z.round(1), z + rng.normal(size=1000)
    low, high = standards.delong(y, z)
    close(one(bootstrap(y, z, "roc_auc", pred_kind="scores"), "sem"), (high - low) / 2 / Z, 1e-9)
    low, high = standards.delong(y, z, other)
    result = bootstrap(y, z, "roc_auc", pred_kind="scores", baseline=other)
    close(result[0, 0, :2], [(low + high) / 2, (high - low) / 2 / Z], 1e-9)
    close(ends(result), [low, high], atol=0.04 * (high - low))


def test_a_perfect_area_has_newcombes_interval_for_the_larger_group():
    y, m, n = np.arange(60) < 10, 10, 50

    def room(x):
        spread = 1 + (max(m, n) - 1) * ((1 - x) / (2 - x) + x / (1 + x))
        return Z * Z * x * (1 - x) * spread / (m * n) - (1 - x) ** 2

    want = [optimize.brentq(room, 0.5, 1 - 1e-9), 1]
    close(ends(bootstrap(y, y * 1.0, "roc_auc", pred_kind="scores")), want, 1e-9)
    close(ends(bootstrap(y, np.c_[0.9 - 0.8 * y, 0.1 + 0.8 * y], "roc_auc")), want, 1e-9)


@pytest.mark.parametrize("average", ["macro", "weighted", "micro", None])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_error_of_any_average_of_areas_is_near_the_jackknifes(rng, average, weighted):
    y, weights = rng.choice(3, 240, p=[0.5, 0.3, 0.2]), rng.uniform(1, 3, 240) if weighted else None
    z = rng.normal(np.eye(3)[y] * [0.3, 1, 3])
    options = {"pred_kind": "scores", "average": average, "weights": weights}
    without = [numldl.roc_auc(y, z, where=np.arange(240) != i, **options) for i in range(240)]
    want = np.sqrt(239 * np.var(without, axis=0))
    close(bootstrap(y, z, "roc_auc", **options).sel(statistic="sem").squeeze(), want, 0.03)


def test_areas_by_slice_are_those_of_each_slice_alone(rng):
    y, z, by = rng.random(300) < 0.4, rng.normal(size=(2, 300)), rng.integers(4, size=300)
    y[by == 3] = False
    for baseline in (None, z[1]):
        result = bootstrap(y, z[0], "roc_auc", pred_kind="scores", by=by, baseline=baseline)
        for i in range(4):
            own = None if baseline is None else baseline[by == i]
            want = bootstrap(y[by == i], z[0, by == i], "roc_auc", pred_kind="scores", baseline=own)
            close(result.isel(group=i), want, 1e-9)
    close(result[0, 0, 0, 0], np.subtract(*[sk.roc_auc_score(y[by == 0], x[by == 0]) for x in z]))


# Units


def test_several_dims_ask_which_rows_are_independent(rng):
    grid = xr.DataArray(
        rng.normal(size=(30, 1)) + rng.normal(size=(30, 40)), dims=("year", "point")
    )
    with pytest.raises(ValueError, match=re.escape("cluster='year'")):
        summarize(grid, dim=...)
    close(one(summarize(grid, dim=..., cluster="year"), "sem"), stats.sem(grid.mean("point")))
    close(one(summarize(grid, dim=..., cluster=False), "sem"), stats.sem(grid, None))
    y, P = rng.integers(3, size=(8, 5)), dense(rng, 8, 5, 3)
    total = Accumulator("brier", intervals=True)
    for call in (lambda: bootstrap(y, P, "brier"), lambda: total.update(y[:1], P[:1])):
        with pytest.raises(ValueError, match=re.escape("cluster='dim_0'")):
            call()
    with pytest.raises(ValueError, match="has no labels"):
        total.update(y, P, cluster="dim_0")
    total.update(y, P, cluster=np.arange(8))
    want = stats.sem(((P - np.eye(3)[y]) ** 2).sum(2).mean(1))
    for result in (bootstrap(y, P, "brier", cluster="dim_0"), total.bootstrap()):
        close(one(result, "sem"), want, 1e-9)
        assert result.attrs["n_units"] == 8


def test_keys_that_cross_add_their_variances(rng):
    x = rng.uniform(0, 0.3, (5, 1)) + rng.uniform(0, 0.3, 50) + rng.uniform(0, 0.3, (5, 50))
    table, both = xr.DataArray(x, dims=("seed", "sample")), ["seed", "sample"]
    want = np.sqrt(stats.sem(x.mean(0)) ** 2 + stats.sem(x.mean(1)) ** 2 - stats.sem(x, None) ** 2)
    result = summarize(table, dim=both, cluster=both)
    close(one(result, "sem"), want, 1e-9)
    assert "clusters by sample crossed with clusters by seed" in result.attrs["method"]
    pred = xr.concat([1 - table, table], "class")
    found = bootstrap([1.0, 0], pred, "total_variation", dim=both, cluster=both)
    close(found[0], result[:4], 1e-9)
    nested = {"seed": np.arange(250) // 50, "tenth": np.arange(250) // 25}
    flat = xr.DataArray(x.ravel(), dims="sample")
    close(one(summarize(flat, cluster=nested), "sem"), stats.sem(x.mean(1)), 1e-9)


def test_many_clusters_are_dealt_alike_in_any_order_and_in_any_batches(rng):
    cluster, (D, P) = rng.integers(5000, size=12_000), dense(rng, 2, 12_000, 3)
    want = bootstrap(D, P, "brier", cluster=cluster)
    assert "dealt at random" in want.attrs["method"]
    x = ((D - P) ** 2).sum(1)
    close(want[0, 1], summarize(xr.DataArray(x, dims="sample"), cluster=cluster)[1], 0.06)
    parts = [Accumulator("brier", intervals=True) for _ in range(2)]
    for i, rows in enumerate(np.array_split(np.argsort(x), 12)):
        parts[i % 2].update(D[rows], P[rows], cluster=cluster[rows])
    close(parts[0].merge(parts[1]).bootstrap(), want, 1e-9)


@pytest.mark.parametrize("size", [50, 1024, 3000])
def test_sorted_rows_are_dealt_into_units_at_random(rng, size):
    x = np.sort(rng.random(12_000))
    total = Accumulator("total_variation", intervals=True)
    for first in range(0, len(x), size):
        rows = x[first : first + size]
        total.update([1.0, 0], settings.as_losses(rows), np.ones(len(rows)))
    close(one(total.bootstrap(), "sem"), stats.sem(x), 0.08)
    with pytest.raises(ValueError, match="weights for all batches or none"):
        total.update([1.0, 0], settings.as_losses(x))


# Folds, and many models


def test_folds_by_any_name_and_without_those_that_are_missing(rng):
    table = xr.DataArray(rng.normal(size=(2, 2, 10)), dims=("dataset", "model", "fold"))
    want = compare(table, 0, dim="fold")
    for name in ("Split", "CV"):
        close(compare(table.rename(fold=name), 0, dim=name), want)
    table[1, :, 5:] = np.nan
    for held in (table, table.chunk(fold=3)):
        found = compare(held, 0, dim="fold")
        close(found[0], want[0])
        close(found[1], compare(table[1, :, :5], 0, dim="fold"))
    shown = results_table(table.rename(fold="split"), baseline=0, greater_is_better=True)
    assert "of 5 to 10 scores" in shown.caption
    assert "Nadeau and Bengio" in shown.caption
    assert "Holm" in shown.caption


def test_tables_of_equal_models_seldom_have_a_mark(rng):
    scores = xr.DataArray(rng.normal(size=(400, 11, 30)), dims=("dataset", "model", "sample"))
    cells = results_table(scores, dim="sample", baseline=0, greater_is_better=True).data[:400]
    marked = cells.map(lambda text: text[-1] in "•◦").any(axis=1)
    assert 0.01 < marked.mean() < 0.08


def test_bootstrap_corrects_by_holm_and_its_table_marks_by_that(rng, tmp_path):
    y = rng.integers(3, size=300)
    models = {str(i): rng.normal((1 + i / 12) * np.eye(3)[y]) for i in range(6)}
    result = bootstrap(y, models, ["brier", "f1_score"], pred_kind="logits", baseline="0")
    p_value, p_holm = (result.sel(statistic=x).values.T for x in ("p_value", "p_holm"))
    close(p_holm, [multipletests(p, method="holm")[1] for p in p_value])
    for given in (result, result.drop_sel(statistic="p_holm")):
        marks = results_table(given).data.map(lambda text: text[-1] in "•◦")
        assert (marks.to_numpy() == (p_holm < 0.05)).all()
    assert result.attrs["method"].startswith("brier: paired Student's t")
    assert result.attrs["n_resamples"] == 2000
    assert_saves(result, tmp_path)


def test_the_units_are_counted_in_the_smallest_slice(rng):
    table = xr.DataArray(rng.random(30), {"time": pd.date_range("2020", periods=30)})
    assert summarize(table, dim="time").attrs["n_units"] == 3
    by = np.arange(30) < 7
    for held in (table, table.chunk(9)):
        assert summarize(held, dim="time", by=by, cluster=False).attrs["n_units"] == 7
        assert summarize(held, dim="time", by=by, cluster=np.arange(30) // 2).attrs["n_units"] == 4
    close(
        summarize(table, dim="time", cluster=False)[:4], oracles.mean_interval(table.values), 1e-9
    )
