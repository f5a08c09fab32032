"""Intervals and p-values mean what they say, and are NaN where nothing can be said."""

import itertools
import warnings
from functools import partial

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics
from xarray.groupers import BinGrouper, TimeResampler

import numldl
from numldl import bootstrap, compare, rank_models, results_table, skill_score, summarize

from . import oracles
from .helpers import assert_saves, close, dense, labelled
from .simulations.measure import simulate
from .simulations.settings import SETTINGS, overconfident
from .test_dask import peak_memory

SHORT = [
    name for name in SETTINGS if not any(x in name for x in ("100 Zipf", "the same, 300", "sigma"))
]


@pytest.mark.parametrize("name", SHORT)
def test_coverage(name):
    """So few runs catch only what is far off. `.ci/matrix coverage` makes a thousand."""
    found = simulate(SETTINGS[name][1], 24, ["at once"], with_standard=False)["at once"]
    assert found.coverage >= 0.79
    assert found.given >= 0.9


@settings(max_examples=25)
@given(st.integers(0, 2**32), st.integers(5, 60), st.booleans(), st.booleans())
def test_every_function_gives_a_mean_the_same_interval(seed, n, weighted, lazy):
    rng = np.random.default_rng(seed)
    D, P, Q = dense(rng, 3, n, 3)
    options = {
        "cluster": rng.permutation(n) % 5,
        "weights": rng.uniform(1, 3, n) if weighted else None,
    }
    x, y = (-(D * np.log(side)).sum(1) for side in (P, Q))
    models, target = {"p": P, "q": Q}, da.from_array(D, (7, 3)) if lazy else D
    table = numldl.cross_entropy(target, models, reduction=None)
    want = oracles.mean_interval(x, options["weights"], options["cluster"])
    want[2] = max(want[2], 0)
    close(summarize(table, **options)[0, :4], want, rtol=1e-8)
    close(bootstrap(target, P, "cross_entropy", **options)[0], want, rtol=1e-8)
    given = x - y, options["weights"], options["cluster"]
    want = [*oracles.mean_interval(*given), oracles.mean_p_value(*given)]
    close(compare(table, "q", **options)[0, :5], want, rtol=1e-7)
    for pred in (models, labelled([P, Q], model=["p", "q"])):
        close(
            bootstrap(target, pred, "cross_entropy", baseline="q", **options)[0, 0, :5], want, 1e-7
        )


def test_the_error_of_any_metric_is_the_jackknifes(rng):
    y = rng.integers(3, size=40)
    guess = np.where(rng.random(40) < 0.6, y, rng.integers(3, size=40))
    without = [
        metrics.f1_score(np.delete(y, i), np.delete(guess, i), average=None) for i in range(40)
    ]
    result = bootstrap(y, guess, ["accuracy", "f1_score"], average=None)
    close(result[1:, 1], np.sqrt(39 * np.var(without, axis=0)), rtol=1e-9)
    close(result[0], bootstrap(y, guess, "accuracy")[0])


def test_many_rows_give_about_the_t_interval(rng):
    y, logits, x = overconfident(rng, 30_000)
    low, high = stats.ttest_1samp(x, 0).confidence_interval()
    for result in (
        bootstrap(y, logits, "cross_entropy", pred_kind="logits", random_state=0)[0],
        summarize(xr.DataArray(x, dims="sample")),
    ):
        close(result[2:4], [low, high], atol=0.03 * (high - low))


def test_agreement_is_not_certainty():
    y = np.arange(50) % 2
    exact = list(stats.binomtest(50, 50).proportion_ci(method="wilson"))
    table = numldl.accuracy(y, y, reduction=None)
    for result in (bootstrap(y, y, "accuracy")[0], summarize(table), summarize({"a": table})[0]):
        close(result[2:4], exact, rtol=1e-9)
        assert "no_interval" not in result.attrs
    close(summarize(table.chunk(7), weights=np.full(50, 0.1))[2:4], exact, rtol=1e-9)
    # Rounding must not pass for spread.
    same, options = np.full((3000, 2), [0.3, 0.7]), {"cluster": np.arange(3000) % 7}
    table = numldl.brier(same, [0.6, 0.4], reduction=None)
    for result in (bootstrap(same, [0.6, 0.4], "brier", **options)[0], summarize(table, **options)):
        assert result[1] == 0
        assert result[3] - result[2] > 0.5


def test_an_interval_stays_in_its_range():
    y, guess = [0, 1, 2] * 4, [0, 1, 2] * 3 + [0, 1, 0]
    names = ["accuracy", "label_mae", "quadratic_weighted_kappa", "f1_score"]
    result = bootstrap(y, guess, names, confidence=0.9999, cluster=np.arange(12))
    close(result[:, 2:], [[0, 1], [0, 2], [-1, 1], [0, 1]])
    table = numldl.score(y, {"a": y, "b": guess}, names[:2], reduction=None)
    close(summarize(table, confidence=0.9999)[1, 1, 2:4], [0, 2])
    close(compare(table, "a", confidence=0.9999)[0, 0, 2], -1)
    assert summarize(100 * table, confidence=0.9999)[1, 0, 3] > 100  # arithmetic drops the range


RARE = np.append(np.arange(40) % 2, np.arange(2, 6))
NEARLY = np.roll(RARE, 2)
WIDE = dense(np.random.default_rng(0), 44, 6)


@pytest.mark.parametrize(
    ("call", "why"),
    [
        (lambda: bootstrap([0], [[0.6, 0.4]], "brier", baseline=[[0.5, 0.5]]), "one row"),
        (lambda: bootstrap(RARE, WIDE, "brier", cluster=[0] * 44), "one row or cluster"),
        (lambda: summarize(xr.DataArray([1.0, 1, 1], dims="sample")), "agree"),
        (lambda: compare(xr.DataArray([[1.0, 2], [2, 3]], dims=("model", "sample")), 0), "agree"),
        (lambda: bootstrap(RARE % 3, RARE % 3, "minimum_sensitivity"), "agree"),
        (lambda: bootstrap(RARE, NEARLY, "f1_score", classes=range(11)), "a fifth of the classes"),
        (lambda: bootstrap(RARE, WIDE, "f1_score", baseline=WIDE[::-1]), "a fifth of the classes"),
        (
            lambda: bootstrap(
                RARE, WIDE, {"e": partial(numldl.calibration_error, mode="classwise")}
            ),
            "under 10 rows a class",
        ),
        (lambda: bootstrap(RARE, WIDE, "n_rows"), "count"),
        (lambda: bootstrap([0, 1, None], WIDE[:3], "brier"), "missing"),
        (lambda: bootstrap(RARE[:0], WIDE[:0], ["brier", "amae"]), "missing"),
    ],
)
def test_no_interval_and_why(call, why, tmp_path):
    result = call()
    assert result.isel(statistic=slice(2, 4)).isnull().all()
    assert result.sel(statistic=result["statistic"] == "p_value").isnull().all()
    assert why in result.attrs["no_interval"]
    assert_saves(result, tmp_path)


def test_an_ignored_class_is_not_a_rare_one():
    assert bootstrap(RARE % 3, NEARLY % 3, "f1_score", ignore_index=0).notnull().all()


def test_lazy_input_leaves_the_warning_filters_alone(monkeypatch):
    lazy = bootstrap(RARE, da.from_array(WIDE, 10), ["brier", "f1_score"], by=RARE > 4)
    assert "a fifth of the classes" in lazy.attrs["no_interval"]
    lazy.compute()  # Numba's compiler does touch them
    filters, seen = warnings.filters, []
    monkeypatch.setattr(warnings, "_filters_mutated", lambda: seen.append(warnings.filters))
    lazy.data.compute(scheduler="synchronous", optimize_graph=False)
    assert all(x is filters for x in seen)


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("as_dim", [False, True])
def test_a_difference_is_over_the_rows_that_both_have(rng, lazy, as_dim):
    D, P, Q, R = dense(rng, 4, 90, 4)
    P[:10] = Q[5:25] = D[88] = np.nan
    P[30:33] = Q[40:43] = 0.25  # a rank correlation is undefined here, and only that
    names, w = ["brier", "spearman", "amae"], rng.uniform(1, 2, 90)
    pred = labelled([P, Q, R], model=list("pqr")) if as_dim else {"p": P, "q": Q, "r": R}
    options = {"skipna": True, "weights": w}
    target = da.from_array(D, 20) if lazy else D
    result = bootstrap(target, pred, names, baseline="q", **options).compute()
    assert result["model"].values.tolist() == ["p", "r"]
    for found, model in zip(result, (P, R), strict=True):
        for i, name in enumerate(names):
            rows = ~np.isnan(D + model + Q).any(1)
            if name == "spearman":
                rows &= (np.ptp(model, axis=1) > 0) & (np.ptp(Q, axis=1) > 0)
            a, b = (numldl.score(D[rows], x[rows], name, weights=w[rows]) for x in (model, Q))
            close(found[i, :1], a - b, rtol=1e-9)
    skill = bootstrap(target, pred, names, baseline="q", skill=True, **options)
    close(skill[..., 0], skill_score(D, {"p": P, "r": R}, Q, names, weights=w), rtol=1e-9)
    assert bootstrap(target, pred, names, baseline="q").isnull().all()


def test_the_skill_scores_interval(rng):
    y, P = rng.integers(3, size=80), dense(rng, 80, 3)
    P[np.arange(80), y] += 1
    P, flat = P / 2, [1 / 3] * 3
    result = bootstrap(y, P, "brier", baseline=flat, skill=True).squeeze()
    x = ((P - np.eye(3)[y]) ** 2).sum(1)
    want = oracles.mean_interval(1 - x / (2 / 3))
    close(result[:4], want, rtol=1e-9)
    assert result["greater_is_better"]
    with pytest.raises(ValueError, match="against a baseline"):
        bootstrap(y, P, skill=True)


@pytest.fixture
def days(rng):
    time = pd.date_range("2024-01-01", periods=343)
    site = ("time", rng.integers(3, size=343))
    return xr.DataArray(rng.normal(size=343).cumsum(), {"time": time, "site": site}, "time")


def test_every_way_to_name_clusters(days):
    def same(cluster, numbers, table=days):
        want = oracles.mean_interval(days.values, None, numbers)
        close(summarize(table, dim="time", cluster=cluster)[:4], want, rtol=1e-9)

    month, site, steps = days.time.dt.month.values, days.site.values, np.arange(343)
    same({"time": TimeResampler("MS")}, month)
    same("time.month", month)
    same({"site": BinGrouper([-1, 0, 2])}, site > 0)
    same(False, steps)
    same(49, steps // 7)
    same(1000, steps)
    same(49, steps // 7, days.drop_vars("time"))
    same(None, steps, days.drop_vars("time"))
    shuffled = days[np.random.default_rng(0).permutation(343)]
    periods = days.assign_coords(time=days.indexes["time"].to_period())
    for table in (days, shuffled, periods, days.chunk(50), days.convert_calendar("all_leap")):
        same(None, steps // 49, table)
    for cluster, message in ((1, "at least 2"), (True, "whole number"), (2.5, "vary along")):
        with pytest.raises((ValueError, TypeError), match=message):
            summarize(days, dim="time", cluster=cluster)


def test_each_slice_of_a_series_has_blocks_of_its_own(days):
    result = summarize(days, dim="time", by="time.month")
    close(result[1], summarize(days.sel(time="2024-02"), dim="time"))
    p = 1 / (1 + np.exp(days / 9))
    options = {"dim": "time", "pred_kind": "binary", "by": "time.month"}
    table = numldl.brier(days * 0, p, pred_kind="binary", reduction=None)
    want = summarize(table, dim="time", by="time.month")[:, :4]
    close(bootstrap(days * 0, p, "brier", **options)[:, 0], want, rtol=1e-9)


def test_a_frames_times_and_a_grids_are_cut_into_blocks(rng):
    time = pd.date_range("2024-01-01", periods=27, tz="Europe/Paris")
    panel = pd.MultiIndex.from_product([list("ab"), time], names=["site", "day"])
    D, P = (pd.DataFrame(dense(rng, 54, 3), panel) for _ in range(2))
    x, blocks = ((D - P) ** 2).sum(axis=1).values, np.arange(54) % 27 // 9
    want = oracles.mean_interval(x, None, blocks)[:2]
    close(bootstrap(D, P, "brier")[0, :2], want)
    close(summarize(numldl.brier(D, P, reduction=None))[:2], want)
    grid = xr.DataArray(x.reshape(2, 27), {"time": time}, ("site", "time"))
    close(summarize(grid, dim=...)[:2], want)


@pytest.mark.parametrize(("shape", "share"), [((1, 10), None), ((4, 5), None), ((1, 30), 0.2)])
def test_the_corrected_t_test(rng, shape, share):
    table = xr.DataArray(rng.exponential(size=(2, *shape)), dims=("model", "repeat", "fold"))
    gaps = (table[1] - table[0]).values.ravel()
    n_test = 100 * (share or 1 / shape[1])
    sem = np.sqrt((1 / len(gaps) + n_test / (100 - n_test)) * gaps.var(ddof=1))
    law = stats.t(len(gaps) - 1, gaps.mean(), sem)
    p_value = 2 * min(law.cdf(0), law.sf(0))
    result = compare(table, 0, dim=["repeat", "fold"], test_share=share)
    close(result[0, :5], [gaps.mean(), sem, *law.interval(0.95), p_value], rtol=1e-9)
    close(compare(table.rename(fold="seed"), 0, dim=..., cluster=False)[0, 1], stats.sem(gaps))


def test_marks_follow_the_corrected_test():
    gaps = np.tile([0.3, -0.1, 0.1, 0.2, 0.0], 6)
    table = xr.DataArray([0 * gaps, gaps], {"greater_is_better": True}, ("model", "fold"))

    def marked(**options):
        return results_table(table, baseline=0, **options).data.iloc[0, 1].endswith("•")

    assert marked(test_share=0)
    assert not marked(test_share=0.2)
    assert not marked(test_share=0, cluster=np.arange(30) % 5)
    with pytest.raises(ValueError, match=r"30 entries.*test_share"):
        marked()


@pytest.mark.parametrize(("n", "k"), [(4, 2), (9, 2), (5, 3), (3, 4), (1, 3)])
@pytest.mark.parametrize("lazy", [False, True])
def test_ranks_of_few_data_sets_against_all_permutations(rng, n, k, lazy):
    scores = rng.integers(4, size=(n, k)) + np.arange(k) * 1.0
    ranks = stats.rankdata(scores, axis=1)
    every = np.array(list(itertools.product(*map(itertools.permutations, ranks))))
    want = np.mean((every.sum(1) ** 2).sum(1) >= (ranks.sum(0) ** 2).sum())
    padded = np.vstack([np.full((40, k), np.nan), scores])
    table = xr.DataArray(padded, {"greater_is_better": True}, ("dataset", "model"))
    close(rank_models(table.chunk(dataset=3) if lazy else table).p_value, want, rtol=1e-9)


@pytest.mark.parametrize(("n", "k"), [(4, 3), (12, 5), (3, 12), (30, 2)])
def test_the_rank_test_rejects_equal_models_rarely(rng, n, k):
    table = xr.DataArray(rng.random((3000, n, k)), dims=("run", "dataset", "model"))
    assert 0.03 < (rank_models(table, greater_is_better=True).p_value <= 0.05).mean() < 0.062


def test_frames_of_scores(rng):
    coords = {"dataset": ["z", "y", "x", "w"], "model": ["b", "a", "c"], "fold": [0, 1, 2]}
    cube, better = xr.DataArray(rng.random((4, 3, 3)), coords), {"greater_is_better": False}
    long = cube.to_series().rename("error").reset_index()
    wide, want = cube.mean("fold").to_pandas(), rank_models(cube, over="fold", **better)
    unnamed = wide.rename_axis(index=None, columns=None)
    for frame in (wide, unnamed, wide.reset_index(), pl.from_pandas(unnamed.reset_index())):
        xr.testing.assert_allclose(rank_models(frame, **better), want)
        assert results_table(frame, **better).data.equals(
            results_table(cube.mean("fold", keepdims=True), **better).data
        )
    close(rank_models(wide.astype({"c": str}), dim=..., **better).mean_rank, want.mean_rank)
    cells = results_table(cube, baseline="a", **better).data
    tasks = long.rename(columns={"dataset": "task"}).assign(seconds=rng.random(36))
    for frame in (long, long.set_index(list(coords)), pl.from_pandas(long)):
        xr.testing.assert_allclose(rank_models(frame, values="error", over="fold", **better), want)
        assert results_table(frame, values="error", baseline="a", **better).data.equals(cells)
    assert results_table(tasks, values="error", baseline="a", **better).data.equals(cells)
    for frame, values, message in (
        (long, None, "values="),
        (long, "loss", "values is 'loss'"),
        (pd.concat([long, long]), "error", "several rows"),
        (cube, "error", "leave it out"),
        (wide.values, None, "DataFrame"),
    ):
        with pytest.raises((ValueError, TypeError), match=message):
            rank_models(frame, values=values, **better)


def test_equal_weights_give_the_plain_quantiles(rng):
    table, by = xr.DataArray(rng.random(20), dims="sample"), np.arange(20) % 2
    want = summarize(table, by=by, quantiles=[0.5, 0.9])
    close(summarize(table, by=by, quantiles=[0.5, 0.9], weights=1 + by), want)


def test_memory_follows_the_classes(rng):
    y = np.repeat(np.arange(40_000), 5)
    guess = np.where(rng.random(len(y)) < 0.7, y, y[::-1])
    bootstrap(y[:50], y[:50], "f1_score")
    assert peak_memory(lambda: bootstrap(y, guess, "f1_score", n_resamples=8)) < 3000 * 40_000


def test_the_diagram_joins_models_that_friedmans_test_cannot_part():
    def bars(n):
        table = xr.DataArray([[1.0, 2.0]] * n, {"greater_is_better": True}, ("dataset", "model"))
        lines = numldl.plot_ranks(rank_models(table)).axes[0].lines
        return [list(line.get_xdata()) for line in lines if line.get_linewidth() > 3]

    assert bars(4) == [[1, 2]]
    assert bars(6) == []


def test_the_mean_of_folds_allows_for_their_shared_data(rng):
    folds = xr.DataArray(rng.normal(size=10), dims="fold")
    arm = stats.t.ppf(0.975, 9) * np.sqrt(folds.var(ddof=1).item() * (1 / 10 + 1 / 9))
    close(summarize(folds, dim="fold")[2:4], folds.mean().item() + np.array([-arm, arm]))
