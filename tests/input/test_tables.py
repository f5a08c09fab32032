"""polars and Arrow, and the index that they may carry."""

import datetime

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import numldl
from numldl import accuracy
from numldl import total_variation as tv

from ..helpers import close, dense

RNG = np.random.default_rng(21)
D, P = dense(RNG, 2, 60, 4)
Y, GUESS, W = RNG.integers(4, size=60), P.argmax(1), RNG.random(60)
GAPS = abs(D - P).sum(1) / 2


@pytest.mark.parametrize("index", [None, [f"id{i}" for i in range(60)], RNG.permutation(60)])
def test_arrow_and_dask_keep_a_pandas_index(index):
    u, v = (pd.DataFrame(x, index) for x in (D, P))
    close(tv(u, pa.Table.from_pandas(v[::-1])), GAPS.mean())
    close(tv(u[::-1], pa.RecordBatch.from_pandas(v)), GAPS.mean())
    close(tv(u, pa.Table.from_pandas(pd.DataFrame({"p": list(P)}, index)[::-1])), GAPS.mean())
    close(tv(D[:9], pa.Table.from_pandas(v).slice(0, 9)), GAPS[:9].mean())
    y, guess = (pd.Series(x, index) for x in (Y, GUESS))
    close(accuracy(dd.from_pandas(y, 2), guess[::-1]), np.mean(GUESS == Y))


def test_more_of_polars_and_arrow():
    days = [datetime.date(2024, 1, 1 + i % 2) for i in range(60)]
    for column in (pl.Series(days), pa.array(days)):
        close(tv(D, P, by=column), [GAPS[::2].mean(), GAPS[1::2].mean()])
    close(tv(D, {"a": pa.array(list(P)), "b": pa.chunked_array([list(D)])}), [GAPS.mean(), 0])
    with pytest.raises(ValueError, match="have no order"):
        numldl.amae(pl.Series(["mid", "low", "high"], dtype=pl.Categorical), ["low"] * 3)
