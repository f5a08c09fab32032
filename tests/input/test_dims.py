"""Which dim holds the classes, and which a bare vector goes along."""

from functools import partial

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import special

import numldl
from numldl import Accumulator, score
from numldl import total_variation as tv

from ..helpers import close, dense

RNG = np.random.default_rng(21)
D, P = dense(RNG, 2, 60, 4)
GAPS = abs(D - P).sum(1) / 2
either = pytest.mark.parametrize("wrap", [np.asarray, partial(da.from_array, chunks=25)])


@either
def test_a_class_axis_by_number(rng, wrap):
    logits, y = rng.normal(size=(2, 3, 4, 5)), rng.integers(3, size=(2, 4, 5))
    want = -np.take_along_axis(special.log_softmax(logits, 1), y[:, None], 1).mean()
    named = xr.DataArray(logits, dims=("image", "kind", "y", "x"))
    for pred in (wrap(logits), named):
        for axis in (1, -3):
            close(numldl.cross_entropy(y, pred, pred_kind="logits", class_dim=axis), want)
    close(tv(pd.DataFrame(D.T), pd.DataFrame(P.T)[::-1], class_dim=0), GAPS.mean())
    projected = numldl.proj(wrap(logits), class_dim=1)
    close(projected, np.moveaxis(numldl.proj(np.moveaxis(logits, 1, -1)).values, -1, 1))
    with pytest.raises(ValueError, match="class_dim is 4"):
        tv(logits, logits, class_dim=4)


def test_the_class_dim_of_one_argument(rng):
    D, P = dense(rng, 2, 30, 3)
    named = xr.DataArray(D, dims=("row", "grade"))
    close(numldl.proj(named), D)
    for call, message in (
        (partial(numldl.proj, 1.0), "single number"),
        (partial(numldl.proj, D[:, :0]), "no entries"),
        (partial(score, D, P, class_dim="grade"), "give the number of the axis"),
        (partial(Accumulator, reduction=None), "keeps no rows"),
    ):
        with pytest.raises(ValueError, match=message):
            call()


def test_a_vector_goes_along_the_one_dim_that_it_fits(rng):
    Y = rng.integers(3, size=60)
    P = dense(rng, 60, 3)
    y, p, weights = Y.reshape(4, 15), P.reshape(4, 15, 3), np.arange(1, 5)
    right = (p.argmax(2) == y).mean(1)
    close(numldl.accuracy(y, p, weights=weights), np.average(right, weights=weights))
    close(numldl.accuracy(y, p, by=list("abcd")), right)
