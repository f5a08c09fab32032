"""Calibration, temperature and skill."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import numldl
from numldl import calibration_error, fit_temperature, reliability, score, skill_score

from . import oracles
from .helpers import assert_saves, close, dense, labelled, votes

RNG = np.random.default_rng(8)
Z = RNG.normal(size=(500, 6)) * 3
P, TRUE = special.softmax(Z, 1), special.softmax(Z / 2, 1)
Y, D, W = RNG.multinomial(1, TRUE).argmax(1), RNG.multinomial(5, TRUE) / 5, RNG.random(500)


def test_against_torchmetrics():
    torch, functional = pytest.importorskip("torch"), pytest.importorskip("torchmetrics.functional")
    for bins in (15, 7):
        want = functional.calibration_error(
            torch.tensor(P), torch.tensor(Y), "multiclass", bins, num_classes=6
        )
        close(
            score(Y, Z, f"calibration_error@{bins}", pred_kind="logits")[0], want.item(), rtol=1e-5
        )


@pytest.mark.parametrize("width", [3, 300])
@pytest.mark.parametrize("mode", ["top", "classwise"])
def test_soft_targets(rng, width, mode):
    target, pred = votes(rng, 70, width) / 10, rng.dirichlet(np.full(width, 2 / width), 70)
    target[5] = np.nan
    want = oracles.calibration_error(
        np.delete(target, 5, 0), np.delete(pred, 5, 0), 9, mode, np.delete(W[:70], 5)
    )
    for wrap in (np.asarray, np.asfortranarray, lambda x: da.from_array(x, (20, -1))):
        close(
            calibration_error(wrap(target), wrap(pred), 9, mode, weights=W[:70], skipna=True), want
        )
    assert np.isnan(calibration_error(target, pred, 9, mode))
    assert calibration_error(pred, pred, 9, mode) == 0


@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_edges_land_in_the_bin_below(dtype):
    for n in range(1, 60):
        shares = np.arange(n + 1) / n
        rows = np.column_stack([shares, shares[::-1]]).astype(dtype)
        counts = reliability(rows, rows, n, "classwise")["count"]
        close(counts, [[2] + [1] * (n - 1)] * 2)
    above = np.nextafter(np.array(0.6, dtype), np.array(1, dtype))
    assert reliability([0], [[above, 1 - above]], 5)["count"].values.tolist() == [0, 0, 0, 1, 0]


def test_reliability(tmp_path):
    bins = reliability(Y, {"hot": P, "true": TRUE}, 4, weights=W)
    chosen = P.max(1) > 0.75
    want = [np.average(x[chosen], weights=W[chosen]) for x in (P.max(1), P.argmax(1) == Y)]
    close(bins.sel(model="hot", bin=0.875).to_dataarray()[:3], [*want, W[chosen].sum()])
    assert_saves(bins, tmp_path)


def test_perplexity():
    close(numldl.perplexity(Y, Z, pred_kind="logits"), np.exp(-np.log(P[range(500), Y]).mean()))
    close(
        numldl.perplexity([1.0, 0], [0, 1.0], eps=0.01), 100 * np.exp(-0.01 * np.log(1)), rtol=1e-10
    )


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


@pytest.mark.parametrize("lazy", [False, True])
def test_skill_is_over_the_rows_that_both_have(rng, lazy):
    pred, reference = P.copy(), dense(rng, 500, 6)
    pred[:50] = reference[450:] = np.nan
    names, rows = ["brier", "cosine", "cross_entropy"], slice(50, 450)
    own, other = (
        np.average(oracles.table(names, D[rows], x[rows]), 0, W[rows]) for x in (pred, reference)
    )
    perfect = [0, 1, np.average(special.entr(D[rows]).sum(1), weights=W[rows])]
    shuffled = pd.DataFrame(np.log(reference)).iloc[::-1, ::-1]
    models = {"own": da.from_array(pred, 128) if lazy else pred, "exact": D}
    result = skill_score(
        pd.DataFrame(D), models, shuffled, names, reference_kind="logits", weights=pd.Series(W)
    )
    close(result, [(own - other) / (perfect - other), [1, 1, 1]], rtol=1e-9)
    assert result.greater_is_better.all()


def test_skill_of_hard_labels_by_slice():
    hits, zeros = P.argmax(1) == Y, Y == 0
    result = skill_score(Y, P, np.zeros(500, int), "accuracy", by=np.arange(500) % 2)
    close(
        result[:, 0],
        [(hits[i::2].mean() - zeros[i::2].mean()) / (1 - zeros[i::2].mean()) for i in (0, 1)],
    )
    assert np.isnan(skill_score(D, P, D, "brier"))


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
