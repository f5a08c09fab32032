"""What a side holds: given, guessed, or asked for."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics as sk

import numldl
from numldl import roc_auc, score

from ..calls import refused
from ..helpers import close, dense

RNG = np.random.default_rng(11)
Y, P = RNG.integers(3, size=60), dense(RNG, 60, 3)
EVENT, DECILES = RNG.integers(2, size=60), RNG.integers(1, 11, size=60)


def test_metrics_that_read_differently_are_refused_until_the_kinds_are_given():
    a, b = [0.0, 1, 0], [0.0, 0, 1]
    with refused('accuracy with target_kind="labels", pred_kind="labels"'):
        score(a, b, ["brier", "accuracy"])
    close(score(a, b, ["brier", "accuracy"], target_kind="labels"), [4 / 3, 1 / 3])
    kinds = {"target_kind": "probabilities", "pred_kind": "probabilities"}
    close(score(a, b, ["brier", "accuracy"], **kinds), [2, 0])


def test_a_metric_of_distributions_asks_what_zeros_and_ones_are():
    guess = 1 - EVENT * (DECILES > 3)
    with refused('pred_kind="binary"'):
        numldl.brier(EVENT, guess)
    close(numldl.brier(EVENT, guess, pred_kind="binary"), sk.brier_score_loss(EVENT, guess))
    close(numldl.brier(EVENT, guess, pred_kind="labels"), 2 * np.mean(guess != EVENT))
    close(numldl.accuracy(*(x[:, None] * 1.0 for x in (EVENT, guess))), np.mean(guess == EVENT))


@pytest.mark.parametrize("wrap", [list, np.float32, pd.Series, da.from_array])
def test_whole_numbers_are_ranked_only_as_scores(wrap):
    with refused('pred_kind="scores"'):
        roc_auc(EVENT, wrap(DECILES)).compute()
    found = score(EVENT, wrap(DECILES), ["roc_auc", "average_precision"], pred_kind="scores")
    close(found, [sk.roc_auc_score(EVENT, DECILES), sk.average_precision_score(EVENT, DECILES)])


def test_predicted_labels_are_ranked_if_they_are_said_to_be_such():
    guess = P.argmax(1)
    want = sk.roc_auc_score(Y, np.eye(3)[guess], multi_class="ovr")
    close(roc_auc(Y, guess, pred_kind="labels"), want)
    table = dd.from_pandas(pd.DataFrame({"y": Y, "guess": guess}), 3)
    with refused('pred_kind="scores"'):
        roc_auc(table.y, table.guess, classes=range(3)).compute()


def test_a_prior_among_logits_needs_its_own_kind():
    prior = np.bincount(Y) / 60
    models = {"net": np.log(P), "prior": prior}
    with refused("pred_kind={'net': 'logits', 'prior': 'probabilities'}"):
        numldl.cross_entropy(Y, models, pred_kind="logits")
    kinds = {"net": "logits", "prior": "probabilities"}
    close(numldl.cross_entropy(Y, models, pred_kind=kinds)[1], stats.entropy(prior))
    gain = numldl.bootstrap(Y, np.log(P), "cross_entropy", baseline=prior, pred_kind="logits")
    close(gain[0, 0, 0], sk.log_loss(Y, P) - stats.entropy(prior))
    with refused("'prior': 'binary'"):
        numldl.brier(EVENT, {"net": DECILES - 5.0, "prior": 0.5}, pred_kind="binary_logits")


def test_probabilities_are_noticed_in_any_model_of_a_stack():
    with refused("all probabilities"):
        numldl.cross_entropy(Y, np.stack([np.log(P), P]), pred_kind="logits")
