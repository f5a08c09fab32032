"""From votes or ratings to counts."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import numldl
from numldl import (
    count_votes,
    total_variation,
)

from ..calls import refused
from ..helpers import close, dense

RNG = np.random.default_rng(11)
Y, P = RNG.integers(3, size=60), dense(RNG, 60, 3)


def test_a_bare_prediction_beside_items_that_counting_has_sorted():
    items, rows = ["q2", "q10", "q1"], np.eye(3)
    votes = count_votes(items, [0, 1, 2])
    with refused("count_votes has sorted"):
        total_variation(votes, rows, target_kind="counts")
    with refused("count_votes has sorted"):
        total_variation(votes, [1 / 3] * 3, target_kind="counts", weights=[1, 2, 3])
    for target, pred in [
        (votes, pd.DataFrame(rows, items)),
        (votes.sel(sample=items), rows),
        (votes.drop_vars("sample"), rows[::-1]),
        (count_votes(sorted(items), [0, 1, 2]), rows),
        (count_votes([2, 0, 1], [2, 0, 1]), rows),
    ]:
        close(total_variation(target, pred, target_kind="counts"), 0)


def test_a_sheet_keeps_its_rows_and_its_scale():
    scale = pd.CategoricalDtype(["low", "mid", "high"], ordered=True)
    sheet = pd.DataFrame({"a": ["low", "high", "mid"], "b": ["mid", "high", None]}, list("zyx"))
    want = numldl.krippendorff_alpha([[1, 1, 0], [0, 0, 2]], "ordinal", kind="counts")
    for votes in (count_votes(sheet.astype(scale)), count_votes(sheet, classes=scale.categories)):
        assert votes.to_pandas().to_dict("index")["x"] == {"low": 0, "mid": 1, "high": 0}
        close(numldl.krippendorff_alpha(votes, "ordinal"), want)
    with refused("classes="):
        numldl.krippendorff_alpha(count_votes(sheet), "ordinal")
    close(numldl.krippendorff_alpha(count_votes(sheet), "ordinal", classes=scale.categories), want)
    by_rater = xr.DataArray(sheet.T.to_numpy(), dims=("rater", "item"))
    close(count_votes(by_rater), count_votes(sheet))


def test_ratings_are_no_counts_and_ids_are_no_ratings():
    sheet = pd.DataFrame({"id": range(100, 160), "a": Y, "b": Y})
    with refused("numldl.count_votes(table)"):
        numldl.krippendorff_alpha(sheet[["a", "b"]])
    with refused(".set_index('id')"):
        count_votes(sheet)
    close(numldl.krippendorff_alpha(count_votes(sheet.set_index("id"))), 1)
    close(numldl.krippendorff_alpha(count_votes([["ok", "ok"], ["ok", " "]])), np.nan)


def test_count_votes(rng):
    votes = pd.DataFrame(
        {"item": rng.choice(list("zyxw"), 99), "label": rng.choice(["10", "9", None], 99)}
    )
    votes.loc[99] = "unseen", None
    counts = count_votes(votes.item, votes.label[::-1])
    want = pd.crosstab(votes.item, votes.label).reindex(sorted(set(votes.item)), fill_value=0)[
        ["9", "10"]
    ]
    assert counts.to_pandas().to_dict() == want.to_dict()
    assert counts["class"].values.tolist() == ["9", "10"]
    close(count_votes([7, 7], [2, 2], classes=[3, 2]), [[0, 2]])
    close(count_votes([7], pd.Categorical(["a"], ["b", "a"], ordered=True)), [[0, 1]])
    for arguments, message in (
        (([1, None], [0, 1]), "item is missing at vote 1"),
        (([1, 2], [0, 5]), "at vote 1 is the label 5"),
    ):
        with pytest.raises(ValueError, match=message):
            count_votes(*arguments, classes=[0, 1])
