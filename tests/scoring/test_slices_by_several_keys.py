"""Slices by several keys at once."""

from functools import partial

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from xarray.groupers import BinGrouper

import numldl
from numldl import total_variation as tv

from ..helpers import assert_saves, close, dense, labelled

RNG = np.random.default_rng(21)
D, P = dense(RNG, 2, 60, 4)
Y, GUESS, W = RNG.integers(4, size=60), P.argmax(1), RNG.random(60)
GAPS = abs(D - P).sum(1) / 2
either = pytest.mark.parametrize("wrap", [np.asarray, partial(da.from_array, chunks=25)])


@either
def test_slices_by_several_keys(wrap, tmp_path):
    sex = np.array(["f", "m", None] * 20)
    frame = pd.DataFrame({"sex": sex, "age": pd.cut(W, [0, 0.4, 1]), "gap": GAPS})
    want = frame.pivot_table("gap", "sex", "age", observed=True)
    target = labelled(wrap(D), sex=("sample", sex), w=("sample", W), old=("sample", W > 0.4))
    table = tv(target, P, reduction=None)
    for by in (
        {"sex": sex, "age": W > 0.4},
        {"s": "sex", "w": BinGrouper([0, 0.4, 1])},
        ["sex", "old"],
    ):
        close(result := tv(target, P, by=by), want)
        close(numldl.summarize(table, by=by).sel(statistic="mean"), want)
        close(numldl.bootstrap(target, P, "total_variation", by=by)[..., 0, 0], want)
        assert numldl.confusion_matrix(target, P, by=by).sum() == 40
    assert result.dims == ("sex", "old")
    assert_saves(result, tmp_path)
    with pytest.raises(ValueError, match="names 'aeg'"):
        tv(target, P, by=["sex", "aeg"])
