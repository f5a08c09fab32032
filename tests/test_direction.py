"""Whether greater is better: after arithmetic, in files, and in those of version 0.1.0."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from scipy import stats

import numldl
from numldl import compare, rank_models, summarize

from .helpers import close, dense, labelled

RNG = np.random.default_rng(3)
D = dense(RNG, 30, 4)
MODELS = labelled([0.9 * D + 0.025, dense(RNG, 30, 4)], model=["good", "bad"])
TABLES = {
    "one metric": lambda: numldl.chebyshev(D, MODELS, reduction=None),
    "several": lambda: numldl.score(D, MODELS, ["chebyshev", "brier"], reduction=None),
}
each_table = pytest.mark.parametrize("make", TABLES.values(), ids=TABLES)


def winner(table, **options):
    ranks = rank_models(table, dim="sample", **options).mean_rank
    (name,) = np.unique(ranks.idxmin("model"))
    return name


def reloaded(table, folder, form):
    if form == "nc":
        table.to_netcdf(folder / "table.nc")
        return xr.load_dataarray(folder / "table.nc")
    table.to_zarr(folder / "table.zarr", mode="w", consolidated=False)
    return xr.load_dataarray(folder / "table.zarr", engine="zarr", consolidated=False)


@each_table
def test_selecting_and_joining_keep_it(make):
    table = make()
    for same in (table[:, 5:], table.chunk(), xr.concat([table] * 2, "sample"), table.T):
        assert winner(same) == "good"


@each_table
@pytest.mark.parametrize("touch", [lambda x: 1 - x, np.negative, lambda x: 1 / x])
def test_arithmetic_loses_it(make, touch):
    with pytest.raises(ValueError, match="greater_is_better="):
        winner(touch(make()))
    assert winner(touch(make()), greater_is_better=True) == "good"
    assert winner(touch(make()), greater_is_better=False) == "bad"


@each_table
@pytest.mark.parametrize("form", ["nc", "zarr"])
def test_a_saved_table_keeps_its_own(make, form, tmp_path):
    saved = reloaded(make(), tmp_path, form)
    assert winner(saved) == "good"
    for touched in (1 - saved, reloaded(1 - make(), tmp_path, form)):
        with pytest.raises(ValueError, match="greater_is_better="):
            winner(touched)


def test_rounding_errors_are_ties():
    exact = 0.1 + RNG.random(500)
    table = xr.DataArray([exact, exact * (1 + 3e-16)], {"model": ["a", "b"]}, ("model", "sample"))
    assert compare(table, "a", greater_is_better=True).sel(statistic="p_value") == 1
    close(rank_models(table, dim="sample", greater_is_better=True).mean_rank, [1.5, 1.5])


def test_ranks_over_folds():
    values = RNG.random((3, 6, 4))
    values[1, 0] = np.nan
    scores = xr.DataArray(values, dims=("model", "dataset", "fold"))
    ranks = rank_models(scores, over="fold", greater_is_better=False)
    close(ranks.mean_rank, stats.rankdata(values[:, 1:].mean(2), axis=0).mean(1))
    assert ranks.n_datasets == 5


@pytest.fixture(params=["results.nc", "results.zarr.tar.gz"])
def old(request, tmp_path):
    """Tables of three models, and their analysis, as version 0.1.0 saved them."""
    path = Path(__file__).parent / "saved_by_0.1.0" / request.param
    options = {}
    if path.suffix == ".gz":
        shutil.unpack_archive(path, tmp_path, filter="data")
        path, options = tmp_path, {"engine": "zarr", "consolidated": False}
    with xr.open_datatree(path, **options) as tree:
        groups = {name: node.to_dataset().load() for name, node in tree.children.items()}
    return {name: group.get("result", group) for name, group in groups.items()}


def test_files_of_the_first_release_give_the_same_analysis(old):
    table, same = old["table"], xr.testing.assert_allclose
    same(summarize(table), old["summary"], rtol=1e-12)
    same(compare(table, "a"), old["comparison"], rtol=1e-12)
    same(compare(old["one"], "a"), old["one_comparison"], rtol=1e-12)
    same(rank_models(table, dim="sample").drop_vars("n_datasets"), old["ranks"], rtol=1e-12)
    for touched in (1 - table, 1 - old["one"]):
        with pytest.raises(ValueError, match="greater_is_better="):
            winner(touched)


def test_files_of_the_first_release_plot(old):
    for name in ("table", "summary"):
        assert numldl.plot_scores(old[name]).axes[1].get_title() == "cosine (higher is better)"
    assert "higher is better" in numldl.plot_scores(old["one"]).axes[0].get_title()
    assert len(numldl.plot_comparison(old["comparison"]).axes) == 2
    assert len(numldl.plot_ranks(old["ranks"]).axes) == 2
    close(numldl.plot_soft_labels(old["soft"]).axes[0].images[0].get_array(), old["soft"])
