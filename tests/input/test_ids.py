"""`id2label` and `label2id` as the classes."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk

import numldl

from ..calls import refused, streamed
from ..helpers import close, dense

RNG = np.random.default_rng(11)
Y, P = RNG.integers(3, size=60), dense(RNG, 60, 3)
NAMES = ["O", "LOC", "ADJ"]


ID_MAPS = [
    dict(enumerate(NAMES)),
    {"ADJ": 2, "O": 0, "LOC": 1},
    json.loads(json.dumps({2: "ADJ", 0: "O", 1: "LOC"})),
]


@pytest.mark.parametrize("classes", ID_MAPS, ids=["id2label", "label2id", "JSON"])
@pytest.mark.parametrize(
    "y", [Y, np.take(NAMES, Y), pd.Categorical(Y)], ids=["ids", "names", "kinds"]
)
def test_a_mapping_names_the_columns_by_id(classes, y):
    want = sk.f1_score(Y, P.argmax(1), average=None)
    by_name = pd.DataFrame(P, columns=NAMES).sort_index(axis=1)
    for pred in (P, P.argmax(1), np.take(NAMES, P.argmax(1)), pd.DataFrame(P)[[2, 0, 1]], by_name):
        found = numldl.f1_score(y, pred, classes=classes, average=None)
        close(found.sel({"class": NAMES}), want)
    close(streamed("f1_score", (y, P), classes=classes).compute(), [want.mean()])
    without = sk.f1_score(Y[Y > 0], P.argmax(1)[Y > 0], labels=[1, 2], average="macro")
    for ignored in (0, "O"):
        close(numldl.f1_score(y, P, classes=classes, ignore_index=ignored), without)


def test_the_errors_about_ids():
    with refused("classes=dict(enumerate(names))"):
        numldl.accuracy(Y, P, classes=NAMES)
    with refused("ids 0 to 2"):
        numldl.accuracy(Y, P, classes={1: "a", 2: "b", 3: "c"})
    with refused("could be either"):
        numldl.accuracy(Y, P, classes={0: 1, 1: 2, 2: 3})
    padded = np.where(Y == 1, -100, Y)
    right = (P.argmax(1) == Y)[Y != 1].mean()
    close(numldl.accuracy(padded, P, classes=ID_MAPS[0], ignore_index=-100), right)
