"""`rank_models`, and Friedman's test behind it."""

import itertools

import numpy as np
import pytest
import xarray as xr
from scipy import stats

import numldl
from numldl import rank_models

from ..helpers import assert_saves, close

either = pytest.mark.parametrize("lazy", [False, True])


def test_ranks_of_many_data_sets_with_ties_that_are_rounded(rng):
    whole = rng.integers(4, size=(90_000, 5))
    rounded = xr.DataArray(
        whole * rng.choice([0.3, 0.1 * 3], whole.shape), dims=("dataset", "model")
    )
    result = rank_models(rounded, greater_is_better=False)
    close(result.mean_rank, stats.rankdata(whole, axis=1).mean(0))
    close(result.p_value, stats.friedmanchisquare(*whole.T).pvalue, rtol=1e-6)


@either
def test_rank_models(scores, lazy, no_compute, tmp_path):
    table = scores[:, :21].round(1).rename(sample="dataset")
    with no_compute():
        result = rank_models(table.chunk(dataset=4, model=2) if lazy else table)
    complete = table.values[:, 7:]
    close(result.mean_rank, stats.rankdata(complete * [1, -1], axis=0).mean(1).T)
    close(result.p_value, stats.friedmanchisquare(*complete).pvalue, atol=0.01)
    close(
        result.critical_difference, [1.25] * 2, atol=5e-3
    )  # Demšar (2006): 4 models, 14 data sets
    assert_saves(result, tmp_path)


@pytest.mark.parametrize(("n", "k"), [(4, 2), (9, 2), (5, 3), (3, 4), (1, 3)])
@pytest.mark.parametrize("lazy", [False, True])
def test_ranks_of_few_data_sets_against_all_permutations(rng, n, k, lazy):
    scores = rng.integers(4, size=(n, k)) + np.arange(k) * 1.0
    ranks = stats.rankdata(scores, axis=1)
    every = np.array(list(itertools.product(*map(itertools.permutations, ranks))))
    want = np.mean((every.sum(1) ** 2).sum(1) >= (ranks.sum(0) ** 2).sum())
    padded = np.vstack([np.full((40, k), np.nan), scores])
    table = xr.DataArray(padded, {"greater_is_better": True}, ("dataset", "model"))
    close(rank_models(table.chunk(dataset=3) if lazy else table).p_value, want, rtol=1e-9)


@pytest.mark.parametrize(("n", "k"), [(4, 3), (12, 5), (3, 12), (30, 2)])
def test_the_rank_test_rejects_equal_models_rarely(rng, n, k):
    table = xr.DataArray(rng.random((3000, n, k)), dims=("run", "dataset", "model"))
    assert 0.03 < (rank_models(table, greater_is_better=True).p_value <= 0.05).mean() < 0.062


def test_the_diagram_joins_models_that_friedmans_test_cannot_part():
    def bars(n):
        table = xr.DataArray([[1.0, 2.0]] * n, {"greater_is_better": True}, ("dataset", "model"))
        lines = numldl.plot_ranks(rank_models(table)).axes[0].lines
        return [list(line.get_xdata()) for line in lines if line.get_linewidth() > 3]

    assert bars(4) == [[1, 2]]
    assert bars(6) == []
