"""`summarize` and `compare`."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from xarray.groupers import BinGrouper, UniqueGrouper

import numldl
from numldl import (
    Accumulator,
    bootstrap,
    compare,
    rank_models,
    summarize,
)

from .. import oracles
from ..helpers import assert_saves, close, dense

either = pytest.mark.parametrize("lazy", [False, True])


def describe(x, confidence=0.95):
    kept = x[~np.isnan(x)]
    return [*oracles.mean_interval(kept, confidence=confidence), len(kept), len(x) - len(kept)]


@either
def test_summarize(scores, lazy, no_compute):
    with no_compute():
        result = summarize(scores.chunk(sample=9, model=3) if lazy else scores, confidence=0.9)
    assert result.dims == ("model", "metric", "statistic")
    assert result.statistic.values.tolist() == [
        "mean",
        "sem",
        "ci_low",
        "ci_high",
        "count",
        "missing",
    ]
    close(result, np.apply_along_axis(describe, -1, scores.values.swapaxes(1, 2), 0.9))
    both = summarize(
        scores.chunk(sample=90, model=3) if lazy else scores, dim=["sample", "model"], cluster=False
    )
    close(both[0], describe(scores.values[..., 0].ravel()))


@either
def test_slices(scores, lazy, no_compute, tmp_path):
    table, edges = scores.chunk(sample=60) if lazy else scores, [0, 0.5, 0.9, 0.9000001]
    with no_compute():
        result = summarize(table, by={"entropy": BinGrouper(edges)})
    assert result.dims == ("model", "metric", "entropy_bins", "statistic")
    assert result.entropy_bins.values[0] == "(0.0, 0.5]"
    x, entropy = scores.values[1, :, 0], scores.entropy.values
    close(result[1, 0, 1], describe(x[(entropy > 0.5) & (entropy <= 0.9)]))
    close(result[1, 0, 2], [np.nan] * 4 + [0, 0])
    close(summarize(table, by=BinGrouper(edges)), result)
    assert_saves(result, tmp_path)

    site = np.array(["y", "x", None, "x"] * 50)
    for by in (site, pd.Series(site), "site", {"site": UniqueGrouper(labels=np.array(["x", "y"]))}):
        close(
            summarize(table.assign_coords(site=("sample", site)), by=by)[1, 0],
            [describe(x[1::2]), describe(x[::4])],
        )
    assert_saves(summarize(table, by=pd.cut(entropy, edges)), tmp_path)


@either
@pytest.mark.parametrize("unit", [1, 1e-200, 1e200])
def test_weights(rng, lazy, unit):
    x, w = rng.normal(size=30_000), rng.random(30_000)
    w[:5], x[:3] = 0, np.nan
    table = xr.DataArray(x, dims="sample")
    result = summarize(table.chunk(7000) if lazy else table, weights=w * unit)
    x, w = x[5:], w[5:]
    mean = np.average(x, weights=w)
    sem = np.sqrt(np.sum((w * (x - mean)) ** 2) * len(x) / (len(x) - 1)) / w.sum()
    close(result[[0, 1, 4, 5]], [mean, sem, len(x), 0])


@either
def test_small_variances_keep_their_digits(rng, lazy):
    x = rng.normal(size=50_000) + 1e9
    table = xr.DataArray(x, dims="sample")
    close(summarize(table.chunk(999) if lazy else table)[1], stats.sem(x), rtol=1e-7)


@settings(max_examples=40)
@given(st.integers(0, 2**32), st.integers(1, 20_000), st.integers(1, 3), st.booleans())
def test_any_slices_weights_and_gaps(seed, n, n_slices, weighted):
    rng = np.random.default_rng(seed)
    x, by = rng.normal(size=n), rng.integers(n_slices, size=n)
    w = rng.random(n) ** 40 * (rng.random(n) < 0.9) if weighted else np.ones(n)
    x[rng.random(n) < 0.1] = np.nan
    x[np.flatnonzero(w < 1e-20)[:1]] = 1e12  # a huge value of little weight
    result = summarize(xr.DataArray(x, dims="sample"), by=by, weights=w if weighted else None)
    for found, key in zip(result, np.unique(by), strict=True):
        used = (by == key) & (w > 0) & ~np.isnan(x)
        close(found[4:], [used.sum(), ((by == key) & (w > 0)).sum() - used.sum()])
        if (k := used.sum()) > 1:
            mean, shares = np.average(x[used], weights=w[used]), w[used] / w[used].sum()
            sem = np.sqrt(((shares * (x[used] - mean)) ** 2).sum() * k / (k - 1))
            close(found[:2], [mean, sem], rtol=1e-9, atol=1e-13)


def test_few_and_infinite_values():
    close(summarize(xr.DataArray([2.0], dims="sample")), [2, np.nan, np.nan, np.nan, 1, 0])
    close(summarize(xr.DataArray(np.empty(0), dims="sample")), [np.nan] * 4 + [0, 0])
    close(
        summarize(xr.DataArray([np.inf, 1, 2], dims="sample")),
        [np.inf, np.nan, np.nan, np.nan, 3, 0],
    )


@either
def test_compare(scores, lazy, no_compute, tmp_path):
    with no_compute():
        result = compare(scores.chunk(sample=70, model=1) if lazy else scores, "a")
    assert result.model.values.tolist() == list("bcd")
    for metric, sign in ((0, -1), (1, 1)):
        rows = []
        for model in scores.values[1:, :, metric]:
            gaps = model - scores.values[0, :, metric]
            p = oracles.mean_p_value(gaps[~np.isnan(gaps)])
            plain = stats.ttest_rel(model, scores.values[0, :, metric], nan_policy="omit").pvalue
            assert plain * (1 - 1e-9) <= p < 1.5 * plain
            rows.append([*describe(gaps)[:4], p, np.nan, np.mean(sign * gaps[~np.isnan(gaps)] > 0)])
        corrected = 0
        for place, row in enumerate(sorted(rows, key=lambda row: row[4])):
            row[5] = corrected = max(corrected, min(1, (3 - place) * row[4]))
        close(result[:, metric], rows, rtol=1e-10)
    assert_saves(result, tmp_path)
    high = scores.entropy.values > 0.5
    close(compare(scores, "a", by=high).sel(group=True), compare(scores[:, high], "a"))


def test_equal_models_tie(scores):
    twins = xr.concat([scores[0]] * 2, pd.Index(["x", "y"], name="model"))
    close(compare(twins, "x")[0, 0], [0, 0, np.nan, np.nan, 1, 1, 0.5])
    assert np.isnan(
        compare(twins.drop_vars("greater_is_better"), "x").sel(statistic="win_rate")
    ).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s: summarize(s.mean("sample")), "reduction=None"),
        (lambda s: summarize(s.values), "must be a DataArray"),
        (lambda s: summarize(s, confidence=95), r"confidence must be a number in \(0, 1\)"),
        (lambda s: summarize(s, by="site"), r"coordinates along \('sample',\) are \['entropy'\]"),
        (lambda s: summarize(s, by=[1, 2]), "by needs 200 entries"),
        (lambda s: summarize(s.chunk(), by="entropy"), "groups must be given"),
        (lambda s: summarize(s, weights=-s.entropy), "weights must be finite"),
        (lambda s: compare(s, "z"), "baseline must be exactly one"),
        (
            lambda s: rank_models(s.drop_vars("greater_is_better"), dim="sample"),
            "greater is better",
        ),
    ],
)
def test_errors(scores, call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(scores)


def test_joined_metrics_do_not_inherit_the_first_ones_direction(scores):
    bare = scores.drop_vars("greater_is_better").assign_attrs(greater_is_better=0)
    assert np.isnan(compare(bare, "a").sel(statistic="win_rate")).all()
    close(compare(bare[..., 0], "a"), compare(scores[..., 0], "a"))


def test_quantiles_of_many_rows(rng):
    z, levels = rng.normal(size=70_001), [0, 0.001, 0.3, 0.5, 1]
    misleading = np.where(np.arange(len(z)) % 17, z, z + 9)  # its every 17th row is the sample
    for x in (z, z.round(), np.sort(z).astype("f4"), misleading):
        found = summarize(xr.DataArray(x, dims="sample"), quantiles=levels)
        close(found[-5:], np.quantile(x.astype(float), levels))


RNG = np.random.default_rng(3)
Y = RNG.integers(3, size=30)
D, P = dense(RNG, 2, 30, 3)


def test_a_dict_of_tables_alone():
    total = Accumulator(["confusion_matrix", "reliability"])
    total.update(Y, P)
    assert list(total.compute(return_dict=True)) == ["confusion_matrix", "reliability"]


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


def test_a_summary_counts_the_missing_rows_of_each_slice():
    x, by = RNG.normal(size=90_000), RNG.integers(3, size=90_000)
    x[(RNG.random(90_000) < 0.4) | (by == 2)] = np.nan
    found = summarize(xr.DataArray(x, dims="sample"), by=by)
    close(found.sel(statistic="missing"), np.bincount(by, np.isnan(x)))
    close(found.sel(statistic="count"), np.bincount(by, ~np.isnan(x)))


def test_bounds_that_a_value_is_outside_do_not_cut_its_interval():
    table = numldl.total_variation(D, P, reduction=None)
    table.values[:] = np.linspace(2.9, 3.1, table.size)
    close(summarize(table).sel(statistic=["ci_low", "ci_high"]).mean(), 3.0, 1e-6)


@pytest.mark.parametrize("lazy", [False, True])
def test_clustered_errors_against_their_formulas(rng, lazy):
    document, w, site = rng.integers(25, size=400), rng.random(400), rng.integers(2, size=400)
    x = rng.normal(size=(2, 400)) + rng.normal(size=(2, 25))[:, document]
    table = xr.DataArray(x, {"document": ("sample", document.astype(str))}, ("model", "sample"))
    table = table.chunk(sample=90) if lazy else table
    summary = summarize(table, cluster="document", weights=w, by=site, confidence=0.9)
    paired = compare(table, 0, cluster=document, weights=w, by=site, confidence=0.9)
    for i in (0, 1):
        for ours, values in ((summary[1, i], x[1]), (paired[0, i], x[1] - x[0])):
            rows = site == i
            given = values[rows], w[rows], document[rows]
            close(ours[:4], oracles.mean_interval(*given, confidence=0.9), rtol=1e-9)
        close(ours[4], oracles.mean_p_value(*given), rtol=1e-9)
    # With clusters of one size, the jackknife is the usual cluster-robust error.
    even = np.arange(400) % 25
    fit = sm.OLS(x[0], np.ones(400)).fit(cov_type="cluster", cov_kwds={"groups": even})
    close(summarize(table, cluster=even)[0, 1], fit.bse[0])


def test_quantiles(rng):
    x, by, w = rng.normal(size=(2, 101)), np.arange(101) % 3, rng.integers(4, size=101)
    x[0, 0] = np.nan
    table = xr.DataArray(x, dims=("model", "sample"))
    result = summarize(table.chunk(sample=30), by=by, quantiles=[0.5, 0.975])
    assert result.statistic.values.tolist()[6:] == ["q0.5", "q0.975"]
    close(result[:, 0, 6:], np.nanquantile(x[:, ::3], [0.5, 0.975], axis=1).T)
    close(
        summarize(table[1], weights=w, quantiles=0.3)[6],
        np.quantile(np.repeat(x[1], w), 0.3, method="inverted_cdf"),
    )


@pytest.mark.parametrize("dtype", ["f8", "f4", "i8"])
def test_quantiles_of_long_columns(rng, dtype):
    x, levels = (rng.normal(size=(2, 140_001)) * 300).astype(dtype), [0, 0.01, 0.5, 0.50001, 0.9, 1]
    table, before = xr.DataArray(x, dims=("model", "sample")), x.copy()
    close(summarize(table, quantiles=levels)[:, 6:], np.quantile(x.astype(float), levels, 1).T)
    by = pd.Categorical.from_codes(rng.integers(-1, 2, x.shape[1]), list("abc"))
    result = summarize(table[0], by=by, cluster=np.arange(x.shape[1]) // 9, quantiles=levels)
    close(result[:2, 6:], [np.quantile(x[0, by == own].astype(float), levels) for own in "ab"])
    assert (x == before).all()


def test_quantiles_of_few_and_infinite_scores():
    def quantiles(*x):
        return summarize(xr.DataArray(list(x), dims="sample"), quantiles=[0, 0.25, 0.5, 1])[6:]

    close(quantiles(1, 2, np.inf, np.nan), [1, 1.5, 2, np.inf])
    close(quantiles(-np.inf, 2, 4), [-np.inf, -np.inf, 2, 4])
    close(quantiles(np.nan), [np.nan] * 4)
    close(quantiles(), [np.nan] * 4)


def test_equal_weights_give_the_plain_quantiles(rng):
    table, by = xr.DataArray(rng.random(20), dims="sample"), np.arange(20) % 2
    want = summarize(table, by=by, quantiles=[0.5, 0.9])
    close(summarize(table, by=by, quantiles=[0.5, 0.9], weights=1 + by), want)
