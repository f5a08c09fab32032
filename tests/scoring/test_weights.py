"""Weights, and rows that are left out."""

from functools import partial

import dask.array as da
import numpy as np
import pytest
import xarray as xr
from sklearn import metrics

import numldl
from numldl import accuracy, cross_entropy, score, total_variation

from ..helpers import close, dense

RNG = np.random.default_rng(5)
D, P, Q = dense(RNG, 3, 30, 3)
Y = RNG.integers(3, size=30)
GAPS = abs(D - P).sum(1) / 2
either = pytest.mark.parametrize(
    "wrap", [np.asarray, partial(da.from_array, chunks=7)], ids=["numpy", "dask"]
)


@either
def test_rows_left_out_count_for_nothing(wrap):
    keep, spoilt, padded = Y != 1, P.copy(), np.where(Y == 1, -100, Y)
    spoilt[~keep] = [np.inf, -1, np.nan]
    losses = -np.log(P[range(30), Y])
    for options in ({"where": wrap(keep)}, {"where": keep.astype(int)}, {"ignore_index": -100}):
        close(cross_entropy(wrap(padded), spoilt, **options), losses[keep].mean())
        close(
            cross_entropy(wrap(padded), spoilt, reduction=np.median, **options),
            np.median(losses[keep]),
        )
        close(
            cross_entropy(wrap(padded), spoilt, reduction=None, **options),
            np.where(keep, losses, np.nan),
        )
        close(
            cross_entropy(padded, spoilt, weights=GAPS, **options),
            np.average(losses[keep], weights=GAPS[keep]),
        )
        counts = numldl.confusion_matrix(wrap(padded), np.where(keep, Y, 7.5), **options)
        assert counts["class"].values.tolist() == [0, 2]
    assert accuracy(["a", "pad"], ["a", "b"], ignore_index="pad") == 1
    with pytest.raises(ValueError, match="where must hold True or False"):
        cross_entropy(Y, P, where=np.arange(30))


@either
@pytest.mark.parametrize("unit", [1e308, 1e-320, 1])
def test_weights_of_any_size(wrap, unit):
    weights = np.arange(1, 31) // 8 / 4 * unit
    shares = weights / weights.max()
    result = score(wrap(D), P, ["total_variation", "precision"], weights=weights)
    precision = metrics.precision_score(
        D.argmax(1), P.argmax(1), average="macro", sample_weight=shares
    )
    close(result, [np.average(GAPS, weights=shares), precision])
    table = total_variation(wrap(D), P, reduction=None)
    close(numldl.summarize(table, weights=weights)[0], np.average(GAPS, weights=shares))


@pytest.mark.parametrize("dtype", ["u1", "f2", "i8", "?"])
def test_weights_of_any_dtype(dtype):
    weights = np.full(30, 2**62 if dtype == "i8" else 200).astype(dtype)
    close(
        score(D, P, ["total_variation", lambda u, v: abs(u - v).sum(1) / 2], weights=weights),
        [GAPS.mean()] * 2,
    )


def test_tiny_negative_and_missing_weights():
    weights = np.r_[-4e-8, np.nan, np.ones(28)]
    assert np.isnan(total_variation(D, P, weights=weights))
    close(total_variation(D, P, weights=weights, skipna=True), GAPS[2:].mean())
    summary = numldl.summarize(xr.DataArray(GAPS, dims="sample"), weights=weights)
    close(summary.sel(statistic=["mean", "count", "missing"]), [GAPS[2:].mean(), 28, 1])
