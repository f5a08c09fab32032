"""The four laws of reading input, as properties."""

from functools import partial

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import numldl
from numldl import score, total_variation
from numldl.scoring.definition import METRICS

from .. import oracles
from ..helpers import close, dense, votes

seeds = st.integers(0, 2**32)
NAMES = ["kl_divergence", "wasserstein", "top_k@2", "accuracy", "amae"]


def as_data_array(frame):
    array = xr.DataArray(frame.to_numpy(), {"class": frame.columns}, ("sample", "class"))
    if frame.index.nlevels == 1:
        return array.assign_coords(sample=frame.index)
    return array.assign_coords(xr.Coordinates.from_pandas_multiindex(frame.index, "sample"))


WITH_ROW_LABELS = {
    "frame": lambda frame: frame,
    "data array": as_data_array,
    "transposed": lambda frame: as_data_array(frame).T,
    "lazy": lambda frame: as_data_array(frame).chunk(sample=7),
    "column of dicts": lambda frame: pd.Series(frame.to_dict("records"), frame.index),
    "result": lambda frame: numldl.soft_thresholding(frame, 0),
    "dict": lambda frame: {"only": frame},
    "list": lambda frame: [frame],
}
WITH_COLUMN_LABELS = {
    "polars": pl.from_pandas,
    "arrow": partial(pa.Table.from_pandas, preserve_index=False),
    "struct": lambda frame: pl.from_pandas(frame).to_struct(),
    "records": lambda frame: frame.to_dict("records"),
    "rows": lambda frame: [row for _, row in frame.iterrows()],
    "fields": lambda frame: frame.to_records(index=False),
}


def frames(rng, levels):
    index = pd.MultiIndex.from_product([range(4), list("abcde")], names=["user", "item"])
    index = index if levels else pd.Index([f"id{i}" for i in range(20)])
    D, P = votes(rng, 20, 4) / 10, dense(rng, 20, 4)
    want = [
        *oracles.table(NAMES[:3], D, P).mean(0),
        *(oracles.label_score(name, D.argmax(1), P.argmax(1)) for name in NAMES[3:]),
    ]
    return *(pd.DataFrame(x, index, ["0", "1", "2", "3"]) for x in (D, P)), want


@settings(max_examples=150)
@given(
    seeds,
    st.sampled_from(list(WITH_ROW_LABELS)[:6]),
    st.sampled_from(list(WITH_ROW_LABELS)),
    st.booleans(),
)
def test_shuffling_rows_columns_or_levels_changes_no_score(seed, first, second, levels):
    rng = np.random.default_rng(seed)
    *sides, want = frames(rng, levels)
    sides = [x.iloc[rng.permutation(20), rng.permutation(4)] for x in sides]
    sides = [x.swaplevel() if levels and rng.random() < 0.5 else x for x in sides]
    result = score(WITH_ROW_LABELS[first](sides[0]), WITH_ROW_LABELS[second](sides[1]), NAMES)
    close(result.squeeze(), want)


@given(seeds, st.sampled_from(list(WITH_COLUMN_LABELS)), st.sampled_from(list(WITH_COLUMN_LABELS)))
def test_shuffling_the_columns_of_a_table_changes_no_score(seed, first, second):
    rng = np.random.default_rng(seed)
    *sides, want = frames(rng, False)
    sides = [x.iloc[:, rng.permutation(4)] for x in sides]
    close(
        score(WITH_COLUMN_LABELS[first](sides[0]), WITH_COLUMN_LABELS[second](sides[1]), NAMES),
        want,
    )


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_large_shuffled_frames_are_gathered_in_slabs(rng, order, dtype):
    D, P = dense(rng, 2, 150_000, 9).astype(dtype)
    rows, columns = rng.permutation(len(P)), rng.permutation(9)
    want = abs(D - P).sum(1, dtype=float) / 2
    target = pd.DataFrame(D)
    for r, c in ((rows, columns), (rows, np.arange(9)), (np.arange(len(P)), columns)):
        pred = pd.DataFrame(np.array(P[r][:, c], order=order), r, c, copy=False)
        close(total_variation(target, pred, reduction=None), want, rtol=1e-5)
    close(total_variation(target, {"a": pred, "b": target[::-1]}), [want.mean(), 0], rtol=1e-5)
    close(score(target, pred, lambda u, v: abs(u - v).sum(1) / 2), [want.mean()], rtol=1e-5)
    close(total_variation(as_data_array(target).chunk(sample=70_000), pred), want.mean(), rtol=1e-5)
    pred = pd.DataFrame(P[rows], rows)
    pred.loc[77, 0] = 5
    with pytest.raises(ValueError, match="D_pred at sample 77 sums to 5"):
        total_variation(target, pred)


EVERY = [
    f"{name}@2" if METRICS[name].size_keyword else name
    for name in METRICS
    if METRICS[name].family not in ("sets", "ensemble")
]


@pytest.mark.parametrize("name", EVERY)
def test_a_metric_is_the_same_alone_in_a_list_and_lazy(name):
    rng = np.random.default_rng(7)
    D, P = votes(rng, 45, 7) / 10, dense(rng, 45, 7)
    D[3], weights = np.nan, rng.random(45).astype("f4")
    P[8] *= 1.02
    alone = score(D, P, name, weights=weights, skipna=True)
    close(score(D, P, EVERY, weights=weights.astype("f8"), skipna=True).sel(metric=[name]), alone)
    close(score(da.from_array(D, (4, 3)), P, name, weights=weights, skipna=True), alone)


VECTORS = [
    [0, 1, 0],
    [1, 0, 0],
    [1.0, 0, 0],
    [0.2, 0.3, 0.5],
    [2, 0, 1],
    [2.0, 0, 1],
    [0, 1, 1],
    [0, 1],
]
MATRICES = [np.eye(3), np.eye(3, dtype=int), np.full((2, 3), 1 / 3), [[0], [2], [1]]]
MIXED = ["accuracy", "mean_absolute_error", "brier"]


@pytest.mark.parametrize("target", VECTORS + MATRICES, ids=str)
def test_what_else_is_asked_never_changes_the_reading(target):
    def outcome(pred, names, wrap):
        try:
            return score(wrap(np.array(target)), wrap(np.array(pred)), names, return_dict=True)
        except ValueError:
            return {}

    for pred in VECTORS + MATRICES:
        lists = [*([name] for name in MIXED), MIXED, MIXED[1:]]
        found = [
            outcome(pred, names, wrap) for names in lists for wrap in (np.asarray, da.from_array)
        ]
        for name in MIXED:
            assert len({round(x[name], 12) for x in found if name in x}) <= 1, (pred, name)


INDEXES = {
    "strings": pd.Index(["a", "b", "c"]),
    "a blank id": pd.Index(["a", None, "c"]),
    "a first id of None": pd.Index([None, "None", "c"], dtype=object),
    "a first id of NaN": pd.Index([np.nan, "nan", "c"]),
    "a last id of NA": pd.Index(["a", "b", pd.NA], dtype="string"),
    "mixed": pd.Index(["a", 1, 2.5]),
    "categorical": pd.CategoricalIndex(["c", "b", "a"]),
    "intervals": pd.interval_range(0, 3),
    "nullable": pd.Index([1, 2, 3], dtype="Int64"),
    "times": pd.date_range("2020", periods=3, unit="ns"),
    "zoned times": pd.date_range("2020", periods=3, tz="Europe/Madrid", unit="ns"),
    "periods": pd.period_range("2020", periods=3, freq="M"),
    "cftime": xr.date_range("2020", periods=3, calendar="360_day", use_cftime=True),
    "levels": pd.MultiIndex.from_arrays([["a", "a", "b"], [1, 2, 1]], names=["site", "run"]),
}


@pytest.mark.parametrize("wrap", [lambda frame: frame, as_data_array], ids=["pandas", "xarray"])
@pytest.mark.parametrize("index", INDEXES)
def test_a_result_lines_up_saves_and_can_be_passed_back(rng, index, wrap, tmp_path):
    frame = pd.DataFrame(dense(rng, 3, 4), INDEXES[index])
    given, backwards = wrap(frame), numldl.proj(wrap(frame[::-1]))
    backwards.rename("x").to_netcdf(tmp_path / "x.nc")
    backwards.rename("x").to_zarr(tmp_path / "x.zarr", consolidated=False)
    saved = (
        xr.load_dataarray(tmp_path / "x.nc"),
        xr.open_zarr(tmp_path / "x.zarr", consolidated=False).x,
    )
    for result in (backwards, *saved):
        close(total_variation(given, result), 0.0)
        close(total_variation(result, given), 0.0)
    table, want = (
        total_variation(given, [0.25] * 4, reduction=None),
        abs(frame.values - 0.25).sum(1) / 2,
    )
    if isinstance(given, xr.DataArray):
        close(table + given[:, 0], want + frame.values[:, 0])
    elif index not in ("levels", "zoned times"):  # these become levels, and UTC
        close(frame.assign(score=table.to_pandas()).score, want)


def test_coordinates_keep_their_attrs_and_indexes():
    x = xr.DataArray(
        np.eye(2), {"t": ("t", [5, 6], {"units": "K"}), "id": ("t", [8, 7])}, ("t", "kind")
    )
    table = total_variation(x.set_xindex("id"), [[1.0, 0]], reduction=None)
    assert (table.t.attrs, table.attrs["class_dim"]) == ({"units": "K"}, "kind")
    assert table.sel(id=7) == 1


@pytest.mark.parametrize(
    "make",
    [
        lambda: score(np.eye(2), np.eye(2)),
        lambda: numldl.top_k(np.eye(2), np.eye(2)),
        lambda: numldl.get_binomial_soft_labels(3),
        lambda: numldl.summarize(xr.DataArray([1.0, 2], dims="sample")),
    ],
)
def test_results_share_nothing_mutable(make):
    before, changed = make().copy(deep=True), make()
    changed.values[...] = -1
    changed.attrs["note"] = "mine"
    for name, coord in changed.coords.items():
        coord.attrs["note"] = "mine"
        if name in changed.dims:
            changed.indexes[name].name = "other"
        if coord.values.flags.writeable:
            coord.values[...] = np.flip(coord.values).copy() if coord.ndim else ~coord.values
    xr.testing.assert_identical(make(), before)
    assert [index.name for index in make().indexes.values()] == list(before.dims)
