"""`reliability` and `fit_temperature`."""

import dask.array as da
import numpy as np
import pytest
from scipy import optimize, special, stats

import numldl
from numldl import (
    fit_temperature,
    reliability,
)

from ..helpers import assert_saves, close, dense, labelled

RNG = np.random.default_rng(8)
Z = RNG.normal(size=(500, 6)) * 3
P, TRUE = special.softmax(Z, 1), special.softmax(Z / 2, 1)
Y, D, W = RNG.multinomial(1, TRUE).argmax(1), RNG.multinomial(5, TRUE) / 5, RNG.random(500)


def test_reliability(tmp_path):
    bins = reliability(Y, {"hot": P, "true": TRUE}, 4, weights=W)
    chosen = P.max(1) > 0.75
    want = [np.average(x[chosen], weights=W[chosen]) for x in (P.max(1), P.argmax(1) == Y)]
    close(bins.sel(model="hot", bin=0.875).to_dataarray()[:3], [*want, W[chosen].sum()])
    assert_saves(bins, tmp_path)


def best_temperature(target, logits, weights=None):
    def slope(log_t):
        expected = (special.softmax(logits / np.exp(log_t), 1) - target) * np.nan_to_num(
            logits, neginf=0
        )
        return np.average(expected.sum(1), weights=weights)

    return np.exp(optimize.brentq(slope, -20, 20, xtol=1e-14))


@pytest.mark.parametrize("factor", [1e-3, 1, 1e4])
def test_temperature_against_scipy(factor, programs):
    close(fit_temperature(Y, Z * factor), best_temperature(np.eye(6)[Y], Z * factor), rtol=1e-9)
    assert len(programs) <= 6
    close(
        fit_temperature(D, (Z * factor).astype("f4"), weights=W),
        best_temperature(D, Z * factor, W),
        rtol=1e-5,
    )


def test_temperature_of_each_model_with_masks_and_gaps():
    masked = np.column_stack([Z, np.full(500, -np.inf)])
    want = best_temperature(np.eye(6)[Y], Z)
    close(
        fit_temperature(Y, {"a": masked, "b": da.from_array(masked * 3, 200)}),
        [want, 3 * want],
        rtol=1e-9,
    )
    close(fit_temperature(Y, labelled(np.stack([Z, Z / 2]))), [want, want / 2], rtol=1e-9)
    close(
        fit_temperature(
            TRUE[:, 0] / TRUE[:, :2].sum(1), Z[:, 0] - Z[:, 1], pred_kind="binary_logits"
        ),
        2.0,
        rtol=1e-9,
    )
    assert np.isnan(fit_temperature([0, np.nan, 1], Z[:3]))
    for y, logits, cause in (
        (Z.argmax(1), Z, "the lower T is"),
        (Y, -Z, "no better than uniform"),
        (Y + 1, masked, "mask"),
    ):
        with pytest.raises(ValueError, match=f"no finite temperature.*{cause}"):
            fit_temperature(y, logits)


def test_a_bin_of_labels_has_clopper_and_pearsons_interval():
    for k, n in ((0, 3), (3, 3), (7, 40)):
        y, want = np.arange(n) < k, stats.binomtest(k, n).proportion_ci()
        for weights in (None, np.full(n, 1e3), np.full(n, 1e-200)):
            bins = reliability(y, np.full(n, 0.3), 2, pred_kind="binary", weights=weights)
            close([bins.ci_low, bins.ci_high], [[want.low, np.nan], [want.high, np.nan]], 1e-9)


@pytest.mark.parametrize("n", [3, 20, 300])
@pytest.mark.parametrize("spread", [0.1, 2, 200])
def test_the_intervals_of_bins_cover_soft_and_weighted_outcomes(rng, n, spread):
    share, runs = rng.beta(0.1 * spread, 0.9 * spread, 1000 * n), np.arange(1000).repeat(n)
    for weights in (None, rng.lognormal(size=len(runs))):
        options = {"target_kind": "binary", "pred_kind": "binary", "weights": weights, "by": runs}
        bins = reliability(share, np.full(len(runs), 0.1), 1, **options)
        assert ((bins.ci_low <= 0.1) & (bins.ci_high >= 0.1)).mean() >= 0.92
        if (n, spread, weights is None) == (300, 200, True):  # labels would give 0.07
            assert (bins.ci_high - bins.ci_low).max() < 0.02


def test_a_temperature_of_any_kind(rng):
    D = dense(rng, 60, 4)
    CHANCE = rng.random(60)
    sharp = special.softmax(2 * np.log(D), 1)
    for pred, kind in ((sharp, "probabilities"), (np.log(sharp), "log_probabilities")):
        close(numldl.fit_temperature(D, pred, pred_kind=kind), 2.0, rtol=1e-9)
    odds = special.logit(CHANCE)
    close(numldl.fit_temperature(CHANCE, special.expit(odds / 3), pred_kind="binary"), 1 / 3, 1e-9)
