"""Lazy input: awkward chunks, small graphs, late errors and bounded memory."""

import dask
import dask.array as da
import numpy as np
import pytest
import xarray as xr
from dask.callbacks import Callback

import numldl
from numldl import score

from .. import oracles
from ..helpers import assert_saves, close, dense, labelled, peak_memory

RNG = np.random.default_rng(3)
D, P = dense(RNG, 50, 6), dense(RNG, 50, 6)
WANT = abs(D - P).max(1)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (((1, 30, 19), 6), ((1, 30, 19), 6)),
        (((0, 20, 0, 30, 0), 6), (50, 6)),
        ((7, 6), (11, 6)),
        ((7, 4), (50, 1)),
        (((20, 0, 30), (0, 2, 4)), None),
    ],
    ids=["uneven", "empty", "different", "split classes", "beside numpy"],
)
def test_awkward_chunks(first, second, no_compute, tmp_path):
    target, pred = da.from_array(D, first), da.from_array(P, second) if second else P
    with no_compute():
        mean, table = score(target, pred), score(target, pred, reduction=None)
    close(mean[0], WANT.mean())
    close(table[:, 0], WANT)
    assert_saves(table, tmp_path)
    assert_saves(numldl.pairwise_euclidean(target, pred), tmp_path)


def test_no_rows():
    empty = da.from_array(D, 7)[:0]
    assert np.isnan(score(empty, empty)).all()
    assert score(empty, empty, reduction=None).compute().shape == (0, 6)


def test_unknown_chunk_sizes():
    rows = da.from_array(D, (7, 6))
    rows = rows[rows[:, 0] > 0.1]
    with pytest.raises(ValueError, match=r"target.compute_chunk_sizes\(\)"):
        score(rows, P[0])
    close(score(rows.compute_chunk_sizes(), P[0]), score(D[D[:, 0] > 0.1], P[0]))


@pytest.mark.parametrize("options", [{}, {"reduction": None}, {"metrics": "accuracy"}])
def test_a_late_bad_row_gives_its_place_in_the_whole(options, no_compute):
    stack = np.stack([P, P])
    stack[1, 47] *= 3
    with no_compute():
        result = score(D, labelled(stack).chunk(model=1, sample=10), **options)
    with pytest.raises(ValueError, match="pred at model 1, sample 47 sums to 3"):
        result.compute()


def test_tasks_are_linear_in_chunks_whatever_the_metrics():
    def tasks(chunks, metrics):
        x = da.full((chunks * 10, 4), 0.25, chunks=(10, 4))
        return len(score(x, x, metrics).data.dask)

    assert tasks(100, "cosine") == tasks(100, [*oracles.ROW, *oracles.LABEL])
    assert tasks(1000, None) < 10.5 * tasks(100, None)


def test_a_mean_moves_only_partial_sums():
    x, sizes = da.full((64_000, 4), 0.25, chunks=(1000, 4)), []

    def note(key, result, graph, state, worker):
        if key[0].startswith("merge"):
            sizes.append((result.arrays["scores"].size, len(state["dependencies"][key])))

    with Callback(posttask=note):
        dask.compute(score(x, x).data, optimize_graph=False)
    assert max(size for size, _ in sizes) == 12
    assert 1 < max(fan_in for _, fan_in in sizes) <= 16


@pytest.mark.parametrize("dtype", ["f4", "f2", ">f8"])
def test_a_mapped_file_is_not_copied(tmp_path, dtype):
    np.save(tmp_path / "rows.npy", np.full((4_000_000, 8), 1 / 8, dtype))
    rows = np.load(tmp_path / "rows.npy", mmap_mode="r")
    assert peak_memory(lambda: score(rows, rows, pred_kind="counts")) < rows.nbytes / 3
    assert (
        peak_memory(lambda: score(rows, da.zeros(rows.shape, chunks=(10**5, 8)))) < rows.nbytes / 3
    )


def test_a_target_is_not_copied_for_each_model():
    target = np.full((200_000, 8), 1 / 8)
    models = np.broadcast_to(target, (10, *target.shape))
    assert peak_memory(lambda: score(target, models)) < target.nbytes / 10


@pytest.mark.parametrize("store", ["zarr", "netcdf"])
def test_from_disk_to_disk(tmp_path, store, no_compute):
    data = xr.Dataset({"target": labelled(D, range(6)), "pred": labelled(P, range(6))}).chunk(
        sample=16
    )
    getattr(data, f"to_{store}")(tmp_path / "in")
    with xr.open_dataset(
        tmp_path / "in", engine={"netcdf": "netcdf4"}.get(store, store), chunks={"sample": 16}
    ) as opened:
        with no_compute():
            table = score(opened.target, opened.pred, reduction=None)
            summary, counts = (
                numldl.summarize(table),
                numldl.confusion_matrix(opened.target, opened.pred),
            )
        table.to_zarr(tmp_path / "out", consolidated=False)
        close(summary[0, 0], WANT.mean())
        assert np.trace(counts.values) == np.sum(D.argmax(1) == P.argmax(1))
    close(xr.open_zarr(tmp_path / "out", consolidated=False).score[:, 0], WANT)


def test_blocks_are_not_copied(rng):
    D = da.from_array(dense(rng, 200_000, 8), (100_000, 8))
    assert peak_memory(lambda: score(D, D).compute(scheduler="synchronous")) < D.nbytes / 8
