"""The mend that an error names does mend the call."""

import re
from collections import Counter
from functools import partial

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn import metrics

import numldl
from numldl import accuracy, f1_score, score
from numldl import total_variation as tv

from ..helpers import close, dense

RNG = np.random.default_rng(21)
D, P = dense(RNG, 2, 60, 4)
Y, GUESS, W = RNG.integers(4, size=60), P.argmax(1), RNG.random(60)
CHANCE = RNG.random(60)
YES = (RNG.random(60) < CHANCE**2) * 1
GAPS = abs(D - P).sum(1) / 2
RATES = {"precision": "precision", "sensitivity": "recall", "f1_score": "f1"}


def rates(y, guess, **options):
    functions = [getattr(metrics, f"{name}_score") for name in RATES.values()]
    return [f(y, guess, zero_division=0, **options) for f in functions]


SCALE, logits = ["low", "mid", "high"], {"pred_kind": "logits"}
WORDS = pd.DataFrame(np.eye(3), columns=sorted(SCALE))
GRADES = WORDS.set_axis(["g1", "g10", "g2"], axis=1)
GAPPY = WORDS.set_axis([1, 2, 5], axis=1)
F, BACKWARDS = pd.DataFrame(D), pd.DataFrame(P)[::-1]
CUBE, HITS = np.log(P[:16]).reshape(4, 4, 4), Y[:16].reshape(4, 4)
PADDED, TOP = [[0, 0, np.nan]], [{"a": np.log(0.3), "b": np.log(0.1)}]
SETS = [[1, 1, 0], [0, 1, 1]], [[1, 0, 1], [0, 1, 0]]
ce, BY_CLASS = numldl.cross_entropy, partial(tv, target_kind="counts")
# A call that fails, what its message must say, the call that follows that advice, and its value
MENDS = [
    (
        partial(f1_score, YES, CHANCE > 0.5),
        'average="binary"',
        {"average": "binary"},
        rates(YES, CHANCE > 0.5)[2],
    ),
    (partial(f1_score, YES > 0, YES > 0), 'average="macro"', {"average": "macro"}, 1),
    (partial(f1_score, [1, 1], [1, 1]), 'average="binary"', {"average": "binary"}, 1),
    (
        partial(f1_score, ["a", "b"], ["a", "a"], average="binary"),
        "classes=",
        {"classes": ["b", "a"]},
        2 / 3,
    ),
    (partial(f1_score, Y, Y, average="binary"), "another average", {"average": "micro"}, 1),
    (partial(f1_score, *SETS), 'target_kind="sets"', {"target_kind": "sets"}, 5 / 9),
    (
        partial(ce, Y, P, **logits),
        'pred_kind="probabilities"',
        {"pred_kind": "probabilities"},
        metrics.log_loss(Y, P),
    ),
    (
        partial(ce, Y, da.from_array(P, 30), **logits),
        "validate=False",
        {"validate": False},
        metrics.log_loss(Y, special.softmax(P, 1)),
    ),
    (
        partial(ce, Y, {"a": P}, **logits),
        "a kind for each model",
        {"pred_kind": {"a": "probabilities"}},
        [metrics.log_loss(Y, P)],
    ),
    (
        partial(ce, YES, CHANCE, pred_kind="binary_logits"),
        '"binary"',
        {"pred_kind": "binary"},
        metrics.log_loss(YES, CHANCE),
    ),
    (partial(numldl.fit_temperature, D, D), "probabilities", {"pred_kind": "probabilities"}, 1),
    (partial(ce, ["a"], TOP, pred_kind="log_probabilities"), '"logits"', logits, -np.log(0.75)),
    (
        partial(ce, ["a"], D_pred=TOP, pred_kind="log_probabilities"),
        "a class for the rest",
        {"D_pred": [TOP[0] | {"rest": np.log(0.6)}]},
        -np.log(0.3),
    ),
    (
        partial(ce, [0], D_pred=PADDED, skipna=True, **logits),
        "-inf",
        {"D_pred": [[0, 0, -np.inf]]},
        np.log(2),
    ),
    (partial(tv, CUBE, CUBE, target_kind="logits", **logits), "class_dim=-1", {"class_dim": -1}, 0),
    (
        partial(accuracy, HITS, CUBE, target_kind="labels", **logits),
        "class_dim=1",
        {"class_dim": 1},
        np.mean(CUBE.argmax(1) == HITS),
    ),
    (
        partial(accuracy, HITS, np.exp(CUBE), target_kind="labels", weights=W[:4]),
        "weights[:, None]",
        {"weights": W[:4, None]},
        np.average((GUESS == Y)[:16], weights=np.repeat(W[:4], 4)),
    ),
    (
        partial(tv, F, BACKWARDS, weights=W),
        "Label weights",
        {"weights": pd.Series(W)},
        np.average(GAPS, weights=W),
    ),
    (
        partial(tv, F, BACKWARDS, where=Y > 0),
        "Label where",
        {"where": pd.Series(Y > 0)},
        GAPS[Y > 0].mean(),
    ),
    (
        partial(tv, F, {"a": BACKWARDS}, by=Y * 0),
        "Label by",
        {"by": pd.Series(Y * 0)},
        [[GAPS.mean()]],
    ),
    (
        partial(BY_CLASS, pd.Series([1, 1, 1, 0]).value_counts(), [0.25, 0.75]),
        "classes=",
        {"classes": [0, 1]},
        0,
    ),
    (
        partial(BY_CLASS, pd.Series(list("bbba")).value_counts(), [0.25, 0.75]),
        "classes=",
        {"classes": ["a", "b"]},
        0,
    ),
    (partial(BY_CLASS, [Counter("bbba")], [[0.25, 0.75]]), "classes=", {"classes": ["a", "b"]}, 0),
    (partial(tv, F[[3, 1, 0, 2]], P), "classes=", {"classes": range(4)}, GAPS.mean()),
    (
        partial(numldl.wasserstein, WORDS, WORDS[::-1].reset_index(drop=True)),
        "alphabetical",
        {"classes": SCALE},
        2 / 3,
    ),
    (
        partial(numldl.amae, ["g1"], GRADES[1:2]),
        "alphabetical",
        {"classes": ["g1", "g2", "g10"]},
        2,
    ),
    (partial(numldl.label_mae, [1], GAPPY[2:]), "list them in classes=", {"classes": [1, 2, 5]}, 2),
    (
        partial(numldl.label_mae, [1], y_pred=GAPPY[2:]),
        "absent ones",
        {"y_pred": GAPPY[2:].reindex(columns=range(1, 6), fill_value=0)},
        4,
    ),
    (
        partial(score, D, P, metrics="brier", average="micro"),
        "such as f1_score",
        {"metrics": "f1_score"},
        [np.mean(D.argmax(1) == GUESS)],
    ),
]


@pytest.mark.parametrize(("call", "advice", "mend", "want"), MENDS, ids=[x[1] for x in MENDS])
def test_each_mend_works(call, advice, mend, want):
    for _ in range(2):  # a shortcut must not skip the check
        with pytest.raises(ValueError, match=re.escape(advice)):
            call().compute()
        close(call(**mend), np.array(want, float), rtol=1e-6)
