"""Binary models, and sequences of labels."""

from functools import partial

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import special
from sklearn import metrics

from numldl import cross_entropy, score, total_variation

from ..helpers import close, dense

RNG = np.random.default_rng(5)
D, P, Q = dense(RNG, 3, 30, 3)
Y = RNG.integers(3, size=30)
either = pytest.mark.parametrize(
    "wrap", [np.asarray, partial(da.from_array, chunks=7)], ids=["numpy", "dask"]
)


@either
@pytest.mark.parametrize("shape", [(30,), (30, 1)])
def test_binary_models(wrap, shape):
    y, z = Y % 2, np.log(P[:, 0] / P[:, 1])
    p = special.expit(z)
    want = [metrics.log_loss(y, p), metrics.brier_score_loss(y, p), np.mean(y == (z > 0))]
    names = ["cross_entropy", "brier", "accuracy"]
    for target in (y, y * 1.0, y > 0, y[:, None], np.eye(2)[y]):
        close(score(wrap(target), wrap(p.reshape(shape)), names, pred_kind="binary"), want)
    close(score(y, wrap(z.reshape(shape)), names, pred_kind="binary_logits"), want)
    close(score(np.array(["b", "a"])[y], p, names, pred_kind="binary", classes=["b", "a"]), want)
    close(total_variation(D[:, 0], p, pred_kind="binary"), abs(D[:, 0] - p).mean())
    close(total_variation(pd.DataFrame({1: y, 0: 1 - y}), p, pred_kind="binary"), abs(y - p).mean())


def test_certain_log_odds():
    table = cross_entropy(
        [1, 0, 0, 0], [np.inf, -np.inf, np.inf, 900], pred_kind="binary_logits", reduction=None
    )
    close(table, [0, 0, np.inf, 900])


def test_sequences_of_labels(rng):
    y, logits = rng.integers(5, size=(4, 6)), rng.normal(size=(4, 6, 5))
    want = -np.take_along_axis(special.log_softmax(logits, -1), y[..., None], -1).mean()
    close(cross_entropy(y, logits, pred_kind="logits"), want)
    named = xr.DataArray(logits, dims=("batch", "time", "word")).transpose("batch", "word", "time")
    close(cross_entropy(xr.DataArray(y, dims=("batch", "time")), named, pred_kind="logits"), want)
