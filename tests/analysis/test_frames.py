"""DataFrames of scores, wide and long."""

import pandas as pd
import polars as pl
import pytest
import xarray as xr

from numldl import rank_models, results_table

from ..helpers import close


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
