"""Any split of the rows, merged in any order, gives what one call does."""

import pickle
from functools import partial

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import numldl
from numldl import Accumulator, score
from numldl.scoring.definition import METRICS

from .. import oracles
from ..helpers import close, dense, votes
from ..laws.test_labels import EVERY

RNG = np.random.default_rng(6)
D, P = votes(RNG, 60, 7) / 10, dense(RNG, 60, 7)
Y, GUESS, W = D.argmax(1), P.argmax(1), RNG.random(60)
MIX = ["kl_divergence", "accuracy", "amae", "quadratic_weighted_kappa", "calibration_error"]
SETS = [name for name in METRICS if METRICS[name].family == "sets"]


def first_gap(u, v):
    return u[:, 0] - v[:, 0]


@settings(max_examples=25)
@given(st.lists(st.integers(0, 60), max_size=5), st.integers(0, 2**32), st.booleans())
def test_any_split_merged_in_any_order_is_what_score_gives(cuts, seed, of_sets):
    rng = np.random.default_rng(seed)
    names, sides = (SETS, [x > 0.1 for x in (D, P)]) if of_sets else ([*EVERY, first_gap], [D, P])
    assert len(SETS) + len(EVERY) + len(oracles.ENSEMBLE) == len(METRICS)
    weights, keep = W * 10.0 ** rng.choice([-300, 0, 300]), rng.random(60) < 0.9
    parts = []
    for rows in np.split(rng.permutation(60), sorted(cuts)):
        part = Accumulator(names, skipna=True)
        part.update(*(x[rows] for x in sides), weights[rows], keep[rows])
        parts.append(pickle.loads(pickle.dumps(part)))
    while len(parts) > 1:
        other = parts.pop(rng.integers(len(parts)))
        parts[rng.integers(len(parts))].merge(other)
    want = score(*sides, names, weights=weights, where=keep, skipna=True)
    xr.testing.assert_allclose(parts[0].compute(), want, rtol=1e-10, atol=1e-13)
    assert parts[0].compute().attrs == want.attrs


def test_batches_of_any_shape_and_container():
    total, logits = Accumulator(MIX, target_kind="labels", pred_kind="logits"), np.log(P)
    total.update(Y[0], logits[0])
    total.update([], [])
    total.update(Y[1:25].reshape(4, 6), logits[1:25].reshape(4, 6, 7))
    total.update(pd.Series(Y)[25:40], pd.DataFrame(logits)[25:40].iloc[::-1, ::-1])
    total.update(da.from_array(Y[40:], 7), logits[40:])
    close(total.compute(), score(Y, P, MIX), rtol=1e-10)
    assert total.compute(return_dict=True)["accuracy"] == pytest.approx(np.mean(Y == GUESS))


def test_a_batch_of_one_row_keeps_its_sample_dim():
    assert score(D[:1], P[:1], reduction=None).dims == ("sample", "metric")
    close(score(D[:1], P[:1], "brier", weights=[3.0], where=[True]), [((D - P)[0] ** 2).sum()])


def test_its_size_does_not_grow():
    total, sizes = Accumulator(MIX), []
    for n in (1, 50):
        total.update(pd.DataFrame(np.tile(D, (n, 1))), np.tile(P, (n, 1)))
        sizes.append(len(pickle.dumps(total)))
    assert sizes[1] - 32 <= sizes[0] < 10_000  # a larger count of rows takes a few more bytes


def test_models_stay_apart_and_are_matched_by_name():
    total = Accumulator(MIX)
    total.update(D[:20], {"p": P[:20], "exact": D[:20]})
    total.update(D[20:], {"exact": D[20:], "p": P[20:]})
    xr.testing.assert_allclose(total.compute(), score(D, {"p": P, "exact": D}, MIX))
    with pytest.raises(ValueError, match="pass them in every batch"):
        total.update(D, P)


def test_an_update_that_raises_changes_nothing():
    total = Accumulator(MIX)
    assert np.isnan(total.compute()).all()
    total.update(D, P)
    before = total.compute()
    for target, pred in ((D, 2 * P), (np.eye(3), np.eye(3)), (D, P[:5])):
        with pytest.raises(ValueError, match="sums to 2|has the classes|entries along"):  # noqa: RUF043
            total.update(target, pred)
    total.compute().values[:] = 0
    xr.testing.assert_identical(total.compute(), before)


@pytest.mark.parametrize(
    "other",
    [
        Accumulator(MIX[:2]),
        Accumulator(MIX, eps=0.1),
        Accumulator(MIX, ties="any"),
        Accumulator(MIX, classes=range(7)),
    ],
)
def test_only_equals_merge(other):
    with pytest.raises(ValueError, match="cannot be merged"):
        Accumulator(MIX).merge(other)


def test_two_vectors_of_labels_need_classes():
    with pytest.raises(ValueError, match="need classes="):
        Accumulator("amae").update(Y, GUESS)
    total = Accumulator(partial(numldl.sensitivity, average=None), classes=list("abc"))
    total.update(["a", "b"], ["a", "a"])
    total.update(["b"], ["b"])
    close(total.compute(), [1, 0.5, np.nan])
