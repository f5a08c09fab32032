"""Kinds that the caller gives, for all models or for each."""

from functools import partial

import dask.array as da
import numpy as np
import pytest
import xarray as xr
from scipy import special

import numldl
from numldl import Accumulator
from numldl import total_variation as tv

from ..helpers import TOLERANCE, close, dense, labelled

RNG = np.random.default_rng(21)
D, P = dense(RNG, 2, 60, 4)
Y, GUESS, W = RNG.integers(4, size=60), P.argmax(1), RNG.random(60)
either = pytest.mark.parametrize("wrap", [np.asarray, partial(da.from_array, chunks=25)])


@either
def test_a_kind_for_each_model(wrap):
    models = {
        "net": wrap(np.log(P) + 1),
        "forest": P,
        "prior": D.mean(0),
        "hard": GUESS,
        "first": 0,
    }
    rows = [P, P, D.mean(0), np.eye(4)[GUESS], np.eye(4)[0]]
    want = [abs(np.eye(4)[Y] - x).sum(1).mean() / 2 for x in rows]
    close(tv(Y, models, pred_kind={"net": "logits"}), want)
    close(tv(Y, dict(reversed(models.items())), pred_kind={"net": "logits"}), want[::-1])
    data = xr.Dataset({"net": labelled(np.log(P)), "forest": labelled(P)})
    close(tv(Y, data, pred_kind={"net": "logits"}).to_dataarray(), want[:2])
    with pytest.raises(ValueError, match="must be a dict that has them"):
        tv(Y, models, pred_kind={"other": "logits"})


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("width", [4, 300])
def test_log_probabilities(rng, dtype, width):
    u, v = np.log(dense(rng, 2, 20, width)).astype(dtype)
    a, b = (special.softmax(x.astype(float), 1) for x in (u, v))
    kinds = dict.fromkeys(["target_kind", "pred_kind"], "log_probabilities")
    close(
        numldl.kl_divergence(u, v, **kinds),
        special.rel_entr(a, b).sum(1).mean(),
        **TOLERANCE[dtype],
    )
    with pytest.raises(ValueError, match="exponentials that sum to 2.718"):  # noqa: RUF043
        numldl.kl_divergence(u, v + 1, **kinds)


def test_probabilities_are_noticed_after_logits_of_the_same_shape():
    total = Accumulator("cross_entropy", pred_kind="logits")
    for _ in range(3):
        total.update(Y, np.log(P))
    with pytest.raises(ValueError, match="all probabilities"):
        total.update(Y, P)
