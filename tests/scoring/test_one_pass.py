"""Any mix of metrics shares one pass, in the memory that the job needs."""

from functools import partial

import numpy as np
import xarray as xr
from sklearn import metrics

import numldl
from numldl import score

from ..helpers import close, dense, labelled, peak_memory, votes
from ..laws.test_labels import EVERY

RNG = np.random.default_rng(6)
D, P = votes(RNG, 60, 7) / 10, dense(RNG, 60, 7)
MIX = ["kl_divergence", "accuracy", "amae", "quadratic_weighted_kappa", "calibration_error"]


def test_any_mix_is_one_call_of_one_kernel(programs):
    score(
        labelled(D),
        P,
        [*EVERY, partial(numldl.kl_divergence, eps=0.1), numldl.fused(lambda u, v: (u * v).sum(1))],
    )
    assert len(programs) == 1


def test_sizes_and_eps_are_not_compiled_in(programs):
    for k in (1, 2, 3):
        score(D, P, [f"top_k@{k}", f"accuracy_off@{k}", f"calibration_error@{k}"], eps=0.01 * k)
    assert len(programs) == 3
    assert len(set(programs)) == 1


def test_memory_follows_the_job(rng):
    a = xr.DataArray(rng.integers(1000, size=(10_000, 5)), dims=("sample", "rater"))
    assert peak_memory(lambda: numldl.accuracy(a, a, dim="rater")) < 2e6
    assert peak_memory(lambda: numldl.f1_score(a, a[::-1], dim="rater")) < 1.5e8
    want = [metrics.f1_score(a[i], a[-1 - i] * 0 + a[i, 0], average="macro") for i in (0, 9999)]
    close(numldl.f1_score(a, a[:, 0], dim="rater", pred_kind="labels")[[0, 9999]], want)
    rows = np.full((500_000, 4), 0.25)
    assert peak_memory(lambda: score(rows, rows, MIX)) < 500_000
