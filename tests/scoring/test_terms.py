"""Sums are shared by name, and sizes and constants are not compiled in."""

from functools import partial

import numpy as np
import pytest

import numldl
from numldl import score
from numldl.scoring.definition import DEFINED, Sum

from .. import oracles
from ..helpers import close, dense, votes

RNG = np.random.default_rng(14)
D, P = votes(RNG, 48, 4) / 10, dense(RNG, 48, 4)


def test_sums_of_one_name_are_one_sum():
    found = {}
    for metric in DEFINED.values():
        for sums in metric.sums.values() if isinstance(metric.sums, dict) else [metric.sums]:
            assert all(found.setdefault(x, x.value) is x.value for x in sums if type(x) is Sum)


def test_sizes_past_their_limit_are_refused():
    for call, message in (
        (partial(numldl.bootstrap, D, P, n_resamples=10**10), "n_resamples.*1000000"),
        (partial(numldl.top_k, D, P, range(1, 10**9)), "k has too many"),
        (partial(numldl.accuracy_off, D, P, range(10**9)), "k has too many"),
        (partial(numldl.calibration_error, D, P, 10**12), "bins"),
    ):
        with pytest.raises((ValueError, MemoryError), match=message):
            call()


def test_a_thousand_sizes_share_a_kernel(rng, programs):
    y, guess = rng.integers(1000, size=(2, 300))
    weights, sizes = rng.random(300) * 1e300, np.arange(1000)
    within = abs(y - guess)[:, None] <= sizes
    close(numldl.accuracy_off(y, guess, sizes, weights=weights), np.average(within, 0, weights))
    close(numldl.accuracy_off(y, guess, sizes, reduction=None), within * 1.0)
    assert len(set(programs)) == 1


def test_many_sizes_among_other_metrics():
    bins = range(2, 22)
    names = ["brier", *(f"calibration_error@{n}" for n in bins), "accuracy"]
    want = [oracles.calibration_error(D, P, n) for n in bins]
    ends = ((D - P) ** 2).sum(1).mean(), np.mean(D.argmax(1) == P.argmax(1))
    close(score(D, P, names, weights=np.full(48, 1e-300)), [ends[0], *want, ends[1]])


def test_a_sweep_of_a_constant_shares_a_kernel(programs):
    def huber(u, v, delta):
        gap = abs(u - v)
        return np.where(gap < delta, gap**2 / 2, delta * (gap - delta / 2)).sum(1)

    for delta in np.linspace(0.05, 0.45, 9):
        got = score(D, P, partial(numldl.fused(huber), delta=delta))
        close(got, [huber(D, P, delta).mean()])
    assert len(set(programs)) == 1


@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_wide_sort_loss_sorts(rng, programs, dtype):
    target, pred = votes(rng, 5, 700) / 10, dense(rng, 5, 700)
    pred[0], pred[1] = target[0], target[2]
    target, pred = target.astype(dtype), pred.astype(dtype)
    rtol = 1e-12 if dtype == "f8" else 1e-5
    want = oracles.row_scores("sort_loss", target, pred)
    close(numldl.sort_loss(target, pred, reduction=None), want, rtol)
    close(numldl.sort_loss(target, np.log(pred + 1e-30), pred_kind="logits"), want.mean(), rtol)
    assert all(program.presorted for program in programs)
