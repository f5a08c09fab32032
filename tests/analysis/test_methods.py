"""Each published method of an interval, beside an independent working of it."""

import numpy as np
import pytest
import xarray as xr
from scipy import optimize, stats
from sklearn import metrics as sk
from statsmodels.stats.multitest import multipletests

import numldl
from numldl import Accumulator, bootstrap, compare, results_table, summarize

from ..helpers import assert_saves, close, dense
from ..simulations import settings, standards

Z = stats.norm.ppf(0.975)


def ends(result):
    return result.sel(statistic=["ci_low", "ci_high"]).values.ravel()


def one(result, statistic):
    return result.sel(statistic=statistic).item()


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
