"""`bootstrap`: its errors, its differences, and where it gives no interval."""

import warnings
from functools import partial

import dask.array as da
import numpy as np
import pytest
import xarray as xr
from scipy import stats
from sklearn import metrics

import numldl
from numldl import bootstrap, compare, skill_score, summarize

from .. import oracles
from ..helpers import assert_saves, close, dense, labelled, peak_memory
from ..simulations.settings import overconfident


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


def test_memory_follows_the_classes(rng):
    y = np.repeat(np.arange(40_000), 5)
    guess = np.where(rng.random(len(y)) < 0.7, y, y[::-1])
    bootstrap(y[:50], y[:50], "f1_score")
    assert peak_memory(lambda: bootstrap(y, guess, "f1_score", n_resamples=8)) < 3000 * 40_000


RNG = np.random.default_rng(9)
Y = RNG.integers(4, size=300)
GUESS, OTHER = (
    np.clip(Y + RNG.integers(-1, 2, 300) * (RNG.random(300) < p), 0, 3) for p in (0.5, 0.7)
)


def test_bootstrap_against_scipy():
    def kappa(y, p, axis):
        chance = y.var(axis) + p.var(axis) + (y.mean(axis) - p.mean(axis)) ** 2
        return 1 - ((y - p) ** 2).mean(axis) / chance

    def gain(y, p, q, axis):
        return kappa(y, p, axis) - kappa(y, q, axis)

    close(kappa(Y, GUESS, 0), metrics.cohen_kappa_score(Y, GUESS, weights="quadratic"))
    options = {"n_resamples": 20_000, "random_state": 0}
    for baseline, statistic, data in ((None, kappa, (Y, GUESS)), (OTHER, gain, (Y, GUESS, OTHER))):
        theirs = stats.bootstrap(
            data, statistic, paired=True, method="percentile", confidence_level=0.8, **options
        )
        ours = bootstrap(
            Y, GUESS, "quadratic_weighted_kappa", baseline=baseline, confidence=0.8, **options
        ).squeeze()
        close(ours[0], statistic(*data, 0))
        close(ours[1], theirs.standard_error, rtol=0.04)
        close(
            ours[2:4],
            theirs.confidence_interval,
            atol=0.35 * theirs.standard_error + 0.01 * (baseline is None),
        )
    close(ours[4], 2 * np.mean(theirs.bootstrap_distribution <= 0), atol=0.02)


@pytest.mark.parametrize(("n", "size"), [(150, 1), (80, 10), (12_000, 1)])
def test_intervals_cover_the_truth(n, size):
    """Each of many models is a trial of its own, whose true accuracy is 0.6."""
    rng, trials = np.random.default_rng(n), 1500 if n < 1000 else 600
    hits = rng.random((trials, n, size)) < rng.beta(3, 2, (trials, n, 1))
    pred = xr.DataArray(hits.reshape(trials, -1).astype("i1"), dims=("model", "sample"))
    y, cluster = np.ones(n * size, int), np.arange(n * size) // size if size > 1 else None
    table = numldl.accuracy(y, pred, pred_kind="labels", reduction=None)
    resampled = bootstrap(
        y, pred, "accuracy", pred_kind="labels", cluster=cluster, n_resamples=600, random_state=0
    )
    for result in (resampled, summarize(table, cluster=cluster)):
        low, high = result.sel(statistic="ci_low"), result.sel(statistic="ci_high")
        assert 0.93 <= ((low <= 0.6) & (high >= 0.6)).mean() <= 0.97


@pytest.mark.parametrize("n", [500, 30_000])
@pytest.mark.parametrize("clustered", [False, True])
def test_a_seed_gives_the_same_bootstrap_however_it_is_chunked(
    rng, n, clustered, no_compute, tmp_path
):
    D, P, Q = dense(rng, 3, n, 3)
    names, by = ["brier", "amae", "calibration_error"], np.arange(n) % 2
    options = {
        "cluster": np.arange(n) // 2 if clustered else None,
        "n_resamples": 50,
        "baseline": "q",
        "by": by,
    }
    want = bootstrap(D, {"p": P, "q": Q}, names, random_state=1, **options)
    with no_compute():
        lazy = bootstrap(
            da.from_array(D, (n // 7, 2)), {"p": P, "q": Q}, names, random_state=1, **options
        )
    xr.testing.assert_allclose(lazy, want, rtol=1e-9)
    close(
        want[0, ..., 0],
        numldl.score(D, P, names, by=by) - numldl.score(D, Q, names, by=by),
        rtol=1e-9,
    )
    assert not bootstrap(D, {"p": P, "q": Q}, names, random_state=2, **options).equals(want)
    assert_saves(lazy, tmp_path)


def test_the_bootstraps_memory_does_not_grow_with_the_rows():
    small, large = (np.broadcast_to([0.5, 0.5], (n, 2)) for n in (10**6, 10**7))
    for metric in ("brier", "perplexity"):
        peaks = [
            peak_memory(partial(bootstrap, x, [0.4, 0.6], metric, n_resamples=10))
            for x in (small, large)
        ]
        assert peaks[1] < 1.2 * peaks[0] + 100_000


def test_a_model_against_itself_and_missing_rows():
    unseen = stats.binomtest(0, 300).proportion_ci().high
    twins = bootstrap(Y, {"a": GUESS, "b": GUESS}, "accuracy", baseline="a")
    close(twins.squeeze(), [0, 0, -unseen, unseen, 1, 1], rtol=1e-9)
    holed = np.where(np.arange(300) == 0, np.nan, GUESS)
    assert np.isnan(bootstrap(Y, holed, "accuracy")).all()
    close(bootstrap(Y, holed, "accuracy", skipna=True)[0, 0], np.mean((Y == GUESS)[1:]))


def test_where_there_is_just_an_interval(rng):
    Y = rng.integers(3, size=30)
    P = dense(rng, 30, 3)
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
    folds = xr.DataArray(rng.random(21), dims="fold")
    assert summarize(folds[:20], dim="fold").attrs["test_share"] == 0.05
    with pytest.raises(ValueError, match="test_share"):
        summarize(folds, dim="fold")


def test_the_last_batch_of_resamples_is_cut_short(rng):
    Y = rng.integers(3, size=30)
    P = dense(rng, 30, 3)
    found = [
        bootstrap(Y, P, "calibration_error", n_resamples=n, random_state=0) for n in (130, 256)
    ]
    assert not found[0].equals(found[1])
