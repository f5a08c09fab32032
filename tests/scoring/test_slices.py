"""Scores by slice."""

from functools import partial

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn import metrics
from xarray.groupers import BinGrouper, SeasonGrouper, UniqueGrouper

import numldl
from numldl import score

from .. import oracles
from ..helpers import assert_saves, close, dense, votes

RNG = np.random.default_rng(6)
D, P = votes(RNG, 60, 7) / 10, dense(RNG, 60, 7)
Y, GUESS, W = D.argmax(1), P.argmax(1), RNG.random(60)
MIX = ["kl_divergence", "accuracy", "amae", "quadratic_weighted_kappa", "calibration_error"]
either = pytest.mark.parametrize(
    "wrap", [np.asarray, partial(da.from_array, chunks=16)], ids=["numpy", "dask"]
)


@either
def test_slices(wrap, tmp_path):
    site = np.array(["y", "x", None] * 20)
    result = score(wrap(D), {"p": P}, MIX, by=site, weights=W)
    assert (result.dims, result.group.values.tolist()) == (("model", "group", "metric"), ["x", "y"])
    for i, rows in enumerate((slice(1, None, 3), slice(0, None, 3))):
        want = [
            np.average(oracles.row_scores(MIX[0], D[rows], P[rows]), weights=W[rows]),
            *(oracles.label_score(name, Y[rows], GUESS[rows], W[rows]) for name in MIX[1:4]),
            oracles.calibration_error(D[rows], P[rows], weights=W[rows]),
        ]
        close(result[0, i], want)
    assert_saves(result, tmp_path)
    close(
        numldl.confusion_matrix(wrap(Y), GUESS, by=Y > 2).sum("group"),
        metrics.confusion_matrix(Y, GUESS),
    )


@pytest.mark.parametrize(
    "by",
    [
        "time.season",
        "size",
        {"size": BinGrouper([0, 0.5, 0.6])},
        {"time": SeasonGrouper(["DJF", "MAM"])},
        {"site": UniqueGrouper(labels=np.array([2, 9, 0]))},
    ],
    ids=str,
)
def test_slices_mean_what_they_do_in_summarize(by):
    coords = {
        "time": pd.date_range("2020", periods=60, freq="10D"),
        "size": ("time", W.round(1)),
        "site": ("time", np.arange(60) % 3),
    }
    pred = xr.DataArray(np.stack([P, D], 1), coords, ("time", "place", "class"))
    table = numldl.brier(pred[:, 1], pred, reduction=None)
    result = numldl.brier(pred[:, 1], pred, by=by)
    xr.testing.assert_allclose(
        result, numldl.summarize(table, dim="time", by=by).sel(statistic="mean", drop=True)
    )
    if isinstance(by, str):
        close(result, table.groupby(by).mean().T)


def test_overlapping_seasons_are_refused_by_name():
    x = xr.DataArray(P, {"time": pd.date_range("2020", periods=60, freq="10D")}, ("time", "class"))
    with pytest.raises(ValueError, match="overlapping seasons"):
        numldl.brier(x, x, by={"time": SeasonGrouper(["DJFM", "MAMJ"])})


def test_slices_along_a_short_dim(rng):
    u, v = (xr.DataArray(x, dims=("day", "cell", "class")) for x in dense(rng, 2, 6, 5000, 3))
    table = numldl.brier(u, v, reduction=None).values
    close(
        numldl.brier(u, v, dim="day", by=[0, 1] * 3),
        np.stack([table[::2].mean(0), table[1::2].mean(0)], 1),
    )


def test_many_scattered_slice_keys(rng):
    keys, hit = rng.integers(5000, size=70_000) * 10**9 + 7, rng.random(70_000) < 0.5
    found = numldl.accuracy(np.ones(70_000, int), hit * 1, by=keys)
    pd.testing.assert_series_equal(
        found.to_series(), pd.Series(hit).groupby(keys).mean(), check_names=False
    )
