"""Skill against a reference."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import special

import numldl
from numldl import (
    skill_score,
)

from .. import oracles
from ..helpers import close, dense

RNG = np.random.default_rng(8)
Z = RNG.normal(size=(500, 6)) * 3
P, TRUE = special.softmax(Z, 1), special.softmax(Z / 2, 1)
Y, D, W = RNG.multinomial(1, TRUE).argmax(1), RNG.multinomial(5, TRUE) / 5, RNG.random(500)


@pytest.mark.parametrize("lazy", [False, True])
def test_skill_is_over_the_rows_that_both_have(rng, lazy):
    pred, reference = P.copy(), dense(rng, 500, 6)
    pred[:50] = reference[450:] = np.nan
    names, rows = ["brier", "cosine", "cross_entropy"], slice(50, 450)
    own, other = (
        np.average(oracles.table(names, D[rows], x[rows]), 0, W[rows]) for x in (pred, reference)
    )
    perfect = [0, 1, np.average(special.entr(D[rows]).sum(1), weights=W[rows])]
    shuffled = pd.DataFrame(np.log(reference)).iloc[::-1, ::-1]
    models = {"own": da.from_array(pred, 128) if lazy else pred, "exact": D}
    result = skill_score(
        pd.DataFrame(D), models, shuffled, names, reference_kind="logits", weights=pd.Series(W)
    )
    close(result, [(own - other) / (perfect - other), [1, 1, 1]], rtol=1e-9)
    assert result.greater_is_better.all()


def test_skill_of_hard_labels_by_slice():
    hits, zeros = P.argmax(1) == Y, Y == 0
    result = skill_score(Y, P, np.zeros(500, int), "accuracy", by=np.arange(500) % 2)
    close(
        result[:, 0],
        [(hits[i::2].mean() - zeros[i::2].mean()) / (1 - zeros[i::2].mean()) for i in (0, 1)],
    )
    assert np.isnan(skill_score(D, P, D, "brier"))


@pytest.mark.parametrize("metric", ["ranked_probability_score", "fair_rps"])
def test_bootstrap_reads_a_climatology_as_skill_score_does(rng, metric):
    Y = rng.integers(3, size=60)
    DECILES = rng.integers(1, 11, size=60)
    seen = xr.DataArray(np.where(DECILES == 1, np.nan, Y), dims="sample")
    counts = rng.multinomial(9, [0.3, 0.3, 0.4], (2, 4, 60))
    forecast = xr.DataArray(counts, {"model": ["a", "b"]}, ("model", "lead", "sample", "class"))
    options = {"metrics": metric, "pred_kind": "counts"}
    want = numldl.skill_score(seen, forecast, [0.2, 0.3, 0.5], **options)
    found = numldl.bootstrap(seen, forecast, baseline=[0.2, 0.3, 0.5], skill=True, **options)
    close(found.sel(statistic="estimate"), want)
