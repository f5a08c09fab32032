"""Calibration error and perplexity."""

import dask.array as da
import numpy as np
import pytest
from scipy import special

import numldl
from numldl import calibration_error, reliability, score

from .. import oracles
from ..helpers import close, votes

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


def test_perplexity():
    close(numldl.perplexity(Y, Z, pred_kind="logits"), np.exp(-np.log(P[range(500), Y]).mean()))
    close(
        numldl.perplexity([1.0, 0], [0, 1.0], eps=0.01), 100 * np.exp(-0.01 * np.log(1)), rtol=1e-10
    )
