"""How rows become the units of an interval: clusters, blocks of time and buckets."""

import re

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats
from xarray.groupers import BinGrouper, TimeResampler

import numldl
from numldl import (
    Accumulator,
    bootstrap,
    summarize,
)

from .. import oracles
from ..helpers import close, dense
from ..simulations import settings


def one(result, statistic):
    return result.sel(statistic=statistic).item()


def test_several_dims_ask_which_rows_are_independent(rng):
    grid = xr.DataArray(
        rng.normal(size=(30, 1)) + rng.normal(size=(30, 40)), dims=("year", "point")
    )
    with pytest.raises(ValueError, match=re.escape("cluster='year'")):
        summarize(grid, dim=...)
    close(one(summarize(grid, dim=..., cluster="year"), "sem"), stats.sem(grid.mean("point")))
    close(one(summarize(grid, dim=..., cluster=False), "sem"), stats.sem(grid, None))
    y, P = rng.integers(3, size=(8, 5)), dense(rng, 8, 5, 3)
    total = Accumulator("brier", intervals=True)
    for call in (lambda: bootstrap(y, P, "brier"), lambda: total.update(y[:1], P[:1])):
        with pytest.raises(ValueError, match=re.escape("cluster='dim_0'")):
            call()
    with pytest.raises(ValueError, match="has no labels"):
        total.update(y, P, cluster="dim_0")
    total.update(y, P, cluster=np.arange(8))
    want = stats.sem(((P - np.eye(3)[y]) ** 2).sum(2).mean(1))
    for result in (bootstrap(y, P, "brier", cluster="dim_0"), total.bootstrap()):
        close(one(result, "sem"), want, 1e-9)
        assert result.attrs["n_units"] == 8


def test_keys_that_cross_add_their_variances(rng):
    x = rng.uniform(0, 0.3, (5, 1)) + rng.uniform(0, 0.3, 50) + rng.uniform(0, 0.3, (5, 50))
    table, both = xr.DataArray(x, dims=("seed", "sample")), ["seed", "sample"]
    want = np.sqrt(stats.sem(x.mean(0)) ** 2 + stats.sem(x.mean(1)) ** 2 - stats.sem(x, None) ** 2)
    result = summarize(table, dim=both, cluster=both)
    close(one(result, "sem"), want, 1e-9)
    assert "clusters by sample crossed with clusters by seed" in result.attrs["method"]
    pred = xr.concat([1 - table, table], "class")
    found = bootstrap([1.0, 0], pred, "total_variation", dim=both, cluster=both)
    close(found[0], result[:4], 1e-9)
    nested = {"seed": np.arange(250) // 50, "tenth": np.arange(250) // 25}
    flat = xr.DataArray(x.ravel(), dims="sample")
    close(one(summarize(flat, cluster=nested), "sem"), stats.sem(x.mean(1)), 1e-9)


def test_many_clusters_are_dealt_alike_in_any_order_and_in_any_batches(rng):
    cluster, (D, P) = rng.integers(5000, size=12_000), dense(rng, 2, 12_000, 3)
    want = bootstrap(D, P, "brier", cluster=cluster)
    assert "dealt at random" in want.attrs["method"]
    x = ((D - P) ** 2).sum(1)
    close(want[0, 1], summarize(xr.DataArray(x, dims="sample"), cluster=cluster)[1], 0.06)
    parts = [Accumulator("brier", intervals=True) for _ in range(2)]
    for i, rows in enumerate(np.array_split(np.argsort(x), 12)):
        parts[i % 2].update(D[rows], P[rows], cluster=cluster[rows])
    close(parts[0].merge(parts[1]).bootstrap(), want, 1e-9)


@pytest.mark.parametrize("size", [50, 1024, 3000])
def test_sorted_rows_are_dealt_into_units_at_random(rng, size):
    x = np.sort(rng.random(12_000))
    total = Accumulator("total_variation", intervals=True)
    for first in range(0, len(x), size):
        rows = x[first : first + size]
        total.update([1.0, 0], settings.as_losses(rows), np.ones(len(rows)))
    close(one(total.bootstrap(), "sem"), stats.sem(x), 0.08)
    with pytest.raises(ValueError, match="weights for all batches or none"):
        total.update([1.0, 0], settings.as_losses(x))


def test_the_units_are_counted_in_the_smallest_slice(rng):
    table = xr.DataArray(rng.random(30), {"time": pd.date_range("2020", periods=30)})
    assert summarize(table, dim="time").attrs["n_units"] == 3
    by = np.arange(30) < 7
    for held in (table, table.chunk(9)):
        assert summarize(held, dim="time", by=by, cluster=False).attrs["n_units"] == 7
        assert summarize(held, dim="time", by=by, cluster=np.arange(30) // 2).attrs["n_units"] == 4
    close(
        summarize(table, dim="time", cluster=False)[:4], oracles.mean_interval(table.values), 1e-9
    )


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
