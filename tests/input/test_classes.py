"""Which classes a comparison has, and their order."""

import datetime
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn import metrics

import numldl
from numldl import (
    accuracy,
    amae,
    cross_entropy,
    score,
)

from ..helpers import (
    close,
    dense,
)

RNG = np.random.default_rng(5)
D, P, Q = dense(RNG, 3, 30, 3)
Y = RNG.integers(3, size=30)
SCALE = ["low", "mid", "high"]
BIG = 2**53
LABELS = {
    "days": np.array(["2020-01-01", "2020-01-02", "2020-01-03"], "M8[D]"),
    "nanoseconds": np.array([10**18, 10**18 + 1, 10**18 + 2], "M8[ns]"),
    "durations": np.array([1, 2, 3], "m8[s]"),
    "dates": np.array([datetime.date(2020, 1, d) for d in (1, 2, 3)]),
    "zoned": pd.date_range("2020", periods=3, tz="Asia/Tokyo").array,
    "StringDType": np.array(["1", "2", "3"], np.dtypes.StringDType()),
    "float16": np.array([1, 2, 3], "f2"),
    "uint64": np.array([2**64 - 3, 2**64 - 2, 2**64 - 1], "u8"),
    "int64": np.array([BIG, BIG + 1, BIG + 2]),
    "nullable": pd.array([BIG, BIG + 1, BIG + 2], "Int64"),
    "arrow integers": pd.array([BIG, BIG + 1, BIG + 2], "int64[pyarrow]"),
    "arrow text": pd.array(["1", "2", "3"], "string[pyarrow]"),
    "sparse": pd.arrays.SparseArray([0, 1, 2]),
    "intervals": pd.interval_range(0, 3).array,
}


@pytest.mark.parametrize("kind", LABELS)
def test_labels_of_any_type_are_exact(kind):
    classes, guess = LABELS[kind], P.argmax(1)
    y, p = classes[Y], classes[guess]
    close(score(y, p, ["accuracy", "label_mae"]), [np.mean(guess == Y), abs(Y - guess).mean()])
    want = -np.log(P[range(30), Y]).mean()
    close(cross_entropy(y, P, classes=classes, target_kind="labels"), want)
    table = numldl.get_geometric_soft_labels(3, classes=classes)
    close(numldl.soften(y, table), table.values[Y])


@pytest.mark.parametrize(
    "holed",
    [
        [BIG + 1, BIG, None],
        [BIG + 1, BIG, np.nan],
        pd.Series([BIG + 1, BIG, None], dtype="Int64"),
        pl.Series([BIG + 1, BIG, None]),
        pa.array([BIG + 1, BIG, None]),
        np.ma.masked_equal([BIG + 1, BIG, 0], 0),
    ],
)
def test_a_gap_does_not_round_large_labels(holed):
    assert accuracy(holed, [BIG] * 3, skipna=True) == 0.5
    assert np.isnan(accuracy(holed, [BIG] * 3))


@pytest.mark.parametrize(
    "wrap", [np.array, partial(np.array, dtype=object), pd.Series, pd.Categorical, pl.Series]
)
def test_many_text_labels(rng, wrap):
    y, p = rng.integers(40, size=(2, 300_000))
    y[-1] = 40  # only in the last piece
    names = np.array([f"class {i:02}" for i in range(41)])
    counts = numldl.confusion_matrix(wrap(names[y]), wrap(names[p]))
    close(counts, metrics.confusion_matrix(y, p))
    assert counts["class"].values.tolist() == names.tolist()


@pytest.mark.parametrize(
    "ordered",
    [
        pd.Categorical(["high"], SCALE, ordered=True),
        pl.Series(["high"], dtype=pl.Enum(SCALE)),
        pa.DictionaryArray.from_arrays([2], SCALE, ordered=True),
        pd.Series(
            pd.arrays.ArrowExtensionArray(pa.DictionaryArray.from_arrays([2], SCALE, ordered=True))
        ),
    ],
)
def test_ordered_categories_are_the_scale(ordered):
    says_low = pd.DataFrame([[0, 1.0, 0]], columns=sorted(SCALE))
    close(score(ordered, says_low, ["wasserstein", "amae"]), [2, 2])
    close(score(ordered, says_low[["low", "high"]], ["wasserstein", "amae"]), [2, 2])
    assert amae(ordered, ["low"]) == 2


def test_labels_match_by_equality_alone():
    days = pd.DataFrame(np.eye(2), columns=pd.to_datetime(["2020-01-01", "2020-01-02"]))
    bins = pd.DataFrame(np.eye(2), columns=pd.interval_range(0, 2))
    for labels, rows in ((["2020-01-01", "2020-01-02"], days), ([1, 2], bins)):
        with pytest.raises(ValueError, match="not among the classes"):
            accuracy(labels, rows)
    with pytest.raises(ValueError, match="None or NaN is no class"):
        accuracy(["a"], ["a"], classes=["a", None])


def test_shifting_the_class_values_changes_nothing(rng):
    names, logits = ["mean_absolute_error", "mean_squared_error"], rng.normal(size=(2, 9, 50))
    for dtype in ("f4", "f8"):
        kinds = {"target_kind": "logits", "pred_kind": "logits"}
        near, far = (
            score(*logits.astype(dtype), names, classes=first + np.arange(50), **kinds)
            for first in (0, 10**12)
        )
        assert near.equals(far)


@pytest.mark.parametrize(
    "names", ["abcd", ["grade_1", "grade_2", "grade_3", "grade_4"], ["no", "meh", "ok", "yes"]]
)
def test_names_that_are_a_scale(rng, names):
    D, P = dense(rng, 2, 60, 4)
    close(
        numldl.wasserstein(pd.DataFrame(D, columns=list(names)), P),
        abs(np.cumsum(D - P, 1)).sum(1).mean(),
    )


def test_whole_labels_among_fractional_classes():
    close(numldl.confusion_matrix([1, 2], [1, 1], classes=[0.5, 1, 2])[:, 1], [0, 1, 1])
    with pytest.raises(ValueError, match="label 0"):
        numldl.accuracy([0, 2], [1, 1], classes=[0.5, 1, 2])
    with pytest.raises(ValueError, match=r"labels \[0\.5\] are not whole"):
        numldl.accuracy([0.5, 2], [1, 1])
