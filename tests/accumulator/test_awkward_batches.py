"""A stream takes what one call would, and a failure adds nothing."""

import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn import metrics as sk

import numldl
from numldl import Accumulator, roc_auc, score
from numldl.scoring.stream import tally

from ..calls import refused, streamed
from ..helpers import close, dense

RNG = np.random.default_rng(11)
Y, P = RNG.integers(3, size=60), dense(RNG, 60, 3)
EVENT, DECILES = RNG.integers(2, size=60), RNG.integers(1, 11, size=60)
NAMES = ["O", "LOC", "ADJ"]


@pytest.mark.parametrize("skipna", [True, False])
@pytest.mark.parametrize("at", [0, 1])
def test_a_batch_of_nothing_but_missing_rows(skipna, at):
    names, frame = ["top_k", "f1_score", "roc_auc"], pd.DataFrame(P, columns=NAMES)
    y, total = np.take(NAMES, Y), Accumulator(names, skipna=skipna)
    batches = [(y, frame, ["a"] * 60)]
    batches.insert(at, (["O", "O"], [None, None], ["a", "b"]))
    for target, pred, by in batches:
        total.update(target, pred, by=by)
    whole = pd.concat([frame, frame[:2] * np.nan], ignore_index=True)
    want = score([*y, "O", "O"], whole, names, by=["a"] * 61 + ["b"], skipna=skipna)
    xr.testing.assert_allclose(total.compute(), want)


def test_small_log_odds_are_doubted_only_until_larger_ones_have_come():
    small, options = (EVENT, P[:, 0]), {"pred_kind": "binary_logits"}
    y, x = np.r_[0, 1, EVENT], np.r_[-3, 3, P[:, 0]]
    want = sk.roc_auc_score(y, x)
    close(streamed("roc_auc", (y[:2], x[:2]), small, **options).compute(), [want])
    close(roc_auc(y, da.from_array(x, ((2, 60),)), **options), want)
    with refused("all probabilities"):
        streamed("roc_auc", (y[2:4], x[2:4]), small, **options)


def test_a_batch_of_dicts_with_one_key():
    for kind in ("counts", "probabilities"):
        batches = [(["b"], [{"b": 1}]), (["a", "b"], [{"a": 1}] * 2)]
        close(streamed("accuracy", *batches, pred_kind=kind, classes=["a", "b"]).compute(), [2 / 3])
    with refused("one column"):
        numldl.accuracy(["b"], [{"b": 2}], pred_kind="counts")


def test_an_interrupt_adds_nothing(monkeypatch):
    total = Accumulator(["accuracy", "f1_score", "roc_auc"])
    total.update(Y, P, by=DECILES)
    before, add, calls = total.compute(), tally.add_to_cells, []

    def interrupted(*arrays):
        add(*arrays)
        calls.append(None)
        if len(calls) % 2 == 0:
            raise KeyboardInterrupt

    monkeypatch.setattr(tally, "add_to_cells", interrupted)
    for by in (DECILES, DECILES + 5):
        with pytest.raises(KeyboardInterrupt):
            total.update(Y, P[::-1], by=by)
        xr.testing.assert_identical(total.compute(), before)


def test_slices_that_cannot_stand_beside_the_earlier_ones():
    total, day = Accumulator("accuracy"), pd.to_datetime(["2020-01-01"])
    total.update([0], [[0.9, 0.1]], by=day)
    with refused("cannot stand beside"):
        total.update([1], [[0.9, 0.1]], by=day.tz_localize("UTC"))
    total.update([1], [[0.9, 0.1]], by=day)
    close(total.compute(), [[0.5]])


def test_a_pickle_is_for_the_same_release(monkeypatch):
    saved = pickle.dumps(streamed("accuracy", (Y, P)))
    close(pickle.loads(saved).compute(), [np.mean(P.argmax(1) == Y)])
    monkeypatch.setattr("numldl.accumulator.__version__", "9.9")
    with refused(f"pickled by numldl {numldl.__version__}, and this is 9.9"):
        pickle.loads(saved)
