"""The bootstrap, clusters, quantiles, votes and the table of results."""

from functools import partial

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import xarray as xr
from scipy import special, stats
from sklearn import metrics

import numldl
from numldl import bootstrap, compare, count_votes, noise_floor, results_table, summarize
from numldl._kernels.resampling import posterior_gammas

from . import oracles
from .helpers import assert_saves, close, dense
from .test_dask import peak_memory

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


def test_count_votes(rng):
    votes = pd.DataFrame(
        {"item": rng.choice(list("zyxw"), 99), "label": rng.choice(["10", "9", None], 99)}
    )
    votes.loc[99] = "unseen", None
    counts = count_votes(votes.item, votes.label[::-1])
    want = pd.crosstab(votes.item, votes.label).reindex(sorted(set(votes.item)), fill_value=0)[
        ["9", "10"]
    ]
    assert counts.to_pandas().to_dict() == want.to_dict()
    assert counts["class"].values.tolist() == ["9", "10"]
    close(count_votes([7, 7], [2, 2], classes=[3, 2]), [[0, 2]])
    close(count_votes([7], pd.Categorical(["a"], ["b", "a"], ordered=True)), [[0, 1]])
    for arguments, message in (
        (([1, None], [0, 1]), "item is missing at vote 1"),
        (([1, 2], [0, 5]), "at vote 1 is the label 5"),
    ):
        with pytest.raises(ValueError, match=message):
            count_votes(*arguments, classes=[0, 1])


@pytest.mark.parametrize(
    ("alpha", "n_votes"), [([1, 1, 1], 5), ([0.2, 0.1, 0.5, 0.05], 3), ([8, 20], 10)]
)
def test_the_noise_floor_of_dirichlet_items(rng, alpha, n_votes, no_compute):
    truth = rng.dirichlet(alpha, 20_000)
    counts, names = (
        rng.multinomial(rng.integers(0, 2 * n_votes, 20_000), truth),
        ["total_variation", "brier", "accuracy"],
    )
    voted = counts.any(1)
    gaps = counts[voted] / counts[voted].sum(1, keepdims=True) - truth[voted]
    want = [
        abs(gaps).sum(1).mean() / 2,
        (gaps**2).sum(1).mean(),
        np.mean((counts.argmax(1) == truth.argmax(1))[voted]),
    ]
    with no_compute():
        lazy = noise_floor(da.from_array(counts, (7000, -1)), names, random_state=0)
    for result in (lazy, noise_floor(counts, names, random_state=0)):
        close(result, want, rtol=0.05)
    close(lazy, result)
    assert result.identical(noise_floor(counts, names, random_state=0))
    with pytest.raises(ValueError, match="whole numbers of votes"):
        noise_floor(truth)


@pytest.fixture
def folds(rng):
    coords = {
        "dataset": ["a_b", "[c]", "d"],
        "model": ["<b>&", "50% $x$", r"\end"],
        "metric": ["kl_divergence", "cosine"],
        "greater_is_better": ("metric", [False, True]),
    }
    values = (
        rng.normal(size=(3, 3, 2, 5)) * 0.01
        + np.array([[0.1, 0.5, 0.9], [0.1, 0.9, 0.5], [0.9, 0.5, 0.1]])[..., None, None]
    )
    return xr.DataArray(values, coords, ("dataset", "model", "metric", "fold"))


def test_results_table(folds):
    styler = results_table(folds, baseline="50% $x$", digits=2)
    own, cells = folds.values[0, 0, 0], styler.data
    assert (
        cells.loc[("kl_divergence", "a_b"), "<b>&"]
        == f"{own.mean():.2f} ± {own.std(ddof=1):.2f} (1) •"
    )
    assert cells.loc[("cosine", "a_b"), "<b>&"].endswith("(3) ◦")
    assert cells.loc["kl_divergence", "mean rank"].tolist() == ["1.67", "2.33", "2.00"]
    assert cells.loc["cosine", "win/tie/loss"].tolist() == ["1/0/2", "", "1/0/2"]
    html, latex = styler.to_html(), styler.to_latex()
    assert "<b>" not in html
    assert "&lt;b&gt;&amp;" in html
    assert latex.count(r"\bfseries") == 8
    assert r"50\% \$x\$" in latex
    assert latex.isascii()
    assert styler.to_html() == html
    assert results_table(folds.isel(dataset=0)).data.index.tolist() == ["kl_divergence", "cosine"]


@pytest.mark.parametrize(("n_classes", "spread", "n_votes"), [(5, 0.6, 5), (11, 1.3, 12)])
def test_the_noise_floor_of_ordinal_votes(rng, n_classes, spread, n_votes):
    centres = rng.uniform(0, n_classes - 1, (2000, 1))
    truth = special.softmax(-((np.arange(n_classes) - centres) ** 2) / (2 * spread**2), 1)
    counts = rng.multinomial(n_votes, truth)
    gaps = counts / n_votes - truth
    want = [abs(gaps).sum(1).mean() / 2, abs(gaps.cumsum(1)).sum(1).mean()]
    close(noise_floor(counts, ["total_variation", "wasserstein"], random_state=0), want, rtol=0.12)


def test_posterior_draws_are_gamma_variates():
    votes, priors = np.array([[0, 0, 3, 500]]), np.array([[0.05, 0.9, 0.5, 1], [1.0, 2, 0, 0]])
    draws = posterior_gammas(1, np.array([7]), votes, np.array([[0.3, 0.7]]), priors, 20_000)
    for x, (a, b) in zip(draws[:, 0].T, (votes + priors).T, strict=True):
        chances = 0.3 * stats.gamma.cdf(x, a) + 0.7 * stats.gamma.cdf(x, b)
        assert stats.kstest(chances, "uniform").pvalue > 0.005


@pytest.mark.parametrize("n_votes", [3, 5, 10])
def test_the_noise_floor_on_fer_plus(rng, data_dir, n_votes):
    counts = pd.read_csv(data_dir / "ferplus_votes.csv").loc[:, "neutral":"contempt"].to_numpy()
    shares = counts[counts.any(1)] / counts[counts.any(1)].sum(1, keepdims=True)
    few = rng.multinomial(n_votes, shares)
    truth = abs(few / n_votes - shares).sum(1).mean() / 2
    close(noise_floor(few, "total_variation", random_state=0) / truth, [1], atol=0.12)
