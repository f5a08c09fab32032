"""The correction for a cross-validation's folds."""

import numpy as np
import pytest
import xarray as xr
from scipy import stats

from numldl import compare, results_table, summarize

from ..helpers import close


@pytest.mark.parametrize(("shape", "share"), [((1, 10), None), ((4, 5), None), ((1, 30), 0.2)])
def test_the_corrected_t_test(rng, shape, share):
    table = xr.DataArray(rng.exponential(size=(2, *shape)), dims=("model", "repeat", "fold"))
    gaps = (table[1] - table[0]).values.ravel()
    n_test = 100 * (share or 1 / shape[1])
    sem = np.sqrt((1 / len(gaps) + n_test / (100 - n_test)) * gaps.var(ddof=1))
    law = stats.t(len(gaps) - 1, gaps.mean(), sem)
    p_value = 2 * min(law.cdf(0), law.sf(0))
    result = compare(table, 0, dim=["repeat", "fold"], test_share=share)
    close(result[0, :5], [gaps.mean(), sem, *law.interval(0.95), p_value], rtol=1e-9)
    close(compare(table.rename(fold="seed"), 0, dim=..., cluster=False)[0, 1], stats.sem(gaps))


def test_marks_follow_the_corrected_test():
    gaps = np.tile([0.3, -0.1, 0.1, 0.2, 0.0], 6)
    table = xr.DataArray([0 * gaps, gaps], {"greater_is_better": True}, ("model", "fold"))

    def marked(**options):
        return results_table(table, baseline=0, **options).data.iloc[0, 1].endswith("•")

    assert marked(test_share=0)
    assert not marked(test_share=0.2)
    assert not marked(test_share=0, cluster=np.arange(30) % 5)
    with pytest.raises(ValueError, match=r"30 entries.*test_share"):
        marked()


def test_the_mean_of_folds_allows_for_their_shared_data(rng):
    folds = xr.DataArray(rng.normal(size=10), dims="fold")
    arm = stats.t.ppf(0.975, 9) * np.sqrt(folds.var(ddof=1).item() * (1 / 10 + 1 / 9))
    close(summarize(folds, dim="fold")[2:4], folds.mean().item() + np.array([-arm, arm]))


def test_folds_by_any_name_and_without_those_that_are_missing(rng):
    table = xr.DataArray(rng.normal(size=(2, 2, 10)), dims=("dataset", "model", "fold"))
    want = compare(table, 0, dim="fold")
    for name in ("Split", "CV"):
        close(compare(table.rename(fold=name), 0, dim=name), want)
    table[1, :, 5:] = np.nan
    for held in (table, table.chunk(fold=3)):
        found = compare(held, 0, dim="fold")
        close(found[0], want[0])
        close(found[1], compare(table[1, :, :5], 0, dim="fold"))
    shown = results_table(table.rename(fold="split"), baseline=0, greater_is_better=True)
    assert "of 5 to 10 scores" in shown.caption
    assert "Nadeau and Bengio" in shown.caption
    assert "Holm" in shown.caption
