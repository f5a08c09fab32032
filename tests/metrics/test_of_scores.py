"""The areas and correlations of numbers that are no distribution."""

import numpy as np
import pytest
import scipy.sparse
import xarray as xr
from scipy import special, stats
from sklearn import metrics as sk

import numldl
from numldl import Accumulator, average_precision, roc_auc, score

from ..calls import refused, streamed
from ..helpers import close, dense

RNG = np.random.default_rng(11)
Y, P = RNG.integers(3, size=60), dense(RNG, 60, 3)
EVENT, DECILES = RNG.integers(2, size=60), RNG.integers(1, 11, size=60)
NAMES = ["O", "LOC", "ADJ"]


def test_a_score_for_each_class():
    margins = RNG.normal(size=(60, 3)) * [1, 10, 100]
    want = [sk.roc_auc_score(j == Y, margins[:, j]) for j in range(3)]
    named = xr.DataArray(margins, {"class": NAMES}, ("sample", "class"))
    for y, x in (
        (Y, margins),
        (np.take(NAMES, Y), named.T),
        (np.take(NAMES, Y), named.to_pandas()),
    ):
        close(roc_auc(y, x, pred_kind="scores", average=None), want)
    close(roc_auc(Y, margins.T, pred_kind="scores", class_dim=0), np.mean(want))
    with refused('target_kind="sets" or "probabilities"'):
        roc_auc(np.eye(3)[Y], margins, pred_kind="scores")
    for kind in ("sets", "probabilities"):
        close(roc_auc(np.eye(3)[Y], margins, target_kind=kind, pred_kind="scores"), np.mean(want))


def test_mean_opinion_scores():
    seen, said = RNG.uniform(1, 5, (2, 60))
    both = {"target_kind": "scores", "pred_kind": "scores"}
    for options in ({}, {"target_kind": "scores"}, {"pred_kind": "scores"}):
        with refused('_kind="scores"'):
            numldl.plcc(seen, said, **options)
    want = [f(seen, said).statistic for f in (stats.pearsonr, stats.spearmanr)]
    close(score(seen, said, ["plcc", "srcc"], **both), want, 1e-10)
    halves = [(seen[i::2], said[i::2]) for i in (0, 1)]
    close(streamed(["plcc", "srcc"], *halves, **both).compute(), want, 1e-10)
    means = P @ np.arange(3)
    close(numldl.srcc(seen, P, target_kind="scores"), stats.spearmanr(seen, means).statistic)


@pytest.mark.parametrize("metric", ["accuracy", "brier", "calibration_error", lambda u, v: u[:, 0]])
def test_other_metrics_refuse_scores(metric):
    for y, x in ((EVENT, DECILES), (Y, P)):
        with refused('does not take these "scores"'):
            score(y, x, metric, pred_kind="scores")


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("flip", [1, -1])
def test_the_area_beside_a_saturated_column(dtype, flip):
    p = (10.0 ** -RNG.uniform(2, 25, 60)).astype(dtype)
    want, columns = sk.roc_auc_score(EVENT, p), np.c_[1 - p, p][:, ::flip]
    y = EVENT if flip > 0 else 1 - EVENT
    for average in ("auto", "binary"):
        close(roc_auc(y, columns, average=average), want)


@pytest.mark.parametrize("average", ["macro", "micro", "weighted", None])
@pytest.mark.parametrize("kind", ["binary", "binary_logits"])
def test_a_multi_label_model(average, kind):
    has, p = RNG.random((60, 3)) < 0.4, RNG.random((60, 3))
    x = p if kind == "binary" else special.logit(p)
    with refused('target_kind="sets"'):
        roc_auc(has, x, pred_kind=kind, average=average)
    options = {"target_kind": "sets", "pred_kind": kind, "average": average}
    for function, oracle, guess in [
        (roc_auc, sk.roc_auc_score, p),
        (average_precision, sk.average_precision_score, p),
        (numldl.f1_score, sk.f1_score, p > 0.5),
    ]:
        close(function(has, x, **options), oracle(has, guess, average=average))
    close(roc_auc(has, x, pred_kind=kind), sk.roc_auc_score(has.ravel(), p.ravel()))
    close(numldl.hamming(has, x, pred_kind=kind), sk.hamming_loss(has, p > 0.5))
    assert Accumulator("roc_auc", **options).compute().isnull().all()


def test_the_micro_area_of_a_binary_kind_pools_both_classes_probabilities():
    p = P[:, 0]
    want = sk.roc_auc_score(np.c_[1 - EVENT, EVENT].ravel(), np.c_[1 - p, p].ravel())
    close(roc_auc(EVENT, p, pred_kind="binary", average="micro"), want)


def test_sparse_rows_that_cannot_be_ranked_are_refused_at_once():
    n = 20_000
    rows = scipy.sparse.csr_array((np.ones(n), np.arange(n), np.arange(n + 1)), (n, 10**7))
    with pytest.raises(MemoryError, match="ranking 20,000 rows"):
        roc_auc(np.arange(n), rows)
