"""Whether greater is better: after arithmetic, in files, and in those of earlier versions."""

import json
import shutil
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import numldl
from numldl import compare, rank_models, summarize

from ..helpers import close, dense, labelled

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


def win_rates(table, **options):
    return compare(table, "bad", **options).sel(statistic="win_rate").values.ravel()


def test_joined_metrics_keep_each_ones_direction(tmp_path):
    tables = [f(D, MODELS, reduction=None) for f in (numldl.brier, numldl.chebyshev, numldl.cosine)]
    for order in (tables, tables[::-1]):
        joined = xr.concat(order, "which", coords="different", compat="equals")
        close(win_rates(joined), [1, 1, 1])
        close(win_rates(reloaded(joined, tmp_path, "nc")), [1, 1, 1])
        assert not any(win_rates(joined[i]) < 1 for i in range(3))
    pooled = xr.concat(tables[1:], "sample", coords="different", compat="equals")
    assert np.isnan(win_rates(pooled)).all()
    for both in (xr.Dataset({x.name: x for x in tables}), xr.merge(tables, compat="no_conflicts")):
        assert [winner(x) for x in both.values()] == ["good"] * 3


@pytest.mark.parametrize("saved", [False, True])
def test_a_join_that_keeps_the_first_coordinates_gives_no_other_metric_its_direction(
    saved, tmp_path
):
    names = ["brier", "cosine", "chebyshev"]
    tables = [getattr(numldl, name)(D, MODELS, reduction=None) for name in names]
    if saved:
        for table in tables:
            table.to_netcdf(tmp_path / table.name)
        tables = [xr.load_dataarray(tmp_path / name) for name in names]
    whole = numldl.score(D, MODELS, names, reduction=None)
    for parts, dim, want in [
        (tables, "metric", [np.nan] * 3),
        (tables, pd.Index(names, name="metric"), [1, np.nan, 1]),
        (tables, pd.Index(names, name="which"), [1, np.nan, 1]),
        ([whole.sel(metric=name) for name in names], "metric", [1, np.nan, 1]),
        ([tables[1]] * 3, "dataset", [1, 1, 1]),
    ]:
        close(win_rates(joined := xr.concat(parts, dim, coords="minimal", compat="override")), want)
        for i in range(3) if "metric" in joined.indexes else ():
            close(win_rates(joined.isel(metric=i)), want[i : i + 1])
            close(win_rates(joined.isel(metric=[i])), want[i : i + 1])


def test_models_and_slices_may_be_named_as_metrics():
    models = {"cosine": MODELS[0].drop_vars("model"), "bad": MODELS[1].drop_vars("model")}
    close(win_rates(numldl.cosine(D, models, reduction=None)), [1])
    by_slice = numldl.cosine(D, MODELS, by=["cosine", "euclidean"] * 15)
    assert rank_models(by_slice, dim="group").mean_rank.values.tolist() == [1, 2]


def test_a_given_direction_stays_with_metrics_of_any_name():
    table = numldl.score(D, MODELS, {"mine": "brier", "other": "clark"}, reduction=None)
    means = summarize(-table, greater_is_better=True)
    assert numldl.results_table(means).data.shape == (2, 2)
    one = -numldl.score(D, MODELS, "brier", reduction=None).sel(metric="brier")
    assert "(1)" in numldl.results_table(summarize(one, greater_is_better=True)).data["good"].item()


@each_table
@pytest.mark.parametrize("lazy", [False, True])
def test_one_value_outside_the_range_is_seen_in_any_model_and_slice(make, lazy):
    for model in range(len(MODELS)):
        table = make()
        table[model, -1] = -1
        table = table.chunk(sample=7) if lazy else table
        assert np.isnan(win_rates(table, by=np.arange(len(D)) % 3)).all()
        assert np.isnan(win_rates(table, weights=np.arange(len(D))[::-1])).all()  # its row has none
    assert np.isnan(summarize(table.compute()).greater_is_better).all()


@each_table
@pytest.mark.parametrize("lazy", [False, True])
def test_values_outside_the_range_lose_it(make, lazy):
    table = make().chunk(sample=7) if lazy else make()
    table *= -1
    assert np.isnan(win_rates(table)).all()
    assert winner(table, greater_is_better=True) == "good"
    assert "better" not in numldl.plot_scores(table).axes[0].get_title()


def test_only_the_changed_metric_loses_it():
    table = numldl.score(D, MODELS, {"mine": "brier", "other": "cosine"}, reduction=None)
    table[..., 0] *= -1
    close(win_rates(table), [np.nan, 1])
    close(summarize(table).greater_is_better, [np.nan, 1])


SIZES = pd.Categorical(["small", "large", "mid"] * 10, ["small", "mid", "large"], ordered=True)
RESULTS = {
    "table": TABLES["several"],
    "one": TABLES["one metric"],
    "mean": lambda: numldl.top_k(D, D),
    "own": lambda: numldl.score(D, D, ["brier", lambda u, v: u[:, 0]], by=SIZES),
    "bins": lambda: numldl.reliability(D, MODELS, mode="classwise"),
    "counts": lambda: numldl.confusion_matrix(SIZES, SIZES),
    "votes": lambda: numldl.count_votes(np.arange(30) // 2, SIZES),
    "summary": lambda: summarize(TABLES["several"](), by=SIZES),
    "ranks": lambda: rank_models(TABLES["several"](), dim="sample"),
    "resampled": lambda: numldl.bootstrap(D, MODELS, baseline="bad", n_resamples=99),
    "skill": lambda: numldl.skill_score(D, MODELS, D.mean(0)),
    "temperature": lambda: numldl.fit_temperature(D, np.log(D)),
    "floor": lambda: numldl.noise_floor((D * 9).round()),
    "nearest": lambda: numldl.nearest(pd.DataFrame(D, [f"id{i}" for i in range(30)])),
    "cosines": lambda: numldl.pairwise_cosine(D),
    "noisy": lambda: numldl.gaussian_noise(D, "gcia"),
    "mask": lambda: numldl.random_missing(D)[1],
    "sets": lambda: numldl.binaryzation(D),
    "soft": lambda: numldl.get_general_triangular_soft_labels(3, [0.05] * 6),
    "metrics": numldl.list_metrics,
}


@pytest.mark.parametrize("make", RESULTS.values(), ids=RESULTS)
def test_results_save_with_every_engine_and_as_strict_json(make, tmp_path):
    result = make()
    result = result if isinstance(result, xr.Dataset) else result.to_dataset(name="result")
    for engine in {"netcdf4", "h5netcdf", "scipy"} & xr.backends.list_engines().keys():
        result.to_netcdf(tmp_path / engine, engine=engine)
        xr.testing.assert_equal(xr.load_dataset(tmp_path / engine, engine=engine), result)
    result.to_zarr(tmp_path / "store", consolidated=False)
    for path in tmp_path.glob("store/**/zarr.json"):
        json.loads(path.read_text(), parse_constant=pytest.fail)


@pytest.mark.parametrize("where", ["coordinate", "index", "level"])
def test_ordered_slices_keep_their_order(where, tmp_path):
    index = pd.MultiIndex.from_arrays([SIZES, range(30)], names=["size", "id"])
    target, by = {
        "coordinate": (labelled(D, size=("sample", SIZES)), "size"),
        "index": (pd.DataFrame(D, pd.CategoricalIndex(SIZES)), "sample"),
        "level": (pd.DataFrame(D, index), "size"),
    }[where]
    table = numldl.brier(target, D[::-1], reduction=None)
    want = [((D - D[::-1]) ** 2).sum(1)[size == SIZES].mean() for size in SIZES.categories]
    for x in (table, reloaded(table, tmp_path, "nc"), reloaded(table, tmp_path, "zarr")):
        summary = summarize(x, by=by)
        assert summary[by].values.tolist() == ["small", "mid", "large"]
        close(summary[:, 0], want)


def test_rounding_errors_are_ties():
    exact = 0.1 + RNG.random(500)
    table = xr.DataArray([exact, exact * (1 + 3e-16)], {"model": ["a", "b"]}, ("model", "sample"))
    assert compare(table, "a", greater_is_better=True).sel(statistic="p_value") == 1
    close(rank_models(table, dim="sample", greater_is_better=True).mean_rank, [1.5, 1.5])


def test_data_sets_of_different_widths_keep_their_direction_and_their_ranges():
    def table(width):
        D, P, Q = RNG.dirichlet(np.ones(width), (3, 4))
        return numldl.canberra(D, {"far": P, "near": 0.9 * D + 0.1 * Q}, reduction=None)

    narrow, wide = table(2), table(40)
    joined = xr.concat([narrow, wide], "dataset")
    close(rank_models(joined, over="sample").mean_rank, [2, 1])
    # The first table's range, from 0 to 2, must not cut the second's interval.
    assert summarize(joined, confidence=0.9999)[1, 1, 3] > 2
    assert summarize(narrow, confidence=0.9999)[0, 3] == 2


def test_ranks_over_folds():
    values = RNG.random((3, 6, 4))
    values[1, 0] = np.nan
    scores = xr.DataArray(values, dims=("model", "dataset", "fold"))
    ranks = rank_models(scores, over="fold", greater_is_better=False)
    close(ranks.mean_rank, stats.rankdata(values[:, 1:].mean(2), axis=0).mean(1))
    assert ranks.n_datasets == 5


RELEASES = ["0.1.0", "0.2.0", "0.3.0"]


@pytest.fixture(params=list(product(RELEASES, ["results.nc", "results.zarr.tar.gz"])), ids=str)
def old(request, tmp_path):
    """Tables of three models, and their analysis, as an earlier version saved them."""
    path = Path(__file__).parents[1] / f"saved_by_{request.param[0]}" / request.param[1]
    options = {}
    if path.suffix == ".gz":
        shutil.unpack_archive(path, tmp_path, filter="data")
        path, options = tmp_path, {"engine": "zarr", "consolidated": False}
    with xr.open_datatree(path, **options) as tree:
        groups = {name: node.to_dataset().load() for name, node in tree.children.items()}
    return {name: group.get("result", group) for name, group in groups.items()}


def test_files_of_earlier_releases_give_the_same_analysis(old):
    def same(new, saved):
        """Intervals and p-values may only have become more careful."""
        kept = ["mean", "difference", "sem", "count", "missing", "win_rate"]
        kept = {"statistic": saved["statistic"].isin(kept)}
        xr.testing.assert_allclose(new[kept], saved[kept], rtol=1e-12)
        for name, sign in (("ci_low", -1), ("ci_high", 1)):
            gap = (new - saved).sel(statistic=name) * sign
            assert ((gap > -1e-12) & (gap < 2 * new.sel(statistic="sem"))).all()

    table = old["table"]
    same(summarize(table), old["summary"])
    same(compare(table, "a"), old["comparison"])
    same(compare(old["one"], "a"), old["one_comparison"])
    ranks = ["mean_rank", "critical_difference"]
    xr.testing.assert_allclose(rank_models(table, dim="sample")[ranks], old["ranks"][ranks])
    for touched in (1 - table, 1 - old["one"]):
        with pytest.raises(ValueError, match="greater_is_better="):
            winner(touched)


def test_files_of_earlier_releases_plot(old):
    for name in ("table", "summary"):
        assert numldl.plot_scores(old[name]).axes[1].get_title() == "cosine (higher is better)"
    assert "higher is better" in numldl.plot_scores(old["one"]).axes[0].get_title()
    assert len(numldl.plot_comparison(old["comparison"]).axes) == 2
    assert len(numldl.plot_ranks(old["ranks"]).axes) == 2
    close(numldl.plot_soft_labels(old["soft"]).axes[0].images[0].get_array(), old["soft"])


def test_a_table_in_a_dataset_has_its_own_direction_and_never_a_neighbours(tmp_path):
    names = ["brier", "chebyshev"]
    scores = numldl.score(D, MODELS, names, by=np.arange(30) % 3)
    skill = numldl.skill_score(D, MODELS, D.mean(0), names, by=np.arange(30) % 3)
    for first, second in ((scores, skill), (skill, scores)):
        both = first.to_dataset()
        both[second.name] = second
        both["seconds"] = scores.dims, scores.values
        both.to_netcdf(tmp_path / "both.nc")
        for results in (both, xr.load_dataset(tmp_path / "both.nc")):
            for table in (results.score, results.skill, results.skill.sel(metric="brier")):
                assert (rank_models(table, dim="group").mean_rank.idxmin("model") == "good").all()
            with pytest.raises(ValueError, match="not as numldl gave it"):
                rank_models(results.seconds, dim="group")


@each_table
def test_a_selection_from_a_lazy_table_keeps_it(make, tmp_path):
    make().to_zarr(tmp_path, consolidated=False)
    opened = xr.open_dataarray(tmp_path, engine="zarr", chunks={}, consolidated=False)
    for table in (make().chunk(sample=7), opened):
        selected = table.isel(metric=0, missing_dims="ignore")
        assert winner(selected) == winner(selected.compute()) == "good"
        means = summarize(table).isel(metric=0, missing_dims="ignore")
        assert "(1)" in numldl.results_table(means).data["good"].item()
        assert "lower is better" in numldl.plot_scores(selected).axes[0].get_title()


@pytest.mark.parametrize("metrics", [["brier", "cosine"], None])
def test_a_tables_own_long_frame_keeps_it(metrics):
    by = {"dataset": np.arange(30) % 3}
    table = numldl.score(D, MODELS, metrics, by=by) if metrics else numldl.cosine(D, MODELS, by=by)
    want, frame = numldl.results_table(table).data, table.to_dataframe()
    assert numldl.results_table(frame).data.equals(want)
    assert numldl.results_table(frame.reset_index(), values=table.name).data.equals(want)
    close(rank_models(frame).mean_rank.idxmin("model") == "good", [True] * 2 if metrics else True)


def test_a_summary_by_slices_that_are_named_as_metrics_keeps_it():
    means = summarize(numldl.cosine(D, MODELS, reduction=None), by=["cosine", "euclidean"] * 15)
    assert rank_models(means.sel(statistic="mean"), dim="group").mean_rank.values.tolist() == [1, 2]


def test_a_refusal_names_its_cause():
    table = TABLES["one metric"]()
    changed = table.copy()
    changed *= -1
    other = numldl.cosine(D, MODELS, reduction=None)
    for scores, cause in [
        (1 - table, "arithmetic"),
        (changed, "outside the metric's range"),
        (xr.concat([table, other], "sample", coords="different", compat="equals"), "joined"),
        (numldl.score(D, MODELS, lambda u, v: v[:, 0], reduction=None), "its metric has none"),
    ]:
        for analyse in (rank_models, numldl.results_table):
            with pytest.raises(ValueError, match=cause):
                analyse(scores, dim="sample")
